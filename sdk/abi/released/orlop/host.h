/* What the core does for a plugin. Every function here may be called from any thread, but one
 * `struct orlop_call` belongs to one thread at a time. */
#ifndef ORLOP_HOST_H
#define ORLOP_HOST_H

#include <orlop/base.h>

struct orlop_host;

/* One instance of a plugin, as the core sees it. Valid from `create` until `destroy` returns. */
struct orlop_context {
    uint32_t size;
    uint32_t reserved;
    const struct orlop_host *host;
    const char *name;
    const char *node_name;
    const char *driver_name;
    /* A folder for this instance alone, kept across restarts. It exists once `start` is called. */
    const char *state_dir;
    /* Since level 2: the folder below which the agent mounts volumes, where their data shows. */
    const char *staging_dir;
};

/* One call into a plugin. It holds the error message, and memory that lasts until the core has
 * copied the results. */
struct orlop_call {
    uint32_t size;
    uint32_t reserved;
    const struct orlop_host *host;
    const struct orlop_context *context;
    /* On CLOCK_MONOTONIC. Past it, give up with ORLOP_UNCERTAIN wherever that is safe. */
    int64_t deadline;
};

enum {
    ORLOP_LOG_ERROR = 10,
    ORLOP_LOG_WARNING = 20,
    ORLOP_LOG_INFO = 30,
    ORLOP_LOG_DEBUG = 40
};

enum {
    ORLOP_FINDING_OK = 0,
    ORLOP_FINDING_WARNING = 10,
    ORLOP_FINDING_ERROR = 20
};

enum {
    /* Let it outlast the deadline: ending it would damage data. */
    ORLOP_PROGRAM_UNINTERRUPTIBLE = 1U << 0,
    /* Any exit code is ORLOP_OK; the caller judges `exit_code`. */
    ORLOP_PROGRAM_ANY_EXIT = 1U << 1
};

struct orlop_program {
    uint32_t size;
    uint32_t flags;
    /* Ended by NULL. argv[0] is found as by `find_program`. No shell is involved. */
    const char *const *argv;
    /* Added to a minimal environment in the C locale. */
    const struct orlop_pair *environment;
    /* Standard input, or NULL for none. The place for a secret, since arguments are public. */
    const char *input;
};

struct orlop_program_result {
    uint32_t size;
    int32_t exit_code;
    /* Standard output and error, never NULL after ORLOP_OK. They last as long as the call. */
    const char *output;
    const char *errors;
};

struct orlop_host {
    uint32_t size;
    /* The ORLOP_LEVEL of the running core. */
    uint32_t level;

    /* Formats are printf's, with %m. Do not log an error that you also return. */
    void (*log)(const struct orlop_context *context, int32_t level, const char *format, ...)
        ORLOP_PRINTF(3, 4);

    /* A declared setting as text, or NULL if it is unset and has no default. It lasts as long as
     * the context. */
    const char *(*setting_text)(const struct orlop_context *context, const char *name);
    /* A declared boolean, integer, size or duration; 0 if it is unset and has no default. */
    int64_t (*setting_number)(const struct orlop_context *context, const char *name);

    /* Sets the call's message, which should name the cause and the fix. The arguments may include
     * the present message, to add context to it. Keeps errno. See orlop_fail(). */
    void (*set_error)(struct orlop_call *call, const char *format, ...) ORLOP_PRINTF(2, 3);
    const char *(*error)(const struct orlop_call *call);

    /* Zeroed memory, and formatted text, that last as long as the call. On failure they return
     * NULL and set the call's message. */
    void *(*allocate)(struct orlop_call *call, size_t bytes);
    char *(*format)(struct orlop_call *call, const char *format, ...)ORLOP_PRINTF(2, 3);

    /* Non-zero once the deadline has passed or the agent is stopping. */
    int32_t (*cancelled)(const struct orlop_call *call);

    /* The full path of a program on PATH or in the sbin folders, or NULL. */
    const char *(*find_program)(struct orlop_call *call, const char *name);
    /* Runs a program to its end. `result` may be NULL. ORLOP_FINAL: it is missing or exited with
     * a failure, and the message quotes what it printed. ORLOP_UNCERTAIN: a signal or the deadline
     * ended it. If the agent dies meanwhile the program goes on, and the next agent leaves the
     * volume alone until it has ended: it holds the volume's lock as descriptor 3, which a daemon
     * must therefore close. */
    orlop_status (*run)(struct orlop_call *call, const struct orlop_program *program,
                        struct orlop_program_result *result);

    /* Reads a Kubernetes quantity such as "10Gi", as a class parameter gives it. ORLOP_INVALID if
     * it is none, or is negative. */
    orlop_status (*parse_size)(struct orlop_call *call, const char *text, uint64_t *bytes);

    /* Adds a line to `orlop doctor`. Only within a `doctor` call. `advice` may be NULL. */
    void (*finding)(struct orlop_call *call, int32_t severity, const char *what,
                    const char *advice);

    /* How far a zone's clocks are ahead of UTC at a time since the Unix epoch. `zone` is an IANA
     * name, or NULL for the host's. ORLOP_INVALID if there is no such zone. */
    orlop_status (*zone_offset)(struct orlop_call *call, const char *zone, int64_t time,
                                int64_t *offset);

    /* Since level 2. Tells how far a long call has got, in any unit, for `orlop describe`. */
    void (*progress)(struct orlop_call *call, uint64_t done, uint64_t total);
    /* Since level 2. The call's secrets, for a slot whose arguments have none; or NULL. They last
     * as long as the call. See ORLOP_POOL_SECRETS. */
    const struct orlop_pair *(*secrets)(struct orlop_call *call);
};

/* return orlop_fail(call, ORLOP_FINAL, "cannot open %s: %m", path); */
#define orlop_fail(call, status, ...)                                                              \
    ((call)->host->set_error((call), __VA_ARGS__), (orlop_status)(status))

#define orlop_format(call, ...) ((call)->host->format((call), __VA_ARGS__))

#define orlop_log(context, level, ...) ((context)->host->log((context), (level), __VA_ARGS__))

#endif
