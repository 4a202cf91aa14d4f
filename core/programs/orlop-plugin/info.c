/* What a plugin file declares. None of its slots is called. */
#include "child.h"
#include "plugin/additions.h"
#include "vendor.h"

#include <ctype.h>

/* A list of them ends with a NULL name. */
struct feature {
    const char *name;
    bool present;
};

#define FEATURES(...) ((const struct feature[]){__VA_ARGS__, {NULL}})
#define SLOT(slot)                                                                                 \
    {                                                                                              \
#slot, ops->slot != NULL                                                                   \
    }

static json_t *names_of(const struct feature *features, bool present)
{
    json_t *names = json_array();
    for (; features->name; features++) {
        if (features->present == present)
            json_array_append_new(names, json_string(features->name));
    }
    return names;
}

/* Returns the new interface, to which facts can be added. */
static json_t *add_interface(json_t *interfaces, const char *name, const struct feature *slots)
{
    json_object_set_new(
        interfaces, name,
        json_pack("{s:o, s:o}", "has", names_of(slots, true), "lacks", names_of(slots, false)));
    return json_object_get(interfaces, name);
}

static const char *type_name(uint32_t type)
{
    switch (type) {
    case ORLOP_SETTING_BOOLEAN:
        return "boolean";
    case ORLOP_SETTING_INTEGER:
        return "integer";
    case ORLOP_SETTING_SIZE:
        return "size";
    case ORLOP_SETTING_DURATION:
        return "duration";
    case ORLOP_SETTING_PATH:
        return "path";
    default:
        return "text";
    }
}

static json_t *describe_settings(const struct orlop_setting *setting)
{
    json_t *list = json_array();
    for (; setting->name; setting++) {
        bool secret = setting->flags & ORLOP_SETTING_SECRET;
        json_array_append_new(
            list, json_pack("{s:o, s:s, s:b, s:b, s:o, s:o}", "name", json_from_text(setting->name),
                            "type", type_name(setting->type), "required",
                            (setting->flags & ORLOP_SETTING_REQUIRED) != 0, "secret", secret,
                            "default", json_from_text(secret ? NULL : setting->default_value),
                            "help", json_from_text(setting->help)));
    }
    return list;
}

static void add_volume(json_t *interfaces, const struct orlop_volume_ops *ops)
{
    json_t *added = add_interface(
        interfaces, "volume",
        FEATURES(SLOT(claims), SLOT(create), SLOT(destroy), SLOT(attach), SLOT(detach),
                 SLOT(expand), SLOT(list), SLOT(capacity), SLOT(adopt), SLOT(rescan), SLOT(usage),
                 SLOT(stage), SLOT(unstage), SLOT(grow), SLOT(relabel), SLOT(health),
                 SLOT(snapshot_cut), SLOT(snapshot_finish), SLOT(snapshot_find),
                 SLOT(snapshot_list), SLOT(snapshot_destroy), SLOT(restore), SLOT(revert),
                 SLOT(spaces), SLOT(reach), SLOT(publish), SLOT(unpublish), SLOT(fence),
                 SLOT(modify)));
    json_object_set_new(added, "form",
                        json_string(ops->form == ORLOP_FORM_DEVICE ? "devices" : "directories"));
}

static void add_filesystem(json_t *interfaces, const struct orlop_filesystem_ops *ops)
{
    json_t *added = add_interface(interfaces, "filesystem",
                                  FEATURES(SLOT(claims), SLOT(plan), SLOT(format), SLOT(check),
                                           SLOT(needs_resize), SLOT(resize), SLOT(usage),
                                           SLOT(health), SLOT(separate), SLOT(growth_obstacle)));
    json_object_set_new(added, "grows",
                        json_string(ops->flags & ORLOP_FILESYSTEM_GROWS_OFFLINE
                                        ? "unmounted too"
                                        : "only while mounted"));
}

static void add_stats(json_t *interfaces, const struct orlop_stats_ops *ops)
{
    json_object_set_new(add_interface(interfaces, "stats", FEATURES(SLOT(collect))), "subjects",
                        names_of(FEATURES({"node", ops->subjects & ORLOP_SUBJECT_NODE},
                                          {"pod", ops->subjects & ORLOP_SUBJECT_POD},
                                          {"container", ops->subjects & ORLOP_SUBJECT_CONTAINER},
                                          {"volume", ops->subjects & ORLOP_SUBJECT_VOLUME},
                                          {"inventory", ops->subjects & ORLOP_SUBJECT_INVENTORY},
                                          {"runtime", ops->subjects & ORLOP_SUBJECT_RUNTIME},
                                          {"files", ops->subjects & ORLOP_SUBJECT_FILES}),
                                 true));
}

static void add_schedule(json_t *interfaces, const struct orlop_schedule_ops *ops)
{
    add_interface(interfaces, "schedule", FEATURES(SLOT(claims), SLOT(next)));
}

static void add_service(json_t *interfaces, const struct orlop_service_ops *ops)
{
    json_t *added = add_interface(interfaces, "service", FEATURES(SLOT(open), SLOT(close)));
    json_object_set_new(added, "kinds", json_array());
    json_object_set_new(added, "commands", json_array());
    for (const struct orlop_kind *const *kind = ops->kinds; kind && *kind; kind++)
        json_array_append_new(json_at(added, "kinds"),
                              json_sprintf("%s of %s", (*kind)->name, (*kind)->api_version));
    for (const struct orlop_command *const *command = ops->commands; command && *command; command++)
        json_array_append_new(json_at(added, "commands"), json_string((*command)->name));
}

