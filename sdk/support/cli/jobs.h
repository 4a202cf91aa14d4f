/* What the commands and views for CronJobs and Jobs share. */
#ifndef SUPPORT_CLI_JOBS_H
#define SUPPORT_CLI_JOBS_H

#include "support/batch/job.h"
#include "support/cli/invocation.h"

/* A new array of a CronJob's Jobs, or NULL having said why. */
json_t *jobs_of_cronjob(struct client *client, json_t *cronjob);

/* Sleeps between two looks at a Job: briefly at first, and longer the more often nothing was new.
 */
void pause_after_looks(unsigned fruitless);

/* A new object with the items of a route, by their namespace and the text at `name_key`; or NULL if
 * the agent has no such route. For a single object it asks about that alone, by its `key`. */
json_t *items_about(struct client *client, const char *path, json_t *objects, const char *key,
                    const char *name_key);
/* The entry of such an object for a Job or a CronJob, or NULL. */
json_t *item_for(json_t *items, json_t *object);

/* These add to an object's details: "containers", "images" and the section "pod"; and if there is a
 * problem, "problem" for a column, "verdict" and "advice". */
void details_add_pod(json_t *details, json_t *pod);
void details_add_problem(json_t *details, json_t *problem);

#define DETAIL ORLOP_COLUMN_DETAIL
#define POD_COLUMNS                                                                                \
    {"CONTAINERS", "containers", .flags = DETAIL | ORLOP_COLUMN_WIDE},                             \
        {"IMAGES", "images", .flags = DETAIL | ORLOP_COLUMN_WIDE},                                 \
    {                                                                                              \
        "PROBLEM", "problem", "<none>", DETAIL | ORLOP_COLUMN_IF_ANY                               \
    }
#define PROBLEM_LINES                                                                              \
    {"Problem", "verdict", .flags = DETAIL | ORLOP_COLUMN_HEADLINE},                               \
    {                                                                                              \
        "  What to do", "advice", .flags = DETAIL | ORLOP_COLUMN_HEADLINE                          \
    }

#endif
