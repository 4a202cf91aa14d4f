/* Text to jansson's values. jansson's own parser cannot be used on what orlop stores: when an
 * allocation fails, it reports bad syntax, drops a byte of a string, or overruns its buffer. This
 * one takes the same texts, and gives the same values. */
#include "common/json.h"
#include "common/text.h"

#include <locale.h>
#include <math.h>

/* jansson's limit. */
#define DEEPEST 2048
#define DIGITS "0123456789"

struct parser {
    /* In a copy of the text, where strings are decoded in place. */
    char *at;
    bool out_of_memory;
};

static json_t *parse_value(struct parser *parser, unsigned depth);

static json_t *allocated(struct parser *parser, json_t *value)
{
    parser->out_of_memory |= !value;
    return value;
}

static void skip_space(struct parser *parser)
{
    while (*parser->at == ' ' || *parser->at == '\n' || *parser->at == '\t' || *parser->at == '\r')
        parser->at++;
}

/* Moves past `word` if that is next. */
static bool take(struct parser *parser, const char *word)
{
    skip_space(parser);
    size_t length = strlen(word);
    bool found = strncmp(parser->at, word, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

/* The value of \uXXXX, or 0 if that is not next. */
static uint32_t take_utf16(struct parser *parser)
{
    char digits[5] = "";
    if (parser->at[0] != '\\' || parser->at[1] != 'u')
        return 0;
    memcpy(digits, parser->at + 2, strnlen(parser->at + 2, 4));
    if (strspn(digits, DIGITS "abcdefABCDEF") != 4)
        return 0;
    parser->at += 6;
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* The character that an escape stands for. 0 for a bad one, which \u0000 is too. */
static uint32_t take_escape(struct parser *parser)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = parser->at[1] ? strchr(letters, parser->at[1]) : NULL;
    if (letter) {
        parser->at += 2;
        return (uint32_t)meanings[letter - letters];
    }
    uint32_t first = take_utf16(parser);
    if (first < 0xd800 || first > 0xdfff)
        return first;
    uint32_t second = take_utf16(parser);
    if (first >= 0xdc00 || second < 0xdc00 || second > 0xdfff)
        return 0;
    return 0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00);
}

static char *put_utf8(char *to, uint32_t character)
{
    static const uint32_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(marks[more] | character >> (6 * more));
    while (more-- > 0)
        *to++ = (char)(0x80 | (character >> (6 * more) & 0x3f));
    return to;
}

static const char *take_string(struct parser *parser)
{
    if (!take(parser, "\""))
        return NULL;
    char *text = parser->at;
    char *end = text;
    while (*parser->at != '"') {
        if ((unsigned char)*parser->at < ' ')
            return NULL;
        if (*parser->at != '\\') {
            *end++ = *parser->at++;
            continue;
        }
        uint32_t character = take_escape(parser);
        if (!character)
            return NULL;
        end = put_utf8(end, character);
    }
    parser->at++;
    *end = '\0';
    return text;
}

static bool take_digits(struct parser *parser)
{
    size_t count = strspn(parser->at, DIGITS);
    parser->at += count;
    return count > 0;
}

/* An embedder's locale may write the point as a comma. */
static json_t *make_real(struct parser *parser, const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return allocated(parser, NULL);
    double number = strtod_l(text, NULL, plain);
    freelocale(plain);
    return isfinite(number) ? allocated(parser, json_real(number)) : NULL;
}

static json_t *parse_number(struct parser *parser)
{
    const char *text = parser->at;
    parser->at += *parser->at == '-';
    if (*parser->at == '0')
        parser->at++;
    else if (!take_digits(parser))
        return NULL;
    const char *whole_end = parser->at;
    if (*parser->at == '.') {
        parser->at++;
        if (!take_digits(parser))
            return NULL;
    }
    if (*parser->at == 'e' || *parser->at == 'E') {
        parser->at += parser->at[1] == '+' || parser->at[1] == '-' ? 2 : 1;
        if (!take_digits(parser))
            return NULL;
    }
    if (parser->at != whole_end)
        return make_real(parser, text);
    errno = 0;
    json_int_t number = strtoll(text, NULL, 10);
    return errno == ERANGE ? NULL : allocated(parser, json_integer(number));
}

/* What follows the opening bracket of an object or an array. Steals `container`. */
static json_t *parse_members(struct parser *parser, json_t *container, unsigned depth)
{
    json_auto_t *result = allocated(parser, container);
    bool keyed = json_is_object(result);
    const char *end = keyed ? "}" : "]";
    if (!result || take(parser, end))
        return TAKE(result);
    do {
        const char *key = keyed ? take_string(parser) : NULL;
        json_t *value = !keyed || (key && take(parser, ":")) ? parse_value(parser, depth) : NULL;
        if (!value)
            return NULL;
        if (keyed ? json_object_set_new_nocheck(result, key, value)
                  : json_array_append_new(result, value))
            return allocated(parser, NULL);
    } while (take(parser, ","));
    return take(parser, end) ? TAKE(result) : NULL;
}

static json_t *parse_value(struct parser *parser, unsigned depth)
{
    if (depth == DEEPEST)
        return NULL;
    skip_space(parser);
    if (*parser->at == '"') {
        const char *text = take_string(parser);
        return text ? allocated(parser, json_string_nocheck(text)) : NULL;
    }
    if (take(parser, "{"))
        return parse_members(parser, json_object(), depth + 1);
    if (take(parser, "["))
        return parse_members(parser, json_array(), depth + 1);
    if (take(parser, "true"))
        return json_true();
    if (take(parser, "false"))
        return json_false();
    return take(parser, "null") ? json_null() : parse_number(parser);
}

json_t *json_parse_any(const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    struct parser parser = {.at = copy, .out_of_memory = text && !copy};
    json_t *value = NULL;
    if (copy) {
        text_make_utf8(copy);
        value = text_equal(copy, text) ? parse_value(&parser, 0) : NULL;
        skip_space(&parser);
        if (*parser.at)
            json_decref(TAKE(value));
    }
    free(copy);
    if (!value)
        errno = parser.out_of_memory ? ENOMEM : EINVAL;
    return value;
}

json_t *json_parse(const char *text)
{
    const char *first = text ? text + strspn(text, " \n\t\r") : "";
    return json_parse_any(*first == '{' || *first == '[' ? text : NULL);
}
