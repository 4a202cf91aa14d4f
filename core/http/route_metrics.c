/* The core's own metrics, and the scrape that gathers them with those of the services. */
#include "client/client.h"
#include "http/gather.h"
#include "http/metrics.h"
#include "http/routes.h"
#include "node/query.h"

#define PATIENCE (2 * ORLOP_SECOND)

struct scrape {
    struct gathering gathering;
    struct orlop_metrics metrics;
    /* As keys, the volumes that have their series, since two sources may measure one. */
    struct map measured;
};

/* Kept between scrapes, so that a pool that hangs is asked only once. */
struct pool_space {
    const char *name;
    struct scrape *asked_by;
    orlop_status status;
    struct orlop_capacity capacity;
};

static void add(struct scrape *scrape, const char *name, const char *help,
                const struct orlop_pair *labels, double value)
{
    uint32_t type = text_ends(name, "_total") ? ORLOP_METRIC_COUNTER : ORLOP_METRIC_GAUGE;
    metrics_add(&scrape->metrics, &(struct orlop_metric){sizeof(struct orlop_metric), type, name,
                                                         help, labels, value});
}

static void on_sample(void *data, const struct orlop_sample *sample)
{
    struct scrape *scrape = data;
    const struct volume *volume = node_volume(scrape->gathering.agent->node, sample->id);
    const struct orlop_usage *usage = sample->usage;
    if (!volume || !usage || !volume->record.claim_name || map_get(&scrape->measured, sample->id) ||
        !map_put(&scrape->measured, sample->id, scrape))
        return;
    const struct orlop_pair labels[] = {{"namespace", volume->record.claim_namespace},
                                        {"persistentvolumeclaim", volume->record.claim_name},
                                        {0}};
    const struct {
        uint32_t known;
        const char *name;
        const char *help;
        uint64_t value;
    } series[] = {
        {ORLOP_USAGE_BYTES, "kubelet_volume_stats_capacity_bytes",
         "Size of the volume's filesystem.", usage->capacity_bytes},
        {ORLOP_USAGE_BYTES, "kubelet_volume_stats_available_bytes",
         "Bytes that can still be written.", usage->available_bytes},
        {ORLOP_USAGE_BYTES, "kubelet_volume_stats_used_bytes", "Bytes in use.", usage->used_bytes},
        {ORLOP_USAGE_INODES, "kubelet_volume_stats_inodes", "Inodes in all.", usage->inodes},
        {ORLOP_USAGE_INODES, "kubelet_volume_stats_inodes_free", "Free inodes.",
         usage->inodes_free},
        {ORLOP_USAGE_INODES, "kubelet_volume_stats_inodes_used", "Inodes in use.",
         usage->inodes - MIN(usage->inodes, usage->inodes_free)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(series); i++) {
        if (usage->known & series[i].known)
            add(scrape, series[i].name, series[i].help, labels, (double)series[i].value);
    }
}

static void add_operations(struct scrape *scrape)
{
    const struct orlop_agent *agent = scrape->gathering.agent;
    const struct step_tally *tally = NULL;
    map_foreach (&agent->node->tallies, tally) {
        const struct instance *pool = map_get(&agent->registry.instances, tally->pool);
        const struct orlop_pair labels[] = {
            {"plugin", pool->plugin ? pool->plugin->about.name : tally->pool},
            {"pool", tally->pool},
            {"operation", step_name(tally->step)},
            {0}};
        add(scrape, "orlop_operations_total", "Operations on volumes.", labels,
            (double)tally->count);
        add(scrape, "orlop_operation_errors_total", "Operations on volumes that failed.", labels,
            (double)tally->errors);
        metrics_add_histogram(
            &scrape->metrics,
            &(struct orlop_metric){.name = "orlop_operation_duration_seconds",
                                   .help = "Time that operations on volumes took.",
                                   .labels = labels},
            &(struct histogram){duration_bounds, tally->buckets, DURATION_BUCKETS, tally->count,
                                tally->seconds});
    }
}

static bool add_resize(void *data, json_t *claim)
{
    const char *status = json_text_at(claim, CLAIM_RESIZE_STATUS);
    const struct orlop_pair labels[] = {{"namespace", object_namespace(claim)},
                                        {"persistentvolumeclaim", object_name(claim)},
                                        {"status", text_or(status, "Requested")},
                                        {0}};
    if (status || (object_in_phase(claim, "Bound") &&
                   object_bytes(claim, CLAIM_REQUEST) > object_bytes(claim, CLAIM_CAPACITY)))
        add(data, "orlop_resize_pending", "1 for a claim whose growth has not finished.", labels,
            1);
    return false;
}

static void add_state(struct scrape *scrape)
{
    const struct orlop_agent *agent = scrape->gathering.agent;
    size_t mounted = 0;
    size_t failing = 0;
    const struct volume *volume = NULL;
    map_foreach (&agent->node->volumes, volume) {
        mounted += volume->staged == PRESENT;
        failing += volume_problem(volume) != NULL;
        const struct record *record = &volume->record;
        const struct orlop_pair labels[] = {
            {"volume", record->id},
            {"pool", record->pool},
            {"namespace", text_or(record->claim_namespace, "")},
            {"persistentvolumeclaim", text_or(record->claim_name, "")},
            {0}};
        if (record->phase == PHASE_READY)
            add(scrape, "orlop_volume_healthy",
                "1 if the volume's last check found nothing, else 0.", labels,
                !volume->health.reason);
    }
    add(scrape, "orlop_build_info", "The agent's version.",
        (struct orlop_pair[]){{"version", ORLOP_VERSION}, {0}}, 1);
    add(scrape, "orlop_ready", "1 while the agent is ready.", NULL, !agent_unready(agent));
    add(scrape, "orlop_volumes", "Volumes on this node.", NULL,
        (double)map_count(&agent->node->volumes));
    add(scrape, "orlop_volumes_mounted", "Volumes that are mounted.", NULL, (double)mounted);
    add(scrape, "orlop_volumes_failing", "Volumes whose last operation failed.", NULL,
        (double)failing);
    objects_find(agent->objects, KIND_CLAIM, add_resize, scrape);

    const struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance) {
        const char *name = instance->context.name;
        if (instance->state != INSTANCE_DISABLED)
            add(scrape, "orlop_plugin_up", "1 for an enabled plugin instance that runs, else 0.",
                (struct orlop_pair[]){{"name", name}, {0}}, instance_is_enabled(instance));
        if (instance_is_enabled(instance) && instance->plugin->about.stats)
            add(scrape, "orlop_stats_errors_total", "Failed or late calls of a stats source.",
                (struct orlop_pair[]){{"source", name}, {0}},
                (double)json_integer_value(json_object_get(agent->collector.errors, name)));
    }
}

