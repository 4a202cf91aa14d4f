#include "support/base/owner.h"

#include "support/base/text.h"

#include <grp.h>
#include <pwd.h>

/* For one entry of the user or group database. A group's lists its members. */
#define ENTRY_BYTES (1U << 20)

bool owner_has_names(const char *text)
{
    return text[strspn(text, "0123456789:")];
}

/* Each returns 0, ENOENT or another errno value. */
static int find_user(const char *name, char *space, uint32_t *id)
{
    struct passwd entry;
    struct passwd *found = NULL;
    int error = getpwnam_r(name, &entry, space, ENTRY_BYTES, &found);
    *id = found ? found->pw_uid : 0;
    return found || error ? error : ENOENT;
}

static int find_group(const char *name, char *space, uint32_t *id)
{
    struct group entry;
    struct group *found = NULL;
    int error = getgrnam_r(name, &entry, space, ENTRY_BYTES, &found);
    *id = found ? found->gr_gid : 0;
    return found || error ? error : ENOENT;
}

static bool read_id(const char *word, bool is_group, struct owner *owner)
{
    const char *what = is_group ? "group" : "user";
    uint32_t *id = is_group ? &owner->group : &owner->user;
    int64_t number = 0;
    int error = ENOENT;
    if (owner_has_names(word)) {
        AUTO_FREE char *space = malloc(ENTRY_BYTES);
        error = space ? (is_group ? find_group : find_user)(word, space, id) : ENOMEM;
    } else if (text_to_integer(word, &number) && number < UINT32_MAX) {
        *id = (uint32_t)number;
        error = 0;
    }
    if (error == ENOENT)
        snprintf(owner->problem, sizeof(owner->problem),
                 "there is no %s \"%.80s\": create it, or give a number", what, word);
    else if ((errno = error))
        snprintf(owner->problem, sizeof(owner->problem), "cannot look up the %s \"%.80s\": %m",
                 what, word);
    return !error;
}

bool owner_read(const char *text, struct owner *owner)
{
    const char *colon = strchr(text, ':');
    AUTO_FREE char *user = strndup(text, strcspn(text, ":"));
    *owner = (struct owner){text[0] != ':', colon, .problem = "out of memory"};
    return user && (!owner->has_user || read_id(user, false, owner)) &&
           (!colon || read_id(colon + 1, true, owner));
}
