/* What a test prints, on either stream. Check runs each test in a process of its own. */
#ifndef TESTS_CLI_CAPTURE_H
#define TESTS_CLI_CAPTURE_H

#include "programs/orlop/plugins.h"
#include "support/testing.h"

#include <sys/mman.h>

/* Check has an obsolete macro of this name. */
#undef fail

/* Loads the plugins of this build, and keeps the test from any agent that runs on the machine. */
static inline void use_no_agent(void)
{
    setenv("ORLOP_SOCKET", "/nonexistent", 1);
    plugins_load(&(struct client){"/nonexistent"});
}

static inline void capture_begin(void)
{
    fflush(stdout);
    AUTO_CLOSE int fd = memfd_create("output", 0);
    ck_assert(fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0);
}

/* All since the last call. It lasts until the next. */
static inline const char *captured(void)
{
    static char text[8192];
    fflush(stdout);
    ssize_t length = pread(STDOUT_FILENO, text, sizeof(text) - 1, 0);
    ck_assert(length >= 0);
    text[length] = '\0';
    capture_begin();
    return text;
}

static inline void expect_printed(const char *part)
{
    const char *text = captured();
    ck_assert_contains(text, part);
}

#endif
