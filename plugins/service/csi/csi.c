/* The csi service: its settings and life cycle. */
#include "rpc.h"
#include "support/base/file.h"
#include "support/kube/object.h"

#include <orlop/service.h>

#define KUBELET_ROOT "/var/lib/kubelet"
#define UNIX_SCHEME "unix://"

static const struct orlop_setting settings[] = {
    {"endpoint", ORLOP_SETTING_TEXT, 0, NULL,
     "The CSI socket, as a path or a unix:// address; by default $CSI_ENDPOINT, else " KUBELET_ROOT
     "/plugins/DRIVER/csi.sock"},
    {"registration_dir", ORLOP_SETTING_TEXT, 0, NULL,
     "The folder that the kubelet watches for drivers, or empty for none; by default " KUBELET_ROOT
     "/plugins_registry in a cluster, else none"},
    {"capacity_namespace", ORLOP_SETTING_TEXT, 0, "kube-system",
     "The namespace for CSIStorageCapacity objects in a cluster, or empty for none"},
    {0},
};

/* `path` is NULL if memory ran out. */
static orlop_status check_socket_path(struct orlop_call *call, const char *setting, char *path)
{
    if (!path)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    tidy_path(path);
    if (!path_is_clean(path))
        return orlop_fail(call, ORLOP_INVALID,
                          "%s: %s is not an absolute path; CSI is served on a unix socket", setting,
                          path);
    if (!listener_path_fits(path))
        return orlop_fail(call, ORLOP_INVALID,
                          "%s: %s is too long for a socket; choose a shorter folder", setting,
                          path);
    return ORLOP_OK;
}

static orlop_status choose_endpoint(struct csi *csi, struct orlop_call *call)
{
    const char *given =
        text_or(call->host->setting_text(csi->context, "endpoint"), getenv("CSI_ENDPOINT"));
    if (text_empty(given))
        csi->endpoint = text_format(KUBELET_ROOT "/plugins/%s/csi.sock", csi->context->driver_name);
    else
        csi->endpoint = strdup(given + (text_starts(given, UNIX_SCHEME) ? strlen(UNIX_SCHEME) : 0));
    return check_socket_path(call, "endpoint", csi->endpoint);
}

static orlop_status choose_registration(struct csi *csi, struct orlop_call *call,
                                        const char *folder)
{
    if (text_empty(folder))
        return ORLOP_OK;
    csi->registration.path = text_format("%s/%s-reg.sock", folder, csi->context->driver_name);
    return check_socket_path(call, "registration_dir", csi->registration.path);
}

static orlop_status describe_topology(struct csi *csi, struct orlop_call *call)
{
    csi__pair__init(&csi->segment);
    csi->segment.key = text_format(TOPOLOGY_KEY_FORMAT, csi->context->driver_name);
    csi->segment.value = wire_text(csi->context->node_name);
    csi->segments[0] = &csi->segment;
    csi__topology__init(&csi->topology);
    csi->topology.segments = csi->segments;
    csi->topology.n_segments = ARRAY_SIZE(csi->segments);
    csi->topologies[0] = &csi->topology;
    return csi->segment.key ? ORLOP_OK : orlop_fail(call, ORLOP_FINAL, "out of memory");
}

static void csi_destroy(void *instance)
{
    struct csi *csi = instance;
    capacity_free(csi->capacity);
    stale_free(csi->stale);
    map_clear(&csi->held, NULL);
    map_clear(&csi->tallies, free);
    free(csi->registration.path);
    free(csi->registration.last_refusal);
    free(csi->segment.key);
    free(csi->endpoint);
    free(csi);
}

static orlop_status csi_create(struct orlop_call *call, void **instance)
{
    struct csi *csi = calloc(1, sizeof(*csi));
    if (!csi)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    csi->context = call->context;
    orlop_status status = describe_topology(csi, call);
    if (status == ORLOP_OK)
        status = choose_endpoint(csi, call);
    if (status == ORLOP_OK)
        status = choose_registration(csi, call,
                                     call->host->setting_text(csi->context, "registration_dir"));
    if (status != ORLOP_OK) {
        csi_destroy(csi);
        return status;
    }
    *instance = csi;
    return ORLOP_OK;
}

static void examine(void *data, struct orlop_call *call)
{
    const struct csi *csi = data;
    const char *what = orlop_format(call, "serving CSI on %s", csi->endpoint);
    if (what)
        call->host->finding(call, ORLOP_FINDING_OK, what, NULL);
    registration_examine(csi, call);
    capacity_examine(csi->capacity, call);
}

static orlop_status join_cluster(struct csi *csi, struct orlop_call *call)
{
    orlop_status status = capacity_open(csi, call);
    if (status == ORLOP_OK)
        status = stale_open(csi, call);
    if (status == ORLOP_OK && !call->host->setting_text(csi->context, "registration_dir"))
        status = choose_registration(csi, call, KUBELET_ROOT "/plugins_registry");
    return status;
}

static void csi_close(void *instance)
{
    struct csi *csi = instance;
    registration_close(csi);
    listener_close(TAKE(csi->listener));
    grpc_server_disconnect(&csi->server);
}

static orlop_status csi_open(void *instance, struct orlop_call *call,
                             const struct orlop_client *client)
{
    struct csi *csi = instance;
    csi->client = client;
    csi->api = client->api;
    csi->in_cluster = client->flags & ORLOP_CLIENT_SHARED_STORE;
    csi->controls = csi->api->pool_reach(client, NULL, 0, &(struct orlop_reach){0});
    csi->server = (struct grpc_server){.client = client, .handle = rpc_handle_csi, .data = csi};
    if (csi->api->add_doctor(client, examine, csi) != ORLOP_OK ||
        csi->api->add_metrics(client, rpc_collect_metrics, csi) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", csi->api->error(client));
    orlop_status status = csi->in_cluster ? join_cluster(csi, call) : ORLOP_OK;
    if (status != ORLOP_OK)
        return status;

    /* The kubelet calls the endpoint while it registers the driver, so that comes first. */
    csi->listener = listener_open(&csi->server, csi->endpoint, call);
    status = csi->listener ? registration_open(csi, call) : ORLOP_FINAL;
    if (status != ORLOP_OK)
        csi_close(csi);
    return status;
}

static const struct orlop_service_ops service = {
    .size = sizeof(service), .open = csi_open, .close = csi_close};

ORLOP_PLUGIN(.name = "csi", .summary = "a CSI driver that registers with the kubelet",
             .version = ORLOP_VERSION, .settings = settings, .create = csi_create,
             .destroy = csi_destroy, .service = &service);
