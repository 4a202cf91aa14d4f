/* Staging and publishing. Each becomes a consumer, so the agent's records are the only state. */
#include "lookup.h"
#include "sharing.h"

#define CONTEXT_POD_NAME "csi.storage.k8s.io/pod.name"
#define CONTEXT_POD_NAMESPACE "csi.storage.k8s.io/pod.namespace"

/* Where and how a call wants its volume. */
struct placement {
    const char *id;
    const char *path;
    const Csi__VolumeCapability *capability;
    struct mounting mounting;
    /* "NAMESPACE/NAME", or NULL. */
    const char *pod;
};

static bool check_repeat(const struct csi *csi, struct placement *wanted,
                         const struct orlop_consumer *present, struct refusal *refusal)
{
    struct mounting *mounting = &wanted->mounting;
    const char *options = text_or(present->options, "");
    /* A PersistentVolume's mountOptions can be edited, and a restarted kubelet repeats its calls
     * with the new ones. A refusal would keep the running pod's containers from restarting. */
    if (csi->in_cluster)
        snprintf(mounting->options, sizeof(mounting->options), "%s", options);
    /* Likewise for the group: the kubelet passed one to releases that had VOLUME_MOUNT_GROUP, and
     * now repeats the call without it. */
    if (csi->in_cluster && !(mounting->flags & ORLOP_CONSUMER_FS_GROUP)) {
        mounting->flags |= present->flags & ORLOP_CONSUMER_FS_GROUP;
        mounting->group = present->group;
    }

    const char *difference = mounting_difference(mounting, present);
    if (!difference && !text_equal(mounting->options, options))
        difference = "list of mount_flags";
    return !difference ||
           refuse(refusal, GRPC_ALREADY_EXISTS, "volume %s is at %s already, with another %s",
                  wanted->id, wanted->path, difference);
}

/* The checks that both calls share. Fills in the volume's consumers. */
static bool check_placement(struct rpc *rpc, struct placement *wanted, struct consumers *consumers)
{
    struct refusal *refusal = &rpc->refusal;
    struct found_volume volume;
    if (!find_volume(rpc->csi, wanted->id, &volume, refusal) ||
        !find_consumers(rpc->csi, wanted->id, consumers, refusal))
        return false;
    const struct orlop_consumer *present = consumer_at(consumers, wanted->path);
    return check_fit(wanted->capability, &volume.info,
                     present ? GRPC_ALREADY_EXISTS : GRPC_FAILED_PRECONDITION, refusal) &&
           (!present || check_repeat(rpc->csi, wanted, present, refusal));
}

static bool place(struct rpc *rpc, const struct placement *wanted)
{
    const struct csi *csi = rpc->csi;
    const struct orlop_consumer consumer = {
        .size = sizeof(consumer),
        .flags = wanted->mounting.flags | ORLOP_CONSUMER_ROLL_BACK,
        .volume = wanted->id,
        .path = wanted->path,
        .name = wanted->pod,
        .options = text_or(wanted->mounting.options, NULL),
        .selinux_context = text_or(wanted->mounting.selinux_context, NULL),
        .group = wanted->mounting.group};
    return rpc_await(rpc, csi->api->consumer_mount(csi->client, &consumer, rpc_conclude, rpc),
                     rpc_conclude);
}

static bool stage_held(struct rpc *rpc);

static void former_stage_released(void *data, const struct orlop_reply *reply)
{
    if (reply->status != ORLOP_OK)
        rpc_conclude(data, reply);
    else if (!stage_held(data))
        rpc_fail_refused(data);
}

static bool stage_held(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__NodeStageVolumeRequest *request = rpc->request;
    struct placement wanted = {.id = request->volume_id,
                               .path = request->staging_target_path,
                               .capability = request->volume_capability};
    AUTO_CONSUMERS struct consumers consumers = {0};
    if (!mounting_for_stage(wanted.capability, &wanted.mounting, &rpc->refusal) ||
        !check_placement(rpc, &wanted, &consumers) ||
        !pass_secrets(rpc, wanted.id, request->secrets, request->n_secrets))
        return false;

    const struct orlop_consumer *former = consumer_staging(&consumers);
    if (!former || text_equal(former->path, wanted.path))
        return place(rpc, &wanted);
    if (consumer_publishing(&consumers) || map_get(&csi->held, former->path))
        return refuse(&rpc->refusal, GRPC_FAILED_PRECONDITION,
                      "volume %s is staged at %s and in use; unpublish and unstage it first",
                      wanted.id, former->path);
    /* A caller uses one staging path for a volume. It has forgotten the earlier one, which is
     * released first. */
    orlop_status status =
        csi->api->consumer_release(csi->client, former->path, former_stage_released, rpc);
    return rpc_await(rpc, status, former_stage_released);
}

/* ORLOP_NOT_FOUND leaves it to the node's own volumes. */
static void admitted(void *data, const struct orlop_reply *reply)
{
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND)
        rpc_conclude(data, reply);
    else if (!stage_held(data))
        rpc_fail_refused(data);
}

