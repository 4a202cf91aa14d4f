/* Volumes that are existing disks or partitions. It makes none, and erases none. */
#include "partition.h"

#include "support/base/file.h"
#include "support/base/map.h"
#include "support/base/text.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <pthread.h>

static bool is_partition(const struct block_device *device)
{
    return device_disk(device->number) != device->number;
}

static orlop_status measure(struct orlop_call *call, const struct block_device *device,
                            uint64_t *bytes)
{
    AUTO_CLOSE int fd = open(device->node.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !device_bytes(fd, bytes))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot measure %s: %m", device->node.text);
    return ORLOP_OK;
}

static orlop_status require_unused(struct orlop_call *call, const char *path)
{
    if (device_is_free(path))
        return ORLOP_OK;
    if (errno == EBUSY)
        return orlop_fail(call, ORLOP_IN_USE,
                          "%s is in use: it or a partition of it is mounted, swapped on, or part "
                          "of another device; \"lsblk %s\" shows which",
                          path, path);
    return orlop_fail(call, ORLOP_FINAL, "cannot open %s: %m%s", path,
                      errno == EACCES || errno == EPERM ? "; adopting a disk needs root" : "");
}

static orlop_status refuse_foreign(struct orlop_call *call, const char *path,
                                   const struct content *content)
{
    if (content->type && !content->is_filesystem)
        return orlop_fail(call, ORLOP_INVALID,
                          "%s holds %s, which is not a filesystem and is left alone: adopt the "
                          "device that is built on it, if there is one",
                          path, content->type);
    /* The boot sector of some filesystems passes for an MBR. */
    if (content->partition_table &&
        !(content->is_filesystem && text_equal(content->partition_table, "dos")))
        return orlop_fail(call, ORLOP_INVALID,
                          "%s holds a partition table (%s): adopt one of its partitions", path,
                          content->partition_table);
    return ORLOP_OK;
}

/* Refuses a partition whose disk is a member of an array. A RAID 1 with its metadata at the end
 * shows the array's partitions on each of its disks. */
static orlop_status refuse_member_disk(struct orlop_call *call, const struct block_device *device)
{
    struct device_path disk;
    struct content content;
    if (!device_node(device_disk(device->number), &disk))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot find the disk of %s under /dev",
                          device->node.text);
    orlop_status status = content_probe(call, disk.text, &content);
    if (status != ORLOP_OK || !content.is_member)
        return status;
    return orlop_fail(call, ORLOP_INVALID,
                      "%s lies on %s, which holds %s and is left alone: adopt the device that is "
                      "built on it, if there is one",
                      device->node.text, disk.text, content.type);
}

/* For a device that has no signature, and is to have a filesystem. */
static orlop_status allow_format(struct orlop_call *call, const char *path,
                                 const struct orlop_volume_spec *spec)
{
    bool blank = false;
    orlop_status status = content_is_blank(call, path, &blank);
    if (status != ORLOP_OK)
        return status;
    if (!blank)
        return orlop_fail(call, ORLOP_INVALID,
                          "%s has no filesystem that can be recognised, but it is not blank: if "
                          "it had one, repair that; if nothing on it matters, run mkfs yourself",
                          path);
    if (!volume_spec_says(spec, "format"))
        return orlop_fail(call, ORLOP_INVALID,
                          "%s is blank: to have a filesystem made on it, pass --format (in a "
                          "PersistentVolume, the attribute format: \"true\")",
                          path);
    return ORLOP_OK;
}

static orlop_status block_adopt(UNUSED void *instance, struct orlop_call *call,
                                const struct orlop_volume_adopt *request,
                                struct orlop_volume_result *result)
{
    struct block_device device;
    struct content content;
    const char *path = device.node.text;
    bool raw = request->spec->flags & ORLOP_SPEC_BLOCK;
    orlop_status status = identity_find(call, request->handle, &device);
    if (status == ORLOP_OK)
        status = require_unused(call, path);
    if (status == ORLOP_OK)
        status = measure(call, &device, &result->bytes);
    if (status == ORLOP_OK && result->bytes < MIB)
        status = orlop_fail(call, ORLOP_INVALID,
                            "%s has less than 1Mi: it is empty, or an extended partition", path);
    if (status == ORLOP_OK)
        status = content_probe(call, path, &content);
    if (status == ORLOP_OK)
        status = refuse_foreign(call, path, &content);
    if (status == ORLOP_OK && is_partition(&device))
        status = refuse_member_disk(call, &device);
    if (status == ORLOP_OK)
        status = identity_choose(call, &device, &content, raw, &result->handle);
    if (status != ORLOP_OK || raw)
        return status;
    if (content.type)
        return content.uuid ? volume_add_attribute(call, result, "uuid", content.uuid) : ORLOP_OK;
    status = allow_format(call, path, request->spec);
    result->flags = status == ORLOP_OK ? ORLOP_VOLUME_MAY_FORMAT : 0;
    return status;
}

/* A serial number can pass to another disk, so the filesystem must be the adopted one too. */
static orlop_status check_filesystem(struct orlop_call *call, const struct orlop_volume *volume,
                                     const struct block_device *device)
{
    const char *uuid = orlop_pair_get(volume->attributes, "uuid");
    if (!uuid)
        return ORLOP_OK;
    struct content content;
    orlop_status status = content_probe(call, device->node.text, &content);
    if (status != ORLOP_OK || !content.uuid || text_equal(content.uuid, uuid))
        return status;
    return orlop_fail(call, ORLOP_FINAL,
                      "%s now holds %s with the UUID %s, but was adopted with %s: attach the right "
                      "disk, or delete the volume and adopt this one",
                      device->node.text, content.type, content.uuid, uuid);
}

