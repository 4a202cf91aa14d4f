/* nbdfuse shows the export as the file STATE/DISK/TAG.EXPORT, and a loop device lies on that. So
 * the kernel's list of loop devices tells which disks are attached, and through which exports.
 *
 * An NBD connection cannot change its size. The array therefore exports more than any disk has,
 * and refuses I/O past the real end, which the loop device gets as its size limit. */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define TAG_BYTES 32

/* FOLDER FILE URI CGROUP. nbdfuse cannot go into the background by itself.
 *  - It would end with the agent's container, unless it left that container's cgroups.
 *  - Descriptor 3 is the agent's lock on the volume, which a program that stays must not keep. In
 *    its place nbdfuse gets a lock on the folder, by which its end can be awaited. */
static const char start_nbdfuse[] =
    "{ [ -e /sys/fs/cgroup/cgroup.procs ] && roots=/sys/fs/cgroup || roots='/sys/fs/cgroup/*/'\n"
    "  for root in ${4:+$roots}; do echo 0 >\"$root/$4/cgroup.procs\" || exit; done\n"
    "  flock 3 && exec nbdfuse --connections 1 \"$1/$2\" \"$3\"\n"
    "} 3<\"$1\" &\n"
    "until [ -e \"$1/$2\" ]; do kill -0 $! 2>/dev/null || exit 1; sleep 0.01; done";

struct loop {
    /* Empty if there is none. */
    char device[32];
    char export[256];
};

static const char *folder_of(struct orlop_call *call, const char *disk)
{
    return orlop_format(call, "%s/%s", call->context->state_dir, disk);
}

/* Stands for the file's folder, which the kernel cannot show to another mount namespace. */
static void make_tag(struct orlop_call *call, const char *disk, char tag[TAG_BYTES])
{
    const char *parts[] = {call->context->state_dir, "/", disk};
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
        for (const char *at = parts[i]; *at; at++)
            hash = (hash ^ (uint8_t)*at) * UINT64_C(1099511628211);
    }
    snprintf(tag, TAG_BYTES, "array-%016" PRIx64 ".", hash);
}

/* It asks sysfs, since opening a device would hang if its server did. */
static orlop_status find_loop(struct orlop_call *call, const char *disk, struct loop *loop)
{
    char tag[TAG_BYTES];
    glob_t files = {0};
    make_tag(call, disk, tag);
    *loop = (struct loop){0};
    int result = glob("/sys/block/loop*/loop/backing_file", GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc && !*loop->device; i++) {
        char path[4096] = "";
        FILE *file = fopen(files.gl_pathv[i], "re");
        if (!file && errno != ENOENT && errno != ENODEV)
            result = GLOB_ABORTED;
        const char *found = file && fgets(path, sizeof(path), file) ? strstr(path, tag) : NULL;
        const char *name = files.gl_pathv[i] + strlen("/sys/block/");
        if (found && sscanf(found + strlen(tag), "%255s", loop->export) == 1)
            snprintf(loop->device, sizeof(loop->device), "/dev/%.*s", (int)strcspn(name, "/"),
                     name);
        if (file)
            fclose(file);
    }
    globfree(&files);
    return result == 0 || result == GLOB_NOMATCH
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_TRANSIENT, "cannot list the loop devices");
}

static const char *fault_of(struct orlop_call *call, const char *disk, const struct loop *loop,
                            const char *export)
{
    const char *folder = folder_of(call, disk);
    struct statfs unused;
    if (!export || strcmp(loop->export, export) != 0)
        return "the array has cut this node off from the disk: stop what uses it here";
    if (folder && statfs(folder, &unused) < 0 && errno == ENOTCONN)
        return "the disk's nbdfuse has ended: stop what uses the disk, and start that again";
    return NULL;
}

const char *device_fault(struct orlop_call *call, const char *disk, const char *export)
{
    struct loop loop;
    return find_loop(call, disk, &loop) == ORLOP_OK && *loop.device
               ? fault_of(call, disk, &loop, export)
               : NULL;
}

/* Also calls off a removal that is waiting for the device's last user. */
static orlop_status set_size(struct orlop_call *call, const char *device, uint64_t bytes)
{
    struct loop_info64 info = {0};
    int fd = open(device, O_RDONLY | O_CLOEXEC);
    bool done = fd >= 0 && ioctl(fd, LOOP_GET_STATUS64, &info) == 0;
    if (done && (info.lo_sizelimit < bytes || (info.lo_flags & LO_FLAGS_AUTOCLEAR))) {
        info.lo_sizelimit = bytes;
        info.lo_flags &= ~(uint32_t)LO_FLAGS_AUTOCLEAR;
        done = ioctl(fd, LOOP_SET_STATUS64, &info) == 0;
    }
    orlop_status status =
        done ? ORLOP_OK : orlop_fail(call, ORLOP_FINAL, "cannot resize %s: %m", device);
    if (fd >= 0)
        close(fd);
    return status;
}

orlop_status device_resize(struct orlop_call *call, const char *disk, uint64_t bytes)
{
    struct loop loop;
    orlop_status status = find_loop(call, disk, &loop);
    return status == ORLOP_OK && *loop.device ? set_size(call, loop.device, bytes) : status;
}

