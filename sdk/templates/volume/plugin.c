/* @NAME@: a volume plugin. As it stands, a volume is a file behind a loop device. Replace the body
 * of each slot by calls to your storage; <orlop/volume.h> says what each must do.
 *
 * The agent can die at any point and will then repeat the call, so every slot first looks at what
 * is there already. Formatting, mounting, retries and growing the filesystem are the agent's work.
 */
#include <orlop/volume.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define UNIT (UINT64_C(1) << 20)

static const struct orlop_setting settings[] = {
    {"pool_dir", ORLOP_SETTING_PATH, 0, NULL,
     "a folder for the volumes (default: its state folder)"},
    {0},
};

static const char *pool_dir(const struct orlop_call *call)
{
    const char *folder = call->host->setting_text(call->context, "pool_dir");
    return folder ? folder : call->context->state_dir;
}

/* The handle of a static volume is written by a user, so check it. */
static orlop_status locate(struct orlop_call *call, const char *handle, const char *suffix,
                           const char **path)
{
    if (strchr(handle, '/'))
        return orlop_fail(call, ORLOP_INVALID, "\"%s\" is not a volume's name", handle);
    /* A pool that is away is not a volume that is gone. */
    if (access(pool_dir(call), F_OK) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot reach the pool %s: %m", pool_dir(call));
    *path = orlop_format(call, "%s/%s.%s", pool_dir(call), handle, suffix);
    return *path ? ORLOP_OK : ORLOP_TRANSIENT;
}

static orlop_status find(struct orlop_call *call, const char *handle, const char *suffix,
                         const char **path)
{
    orlop_status status = locate(call, handle, suffix, path);
    if (status != ORLOP_OK || access(*path, F_OK) == 0)
        return status;
    return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                      "cannot find %s: %m", *path);
}

/* Gives the first line that the program printed, which may be empty. */
static orlop_status run(struct orlop_call *call, const char *const *argv, const char **line)
{
    const struct orlop_program program = {.size = sizeof(program), .argv = argv};
    struct orlop_program_result result = {.size = sizeof(result)};
    orlop_status status = call->host->run(call, &program, &result);
    if (status != ORLOP_OK || !line)
        return status;
    *line = orlop_format(call, "%.*s", (int)strcspn(result.output, "\n"), result.output);
    return *line ? ORLOP_OK : ORLOP_UNCERTAIN;
}

/* Asks the kernel, since the agent's record may be from before a crash. Empty if there is none. */
static orlop_status device_of(struct orlop_call *call, const char *path, const char **device)
{
    const char *argv[] = {"losetup", "--noheadings", "--output=NAME", "--associated", path, NULL};
    return run(call, argv, device);
}

static orlop_status capacity(void *instance, struct orlop_call *call,
                             const struct orlop_volume_spec *spec, struct orlop_capacity *result)
{
    struct statvfs pool;
    if (statvfs(pool_dir(call), &pool) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot reach the pool %s: %m", pool_dir(call));
    result->total_bytes = (uint64_t)pool.f_blocks * pool.f_frsize;
    result->available_bytes = (uint64_t)pool.f_bavail * pool.f_frsize / UNIT * UNIT;
    return ORLOP_OK;
}

static orlop_status check_room(struct orlop_call *call, uint64_t bytes)
{
    struct orlop_capacity room = {.size = sizeof(room)};
    orlop_status status = capacity(NULL, call, NULL, &room);
    if (status != ORLOP_OK || bytes <= room.available_bytes)
        return status;
    return orlop_fail(call, ORLOP_NO_SPACE, "the pool has only %" PRIu64 " MiB free",
                      room.available_bytes / UNIT);
}

/* Removes a file of the pool, if it is there. */
static orlop_status discard(struct orlop_call *call, const char *name, const char *suffix)
{
    const char *path = NULL;
    orlop_status status = locate(call, name, suffix, &path);
    if (status == ORLOP_OK && unlink(path) < 0 && errno != ENOENT)
        return orlop_fail(call, ORLOP_FINAL, "cannot remove %s: %m", path);
    return status;
}

/* Makes the file if need be, and enlarges it to at least `wanted`. Gives its real size. */
static orlop_status provide(struct orlop_call *call, const char *path, uint64_t wanted,
                            uint64_t *bytes)
{
    struct stat file;
    *bytes = stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
    if (*bytes >= wanted && *bytes % UNIT == 0)
        return ORLOP_OK;
    orlop_status status = check_room(call, wanted > *bytes ? wanted - *bytes : 0);
    if (status != ORLOP_OK)
        return status;

    *bytes = ((wanted > *bytes ? wanted : *bytes) + UNIT - 1) / UNIT * UNIT;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fallocate(fd, 0, 0, (off_t)*bytes) < 0 || fsync(fd) < 0)
        status = orlop_fail(call, ORLOP_UNCERTAIN, "cannot allocate %s: %m", path);
    if (fd >= 0)
        close(fd);
    return status;
}

