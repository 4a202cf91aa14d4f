#include "node/survey.h"

#include "node/snapshot.h"
#include "node/spec.h"

void survey_clear(struct survey *survey)
{
    json_decref(TAKE(survey->spaces));
    json_decref(TAKE(survey->volumes));
    json_decref(TAKE(survey->snapshots));
}

static json_t *figure(bool known, uint64_t bytes)
{
    return known ? json_integer((json_int_t)MIN(bytes, INT64_MAX)) : json_null();
}

static orlop_status kept(struct survey *survey, int result)
{
    return result == 0 ? ORLOP_OK : fail_memory(&survey->call->error);
}

static orlop_status add_space(struct orlop_space_list *list, const struct orlop_space *given)
{
    struct survey *survey = CONTAINER_OF(list, struct survey, space_list);
    struct orlop_space space;
    sized_copy(&space, sizeof(space), given);
    json_t *entry =
        json_pack("{s:o, s:o, s:o, s:o}", "location", json_from_text(space.location), "sizeBytes",
                  figure(space.known & ORLOP_SPACE_TOTAL, space.total_bytes), "reserveBytes",
                  figure(space.known & ORLOP_SPACE_RESERVE, space.reserve_bytes), "freeBytes",
                  figure(space.known & ORLOP_SPACE_FREE, space.free_bytes));
    return kept(survey,
                json_object_set_new_nocheck(survey->spaces, text_or(space.name, ""), entry));
}

static orlop_status add_capacity(struct survey *survey, const struct record *plain)
{
    struct orlop_volume_spec spec;
    struct orlop_capacity capacity = {.size = sizeof(capacity)};
    orlop_status status = spec_for_plugin(survey->call, survey->pool, plain, &spec);
    if (status == ORLOP_OK)
        status = INSTANCE_CALL(survey->pool, survey->call, volume.capacity, &spec, &capacity);
    const struct orlop_space space = {.size = sizeof(space),
                                      .known = (capacity.total_bytes ? ORLOP_SPACE_TOTAL : 0U) |
                                               ORLOP_SPACE_FREE,
                                      .total_bytes = capacity.total_bytes,
                                      .free_bytes = capacity.available_bytes};
    return status == ORLOP_OK ? add_space(&survey->space_list, &space) : status;
}

orlop_status survey_spaces(struct survey *survey, const struct record *plain)
{
    const struct orlop_volume_ops *ops = &survey->pool->plugin->volume;
    survey->spaces = json_object();
    survey->space_list = (struct orlop_space_list){sizeof(survey->space_list), .add = add_space};
    orlop_status status = ORLOP_OK;
    if (ops->spaces)
        status = INSTANCE_CALL(survey->pool, survey->call, volume.spaces, &survey->space_list);
    else if (ops->capacity && plain)
        status = add_capacity(survey, plain);
    return status == ORLOP_UNSUPPORTED ? ORLOP_OK : status;
}

/* A list that failed is dropped, so that nobody takes a part of it for the whole. */
static orlop_status listed(orlop_status status, json_t **list)
{
    if (status != ORLOP_OK)
        json_decref(TAKE(*list));
    return status == ORLOP_UNSUPPORTED ? ORLOP_OK : status;
}

static orlop_status add_volume(struct orlop_volume_list *list,
                               const struct orlop_volume_result *given)
{
    struct survey *survey = CONTAINER_OF(list, struct survey, volume_list);
    struct orlop_volume_result volume;
    sized_copy(&volume, sizeof(volume), given);
    json_t *entry = json_pack("{s:o, s:o, s:o}", "space", json_from_text(text_or(volume.space, "")),
                              "bytes", figure(true, volume.bytes), "usedBytes",
                              figure(volume.flags & ORLOP_VOLUME_MEASURED, volume.used_bytes));
    return kept(survey,
                json_object_set_new_nocheck(survey->volumes, text_or(volume.handle, ""), entry));
}

