#include "plugin/registry.h"

#include "plugin/folders.h"

#define SECTION "plugins."

struct loading {
    struct registry *registry;
    const struct config *config;
    const char *folders;
    json_t *files;
};

static void release_instance(void *instance)
{
    instance_free(instance);
}

static void release_plugin(void *plugin)
{
    plugin_free(plugin);
}

void registry_init(struct registry *registry, struct runtime *runtime)
{
    *registry = (struct registry){.runtime = runtime};
    additions_init(&registry->additions);
}

void registry_clear(struct registry *registry)
{
    map_clear(&registry->instances, release_instance);
    map_clear(&registry->plugins, release_plugin);
    registry->store = NULL;
}

static orlop_status keep_plugin(struct registry *registry, struct plugin *plugin,
                                struct error *error)
{
    orlop_status status = ORLOP_OK;
    if (map_get(&registry->plugins, plugin->about.name))
        status = fail(error, ORLOP_EXISTS, "there is a plugin %s already", plugin->about.name);
    else if (!map_put(&registry->plugins, plugin->about.name, plugin))
        status = fail_memory(error);
    else if ((status = additions_take(&registry->additions, plugin, error)) != ORLOP_OK)
        map_remove(&registry->plugins, plugin->about.name);
    if (status != ORLOP_OK)
        plugin_free(plugin);
    return status;
}

orlop_status registry_add(struct registry *registry, const struct orlop_plugin *descriptor,
                          struct error *error)
{
    struct plugin *plugin = NULL;
    orlop_status status = plugin_from_descriptor(descriptor, &plugin, error);
    return status == ORLOP_OK ? keep_plugin(registry, plugin, error) : status;
}

static orlop_status explain_missing(const struct loading *loading, const char *name,
                                    struct error *error)
{
    AUTO_FREE char *package = plugin_folders_package(loading->folders, name);
    if (package)
        return fail(error, ORLOP_NOT_FOUND, "the plugin \"%s\" is missing: install the package %s",
                    name, package);
    struct nearest nearest = {.word = name};
    const char *known = NULL;
    json_t *file = NULL;
    json_object_foreach (loading->files, known, file)
        nearest_offer(&nearest, known);
    error_set(error,
              "there is no plugin \"%s\": install %s.so in a folder of plugin_dirs, or for a "
              "second instance add plugin = \"NAME\"",
              name, name);
    if (nearest.best)
        error_set(error, "%s; or did you mean \"%s\"?", error->text, nearest.best);
    return ORLOP_NOT_FOUND;
}

static orlop_status get_plugin(const struct loading *loading, const char *name,
                               struct plugin **plugin, struct error *error)
{
    *plugin = map_get(&loading->registry->plugins, name);
    if (*plugin)
        return ORLOP_OK;
    const char *file = json_text_of(json_object_get(loading->files, name), "file");
    if (!file)
        return explain_missing(loading, name, error);
    orlop_status status = plugin_load(file, plugin, error);
    if (status != ORLOP_OK)
        return status;
    if (text_equal((*plugin)->about.name, name))
        return keep_plugin(loading->registry, *plugin, error);
    error_set(error, "%s: it is the plugin \"%s\", so the file must be named %s.so", file,
              (*plugin)->about.name, (*plugin)->about.name);
    plugin_free(*plugin);
    return ORLOP_INVALID;
}

/* NULL too for a value of the wrong type, which is reported when the settings are read. */
static const char *configured_value(const struct config *config, const char *name, const char *key,
                                    enum config_type type)
{
    char full[128];
    snprintf(full, sizeof(full), SECTION "%s.%s", name, key);
    const struct config_entry *entry = map_get(&config->entries, full);
    return entry && (entry->type == type || entry->type == CONFIG_UNTYPED) ? entry->value : NULL;
}

