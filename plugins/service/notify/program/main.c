/* orlop-notify: delivers one message. Being a process of its own, it keeps libcurl and the URL out
 * of the agent, and can be ended wherever it hangs. */
#include "sender.h"

#include "support/base/file.h"

#include <poll.h>
#include <signal.h>

void end_if_unwanted(void)
{
    struct pollfd answer = {.fd = ANSWER_FD};
    if (poll(&answer, 1, 0) > 0)
        kill(0, SIGKILL);
}

int main(int argc, char **argv)
{
    bool posts = argc == 3 && text_equal(argv[1], "post");
    bool runs = argc >= 3 && text_equal(argv[1], "run");
    if ((!posts && !runs) || fcntl(ANSWER_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(MESSAGE_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs(SENDER_PROGRAM " is run by orlopd; try \"orlop notify test\"\n", stderr);
        return EXIT_FAILURE;
    }
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (setsid() < 0)
        return EXIT_FAILURE;
    /* The agent's workers block all signals. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    end_if_unwanted();

    AUTO_BUFFER struct buffer problem = {0};
    bool delivered = posts ? post_message(argv[2], &problem) : run_program(argv + 2, &problem);
    const char *answer = delivered ? DELIVERED : buffer_text(&problem);
    return file_write_all(ANSWER_FD, answer, strnlen(answer, MOST_ANSWER_BYTES)) ? EXIT_SUCCESS
                                                                                 : EXIT_FAILURE;
}
