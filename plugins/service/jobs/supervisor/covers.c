/* A volume that is hidden from a pod leaves an empty folder, and a backup of that would succeed.
 * So each such folder gets a cover that tells when the pod looks inside.
 *
 * The covers are the folders "0", "1", ... of one FUSE filesystem, which the supervisor serves.
 * That sees every way in, and can refuse even root. Where the kernel has no FUSE they are folders
 * of a tmpfs, whose times show afterwards whether one was listed or written to.
 */
#include "supervisor.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define FIRST_COVER_NODE (FUSE_ROOT_ID + 1)
/* How long the kernel may keep an answer, none of which ever changes. */
#define VALID_SECONDS (UINT64_C(1) << 30)
#define MOUNT_FLAGS (MS_NODEV | MS_NOSUID | MS_NOEXEC)

struct cover_name {
    char text[24];
};

static struct cover_name name_of(size_t index)
{
    struct cover_name name;
    snprintf(name.text, sizeof(name.text), "%zu", index);
    return name;
}

static const char *path_of(const struct covers *covers, size_t index)
{
    return json_text_at(json_array_get(covers->hidden, index), "path");
}

static void report(const struct covers *covers, size_t index)
{
    const char *claim = json_text_at(json_array_get(covers->hidden, index), "claim");
    struct problem problem;
    complain(&problem,
             "it looked into %.150s, where %s%.80s is not mounted for a Job; add the claim to "
             "volumes and volumeMounts, or have the command leave that path out",
             text_or(path_of(covers, index), "a folder"), claim ? "the claim " : "a volume",
             text_or(claim, ""));
    if (covers->entered)
        covers->entered(covers->data, problem.text);
}

static void answer(const struct covers *covers, const struct fuse_in_header *request, int error,
                   void *body, size_t length)
{
    struct fuse_out_header header = {(uint32_t)(sizeof(header) + length), -error, request->unique};
    /* It fails only if whoever asked is gone. */
    ssize_t written UNUSED =
        writev(covers->fuse_fd, (struct iovec[]){{&header, sizeof(header)}, {body, length}}, 2);
}

static struct fuse_attr attributes_of(uint64_t node)
{
    return (struct fuse_attr){.ino = node, .mode = S_IFDIR | 0555, .nlink = 2};
}

static void answer_init(const struct covers *covers, const struct fuse_in_header *request)
{
    struct fuse_init_out init = {FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION, .max_write = 4096};
    answer(covers, request, 0, &init, sizeof(init));
}

static void answer_cover(const struct covers *covers, const struct fuse_in_header *request,
                         const char *name)
{
    uint64_t node = FIRST_COVER_NODE + strtoull(name, NULL, 10);
    struct fuse_entry_out entry = {.nodeid = node,
                                   .entry_valid = VALID_SECONDS,
                                   .attr_valid = VALID_SECONDS,
                                   .attr = attributes_of(node)};
    answer(covers, request, 0, &entry, sizeof(entry));
}

void covers_serve(struct covers *covers)
{
    struct {
        struct fuse_in_header header;
        char body[FUSE_MIN_READ_BUFFER];
    } request = {0};
    const struct fuse_in_header *header = &request.header;
    ssize_t length = read(covers->fuse_fd, &request, sizeof(request) - 1);
    /* The last cover was unmounted. */
    if (length < 0 && (errno == ENODEV || errno == ECONNABORTED))
        close(TAKE_FD(covers->fuse_fd));
    if (length < (ssize_t)sizeof(*header))
        return;
    struct fuse_attr_out status = {VALID_SECONDS, .attr = attributes_of(header->nodeid)};
    struct fuse_statfs_out space = {{.bsize = 4096, .namelen = NAME_MAX}};
    switch (header->opcode) {
    case FUSE_INIT:
        answer_init(covers, header);
        break;
    case FUSE_GETATTR:
        answer(covers, header, 0, &status, sizeof(status));
        break;
    case FUSE_STATFS:
        answer(covers, header, 0, &space, sizeof(space));
        break;
    case FUSE_LOOKUP:
    case FUSE_OPENDIR:
        if (header->nodeid == FUSE_ROOT_ID && header->opcode == FUSE_LOOKUP) {
            answer_cover(covers, header, request.body);
            break;
        }
        /* Report before answering, so that the pod is being stopped before its command goes on. */
        report(covers, header->nodeid - FIRST_COVER_NODE);
        answer(covers, header, EACCES, NULL, 0);
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        break;
    default:
        answer(covers, header, ENOSYS, NULL, 0);
    }
}

