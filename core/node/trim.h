/* When a thin volume is worth trimming. Nothing here does I/O; step_trim.c does the trimming. */
#ifndef NODE_TRIM_H
#define NODE_TRIM_H

#include "support/base/util.h"

/* A zeroed one is that of a volume which has not been looked at yet. */
struct trim {
    /* A pass over the filesystem is under way, and goes on at `offset`. */
    bool wanted;
    uint64_t offset;
    /* The most data that the filesystem was seen to hold since the last pass. */
    uint64_t peak_bytes;
    /* When the last pass was begun, and what it was expected to free. */
    int64_t time;
    uint64_t expected_bytes;
    /* How many passes in a row were expected to free about the same, and so probably did not. */
    unsigned repeats;
};

struct trim_facts {
    /* The volume's size, what it takes of its pool (0 if unknown), and what its files take. */
    uint64_t bytes;
    uint64_t used_bytes;
    uint64_t data_bytes;
};

/* Called every `interval`. Begins a pass if that would free enough, and returns whether it did. */
bool trim_consider(struct trim *trim, struct trim_facts facts, int64_t now, int64_t interval);

#endif
