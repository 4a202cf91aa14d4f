#include "support/base/text.h"

#include "support/base/utf8.h"

#include <ctype.h>
#include <stdarg.h>

bool text_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t tail = strlen(suffix);
    return text && strlen(text) >= tail && strcmp(text + strlen(text) - tail, suffix) == 0;
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

bool text_replace(char **text, const char *value)
{
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return false;
    free(*text);
    *text = copy;
    return true;
}

bool text_to_integer(const char *text, int64_t *number)
{
    if (text_empty(text) || isspace((unsigned char)*text))
        return false;
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *number = value;
    return true;
}

void text_make_utf8(char *text)
{
    while (*text) {
        uint32_t point = 0;
        size_t length = utf8_next(text, &point);
        if (length == 0)
            *text = '?';
        text += MAX(length, 1);
    }
}

unsigned text_line_at(const char *text, size_t offset)
{
    unsigned line = 1;
    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

/* FNV-1a. File names on disk contain it, so it must never change. */
uint64_t text_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static size_t edit_distance(const char *left, const char *right)
{
    size_t row[128];
    size_t width = strlen(right);
    if (width >= ARRAY_SIZE(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; left[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            bool same = tolower((unsigned char)left[i]) == tolower((unsigned char)right[j - 1]);
            size_t cost = MIN(MIN(row[j], row[j - 1]) + 1, diagonal + !same);
            diagonal = row[j];
            row[j] = cost;
        }
    }
    return row[width];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->word, candidate);
    size_t longer = MAX(strlen(nearest->word), strlen(candidate));
    if (distance <= MAX(longer / 2, 2) && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

static bool buffer_reserve(struct buffer *buffer, size_t more)
{
    size_t needed = buffer->length + more + 1;
    if (!buffer->failed && needed > buffer->capacity) {
        size_t capacity = MAX(needed, buffer->capacity * 2 + 64);
        char *text = realloc(buffer->text, capacity);
        buffer->failed = !text;
        if (text) {
            buffer->text = text;
            buffer->capacity = capacity;
        }
    }
    return !buffer->failed && buffer->text;
}

void buffer_append(struct buffer *buffer, const char *bytes, size_t length)
{
    if (!buffer_reserve(buffer, length))
        return;
    memcpy(buffer->text + buffer->length, bytes, length);
    buffer->length += length;
    buffer->text[buffer->length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)length);
    free(text);
}

void buffer_join(struct buffer *buffer, const char *separator, const char *item)
{
    buffer_printf(buffer, "%s%s", buffer->length ? separator : "", item);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->text ? buffer->text : "";
}

char *buffer_take(struct buffer *buffer)
{
    buffer_append(buffer, "", 0);
    char *text = buffer->failed ? NULL : TAKE(buffer->text);
    buffer_clear(buffer);
    return text;
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->text);
    *buffer = (struct buffer){0};
}

bool text_decode_base64(char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *out = text;
    unsigned bits = 0;
    unsigned count = 0;
    for (const char *at = text; *at; at++) {
        const char *digit = strchr(digits, *at);
        if (!digit && !strchr("= \t\r\n", *at))
            return false;
        if (!digit)
            continue;
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xffffU;
        count += 6;
        if (count >= 8) {
            count -= 8;
            *out++ = (char)(bits >> count);
        }
    }
    *out = '\0';
    return true;
}
