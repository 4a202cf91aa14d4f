#include "requests.h"

#include "support/time/clock.h"

#include <inttypes.h>

#define MOST_TRIES 8
/* Events go one at a time, so they would pile up without end behind a slow server. */
#define MOST_OPEN_EVENTS 1000
/* An Event costs the server as much as a write that somebody waits for. So Events wait until other
 * requests have paused for EVENT_PAUSE, but no longer than LONGEST_EVENT_WAIT. */
#define EVENT_PAUSE (25 * ORLOP_MILLISECOND)
#define LONGEST_EVENT_WAIT (500 * ORLOP_MILLISECOND)

struct request {
    TAILQ_ENTRY(request) link;
    struct requests *requests;
    struct lane *lane;
    struct transfer transfer;
    const struct orlop_kind *kind;
    store_done_fn *done;
    void *data;
    unsigned tries;
    /* On the monotonic clock. */
    int64_t added;

    /* For a list: what its pages have given so far, and how much of the path they share. */
    json_t *items;
    struct reader reader;
    size_t first_path_length;
};

static void request_free(struct request *request)
{
    transfer_clear(&request->transfer);
    reader_reset(&request->reader);
    json_decref(request->items);
    free(request);
}

/* The request is on neither list. */
static void answer(struct request *request, int code, json_t *body)
{
    request->requests->answered++;
    request->lane->open--;
    request->lane->last_answer = clock_monotonic();
    request->done(request->data, body ? code : 504, body ? body : request->requests->no_memory);
    request_free(request);
}

static void wake(struct requests *requests)
{
    if (requests->timer)
        requests->transport->client->api->timer_set(
            requests->timer, MAX(requests->paused_until - clock_monotonic(), 0));
}

static void fail_waiting(struct requests *requests, json_t *failure)
{
    /* Take the queues first, so that requests which the callbacks add are not failed too. */
    struct request_list doomed = TAILQ_HEAD_INITIALIZER(doomed);
    for (size_t i = 0; i < LANES; i++)
        TAILQ_CONCAT(&doomed, &requests->lanes[i].waiting, link);
    for (struct request *request; (request = TAILQ_FIRST(&doomed));) {
        TAILQ_REMOVE(&doomed, request, link);
        answer(request, 503, failure);
    }
}

static void send_again(struct request *request)
{
    TAILQ_INSERT_HEAD(&request->lane->waiting, request, link);
}

/* `token` is NULL for the first page. */
static void turn_to_page(struct request *request, const char *token)
{
    struct buffer *path = &request->transfer.path;
    if (!path->failed)
        path->text[path->length = request->first_path_length] = '\0';
    if (!token)
        json_array_clear(request->items);
    transfer_query(&request->transfer, "continue", token);
    send_again(request);
}

static void take_answer(struct request *request)
{
    struct transfer *transfer = &request->transfer;
    json_auto_t *body =
        request->items ? reader_envelope(&request->reader) : reader_parse(&transfer->text);
    const char *token = text_or(json_text_at(body, "metadata.continue"), NULL);
    if (request->items && token) {
        turn_to_page(request, token);
        return;
    }
    bool usable = request->items ? json_object_set(body, "items", request->items) == 0
                                 : text_equal(json_text_of(body, "kind"), "Status") ||
                                       reader_complete(body, request->kind);
    if (!usable)
        transfer_fail(transfer, text_equal(transfer->method, "GET") ? 503 : 504,
                      "cannot read the answer of the API server");
    answer(request, transfer->code, usable ? body : transfer->failure);
}

