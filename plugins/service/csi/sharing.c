/* ControllerPublishVolume, ControllerUnpublishVolume and ControllerModifyVolume. In a cluster the
 * agent does this work by itself, and these calls serve other orchestrators. */
#include "sharing.h"

#include "lookup.h"
#include "support/base/json.h"

struct wire_map wire_map_from(const struct orlop_pair *pairs)
{
    struct wire_map map = {0};
    while (pairs && pairs[map.count].key)
        map.count++;
    /* One block: the pointers, and then what they point to. */
    map.pairs = calloc(map.count + 1, sizeof(Csi__Pair *) + sizeof(Csi__Pair));
    for (size_t i = 0; map.pairs && i < map.count; i++) {
        map.pairs[i] = (Csi__Pair *)(void *)(map.pairs + map.count) + i;
        csi__pair__init(map.pairs[i]);
        map.pairs[i]->key = wire_text(pairs[i].key);
        map.pairs[i]->value = wire_text(pairs[i].value);
    }
    return map.pairs ? map : (struct wire_map){0};
}

struct orlop_pair *wire_map_to_pairs(Csi__Pair *const *map, size_t count)
{
    /* There is room for one more. */
    struct orlop_pair *pairs = calloc(count + 2, sizeof(*pairs));
    for (size_t i = 0; pairs && i < count; i++)
        pairs[i] = (struct orlop_pair){map[i]->key, map[i]->value};
    return pairs;
}

void wire_map_clear(struct wire_map *map)
{
    free(TAKE(map->pairs));
}

bool pass_secrets(struct rpc *rpc, const char *id, Csi__Pair *const *secrets, size_t count)
{
    const struct csi *csi = rpc->csi;
    AUTO_FREE struct orlop_pair *pairs = wire_map_to_pairs(secrets, count);
    if (!pairs)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    return csi->api->volume_secrets(csi->client, id, pairs) != ORLOP_INVALID ||
           refuse(&rpc->refusal, GRPC_INVALID_ARGUMENT, "%s", csi->api->error(csi->client));
}

static bool control(struct rpc *rpc, struct orlop_control request, struct wire_map secrets,
                    orlop_done_fn *done)
{
    const struct csi *csi = rpc->csi;
    AUTO_FREE struct orlop_pair *pairs = wire_map_to_pairs(secrets.pairs, secrets.count);
    if (!pairs)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    request.size = sizeof(request);
    request.secrets = pairs;
    return rpc_await(rpc, csi->api->volume_control(csi->client, &request, done, rpc), done);
}

static void published(void *data, const struct orlop_reply *reply)
{
    if (reply->status != ORLOP_OK) {
        rpc_conclude(data, reply);
        return;
    }
    json_auto_t *grant = json_parse(reply->json);
    AUTO_FREE struct orlop_pair *pairs = grant ? json_to_pairs(grant) : NULL;
    AUTO_WIRE_MAP struct wire_map context = wire_map_from(pairs);
    Csi__ControllerPublishVolumeResponse response = CSI__CONTROLLER_PUBLISH_VOLUME_RESPONSE__INIT;
    response.publish_context = context.pairs;
    response.n_publish_context = context.count;
    if (pairs && context.pairs)
        rpc_reply(data, &response.base);
    else
        rpc_fail(data, GRPC_RESOURCE_EXHAUSTED, "out of memory");
}

static uint32_t access_flags(Csi__Mode mode)
{
    if (mode == CSI__MODE__MULTI_NODE_READER_ONLY)
        return ORLOP_ACCESS_SHARED | ORLOP_ACCESS_READ_ONLY;
    return mode_spans_nodes(mode) ? ORLOP_ACCESS_SHARED : 0;
}

