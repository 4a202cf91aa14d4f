#include "slot.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

struct short_text slot_node(int number)
{
    struct short_text path;
    snprintf(path.text, sizeof(path.text), "/dev/loop%d", number);
    return path;
}

struct device_path slot_attribute(int number, const char *attribute)
{
    struct device_path path;
    snprintf(path.text, sizeof(path.text), "/sys/block/loop%d/%s", number, attribute);
    return path;
}

/* A container's /dev is often a copy, in which the kernel makes no nodes. */
int slot_open(int number, int access)
{
    int fd = open(slot_node(number).text, access | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    dev_t device = 0;
    if (!sysfs_device(AT_FDCWD, slot_attribute(number, "dev").text, &device))
        return -1;
    if (mknod(slot_node(number).text, S_IFBLK | 0600, device) < 0 && errno != EEXIST)
        return -1;
    return open(slot_node(number).text, access | O_CLOEXEC);
}

bool slot_vanished(void)
{
    return errno == ENXIO || errno == ENOENT || errno == ENODEV;
}

bool slot_status(int number, struct loop_info64 *info)
{
    if (access(slot_attribute(number, "loop").text, F_OK) < 0)
        return false;
    AUTO_CLOSE int fd = slot_open(number, O_RDONLY);
    return fd >= 0 && ioctl(fd, LOOP_GET_STATUS64, info) == 0;
}

/* Lifts our discard limit, which outlasts the attachment and would apply to the device's next
 * user. */
static void allow_discard(int number)
{
    uint64_t most = 0;
    if (!sysfs_number(AT_FDCWD, slot_attribute(number, "queue/discard_max_hw_bytes").text, &most))
        return;
    struct short_text value;
    snprintf(value.text, sizeof(value.text), "%" PRIu64, most / MIB * MIB);
    file_write_text(AT_FDCWD, slot_attribute(number, "queue/discard_max_bytes").text, value.text);
}

orlop_status slot_clear(struct orlop_call *call, int number, const struct stat *file)
{
    struct short_text node = slot_node(number);
    AUTO_CLOSE int fd = device_open_exclusive(node.text, O_RDONLY);
    if (fd < 0 && errno == EBUSY)
        return orlop_fail(call, ORLOP_IN_USE,
                          "%s is still mounted or claimed, perhaps in another mount namespace",
                          node.text);
    struct loop_info64 info = {0};
    if (fd >= 0 && (!file || ioctl(fd, LOOP_GET_STATUS64, &info) == 0)) {
        if (file && (info.lo_device != file->st_dev || info.lo_inode != file->st_ino))
            return ORLOP_OK;
        allow_discard(number);
        if (ioctl(fd, LOOP_CLR_FD, 0) == 0)
            return ORLOP_OK;
    }
    return slot_vanished() ? ORLOP_OK
                           : orlop_fail(call, ORLOP_UNCERTAIN, "cannot detach %s: %m", node.text);
}

/* Failure is ignored: the kernel refuses while the device is open, and an empty one does no
 * harm. */
void slot_remove(int number)
{
    if (number < FIRST_NUMBER)
        return;
    AUTO_CLOSE int control = open(CONTROL, O_RDWR | O_CLOEXEC);
    for (useconds_t pause = 1000; control >= 0 && pause <= 64000; pause *= 2) {
        if (access(slot_attribute(number, "loop").text, F_OK) == 0 ||
            ioctl(control, LOOP_CTL_REMOVE, number) >= 0 || errno != EBUSY)
            return;
        usleep(pause);
    }
}

int slot_next(DIR *block_devices)
{
    int64_t number = 0;
    for (const struct dirent *entry; (entry = folder_next(block_devices));) {
        if (text_starts(entry->d_name, "loop") &&
            text_to_integer(entry->d_name + strlen("loop"), &number))
            return (int)number;
    }
    return NO_DEVICE;
}
