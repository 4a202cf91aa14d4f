/* A disk's life on the array. Any node's agent may make these calls. */
#include "array.h"

#include <stdlib.h>
#include <unistd.h>

/* A disk is prepared or copied in the background, and `ready` is how far that has got. */
#define WHOLE 100

static json_int_t readiness(json_t *disk)
{
    return json_integer_value(json_object_get(disk, "ready"));
}

/* Copies the text into the call's memory, which outlasts the reply. */
static orlop_status describe(struct orlop_call *call, json_t *disk,
                             struct orlop_volume_result *result)
{
    const char *name = NULL;
    const char *serial = NULL;
    const char *label = NULL;
    json_int_t bytes = 0;
    int used = 1;
    if (json_unpack(disk, "{s:s, s:s, s:s, s:I, s:b}", "name", &name, "serial", &serial, "label",
                    &label, "bytes", &bytes, "used", &used) != 0 ||
        bytes < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "the array describes a disk in an unknown way");
    struct orlop_pair *attributes = call->host->allocate(call, 2 * sizeof(*attributes));
    if (!attributes)
        return ORLOP_UNCERTAIN;
    attributes[0] = (struct orlop_pair){"serial", orlop_format(call, "%s", serial)};
    result->attributes = attributes;
    result->handle = orlop_format(call, "%s", name);
    result->label = orlop_format(call, "%s", label);
    result->bytes = (uint64_t)bytes;
    result->flags = used ? 0 : ORLOP_VOLUME_MAY_FORMAT;
    return result->handle && result->label && attributes->value ? ORLOP_OK : ORLOP_UNCERTAIN;
}

orlop_status disk_get(struct orlop_call *call, const struct orlop_volume *volume, json_t **disk)
{
    orlop_status status = rest_call(
        call, (struct request){"GET", "disks", volume->handle, .secrets = volume->secrets}, disk);
    if (status != ORLOP_OK)
        return status;
    const char *recorded = orlop_pair_get(volume->attributes, "serial");
    const char *serial = json_string_value(json_object_get(*disk, "serial"));
    if (!serial)
        return orlop_fail(call, ORLOP_FINAL, "the array describes a disk in an unknown way");
    if (recorded && strcmp(serial, recorded) != 0)
        return orlop_fail(call, ORLOP_NOT_FOUND, "the disk %s is gone: %s is now the disk %s",
                          recorded, volume->handle, serial);
    return ORLOP_OK;
}

orlop_status disk_change(struct orlop_call *call, const struct orlop_volume *volume, json_t *body)
{
    json_auto_t *change = body;
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status != ORLOP_OK)
        return status;
    return rest_call(call,
                     (struct request){"PATCH", "disks", volume->handle, .body = json_incref(change),
                                      .secrets = volume->secrets},
                     NULL);
}

static orlop_status check_size(struct orlop_call *call, uint64_t bytes)
{
    return bytes <= INT64_MAX ? ORLOP_OK : orlop_fail(call, ORLOP_INFEASIBLE, "that is too large");
}

/* The disk takes the request's name, so asking twice cannot make two. */
orlop_status array_restore(void *instance, struct orlop_call *call,
                           const struct orlop_volume_create *request, const char *snapshot,
                           struct orlop_volume_result *result)
{
    json_auto_t *disk = NULL;
    orlop_status status = check_size(call, request->bytes);
    if (status != ORLOP_OK)
        return status;
    json_t *body = json_pack("{s:I, s:s, s:s*}", "bytes", (json_int_t)request->bytes, "label",
                             request->label ? request->label : "", "snapshot", snapshot);
    status = rest_call(
        call,
        (struct request){"PUT", "disks", request->name, .body = body, .secrets = request->secrets},
        &disk);
    while (status == ORLOP_OK && readiness(disk) < WHOLE) {
        call->host->progress(call, (uint64_t)readiness(disk), WHOLE);
        usleep(100000);
        json_decref(disk);
        disk = NULL;
        /* The array carries on, so whatever ends the wait leaves the outcome open. */
        if (call->host->cancelled(call))
            return orlop_fail(call, ORLOP_UNCERTAIN, "the array is still preparing the disk");
        if (rest_call(call,
                      (struct request){"GET", "disks", request->name, .secrets = request->secrets},
                      &disk) != ORLOP_OK)
            return ORLOP_UNCERTAIN;
    }
    return status == ORLOP_OK ? describe(call, disk, result) : status;
}

