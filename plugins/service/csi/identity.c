/* The calls that describe the driver and its node. */
#include "sharing.h"

/* The numbers of the specification's capability types. */
enum {
    PLUGIN_CONTROLLER_SERVICE = 1,
    PLUGIN_VOLUME_ACCESSIBILITY_CONSTRAINTS = 2,
    EXPANSION_NONE = 0,
    EXPANSION_ONLINE = 1,

    CONTROLLER_CREATE_DELETE_VOLUME = 1,
    CONTROLLER_PUBLISH_UNPUBLISH_VOLUME = 2,
    CONTROLLER_LIST_VOLUMES = 3,
    CONTROLLER_GET_CAPACITY = 4,
    CONTROLLER_CREATE_DELETE_SNAPSHOT = 5,
    CONTROLLER_LIST_SNAPSHOTS = 6,
    CONTROLLER_CLONE_VOLUME = 7,
    CONTROLLER_EXPAND_VOLUME = 9,
    CONTROLLER_GET_VOLUME = 12,
    CONTROLLER_SINGLE_NODE_MULTI_WRITER = 13,
    CONTROLLER_MODIFY_VOLUME = 14,

    NODE_STAGE_UNSTAGE_VOLUME = 1,
    NODE_GET_VOLUME_STATS = 2,
    NODE_EXPAND_VOLUME = 3,
    NODE_VOLUME_CONDITION = 4,
    NODE_SINGLE_NODE_MULTI_WRITER = 5,
    NODE_VOLUME_MOUNT_GROUP = 6
};

#define MOST_CAPABILITIES 12

/* `types` ends with 0. */
static bool reply_capabilities(struct rpc *rpc, const int32_t types[MOST_CAPABILITIES],
                               int32_t expansion)
{
    Csi__CapabilityType values[MOST_CAPABILITIES];
    Csi__Capability capabilities[MOST_CAPABILITIES];
    Csi__Capability *list[MOST_CAPABILITIES];
    size_t count = 0;
    for (size_t i = 0; i < MOST_CAPABILITIES; i++) {
        csi__capability_type__init(&values[i]);
        csi__capability__init(&capabilities[i]);
        list[i] = &capabilities[i];
    }
    for (; types[count]; count++) {
        values[count].type = types[count];
        capabilities[count].rpc = &values[count];
    }
    if (expansion != EXPANSION_NONE) {
        values[count].type = expansion;
        capabilities[count].volume_expansion = &values[count];
        count++;
    }
    Csi__CapabilitiesResponse response = CSI__CAPABILITIES_RESPONSE__INIT;
    response.capabilities = list;
    response.n_capabilities = count;
    return rpc_reply(rpc, &response.base);
}

static bool get_plugin_capabilities(struct rpc *rpc)
{
    static const int32_t types[MOST_CAPABILITIES] = {PLUGIN_CONTROLLER_SERVICE,
                                                     PLUGIN_VOLUME_ACCESSIBILITY_CONSTRAINTS};
    return reply_capabilities(rpc, types, EXPANSION_ONLINE);
}

static bool get_controller_capabilities(struct rpc *rpc)
{
    int32_t types[MOST_CAPABILITIES] = {CONTROLLER_CREATE_DELETE_VOLUME,
                                        CONTROLLER_LIST_VOLUMES,
                                        CONTROLLER_GET_CAPACITY,
                                        CONTROLLER_CREATE_DELETE_SNAPSHOT,
                                        CONTROLLER_LIST_SNAPSHOTS,
                                        CONTROLLER_CLONE_VOLUME,
                                        CONTROLLER_EXPAND_VOLUME,
                                        CONTROLLER_GET_VOLUME,
                                        CONTROLLER_SINGLE_NODE_MULTI_WRITER};
    int32_t *end = types;
    while (*end)
        end++;
    if (rpc->csi->controls & ORLOP_CONTROL_PUBLISH)
        *end++ = CONTROLLER_PUBLISH_UNPUBLISH_VOLUME;
    if (rpc->csi->controls & ORLOP_CONTROL_MODIFY)
        *end = CONTROLLER_MODIFY_VOLUME;
    return reply_capabilities(rpc, types, EXPANSION_NONE);
}

static bool get_node_capabilities(struct rpc *rpc)
{
    /* In a cluster this capability is left out. The kubelet would pass on a pod's fsGroup but not
     * its fsGroupChangePolicy; without the capability it applies both itself. */
    int32_t mount_group = rpc->csi->in_cluster ? 0 : NODE_VOLUME_MOUNT_GROUP;
    const int32_t types[MOST_CAPABILITIES] = {
        NODE_STAGE_UNSTAGE_VOLUME, NODE_GET_VOLUME_STATS,         NODE_EXPAND_VOLUME,
        NODE_VOLUME_CONDITION,     NODE_SINGLE_NODE_MULTI_WRITER, mount_group};
    return reply_capabilities(rpc, types, EXPANSION_NONE);
}

static bool get_plugin_info(struct rpc *rpc)
{
    Csi__GetPluginInfoResponse response = CSI__GET_PLUGIN_INFO_RESPONSE__INIT;
    response.name = wire_text(rpc->csi->context->driver_name);
    response.vendor_version = wire_text(ORLOP_VERSION);
    return rpc_reply(rpc, &response.base);
}

/* Every call is served from the node's records, which are loaded before the socket exists. */
static bool probe(struct rpc *rpc)
{
    Csi__BoolValue ready = CSI__BOOL_VALUE__INIT;
    Csi__ProbeResponse response = CSI__PROBE_RESPONSE__INIT;
    ready.value = true;
    response.ready = &ready;
    return rpc_reply(rpc, &response.base);
}

static bool get_node_info(struct rpc *rpc)
{
    Csi__NodeGetInfoResponse response = CSI__NODE_GET_INFO_RESPONSE__INIT;
    struct csi *csi = rpc->csi;
    struct orlop_reach reach;
    csi->api->pool_reach(csi->client, NULL, 0, &reach);
    AUTO_WIRE_MAP struct wire_map sites = wire_map_from(reach.topology);
    AUTO_FREE Csi__Pair **segments = calloc(sites.count + 1, sizeof(Csi__Pair *));
    if (!reach.topology || !sites.pairs || !segments)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    Csi__Topology topology = csi->topology;
    topology.segments = segments;
    segments[0] = &csi->segment;
    for (size_t i = 0; i < sites.count; i++)
        segments[topology.n_segments++] = sites.pairs[i];
    response.node_id = wire_text(csi->context->node_name);
    response.accessible_topology = &topology;
    return rpc_reply(rpc, &response.base);
}

const struct method identity_methods[] = {
    {"/csi.v1.Identity/GetPluginInfo", &csi__empty__descriptor, get_plugin_info},
    {"/csi.v1.Identity/GetPluginCapabilities", &csi__empty__descriptor, get_plugin_capabilities},
    {"/csi.v1.Identity/Probe", &csi__empty__descriptor, probe},
    {"/csi.v1.Controller/ControllerGetCapabilities", &csi__empty__descriptor,
     get_controller_capabilities},
    {"/csi.v1.Node/NodeGetCapabilities", &csi__empty__descriptor, get_node_capabilities},
    {"/csi.v1.Node/NodeGetInfo", &csi__empty__descriptor, get_node_info},
    {0},
};
