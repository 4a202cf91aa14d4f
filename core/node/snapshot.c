#include "node/snapshot.h"

#include "support/block/volume.h"

#include <inttypes.h>

orlop_status snapshot_id_parse(const char *text, const char *node_name, struct snapshot_id *id,
                               struct error *error)
{
    int length = 0;
    text = text_or(text, "");
    if (sscanf(text, "%63[^/]/%100[^@]@%n", id->pool, id->name.text, &length) < 2 || length == 0 ||
        !volume_name_valid(id->name.text))
        return fail(error, ORLOP_INVALID,
                    "\"%.200s\" is not a snapshot's handle, which is POOL/NAME@NODE", text);
    if (node_name && !text_equal(text + length, node_name))
        return fail(error, ORLOP_FORBIDDEN, "the snapshot %.500s is on another node than %s", text,
                    node_name);
    return ORLOP_OK;
}

char *snapshot_id_format(const char *pool, const char *name, const char *node_name)
{
    return text_format("%s/%s@%s", pool, name, node_name);
}

struct snapshot_place snapshot_place(const struct runtime *runtime, const struct instance *pool)
{
    struct snapshot_place place;
    if (pool_is_shared(pool))
        snprintf(place.text, sizeof(place.text), "*%.0" PRIx32, pool->site);
    else
        snprintf(place.text, sizeof(place.text), "%s", runtime->node_name);
    return place;
}

struct safe_name snapshot_name_for_clone(const char *volume_id)
{
    struct safe_name name;
    snprintf(name.text, sizeof(name.text), "clone-%016" PRIx64, text_hash(volume_id));
    return name;
}

orlop_status snapshots_require(const struct instance *pool, struct error *error)
{
    if (pool->plugin->volume.snapshot_cut)
        return ORLOP_OK;
    return fail(error, ORLOP_UNSUPPORTED,
                "the pool %s has no snapshots or clones, since its plugin %s lacks them: copy the "
                "data by other means, or use a class of another type",
                pool->context.name, pool->plugin->about.name);
}

orlop_status snapshot_label_read(const struct orlop_snapshot *snapshot, json_t **label,
                                 struct error *error)
{
    if (text_empty(snapshot->label))
        return fail(error, ORLOP_NOT_FOUND, "the snapshot was never finished");
    json_auto_t *parsed = json_parse(snapshot->label);
    if (!parsed && errno == ENOMEM)
        return fail_memory(error);
    int64_t format = json_integer_at(parsed, "version", 0);
    if (format > SNAPSHOT_FORMAT)
        return fail(error, ORLOP_FINAL, "a newer orlop has cut the snapshot: upgrade this one");
    if (format < 1 || !json_text_of(parsed, "volume"))
        return fail(error, ORLOP_FINAL, "the snapshot's label is damaged: restore it in its pool");
    *label = TAKE(parsed);
    return ORLOP_OK;
}

orlop_status snapshot_find(struct instance *pool, struct call *call, const char *name, bool measure,
                           struct orlop_snapshot *found, json_t **label)
{
    *found = (struct orlop_snapshot){.size = sizeof(*found)};
    orlop_status status = snapshots_require(pool, &call->error);
    if (status == ORLOP_OK)
        status = INSTANCE_CALL(pool, call, volume.snapshot_find, name, measure, found);
    return status == ORLOP_OK ? snapshot_label_read(found, label, &call->error) : status;
}
