#include "lease.h"

#include "support/base/text.h"
#include "support/time/clock.h"

static const char *holder_of(json_t *object)
{
    return json_text_at(object, "spec.holderIdentity");
}

static void note(struct lease *lease, const struct orlop_reply *reply)
{
    json_auto_t *object = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    if (!text_equal(object_version(object), object_version(lease->seen)))
        lease->seen_at = clock_boot();
    json_decref(lease->seen);
    lease->seen = TAKE(object);
    lease->troubled = false;
}

static void ask_later(struct lease *lease)
{
    lease->controller->client->api->timer_set(lease->timer, lease->duration / 5);
}

static void failed(struct lease *lease, orlop_status status, const char *message)
{
    bool lost_race = status == ORLOP_CONFLICT || status == ORLOP_EXISTS;
    if (!lease->troubled && !lost_race && status != ORLOP_CANCELLED)
        orlop_log(lease->controller->client->context, ORLOP_LOG_WARNING,
                  "no CronJob runs here without the Lease %s/%s: %s", lease->namespace_name,
                  lease->name, message);
    lease->troubled = !lost_race;
    ask_later(lease);
}

static void send_request(struct lease *lease, uint32_t verb, const char *body, orlop_done_fn *done)
{
    const struct orlop_client *client = lease->controller->client;
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = verb,
                                                 .kind = KIND_LEASE,
                                                 .namespace_name = lease->namespace_name,
                                                 .name = lease->name,
                                                 .json = body};
    orlop_status status = client->api->object_request(client, &request, done, lease);
    if (status != ORLOP_OK)
        failed(lease, status, client->api->error(client));
}

static void written(void *data, const struct orlop_reply *reply)
{
    struct lease *lease = data;
    const struct orlop_client *client = lease->controller->client;
    if (reply->status != ORLOP_OK) {
        failed(lease, reply->status, reply->message);
        return;
    }
    note(lease, reply);
    if (!lease->held)
        orlop_log(client->context, ORLOP_LOG_INFO, "holding the Lease %s/%s", lease->namespace_name,
                  lease->name);
    lease->held = true;
    /* Act for only two thirds of the term, so as to stop well before another agent may begin. */
    if (controller_mandate(lease->controller, lease->asked_at + lease->duration * 2 / 3) !=
        ORLOP_OK) {
        /* This agent cannot do the work, so stop renewing and let the Lease run out. */
        orlop_log(client->context, ORLOP_LOG_ERROR, "cannot watch CronJobs: %s",
                  client->api->error(client));
        return;
    }
    ask_later(lease);
}

/* Kubernetes insists on six decimals here. */
static json_t *micro_time(int64_t time)
{
    return json_sprintf("%.19s.%06dZ", timestamp_format(time).text,
                        (int)(time % ORLOP_SECOND / 1000));
}

static char *print_claim(const struct lease *lease)
{
    const char *self = lease->controller->client->context->node_name;
    json_auto_t *now = micro_time(clock_wall());
    json_auto_t *claim = json_pack(
        "{ss ss s{ss ss ss*} s{ss sI sO}}", "apiVersion", API_COORDINATION, "kind", KIND_LEASE,
        "metadata", "namespace", lease->namespace_name, "name", lease->name, "resourceVersion",
        object_version(lease->seen), "spec", "holderIdentity", self, "leaseDurationSeconds",
        (json_int_t)howmany(lease->duration, ORLOP_SECOND), "renewTime", now);
    int64_t transitions =
        lease->seen ? json_integer_at(lease->seen, "spec.leaseTransitions", 0) : -1;
    if (claim && !text_equal(holder_of(lease->seen), self) &&
        (!json_put_at(claim, "spec.acquireTime", json_incref(now)) ||
         !json_put_at(claim, "spec.leaseTransitions", json_integer(transitions + 1))))
        return NULL;
    return json_print(claim);
}

static bool is_anothers(const struct lease *lease)
{
    const char *holder = holder_of(lease->seen);
    int64_t term = json_integer_at(lease->seen, "spec.leaseDurationSeconds", 0);
    return !text_empty(holder) &&
           !text_equal(holder, lease->controller->client->context->node_name) &&
           clock_boot() < seconds_after(lease->seen_at, term);
}

static void read_done(void *data, const struct orlop_reply *reply)
{
    struct lease *lease = data;
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        failed(lease, reply->status, reply->message);
        return;
    }
    bool troubled = lease->troubled;
    note(lease, reply);
    if (is_anothers(lease)) {
        if (lease->held) {
            orlop_log(lease->controller->client->context, ORLOP_LOG_WARNING,
                      "%s has taken over the Lease", holder_of(lease->seen));
            controller_mandate(lease->controller, 0);
        }
        lease->held = false;
        ask_later(lease);
        return;
    }
    lease->troubled = troubled;
    AUTO_FREE char *claim = print_claim(lease);
    lease->asked_at = clock_boot();
    if (claim)
        send_request(lease, lease->seen ? ORLOP_VERB_PATCH : ORLOP_VERB_CREATE, claim, written);
    else
        failed(lease, ORLOP_FINAL, "out of memory");
}

static void ask(void *data)
{
    send_request(data, ORLOP_VERB_GET, NULL, read_done);
}

bool lease_open(struct lease *lease)
{
    const struct orlop_client *client = lease->controller->client;
    lease->timer = client->api->timer_new(client, ask, lease);
    if (lease->timer)
        client->api->timer_set(lease->timer, 0);
    return lease->timer;
}

void lease_close(struct lease *lease)
{
    if (lease->timer)
        lease->controller->client->api->timer_free(lease->timer);
    json_decref(lease->seen);
}
