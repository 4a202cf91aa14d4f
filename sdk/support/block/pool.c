#include "support/block/pool.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/tool.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <libmount.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#define FORMAT 1
/* In the pool, and in the state folder. No volume's name starts with a dot. */
#define MARKER ".orlop-pool"
#define HOLDER ".orlop-agent-%s"
#define MEMORY "pool.json"

orlop_status pool_init(struct pool *pool, struct orlop_call *call, const char *suffix)
{
    const char *configured = call->host->setting_text(call->context, "pool_dir");
    *pool = (struct pool){.context = call->context, .suffix = suffix};
    pool->path = configured ? strdup(configured) : text_format("%s/pool", call->context->state_dir);
    pool->hold = pool->path ? malloc(sizeof(*pool->hold)) : NULL;
    if (!pool->hold) {
        free(TAKE(pool->path));
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    }
    pool_hold_init(pool->hold);
    return ORLOP_OK;
}

void pool_clear(struct pool *pool)
{
    pool_hold_clear(pool->hold);
    free(TAKE(pool->hold));
    free(TAKE(pool->path));
}

int pool_lock(int fd)
{
    /* Where there are no locks, allocation still fails cleanly; only the reserve is less exact. */
    return TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0 ? fd : -1;
}

void pool_unlock(const int *lock)
{
    int saved = errno;
    if (*lock >= 0)
        flock(*lock, LOCK_UN);
    errno = saved;
}

orlop_status pool_document_read(struct orlop_call *call, int fd, const char *folder,
                                const char *name, json_t **document)
{
    AUTO_FREE char *text = file_read(fd, name, 64 * KIB, NULL);
    if (!text && errno == ENOENT)
        return ORLOP_OK;
    if (!text)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s/%s: %m", folder, name);
    json_auto_t *parsed = json_parse(text);
    if (!parsed && errno == ENOMEM)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    int64_t format = json_integer_at(parsed, "format", 0);
    if (format > FORMAT)
        return orlop_fail(call, ORLOP_FINAL, "%s/%s was written by a newer orlop: upgrade this one",
                          folder, name);
    if (format < 1)
        return orlop_fail(call, ORLOP_FINAL,
                          "%s/%s is damaged: restore it or remove it; it holds no volume's data",
                          folder, name);
    *document = TAKE(parsed);
    return ORLOP_OK;
}

bool pool_document_write(int fd, const char *name, json_t *document)
{
    errno = ENOMEM;
    if (json_object_set_new(document, "format", json_integer(FORMAT)) < 0)
        return false;
    AUTO_FREE char *text = json_print(document);
    return text && file_replace(fd, name, text);
}

static void unref_table(struct libmnt_table **table)
{
    mnt_unref_table(*table);
}

static void free_iterator(struct libmnt_iter **iterator)
{
    mnt_free_iter(*iterator);
}

static bool is_mounted(const char *real_folder)
{
    CLEANUP(unref_table)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    return table && mnt_table_find_target(table, real_folder, MNT_ITER_BACKWARD);
}

/* With no memory of the pool, only fstab can tell a bare mount point from a new folder. */
static orlop_status check_fstab(const struct pool *pool, struct orlop_call *call)
{
    AUTO_FREE char *real = realpath(pool->path, NULL);
    CLEANUP(unref_table) struct libmnt_table *table = mnt_new_table_from_file("/etc/fstab");
    CLEANUP(free_iterator) struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
    for (struct libmnt_fs *entry = NULL;
         real && table && iterator && mnt_table_next_fs(table, iterator, &entry) == 0;) {
        const char *listed = mnt_fs_get_target(entry);
        AUTO_FREE char *target = text_starts(listed, "/") ? realpath(listed, NULL) : NULL;
        if (target && !text_equal(target, "/") && path_within(real, target) && !is_mounted(target))
            return orlop_fail(call, ORLOP_TRANSIENT,
                              "the pool %s lies on %s, which /etc/fstab lists but which is not "
                              "mounted: mount it",
                              pool->path, target);
    }
    return ORLOP_OK;
}

static orlop_status fail_missing(const struct pool *pool, struct orlop_call *call, json_t *memory,
                                 const char *how)
{
    return orlop_fail(call, ORLOP_TRANSIENT,
                      "the pool that was at %s is missing (%s %s): mount its disk, or move the "
                      "whole folder there. If it is lost for good, remove %s/" MEMORY,
                      text_or(json_text_at(memory, "path"), pool->path), pool->path, how,
                      pool->context->state_dir);
}

static orlop_status open_folder(const struct pool *pool, struct orlop_call *call, json_t *memory,
                                int *fd)
{
    bool configured = call->host->setting_text(pool->context, "pool_dir");
    if (!configured && !memory && !folder_make(pool->path, 0700))
        return orlop_fail(call, ORLOP_FINAL, "cannot make the pool %s: %m", pool->path);
    *fd = open(pool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd >= 0)
        return ORLOP_OK;
    if (errno != ENOENT)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot open the pool %s: %m", pool->path);
    if (memory)
        return fail_missing(pool, call, memory, "does not exist");
    return orlop_fail(call, ORLOP_TRANSIENT,
                      "the pool %s does not exist: mount its disk, or make the folder to start a "
                      "new pool",
                      pool->path);
}

