/* One configured instance of a plugin, and the one way to call into it. */
#ifndef PLUGIN_INSTANCE_H
#define PLUGIN_INSTANCE_H

#include "config/config.h"
#include "plugin/call.h"
#include "plugin/loader.h"

enum instance_state {
    INSTANCE_DISABLED,
    INSTANCE_FAILED,
    INSTANCE_CREATED,
    INSTANCE_RUNNING
};

/* Once the agent has started, nothing here changes, so workers may read it. */
struct instance {
    struct context context;
    /* NULL if it was not loaded. */
    const struct plugin *plugin;
    void *data;
    enum instance_state state;
    /* Whether the configuration names it. */
    bool configured;
    /* Why it is failed or disabled, or NULL. */
    char *message;
    /* Where its volumes can be used. */
    struct orlop_reach reach;
    /* For a shared pool: a hash of its topology, which is the same wherever its volumes are. */
    uint32_t site;
    pthread_mutex_t turn;
};

struct instance *instance_new(struct runtime *runtime, const char *name);
/* Stops and destroys it as need be. Takes NULL. */
void instance_free(struct instance *instance);

/* Checks its settings, and has the plugin create it. */
orlop_status instance_create(struct instance *instance, const struct plugin *plugin,
                             const struct config *config, struct error *error);
orlop_status instance_start(struct instance *instance, struct error *error);
/* Destroys what was created, and keeps the reason. */
void instance_retire(struct instance *instance, enum instance_state state, const char *message);

static inline bool instance_is_enabled(const struct instance *instance)
{
    return instance->state == INSTANCE_CREATED || instance->state == INSTANCE_RUNNING;
}

/* These two take NULL. */
static inline bool pool_is_shared(const struct instance *pool)
{
    return pool && pool->reach.scope != ORLOP_SCOPE_NODE;
}

static inline bool pool_takes_secrets(const struct instance *pool)
{
    return pool && pool->plugin && (pool->plugin->volume.flags & ORLOP_POOL_SECRETS);
}

/* For INSTANCE_CALL. Between the two, no other call enters a serial instance. */
struct orlop_call *instance_enter(struct instance *instance, struct call *call);
orlop_status instance_leave(struct instance *instance, struct call *call, orlop_status status);

/* On a worker: INSTANCE_CALL(instance, call, volume.destroy, &volume) */
#define INSTANCE_CALL(instance, call, slot, ...)                                                   \
    instance_leave((instance), (call),                                                             \
                   (instance)->plugin->slot((instance)->data, instance_enter((instance), (call)),  \
                                            __VA_ARGS__))

#endif
