/* The service that runs Jobs on the host. Its pods' records say what has run; a Job's status is
 * derived from them, so a crash at any point neither repeats a pod nor loses its result. */
#ifndef JOBS_JOBS_H
#define JOBS_JOBS_H

#include "plan.h"

#include "support/base/map.h"
#include "support/base/text.h"

struct pod_id {
    char text[96];
};

/* Work on a pod's folder, which is done on a worker. */
enum chore {
    CHORE_NONE,
    /* Reach its supervisor, or start one, and read its status. */
    CHORE_ATTEND,
    CHORE_DROP_LOG,
    CHORE_REMOVE
};

struct pod {
    TAILQ_ENTRY(pod) link;
    struct run *run;
    /* Counts from 1 within its Job. */
    int64_t number;
    struct pod_status status;
    /* It counts against max_pods, and may have consumers. */
    bool admitted;
    bool has_log;

    /* While it is pending: what to run, the mounts that have not answered, and whether one failed.
     */
    char *record;
    unsigned mounting;
    bool mount_failed;

    int socket_fd;
    struct orlop_io *socket_watch;
    /* Its status must be read again. */
    bool changed;
    /* Failures in a row to get it under way, and when to try again. */
    unsigned setbacks;
    int64_t retry_at;
    /* NULL, ORDER_ABORT or ORDER_WITHDRAW; and what its present supervisor has been told. */
    const char *order;
    bool order_sent;
    int64_t deadline_sent;

    /* The pod must not be freed while it has a chore. */
    enum chore chore;
    STAILQ_ENTRY(pod) chore_link;
};

/* A Job, or what is left of one. */
struct run {
    struct jobs *jobs;
    struct agenda_item item;
    char *uid;
    /* NULL until the Job has been seen. */
    char *namespace_name;
    char *name;
    /* The hash of its CronJob's uid, or 0; and that one's name, or NULL. */
    uint64_t owner;
    char *owner_name;
    bool deleted;
    bool finished;
    TAILQ_HEAD(pod_list, pod) pods;
    /* struct ephemeral by the claim's name. */
    struct map ephemerals;

    /* A request about the Job is under way, on this copy of it. */
    json_t *asked_about;
    unsigned failures;
    /* The hash of a resourceVersion that is known to be out of date, or 0. */
    uint64_t stale_version;
    /* Why a pod cannot start, or NULL; the reason of its event, or NULL if the cause passes by
     * itself; and the run's place in `awaiting_room` or `awaiting_change`. */
    char *obstacle;
    const char *obstacle_reason;
    struct agenda_item wait_item;
    /* It has waited longest for room, and so may start one pod ahead of those that still wait. */
    bool has_turn;
};

/* The claims of the `apply` that was last reviewed, as far as it was read. */
struct planned {
    /* Each one's mount path, or "", by object_key(). */
    json_t *paths;
    uint64_t apply_id;
    size_t count;
};

struct jobs {
    const struct orlop_context *context;
    const struct orlop_client *client;
    char *supervisor;
    /* Real paths. */
    char *pods_folder;
    char *mounts_folder;
    char *staging_folder;
    int pods_fd;

    int64_t retry_delay;
    int64_t log_limit;
    int64_t kept_logs;
    int64_t max_pods;

    struct agenda agenda;
    /* struct run by uid. */
    struct map runs;
    /* The path at which the host should have each claim mounted, by "NAMESPACE/NAME". */
    json_t *host_mounts;
    struct planned planned;
    /* Jobs, claims and volumes. */
    unsigned kinds_synced;
    bool has_snapshots;
    bool closed;
    int64_t admitted;
    /* Each lists the runs' wait_item. A change is one of the storage, or a pod's end. */
    struct agenda_list awaiting_room;
    struct agenda_list awaiting_change;
    unsigned chores_running;
    STAILQ_HEAD(, pod) chores;
};

#define WATCHED_KINDS 3

/* ---- runs.c ---- */

