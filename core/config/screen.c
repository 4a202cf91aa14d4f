#include "config/screen.h"

#include <ctype.h>
#include <strings.h>

/* A limit, since libconfig takes quadratic time over the names in a group. */
#define MOST_SETTINGS 2000
#define LONGEST_WORD 64
#define MOST_DEPTH 16

struct tally {
    unsigned settings;
    int depth;
};

static bool is_word_part(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("-+_*.@", letter));
}

/* The end of the comment, string, word or sign at `at`, or NULL if it has none. */
static const char *token_end(const char *at)
{
    if (*at == '#' || text_starts(at, "//"))
        return strchrnul(at, '\n');
    if (text_starts(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : NULL;
    }
    const char *end = at + 1;
    if (*at == '"') {
        while (*end && *end != '"')
            end += *end == '\\' && end[1] ? 2 : 1;
        return *end ? end + 1 : NULL;
    }
    while (is_word_part(*at) && is_word_part(*end))
        end++;
    return end;
}

/* libconfig 1.5 keeps only the low 32 bits of a number that has no L. */
static bool would_wrap(const char *word, const char *end)
{
    char *rest = NULL;
    long long number = strtoll(word, &rest, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
    return rest == end && (number < INT32_MIN || number > INT32_MAX);
}

static orlop_status check_token(const char *at, const char *end, struct tally *tally,
                                struct error *error)
{
    if (!end)
        return fail(error, ORLOP_INVALID, "this %s",
                    *at == '"' ? "string never ends: look for a missing \" here or above"
                               : "comment never ends: close it with */");
    tally->settings += *at == '=' || *at == ':';
    tally->depth += (*at == '{') - (*at == '}');
    if (tally->settings > MOST_SETTINGS)
        return fail(error, ORLOP_INVALID,
                    "a file may have at most %d settings: move some to a file in conf.d",
                    MOST_SETTINGS);
    if (tally->depth > MOST_DEPTH)
        return fail(error, ORLOP_INVALID, "groups are nested more than %d deep: is a } missing?",
                    MOST_DEPTH);
    if (!is_word_part(*at))
        return ORLOP_OK;
    if (end - at > LONGEST_WORD)
        return fail(error, ORLOP_INVALID, "%.20s... is longer than %d characters: shorten it", at,
                    LONGEST_WORD);
    /* libconfig would read that file unscreened, and end the process if it could not. */
    if (text_starts(at, "@include"))
        return fail(error, ORLOP_INVALID,
                    "@include is not supported: put that file, or a link to it, in conf.d");
    return ORLOP_OK;
}

orlop_status config_screen(const char *text, const char *name, struct buffer *screened,
                           struct error *error)
{
    struct tally tally = {0};
    unsigned line = 1;
    for (const char *at = text; *at;) {
        const char *end = token_end(at);
        orlop_status status = check_token(at, end, &tally, error);
        if (status != ORLOP_OK)
            return fail(error, status, "%s:%u: %s", name, line, error->text);
        buffer_append(screened, at, (size_t)(end - at));
        if (is_word_part(*at) && would_wrap(at, end))
            buffer_append(screened, "L", 1);
        for (; at < end; at++)
            line += *at == '\n';
    }
    return screened->failed ? fail_memory(error) : ORLOP_OK;
}
