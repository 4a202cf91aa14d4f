#include "devices.h"

#include "slot.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/ioctl.h>

/* Our devices are numbered by a hash of their file, far above the ones that losetup hands out. So
 * others seldom race us for one, a stale path seldom names another volume, and an empty device that
 * a crash left behind is found again. */
#define NUMBERS 15000
#define ATTEMPTS 64
#define LIKELY_ATTEMPTS 8

static struct short_text key_of(uint64_t device, uint64_t inode)
{
    struct short_text key;
    snprintf(key.text, sizeof(key.text), "%" PRIx64 ":%" PRIx64, device, inode);
    return key;
}

static struct short_text image_key(const struct image *image)
{
    return key_of(image->status.st_dev, image->status.st_ino);
}

static int number_for(const struct image *image, unsigned attempt)
{
    uint64_t place = text_hash(image_key(image).text) + (uint64_t)attempt * attempt;
    return FIRST_NUMBER + (int)(place % NUMBERS);
}

void devices_init(struct devices *devices)
{
    *devices = (struct devices){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void devices_clear(struct devices *devices)
{
    map_clear(&devices->by_file, NULL);
    pthread_mutex_destroy(&devices->lock);
}

/* Running out of memory here only costs a later scan. */
static void remember(struct devices *devices, const char *key, int number)
{
    pthread_mutex_lock(&devices->lock);
    if (number == NO_DEVICE)
        map_remove(&devices->by_file, key);
    else
        map_put(&devices->by_file, key, (void *)((intptr_t)number + 1));
    pthread_mutex_unlock(&devices->lock);
}

static int recall(struct devices *devices, const char *key)
{
    pthread_mutex_lock(&devices->lock);
    intptr_t stored = (intptr_t)map_get(&devices->by_file, key);
    pthread_mutex_unlock(&devices->lock);
    return (int)stored - 1;
}

static orlop_status open_control(struct orlop_call *call, int *fd)
{
    *fd = open(CONTROL, O_RDWR | O_CLOEXEC);
    if (*fd >= 0)
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_FINAL, "cannot open " CONTROL ": %m; %s",
                      errno == EACCES || errno == EPERM
                          ? "loop volumes need root, and in a container also its privileges"
                          : "run \"modprobe loop\", and give a container the host's /dev");
}

orlop_status devices_check_access(struct orlop_call *call)
{
    AUTO_CLOSE int control = -1;
    return open_control(call, &control);
}

static bool is_of_image(const struct loop_info64 *info, const struct image *image)
{
    return info->lo_device == image->status.st_dev && info->lo_inode == image->status.st_ino;
}

static bool has_image(int number, const struct image *image)
{
    struct loop_info64 info = {0};
    return number != NO_DEVICE && slot_status(number, &info) && is_of_image(&info, image);
}

/* Looks at every device, and remembers those of the pool's filesystem for the calls to come. */
static orlop_status scan(struct devices *devices, struct orlop_call *call,
                         const struct image *image, int *found)
{
    AUTO_CLOSEDIR DIR *folder = opendir("/sys/block");
    if (!folder)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot list /sys/block: %m");
    orlop_log(call->context, ORLOP_LOG_DEBUG, "scanning the loop devices for %s", image->path);
    for (int number; (number = slot_next(folder)) != NO_DEVICE;) {
        struct loop_info64 info = {0};
        if (!slot_status(number, &info)) {
            /* ESTALE or EIO: that device's file is unreachable. Ours is reachable, so it is another
             * file. */
            if (slot_vanished() || errno == ESTALE || errno == EIO)
                continue;
            return orlop_fail(call, ORLOP_TRANSIENT, "cannot tell whether %s has %s: %m",
                              slot_node(number).text, image->path);
        }
        if (info.lo_device == image->status.st_dev)
            remember(devices, key_of(info.lo_device, info.lo_inode).text, number);
        if (is_of_image(&info, image))
            *found = number;
    }
    return ORLOP_OK;
}

static orlop_status find(struct devices *devices, struct orlop_call *call,
                         const struct image *image, int *number)
{
    *number = recall(devices, image_key(image).text);
    if (has_image(*number, image))
        return ORLOP_OK;
    *number = NO_DEVICE;
    remember(devices, image_key(image).text, NO_DEVICE);
    if (image_is_unshared(image))
        return ORLOP_OK;
    for (unsigned attempt = 0; attempt < LIKELY_ATTEMPTS; attempt++) {
        if (has_image(number_for(image, attempt), image)) {
            *number = number_for(image, attempt);
            return ORLOP_OK;
        }
    }
    return scan(devices, call, image, number);
}

/* Whether the device was attached for another volume, whose file has since been renamed to this
 * image's name. */
static bool is_anothers(int number, const struct image *image)
{
    struct loop_info64 info = {0};
    const char *reference = (const char *)info.lo_file_name;
    return number != NO_DEVICE && slot_status(number, &info) &&
           text_starts(reference, IMAGE_REFERENCE_PREFIX) &&
           !text_equal(reference, image->reference);
}

orlop_status devices_find(struct devices *devices, struct orlop_call *call,
                          const struct image *image, const char **path)
{
    int number = NO_DEVICE;
    orlop_status status = find(devices, call, image, &number);
    bool found = status == ORLOP_OK && number != NO_DEVICE;
    *path = found ? orlop_format(call, "%s", slot_node(number).text) : NULL;
    return found && !*path ? ORLOP_TRANSIENT : status;
}

static orlop_status add_device(struct orlop_call *call, const struct image *image, int *number)
{
    AUTO_CLOSE int control = -1;
    orlop_status status = open_control(call, &control);
    if (status != ORLOP_OK)
        return status;
    struct loop_config config = {.fd = (uint32_t)image->fd,
                                 .block_size = image->sector_bytes,
                                 .info.lo_flags = LO_FLAGS_DIRECT_IO};
    snprintf((char *)config.info.lo_file_name, LO_NAME_SIZE, "%s", image->reference);

    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        *number = number_for(image, attempt);
        /* With many partitions to a device, the kernel has fewer numbers. */
        if (ioctl(control, LOOP_CTL_ADD, *number) < 0 && errno != EEXIST)
            *number = ioctl(control, LOOP_CTL_ADD, NO_DEVICE);
        if (*number < 0)
            break;
        if (access(slot_attribute(*number, "loop").text, F_OK) == 0)
            continue;
        AUTO_CLOSE int fd = slot_open(*number, O_RDWR);
        if (fd >= 0 && ioctl(fd, LOOP_CONFIGURE, &config) == 0)
            return ORLOP_OK;
        /* Some kernels refuse direct I/O that the pool cannot do, where others go without. */
        if (fd >= 0 && errno == EINVAL) {
            config.info.lo_flags = 0;
            if (ioctl(fd, LOOP_CONFIGURE, &config) == 0)
                return ORLOP_OK;
        }
        if (errno != EBUSY && !slot_vanished())
            break;
    }
    status = orlop_fail(call, ORLOP_FINAL, "cannot attach %s to a loop device: %m%s", image->path,
                        errno == EINVAL ? "; Linux 5.8 or later is needed" : "");
    if (*number >= FIRST_NUMBER)
        ioctl(control, LOOP_CTL_REMOVE, *number);
    return status;
}

