/* ListVolumes and ControllerGetVolume. */
#include "lookup.h"
#include "rpc.h"

/* A response, and the messages that it points to. */
struct described {
    Csi__VolumeResponse response;
    Csi__Volume volume;
    Csi__VolumeContentSource source;
    Csi__SourceId source_id;
};

Csi__Volume describe_volume(struct csi *csi, const char *id, uint64_t bytes)
{
    Csi__Volume volume = CSI__VOLUME__INIT;
    volume.volume_id = wire_text(id);
    volume.capacity_bytes = wire_size(bytes);
    volume.accessible_topology = csi->topologies;
    /* A shared volume is not bound to this node. */
    volume.n_accessible_topology =
        csi->api->volume_context(csi->client, id) ? 0 : ARRAY_SIZE(csi->topologies);
    return volume;
}

static struct page_entry entry_for(const struct orlop_volume_info *volume)
{
    return (struct page_entry){.id = volume->id,
                               .bytes = volume->bytes,
                               .source_snapshot = volume->source_snapshot,
                               .source_volume = volume->source_volume};
}

static Csi__VolumeResponse *describe(struct csi *csi, struct page_entry entry,
                                     struct described *out)
{
    *out =
        (struct described){CSI__VOLUME_RESPONSE__INIT, describe_volume(csi, entry.id, entry.bytes),
                           CSI__VOLUME_CONTENT_SOURCE__INIT, CSI__SOURCE_ID__INIT};
    out->response.volume = &out->volume;
    out->source_id.id = wire_text(text_or(entry.source_snapshot, entry.source_volume));
    if (entry.source_snapshot)
        out->source.snapshot = &out->source_id;
    else
        out->source.volume = &out->source_id;
    if (out->source_id.id)
        out->volume.content_source = &out->source;
    return &out->response;
}

static void add_volume(void *data, const struct orlop_volume_info *volume)
{
    page_add(data, entry_for(volume));
}

static bool list_volumes(struct rpc *rpc)
{
    const Csi__ListVolumesRequest *request = rpc->request;
    struct page *page = &rpc->page;
    if (!page_begin(page, request->max_entries, request->starting_token, &rpc->refusal))
        return false;
    rpc->csi->api->volume_list(rpc->csi->client, NULL, add_volume, page);
    if (!page_finish(page, &rpc->refusal))
        return false;

    AUTO_FREE struct described *described = calloc(page->count + 1, sizeof(*described));
    AUTO_FREE Csi__VolumeResponse **entries =
        calloc(page->count + 1, sizeof(Csi__VolumeResponse *));
    if (!described || !entries)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    for (size_t i = 0; i < page->count; i++)
        entries[i] = describe(rpc->csi, page->entries[i], &described[i]);
    Csi__ListVolumesResponse response = CSI__LIST_VOLUMES_RESPONSE__INIT;
    response.entries = entries;
    response.n_entries = page->count;
    response.next_token = page->next_token;
    return rpc_reply(rpc, &response.base);
}

static bool get_volume(struct rpc *rpc)
{
    const Csi__VolumeRequest *request = rpc->request;
    struct found_volume found;
    if (!check_given("volume_id", request->volume_id, &rpc->refusal) ||
        !find_volume(rpc->csi, request->volume_id, &found, &rpc->refusal))
        return false;
    struct described described;
    Csi__Empty status = CSI__EMPTY__INIT;
    Csi__VolumeResponse *response = describe(rpc->csi, entry_for(&found.info), &described);
    response->status = &status;
    return rpc_reply(rpc, &response->base);
}

const struct method listing_methods[] = {
    {"/csi.v1.Controller/ListVolumes", &csi__list_volumes_request__descriptor, list_volumes},
    {"/csi.v1.Controller/ControllerGetVolume", &csi__volume_request__descriptor, get_volume},
    {0},
};
