/* A claim's dataSource. The service that offers its kind either fills a new volume, or looks up the
 * origin that the volume is to be a copy of. */
#ifndef CLAIMS_SOURCES_H
#define CLAIMS_SOURCES_H

#include "claims/controller.h"

/* Fails if the object has a dataSource that no service can fill it from. */
orlop_status source_check(const struct claims *claims, json_t *object, struct error *error);
bool claim_has_source(json_t *claim);
/* Whether it is of a kind that has an origin, whose node then makes the volume. */
bool claim_has_origin(const struct claims *claims, json_t *claim);
/* Starts an action of the task, which leaves the answer in `task->lookup`. */
void source_look_up(struct task *task, json_t *claim,
                    void (*done)(struct task *task, orlop_status status, const char *message));
void lookup_clear(struct source_lookup *lookup);
/* Whether the claim's volume has yet to be filled. One that was ever handed over never is again:
 * the claim may come from a backup. */
bool source_is_due(json_t *claim, const struct volume *volume);
/* Whether a claim still waits for this volume, which it will get once that is filled. */
bool volume_is_being_filled(const struct claims *claims, const struct volume *volume);
/* Starts an action of the task. `done` comes with the volume as node_create() would give it. */
void source_fill(struct task *task, json_t *claim, const char *volume, node_done_fn *done);
/* Gives up the fills that no service has finished, and forgets the sources. */
void sources_clear(struct claims *claims);

#endif
