/* The stream, in format 1: a pax archive of the description, the data, and a checksum of all that
 * comes before the checksum's own content. docs/backup.md describes it. */
#ifndef TRANSFER_STREAM_H
#define TRANSFER_STREAM_H

#include "meter.h"
#include "raw.h"
#include "support/base/json.h"

#include <xxhash.h>

#define STREAM_FORMAT 1
#define ENTRY_DESCRIPTION "orlop.json"
#define ENTRY_TREE "data"
#define ENTRY_IMAGE "data.img"
#define ENTRY_CHECKSUM "orlop.xxh128"
#define LONGEST_DESCRIPTION MIB

/* "HASH BYTES\n", always of the same length: the entry's header is hashed too. */
struct checksum_text {
    char text[32 + 1 + 20 + 2];
};
struct checksum_text checksum_text(const XXH3_state_t *hash, uint64_t bytes);

/* pack.c. Writes a whole stream of a folder, or with a map of a device. After a failure, what was
 * written is no archive's end. */
bool stream_write(int output, json_t *description, int source, const struct raw_map *map,
                  struct meter *meter);

/* unpack.c */
struct stream;
/* Reads as far as the description, which stays the stream's. NULL on failure. */
struct stream *stream_open(int input, json_t **description);
/* Reads the rest into a folder, or into a device of `device_bytes` that reads as zeros. It succeeds
 * only if the stream was whole. */
bool stream_read_tree(struct stream *stream, int root, struct meter *meter);
bool stream_read_image(struct stream *stream, int device, uint64_t device_bytes,
                       struct meter *meter);
/* Takes a pointer to NULL too. */
void stream_close(struct stream **stream);

#endif
