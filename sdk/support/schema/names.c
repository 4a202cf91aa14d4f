#include "support/schema/names.h"

#include "support/base/text.h"

#include <sys/random.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define ANY_CASE LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Made of `letters`, with `inner` allowed between them. */
static bool is_word(const char *text, size_t length, const char *letters, const char *inner)
{
    for (size_t i = 0; i < length; i++) {
        if (!strchr(letters, text[i]) && (i == 0 || i == length - 1 || !strchr(inner, text[i])))
            return false;
    }
    return length > 0;
}

static bool is_dotted(const char *text, size_t length, const char *letters)
{
    for (size_t at = 0; at <= length;) {
        size_t part = MIN(strcspn(text + at, "."), length - at);
        if (!is_word(text + at, part, letters, "-"))
            return false;
        at += part + 1;
    }
    return length <= 253;
}

bool is_label(const char *text)
{
    return text && strlen(text) <= 63 && is_word(text, strlen(text), LOWER, "-");
}

bool is_subdomain(const char *text)
{
    return text && is_dotted(text, strlen(text), LOWER);
}

bool is_label_value(const char *text)
{
    return text && (!*text || (strlen(text) <= 63 && is_word(text, strlen(text), ANY_CASE, "-_.")));
}

static bool is_prefixed(const char *text, const char *letters)
{
    const char *slash = text ? strchr(text, '/') : NULL;
    const char *name = slash ? slash + 1 : text;
    return !text_empty(name) && is_label_value(name) &&
           (!slash || is_dotted(text, (size_t)(slash - text), letters));
}

bool is_qualified(const char *text)
{
    return is_prefixed(text, LOWER);
}

bool is_qualified_any_case(const char *text)
{
    return is_prefixed(text, ANY_CASE);
}

bool is_path_segment(const char *text)
{
    return !text_empty(text) && strlen(text) <= 253 && !strpbrk(text, "/%") &&
           !text_equal(text, ".") && !text_equal(text, "..");
}

json_t *uid_new(void)
{
    uint16_t part[8];
    if (getrandom(part, sizeof(part), 0) != sizeof(part))
        return NULL;
    return json_sprintf("%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", part[0], part[1], part[2],
                        part[3] & 0xfffU, (part[4] & 0x3fffU) | 0x8000U, part[5], part[6], part[7]);
}

json_t *name_generate(const char *prefix)
{
    /* No vowels, so that the suffix never spells a word. */
    static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
    uint8_t random[5];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return NULL;
    char name[64] = "";
    size_t length = (size_t)snprintf(name, sizeof(name), "%.58s", prefix);
    for (size_t i = 0; i < sizeof(random); i++)
        name[length + i] = letters[random[i] % (sizeof(letters) - 1)];
    return json_from_text(name);
}
