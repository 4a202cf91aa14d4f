#include "programs/orlop/pool_view.h"

#include "support/cli/output.h"
#include "support/kube/object.h"
#include "support/kube/quantity.h"

#define UNKNOWN "unknown"
#define YEAR_SECONDS (INT64_C(365) * 24 * 3600)

const struct orlop_kind pool_kind = {
    .size = sizeof(pool_kind),
    .name = KIND_POOL,
    .api_version = API_POOL,
    .plural = POOL_PLURAL,
    .fields = (const struct orlop_field[]){{"status"}, {0}},
    .alias = "pool",
};

static struct quantity_text size_at(json_t *object, const char *key)
{
    int64_t bytes = json_integer_at(object, key, -1);
    return bytes < 0 ? (struct quantity_text){UNKNOWN} : quantity_approximate((uint64_t)bytes);
}

static struct short_text full_in(json_t *status)
{
    int64_t seconds = json_integer_at(status, "forecast.fullInSeconds", -1);
    if (json_integer_at(status, "freeBytes", -1) == 0)
        return (struct short_text){"now"};
    if (!json_is_object(json_at(status, "forecast")))
        return (struct short_text){UNKNOWN};
    if (seconds < 0)
        return (struct short_text){"-"};
    return seconds > YEAR_SECONDS ? (struct short_text){"over a year"}
                                  : duration_text(seconds * ORLOP_SECOND);
}

static json_t *outlook(json_t *status)
{
    int64_t free_bytes = json_integer_at(status, "freeBytes", -1);
    int64_t rate = json_integer_at(status, "forecast.bytesPerSecond", -1);
    struct short_text basis =
        duration_text(json_integer_at(status, "forecast.basisSeconds", 0) * ORLOP_SECOND);
    if (free_bytes < 0)
        return json_string(UNKNOWN);
    if (free_bytes == 0)
        return json_string("now: nothing is free beyond the reserve");
    if (rate < 0)
        return json_string(UNKNOWN
                           ", until it has had volumes for a few minutes of this run of orlopd");
    if (rate == 0)
        return json_sprintf("not in sight: it has not filled steadily in the last %s", basis.text);
    return json_sprintf("in %s, at the %s/s of the last %s", full_in(status).text,
                        quantity_approximate((uint64_t)rate).text, basis.text);
}

static int largest_first(const void *left, const void *right)
{
    json_t *entries[] = {*(json_t *const *)left, *(json_t *const *)right};
    int64_t sizes[2];
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        sizes[i] = json_integer_at(entries[i], "usedBytes", -1);
    return (sizes[0] < sizes[1]) - (sizes[0] > sizes[1]);
}

/* Adds a small table of volumes or snapshots to the lines of a section. */
static void add_takers(json_t *lines, const char *title, json_t *takers, const char *name_key)
{
    size_t count = json_array_size(takers);
    if (count == 0) {
        json_array_append_new(lines,
                              json_pack("[s, s]", title, json_is_array(takers) ? "none" : UNKNOWN));
        return;
    }
    AUTO_FREE json_t **sorted = must(calloc(count, sizeof(json_t *)));
    int width = (int)strlen("CLAIM");
    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_array_get(takers, i);
        struct object_key claim =
            object_key(json_text_of(sorted[i], "claimNamespace"),
                       text_or(json_text_of(sorted[i], "claimName"), "<none>"));
        json_put_at(sorted[i], "claim", json_string(claim.text));
        width = MAX(width, (int)strlen(claim.text));
    }
    qsort(sorted, count, sizeof(json_t *), largest_first);
#define ROW "%-10s%-10s%-*s   %s"
    json_array_append_new(
        lines,
        json_pack("[s, o]", title, json_sprintf(ROW, "USED", "SIZE", width, "CLAIM", "HANDLE")));
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_sprintf(
            ROW, size_at(sorted[i], "usedBytes").text, size_at(sorted[i], "bytes").text, width,
            json_text_of(sorted[i], "claim"), text_or(json_text_of(sorted[i], name_key), ""));
        json_array_append_new(lines, json_pack("[s, o]", "", row));
    }
}

static json_t *details_of(json_t *status)
{
    static const char *const sizes[] = {"sizeBytes", "reserveBytes", "freeBytes", "promisedBytes",
                                        "usedBytes"};
    json_t *snapshots = json_at(status, "volumeSnapshots");
    json_t *details = json_pack(
        "{s:s, s:o, s:I, s:o, s:[]}", "fullIn", full_in(status).text, "outlook", outlook(status),
        "volumes", (json_int_t)json_array_size(json_at(status, "volumes")), "volumeSnapshots",
        json_is_array(snapshots) ? json_integer((json_int_t)json_array_size(snapshots))
                                 : json_null(),
        "takers");
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        json_put_at(details, sizes[i], json_string(size_at(status, sizes[i]).text));
    add_takers(json_at(details, "takers"), "Volumes", json_at(status, "volumes"), "handle");
    add_takers(json_at(details, "takers"), "Snapshots", snapshots, "id");
    return details;
}

static const char *details(const struct orlop_invocation *call, const char *json)
{
    json_auto_t *pools = json_parse(json);
    json_auto_t *all = json_array();
    for (size_t i = 0; i < json_array_size(pools); i++)
        json_array_append_new(all, details_of(json_at(json_array_get(pools, i), "status")));
    AUTO_FREE char *text = must(json_print(all));
    return call->format(call, "%s", text);
}

static const struct orlop_column columns[] = {
    {"NAME", "metadata.name"},
    {"SIZE", "sizeBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"RESERVE", "reserveBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"FREE", "freeBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"PROMISED", "promisedBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"USED", "usedBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"VOLUMES", "volumes", .flags = ORLOP_COLUMN_DETAIL},
    {"SNAPSHOTS", "volumeSnapshots", UNKNOWN, ORLOP_COLUMN_DETAIL},
    {"FULL IN", "fullIn", .flags = ORLOP_COLUMN_DETAIL},
    {"PLUGIN", "status.plugin", UNKNOWN, ORLOP_COLUMN_WIDE},
    {"LOCATION", "status.location", UNKNOWN, ORLOP_COLUMN_WIDE},
    {"PROBLEM", "status.problem", .flags = ORLOP_COLUMN_IF_ANY},
    {0},
};

static const struct orlop_column lines[] = {
    {"Problem", "status.problem", .flags = ORLOP_COLUMN_HEADLINE},
    {"Plugin", "status.plugin"},
    {"Location", "status.location"},
    {"Size", "sizeBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"Reserve", "reserveBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"Free", "freeBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"Promised", "promisedBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"Used by volumes", "usedBytes", .flags = ORLOP_COLUMN_DETAIL},
    {"Runs out", "outlook", .flags = ORLOP_COLUMN_DETAIL},
    {"", "takers", .flags = ORLOP_COLUMN_DETAIL},
    {0},
};

const struct orlop_view pool_view = {
    .size = sizeof(pool_view),
    .kind = KIND_POOL,
    .columns = columns,
    .lines = lines,
    .details = details,
};
