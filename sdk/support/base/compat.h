/* What glibc has and musl lacks. */
#ifndef SUPPORT_BASE_COMPAT_H
#define SUPPORT_BASE_COMPAT_H

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef __GLIBC__
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* musl takes the request as an int, and the kernel's headers define it as unsigned. */
#define ioctl(fd, request, ...) ioctl(fd, (int)(request), ##__VA_ARGS__)

#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retried_;                                                                             \
        do                                                                                         \
            retried_ = (long)(call);                                                               \
        while (retried_ == -1 && errno == EINTR);                                                  \
        retried_;                                                                                  \
    })

#ifndef ALLPERMS
#define ALLPERMS 07777
#endif
#ifndef S_BLKSIZE
#define S_BLKSIZE 512
#endif

/* musl 1.2.5 has a statx with no mount id, and earlier ones have none: take the kernel's. */
#ifndef STATX_MNT_ID
#define statx kernel_statx
#define statx_timestamp kernel_statx_timestamp
#include <linux/stat.h>

static inline int statx(int folder, const char *path, int flags, unsigned mask,
                        struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags, mask, status);
}
#endif

/* The call is from Linux 5.9. */
static inline void closefrom(int first)
{
    if (syscall(SYS_close_range, first, UINT_MAX, 0) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}
#endif

#endif