orlop_status survey_volumes(struct survey *survey)
{
    if (!survey->pool->plugin->volume.list)
        return ORLOP_OK;
    survey->volumes = json_object();
    survey->volume_list =
        (struct orlop_volume_list){sizeof(survey->volume_list), .add = add_volume, .measure = true};
    return listed(INSTANCE_CALL(survey->pool, survey->call, volume.list, &survey->volume_list),
                  &survey->volumes);
}

static orlop_status add_snapshot(struct orlop_snapshot_list *list,
                                 const struct orlop_snapshot *given)
{
    struct survey *survey = CONTAINER_OF(list, struct survey, snapshot_list);
    struct orlop_snapshot snapshot;
    sized_copy(&snapshot, sizeof(snapshot), given);
    json_auto_t *label = json_parse(snapshot.label);
    AUTO_FREE char *id = snapshot_id_format(survey->pool->context.name, text_or(snapshot.name, ""),
                                            survey->call->runtime->node_name);
    json_t *entry = json_pack(
        "{s:o, s:o, s:s?, s:o, s:o}", "space", json_from_text(text_or(snapshot.space, "")), "id",
        id ? json_from_text(id) : NULL, "volume", json_text_of(label, LABEL_VOLUME), "bytes",
        figure(true, snapshot.bytes), "usedBytes",
        figure(snapshot.flags & ORLOP_SNAPSHOT_MEASURED, snapshot.own_bytes));
    return kept(survey, json_array_append_new(survey->snapshots, entry));
}

orlop_status survey_snapshots(struct survey *survey)
{
    survey->snapshots = json_array();
    if (!survey->pool->plugin->volume.snapshot_list)
        return ORLOP_OK;
    survey->snapshot_list =
        (struct orlop_snapshot_list){sizeof(survey->snapshot_list), .add = add_snapshot};
    return listed(
        INSTANCE_CALL(survey->pool, survey->call, volume.snapshot_list, &survey->snapshot_list),
        &survey->snapshots);
}

/* 0 if it is not measured. */
static uint64_t unwritten_bytes(json_t *volume)
{
    int64_t bytes = json_integer_at(volume, "bytes", 0);
    return (uint64_t)MAX(bytes - json_integer_at(volume, "usedBytes", bytes), 0);
}

static uint64_t sum(uint64_t left, uint64_t right)
{
    return left + MIN(right, UINT64_MAX - left);
}

uint64_t survey_safe_room(const struct survey *survey, const char *handle, json_t *grown)
{
    json_t *own = json_object_get(survey->volumes, handle);
    const char *space = text_or(json_text_of(own, "space"), "");
    int64_t free_bytes = json_integer_at(json_object_get(survey->spaces, space), "freeBytes", -1);
    if (free_bytes < 0 || !json_is_integer(json_at(own, "usedBytes")))
        return UINT64_MAX;
    uint64_t all_gained = 0;
    uint64_t all_unwritten = 0;
    uint64_t gained_unwritten = 0;
    const char *key = NULL;
    json_t *volume = NULL;
    json_object_foreach (survey->volumes, key, volume) {
        if (!text_equal(text_or(json_text_of(volume, "space"), ""), space) ||
            json_is_null(json_object_get(grown, key)))
            continue;
        uint64_t unwritten = unwritten_bytes(volume);
        uint64_t gained = (uint64_t)json_integer_value(json_object_get(grown, key));
        all_gained = sum(all_gained, gained);
        all_unwritten = sum(all_unwritten, unwritten);
        gained_unwritten =
            sum(gained_unwritten, volume == own ? unwritten : MIN(unwritten, gained));
    }
    bool made_overcommitted = all_unwritten > sum((uint64_t)free_bytes, all_gained);
    uint64_t owed = made_overcommitted ? gained_unwritten : all_unwritten;
    return (uint64_t)free_bytes - MIN((uint64_t)free_bytes, owed);
}