static orlop_status find_volume(struct orlop_call *call, const struct orlop_volume *volume,
                                struct block_device *device)
{
    orlop_status status = identity_find(call, volume->handle, device);
    /* A disk that is absent may come back. */
    return status == ORLOP_NOT_FOUND ? ORLOP_TRANSIENT : status;
}

static orlop_status block_attach(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume,
                                 struct orlop_volume_attached *result)
{
    struct block_device device;
    orlop_status status = find_volume(call, volume, &device);
    if (status == ORLOP_OK)
        status = check_filesystem(call, volume, &device);
    if (status != ORLOP_OK)
        return status;
    result->source = orlop_format(call, "%s", device.node.text);
    return result->source ? ORLOP_OK : ORLOP_FINAL;
}

/* Finding a disk may read every device, so a healthy result is cached until the kernel's next
 * device event. */
struct checked {
    pthread_mutex_t lock;
    uint64_t at_event;
    struct map handles;
};

static bool is_checked(struct checked *checked, const char *handle, uint64_t event, bool add)
{
    pthread_mutex_lock(&checked->lock);
    if (checked->at_event != event)
        map_clear(&checked->handles, NULL);
    checked->at_event = event;
    bool found = add ? map_put(&checked->handles, handle, checked)
                     : map_get(&checked->handles, handle) != NULL;
    pthread_mutex_unlock(&checked->lock);
    return found;
}

static orlop_status block_health(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_health *result)
{
    uint64_t event = device_last_event();
    if (is_checked(instance, volume->handle, event, false))
        return ORLOP_OK;
    struct block_device device;
    uint64_t bytes = 0;
    orlop_status status = identity_find(call, volume->handle, &device);
    /* If a clone of the disk makes its name ambiguous, the attached device still works, so that is
     * checked. */
    if (status == ORLOP_FINAL && volume->source)
        status = identity_find(call, volume->source, &device);
    if (status == ORLOP_OK)
        status = measure(call, &device, &bytes);
    if (status != ORLOP_OK)
        return status;
    if (check_filesystem(call, volume, &device) == ORLOP_FINAL)
        return volume_report_broken(call, "StorageReplaced", result);
    if (bytes < volume->bytes) {
        call->host->set_error(call, "%s has only %s of the volume's %s: give it its size back",
                              device.node.text, quantity_approximate(bytes).text,
                              quantity_approximate(volume->bytes).text);
        return volume_report_broken(call, "StorageTruncated", result);
    }
    is_checked(instance, volume->handle, event, true);
    return ORLOP_OK;
}

static orlop_status block_destroy(UNUSED void *instance, UNUSED struct orlop_call *call,
                                  UNUSED const struct orlop_volume *volume)
{
    return ORLOP_OK;
}

static orlop_status look_again(struct orlop_call *call, const struct block_device *device,
                               struct partition_room *room)
{
    uint64_t bytes = 0;
    device_rescan(device->number);
    orlop_status status = measure(call, device, &bytes);
    if (status == ORLOP_OK && is_partition(device))
        status = partition_measure(call, device, room);
    room->bytes = MAX(room->bytes, bytes);
    return status;
}

static orlop_status block_rescan(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume,
                                 struct orlop_volume_size *result)
{
    struct block_device device;
    struct partition_room room = {0};
    orlop_status status = find_volume(call, volume, &device);
    if (status == ORLOP_OK)
        status = look_again(call, &device, &room);
    result->bytes = room.bytes;
    return status;
}

static orlop_status block_expand(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume,
                                 const struct orlop_volume_size *wanted,
                                 struct orlop_volume_size *result)
{
    struct block_device device;
    struct partition_room room = {0};
    orlop_status status = find_volume(call, volume, &device);
    if (status == ORLOP_OK)
        status = measure(call, &device, &result->bytes);
    if (status != ORLOP_OK || result->bytes >= wanted->bytes)
        return status;
    status = check_filesystem(call, volume, &device);
    if (status == ORLOP_OK)
        status = look_again(call, &device, &room);
    if (status == ORLOP_OK && room.bytes < wanted->bytes)
        return orlop_fail(call, room.obstacle ? ORLOP_INFEASIBLE : ORLOP_NO_SPACE,
                          "%s can have no more than %s: %s", device.node.text,
                          quantity_format((int64_t)room.bytes).text,
                          text_or(room.obstacle, "enlarge the disk first"));
    if (status == ORLOP_OK && is_partition(&device))
        status = partition_grow(call, &device, wanted->bytes);
    if (status != ORLOP_OK)
        return status;
    if (measure(call, &device, &result->bytes) != ORLOP_OK || result->bytes < wanted->bytes)
        return orlop_fail(call, ORLOP_UNCERTAIN, "%s does not show its new size", device.node.text);
    return ORLOP_OK;
}

static orlop_status block_new(struct orlop_call *call, void **instance)
{
    struct checked *checked = malloc(sizeof(*checked));
    if (!checked)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    *checked = (struct checked){.lock = PTHREAD_MUTEX_INITIALIZER};
    *instance = checked;
    return ORLOP_OK;
}

static void block_free(void *instance)
{
    struct checked *checked = instance;
    map_clear(&checked->handles, NULL);
    pthread_mutex_destroy(&checked->lock);
    free(checked);
}

static const struct orlop_setting parameters[] = {
    {"format", ORLOP_SETTING_BOOLEAN, 0, "false", "make a filesystem if the device is blank"},
    {NULL},
};

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DEVICE,
    .parameters = parameters,
    .adopt = block_adopt,
    .attach = block_attach,
    .destroy = block_destroy,
    .rescan = block_rescan,
    .expand = block_expand,
    .health = block_health,
};

ORLOP_PLUGIN(.name = "block", .summary = "existing disks and partitions", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .create = block_new, .destroy = block_free,
             .volume = &volume_ops);
