#include "claims/modify.h"

#include "claims/facts.h"
#include "claims/sharing.h"
#include "node/control.h"

#define CURRENT_CLASS "status.currentVolumeAttributesClassName"
#define TARGET_CLASS "status.modifyVolumeStatus.targetVolumeAttributesClassName"
#define MODIFY_STATE "status.modifyVolumeStatus.status"
#define CONDITION_MODIFYING "ModifyingVolume"
#define CONDITION_MODIFY_ERROR "ModifyVolumeError"

bool modify_is_served(const struct claims *claims, const char *pool)
{
    const struct instance *instance = map_get(&claims->node->registry->instances, pool);
    return claims->shared && instance && instance->plugin && instance->plugin->volume.modify;
}

/* One attempt to apply a class. */
struct attempt {
    struct task *task;
    char *class_name;
    char *volume;
    /* For a new volume; otherwise the claim's status tells of the attempt. */
    node_done_fn *done;
    /* The outcome, while the status is being written. */
    orlop_status status;
    struct error error;
};

static void finish(struct attempt *attempt, orlop_status status, const char *message)
{
    struct task *task = attempt->task;
    const struct volume *volume = node_volume(task->claims->node, attempt->volume);
    if (attempt->done)
        attempt->done(task, volume || status ? status : ORLOP_TRANSIENT, message, volume);
    else
        task_finish_warning(task, status, "VolumeModifyFailed", message);
    free(attempt->class_name);
    free(attempt->volume);
    free(attempt);
}

static void request(struct attempt *attempt, const struct store_request *asked,
                    objects_done_fn *done)
{
    struct error error;
    if (objects_request(attempt->task->claims->objects, asked, done, attempt, &error) != ORLOP_OK)
        finish(attempt, ORLOP_TRANSIENT, error.text);
}

static json_t *new_condition(json_t *claim, const char *type, const char *message)
{
    const char *since = json_text_of(object_condition(claim, type), "lastTransitionTime");
    return json_pack("{s:s, s:s, s:s, s:s*}", "type", type, "status", "True", "lastTransitionTime",
                     text_or(since, timestamp_format(clock_wall()).text), "message", message);
}

/* `state` is NULL once the class is applied. */
static json_t *status_patch(json_t *claim, const char *class_name, const char *state,
                            const char *problem)
{
    json_auto_t *conditions = json_array();
    json_t *before = json_at(claim, "status.conditions");
    int failed = 0;
    for (size_t i = 0; i < json_array_size(before); i++) {
        const char *type = json_text_of(json_array_get(before, i), "type");
        if (!text_equal(type, CONDITION_MODIFYING) && !text_equal(type, CONDITION_MODIFY_ERROR))
            failed |= json_array_append(conditions, json_array_get(before, i));
    }
    if (state && !text_equal(state, "Pending"))
        failed |=
            json_array_append_new(conditions, new_condition(claim, CONDITION_MODIFYING, NULL));
    if (problem)
        failed |= json_array_append_new(conditions,
                                        new_condition(claim, CONDITION_MODIFY_ERROR, problem));
    json_auto_t *patch = object_guarded_patch(claim);
    bool whole =
        !failed && json_put_at(patch, "status.conditions",
                               json_array_size(conditions) ? json_incref(conditions) : json_null());
    if (state)
        whole = whole && json_put_at(patch, TARGET_CLASS, json_string(class_name)) &&
                json_put_at(patch, MODIFY_STATE, json_string(state));
    else
        whole = whole && json_put_at(patch, "status.modifyVolumeStatus", json_null()) &&
                json_put_at(patch, CURRENT_CLASS, json_string(class_name));
    return whole ? TAKE(patch) : NULL;
}

static void mark(struct attempt *attempt, const char *state, const char *problem,
                 objects_done_fn *done)
{
    const struct task *task = attempt->task;
    json_auto_t *claim = task_object(task);
    json_auto_t *patch = status_patch(claim, attempt->class_name, state, problem);
    const char *shown = json_text_of(object_condition(claim, CONDITION_MODIFY_ERROR), "message");
    if (state && text_equal(json_text_at(claim, MODIFY_STATE), state) &&
        text_equal(json_text_at(claim, TARGET_CLASS), attempt->class_name) &&
        (!problem || text_equal(problem, shown)))
        done(attempt, &(struct reply){.status = ORLOP_OK, .body = claim});
    else
        request(attempt,
                &(struct store_request){.verb = ORLOP_VERB_PATCH,
                                        .flags = ORLOP_OBJECT_STATUS,
                                        .kind = KIND_CLAIM,
                                        .namespace_name = task->namespace_name,
                                        .name = task->name,
                                        .body = patch},
                done);
}

static void on_failure_marked(void *data, UNUSED const struct reply *reply)
{
    struct attempt *attempt = data;
    finish(attempt, attempt->status, attempt->error.text);
}

static void give_up(struct attempt *attempt, const char *state, orlop_status status,
                    const char *message)
{
    attempt->status = fail(&attempt->error, status, "the VolumeAttributesClass %s: %s",
                           attempt->class_name, message);
    if (attempt->done)
        finish(attempt, status, attempt->error.text);
    else
        mark(attempt, state, text_equal(state, "Pending") ? NULL : attempt->error.text,
             on_failure_marked);
}

