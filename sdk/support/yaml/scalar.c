#include "support/yaml/scalar.h"

#include "support/base/text.h"

#include <ctype.h>

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && !text_equal(text, *words))
        words++;
    return *words;
}

/* NULL if it is none. */
static json_t *resolve_number(const char *text)
{
    AUTO_FREE char *plain = strchr("+-.0123456789", *text) ? calloc(strlen(text) + 1, 1) : NULL;
    size_t length = 0;
    if (!plain)
        return NULL;
    for (; *text; text++) {
        if (*text != '_')
            plain[length++] = *text;
    }

    char *end = NULL;
    bool octal = text_starts(plain, "0o") && isdigit((unsigned char)plain[2]);
    errno = 0;
    long long integer = octal ? strtoll(plain + 2, &end, 8) : strtoll(plain, &end, 0);
    if (!*end && !errno)
        return json_integer(integer);
    if (strspn(plain, "+-.0123456789eE") < length)
        return NULL;
    double real = strtod(plain, &end);
    return *end ? NULL : json_real(real);
}

json_t *scalar_resolve(const char *text)
{
    static const char *const nothing[] = {"", "~", "null", "Null", "NULL", NULL};
    static const char *const yes[] = {"true", "True", "TRUE", "yes", "Yes", "YES",
                                      "on",   "On",   "ON",   "y",   "Y",   NULL};
    static const char *const no[] = {"false", "False", "FALSE", "no", "No", "NO",
                                     "off",   "Off",   "OFF",   "n",  "N",  NULL};
    if (is_one_of(text, nothing))
        return json_null();
    if (is_one_of(text, yes))
        return json_true();
    if (is_one_of(text, no))
        return json_false();
    json_t *number = resolve_number(text);
    return number ? number : json_string(text);
}
