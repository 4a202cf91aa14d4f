/* The controller in a real agent, on the embedded store, with a clock that the test moves. Nothing
 * runs the Jobs. Times are written "DD HH:MM:SS" and lie in January 2090, UTC. */
#ifndef TESTS_CRONJOB_RIG_H
#define TESTS_CRONJOB_RIG_H

#include "cronjob/controller.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <orlop/agent.h>

struct faults {
    /* Requests that fail before they reach the store. */
    bool status_refused;
    bool create_refused;
    /* A Job is made, but the reply says that this is uncertain. */
    bool create_reply_lost;
};
extern struct faults faults;

/* Makes the CronJob "c" with this spec, whose last run was at 01 00:00:00. It is then `time`. In
 * JSON here, single quotes stand for double ones. */
void rig_begin(const char *spec, const char *time, uint32_t client_flags);
void rig_end(void);
/* A new agent on the same state; the controller starts with rig_resume(). */
void rig_restart(void);
void rig_resume(void);
/* As if another agent had taken the Lease. */
void rig_pause(void);

/* Each of these returns once the controller has nothing more to do. */
void clock_runs_to(const char *time);
void clock_steps_to(const char *time);
void edit_spec(const char *patch);
void edit_status(const char *patch);
void add_job(const char *name, bool owned);
/* Jobs are counted from the oldest, 0. */
void finish_job(size_t index, enum job_outcome outcome);
void delete_job(size_t index);

int64_t time_at(const char *time);
/* These are valid until rig_end(). */
json_t *the_cronjob(void);
json_t *the_jobs(void);
/* The slots of the Jobs that exist, as "01 00:01:00, 01 00:02:00". */
const char *job_slots(void);
/* "REASON: MESSAGE" on a line each, since the last call. */
const char *new_events(void);
struct figures the_figures(void);
/* "REASON: MESSAGE", or empty. */
const char *the_problem(void);
size_t remembered_jobs(void);
/* When the controller's timer is set for. */
int64_t alarm_time(void);

#endif