void covers_serve_until(struct covers *covers, int fd)
{
    struct pollfd waits[] = {{fd, POLLIN}, {covers->fuse_fd, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) > 0 && !waits[0].revents) {
        covers_serve(covers);
        waits[1].fd = covers->fuse_fd;
    }
}

void covers_inspect(const struct covers *covers)
{
    for (size_t i = 0; covers->tmpfs_fd >= 0 && i < json_array_size(covers->hidden); i++) {
        struct stat status;
        if (fstatat(covers->tmpfs_fd, name_of(i).text, &status, 0) == 0 &&
            (status.st_atime || status.st_mtime))
            report(covers, i);
    }
}

static bool mount_fuse(struct covers *covers, const char *folder)
{
    AUTO_CLOSE int fd = open("/dev/fuse", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    char options[96];
    snprintf(options, sizeof(options), "fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other", fd,
             (unsigned)S_IFDIR);
    if (fd < 0 || mount("hidden", folder, "fuse.orlop", MOUNT_FLAGS | MS_RDONLY, options) != 0)
        return false;
    covers->fuse_fd = TAKE_FD(fd);
    return true;
}

static bool mount_tmpfs(struct covers *covers, const char *folder)
{
    static const struct timespec never[2] = {0};
    if (mount("hidden", folder, "tmpfs", MOUNT_FLAGS | MS_STRICTATIME, "size=4k") != 0 ||
        (covers->tmpfs_fd = open(folder, O_PATH | O_CLOEXEC)) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(covers->hidden); i++) {
        if (mkdirat(covers->tmpfs_fd, name_of(i).text, 0555) != 0 ||
            utimensat(covers->tmpfs_fd, name_of(i).text, never, 0) != 0)
            return false;
    }
    return true;
}

/* A folder that was removed meanwhile needs no cover. */
static bool bind_covers(const struct covers *covers, const char *folder)
{
    for (size_t i = 0; i < json_array_size(covers->hidden); i++) {
        AUTO_FREE char *source = text_format("%s/%s", folder, name_of(i).text);
        if (!source ||
            (mount(source, path_of(covers, i), NULL, MS_BIND, NULL) != 0 && errno != ENOENT))
            return false;
    }
    return umount2(folder, MNT_DETACH) == 0;
}

/* Binding a cover asks the filesystem for it, so another process binds while this one answers. */
static bool bind_while_serving(struct covers *covers, const char *folder)
{
    int life[2];
    if (pipe2(life, O_CLOEXEC) != 0)
        return false;
    AUTO_CLOSE int end_fd = life[0];
    pid_t child = fork();
    if (child == 0) {
        close(SUPERVISOR_SOCKET_FD);
        cleanup_close(&covers->fuse_fd);
        _exit(bind_covers(covers, folder) ? 0 : errno);
    }
    cleanup_close(&life[1]);
    if (child < 0)
        return false;
    covers_serve_until(covers, end_fd);
    int status = 0;
    waitpid(child, &status, 0);
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno == 0;
}

bool covers_lay(struct covers *covers, json_t *record, const char *folder, struct problem *problem)
{
    *covers = (struct covers){json_at(record, "hidden"), .fuse_fd = -1, .tmpfs_fd = -1};
    if (json_array_size(covers->hidden) == 0)
        return true;
    /* The filesystem's root lies over the pod's folder until the covers are bound. */
    return ((mount_fuse(covers, folder) || mount_tmpfs(covers, folder)) &&
            bind_while_serving(covers, folder)) ||
           complain(problem, "cannot cover the paths of the volumes that it does not use: %m");
}

void covers_lift_above(json_t *record, const char *path)
{
    size_t i = 0;
    json_t *hidden = NULL;
    json_array_foreach (json_at(record, "hidden"), i, hidden) {
        if (path_within(path, json_text_at(hidden, "path")))
            umount2(json_text_at(hidden, "path"), MNT_DETACH | UMOUNT_NOFOLLOW);
    }
}
