/* Expansion as the objects show it: reading it from them, and the patches that record it. Pure. */
#ifndef CLAIMS_RESIZE_STATUS_H
#define CLAIMS_RESIZE_STATUS_H

#include "claims/resize_plan.h"
#include "node/volume.h"
#include "support/kube/object.h"

#define CONDITION_RESIZING "Resizing"
#define CONDITION_PENDING "FileSystemResizePending"
#define CONDITION_CONTROLLER_ERROR "ControllerResizeError"
#define CONDITION_NODE_ERROR "NodeResizeError"

/* Fills in every field but `memory`. */
struct resize_view resize_view_of(json_t *claim, json_t *pv, const struct volume *volume);

/* Before asking the node to carry out the plan: returns the ORLOP_GROW_* phases to ask for. */
uint32_t resize_aim(struct resize_memory *memory, const struct resize_plan *plan);
/* After its answer, for which `volume` may be NULL: returns the status as it is remembered. */
orlop_status resize_remember(struct resize_memory *memory, orlop_status status,
                             const struct volume *volume, uint64_t requested);

struct resize_note {
    const char *driver_name;
    /* The failure, for the steps that record one. */
    const char *message;
    /* Since the Unix epoch. */
    int64_t now;
    /* The store is known to drop allocatedResources and their statuses. */
    bool conditions_only;
    /* A growth that has finished is to leave no allocatedResources. */
    bool clears_allocation;
};

/* New merge patches: of the claim's status for a RESIZE_MARK_* step, and of the PersistentVolume
 * for RESIZE_RECORD_CAPACITY. Conditions that are not about resizing stay as they are. */
json_t *resize_status_patch(json_t *claim, const struct resize_view *view,
                            const struct resize_plan *plan, const struct resize_note *note);
json_t *resize_capacity_patch(const struct resize_view *view, const struct resize_plan *plan);

#endif
