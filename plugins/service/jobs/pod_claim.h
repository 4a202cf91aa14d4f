/* The claim that a pod gets for an ephemeral volume. These functions only build and read. */
#ifndef JOBS_POD_CLAIM_H
#define JOBS_POD_CLAIM_H

#include "support/batch/job.h"

/* A pod is no object here, so its Job owns the claim, and this label says which pod it is for. */
#define LABEL_POD_UID "orlop.io/pod-uid"

/* "POD-VOLUME" */
struct object_key pod_claim_name(const char *pod_name, json_t *volume);
/* A new claim from the volume's template, which asks for at least `least_bytes`. */
json_t *pod_claim_build(json_t *job, json_t *volume, const char *pod_name, const char *pod_uid,
                        uint64_t least_bytes);

/* The uids of the Job and of the pod that a claim was made for. Both are NULL for any other claim,
 * and for one that a user has taken over by removing its owner or its label. */
struct claim_owner {
    const char *job;
    const char *pod;
};
struct claim_owner pod_claim_owner(json_t *claim);

/* A new copy of the Job in which each ephemeral volume names this pod's claim instead. */
json_t *pod_claims_named(json_t *job, const char *pod_name);

#endif
