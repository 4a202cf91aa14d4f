/* What a plugin file declares. None of its slots is called. */
#include "child.h"
#include "plugin/additions.h"
#include "vendor.h"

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

static void print_features(const char *title, const struct feature *features, bool present)
{
    AUTO_BUFFER struct buffer names = {0};
    for (; features->name; features++) {
        if (features->present == present)
            buffer_join(&names, ", ", features->name);
    }
    if (names.length)
        printf("  %-11s %s\n", title, names.text);
}

static void print_slots(const char *title, const struct feature *slots)
{
    printf("%s\n", title);
    print_features("has", slots, true);
    print_features("lacks", slots, false);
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

static void print_settings(const char *title, const struct orlop_setting *setting)
{
    if (setting->name)
        printf("%s\n", title);
    for (; setting->name; setting++) {
        bool secret = setting->flags & ORLOP_SETTING_SECRET;
        printf("  %s (%s%s%s", setting->name, type_name(setting->type),
               setting->flags & ORLOP_SETTING_REQUIRED ? ", required" : "",
               secret ? ", secret" : "");
        if (setting->default_value && !secret)
            printf(", default \"%s\"", setting->default_value);
        printf(")%s%s\n", setting->help ? ": " : "", text_or(setting->help, ""));
    }
}

static void print_volume(const struct orlop_volume_ops *ops)
{
    print_slots("Volume interface:",
                FEATURES(SLOT(claims), SLOT(create), SLOT(destroy), SLOT(attach), SLOT(detach),
                         SLOT(expand), SLOT(list), SLOT(capacity), SLOT(adopt), SLOT(rescan),
                         SLOT(usage), SLOT(stage), SLOT(unstage), SLOT(grow), SLOT(relabel),
                         SLOT(health), SLOT(snapshot_cut), SLOT(snapshot_finish),
                         SLOT(snapshot_find), SLOT(snapshot_list), SLOT(snapshot_destroy),
                         SLOT(restore), SLOT(revert), SLOT(spaces)));
    printf("  %-11s %s\n", "hands over",
           ops->form == ORLOP_FORM_DEVICE ? "devices" : "directories");
}

static void print_filesystem(const struct orlop_filesystem_ops *ops)
{
    print_slots("Filesystem interface:",
                FEATURES(SLOT(claims), SLOT(plan), SLOT(format), SLOT(check), SLOT(needs_resize),
                         SLOT(resize), SLOT(usage), SLOT(health), SLOT(separate),
                         SLOT(growth_obstacle)));
    printf("  %-11s %s\n", "grows",
           ops->flags & ORLOP_FILESYSTEM_GROWS_OFFLINE ? "unmounted too" : "only while mounted");
}

static void print_stats(const struct orlop_stats_ops *ops)
{
    print_slots("Stats interface:", FEATURES(SLOT(collect)));
    print_features("subjects",
                   FEATURES({"node", ops->subjects & ORLOP_SUBJECT_NODE},
                            {"pod", ops->subjects & ORLOP_SUBJECT_POD},
                            {"container", ops->subjects & ORLOP_SUBJECT_CONTAINER},
                            {"volume", ops->subjects & ORLOP_SUBJECT_VOLUME},
                            {"inventory", ops->subjects & ORLOP_SUBJECT_INVENTORY},
                            {"runtime", ops->subjects & ORLOP_SUBJECT_RUNTIME},
                            {"files", ops->subjects & ORLOP_SUBJECT_FILES}),
                   true);
}

static void print_schedule(const struct orlop_schedule_ops *ops)
{
    print_slots("Schedule interface:", FEATURES(SLOT(claims), SLOT(next)));
}

static void print_service(const struct orlop_service_ops *ops)
{
    print_slots("Service interface:", FEATURES(SLOT(open), SLOT(close)));
    for (const struct orlop_kind *const *kind = ops->kinds; kind && *kind; kind++)
        printf("  %-11s %s of %s\n", "kind", (*kind)->name, (*kind)->api_version);
    for (const struct orlop_command *const *command = ops->commands; command && *command; command++)
        printf("  %-11s %s\n", "command", (*command)->name);
}

static void print_life_cycle(const struct orlop_plugin *ops)
{
    print_slots("Life cycle:",
                FEATURES(SLOT(create), SLOT(start), SLOT(stop), SLOT(destroy), SLOT(doctor)));
}

static orlop_status describe(const void *file, struct outcome *outcome)
{
    struct plugin *plugin = NULL;
    orlop_status status = plugin_load(file, &plugin, &outcome->error);
    if (status != ORLOP_OK)
        return status;
    struct additions additions;
    additions_init(&additions);
    status = additions_take(&additions, plugin, &outcome->error);
    if (status != ORLOP_OK) {
        plugin_free(plugin);
        return status;
    }
    const struct orlop_plugin *about = &plugin->about;
    printf("Name:         %s\n", about->name);
    printf("Summary:      %s\n", text_or(about->summary, "<none>"));
    printf("Version:      %s\n", text_or(about->version, "<none>"));
    printf("ABI:          %u, from level %u\n", about->abi, MAX(about->oldest_level, 1));
    printf("Threads:      %s\n",
           about->threads < ORLOP_THREADS_CONCURRENT ? "serial" : "concurrent");
    print_life_cycle(about);
    if (about->volume)
        print_volume(about->volume);
    if (about->filesystem)
        print_filesystem(about->filesystem);
    if (about->stats)
        print_stats(about->stats);
    if (about->schedule)
        print_schedule(about->schedule);
    if (about->service)
        print_service(about->service);
    if (about->store)
        printf("Store interface: private to orlop %s\n", about->store->release);
    print_settings("Settings:", plugin->settings);
    print_settings("Class parameters:", plugin->parameters);
    print_settings("Class parameters for any pool:", plugin->service_parameters);
    print_settings("Claim annotations:", plugin->annotations);
    plugin_free(plugin);
    return fflush(stdout) == 0 ? ORLOP_OK
                               : fail(&outcome->error, ORLOP_FINAL, "cannot write the output: %m");
}

int vendor_print(child_fn *print, const char *file)
{
    CLEANUP(outcome_free) struct outcome *outcome = outcome_new();
    if (!outcome)
        return complain(EXIT_FAILURE, "out of memory");
    return child_run(print, file, CONTRACT_CALL_TIMEOUT, outcome) == ORLOP_OK
               ? EXIT_SUCCESS
               : complain(EXIT_FAILURE, "%s", outcome->error.text);
}

int vendor_info(const char *file)
{
    return vendor_print(describe, file);
}
