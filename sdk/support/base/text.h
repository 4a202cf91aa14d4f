/* Strings. Where a function compares, NULL is a value like any other. */
#ifndef SUPPORT_BASE_TEXT_H
#define SUPPORT_BASE_TEXT_H

#include "support/base/util.h"

#include <orlop/base.h>

bool text_equal(const char *left, const char *right);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

static inline bool text_empty(const char *text)
{
    return !text || !*text;
}

static inline const char *text_or(const char *text, const char *fallback)
{
    return text_empty(text) ? fallback : text;
}

/* Allocated, or NULL if memory ran out. */
char *text_format(const char *format, ...) ORLOP_PRINTF(1, 2);
/* Replaces an allocated string by a copy of `value`, which may be NULL. False if memory ran out,
 * and then the old string stays. */
bool text_replace(char **text, const char *value);
/* A whole decimal number and nothing else. */
bool text_to_integer(const char *text, int64_t *number);
/* Replaces each byte that is not part of valid UTF-8 by '?', as JSON needs. */
void text_make_utf8(char *text);
/* The line, from 1, that holds the byte at `offset`; past the end, the last line. */
unsigned text_line_at(const char *text, size_t offset);
/* In place. Line ends and spaces are skipped. */
bool text_decode_base64(char *text);
uint64_t text_hash(const char *text);

/* Finds the known word that a mistaken one most resembles: offer each, then read `best`, which
 * stays NULL if none is near. */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);

/* Text that grows. After a failed allocation it takes no more, and buffer_take() gives NULL. */
struct buffer {
    char *text;
    size_t length;
    size_t capacity;
    bool failed;
};
#define AUTO_BUFFER CLEANUP(buffer_clear)

void buffer_append(struct buffer *buffer, const char *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) ORLOP_PRINTF(2, 3);
/* Appends an item, after the separator unless it is the first. */
void buffer_join(struct buffer *buffer, const char *separator, const char *item);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
char *buffer_take(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);

#endif
