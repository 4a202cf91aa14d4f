/* The kinds of Kubernetes' batch API, for the plugins that declare them. */
#ifndef SUPPORT_BATCH_SCHEMA_H
#define SUPPORT_BATCH_SCHEMA_H

#include "support/batch/job.h"
#include "support/schema/rules.h"

extern const struct orlop_kind CRONJOB_KIND, JOB_KIND;

extern const struct orlop_field JOB_SPEC_FIELDS[];
extern const struct orlop_field POD_TEMPLATE_FIELDS[];

void complete_pod_template(struct verdict *verdict, json_t *template);

#endif