static orlop_status set_up(const struct loading *loading, struct instance *instance,
                           const char *origin, struct error *error)
{
    const char *name = instance->context.name;
    const char *plugin_name =
        text_or(configured_value(loading->config, name, "plugin", CONFIG_TEXT), name);
    json_t *file = json_object_get(loading->files, plugin_name);
    if (text_equal(configured_value(loading->config, name, "enabled", CONFIG_BOOLEAN), "false")) {
        bool known = file || map_get(&loading->registry->plugins, plugin_name);
        if (!known && explain_missing(loading, plugin_name, error) != ORLOP_OK)
            log_write(&loading->registry->runtime->log, ORLOP_LOG_WARNING, "plugins", "%s: %s",
                      origin, error->text);
        /* Load it anyway: classes and objects that use its declarations must still work. */
        struct plugin *idle = NULL;
        if (file && plugin_file_declares(json_text_of(file, "file")))
            get_plugin(loading, plugin_name, &idle, error);
        instance_retire(instance, INSTANCE_DISABLED, "the configuration turns it off");
        return ORLOP_OK;
    }
    if (!origin && json_true_at(file, "optional") && !map_get(&loading->registry->plugins, name)) {
        instance_retire(instance, INSTANCE_DISABLED, "optional: configure it to turn it on");
        return ORLOP_OK;
    }
    struct plugin *plugin = NULL;
    orlop_status status = get_plugin(loading, plugin_name, &plugin, error);
    if (status != ORLOP_OK)
        return origin ? fail(error, status, "%s: %s", origin, error->text) : status;
    return instance_create(instance, plugin, loading->config, error);
}

/* `origin` is where the configuration names the instance, or NULL. */
static orlop_status add_instance(const struct loading *loading, const char *name,
                                 const char *origin, struct error *error)
{
    struct registry *registry = loading->registry;
    if (map_get(&registry->instances, name))
        return ORLOP_OK;
    struct instance *instance = instance_new(registry->runtime, name);
    if (!instance || !map_put(&registry->instances, name, instance)) {
        instance_free(instance);
        return fail_memory(error);
    }
    instance->configured = origin;
    orlop_status status = set_up(loading, instance, origin, error);
    if (status != ORLOP_OK)
        instance_retire(instance, INSTANCE_FAILED, error->text);
    return origin ? status : ORLOP_OK;
}

static orlop_status add_configured(const struct loading *loading, const struct config_entry *entry,
                                   struct error *error)
{
    const char *rest = entry->key + strlen(SECTION);
    AUTO_FREE char *name = strndup(rest, strcspn(rest, "."));
    if (!name)
        return fail_memory(error);
    if (!plugin_name_is_valid(name))
        return fail(error, ORLOP_INVALID,
                    "%s: an instance's name is lower-case letters, digits, '-' and '_', not \"%s\"",
                    entry->origin, name);
    if (!strchr(rest, '.') && entry->type != CONFIG_GROUP)
        return fail(error, ORLOP_INVALID, "%s: %s must be a group: set %s.enabled or another key",
                    entry->origin, entry->key, entry->key);
    return add_instance(loading, name, entry->origin, error);
}

static bool is_store(const struct instance *instance)
{
    return instance_is_enabled(instance) && instance->plugin->about.store;
}

static orlop_status choose_store(struct registry *registry, struct error *error)
{
    bool any_configured = false;
    struct instance *instance = NULL;
    map_foreach (&registry->instances, instance)
        any_configured |= is_store(instance) && instance->configured;
    map_foreach (&registry->instances, instance) {
        if (!is_store(instance))
            continue;
        if (any_configured && !instance->configured)
            instance_retire(instance, INSTANCE_DISABLED, "another store is configured");
        else if (!registry->store)
            registry->store = instance;
        else
            return fail(error, ORLOP_INVALID,
                        "%s and %s are both stores: set enabled = false for one of them",
                        registry->store->context.name, instance->context.name);
    }
    map_foreach (&registry->instances, instance) {
        if (registry_store_is_shared(registry) && instance_is_enabled(instance) &&
            !instance->configured && (instance->plugin->about.flags & ORLOP_PLUGIN_STANDALONE))
            instance_retire(instance, INSTANCE_DISABLED, "off by default with a shared store");
    }
    return ORLOP_OK;
}

