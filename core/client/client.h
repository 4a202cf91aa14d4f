/* The core's side of a client, and the functions of the API's table. */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include "agent/agent.h"

enum hook_type {
    HOOK_OBJECTS,
    HOOK_VOLUMES,
    HOOK_METRICS,
    HOOK_DOCTOR
};

/* A callback that a client has registered. */
struct hook {
    enum hook_type type;
    union {
        orlop_change_fn *changed;
        orlop_volume_fn *volume_changed;
        orlop_metrics_fn *collect;
        orlop_doctor_fn *examine;
    };
    void *data;
    /* Of a watch with a filter. */
    orlop_filter_fn *keep;
    struct watcher *watcher;
    struct node_observer observer;
    TAILQ_ENTRY(hook) link;
};

struct client {
    struct orlop_client public;
    struct orlop_agent *agent;
    const struct context *context;
    /* An embedder has no instance, and so a context of its own. */
    struct context own_context;
    /* The instance whose store or service is open, or NULL. */
    struct instance *opened;
    struct error error;
    char *unready;
    /* What the last call returned for the client to read, and what that borrows from. */
    void *lent;
    json_t *lent_from;
    /* The last result of claim_progress. */
    char *progress;
    LIST_HEAD(, orlop_timer) timers;
    LIST_HEAD(, orlop_io) ios;
    TAILQ_HEAD(, hook) hooks;
};

struct client *client_for_instance(struct orlop_agent *agent, struct instance *instance);
struct client *client_for_embedder(struct orlop_agent *agent, const char *name);
/* Stops its timers and descriptors. */
void client_silence(struct client *client);
void client_free(void *data);

static inline struct client *client_of(const struct orlop_client *client)
{
    return CONTAINER_OF(client, struct client, public);
}

/* Fails unless the agent is running and has the part that a request needs. */
orlop_status client_check(struct client *client, const void *part);
/* Adds a copy of the hook; NULL if memory ran out. */
struct hook *client_add_hook(struct client *client, const struct hook *hook);

/* Carries a client's callback through an internal one. */
struct callback {
    orlop_done_fn *done;
    void *data;
};
/* NULL, with the client's error set, if memory ran out. */
struct callback *callback_new(struct client *client, orlop_done_fn *done, void *data);
/* Calls and frees it. The reply's size is filled in. */
void callback_finish(struct callback *callback, struct orlop_reply reply);
/* Frees it if the request failed at once, and returns the status. */
orlop_status callback_started(struct callback *callback, orlop_status status);

/* Declares a function with the type of its slot. */
#define API_SLOT(name) __typeof__(*((struct orlop_api *)NULL)->name) api_##name

API_SLOT(object_watch);
API_SLOT(object_watch_some);
API_SLOT(object_get);
API_SLOT(object_request);
API_SLOT(event);
API_SLOT(event_watch);
API_SLOT(add_validator);
API_SLOT(add_explainer);
API_SLOT(add_source);
API_SLOT(add_origin);
API_SLOT(add_recovery);

API_SLOT(volume_create);
API_SLOT(volume_grow);
API_SLOT(volume_destroy);
API_SLOT(volume_list);
API_SLOT(volume_watch);
API_SLOT(volume_room);
API_SLOT(consumer_mount);
API_SLOT(consumer_release);
API_SLOT(consumer_list);
API_SLOT(volume_copy);
API_SLOT(volume_suspend);
API_SLOT(volume_resume);
API_SLOT(volume_revert);
API_SLOT(volume_create_for);
API_SLOT(volume_hand_over);
API_SLOT(pool_reach);
API_SLOT(volume_context);
API_SLOT(volume_control);
API_SLOT(volume_admit);
API_SLOT(volume_secrets);
API_SLOT(snapshot_place);

API_SLOT(snapshot_create);
API_SLOT(snapshot_destroy);
API_SLOT(snapshot_list);

API_SLOT(timer_new);
API_SLOT(timer_set);
API_SLOT(timer_free);
API_SLOT(io_new);
API_SLOT(io_set);
API_SLOT(io_free);
API_SLOT(task);

#endif
