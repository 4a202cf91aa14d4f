/* For LD_PRELOAD: kills the process just before its Nth step, where a step is any call that
 * changes the disk or the kernel's state. So it reaches inside the core, the store and the plugins
 * alike. $CRASH_AT names a file whose length is the number of steps left: truncate it to N, under
 * flock, to arm it. When it fires, it writes the name of the call to $CRASH_AT.hit. With
 * $CRASH_AT_SENDS, each message to a server is a step too.
 *
 * It includes no header that declares the calls, since it passes their arguments on unread. */
#include "countdown.h"

#include <dlfcn.h>

char *getenv(const char *name);

#define EXPORTED __attribute__((visibility("default")))

typedef long any_call(long, long, long, long, long, long);

#define STEP_IF(name, condition)                                                                   \
    EXPORTED any_call name;                                                                        \
    long name(long first, long second, long third, long fourth, long fifth, long sixth)            \
    {                                                                                              \
        if (condition)                                                                             \
            crash_at_step(#name);                                                                  \
        return ((any_call *)dlsym(RTLD_NEXT, #name))(first, second, third, fourth, fifth, sixth);  \
    }
#define STEP(name) STEP_IF(name, 1)

/* Those of a loop device but its two queries, and those that set a file's flags or share its
 * blocks. */
static int ioctl_changes(long request)
{
    unsigned number = (unsigned)request & 0xffffU;
    return (number >> 8 == 0x4c && number != 0x4c03 && number != 0x4c05) || number == 0x6602 ||
           number == 0x9409 || number == 0x940d;
}

STEP(fsync)
STEP(fdatasync)
STEP(renameat)
STEP(renameat2)
STEP(mkdir)
STEP(rmdir)
STEP(unlinkat)
STEP(fallocate64)
STEP(ftruncate64)
STEP(copy_file_range)
STEP(mount)
STEP(umount)
STEP(posix_spawn)
STEP(waitpid)
/* The last call before a bind mount is made, and the first one after. */
STEP(realpath)
STEP_IF(ioctl, ioctl_changes(second))
STEP_IF(send, getenv("CRASH_AT_SENDS"))
