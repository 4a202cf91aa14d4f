/* Registering with the kubelet, which calls each socket that appears in its registry folder, and
 * all of them when it starts.
 *
 * The kubelet forgets a driver whose socket is removed, and cannot register one while the API
 * server is down. So while it has volumes here, a stop leaves the socket's file in place, and the
 * next run replaces it only once the API server answers. Meanwhile the kubelet goes on calling the
 * endpoint that it knows. */
#include "lookup.h"
#include "rpc.h"
#include "support/time/clock.h"

#define LONGEST_RETRY (16 * ORLOP_SECOND)
#define PROBE_PERIOD (2 * ORLOP_SECOND)
/* A kubelet that knows the driver measures its volumes at least every two minutes. */
#define LONGEST_SILENCE (180 * ORLOP_SECOND)

static bool get_info(struct rpc *rpc)
{
    char *versions[] = {wire_text("1.0.0")};
    Csi__PluginInfo response = CSI__PLUGIN_INFO__INIT;
    response.type = wire_text("CSIPlugin");
    response.name = wire_text(rpc->csi->context->driver_name);
    response.endpoint = rpc->csi->endpoint;
    response.supported_versions = versions;
    response.n_supported_versions = ARRAY_SIZE(versions);
    return rpc_reply(rpc, &response.base);
}

static void note_acceptance(struct csi *csi)
{
    orlop_log(csi->context, ORLOP_LOG_INFO, "registered with the kubelet as %s",
              csi->context->driver_name);
    csi->registration.refusals = 0;
    text_replace(&csi->registration.last_refusal, NULL);
    /* If the Node object is new, the capacities of the old one were collected with it. */
    capacity_verify(csi->capacity);
}

static void note_refusal(struct csi *csi, const char *cause)
{
    struct registration *registration = &csi->registration;
    free(registration->last_refusal);
    registration->last_refusal = text_format("the kubelet refused the driver: %.1000s", cause);
    if (registration->last_refusal) {
        text_make_utf8(registration->last_refusal);
        orlop_log(csi->context, ORLOP_LOG_WARNING, "%s", registration->last_refusal);
    }
    /* Not every kubelet tries again by itself, but each one calls a new socket. */
    listener_renew(registration->listener,
                   backoff_delay(++registration->refusals, ORLOP_SECOND, LONGEST_RETRY));
}

static bool notify_status(struct rpc *rpc)
{
    struct csi *csi = rpc->csi;
    const Csi__RegistrationStatus *status = rpc->request;
    csi->registration.accepted = status->plugin_registered;
    if (status->plugin_registered)
        note_acceptance(csi);
    else
        note_refusal(csi, status->error);
    csi->api->set_unready(csi->client, csi->registration.last_refusal);
    return rpc_reply_empty(rpc);
}

const struct method registration_methods[] = {
    {"/pluginregistration.Registration/GetInfo", &csi__empty__descriptor, get_info},
    {"/pluginregistration.Registration/NotifyRegistrationStatus",
     &csi__registration_status__descriptor, notify_status},
    {0},
};

static bool kubelet_needs_driver(const struct csi *csi)
{
    return csi->in_cluster && has_consumers(csi, NULL);
}

static void api_server_probed(void *data, const struct orlop_reply *reply)
{
    struct csi *csi = data;
    bool away = reply->status == ORLOP_TRANSIENT || reply->status == ORLOP_UNCERTAIN;
    if (!csi->registration.listener)
        return;
    if (away && clock_monotonic() - csi->last_call < LONGEST_SILENCE)
        csi->api->timer_set(csi->registration.timer, PROBE_PERIOD);
    else
        listener_renew(csi->registration.listener, 0);
}

static void probe_api_server(void *data)
{
    read_node(data, api_server_probed, data);
}

orlop_status registration_open(struct csi *csi, struct orlop_call *call)
{
    struct registration *registration = &csi->registration;
    if (!registration->path)
        return ORLOP_OK;
    registration->server =
        (struct grpc_server){.client = csi->client, .handle = rpc_handle_registration, .data = csi};
    if (!kubelet_needs_driver(csi) || access(registration->path, F_OK) != 0) {
        registration->listener = listener_open(&registration->server, registration->path, call);
        return registration->listener ? ORLOP_OK : ORLOP_FINAL;
    }

    registration->listener = listener_new(&registration->server, registration->path);
    registration->timer = csi->api->timer_new(csi->client, probe_api_server, csi);
    if (!registration->listener || !registration->timer)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    csi->last_call = clock_monotonic();
    csi->api->timer_set(registration->timer, 0);
    return ORLOP_OK;
}

void registration_examine(const struct csi *csi, struct orlop_call *call)
{
    const struct registration *registration = &csi->registration;
    if (!registration->path)
        return;
    if (registration->accepted)
        call->host->finding(call, ORLOP_FINDING_OK, "registered with the kubelet", NULL);
    else if (registration->last_refusal)
        call->host->finding(call, ORLOP_FINDING_ERROR, registration->last_refusal,
                            "the agent keeps trying; the kubelet's log may say more");
    else
        call->host->finding(call, ORLOP_FINDING_WARNING, "no kubelet has registered the driver",
                            "check that the kubelet runs, and that registration_dir is the folder "
                            "plugins_registry under its root");
}

void registration_close(struct csi *csi)
{
    struct listener *listener = TAKE(csi->registration.listener);
    if (listener && kubelet_needs_driver(csi))
        listener_abandon(listener);
    else
        listener_close(listener);
    csi->api->timer_free(TAKE(csi->registration.timer));
    grpc_server_disconnect(&csi->registration.server);
}