static void finished(struct transfer *transfer)
{
    struct request *request = CONTAINER_OF(transfer, struct request, transfer);
    struct requests *requests = request->requests;
    TAILQ_REMOVE(&requests->running, request, link);
    request->lane->running--;

    if (transfer_succeeded(transfer)) {
        take_answer(request);
    } else if (transfer->code == 429 && ++request->tries < MOST_TRIES) {
        requests->throttled++;
        int64_t until =
            clock_monotonic() + transport_backoff(request->tries, transfer->retry_after);
        requests->paused_until = MAX(requests->paused_until, until);
        send_again(request);
    } else if (transfer->code == 410 && request->items && ++request->tries < MOST_TRIES) {
        turn_to_page(request, NULL);
    } else {
        /* Fail the whole queue, or each request would wait out the same timeout in turn. */
        if (transfer->unreachable)
            fail_waiting(requests, transfer->failure);
        answer(request, transfer->code, transfer->failure);
    }
    wake(requests);
}

static void send_from(struct requests *requests, struct lane *lane)
{
    struct request *request = NULL;
    while (lane->running < lane->most_running && (request = TAILQ_FIRST(&lane->waiting))) {
        TAILQ_REMOVE(&lane->waiting, request, link);
        if (request->transfer.method && transport_start(requests->transport, &request->transfer)) {
            TAILQ_INSERT_TAIL(&requests->running, request, link);
            lane->running++;
        } else {
            answer(request, request->transfer.code, request->transfer.failure);
        }
    }
}

/* How long the first of the waiting Events has yet to give way. */
static int64_t event_delay(const struct requests *requests)
{
    const struct lane *others = &requests->lanes[LANE_OBJECTS];
    const struct request *first = TAILQ_FIRST(&requests->lanes[LANE_EVENTS].waiting);
    if (!first)
        return 0;
    int64_t due = first->added + LONGEST_EVENT_WAIT;
    if (others->open == 0)
        due = MIN(due, others->last_answer + EVENT_PAUSE);
    return due - clock_monotonic();
}

static void send_waiting(void *data)
{
    struct requests *requests = data;
    if (clock_monotonic() < requests->paused_until) {
        wake(requests);
        return;
    }
    int64_t delay = event_delay(requests);
    /* Set the timer before sending, since callbacks may then set it to an earlier time. */
    if (delay > 0)
        requests->transport->client->api->timer_set(requests->timer, delay);
    send_from(requests, &requests->lanes[LANE_LEASES]);
    send_from(requests, &requests->lanes[LANE_OBJECTS]);
    if (delay <= 0)
        send_from(requests, &requests->lanes[LANE_EVENTS]);
}

static bool take_item(void *data, json_t *item)
{
    struct request *request = data;
    return reader_complete(item, request->kind) && json_array_append(request->items, item) == 0;
}

static bool describe_list(struct request *request, const struct store_request *asked)
{
    struct transfer *transfer = &request->transfer;
    transfer_aim(transfer, request->kind, text_or(asked->namespace_name, NULL), NULL);
    buffer_printf(&transfer->path, "?limit=%" PRId64, request->requests->transport->page_size);
    transfer_query(transfer, "fieldSelector", asked->field_selector);
    transfer_query(transfer, "labelSelector", asked->label_selector);
    request->first_path_length = transfer->path.length;
    request->reader = (struct reader){READER_LIST, take_item, request};
    transfer->reader = &request->reader;
    request->items = json_array();
    return request->items;
}

static bool describe_single(struct request *request, const struct store_request *asked)
{
    struct transfer *transfer = &request->transfer;
    transfer_aim(transfer, request->kind,
                 text_or(asked->namespace_name, text_or(object_namespace(asked->body), "default")),
                 asked->verb == ORLOP_VERB_CREATE ? NULL : asked->name);
    if (asked->flags & ORLOP_OBJECT_STATUS)
        buffer_printf(&transfer->path, "/status");
    if (asked->verb == ORLOP_VERB_GET)
        return true;

    json_auto_t *body = asked->body ? json_copy(asked->body) : json_object();
    if (asked->flags & ORLOP_OBJECT_DRY_RUN) {
        transfer_query(transfer, "dryRun", "All");
        /* The API server ignores the query of a deletion that has a body. */
        if (asked->verb == ORLOP_VERB_DELETE &&
            !json_put_at(body, "dryRun", json_pack("[s]", "All")))
            return false;
    }
    transfer->body = json_print(body);
    return transfer->body;
}

