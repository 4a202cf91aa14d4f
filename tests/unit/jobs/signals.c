#include "jobs/supervisor/supervisor.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <signal.h>
#include <sys/wait.h>

/* A plain folder stands in for the cgroup, so that its list can be out of date. */
START_TEST(a_listed_number_that_has_passed_to_another_process_gets_no_signal)
{
    AUTO_FREE char *root = text_format("%s/orlop.XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    ck_assert(mkdtemp(root) && chdir(root) == 0 && folder_make("./agent/the-pod", 0700));
    int hold[2];
    ck_assert(pipe(hold) == 0);
    pid_t stranger = fork();
    ck_assert(stranger >= 0);
    if (stranger == 0) {
        char byte = 0;
        close(hold[1]);
        _exit((int)read(hold[0], &byte, 1));
    }
    AUTO_FREE char *list = text_format("%d\n", stranger);
    AUTO_CLOSE int pod_fd = open("agent/the-pod", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ck_assert(file_replace(pod_fd, "cgroup.procs", list));

    const struct cgroups cgroups = {{{.root_fd = AT_FDCWD}}, 1, "agent", "the-pod"};
    size_t signalled = cgroups_signal(&cgroups, NULL, SIGKILL);
    close(hold[1]);
    int status = 0;
    ck_assert(waitpid(stranger, &status, 0) == stranger && remove_tree(AT_FDCWD, root));
    ck_assert(signalled == 0 && WIFEXITED(status));
}
END_TEST

TEST_SUITE("job signals", a_listed_number_that_has_passed_to_another_process_gets_no_signal)
