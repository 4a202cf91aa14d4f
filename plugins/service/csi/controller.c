/* Making and deleting volumes. In a cluster the agent provisions claims by itself, and these calls
 * serve other orchestrators. */
#include "lookup.h"
#include "sharing.h"
#include "support/base/json.h"

#include <inttypes.h>

/* What a request's capabilities and parameters ask of a new volume. */
struct format_choice {
    bool block;
    /* Set only if the parameters name none. */
    const char *fs_type;
    /* Of the pool that the parameters lead to. */
    struct orlop_reach reach;
    uint32_t controls;
};

static bool choose_format(const struct csi *csi, Csi__VolumeCapability *const *capabilities,
                          size_t count, struct wire_map parameters, struct format_choice *choice,
                          struct refusal *refusal)
{
    const char *class_fs_type = parameters_fs_type(parameters.pairs, parameters.count);
    const char *fs_type = class_fs_type;
    *choice = (struct format_choice){.block = count > 0 && capabilities[0]->block};
    AUTO_FREE struct orlop_pair *pairs = wire_map_to_pairs(parameters.pairs, parameters.count);
    if (!pairs)
        return refuse(refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    choice->controls = csi->api->pool_reach(csi->client, pairs,
                                            choice->block ? ORLOP_SPEC_BLOCK : 0, &choice->reach);
    for (size_t i = 0; i < count; i++) {
        const Csi__MountVolume *mount = capabilities[i]->mount;
        if (!check_mode(capabilities[i], choice->reach.modes, GRPC_INVALID_ARGUMENT, refusal))
            return false;
        if (choice->block != !mount)
            return refuse(refusal, GRPC_INVALID_ARGUMENT,
                          "a volume is a raw device or a filesystem, not both");
        if (!mount || text_empty(mount->fs_type))
            continue;
        if (!text_empty(fs_type) && !text_equal(fs_type, mount->fs_type))
            return refuse(refusal, GRPC_INVALID_ARGUMENT, "the request names both %s and %s",
                          fs_type, mount->fs_type);
        fs_type = mount->fs_type;
    }
    choice->fs_type = text_empty(class_fs_type) ? fs_type : NULL;
    return true;
}

/* An allocated list whose text is borrowed. `fs_type` may be NULL. */
static struct orlop_pair *to_pairs(Csi__Pair *const *map, size_t count, const char *fs_type)
{
    struct orlop_pair *pairs = wire_map_to_pairs(map, count);
    if (pairs && !text_empty(fs_type))
        pairs[count] = (struct orlop_pair){"fsType", fs_type};
    return pairs;
}

/* Whether the pool's volumes can be used in that topology. */
static bool is_reached(const struct csi *csi, const struct orlop_reach *reach,
                       const Csi__Topology *topology)
{
    const struct orlop_pair own[] = {{csi->segment.key, csi->segment.value}, {0}};
    for (const struct orlop_pair *label = reach->scope == ORLOP_SCOPE_NODE ? own : reach->topology;
         label && label->key; label++) {
        if (!text_equal(wire_map_get(topology->segments, topology->n_segments, label->key),
                        label->value))
            return false;
    }
    return true;
}

static bool check_topology(const struct csi *csi, const struct orlop_reach *reach,
                           const Csi__TopologyRequirement *requirement, enum grpc_code code,
                           struct refusal *refusal)
{
    if (!requirement || requirement->n_requisite == 0)
        return true;
    for (size_t i = 0; i < requirement->n_requisite; i++) {
        if (is_reached(csi, reach, requirement->requisite[i]))
            return true;
    }
    return refuse(refusal, code, "this agent has volumes only in the topology %s=%s",
                  reach->topology ? reach->topology->key : csi->segment.key,
                  reach->topology ? reach->topology->value : csi->segment.value);
}

static bool check_existing(const Csi__CreateVolumeRequest *request,
                           const struct orlop_volume_info *volume, struct refusal *refusal)
{
    for (size_t i = 0; i < request->n_volume_capabilities; i++) {
        if (!check_fit(request->volume_capabilities[i], volume, GRPC_ALREADY_EXISTS, refusal))
            return false;
    }
    return check_parameters(request->parameters, request->n_parameters, volume, GRPC_ALREADY_EXISTS,
                            refusal);
}

static enum grpc_code code_for_creation(orlop_status status)
{
    if (status == ORLOP_INFEASIBLE)
        return GRPC_OUT_OF_RANGE;
    if (status == ORLOP_UNSUPPORTED || status == ORLOP_NOT_FOUND)
        return GRPC_INVALID_ARGUMENT;
    return code_for_status(status);
}

static uint64_t limit_of(const Csi__CreateVolumeRequest *request)
{
    return request->capacity_range ? (uint64_t)request->capacity_range->limit_bytes : 0;
}

static void reply_created(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    struct csi *csi = rpc->csi;
    const Csi__CreateVolumeRequest *request = rpc->request;
    struct found_volume found;
    if (reply->status != ORLOP_OK) {
        rpc_conclude(rpc, reply);
        return;
    }
    if (!find_volume(csi, rpc->held, &found, &rpc->refusal)) {
        rpc_fail_refused(rpc);
        return;
    }
    Csi__Volume volume = describe_volume(csi, found.info.id, found.info.bytes);
    json_auto_t *context = json_parse(csi->api->volume_context(csi->client, found.info.id));
    AUTO_FREE struct orlop_pair *pairs = context ? json_to_pairs(context) : NULL;
    struct orlop_reach reach = {0};
    if (pairs)
        csi->api->pool_reach(csi->client, pairs, 0, &reach);
    AUTO_WIRE_MAP struct wire_map shown = wire_map_from(pairs);
    AUTO_WIRE_MAP struct wire_map segments = wire_map_from(reach.topology);
    Csi__Topology site = CSI__TOPOLOGY__INIT;
    Csi__Topology *sites[] = {&site};
    site.segments = segments.pairs;
    site.n_segments = segments.count;
    if (reach.topology) {
        volume.accessible_topology = sites;
        volume.n_accessible_topology = ARRAY_SIZE(sites);
    }
    volume.volume_context = shown.pairs;
    volume.n_volume_context = shown.count;
    volume.content_source = request->volume_content_source;
    Csi__VolumeResponse response = CSI__VOLUME_RESPONSE__INIT;
    response.volume = &volume;
    if ((found.info.flags & ORLOP_INFO_SHARED) && (!shown.count || !segments.pairs))
        rpc_fail(rpc, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    else
        rpc_reply(rpc, &response.base);
}

static void created(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    const Csi__CreateVolumeRequest *request = rpc->request;
    if (reply->status != ORLOP_OK) {
        bool no_source = request->volume_content_source && reply->status == ORLOP_NOT_FOUND;
        rpc_fail(rpc, no_source ? GRPC_NOT_FOUND : code_for_creation(reply->status),
                 reply->message);
        return;
    }
    if (request->n_mutable_parameters == 0)
        reply_created(rpc, reply);
    else if (!start_modifying(
                 rpc, reply->volume->id,
                 (struct wire_map){request->mutable_parameters, request->n_mutable_parameters},
                 (struct wire_map){request->secrets, request->n_secrets}, reply_created))
        rpc_fail_refused(rpc);
}

static bool start_creation(struct rpc *rpc, const char *id, const struct format_choice *choice,
                           uint64_t bytes)
{
    const struct csi *csi = rpc->csi;
    const Csi__CreateVolumeRequest *request = rpc->request;
    AUTO_FREE struct orlop_pair *parameters =
        to_pairs(request->parameters, request->n_parameters, choice->fs_type);
    AUTO_FREE struct orlop_pair *secrets = to_pairs(request->secrets, request->n_secrets, NULL);
    if (!parameters || !secrets)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    const struct orlop_volume_request volume = {.size = sizeof(volume),
                                                .flags = choice->block ? ORLOP_SPEC_BLOCK : 0,
                                                .name = id,
                                                .bytes = bytes,
                                                .most_bytes = limit_of(request),
                                                .parameters = parameters,
                                                .secrets = secrets};
    const Csi__VolumeContentSource *source = request->volume_content_source;
    if (!source)
        return rpc_await(rpc, csi->api->volume_create(csi->client, &volume, created, rpc), created);
    const struct orlop_origin origin = {.size = sizeof(origin),
                                        .snapshot = source->snapshot ? source->snapshot->id : NULL,
                                        .volume = source->volume ? source->volume->id : NULL};
    orlop_status status = csi->api->volume_copy(csi->client, &volume, &origin, created, rpc);
    return rpc_await(rpc, status, created);
}

static bool create_volume(struct rpc *rpc)
{
    const Csi__CreateVolumeRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    struct format_choice choice;
    if (!check_name(request->name, refusal) ||
        !check_capabilities(request->volume_capabilities, request->n_volume_capabilities,
                            refusal) ||
        !check_range(request->capacity_range, refusal) ||
        !check_source(request->volume_content_source, refusal) ||
        !choose_format(rpc->csi, request->volume_capabilities, request->n_volume_capabilities,
                       (struct wire_map){request->parameters, request->n_parameters}, &choice,
                       refusal))
        return false;
    if (request->n_mutable_parameters > 0 && !(choice.controls & ORLOP_CONTROL_MODIFY))
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "mutable_parameters is not supported");

    const struct volume_id id = volume_id_for(request->name);
    struct found_volume existing;
    bool exists = find_volume(rpc->csi, id.text, &existing, refusal);
    /* The agent makes a copy at least as large as its source, so that is its default size. */
    uint64_t usual = request->volume_content_source && !exists ? 1 : existing.info.bytes;
    return check_topology(rpc->csi, &choice.reach, request->accessibility_requirements,
                          exists ? GRPC_ALREADY_EXISTS : GRPC_RESOURCE_EXHAUSTED, refusal) &&
           rpc_hold(rpc, id.text) &&
           (!exists || check_existing(request, &existing.info, refusal)) &&
           start_creation(rpc, id.text, &choice, size_to_create(request->capacity_range, usual));
}

static void deleted(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_NOT_FOUND)
        rpc_reply_empty(data);
    else
        rpc_conclude(data, reply);
}

