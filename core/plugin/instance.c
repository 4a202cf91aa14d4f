#include "plugin/instance.h"

#include "config/settings.h"
#include "support/base/file.h"

static const struct orlop_setting instance_keys[] = {
    {"enabled", ORLOP_SETTING_BOOLEAN, 0, NULL, "whether the instance runs"},
    {"plugin", ORLOP_SETTING_TEXT, 0, NULL, "the plugin, if it is not named like the instance"},
    {0},
};

struct instance *instance_new(struct runtime *runtime, const char *name)
{
    struct instance *instance = calloc(1, sizeof(*instance));
    if (!instance)
        return NULL;
    pthread_mutex_init(&instance->turn, NULL);
    if (context_init(&instance->context, runtime, name))
        return instance;
    instance_free(instance);
    return NULL;
}

void instance_free(struct instance *instance)
{
    if (!instance)
        return;
    instance_retire(instance, INSTANCE_DISABLED, NULL);
    context_clear(&instance->context);
    pthread_mutex_destroy(&instance->turn);
    free(instance);
}

void instance_retire(struct instance *instance, enum instance_state state, const char *message)
{
    if (instance->state == INSTANCE_RUNNING && instance->plugin->about.stop)
        instance->plugin->about.stop(instance->data);
    if (instance_is_enabled(instance) && instance->plugin->about.destroy)
        instance->plugin->about.destroy(instance->data);
    instance->data = NULL;
    instance->state = state;
    text_replace(&instance->message, message);
}

static orlop_status blame(const struct instance *instance, const char *verb, orlop_status status,
                          const char *cause, struct error *error)
{
    return fail(error, status, "%s (%s) %s: %s", instance->context.name,
                text_or(instance->plugin->file, "compiled in"), verb, cause);
}

static orlop_status read_reach(struct instance *instance, struct error *error)
{
    const struct orlop_volume_ops *ops = &instance->plugin->volume;
    struct orlop_reach reach = {.size = sizeof(reach)};
    if (ops->reach)
        ops->reach(instance->data, &reach);
    if (reach.scope != ORLOP_SCOPE_TOPOLOGY && reach.scope != ORLOP_SCOPE_CLUSTER)
        return ORLOP_OK;
    if (reach.scope == ORLOP_SCOPE_CLUSTER)
        reach.topology = NULL;
    else if (!reach.topology || !reach.topology->key)
        return blame(instance, "cannot be used", ORLOP_INVALID, "its topology is empty", error);
    if (ops->form != ORLOP_FORM_DIRECTORY && !ops->stage &&
        !(ops->flags & ORLOP_POOL_REMEMBERS_USE))
        return blame(instance, "cannot be used", ORLOP_INVALID,
                     "without ORLOP_POOL_REMEMBERS_USE no node could tell whether another has "
                     "used a volume",
                     error);
    instance->reach = reach;
    for (const struct orlop_pair *pair = reach.topology; pair && pair->key; pair++)
        instance->site += (uint32_t)(text_hash(pair->key) * 31 ^ text_hash(pair->value));
    return ORLOP_OK;
}

orlop_status instance_create(struct instance *instance, const struct plugin *plugin,
                             const struct config *config, struct error *error)
{
    instance->plugin = plugin;
    instance->context.declared = plugin->settings;
    AUTO_FREE char *prefix = text_format("plugins.%s.", instance->context.name);
    if (!prefix)
        return fail_memory(error);
    orlop_status status = settings_read(config, prefix, plugin->settings, instance_keys,
                                        instance->context.settings, error);
    if (status != ORLOP_OK)
        return status;

    AUTO_CALL struct call call;
    call_init(&call, instance->context.runtime);
    if (plugin->about.create)
        status = call_leave(
            &call, plugin->about.create(call_enter(&call, &instance->context), &instance->data));
    if (status != ORLOP_OK)
        return blame(instance, "cannot be set up", status, call.error.text, error);
    instance->state = INSTANCE_CREATED;
    return read_reach(instance, error);
}

orlop_status instance_start(struct instance *instance, struct error *error)
{
    AUTO_CALL struct call call;
    call_init(&call, instance->context.runtime);
    orlop_status status = ORLOP_OK;
    if (!folder_make(instance->context.state_dir, 0700))
        status = fail(&call.error, ORLOP_FINAL, "cannot make %s: %m", instance->context.state_dir);
    else if (instance->plugin->about.start)
        status = call_leave(&call, instance->plugin->about.start(
                                       instance->data, call_enter(&call, &instance->context)));
    if (status != ORLOP_OK)
        return blame(instance, "failed to start", status, call.error.text, error);
    instance->state = INSTANCE_RUNNING;
    return ORLOP_OK;
}

static bool is_serial(const struct instance *instance)
{
    return instance->plugin->about.threads < ORLOP_THREADS_CONCURRENT;
}

struct orlop_call *instance_enter(struct instance *instance, struct call *call)
{
    if (is_serial(instance))
        pthread_mutex_lock(&instance->turn);
    return call_enter(call, &instance->context);
}

orlop_status instance_leave(struct instance *instance, struct call *call, orlop_status status)
{
    if (is_serial(instance))
        pthread_mutex_unlock(&instance->turn);
    return call_leave(call, status);
}