static bool admit(struct rpc *rpc)
{
    const struct csi *csi = rpc->csi;
    const Csi__NodeStageVolumeRequest *request = rpc->request;
    AUTO_FREE struct orlop_pair *context =
        wire_map_to_pairs(request->volume_context, request->n_volume_context);
    AUTO_FREE struct orlop_pair *grant =
        wire_map_to_pairs(request->publish_context, request->n_publish_context);
    AUTO_FREE struct orlop_pair *secrets = wire_map_to_pairs(request->secrets, request->n_secrets);
    if (!context || !grant || !secrets)
        return refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    const struct orlop_admission admission = {sizeof(admission),
                                              request->volume_capability->block ? ORLOP_SPEC_BLOCK
                                                                                : 0U,
                                              request->volume_id,
                                              context,
                                              grant,
                                              secrets};
    return rpc_await(rpc, csi->api->volume_admit(csi->client, &admission, admitted, rpc), admitted);
}

static bool stage(struct rpc *rpc)
{
    const Csi__NodeStageVolumeRequest *request = rpc->request;
    return check_given("volume_id", request->volume_id, &rpc->refusal) &&
           check_path("staging_target_path", request->staging_target_path, &rpc->refusal) &&
           check_capability(request->volume_capability, &rpc->refusal) &&
           rpc_hold(rpc, request->staging_target_path) && admit(rpc);
}

static bool check_staged(const Csi__NodePublishVolumeRequest *request,
                         const struct consumers *consumers, struct refusal *refusal)
{
    if (text_empty(request->staging_target_path))
        return refuse(refusal, GRPC_FAILED_PRECONDITION,
                      "staging_target_path is required; call NodeStageVolume first");
    if (!check_path("staging_target_path", request->staging_target_path, refusal))
        return false;
    const struct orlop_consumer *staging = consumer_at(consumers, request->staging_target_path);
    const uint32_t state = ORLOP_CONSUMER_STAGE | ORLOP_CONSUMER_RELEASED;
    return (staging && (staging->flags & state) == ORLOP_CONSUMER_STAGE) ||
           refuse(refusal, GRPC_FAILED_PRECONDITION,
                  "volume %s is not staged at %s; call NodeStageVolume first", request->volume_id,
                  request->staging_target_path);
}

/* Another target that the access mode of either side rules out, or NULL. */
static const struct orlop_consumer *find_rival(const struct placement *wanted,
                                               const struct consumers *consumers)
{
    for (size_t i = 0; i < consumers->count; i++) {
        const struct orlop_consumer *other = &consumers->items[i];
        if (!(other->flags & ORLOP_CONSUMER_STAGE) && !text_equal(other->path, wanted->path) &&
            ((other->flags | wanted->mounting.flags) & ORLOP_CONSUMER_EXCLUSIVE))
            return other;
    }
    return NULL;
}

static bool refuse_for_rival(struct rpc *rpc, const struct placement *wanted,
                             const struct orlop_consumer *rival)
{
    const struct csi *csi = rpc->csi;
    /* The kubelet enforces ReadWriteOncePod before it calls, so it knows nothing of the rival and
     * will never unpublish it. Its next attempt finds the volume free. */
    bool forgotten = csi->in_cluster && wanted->pod &&
                     wanted->capability->access_mode->mode == CSI__MODE__SINGLE_NODE_SINGLE_WRITER;
    if (forgotten)
        csi->api->consumer_release(csi->client, rival->path, NULL, NULL);
    return refuse(&rpc->refusal, GRPC_FAILED_PRECONDITION,
                  "the access mode allows one target, and volume %s is published at %s%s",
                  wanted->id, rival->path, forgotten ? ", which is being released" : "");
}

/* Nothing else is read from the volume's context. */
static char *pod_of(const Csi__NodePublishVolumeRequest *request)
{
    const char *name =
        wire_map_get(request->volume_context, request->n_volume_context, CONTEXT_POD_NAME);
    const char *namespace_name =
        wire_map_get(request->volume_context, request->n_volume_context, CONTEXT_POD_NAMESPACE);
    return name && namespace_name ? text_format("%.63s/%.253s", namespace_name, name) : NULL;
}

static bool publish(struct rpc *rpc)
{
    const Csi__NodePublishVolumeRequest *request = rpc->request;
    struct refusal *refusal = &rpc->refusal;
    AUTO_FREE char *pod = pod_of(request);
    struct placement wanted = {.id = request->volume_id,
                               .path = request->target_path,
                               .capability = request->volume_capability,
                               .pod = pod};
    AUTO_CONSUMERS struct consumers consumers = {0};
    if (!check_given("volume_id", request->volume_id, refusal) ||
        !check_path("target_path", request->target_path, refusal) ||
        !check_capability(wanted.capability, refusal) ||
        !mounting_for_publish(wanted.capability, request->readonly, &wanted.mounting, refusal) ||
        !rpc_hold(rpc, wanted.path) || !check_placement(rpc, &wanted, &consumers) ||
        !check_staged(request, &consumers, refusal))
        return false;
    const struct orlop_consumer *rival = find_rival(&wanted, &consumers);
    return rival ? refuse_for_rival(rpc, &wanted, rival) : place(rpc, &wanted);
}

const struct method publish_methods[] = {
    {"/csi.v1.Node/NodeStageVolume", &csi__node_stage_volume_request__descriptor, stage},
    {"/csi.v1.Node/NodePublishVolume", &csi__node_publish_volume_request__descriptor, publish},
    {0},
};