static bool delete_volume(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__VolumeRequest *request = rpc->request;
    if (!check_given("volume_id", request->volume_id, &rpc->refusal) ||
        !rpc_hold(rpc, request->volume_id) ||
        !pass_secrets(rpc, request->volume_id, request->secrets, request->n_secrets))
        return false;
    orlop_status status = csi->api->volume_destroy(csi->client, request->volume_id, deleted, rpc);
    return rpc_await(rpc, status, deleted);
}

static bool validate_capabilities(struct rpc *rpc)
{
    const Csi__ValidateVolumeCapabilitiesRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    struct found_volume volume;
    if (!check_given("volume_id", request->volume_id, refusal) ||
        !check_capabilities(request->volume_capabilities, request->n_volume_capabilities,
                            refusal) ||
        !find_volume(rpc->csi, request->volume_id, &volume, refusal))
        return false;

    bool fits = check_parameters(request->parameters, request->n_parameters, &volume.info, GRPC_OK,
                                 refusal);
    for (size_t i = 0; fits && i < request->n_volume_capabilities; i++)
        fits = check_fit(request->volume_capabilities[i], &volume.info, GRPC_OK, refusal);

    Csi__Confirmed confirmed = CSI__CONFIRMED__INIT;
    confirmed.volume_capabilities = request->volume_capabilities;
    confirmed.n_volume_capabilities = request->n_volume_capabilities;
    Csi__ValidateVolumeCapabilitiesResponse response =
        CSI__VALIDATE_VOLUME_CAPABILITIES_RESPONSE__INIT;
    if (fits) {
        response.confirmed = &confirmed;
    } else {
        text_make_utf8(refusal->message);
        response.message = refusal->message;
    }
    return rpc_reply(rpc, &response.base);
}

