#include "node/control.h"

#include "node/secrets.h"
#include "node/spec.h"

static orlop_status publish(struct instance *pool, struct call *call,
                            const struct orlop_volume *volume, const struct orlop_access *access,
                            json_t **grant)
{
    struct orlop_grant result = {.size = sizeof(result)};
    orlop_status status = pool->plugin->volume.publish
                              ? INSTANCE_CALL(pool, call, volume.publish, volume, access, &result)
                              : ORLOP_OK;
    if (status == ORLOP_OK && !(*grant = json_from_pairs(result.values)))
        return fail(&call->error, ORLOP_UNCERTAIN, "%s granted access in text that is not UTF-8",
                    pool->context.name);
    return status;
}

static orlop_status modify(struct instance *pool, struct call *call,
                           const struct orlop_volume *volume, json_t *parameters)
{
    if (!pool->plugin->volume.modify)
        return fail(&call->error, ORLOP_UNSUPPORTED, "volumes of the pool %s have no attributes",
                    pool->context.name);
    const struct orlop_pair *pairs = call_keep(call, json_to_pairs(parameters));
    return pairs ? INSTANCE_CALL(pool, call, volume.modify, volume, pairs) : ORLOP_TRANSIENT;
}

orlop_status control_call(struct instance *pool, struct call *call, const struct record *record,
                          const struct control_request *request, json_t **grant)
{
    const struct orlop_volume_ops *ops = &pool->plugin->volume;
    const struct orlop_access access = {sizeof(access), request->flags, request->node_name};
    struct orlop_volume volume;
    orlop_status status = spec_volume(call, record, NULL, request->secrets, &volume);
    if (status != ORLOP_OK)
        return status;
    if (request->verb == ORLOP_CONTROL_PUBLISH)
        return publish(pool, call, &volume, &access, grant);
    if (request->verb == ORLOP_CONTROL_MODIFY)
        return modify(pool, call, &volume, request->parameters);
    if (request->verb == ORLOP_CONTROL_FENCE)
        status = ops->fence ? INSTANCE_CALL(pool, call, volume.fence, &volume, &access)
                            : fail(&call->error, ORLOP_UNSUPPORTED,
                                   "the pool %s cannot cut a node off", pool->context.name);
    if (status == ORLOP_OK && ops->unpublish)
        status = INSTANCE_CALL(pool, call, volume.unpublish, &volume, &access);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

struct control {
    struct work work;
    struct node *node;
    struct instance *pool;
    struct record record;
    /* Its members are owned. */
    struct control_request request;
    struct call call;
    struct ruling ruling;
    ruling_fn *done;
    void *data;
};

static void run(struct work *work)
{
    struct control *control = CONTAINER_OF(work, struct control, work);
    control->ruling.status = control_call(control->pool, &control->call, &control->record,
                                          &control->request, &control->ruling.values);
}

static void finish(struct work *work)
{
    AUTO_FREE struct control *control = CONTAINER_OF(work, struct control, work);
    control->node->controls--;
    control->ruling.message = control->call.error.text;
    control->done(control->data, &control->ruling);
    json_decref(control->ruling.values);
    json_decref(control->request.parameters);
    json_decref(control->request.secrets);
    record_clear(&control->record);
    call_clear(&control->call);
}

/* Asks again who leads, since that may have changed while the secret was read. */
static void on_secret(void *data, const struct ruling *ruling)
{
    struct control *control = data;
    struct error *error = &control->call.error;
    control->ruling.status = ruling->status == ORLOP_OK
                                 ? node_check_lead(control->node, control->record.pool, error)
                                 : fail(error, ORLOP_TRANSIENT, "%s", ruling->message);
    control->request.secrets = json_incref(ruling->values);
    if (control->ruling.status == ORLOP_OK)
        workers_submit(control->node->runtime->workers, &control->work);
    else
        workers_post(control->node->runtime->workers, &control->work);
}

void control_run(struct node *node, const struct record *record,
                 const struct control_request *request, ruling_fn *done, void *data)
{
    struct control *control = malloc(sizeof(*control));
    if (!control) {
        done(data, &(struct ruling){ORLOP_TRANSIENT, "out of memory"});
        return;
    }
    /* A pod waits for a publication, so it does not queue behind other volumes' steps. */
    *control = (struct control){{run, finish, .urgent = true}, node, .done = done, .data = data};
    node->controls++;
    struct call *call = &control->call;
    call_init(call, node->runtime);
    control->request = (struct control_request){
        request->verb, call_keep(call, strdup(text_or(request->node_name, ""))), request->flags,
        json_incref(request->parameters)};
    control->ruling.status =
        record_copy(&control->record, record) && control->request.node_name
            ? registry_find(node->registry, record->pool, &control->pool, &call->error)
            : fail_memory(&call->error);
    const char *name =
        secret_name(node->registry, record,
                    request->verb == ORLOP_CONTROL_MODIFY ? SECRET_MODIFY : SECRET_PUBLISH);
    if (control->ruling.status != ORLOP_OK)
        workers_post(control->node->runtime->workers, &control->work);
    else if (name && !json_object_size(request->secrets))
        secret_read(node, name, on_secret, control);
    else
        on_secret(control, &(struct ruling){.values = request->secrets});
}
