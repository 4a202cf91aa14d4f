/* Carrying out the steps of a claim's expansion. */
#include "claims/facts.h"
#include "claims/resize_status.h"
#include "claims/sharing.h"
#include "support/kube/quantity.h"

#define FAILED "VolumeResizeFailed"
/* How long to wait for a mounted filesystem to grow by itself, which saves three object writes. */
#define FILESYSTEM_PATIENCE (250 * ORLOP_MILLISECOND)
/* An API server may be upgraded, or have its feature gates changed. */
#define ALLOCATIONS_RETRY (600 * ORLOP_SECOND)

/* Records the step's event. Called once the status is stored, so a conflict leaves no event. */
static void announce(struct task *task, json_t *claim)
{
    struct recorder *recorder = task->claims->recorder;
    struct quantity_text size = quantity_format((int64_t)task->resize_target);
    json_auto_t *pv = claim_bound_volume(task->claims, claim);
    const struct volume *volume = pv_volume(task->claims, pv);
    if (!volume)
        return;
    switch (task->resize_step) {
    case RESIZE_MARK_STARTED:
        recorder_note(recorder, claim, 0, "Resizing", "Growing the volume %s to %s",
                      object_name(pv), size.text);
        break;
    case RESIZE_MARK_NODE_PENDING:
        recorder_note(recorder, claim, 0, "FileSystemResizeRequired",
                      "The storage has %s; the filesystem follows %s", size.text,
                      volume_is_wanted(volume) ? "now" : "at the next mount");
        break;
    case RESIZE_MARK_NODE_REFUSED:
        recorder_note(recorder, claim, ORLOP_EVENT_WARNING, "FileSystemResizeFailed", "%s",
                      text_or(volume->growing.message, "it cannot grow while it is mounted"));
        break;
    case RESIZE_MARK_FINISHED:
        recorder_note_end(recorder, claim, 0, FAILED ",FileSystemResizeFailed",
                          volume_has_node_phase(volume) ? "FileSystemResizeSuccessful"
                                                        : "VolumeResizeSuccessful",
                          "The volume has grown to %s", size.text);
        break;
    default:
        break;
    }
}

static bool drops_allocations(const struct claims *claims)
{
    return clock_monotonic() < claims->no_allocations_until;
}

static void on_marked(void *data, const struct reply *reply)
{
    struct task *task = data;
    if (reply->status == ORLOP_OK && task->resize_step == RESIZE_MARK_FAILED) {
        /* Not task_finish(): keep the failure, and the backoff that it started. */
        task->resize.reported = true;
        task->busy = false;
        task->due = task->resize_due;
        timer_set(task->timer, 0);
        return;
    }
    if (reply->status == ORLOP_OK && task->resize_step == RESIZE_MARK_STARTED &&
        !json_at(reply->body, CLAIM_RESIZE_STATUS) && !drops_allocations(task->claims))
        task->claims->no_allocations_until = clock_monotonic() + ALLOCATIONS_RETRY;
    if (reply->status == ORLOP_OK) {
        task->resize = (struct resize_memory){0};
        announce(task, reply->body);
    }
    task_finish_request(task, reply);
}

static void on_grown(void *data, orlop_status status, const char *message,
                     const struct volume *volume)
{
    struct task *task = data;
    json_auto_t *claim = task_object(task);
    task->resize.reported &= text_equal(task->problem, message);
    status = resize_remember(&task->resize, status, volume, object_bytes(claim, CLAIM_REQUEST));
    task_finish_warning(task, status, FAILED, message);
    task->resize_due = task->due;
    task->filesystem_due = clock_monotonic() + FILESYSTEM_PATIENCE;
    if (resize_failure_is_definite(status) && !task->resize.reported)
        task->due = 0;
}

static void ask_node(struct task *task, const struct volume *volume, const struct resize_plan *plan)
{
    uint32_t phases = resize_aim(&task->resize, plan);
    struct error error;
    task_started(task,
                 node_grow(task->claims->node, volume->record.id, plan->target, phases, on_grown,
                           task, &error),
                 &error, on_grown);
}

/* The node wakes the task when the filesystem has grown, or has failed to. */
static bool awaits_filesystem(struct task *task, const struct resize_view *view,
                              const struct volume *volume)
{
    int64_t left = task->filesystem_due - clock_monotonic();
    if (left <= 0 || !view->mounted || !resize_needs_node(view) || view->in_use_mark ||
        volume->growing.message)
        return false;
    task->waiting = true;
    timer_within(task->timer, left);
    return true;
}

/* Of a shared volume, the leader grows the storage, and the node that holds it the filesystem. */
static bool is_own_step(const struct claims *claims, json_t *pv, const struct volume *volume,
                        const struct resize_view *view, enum resize_step step)
{
    if (!pv_lead(claims, pv))
        return true;
    bool on_node = view->status >= RESIZE_NODE_PENDING && step != RESIZE_MARK_STARTED;
    return on_node ? view->mounted && !volume->held_elsewhere : pv_is_led_here(claims, pv);
}

void claim_resize(struct task *task, json_t *claim, json_t *pv, const struct volume *volume)
{
    struct resize_view view = resize_view_of(claim, pv, volume);
    view.memory = task->resize;
    const struct resize_plan plan = resize_plan(&view);
    if (plan.step == RESIZE_REST || !is_own_step(task->claims, pv, volume, &view, plan.step)) {
        /* Keep the task: if it forgot an in-use refusal, it would ask the node again. */
        task->waiting = view.status != RESIZE_IDLE && task->resize.failure != ORLOP_OK;
        return;
    }
    /* A failure holds back only the step that failed. */
    if (plan.step != task->resize_step && task->resize_step != RESIZE_MARK_FAILED)
        task->due = 0;
    bool overtaken = task->resize_step == RESIZE_MARK_FAILED && plan.step != RESIZE_MARK_FAILED &&
                     plan.step != RESIZE_EXPAND_STORAGE && plan.step != RESIZE_GROW_FILESYSTEM;
    if ((!overtaken && task_is_held(task)) ||
        (plan.step == RESIZE_RECORD_CAPACITY && awaits_filesystem(task, &view, volume)))
        return;

    task->resize_step = plan.step;
    task->resize_target = plan.target;
    /* Intermediate steps need no sync: after a power cut they follow from request and record. */
    bool ends = plan.step == RESIZE_MARK_FINISHED || plan.step == RESIZE_MARK_FAILED ||
                plan.step == RESIZE_MARK_NODE_REFUSED;
    uint32_t flags = view.mounted && !ends ? STORE_WRITE_PROGRESS : 0;
    if (plan.step == RESIZE_EXPAND_STORAGE || plan.step == RESIZE_GROW_FILESYSTEM) {
        ask_node(task, volume, &plan);
    } else if (plan.step == RESIZE_RECORD_CAPACITY) {
        task_patch(task, pv, flags, resize_capacity_patch(&view, &plan), NULL);
    } else {
        const struct claims *claims = task->claims;
        const struct resize_note note = {
            .driver_name = claims->runtime->driver_name,
            .message = plan.step == RESIZE_MARK_FAILED ? task->problem : volume->growing.message,
            .now = clock_wall(),
            .conditions_only = drops_allocations(claims) && !json_at(claim, CLAIM_ALLOCATED),
            .clears_allocation = claims->own_node.kubelet_misreports_growth};
        task_patch(task, claim, flags | ORLOP_OBJECT_STATUS,
                   resize_status_patch(claim, &view, &plan, &note), on_marked);
    }
}
