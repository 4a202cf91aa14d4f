/* What the service shows: /orlop/v1/usage, its metrics, and its line in `orlop doctor`. */
#include "autogrow.h"

#include "support/base/text.h"
#include "support/time/clock.h"

static const char *const OBSTACLE_NAMES[OBSTACLE_COUNT] = {[OBSTACLE_LIMIT] = "limit",
                                                           [OBSTACLE_POOL] = "pool",
                                                           [OBSTACLE_REFUSED] = "refused",
                                                           [OBSTACLE_FUTILE] = "ineffective"};
static const char *const CAUSE_NAMES[CAUSE_COUNT] = {
    [CAUSE_LOW_SPACE] = "low_space",   [CAUSE_LOW_INODES] = "low_inodes", [CAUSE_HELD] = "held",
    [CAUSE_SPACE_RATE] = "space_rate", [CAUSE_INODE_RATE] = "inode_rate", [CAUSE_DISK] = "disk"};

struct inquiry {
    struct autogrow *autogrow;
    const struct orlop_http_request *request;
    int64_t began;
};

static const char *state_of(const struct volume *volume, const struct claim *claim)
{
    if (volume->growth.obstacle != OBSTACLE_NONE)
        return OBSTACLE_NAMES[volume->growth.obstacle];
    if (claim && volume_is_growing(volume, claim))
        return "growing";
    return volume_is_watched(volume, claim) ? "watching" : "off";
}

static json_t *count_if(bool known, uint64_t count)
{
    return known ? json_integer((json_int_t)count) : json_null();
}

static json_t *rate_if(bool known, double rate)
{
    return known ? json_integer((json_int_t)rate) : json_null();
}

static json_t *usage_item(const struct inquiry *inquiry, const struct volume *volume)
{
    const struct claim *claim = volume_claim(inquiry->autogrow, volume);
    const struct history *history = &volume->history;
    bool measured = history->sampled_at >= inquiry->began;
    bool has_inodes = measured && history->inodes.total;
    bool has_trend = measured && history->trend_seconds > 0;
    double left = has_trend ? history_seconds_left(history) : -1;
    uint64_t limit = claim ? claim->policy.limit : 0;

    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"volume", json_from_text(volume->id)},
        {"namespace", json_from_text(claim ? claim->namespace_name : NULL)},
        {"claim", json_from_text(claim ? claim->name : NULL)},
        {"bytes", count_if(true, volume->bytes)},
        {"capacityBytes", count_if(measured, history->space.total)},
        {"usedBytes", count_if(measured, volume->used_bytes)},
        {"availableBytes", count_if(measured, history->space.available)},
        {"inodes", count_if(has_inodes, history->inodes.total)},
        {"inodesFree", count_if(has_inodes, history->inodes.available)},
        {"bytesPerSecond", rate_if(has_trend, history->space.trend)},
        {"inodesPerSecond", rate_if(has_trend && has_inodes, history->inodes.trend)},
        {"secondsToFull", rate_if(left >= 0, left)},
        {"limitBytes", count_if(limit, limit)},
        {"holding", json_boolean(volume->holding.gate)},
        {"growth", json_string(state_of(volume, claim))},
    };
    json_auto_t *item = json_object();
    bool complete = true;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        complete &= json_object_set_new(item, fields[i].key, fields[i].value) == 0;
    return complete ? TAKE(item) : NULL;
}

static void respond_error(const struct autogrow *autogrow, const struct orlop_http_request *request,
                          int32_t code, const char *message)
{
    autogrow->api->respond(request, code, NULL, message, strlen(message));
}

static void inquiry_sampled(void *data, const struct orlop_sample *sample)
{
    const struct inquiry *inquiry = data;
    sampler_take(inquiry->autogrow, sample);
}

