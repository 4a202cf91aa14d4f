/* The summary service: the kubelet's /stats/summary and /metrics/resource. */
#include "commands.h"
#include "pod_claims.h"
#include "sampler.h"
#include "support/time/clock.h"

#include <orlop/service.h>
#include <sys/queue.h>

static const struct orlop_setting settings[] = {
    {"public", ORLOP_SETTING_BOOLEAN, 0, "false",
     "also serve both routes on the TCP listener, where anybody can read them"},
    {0},
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    const struct orlop_http_request *request;
    struct question question;
    bool wants_metrics;
};

struct summary {
    const struct orlop_client *client;
    struct sampler sampler;
    struct pod_claims claims;
    TAILQ_HEAD(, waiter) waiters;
    struct orlop_timer *patience;
    bool closed;
};

static void refuse(const struct summary *summary, const struct orlop_http_request *request,
                   int32_t code, const char *message)
{
    summary->client->api->respond(request, code, NULL, message, strlen(message));
}

static void answer(struct summary *summary, const struct waiter *waiter, int64_t now)
{
    struct sources sources = {.claims_of = pod_claims_of, .claims_data = &summary->claims};
    bool sound = sampler_read(&summary->sampler, waiter->question, now, &sources);
    CLEANUP(model_clear) struct model model = {.node_name = summary->client->context->node_name};
    AUTO_BUFFER struct buffer body = {0};
    if (!model_build(&model, &sources))
        body.failed = true;
    else if (waiter->wants_metrics)
        render_metrics(&body, &model, !sound);
    else
        render_json(&body, &model, waiter->question.only_cpu_and_memory);

    const char *type =
        waiter->wants_metrics ? "text/plain; version=0.0.4; charset=utf-8" : "application/json";
    if (body.failed)
        refuse(summary, waiter->request, 500, "out of memory");
    else
        summary->client->api->respond(waiter->request, 200, type, body.text, body.length);
}

/* Until when the request waits, or 0 if it is to be answered now. */
static int64_t prepare(struct summary *summary, struct question question, int64_t now)
{
    int64_t wait_until = sampler_prepare(&summary->sampler, question, now);
    if (!question.only_cpu_and_memory) {
        struct sources sources = {0};
        sampler_read(&summary->sampler, question, now, &sources);
        int64_t for_claims = pod_claims_prepare(&summary->claims, &sources, now);
        wait_until = MAX(wait_until, MIN(for_claims, question.asked_at + 2 * PASS_PATIENCE));
    }
    return wait_until > now ? wait_until : 0;
}

static void serve_waiters(void *data)
{
    struct summary *summary = data;
    if (summary->closed)
        return;
    int64_t now = clock_monotonic();
    int64_t soonest = INT64_MAX;
    for (struct waiter *waiter = TAILQ_FIRST(&summary->waiters), *next = NULL; waiter;
         waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        int64_t wait_until = prepare(summary, waiter->question, now);
        if (wait_until) {
            soonest = MIN(soonest, wait_until);
            continue;
        }
        TAILQ_REMOVE(&summary->waiters, waiter, link);
        answer(summary, waiter, now);
        free(waiter);
    }
    summary->client->api->timer_set(summary->patience, soonest == INT64_MAX ? -1 : soonest - now);
}

static void enqueue(struct summary *summary, const struct orlop_http_request *request,
                    bool wants_metrics, bool only_cpu_and_memory)
{
    if (!text_equal(request->method, "GET")) {
        refuse(summary, request, 405, "statistics can only be read; use GET");
        return;
    }
    struct waiter *waiter = malloc(sizeof(*waiter));
    if (!waiter) {
        refuse(summary, request, 500, "out of memory");
        return;
    }
    *waiter = (struct waiter){.request = request,
                              .question = {clock_monotonic(), only_cpu_and_memory},
                              .wants_metrics = wants_metrics};
    sampler_note(&summary->sampler, waiter->question);
    TAILQ_INSERT_TAIL(&summary->waiters, waiter, link);
    serve_waiters(summary);
}

static void on_summary(void *data, const struct orlop_http_request *request)
{
    const char *brief = text_or(orlop_pair_get(request->query, "only_cpu_and_memory"), "false");
    if (text_equal(brief, "true") || text_equal(brief, "false"))
        enqueue(data, request, false, text_equal(brief, "true"));
    else
        refuse(data, request, 400, "only_cpu_and_memory must be true or false");
}

static void on_metrics(void *data, const struct orlop_http_request *request)
{
    enqueue(data, request, true, true);
}

static void warn(struct orlop_call *call, const char *what, const char *advice)
{
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what, advice);
}

static void on_doctor(void *data, struct orlop_call *call)
{
    const struct summary *summary = data;
    if (summary->sampler.uncounted > 0)
        warn(call,
             orlop_format(call,
                          "containers whose cgroups were not found: %zu; their figures come "
                          "from the runtime, which is slower",
                          summary->sampler.uncounted),
             "check plugins.cgroup.cgroup_dir and plugins.cgroup.cgroup_root");
    if (summary->claims.problem)
        warn(call,
             orlop_format(call, "cannot find out what pods call their volumes: %s",
                          summary->claims.problem),
             "let the agent get pods and persistentvolumeclaims; until then a volume goes by its "
             "PersistentVolume's name");
}

static orlop_status summary_open(void *instance, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    struct summary *summary = instance;
    const struct orlop_api *api = client->api;
    summary->client = client;
    summary->sampler =
        (struct sampler){.client = client, .changed = serve_waiters, .data = summary};
    summary->claims =
        (struct pod_claims){.client = client, .changed = serve_waiters, .data = summary};
    summary->patience = api->timer_new(client, serve_waiters, summary);
    if (!summary->patience || !sampler_open(&summary->sampler))
        return orlop_fail(call, ORLOP_FINAL, "out of memory");

    uint32_t flags = call->host->setting_number(call->context, "public") ? ORLOP_ROUTE_PUBLIC : 0;
    if (api->add_route(client, "/stats/summary", flags, on_summary, summary) != ORLOP_OK ||
        api->add_route(client, "/metrics/resource", flags, on_metrics, summary) != ORLOP_OK ||
        api->add_doctor(client, on_doctor, summary) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    return ORLOP_OK;
}

static void summary_close(void *instance)
{
    struct summary *summary = instance;
    summary->closed = true;
    for (struct waiter *waiter = TAILQ_FIRST(&summary->waiters), *next = NULL; waiter;
         waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        refuse(summary, waiter->request, 503, "the agent is stopping");
        free(waiter);
    }
    TAILQ_INIT(&summary->waiters);
}

static orlop_status summary_create(struct orlop_call *call, void **instance)
{
    struct summary *summary = calloc(1, sizeof(*summary));
    if (!summary)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    TAILQ_INIT(&summary->waiters);
    *instance = summary;
    return ORLOP_OK;
}

static void summary_destroy(void *instance)
{
    struct summary *summary = instance;
    sampler_clear(&summary->sampler);
    pod_claims_clear(&summary->claims);
    free(summary);
}

static const struct orlop_service_ops summary_service = {
    .size = sizeof(summary_service),
    .open = summary_open,
    .close = summary_close,
    .commands = (const struct orlop_command *const[]){&command_stats, &command_top_pods, NULL},
};

ORLOP_PLUGIN(.name = "summary", .summary = "the kubelet's Summary API and resource metrics",
             .version = ORLOP_VERSION, .settings = settings, .create = summary_create,
             .destroy = summary_destroy, .service = &summary_service);
