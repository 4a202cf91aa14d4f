/* One volume on this node. Its desired state is its record and its consumers' specs; its actual
 * state is what has been measured. Nothing here does I/O. */
#ifndef NODE_VOLUME_H
#define NODE_VOLUME_H

#include "node/record.h"
#include "node/trim.h"
#include "support/base/map.h"

#include <orlop/api.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* Whether an attachment or a mount exists. MAYBE counts as absent for use, and as present for
 * teardown. */
enum presence {
    ABSENT = ORLOP_ABSENT,
    MAYBE = ORLOP_MAYBE,
    PRESENT = ORLOP_PRESENT
};

/* The operations, which step.h describes. A volume runs one at a time. */
enum step {
    STEP_NONE,
    STEP_SAVE,
    STEP_CREATE,
    STEP_ADOPT,
    STEP_ATTACH,
    STEP_PROBE,
    STEP_FORMAT,
    STEP_STAGE,
    STEP_PUBLISH,
    STEP_VERIFY,
    STEP_EXPAND,
    STEP_GROW,
    STEP_LABEL,
    STEP_UNPUBLISH,
    STEP_UNSTAGE,
    STEP_DETACH,
    STEP_DESTROY,
    STEP_FORGET,
    STEP_SNAPSHOT,
    STEP_ABANDON,
    STEP_REVERT,
    STEP_TRIM,
    STEP_COUNT
};

/* The last failure in one kind of work, such as mounting. Until `due` it delays the step that
 * failed, and no other. */
struct retry {
    enum step step;
    orlop_status status;
    unsigned failures;
    int64_t due;
    char *message;
};

/* A mount as it was last confirmed. */
struct mount_seen {
    /* With links resolved, as the mount table has it. */
    char *path;
    uint64_t id;
    uint64_t device;
    uint64_t inode;
    int64_t time;
};

/* Somebody who wants the volume at a path: a host mount, a pod, or an embedder. */
struct consumer {
    struct consumer_spec spec;
    struct volume *volume;
    enum presence mounted;
    struct mount_seen seen;
    struct retry retry;
    /* Counts changes of the spec that need a remount; `mounted_revision` is the one in force. */
    unsigned revision;
    unsigned mounted_revision;
    /* It has never been mounted, so a request that fails may roll it back. */
    bool fresh;
    /* Its mount may be gone. A verify step checks that, and releases the consumer if so. */
    bool suspect;
    TAILQ_ENTRY(consumer) link;
};

/* What a waiter waits for. STORAGE and FILESYSTEM are the two phases of growth. */
enum goal {
    GOAL_EXIST,
    GOAL_STORAGE,
    GOAL_FILESYSTEM,
    GOAL_MOUNTED,
    GOAL_RELEASED,
    GOAL_GONE,
    /* Its record is on disk. */
    GOAL_RECORDED,
    GOAL_SNAPSHOT,
    GOAL_SUSPENDED,
    GOAL_REVERTED
};

/* `volume` is NULL once it is gone. */
typedef void node_done_fn(void *data, orlop_status status, const char *message,
                          const struct volume *volume);

/* A request that has not been answered yet. A volume is created, expanded or destroyed only while a
 * waiter asks for that. */
struct waiter {
    enum goal goal;
    /* The size to grow to; for GOAL_EXIST the most that will do, or 0. */
    uint64_t bytes;
    char *path;
    /* The name of the snapshot to cut or to revert to, and the notes for a cut; or NULLs. */
    char *snapshot;
    json_t *notes;
    /* The result. Without `answered`, a failure is held back until its rollback has finished. */
    orlop_status status;
    char *message;
    bool answered;
    node_done_fn *done;
    void *data;
    TAILQ_ENTRY(waiter) link;
};

/* The verdict of a volume's last health check, and the state of the next check. */
struct health {
    /* Both NULL if nothing was wrong. */
    char *reason;
    char *message;
    bool broken;
    /* Rises with each change of the reason, and when `in_doubt` ends. */
    unsigned changes;
    /* It was unhealthy while mounted, or may have been in the last run of the agent; and no check
     * has seen it mounted since. Until one does, no verdict says that its filesystem is sound. */
    bool in_doubt;
    /* It has been unhealthy. Whoever tells of its recovery resets this. */
    bool has_failed;
    /* The verdict may be out of date, and another is on its way. */
    bool awaited;
    /* When the check that runs now began, or 0. */
    int64_t checking_since;
    /* Rises whenever the volume changes under a running check, whose verdict is then discarded. */
    unsigned epoch;
    /* The image's inode and change time when it was last found to hold the right filesystem. It is
     * not probed again until they change. */
    uint64_t image_stamp;
};

struct volume {
    struct record record;
    TAILQ_HEAD(, consumer) consumers;
    TAILQ_HEAD(waiter_list, waiter) waiters;
    /* These two come from a request, and are never saved. A pool that has its secrets read for each
     * call keeps them only until the volume is at rest. */
    json_t *secrets;
    uint64_t most_bytes;
    /* The filesystem plugin's warning about the size that it was made with, or NULL. */
    char *warning;
    /* Its creator has filled it from a source, in this run of the agent. */
    bool filled;
    /* The label that is to replace the record's, on the storage too; or NULL. */
    char *new_label;
    /* Whether its volume plugin has `stage`, `grow`, the snapshot slots, and `revert`. */
    bool plugin_stages;
    bool plugin_grows;
    bool plugin_snapshots;
    bool plugin_reverts;
    bool plugin_takes_secrets;

