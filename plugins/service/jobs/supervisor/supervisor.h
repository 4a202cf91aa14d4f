/* orlop-pod runs one pod of a Job to its end, whether or not the agent lives. */
#ifndef JOBS_SUPERVISOR_H
#define JOBS_SUPERVISOR_H

#include "../record.h"

#include "support/batch/job_cgroup.h"

#include <sys/types.h>

/* Where a function fails, it says why here. */
struct problem {
    char text[400];
};

/* Returns false. The format may use %m. */
bool complain(struct problem *problem, const char *format, ...) ORLOP_PRINTF(2, 3);

/* ---- cgroups.c: one cgroup in each hierarchy that matters, on v1, v2 or a mix of them ---- */

struct hierarchy {
    int root_fd;
    dev_t device;
    bool unified;
    bool memory;
    bool cpu;
    bool freezer;
    /* The service manager finds a service's processes by it. */
    bool tracks_services;
};

struct cgroups {
    struct hierarchy hierarchies[6];
    size_t count;
    const char *agent;
    const char *pod;
};

bool cgroups_find(struct cgroups *cgroups, struct problem *problem);
/* Makes the pod's, and takes this process out of the agent's. */
bool cgroups_make_pod(const struct cgroups *cgroups, json_t *resources, struct problem *problem);
bool cgroups_make_container(const struct cgroups *cgroups, const char *container, json_t *resources,
                            struct problem *problem);
bool cgroups_enter(const struct cgroups *cgroups, const char *container, struct problem *problem);
bool cgroups_saw_oom(const struct cgroups *cgroups, const char *container);
/* Whether the process is still in one of the containers' cgroups. */
bool cgroups_hold(const struct cgroups *cgroups, pid_t pid);
/* For these two, a NULL container means the whole pod. Returns how many processes got it. */
size_t cgroups_signal(const struct cgroups *cgroups, const char *container, int signal_number);
/* Returns once every process has ended. */
void cgroups_destroy(const struct cgroups *cgroups, const char *container);

/* ---- isolate.c: the pod's mount namespace ---- */

/* Enters a namespace that holds the pod's volumes and no other. The folder is the current one. It
 * lists in the record's "hidden" the folders that lack their volume, as {"path", "claim"}. */
bool isolate_pod(json_t *record, const char *folder, struct problem *problem);
/* Flushes the volumes and lets go of them. */
bool isolate_end(json_t *record, struct problem *problem);

/* ---- covers.c: what a pod finds where a volume is hidden from it ---- */

struct covers {
    json_t *hidden;
    /* At most one is open. While the first is readable, call covers_serve(). */
    int fuse_fd;
    int tmpfs_fd;
    /* Called when the pod has looked into a cover. */
    void (*entered)(void *data, const char *message);
    void *data;
};

/* Afterwards this process must not touch the hidden paths: it serves them, and would deadlock. */
bool covers_lay(struct covers *covers, json_t *record, const char *folder, struct problem *problem);
void covers_serve(struct covers *covers);
/* Returns once the descriptor is readable. */
void covers_serve_until(struct covers *covers, int fd);
/* After the pod's end, reports what could not be noticed at once. */
void covers_inspect(const struct covers *covers);
/* In a container's namespace, makes way for a volume at this path. */
void covers_lift_above(json_t *record, const char *path);

/* ---- mounts.c: a container's view ---- */

bool mounts_set_up(json_t *record, json_t *container, struct problem *problem);

/* ---- container.c ---- */

/* Returns its process once the command runs, or -1. */
pid_t container_start(json_t *record, json_t *container, const struct cgroups *cgroups,
                      struct covers *covers, int output_fd, struct problem *problem);

/* ---- log.c ---- */

struct log {
    int folder_fd;
    int64_t limit;
    int fd;
    /* Where the older and the present file start, and where that ends. */
    struct log_extent extent;
};

/* What the disk has no room for is dropped: a full disk must not stop the job that would clean it.
 */
void log_append(struct log *log, const char *bytes, size_t length);

/* ---- pod.c ---- */

/* Runs the containers, and fills in how the pod ended. The record stays as running. */
void pod_run(json_t *record, int folder_fd, const struct cgroups *cgroups, struct covers covers,
             struct pod_status *status);
void pod_fail(struct pod_status *status, const char *message);

#endif
