/* Snapshots, which the array cuts in one step. `restore` is in disks.c. */
#include "array.h"

orlop_status array_snapshot_cut(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, struct orlop_cut *cut,
                                struct orlop_snapshot *result)
{
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = cut->pause(cut, 0);
    if (status != ORLOP_OK)
        return status;
    return rest_call(call,
                     (struct request){"PUT", "snapshots", cut->name,
                                      .body = json_pack("{s:s}", "disk", volume->handle),
                                      .secrets = volume->secrets},
                     NULL);
}

orlop_status array_snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                   const char *label)
{
    return rest_call(
        call,
        (struct request){"PATCH", "snapshots", name, .body = json_pack("{s:s}", "label", label)},
        NULL);
}

static orlop_status read_snapshot(struct orlop_call *call, json_t *snapshot,
                                  struct orlop_snapshot *result)
{
    const char *name = NULL;
    const char *label = NULL;
    json_int_t bytes = 0;
    if (json_unpack(snapshot, "{s:s, s:I, s?s}", "name", &name, "bytes", &bytes, "label", &label))
        return orlop_fail(call, ORLOP_FINAL, "the array describes a snapshot in an unknown way");
    result->name = orlop_format(call, "%s", name);
    result->label = label ? orlop_format(call, "%s", label) : NULL;
    result->bytes = (uint64_t)bytes;
    return result->name && (!label || result->label) ? ORLOP_OK : ORLOP_TRANSIENT;
}

orlop_status array_snapshot_find(void *instance, struct orlop_call *call, const char *name,
                                 int32_t measure, struct orlop_snapshot *result)
{
    json_auto_t *snapshot = NULL;
    orlop_status status =
        rest_call(call, (struct request){"GET", "snapshots", .name = name}, &snapshot);
    return status == ORLOP_OK ? read_snapshot(call, snapshot, result) : status;
}

orlop_status array_snapshot_list(void *instance, struct orlop_call *call,
                                 struct orlop_snapshot_list *found)
{
    json_auto_t *snapshots = NULL;
    orlop_status status = rest_call(call, (struct request){"GET", .kind = "snapshots"}, &snapshots);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(snapshots); i++) {
        struct orlop_snapshot entry = {.size = sizeof(entry)};
        status = read_snapshot(call, json_array_get(snapshots, i), &entry);
        if (status == ORLOP_OK)
            status = found->add(found, &entry);
    }
    return status;
}

orlop_status array_snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    orlop_status status =
        rest_call(call, (struct request){"DELETE", "snapshots", .name = name}, NULL);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

orlop_status array_revert(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, const char *snapshot)
{
    return disk_change(call, volume, json_pack("{s:s}", "snapshot", snapshot));
}
