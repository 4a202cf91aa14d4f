/* Printing. Text from users or from the agent goes through here, so that it cannot steer a
 * terminal. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "support/base/json.h"
#include "support/base/text.h"

#include <stdarg.h>

#define EXIT_USAGE 2

/* Ends the program if memory ran out. jansson's allocations are guarded so already. */
void *must(void *allocated) __attribute__((returns_nonnull));

/* In a variadic function: its arguments as allocated text. */
#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        char *text_ = NULL;                                                                        \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        int length_ = vasprintf(&text_, format, arguments_);                                       \
        va_end(arguments_);                                                                        \
        must(length_ < 0 ? NULL : text_);                                                          \
    })

/* An allocated copy on one line: tabs and line ends become spaces, other control characters are
 * spelt as in JSON, and bytes that are not UTF-8 become '?'. */
char *printable(const char *text);
/* Writes bytes of any kind to a terminal, with their tabs and line ends but otherwise as
 * printable() has them. A character that is cut short waits in `rest` for the next call. */
void write_printable(FILE *stream, struct buffer *rest, const char *bytes, size_t length);
/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* Each prints one line, made printable: say() on standard output, the others on standard error. */
void say(const char *format, ...) ORLOP_PRINTF(1, 2);
void warning(const char *format, ...) ORLOP_PRINTF(1, 2);
/* Returns EXIT_FAILURE. */
int fail(const char *format, ...) ORLOP_PRINTF(1, 2);
/* What to do about the failure or warning before it. */
void hint(const char *format, ...) ORLOP_PRINTF(1, 2);

/* On a terminal, shows a line until the next one is printed. NULL just removes it. */
void show_progress(const char *text);

/* As kubectl prints them, with keys in order. */
void print_json(json_t *value);
void print_yaml(json_t *value);
/* `format` is "json" or "yaml". */
void print_document(const char *format, json_t *value);
/* Prints the text of one, and frees it. */
void print_text(char *text);

struct short_text {
    char text[96];
};

/* ": did you mean PREFIXWORD?", or nothing if no word was near. */
struct short_text suggestion(const struct nearest *nearest, const char *prefix);
/* As kubectl shows an age: "45s", "3m20s", "5h", "12d". */
struct short_text duration_text(int64_t duration);

#endif
