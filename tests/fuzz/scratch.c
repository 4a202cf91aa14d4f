#include "scratch.h"

#include "support/base/file.h"

#include <ftw.h>
#include <libgen.h>

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int scratch_folder(void)
{
    static int fd = -1;
    if (fd < 0) {
        snprintf(folder, sizeof(folder), "%s/orlop-fuzz-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        REQUIRE(fd >= 0);
    }
    return fd;
}

void scratch_write(const char *path, const void *bytes, size_t length)
{
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    AUTO_CLOSE int fd = openat(scratch_folder(), path, flags, 0600);
    if (fd < 0) {
        AUTO_FREE char *whole = text_format("%s/%s", folder, path);
        REQUIRE(whole && folder_make(dirname(whole), 0700));
        fd = openat(scratch_folder(), path, flags, 0600);
    }
    REQUIRE(fd >= 0 && file_write_all(fd, bytes, length));
}
