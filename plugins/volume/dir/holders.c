#include "holders.h"

#include "support/base/file.h"
#include "support/base/map.h"
#include "support/base/text.h"

#include <inttypes.h>
#include <sys/stat.h>

/* The fields of a line of mountinfo. Paths stay escaped, as they are only compared. */
struct mount_line {
    int64_t id;
    const char *device;
    const char *root;
    const char *target;
};

static bool next_mount(FILE *table, char **line, size_t *size, struct mount_line *mount)
{
    while (getline(line, size, table) > 0) {
        char *rest = *line;
        const char *id = strsep(&rest, " ");
        strsep(&rest, " ");
        mount->device = strsep(&rest, " ");
        mount->root = strsep(&rest, " ");
        mount->target = strsep(&rest, " ");
        if (mount->target && text_to_integer(id, &mount->id))
            return true;
    }
    return false;
}

/* The volume's folder, as mountinfo would name it. */
struct place {
    const char *device;
    /* Within its filesystem, and as this process sees it. */
    const char *root;
    const char *target;
};

static const char *escape(struct orlop_call *call, const char *path)
{
    AUTO_BUFFER struct buffer escaped = {0};
    for (; *path; path++)
        buffer_printf(&escaped, strchr(" \t\n\\", *path) ? "\\%03o" : "%c", *path);
    return escaped.failed ? NULL : orlop_format(call, "%s", buffer_text(&escaped));
}

static bool locate(struct orlop_call *call, const struct pool_entry *entry, struct place *place)
{
    struct statx pool = {0};
    AUTO_FREE char *real = realpath(entry->path, NULL);
    AUTO_FCLOSE FILE *table = fopen("/proc/self/mountinfo", "re");
    if (!real || !table || statx(entry->pool_fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &pool) < 0 ||
        !(place->target = escape(call, real)))
        return false;
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (struct mount_line mount; next_mount(table, &line, &size, &mount);) {
        if ((uint64_t)mount.id != pool.stx_mnt_id || !path_within(place->target, mount.target))
            continue;
        size_t skipped = text_equal(mount.target, "/") ? 0 : strlen(mount.target);
        place->device = orlop_format(call, "%s", mount.device);
        place->root = orlop_format(call, "%s%s", text_equal(mount.root, "/") ? "" : mount.root,
                                   place->target + skipped);
        return place->device && place->root;
    }
    errno = ESRCH;
    return false;
}

static orlop_status check_process(struct orlop_call *call, const struct pool_entry *entry,
                                  const struct place *place, const char *process)
{
    char path[NAME_MAX + 32];
    snprintf(path, sizeof(path), "/proc/%s/mountinfo", process);
    AUTO_FCLOSE FILE *table = fopen(path, "re");
    /* EINVAL is for one that has exited, and is not yet reaped. */
    if (!table && (errno == ENOENT || errno == ESRCH || errno == EINVAL))
        return ORLOP_NOT_FOUND;
    if (!table)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot tell whether %s is mounted: %s: %m",
                          entry->path, path);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    bool own = text_equal(process, "self");
    for (struct mount_line mount; next_mount(table, &line, &size, &mount);) {
        if (own && path_within(mount.target, place->target))
            return orlop_fail(call, ORLOP_IN_USE, "something is mounted on %s: unmount it",
                              mount.target);
        if (text_equal(mount.device, place->device) && path_within(mount.root, place->root))
            return orlop_fail(call, ORLOP_IN_USE, "%s is still mounted on %s%s%s", entry->path,
                              mount.target, own ? "" : " in the mount namespace of process ",
                              own ? "" : process);
    }
    return ORLOP_OK;
}

/* A key for the set of mounts that a process sees, from its mount namespace and its root.
 * Allocated; NULL if those cannot be read. */
static char *view_of(const char *process)
{
    char path[NAME_MAX + 32];
    char namespace[64] = "";
    struct statx root = {0};
    snprintf(path, sizeof(path), "/proc/%s/ns/mnt", process);
    if (readlink(path, namespace, sizeof(namespace) - 1) <= 0)
        return NULL;
    snprintf(path, sizeof(path), "/proc/%s/root", process);
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &root) < 0)
        return NULL;
    return text_format("%s %" PRIu64 " %u:%u %" PRIu64, namespace, (uint64_t)root.stx_mnt_id,
                       root.stx_dev_major, root.stx_dev_minor, (uint64_t)root.stx_ino);
}

/* Skips a process whose view of the mounts has been checked already. One whose view is unknown is
 * always checked. */
static orlop_status check_once(struct orlop_call *call, const struct pool_entry *entry,
                               const struct place *place, const char *process, struct map *seen)
{
    AUTO_FREE char *view = view_of(process);
    if (view && map_get(seen, view))
        return ORLOP_OK;
    orlop_status status = check_process(call, entry, place, process);
    if (status == ORLOP_OK && view)
        map_put(seen, view, seen);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

orlop_status holders_check(struct orlop_call *call, const struct pool_entry *entry)
{
    struct place place = {0};
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    if (!processes || !locate(call, entry, &place))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot tell whether %s is mounted: %m",
                          entry->path);
    struct map seen = {0};
    orlop_status status = check_once(call, entry, &place, "self", &seen);
    for (struct dirent *process = NULL; status == ORLOP_OK && (process = folder_next(processes));) {
        int64_t id = 0;
        if (text_to_integer(process->d_name, &id))
            status = check_once(call, entry, &place, process->d_name, &seen);
    }
    map_clear(&seen, NULL);
    return status;
}
