/* The CronJob controller. It takes one step at a time for each CronJob, and then looks again. */
#ifndef CRONJOB_CONTROLLER_H
#define CRONJOB_CONTROLLER_H

#include "plan.h"

#include "support/base/map.h"
#include "support/base/text.h"

struct controller {
    const struct orlop_client *client;
    struct agenda agenda;
    /* struct entry by "NAMESPACE/UID", and struct child by uid. */
    struct map entries;
    struct map children;
    bool watching;
    bool cronjobs_synced;
    bool jobs_synced;
    /* Until when it may act, on CLOCK_BOOTTIME. */
    int64_t mandate;
    /* A shared store gets only so many requests at once. The other entries wait in line. */
    size_t requests;
    struct agenda_list line;
};

/* For the metrics and the route. A time is 0 if there is none. */
struct figures {
    int64_t last_schedule;
    int64_t last_success;
    int64_t last_failure;
    int64_t next_run;
    /* The first slot that has not been followed by a success. */
    int64_t success_due;
    uint64_t missed;
    bool suspended;
    bool known;
};

/* Why slots do not run as the schedule says. */
struct trouble {
    const char *reason;
    char message[512];
    /* NULL if nothing is wrong. */
    const char *advice;
};

struct problem {
    const char *reason;
    char message[1024];
    char advice[400];
};

/* A CronJob, or the owner that some Jobs name. */
struct entry {
    struct controller *controller;
    struct agenda_item item;
    char *key;
    char *namespace_name;
    char *name;
    struct children children;
    bool busy;
    unsigned failures;
    /* Set by an attempt to make a Job; cleared when the entry rests or another step fails. So a
     * slot that is always due and a Job that cannot be deleted do not starve each other. */
    bool tidy_first;
    /* The hash of a resourceVersion that is known to be out of date, or 0. */
    uint64_t stale_version;
    /* The hash of the schedule and the zone, and since when they have been so. */
    uint64_t schedule_hash;
    int64_t schedule_since;
    /* Slots up to this one were reported as missed. */
    int64_t given_up;
    /* The standing trouble that was reported last, or NULL. */
    struct trouble *trouble;
    /* Why the Job that is due could not be made, or NULL. */
    char *refusal;
    /* The claims that its template names, each ended by NUL. */
    struct buffer claims;
    /* That of the Job which was last seen to end. */
    enum job_outcome newest_outcome;
    /* When the Job failed that was reported last, until one succeeds; or 0. */
    int64_t told_failure;
    struct figures figures;
};

/* A zeroed controller may be closed. Opening registers nothing that acts on objects. */
orlop_status controller_open(struct controller *controller, struct orlop_call *call,
                             const struct orlop_client *client);
void controller_close(struct controller *controller);
/* Lets it act until a time on CLOCK_BOOTTIME. The first call starts the watches. */
orlop_status controller_mandate(struct controller *controller, int64_t until);
bool controller_may_act(const struct controller *controller);

/* ---- Between the controller's own files ---- */

/* Takes note of a Job from the watch or from a reply. NULL if it is none of its concern. */
struct child *controller_note_job(struct controller *controller, json_t *job, bool from_watch);
struct child *entry_find_child(const struct entry *entry, const char *uid);
/* Finds or adds it. NULL if memory ran out. */
struct child *entry_child(struct entry *entry, const char *name, const char *uid);
/* Ends a step. After a failure the next look is delayed. */
void entry_step_ended(struct entry *entry, bool succeeded);

/* Starts any step but STEP_WAIT. entry_step_ended() follows. */
void action_start(struct entry *entry, const struct situation *situation, const struct plan *plan);

orlop_status report_open(struct controller *controller);
void report_event(const struct entry *entry, uint32_t flags, const char *reason, const char *format,
                  ...) ORLOP_PRINTF(4, 5);
/* Reports what keeps slots from running. `problem` says why there are no slots, or is NULL. */
void report_slots(struct entry *entry, const struct situation *situation, const char *problem);
void report_figures(struct entry *entry, const struct situation *situation);
/* After those two: tells whether its Jobs are failing, and which warnings are over. */
void report_standing(struct entry *entry, const struct situation *situation);

/* False if nothing is wrong. */
bool problem_find(const struct entry *entry, struct problem *problem);
/* False unless the Job that ended last has failed. */
bool problem_is_failing(const struct entry *entry, struct problem *problem);
void problems_note_claims(struct entry *entry, json_t *cronjob);
orlop_doctor_fn problems_examine;

#endif
