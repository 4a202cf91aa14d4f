#include "node/pools.h"

#include "node/forecast.h"
#include "node/mount.h"
#include "node/pool_report.h"
#include "node/reconciler.h"
#include "node/spec.h"

#include <sys/statvfs.h>

struct asker {
    pools_done_fn *done;
    void *data;
};

enum room {
    ROOM_UNKNOWN,
    ROOM_LOW,
    ROOM_ENOUGH
};

/* One pool. It runs one survey at a time, so that a hung one takes one worker. */
struct watched {
    struct node *node;
    struct instance *instance;
    /* struct readings, by the name of the space. */
    struct map histories;
    /* enum room, by the same. */
    struct map rooms;
    /* struct asker: those who wait for the next survey. */
    struct map askers;
    /* When the running survey began, or 0. */
    int64_t since;
};

struct pools {
    struct node *node;
    struct timer *timer;
    /* struct watched, by name. */
    struct map watched;
    pools_room_fn *room_changed;
    void *room_data;
};

/* One survey of a pool. */
struct round {
    struct work work;
    struct watched *watched;
    struct map askers;
    /* The record of a volume with no parameters, if the plugin can make such a one. */
    struct record plain;
    bool has_plain;
    /* The volumes that can be trimmed: {"path", "device"} by id. The worker adds "dataBytes". */
    json_t *thin;
    struct call call;
    struct survey survey;
    orlop_status status;
};

static void measure_data(json_t *mount)
{
    struct path_info info;
    struct statvfs space;
    struct error ignored;
    const char *path = json_text_of(mount, "path");
    if (statvfs(path, &space) < 0 || path_inspect(path, &info, &ignored) != ORLOP_OK ||
        info.device != (uint64_t)json_integer_at(mount, "device", 0))
        return;
    uint64_t bytes = (uint64_t)(space.f_blocks - space.f_bfree) * space.f_frsize;
    json_put_at(mount, "dataBytes", json_integer((json_int_t)bytes));
}

static void run(struct work *work)
{
    struct round *round = CONTAINER_OF(work, struct round, work);
    bool asked = map_count(&round->askers) > 0;
    round->status = survey_spaces(&round->survey, round->has_plain ? &round->plain : NULL);
    if (round->status == ORLOP_OK && (asked || json_object_size(round->thin) > 0))
        round->status = survey_volumes(&round->survey);
    if (round->status == ORLOP_OK && asked)
        round->status = survey_snapshots(&round->survey);
    const char *id = NULL;
    json_t *mount = NULL;
    json_object_foreach (round->thin, id, mount)
        measure_data(mount);
}

static void note_free_space(struct watched *watched, json_t *spaces)
{
    const char *name = NULL;
    json_t *space = NULL;
    json_object_foreach (spaces, name, space) {
        int64_t free_bytes = json_integer_at(space, "freeBytes", -1);
        struct readings *readings = map_get(&watched->histories, name);
        if (!readings) {
            readings = calloc(1, sizeof(*readings));
            if (readings && !map_put(&watched->histories, name, readings))
                free(TAKE(readings));
        }
        if (readings && free_bytes >= 0)
            readings_add(readings, (struct reading){clock_monotonic(), (uint64_t)free_bytes});
    }
}

/* Low is less than a tenth, and lasts until there is an eighth. */
static void judge_room(struct watched *watched, const char *space, json_t *figures)
{
    int64_t free_bytes = json_integer_at(figures, "freeBytes", -1);
    int64_t size_bytes = json_integer_at(figures, "sizeBytes", 0);
    enum room now = free_bytes < size_bytes / 10 ? ROOM_LOW : ROOM_ENOUGH;
    if (free_bytes < 0 || size_bytes <= 0 || (now == ROOM_ENOUGH && free_bytes < size_bytes / 8))
        return;
    enum room *room = map_get(&watched->rooms, space);
    if (!room && (room = calloc(1, sizeof(*room))) && !map_put(&watched->rooms, space, room))
        free(TAKE(room));
    const struct pools *pools = watched->node->pools;
    AUTO_FREE char *name =
        text_format("%s%s%s", watched->instance->context.name, *space ? "." : "", space);
    if (!room || *room == now || !name || !pools->room_changed || watched->node->runtime->stopping)
        return;
    pools->room_changed(pools->room_data,
                        &(struct pool_room){name, (uint64_t)free_bytes, (uint64_t)size_bytes,
                                            now == ROOM_LOW, *room == ROOM_LOW});
    *room = now;
}

