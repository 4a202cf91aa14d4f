#include "child.h"

#include "support/time/clock.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Extra time for a call that heeds its deadline to return before its process is killed. */
#define MOST_GRACE (5 * ORLOP_SECOND)

struct outcome *outcome_new(void)
{
    void *memory = mmap(NULL, sizeof(struct outcome), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void outcome_free(struct outcome **outcome)
{
    if (*outcome)
        munmap(*outcome, sizeof(**outcome));
}

static _Noreturn void be_child(child_fn *function, const void *data, struct outcome *outcome)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    /* The child leaves the terminal's foreground process group, but must still write there. */
    signal(SIGTTOU, SIG_IGN);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    outcome->status = function(data, outcome);
    outcome->finished = true;
    exit(EXIT_SUCCESS);
}

/* Leaves the child to be reaped, so that its process group's number is not reused meanwhile. */
static orlop_status await_end(pid_t child, const sigset_t *signals, int64_t patience,
                              const struct trace *trace)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid)
            return ORLOP_OK;
        int64_t left = trace->progress + patience + MIN(patience, MOST_GRACE) - clock_monotonic();
        if (left <= 0)
            return ORLOP_UNCERTAIN;
        int caught = sigtimedwait(signals, NULL,
                                  &(struct timespec){left / ORLOP_SECOND, left % ORLOP_SECOND});
        if (caught > 0 && caught != SIGCHLD)
            return ORLOP_CANCELLED;
    }
}

static orlop_status judge(struct outcome *outcome, orlop_status waited, int ending)
{
    struct error *error = &outcome->error;
    const char *running = trace_running(&outcome->trace);
    const char *place = running ? "in " : "between calls: ";
    running = text_or(running, "look at what it returned, at its threads, and at its constructors");
    if (waited == ORLOP_CANCELLED)
        return fail(error, waited, "interrupted");
    if (waited == ORLOP_UNCERTAIN)
        return fail(error, waited,
                    "it hung %s%s. A call gives up at call->deadline; if it is only slow, raise "
                    "--timeout",
                    place, running);
    if (WIFSIGNALED(ending))
        return fail(error, ORLOP_FINAL, "it crashed (%s) %s%s", strsignal(WTERMSIG(ending)), place,
                    running);
    if (!outcome->finished || WEXITSTATUS(ending) != 0)
        return fail(error, ORLOP_FINAL, "it ended the process (status %d) %s%s",
                    WEXITSTATUS(ending), place, running);
    return outcome->status;
}

orlop_status child_run(child_fn *function, const void *data, int64_t patience,
                       struct outcome *outcome)
{
    /* They stay blocked, so that one which comes between two children is not lost. */
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
        sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    outcome->finished = false;
    outcome->error.text[0] = '\0';
    for (unsigned lane = 0; lane < ARRAY_SIZE(outcome->trace.lanes); lane++)
        trace_activity(&outcome->trace, lane, NULL);
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return fail(&outcome->error, ORLOP_FINAL, "cannot start a process: %m");
    if (child == 0)
        be_child(function, data, outcome);
    setpgid(child, child);
    orlop_status waited = await_end(child, &signals, patience, &outcome->trace);
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    /* Wait only briefly: a child that is stuck in the kernel cannot be killed. */
    outcome->trace.progress = clock_monotonic();
    await_end(child, &signals, MOST_GRACE, &outcome->trace);
    int ending = 0;
    waitpid(child, &ending, WNOHANG);
    return judge(outcome, waited, ending);
}
