/* Ends the warnings of objects that are no more. It adds no watch: what the agent has cached is
 * taken to exist, and about the rest it asks the store, ever more rarely. */
#include "notify.h"

#include "support/base/text.h"
#include "support/kube/object.h"
#include "support/time/clock.h"

#define SWEEP_INTERVAL (5 * ORLOP_SECOND)
#define RAREST_LOOK (600 * ORLOP_SECOND)

static void on_answer(void *data, const struct orlop_reply *reply)
{
    struct notify *notify = data;
    struct warning *warning = map_get(&notify->ledger.warnings, notify->asked.text);
    json_auto_t *object = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    notify->is_asking = false;
    notify->api->timer_set(notify->sweep, 0);
    if (!warning)
        return;
    bool is_replaced =
        object_uid(object) && !text_equal(object_uid(object), json_text_of(warning->object, "uid"));
    if (reply->status == ORLOP_NOT_FOUND || is_replaced) {
        ledger_note_gone(&notify->ledger, warning, clock_wall());
        notify_wake(notify);
    }
}

static void look_for(struct notify *notify, struct warning *warning)
{
    json_t *object = warning->object;
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = ORLOP_VERB_GET,
                                                 .kind = json_text_of(object, "kind"),
                                                 .namespace_name =
                                                     json_text_of(object, "namespace"),
                                                 .name = json_text_of(object, "name")};
    const char *cached =
        notify->api->object_get(notify->client, request.kind, request.namespace_name, request.name);
    int64_t now = clock_monotonic();
    if (cached && strstr(cached, json_text_of(object, "uid"))) {
        warning->looks = 0;
        warning->look_at = 0;
    } else if (now >= warning->look_at) {
        warning->look_at = now + backoff_delay(++warning->looks, SWEEP_INTERVAL, RAREST_LOOK);
        notify->asked = warning->key;
        notify->is_asking =
            notify->api->object_request(notify->client, &request, on_answer, notify) == ORLOP_OK;
    }
}

static void sweep(void *data)
{
    struct notify *notify = data;
    struct warning *warning = NULL;
    notify->is_sweeping = false;
    map_foreach (&notify->ledger.warnings, warning) {
        /* What has no uid, such as a pool, is in no store. */
        if (warning->standing != STANDING_OPEN || !json_text_of(warning->object, "uid"))
            continue;
        notify->is_sweeping = true;
        look_for(notify, warning);
        if (notify->is_asking)
            return;
    }
    if (notify->is_sweeping)
        notify->api->timer_set(notify->sweep, SWEEP_INTERVAL);
}

void deletions_watch(struct notify *notify)
{
    if (notify->is_sweeping)
        return;
    notify->is_sweeping = true;
    notify->api->timer_set(notify->sweep, SWEEP_INTERVAL);
}

orlop_status deletions_open(struct notify *notify)
{
    notify->sweep = notify->api->timer_new(notify->client, sweep, notify);
    return notify->sweep ? ORLOP_OK : ORLOP_TRANSIENT;
}
