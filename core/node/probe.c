#include "node/probe.h"

#include "support/base/file.h"
#include "support/block/device.h"

#include <blkid.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define PROVED_BYTES (128 * KIB)

static void probe_free(blkid_probe *probe)
{
    blkid_free_probe(*probe);
}

/* libblkid reports some unreadable devices as blank. False if the ends cannot be read. */
static bool read_ends(int fd, uint64_t size, bool *zeroed)
{
    size_t length = MIN(size, PROVED_BYTES);
    AUTO_FREE char *bytes = malloc(2 * PROVED_BYTES);
    errno = bytes ? EIO : ENOMEM;
    if (!bytes || length == 0 || pread(fd, bytes, length, 0) != (ssize_t)length ||
        pread(fd, bytes + length, length, (off_t)(size - length)) != (ssize_t)length)
        return false;
    *zeroed = bytes_are_zero(bytes, 2 * length);
    return true;
}

orlop_status device_probe(const char *device, struct signature *signature, struct error *error)
{
    return device_probe_for(device, NULL, signature, error);
}

orlop_status device_probe_for(const char *device, const char *type, struct signature *signature,
                              struct error *error)
{
    *signature = (struct signature){0};
    AUTO_CLOSE int fd = open(device, O_RDONLY | O_CLOEXEC);
    CLEANUP(probe_free) blkid_probe probe = blkid_new_probe();
    if (fd < 0 || !probe || blkid_probe_set_device(probe, fd, 0, 0) != 0)
        return fail(error, ORLOP_FINAL, "cannot read %s: %m", device);
    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE |
                                                 BLKID_SUBLKS_UUID | BLKID_SUBLKS_BADCSUM);
    blkid_probe_enable_partitions(probe, !type);
    snprintf(signature->type, sizeof(signature->type), "%s", text_or(type, ""));
    if (type)
        blkid_probe_filter_superblocks_type(probe, BLKID_FLTR_ONLYIN,
                                            (char *[]){signature->type, NULL});
    signature->type[0] = '\0';

    errno = 0;
    int result = blkid_do_safeprobe(probe);
    /* When libblkid runs out of memory, it reports that there is no signature. */
    if (errno == ENOMEM)
        return fail_memory(error);
    if (result == -2)
        return fail(error, ORLOP_FINAL,
                    "%s holds several signatures: look at it with wipefs, and remove the stale one",
                    device);
    if (result < 0 || (result == 1 && !read_ends(fd, (uint64_t)blkid_probe_get_size(probe),
                                                 &signature->is_zeroed)))
        return fail(error, ORLOP_FINAL, "cannot read %s: %m", device);
    if (result == 1)
        return ORLOP_OK;

    const char *found = "data";
    const char *usage = NULL;
    const char *uuid = "";
    if (blkid_probe_lookup_value(probe, "TYPE", &found, NULL) != 0)
        blkid_probe_lookup_value(probe, "PTTYPE", &found, NULL);
    blkid_probe_lookup_value(probe, "USAGE", &usage, NULL);
    blkid_probe_lookup_value(probe, "UUID", &uuid, NULL);
    snprintf(signature->type, sizeof(signature->type), "%s", found);
    snprintf(signature->uuid, sizeof(signature->uuid), "%s", uuid);
    signature->is_filesystem = text_equal(usage, "filesystem");
    return ORLOP_OK;
}

orlop_status device_size(const char *device, uint64_t *bytes, struct error *error)
{
    AUTO_CLOSE int fd = open(device, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, BLKGETSIZE64, bytes) < 0)
        return fail(error, ORLOP_FINAL, "cannot read the size of %s: %m", device);
    return ORLOP_OK;
}

bool device_is_busy(const char *device)
{
    return !device_is_free(device) && errno == EBUSY;
}