static void on_end_marked(void *data, const struct reply *reply)
{
    struct attempt *attempt = data;
    if (reply->status == ORLOP_OK)
        recorder_note_end(attempt->task->claims->recorder, reply->body, 0, "VolumeModifyFailed",
                          "VolumeModifySuccessful", "The volume has the attributes of the class %s",
                          attempt->class_name);
    finish(attempt, reply->status, reply->message);
}

static void on_volume_marked(void *data, const struct reply *reply)
{
    if (reply->status == ORLOP_OK)
        mark(data, NULL, NULL, on_end_marked);
    else
        finish(data, reply->status, reply->message);
}

static void on_modified(void *data, const struct ruling *ruling)
{
    struct attempt *attempt = data;
    json_auto_t *claim = task_object(attempt->task);
    json_auto_t *patch =
        json_pack("{s:{s:s}}", "spec", "volumeAttributesClassName", attempt->class_name);
    if (ruling->status == ORLOP_INVALID)
        give_up(attempt, "Infeasible", ORLOP_INFEASIBLE, ruling->message);
    else if (ruling->status != ORLOP_OK)
        give_up(attempt, "InProgress", ruling->status, ruling->message);
    else if (attempt->done)
        finish(attempt, ORLOP_OK, "");
    else
        request(attempt,
                &(struct store_request){.verb = ORLOP_VERB_PATCH,
                                        .kind = KIND_VOLUME,
                                        .name = json_text_at(claim, "spec.volumeName"),
                                        .body = patch},
                on_volume_marked);
}

static void on_class_read(void *data, const struct reply *reply)
{
    struct attempt *attempt = data;
    struct claims *claims = attempt->task->claims;
    const struct volume *volume = node_volume(claims->node, attempt->volume);
    const struct control_request asked = {ORLOP_CONTROL_MODIFY,
                                          .parameters = json_at(reply->body, "parameters")};
    if (reply->status == ORLOP_NOT_FOUND)
        give_up(attempt, "Pending", ORLOP_TRANSIENT, "it does not exist: create it");
    else if (reply->status != ORLOP_OK || !volume)
        finish(attempt, ORLOP_TRANSIENT, text_or(reply->message, "the volume has gone"));
    else if (!text_equal(json_text_of(reply->body, "driverName"), claims->runtime->driver_name))
        give_up(attempt, "Infeasible", ORLOP_INFEASIBLE, "it is for another driver");
    else
        control_run(claims->node, &volume->record, &asked, on_modified, attempt);
}

static void read_class(void *data, const struct reply *reply)
{
    struct attempt *attempt = data;
    const struct store_request get = {
        .verb = ORLOP_VERB_GET, .kind = KIND_ATTRIBUTES_CLASS, .name = attempt->class_name};
    if (reply && reply->status != ORLOP_OK)
        finish(attempt, reply->status, reply->message);
    else
        request(attempt, &get, on_class_read);
}

static struct attempt *begin(struct task *task, const char *class_name, const struct volume *volume,
                             node_done_fn *done)
{
    struct attempt *attempt = malloc(sizeof(*attempt));
    task->busy = true;
    task->waiting = true;
    if (!attempt) {
        task_finish(task, ORLOP_TRANSIENT, "out of memory");
        return NULL;
    }
    *attempt = (struct attempt){task, strdup(class_name), strdup(volume->record.id), done};
    if (attempt->class_name && attempt->volume)
        return attempt;
    finish(attempt, ORLOP_TRANSIENT, "out of memory");
    return NULL;
}

void modify_new_volume(struct task *task, const char *class_name, const struct volume *volume,
                       node_done_fn *done)
{
    struct attempt *attempt = begin(task, class_name, volume, done);
    if (attempt)
        read_class(attempt, NULL);
}

void modify_sync(struct task *task, json_t *claim)
{
    struct claims *claims = task->claims;
    json_auto_t *pv = claim_bound_volume(claims, claim);
    const struct volume *volume = pv_volume(claims, pv);
    const char *wanted = json_text_at(claim, ATTRIBUTES_CLASS);
    const char *target = json_text_at(claim, TARGET_CLASS);
    const char *state = json_text_at(claim, MODIFY_STATE);
    if (!volume || !object_in_phase(claim, "Bound") || !pv_is_led_here(claims, pv) ||
        !modify_is_served(claims, volume->record.pool))
        return;
    /* What may have been applied in part is finished before anything else. */
    if (text_equal(state, "InProgress") && !resize_failure_is_definite(task->failure))
        wanted = target;
    if (text_empty(wanted) || (!state && text_equal(wanted, json_text_at(claim, CURRENT_CLASS))))
        return;
    bool is_new = !text_equal(wanted, target);
    if (!task_turns_to(task, wanted) && task_is_held(task))
        return;
    struct attempt *attempt = begin(task, wanted, volume, NULL);
    if (attempt && is_new) {
        recorder_note(claims->recorder, claim, 0, "VolumeModify",
                      "Applying the VolumeAttributesClass %s", wanted);
        mark(attempt, "InProgress", NULL, read_class);
    } else if (attempt) {
        read_class(attempt, NULL);
    }
}