static json_t *describe_interfaces(const struct orlop_plugin *ops)
{
    json_t *interfaces = json_object();
    add_interface(interfaces, "plugin",
                  FEATURES(SLOT(create), SLOT(start), SLOT(stop), SLOT(destroy), SLOT(doctor)));
    if (ops->volume)
        add_volume(interfaces, ops->volume);
    if (ops->filesystem)
        add_filesystem(interfaces, ops->filesystem);
    if (ops->stats)
        add_stats(interfaces, ops->stats);
    if (ops->schedule)
        add_schedule(interfaces, ops->schedule);
    if (ops->service)
        add_service(interfaces, ops->service);
    if (ops->store)
        json_object_set_new(interfaces, "store",
                            json_pack("{s:o}", "release", json_from_text(ops->store->release)));
    return interfaces;
}

static json_t *describe_plugin(const struct plugin *plugin)
{
    const struct orlop_plugin *about = &plugin->about;
    return json_pack(
        "{s:s, s:o, s:o, s:i, s:i, s:s, s:o, s:o, s:o, s:o, s:o}", "name", about->name, "summary",
        json_from_text(about->summary), "version", json_from_text(about->version), "abi",
        (int)about->abi, "oldestLevel", (int)MAX(about->oldest_level, 1), "threads",
        about->threads < ORLOP_THREADS_CONCURRENT ? "serial" : "concurrent", "interfaces",
        describe_interfaces(about), "settings", describe_settings(plugin->settings), "parameters",
        describe_settings(plugin->parameters), "serviceParameters",
        describe_settings(plugin->service_parameters), "annotations",
        describe_settings(plugin->annotations));
}

/* Text, or an array of it. */
static void print_fact(const char *title, json_t *value)
{
    AUTO_BUFFER struct buffer items = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_join(&items, ", ", json_string_value(json_array_get(value, i)));
    const char *text = text_or(json_string_value(value), items.text);
    if (text)
        printf("  %-11s %s\n", title, text);
}

static void print_interface(const char *name, json_t *interface)
{
    static const struct orlop_pair titles[] = {
        {"form", "hands over"}, {"kinds", "kind"}, {"commands", "command"}, {0}};
    if (text_equal(name, "store")) {
        printf("Store interface: private to orlop %s\n", json_text_of(interface, "release"));
        return;
    }
    if (text_equal(name, "plugin"))
        printf("Life cycle:\n");
    else
        printf("%c%s interface:\n", toupper((unsigned char)name[0]), name + 1);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (interface, key, value)
        print_fact(text_or(orlop_pair_get(titles, key), key), value);
}

static void print_settings(const char *title, json_t *settings)
{
    size_t index = 0;
    json_t *setting = NULL;
    json_array_foreach (settings, index, setting) {
        const char *help = json_text_of(setting, "help");
        if (index == 0)
            printf("%s\n", title);
        printf("  %s (%s%s%s", json_text_of(setting, "name"), json_text_of(setting, "type"),
               json_true_at(setting, "required") ? ", required" : "",
               json_true_at(setting, "secret") ? ", secret" : "");
        if (json_text_of(setting, "default"))
            printf(", default \"%s\"", json_text_of(setting, "default"));
        printf(")%s%s\n", help ? ": " : "", text_or(help, ""));
    }
}

static void print_plugin(json_t *plugin)
{
    printf("Name:         %s\n", json_text_of(plugin, "name"));
    printf("Summary:      %s\n", text_or(json_text_of(plugin, "summary"), "<none>"));
    printf("Version:      %s\n", text_or(json_text_of(plugin, "version"), "<none>"));
    printf("ABI:          %d, from level %d\n", (int)json_integer_at(plugin, "abi", 0),
           (int)json_integer_at(plugin, "oldestLevel", 0));
    printf("Threads:      %s\n", json_text_of(plugin, "threads"));
    const char *name = NULL;
    json_t *interface = NULL;
    json_object_foreach (json_at(plugin, "interfaces"), name, interface)
        print_interface(name, interface);
    print_settings("Settings:", json_at(plugin, "settings"));
    print_settings("Class parameters:", json_at(plugin, "parameters"));
    print_settings("Class parameters for any pool:", json_at(plugin, "serviceParameters"));
    print_settings("Claim annotations:", json_at(plugin, "annotations"));
}

struct info_request {
    const char *file;
    bool as_json;
};

static orlop_status describe(const void *data, struct outcome *outcome)
{
    const struct info_request *request = data;
    struct plugin *plugin = NULL;
    orlop_status status = plugin_load(request->file, &plugin, &outcome->error);
    if (status != ORLOP_OK)
        return status;
    struct additions additions;
    additions_init(&additions);
    status = additions_take(&additions, plugin, &outcome->error);
    if (status != ORLOP_OK) {
        plugin_free(plugin);
        return status;
    }
    json_auto_t *description = describe_plugin(plugin);
    plugin_free(plugin);
    if (!description)
        return fail_memory(&outcome->error);
    if (request->as_json)
        vendor_print_json(description);
    else
        print_plugin(description);
    return fflush(stdout) == 0 ? ORLOP_OK
                               : fail(&outcome->error, ORLOP_FINAL, "cannot write the output: %m");
}

int vendor_print(child_fn *print, const void *data)
{
    CLEANUP(outcome_free) struct outcome *outcome = outcome_new();
    if (!outcome)
        return complain(EXIT_FAILURE, "out of memory");
    return child_run(print, data, CONTRACT_CALL_TIMEOUT, outcome) == ORLOP_OK
               ? EXIT_SUCCESS
               : complain(EXIT_FAILURE, "%s", outcome->error.text);
}

int vendor_info(const char *file, bool as_json)
{
    return vendor_print(describe, &(struct info_request){file, as_json});
}
