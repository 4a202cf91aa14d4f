/* One agent and all its parts, for the files that implement the public API. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "base/pollable.h"
#include "claims/claims.h"
#include "stats/collector.h"

struct blocking_queue;
struct client;
struct http;
struct progress_board;

struct orlop_agent {
    struct runtime runtime;
    struct error error;
    struct config config;
    json_t *settings;
    struct registry registry;
    bool checked;
    bool started;

    int lock_fd;
    int stop_fd;
    struct event *stop_event;
    bool stop_asked;
    bool in_loop;
    /* NULL until the first orlop_blocking_new(). */
    struct blocking_queue *blocking;
    struct pollable pollable;

    struct objects *objects;
    struct recorder recorder;
    struct admission admission;
    struct node *node;
    struct claims *claims;
    struct collector collector;
    struct http *http;
    struct progress_board *progress;
    /* For metrics: each pool's last known space, by its name. */
    struct map pools;
    /* struct client, by name. */
    struct map clients;

    orlop_agent_fn *on_ready;
    void *ready_data;
    struct timer *changed;
};

/* Reads the settings and loads the plugins, once. */
orlop_status agent_load(struct orlop_agent *agent);
/* `flags` are libevent's. */
orlop_status agent_run_loop(struct orlop_agent *agent, int flags);
/* For a host that runs the loop: says that a call from outside it may have left work to do. */
void agent_poke(struct orlop_agent *agent);
/* Says that readiness, or some claim's progress, may have changed. */
void agent_changed(void *data);
/* Why the agent is not ready, or NULL. */
const char *agent_unready(const struct orlop_agent *agent);

/* Checks the core's own settings, and hands them to the runtime. */
orlop_status agent_read_settings(struct orlop_agent *agent);
const char *agent_setting(const struct orlop_agent *agent, const char *name);
int64_t agent_setting_number(const struct orlop_agent *agent, const char *name);

#endif
