/* Opening a cgroup of either version, and reading what it counts. */
#ifndef CGROUP_COUNTERS_H
#define CGROUP_COUNTERS_H

#include "support/kube/figures.h"

/* One cgroup's folders. A descriptor is -1 where there is none. */
struct cgroup {
    bool unified;
    /* In version 1, the folder in the memory hierarchy. */
    int fd;
    /* Only in version 1. */
    int cpuacct_fd;
};
#define AUTO_CGROUP CLEANUP(cgroup_close)

/* `mount` is as /sys/fs/cgroup. After a failure `fd` is -1, and errno is set. */
struct cgroup cgroup_open_root(const char *mount);
struct cgroup cgroup_open(const struct cgroup *parent, const char *path);
void cgroup_close(struct cgroup *cgroup);

/* Lists the children with cgroup_next(), which gives NULL at the end and for a NULL list. */
DIR *cgroup_list(const struct cgroup *cgroup);
const char *cgroup_next(DIR *list);

/* CPU, memory, swap and pressure. */
void cgroup_measure(const struct cgroup *cgroup, struct figures *figures);
/* The root has no limits, and keeps its swap and pressure in /proc: this is the rest. */
void cgroup_measure_root(const struct cgroup *root, struct figures *figures);
void cgroup_start_time(const struct cgroup *cgroup, struct figures *figures);

struct processes {
    uint64_t count;
    /* One that this PID namespace can see, or 0. */
    uint64_t first;
};
/* With those of the cgroups below it: crun with systemd puts them all in the child "container". */
struct processes cgroup_processes(const struct cgroup *cgroup);

/* Reads a pressure file into the figures that begin at `first`. */
void pressure_read(int dir_fd, const char *path, enum figure first, struct figures *figures);

#endif
