#include "lease.h"

#include "support/base/text.h"
#include "support/kube/lease.h"
#include "support/time/clock.h"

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

static void read_done(void *data, const struct orlop_reply *reply)
{
    struct lease *lease = data;
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        failed(lease, reply->status, reply->message);
        return;
    }
    const char *self = lease->controller->client->context->node_name;
    bool troubled = lease->troubled;
    note(lease, reply);
    if (clock_boot() < lease_held_until(lease->seen, lease->seen_at, self)) {
        if (lease->held) {
            orlop_log(lease->controller->client->context, ORLOP_LOG_WARNING,
                      "%s has taken over the Lease", lease_holder(lease->seen));
            controller_mandate(lease->controller, 0);
        }
        lease->held = false;
        ask_later(lease);
        return;
    }
    lease->troubled = troubled;
    json_auto_t *wanted =
        lease_claim(lease->seen, lease->namespace_name, lease->name, self, lease->duration);
    AUTO_FREE char *claim = json_print(wanted);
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