orlop_status registry_load(struct registry *registry, const struct config *config,
                           const char *folders, struct error *error)
{
    AUTO_FREE char *own_folder = folders ? NULL : plugin_folder_default();
    json_auto_t *files = json_object();
    if (!files || (!folders && !own_folder))
        return fail(error, ORLOP_FINAL, "cannot find the plugin folder: %m; set plugin_dirs");
    const struct loading loading = {registry, config, folders ? folders : own_folder, files};
    orlop_status status = plugin_folders_scan(loading.folders, files, error);
    const struct config_entry *entry = NULL;
    map_foreach (&config->entries, entry) {
        if (status == ORLOP_OK && text_starts(entry->key, SECTION))
            status = add_configured(&loading, entry, error);
    }
    const struct plugin *plugin = NULL;
    map_foreach (&registry->plugins, plugin) {
        if (status == ORLOP_OK && !plugin->file)
            status = add_instance(&loading, plugin->about.name, NULL, error);
    }
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (files, name, file) {
        if (status == ORLOP_OK)
            status = add_instance(&loading, name, NULL, error);
    }
    return status == ORLOP_OK ? choose_store(registry, error) : status;
}

void registry_start(struct registry *registry)
{
    struct instance *instance = NULL;
    map_foreach (&registry->instances, instance) {
        struct error error;
        if (instance->state == INSTANCE_CREATED && instance_start(instance, &error) != ORLOP_OK)
            instance_retire(instance, INSTANCE_FAILED, error.text);
        if (instance->state == INSTANCE_FAILED)
            log_write(&registry->runtime->log, ORLOP_LOG_ERROR, "plugins", "%s",
                      text_or(instance->message, instance->context.name));
    }
}

orlop_status registry_find(const struct registry *registry, const char *name,
                           struct instance **instance, struct error *error)
{
    *instance = map_get(&registry->instances, name);
    if (*instance && instance_is_enabled(*instance))
        return ORLOP_OK;
    return fail(error, ORLOP_TRANSIENT,
                "the plugin instance \"%s\" is not running (%s): mend that and restart orlopd",
                name, *instance ? text_or((*instance)->message, "") : "it is not configured");
}

bool registry_store_is_shared(const struct registry *registry)
{
    return registry->store && (registry->store->plugin->store.properties & ORLOP_STORE_SHARED);
}

static json_t *describe_kinds(const struct orlop_plugin *about)
{
    const struct {
        const void *table;
        const char *name;
    } interfaces[] = {{about->volume, "volume"},   {about->filesystem, "filesystem"},
                      {about->stats, "stats"},     {about->schedule, "schedule"},
                      {about->service, "service"}, {about->store, "store"}};
    json_t *names = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++) {
        if (interfaces[i].table)
            json_array_append_new(names, json_string(interfaces[i].name));
    }
    return names;
}

json_t *registry_command_files(const struct registry *registry)
{
    json_t *files = json_array();
    const struct plugin *plugin = NULL;
    map_foreach (&registry->plugins, plugin) {
        if (plugin->file && plugin_extends_command(plugin))
            json_array_append_new(files, json_string(plugin->file));
    }
    return files;
}

json_t *registry_describe(const struct registry *registry)
{
    static const struct plugin unloaded;
    json_t *items = json_array();
    const struct instance *instance = NULL;
    map_foreach (&registry->instances, instance) {
        const struct plugin *plugin = instance->plugin ? instance->plugin : &unloaded;
        const char *state = instance_is_enabled(instance)        ? "running"
                            : instance->state == INSTANCE_FAILED ? "failed"
                                                                 : "disabled";
        json_array_append_new(items,
                              json_pack("{s:s, s:s, s:o, s:o, s:s?, s:o, s:s, s:s?}", "name",
                                        instance->context.name, "plugin",
                                        text_or(plugin->about.name, instance->context.name),
                                        "version", json_from_text(plugin->about.version), "summary",
                                        json_from_text(plugin->about.summary), "file", plugin->file,
                                        "kinds", describe_kinds(&plugin->about), "state", state,
                                        "message", instance->message));
    }
    return items;
}
