/* All the plugins and instances of one agent. */
#ifndef PLUGIN_REGISTRY_H
#define PLUGIN_REGISTRY_H

#include "plugin/additions.h"
#include "plugin/instance.h"

struct registry {
    struct runtime *runtime;
    /* By name: struct plugin, and struct instance. */
    struct map plugins;
    struct map instances;
    /* The one enabled store, or NULL. */
    struct instance *store;
    /* Of every plugin that was loaded, whether or not it runs. */
    struct additions additions;
};

void registry_init(struct registry *registry, struct runtime *runtime);
void registry_clear(struct registry *registry);
orlop_status registry_add(struct registry *registry, const struct orlop_plugin *descriptor,
                          struct error *error);

/* Creates the configured instances, and one of each other plugin in `folders`, which are joined
 * by ':'; NULL means the folder that belongs to this build. A fault in what the configuration
 * names is an error. Any other only leaves that instance failed. */
orlop_status registry_load(struct registry *registry, const struct config *config,
                           const char *folders, struct error *error);
/* Starts them. One that fails is logged and left out. */
void registry_start(struct registry *registry);

/* The instance, if it can be called; otherwise an error that says why not. */
orlop_status registry_find(const struct registry *registry, const char *name,
                           struct instance **instance, struct error *error);
bool registry_store_is_shared(const struct registry *registry);
/* A new array of the files that add something to the orlop command. */
json_t *registry_command_files(const struct registry *registry);
/* A new array, for `orlop plugin list`. */
json_t *registry_describe(const struct registry *registry);

#endif
