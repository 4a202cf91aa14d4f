#include "plugin/folders.h"

#include "support/base/file.h"

#include <dlfcn.h>
#include <libgen.h>

char *plugin_folder_default(void)
{
    static const char anchor = 0;
    Dl_info self;
    bool in_library = dladdr(&anchor, &self) && strstr(self.dli_fname, "liborlop.so");
    AUTO_FREE char *file = realpath(in_library ? self.dli_fname : "/proc/self/exe", NULL);
    if (!file)
        return NULL;
    const char *folder = dirname(file);
    if (in_library)
        return text_format("%s/orlop", folder);
    AUTO_FREE char *installed = text_format("%s/" ORLOP_BIN_TO_LIB "/orlop", folder);
    return installed && access(installed, F_OK) == 0 ? TAKE(installed)
                                                     : text_format("%s/../lib/orlop", folder);
}

static int is_library(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends(entry->d_name, ".so");
}

static orlop_status scan(const char *folder, bool optional, json_t *files, struct error *error)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_library, alphasort);
    if (count < 0 && !(optional && errno == ENOENT))
        return fail(error, ORLOP_INVALID, "cannot read the plugin folder %s: %m; see plugin_dirs",
                    folder);
    orlop_status status = ORLOP_OK;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        size_t stem = strlen(name) - strlen(".so");
        if (!json_object_getn(files, name, stem) &&
            json_object_setn_new(
                files, name, stem,
                json_pack("{s:s++, s:b}", "file", folder, "/", name, "optional", optional)) != 0)
            status = fail(error, ORLOP_INVALID, "%s/%s: the name is not UTF-8", folder, name);
        free(entries[i]);
    }
    return status;
}

orlop_status plugin_folders_scan(const char *folders, json_t *files, struct error *error)
{
    AUTO_FREE char *copy = strdup(folders);
    orlop_status status = copy ? ORLOP_OK : fail_memory(error);
    for (char *rest = copy, *folder; status == ORLOP_OK && (folder = strsep(&rest, ":"));) {
        if (!*folder)
            continue;
        if (*folder != '/')
            return fail(error, ORLOP_INVALID, "plugin_dirs: \"%s\" is not absolute", folder);
        AUTO_FREE char *optional = text_format("%s/optional", folder);
        status = optional ? scan(folder, false, files, error) : fail_memory(error);
        if (status == ORLOP_OK)
            status = scan(optional, true, files, error);
    }
    return status;
}

bool plugin_file_declares(const char *file)
{
    char marker[PATH_MAX];
    snprintf(marker, sizeof(marker), "%.*s.declares", (int)(strlen(file) - strlen(".so")), file);
    return access(marker, F_OK) == 0;
}

char *plugin_folders_package(const char *folders, const char *plugin)
{
    AUTO_FREE char *copy = strdup(folders);
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s.package", folder, plugin);
        char *package = path && *folder ? file_read(AT_FDCWD, path, KIB, NULL) : NULL;
        if (package) {
            package[strcspn(package, "\r\n")] = '\0';
            return package;
        }
    }
    return NULL;
}