/* Tests for discard support with an invalid range, so that nothing is discarded. The kernel checks
 * for support first, so EINVAL means that it is there. */
static bool takes_discards(int fd)
{
    const uint64_t range[2] = {1, 1};
    return ioctl(fd, BLKDISCARD, range) < 0 && errno == EINVAL;
}

/* Whether the device refuses discards, after trying to make it. Before Linux 5.19 a limit of 0 does
 * not stop them. Up to 5.15 an encryption key does, and with no cipher the key has no other
 * effect. */
static bool refuses_discards(int number)
{
    AUTO_CLOSE int fd = slot_open(number, O_RDWR);
    struct loop_info64 info = {0};
    if (fd < 0 || !takes_discards(fd))
        return true;
    if (ioctl(fd, LOOP_GET_STATUS64, &info) < 0 || info.lo_encrypt_type != LO_CRYPT_NONE)
        return false;
    info.lo_encrypt_key_size = 1;
    return ioctl(fd, LOOP_SET_STATUS64, &info) == 0 && !takes_discards(fd);
}

static orlop_status show_size(struct orlop_call *call, int fd, const struct image *image)
{
    uint64_t wanted = image_bytes(image) / image->sector_bytes * image->sector_bytes;
    uint64_t bytes = 0;
    if (!device_bytes(fd, &bytes) ||
        (bytes < wanted && (ioctl(fd, LOOP_SET_CAPACITY, 0) < 0 || !device_bytes(fd, &bytes))))
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot resize the device of %s: %m", image->path);
    if (bytes < wanted)
        return orlop_fail(call, ORLOP_UNCERTAIN, "the device of %s did not take its new size",
                          image->path);
    return ORLOP_OK;
}

