#include "support/schema/rules.h"

#define CLUSTER_KIND(...) (&(const struct orlop_kind){sizeof(struct orlop_kind), __VA_ARGS__})

const struct orlop_kind *const CORE_KINDS[] = {
    &CLASS_KIND,
    &VOLUME_KIND,
    &CLAIM_KIND,
    &EVENT_KIND,
    CLUSTER_KIND(0, KIND_NODE, "v1", "nodes", "no"),
    CLUSTER_KIND(ORLOP_KIND_NAMESPACED, KIND_POD, "v1", "pods", "po"),
    CLUSTER_KIND(ORLOP_KIND_NAMESPACED, KIND_LEASE, API_COORDINATION, "leases"),
    CLUSTER_KIND(ORLOP_KIND_NAMESPACED, KIND_CAPACITY, API_STORAGE, "csistoragecapacities"),
    CLUSTER_KIND(0, KIND_ATTACHMENT, API_STORAGE, "volumeattachments"),
    CLUSTER_KIND(0, KIND_ATTRIBUTES_CLASS, API_STORAGE, "volumeattributesclasses"),
    CLUSTER_KIND(ORLOP_KIND_NAMESPACED, KIND_SECRET, "v1", "secrets"),
    NULL,
};
