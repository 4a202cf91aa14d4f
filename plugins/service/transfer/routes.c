/* The routes: checking a request, and choosing its steps. */
#include "support/kube/respond.h"
#include "support/schema/names.h"
#include "support/time/clock.h"
#include "transfer.h"

/* How long a new transfer waits for its client to open the lifeline and ask for something. */
#define FIRST_PATIENCE (30 * ORLOP_SECOND)

static void on_lifeline(void *data, UNUSED int32_t fd, UNUSED uint32_t events)
{
    transfer_abandon(data);
}

static void create_folder(struct transfer *transfer)
{
    transfer->abandoned = true;
    transfer_work(transfer, folder_create);
}

static void watch_lifeline(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    transfer->watch = service->api->io_new(service->client, transfer->lifeline, ORLOP_IO_READ,
                                           on_lifeline, transfer);
    if (!transfer->watch) {
        transfer_fail(transfer, ORLOP_TRANSIENT, "out of memory");
        return;
    }
    transfer->abandoned = false;
    transfer_next(transfer);
    service->api->timer_set(transfer->timer, FIRST_PATIENCE);
}

static bool is_claim_taken(const struct service *service, const char *claim)
{
    const struct transfer *other = NULL;
    map_foreach (&service->transfers, other) {
        bool is_over = other->abandoned && other->phase != PHASE_COMMITTING;
        if (claim && text_equal(other->claim, claim) && !is_over)
            return true;
    }
    return false;
}

static void serve_collection(void *data, const struct orlop_http_request *request)
{
    static step_fn *const steps[] = {create_folder, watch_lifeline, NULL};
    struct service *service = data;
    json_auto_t *body = json_parse(request->body);
    const char *claim = json_text_of(body, "claim");
    struct transfer *transfer = NULL;
    if (!text_equal(request->method, "POST") || !body) {
        respond_with(service->api, request, ORLOP_INVALID, "POST an object", NULL);
    } else if (is_claim_taken(service, claim)) {
        respond_with(service->api, request, ORLOP_IN_USE,
                     "another import or move is making that claim: wait for it to end", NULL);
    } else if (!(transfer = transfer_new(service, NULL))) {
        respond_with(service->api, request, ORLOP_TRANSIENT, NULL, NULL);
    } else {
        transfer->request = request;
        if (text_replace(&transfer->claim, claim))
            transfer_run(transfer, steps);
        else
            transfer_abandon(transfer);
    }
}

static bool names_own_claim(const struct transfer *transfer, json_t *body)
{
    json_t *claim = json_at(body, "claim");
    return is_label(object_namespace(claim)) && is_subdomain(object_name(claim)) &&
           text_equal(transfer->claim,
                      object_key(object_namespace(claim), object_name(claim)).text);
}

/* NULL if the request makes no sense. */
static step_fn *const *steps_for(const struct transfer *transfer, const char *action, json_t *body)
{
    const char *how = text_equal(action, "/read") ? json_text_of(body, "how") : NULL;
    bool has_volume = !text_empty(json_text_of(body, "volume"));
    if (text_equal(how, READ_COPY))
        return read_copy_steps;
    if (has_volume && (text_equal(how, READ_BESIDE) || text_equal(how, READ_EXCLUSIVE)))
        return read_steps;
    if (has_volume && text_equal(how, READ_ALONE))
        return read_alone_steps;
    if (text_equal(action, "/release"))
        return release_steps;
    if (text_equal(action, "/write") && names_own_claim(transfer, body))
        return write_steps;
    if (text_equal(action, "/commit") && names_own_claim(transfer, body))
        return prepare_steps;
    return NULL;
}

static void take(struct transfer *transfer, const struct orlop_http_request *request)
{
    transfer->request = request;
    transfer->asked = clock_monotonic();
}

static void serve_one(void *data, const struct orlop_http_request *request)
{
    static step_fn *const no_steps[] = {NULL};
    struct service *service = data;
    const char *rest = request->path + strlen(ROUTE_TRANSFERS "/");
    char id[ID_LENGTH + 1];
    snprintf(id, sizeof(id), "%s", rest);
    const char *action = rest + strlen(id);
    struct transfer *transfer = map_get(&service->transfers, id);
    if (!transfer || transfer->abandoned) {
        respond_with(service->api, request, ORLOP_NOT_FOUND,
                     "orlopd has called this transfer off, as it does when it restarts: run the "
                     "command again",
                     NULL);
        return;
    }
    json_auto_t *body = json_parse(request->body);
    step_fn *const *steps =
        text_equal(request->method, "POST") ? steps_for(transfer, action, body) : NULL;
    if (transfer->request) {
        respond_with(service->api, request, ORLOP_IN_USE, "another request is under way", NULL);
    } else if (text_equal(request->method, "DELETE") && !*action && !transfer->step) {
        take(transfer, request);
        transfer_abandon(transfer);
    } else if (steps == prepare_steps && transfer->phase != PHASE_OPEN) {
        take(transfer, request);
        if (!transfer->step)
            transfer_run(transfer, no_steps);
    } else if (steps && transfer->phase == PHASE_OPEN) {
        take(transfer, request);
        json_decref(transfer->body);
        transfer->body = json_incref(body);
        transfer_run(transfer, steps);
    } else {
        respond_with(service->api, request, ORLOP_INVALID,
                     "a transfer takes no such request, or not now", NULL);
    }
}

orlop_status routes_open(struct service *service)
{
    orlop_status status =
        service->api->add_route(service->client, ROUTE_TRANSFERS, 0, serve_collection, service);
    return status == ORLOP_OK ? service->api->add_route(service->client, ROUTE_TRANSFERS "/", 0,
                                                        serve_one, service)
                              : status;
}
