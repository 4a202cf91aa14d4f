/* The core's side of a context and of a call, and the host table that plugins reach them by. */
#ifndef PLUGIN_CALL_H
#define PLUGIN_CALL_H

#include "base/runtime.h"
#include "support/base/json.h"

#include <orlop/plugin.h>

struct context {
    struct orlop_context public;
    struct runtime *runtime;
    const struct orlop_setting *declared;
    json_t *settings;
    char *name;
    char *state_dir;
    char *staging_dir;
};

/* False if memory ran out. Clear it either way. */
bool context_init(struct context *context, struct runtime *runtime, const char *name);
void context_clear(struct context *context);

struct call_block;

/* It can carry several plugin calls in turn. */
struct call {
    struct orlop_call public;
    struct runtime *runtime;
    struct error error;
    /* A lock that the programs run for this call inherit, or -1. */
    int lock_fd;
    /* An allocation for the plugin has failed, so its own failure says nothing lasting. */
    bool out_of_memory;
    /* The next plugin call has no deadline. */
    bool unhurried;
    /* If it points to true, a call with no deadline counts as cancelled. May be NULL. */
    const atomic_bool *interrupted;
    /* What the plugin last reported, from 0 to 100; or -1. Any thread may read it. */
    atomic_int percent;
    /* For host->secrets. Borrowed; may be NULL. */
    json_t *secrets;
    /* In a doctor call, the array that findings go to. Borrowed. */
    json_t *findings;
    struct call_block *blocks;
};
#define AUTO_CALL CLEANUP(call_clear)

void call_init(struct call *call, struct runtime *runtime);
void call_clear(struct call *call);
/* Readies the call for code that runs in this context. */
struct orlop_call *call_enter(struct call *call, const struct context *context);
/* Returns a known status, and sees to it that a failure has a message. */
orlop_status call_leave(struct call *call, orlop_status status);

/* Ties memory from malloc() to the call. Takes NULL; on failure frees it and returns NULL. */
void *call_keep(struct call *call, void *memory);

/* Appends one line of `orlop doctor` to an array. */
void finding_add(json_t *findings, const char *source, int32_t severity, const char *what,
                 const char *advice);

/* Copies a sized struct from the other side into a zeroed one of ours. */
void sized_copy(void *target, size_t target_size, const void *source);

#endif