static bool controller_publish(struct rpc *rpc)
{
    const Csi__ControllerPublishVolumeRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    const char *own_node = rpc->csi->context->node_name;
    struct found_volume volume;
    if (!check_given("volume_id", request->volume_id, refusal) ||
        !check_given("node_id", request->node_id, refusal) ||
        !check_capability(request->volume_capability, refusal) ||
        !find_volume(rpc->csi, request->volume_id, &volume, refusal) ||
        !check_fit(request->volume_capability, &volume.info, GRPC_INVALID_ARGUMENT, refusal))
        return false;
    if (!(volume.info.flags & ORLOP_INFO_SHARED))
        return text_equal(request->node_id, own_node)
                   ? rpc_reply_empty(rpc)
                   : refuse(refusal, GRPC_NOT_FOUND, "volume %s stays on the node %s",
                            request->volume_id, own_node);
    const struct orlop_access access = {sizeof(access),
                                        access_flags(request->volume_capability->access_mode->mode),
                                        request->node_id};
    return rpc_hold(rpc, request->volume_id) &&
           control(rpc,
                   (struct orlop_control){0, ORLOP_CONTROL_PUBLISH, request->volume_id, &access},
                   (struct wire_map){request->secrets, request->n_secrets}, published);
}

static bool take_away(struct rpc *rpc, uint32_t verb, orlop_done_fn *done)
{
    const Csi__ControllerUnpublishVolumeRequest *request = rpc->request;
    const struct orlop_access access = {sizeof(access), 0, request->node_id};
    return control(rpc, (struct orlop_control){0, verb, request->volume_id, &access},
                   (struct wire_map){request->secrets, request->n_secrets}, done);
}

static void fenced(void *data, const struct orlop_reply *reply)
{
    if (reply->status != ORLOP_UNSUPPORTED)
        rpc_conclude(data, reply);
    else if (!take_away(data, ORLOP_CONTROL_UNPUBLISH, rpc_conclude))
        rpc_fail_refused(data);
}

/* The call does not say whether the node has released the volume, so it is always fenced. */
static bool controller_unpublish(struct rpc *rpc)
{
    const Csi__ControllerUnpublishVolumeRequest *request = rpc->request;
    struct found_volume volume;
    if (!check_given("volume_id", request->volume_id, &rpc->refusal))
        return false;
    if (!find_volume(rpc->csi, request->volume_id, &volume, &rpc->refusal) ||
        !(volume.info.flags & ORLOP_INFO_SHARED))
        return rpc_reply_empty(rpc);
    return check_given("node_id", request->node_id, &rpc->refusal) &&
           rpc_hold(rpc, request->volume_id) && take_away(rpc, ORLOP_CONTROL_FENCE, fenced);
}

bool start_modifying(struct rpc *rpc, const char *id, struct wire_map parameters,
                     struct wire_map secrets, orlop_done_fn *done)
{
    AUTO_FREE struct orlop_pair *pairs = wire_map_to_pairs(parameters.pairs, parameters.count);
    if (!pairs)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    return control(rpc, (struct orlop_control){0, ORLOP_CONTROL_MODIFY, id, .parameters = pairs},
                   secrets, done);
}

static void modified(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_UNSUPPORTED)
        rpc_fail(data, GRPC_INVALID_ARGUMENT, reply->message);
    else
        rpc_conclude(data, reply);
}

static bool controller_modify(struct rpc *rpc)
{
    const Csi__ControllerModifyVolumeRequest *request = rpc->request;
    return check_given("volume_id", request->volume_id, &rpc->refusal) &&
           rpc_hold(rpc, request->volume_id) &&
           start_modifying(
               rpc, request->volume_id,
               (struct wire_map){request->mutable_parameters, request->n_mutable_parameters},
               (struct wire_map){request->secrets, request->n_secrets}, modified);
}

const struct method sharing_methods[] = {
    {"/csi.v1.Controller/ControllerPublishVolume",
     &csi__controller_publish_volume_request__descriptor, controller_publish},
    {"/csi.v1.Controller/ControllerUnpublishVolume",
     &csi__controller_unpublish_volume_request__descriptor, controller_unpublish},
    {0},
};

const struct method modify_methods[] = {
    {"/csi.v1.Controller/ControllerModifyVolume",
     &csi__controller_modify_volume_request__descriptor, controller_modify},
    {0},
};
