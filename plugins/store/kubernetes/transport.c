#include "transport.h"

#include "support/time/clock.h"

#include <sys/random.h>

/* The kubelet renews a token with at least two minutes of it left. */
#define RELOAD_INTERVAL (60 * ORLOP_SECOND)
#define FIRST_BACKOFF (250 * ORLOP_MILLISECOND)
#define LONGEST_BACKOFF (10 * ORLOP_SECOND)
#define KEPT_CONNECTIONS 16L

int64_t transport_jitter(int64_t longest)
{
    uint16_t random = 0;
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = (uint16_t)clock_monotonic();
    return longest - longest / 2 / UINT16_MAX * random;
}

int64_t transport_backoff(unsigned failures, int64_t retry_after)
{
    return retry_after + transport_jitter(backoff_delay(retry_after ? 1 : failures, FIRST_BACKOFF,
                                                        LONGEST_BACKOFF));
}

static void end_outage(void *data)
{
    struct transport *transport = data;
    if (transport->trouble)
        orlop_log(transport->client->context, ORLOP_LOG_INFO, "the API server answers again");
    free(TAKE(transport->trouble));
}

/* One line when an outage begins, and one when it ends. */
static void note_outcome(struct transport *transport, const struct transfer *transfer)
{
    const struct orlop_context *context = transport->client->context;
    if (transfer->unreachable || transfer->code == 401) {
        if (!transport->trouble)
            orlop_log(context, ORLOP_LOG_WARNING, "%s", transfer_message(transfer));
        text_replace(&transport->trouble, transfer_message(transfer));
    } else if (transfer->code < 500) {
        end_outage(transport);
    }
}

static void finish(struct transport *transport, struct transfer *transfer)
{
    transfer->renewed = false;
    note_outcome(transport, transfer);
    transfer->finished(transfer);
}

static orlop_status reload(void *data, struct orlop_call *call)
{
    struct transport *transport = data;
    /* The context stays the one that was chosen at the start, even if current-context changes. */
    struct credential_source source = transport->source;
    source.context = transport->credentials.context;
    orlop_status status = credentials_load(call, &source, &transport->fresh);
    if (status == ORLOP_OK && !text_equal(transport->fresh.server, transport->credentials.server))
        return orlop_fail(call, ORLOP_INVALID, "the server is now %s: restart orlopd to use it",
                          transport->fresh.server);
    return status;
}

static void reloaded(void *data, const struct orlop_reply *reply)
{
    struct transport *transport = data;
    transport->reloading = false;
    if (reply->status != ORLOP_OK && transport->multi) {
        orlop_log(transport->client->context, ORLOP_LOG_WARNING,
                  "keeping the credentials as they were: %s", reply->message);
    } else if (transport->multi && !credentials_equal(&transport->fresh, &transport->credentials)) {
        credentials_clear(&transport->credentials);
        transport->credentials = transport->fresh;
        transport->fresh = (struct credentials){0};
        transport->generation++;
    }
    credentials_clear(&transport->fresh);

    for (struct transfer *transfer; (transfer = LIST_FIRST(&transport->parked));) {
        transport_cancel(transport, transfer);
        if (transfer->generation == transport->generation || !transport_start(transport, transfer))
            finish(transport, transfer);
    }
}

/* Returns whether a reload is under way. */
static bool begin_reload(struct transport *transport)
{
    const struct orlop_client *client = transport->client;
    if (!transport->reloading) {
        transport->loaded = clock_monotonic();
        transport->reloading = client->api->task(client, reload, reloaded, transport) == ORLOP_OK;
    }
    return transport->reloading;
}

bool transport_start(struct transport *transport, struct transfer *transfer)
{
    if (clock_monotonic() - transport->loaded > RELOAD_INTERVAL)
        begin_reload(transport);
    transfer->generation = transport->generation;
    transfer->heard = end_outage;
    transfer->heard_data = transport;
    CURLcode result = transfer_prepare(transfer, &transport->credentials);
    if (result == CURLE_OK && curl_multi_add_handle(transport->multi, transfer->easy) == CURLM_OK)
        return true;
    transfer_release(transfer);
    transfer->retry_after = 0;
    transfer_fail(transfer, 503, "libcurl cannot make the request: %s",
                  curl_easy_strerror(result ? result : CURLE_OUT_OF_MEMORY));
    return false;
}

void transport_cancel(struct transport *transport, struct transfer *transfer)
{
    if (transfer->easy)
        curl_multi_remove_handle(transport->multi, transfer->easy);
    transfer_release(transfer);
    if (transfer->link.le_prev)
        LIST_REMOVE(transfer, link);
    transfer->link.le_prev = NULL;
}

static void drive(struct transport *transport, curl_socket_t fd, int events)
{
    int count = 0;
    curl_multi_socket_action(transport->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct transfer *transfer = (void *)private;
        transfer_conclude(transfer, message->data.result, transport->credentials.server);
        transport_cancel(transport, transfer);
        if (transfer->code == 401 && !transfer->renewed && begin_reload(transport)) {
            transfer->renewed = true;
            LIST_INSERT_HEAD(&transport->parked, transfer, link);
        } else {
            finish(transport, transfer);
        }
    }
}

static void socket_ready(void *data, int32_t fd, uint32_t events)
{
    drive(data, fd,
          (events & ORLOP_IO_READ ? CURL_CSELECT_IN : 0) |
              (events & ORLOP_IO_WRITE ? CURL_CSELECT_OUT : 0));
}

static void timer_fired(void *data)
{
    drive(data, CURL_SOCKET_TIMEOUT, 0);
}

/* libcurl would end every transfer if this failed. One that is not watched just times out. */
static int watch_socket(UNUSED CURL *easy, curl_socket_t fd, int what, void *data, void *io)
{
    struct transport *transport = data;
    const struct orlop_api *api = transport->client->api;
    uint32_t events =
        (what & CURL_POLL_IN ? ORLOP_IO_READ : 0U) | (what & CURL_POLL_OUT ? ORLOP_IO_WRITE : 0U);
    if (what == CURL_POLL_REMOVE)
        api->io_free(io);
    else if (io)
        api->io_set(io, events);
    else
        curl_multi_assign(transport->multi, fd,
                          api->io_new(transport->client, fd, events, socket_ready, transport));
    return 0;
}

static int set_timer(UNUSED CURLM *multi, long milliseconds, void *data)
{
    struct transport *transport = data;
    transport->client->api->timer_set(transport->timer, milliseconds * ORLOP_MILLISECOND);
    return 0;
}

orlop_status transport_open(struct transport *transport, struct orlop_call *call)
{
    orlop_status status = credentials_load(call, &transport->source, &transport->credentials);
    if (status != ORLOP_OK)
        return status;
    transport->loaded = clock_monotonic();
    transport->timer = transport->client->api->timer_new(transport->client, timer_fired, transport);
    transport->multi = curl_multi_init();
    if (!transport->timer || !transport->multi)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    return ORLOP_OK;
}

void transport_close(struct transport *transport)
{
    if (transport->multi)
        curl_multi_cleanup(transport->multi);
    transport->multi = NULL;
    if (transport->timer)
        transport->client->api->timer_free(TAKE(transport->timer));
    free(TAKE(transport->trouble));
    if (!transport->reloading)
        credentials_clear(&transport->credentials);
}
