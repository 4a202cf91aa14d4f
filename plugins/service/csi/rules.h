/* What the CSI specification says about requests, as pure functions. */
#ifndef CSI_RULES_H
#define CSI_RULES_H

#include "csi.pb-c.h"
#include "support/kube/grpc_frame.h"

#include <orlop/api.h>

/* Why a request cannot be served. The checks below fill one in when they return false. */
struct refusal {
    enum grpc_code code;
    char message[512];
};

/* Returns false. */
bool refuse(struct refusal *refusal, enum grpc_code code, const char *format, ...)
    ORLOP_PRINTF(3, 4);

/* The code for a failure of the agent, where the call has no rule of its own. */
enum grpc_code code_for_status(orlop_status status);

/* protobuf-c's fields are not const, but packing leaves them alone. */
static inline char *wire_text(const char *text)
{
    return (char *)(uintptr_t)text;
}

static inline int64_t wire_size(uint64_t size)
{
    return (int64_t)MIN(size, (uint64_t)INT64_MAX);
}

const char *wire_map_get(Csi__Pair *const *pairs, size_t count, const char *key);

bool check_given(const char *field, const char *value, struct refusal *refusal);
/* Removes doubled and trailing slashes and "." parts, so that one place has one name. */
void tidy_path(char *path);
/* Tidies it too. */
bool check_path(const char *field, char *path, struct refusal *refusal);
bool check_name(const char *name, struct refusal *refusal);
/* Takes NULL. */
bool check_range(const Csi__CapacityRange *range, struct refusal *refusal);
/* Takes NULL. */
bool check_source(const Csi__VolumeContentSource *source, struct refusal *refusal);
/* Whether it is there and complete. */
bool check_capability(const Csi__VolumeCapability *capability, struct refusal *refusal);
bool check_capabilities(Csi__VolumeCapability *const *capabilities, size_t count,
                        struct refusal *refusal);
bool mode_spans_nodes(Csi__Mode mode);
/* Whether a volume with these ORLOP_MODE_* has the access mode. If not, refuses with `code`. */
bool check_mode(const Csi__VolumeCapability *capability, uint32_t modes, enum grpc_code code,
                struct refusal *refusal);
/* Whether a volume can be used so. If not, refuses with `code`. */
bool check_fit(const Csi__VolumeCapability *capability, const struct orlop_volume_info *volume,
               enum grpc_code code, struct refusal *refusal);
/* Whether an existing volume is what these class parameters ask for, as far as it can tell. */
bool check_parameters(Csi__Pair *const *parameters, size_t count,
                      const struct orlop_volume_info *volume, enum grpc_code code,
                      struct refusal *refusal);
/* The filesystem that class parameters name, or NULL. */
const char *parameters_fs_type(Csi__Pair *const *parameters, size_t count);

/* The id for a name. CSI allows names that are longer and stranger than an id may be. */
struct volume_id {
    char text[101];
};
struct volume_id volume_id_for(const char *name);

/* The size to make a volume with. `usual` is the one to take if none is required, or 0. */
uint64_t size_to_create(const Csi__CapacityRange *range, uint64_t usual);
/* The size to report after growing to `target`. */
uint64_t size_to_report(uint64_t target, uint64_t real);

/* How a capability asks for a volume to be mounted. */
struct mounting {
    /* ORLOP_CONSUMER_* */
    uint32_t flags;
    uint32_t group;
    char options[4096 + 1];
    char selinux_context[256];
};

bool mounting_for_stage(const Csi__VolumeCapability *capability, struct mounting *mounting,
                        struct refusal *refusal);
bool mounting_for_publish(const Csi__VolumeCapability *capability, bool read_only,
                          struct mounting *mounting, struct refusal *refusal);
/* Names the first setting in which the consumer differs, or NULL. Mount options are not
 * compared. */
const char *mounting_difference(const struct mounting *mounting,
                                const struct orlop_consumer *consumer);

#endif
