/* Runs the init containers in turn and then the others together, restarts them if the pod says so,
 * copies their output, and obeys the agent. */
#include "supervisor.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NEVER INT64_MAX
#define LONGEST_RESTART_DELAY (300 * ORLOP_SECOND)
#define EXIT_CANNOT_START 128

struct container {
    json_t *spec;
    const char *name;
    bool is_init;
    enum {
        CONTAINER_WAITING,
        CONTAINER_RUNNING,
        CONTAINER_SUCCEEDED,
        CONTAINER_FAILED
    } state;
    pid_t pid;
    unsigned failures;
    int64_t start_at;
};

/* Times are on the monotonic clock. */
struct pod {
    json_t *record;
    const struct cgroups *cgroups;
    struct covers covers;
    struct pod_status *status;
    struct container *containers;
    size_t count;
    struct log log;
    int output[2];
    int signal_fd;
    int agent_fd;
    int64_t own_deadline;
    int64_t job_deadline;
    /* Set, with the status's phase, once it is being stopped. */
    int64_t kill_at;
};

void pod_fail(struct pod_status *status, const char *message)
{
    status->phase = POD_FAILED;
    snprintf(status->message, sizeof(status->message), "%s", message);
}

static int64_t from_now(int64_t count, int64_t unit)
{
    int64_t now = clock_monotonic();
    return count < 0 || count >= (NEVER - 1 - now) / unit ? NEVER - 1 : now + count * unit;
}

static bool is_stopping(const struct pod *pod)
{
    return pod->kill_at != NEVER;
}

/* Every process is asked to end, since a shell passes no signal on. */
static void stop(struct pod *pod, enum pod_phase phase, const char *why)
{
    if (is_stopping(pod))
        return;
    if (why)
        pod_fail(pod->status, why);
    pod->status->phase = phase;
    pod->kill_at = from_now(
        json_integer_at(pod->record, "pod.spec.terminationGracePeriodSeconds", 30), ORLOP_SECOND);
    cgroups_signal(pod->cgroups, NULL, SIGTERM);
    /* A login, as by su, moves a process out of our cgroups, so signal its process group. The pid
     * is safe to use, since the child has not been reaped. */
    for (const struct container *each = pod->containers; each < pod->containers + pod->count;
         each++) {
        if (each->state == CONTAINER_RUNNING && !cgroups_hold(pod->cgroups, each->pid))
            kill(-each->pid, SIGTERM);
    }
}

static void cover_entered(void *pod, const char *message)
{
    stop(pod, POD_FAILED, message);
}

static void tell_of_change(const struct pod *pod)
{
    if (pod->agent_fd >= 0)
        send(pod->agent_fd, "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void note_failure(struct pod *pod, struct container *container, int exit_code,
                         const char *how)
{
    struct pod_status *status = pod->status;
    container->state = CONTAINER_FAILED;
    status->exit_code = exit_code;
    if (is_stopping(pod))
        return;
    snprintf(status->message, sizeof(status->message), "container %s %s", container->name, how);
    if (!text_equal(json_text_at(pod->record, "pod.spec.restartPolicy"), "OnFailure"))
        return;
    if (++status->failures > json_integer_at(pod->record, "backoffLimit", 0)) {
        stop(pod, POD_FAILED, NULL);
        return;
    }
    container->state = CONTAINER_WAITING;
    container->start_at =
        clock_monotonic() + backoff_delay(++container->failures,
                                          json_integer_at(pod->record, "retryDelay", 0),
                                          LONGEST_RESTART_DELAY);
    if (record_write_status(pod->log.folder_fd, status))
        tell_of_change(pod);
}

static void start(struct pod *pod, struct container *container)
{
    struct problem problem;
    container->pid = container_start(pod->record, container->spec, pod->cgroups, &pod->covers,
                                     pod->output[1], &problem);
    container->state = CONTAINER_RUNNING;
    if (container->pid >= 0)
        return;
    char how[sizeof(problem.text) + 32];
    snprintf(how, sizeof(how), "did not start: %s", problem.text);
    cgroups_destroy(pod->cgroups, container->name);
    note_failure(pod, container, EXIT_CANNOT_START, how);
}

static void note_exit(struct pod *pod, struct container *container, int wait_status)
{
    bool out_of_memory = cgroups_saw_oom(pod->cgroups, container->name);
    int exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    container->state = exit_code == 0 ? CONTAINER_SUCCEEDED : CONTAINER_FAILED;
    if (is_stopping(pod)) {
        pod->status->exit_code = pod->status->exit_code ? pod->status->exit_code : exit_code;
        return;
    }
    cgroups_destroy(pod->cgroups, container->name);
    if (exit_code == 0)
        return;
    char how[96];
    const char *cause = out_of_memory ? " (OOMKilled: it ran out of memory)" : "";
    if (WIFEXITED(wait_status))
        snprintf(how, sizeof(how), "exited with status %d%s", exit_code, cause);
    else
        snprintf(how, sizeof(how), "was ended by signal %d%s", WTERMSIG(wait_status), cause);
    note_failure(pod, container, exit_code, how);
}

static void reap(struct pod *pod)
{
    int wait_status = 0;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < pod->count; i++) {
            if (pod->containers[i].state == CONTAINER_RUNNING && pod->containers[i].pid == pid)
                note_exit(pod, &pod->containers[i], wait_status);
        }
    }
}

