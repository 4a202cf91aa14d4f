#include "claims/resize_plan.h"

bool resize_failure_is_infeasible(orlop_status status)
{
    return status == ORLOP_INFEASIBLE || status == ORLOP_NO_SPACE || status == ORLOP_UNSUPPORTED ||
           status == ORLOP_INVALID || status == ORLOP_NOT_FOUND;
}

bool resize_failure_is_definite(orlop_status status)
{
    return status != ORLOP_OK && status != ORLOP_TRANSIENT && status != ORLOP_UNCERTAIN &&
           status != ORLOP_CANCELLED;
}

bool resize_needs_node(const struct resize_view *view)
{
    return view->has_node_phase && !(view->mounted && view->filesystem_fits);
}

static struct resize_plan plan(enum resize_step step, uint64_t target)
{
    return (struct resize_plan){step, target};
}

/* Storage that has grown never shrinks, so no target lies below what the volume has reported. */
static uint64_t fresh_target(const struct resize_view *view)
{
    return MAX(view->requested, view->volume_capacity);
}

static struct resize_plan controller_phase(const struct resize_view *view, orlop_status failure)
{
    uint64_t target = view->allocated;
    if (view->storage >= target) {
        if (view->volume_capacity < target)
            return plan(RESIZE_RECORD_CAPACITY, target);
        return plan(resize_needs_node(view) ? RESIZE_MARK_NODE_PENDING : RESIZE_MARK_FINISHED,
                    target);
    }
    /* Keep the target after an uncertain failure, since the storage may have grown to it. */
    bool free_to_change =
        resize_failure_is_definite(failure) ||
        (view->status == RESIZE_CONTROLLER_INFEASIBLE && failure != ORLOP_UNCERTAIN);
    if (free_to_change && fresh_target(view) != target)
        return plan(RESIZE_MARK_STARTED, fresh_target(view));
    if (failure == ORLOP_IN_USE && view->mounted)
        return plan(RESIZE_REST, target);
    return plan(RESIZE_EXPAND_STORAGE, target);
}

static struct resize_plan node_phase(const struct resize_view *view, orlop_status failure)
{
    uint64_t target = view->allocated;
    bool done = view->storage >= target && view->filesystem_fits;
    if (done)
        return plan(RESIZE_MARK_FINISHED, target);
    bool can_grow = view->mounted && !view->in_use_mark && view->status != RESIZE_NODE_INFEASIBLE;
    /* If the node phase is stuck, start on a larger request now: one mount then serves both. */
    bool stuck = !can_grow || resize_failure_is_definite(failure);
    if (stuck && view->requested > target)
        return plan(RESIZE_MARK_STARTED, view->requested);
    /* An inferred status cannot show that the node phase has started, so do not record that. */
    if (can_grow)
        return plan(view->status == RESIZE_NODE_PENDING && !view->inferred
                        ? RESIZE_MARK_NODE_STARTED
                        : RESIZE_GROW_FILESYSTEM,
                    target);
    if (view->status == RESIZE_NODE_INFEASIBLE)
        return plan(RESIZE_REST, target);
    if (view->mounted && (view->status != RESIZE_NODE_PENDING || !view->has_node_error))
        return plan(RESIZE_MARK_NODE_REFUSED, target);
    return plan(view->status == RESIZE_NODE_PENDING ? RESIZE_REST : RESIZE_MARK_NODE_PENDING,
                target);
}

struct resize_plan resize_plan(const struct resize_view *view)
{
    if (view->status == RESIZE_IDLE || view->allocated == 0) {
        /* The second case is a retained volume whose last claim left before the node phase. */
        bool wanted = view->requested > view->capacity ||
                      (view->was_expanded && view->volume_capacity > view->capacity);
        return plan(wanted ? RESIZE_MARK_STARTED : RESIZE_REST, fresh_target(view));
    }
    bool on_node = view->status >= RESIZE_NODE_PENDING;
    const struct resize_memory *memory = &view->memory;
    orlop_status failure = memory->target == view->allocated && memory->on_node == on_node
                               ? memory->failure
                               : ORLOP_OK;
    if (resize_failure_is_definite(failure) && !memory->reported)
        return plan(RESIZE_MARK_FAILED, view->allocated);
    return on_node ? node_phase(view, failure) : controller_phase(view, failure);
}
