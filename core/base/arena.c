#include "base/arena.h"

#define FIRST_BLOCK (4 * KIB)
#define LARGEST_BLOCK MIB

struct arena_block {
    struct arena_block *older;
    size_t capacity;
    size_t used;
    char bytes[];
};

const char *arena_keep(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    struct arena_block *block = arena->newest;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = MAX(size, block ? MIN(2 * block->capacity, LARGEST_BLOCK) : FIRST_BLOCK);
        block = malloc(sizeof(*block) + capacity);
        if (!block)
            return NULL;
        *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
    }
    block->used += size;
    return memcpy(block->bytes + block->used - size, text, size);
}

void arena_clear(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
