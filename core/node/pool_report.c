#include "node/pool_report.h"

#include "node/forecast.h"
#include "support/kube/kinds.h"

/* A new reference to the member, or null. */
static json_t *member(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return value ? json_incref(value) : json_null();
}

static bool lies_in(json_t *entry, const char *space)
{
    return text_equal(text_or(json_text_of(entry, "space"), ""), space);
}

/* Adds the claim of `volume`, which may be NULL, and appends the entry. Steals `entry`. */
static bool append_with_claim(json_t *list, json_t *entry, const struct volume *volume)
{
    const struct record *record = volume ? &volume->record : &(const struct record){0};
    return json_array_append_new(list, entry) == 0 &&
           json_put_at(entry, "claimNamespace", json_from_text(record->claim_namespace)) &&
           json_put_at(entry, "claimName", json_from_text(record->claim_name));
}

static bool append_volume(json_t *list, const char *handle, json_t *figures,
                          const struct volume *volume)
{
    json_t *entry =
        json_pack("{s:o, s:o, s:o, s:o}", "id", json_from_text(volume ? volume->record.id : NULL),
                  "handle", json_from_text(handle), "bytes", member(figures, "bytes"), "usedBytes",
                  member(figures, "usedBytes"));
    return append_with_claim(list, entry, volume);
}

static json_t *volumes_of(const struct node *node, const char *pool, const struct survey *survey,
                          const char *space)
{
    json_auto_t *list = json_array();
    struct map by_handle = {0};
    bool whole = true;
    struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        const struct record *record = &volume->record;
        if (!record->handle || record->phase == PHASE_GONE || !text_equal(record->pool, pool))
            continue;
        whole &= map_put(&by_handle, record->handle, volume);
        if (!survey->volumes && !*space) {
            json_auto_t *recorded = json_pack("{s:I}", "bytes", (json_int_t)record->bytes);
            whole &= recorded && append_volume(list, record->handle, recorded, volume);
        }
    }
    const char *handle = NULL;
    json_t *listed = NULL;
    json_object_foreach (survey->volumes, handle, listed) {
        if (lies_in(listed, space))
            whole &= append_volume(list, handle, listed, map_get(&by_handle, handle));
    }
    map_clear(&by_handle, NULL);
    return whole ? TAKE(list) : NULL;
}

static json_t *snapshots_of(const struct node *node, const struct survey *survey, const char *space)
{
    if (!survey->snapshots)
        return json_null();
    json_auto_t *list = json_array();
    size_t index = 0;
    json_t *listed = NULL;
    json_array_foreach (survey->snapshots, index, listed) {
        if (!lies_in(listed, space))
            continue;
        json_t *entry = json_pack("{s:o, s:o, s:o, s:o}", "id", member(listed, "id"), "volume",
                                  member(listed, "volume"), "bytes", member(listed, "bytes"),
                                  "usedBytes", member(listed, "usedBytes"));
        const struct volume *source =
            node_volume(node, text_or(json_text_of(listed, "volume"), ""));
        if (!append_with_claim(list, entry, source))
            return NULL;
    }
    return TAKE(list);
}

/* Null if any of them lacks the figure. */
static json_t *sum(json_t *volumes, const char *key)
{
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        int64_t bytes = json_integer_at(json_array_get(volumes, i), key, -1);
        if (bytes < 0)
            return json_null();
        total += MIN(bytes, INT64_MAX - total);
    }
    return json_integer(total);
}

static json_t *forecast_of(const struct node *node, const struct readings *readings,
                           json_t *figures)
{
    struct forecast forecast;
    int64_t free_bytes = json_integer_at(figures, "freeBytes", -1);
    if (free_bytes < 0 || !readings || !readings_forecast(readings, &forecast))
        return json_null();
    /* The readings end when the pool's last volume goes, and pause while it has a problem. */
    if (clock_monotonic() - readings->all[readings->count - 1].time >
        3 * node->runtime->pool_interval)
        return json_null();
    bool fills = forecast.rate >= 1;
    return json_pack("{s:I, s:I, s:o}", "bytesPerSecond", (json_int_t)forecast.rate, "basisSeconds",
                     (json_int_t)(forecast.span / ORLOP_SECOND), "fullInSeconds",
                     fills ? json_integer(free_bytes / (int64_t)forecast.rate) : json_null());
}

static json_t *report_space(const struct node *node, const char *pool, const struct survey *survey,
                            const char *space, const struct readings *readings, const char *problem)
{
    const struct instance *instance = map_get(&node->registry->instances, pool);
    json_t *figures = json_object_get(survey->spaces, space);
    json_auto_t *volumes = volumes_of(node, pool, survey, space);
    AUTO_FREE char *name = text_format("%s%s%s", pool, *space ? "." : "", space);
    if (!name || !volumes)
        return NULL;
    return json_pack(
        "{s:s, s:s, s:{s:o}, s:{s:s?, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:O, s:o, s:o}}",
        "apiVersion", API_POOL, "kind", KIND_POOL, "metadata", "name", json_from_text(name),
        "status", "plugin", instance && instance->plugin ? instance->plugin->about.name : NULL,
        "location", member(figures, "location"), "sizeBytes", member(figures, "sizeBytes"),
        "reserveBytes", member(figures, "reserveBytes"), "freeBytes", member(figures, "freeBytes"),
        "promisedBytes", sum(volumes, "bytes"), "usedBytes",
        survey->volumes ? sum(volumes, "usedBytes") : json_null(), "forecast",
        forecast_of(node, readings, figures), "volumes", volumes, "volumeSnapshots",
        snapshots_of(node, survey, space), "problem", json_from_text(problem));
}

json_t *pool_report(const struct node *node, const char *name, const struct survey *survey,
                    const struct map *histories, const char *problem)
{
    json_auto_t *items =
        json_pack("[o]", report_space(node, name, survey, "", map_get(histories, ""), problem));
    const char *space = NULL;
    json_t *figures = NULL;
    json_object_foreach (survey->spaces, space, figures) {
        if (*space &&
            json_array_append_new(items, report_space(node, name, survey, space,
                                                      map_get(histories, space), problem)) != 0)
            return NULL;
    }
    return TAKE(items);
}
