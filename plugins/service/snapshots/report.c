/* The route that says what snapshots hold and cost, and the metrics. */
#include "snapshots.h"
#include "support/kube/respond.h"
#include "support/time/clock.h"
#include "support/time/slots.h"

/* Measuring is slow for a snapshot in very many pieces. So one request spends only this long on it,
 * on those with the oldest figures first; and none is measured for more than a share of the time.
 */
#define MEASURING_TIME (2 * ORLOP_SECOND)
#define MEASURING_SHARE 20

struct listing {
    struct job job;
    const struct orlop_http_request *request;
    /* The names of the contents to measure, and the place in them. */
    json_t *names;
    size_t next;
    int64_t began;
    int64_t asked;
};

static bool is_asked_for(const struct job *job, const struct held *held)
{
    struct object_key key = object_key(job->namespace_name, text_or(job->name, ""));
    return job->name ? text_equal(held->snapshot, key.text) : text_starts(held->snapshot, key.text);
}

static struct held *current(const struct listing *listing)
{
    return map_get(&listing->job.service->held,
                   json_string_value(json_array_get(listing->names, listing->next)));
}

/* Steals `details`. */
static void note_details(struct listing *listing, json_t *details)
{
    json_auto_t *owned = details;
    struct held *held = current(listing);
    if (!held)
        return;
    free(held->details);
    held->details = json_print(owned);
    held->measured = clock_monotonic();
    held->measuring = held->measured - listing->asked;
}

static void on_described(void *data, const struct orlop_snapshot_info *snapshot)
{
    json_t *details = json_pack(
        "{s:s, s:s, s:s*, s:s*, s:b, s:s, s:f}", "pool", snapshot->pool, "volume", snapshot->volume,
        "claim", text_or(orlop_pair_get(snapshot->notes, "claim"), NULL), "class",
        text_or(orlop_pair_get(snapshot->notes, "class"), NULL), "block",
        snapshot->flags & ORLOP_SNAPSHOT_INFO_BLOCK, "consistency", snapshot->consistency,
        "pauseSeconds", (double)snapshot->pause / (double)ORLOP_SECOND);
    if (snapshot->flags & ORLOP_SNAPSHOT_INFO_MEASURED) {
        json_object_set_new(details, "ownBytes", json_integer((json_int_t)snapshot->own_bytes));
        json_object_set_new(details, "sharedBytes",
                            json_integer((json_int_t)snapshot->shared_bytes));
    }
    note_details(data, details);
}

static void note_outcome(struct listing *listing, orlop_status status, const char *message)
{
    if (status != ORLOP_OK)
        note_details(listing, json_pack("{s:b, s:o}", "lost", status == ORLOP_NOT_FOUND, "problem",
                                        json_from_text(message)));
    listing->next++;
}

static void on_measured(void *data, const struct orlop_reply *reply)
{
    struct listing *listing = data;
    note_outcome(listing, reply->status, reply->message);
    job_run(&listing->job);
}

static void run(struct job *job)
{
    struct listing *listing = CONTAINER_OF(job, struct listing, job);
    const struct snapshots *service = job->service;
    while (listing->next < json_array_size(listing->names) &&
           clock_monotonic() - listing->began < MEASURING_TIME) {
        const struct held *held = current(listing);
        listing->asked = clock_monotonic();
        orlop_status status =
            held ? service->api->snapshot_list(service->client, held->handle, ORLOP_LIST_MEASURE,
                                               on_described, on_measured, listing)
                 : ORLOP_NOT_FOUND;
        if (status == ORLOP_OK)
            return;
        note_outcome(listing, status, service->api->error(service->client));
    }
    job_done(job);
}

static void answer(struct job *job, orlop_status status, const char *message)
{
    const struct listing *listing = CONTAINER_OF(job, struct listing, job);
    json_auto_t *items = json_array();
    const struct held *held = NULL;
    map_foreach (&job->service->held, held) {
        if (!held->details || !is_asked_for(job, held))
            continue;
        json_t *item = json_parse(held->details);
        json_object_set_new(item, "content", json_string(held->name));
        json_object_set_new(item, "handle", json_string(held->handle));
        if (json_array_append_new(items, item) != 0)
            status = ORLOP_TRANSIENT;
    }
    json_auto_t *body = json_pack("{s:O}", "items", items);
    respond_with(job->service->api, listing->request, status, message, body);
}

static void clear(struct job *job)
{
    json_decref(CONTAINER_OF(job, struct listing, job)->names);
}

static const struct job_type listing_type = {"listing", sizeof(struct listing), run, answer, clear};