/* A volume that could not be measured is listed without figures, and hides no other. */
static void inquiry_done(void *data, UNUSED const struct orlop_reply *reply)
{
    AUTO_FREE struct inquiry *inquiry = data;
    const struct autogrow *autogrow = inquiry->autogrow;
    json_auto_t *list = json_pack("{s:[]}", "items");
    bool complete = true;
    const struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        if (volume->path)
            complete &=
                json_array_append_new(json_at(list, "items"), usage_item(inquiry, volume)) == 0;
    }
    AUTO_FREE char *body = complete ? json_print(list) : NULL;
    if (body)
        autogrow->api->respond(inquiry->request, 200, "application/json", body, strlen(body));
    else
        respond_error(autogrow, inquiry->request, 500, "out of memory");
}

static void serve_usage(void *data, const struct orlop_http_request *request)
{
    struct autogrow *autogrow = data;
    if (!text_equal(request->method, "GET")) {
        respond_error(autogrow, request, 405, "usage can only be read, with GET");
        return;
    }
    struct inquiry *inquiry = malloc(sizeof(*inquiry));
    if (!inquiry) {
        respond_error(autogrow, request, 500, "out of memory");
        return;
    }
    *inquiry = (struct inquiry){autogrow, request, clock_monotonic()};
    struct orlop_sample_request all = {
        .size = sizeof(all), .subjects = ORLOP_SUBJECT_VOLUME, .timeout = 2 * ORLOP_SECOND};
    if (autogrow->api->sample(autogrow->client, &all, inquiry_sampled, inquiry_done, inquiry) !=
        ORLOP_OK) {
        free(inquiry);
        respond_error(autogrow, request, 503, autogrow->api->error(autogrow->client));
    }
}

/* The series of one claim, or of the service if `claim` is NULL. */
struct series {
    const struct orlop_api *api;
    struct orlop_metrics *metrics;
    const struct claim *claim;
};

static void put(const struct series *series, const char *name, const char *help, const char *reason,
                double value)
{
    const struct claim *claim = series->claim;
    const struct orlop_pair labels[] = {{"namespace", claim ? claim->namespace_name : NULL},
                                        {"persistentvolumeclaim", claim ? claim->name : NULL},
                                        {reason ? "reason" : NULL, reason},
                                        {0}};
    struct orlop_metric metric = {.size = sizeof(metric),
                                  .type = text_ends(name, "_total") ? ORLOP_METRIC_COUNTER
                                                                    : ORLOP_METRIC_GAUGE,
                                  .name = name,
                                  .help = help,
                                  .labels = claim ? labels : NULL,
                                  .value = value};
    series->api->metric(series->metrics, &metric);
}

static void put_holding(const struct series *series, const struct holding *holding)
{
    put(series, "orlop_autogrow_holding", "1 while writers would be held; 0 if they cannot be.",
        NULL, holding->gate != NULL);
    put(series, "orlop_autogrow_holds_total", "Calls that waited for a growth.", NULL,
        (double)holding->counts.holds);
    put(series, "orlop_autogrow_held_seconds_total", "The time that those calls waited.", NULL,
        seconds_of(holding->counts.time));
    put(series, "orlop_autogrow_longest_hold_seconds", "The longest that one of them waited.", NULL,
        seconds_of(holding->counts.longest));
    put(series, "orlop_autogrow_hold_timeouts_total",
        "Times that writers were let go at the deadline.", NULL, (double)holding->counts.timeouts);
}

