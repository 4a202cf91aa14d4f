/* What the commands for CronJobs and Jobs share. */
#ifndef CLI_CRONJOBS_H
#define CLI_CRONJOBS_H

#include "programs/orlop/command.h"
#include "support/kube/job.h"

/* Sets spec.suspend of each CronJob that the operands name. */
int set_suspended(struct invocation *call, bool suspended);

/* A new array of a CronJob's Jobs, or NULL having said why. */
json_t *jobs_of_cronjob(struct client *client, json_t *cronjob);

/* Sleeps between two looks at a Job: briefly at first, and longer the more often nothing was new.
 */
void pause_after_looks(unsigned fruitless);

#endif
