/* A hash table from strings to pointers, kept in the order of insertion. A zeroed one is empty.
 * It copies its keys, and does not own its values, which are never NULL. */
#ifndef SUPPORT_BASE_MAP_H
#define SUPPORT_BASE_MAP_H

#include "support/base/util.h"

struct map_entry;

struct map {
    struct map_entry *entries;
};

void *map_get(const struct map *map, const char *key);
/* Adds or replaces. False if memory ran out. */
bool map_put(struct map *map, const char *key, void *value);
/* For a map that serves as a list: adds an allocated copy of the value, under the next number. */
bool map_append(struct map *map, const void *value, size_t size);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, const char *key);
/* The oldest value, or NULL. */
void *map_first(const struct map *map);
size_t map_count(const struct map *map);
/* `release` may be NULL. */
void map_clear(struct map *map, void (*release)(void *value));

/* Returns the value at the cursor and moves past it; NULL at the end. */
void *map_next(struct map_entry **cursor);

/* Sets `value`, which the caller declared, to each in turn. The body may remove only that one. */
#define map_foreach(map, value)                                                                    \
    for (struct map_entry *value##_cursor = (map)->entries; ((value) = map_next(&value##_cursor));)

#endif
