#include "quota.h"

#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

/* Far above the numbers that people and the kubelet give their projects. */
#define FIRST_PROJECT (UINT32_C(1) << 28)
#define PROJECTS (UINT32_C(1) << 30)

static bool control(int fd, unsigned command, uint32_t project, void *argument)
{
#ifdef SYS_quotactl_fd
    return syscall(SYS_quotactl_fd, fd, QCMD(command, PRJQUOTA), project, argument) == 0;
#else
    (void)fd, (void)command, (void)project, (void)argument;
    errno = ENOSYS;
    return false;
#endif
}

bool quota_read(int fd, uint32_t project, struct quota_use *use)
{
    struct if_dqblk quota = {0};
    /* xfs has no entry for a project that was never used. */
    if (!control(fd, Q_GETQUOTA, project, &quota) && errno != ENOENT)
        return false;
    *use = (struct quota_use){.limit_bytes = quota.dqb_bhardlimit * QIF_DQBLKSIZE,
                              .bytes = quota.dqb_curspace,
                              .inodes = quota.dqb_curinodes};
    return true;
}

bool quota_is_enforced(int fd)
{
    struct fs_quota_statv state = {.qs_version = FS_QSTATV_VERSION1};
    struct quota_use use;
    return control(fd, Q_XGETQSTATV, 0, &state) && (state.qs_flags & FS_QUOTA_PDQ_ENFD) &&
           quota_read(fd, FIRST_PROJECT, &use);
}

bool quota_pick_project(int fd, uint32_t *project)
{
    struct quota_use use;
    do {
        if (getrandom(project, sizeof(*project), 0) != sizeof(*project))
            return false;
        *project = FIRST_PROJECT + *project % PROJECTS;
        if (!quota_read(fd, *project, &use))
            return false;
    } while (use.limit_bytes || use.bytes || use.inodes);
    return true;
}

bool quota_assign(int folder_fd, uint32_t project)
{
    struct fsxattr attributes = {0};
    if (ioctl(folder_fd, FS_IOC_FSGETXATTR, &attributes) < 0)
        return false;
    attributes.fsx_projid = project;
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
    return ioctl(folder_fd, FS_IOC_FSSETXATTR, &attributes) == 0;
}

bool quota_admit_any(int folder_fd)
{
    struct fsxattr attributes = {0};
    if (ioctl(folder_fd, FS_IOC_FSGETXATTR, &attributes) < 0)
        return false;
    attributes.fsx_xflags &= ~(uint32_t)FS_XFLAG_PROJINHERIT;
    return ioctl(folder_fd, FS_IOC_FSSETXATTR, &attributes) == 0;
}

bool quota_is_assigned(int folder_fd, uint32_t project)
{
    struct fsxattr attributes = {0};
    return ioctl(folder_fd, FS_IOC_FSGETXATTR, &attributes) == 0 &&
           attributes.fsx_projid == project;
}

bool quota_set_limit(int fd, uint32_t project, uint64_t bytes)
{
    struct if_dqblk quota = {.dqb_bhardlimit = howmany(bytes, QIF_DQBLKSIZE),
                             .dqb_valid = QIF_BLIMITS};
    return control(fd, Q_SETQUOTA, project, &quota);
}