    /* Both mean that the record needs saving. A dirty one holds a decision that must be on disk
     * before any other step runs. A stale one holds only facts that can be learned again, and is
     * saved when no other step is due. */
    bool dirty;
    bool stale;
    /* Its binding has changed, and the observers have not been told yet. */
    bool rebound;
    /* An attempt to create it may have left storage behind. */
    bool maybe_created;
    /* This run of the agent has started mkfs on it, so a signature on it is from that attempt. */
    bool mkfs_tried;
    /* It is to be destroyed only if the storage shows that it was never used. */
    bool rolling_back;
    /* An attempt to destroy it ended uncertain, so the deletion can no longer be called off. */
    bool maybe_destroyed;
    /* The snapshot that it is to be made from is being cut. */
    bool cloning;
    /* A cut was interrupted, and may have left an unfinished snapshot, or the filesystem frozen. */
    bool cut_left;
    bool maybe_frozen;
    /* Tells a running cut to give way. Workers read it. */
    atomic_bool growth_waits;
    /* No consumer is served for now. */
    bool suspended;
    /* It was taken from this node, and nothing of it is used again before it has been detached. */
    bool revoked;
    /* Another node has it mounted too, and decides on its growth. */
    bool held_elsewhere;

    enum presence attached;
    enum presence staged;
    /* The device or folder that it is attached as. */
    char *source;
    /* `source` was confirmed by the steps just before. Otherwise it is attached again before use,
     * since the device's name may have passed to another volume. */
    bool source_fresh;
    /* ORLOP_ATTACHED_*, as they came with `source`. */
    uint32_t source_flags;
    struct mount_seen stage;
    /* Rises whenever usage samples that were taken earlier become invalid. */
    uint64_t generation;

    enum step running;
    /* How far the running step has got, as in struct call; or NULL. */
    const atomic_int *percent;
    struct retry saving;
    struct retry mounting;
    struct retry growing;
    struct retry labeling;
    struct retry abandoning;
    struct trim trim;
    struct health health;
    /* The value of `health.changes` when the last health event was written. */
    unsigned health_told;
    /* Growth was refused while it is mounted, and waits for the next mount. */
    bool in_use_mark;
    /* Growing the filesystem has failed with ORLOP_FINAL at some time in this run. */
    bool final_error_mark;
    /* It was loaded from disk, and has had a step to run or a verdict to await ever since. */
    bool restoring;

    struct node *node;
    /* The node's index of consumers by path, or NULL. consumer_free() removes its entry. */
    struct map *paths;
    struct timer *timer;
};

struct volume *volume_new(void);
/* Takes NULL. Its waiters are dropped unanswered. */
void volume_free(struct volume *volume);
/* The record with its consumers, as stored. */
json_t *volume_to_json(const struct volume *volume);
/* Fills a new volume from its record. Whatever may be attached or mounted starts as MAYBE. */
orlop_status volume_from_json(struct volume *volume, json_t *json, struct error *error);

/* Adds a consumer with an empty spec. */
struct consumer *consumer_new(struct volume *volume);
void consumer_free(struct consumer *consumer);
struct consumer *volume_consumer(const struct volume *volume, const char *path);

/* Gives a waiter to the volume. `path` may be NULL. */
struct waiter *waiter_new(struct volume *volume, enum goal goal, const char *path,
                          node_done_fn *done, void *data);
/* The waiter must have been taken off its volume's list. */
void waiter_free(struct waiter *waiter);
/* The oldest unanswered one with this goal, or NULL. */
struct waiter *volume_waiter(const struct volume *volume, enum goal goal);
bool volume_awaits(const struct volume *volume, enum goal goal);

const char *step_name(enum step step);
void retry_clear(struct retry *retry);

/* Whether growth has a second phase, on the mounted volume, after the storage has grown. */
bool volume_has_node_phase(const struct volume *volume);
bool volume_growth_pending(const struct volume *volume);
/* Whether it is attached as a device that takes blocks from its pool as they are written. */
bool volume_is_thin(const struct volume *volume);
/* Whether it is thin, and has a sound filesystem that the core itself has mounted. */
bool volume_can_be_trimmed(const struct volume *volume);
/* Whether any consumer needs it attached. */
bool volume_is_wanted(const struct volume *volume);
/* Its consumer that has ORLOP_CONSUMER_ALONE and is not released, or NULL. */
const struct consumer *volume_lone_consumer(const struct volume *volume);
/* Whether it has a consumer without that flag, released or not. */
bool volume_has_users(const struct volume *volume);
/* The label that is about to be written, or else the present one. May be NULL. */
const char *volume_label(const struct volume *volume);
/* Why the last step for it or for a consumer failed, or NULL. */
const char *volume_problem(const struct volume *volume);

bool consumer_spec_is_read_only(const struct consumer_spec *spec);
/* Whether it needs no bind mount: its path is the staging point, or it only wants a raw device
 * attached. */
bool consumer_is_stage(const struct consumer *consumer);
/* Whether it should be mounted now: it is admitted, not released, and fits the SELinux context, and
 * the volume is not suspended. */
bool consumer_is_wanted(const struct consumer *consumer);
/* Why another consumer keeps this one from being mounted, or NULL. */
const char *consumer_obstacle(const struct consumer *consumer);
const char *consumer_problem(const struct consumer *consumer);
enum presence consumer_presence(const struct consumer *consumer);
/* Whether it is mounted, with the options that it last asked for. */
bool consumer_is_served(const struct consumer *consumer);
bool consumer_mounted_elsewhere(const struct consumer *consumer);

#endif
