/* For LD_PRELOAD: kills lvm after one of its changes to device mapper. LVM_DIE is "suspend" or
 * "message" for the first of that kind, or a number to count changes of all kinds. */
#include <linux/dm-ioctl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NULL if it changes nothing. */
static const char *kind_of(unsigned long request, const struct dm_ioctl *argument)
{
    switch (request) {
    case DM_DEV_SUSPEND:
        return argument->flags & DM_SUSPEND_FLAG ? "suspend" : "resume";
    case DM_TARGET_MSG:
        return "message";
    case DM_DEV_CREATE:
    case DM_DEV_REMOVE:
    case DM_TABLE_LOAD:
        return "table";
    default:
        return NULL;
    }
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    static long changes;
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const char *kind = kind_of(request, argument);
    const char *wanted = getenv("LVM_DIE");
    int result = (int)syscall(SYS_ioctl, fd, request, argument);
    if (kind && wanted && (++changes == strtol(wanted, NULL, 10) || strcmp(kind, wanted) == 0))
        raise(SIGKILL);
    return result;
}
