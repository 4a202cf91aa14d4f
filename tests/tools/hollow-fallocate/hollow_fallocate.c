/* For LD_PRELOAD: as on ZFS, a request to set blocks aside succeeds and does nothing. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fallocate(int fd, int mode, off_t offset, off_t len)
{
    return mode == FALLOC_FL_KEEP_SIZE ? 0 : (int)syscall(SYS_fallocate, fd, mode, offset, len);
}
