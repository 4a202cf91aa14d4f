/* What to do next about one CronJob. These functions only decide. */
#ifndef CRONJOB_PLAN_H
#define CRONJOB_PLAN_H

#include "support/base/json.h"
#include "support/time/slots.h"

#include "support/batch/job.h"

#define ANNOTATION_SLOT "batch.kubernetes.io/cronjob-scheduled-timestamp"
/* "TIME HASH": when the schedule and zone with this hash were first seen. */
#define ANNOTATION_SCHEDULE_SINCE "orlop.io/schedule-since"
#define ANNOTATION_LAST_FAILURE "orlop.io/last-failure-time"
/* The time that the clock had reached when it was last set back by more than LONGEST_PAUSE. */
#define ANNOTATION_CLOCK_WAS_AT "orlop.io/clock-was-at"
/* Keeps a Job until its slot is in the CronJob's status. */
#define FINALIZER_UNRECORDED "orlop.io/unrecorded-slot"

/* A step back of the clock that is smaller than this is simply waited out. */
#define NOTABLE_STEP (60 * ORLOP_SECOND)
/* After a step back, a CronJob waits for the clock to catch up, but not for longer than this. A
 * time that lies further ahead is taken to be that of a wrong clock. */
#define LONGEST_PAUSE (86400 * ORLOP_SECOND)

/* What matters of a Job. */
struct child {
    LIST_ENTRY(child) link;
    struct entry *entry;
    char *name;
    char *uid;
    enum job_outcome outcome;
    /* Why it failed, or NULL. */
    char *cause;
    /* These are 0 if unknown. A Job that was started by hand has no slot. */
    int64_t slot;
    int64_t started;
    int64_t finished;
    /* When to ask the store about a Job that the watch has not shown; 0 once it has. */
    int64_t doubt_at;
    bool held;
    bool deleting;
    /* The controller itself deleted it. */
    bool dismissed;
    /* The Job is gone, but is remembered until the CronJob's status records its outcome. */
    bool gone;
};
LIST_HEAD(children, child);

struct situation {
    /* NULL if the Jobs' owner is no more. */
    json_t *cronjob;
    const struct children *children;
    int64_t now;
    /* The slots that are neither run nor reported; NULL if the schedule cannot be read. */
    const struct slots *slots;
    /* What ANNOTATION_SCHEDULE_SINCE should say. */
    const char *schedule_since;
    /* What ANNOTATION_CLOCK_WAS_AT should say, or 0. */
    int64_t clock_was_at;
    /* Old Jobs are seen to before the next is made. */
    bool tidy_first;
};

enum step {
    STEP_WAIT,
    STEP_ANNOTATE,
    STEP_LOOK_UP,
    STEP_CREATE,
    STEP_DELETE,
    STEP_WRITE_STATUS,
    STEP_RELEASE
};

struct job_name {
    char text[253 + 1];
};

struct plan {
    enum step step;
    /* The Job that the step concerns. */
    const char *name;
    const char *uid;
    /* Owned: the annotations or the status to write. NULL if memory ran out. */
    json_t *content;
    /* For STEP_WAIT. */
    int64_t until;
};

enum slot_fate {
    SLOT_NONE,
    SLOT_RUNS,
    SLOT_TOO_LATE,
    /* It runs when the active Jobs have ended, unless it is too late by then. */
    SLOT_FORBIDDEN
};

bool is_far_ahead(int64_t time, int64_t now);
/* The time, or 0 if it is notably in the future. */
int64_t time_if_come(int64_t time, int64_t now);
/* The time that an annotation gives, or 0. */
int64_t annotated_time(json_t *cronjob, const char *annotation);

/* These three leave out what a wrong clock has recorded. */
/* The newest slot that has had a Job, or 0. */
int64_t last_slot(const struct situation *situation);
/* When a Job last ended that way, or 0. */
int64_t last_finish(const struct situation *situation, enum job_outcome outcome);
/* Whether the CronJob's status already records this Job's slot and outcome. */
bool child_is_recorded(json_t *cronjob, const struct child *child, int64_t now);

struct job_name job_name_for(const char *cronjob, const struct slots *slots);

/* What becomes of the newest slot that has come. */
enum slot_fate slot_fate(const struct situation *situation);
struct plan plan_next(const struct situation *situation);

/* It borrows from the object. */
struct schedule schedule_of(const struct orlop_client *client, json_t *cronjob);

#endif
