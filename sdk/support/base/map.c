#include "support/base/map.h"

/* By default uthash would call exit(). */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct map_entry *find(const struct map *map, const char *key)
{
    struct map_entry *entry = NULL;
    if (key)
        HASH_FIND(hh, map->entries, key, (unsigned)strlen(key), entry);
    return entry;
}

void *map_get(const struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

bool map_put(struct map *map, const char *key, void *value)
{
    struct map_entry *entry = find(map, key);
    if (entry) {
        entry->value = value;
        return true;
    }
    size_t length = strlen(key);
    entry = calloc(1, sizeof(*entry) + length + 1);
    if (!entry)
        return false;
    memcpy(entry->key, key, length + 1);
    entry->value = value;
    HASH_ADD_KEYPTR(hh, map->entries, entry->key, (unsigned)length, entry);
    if (entry->hh.tbl)
        return true;
    free(entry);
    return false;
}

bool map_append(struct map *map, const void *value, size_t size)
{
    char key[24];
    snprintf(key, sizeof(key), "%zu", map_count(map));
    void *copy = malloc(size);
    if (copy && map_put(map, key, memcpy(copy, value, size)))
        return true;
    free(copy);
    return false;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);
    if (!entry)
        return NULL;
    void *value = entry->value;
    HASH_DEL(map->entries, entry);
    free(entry);
    return value;
}

void *map_first(const struct map *map)
{
    return map->entries ? map->entries->value : NULL;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->entries);
}

void map_clear(struct map *map, void (*release)(void *value))
{
    struct map_entry *entry = map->entries;
    HASH_CLEAR(hh, map->entries);
    while (entry) {
        struct map_entry *next = entry->hh.next;
        if (release)
            release(entry->value);
        free(entry);
        entry = next;
    }
}

void *map_next(struct map_entry **cursor)
{
    struct map_entry *entry = *cursor;
    if (!entry)
        return NULL;
    *cursor = entry->hh.next;
    return entry->value;
}
