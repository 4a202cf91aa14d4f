/* Running the tasks, and the actions that all of them use. */
#include "claims/attachments.h"
#include "claims/facts.h"
#include "claims/modify.h"
#include "claims/sharing.h"
#include "claims/sources.h"
#include "claims/unsupported.h"

#define FIRST_RETRY ORLOP_SECOND
#define LONGEST_RETRY (300 * ORLOP_SECOND)
/* After a conflict the watch brings the newer object, so this timer is only a safety net. */
#define FIRST_CONFLICT_RETRY (20 * ORLOP_MILLISECOND)
/* The longest backoff for causes that end with no event: a busy device, a store outage. */
#define LONGEST_POLL (5 * ORLOP_SECOND)

static void task_forget(struct task *task)
{
    free(TAKE(task->problem));
    free(TAKE(task->confirmed_version));
    free(TAKE(task->aim));
    lookup_clear(&task->lookup);
    task->failure = ORLOP_OK;
    task->failures = 0;
    task->due = 0;
    task->resize = (struct resize_memory){0};
    task->destroyed = false;
    task->deleting = false;
}

static void task_free(void *data)
{
    struct task *task = data;
    task_forget(task);
    timer_free(task->timer);
    free(task->namespace_name);
    free(task->name);
    free(task->uid);
    free(task->left_volume);
    free(task);
}

void tasks_clear(struct map *tasks)
{
    map_clear(tasks, task_free);
}

json_t *task_object(const struct task *task)
{
    const char *kind = task->tasks == &task->claims->attachment_tasks ? KIND_ATTACHMENT
                       : task->namespace_name                         ? KIND_CLAIM
                                                                      : KIND_VOLUME;
    return objects_get(task->claims->objects, kind, task->namespace_name, task->name);
}

static void claim_sync(struct task *task, json_t *claim)
{
    struct claims *claims = task->claims;
    json_auto_t *pv = claim_bound_volume(claims, claim);
    const struct volume *volume = pv_volume(claims, pv);
    uint64_t request = object_bytes(claim, CLAIM_REQUEST);
    if (request != task->failed_request) {
        free(TAKE(task->problem));
        task->failed_request = request;
        task->failures = 0;
        task->due = 0;
    }
    if (claim_awaits_provisioning(claims, claim)) {
        claim_provision(task, claim);
    } else if (volume && volume->record.phase == PHASE_READY && object_in_phase(claim, "Bound")) {
        if (pv_is_led_here(claims, pv))
            unsupported_warn_of_bound(claims, claim, pv);
        claim_resize(task, claim, pv, volume);
    }
}

/* In a cluster the controller manager knows who uses a claim. Here only the node does. It is a
 * task of its own, so that it never waits for a provisioning or a resize. */
static void protection_sync(struct task *task, json_t *claim)
{
    json_auto_t *pv = claim_bound_volume(task->claims, claim);
    const struct volume *volume = pv_volume(task->claims, pv);
    if (object_is_deleting(claim) && object_has_finalizer(claim, FINALIZER_CLAIM_PROTECTION) &&
        (!volume || !volume_has_users(volume)) && !task_is_held(task))
        task_set_finalizer(task, claim, FINALIZER_CLAIM_PROTECTION, false);
}

static void sync_object(struct task *task, json_t *object)
{
    const struct claims *claims = task->claims;
    if (task->tasks == &claims->volume_tasks)
        volume_sync(task, object);
    else if (task->tasks == &claims->attachment_tasks)
        attachment_sync(task, object);
    else if (task->tasks == &claims->protection_tasks)
        protection_sync(task, object);
    else if (task->tasks == &claims->modify_tasks)
        modify_sync(task, object);
    else
        claim_sync(task, object);
}

