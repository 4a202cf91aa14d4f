#include "node/clearance.h"

#include "node/control.h"
#include "node/secrets.h"

static struct node *node_of(const struct operation *operation)
{
    return operation->volume->node;
}

static void abandon(struct operation *operation, orlop_status status, const char *message)
{
    operation->outcome.status = operation_fail(operation, status, "%s", message);
    operation->outcome.message = operation->call.error.text;
    workers_post(node_of(operation)->runtime->workers, &operation->work);
}

static void on_secret(void *data, const struct ruling *ruling)
{
    struct operation *operation = data;
    enum step step = operation->action.step;
    /* A namespace takes its secrets along when it goes, and only the kubelet may be able to read a
     * node's. Neither must leave storage behind, a mounted volume unserved, or a filesystem frozen.
     */
    bool dispensable =
        ((step == STEP_ADOPT || step == STEP_DESTROY) && ruling->status == ORLOP_NOT_FOUND) ||
        (step_type(step)->attaches && operation->was_attached) || step == STEP_ABANDON;
    if (ruling->status != ORLOP_OK && !dispensable) {
        abandon(operation, ORLOP_TRANSIENT, ruling->message);
        return;
    }
    json_decref(operation->secrets);
    operation->secrets = json_incref(ruling->values);
    workers_submit(node_of(operation)->runtime->workers, &operation->work);
}

static void fetch_secret(struct operation *operation)
{
    const struct record *record = &operation->record;
    const char *use = step_type(operation->action.step)->secret;
    const char *name =
        text_or(operation->secret_name, secret_name(operation->registry, record, use));
    /* A volume that was written by hand has no provisioner. */
    if (!name && operation->action.step == STEP_ADOPT)
        name = secret_name(operation->registry, record, SECRET_STAGE);
    bool from_kubelet = text_starts(use, "node-") && json_object_size(operation->secrets);
    operation->secret_name = name;
    if (name && !from_kubelet)
        secret_read(node_of(operation), name, on_secret, operation);
    else
        workers_submit(node_of(operation)->runtime->workers, &operation->work);
}

static void on_entered(void *data, const struct ruling *ruling)
{
    struct operation *operation = data;
    struct volume *volume = operation->volume;
    const char *held = volume->record.grant_id;
    bool granted = ruling->status == ORLOP_OK;
    if (held && (granted ? !text_equal(held, ruling->id) : ruling->status == ORLOP_FORBIDDEN)) {
        volume->revoked = true;
        abandon(operation, ORLOP_TRANSIENT,
                "the volume was taken from this node, so what is left of it here is removed");
    } else if (!granted) {
        abandon(operation, ruling->status == ORLOP_FORBIDDEN ? ORLOP_IN_USE : ORLOP_TRANSIENT,
                ruling->message);
    } else if (record_set_grant(&operation->record, ruling->id, ruling->values)) {
        operation->outcome.granted = &operation->record;
        fetch_secret(operation);
    } else {
        abandon(operation, ORLOP_TRANSIENT, "out of memory");
    }
}

static void on_left(void *data, const struct ruling *ruling)
{
    struct operation *operation = data;
    if (ruling->status != ORLOP_OK)
        operation->outcome.status =
            operation_fail(operation, ORLOP_TRANSIENT, "%s", ruling->message);
    operation->finished(operation);
}

static void on_worked(struct work *work)
{
    struct operation *operation = CONTAINER_OF(work, struct operation, work);
    struct warden *warden = node_of(operation)->warden;
    if (operation->is_warded && operation->action.step == STEP_DETACH &&
        operation->outcome.status == ORLOP_OK)
        warden->leave(warden, operation->record.id, on_left, operation);
    else
        operation->finished(operation);
}

void clearance_launch(struct operation *operation, void (*finished)(struct operation *operation))
{
    struct volume *volume = operation->volume;
    struct warden *warden = volume->node->warden;
    bool attaches = step_type(operation->action.step)->attaches;
    operation->finished = finished;
    operation->work.done = on_worked;
    operation->is_warded = volume_is_warded(volume);
    operation->was_attached =
        volume->record.shared ? volume->record.grant_id != NULL : volume->attached != ABSENT;
    /* Even a failed attempt may have got a grant, which only detaching gives back. */
    if (attaches && volume->record.shared && volume->attached == ABSENT)
        volume->attached = MAYBE;
    /* Unmounting a raw volume refreshes its source too, and asks nobody. */
    bool entered = operation->source_fresh && volume->attached == PRESENT;
    if (attaches && operation->is_warded && !entered)
        warden->enter(warden, operation->record.id, on_entered, operation);
    else
        fetch_secret(operation);
}

static bool publishes_itself(const struct operation *operation)
{
    return operation->record.shared && !operation->is_warded &&
           !text_equal(operation->record.grant_id, GRANT_BROUGHT);
}

static orlop_status control_own_access(struct operation *operation, uint32_t verb, json_t **grant)
{
    const struct runtime *runtime = operation->registry->runtime;
    const char *name = secret_name(operation->registry, &operation->record, SECRET_PUBLISH);
    json_auto_t *secrets = NULL;
    if (name && !registry_store_is_shared(operation->registry) &&
        secret_load(runtime, name, &secrets, &operation->call.error) != ORLOP_OK)
        return ORLOP_TRANSIENT;
    const struct control_request request = {verb, runtime->node_name,
                                            .secrets = secrets ? secrets : operation->secrets};
    return control_call(operation->pool, &operation->call, &operation->record, &request, grant);
}

orlop_status clearance_take(struct operation *operation)
{
    if (operation->is_warded && !operation->record.grant_id)
        return operation_fail(operation, ORLOP_TRANSIENT,
                              "the volume is not attached to this node");
    if (!publishes_itself(operation))
        return ORLOP_OK;
    json_auto_t *grant = NULL;
    orlop_status status = control_own_access(operation, ORLOP_CONTROL_PUBLISH, &grant);
    if (status != ORLOP_OK)
        return status;
    if (!record_set_grant(&operation->record, GRANT_OWN, grant))
        return fail_memory(&operation->call.error);
    operation->outcome.granted = &operation->record;
    return ORLOP_OK;
}

orlop_status clearance_return(struct operation *operation)
{
    if (!publishes_itself(operation))
        return ORLOP_OK;
    orlop_status status = control_own_access(operation, ORLOP_CONTROL_UNPUBLISH, NULL);
    if (status == ORLOP_OK && operation->outcome.granted)
        record_set_grant(&operation->record, NULL, NULL);
    return status;
}
