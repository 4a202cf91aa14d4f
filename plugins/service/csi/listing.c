/* ListVolumes and ControllerGetVolume. */
#include "lookup.h"
#include "rpc.h"

/* A page token is this prefix and the last id of the page, so it stays valid while volumes come and
 * go. */
#define TOKEN_PREFIX "after:"

struct entry {
    char *id;
    uint64_t bytes;
    Csi__Volume volume;
    Csi__VolumeResponse response;
};

struct listing {
    const char *after;
    struct entry *entries;
    size_t count;
    size_t room;
    bool failed;
};

Csi__Volume describe_volume(struct csi *csi, const char *id, uint64_t bytes)
{
    Csi__Volume volume = CSI__VOLUME__INIT;
    volume.volume_id = wire_text(id);
    volume.capacity_bytes = wire_size(bytes);
    volume.accessible_topology = csi->topologies;
    volume.n_accessible_topology = ARRAY_SIZE(csi->topologies);
    return volume;
}

static void listing_clear(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].id);
    free(listing->entries);
}

static void add_entry(void *data, const struct orlop_volume_info *volume)
{
    struct listing *listing = data;
    if (listing->failed || strcmp(volume->id, listing->after) <= 0)
        return;
    if (listing->count == listing->room) {
        listing->room = 2 * listing->room + 16;
        struct entry *entries = reallocarray(listing->entries, listing->room, sizeof(*entries));
        listing->failed = !entries;
        if (!entries)
            return;
        listing->entries = entries;
    }
    struct entry *entry = &listing->entries[listing->count++];
    *entry = (struct entry){.id = strdup(volume->id), .bytes = volume->bytes};
    listing->failed = !entry->id;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->id, ((const struct entry *)right)->id);
}

static bool reply_page(struct rpc *rpc, struct listing *listing, size_t count)
{
    AUTO_FREE Csi__VolumeResponse **page = calloc(count + 1, sizeof(Csi__VolumeResponse *));
    AUTO_FREE char *token = count < listing->count
                                ? text_format(TOKEN_PREFIX "%s", listing->entries[count - 1].id)
                                : strdup("");
    if (!page || !token)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = &listing->entries[i];
        entry->volume = describe_volume(rpc->csi, entry->id, entry->bytes);
        csi__volume_response__init(&entry->response);
        entry->response.volume = &entry->volume;
        page[i] = &entry->response;
    }
    Csi__ListVolumesResponse response = CSI__LIST_VOLUMES_RESPONSE__INIT;
    response.entries = page;
    response.n_entries = count;
    response.next_token = token;
    return rpc_reply(rpc, &response.base);
}

static bool list_volumes(struct rpc *rpc)
{
    const Csi__ListVolumesRequest *request = rpc->request;
    const char *token = text_or(request->starting_token, TOKEN_PREFIX);
    if (request->max_entries < 0)
        return refuse(&rpc->refusal, GRPC_INVALID_ARGUMENT, "max_entries must not be negative");
    if (!text_starts(token, TOKEN_PREFIX))
        return refuse(&rpc->refusal, GRPC_ABORTED,
                      "starting_token is not a next_token of this driver; start again without it");

    CLEANUP(listing_clear) struct listing listing = {.after = token + strlen(TOKEN_PREFIX)};
    rpc->csi->api->volume_list(rpc->csi->client, NULL, add_entry, &listing);
    if (listing.failed)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    if (listing.count > 0)
        qsort(listing.entries, listing.count, sizeof(*listing.entries), compare_entries);
    size_t most = request->max_entries ? (size_t)request->max_entries : SIZE_MAX;
    return reply_page(rpc, &listing, MIN(most, listing.count));
}

static bool get_volume(struct rpc *rpc)
{
    const Csi__VolumeRequest *request = rpc->request;
    struct found_volume found;
    if (!check_given("volume_id", request->volume_id, &rpc->refusal) ||
        !find_volume(rpc->csi, request->volume_id, &found, &rpc->refusal))
        return false;
    Csi__Volume volume = describe_volume(rpc->csi, found.info.id, found.info.bytes);
    Csi__Empty status = CSI__EMPTY__INIT;
    Csi__VolumeResponse response = CSI__VOLUME_RESPONSE__INIT;
    response.volume = &volume;
    response.status = &status;
    return rpc_reply(rpc, &response.base);
}

const struct method listing_methods[] = {
    {"/csi.v1.Controller/ListVolumes", &csi__list_volumes_request__descriptor, list_volumes},
    {"/csi.v1.Controller/ControllerGetVolume", &csi__volume_request__descriptor, get_volume},
    {0},
};
