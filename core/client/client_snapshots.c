/* The API's snapshots. */
#include "client/client.h"
#include "node/snapshots.h"

struct request {
    struct callback callback;
    struct node *node;
    orlop_snapshot_fn *visit;
    /* For a cut: the snapshot's name, and whether the reply has been given. */
    struct safe_name name;
    bool answered;
};

static orlop_status begin(struct client *client, orlop_done_fn *done, void *data,
                          struct request **request)
{
    orlop_status status = client_check(client, client->agent->node);
    if (status != ORLOP_OK)
        return status;
    *request = malloc(sizeof(**request));
    if (!*request)
        return fail_memory(&client->error);
    **request = (struct request){.callback = {done, data}, .node = client->agent->node};
    return ORLOP_OK;
}

static orlop_status started(struct request *request, orlop_status status)
{
    if (status != ORLOP_OK)
        free(request);
    return status;
}

static void reply(struct request *request, orlop_status status, const char *message,
                  const struct orlop_snapshot_info *snapshot)
{
    const struct orlop_reply whole = {sizeof(whole), status, message, .snapshot = snapshot};
    if (request->callback.done && !request->answered)
        request->callback.done(request->callback.data, &whole);
    request->answered = true;
}

static void finish(void *data, orlop_status status, const char *message)
{
    reply(data, status, message, NULL);
    free(data);
}

static void on_described(void *data, const struct orlop_snapshot_info *snapshot)
{
    reply(data, ORLOP_OK, "", snapshot);
}

/* The snapshot was cut, so only a failure to describe it comes this far unanswered. */
static void finish_cut(void *data, UNUSED orlop_status status, const char *message)
{
    finish(data, ORLOP_UNCERTAIN, message);
}

static void on_cut(void *data, orlop_status status, const char *message,
                   const struct volume *volume)
{
    struct request *request = data;
    if (status != ORLOP_OK) {
        finish(request, status, message);
        return;
    }
    const struct instance *pool = map_get(&request->node->registry->instances, volume->record.pool);
    AUTO_FREE char *id = snapshot_id_format(volume->record.pool, request->name.text,
                                            snapshot_place(request->node->runtime, pool).text);
    struct error error = {"out of memory"};
    if (!id || snapshots_list(request->node, id, false, on_described, finish_cut, request, &error))
        finish(request, ORLOP_UNCERTAIN, error.text);
}

orlop_status api_snapshot_create(const struct orlop_client *public,
                                 const struct orlop_snapshot_request *given, orlop_done_fn *done,
                                 void *data)
{
    struct client *client = client_of(public);
    struct orlop_snapshot_request asked;
    sized_copy(&asked, sizeof(asked), given);
    json_auto_t *notes = json_from_pairs(asked.notes);
    if (!notes || orlop_pair_get(asked.notes, NOTE_CLONE) ||
        orlop_pair_get(asked.notes, NOTE_SECRET) ||
        (asked.secret_name &&
         json_object_set_new(notes, NOTE_SECRET, json_string(asked.secret_name))))
        return fail(&client->error, ORLOP_INVALID,
                    "notes must be UTF-8, and the keys " NOTE_CLONE " and " NOTE_SECRET
                    " are the core's");
    struct request *request = NULL;
    orlop_status status = begin(client, done, data, &request);
    if (status != ORLOP_OK)
        return status;
    request->name = safe_name(text_or(asked.name, ""));
    return started(request, node_snapshot(request->node, asked.volume, asked.name, notes, on_cut,
                                          request, &client->error));
}

orlop_status api_snapshot_destroy(const struct orlop_client *public, const char *id,
                                  orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct request *request = NULL;
    orlop_status status = begin(client, done, data, &request);
    if (status == ORLOP_OK)
        status = snapshots_destroy(request->node, id, finish, request, &client->error);
    return started(request, status);
}

static void on_listed(void *data, const struct orlop_snapshot_info *snapshot)
{
    const struct request *request = data;
    if (request->visit)
        request->visit(request->callback.data, snapshot);
}

orlop_status api_snapshot_list(const struct orlop_client *public, const char *id, uint32_t flags,
                               orlop_snapshot_fn *visit, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct request *request = NULL;
    orlop_status status = begin(client, done, data, &request);
    if (status != ORLOP_OK)
        return status;
    request->visit = visit;
    return started(request, snapshots_list(request->node, id, flags & ORLOP_LIST_MEASURE, on_listed,
                                           finish, request, &client->error));
}
