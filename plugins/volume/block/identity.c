#include "identity.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

/* The sysfs attributes that may name a disk, the most trustworthy first. The last is for loop
 * devices. */
static const char *const serial_attributes[] = {
    "dm/uuid", "md/uuid", "wwid", "device/wwid", "serial", "device/serial", "loop/backing_file",
};

/* Keeps to characters that need no quoting. Runs of blanks, which pad serials, count as one. */
static void append_escaped(struct buffer *name, const char *text)
{
    for (const char *at = text + strspn(text, " \t\n"); *at;) {
        size_t blanks = strspn(at, " \t\n");
        if (blanks > 0)
            buffer_printf(name, "%s", at[blanks] ? "_" : "");
        else if (isascii(*at) && (isalnum(*at) || strchr("._-:/", *at)))
            buffer_append(name, at, 1);
        else
            buffer_printf(name, "%%%02X", (unsigned char)*at);
        at += MAX(blanks, 1);
    }
}

/* Allocated; NULL if the disk has no serial. */
static char *hardware_name(dev_t device)
{
    dev_t disk = device_disk(device);
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "ID=");
    for (size_t i = 0; i < ARRAY_SIZE(serial_attributes) && name.length == strlen("ID="); i++) {
        AUTO_FREE char *serial =
            file_read(AT_FDCWD, device_attribute(disk, serial_attributes[i]).text, PATH_MAX, NULL);
        append_escaped(&name, text_or(serial, ""));
    }
    if (name.length <= strlen("ID="))
        return NULL;
    uint64_t number = 0;
    if (sysfs_number(AT_FDCWD, device_attribute(disk, "loop/offset").text, &number) && number)
        buffer_printf(&name, "+%" PRIu64, number);
    if (sysfs_number(AT_FDCWD, device_attribute(device, "partition").text, &number))
        buffer_printf(&name, "@%" PRIu64, number);
    return buffer_take(&name);
}

static bool has_name(struct orlop_call *call, const struct block_device *device, const char *name)
{
    if (text_starts(name, "ID=")) {
        AUTO_FREE char *own = hardware_name(device->number);
        return text_equal(own, name);
    }
    bool by_partition = text_starts(name, "PARTUUID=");
    uint64_t sectors = 0;
    struct content content;
    if ((by_partition && device_disk(device->number) == device->number) ||
        !sysfs_number(AT_FDCWD, device_attribute(device->number, "size").text, &sectors) ||
        sectors == 0 || content_probe(call, device->node.text, &content) != ORLOP_OK)
        return false;
    return text_equal(by_partition ? content.partition_uuid : content.uuid, strchr(name, '=') + 1);
}

static orlop_status find_by_name(struct orlop_call *call, const char *name,
                                 struct block_device *device)
{
    AUTO_CLOSEDIR DIR *devices = opendir("/sys/class/block");
    if (!devices)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot list /sys/class/block: %m");
    bool found = false;
    for (struct dirent *entry = NULL; (entry = folder_next(devices));) {
        char path[NAME_MAX + sizeof("/dev")];
        snprintf(path, sizeof(path), "%s/dev", entry->d_name);
        struct block_device candidate;
        if (!sysfs_device(dirfd(devices), path, &candidate.number) ||
            !device_node(candidate.number, &candidate.node) || !has_name(call, &candidate, name))
            continue;
        if (found)
            return orlop_fail(call, ORLOP_FINAL,
                              "both %s and %s are %s: detach the one that is a copy",
                              device->node.text, candidate.node.text, name);
        *device = candidate;
        found = true;
    }
    return found ? ORLOP_OK
                 : orlop_fail(call, ORLOP_NOT_FOUND, "no device is %s: attach its disk", name);
}

static orlop_status find_by_path(struct orlop_call *call, const char *path,
                                 struct block_device *device)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_INVALID,
                          "cannot find %s: %m; lsblk lists the disks", path);
    if (!S_ISBLK(file.st_mode))
        return orlop_fail(call, ORLOP_INVALID, "%s is not a block device: lsblk lists them", path);
    device->number = file.st_rdev;
    if (!device_node(file.st_rdev, &device->node))
        return orlop_fail(call, ORLOP_NOT_FOUND, "the kernel has no device under /dev for %s",
                          path);
    return ORLOP_OK;
}

orlop_status identity_find(struct orlop_call *call, const char *name, struct block_device *device)
{
    if (text_starts(name, "/"))
        return find_by_path(call, name, device);
    if (text_starts(name, "ID=") || text_starts(name, "PARTUUID=") || text_starts(name, "UUID="))
        return find_by_name(call, name, device);
    return orlop_fail(call, ORLOP_INVALID,
                      "\"%s\" names no device: give a path such as /dev/sdb, UUID=... or "
                      "PARTUUID=...",
                      name);
}

orlop_status identity_choose(struct orlop_call *call, const struct block_device *device,
                             const struct content *content, bool raw, const char **name)
{
    AUTO_FREE char *hardware = hardware_name(device->number);
    const struct orlop_pair candidates[] = {{"", hardware},
                                            {"PARTUUID=", content->partition_uuid},
                                            {"UUID=", raw ? NULL : content->uuid}};
    orlop_status status = ORLOP_NOT_FOUND;
    for (size_t i = 0; i < ARRAY_SIZE(candidates) && status != ORLOP_OK; i++) {
        if (!candidates[i].value)
            continue;
        struct block_device found;
        *name = orlop_format(call, "%s%s", candidates[i].key, candidates[i].value);
        status = *name ? find_by_name(call, *name, &found) : ORLOP_FINAL;
    }
    if (status != ORLOP_NOT_FOUND)
        return status;
    return orlop_fail(call, ORLOP_INVALID,
                      "%s has no serial number, so it could not be told from another disk after a "
                      "reboot: make %s on it, and adopt that",
                      device->node.text, raw ? "a partition" : "a filesystem or a partition");
}
