#include "names.h"

#include "support/base/text.h"

/* systemd repeats the ancestors' names in a unit's: of "a-b-c.slice", only "c" is its own. */
static struct cgroup_name own_part(const char *name, const char *suffix)
{
    struct cgroup_name part;
    size_t length = strlen(name);
    if (text_ends(name, suffix)) {
        const char *dash = strrchr(name, '-');
        name = dash ? dash + 1 : name;
        length = strlen(name) - strlen(suffix);
    }
    snprintf(part.text, sizeof(part.text), "%.*s", (int)length, name);
    return part;
}

bool name_is_kubepods(const char *name)
{
    return text_equal(own_part(name, ".slice").text, "kubepods");
}

bool name_is_qos_class(const char *name)
{
    struct cgroup_name part = own_part(name, ".slice");
    return text_equal(part.text, "burstable") || text_equal(part.text, "besteffort");
}

bool name_to_pod_uid(const char *name, struct cgroup_name *uid)
{
    struct cgroup_name part = own_part(name, ".slice");
    if (!text_starts(part.text, "pod"))
        return false;
    snprintf(uid->text, sizeof(uid->text), "%s", part.text + strlen("pod"));
    for (char *mark = uid->text; (mark = strchr(mark, '_'));)
        *mark = '-';
    return !text_empty(uid->text);
}

bool name_to_container_id(const char *name, struct cgroup_name *id)
{
    /* CRI-O's monitor has a cgroup beside its container's, under the same id. */
    if (text_starts(name, "crio-conmon-") || text_ends(name, ".mount"))
        return false;
    if (text_starts(name, "crio-"))
        name += strlen("crio-");
    *id = own_part(name, ".scope");
    return !text_empty(id->text);
}