static void run(void *data)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    if (task->busy || claims->runtime->stopping)
        return;
    task->waiting = false;
    if (claims_synced(claims)) {
        json_auto_t *object = task_object(task);
        if (!text_equal(task->uid, object_uid(object))) {
            task_forget(task);
            text_replace(&task->uid, object_uid(object));
        }
        if (object)
            sync_object(task, object);
        else if (task->tasks == &claims->volume_tasks)
            volume_sync_absent(task);
    }
    if (!task->busy && !task->waiting)
        task_free(map_remove(task->tasks, object_key(task->namespace_name, task->name).text));
    claims->changed(claims->data);
}

static struct task *wake(struct claims *claims, struct map *tasks, const char *namespace_name,
                         const char *name)
{
    struct object_key key = object_key(namespace_name, name);
    struct task *task = map_get(tasks, key.text);
    if (!task) {
        task = calloc(1, sizeof(*task));
        if (!task)
            return NULL;
        task->claims = claims;
        task->tasks = tasks;
        task->timer = timer_new(claims->runtime->loop, run, task);
        if (!task->timer || !text_replace(&task->namespace_name, namespace_name) ||
            !text_replace(&task->name, name) || !map_put(tasks, key.text, task)) {
            task_free(task);
            return NULL;
        }
    }
    timer_set(task->timer, 0);
    return task;
}

struct task *claims_wake_claim(struct claims *claims, const char *namespace_name, const char *name)
{
    if (!namespace_name || !name)
        return NULL;
    /* Only a claim that is being deleted needs a protection task. Searching saves parsing. */
    const char *text = objects_text(claims->objects, KIND_CLAIM, namespace_name, name);
    if (!claims->shared && text && strstr(text, "deletionTimestamp"))
        wake(claims, &claims->protection_tasks, namespace_name, name);
    if (claims->shared && text && strstr(text, "olumeAttributesClassName"))
        wake(claims, &claims->modify_tasks, namespace_name, name);
    return wake(claims, &claims->claim_tasks, namespace_name, name);
}

struct task *claims_wake_volume(struct claims *claims, const char *name)
{
    return name ? wake(claims, &claims->volume_tasks, NULL, name) : NULL;
}

struct task *claims_wake_attachment(struct claims *claims, const char *name)
{
    return name ? wake(claims, &claims->attachment_tasks, NULL, name) : NULL;
}

void task_hurry(struct task *task)
{
    task->due = 0;
    timer_set(task->timer, 0);
}

static void task_retry(struct task *task)
{
    if (!task || !task->problem)
        return;
    task->retrying = true;
    task->resize_due = 0;
    task_hurry(task);
}

void claims_retry(struct claims *claims, const char *namespace_name, const char *name)
{
    json_auto_t *claim =
        namespace_name ? objects_get(claims->objects, KIND_CLAIM, namespace_name, name) : NULL;
    json_auto_t *pv = namespace_name ? claim_bound_volume(claims, claim)
                                     : objects_get(claims->objects, KIND_VOLUME, NULL, name);
    struct volume *volume = pv_volume(claims, pv);
    task_retry(map_get(&claims->claim_tasks, object_key(namespace_name, name).text));
    task_retry(map_get(&claims->volume_tasks, object_key(NULL, object_name(pv)).text));
    if (volume)
        node_retry(volume);
}

void tasks_hurry(struct map *tasks)
{
    struct task *task = NULL;
    map_foreach (tasks, task)
        task_hurry(task);
}

bool task_is_held(struct task *task)
{
    int64_t left = task->due - clock_monotonic();
    if (left > 0) {
        task->waiting = true;
        timer_within(task->timer, left);
    }
    return left > 0;
}

bool task_turns_to(struct task *task, const char *aim)
{
    return !text_equal(task->aim, aim) && text_replace(&task->aim, aim);
}

static int64_t delay_after(orlop_status status, unsigned failures)
{
    switch (status) {
    case ORLOP_CONFLICT:
        return backoff_delay(failures, FIRST_CONFLICT_RETRY, LONGEST_POLL);
    case ORLOP_IN_USE:
    case ORLOP_TRANSIENT:
        return backoff_delay(failures, FIRST_RETRY, LONGEST_POLL);
    case ORLOP_INFEASIBLE:
        return failures == 1 ? FIRST_RETRY : LONGEST_RETRY;
    default:
        return backoff_delay(failures, FIRST_RETRY, LONGEST_RETRY);
    }
}

