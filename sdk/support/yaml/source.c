#include "support/yaml/source.h"

#include "support/base/text.h"

#include <iconv.h>
#include <stdarg.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONGEST_UNMARKED_KEY 1000

bool document_refuse(struct document_problem *problem, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof(problem->text), format, arguments);
    va_end(arguments);
    problem->line = line;
    return false;
}

unsigned source_line_at(const char *text, size_t offset)
{
    unsigned line = 1;
    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

const char *source_line(const char *text, unsigned line)
{
    for (; line > 1 && *text; text++)
        line -= *text == '\n';
    return text;
}

/* By the byte order mark, or by the zeros of a first character in ASCII. NULL for UTF-8. */
static const char *wide_encoding(const char *bytes, size_t length)
{
    if (length < 2)
        return NULL;
    bool four = length >= 4;
    if (four && !bytes[0] && !bytes[1])
        return "UTF-32BE";
    if (memcmp(bytes, "\xfe\xff", 2) == 0 || !bytes[0])
        return "UTF-16BE";
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || !bytes[1])
        return four && !bytes[2] && !bytes[3] ? "UTF-32LE" : "UTF-16LE";
    return NULL;
}

static bool convert(struct buffer *text, const char *encoding, const char *bytes, size_t length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return false;
    char *in = (char *)(uintptr_t)bytes;
    bool valid = true;
    while (valid && length > 0) {
        char chunk[4096];
        char *out = chunk;
        size_t room = sizeof(chunk);
        valid = iconv(converter, &in, &length, &out, &room) != (size_t)-1 || errno == E2BIG;
        buffer_append(text, chunk, sizeof(chunk) - room);
    }
    iconv_close(converter);
    return valid;
}

/* In place. Joining files leaves byte order marks at the start of any line. */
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

/* The code unit of an escape such as \ud83d, or 0. */
static unsigned long escaped_unit(const char *text)
{
    char digits[5] = "";
    if (!text_starts(text, "\\u") || strnlen(text, 6) < 6)
        return 0;
    memcpy(digits, text + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtoul(digits, NULL, 16) : 0;
}

/* The character that starts here, if only JSON lets it stand in a string unescaped; or 0. YAML
 * refuses controls and non-characters, and takes U+0085, U+2028 and U+2029 for line ends. */
static unsigned json_only_character(const char *text, size_t *length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] == 0x7f)
        return bytes[0];
    if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0) {
        *length = 2;
        return bytes[1];
    }
    if (text_starts(text, "\u2028") || text_starts(text, "\u2029") ||
        text_starts(text, "\xef\xbf\xbe") || text_starts(text, "\xef\xbf\xbf")) {
        *length = 3;
        return (bytes[0] & 0x0fU) << 12 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
    }
    return 0;
}

/* Returns what follows the string. YAML has no surrogate pairs, but a longer escape. */
static const char *copy_json_string(struct buffer *yaml, const char *at)
{
    buffer_append(yaml, at++, 1);
    while (*at && *at != '"') {
        unsigned long high = escaped_unit(at);
        unsigned long low = high >> 10 == 0x36 ? escaped_unit(at + 6) : 0;
        size_t length = *at == '\\' && at[1] ? 2 : 1;
        unsigned character = json_only_character(at, &length);
        if (low >> 10 == 0x37) {
            buffer_printf(yaml, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff));
            length = 12;
        } else if (character) {
            buffer_printf(yaml, "\\u%04x", character);
        } else {
            buffer_append(yaml, at, length);
        }
        at += length;
    }
    buffer_append(yaml, at, *at != '\0');
    return at + (*at != '\0');
}

/* In YAML, a key needs a "?" before it unless its colon is near, and on the same line. */
static const char *copy_json_key_or_string(struct buffer *yaml, const char *at)
{
    AUTO_BUFFER struct buffer string = {0};
    at = copy_json_string(&string, at);
    size_t gap = strspn(at, " \t\n");
    if (at[gap] == ':' && (memchr(at, '\n', gap) || string.length + gap > LONGEST_UNMARKED_KEY))
        buffer_printf(yaml, "? ");
    buffer_append(yaml, buffer_text(&string), string.length);
    yaml->failed |= string.failed;
    return at;
}

/* JSON is YAML but for some strings and keys, tabs, and objects that follow each other with no
 * "---". False if the text has anything that JSON has not. */
static bool respell_json(struct buffer *yaml, const char *text)
{
    long depth = 0;
    bool first = true;
    for (const char *at = text; *at;) {
        if (depth == 0 && !strchr("{ \t\n", *at))
            return false;
        if (*at == '"') {
            at = copy_json_key_or_string(yaml, at);
            continue;
        }
        if (!strchr("{}[]:, \t\n0123456789+-.Eaeflnrstu", *at))
            return false;
        if (*at == '{' && depth == 0 && !first)
            buffer_printf(yaml, "%s--- ", at[-1] == '\n' ? "" : "\n");
        first &= *at != '{';
        depth += (*at == '{') - (*at == '}');
        buffer_append(yaml, *at == '\t' ? " " : at, 1);
        at++;
    }
    return true;
}

char *source_decode(const char *bytes, size_t length, struct document_problem *problem)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer json = {0};
    const char *encoding = wide_encoding(bytes, length);
    bool valid = !encoding || convert(&text, encoding, bytes, length);
    buffer_append(&text, bytes, encoding ? 0 : length);
    if (!text.failed && (!valid || strlen(text.text) < text.length)) {
        document_refuse(problem, source_line_at(text.text, text.length),
                        "this is not text in %s: save the file as UTF-8",
                        text_or(encoding, "UTF-8"));
        return NULL;
    }
    if (!text.failed)
        tidy_lines(text.text);
    char *decoded = buffer_take(!text.failed && respell_json(&json, text.text) ? &json : &text);
    if (!decoded)
        document_refuse(problem, 0, "out of memory");
    return decoded;
}