static bool reply_capacity(struct rpc *rpc, uint64_t bytes)
{
    Csi__Int64Value largest = CSI__INT64_VALUE__INIT;
    Csi__GetCapacityResponse response = CSI__GET_CAPACITY_RESPONSE__INIT;
    response.available_capacity = largest.value = wire_size(bytes);
    response.maximum_volume_size = &largest;
    return rpc_reply(rpc, &response.base);
}

static void room_measured(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        reply_capacity(data, reply->capacity->available_bytes);
    else if (reply->status == ORLOP_UNSUPPORTED)
        reply_capacity(data, UNKNOWN_ROOM);
    else
        rpc_fail(data, code_for_creation(reply->status), reply->message);
}

static bool get_capacity(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__GetCapacityRequest *request = rpc->request;
    if (request->n_volume_capabilities > 0 &&
        !check_capabilities(request->volume_capabilities, request->n_volume_capabilities,
                            &rpc->refusal))
        return false;

    const Csi__Topology *topology = request->accessible_topology;
    struct format_choice choice;
    if (!choose_format(rpc->csi, request->volume_capabilities, request->n_volume_capabilities,
                       (struct wire_map){request->parameters, request->n_parameters}, &choice,
                       &rpc->refusal) ||
        (topology && topology->n_segments > 0 && !is_reached(csi, &choice.reach, topology)))
        return reply_capacity(rpc, 0);

    AUTO_FREE struct orlop_pair *parameters =
        to_pairs(request->parameters, request->n_parameters, choice.fs_type);
    if (!parameters)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    orlop_status status = csi->api->volume_room(csi->client, NULL, parameters, room_measured, rpc);
    return rpc_await(rpc, status, room_measured);
}

const struct method controller_methods[] = {
    {"/csi.v1.Controller/CreateVolume", &csi__create_volume_request__descriptor, create_volume},
    {"/csi.v1.Controller/DeleteVolume", &csi__volume_request__descriptor, delete_volume},
    {"/csi.v1.Controller/ValidateVolumeCapabilities",
     &csi__validate_volume_capabilities_request__descriptor, validate_capabilities},
    {"/csi.v1.Controller/GetCapacity", &csi__get_capacity_request__descriptor, get_capacity},
    {0},
};
