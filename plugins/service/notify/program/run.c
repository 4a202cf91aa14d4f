/* Giving the message to the user's program. */
#include "sender.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define QUOTED_BYTES 256

/* Returns an errno value. */
static int start(char *const *arguments, int errors_fd, pid_t *child)
{
    /* Only the agent may speak to systemd in its name. */
    unsetenv("NOTIFY_SOCKET");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, MESSAGE_FD, STDIN_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, errors_fd, STDERR_FILENO);
    if (!error)
        error = posix_spawn(child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Keeps the start of what it prints, as one line. */
static void read_errors(int fd, struct buffer *errors)
{
    char bytes[4096];
    ssize_t count = read(fd, bytes, sizeof(bytes));
    for (ssize_t i = 0; i < count && errors->length < QUOTED_BYTES; i++)
        buffer_append(errors, iscntrl((unsigned char)bytes[i]) ? " " : &bytes[i], 1);
}

/* Returns its status. What it leaves running may keep `errors_fd` open, so that is not awaited. */
static int follow(pid_t child, int errors_fd, struct buffer *errors)
{
    AUTO_CLOSE int child_fd = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd fds[] = {{errors_fd, POLLIN, 0}, {child_fd, POLLIN, 0}, {ANSWER_FD, 0, 0}};
    while (child_fd >= 0 && !fds[1].revents && poll(fds, ARRAY_SIZE(fds), -1) > 0) {
        end_if_unwanted();
        if (fds[0].revents)
            read_errors(errors_fd, errors);
    }
    int status = -1;
    waitpid(child, &status, 0);
    while (errors->length > 0 && errors->text[errors->length - 1] == ' ')
        errors->text[--errors->length] = '\0';
    return status;
}

bool run_program(char *const *arguments, struct buffer *problem)
{
    int ends[2] = {-1, -1};
    pid_t child = 0;
    errno = pipe2(ends, O_CLOEXEC) < 0 ? errno : start(arguments, ends[1], &child);
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE UNUSED int write_end = ends[1];
    if (errno) {
        buffer_printf(problem, "cannot run %s: %m", arguments[0]);
        return false;
    }
    AUTO_BUFFER struct buffer errors = {0};
    int status = follow(child, read_end, &errors);
    if (WIFSIGNALED(status))
        buffer_printf(problem, "%s was ended by signal %d", arguments[0], WTERMSIG(status));
    else if (status != 0)
        buffer_printf(problem, "%s failed with exit code %d%s%s", arguments[0], WEXITSTATUS(status),
                      errors.length ? ": " : "", buffer_text(&errors));
    return status == 0;
}
