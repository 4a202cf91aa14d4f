/* The health of the group's volumes. lvs costs too much to run for each volume every few seconds,
 * so one report serves them all, and is kept until something may have changed it. */
#ifndef LVM_SURVEY_H
#define LVM_SURVEY_H

#include "group.h"

#include <orlop/volume.h>

struct survey *survey_new(void);
/* Takes NULL. */
void survey_free(struct survey *survey);

/* As the volume interface's `health`. */
orlop_status survey_health(const struct group *group, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_health *result);

#endif
