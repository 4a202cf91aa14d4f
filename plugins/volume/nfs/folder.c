#include "folder.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/tree.h"
#include "support/block/volume.h"

#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

#define SUFFIX ".volume"
#define DATA "data"
#define SIZE "size"
#define LABEL "label"
/* In the state folder, once the export has been seen with its marker. */
#define MEMORY "pool-seen"

void folder_clear(struct folder *folder)
{
    cleanup_close(&folder->fd);
    cleanup_close(&folder->pool_fd);
}

static bool touch(int fd, const char *name)
{
    AUTO_CLOSE int file = openat(fd, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    return file >= 0;
}

/* A server whose disk is not mounted exports an empty folder, where each volume would seem gone. */
static orlop_status check_marker(struct orlop_call *call, const struct folder *folder)
{
    const char *memory = orlop_format(call, "%s/" MEMORY, call->context->state_dir);
    if (!memory)
        return ORLOP_TRANSIENT;
    struct stat marker;
    bool seen = access(memory, F_OK) == 0;
    if (fstatat(folder->pool_fd, POOL_MARKER, &marker, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!seen)
            touch(AT_FDCWD, memory);
        return ORLOP_OK;
    }
    if (errno != ENOENT)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", folder->export->source);
    if (!seen)
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_TRANSIENT,
                      "the pool is missing from %s, which has no " POOL_MARKER
                      ": mount its disk on the server. If it is lost for good, remove %s",
                      folder->export->source, memory);
}

orlop_status folder_open_pool(struct link *link, struct orlop_call *call, struct folder *folder)
{
    folder->export = link_export(link);
    orlop_status status = link_check(link, call);
    if (status != ORLOP_OK)
        return status;
    folder->pool_fd = export_open(folder->export);
    if (folder->pool_fd < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot open %s: %m", folder->export->source);
    return check_marker(call, folder);
}

/* Asks the server, since the kernel would answer for up to a minute from what it saw earlier. */
static bool look_afresh(int fd, const char *name, struct statx *status)
{
    return statx(fd, name,
                 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_FORCE_SYNC,
                 STATX_TYPE | STATX_MTIME, status) == 0;
}

static orlop_status open_named(struct orlop_call *call, const char *name, struct folder *folder)
{
    const char *source = folder->export->source;
    folder->name = orlop_format(call, "%s", name);
    folder->file = orlop_format(call, "%s" SUFFIX, name);
    folder->title =
        orlop_format(call, "%s%s%s" SUFFIX, source, text_ends(source, "/") ? "" : "/", name);
    if (!folder->name || !folder->file || !folder->title)
        return ORLOP_TRANSIENT;
    struct statx data;
    folder->fd = tree_open(folder->pool_fd, folder->file);
    if (folder->fd >= 0 && look_afresh(folder->fd, "", &data) &&
        look_afresh(folder->fd, DATA, &data)) {
        if (S_ISDIR(data.stx_mode))
            return ORLOP_OK;
        errno = ENOTDIR;
    }
    bool absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    return orlop_fail(call, absent ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                      "cannot find %s/" DATA ": %m", folder->title);
}

orlop_status folder_find(struct link *link, struct orlop_call *call, const char *name,
                         struct folder *folder)
{
    orlop_status status = volume_check_name(call, name);
    if (status == ORLOP_OK)
        status = folder_open_pool(link, call, folder);
    return status == ORLOP_OK ? open_named(call, name, folder) : status;
}

/* The draft's name is this call's own, since another agent may be writing the same file. Without
 * `replace`, a file that is there stays. The server makes a change of a folder durable by itself.
 */
static bool put(int fd, const char *name, const char *text, bool replace)
{
    uint64_t unique = 0;
    char draft[32];
    if (getrandom(&unique, sizeof(unique), 0) != sizeof(unique))
        return false;
    snprintf(draft, sizeof(draft), ".draft-%016" PRIx64, unique);
    int file = openat(fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && file_write_all(file, text, strlen(text)) && fsync(file) == 0;
    cleanup_close(&file);
    if (written && replace && renameat(fd, draft, fd, name) == 0)
        return true;
    bool linked = written && !replace && (linkat(fd, draft, fd, name, 0) == 0 || errno == EEXIST);
    int cause = errno;
    unlinkat(fd, draft, 0);
    errno = cause;
    return linked;
}

static bool put_size(int fd, uint64_t bytes, bool replace)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, bytes);
    return put(fd, SIZE, text, replace);
}

/* The mode is that of a new filesystem's root, whatever the agent's umask. */
static bool make_data(int fd)
{
    if (mkdirat(fd, DATA, 0755) < 0)
        return errno == EEXIST;
    AUTO_CLOSE int data = tree_open(fd, DATA);
    return data >= 0 && fchmod(data, 0755) == 0;
}