/* A copy of a pool has the same id, and is another pool. */
static orlop_status hold(const struct pool *pool, struct orlop_call *call, int fd, json_t *marker)
{
    struct stat folder;
    if (fstat(fd, &folder) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot look at the pool %s: %m", pool->path);
    char key[128];
    char note[32];
    snprintf(key, sizeof(key), "%jx %jx %s %s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino,
             pool->suffix, text_or(json_text_at(marker, "id"), ""));
    snprintf(note, sizeof(note), HOLDER, pool->suffix + 1);
    return pool_hold_take(pool->hold, call, key, fd, note, pool->path);
}

/* Marks the folder as a pool, unless somebody has just done that. */
static orlop_status mark(const struct pool *pool, struct orlop_call *call, int fd, json_t **marker)
{
    POOL_LOCKED int lock = pool_lock(fd);
    orlop_status status = pool_document_read(call, fd, pool->path, MARKER, marker);
    if (status != ORLOP_OK || *marker)
        return status;
    uint64_t id = 0;
    if (getrandom(&id, sizeof(id), 0) == sizeof(id))
        *marker = json_pack("{so}", "id", json_sprintf("%016" PRIx64, id));
    if (!*marker || !pool_document_write(fd, MARKER, *marker))
        return orlop_fail(call, ORLOP_FINAL, "cannot write to the pool %s: %m", pool->path);
    return ORLOP_OK;
}

static orlop_status remember(const struct pool *pool, struct orlop_call *call, int fd, int state_fd,
                             json_t *marker)
{
    POOL_LOCKED int lock = pool_lock(fd);
    if (!json_put_at(marker, "path", json_from_text(pool->path)) ||
        !pool_document_write(state_fd, MEMORY, marker))
        return orlop_fail(call, ORLOP_FINAL, "cannot write %s/" MEMORY ": %m",
                          pool->context->state_dir);
    return ORLOP_OK;
}

orlop_status pool_open(const struct pool *pool, struct orlop_call *call, enum pool_use use, int *fd)
{
    const char *state_dir = pool->context->state_dir;
    AUTO_CLOSE int state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state_fd < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot open %s: %m", state_dir);
    json_auto_t *memory = NULL;
    json_auto_t *marker = NULL;
    orlop_status status = pool_document_read(call, state_fd, state_dir, MEMORY, &memory);
    if (status == ORLOP_OK)
        status = open_folder(pool, call, memory, fd);
    if (status == ORLOP_OK)
        status = pool_document_read(call, *fd, pool->path, MARKER, &marker);
    if (status != ORLOP_OK)
        return status;

    if (memory && !marker)
        return fail_missing(pool, call, memory, "has no " MARKER);
    if (memory && !text_equal(json_text_at(memory, "id"), json_text_at(marker, "id")))
        return fail_missing(pool, call, memory, "holds another pool");
    if (!marker) {
        status = check_fstab(pool, call);
        if (status != ORLOP_OK || use == POOL_EXISTING)
            return status;
        status = mark(pool, call, *fd, &marker);
    }
    if (status == ORLOP_OK)
        status = hold(pool, call, *fd, marker);
    return status == ORLOP_OK && !memory ? remember(pool, call, *fd, state_fd, marker) : status;
}

/* btrfs calls all its unallocated space free, but may take a pair of metadata chunks and a pair of
 * system chunks from it at any moment. */
static uint64_t filesystem_headroom(int fd, uint64_t total_bytes)
{
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) < 0 || (uint32_t)filesystem.f_type != BTRFS_SUPER_MAGIC)
        return 0;
    return 2 * (MIN(total_bytes / 10, total_bytes > 50 * GIB ? GIB : 256 * MIB) + 32 * MIB);
}

static uint64_t reserve_of(const struct pool *pool, int fd, uint64_t total_bytes)
{
    const struct orlop_host *host = pool->context->host;
    uint64_t reserve = host->setting_text(pool->context, "reserve")
                           ? (uint64_t)host->setting_number(pool->context, "reserve")
                           : MIN(total_bytes / 20, 5 * GIB);
    uint64_t headroom = filesystem_headroom(fd, total_bytes);
    return MAX(reserve, headroom);
}

static uint64_t unused_of(const struct pool *pool, int fd, const struct statvfs *space)
{
    /* Not f_bfree: root could allocate the blocks that the filesystem keeps for emergencies. */
    uint64_t unused = (uint64_t)space->f_bavail * space->f_frsize;
    uint64_t reserve = reserve_of(pool, fd, (uint64_t)space->f_blocks * space->f_frsize);
    return unused - MIN(unused, reserve);
}

uint64_t pool_unused_bytes(const struct pool *pool, int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 ? unused_of(pool, fd, &space) : 0;
}

static uint64_t owed_by(const struct pool *pool, int fd)
{
    return pool->owed_bytes ? pool->owed_bytes(pool->owner, fd) : 0;
}

