#include "plugin/loader.h"

#include "config/settings.h"
#include "plugin/call.h"

#include <dlfcn.h>
#include <libgen.h>
#include <sys/stat.h>

#define ENTRY_SYMBOL "orlop_plugin_entry"

bool plugin_name_is_valid(const char *name)
{
    return !text_empty(name) && strlen(name) <= 63 && *name >= 'a' && *name <= 'z' &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_")];
}

void plugin_free(struct plugin *plugin)
{
    if (!plugin)
        return;
    free(plugin->file);
    free(plugin->settings);
    free(plugin->parameters);
    free(plugin->service_parameters);
    free(plugin->annotations);
    free(plugin);
}

static orlop_status copy_settings(const struct orlop_setting *given, size_t stride,
                                  struct orlop_setting **copy, struct error *error)
{
    const char *bytes = (const char *)given;
    size_t count = 0;
    while (given && ((const struct orlop_setting *)(const void *)(bytes + count * stride))->name)
        count++;
    *copy = calloc(count + 1, sizeof(**copy));
    if (!*copy)
        return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct orlop_setting *setting = &(*copy)[i];
        memcpy(setting, bytes + i * stride, MIN(stride, sizeof(*setting)));
        int64_t number = 0;
        if (setting->default_value &&
            setting_parse(setting, setting->default_value, &number, error) != ORLOP_OK)
            return fail(error, ORLOP_INVALID, "it declares a bad default: %s", error->text);
    }
    return ORLOP_OK;
}

#define OWN_TABLE(plugin, kind)                                                                    \
    do {                                                                                           \
        sized_copy(&(plugin)->kind, sizeof((plugin)->kind), (plugin)->about.kind);                 \
        if ((plugin)->about.kind)                                                                  \
            (plugin)->about.kind = &(plugin)->kind;                                                \
    } while (0)

