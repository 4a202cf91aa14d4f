#include "support/cli/values.h"

#include "support/base/owner.h"
#include "support/base/path.h"
#include "support/kube/quantity.h"

#include <pwd.h>

bool size_argument(const char *what, const char *text, uint64_t *bytes)
{
    struct size_problem problem;
    if (!size_parse(text, bytes, &problem)) {
        fail("%s: %s", what, problem.text);
        return false;
    }
    if (*bytes == 0) {
        fail("%s: a size must be above zero, such as 512Mi", what);
        return false;
    }
    if (*bytes < MIB && !text[strspn(text, "0123456789.")])
        warning("%s: %s has no unit, so it counts bytes; %sMi or %sGi may be meant", what, text,
                text, text);
    return true;
}

static bool percentage_of(const char *text, uint64_t base, uint64_t *bytes)
{
    AUTO_FREE char *number = must(strndup(text, strlen(text) - 1));
    int64_t thousandths = 0;
    if (number[strspn(number, "0123456789.")] || !quantity_parse_milli(number, &thousandths) ||
        thousandths == 0) {
        fail("\"%s\" is not a percentage above zero, such as +20%%", text);
        return false;
    }
    if (__builtin_mul_overflow(howmany(base, KIB), (uint64_t)thousandths, bytes))
        *bytes = INT64_MAX;
    else
        *bytes = *bytes / 100000 * KIB;
    return true;
}

bool growth_argument(const char *text, uint64_t base, uint64_t *bytes)
{
    bool percentage = text_ends(text, "%");
    if (text[0] == '-') {
        fail("a volume cannot shrink in place: its data has to move to a smaller one");
        return false;
    }
    if (text[0] != '+' && percentage) {
        fail("a percentage says how much to add: did you mean +%s?", text);
        return false;
    }
    if (text[0] != '+')
        return size_argument("the new size", text, bytes);

    uint64_t more = 0;
    if (percentage ? !percentage_of(text + 1, base, &more)
                   : !size_argument("the size to add", text + 1, &more))
        return false;
    if (more > INT64_MAX - MIB || base > INT64_MAX - MIB - more) {
        fail("%s would make it larger than any volume can be", text);
        return false;
    }
    *bytes = percentage ? roundup(base + MAX(more, 1), MIB) : base + more;
    return true;
}

char *path_argument(const char *text)
{
    errno = ENOENT;
    AUTO_FREE char *path = text_empty(text) ? NULL : path_resolve(text);
    json_auto_t *valid = json_string(path);
    if (!path)
        fail("cannot use the path \"%s\": %m", text);
    else if (!valid)
        fail("cannot use the path \"%s\": it is not UTF-8", path);
    return valid ? TAKE(path) : NULL;
}

char *owner_argument(const char *text)
{
    /* As for chown, "USER:" means the user's own group too. */
    AUTO_FREE char *bare = must(strndup(text, strlen(text) - text_ends(text, ":")));
    struct owner owner;
    if (!owner_read(text_or(bare, "0"), &owner)) {
        fail("--owner: %s", owner.problem);
        return NULL;
    }
    const struct passwd *user = owner.has_group ? NULL : getpwuid(owner.user);
    uint32_t own_group = user ? user->pw_gid : owner.user;
    return must(text_format("%u:%u", owner.user, owner.has_group ? owner.group : own_group));
}

bool mode_argument(const char *text, unsigned *mode)
{
    size_t digits = strspn(text, "01234567");
    *mode = (unsigned)strtoul(text, NULL, 8);
    if (text[digits] || digits < 3 || digits > 5 || *mode > 07777) {
        fail("--mode: \"%s\" is not a mode: write octal digits, such as 0750", text);
        return false;
    }
    return true;
}
