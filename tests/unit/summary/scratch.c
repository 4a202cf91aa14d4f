#include "scratch.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <ftw.h>
#include <sys/stat.h>

static char folder[PATH_MAX];

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void scratch_remove(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void scratch_enter(void)
{
    snprintf(folder, sizeof(folder), "%s/orlop-test.XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(atexit(scratch_remove), 0);
    ck_assert_int_eq(chdir(folder), 0);
}

void scratch_write(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *parent = strndup(path, (size_t)(slash - path));
        mkdir(parent, 0700);
    }
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert(file_write_all(fd, text, strlen(text)));
}
