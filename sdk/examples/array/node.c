/* A disk on this node. */
#include "array.h"
#include "device.h"

static json_t *own_access(struct orlop_call *call, json_t *disk)
{
    return json_object_get(json_object_get(disk, "hosts"), call->context->node_name);
}

static uint64_t size_of(json_t *disk)
{
    return (uint64_t)json_integer_value(json_object_get(disk, "bytes"));
}

/* The grant may be stale, so it must be the one that the array has for this disk and node now. */
static orlop_status read_target(struct orlop_call *call, const struct orlop_volume *volume,
                                json_t *disk, struct target *target)
{
    const char *granted = orlop_pair_get(volume->grant, "export");
    int read_only = 0;
    if (!granted || json_unpack(own_access(call, disk), "{s:s, s:s, s:b}", "portal",
                                &target->portal, "export", &target->export, "readOnly", &read_only))
        return orlop_fail(call, ORLOP_FINAL, "the disk is not published to this node");
    if (strcmp(granted, target->export) != 0 || !rest_is_name(granted))
        return orlop_fail(call, ORLOP_FINAL, "the array has withdrawn the export %s", granted);
    target->read_only = read_only;
    target->bytes = size_of(disk);
    return ORLOP_OK;
}

orlop_status array_attach(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, struct orlop_volume_attached *result)
{
    json_auto_t *disk = NULL;
    struct target target = {0};
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = read_target(call, volume, disk, &target);
    /* From here on, no node may format it. */
    if (status == ORLOP_OK && !(volume->flags & ORLOP_STATE_UNFORMATTED) &&
        !json_is_true(json_object_get(disk, "used")))
        status = rest_call(call,
                           (struct request){"POST", "disks", volume->handle, "use", json_object(),
                                            volume->secrets},
                           NULL);
    return status == ORLOP_OK ? device_connect(call, volume->handle, &target, &result->source)
                              : status;
}

/* It does not call the array, which may be away or have cut this node off. */
orlop_status array_detach(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume)
{
    return rest_is_name(volume->handle) ? device_disconnect(call, volume->handle) : ORLOP_OK;
}

/* `expand` may have run on another node, so only this can show the new size here. */
orlop_status array_grow(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                        const struct orlop_volume_mount *mount)
{
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = device_resize(call, volume->handle, size_of(disk));
    /* The filesystem is left to the core. */
    return status == ORLOP_OK && mount ? ORLOP_UNSUPPORTED : status;
}

orlop_status array_health(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, struct orlop_health *result)
{
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status != ORLOP_OK || !volume->source)
        return status;
    const char *export = json_string_value(json_object_get(own_access(call, disk), "export"));
    result->message = device_fault(call, volume->handle, export);
    if (result->message) {
        result->reason = "Disconnected";
        result->flags = ORLOP_HEALTH_BROKEN;
    }
    return ORLOP_OK;
}
