/* Checks every volume at intervals, and keeps one verdict for each in `volume->health`. */
#ifndef NODE_HEALTH_H
#define NODE_HEALTH_H

#include "node/node.h"

struct checker *checker_new(struct node *node);
/* Once no check runs. Takes NULL. */
void checker_free(struct checker *checker);

/* Schedules a check at once, and marks the verdict as awaited until that is done. */
void health_await(struct volume *volume);
/* After a step that may have mended the volume, or have run into a fault. */
void health_after_step(struct volume *volume, bool succeeded);

#endif
