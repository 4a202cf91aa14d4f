/* Pod templates: which of them can be run on the host just as they are written. */
#ifndef JOBS_TEMPLATE_H
#define JOBS_TEMPLATE_H

#include "support/base/text.h"
#include "support/batch/job.h"

/* Whether spec.managedBy leaves the Job to another program. */
bool job_is_anothers(json_t *job_spec);
/* Adds a sentence to `problems` for each field that could only be ignored, to the user's harm.
 * `path` says where the Job's spec lies in its object. */
bool template_check(json_t *job_spec, const char *path, const char *node_name,
                    struct buffer *problems);

#endif