orlop_status array_create(void *instance, struct orlop_call *call,
                          const struct orlop_volume_create *request,
                          struct orlop_volume_result *result)
{
    return array_restore(instance, call, request, NULL, result);
}

orlop_status array_destroy(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume)
{
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = rest_call(
            call, (struct request){"DELETE", "disks", volume->handle, .secrets = volume->secrets},
            NULL);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

/* The array itself refuses to shrink a disk, so a late call from an earlier leader does no harm. */
orlop_status array_expand(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, const struct orlop_volume_size *wanted,
                          struct orlop_volume_size *result)
{
    json_auto_t *disk = NULL;
    orlop_status status = check_size(call, wanted->bytes);
    if (status == ORLOP_OK)
        status = disk_change(call, volume, json_pack("{s:I}", "bytes", (json_int_t)wanted->bytes));
    if (status != ORLOP_OK)
        return status;
    if (disk_get(call, volume, &disk) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    result->bytes = (uint64_t)json_integer_value(json_object_get(disk, "bytes"));
    return ORLOP_OK;
}

/* All is checked before anything is sent. */
orlop_status array_modify(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, const struct orlop_pair *parameters)
{
    for (const struct orlop_pair *pair = parameters; pair && pair->key; pair++) {
        size_t digits = strspn(pair->value, "0123456789");
        if (strcmp(pair->key, "iops") != 0)
            return orlop_fail(call, ORLOP_INVALID, "the array takes iops, but not %s", pair->key);
        if (digits == 0 || digits > 9 || pair->value[digits])
            return orlop_fail(call, ORLOP_INVALID, "iops must be a number, or 0 for no limit");
    }
    const char *iops = orlop_pair_get(parameters, "iops");
    return disk_change(call, volume,
                       iops ? json_pack("{s:I}", "iops", strtoll(iops, NULL, 10)) : json_object());
}

orlop_status array_relabel(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const char *label)
{
    return disk_change(call, volume, json_pack("{s:s}", "label", label));
}

orlop_status array_adopt(void *instance, struct orlop_call *call,
                         const struct orlop_volume_adopt *request,
                         struct orlop_volume_result *result)
{
    json_auto_t *disk = NULL;
    orlop_status status = rest_call(
        call, (struct request){"GET", "disks", request->handle, .secrets = request->secrets},
        &disk);
    return status == ORLOP_OK ? describe(call, disk, result) : status;
}

orlop_status array_list(void *instance, struct orlop_call *call, struct orlop_volume_list *list)
{
    json_auto_t *disks = NULL;
    orlop_status status = rest_call(call, (struct request){"GET", .kind = "disks"}, &disks);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(disks); i++) {
        struct orlop_volume_result entry = {.size = sizeof(entry)};
        json_t *disk = json_array_get(disks, i);
        status = describe(call, disk, &entry);
        if (status == ORLOP_OK && readiness(disk) == WHOLE)
            status = list->add(list, &entry);
    }
    return status;
}

orlop_status array_capacity(void *instance, struct orlop_call *call,
                            const struct orlop_volume_spec *spec, struct orlop_capacity *result)
{
    json_auto_t *pool = NULL;
    orlop_status status = rest_call(call, (struct request){"GET", .kind = "pool"}, &pool);
    result->total_bytes = (uint64_t)json_integer_value(json_object_get(pool, "bytes"));
    result->available_bytes = (uint64_t)json_integer_value(json_object_get(pool, "free"));
    return status;
}
