/* The next step of a claim's expansion, as a function of the present state. Pure. */
#ifndef CLAIMS_RESIZE_PLAN_H
#define CLAIMS_RESIZE_PLAN_H

#include "base/error.h"

/* A claim's allocatedResourceStatuses. */
enum resize_status {
    RESIZE_IDLE,
    RESIZE_CONTROLLER_IN_PROGRESS,
    RESIZE_CONTROLLER_INFEASIBLE,
    RESIZE_NODE_PENDING,
    RESIZE_NODE_IN_PROGRESS,
    RESIZE_NODE_INFEASIBLE
};

/* What is known of the last failure, and lost at a restart. */
struct resize_memory {
    /* ORLOP_OK if the last attempt at `target` did not fail. */
    orlop_status failure;
    uint64_t target;
    bool on_node;
    /* The claim's status shows it. */
    bool reported;
};

struct resize_view {
    uint64_t requested;
    uint64_t capacity;
    uint64_t allocated;
    enum resize_status status;
    /* The store drops `allocated` and `status`, so they were inferred from the conditions. */
    bool inferred;
    bool has_node_error;
    /* The PersistentVolume's capacity, and whether it has the pre-resize annotation. */
    uint64_t volume_capacity;
    bool was_expanded;

    /* The real size. */
    uint64_t storage;
    bool has_node_phase;
    bool filesystem_fits;
    bool mounted;
    bool in_use_mark;
    struct resize_memory memory;
};

enum resize_step {
    RESIZE_REST,
    /* These write the claim's status. */
    RESIZE_MARK_STARTED,
    RESIZE_MARK_FAILED,
    RESIZE_MARK_NODE_PENDING,
    RESIZE_MARK_NODE_STARTED,
    RESIZE_MARK_NODE_REFUSED,
    RESIZE_MARK_FINISHED,
    /* This writes the PersistentVolume. */
    RESIZE_RECORD_CAPACITY,
    /* These ask the node. */
    RESIZE_EXPAND_STORAGE,
    RESIZE_GROW_FILESYSTEM
};

struct resize_plan {
    enum resize_step step;
    uint64_t target;
};

struct resize_plan resize_plan(const struct resize_view *view);

/* Once the storage has grown: whether anything is left to do. A mounted filesystem follows its
 * storage unasked, and has often done so already. */
bool resize_needs_node(const struct resize_view *view);

/* The same target can never succeed, as things stand. */
bool resize_failure_is_infeasible(orlop_status status);
/* It is certain that nothing happened, so another target may be chosen. */
bool resize_failure_is_definite(orlop_status status);

#endif
