#include "support/block/pool_hold.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/pool.h"

#include <sys/vfs.h>

#define HOST_FILE "/proc/self/ns/user"

void pool_hold_init(struct pool_hold *hold)
{
    *hold = (struct pool_hold){.turn = PTHREAD_MUTEX_INITIALIZER, .host_fd = -1, .network_fd = -1};
}

void pool_hold_clear(struct pool_hold *hold)
{
    cleanup_close(&hold->host_fd);
    cleanup_close(&hold->network_fd);
    pthread_mutex_destroy(&hold->turn);
}

static bool is_networked(int fd)
{
    /* NFS, SMB, SMB2, CIFS, CephFS, GFS2, OCFS2, Lustre, and FUSE for the likes of GlusterFS. */
    static const uint32_t types[] = {0x6969,     0x517b,     0xfe534d42, 0xff534d42, 0x00c36400,
                                     0x01161970, 0x7461636f, 0x0bd00bd0, 0x65735546};
    struct statfs filesystem = {0};
    fstatfs(fd, &filesystem);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if ((uint32_t)filesystem.f_type == types[i])
            return true;
    }
    return false;
}

static orlop_status refuse(struct orlop_call *call, int folder_fd, const char *note,
                           const char *title)
{
    AUTO_FREE char *holder = file_read(folder_fd, note, 8 * KIB, NULL);
    return orlop_fail(call, ORLOP_TRANSIENT,
                      "the pool %s is in use by another agent (%s): stop that one, or give this "
                      "one a pool of its own",
                      title, text_or(holder, "it left no name"));
}

/* Writes who holds the pool. On a full disk that fails, and the pool is held all the same. */
static void sign(int fd, const struct orlop_context *context)
{
    if (fd >= 0 && ftruncate(fd, 0) == 0)
        dprintf(fd, "orlopd with pid %d on the node %s, whose plugin keeps its state in %s",
                (int)getpid(), context->node_name, context->state_dir);
}

static orlop_status take(struct pool_hold *hold, struct orlop_call *call, int64_t byte,
                         int folder_fd, const char *note, const char *title)
{
    if (hold->host_fd < 0)
        hold->host_fd = open(HOST_FILE, O_RDONLY | O_CLOEXEC);
    /* With no user namespaces, use a file that agents outside containers still share. */
    if (hold->host_fd < 0 && errno == ENOENT)
        hold->host_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    /* The file allows only read locks, so testing and locking are two steps: guard them. */
    POOL_LOCKED int exclusion = pool_lock(folder_fd);
    struct flock found = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (hold->host_fd < 0 || fcntl(hold->host_fd, F_GETLK, &found) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot lock the pool %s by " HOST_FILE ": %m",
                          title);
    if (found.l_type != F_UNLCK)
        return refuse(call, folder_fd, note, title);

    cleanup_close(&(int){TAKE_FD(hold->network_fd)});
    AUTO_CLOSE int fd = openat(folder_fd, note, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool networked = is_networked(folder_fd);
    if (networked && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 &&
        (errno == EAGAIN || errno == EACCES))
        return refuse(call, folder_fd, note, title);
    const struct flock mine = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    if (fcntl(hold->host_fd, F_SETLK, &mine) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot lock the pool %s: %m", title);
    sign(fd, call->context);
    if (networked) {
        fsync(fd);
        hold->network_fd = TAKE_FD(fd);
    }
    hold->byte = byte;
    return ORLOP_OK;
}

orlop_status pool_hold_take(struct pool_hold *hold, struct orlop_call *call, const char *key,
                            int folder_fd, const char *note, const char *title)
{
    int64_t byte = (int64_t)(text_hash(key) >> 2) + 1;
    if (hold->byte == byte)
        return ORLOP_OK;
    pthread_mutex_lock(&hold->turn);
    orlop_status status =
        hold->byte == byte ? ORLOP_OK : take(hold, call, byte, folder_fd, note, title);
    pthread_mutex_unlock(&hold->turn);
    return status;
}
