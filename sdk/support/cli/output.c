#include "support/cli/output.h"

#include "support/base/utf8.h"

#include <inttypes.h>
#include <sys/ioctl.h>

static bool progress_shown;

void *must(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("orlop: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

/* Controls, line separators, and the marks that reorder what follows them. */
static bool steers_terminal(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

char *printable(const char *text)
{
    struct buffer result = {0};
    for (const char *at = text; *at;) {
        uint32_t point = 0;
        size_t length = utf8_next(at, &point);
        if (length == 0)
            buffer_append(&result, "?", 1);
        else if (point == '\n' || point == '\t')
            buffer_append(&result, " ", 1);
        else if (steers_terminal(point))
            buffer_printf(&result, "\\u%04x", point);
        else
            buffer_append(&result, at, length);
        at += MAX(length, 1);
    }
    return must(buffer_take(&result));
}

void write_printable(FILE *stream, struct buffer *rest, const char *bytes, size_t length)
{
    buffer_append(rest, bytes, length);
    size_t total = rest->length;
    AUTO_FREE char *text = must(buffer_take(rest));
    /* A carriage return may be the start of a CRLF. */
    size_t end = total - (total > 0 && text[total - 1] == '\r' ? 1 : utf8_unfinished(text, total));
    buffer_append(rest, text + end, total - end);
    text[end] = '\0';
    for (size_t at = 0; at < end; at++) {
        size_t span = strcspn(text + at, "\t\n\r");
        AUTO_FREE char *piece = must(strndup(text + at, span));
        AUTO_FREE char *shown = printable(piece);
        fputs(shown, stream);
        at += span;
        /* A carriage return alone would hide what came before it. */
        if (text[at] == '\r' && text[at + 1] != '\n')
            fputc('\n', stream);
        else if (text[at])
            fputc(text[at], stream);
        else if (at < end)
            fputs("\\u0000", stream);
    }
}

size_t text_width(const char *text)
{
    return utf8_fit(text, SIZE_MAX).columns;
}

void show_progress(const char *text)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = text && isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    if (!progress_shown)
        return;
    /* Cut it to the terminal's width: a line that wraps could not be erased. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    AUTO_FREE char *line = printable(text);
    size_t length = utf8_fit(line, window.ws_col > 0 ? window.ws_col - 1U : 79U).bytes;
    fflush(stdout);
    fprintf(stderr, "%.*s", (int)length, line);
}

/* Frees `text`. */
static void print_line(FILE *stream, const char *prefix, char *text)
{
    AUTO_FREE char *line = printable(text);
    free(text);
    show_progress(NULL);
    if (stream != stdout)
        fflush(stdout);
    fprintf(stream, "%s%s\n", prefix, line);
}

void say(const char *format, ...)
{
    print_line(stdout, "", FORMAT_ARGUMENTS(format));
}

void warning(const char *format, ...)
{
    print_line(stderr, "orlop: warning: ", FORMAT_ARGUMENTS(format));
}

int fail(const char *format, ...)
{
    print_line(stderr, "orlop: ", FORMAT_ARGUMENTS(format));
    return EXIT_FAILURE;
}

void hint(const char *format, ...)
{
    print_line(stderr, "  ", FORMAT_ARGUMENTS(format));
}

/* Frees `text`. Characters that say() escapes occur only in quotes, so the output still parses. */
void print_text(char *text)
{
    for (char *rest = text; !text_empty(rest);)
        say("%s", strsep(&rest, "\n"));
    free(text);
}

void print_json(json_t *value)
{
    print_text(must(json_dumps(value, JSON_INDENT(4) | JSON_SORT_KEYS | JSON_ENCODE_ANY)));
}

struct short_text suggestion(const struct nearest *nearest, const char *prefix)
{
    struct short_text result = {""};
    if (nearest->best)
        snprintf(result.text, sizeof(result.text), ": did you mean %s%s?", prefix, nearest->best);
    return result;
}

struct short_text duration_text(int64_t duration)
{
    enum {
        MINUTE = 60,
        HOUR = 60 * MINUTE,
        DAY = 24 * HOUR,
        YEAR = 365 * DAY
    };
    /* Below each bound, a unit and perhaps the next smaller one. */
    static const struct {
        int below, unit, lesser;
        char name, lesser_name;
    } steps[] = {
        {2 * MINUTE, 1, 0, 's'},    {10 * MINUTE, MINUTE, 1, 'm', 's'},
        {3 * HOUR, MINUTE, 0, 'm'}, {8 * HOUR, HOUR, MINUTE, 'h', 'm'},
        {2 * DAY, HOUR, 0, 'h'},    {8 * DAY, DAY, HOUR, 'd', 'h'},
        {2 * YEAR, DAY, 0, 'd'},    {8 * YEAR, YEAR, DAY, 'y', 'd'},
        {0, YEAR, 0, 'y'},
    };
    int64_t seconds = MAX(duration, 0) / ORLOP_SECOND;
    size_t i = 0;
    while (steps[i].below && seconds >= steps[i].below)
        i++;
    struct short_text result;
    int64_t rest = steps[i].lesser ? seconds % steps[i].unit / steps[i].lesser : 0;
    int length = sprintf(result.text, "%" PRId64 "%c", seconds / steps[i].unit, steps[i].name);
    if (rest)
        sprintf(result.text + length, "%" PRId64 "%c", rest, steps[i].lesser_name);
    return result;
}
