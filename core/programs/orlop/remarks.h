/* What the agent knows of objects beyond their own fields: next runs, problems and health. */
#ifndef CLI_REMARKS_H
#define CLI_REMARKS_H

#include "support/cli/client.h"

/* Each member is an object, or NULL if the agent has no such route or the kind has no use for it.
 */
struct remarks {
    /* The items of /orlop/v1/cronjobs, by "NAMESPACE/NAME". */
    json_t *schedules;
    /* {"reason", "message", "advice"} of each Job or CronJob that has one, by "NAMESPACE/NAME". */
    json_t *problems;
    /* The items of /orlop/v1/health: for claims by "NAMESPACE/NAME", and otherwise by volume. */
    json_t *health;
};
#define AUTO_REMARKS CLEANUP(remarks_clear)

/* For an array of objects of one kind. However many they are, it takes at most two requests. */
struct remarks remarks_fetch(struct client *client, const struct kind *kind, json_t *objects);
void remarks_clear(struct remarks *remarks);

/* Each of these gives NULL if there is none. */
/* When a CronJob runs next, in RFC 3339. */
const char *remarks_next_run(const struct remarks *remarks, json_t *cronjob);
json_t *remarks_problem(const struct remarks *remarks, json_t *object);
/* What is wrong with the volume of a claim or a PersistentVolume. */
json_t *remarks_ailment(const struct remarks *remarks, json_t *object);

#endif