static const char *missing_slot(const struct plugin *plugin)
{
    const struct orlop_plugin *about = &plugin->about;
    const struct orlop_volume_ops *volume = &plugin->volume;
    bool snapshots = volume->snapshot_cut || volume->snapshot_finish || volume->snapshot_find ||
                     volume->snapshot_list || volume->snapshot_destroy || volume->restore ||
                     volume->revert;
    const struct {
        bool required;
        bool present;
        const char *name;
    } slots[] = {
        {about->volume, plugin->volume.size, "volume.size"},
        {about->volume, plugin->volume.create || plugin->volume.adopt, "volume.create"},
        {about->volume, plugin->volume.destroy, "volume.destroy"},
        {about->volume, plugin->volume.attach, "volume.attach"},
        {plugin->volume.stage, plugin->volume.unstage, "volume.unstage"},
        {plugin->volume.unstage, plugin->volume.stage, "volume.stage"},
        {snapshots, volume->snapshot_cut, "volume.snapshot_cut"},
        {snapshots, volume->snapshot_finish, "volume.snapshot_finish"},
        {snapshots, volume->snapshot_find, "volume.snapshot_find"},
        {snapshots, volume->snapshot_list, "volume.snapshot_list"},
        {snapshots, volume->snapshot_destroy, "volume.snapshot_destroy"},
        {snapshots, volume->restore, "volume.restore"},
        {volume->reach, volume->adopt, "volume.adopt"},
        {volume->publish || volume->fence, volume->unpublish, "volume.unpublish"},
        {volume->unpublish, volume->publish, "volume.publish"},
        {about->filesystem, plugin->filesystem.size, "filesystem.size"},
        {about->filesystem, plugin->filesystem.claims, "filesystem.claims"},
        {about->filesystem, plugin->filesystem.plan, "filesystem.plan"},
        {about->filesystem, plugin->filesystem.format, "filesystem.format"},
        {about->filesystem, plugin->filesystem.needs_resize, "filesystem.needs_resize"},
        {about->filesystem, plugin->filesystem.resize, "filesystem.resize"},
        {about->stats, plugin->stats.size, "stats.size"},
        {about->stats, plugin->stats.collect, "stats.collect"},
        {about->schedule, plugin->schedule.size, "schedule.size"},
        {about->schedule, plugin->schedule.claims, "schedule.claims"},
        {about->schedule, plugin->schedule.next, "schedule.next"},
        {about->service, plugin->service.size, "service.size"},
        {about->service, plugin->service.open, "service.open"},
        {about->store, plugin->store.open, "store.open"},
        {about->store, plugin->store.close, "store.close"},
        {about->store, plugin->store.watch, "store.watch"},
        {about->store, plugin->store.request, "store.request"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
        if (slots[i].required && !slots[i].present)
            return slots[i].name;
    }
    return NULL;
}

static orlop_status take_over(struct plugin *plugin, const struct orlop_plugin *descriptor,
                              struct error *error)
{
    struct orlop_plugin *about = &plugin->about;
    if (descriptor->abi != ORLOP_ABI)
        return fail(error, ORLOP_INVALID,
                    "it was built for ABI %u, and this orlop has ABI %u: rebuild it with these "
                    "headers",
                    descriptor->abi, ORLOP_ABI);
    sized_copy(about, sizeof(*about), descriptor);
    if (about->oldest_level > ORLOP_LEVEL)
        return fail(error, ORLOP_INVALID, "it needs level %u, and this orlop has %u: upgrade orlop",
                    about->oldest_level, ORLOP_LEVEL);
    if (about->setting_size < offsetof(struct orlop_setting, help))
        return fail(error, ORLOP_INVALID, "its descriptor was not made with ORLOP_PLUGIN()");
    if (!plugin_name_is_valid(about->name))
        return fail(error, ORLOP_INVALID,
                    "its name must be lower-case letters, digits, '-' and '_', not \"%s\"",
                    text_or(about->name, ""));
    if (!about->volume && !about->filesystem && !about->stats && !about->schedule &&
        !about->service && !about->store)
        return fail(error, ORLOP_INVALID, "it offers no interface that this orlop knows");

    OWN_TABLE(plugin, volume);
    OWN_TABLE(plugin, filesystem);
    OWN_TABLE(plugin, stats);
    OWN_TABLE(plugin, schedule);
    OWN_TABLE(plugin, service);
    OWN_TABLE(plugin, store);
    const char *missing = missing_slot(plugin);
    if (missing)
        return fail(error, ORLOP_INVALID, "it lacks the required slot %s", missing);
    /* Refuse an unknown form: if it were treated as a device, it might be formatted. */
    if (plugin->volume.form != ORLOP_FORM_DEVICE && plugin->volume.form != ORLOP_FORM_DIRECTORY)
        return fail(error, ORLOP_INVALID,
                    "its volumes have the form %u, which this orlop does not know: upgrade orlop",
                    plugin->volume.form);
    if (about->store && !text_equal(plugin->store.release, ORLOP_VERSION))
        return fail(error, ORLOP_INVALID, "it is a store of orlop %s: install that of %s",
                    text_or(plugin->store.release, "?"), ORLOP_VERSION);

    size_t stride = about->setting_size;
    orlop_status status = copy_settings(about->settings, stride, &plugin->settings, error);
    if (status == ORLOP_OK)
        status = copy_settings(plugin->volume.parameters, stride, &plugin->parameters, error);
    if (status == ORLOP_OK)
        status =
            copy_settings(plugin->service.parameters, stride, &plugin->service_parameters, error);
    if (status == ORLOP_OK)
        status = copy_settings(plugin->service.annotations, stride, &plugin->annotations, error);
    plugin->service.parameters = plugin->service_parameters;
    plugin->service.annotations = plugin->annotations;
    about->settings = plugin->settings;
    plugin->volume.parameters = plugin->parameters;
    return status;
}

orlop_status plugin_from_descriptor(const struct orlop_plugin *descriptor, struct plugin **plugin,
                                    struct error *error)
{
    *plugin = calloc(1, sizeof(**plugin));
    orlop_status status = *plugin ? take_over(*plugin, descriptor, error) : fail_memory(error);
    if (status != ORLOP_OK)
        plugin_free(TAKE(*plugin));
    return status;
}

/* Checks a file and the folder that holds it. */
static orlop_status check_writers(const char *file, struct error *error)
{
    AUTO_FREE char *copy = strdup(file);
    if (!copy)
        return fail_memory(error);
    const char *paths[] = {file, dirname(copy)};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) < 0)
            return fail(error, ORLOP_INVALID, "%m");
        if (status.st_mode & S_IWOTH)
            return fail(error, ORLOP_FORBIDDEN, "anyone can write to %s: run chmod o-w on it",
                        paths[i]);
    }
    return ORLOP_OK;
}

static orlop_status load(const char *file, struct plugin **plugin, struct error *error)
{
    AUTO_FREE char *target = realpath(file, NULL);
    orlop_status status = check_writers(file, error);
    if (status == ORLOP_OK)
        status = target ? check_writers(target, error) : fail_memory(error);
    if (status != ORLOP_OK)
        return status;

    /* Never closed: unloading is where plugin hosts crash. */
    void *library = dlopen(target, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, ORLOP_INVALID, "it is not a plugin that loads here (%s)", dlerror());
    const struct orlop_plugin *descriptor = dlsym(library, ENTRY_SYMBOL);
    if (!descriptor)
        return fail(error, ORLOP_INVALID,
                    "it is not a plugin: it lacks the symbol " ENTRY_SYMBOL
                    ", which ORLOP_PLUGIN() defines");
    status = plugin_from_descriptor(descriptor, plugin, error);
    if (status == ORLOP_OK && !text_replace(&(*plugin)->file, file)) {
        plugin_free(TAKE(*plugin));
        return fail_memory(error);
    }
    return status;
}

orlop_status plugin_load(const char *file, struct plugin **plugin, struct error *error)
{
    *plugin = NULL;
    orlop_status status = load(file, plugin, error);
    return status == ORLOP_OK ? status : fail(error, status, "%s: %s", file, error->text);
}
