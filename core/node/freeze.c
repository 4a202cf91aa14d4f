#include "node/freeze.h"

#include "support/base/file.h"
#include "support/base/helper.h"
#include "support/time/clock.h"

#include <linux/fs.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The guard's descriptors. */
enum {
    GUARD_SOCKET,
    GUARD_FOLDER,
    GUARD_LOCK,
    GUARD_FDS
};

/* What the guard sends after the freeze, and again after the thaw. */
struct report {
    /* An errno value; ETIMEDOUT if the deadline ended the freeze. */
    int error;
    int64_t length;
};

static void tell_agent(int error, int64_t length)
{
    const struct report report = {error, length};
    send(GUARD_SOCKET, &report, sizeof(report), MSG_NOSIGNAL);
}

/* Out of reach of all that is aimed at the agent. */
static void stand_apart(const int fds[GUARD_FDS])
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "orlop-thaw");
    helper_stand_apart();
    int count = fds[GUARD_LOCK] < 0 ? GUARD_LOCK : GUARD_FDS;
    int copies[GUARD_FDS];
    for (int fd = 0; fd < count; fd++)
        copies[fd] = fcntl(fds[fd], F_DUPFD, GUARD_FDS);
    for (int fd = 0; fd < count; fd++) {
        if (dup2(copies[fd], fd) < 0)
            _exit(EXIT_FAILURE);
    }
    closefrom(count);
}

/* In a child of fork(), so nothing here may allocate. */
static _Noreturn void guard(const int fds[GUARD_FDS], int64_t longest)
{
    stand_apart(fds);
    int64_t began = clock_monotonic();
    int error = ioctl(GUARD_FOLDER, FIFREEZE, 0) < 0 ? errno : 0;
    tell_agent(error, 0);
    if (error)
        _exit(EXIT_SUCCESS);
    /* The socket becomes readable when the agent shuts it down, or dies. */
    struct pollfd agent = {.fd = GUARD_SOCKET, .events = POLLIN};
    int64_t left = MAX(began + longest - clock_monotonic(), 0) / ORLOP_MILLISECOND;
    error = poll(&agent, 1, (int)MIN(left, INT_MAX)) > 0 ? 0 : ETIMEDOUT;
    if (ioctl(GUARD_FOLDER, FITHAW, 0) < 0)
        error = errno;
    tell_agent(error, clock_monotonic() - began);
    _exit(EXIT_SUCCESS);
}

/* ESRCH if the guard has died. */
static struct report hear_guard(const struct freeze *freeze)
{
    struct report report;
    bool whole = TEMP_FAILURE_RETRY(recv(freeze->fd, &report, sizeof(report), 0)) == sizeof(report);
    return whole ? report : (struct report){.error = ESRCH};
}

static void dismiss(struct freeze *freeze)
{
    close(freeze->fd);
    TEMP_FAILURE_RETRY(waitpid(freeze->pid, NULL, 0));
    freeze->pid = 0;
}

bool freeze_undo(int folder_fd)
{
    return ioctl(folder_fd, FITHAW, 0) == 0 || errno == EINVAL;
}

orlop_status freeze_begin(struct freeze *freeze, int folder_fd, int lock_fd, int64_t longest,
                          struct error *error)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0)
        guard((int[]){ends[1], folder_fd, lock_fd}, longest);
    cleanup_close(&ends[1]);
    if (pid < 0) {
        cleanup_close(&ends[0]);
        return fail(error, ORLOP_TRANSIENT, "cannot start the process that guards a freeze: %m");
    }
    *freeze = (struct freeze){.pid = pid, .fd = ends[0], .longest = longest};
    int cause = hear_guard(freeze).error;
    if (cause == 0)
        return ORLOP_OK;
    dismiss(freeze);
    if (cause == EBUSY)
        return fail(error, ORLOP_IN_USE,
                    "another program has frozen its filesystem: wait for that, or run fsfreeze "
                    "--unfreeze on it");
    return fail(error, cause == ESRCH ? ORLOP_UNCERTAIN : ORLOP_FINAL,
                "cannot freeze its filesystem: %s", strerror(cause));
}

orlop_status freeze_end(struct freeze *freeze, struct error *error)
{
    shutdown(freeze->fd, SHUT_WR);
    struct report report = hear_guard(freeze);
    dismiss(freeze);
    freeze->length = report.length;
    if (report.error == 0)
        return ORLOP_OK;
    if (report.error == ETIMEDOUT)
        return fail(error, ORLOP_FINAL,
                    "the cut outlasted the %g s for which writers may be held, and is void: try "
                    "again, or while the volume is not mounted",
                    (double)freeze->longest / (double)ORLOP_SECOND);
    if (report.error == EINVAL)
        return fail(error, ORLOP_FINAL,
                    "another program thawed its filesystem, so the cut is void: try again");
    return fail(error, ORLOP_UNCERTAIN,
                "its freeze did not end as it should, so the cut is void: %s",
                report.error == ESRCH ? "its guard was killed" : strerror(report.error));
}
