/* What a pod calls its claims. Nothing on the node says so: it is read from the Pod or the Job,
 * once for each pod that has such a volume. */
#ifndef SUMMARY_POD_CLAIMS_H
#define SUMMARY_POD_CLAIMS_H

#include "model.h"

#include <orlop/api.h>

struct pod_claims {
    const struct orlop_client *client;
    struct map lookups;
    /* Why the last lookup failed, or NULL. */
    char *problem;
    /* Called when a lookup has ended. */
    void (*changed)(void *data);
    void *data;
};

/* Looks up the pods that are new, and forgets those that are gone. Returns until when a request
 * should wait for the lookups, or 0. */
int64_t pod_claims_prepare(struct pod_claims *claims, const struct sources *sources, int64_t now);
/* For `claims_of` in struct sources. */
const struct pod_claim *pod_claims_of(const void *claims, const char *uid);
void pod_claims_clear(struct pod_claims *claims);

#endif
