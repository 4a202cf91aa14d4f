/* One call of `collect`. */
#ifndef CGROUP_PASS_H
#define CGROUP_PASS_H

#include "counters.h"

struct pass {
    struct orlop_call *call;
    const struct orlop_stats_query *query;
    struct orlop_collector *collector;
    struct cgroup root;
    int proc_fd;
    /* The collector's first failure. */
    orlop_status status;
};

static inline void pass_add(struct pass *pass, uint32_t subject, const char *id,
                            const struct orlop_pair *labels, const struct figures *figures)
{
    if (pass->status == ORLOP_OK && (pass->query->subjects & subject))
        pass->status = figures_add_sample(pass->collector, subject, id, labels, figures);
}

void add_node(struct pass *pass);
/* The interfaces in a process's network namespace. False if they cannot be read. */
bool add_interfaces(struct pass *pass, uint32_t subject, const char *id, uint64_t pid);

/* A cgroup that the Summary lists among the node's system containers, if it exists. */
void add_system_container(struct pass *pass, const char *name, const struct cgroup *cgroup);
/* The pods that the hints name. `cgroup_root` is the kubelet's, or NULL to look for it. */
void add_kubelet_pods(struct pass *pass, const char *cgroup_root);
void add_job_pods(struct pass *pass);

#endif
