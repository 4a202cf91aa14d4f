/* A store plugin, opened for a test to call. */
#ifndef CONTRACT_STORE_HOST_H
#define CONTRACT_STORE_HOST_H

#include "support/batch/schema.h"

#include <orlop/agent.h>
#include <orlop/plugin.h>
#include <orlop/store.h>

#define HOST_NODE "contract"

/* What the store is opened with. */
extern const struct orlop_kind *const host_kinds[];

struct host {
    const struct orlop_store_ops *ops;
    void *instance;
    /* Why it did not start. */
    char error[1024];

    struct orlop_agent *agent;
    const struct orlop_client *client;
    struct orlop_timer *timer;
    /* What the agent is given in place of the plugin. */
    struct orlop_plugin plugin;
    struct orlop_store_ops shown;
};

/* `file` is relative to the plugins' folder. `settings` are the plugin's, and may be NULL. */
orlop_status host_start(struct host *host, const char *file, const char *state_dir,
                        const struct orlop_pair *settings);
void host_stop(struct host *host);
/* Runs the loop until host_wake(), or for a moment. */
void host_run(struct host *host);
void host_wake(struct host *host);

#endif