static void add_pools(struct scrape *scrape)
{
    const struct pool_space *pool = NULL;
    map_foreach (&scrape->gathering.agent->pools, pool) {
        const struct orlop_pair labels[] = {{"pool", pool->name}, {0}};
        add(scrape, "orlop_pool_up", "1 if the pool could tell its space, else 0.", labels,
            pool->status == ORLOP_OK);
        if (pool->status != ORLOP_OK)
            continue;
        add(scrape, "orlop_pool_capacity_bytes", "Size of the pool.", labels,
            (double)pool->capacity.total_bytes);
        add(scrape, "orlop_pool_available_bytes", "Bytes that the pool can still give to volumes.",
            labels, (double)pool->capacity.available_bytes);
    }
}

static void answer(void *data, const struct orlop_http_request *request)
{
    struct scrape *scrape = data;
    struct pool_space *pool = NULL;
    map_foreach (&scrape->gathering.agent->pools, pool) {
        if (pool->asked_by == scrape)
            pool->status = ORLOP_UNCERTAIN;
    }
    add_state(scrape);
    add_operations(scrape);
    add_pools(scrape);
    const struct client *client = NULL;
    map_foreach (&scrape->gathering.agent->clients, client) {
        const struct hook *hook = NULL;
        TAILQ_FOREACH (hook, &client->hooks, link) {
            if (hook->type == HOOK_METRICS && hook->collect)
                hook->collect(hook->data, &scrape->metrics);
        }
    }
    AUTO_FREE char *text = metrics_print(&scrape->metrics);
    if (text)
        http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, strlen(text));
    else
        http_respond_json(request, 503, NULL);
}

static void scrape_clear(void *data)
{
    struct scrape *scrape = data;
    metrics_clear(&scrape->metrics);
    map_clear(&scrape->measured, NULL);
}

static void on_sampled(void *data, UNUSED const struct orlop_reply *reply)
{
    struct scrape *scrape = data;
    gathering_done(&scrape->gathering);
}

static void on_pool_room(void *data, const struct answer *answer)
{
    struct pool_space *pool = data;
    pool->status = answer->status;
    pool->capacity = answer->capacity;
    gathering_done(&TAKE(pool->asked_by)->gathering);
}

static void ask_pool(struct scrape *scrape, const char *name)
{
    struct pool_space *pool = map_get(&scrape->gathering.agent->pools, name);
    if (!pool) {
        pool = malloc(sizeof(*pool));
        if (!pool || !map_put(&scrape->gathering.agent->pools, name, pool)) {
            free(pool);
            return;
        }
        *pool = (struct pool_space){.name = name, .status = ORLOP_UNCERTAIN};
    }
    json_auto_t *parameters = json_pack("{s:s}", "pool", name);
    struct error ignored;
    if (!pool->asked_by && query_pool_room(scrape->gathering.agent->node, parameters, on_pool_room,
                                           pool, &ignored) == ORLOP_OK) {
        pool->asked_by = scrape;
        gathering_expect(&scrape->gathering);
    }
}

void route_metrics(void *data, const struct orlop_http_request *request)
{
    struct orlop_agent *agent = data;
    static const struct gathering_type type = {sizeof(struct scrape), PATIENCE, answer,
                                               scrape_clear};
    struct scrape *scrape = gathering_new(&type, agent, request);
    if (!scrape)
        return;

    /* In a cluster the kubelet has these series, and a second copy would double every sum. */
    const struct orlop_sample_request volumes = {.subjects = ORLOP_SUBJECT_VOLUME,
                                                 .timeout = PATIENCE};
    struct error ignored;
    if (!registry_store_is_shared(&agent->registry) &&
        collector_sample(&agent->collector, &volumes, on_sample, on_sampled, scrape, &ignored) ==
            ORLOP_OK)
        gathering_expect(&scrape->gathering);
    const struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance) {
        if (instance_is_enabled(instance) && instance->plugin->volume.capacity)
            ask_pool(scrape, instance->context.name);
    }
    gathering_done(&scrape->gathering);
}
