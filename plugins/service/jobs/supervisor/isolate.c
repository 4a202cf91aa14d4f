/* A new mount namespace starts as a copy of the host's, and so would keep every volume busy. */
#include "supervisor.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/kube/object.h"

#include <inttypes.h>
#include <libmount.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool is_own_claim(json_t *record, const char *path)
{
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach (json_at(record, "claims"), name, source) {
        if (text_equal(json_string_value(source), path))
            return true;
    }
    return false;
}

/* A hostPath that leads to a volume must show it, and not the empty folder beneath. */
static bool is_in_host_path(json_t *record, const char *path)
{
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(record, "pod.spec.volumes"), i, volume) {
        AUTO_FREE char *real = realpath(text_or(json_text_at(volume, "hostPath.path"), ""), NULL);
        if (real && (path_within(real, path) || path_within(path, real)))
            return true;
    }
    return false;
}

static bool is_volume(json_t *record, const char *path)
{
    size_t i = 0;
    json_t *place = NULL;
    json_array_foreach (json_at(record, "volumePlaces"), i, place) {
        if (path_within(path, json_string_value(place)))
            return true;
    }
    return false;
}

/* Whether a mount shows a volume or a part of one, at whatever path. */
static bool shows_volume(struct libmnt_fs *mount, struct libmnt_fs *const *volumes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (mnt_fs_get_devno(mount) == mnt_fs_get_devno(volumes[i]) &&
            path_within(mnt_fs_get_root(mount), mnt_fs_get_root(volumes[i])))
            return true;
    }
    return false;
}

/* Of folders that lie in each other, only the outermost is kept. */
static bool note_hidden(json_t *record, const char *path, const char *claim)
{
    json_t *hidden = json_at(record, "hidden");
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    for (size_t i = json_array_size(hidden); i-- > 0;) {
        const char *other = json_text_at(json_array_get(hidden, i), "path");
        if (path_within(other, path))
            json_array_remove(hidden, i);
        else if (path_within(path, other))
            return true;
    }
    return json_array_append_new(hidden, json_pack("{so ss*}", "path", json_string_nocheck(path),
                                                   "claim", claim)) == 0;
}

static bool is_bare_folder(const char *path)
{
    struct statx status;
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, path);
    return folder && statx(dirfd(folder), "", AT_EMPTY_PATH, 0, &status) == 0 &&
           !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && !folder_next(folder);
}

/* This also finds a claim that the host itself has not mounted yet, as just after a boot. */
static bool note_host_mounts(json_t *record)
{
    const char *claim = NULL;
    json_t *path = NULL;
    json_object_foreach (json_at(record, "hostMounts"), claim, path) {
        AUTO_FREE char *real = realpath(json_string_value(path), NULL);
        if (real && is_bare_folder(real) && !note_hidden(record, real, claim))
            return false;
    }
    return true;
}

static bool detach_listed(json_t *record, const char *folder, struct libmnt_table *table,
                          struct libmnt_iter *cursor, struct libmnt_fs **volumes)
{
    size_t count = 0;
    struct libmnt_fs *mount = NULL;
    while (mnt_table_next_fs(table, cursor, &mount) == 0) {
        if (is_volume(record, mnt_fs_get_target(mount)))
            volumes[count++] = mount;
    }
    mnt_reset_iter(cursor, MNT_ITER_BACKWARD);
    while (mnt_table_next_fs(table, cursor, &mount) == 0) {
        const char *target = mnt_fs_get_target(mount);
        /* A mount that another hides cannot be unmounted, and stays busy until the pod ends. */
        if (shows_volume(mount, volumes, count) && !is_own_claim(record, target) &&
            !is_in_host_path(record, target) && !path_within(folder, target) &&
            umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 && !is_volume(record, target) &&
            !note_hidden(record, target, NULL))
            return false;
    }
    return true;
}

/* A claim's path that is no mount point would be a bare folder of the host. */
static bool claims_are_mounted(json_t *record, struct libmnt_table *table, struct problem *problem)
{
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach (json_at(record, "claims"), name, source) {
        if (!mnt_table_find_target(table, json_string_value(source), MNT_ITER_BACKWARD))
            return complain(problem, "the volume %s is no longer mounted", name);
    }
    return true;
}

static bool detach_other_volumes(json_t *record, const char *folder, struct problem *problem)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
    AUTO_FREE struct libmnt_fs **volumes =
        table ? calloc((size_t)mnt_table_get_nents(table), sizeof(struct libmnt_fs *)) : NULL;
    if (!cursor || !volumes)
        complain(problem, "cannot read the mount table: %m");
    bool done = cursor && volumes && claims_are_mounted(record, table, problem);
    if (done &&
        !(json_put_at(record, "hidden", json_array()) &&
          detach_listed(record, folder, table, cursor, volumes) && note_host_mounts(record)))
        done = complain(problem, "out of memory");
    mnt_free_iter(cursor);
    mnt_unref_table(table);
    return done;
}

static bool make_empty_dir(json_t *volume, const char *path)
{
    if (!folder_make(path, 0700) || chmod(path, 0777) != 0)
        return false;
    if (!text_equal(json_text_at(volume, "emptyDir.medium"), "Memory"))
        return true;
    uint64_t bytes = object_bytes(volume, "emptyDir.sizeLimit");
    char options[48] = "mode=0777";
    if (bytes)
        snprintf(options, sizeof(options), "mode=0777,size=%" PRIu64, bytes);
    return mount("tmpfs", path, "tmpfs", MS_NODEV | MS_NOSUID, options) == 0;
}

/* Notes in "sources" where each volume is to be found. */
static bool add_source(json_t *record, json_t *volume, const char *folder, struct problem *problem)
{
    const char *name = json_text_at(volume, "name");
    const char *path = json_text_of(json_at(record, "claims"), name);
    AUTO_FREE char *scratch = NULL;
    if (json_at(volume, "hostPath")) {
        path = json_text_at(volume, "hostPath.path");
        if (text_equal(json_text_at(volume, "hostPath.type"), "DirectoryOrCreate") &&
            !folder_make(path, 0755))
            return complain(problem, "cannot make %s: %m", path);
    } else if (!json_at(volume, "persistentVolumeClaim")) {
        path = scratch = text_format("%s/volumes/%s", folder, name);
        if (!scratch || !make_empty_dir(volume, scratch))
            return complain(problem, "cannot make the volume %s: %m", name);
    }
    return json_object_set_new(json_make_at(record, "sources"), name, json_string(path)) == 0 ||
           complain(problem, "the volume %s has no source", name);
}

bool isolate_pod(json_t *record, const char *folder, struct problem *problem)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return complain(problem, "cannot make a mount namespace: %m; orlopd needs CAP_SYS_ADMIN");
    if (!detach_other_volumes(record, folder, problem))
        return false;
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(record, "pod.spec.volumes"), i, volume) {
        if (!add_source(record, volume, folder, problem))
            return false;
    }
    return true;
}

/* A backup that is reported as done must outlast a power cut. */
bool isolate_end(json_t *record, struct problem *problem)
{
    bool flushed = true;
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach (json_at(record, "claims"), name, source) {
        AUTO_CLOSE int fd = open(json_string_value(source), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || syncfs(fd) != 0)
            flushed = complain(problem, "cannot flush the volume %s: %m", name);
        umount2(json_string_value(source), MNT_DETACH);
    }
    return flushed;
}