static orlop_status create(void *instance, struct orlop_call *call,
                           const struct orlop_volume_create *request,
                           struct orlop_volume_result *result)
{
    const char *path = NULL;
    orlop_status status = locate(call, request->name, "img", &path);
    result->handle = request->name;
    result->flags = ORLOP_VOLUME_MAY_FORMAT;
    return status == ORLOP_OK ? provide(call, path, request->bytes, &result->bytes) : status;
}

static orlop_status attach(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_volume_attached *result)
{
    const char *path = NULL;
    orlop_status status = find(call, volume->handle, "img", &path);
    if (status == ORLOP_OK)
        status = discard(call, volume->handle, "draft");
    if (status == ORLOP_OK)
        status = device_of(call, path, &result->source);
    if (status != ORLOP_OK || *result->source)
        return status;
    return run(call, (const char *[]){"losetup", "--find", "--show", path, NULL}, &result->source);
}

static orlop_status detach(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume)
{
    const char *path = NULL;
    const char *device = "";
    orlop_status status = locate(call, volume->handle, "img", &path);
    if (status == ORLOP_OK)
        status = device_of(call, path, &device);
    if (status != ORLOP_OK || !*device)
        return status;
    /* This fails while it is mounted anywhere. */
    int fd = open(device, O_RDONLY | O_EXCL | O_CLOEXEC);
    if (fd < 0)
        return orlop_fail(call, ORLOP_IN_USE, "cannot release %s: %m", device);
    close(fd);
    status = run(call, (const char *[]){"losetup", "--detach", device, NULL}, NULL);
    /* The kernel lets go only when the last reader has, and udev may be one for a moment. */
    for (int tries = 0; status == ORLOP_OK && tries < 50; tries++) {
        status = device_of(call, path, &device);
        if (status != ORLOP_OK || !*device)
            return status;
        usleep(20000);
    }
    return status == ORLOP_OK ? orlop_fail(call, ORLOP_IN_USE, "%s is still open", device) : status;
}

static orlop_status expand(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume,
                           const struct orlop_volume_size *wanted, struct orlop_volume_size *result)
{
    const char *path = NULL;
    const char *device = "";
    orlop_status status = find(call, volume->handle, "img", &path);
    if (status == ORLOP_OK)
        status = provide(call, path, wanted->bytes, &result->bytes);
    if (status != ORLOP_OK)
        return status;
    /* Also if the file was large enough: an earlier call may have got only that far. */
    status = device_of(call, path, &device);
    if (status == ORLOP_OK && *device)
        status = run(call, (const char *[]){"losetup", "--set-capacity", device, NULL}, NULL);
    return status == ORLOP_OK ? ORLOP_OK : ORLOP_UNCERTAIN;
}

static orlop_status check_detached(struct orlop_call *call, const char *handle)
{
    const char *path = NULL;
    const char *device = "";
    orlop_status status = locate(call, handle, "img", &path);
    if (status == ORLOP_OK)
        status = device_of(call, path, &device);
    return *device ? orlop_fail(call, ORLOP_IN_USE, "%s is attached as %s", path, device) : status;
}

static orlop_status destroy(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume)
{
    orlop_status status = check_detached(call, volume->handle);
    if (status == ORLOP_OK)
        status = discard(call, volume->handle, "draft");
    return status == ORLOP_OK ? discard(call, volume->handle, "img") : status;
}

/* ---- Snapshots. They are optional: without them, remove this part and its slots. Here one is a
 * full copy, NAME.snap, and is finished once it has NAME.label. ---- */

static orlop_status copy(struct orlop_call *call, const char *from, const char *to)
{
    const char *argv[] = {"cp", "--reflink=never", "--sparse=never", from, to, NULL};
    return run(call, argv, NULL);
}

/* Puts a file in place as a whole, and durably. */
static orlop_status commit(struct orlop_call *call, const char *draft, const char *path)
{
    orlop_status status = run(call, (const char *[]){"sync", draft, NULL}, NULL);
    if (status == ORLOP_OK && rename(draft, path) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot make %s: %m", path);
    if (status == ORLOP_OK && run(call, (const char *[]){"sync", pool_dir(call), NULL}, NULL))
        return ORLOP_UNCERTAIN;
    return status;
}

static orlop_status snapshot_cut(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_cut *cut,
                                 struct orlop_snapshot *result)
{
    const char *from = NULL;
    const char *to = NULL;
    /* Storage that takes a snapshot in one step has no need to refuse this. */
    if (!(cut->flags & ORLOP_CUT_STILL))
        return orlop_fail(call, ORLOP_INFEASIBLE,
                          "a raw device in use cannot be copied: unmount it");
    orlop_status status = find(call, volume->handle, "img", &from);
    if (status == ORLOP_OK)
        status = locate(call, cut->name, "snap", &to);
    if (status == ORLOP_OK)
        status = check_room(call, volume->bytes);
    /* The writers wait from here until the slot returns. */
    if (status == ORLOP_OK)
        status = cut->pause(cut, 0);
    return status == ORLOP_OK ? copy(call, from, to) : status;
}

static orlop_status snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                    const char *label)
{
    const char *snapshot = NULL;
    const char *draft = NULL;
    const char *path = NULL;
    orlop_status status = find(call, name, "snap", &snapshot);
    if (status == ORLOP_OK)
        status = locate(call, name, "unsaved", &draft);
    if (status == ORLOP_OK)
        status = locate(call, name, "label", &path);
    if (status == ORLOP_OK)
        status = run(call, (const char *[]){"sync", snapshot, NULL}, NULL);
    if (status != ORLOP_OK)
        return status;
    FILE *file = fopen(draft, "we");
    int written = file ? fputs(label, file) : EOF;
    if (!file || fclose(file) == EOF || written == EOF)
        return orlop_fail(call, ORLOP_FINAL, "cannot write %s: %m", draft);
    return commit(call, draft, path);
}

