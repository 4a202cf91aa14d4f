/* One volume on this node: its desired state, which is its record and its consumers' specs, and
 * its actual state, which is what has been measured. Nothing here touches the world. */
#ifndef NODE_VOLUME_H
#define NODE_VOLUME_H

#include "node/record.h"
#include "support/base/map.h"

#include <orlop/api.h>
#include <sys/queue.h>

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
    STEP_COUNT
};

/* The last failure in one line of work. It holds back only the step that failed. */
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

struct consumer {
    struct consumer_spec spec;
    struct volume *volume;
    enum presence mounted;
    struct mount_seen seen;
    struct retry retry;
    /* Counts changes of the spec that need a remount; `mounted_revision` is the one in force. */
    unsigned revision;
    unsigned mounted_revision;
    /* It has never been mounted, so withdrawing it takes nothing from anybody. */
    bool fresh;
    /* It is to be dropped if its mount turns out to be gone. */
    bool suspect;
    TAILQ_ENTRY(consumer) link;
};

enum goal {
    GOAL_EXIST,
    GOAL_STORAGE,
    GOAL_FILESYSTEM,
    GOAL_MOUNTED,
    GOAL_RELEASED,
    GOAL_GONE
};

/* `volume` is NULL once it is gone. */
typedef void node_done_fn(void *data, orlop_status status, const char *message,
                          const struct volume *volume);

/* Somebody's request. Creating, expanding and destroying happen only while one waits for them. */
struct waiter {
    enum goal goal;
    /* The size to grow to; for GOAL_EXIST the most that will do, or 0. */
    uint64_t bytes;
    char *path;
    /* A failure to report once the goal is reached. With `answered`, to report now. */
    orlop_status status;
    char *message;
    bool answered;
    node_done_fn *done;
    void *data;
    TAILQ_ENTRY(waiter) link;
};

/* The verdict of a volume's last check, and how the next one stands. */
struct health {
    /* Both NULL if nothing was wrong. */
    char *reason;
    char *message;
    bool broken;
    /* Rises with each change of the reason. */
    unsigned changes;
    /* The verdict may be out of date, and another is on its way. */
    bool awaited;
    /* When the check that runs now began, or 0. */
    int64_t checking_since;
    /* Rises with each step that makes a running check worthless. */
    unsigned epoch;
    /* Tells the state of its image in which that last held the right filesystem. */
    uint64_t image_stamp;
};

struct volume {
    struct record record;
    TAILQ_HEAD(, consumer) consumers;
    TAILQ_HEAD(waiter_list, waiter) waiters;
    /* Never recorded. */
    json_t *secrets;
    uint64_t most_bytes;
    /* From planning its filesystem. */
    char *warning;
    /* Why the last request to mount it was turned down at once, or NULL. */
    char *refusal;
    /* The label that is to replace the record's, on the storage too; or NULL. */
    char *new_label;
    /* Its plugin mounts it, or must be told when its storage has grown. */
    bool plugin_stages;
    bool plugin_grows;

    /* The record on disk lacks intent, so nothing else may run; or it lacks only news. */
    bool dirty;
    bool stale;
    /* It has passed to another claim, and the observers have not heard of that. */
    bool rebound;
    /* An attempt to create it may have left storage behind. */
    bool maybe_created;
    /* This agent has run mkfs on it, so a signature that is found there is of its own making. */
    bool mkfs_tried;
    /* It is to be destroyed only if the storage shows that it was never used. */
    bool rolling_back;
    /* Its plugin may have destroyed some of it. */
    bool maybe_destroyed;

    enum presence attached;
    enum presence staged;
    char *source;
    /* `source` was confirmed a moment ago. An older one may name another's device by now. */
    bool source_fresh;
    /* ORLOP_ATTACHED_*, as they came with `source`. */
    uint32_t source_flags;
    struct mount_seen stage;
    /* Rises whenever earlier samples of the volume stop being true. */
    uint64_t generation;

    enum step running;
    struct retry saving;
    struct retry mounting;
    struct retry growing;
    struct retry labeling;
    struct health health;
    /* The `changes` of its health that an event has told of. */
    unsigned health_told;
    /* Growth was refused while it is mounted, and waits for the next mount. */
    bool in_use_mark;
    bool final_error_mark;
    /* It was loaded from disk, and has not yet come to rest. */
    bool restoring;

    struct node *node;
    /* The node's consumers by path, which each leaves when it is freed; or NULL. */
    struct map *paths;
    struct timer *timer;
};

struct volume *volume_new(void);
/* Takes NULL. Its waiters are dropped unanswered. */
void volume_free(struct volume *volume);
/* The record with its consumers, as stored. */
json_t *volume_to_json(const struct volume *volume);
/* Fills a new volume from its record. All that is known of the world is then "maybe". */
orlop_status volume_from_json(struct volume *volume, json_t *json, struct error *error);

/* Adds a consumer with an empty spec. */
struct consumer *consumer_new(struct volume *volume);
void consumer_free(struct consumer *consumer);
struct consumer *volume_consumer(const struct volume *volume, const char *path);

/* Gives a waiter to the volume. `path` may be NULL. */
struct waiter *waiter_new(struct volume *volume, enum goal goal, const char *path,
                          node_done_fn *done, void *data);
/* One that was taken off its volume's list. */
void waiter_free(struct waiter *waiter);
bool volume_awaits(const struct volume *volume, enum goal goal);

const char *step_name(enum step step);
void retry_clear(struct retry *retry);

/* Whether something mounted must follow when its storage has grown. */
bool volume_has_node_phase(const struct volume *volume);
bool volume_growth_pending(const struct volume *volume);
/* Whether any consumer needs it attached. */
bool volume_is_wanted(const struct volume *volume);
/* Its label, or the one that is on its way to the storage. May be NULL. */
const char *volume_label(const struct volume *volume);
/* Why the last step for it or for a consumer failed, or NULL. */
const char *volume_problem(const struct volume *volume);

bool consumer_spec_is_read_only(const struct consumer_spec *spec);
/* It is served by the staging mount itself, or for a raw device by the attachment. */
bool consumer_is_stage(const struct consumer *consumer);
bool consumer_is_wanted(const struct consumer *consumer);
/* Why another consumer keeps this one from being mounted, or NULL. */
const char *consumer_obstacle(const struct consumer *consumer);
const char *consumer_problem(const struct consumer *consumer);
enum presence consumer_presence(const struct consumer *consumer);
/* Mounted, and just as it asked. */
bool consumer_is_served(const struct consumer *consumer);
bool consumer_mounted_elsewhere(const struct consumer *consumer);

#endif
