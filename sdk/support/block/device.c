#include "support/block/device.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <linux/fs.h>
#include <linux/loop.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

bool sysfs_number(int dir_fd, const char *path, uint64_t *number)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return false;
    text[strcspn(text, "\n")] = '\0';
    int64_t value = 0;
    if (!text_to_integer(text, &value) || value < 0) {
        errno = EINVAL;
        return false;
    }
    *number = (uint64_t)value;
    return true;
}

struct device_path device_attribute(dev_t device, const char *attribute)
{
    struct device_path path;
    snprintf(path.text, sizeof(path.text), "/sys/dev/block/%u:%u/%s", major(device), minor(device),
             attribute);
    return path;
}

bool device_queue_limit(dev_t device, const char *name, uint64_t *number)
{
    char attribute[64];
    snprintf(attribute, sizeof(attribute), "queue/%s", name);
    return sysfs_number(AT_FDCWD, device_attribute(device_disk(device), attribute).text, number);
}

bool device_bytes(int fd, uint64_t *bytes)
{
    return ioctl(fd, BLKGETSIZE64, bytes) == 0;
}

bool sysfs_device(int dir_fd, const char *path, dev_t *device)
{
    AUTO_FREE char *text = file_read(dir_fd, path, 32, NULL);
    const char *colon = text ? strchr(text, ':') : NULL;
    if (colon)
        *device =
            makedev((unsigned)strtoul(text, NULL, 10), (unsigned)strtoul(colon + 1, NULL, 10));
    return colon;
}

dev_t device_disk(dev_t device)
{
    if (access(device_attribute(device, "partition").text, F_OK) == 0)
        sysfs_device(AT_FDCWD, device_attribute(device, "../dev").text, &device);
    return device;
}

bool device_node(dev_t device, struct device_path *node)
{
    AUTO_FREE char *event =
        file_read(AT_FDCWD, device_attribute(device, "uevent").text, 4096, NULL);
    const char *name = event ? strstr(event, "DEVNAME=") : NULL;
    name = name ? name + strlen("DEVNAME=") : "";
    snprintf(node->text, sizeof(node->text), "/dev/%.*s", (int)strcspn(name, "\n"), name);
    struct stat found;
    if (stat(node->text, &found) == 0 && S_ISBLK(found.st_mode) && found.st_rdev == device)
        return true;
    errno = ENODEV;
    return false;
}

void device_rescan(dev_t device)
{
    dev_t disk = device_disk(device);
    /* SCSI, then NVMe. virtio and Xen announce a new size by themselves. */
    file_write_text(AT_FDCWD, device_attribute(disk, "device/rescan").text, "1");
    file_write_text(AT_FDCWD, device_attribute(disk, "device/rescan_controller").text, "1");
    struct device_path node;
    if (access(device_attribute(disk, "loop").text, F_OK) == 0 && device_node(disk, &node)) {
        AUTO_CLOSE int fd = open(node.text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            ioctl(fd, LOOP_SET_CAPACITY, 0);
    }
}

uint64_t device_last_event(void)
{
    uint64_t number = 0;
    sysfs_number(AT_FDCWD, "/sys/kernel/uevent_seqnum", &number);
    return number;
}

/* After a failed claim: sleeps, unless another try is of no use. */
static bool wait_for_release(unsigned tries)
{
    if (errno != EBUSY || tries > 8)
        return false;
    usleep(500U << tries);
    return true;
}

int device_open_exclusive(const char *path, int access)
{
    for (unsigned tries = 1;; tries++) {
        int fd = open(path, access | O_EXCL | O_CLOEXEC);
        if (fd >= 0 || !wait_for_release(tries))
            return fd;
    }
}

struct trial_claim {
    const char *path;
    int error;
};

/* A child that another thread starts meanwhile would inherit the claim, and keep it until its exec.
 * So this thread takes a table of descriptors of its own. The calls are raw, since sanitizers know
 * only one table. */
static void *claim_and_release(void *data)
{
    struct trial_claim *trial = data;
    unshare(CLONE_FILES);
    for (unsigned tries = 1;; tries++) {
        long fd = syscall(SYS_openat, AT_FDCWD, trial->path, O_RDONLY | O_EXCL | O_CLOEXEC);
        trial->error = fd < 0 ? errno : 0;
        if (fd >= 0)
            syscall(SYS_close, fd);
        if (fd >= 0 || !wait_for_release(tries))
            return NULL;
    }
}

bool device_is_free(const char *path)
{
    struct trial_claim trial = {path};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, claim_and_release, &trial);
    if (error == 0)
        pthread_join(thread, NULL);
    errno = error ? error : trial.error;
    return errno == 0;
}
