/* A plugin of every kind that keeps its contracts, but for the one fault that its setting names. */
#ifndef TESTS_BROKEN_H
#define TESTS_BROKEN_H

#include "support/base/text.h"

#include <orlop/service.h>
#include <signal.h>
#include <sys/resource.h>

extern const struct orlop_volume_ops broken_volume_ops;

static inline bool has_fault(const struct orlop_call *call, const char *fault)
{
    return text_equal(call->host->setting_text(call->context, "fault"), fault);
}

/* Not by a bad pointer, which a sanitizer would report instead. */
static inline void crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(SIGSEGV, SIG_DFL);
    /* The agent's workers block every signal. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(SIGSEGV);
}

#endif
