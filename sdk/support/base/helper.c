#include "support/base/helper.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define FIRST_FD (STDERR_FILENO + 1)
#define MOST_FDS 2

char *helper_find(const char *name)
{
    static const char anchor = 0;
    Dl_info self;
    AUTO_FREE char *file = dladdr(&anchor, &self) ? realpath(self.dli_fname, NULL) : NULL;
    return file ? text_format("%s/%s", dirname(file), name) : NULL;
}

/* Returns an errno value. */
static int spawn_with(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
                      char *const *arguments)
{
    int error = 0;
    for (int fd = STDIN_FILENO; fd < FIRST_FD && !error; fd++)
        error = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    pid_t child = 0;
    if (!error)
        error = posix_spawn(&child, arguments[0], actions, attributes, arguments, environ);
    if (!error)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return error;
}

bool helper_start(char *const *arguments, const int *fds)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    /* Above all the numbers that they are to get, so that none overwrites another. */
    int copies[MOST_FDS];
    int count = 0;
    int error = 0;
    for (; count < MOST_FDS && fds[count] >= 0 && !error; count++) {
        copies[count] = fcntl(fds[count], F_DUPFD_CLOEXEC, FIRST_FD + MOST_FDS);
        error = copies[count] < 0
                    ? errno
                    : posix_spawn_file_actions_adddup2(&actions, copies[count], FIRST_FD + count);
    }
    if (!error)
        error = spawn_with(&actions, &attributes, arguments);
    while (count > 0)
        cleanup_close(&copies[--count]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    return !error;
}

void helper_stand_apart(void)
{
    file_write_text(AT_FDCWD, "/proc/self/oom_score_adj", "-1000");
    file_write_text(AT_FDCWD, "/sys/fs/cgroup/cgroup.procs", "0");
}