static void put_volume(const struct series *series, const struct volume *volume)
{
    const struct growth *growth = &volume->growth;
    for (enum cause cause = CAUSE_LOW_SPACE; cause < CAUSE_COUNT; cause++)
        put(series, "orlop_autogrow_growths_total", "Times that the claim's request was raised.",
            CAUSE_NAMES[cause], (double)growth->count[cause]);
    for (enum obstacle obstacle = OBSTACLE_LIMIT; obstacle < OBSTACLE_COUNT; obstacle++)
        put(series, "orlop_autogrow_blocked", "1 while the volume needs to grow and cannot.",
            OBSTACLE_NAMES[obstacle], growth->obstacle == obstacle);
    if (growth->duration)
        put(series, "orlop_autogrow_last_growth_seconds",
            "Time from the last raised request to the grown filesystem.", NULL,
            seconds_of(growth->duration));
    if (!volume_is_watched(volume, series->claim))
        return;
    put(series, "orlop_autogrow_limit_bytes", "The size up to which the volume grows by itself.",
        NULL, (double)series->claim->policy.limit);
    put(series, "orlop_autogrow_fill_bytes_per_second", "Net fill rate over the last few seconds.",
        NULL, (double)(int64_t)volume->history.space.trend);
    if (series->claim->policy.hold)
        put_holding(series, &volume->holding);
}

static void collect_metrics(void *data, struct orlop_metrics *metrics)
{
    const struct autogrow *autogrow = data;
    struct series series = {.api = autogrow->api, .metrics = metrics};
    size_t armed = 0;
    const struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        armed += volume->wire == WIRE_ARMED;
        series.claim = volume_claim(autogrow, volume);
        if (series.claim && (series.claim->policy.limit || series.claim->policy.follow_disk))
            put_volume(&series, volume);
    }
    const struct claim *claim;
    map_foreach (&autogrow->claims, claim) {
        series.claim = claim;
        if (claim->problem_hash)
            put(&series, "orlop_autogrow_invalid_policy",
                "1 while a growth setting of the claim or its class is bad.", NULL, 1);
    }
    series.claim = NULL;
    put(&series, "orlop_autogrow_samples_total", "Measurements of a volume's usage.", NULL,
        (double)autogrow->samples);
    put(&series, "orlop_autogrow_sleeping_volumes",
        "Idle volumes whose next write the kernel will report.", NULL, (double)armed);
}

static void warn_of(struct orlop_call *call, const char *what, const char *advice)
{
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what, advice);
}

static void examine(void *data, struct orlop_call *call)
{
    const struct autogrow *autogrow = data;
    size_t watched = 0;
    size_t polled = 0;
    size_t held = 0;
    const struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        bool is_watched = volume_is_watched(volume, volume_claim(autogrow, volume));
        watched += is_watched;
        polled += is_watched && (volume->wire == WIRE_UNAVAILABLE || autogrow->notify_error);
        held += volume->holding.gate != NULL;
        if (is_watched && volume->growth.obstacle != OBSTACLE_NONE)
            warn_of(call,
                    orlop_format(call, "claim %s needs to grow and cannot (%s)", volume->claim_key,
                                 OBSTACLE_NAMES[volume->growth.obstacle]),
                    "`orlop events` gives the cause and the fix");
        if (volume->holding.problem)
            warn_of(call,
                    orlop_format(call, "the writers of claim %s are not held: %s",
                                 volume->claim_key, volume->holding.problem),
                    NULL);
    }
    const char *what =
        orlop_format(call, "volumes that grow by themselves: %zu%s", watched,
                     polled ? "; fanotify is refused, so idle ones are polled more often" : "");
    if (what)
        call->host->finding(call, ORLOP_FINDING_OK, what, NULL);
    what = held > 0 ? orlop_format(call, "volumes that hold their writers: %zu", held) : NULL;
    if (what)
        call->host->finding(call, ORLOP_FINDING_OK, what, NULL);
}

orlop_status report_open(struct autogrow *autogrow)
{
    const struct orlop_api *api = autogrow->api;
    const struct orlop_client *client = autogrow->client;
    orlop_status status = api->add_route(client, "/orlop/v1/usage", 0, serve_usage, autogrow);
    if (status == ORLOP_OK)
        status = api->add_metrics(client, collect_metrics, autogrow);
    return status == ORLOP_OK ? api->add_doctor(client, examine, autogrow) : status;
}
