/* CreateSnapshot, DeleteSnapshot and ListSnapshots. */
#include "sharing.h"

/* The note on the snapshots that CreateSnapshot made. Any other belongs to an object. */
#define NOTE_CSI "csi"

/* A response, and the messages that it points to. */
struct described {
    Csi__SnapshotResponse response;
    Csi__Snapshot snapshot;
    Csi__Timestamp time;
};

static struct page_entry entry_for(const struct orlop_snapshot_info *snapshot)
{
    return (struct page_entry){.id = snapshot->id,
                               .bytes = snapshot->bytes,
                               .source_volume = snapshot->volume,
                               .time = snapshot->time};
}

static Csi__SnapshotResponse *describe(struct page_entry entry, struct described *out)
{
    *out =
        (struct described){CSI__SNAPSHOT_RESPONSE__INIT, CSI__SNAPSHOT__INIT, CSI__TIMESTAMP__INIT};
    out->time.seconds = entry.time / ORLOP_SECOND;
    out->time.nanos = (int32_t)(entry.time % ORLOP_SECOND);
    out->snapshot.size_bytes = wire_size(entry.bytes);
    out->snapshot.snapshot_id = wire_text(entry.id);
    out->snapshot.source_volume_id = wire_text(entry.source_volume);
    out->snapshot.creation_time = &out->time;
    out->snapshot.ready_to_use = true;
    out->response.snapshot = &out->snapshot;
    return &out->response;
}

/* ---- CreateSnapshot ---- */

static void created(void *data, const struct orlop_reply *reply)
{
    struct described described;
    if (reply->status == ORLOP_OK)
        rpc_reply(data, &describe(entry_for(reply->snapshot), &described)->base);
    else if (reply->status == ORLOP_IN_USE)
        rpc_fail(data, GRPC_ABORTED, reply->message);
    else
        rpc_conclude(data, reply);
}

/* A sidecar adds the names of its objects, which ask for nothing. */
static bool check_no_parameters(const Csi__CreateSnapshotRequest *request, struct refusal *refusal)
{
    for (size_t i = 0; i < request->n_parameters; i++) {
        const char *key = request->parameters[i]->key;
        if (!text_starts(key, "csi.storage.k8s.io/volumesnapshot"))
            return refuse(refusal, GRPC_INVALID_ARGUMENT,
                          "a snapshot takes no parameters: leave out %.200s", key);
    }
    return true;
}

static bool create_snapshot(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__CreateSnapshotRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    if (!check_name(request->name, refusal) ||
        !check_given("source_volume_id", request->source_volume_id, refusal) ||
        !check_no_parameters(request, refusal))
        return false;
    /* The volume is not held: it may be published and grown during a long cut. */
    char key[256];
    snprintf(key, sizeof(key), "the snapshot %s", request->name);
    if (!rpc_hold(rpc, key) ||
        !pass_secrets(rpc, request->source_volume_id, request->secrets, request->n_secrets))
        return false;
    static const struct orlop_pair notes[] = {{NOTE_CSI, "true"}, {0}};
    const struct orlop_snapshot_request snapshot = {.size = sizeof(snapshot),
                                                    .volume = request->source_volume_id,
                                                    .name = request->name,
                                                    .notes = notes};
    return rpc_await(rpc, csi->api->snapshot_create(csi->client, &snapshot, created, rpc), created);
}

/* ---- DeleteSnapshot ---- */

static void deleted(void *data, const struct orlop_reply *reply)
{
    /* What is no snapshot's id names no snapshot, and so that is gone. */
    if (reply->status == ORLOP_INVALID)
        rpc_reply_empty(data);
    else
        rpc_conclude(data, reply);
}

static void check_maker(void *data, const struct orlop_snapshot_info *snapshot)
{
    struct rpc *rpc = data;
    if (!orlop_pair_get(snapshot->notes, NOTE_CSI))
        refuse(&rpc->refusal, GRPC_FAILED_PRECONDITION,
               "the snapshot %s was not made by CreateSnapshot: delete its VolumeSnapshot",
               snapshot->id);
}

static void maker_checked(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    const struct csi *csi = rpc->csi;
    const Csi__DeleteSnapshotRequest *request = rpc->request;
    if (rpc->refusal.code != GRPC_OK)
        rpc_fail_refused(rpc);
    else if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND)
        rpc_conclude(rpc, reply);
    else /* One that was not found may be half cut, or on another node. */
        rpc_await(rpc, csi->api->snapshot_destroy(csi->client, request->snapshot_id, deleted, rpc),
                  deleted);
}

static bool delete_snapshot(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__DeleteSnapshotRequest *request = rpc->request;
    if (!check_given("snapshot_id", request->snapshot_id, &rpc->refusal) ||
        !rpc_hold(rpc, request->snapshot_id))
        return false;
    orlop_status status = csi->api->snapshot_list(csi->client, request->snapshot_id, 0, check_maker,
                                                  maker_checked, rpc);
    return rpc_await(rpc, status, maker_checked);
}

/* ---- ListSnapshots ---- */

static void add_snapshot(void *data, const struct orlop_snapshot_info *snapshot)
{
    struct rpc *rpc = data;
    const Csi__ListSnapshotsRequest *request = rpc->request;
    if (text_empty(request->source_volume_id) ||
        text_equal(request->source_volume_id, snapshot->volume))
        page_add(&rpc->page, entry_for(snapshot));
}

static bool reply_page(struct rpc *rpc)
{
    struct page *page = &rpc->page;
    if (!page_finish(page, &rpc->refusal))
        return false;
    AUTO_FREE struct described *described = calloc(page->count + 1, sizeof(*described));
    AUTO_FREE Csi__SnapshotResponse **entries =
        calloc(page->count + 1, sizeof(Csi__SnapshotResponse *));
    if (!described || !entries)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    for (size_t i = 0; i < page->count; i++)
        entries[i] = describe(page->entries[i], &described[i]);
    Csi__ListSnapshotsResponse response = CSI__LIST_SNAPSHOTS_RESPONSE__INIT;
    response.entries = entries;
    response.n_entries = page->count;
    response.next_token = page->next_token;
    return rpc_reply(rpc, &response.base);
}

static void listed(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    const Csi__ListSnapshotsRequest *request = rpc->request;
    bool absent = reply->status == ORLOP_NOT_FOUND && !text_empty(request->snapshot_id);
    if (reply->status != ORLOP_OK && !absent)
        rpc_conclude(rpc, reply);
    else if (!reply_page(rpc))
        rpc_fail_refused(rpc);
}

static bool list_snapshots(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__ListSnapshotsRequest *request = rpc->request;
    if (!page_begin(&rpc->page, request->max_entries, request->starting_token, &rpc->refusal))
        return false;
    orlop_status status = csi->api->snapshot_list(csi->client, text_or(request->snapshot_id, NULL),
                                                  0, add_snapshot, listed, rpc);
    return rpc_await(rpc, status, listed);
}

const struct method snapshot_methods[] = {
    {"/csi.v1.Controller/CreateSnapshot", &csi__create_snapshot_request__descriptor,
     create_snapshot},
    {"/csi.v1.Controller/DeleteSnapshot", &csi__delete_snapshot_request__descriptor,
     delete_snapshot},
    {"/csi.v1.Controller/ListSnapshots", &csi__list_snapshots_request__descriptor, list_snapshots},
    {0},
};
