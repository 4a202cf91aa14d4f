/* The two phases of expansion. */
#include "lookup.h"
#include "sharing.h"

#include <inttypes.h>

/* Without required_bytes, the volume keeps its present size. */
static uint64_t target_bytes(const Csi__CapacityRange *range, uint64_t present)
{
    return range && range->required_bytes ? (uint64_t)range->required_bytes : present;
}

/* The range and the capability may each be NULL. */
static bool check_expansion(const Csi__CapacityRange *range,
                            const Csi__VolumeCapability *capability,
                            const struct orlop_volume_info *volume, struct refusal *refusal)
{
    if (!check_range(range, refusal))
        return false;
    if (capability && (!check_capability(capability, refusal) ||
                       !check_fit(capability, volume, GRPC_INVALID_ARGUMENT, refusal)))
        return false;
    if (range && range->limit_bytes &&
        size_to_report((uint64_t)range->limit_bytes, volume->bytes) > (uint64_t)range->limit_bytes)
        return refuse(refusal, GRPC_OUT_OF_RANGE,
                      "volume %s has %" PRIu64 " bytes, more than limit_bytes, and cannot shrink",
                      volume->id, volume->bytes);
    return true;
}

static bool failed(struct rpc *rpc, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        return false;
    bool never = reply->status == ORLOP_INFEASIBLE || reply->status == ORLOP_UNSUPPORTED;
    rpc_fail(rpc, never ? GRPC_OUT_OF_RANGE : code_for_status(reply->status), reply->message);
    return true;
}

static int64_t reported_bytes(const Csi__CapacityRange *range, uint64_t real)
{
    return wire_size(size_to_report(target_bytes(range, real), real));
}

static void storage_grown(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    const Csi__ControllerExpandVolumeRequest *request = rpc->request;
    if (failed(rpc, reply))
        return;
    Csi__ControllerExpandVolumeResponse response = CSI__CONTROLLER_EXPAND_VOLUME_RESPONSE__INIT;
    response.capacity_bytes = reported_bytes(request->capacity_range, reply->volume->bytes);
    response.node_expansion_required = !(reply->volume->flags & ORLOP_INFO_BLOCK) ||
                                       (reply->volume->flags & ORLOP_INFO_GROWTH_PENDING);
    rpc_reply(rpc, &response.base);
}

static bool grow(struct rpc *rpc, const struct orlop_volume_info *volume,
                 const Csi__CapacityRange *range, uint32_t phase, orlop_done_fn *done)
{
    const struct csi *csi = rpc->csi;
    uint64_t bytes = target_bytes(range, volume->bytes);
    return rpc_hold(rpc, volume->id) &&
           rpc_await(rpc, csi->api->volume_grow(csi->client, volume->id, bytes, phase, done, rpc),
                     done);
}

static bool controller_expand(struct rpc *rpc)
{
    const Csi__ControllerExpandVolumeRequest *request = rpc->request;
    const Csi__CapacityRange *range = request->capacity_range;
    struct refusal *refusal = &rpc->refusal;
    struct found_volume volume;
    if (!check_given("volume_id", request->volume_id, refusal))
        return false;
    if (!range || (range->required_bytes == 0 && range->limit_bytes == 0))
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "capacity_range is required");
    return find_volume(rpc->csi, request->volume_id, &volume, refusal) &&
           check_expansion(range, request->volume_capability, &volume.info, refusal) &&
           pass_secrets(rpc, request->volume_id, request->secrets, request->n_secrets) &&
           grow(rpc, &volume.info, range, ORLOP_GROW_STORAGE, storage_grown);
}

static void filesystem_grown(void *data, const struct orlop_reply *reply)
{
    struct rpc *rpc = data;
    const Csi__NodeExpandVolumeRequest *request = rpc->request;
    if (failed(rpc, reply))
        return;
    Csi__NodeExpandVolumeResponse response = CSI__NODE_EXPAND_VOLUME_RESPONSE__INIT;
    response.capacity_bytes = reported_bytes(request->capacity_range, reply->volume->bytes);
    rpc_reply(rpc, &response.base);
}

static bool node_expand(struct rpc *rpc)
{
    const Csi__NodeExpandVolumeRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    struct found_volume volume;
    AUTO_CONSUMERS struct consumers consumers = {0};
    return check_given("volume_id", request->volume_id, refusal) &&
           check_given("volume_path", request->volume_path, refusal) &&
           find_volume(rpc->csi, request->volume_id, &volume, refusal) &&
           find_consumer(rpc->csi, &volume.info, request->volume_path, &consumers, refusal) &&
           check_expansion(request->capacity_range, request->volume_capability, &volume.info,
                           refusal) &&
           pass_secrets(rpc, request->volume_id, request->secrets, request->n_secrets) &&
           grow(rpc, &volume.info, request->capacity_range, ORLOP_GROW_FILESYSTEM,
                filesystem_grown);
}

const struct method expand_methods[] = {
    {"/csi.v1.Controller/ControllerExpandVolume",
     &csi__controller_expand_volume_request__descriptor, controller_expand},
    {"/csi.v1.Node/NodeExpandVolume", &csi__node_expand_volume_request__descriptor, node_expand},
    {0},
};