static int oldest_figures_first(const void *left, const void *right)
{
    int64_t times[] = {(*(const struct held *const *)left)->measured,
                       (*(const struct held *const *)right)->measured};
    return (times[0] > times[1]) - (times[0] < times[1]);
}

static json_t *names_to_measure(const struct job *job)
{
    int64_t now = clock_monotonic();
    AUTO_FREE const struct held **due =
        calloc(map_count(&job->service->held) + 1, sizeof(const struct held *));
    if (!due)
        return NULL;
    size_t count = 0;
    const struct held *held = NULL;
    map_foreach (&job->service->held, held) {
        if (held->time && is_asked_for(job, held) &&
            now - held->measured >= held->measuring * MEASURING_SHARE)
            due[count++] = held;
    }
    qsort(due, count, sizeof(const struct held *), oldest_figures_first);
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(names, json_string(due[i]->name));
    return names;
}

static void serve(void *data, const struct orlop_http_request *request)
{
    struct snapshots *service = data;
    if (!text_equal(request->method, "GET")) {
        respond_with(service->api, request, ORLOP_INVALID, "only GET is served here", NULL);
        return;
    }
    struct listing *listing =
        job_new(service, &listing_type, orlop_pair_get(request->query, "namespace"),
                orlop_pair_get(request->query, "name"));
    if (!listing) {
        respond_with(service->api, request, ORLOP_TRANSIENT, NULL, NULL);
        return;
    }
    listing->request = request;
    listing->began = clock_monotonic();
    listing->names = names_to_measure(&listing->job);
    job_run(&listing->job);
}

struct scrape {
    const struct snapshots *service;
    struct orlop_metrics *metrics;
    /* By volume: when its newest snapshot was cut. */
    json_t *newest;
    int64_t now;
};

static void add_seconds(const struct scrape *scrape, const struct orlop_volume_info *volume,
                        const char *name, const char *help, int64_t duration)
{
    const struct orlop_pair labels[] = {
        {"namespace", volume->claim_namespace}, {"persistentvolumeclaim", volume->claim_name}, {0}};
    const struct orlop_metric metric = {sizeof(metric), ORLOP_METRIC_GAUGE,
                                        name,           help,
                                        labels,         (double)duration / (double)ORLOP_SECOND};
    scrape->service->api->metric(scrape->metrics, &metric);
}

static void add_volume(void *data, const struct orlop_volume_info *volume)
{
    const struct scrape *scrape = data;
    const struct snapshots *service = scrape->service;
    struct schedule_state state = {0};
    int64_t time = json_integer_value(json_object_get(scrape->newest, volume->id));
    if (!volume->claim_name ||
        (!schedule_state(service, volume->claim_namespace, volume->claim_name, &state) && !time))
        return;
    if (!time)
        time = state.since ? state.since : service->opened;
    add_seconds(scrape, volume, "orlop_snapshot_age_seconds",
                "The age of a claim's newest snapshot; with none, how long its schedule has run.",
                MAX(scrape->now - time, 0));
    if (!state.expression)
        return;
    /* One slot may be missed. A schedule that cannot be read is overdue at once. */
    const struct schedule schedule = {service->client, state.expression};
    struct orlop_schedule_result slot = {.time = MAX(time, state.since)};
    for (int i = 0; i < 2; i++) {
        if (schedule_after(&schedule, slot.time, &slot) != ORLOP_OK)
            slot.time = time;
    }
    add_seconds(scrape, volume, "orlop_snapshot_age_limit_seconds",
                "The age at which a claim's newest snapshot is overdue by its schedule.",
                slot.time - time);
}

static void collect(void *data, struct orlop_metrics *metrics)
{
    const struct snapshots *service = data;
    json_auto_t *newest = json_object();
    const struct held *held = NULL;
    map_foreach (&service->held, held) {
        if (held->volume && held->time > json_integer_value(json_object_get(newest, held->volume)))
            json_object_set_new(newest, held->volume, json_integer(held->time));
    }
    struct scrape scrape = {service, metrics, newest, clock_wall()};
    service->api->volume_list(service->client, NULL, add_volume, &scrape);
    const struct orlop_metric count = {sizeof(count),
                                       ORLOP_METRIC_GAUGE,
                                       "orlop_snapshots",
                                       "The snapshots on this node.",
                                       NULL,
                                       (double)map_count(&service->held)};
    service->api->metric(metrics, &count);
}

orlop_status report_open(struct snapshots *service)
{
    orlop_status status = service->api->add_metrics(service->client, collect, service);
    return status == ORLOP_OK
               ? service->api->add_route(service->client, ROUTE_SNAPSHOTS, 0, serve, service)
               : status;
}
