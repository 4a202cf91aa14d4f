/* Running a plugin's code in a child process, so that a crash or a hang is only a result. */
#ifndef VENDOR_CHILD_H
#define VENDOR_CHILD_H

#include "base/error.h"
#include "kit/trace.h"

/* Memory that the child shares with its parent. */
struct outcome {
    struct trace trace;
    bool finished;
    orlop_status status;
    struct error error;
    /* For the function's own use. */
    uint32_t answer;
};

/* Zeroed, or NULL. The second is its cleanup. */
struct outcome *outcome_new(void);
void outcome_free(struct outcome **outcome);

typedef orlop_status child_fn(const void *data, struct outcome *outcome);

/* Returns the function's status. Or else, with the cause in the outcome's error: ORLOP_FINAL if the
 * child died; ORLOP_UNCERTAIN if the trace stood still for `patience`; ORLOP_CANCELLED if the user
 * interrupted. What the child started is ended with it. */
orlop_status child_run(child_fn *function, const void *data, int64_t patience,
                       struct outcome *outcome);

#endif
