/* What the controllers and the commands must agree on about Jobs. */
#ifndef SUPPORT_BATCH_JOB_H
#define SUPPORT_BATCH_JOB_H

#include "support/kube/object.h"

#define KIND_CRONJOB "CronJob"
#define KIND_JOB "Job"
/* In one of a pod's volumes. */
#define CLAIM_TEMPLATE "ephemeral.volumeClaimTemplate"

enum job_outcome {
    JOB_UNFINISHED,
    JOB_COMPLETE,
    JOB_FAILED
};

/* The entry of status.conditions with this type if it is true, or NULL. */
json_t *job_true_condition(json_t *job, const char *type);
enum job_outcome job_outcome(json_t *job);
/* 0 if it is unfinished. */
int64_t job_finish_time(json_t *job);
/* The owner reference of the Job or the CronJob, as `kind` says, that controls it; or NULL. */
json_t *batch_controller(json_t *object, const char *kind);
json_t *job_cronjob_reference(json_t *job);
/* The name of the claim that one of a pod's volumes mounts or copies, or NULL. */
const char *pod_volume_needs_claim(json_t *volume);

/* A new Job from a CronJob's template, owned by it and with one more annotation. */
json_t *job_from_cronjob(json_t *cronjob, const char *name, const char *annotation,
                         const char *value);
/* New DeleteOptions that spare another Job of the same name. */
json_t *job_delete_options(const char *uid);

/* The timestamp at a path, or 0. */
int64_t json_time_at(json_t *root, const char *path);
json_t *json_from_time(int64_t time);

#endif