void task_finish(struct task *task, orlop_status status, const char *message)
{
    task->busy = false;
    task->retrying = false;
    task->failure = status;
    timer_set(task->timer, 0);
    if (status == ORLOP_OK) {
        free(TAKE(task->problem));
        task->failures = 0;
        task->due = 0;
        return;
    }
    task->failures++;
    task->due = clock_monotonic() + delay_after(status, task->failures);
    task->conflicted = status == ORLOP_CONFLICT;
    task->was_in_use = status == ORLOP_IN_USE;
    if (status != ORLOP_CONFLICT && status != ORLOP_CANCELLED)
        text_replace(&task->problem, message);
}

void task_finish_warning(struct task *task, orlop_status status, const char *reason,
                         const char *message)
{
    json_auto_t *object =
        status == ORLOP_OK || status == ORLOP_CANCELLED || status == ORLOP_CONFLICT
            ? NULL
            : task_object(task);
    if (object)
        recorder_note(task->claims->recorder, object, ORLOP_EVENT_WARNING, reason, "%s", message);
    task_finish(task, status, message);
}

void task_finish_request(void *data, const struct reply *reply)
{
    struct task *task = data;
    /* Treat "not found" as a conflict: the watch is about to report the deletion. */
    orlop_status status = reply->status == ORLOP_NOT_FOUND ? ORLOP_CONFLICT : reply->status;
    if (status != ORLOP_OK && status != ORLOP_CONFLICT && !task->claims->runtime->stopping &&
        !text_equal(task->problem, reply->message))
        log_write(&task->claims->runtime->log, ORLOP_LOG_WARNING, "claims", "%s: %s",
                  object_key(task->namespace_name, task->name).text, reply->message);
    task_finish(task, status, reply->message);
}

void task_finish_sent(void *data, const struct reply *reply)
{
    if (reply->status == ORLOP_OK)
        task_finish(data, ORLOP_CONFLICT, "");
    else
        task_finish_request(data, reply);
}

void task_request(struct task *task, const struct store_request *request, objects_done_fn *done)
{
    struct error error;
    task->busy = true;
    orlop_status status = objects_request(task->claims->objects, request,
                                          done ? done : task_finish_request, task, &error);
    if (status != ORLOP_OK)
        task_finish(task, status, error.text);
    task->waiting = true;
}

void task_get(struct task *task, const char *kind, const char *namespace_name, const char *name,
              objects_done_fn *done)
{
    const struct store_request request = {
        .verb = ORLOP_VERB_GET, .kind = kind, .namespace_name = namespace_name, .name = name};
    task_request(task, &request, done);
}

void task_patch(struct task *task, json_t *object, uint32_t flags, json_t *patch,
                objects_done_fn *done)
{
    const struct store_request request = {.verb = ORLOP_VERB_PATCH,
                                          .flags = flags,
                                          .kind = json_text_at(object, "kind"),
                                          .namespace_name = object_namespace(object),
                                          .name = object_name(object),
                                          .body = patch};
    /* Without its guard the patch is not sent at all. */
    bool guarded =
        json_put_at(patch, "metadata.resourceVersion", json_string(object_version(object)));
    task_request(task, guarded ? &request : &(struct store_request){0}, done);
    json_decref(patch);
}

void task_set_finalizer(struct task *task, json_t *object, const char *finalizer, bool present)
{
    task_patch(task, object, 0, object_finalizer_patch(object, finalizer, present), NULL);
}

void task_started(struct task *task, orlop_status status, const struct error *error,
                  node_done_fn *done)
{
    task->busy = true;
    task->waiting = true;
    if (status != ORLOP_OK)
        done(task, status, error->text, NULL);
}