static orlop_status snapshot_find(void *instance, struct orlop_call *call, const char *name,
                                  int32_t measure, struct orlop_snapshot *result)
{
    const char *path = NULL;
    struct stat file;
    orlop_status status = find(call, name, "snap", &path);
    if (status != ORLOP_OK)
        return status;
    result->name = orlop_format(call, "%s", name);
    if (!result->name || stat(path, &file) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot look at %s: %m", path);
    result->bytes = result->own_bytes = (uint64_t)file.st_size;
    result->flags = ORLOP_SNAPSHOT_MEASURED;
    /* One without a label is destroyed, so a label that cannot be read must be a failure. */
    status = find(call, name, "label", &path);
    if (status == ORLOP_OK)
        return run(call, (const char *[]){"cat", path, NULL}, &result->label);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

static orlop_status snapshot_list(void *instance, struct orlop_call *call,
                                  struct orlop_snapshot_list *list)
{
    DIR *pool = opendir(pool_dir(call));
    orlop_status status = ORLOP_OK;
    for (struct dirent *file = NULL; pool && !status && (errno = 0, file = readdir(pool));) {
        char *suffix = strrchr(file->d_name, '.');
        if (!suffix || strcmp(suffix, ".snap") != 0)
            continue;
        *suffix = '\0';
        struct orlop_snapshot entry = {.size = sizeof(entry)};
        status = snapshot_find(instance, call, file->d_name, 0, &entry);
        if (status == ORLOP_OK)
            status = list->add(list, &entry);
    }
    if (status == ORLOP_OK && errno != 0)
        status = orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", pool_dir(call));
    if (pool)
        closedir(pool);
    return status;
}

static orlop_status snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    orlop_status status = discard(call, name, "unsaved");
    if (status == ORLOP_OK)
        status = discard(call, name, "label");
    return status == ORLOP_OK ? discard(call, name, "snap") : status;
}

/* Gives a volume the snapshot's content, by way of a draft, so that no crash leaves a part. */
static orlop_status fill(struct orlop_call *call, const char *handle, const char *path,
                         const char *snapshot, uint64_t bytes)
{
    const char *from = NULL;
    const char *draft = NULL;
    orlop_status status = discard(call, handle, "draft");
    if (status == ORLOP_OK)
        status = locate(call, handle, "draft", &draft);
    if (status == ORLOP_OK)
        status = find(call, snapshot, "snap", &from);
    if (status == ORLOP_OK)
        status = check_room(call, bytes);
    if (status == ORLOP_OK)
        status = copy(call, from, draft);
    if (status == ORLOP_OK)
        status = provide(call, draft, bytes, &bytes);
    if (status == ORLOP_OK)
        status = commit(call, draft, path);
    if (status != ORLOP_OK && draft)
        unlink(draft);
    return status;
}

/* It does not give ORLOP_VOLUME_MAY_FORMAT: the volume holds somebody's data. */
static orlop_status restore(void *instance, struct orlop_call *call,
                            const struct orlop_volume_create *request, const char *snapshot,
                            struct orlop_volume_result *result)
{
    const char *path = NULL;
    orlop_status status = find(call, request->name, "img", &path);
    if (status == ORLOP_NOT_FOUND)
        status = fill(call, request->name, path, snapshot, request->bytes);
    result->handle = request->name;
    return status == ORLOP_OK ? provide(call, path, request->bytes, &result->bytes) : status;
}

static orlop_status revert(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const char *snapshot)
{
    const char *path = NULL;
    uint64_t bytes = 0;
    orlop_status status = find(call, volume->handle, "img", &path);
    if (status == ORLOP_OK)
        status = check_detached(call, volume->handle);
    if (status == ORLOP_OK)
        status = provide(call, path, volume->bytes, &bytes);
    return status == ORLOP_OK ? fill(call, volume->handle, path, snapshot, bytes) : status;
}

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DEVICE,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .detach = detach,
    .expand = expand,
    .capacity = capacity,
    .snapshot_cut = snapshot_cut,
    .snapshot_finish = snapshot_finish,
    .snapshot_find = snapshot_find,
    .snapshot_list = snapshot_list,
    .snapshot_destroy = snapshot_destroy,
    .restore = restore,
    .revert = revert,
};

/* Calls take turns. Declare ORLOP_THREADS_CONCURRENT once yours can run side by side. */
ORLOP_PLUGIN(.name = "@NAME@", .summary = "volumes on @NAME@", .version = "0.1.0",
             .threads = ORLOP_THREADS_SERIAL, .settings = settings, .volume = &volume_ops);
