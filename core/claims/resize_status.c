#include "claims/resize_status.h"

#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define ANNOTATION_RESIZER "volume.kubernetes.io/storage-resizer"
#define ANNOTATION_NO_NODE_PHASE "volume.kubernetes.io/node-expansion-not-required"
#define PENDING_MESSAGE                                                                            \
    "Waiting for user to (re-)start a pod to finish file system resize of volume on node."

static const char *const status_names[] = {
    [RESIZE_IDLE] = NULL,
    [RESIZE_CONTROLLER_IN_PROGRESS] = "ControllerResizeInProgress",
    [RESIZE_CONTROLLER_INFEASIBLE] = "ControllerResizeInfeasible",
    [RESIZE_NODE_PENDING] = "NodeResizePending",
    [RESIZE_NODE_IN_PROGRESS] = "NodeResizeInProgress",
    [RESIZE_NODE_INFEASIBLE] = "NodeResizeInfeasible",
};

/* With RecoverVolumeExpansionFailure off, an API server keeps only the conditions. It also lets no
 * request be lowered, so the target is the request until the PersistentVolume has taken that. */
static void infer_status(struct resize_view *view, json_t *claim)
{
    if (object_condition(claim, CONDITION_PENDING) || view->has_node_error) {
        view->status = RESIZE_NODE_PENDING;
        view->allocated = MAX(view->volume_capacity, view->capacity);
    } else if (object_condition(claim, CONDITION_RESIZING) ||
               object_condition(claim, CONDITION_CONTROLLER_ERROR)) {
        view->status = RESIZE_CONTROLLER_IN_PROGRESS;
        view->allocated = MAX(view->requested, MAX(view->volume_capacity, view->capacity));
    }
    view->inferred = view->status != RESIZE_IDLE;
}

struct resize_view resize_view_of(json_t *claim, json_t *pv, const struct volume *volume)
{
    struct resize_view view = {.requested = object_bytes(claim, CLAIM_REQUEST),
                               .capacity = object_bytes(claim, CLAIM_CAPACITY),
                               .allocated = object_bytes(claim, CLAIM_ALLOCATED),
                               .has_node_error = object_condition(claim, CONDITION_NODE_ERROR),
                               .volume_capacity = object_bytes(pv, VOLUME_CAPACITY),
                               .was_expanded = object_annotation(pv, ANNOTATION_PRE_RESIZE),
                               .storage = volume->record.bytes,
                               .has_node_phase = volume_has_node_phase(volume),
                               .filesystem_fits = !volume_growth_pending(volume),
                               .mounted = volume_is_wanted(volume),
                               .in_use_mark = volume->in_use_mark};
    for (size_t i = 0; i < ARRAY_SIZE(status_names); i++) {
        if (text_equal(status_names[i], json_text_at(claim, CLAIM_RESIZE_STATUS)))
            view.status = (enum resize_status)i;
    }
    if (view.status == RESIZE_IDLE)
        infer_status(&view, claim);
    return view;
}

uint32_t resize_aim(struct resize_memory *memory, const struct resize_plan *plan)
{
    bool on_node = plan->step == RESIZE_GROW_FILESYSTEM;
    if (memory->target != plan->target || memory->on_node != on_node)
        *memory = (struct resize_memory){.target = plan->target, .on_node = on_node};
    /* The node phase expands the storage too, in case a crash lost the record of its growth. */
    return ORLOP_GROW_STORAGE | (on_node ? ORLOP_GROW_FILESYSTEM : 0U);
}

orlop_status resize_remember(struct resize_memory *memory, orlop_status status,
                             const struct volume *volume, uint64_t requested)
{
    /* Not remembered as failures: the plan sees "in use" and "not mounted" in the volume itself. */
    if (memory->on_node && volume && (volume->in_use_mark || !volume_is_wanted(volume)))
        status = ORLOP_OK;
    /* As the kubelet does, stop pursuing a target that keeps failing and is no longer asked for. */
    if (memory->on_node && status == ORLOP_FINAL && memory->failure == ORLOP_FINAL &&
        requested != memory->target)
        status = ORLOP_INFEASIBLE;
    memory->reported &= memory->failure == status;
    memory->failure = status;
    return status;
}

static bool is_about_resizing(const char *type)
{
    return text_equal(type, CONDITION_RESIZING) || text_equal(type, CONDITION_PENDING) ||
           text_equal(type, CONDITION_CONTROLLER_ERROR) || text_equal(type, CONDITION_NODE_ERROR);
}

struct mark {
    enum resize_status status;
    /* The condition to set, or NULL. */
    const char *condition;
    const char *message;
    /* Whether the other conditions about resizing stay; `ended` goes even so. */
    bool keeps;
    const char *ended;
};

