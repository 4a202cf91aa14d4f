/* How the receiver fares: metrics, findings, and a test on request. */
#include "notify.h"

#include "support/base/text.h"
#include "support/kube/respond.h"
#include "support/time/clock.h"

#include <inttypes.h>

static size_t count_waiting(const struct notify *notify)
{
    size_t count = 0;
    const struct warning *warning = NULL;
    map_foreach (&notify->ledger.warnings, warning)
        count += warning->failures > 0 || (warning->count && !warning->told_count);
    return count;
}

static void collect(void *data, struct orlop_metrics *metrics)
{
    const struct notify *notify = data;
    const struct orlop_pair labels[] = {{"name", notify->context->name}, {0}};
    const struct {
        uint32_t type;
        const char *name;
        const char *help;
        uint64_t value;
    } figures[] = {
        {ORLOP_METRIC_GAUGE, "orlop_notify_failing", "1 if the last message or test failed.",
         notify->problem != NULL},
        {ORLOP_METRIC_GAUGE, "orlop_notify_waiting", "Messages that are new or are being retried.",
         count_waiting(notify)},
        {ORLOP_METRIC_COUNTER, "orlop_notify_sent_total", "Messages that the receiver took.",
         notify->sent},
        {ORLOP_METRIC_COUNTER, "orlop_notify_failures_total", "Attempts that failed.",
         notify->failures},
        {ORLOP_METRIC_COUNTER, "orlop_notify_dropped_total", "Messages that were given up.",
         notify->ledger.dropped},
    };
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        notify->api->metric(metrics,
                            &(struct orlop_metric){sizeof(struct orlop_metric), figures[i].type,
                                                   figures[i].name, figures[i].help, labels,
                                                   (double)figures[i].value});
}

static void examine(void *data, struct orlop_call *call)
{
    const struct notify *notify = data;
    if (!notify->problem)
        return;
    const char *what =
        orlop_format(call, "its receiver is failing (%zu waiting, %" PRIu64 " dropped): %s",
                     count_waiting(notify), notify->ledger.dropped, notify->problem);
    const char *advice =
        orlop_format(call, "mend it, then run \"orlop notify test %s\"", notify->context->name);
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what, advice);
}

static void on_tested(void *data, const char *problem)
{
    struct notify *notify = data;
    json_auto_t *body = json_pack("{s:b, s:s*}", "delivered", !problem, "problem", problem);
    respond_with(notify->api, TAKE(notify->test_request), ORLOP_OK, NULL, body);
    if (notify->is_closed)
        return;
    if (!problem)
        ledger_hurry(&notify->ledger);
    notify_note_outcome(notify, problem);
}

static void serve_test(void *data, const struct orlop_http_request *request)
{
    static const char wrong_method[] = "only POST is served here";
    struct notify *notify = data;
    if (!text_equal(request->method, "POST")) {
        notify->api->respond(request, 405, NULL, wrong_method, strlen(wrong_method));
    } else if (notify->test_request) {
        respond_with(notify->api, request, ORLOP_IN_USE,
                     "another test is on its way: try again shortly", NULL);
    } else {
        notify->test_request = request;
        delivery_start(&notify->test, message_for_test(&notify->voice, clock_wall()));
    }
}

orlop_status report_open(struct notify *notify, struct orlop_call *call)
{
    const struct orlop_client *client = notify->client;
    notify->test = notify->delivery;
    notify->test.done = on_tested;
    const char *route = orlop_format(call, ROUTE_TEST, notify->context->name);
    if (!route)
        return ORLOP_TRANSIENT;
    if (client->api->add_route(client, route, 0, serve_test, notify) != ORLOP_OK ||
        client->api->add_metrics(client, collect, notify) != ORLOP_OK ||
        client->api->add_doctor(client, examine, notify) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", client->api->error(client));
    return ORLOP_OK;
}
