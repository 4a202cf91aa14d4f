#include "support/base/utf8.h"

#include "support/base/text.h"

#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The length of the character that starts with this byte, or 0 if none does. */
static size_t announced_length(char first)
{
    unsigned char byte = (unsigned char)first;
    return byte < 0x80 ? 1 : byte < 0xc0 ? 0 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

/* Not mbrtowc(): glibc's needs a locale's files, and accepts numbers beyond Unicode, which jansson
 * then refuses. */
size_t utf8_next(const char *text, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = announced_length(*text);
    *point = (unsigned char)*text;
    if (length < 2)
        return length;
    *point &= 0xffU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        *point = *point << 6 | ((unsigned char)text[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_unfinished(const char *bytes, size_t length)
{
    for (size_t back = 1; back <= MIN(length, 3); back++) {
        if (!is_continuation(bytes[length - back]))
            return back < announced_length(bytes[length - back]) ? back : 0;
    }
    return 0;
}

static locale_t unicode_locale;

static void load_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The C library's tables cost 0.4 ms, and only once there is more than ASCII to measure. Linking
 * libunistring would cost more than that at every start. An unknown character takes one column. */
static size_t width_of(uint32_t point)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    if (point < 0x80)
        return 1;
    pthread_once(&loaded, load_locale);
    locale_t former = uselocale(unicode_locale);
    int width = wcwidth((wchar_t)point);
    uselocale(former);
    return width < 0 ? 1 : (size_t)width;
}

struct utf8_span utf8_fit(const char *text, size_t most_columns)
{
    struct utf8_span span = {0};
    while (text[span.bytes]) {
        uint32_t point = 0;
        size_t length = utf8_next(text + span.bytes, &point);
        size_t width = length ? width_of(point) : 1;
        if (width > most_columns - span.columns)
            break;
        span.bytes += MAX(length, 1);
        span.columns += width;
    }
    return span;
}

/* NULL for a file with no byte order mark, or with that of UTF-8. */
static const char *marked_encoding(const char *bytes, size_t length)
{
    static const struct {
        const char *name, *mark;
        size_t length;
    } encodings[] = {
        {"UTF-32LE", "\xff\xfe\0\0", 4},
        {"UTF-32BE", "\0\0\xfe\xff", 4},
        {"UTF-16LE", "\xff\xfe", 2},
        {"UTF-16BE", "\xfe\xff", 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
        if (length >= encodings[i].length &&
            memcmp(bytes, encodings[i].mark, encodings[i].length) == 0)
            return encodings[i].name;
    }
    return NULL;
}

/* In place. Files that were joined have a byte order mark at the start of any line. */
static void tidy_lines(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if ((out == text || out[-1] == '\n') && text_starts(in, BYTE_ORDER_MARK))
            in += strlen(BYTE_ORDER_MARK) - 1;
        else if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
}

char *utf8_from_file(const char *bytes, size_t length, struct utf8_problem *problem)
{
    const char *encoding = marked_encoding(bytes, length);
    size_t room = encoding ? 2 * length : length;
    AUTO_FREE char *text = calloc(1, room + 1);
    char *end = text;
    *problem = (struct utf8_problem){0, text ? NULL : "out of memory"};
    if (!text)
        return NULL;

    iconv_t converter = encoding ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
    char *in = (char *)(uintptr_t)bytes;
    if (!encoding) {
        end = mempcpy(text, bytes, length);
    } else if (converter == (iconv_t)-1) {
        problem->text = "iconv cannot read UTF-16 or UTF-32 here: save the file as UTF-8";
    } else {
        if (iconv(converter, &in, &length, &end, &room) == (size_t)-1)
            problem->text = "this is not the UTF-16 or UTF-32 that the byte order mark announces: "
                            "save the file as UTF-8";
        iconv_close(converter);
    }
    if (strlen(text) < (size_t)(end - text))
        problem->text = "there is a NUL byte here, as in a binary file or in UTF-16 with no byte "
                        "order mark: save the file as UTF-8";
    tidy_lines(text);
    if (!problem->text)
        return TAKE(text);
    problem->line = text_line_at(text, SIZE_MAX);
    return NULL;
}