/* Brings a device to the state that attach promises, whoever made it and however far they got. */
static orlop_status prepare(struct orlop_call *call, int number, const struct image *image)
{
    AUTO_CLOSE int fd = slot_open(number, O_RDONLY);
    struct loop_info64 info = {0};
    if (fd < 0 || ioctl(fd, LOOP_GET_STATUS64, &info) < 0 || !is_of_image(&info, image))
        return orlop_fail(call, ORLOP_UNCERTAIN, "%s lost %s", slot_node(number).text, image->path);
    if (info.lo_offset || info.lo_sizelimit || (info.lo_flags & LO_FLAGS_READ_ONLY))
        return orlop_fail(call, ORLOP_IN_USE,
                          "%s is attached to %s read-only or in part: detach that with losetup -d",
                          image->path, slot_node(number).text);
    if (info.lo_flags & LO_FLAGS_AUTOCLEAR) {
        info.lo_flags &= ~(uint32_t)LO_FLAGS_AUTOCLEAR;
        if (ioctl(fd, LOOP_SET_STATUS64, &info) < 0)
            return orlop_fail(call, ORLOP_UNCERTAIN, "cannot keep %s: %m", slot_node(number).text);
    }
    /* Discards are turned off, since they would punch holes in the preallocated file. That waits
     * until after mkfs: without them every zero must be written, which for xfs's log takes ten
     * times as long as the rest. */
    struct device_path limit = slot_attribute(number, "queue/discard_max_bytes");
    uint64_t discard = 1;
    sysfs_number(AT_FDCWD, limit.text, &discard);
    if (!image->thin && !image->unformatted && discard != 0 &&
        !file_write_text(AT_FDCWD, limit.text, "0"))
        return orlop_fail(call, ORLOP_UNCERTAIN,
                          "cannot write %s: %m; mount /sys writable, or use a class with thin=true",
                          limit.text);
    return show_size(call, fd, image);
}

orlop_status devices_attach(struct devices *devices, struct orlop_call *call,
                            const struct image *image, int *number)
{
    orlop_status status = find(devices, call, image, number);
    if (status == ORLOP_OK && is_anothers(*number, image))
        return orlop_fail(call, ORLOP_IN_USE,
                          "%s is attached to %s as another volume, under the name that it had "
                          "before: unmount that volume, or give the file its name back",
                          image->path, slot_node(*number).text);
    if (status == ORLOP_OK && *number == NO_DEVICE)
        status = add_device(call, image, number);
    if (status != ORLOP_OK)
        return status;
    remember(devices, image_key(image).text, *number);
    status = prepare(call, *number, image);
    if (status == ORLOP_OK && !image->thin && !image->unformatted && !refuses_discards(*number))
        devices->discards_pass = true;
    return status;
}

orlop_status devices_refresh(struct devices *devices, struct orlop_call *call,
                             const struct image *image)
{
    int number = NO_DEVICE;
    if (find(devices, call, image, &number) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    if (number == NO_DEVICE)
        return ORLOP_OK;
    AUTO_CLOSE int fd = slot_open(number, O_RDONLY);
    return show_size(call, fd, image);
}

/* The kernel lets go only at the last close, and udev or losetup may have it open for a moment. */
static orlop_status release(struct orlop_call *call, int number, const struct image *image)
{
    orlop_status status = slot_clear(call, number, &image->status);
    if (status != ORLOP_OK)
        return status;
    for (useconds_t pause = 1000; has_image(number, image); pause *= 2) {
        /* prepare() cancels the pending detach. Otherwise the device would vanish later, under its
         * next consumer. */
        if (pause > 256000 && prepare(call, number, image) != ORLOP_UNCERTAIN)
            return orlop_fail(call, ORLOP_IN_USE, "a process still has %s open",
                              slot_node(number).text);
        if (pause > 256000)
            return ORLOP_UNCERTAIN;
        usleep(pause);
    }
    return ORLOP_OK;
}

orlop_status devices_detach(struct devices *devices, struct orlop_call *call,
                            const struct image *image)
{
    for (;;) {
        int number = NO_DEVICE;
        orlop_status status = find(devices, call, image, &number);
        if (status == ORLOP_OK && is_anothers(number, image))
            return ORLOP_OK;
        if (status == ORLOP_OK && number != NO_DEVICE)
            status = release(call, number, image);
        if (status != ORLOP_OK)
            return status;
        slot_remove(number == NO_DEVICE ? number_for(image, 0) : number);
        if (number == NO_DEVICE)
            return ORLOP_OK;
    }
}
