/* Applies the start and the result of a step to a volume and its waiters. Nothing here does I/O. */
#ifndef NODE_OUTCOME_H
#define NODE_OUTCOME_H

#include "node/decide.h"

/* What a step found or did. The text is borrowed, and each step fills in only what it learns. */
struct outcome {
    orlop_status status;
    const char *message;

    const char *handle;
    json_t *attributes;
    const char *warning;
    /* ORLOP_VOLUME_* */
    uint32_t flags;
    uint64_t bytes;
    const char *source;
    uint32_t source_flags;
    const char *fs_type;
    const char *fs_uuid;
    /* The label that the storage was found or made to have. */
    const char *label;
    struct mount_seen seen;
    /* The consumer's spec and revision as they were when the step began. */
    const struct consumer_spec *consumer_spec;
    unsigned revision;

    /* Create: the backend was asked, so a refusal shows that it has no such volume. */
    bool backend_asked;
    /* Probe: no signature. Verify: no mount. */
    bool found_nothing;
    /* Format: nothing was written, as the storage may have come to hold data. */
    bool left_alone;
    /* Format: mkfs was started. */
    bool ran_mkfs;
    /* Destroy: nothing was removed, since the volume has been used after all. */
    bool was_used;
    /* The staging point turned out not to hold the volume. */
    bool stage_lost;
    /* Snapshot and abandon: as the volume's members of these names. */
    bool cut_left;
    bool maybe_frozen;
    /* A record with the grant that the step obtained, or NULL. */
    const struct record *granted;
};

void volume_begin(struct volume *volume, const struct action *action);
void volume_finish(struct volume *volume, const struct action *action,
                   const struct outcome *outcome, int64_t now);

/* For a volume on which nothing runs: marks as answered the waiters whose goal is reached or cannot
 * be, and decides the next operation. */
struct action volume_next(struct volume *volume, int64_t now);
/* Fails a waiter. If its request is to be rolled back, the answer waits until that is done. */
void waiter_fail(struct volume *volume, struct waiter *waiter, orlop_status status,
                 const char *message);

#endif
