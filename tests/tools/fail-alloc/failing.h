/* Fails a test's allocations in turn: those of jansson, and of the code that is linked into the
 * program. For one thread.
 *
 *     for (struct failing turn = {0}; failing_next(&turn);) {
 *         failing_begin(&turn);
 *         ...
 *         bool failed = failing_end(&turn);
 *     }
 */
#ifndef TESTS_FAILING_H
#define TESTS_FAILING_H

#include <stdbool.h>
#include <stddef.h>

struct failing {
    /* Which allocation fails, from 1. */
    size_t number;
    /* All that follow it fail too. */
    bool lasting;
    bool reached;
};

/* Gives each number twice, alone and lasting, until the code has run without reaching it. */
bool failing_next(struct failing *turn);
void failing_begin(const struct failing *turn);
/* Whether an allocation failed. It keeps errno. */
bool failing_end(struct failing *turn);
/* For another library's allocator: counts one allocation, and says whether it is to fail. */
bool failing_now(void);

#endif
