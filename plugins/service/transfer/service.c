/* Export, import and move. */
#include "commands.h"
#include "support/kube/respond.h"
#include "transfer.h"

/* A leftover may keep a volume from its mounts, so the agent is not ready before it is dealt with.
 * One that is stuck must not hold up all else. */
#define LEFTOVER_PATIENCE (10 * ORLOP_SECOND)

void service_check_leftovers(struct service *service)
{
    const struct transfer *transfer = NULL;
    map_foreach (&service->transfers, transfer) {
        if (transfer->is_leftover)
            return;
    }
    service->api->set_unready(service->client, NULL);
}

static void stop_waiting(void *data)
{
    const struct service *service = data;
    service->api->set_unready(service->client, NULL);
}

static void examine(void *data, struct orlop_call *call)
{
    const struct service *service = data;
    const struct transfer *transfer = NULL;
    map_foreach (&service->transfers, transfer) {
        bool withheld = transfer->phase == PHASE_WITHHELD;
        const char *what =
            transfer->problem
                ? orlop_format(call, "the %s %s is not finished: %s",
                               transfer->claim ? "import or move of" : "transfer in",
                               text_or(transfer->claim, transfer->folder), transfer->problem)
                : NULL;
        if (what)
            call->host->finding(call, withheld ? ORLOP_FINDING_ERROR : ORLOP_FINDING_WARNING, what,
                                withheld ? "run the orlop that began it"
                                         : "remove the cause; orlopd keeps trying");
    }
}

static orlop_status open_service(void *instance, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    struct service *service = instance;
    service->client = client;
    service->api = client->api;
    service->patience = client->api->timer_new(client, stop_waiting, service);
    if (!service->patience || routes_open(service) != ORLOP_OK ||
        client->api->add_doctor(client, examine, service) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", client->api->error(client));
    orlop_status status = folder_load_all(service, call);
    if (map_count(&service->transfers) > 0) {
        client->api->set_unready(client, "an interrupted export, import or move is being finished");
        client->api->timer_set(service->patience, LEFTOVER_PATIENCE);
        service_check_leftovers(service);
    }
    return status;
}

static void close_service(void *instance)
{
    const struct service *service = instance;
    struct transfer *transfer = NULL;
    map_foreach (&service->transfers, transfer) {
        service->api->io_free(TAKE(transfer->watch));
        if (transfer->request)
            respond_with(service->api, TAKE(transfer->request), ORLOP_CANCELLED,
                         "orlopd is stopping", NULL);
    }
}

static orlop_status create(struct orlop_call *call, void **instance)
{
    *instance = calloc(1, sizeof(struct service));
    return *instance ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static void destroy(void *instance)
{
    struct service *service = instance;
    map_clear(&service->transfers, transfer_free);
    free(service);
}

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = open_service,
    .close = close_service,
    .commands = transfer_commands,
};

ORLOP_PLUGIN(.oldest_level = 2, .name = "transfer", .summary = "export, import and move",
             .version = ORLOP_VERSION, .create = create, .destroy = destroy,
             .service = &service_ops);
