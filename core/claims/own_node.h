/* What this node's own Node object says, in a cluster. */
#ifndef CLAIMS_OWN_NODE_H
#define CLAIMS_OWN_NODE_H

#include "objects/objects.h"

#define HOST_LABEL "kubernetes.io/hostname"

struct claims;

/* All zero until it has been read. */
struct own_node {
    /* Its HOST_LABEL, which need not be its name. */
    char *hostname;
    /* Its kubelet reports a failure, again and again, after a growth that it did not finish
     * itself, unless the claim has no allocatedResources. */
    bool kubelet_misreports_growth;
    struct timer *timer;
    unsigned failures;
};

/* Reads it now and at each resync interval. False if memory ran out. */
bool own_node_follow(struct claims *claims);
void own_node_clear(struct own_node *own);

#endif