static void judge_rooms(struct watched *watched, json_t *spaces)
{
    const char *name = NULL;
    json_t *figures = NULL;
    json_object_foreach (spaces, name, figures) {
        /* Further spaces are cut from the first, and often take all of it. */
        if (*name || json_object_size(spaces) == 1)
            judge_room(watched, name, figures);
    }
}

static bool is_low(const struct watched *watched)
{
    const enum room *room = NULL;
    map_foreach (&watched->rooms, room) {
        if (*room == ROOM_LOW)
            return true;
    }
    return false;
}

static void consider_trims(struct node *node, const struct round *round)
{
    const char *id = NULL;
    json_t *mount = NULL;
    json_object_foreach (round->thin, id, mount) {
        struct volume *volume = node_volume(node, id);
        if (!volume || !json_at(mount, "dataBytes"))
            continue;
        json_t *listed = json_object_get(round->survey.volumes, volume->record.handle);
        const struct trim_facts facts = {volume->record.bytes,
                                         (uint64_t)json_integer_at(listed, "usedBytes", 0),
                                         (uint64_t)json_integer_at(mount, "dataBytes", 0)};
        if (trim_consider(&volume->trim, facts, clock_monotonic(), node->runtime->pool_interval))
            reconciler_wake(volume);
    }
}

static void start(struct watched *watched, struct round *round);

static void on_surveyed(struct work *work)
{
    struct round *round = CONTAINER_OF(work, struct round, work);
    struct watched *watched = round->watched;
    const char *name = watched->instance->context.name;
    /* Only the surveys that nobody asked for are evenly spaced. */
    if (map_count(&round->askers) == 0) {
        note_free_space(watched, round->survey.spaces);
        judge_rooms(watched, round->survey.spaces);
        consider_trims(watched->node, round);
    }
    const struct asker *asker = NULL;
    map_foreach (&round->askers, asker)
        asker->done(asker->data, name,
                    pool_report(watched->node, name, &round->survey, &watched->histories,
                                round->status == ORLOP_OK ? NULL : round->call.error.text));
    map_clear(&round->askers, free);
    record_clear(&round->plain);
    json_decref(round->thin);
    survey_clear(&round->survey);
    call_clear(&round->call);
    watched->since = 0;
    if (map_count(&watched->askers) > 0)
        start(watched, round);
    else
        free(round);
}

static json_t *thin_mounts(const struct node *node, const char *pool)
{
    json_t *mounts = json_object();
    const struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        if (volume_can_be_trimmed(volume) && text_equal(volume->record.pool, pool))
            json_object_set_new_nocheck(mounts, volume->record.id,
                                        json_pack("{s:s, s:I}", "path", volume->stage.path,
                                                  "device", (json_int_t)volume->stage.device));
    }
    return mounts;
}

/* `round` is memory for it. */
static void start(struct watched *watched, struct round *round)
{
    struct node *node = watched->node;
    const char *name = watched->instance->context.name;
    bool asked = map_count(&watched->askers) > 0;
    *round = (struct round){.work = {.run = run, .done = on_surveyed, .urgent = asked},
                            .watched = watched,
                            .askers = watched->askers,
                            .plain.adopted = true,
                            .thin = !asked && node->runtime->trims ? thin_mounts(node, name) : NULL,
                            .survey = {.pool = watched->instance, .call = &round->call}};
    watched->askers = (struct map){0};
    watched->since = clock_monotonic();
    json_auto_t *parameters = json_pack("{s:s}", "pool", name);
    struct error ignored;
    round->has_plain = parameters && spec_resolve(node->registry, parameters, false, &round->plain,
                                                  &ignored) == ORLOP_OK;
    call_init(&round->call, node->runtime);
    workers_submit(node->runtime->workers, &round->work);
}

