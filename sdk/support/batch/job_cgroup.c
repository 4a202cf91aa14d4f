#include "support/batch/job_cgroup.h"

#include "support/base/text.h"

#include <inttypes.h>

struct cgroup_name job_cgroup_agent(const struct orlop_context *context)
{
    /* Hash the parent of the instance's state folder, which all of an agent's plugins share. */
    char parent[PATH_MAX];
    snprintf(parent, sizeof(parent), "%s", context->state_dir);
    char *slash = strrchr(parent, '/');
    if (slash)
        *slash = '\0';
    struct cgroup_name name;
    snprintf(name.text, sizeof(name.text), "orlop-%016" PRIx64, text_hash(parent));
    return name;
}

/* No Kubernetes name holds an underscore. */
struct cgroup_name job_cgroup_pod(const struct job_pod *pod)
{
    struct cgroup_name name;
    snprintf(name.text, sizeof(name.text), "%s_%s_%s_%s", pod->namespace_name, pod->job, pod->name,
             pod->uid);
    return name;
}

bool job_cgroup_parse(struct cgroup_name *name, struct job_pod *pod)
{
    char *rest = name->text;
    const char **pieces[] = {&pod->namespace_name, &pod->job, &pod->name, &pod->uid};
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
        *pieces[i] = strsep(&rest, "_");
        if (text_empty(*pieces[i]))
            return false;
    }
    return !rest;
}
