/* Where the pods of standalone Jobs have their cgroups: AGENT/POD/CONTAINER below the root of each
 * hierarchy. The names say whose a cgroup is, so whoever measures it needs no other record. */
#ifndef SUPPORT_BATCH_JOB_CGROUP_H
#define SUPPORT_BATCH_JOB_CGROUP_H

#include "support/base/util.h"

#include <limits.h>
#include <orlop/host.h>

struct cgroup_name {
    char text[NAME_MAX + 1];
};

struct job_pod {
    const char *namespace_name;
    const char *job;
    const char *name;
    const char *uid;
};

/* AGENT. The same for all plugins of one agent, and different for each state folder. */
struct cgroup_name job_cgroup_agent(const struct orlop_context *context);
/* POD. */
struct cgroup_name job_cgroup_pod(const struct job_pod *pod);
/* The reverse. It cuts `name` into the pieces that `pod` then points to. */
bool job_cgroup_parse(struct cgroup_name *name, struct job_pod *pod);

#endif
