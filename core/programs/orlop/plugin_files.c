#include "programs/orlop/plugin_files.h"

#include "config/settings.h"
#include "plugin/additions.h"
#include "plugin/folders.h"

#include <libgen.h>
#include <sys/stat.h>

#define MOST_PLUGINS 64

/* A new object, as plugin_folders_scan() fills it. */
static json_t *installed_files(void)
{
    AUTO_FREE char *folder = plugin_folder_default();
    json_t *files = json_object();
    struct error ignored;
    if (folder)
        plugin_folders_scan(folder, files, &ignored);
    return files;
}

/* Any user can run an agent, and must not thereby choose the code that another user runs. Returns
 * the file's real path as a new string, if no other user can change what that leads to; or NULL. */
static json_t *trusted_path(const char *file)
{
    AUTO_FREE char *path = realpath(file, NULL);
    json_auto_t *real = json_string(path);
    for (char *above = path; real && !text_equal(above, "/"); above = dirname(above)) {
        struct stat status;
        if (lstat(above, &status) < 0 || (status.st_uid != 0 && status.st_uid != geteuid()) ||
            (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
            return NULL;
    }
    return TAKE(real);
}

/* A new object that gives each plugin's file by its name. The installed file stands in for one that
 * is not trusted, or lies in the agent's container. */
static json_t *choose_files(json_t *named)
{
    json_auto_t *installed = installed_files();
    json_t *chosen = json_object();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (installed, name, entry) {
        if (!named && !json_true_at(entry, "optional"))
            json_object_set(chosen, name, json_at(entry, "file"));
    }
    size_t index = 0;
    json_array_foreach (named, index, entry) {
        const char *file = json_string_value(entry);
        if (!text_starts(file, "/") || !text_ends(file, ".so"))
            continue;
        name = strrchr(file, '/') + 1;
        size_t length = strlen(name) - strlen(".so");
        json_t *own = json_at(json_object_getn(installed, name, length), "file");
        json_auto_t *trusted = trusted_path(file);
        json_t *usable = trusted ? trusted : own;
        if (usable)
            json_object_setn(chosen, name, length, usable);
        else if (access(file, F_OK) == 0)
            fputs("orlop: warning: a plugin of the agent belongs to another user, so its commands "
                  "and kinds are left out; give its file and folders to root\n",
                  stderr);
    }
    return chosen;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct plugin *const *)left)->about.name,
                  (*(struct plugin *const *)right)->about.name);
}

const struct orlop_service_ops *const *plugin_files_load(json_t *named,
                                                         const struct orlop_kind *const **kinds)
{
    static struct plugin *loaded[MOST_PLUGINS];
    static const struct orlop_service_ops *services[MOST_PLUGINS + 1];
    static struct additions additions;
    additions_init(&additions);
    json_auto_t *files = choose_files(named);
    size_t count = 0;
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (files, name, file) {
        struct plugin *plugin = NULL;
        struct error ignored;
        if (count < MOST_PLUGINS &&
            plugin_load(json_string_value(file), &plugin, &ignored) == ORLOP_OK &&
            plugin_extends_command(plugin) &&
            additions_take(&additions, plugin, &ignored) == ORLOP_OK)
            loaded[count++] = plugin;
        else
            plugin_free(plugin);
    }
    qsort(loaded, count, sizeof(struct plugin *), by_name);
    for (size_t i = 0; i < count; i++)
        services[i] = &loaded[i]->service;
    *kinds = additions.kinds;
    return services;
}

static bool offers(const struct orlop_service_ops *service, const char *command, const char *option)
{
    for (size_t i = 0; command && service->commands && service->commands[i]; i++) {
        if (text_equal(service->commands[i]->name, command))
            return true;
    }
    for (size_t i = 0; option && service->claim_options && service->claim_options[i]; i++) {
        if (text_equal(service->claim_options[i]->name, option))
            return true;
    }
    return false;
}

char *plugin_that_offers(const char *command, const char *option)
{
    char *found = NULL;
    json_auto_t *files = installed_files();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (files, name, entry) {
        struct plugin *plugin = NULL;
        struct error ignored;
        if (!found && plugin_load(json_text_of(entry, "file"), &plugin, &ignored) == ORLOP_OK &&
            offers(&plugin->service, command, option))
            found = strdup(name);
        plugin_free(plugin);
    }
    return found;
}

json_t *schedule_plugins_with(const char *setting)
{
    json_auto_t *files = choose_files(NULL);
    json_t *names = json_array();
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (files, name, file) {
        struct plugin *plugin = NULL;
        struct error ignored;
        if (plugin_load(json_string_value(file), &plugin, &ignored) == ORLOP_OK &&
            plugin->about.schedule && setting_find(plugin->settings, setting))
            json_array_append_new(names, json_string(name));
        plugin_free(plugin);
    }
    return names;
}