static orlop_status watch(struct pools *pools, const char *name, struct watched **watched,
                          struct error *error)
{
    *watched = map_get(&pools->watched, name);
    if (*watched)
        return ORLOP_OK;
    struct instance *instance = NULL;
    orlop_status status = registry_find(pools->node->registry, name, &instance, error);
    if (status != ORLOP_OK)
        return status;
    if (!instance->plugin->about.volume)
        return fail(error, ORLOP_TRANSIENT,
                    "%s is no longer a volume plugin: restore its configuration", name);
    AUTO_FREE struct watched *made = malloc(sizeof(*made));
    if (!made || !map_put(&pools->watched, name, made))
        return fail_memory(error);
    *made = (struct watched){pools->node, instance};
    *watched = TAKE(made);
    return ORLOP_OK;
}

orlop_status pools_ask(struct pools *pools, const char *name, pools_done_fn *done, void *data,
                       struct error *error)
{
    struct watched *watched = NULL;
    orlop_status status = watch(pools, name, &watched, error);
    if (status != ORLOP_OK)
        return status;
    if (watched->since && clock_monotonic() - watched->since > POOLS_PATIENCE)
        return fail(error, ORLOP_TRANSIENT, POOL_SILENT_MESSAGE);
    AUTO_FREE struct round *round = malloc(sizeof(*round));
    if (!round || !map_append(&watched->askers, &(struct asker){done, data}, sizeof(struct asker)))
        return fail_memory(error);
    if (!watched->since)
        start(watched, TAKE(round));
    return ORLOP_OK;
}

static void start_if_idle(struct watched *watched)
{
    struct round *round = watched->since ? NULL : malloc(sizeof(*round));
    if (round)
        start(watched, round);
}

static void survey_all(void *data)
{
    struct pools *pools = data;
    if (pools->node->runtime->stopping)
        return;
    struct watched *watched = NULL;
    const struct volume *volume = NULL;
    map_foreach (&pools->node->volumes, volume) {
        struct error ignored;
        if (watch(pools, volume->record.pool, &watched, &ignored) == ORLOP_OK)
            start_if_idle(watched);
    }
    /* The room may have been made by deleting its last volume. */
    map_foreach (&pools->watched, watched) {
        if (is_low(watched))
            start_if_idle(watched);
    }
    timer_set(pools->timer, pools->node->runtime->pool_interval);
}

void pools_observe(struct pools *pools, pools_room_fn *changed, void *data)
{
    pools->room_changed = changed;
    pools->room_data = data;
}

json_t *pools_names(const struct node *node)
{
    json_auto_t *names = json_object();
    bool whole = true;
    const struct instance *instance = NULL;
    map_foreach (&node->registry->instances, instance) {
        if (instance->state != INSTANCE_DISABLED && instance->plugin &&
            instance->plugin->volume.create)
            whole &= json_object_set_new_nocheck(names, instance->context.name, json_null()) == 0;
    }
    const struct volume *volume = NULL;
    map_foreach (&node->volumes, volume)
        whole &= json_object_set_new_nocheck(names, volume->record.pool, json_null()) == 0;
    return whole ? TAKE(names) : NULL;
}

struct pools *pools_new(struct node *node)
{
    AUTO_FREE struct pools *pools = malloc(sizeof(*pools));
    if (!pools)
        return NULL;
    *pools = (struct pools){node, timer_new(node->runtime->loop, survey_all, pools)};
    if (!pools->timer)
        return NULL;
    timer_set(pools->timer, node->runtime->pool_interval);
    return TAKE(pools);
}

static void watched_free(void *data)
{
    struct watched *watched = data;
    map_clear(&watched->histories, free);
    map_clear(&watched->rooms, free);
    free(watched);
}

void pools_free(struct pools *pools)
{
    if (!pools)
        return;
    timer_free(pools->timer);
    map_clear(&pools->watched, watched_free);
    free(pools);
}
