#include "base/process.h"

#include "support/base/file.h"
#include "support/time/clock.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MOST_OUTPUT (64 * MIB)
#define MOST_VARIABLES 64
#define QUOTED_BYTES 600
#define LOCK_FD 3

/* The sbin folders are missing from many a PATH, and that is where storage tools live. */
static char *search_path(void)
{
    return text_format("%s:/usr/local/sbin:/usr/sbin:/sbin",
                       text_or(getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"));
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *process_find(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? strdup(name) : NULL;
    AUTO_FREE char *folders = search_path();
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s", folder, name);
        if (path && *folder == '/' && is_program(path))
            return TAKE(path);
    }
    return NULL;
}

struct environment {
    char *variables[MOST_VARIABLES + 1];
    size_t count;
};

static void environment_clear(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->variables[i]);
}

static bool environment_add(struct environment *environment, const char *name, const char *value)
{
    if (!value || environment->count == MOST_VARIABLES)
        return !value;
    return (environment->variables[environment->count++] = text_format("%s=%s", name, value));
}

/* Of two variables with one name the first counts, so the caller's come first. */
static bool environment_fill(struct environment *environment, const struct orlop_pair *extra)
{
    for (const struct orlop_pair *pair = extra; pair && pair->key; pair++) {
        if (!environment_add(environment, pair->key, pair->value))
            return false;
    }
    AUTO_FREE char *path = search_path();
    const struct orlop_pair basics[] = {
        {"PATH", path}, {"LC_ALL", "C"}, {"HOME", getenv("HOME")}, {"TMPDIR", getenv("TMPDIR")}};
    for (size_t i = 0; i < ARRAY_SIZE(basics); i++) {
        if (!orlop_pair_get(extra, basics[i].key) &&
            !environment_add(environment, basics[i].key, basics[i].value))
            return false;
    }
    return true;
}

/* All that starting a program needs, made ready beforehand: after a fork, nothing may allocate. */
struct launch {
    const char *path;
    char *const *argv;
    struct environment environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    /* Standard input, output and error, and the lock or -1. */
    int fds[LOCK_FD + 1];
};

/* How a program ended, or with `error` why it did not start. */
struct ending {
    int error;
    int status;
};

static void launch_clear(struct launch *launch)
{
    posix_spawnattr_destroy(&launch->attributes);
    posix_spawn_file_actions_destroy(&launch->actions);
    environment_clear(&launch->environment);
}

/* Returns 0 or an errno. Its own session keeps the terminal's signals from the program. */
static int launch_prepare(struct launch *launch, const struct orlop_program *program, bool direct)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&launch->actions);
    posix_spawnattr_init(&launch->attributes);
    posix_spawnattr_setsigmask(&launch->attributes, &none);
    posix_spawnattr_setsigdefault(&launch->attributes, &all);
    int result = posix_spawnattr_setflags(&launch->attributes,
                                          (short)((direct ? POSIX_SPAWN_SETSID : 0) |
                                                  POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
    for (int fd = 0; direct && fd <= LOCK_FD && launch->fds[fd] >= 0 && result == 0; fd++)
        result = posix_spawn_file_actions_adddup2(&launch->actions, launch->fds[fd], fd);
    launch->argv = (char *const *)(uintptr_t)program->argv;
    return environment_fill(&launch->environment, program->environment) ? result : E2BIG;
}

static int launch_start(const struct launch *launch, pid_t *pid)
{
    return posix_spawn(pid, launch->path, &launch->actions, &launch->attributes, launch->argv,
                       launch->environment.variables);
}

/* An embedding program that reaps every child would take the exit status from us. So the program is
 * started by this intermediate process, which leaves the status in shared memory. */
static _Noreturn void go_between(const struct launch *launch, struct ending *ending)
{
    setsid();
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    int count = 0;
    int copies[LOCK_FD + 1];
    for (; count <= LOCK_FD && launch->fds[count] >= 0; count++)
        copies[count] = fcntl(launch->fds[count], F_DUPFD, LOCK_FD + 1);
    for (int fd = 0; fd < count; fd++)
        dup2(copies[fd], fd);
    closefrom(count);
    pid_t pid = 0;
    int error = launch_start(launch, &pid);
    if (error == 0 && TEMP_FAILURE_RETRY(waitpid(pid, &ending->status, 0)) < 0)
        error = errno;
    ending->error = error;
    _exit(0);
}

static bool ends_by(pid_t pid, int64_t deadline)
{
    AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int64_t wait = MAX(deadline - clock_monotonic(), 0) / ORLOP_MILLISECOND;
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return fd < 0 || TEMP_FAILURE_RETRY(poll(&watch, 1, (int)MIN(wait, INT_MAX))) != 0;
}

/* `late` says whether the deadline ended it. */
static struct ending run_to_end(const struct launch *launch, bool direct, int64_t deadline,
                                bool *late)
{
    struct ending *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return (struct ending){.error = errno};
    /* Preset to "killed", in case the go-between is killed before it writes the real status. */
    *shared = (struct ending){.status = SIGKILL};
    pid_t pid = -1;
    if (direct)
        shared->error = launch_start(launch, &pid);
    else if ((pid = fork()) == 0)
        go_between(launch, shared);
    else if (pid < 0)
        shared->error = errno;

    if (pid > 0) {
        *late = deadline < INT64_MAX && !ends_by(pid, deadline);
        if (*late)
            kill(-pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, direct ? &shared->status : NULL, 0));
    }
    struct ending ending = *shared;
    munmap(shared, sizeof(*shared));
    return ending;
}

