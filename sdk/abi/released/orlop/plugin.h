/* What every plugin declares: its name, settings, life cycle and interfaces.
 *
 *     ORLOP_PLUGIN(.name = "example", .summary = "volumes on an example array",
 *                  .volume = &example_volume_ops);
 *
 * The core may make several instances of one plugin, so keep all state in the instance. A plugin
 * file is never unloaded.
 */
#ifndef ORLOP_PLUGIN_H
#define ORLOP_PLUGIN_H

#include <orlop/host.h>

enum {
    ORLOP_SETTING_TEXT = 0,
    /* As text it is "true" or "false". */
    ORLOP_SETTING_BOOLEAN = 10,
    ORLOP_SETTING_INTEGER = 20,
    /* A quantity such as "10Gi". */
    ORLOP_SETTING_SIZE = 30,
    /* Such as "250ms" or "1h30m". */
    ORLOP_SETTING_DURATION = 40,
    /* An absolute path. */
    ORLOP_SETTING_PATH = 50
};

enum {
    ORLOP_SETTING_REQUIRED = 1U << 0,
    /* Its value is never shown. For settings only: a class is public. */
    ORLOP_SETTING_SECRET = 1U << 1,
    /* Since level 2, for a service's parameter or annotation: it gives the largest size that the
     * volume will have, for which a new filesystem is laid out. */
    ORLOP_SETTING_LARGEST_SIZE = 1U << 2,
    /* Since level 2, for an annotation: the service writes it, so it is never suggested. */
    ORLOP_SETTING_INTERNAL = 1U << 3
};

/* A setting, a class parameter or an annotation. A list of them ends with a NULL name. The core
 * refuses names that are not declared, and values of the wrong type. */
struct orlop_setting {
    const char *name;
    uint32_t type;
    uint32_t flags;
    /* Written as a user would write it, or NULL. */
    const char *default_value;
    const char *help;
};

enum {
    /* One worker call at a time on an instance. A hung call then holds up all its volumes. What
     * runs on the loop, and a service's tasks, still run beside it. */
    ORLOP_THREADS_SERIAL = 0,
    /* Calls run at the same time, but never two that change one volume. */
    ORLOP_THREADS_CONCURRENT = 100
};

enum {
    /* With a shared store it stays off unless the configuration names it. */
    ORLOP_PLUGIN_STANDALONE = 1U << 0
};

struct orlop_volume_ops;
struct orlop_filesystem_ops;
struct orlop_stats_ops;
struct orlop_schedule_ops;
struct orlop_service_ops;
struct orlop_store_ops;

struct orlop_plugin {
    /* These three are filled in by ORLOP_PLUGIN(). */
    uint32_t size;
    uint32_t abi;
    uint32_t setting_size;
    /* The oldest ORLOP_LEVEL that the plugin works with; 0 for any. */
    uint32_t oldest_level;

    /* Required. Lower-case letters, digits, '-' and '_'; the file is NAME.so. */
    const char *name;
    const char *summary;
    const char *version;
    uint32_t threads;
    uint32_t flags;
    const struct orlop_setting *settings;

    /* Optional. Reads settings and allocates. It also runs for --check-config, and beside the
     * running instance at a reload, so it must change nothing and start no thread. Without it, the
     * instance pointer is NULL.
     *   Thread:  the loop.
     *   Memory:  the instance is the plugin's. If it fails, it frees what it made.
     *   Returns: ORLOP_INVALID for a bad setting.
     *   Again:   makes another instance, which shares nothing with the first. */
    orlop_status (*create)(struct orlop_call *call, void **instance);

    /* Optional. Acquires what the instance needs.
     *   Thread:  the loop.
     *   Memory:  if it fails, it releases what it acquired; `destroy` follows.
     *   Returns: after any failure the instance is reported, and left out until the agent
     *            restarts.
     *   Again:   never on one instance. The next run finds what this one left, after a crash
     *            too. */
    orlop_status (*start)(void *instance, struct orlop_call *call);

    /* Optional. Follows a successful `start`. Joins the instance's threads. Leaves volumes as they
     * are.
     *   Thread:  the loop, once no other call is running.
     *   Memory:  releases what `start` acquired.
     *   Returns: nothing.
     *   Again:   never on one instance; and after a crash, or while a call hangs, not at all. */
    void (*stop)(void *instance);

    /* Optional. Follows a successful `create`.
     *   Thread:  the loop, once no other call is running.
     *   Memory:  frees the instance.
     *   Returns: nothing.
     *   Again:   never on one instance. */
    void (*destroy)(void *instance);

    /* Optional. Looks for what would keep the plugin from working.
     *   Thread:  a worker, beside other calls.
     *   Memory:  host->finding copies its text.
     *   Returns: nothing: it reports through host->finding.
     *   Again:   the state of things then. It changes nothing. */
    void (*doctor)(void *instance, struct orlop_call *call);

    /* At least one. */
    const struct orlop_volume_ops *volume;
    const struct orlop_filesystem_ops *filesystem;
    const struct orlop_stats_ops *stats;
    const struct orlop_schedule_ops *schedule;
    const struct orlop_service_ops *service;
    /* Private to one release of orlop. */
    const struct orlop_store_ops *store;
};

/* The first fields of a descriptor, for a plugin that is compiled into a program. */
#define ORLOP_PLUGIN_HEADER                                                                        \
    .size = sizeof(struct orlop_plugin), .abi = ORLOP_ABI,                                         \
    .setting_size = sizeof(struct orlop_setting)

#ifdef __cplusplus
#define ORLOP_PLUGIN_LINKAGE extern "C"
#else
#define ORLOP_PLUGIN_LINKAGE extern
#endif

/* Defines the one symbol that a plugin file exports. */
#define ORLOP_PLUGIN(...)                                                                          \
    ORLOP_PLUGIN_LINKAGE ORLOP_EXPORT const struct orlop_plugin orlop_plugin_entry;                \
    const struct orlop_plugin orlop_plugin_entry = {ORLOP_PLUGIN_HEADER, __VA_ARGS__}

#endif
