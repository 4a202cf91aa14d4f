/* The reconciler's decisions, as functions of one volume's state and the time. */
#ifndef NODE_DECIDE_H
#define NODE_DECIDE_H

#include "node/volume.h"

struct action {
    enum step step;
    /* The consumer to publish, verify or unpublish; for a stage, the one whose options it uses. */
    struct consumer *consumer;
    /* What an expansion is to reach, or where a trim goes on. */
    uint64_t bytes;
    /* The save is of a dirty record, so every other step waits for it. */
    bool saves_intent;
    /* With STEP_NONE: when a step that is held back comes due, or INT64_MAX. */
    int64_t due;
};

/* Makes the changes that need no I/O, such as admitting consumers and choosing the staging point.
 * It may leave the record dirty. Only while no step runs on the volume. */
void volume_prepare(struct volume *volume);
/* The next operation for a prepared volume. */
struct action volume_decide(const struct volume *volume, int64_t now);

/* Mark a mount as MAYBE, since the mount table no longer shows it as it was confirmed. */
void volume_doubt_stage(struct volume *volume);
void consumer_doubt(struct consumer *consumer);

#endif
