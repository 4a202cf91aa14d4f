#include "scratch.h"

#include "support/base/file.h"

#include <ftw.h>
#include <linux/loop.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

bool scratch_isolate(void)
{
    /* MS_SLAVE lets the host's unmounts propagate here, so this namespace keeps no device busy. */
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

orlop_status scratch_open(struct scratch *scratch, bool isolated, struct error *error)
{
    const char *wanted = text_or(getenv("TMPDIR"), "/tmp");
    AUTO_FREE char *parent = realpath(wanted, NULL);
    snprintf(scratch->path, sizeof(scratch->path), "%s/orlop-check.XXXXXX", text_or(parent, ""));
    if (!parent || !mkdtemp(scratch->path))
        return fail(error, ORLOP_FINAL, "cannot make a folder in %s: %m; set TMPDIR", wanted);
    scratch->mounted =
        isolated && mount("orlop-check", scratch->path, "tmpfs", 0, "size=2g,mode=700") == 0;
    return ORLOP_OK;
}

/* Detaches the loop devices of files in the folder. The kernel defers that for a mounted one. */
static void release_loops(const char *folder)
{
    struct stat own;
    AUTO_CLOSEDIR DIR *devices = stat(folder, &own) == 0 ? opendir("/sys/block") : NULL;
    for (struct dirent *entry = NULL; devices && (entry = folder_next(devices));) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/loop/backing_file", entry->d_name);
        AUTO_FREE char *file = file_read(dirfd(devices), path, PATH_MAX, NULL);
        if (!file || !path_within(file, folder))
            continue;
        snprintf(path, sizeof(path), "/dev/%s", entry->d_name);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        struct loop_info64 loop;
        if (fd >= 0 && ioctl(fd, LOOP_GET_STATUS64, &loop) == 0 && loop.lo_device == own.st_dev)
            ioctl(fd, LOOP_CLR_FD, 0);
    }
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

orlop_status scratch_close(struct scratch *scratch, struct error *error)
{
    release_loops(scratch->path);
    bool removed =
        scratch->mounted
            ? umount2(scratch->path, MNT_DETACH) == 0 && rmdir(scratch->path) == 0
            : nftw(scratch->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
    return removed ? ORLOP_OK : fail(error, ORLOP_FINAL, "cannot remove %s: %m", scratch->path);
}