static json_t *build_conditions(json_t *claim, const struct mark *mark, int64_t now)
{
    json_t *present = object_condition(claim, text_or(mark->condition, ""));
    struct timestamp_text time = timestamp_format(now);
    json_auto_t *added = json_pack(
        "{s:s?, s:s, s:s, s:s*}", "type", mark->condition, "status", "True", "lastTransitionTime",
        text_or(json_text_of(present, "lastTransitionTime"), time.text), "message", mark->message);
    json_t *before = json_at(claim, "status.conditions");
    json_auto_t *after = json_array();
    int failed = 0;
    for (size_t i = 0; i < json_array_size(before); i++) {
        json_t *condition = json_array_get(before, i);
        const char *type = json_text_of(condition, "type");
        if (condition == present)
            failed |= json_array_append(after, added);
        else if (!is_about_resizing(type) || (mark->keeps && !text_equal(type, mark->ended)))
            failed |= json_array_append(after, condition);
    }
    if (mark->condition && !present)
        failed |= json_array_append(after, added);
    if (failed || !after)
        return NULL;
    return json_array_size(after) ? json_incref(after) : json_null();
}

static struct mark failure_mark(const struct resize_view *view, const char *message)
{
    bool infeasible = resize_failure_is_infeasible(view->memory.failure);
    if (view->memory.on_node)
        return (struct mark){infeasible ? RESIZE_NODE_INFEASIBLE : view->status,
                             CONDITION_NODE_ERROR, message, true};
    return (struct mark){infeasible ? RESIZE_CONTROLLER_INFEASIBLE : view->status,
                         CONDITION_CONTROLLER_ERROR, message, true};
}

static struct mark mark_for(const struct resize_view *view, enum resize_step step,
                            const char *message)
{
    switch (step) {
    case RESIZE_MARK_STARTED:
        return (struct mark){RESIZE_CONTROLLER_IN_PROGRESS, CONDITION_RESIZING};
    case RESIZE_MARK_FAILED:
        return failure_mark(view, message);
    case RESIZE_MARK_NODE_PENDING:
        return (struct mark){RESIZE_NODE_PENDING, CONDITION_PENDING, PENDING_MESSAGE, true,
                             CONDITION_CONTROLLER_ERROR};
    case RESIZE_MARK_NODE_STARTED:
        return (struct mark){RESIZE_NODE_IN_PROGRESS, .keeps = true, .ended = CONDITION_NODE_ERROR};
    case RESIZE_MARK_NODE_REFUSED:
        return (struct mark){RESIZE_NODE_PENDING, CONDITION_NODE_ERROR, message, true};
    default:
        return (struct mark){RESIZE_IDLE};
    }
}

json_t *resize_status_patch(json_t *claim, const struct resize_view *view,
                            const struct resize_plan *plan, const struct resize_note *note)
{
    struct error message;
    error_set(&message, "failed to expand pvc with %s", text_or(note->message, "no known cause"));
    const struct mark mark = mark_for(view, plan->step, message.text);
    bool others_remain = json_object_size(json_at(claim, "status.allocatedResourceStatuses")) > 1;
    bool records = plan->step == RESIZE_MARK_STARTED ? !note->conditions_only : !view->inferred;
    json_t *statuses = (records && mark.status != RESIZE_IDLE) || others_remain
                           ? json_pack("{s:s?}", "storage", status_names[mark.status])
                           : json_null();
    json_auto_t *patch =
        json_pack("{s:{s:o, s:o}}", "status", "allocatedResourceStatuses", statuses, "conditions",
                  build_conditions(claim, &mark, note->now));
    struct quantity_text target = quantity_format((int64_t)plan->target);
    bool complete = patch;
    if (plan->step == RESIZE_MARK_STARTED)
        complete = (!records || json_put_at(patch, CLAIM_ALLOCATED, json_string(target.text))) &&
                   json_put_at(patch, "metadata.annotations",
                               json_pack("{s:s, s:n}", ANNOTATION_RESIZER, note->driver_name,
                                         ANNOTATION_NO_NODE_PHASE));
    if (plan->step == RESIZE_MARK_FINISHED)
        complete = json_put_at(patch, CLAIM_CAPACITY, json_string(target.text)) &&
                   (view->has_node_phase ||
                    json_put_at(patch, "metadata.annotations",
                                json_pack("{s:s}", ANNOTATION_NO_NODE_PHASE, "true")));
    /* A quota counts the larger of request and allocation, so an allocation above it must stay. */
    if (plan->step == RESIZE_MARK_FINISHED && note->clears_allocation &&
        view->requested >= plan->target)
        complete = complete && json_put_at(patch, "status.allocatedResources", json_null());
    return complete ? json_incref(patch) : NULL;
}

json_t *resize_capacity_patch(const struct resize_view *view, const struct resize_plan *plan)
{
    /* Exactly the target, whatever the backend rounded it to: the kubelet finishes with the
     * allocated size, and would never catch up with a larger one. */
    json_auto_t *patch = json_object();
    bool complete = json_put_at(patch, VOLUME_CAPACITY,
                                json_string(quantity_format((int64_t)plan->target).text)) &&
                    (!resize_needs_node(view) || view->was_expanded ||
                     json_put_at(patch, "metadata.annotations",
                                 json_pack("{s:s}", ANNOTATION_PRE_RESIZE,
                                           quantity_format((int64_t)view->capacity).text)));
    return complete ? json_incref(patch) : NULL;
}