static char *read_back(int fd)
{
    return lseek(fd, 0, SEEK_SET) == 0 ? file_read_fd(fd, MOST_OUTPUT, NULL) : NULL;
}

/* Quotes what a failed program printed, without any usage text. Long output loses its middle, since
 * the cause is at its start or its end. */
static orlop_status quote_failure(const char *name, const struct process_result *result,
                                  struct error *error)
{
    const char *text = text_or(result->errors, result->output);
    const char *usage = strcasestr(text, "\nusage:");
    size_t length = usage ? (size_t)(usage - text) : strlen(text);
    while (length > 0 && strchr(" \n", text[length - 1]))
        length--;
    size_t head = length > QUOTED_BYTES ? QUOTED_BYTES / 3 : length;
    size_t tail = MIN(length, QUOTED_BYTES) - head;
    error_set(error, "%s failed with exit code %d: %.*s%s%.*s", name, result->exit_code, (int)head,
              text, tail ? " ... " : "", (int)tail, text + length - tail);
    for (char *at = error->text; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    return ORLOP_FINAL;
}

orlop_status process_run(const struct orlop_program *program, const struct process_terms *terms,
                         struct process_result *result, struct error *error)
{
    const char *name = program->argv[0];
    AUTO_FREE char *path = process_find(name);
    if (!path)
        return fail(error, ORLOP_FINAL, "%s is not installed, or is not on the agent's PATH", name);

    /* Not pipes: if the agent died, SIGPIPE would end the program in the middle of its work. */
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    const char *text = text_or(program->input, "");
    if (input < 0 || output < 0 || errors < 0 || !file_write_all(input, text, strlen(text)) ||
        lseek(input, 0, SEEK_SET) < 0)
        return fail(error, ORLOP_TRANSIENT, "cannot prepare to run %s: %m", name);

    CLEANUP(launch_clear)
    struct launch launch = {.path = path, .fds = {input, output, errors, terms->lock_fd}};
    struct ending ending = {.error = launch_prepare(&launch, program, terms->direct)};
    bool late = false;
    if (ending.error == 0)
        ending = run_to_end(
            &launch, terms->direct,
            program->flags & ORLOP_PROGRAM_UNINTERRUPTIBLE ? INT64_MAX : terms->deadline, &late);
    errno = ending.error;
    if (errno)
        return fail(error, ORLOP_FINAL, "cannot run %s: %m", path);
    int status = ending.status;
    if (WIFSIGNALED(status) && late)
        return fail(error, ORLOP_UNCERTAIN, "%s outlasted call_timeout, and was ended", name);
    if (WIFSIGNALED(status))
        return fail(error, ORLOP_UNCERTAIN, "%s was ended by signal %d", name, WTERMSIG(status));

    *result = (struct process_result){WEXITSTATUS(status), read_back(output), read_back(errors)};
    if (!result->output || !result->errors)
        return fail(error, ORLOP_UNCERTAIN, "cannot read what %s printed: %m", name);
    if (result->exit_code != 0 && !(program->flags & ORLOP_PROGRAM_ANY_EXIT))
        return quote_failure(name, result, error);
    return ORLOP_OK;
}
