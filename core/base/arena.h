/* Many texts that are freed together. They lie in a few large blocks, apart from what is allocated
 * for good meanwhile, so that their pages can be given back whole. */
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
