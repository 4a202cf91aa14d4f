#include "lvm_space.h"

/* The rule by which lvm itself sizes a pool's metadata. */
#define METADATA_PER_CHUNK 64

struct room thin_pool_room(const struct thin_pool *pool, uint64_t overcommit, uint64_t full_percent)
{
    struct room room = {.total_bytes = pool->bytes * overcommit,
                        .advice = "enlarge it with lvextend, or raise the setting overcommit"};
    uint64_t mappable = pool->metadata_bytes / METADATA_PER_CHUNK * pool->chunk_bytes;
    if (mappable < pool->bytes) {
        room.total_bytes = mappable;
        room.advice = "its metadata can map no more; run lvextend --poolmetadatasize";
    }
    if (pool->metadata_percent >= full_percent)
        room.advice = "its metadata is nearly full; run lvextend --poolmetadatasize";
    else if (pool->data_percent >= full_percent)
        room.advice = "its data is nearly full; enlarge it with lvextend";
    else
        room.available_bytes = room.total_bytes - MIN(room.total_bytes, pool->promised_bytes);
    return room;
}

bool percent_of(const char *percent, uint64_t bytes, uint64_t *part)
{
    char *rest = NULL;
    uint64_t hundredths = strtoull(percent, &rest, 10) * 100;
    if (rest == percent || strlen(rest) != strlen(".00"))
        return false;
    hundredths += strtoull(rest + 1, NULL, 10);
    if (hundredths > 10000)
        return false;
    *part = bytes / 10000 * hundredths + bytes % 10000 * hundredths / 10000;
    return true;
}

uint64_t physical_volume_gain(const struct physical_volume *volume, uint64_t extent_bytes)
{
    uint64_t taken = volume->start + volume->bytes + volume->trailer_bytes;
    uint64_t spare = volume->device_bytes - MIN(volume->device_bytes, taken);
    return spare - spare % extent_bytes;
}