/* Finds or adds it. NULL if memory ran out, or the uid cannot name a folder. */
struct run *run_for(struct jobs *jobs, const char *uid);
void run_free(struct run *run);
void run_wake(struct run *run);
void run_visit(struct agenda_item *item);
/* Wakes all that are in `awaiting_change`. */
void runs_note_change(struct jobs *jobs);
void run_event(const struct run *run, uint32_t flags, const char *reason, const char *format, ...)
    ORLOP_PRINTF(4, 5);
/* Notes why a pod cannot start, and reports that unless it is known. */
void run_obstructed(struct run *run, const char *reason, const char *format, ...)
    ORLOP_PRINTF(3, 4);

/* ---- pods.c ---- */

/* The list stays in the order of the numbers. */
struct pod *pod_new(struct run *run, int64_t number);
void pod_free(struct pod *pod);
/* Names its folder, and serves as its uid. */
struct pod_id pod_id(const struct pod *pod);
struct object_key pod_name(const struct pod *pod);
/* Takes it a step further. `job` is NULL if the Job is gone. It may free the pod. Returns when it
 * should be looked at again, or AGENDA_NEVER. */
int64_t pod_advance(struct pod *pod, json_t *job, int64_t deadline);
/* What CHORE_ATTEND found: the status, and a new connection or -1. Without a status, `problem` says
 * what went wrong, and `lost` that nothing has run or will. */
void pod_attended(struct pod *pod, const struct pod_status *status, int socket_fd, bool lost,
                  const char *problem);
void pod_set_back(struct pod *pod);

/* ---- claims.c ---- */

/* A new object from the cache, or NULL. `name` may be NULL. */
json_t *claims_cached(const struct jobs *jobs, const char *kind, const char *namespace_name,
                      const char *name);
bool claims_have_volume(const struct jobs *jobs, json_t *claim);
/* Whether a new pod may use all of the Job's claims. If not, it has said why. */
bool claims_are_usable(struct run *run, json_t *job);
/* Asks for them all. Returns a new object that gives each volume's path, or NULL. */
json_t *claims_mount(struct pod *pod, json_t *job);
void claims_release(const struct pod *pod);
/* Releases the consumers of pods that ended while the agent was away. */
void claims_release_strays(struct jobs *jobs);
/* A new array of the paths at or below which volumes are mounted. */
json_t *claims_places(const struct jobs *jobs);
/* Keeps `host_mounts` current. */
void claims_note_change(struct jobs *jobs, const struct orlop_object_change *change);
/* Warns of a command that uses a claim's host mount path, which is hidden inside a pod. */
void claims_warn_of_host_mounts(struct jobs *jobs, json_t *job_spec,
                                const struct orlop_review *review, struct buffer *warnings);

/* ---- ephemeral.c ---- */

orlop_status ephemeral_open(struct jobs *jobs);
/* Whether the pod has the claims of its ephemeral volumes. If not, it has asked for the next. */
bool ephemeral_prepare(struct pod *pod, json_t *job);
/* Deletes the claims whose pods have ended or are gone. It ends the visit that began at `now`, and
 * returns when the run should be looked at again, or AGENDA_NEVER. */
int64_t ephemeral_sweep(struct run *run, int64_t now);
void ephemeral_note_change(struct jobs *jobs, const struct orlop_object_change *change);
void ephemeral_free(void *pointer);

/* ---- chores.c ---- */

/* A descriptor, or -1. It may block. */
int pod_folder_open(const struct jobs *jobs, const char *id);
void chore_request(struct pod *pod, enum chore chore);
/* Reads the records of earlier runs of the agent. It blocks. */
orlop_status chores_load(struct jobs *jobs, struct orlop_call *call);

/* ---- problems.c ---- */

/* A new array for the unfinished Jobs that cannot start or are failing. Where they are not NULL,
 * only those in this namespace, and those that have this name or whose CronJob has. */
json_t *problems_list(const struct jobs *jobs, const char *namespace_name, const char *name);
orlop_doctor_fn problems_examine;

/* ---- routes.c ---- */

orlop_status routes_open(struct jobs *jobs);

#endif
