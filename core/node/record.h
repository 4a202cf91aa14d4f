/* What the node keeps on disk about one volume: enough to mount it with no store.
 *
 * Each volume has a folder STATE_DIR/volumes/NAME with record.json and its staging point. */
#ifndef NODE_RECORD_H
#define NODE_RECORD_H

#include "base/error.h"
#include "support/base/json.h"

#define RECORD_FORMAT 1
#define RECORD_FILE "record.json"
#define RECORD_STAGING "mount"
/* The one member of a label that the node reads: the id of the volume that it was written for. */
#define LABEL_VOLUME "volume"

enum volume_phase {
    PHASE_CREATING,
    PHASE_READY,
    PHASE_DESTROYING,
    /* Only the record is left to remove. */
    PHASE_GONE
};

enum volume_form {
    FORM_FILESYSTEM,
    FORM_BLOCK,
    FORM_DIRECTORY
};

/* It only ever moves forward, and only FORMAT_STARTED allows mkfs. */
enum format_state {
    FORMAT_BLANK,
    FORMAT_STARTED,
    FORMAT_DONE
};

extern const char *const volume_phase_names[];
extern const char *const volume_form_names[];
extern const char *const format_state_names[];

struct record {
    char *id;
    char *creator;
    char *pool;
    char *handle;
    char *label;
    /* Neither is changed in place, so copies share them. */
    json_t *parameters;
    json_t *attributes;
    enum volume_phase phase;
    enum volume_form form;
    enum format_state format;
    char *fs_type;
    /* Of the filesystem that was first mounted. Storage that holds another has been replaced. */
    char *fs_uuid;
    uint64_t bytes;
    uint64_t limit_bytes;
    /* The size that the storage had when its filesystem was last measured to fill it. */
    uint64_t filesystem_bytes;
    /* How much it has gained since it was made. */
    uint64_t grown_bytes;
    bool adopted;
    bool unenforced;
    /* See ORLOP_SPEC_SCRATCH. */
    bool scratch;
    /* `delivered`: its creator has handed it over. `used`: a consumer has been admitted. Until one
     * of these is set it can hold no data, and may be removed as abandoned. */
    bool delivered;
    bool used;

    char *claim_namespace;
    char *claim_name;
    char *claim_uid;
    char *mount_options;
    bool exclusive;

    /* A consumer's path, or NULL for the private staging point. */
    char *stage_path;
    char *stage_context;
    /* The owner, group and mode that were last set on the volume's root, each plus one, so that 0
     * means never. */
    uint64_t applied_owner;
    uint64_t applied_group;
    uint64_t applied_mode;

    /* The id of the snapshot or of the volume that it is a copy of, or NULLs. */
    char *source_snapshot;
    char *source_volume;
    bool source_any_mode;
    /* The snapshot that is being cut, or NULL. After a crash, the filesystem may be frozen and the
     * snapshot unfinished. */
    char *cutting;

    /* Its pool is reached by other nodes too, so this record alone never lets it be mounted. */
    bool shared;
    /* What let this node attach a shared volume, such as the uid of a VolumeAttachment, and what
     * `publish` returned; or NULLs. */
    char *grant_id;
    json_t *grant;
    /* "NAMESPACE/NAME" of the secret for each use, such as "provisioner"; or NULL. */
    json_t *secret_names;

    /* The fields that this release does not know, which are saved again as they are; or NULL. */
    json_t *unknown;
};

/* What one consumer asked for, as the record keeps it. */
struct consumer_spec {
    char *service;
    char *path;
    char *name;
    char *alias;
    char *options;
    char *selinux_context;
    char *boot_id;
    /* ORLOP_CONSUMER_* */
    uint64_t flags;
    uint64_t owner;
    uint64_t group;
    uint64_t mode;
    /* It has passed the test for exclusive use, so it may be mounted. */
    bool admitted;
    bool released;
    /* The fields that this release does not know, or NULL. */
    json_t *unknown;
};

static inline bool record_is_copy(const struct record *record)
{
    return record->source_snapshot || record->source_volume;
}

/* Copying and reading fill a zeroed struct, which must be cleared even after a failure. */
void record_clear(struct record *record);
bool record_copy(struct record *copy, const struct record *record);
/* False if memory ran out. */
bool record_set_grant(struct record *record, const char *id, json_t *values);
json_t *record_to_json(const struct record *record);
/* ORLOP_UNSUPPORTED for a newer format; ORLOP_INVALID for a damaged record. */
orlop_status record_from_json(struct record *record, json_t *json, struct error *error);

void consumer_spec_clear(struct consumer_spec *spec);
bool consumer_spec_copy(struct consumer_spec *copy, const struct consumer_spec *spec);
json_t *consumer_spec_to_json(const struct consumer_spec *spec);
orlop_status consumer_spec_from_json(struct consumer_spec *spec, json_t *json, struct error *error);

/* An id in a form that is safe as a file name, and as the name that plugins are given. */
struct safe_name {
    char text[101];
};
struct safe_name safe_name(const char *id);

#endif