static const char *method_of(uint32_t verb)
{
    switch (verb) {
    case ORLOP_VERB_GET:
    case ORLOP_VERB_LIST:
        return "GET";
    case ORLOP_VERB_CREATE:
        return "POST";
    case ORLOP_VERB_REPLACE:
        return "PUT";
    case ORLOP_VERB_PATCH:
        return "PATCH";
    case ORLOP_VERB_DELETE:
        return "DELETE";
    default:
        return NULL;
    }
}

/* A request that is left with no method has its answer already. */
static bool describe(struct request *request, const struct store_request *asked)
{
    struct transfer *transfer = &request->transfer;
    bool needs_name = asked->verb != ORLOP_VERB_LIST && asked->verb != ORLOP_VERB_CREATE;
    /* With no name the path would be the collection's, and a deletion would take all of it. */
    bool unnamed =
        text_empty(asked->name) || text_equal(asked->name, ".") || text_equal(asked->name, "..");
    if (!request->kind || !method_of(asked->verb) || (needs_name && unnamed)) {
        transfer->code = 404;
        transfer->failure = object_failure(404, "NotFound", "the request names no object");
        return transfer->failure;
    }
    transfer->method = method_of(asked->verb);
    transfer->timeout = request->requests->transport->timeout;
    transfer->finished = finished;
    return asked->verb == ORLOP_VERB_LIST ? describe_list(request, asked)
                                          : describe_single(request, asked);
}

orlop_status requests_add(struct requests *requests, const struct store_request *asked,
                          store_done_fn *done, void *data)
{
    if (!requests->timer)
        return ORLOP_CANCELLED;
    bool event = text_equal(asked->kind, KIND_EVENT);
    bool lease = text_equal(asked->kind, KIND_LEASE);
    struct lane *lane = &requests->lanes[event ? LANE_EVENTS : lease ? LANE_LEASES : LANE_OBJECTS];
    bool reads = asked->verb == ORLOP_VERB_GET || asked->verb == ORLOP_VERB_LIST;
    if (event && !reads && lane->open >= MOST_OPEN_EVENTS)
        return ORLOP_TRANSIENT;
    struct request *request = malloc(sizeof(*request));
    if (!request)
        return ORLOP_TRANSIENT;
    *request = (struct request){.requests = requests,
                                .kind = kind_named(requests->kinds, asked->kind),
                                .done = done,
                                .data = data};
    if (!describe(request, asked)) {
        request_free(request);
        return ORLOP_TRANSIENT;
    }
    request->lane = lane;
    request->added = clock_monotonic();
    lane->open++;
    TAILQ_INSERT_TAIL(&lane->waiting, request, link);
    wake(requests);
    return ORLOP_OK;
}

bool requests_open(struct requests *requests, struct transport *transport, int64_t connections)
{
    const struct orlop_client *client = transport->client;
    requests->transport = transport;
    for (size_t i = 0; i < LANES; i++) {
        TAILQ_INIT(&requests->lanes[i].waiting);
        requests->lanes[i].most_running = i == LANE_EVENTS ? 1 : connections;
    }
    TAILQ_INIT(&requests->running);
    requests->no_memory = object_failure(504, "Timeout", "the agent ran out of memory");
    requests->timer = client->api->timer_new(client, send_waiting, requests);
    return requests->no_memory && requests->timer;
}

void requests_close(struct requests *requests)
{
    if (requests->timer) {
        requests->transport->client->api->timer_free(TAKE(requests->timer));
        for (struct request *request; (request = TAILQ_FIRST(&requests->running));) {
            TAILQ_REMOVE(&requests->running, request, link);
            transport_cancel(requests->transport, &request->transfer);
            transfer_fail(&request->transfer, 504, "the agent is stopping");
            answer(request, 504, request->transfer.failure);
        }
        json_auto_t *failure = object_failure(503, "ServiceUnavailable", "the agent is stopping");
        fail_waiting(requests, failure);
    }
    json_decref(TAKE(requests->no_memory));
}
