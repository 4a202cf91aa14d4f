/* One step of one volume, carried out on a worker. It holds its own copy of all that it reads, so
 * the loop thread is free to change the volume meanwhile. */
#ifndef NODE_OPERATION_H
#define NODE_OPERATION_H

#include "node/mount.h"
#include "node/node.h"
#include "node/spec.h"
#include "node/step.h"

struct operation {
    struct work work;
    /* For the loop thread only, as is action.consumer. */
    struct volume *volume;
    struct action action;
    int64_t started;
    void (*finished)(struct operation *operation);

    const struct registry *registry;
    const char *boot_id;
    struct record record;
    struct consumer_spec consumer_spec;
    json_t *secrets;
    /* Of the secret that the step is to get, or NULL. */
    const char *secret_name;
    uint64_t most_bytes;
    /* These last as long as the call. */
    const char *folder;
    const char *stage_path;
    const char *saved_text;
    const char *source;
    bool source_fresh;
    uint32_t source_flags;
    bool growth_pending;
    /* The volume is being unmounted or destroyed, so a save may use up the spare file on a full
     * disk. */
    bool leaving;
    /* Copies of the volume's members of the same names. */
    bool mkfs_tried;
    bool rolling_back;
    bool maybe_frozen;
    const char *new_label;
    /* Copies of the waiter's members of the same names. */
    const char *snapshot;
    json_t *notes;
    enum presence attached;
    enum presence staged;
    struct mount_seen stage;
    /* The staging mount was asked for read-only. */
    bool stage_read_only;
    /* A consumer has ORLOP_CONSUMER_ALONE. */
    bool has_lone;
    /* Somebody waits for it to be destroyed. */
    bool destroying;
    bool suspending;
    /* See volume_is_warded() and node_leads(). */
    bool is_warded;
    bool leads;
    /* An earlier step has attached it, possibly in an earlier run. */
    bool was_attached;

    /* NULL in the steps that need no plugin. */
    struct instance *pool;
    struct call call;
    struct outcome outcome;
};

/* NULL if memory ran out. */
struct operation *operation_new(struct volume *volume, const struct action *action,
                                const struct registry *registry, const char *boot_id);
void operation_free(struct operation *operation);

/* For the steps. */

#define operation_fail(operation, status, ...) fail(&(operation)->call.error, status, __VA_ARGS__)

#define SHUT_DOWN_MESSAGE                                                                          \
    "its filesystem is shut down or does not answer, and all I/O on it fails: see the kernel's "   \
    "log (dmesg), stop what uses it, then unmount and mount the volume"

#define POOL_CALL(operation, slot, ...)                                                            \
    INSTANCE_CALL((operation)->pool, &(operation)->call, volume.slot, __VA_ARGS__)

/* The same with no deadline, for a slot that may copy much. */
#define POOL_COPY(operation, slot, ...)                                                            \
    ((operation)->call.unhurried = true, POOL_CALL(operation, slot, __VA_ARGS__))

/* A copy in valid UTF-8, which lasts as long as the call. NULL if memory ran out. */
const char *operation_keep_text(struct operation *operation, const char *text);
/* Sets `pool`. */
orlop_status operation_find_pool(struct operation *operation);
/* Asks the pool about the storage with this handle. The result lasts as long as the call. */
orlop_status operation_adopt(struct operation *operation, const char *handle,
                             struct orlop_volume_result *result);
orlop_status operation_volume(struct operation *operation, struct orlop_volume *volume);
/* Attaches the volume again unless `operation->source` is fresh, and inspects that path. */
orlop_status operation_source(struct operation *operation, struct path_info *source);
/* Fails unless the staging point still holds what was staged there. */
orlop_status operation_check_stage(struct operation *operation, struct path_info *stage);
/* Stores in `outcome.seen` the mount that is now at `path`. Fails if there is none. */
orlop_status operation_note_mount(struct operation *operation, const char *path);

/* Has the plugin refresh an attached raw device, and checks that it then has this size. */
orlop_status operation_grow_device(struct operation *operation, uint64_t bytes);

/* Other steps run these two as part of their own work. */
orlop_status step_attach(struct operation *operation);
orlop_status step_detach(struct operation *operation);

#endif
