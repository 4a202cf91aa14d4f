/* orlop-pod FOLDER. The jobs service starts it; see record.h. */
#include "supervisor.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* A program that embeds the agent may leave descriptors open, on volumes too. */
static void close_inherited(void)
{
    AUTO_CLOSEDIR DIR *open_files = opendir("/proc/self/fd");
    for (const struct dirent *entry; open_files && (entry = folder_next(open_files));) {
        int64_t fd = 0;
        if (text_to_integer(entry->d_name, &fd) && fd > SUPERVISOR_SOCKET_FD &&
            fd != dirfd(open_files))
            close((int)fd);
    }
}

/* Forks, and the parent exits. The agent reaps only that one, so it can restart without us. */
static bool detach(void)
{
    close_inherited();
    sigset_t all;
    sigfillset(&all);
    pid_t child = sigprocmask(SIG_SETMASK, &all, NULL) == 0 ? fork() : -1;
    if (child > 0)
        _exit(EXIT_SUCCESS);
    umask(022);
    return child == 0 && setsid() >= 0 && fcntl(SUPERVISOR_SOCKET_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static void run(json_t *record, const char *folder, int folder_fd, const struct cgroups *cgroups,
                struct pod_status *status)
{
    struct problem problem;
    struct covers covers;
    if (!cgroups_make_pod(cgroups, json_at(record, "pod.spec.resources"), &problem) ||
        !isolate_pod(record, folder, &problem) || !covers_lay(&covers, record, folder, &problem)) {
        pod_fail(status, problem.text);
        return;
    }
    pod_run(record, folder_fd, cgroups, covers, status);
    if (!isolate_end(record, &problem) && status->phase == POD_SUCCEEDED)
        pod_fail(status, problem.text);
}

/* Only this process knows how the pod ended, so on a full disk it retries until there is room. */
static void record_end(int folder_fd, struct pod_status *status)
{
    remove_tree(folder_fd, "volumes");
    status->finished_at = clock_wall();
    while (!record_write_status(folder_fd, status) && (errno == ENOSPC || errno == EDQUOT))
        sleep(1);
}

static bool supervise(json_t *record, const char *folder, int folder_fd)
{
    struct pod_status status = {.phase = POD_RUNNING,
                                .index = json_integer_at(record, "index", -1)};
    bool resumed = record_read_status(folder_fd, &status);
    if (resumed ? pod_phase_is_final(status.phase) : errno != ENOENT)
        return resumed;
    if (!resumed && (!record || !record_write_status(folder_fd, &status) || !folder_sync("..")))
        return false;

    struct problem problem;
    struct cgroups cgroups = {.agent = json_text_at(record, "agentCgroup"),
                              .pod = json_text_at(record, "podCgroup")};
    bool has_cgroups = cgroups.agent && cgroups.pod && cgroups_find(&cgroups, &problem);
    if (resumed)
        pod_fail(&status, "it was cut short: the host restarted, or its supervisor was killed");
    else if (has_cgroups)
        run(record, folder, folder_fd, &cgroups, &status);
    else
        pod_fail(&status, cgroups.agent && cgroups.pod ? problem.text : "its record is damaged");
    if (has_cgroups)
        cgroups_destroy(&cgroups, NULL);
    record_end(folder_fd, &status);
    return true;
}

int main(int argc, char **argv)
{
    struct stat listener;
    if (argc != 2 || fstat(SUPERVISOR_SOCKET_FD, &listener) != 0 || !S_ISSOCK(listener.st_mode)) {
        fprintf(stderr, "orlop-pod is started by orlopd; to run a job, see \"orlop run\"\n");
        return 2;
    }
    if (chdir(argv[1]) != 0 || !detach())
        return EXIT_FAILURE;
    AUTO_CLOSE int folder_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *text = file_read(folder_fd, RECORD_POD, RECORD_LARGEST, NULL);
    json_auto_t *record = json_parse(text);
    return folder_fd >= 0 && supervise(record, argv[1], folder_fd) ? EXIT_SUCCESS : EXIT_FAILURE;
}
