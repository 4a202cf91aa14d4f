#include "watch.h"

#include "support/time/clock.h"

#include <inttypes.h>

/* A watch that ends sooner than this has not shown that it works. */
#define SHORTEST_HEALTHY_WATCH (ORLOP_SECOND / 2)
/* How often a kind that the server lacks is asked for. */
#define ABSENCE_POLL (10 * ORLOP_SECOND)

static void schedule(struct watch *watch, int64_t delay)
{
    watch->transport->client->api->timer_set(watch->timer, delay);
}

static void start_over(struct watch *watch)
{
    free(TAKE(watch->version));
    free(TAKE(watch->token));
    watch->announced = false;
}

/* Delivers STORE_LISTING, but only once the server answers: until then the cache stays valid. */
static void announce(struct watch *watch)
{
    if (!watch->announced)
        watch->changed(watch->data, STORE_LISTING, NULL);
    watch->announced = true;
}

static bool take_item(void *data, json_t *item)
{
    struct watch *watch = data;
    if (!reader_complete(item, watch->kind))
        return false;
    announce(watch);
    watch->changed(watch->data, STORE_PUT, item);
    return true;
}

static bool take_event(void *data, json_t *event)
{
    struct watch *watch = data;
    const char *type = json_text_of(event, "type");
    json_t *object = json_object_get(event, "object");
    if (text_equal(type, "ERROR")) {
        watch->stream_error = (int)json_integer_at(object, "code", 500);
        return false;
    }
    bool deleted = text_equal(type, "DELETED");
    bool put = text_equal(type, "ADDED") || text_equal(type, "MODIFIED");
    if (!object_version(object) || ((put || deleted) && !reader_complete(object, watch->kind)))
        return false;
    if (put || deleted)
        watch->changed(watch->data, deleted ? STORE_DELETED : STORE_PUT, object);
    /* A bookmark event changes nothing but the version. */
    return text_replace(&watch->version, object_version(object));
}

static void retry(struct watch *watch)
{
    const struct transfer *transfer = &watch->transfer;
    /* The transport reports what is wrong with the server as a whole. */
    bool own = !transfer->unreachable && transfer->code != 401 && transfer->code != 410;
    if (own && !transfer_succeeded(transfer) && (transfer->code == 403 || watch->failures > 1)) {
        if (!watch->trouble)
            orlop_log(watch->transport->client->context, ORLOP_LOG_WARNING, "cannot follow %s: %s",
                      watch->kind->plural, transfer_message(transfer));
        text_replace(&watch->trouble, transfer_message(transfer));
    }
    schedule(watch, transport_backoff(++watch->failures, transfer->retry_after));
}

/* A kind whose definition is not installed has no objects, until somebody installs it. */
static void note_absence(struct watch *watch)
{
    if (!watch->absent) {
        announce(watch);
        watch->changed(watch->data, STORE_SYNCED, NULL);
    }
    watch->absent = true;
    watch->failures = 0;
    free(TAKE(watch->trouble));
    start_over(watch);
    schedule(watch, transport_jitter(ABSENCE_POLL));
}

static void page_ended(struct watch *watch)
{
    struct transfer *transfer = &watch->transfer;
    if (transfer->code == 404 && !watch->kind->rules) {
        note_absence(watch);
        return;
    }
    watch->absent = false;
    json_auto_t *list = transfer_succeeded(transfer) ? reader_envelope(&watch->reader) : NULL;
    const char *token = text_or(json_text_at(list, "metadata.continue"), NULL);
    if (!list || !text_replace(&watch->token, token) ||
        (!token && !text_replace(&watch->version, object_version(list)))) {
        if (transfer_succeeded(transfer))
            transfer_fail(transfer, 503, "the API server's answer is no list");
        /* After a 429 ask for the same page again. After any other failure, list from the start. */
        if (transfer->code != 429)
            start_over(watch);
        retry(watch);
        return;
    }
    announce(watch);
    if (!token) {
        watch->listings++;
        watch->changed(watch->data, STORE_SYNCED, NULL);
    }
    schedule(watch, 0);
}

static void stream_ended(struct watch *watch)
{
    struct transfer *transfer = &watch->transfer;
    if (watch->stream_error)
        transfer_fail(transfer, watch->stream_error, "the API server ended the watch with error %d",
                      watch->stream_error);
    bool lasted = clock_monotonic() - watch->started >= SHORTEST_HEALTHY_WATCH;
    if (lasted && transfer->answered)
        watch->failures = 0;
    /* The version is too old, or too new for a server that was restored; or an event was lost; or
     * the kind's definition was removed. */
    if (transfer->code == 404 || transfer->code == 410 || transfer->code == 504 ||
        (transfer->unreadable && !watch->stream_error))
        start_over(watch);
    if (lasted && transfer_succeeded(transfer))
        schedule(watch, 0);
    else
        retry(watch);
}

static void finished(struct transfer *transfer)
{
    struct watch *watch = CONTAINER_OF(transfer, struct watch, transfer);
    if (watch->version) {
        if (transfer->answered && !transfer->unreadable)
            free(TAKE(watch->trouble));
        stream_ended(watch);
    } else {
        page_ended(watch);
    }
}

static void ask(void *data)
{
    struct watch *watch = data;
    struct transfer *transfer = &watch->transfer;
    transfer_aim(transfer, watch->kind, watch->namespace_name, NULL);
    transfer->timeout = watch->transport->timeout;
    if (watch->version) {
        /* The server ends the watch after `seconds`. If it does not, the connection is dead. */
        int64_t seconds = MAX(transport_jitter(watch->period) / ORLOP_SECOND, 1);
        transfer->timeout += seconds * ORLOP_SECOND;
        buffer_printf(&transfer->path,
                      "?watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64, seconds);
        transfer_query(transfer, "resourceVersion", watch->version);
    } else {
        buffer_printf(&transfer->path, "?limit=%" PRId64, watch->transport->page_size);
        transfer_query(transfer, "continue", watch->token);
    }
    watch->reader.item_depth = watch->version ? READER_STREAM : READER_LIST;
    watch->reader.take = watch->version ? take_event : take_item;
    watch->stream_error = 0;
    watch->started = clock_monotonic();
    if (!transport_start(watch->transport, transfer))
        retry(watch);
}

struct watch *watch_new(const struct watch *wanted)
{
    const struct orlop_client *client = wanted->transport->client;
    struct watch *watch = malloc(sizeof(*watch));
    if (!watch)
        return NULL;
    *watch = (struct watch){wanted->transport, wanted->kind, wanted->namespace_name,
                            wanted->changed,   wanted->data, wanted->period};
    watch->reader.data = watch;
    watch->transfer =
        (struct transfer){.method = "GET", .reader = &watch->reader, .finished = finished};
    watch->timer = client->api->timer_new(client, ask, watch);
    if (!watch->timer) {
        free(watch);
        return NULL;
    }
    schedule(watch, 0);
    return watch;
}

void watch_free(struct watch *watch)
{
    watch->transport->client->api->timer_free(watch->timer);
    transport_cancel(watch->transport, &watch->transfer);
    transfer_clear(&watch->transfer);
    reader_reset(&watch->reader);
    start_over(watch);
    free(watch->trouble);
    free(watch);
}

bool watch_is_live(const struct watch *watch)
{
    return watch->version && watch->transfer.easy && watch->transfer.answered;
}