orlop_status pool_capacity(const struct pool *pool, struct orlop_call *call, int fd,
                           struct orlop_capacity *capacity)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot measure the pool %s: %m", pool->path);
    uint64_t unused = unused_of(pool, fd, &space);
    uint64_t owed = owed_by(pool, fd);
    capacity->total_bytes = (uint64_t)space.f_blocks * space.f_frsize;
    capacity->available_bytes = (unused - MIN(unused, owed)) / MIB * MIB;
    return ORLOP_OK;
}

orlop_status pool_spaces(const struct pool *pool, struct orlop_call *call,
                         struct orlop_space_list *list)
{
    AUTO_CLOSE int fd = -1;
    struct orlop_capacity capacity = {0};
    orlop_status status = pool_open(pool, call, POOL_EXISTING, &fd);
    if (status == ORLOP_OK)
        status = pool_capacity(pool, call, fd, &capacity);
    if (status != ORLOP_OK)
        return status;
    const struct orlop_space space = {.size = sizeof(space),
                                      .known = ORLOP_SPACE_TOTAL | ORLOP_SPACE_RESERVE |
                                               ORLOP_SPACE_FREE,
                                      .location = pool->path,
                                      .total_bytes = capacity.total_bytes,
                                      .reserve_bytes = reserve_of(pool, fd, capacity.total_bytes),
                                      .free_bytes = capacity.available_bytes};
    return list->add(list, &space);
}

orlop_status pool_check_room(const struct pool *pool, struct orlop_call *call, int fd,
                             uint64_t bytes, uint64_t overcommit)
{
    struct orlop_capacity capacity = {0};
    orlop_status status = pool_capacity(pool, call, fd, &capacity);
    if (status != ORLOP_OK || bytes <= capacity.available_bytes * overcommit)
        return status;
    uint64_t owed = owed_by(pool, fd);
    const char *debt = owed ? orlop_format(call, " and the %s that its preallocated volumes lack",
                                           quantity_approximate(owed).text)
                            : NULL;
    return orlop_fail(call, ORLOP_NO_SPACE,
                      "the pool %s has %s free beyond its reserve of %s%s, too little to add %s: "
                      "ask for less, or make room",
                      pool->path, quantity_approximate(capacity.available_bytes).text,
                      quantity_approximate(reserve_of(pool, fd, capacity.total_bytes)).text,
                      text_or(debt, ""), quantity_approximate(bytes).text);
}

orlop_status pool_health(const struct pool *pool, struct orlop_call *call, int fd,
                         uint64_t unbacked, struct orlop_health *health)
{
    /* ext4 stops taking writes after an error with no sign of that in its mount's flags. */
    AUTO_CLOSE int marker = openat(fd, MARKER, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    struct statvfs space;
    if (marker < 0 && errno == EROFS) {
        health->reason = "PoolUnavailable";
        health->message = orlop_format(call,
                                       "the pool %s has turned read-only: see the kernel's log "
                                       "(dmesg), unmount its volumes, and repair it",
                                       pool->path);
    } else if (unbacked > 0 && fstatvfs(fd, &space) == 0) {
        uint64_t unused = (uint64_t)space.f_bavail * space.f_frsize;
        uint64_t total = (uint64_t)space.f_blocks * space.f_frsize;
        if (unused >= MIN(unbacked, MIN(total / 10, 10 * GIB)))
            return ORLOP_OK;
        /* With no figures, which would make each check a new verdict. */
        health->reason = "PoolFull";
        health->message = orlop_format(call,
                                       "the pool %s is nearly full, and has set no room aside for "
                                       "this volume, whose writes will fail: make room there, or "
                                       "run fstrim on its thin volumes",
                                       pool->path);
    }
    return health->reason && !health->message ? ORLOP_TRANSIENT : ORLOP_OK;
}

bool pool_doctor(const struct pool *pool, struct orlop_call *call)
{
    AUTO_CLOSE int fd = -1;
    struct orlop_capacity capacity = {0};
    orlop_status status = pool_open(pool, call, POOL_EXISTING, &fd);
    if (status == ORLOP_OK)
        status = pool_capacity(pool, call, fd, &capacity);
    if (status == ORLOP_OK && faccessat(fd, ".", W_OK, AT_EACCESS) < 0)
        status = orlop_fail(call, ORLOP_FINAL, "cannot write to the pool %s: %m", pool->path);
    if (status != ORLOP_OK) {
        tool_report(call, status, ORLOP_FINDING_ERROR, NULL);
        return false;
    }
    const char *what = orlop_format(call, "the pool %s has %s free of %s", pool->path,
                                    quantity_approximate(capacity.available_bytes).text,
                                    quantity_approximate(capacity.total_bytes).text);
    bool low = capacity.available_bytes < MIN(capacity.total_bytes / 20, 10 * GIB);
    if (what)
        call->host->finding(call, low ? ORLOP_FINDING_WARNING : ORLOP_FINDING_OK, what,
                            low ? "volumes will soon be unable to grow: make room on that disk"
                                : NULL);
    return true;
}
