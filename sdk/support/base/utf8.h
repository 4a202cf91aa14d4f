/* UTF-8: its characters, their width on a terminal, and files that were saved otherwise. */
#ifndef SUPPORT_BASE_UTF8_H
#define SUPPORT_BASE_UTF8_H

#include "support/base/util.h"

/* Reads the character at the start of `text`. Returns its length, or 0 if it is not valid. */
size_t utf8_next(const char *text, uint32_t *point);
/* How many bytes at the end of `bytes` begin a character and do not finish it. */
size_t utf8_unfinished(const char *bytes, size_t length);

struct utf8_span {
    size_t bytes;
    size_t columns;
};
/* The longest start of `text` that takes at most this many columns on a terminal. */
struct utf8_span utf8_fit(const char *text, size_t most_columns);

struct utf8_problem {
    /* From 1, or 0 if memory ran out. */
    unsigned line;
    const char *text;
};
/* A file's bytes as allocated text, with no byte order mark and with "\n" for every line end; or
 * NULL. UTF-16 and UTF-32 are converted if they have a byte order mark. Any other file is taken to
 * be UTF-8, and is checked only for NUL. */
char *utf8_from_file(const char *bytes, size_t length, struct utf8_problem *problem);

#endif
