/* What the parts of the snapshots service share. */
#ifndef SNAPSHOTS_SNAPSHOTS_H
#define SNAPSHOTS_SNAPSHOTS_H

#include "job.h"

/* How often to look whether an object that waits for another node has become this node's work. */
#define UNTAKEN_POLL (30 * ORLOP_SECOND)

/* One of this node's contents that has its storage. */
struct held {
    char *name;
    char *handle;
    /* NULL for an import. */
    char *volume;
    /* Its snapshot: "NAMESPACE/NAME". */
    char *snapshot;
    int64_t time;
    bool deleting;
    /* What the pool last said of it, as JSON; when that was, and how long it took. */
    char *details;
    int64_t measured;
    int64_t measuring;
};

struct snapshots {
    const struct orlop_client *client;
    const struct orlop_api *api;
    bool shared;
    /* It does the snapshot-controller's work too. */
    bool binds;
    struct agenda agenda;
    /* struct job by key, and how many have been made for requests. */
    struct map jobs;
    uint64_t requests;
    /* struct held, by name. */
    struct map held;
    /* For each claim that waits for a snapshot's data, that snapshot: both as "NAMESPACE/NAME". */
    json_t *restoring;
    bool contents_synced;
    bool claims_synced;
    bool classes_synced;
    /* Some class has had a schedule, so any claim may have one. */
    bool classes_schedule;
    /* When the service began, on the wall clock. */
    int64_t opened;
};

void snapshots_event(const struct snapshots *service, json_t *object, uint32_t flags,
                     const char *reason, const char *format, ...) ORLOP_PRINTF(5, 6);
/* A new value from the cache of a watched kind, or NULL. */
json_t *snapshots_cached(const struct snapshots *service, const char *kind,
                         const char *namespace_name, const char *name);
bool is_our_driver(const struct snapshots *service, const char *driver);
/* Whether the storage of that handle is this node's. A malformed one is every node's. */
bool handle_is_here(const struct snapshots *service, const char *handle);
bool content_is_foreign(const struct snapshots *service, json_t *content);
/* A new status for a snapshot or a content that has failed just now. */
json_t *status_of_failure(const char *message);

/* The facts of one volume that the jobs need. */
struct local_volume {
    bool exists;
    /* ORLOP_INFO_* */
    uint32_t flags;
    char pool[64];
    char claim_namespace[64];
    char claim_name[254];
    char claim_uid[64];
};
struct local_volume local_volume(const struct snapshots *service, const char *id);

/* contents.c: cuts and destroys the storage of this node's contents. */
orlop_status contents_open(struct snapshots *service);
void held_free(void *data);
/* Whether a deleted content is to be released now. It stays, with its data, for as long as its
 * snapshot lives. False has ended the run. */
bool content_may_go(struct job *job, json_t *content);

/* foreign.c: contents whose storage is another node's. */
/* Gives the node that has the storage a head start, so that the others usually ask the API server
 * nothing. False has ended the run. `turn` is 0 at first. */
bool foreign_await_turn(struct job *job, int64_t *turn);
/* Whether it is being deleted or imported. */
bool foreign_is_waiting(json_t *content);
void foreign_wake(struct snapshots *service, const char *name);
/* False has ended the run. If the Node exists, the job looks again later. */
bool foreign_node_is_gone(struct job *job, json_t *content);

/* binder.c: makes a content for each snapshot, and keeps the two in step. */
orlop_status binder_open(struct snapshots *service);
/* After a change of a content. */
void binder_wake(struct snapshots *service, json_t *content);
void binder_note_claim(struct snapshots *service, const struct orlop_object_change *change);

/* sources.c: finding the storage behind a claim or a snapshot. */
struct source {
    /* With a status other than ORLOP_OK, the rest is unset. */
    orlop_status status;
    char problem[1024];
    /* The claim or the snapshot, and the PersistentVolume or the content; all borrowed. */
    json_t *object;
    json_t *storage;
    const char *handle;
    bool is_here;
};
/* As job_get(). The claim or the snapshot is in the job's namespace. */
bool source_find_claim(struct job *job, const char *name, struct source *source);
bool source_find_snapshot(struct job *job, const char *name, struct source *source);
orlop_status sources_open(struct snapshots *service);

/* schedules.c */
orlop_status schedules_open(struct snapshots *service);
void schedules_note_claim(struct snapshots *service, const struct orlop_object_change *change);
/* NULL if the schedule and the retention are sound; otherwise the key of the one that is not. */
const char *schedule_check(const struct snapshots *service, const char *expression,
                           const char *keep, struct buffer *problem);
/* A claim's schedule as it stands. False if it has none. */
struct schedule_state {
    /* When it was set, or 0 if that was before this run. */
    int64_t since;
    const char *expression;
};
bool schedule_state(const struct snapshots *service, const char *namespace_name, const char *name,
                    struct schedule_state *state);

/* Each in the file of its name. */
orlop_status review_open(struct snapshots *service);
orlop_status revert_open(struct snapshots *service);
orlop_status recover_open(struct snapshots *service);
orlop_status report_open(struct snapshots *service);

#endif