/* Sleeps and returns true, for two seconds in all. */
static bool wait_more(int *rounds)
{
    return ++*rounds <= 400 && usleep(5000) == 0;
}

/* While something like udev has the device open, the kernel puts the removal off. */
static orlop_status remove_loop(struct orlop_call *call, const char *disk, struct loop *loop)
{
    int fd = open(loop->device, O_RDONLY | O_EXCL | O_CLOEXEC);
    if (fd < 0)
        return orlop_fail(call, errno == EBUSY ? ORLOP_IN_USE : ORLOP_FINAL, "cannot claim %s: %m",
                          loop->device);
    /* With the device held open, its number cannot pass to another file. */
    struct loop held;
    orlop_status status = find_loop(call, disk, &held);
    if (status == ORLOP_OK && strcmp(held.device, loop->device) == 0)
        ioctl(fd, LOOP_CLR_FD);
    close(fd);
    int rounds = 0;
    while ((status = find_loop(call, disk, loop)) == ORLOP_OK && *loop->device) {
        if (!wait_more(&rounds))
            return orlop_fail(call, ORLOP_IN_USE, "something has %s open", loop->device);
    }
    return status;
}

/* nbdfuse ends when it is unmounted everywhere. Removing the folder sees to other namespaces. */
static orlop_status stop_nbdfuse(struct orlop_call *call, const char *folder)
{
    int rounds = 0;
    while (umount2(folder, UMOUNT_NOFOLLOW) < 0 && errno != EINVAL && errno != ENOENT) {
        if (errno != EBUSY || !wait_more(&rounds))
            return orlop_fail(call, ORLOP_UNCERTAIN, "cannot unmount %s: %m", folder);
    }
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return ORLOP_OK;
    orlop_status status = fd >= 0 && rmdir(folder) == 0
                              ? ORLOP_OK
                              : orlop_fail(call, ORLOP_UNCERTAIN, "cannot remove %s: %m", folder);
    while (status == ORLOP_OK && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (!wait_more(&rounds))
            status = orlop_fail(call, ORLOP_UNCERTAIN, "the nbdfuse of %s has not ended", folder);
    }
    if (fd >= 0)
        close(fd);
    return status;
}

orlop_status device_disconnect(struct orlop_call *call, const char *disk)
{
    struct loop loop;
    const char *folder = folder_of(call, disk);
    orlop_status status = folder ? find_loop(call, disk, &loop) : ORLOP_TRANSIENT;
    if (status == ORLOP_OK && *loop.device)
        status = remove_loop(call, disk, &loop);
    return status == ORLOP_OK ? stop_nbdfuse(call, folder) : status;
}

static orlop_status run(struct orlop_call *call, const char *const *argv)
{
    const struct orlop_program program = {.size = sizeof(program), .argv = argv};
    return call->host->run(call, &program, NULL);
}

/* Direct I/O keeps a second cache from hiding other nodes' writes, or a failure of this one's. */
static orlop_status make_loop(struct orlop_call *call, const char *disk,
                              const struct target *target)
{
    char tag[TAG_BYTES];
    make_tag(call, disk, tag);
    const char *folder = folder_of(call, disk);
    const char *file = orlop_format(call, "%s%s", tag, target->export);
    const char *path = folder && file ? orlop_format(call, "%s/%s", folder, file) : NULL;
    const char *uri = orlop_format(call, "nbd://%s/%s", target->portal, target->export);
    const char *limit = orlop_format(call, "--sizelimit=%" PRIu64, target->bytes);
    orlop_status status = path && uri && limit ? stop_nbdfuse(call, folder) : ORLOP_TRANSIENT;
    if (status != ORLOP_OK)
        return status;
    if (mkdir(folder, 0700) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot make %s: %m", folder);
    const char *cgroup = call->host->setting_text(call->context, "cgroup");
    status = run(
        call, (const char *[]){"sh", "-c", start_nbdfuse, "sh", folder, file, uri, cgroup, NULL});
    if (status == ORLOP_OK)
        status = run(call, (const char *[]){"losetup", "--find", "--direct-io=on", limit, path,
                                            target->read_only ? "--read-only" : NULL, NULL});
    return status == ORLOP_OK || device_disconnect(call, disk) == ORLOP_OK ? status
                                                                           : ORLOP_UNCERTAIN;
}

orlop_status device_connect(struct orlop_call *call, const char *disk, const struct target *target,
                            const char **device)
{
    struct loop loop;
    orlop_status status = find_loop(call, disk, &loop);
    if (status == ORLOP_OK && !*loop.device) {
        status = make_loop(call, disk, target);
        if (status == ORLOP_OK && (find_loop(call, disk, &loop) != ORLOP_OK || !*loop.device))
            status = orlop_fail(call, ORLOP_UNCERTAIN, "cannot find the new loop device");
    }
    if (status != ORLOP_OK)
        return status;
    const char *fault = fault_of(call, disk, &loop, target->export);
    if (fault)
        return orlop_fail(call, ORLOP_FINAL, "%s", fault);
    *device = orlop_format(call, "%s", loop.device);
    return *device ? set_size(call, loop.device, target->bytes) : ORLOP_UNCERTAIN;
}
