/* What a Job and the state of its pods call for. These functions only decide. */
#ifndef JOBS_PLAN_H
#define JOBS_PLAN_H

#include "record.h"

#include "support/batch/job.h"
#include "support/time/agenda.h"

struct tally {
    /* Pods that have not ended: those left to work, and those that were told to stop. */
    int64_t active;
    int64_t terminating;
    int64_t succeeded;
    int64_t failed;
    /* What counts against backoffLimit: failed pods, or restarts of containers. */
    int64_t failures;
    /* Failed pods since the last success, and the last one's end. */
    unsigned streak;
    int64_t failed_at;
    /* Why a pod or a container last failed, or NULL. */
    const char *cause;
    /* For an Indexed Job, as in its status; or NULL. */
    const char *completed_indexes;
    /* Why its template cannot be run, or NULL. */
    const char *refusal;
};

/* Give the pods in the order in which they were made. */
void tally_add(struct tally *tally, const struct pod_status *pod, bool told_to_stop);

enum job_verdict {
    VERDICT_NONE,
    VERDICT_SUCCESS,
    VERDICT_FAILURE
};

struct job_plan {
    enum job_verdict verdict;
    /* Of a failure. */
    const char *reason;
    char message[1024];
    /* How many active pods there should be. */
    int64_t wanted;
    /* Each is AGENDA_NEVER if there is none. */
    int64_t deadline;
    int64_t look_again;
};

/* For a Job that is not finished. */
struct job_plan plan_job(json_t *job, const struct tally *tally, int64_t now, int64_t retry_delay);
/* A new merge patch for the status, which is empty if that is right. NULL if memory ran out. */
json_t *plan_status(json_t *job, const struct job_plan *plan, const struct tally *tally,
                    int64_t now);
/* When a finished Job is to be deleted, or AGENDA_NEVER. */
int64_t plan_expiry(json_t *job);

#endif