/* Orphans become this process's children, so without any, nothing of the pod is left. */
static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Returns once one of them has ended. False if none was found. */
static bool kill_children(void)
{
    bool found = false;
    siginfo_t info;
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = folder_next(processes));) {
        int64_t pid = 0;
        if (text_to_integer(entry->d_name, &pid) &&
            waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            found |= kill((pid_t)pid, SIGKILL) == 0;
    }
    return found && waitid(P_ALL, 0, &info, WEXITED | WNOWAIT) == 0;
}

static void read_signal(struct pod *pod)
{
    struct signalfd_siginfo signal;
    if (read(pod->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
        return;
    if (signal.ssi_signo == SIGCHLD)
        reap(pod);
    else
        stop(pod, POD_FAILED, "its supervisor was told to end, as at a shutdown");
}

static void read_order(struct pod *pod)
{
    if (pod->agent_fd < 0) {
        pod->agent_fd = accept4(SUPERVISOR_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC);
        /* A container may have failed while the connection waited. */
        if (pod->status->failures > 0)
            tell_of_change(pod);
        return;
    }
    char order[64] = "";
    int64_t milliseconds = 0;
    if (recv(pod->agent_fd, order, sizeof(order) - 1, 0) <= 0)
        close(TAKE_FD(pod->agent_fd));
    else if (text_equal(order, ORDER_ABORT))
        stop(pod, POD_FAILED, "it was stopped, because its Job failed or was deleted");
    else if (text_equal(order, ORDER_WITHDRAW))
        stop(pod, POD_WITHDRAWN, "it was stopped, because its Job was suspended or scaled down");
    else if (text_starts(order, ORDER_DEADLINE) &&
             text_to_integer(order + strlen(ORDER_DEADLINE), &milliseconds))
        pod->job_deadline = from_now(milliseconds, ORLOP_MILLISECOND);
}

static bool copy_output(struct pod *pod)
{
    char bytes[64 * KIB];
    ssize_t count = read(pod->output[0], bytes, sizeof(bytes));
    if (count > 0)
        log_append(&pod->log, bytes, (size_t)count);
    return count > 0;
}

static void await_event(struct pod *pod, int64_t until)
{
    struct pollfd waits[] = {{pod->signal_fd, POLLIN},
                             {pod->agent_fd >= 0 ? pod->agent_fd : SUPERVISOR_SOCKET_FD, POLLIN},
                             {pod->output[0], POLLIN},
                             {pod->covers.fuse_fd, POLLIN}};
    int64_t delay = MAX(until - clock_monotonic(), 0);
    struct timespec timeout = {MIN(delay / ORLOP_SECOND, 86400), delay % ORLOP_SECOND};
    if (ppoll(waits, ARRAY_SIZE(waits), &timeout, NULL) <= 0)
        return;
    if (waits[0].revents)
        read_signal(pod);
    if (waits[1].revents)
        read_order(pod);
    if (waits[2].revents)
        copy_output(pod);
    if (waits[3].revents)
        covers_serve(&pod->covers);
}

/* Starts what is due. Returns false once nothing is left to wait for. */
static bool advance(struct pod *pod, int64_t *until)
{
    bool unfinished = false;
    bool failed = false;
    for (size_t i = 0; i < pod->count && !is_stopping(pod); i++) {
        struct container *container = &pod->containers[i];
        if (container->state == CONTAINER_WAITING && container->start_at <= clock_monotonic())
            start(pod, container);
        if (container->state == CONTAINER_WAITING)
            *until = MIN(*until, container->start_at);
        unfinished |=
            container->state == CONTAINER_WAITING || container->state == CONTAINER_RUNNING;
        failed |= container->state == CONTAINER_FAILED;
        if (container->is_init && container->state != CONTAINER_SUCCEEDED)
            break;
    }
    if (unfinished || is_stopping(pod))
        return true;
    pod->status->phase = failed ? POD_FAILED : POD_SUCCEEDED;
    if (!failed) {
        pod->status->exit_code = 0;
        pod->status->message[0] = '\0';
    }
    return false;
}

static void run_to_end(struct pod *pod)
{
    for (int64_t until = MIN(pod->own_deadline, pod->job_deadline); advance(pod, &until);) {
        if (is_stopping(pod) && (clock_monotonic() >= pod->kill_at || !has_children()))
            break;
        await_event(pod, is_stopping(pod) ? pod->kill_at : until);
        until = MIN(pod->own_deadline, pod->job_deadline);
        if (clock_monotonic() >= until)
            stop(pod, POD_FAILED, "it was stopped at activeDeadlineSeconds");
    }
    for (size_t i = 0; i < pod->count && is_stopping(pod); i++)
        cgroups_destroy(pod->cgroups, pod->containers[i].name);
    /* Kill what escaped its cgroup: it would keep the volumes busy, and overlap the next run. */
    do
        reap(pod);
    while (has_children() && kill_children());
    covers_inspect(&pod->covers);
    /* Drain the pipe, within a bound: a process outside the pod could keep writing to it. */
    for (int i = 0; i < 16 && copy_output(pod); i++)
        continue;
}

static bool list_containers(struct pod *pod)
{
    json_t *first = json_at(pod->record, "pod.spec.initContainers");
    json_t *then = json_at(pod->record, "pod.spec.containers");
    size_t leading = json_array_size(first);
    pod->count = leading + json_array_size(then);
    pod->containers = calloc(pod->count + 1, sizeof(struct container));
    for (size_t i = 0; pod->containers && i < pod->count; i++) {
        json_t *spec = i < leading ? json_array_get(first, i) : json_array_get(then, i - leading);
        pod->containers[i] = (struct container){
            .spec = spec, .name = json_text_at(spec, "name"), .is_init = i < leading};
    }
    return pod->containers;
}

void pod_run(json_t *record, int folder_fd, const struct cgroups *cgroups, struct covers covers,
             struct pod_status *status)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    int64_t seconds = json_integer_at(record, "pod.spec.activeDeadlineSeconds", -1);
    struct pod pod = {
        .record = record,
        .cgroups = cgroups,
        .covers = covers,
        .status = status,
        .log = {.folder_fd = folder_fd, .limit = json_integer_at(record, "logLimit", 2), .fd = -1},
        .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC),
        .agent_fd = -1,
        .own_deadline = from_now(seconds, ORLOP_SECOND),
        .job_deadline = NEVER,
        .kill_at = NEVER};
    pod.covers.entered = cover_entered;
    pod.covers.data = &pod;
    /* The pipe's mode lets a job of any user open /dev/stdout. */
    if (pod.signal_fd >= 0 && list_containers(&pod) && pipe2(pod.output, O_CLOEXEC) == 0 &&
        fchmod(pod.output[1], 0666) == 0 && fcntl(pod.output[0], F_SETFL, O_NONBLOCK) == 0)
        run_to_end(&pod);
    else
        pod_fail(status, strerror(errno));
    if (pod.log.fd >= 0)
        fdatasync(pod.log.fd);
    free(pod.containers);
    /* agent_fd stays open until the process exits, by when the final status is written. */
}
