/* Many texts that are freed together. They lie in a few large blocks, not mixed with long-lived
 * allocations, so that their pages can go back to the kernel. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "support/base/util.h"

/* A zeroed one is empty. */
struct arena {
    struct arena_block *newest;
};

/* A copy that lasts until the arena is cleared. NULL for NULL, or if memory ran out. */
const char *arena_keep(struct arena *arena, const char *text);
void arena_clear(struct arena *arena);

#endif