orlop_status folder_create(struct orlop_call *call, struct folder *folder, uint64_t bytes,
                           const char *label)
{
    if (!touch(folder->pool_fd, POOL_MARKER) ||
        (mkdirat(folder->pool_fd, folder->file, 0700) < 0 && errno != EEXIST))
        return orlop_fail(call, ORLOP_FINAL,
                          "cannot make %s: %m; the export needs room, and the options rw and "
                          "no_root_squash",
                          folder->title);
    cleanup_close(&folder->fd);
    folder->fd = tree_open(folder->pool_fd, folder->file);
    if (folder->fd < 0 || !put_size(folder->fd, bytes, false) ||
        (label && !put(folder->fd, LABEL, label, false)) || !make_data(folder->fd))
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot make %s: %m", folder->title);
    return check_marker(call, folder) == ORLOP_OK ? ORLOP_OK : ORLOP_UNCERTAIN;
}

orlop_status folder_remove(struct orlop_call *call, const struct folder *folder)
{
    if (folder->fd < 0)
        return ORLOP_OK;
    orlop_status status = tree_remove(call, folder->fd, DATA, folder->title);
    return status == ORLOP_OK ? tree_remove(call, folder->pool_fd, folder->file, folder->title)
                              : status;
}

/* `text` stays NULL if there is no such file, or it is none that an agent wrote. */
static orlop_status get(struct orlop_call *call, const struct folder *folder, const char *name,
                        const char **text)
{
    AUTO_CLOSE int fd = openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE char *content = fd < 0 ? NULL : file_read_fd(fd, 8 * KIB, NULL);
    if (!content && (errno == ENOENT || errno == ELOOP || errno == EISDIR || errno == EFBIG))
        return ORLOP_OK;
    if (!content)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s/%s: %m", folder->title, name);
    *text = orlop_format(call, "%.*s", (int)strcspn(content, "\n"), content);
    return *text ? ORLOP_OK : ORLOP_TRANSIENT;
}

orlop_status folder_describe(struct orlop_call *call, const struct folder *folder,
                             struct orlop_volume_result *result)
{
    const char *size = NULL;
    int64_t bytes = 0;
    orlop_status status = get(call, folder, SIZE, &size);
    result->handle = folder->name;
    result->flags = ORLOP_VOLUME_UNENFORCED;
    result->bytes = size && text_to_integer(size, &bytes) && bytes > 0 ? (uint64_t)bytes : 0;
    return status == ORLOP_OK ? get(call, folder, LABEL, &result->label) : status;
}

orlop_status folder_resize(struct orlop_call *call, const struct folder *folder, uint64_t bytes)
{
    return put_size(folder->fd, bytes, true)
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_UNCERTAIN, "cannot write %s/" SIZE ": %m", folder->title);
}

orlop_status folder_relabel(struct orlop_call *call, const struct folder *folder, const char *label)
{
    return put(folder->fd, LABEL, text_or(label, ""), true)
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_UNCERTAIN, "cannot write %s/" LABEL ": %m", folder->title);
}

const char *folder_source(struct orlop_call *call, const struct folder *folder)
{
    return orlop_format(call, "%s/%s/" DATA, folder->export->mount_point, folder->file);
}

static orlop_status list_one(struct orlop_call *call, const struct folder *pool, const char *file,
                             struct orlop_volume_list *list)
{
    char name[NAME_MAX + 1];
    snprintf(name, strlen(file) - strlen(SUFFIX) + 1, "%s", file);
    if (!volume_name_valid(name))
        return ORLOP_OK;
    struct folder folder = {.export = pool->export, .pool_fd = pool->pool_fd, .fd = -1};
    struct orlop_volume_result result = {.size = sizeof(result)};
    orlop_status status = open_named(call, name, &folder);
    if (status == ORLOP_OK)
        status = folder_describe(call, &folder, &result);
    /* Another agent is removing it. */
    bool gone = status == ORLOP_NOT_FOUND || (status != ORLOP_OK && errno == ESTALE);
    cleanup_close(&folder.fd);
    if (gone)
        return ORLOP_OK;
    return status == ORLOP_OK ? list->add(list, &result) : status;
}

orlop_status folder_list(struct orlop_call *call, const struct folder *pool,
                         struct orlop_volume_list *list)
{
    AUTO_CLOSEDIR DIR *entries = folder_open(pool->pool_fd, ".");
    for (const struct dirent *entry; entries && (errno = 0, entry = folder_next(entries));) {
        orlop_status status =
            text_ends(entry->d_name, SUFFIX) ? list_one(call, pool, entry->d_name, list) : ORLOP_OK;
        if (status != ORLOP_OK)
            return status;
    }
    struct statx root;
    /* A stale root would have made every volume look removed. */
    if (errno != 0 || !look_afresh(pool->pool_fd, "", &root))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot list %s: %m", pool->export->source);
    return ORLOP_OK;
}
