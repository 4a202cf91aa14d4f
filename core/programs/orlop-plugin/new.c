/* Writes a project from the templates: the files under "common/", and those under "KIND/". */
#include "plugin/folders.h"
#include "plugin/loader.h"
#include "support/base/file.h"
#include "vendor.h"

#include <libgen.h>
#include <sys/stat.h>

/* "NAME.csi.example.com" is a driver's name, which has at most 63 characters. */
#define LONGEST_NAME 40

static const struct template_file {
    const char *path;
    const char *text;
} templates[] = {
#include "templates.inc"
};

/* Its path within the project, or NULL if it is not in this folder of the templates. */
static const char *path_under(const struct template_file *file, const char *folder)
{
    size_t length = strcspn(file->path, "/");
    return length == strlen(folder) && text_starts(file->path, folder) ? file->path + length + 1
                                                                       : NULL;
}

static char *fill_in(const char *text, const char *kind, const char *name)
{
    char check_options[LONGEST_NAME + 32] = "";
    if (text_equal(kind, "schedule"))
        snprintf(check_options, sizeof(check_options), " --expression %s:15", name);
    const struct orlop_pair marks[] = {
        {"@NAME@", name}, {"@VERSION@", ORLOP_VERSION}, {"@CHECK@", check_options}, {NULL}};
    AUTO_BUFFER struct buffer filled = {0};
    while (*text) {
        const struct orlop_pair *mark = marks;
        while (mark->key && !text_starts(text, mark->key))
            mark++;
        buffer_append(&filled, mark->key ? mark->value : text, mark->key ? strlen(mark->value) : 1);
        text += mark->key ? strlen(mark->key) : 1;
    }
    return buffer_take(&filled);
}

static int write_file(const char *inside, const char *text, const char *kind, const char *name)
{
    AUTO_FREE char *content = fill_in(text, kind, name);
    AUTO_FREE char *path = text_format("%s/%s", name, inside);
    AUTO_FREE char *parent = path ? strdup(path) : NULL;
    if (!content || !parent)
        return complain(EXIT_FAILURE, "out of memory");
    AUTO_CLOSE int fd = folder_make(dirname(parent), 0777)
                            ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                            : -1;
    if (fd < 0 || !file_write_all(fd, content, strlen(content)))
        return complain(EXIT_FAILURE, "cannot write %s: %m", path);
    printf("wrote %s\n", path);
    return EXIT_SUCCESS;
}

static bool is_kind(const char *kind)
{
    for (size_t i = 0; i < ARRAY_SIZE(templates); i++) {
        if (path_under(&templates[i], kind) && !text_equal(kind, "common"))
            return true;
    }
    return false;
}

/* A new plugin's name also goes into the names of Kubernetes objects. */
static bool name_suits(const char *name)
{
    return plugin_name_is_valid(name) && strlen(name) <= LONGEST_NAME && !strchr(name, '_') &&
           !text_ends(name, "-");
}

static bool is_installed(const char *name)
{
    AUTO_FREE char *folder = plugin_folder_default();
    json_auto_t *files = json_object();
    struct error ignored;
    return folder && files && plugin_folders_scan(folder, files, &ignored) == ORLOP_OK &&
           json_object_get(files, name);
}

static bool make_empty_folder(const char *name)
{
    if (mkdir(name, 0777) == 0)
        return true;
    AUTO_CLOSEDIR DIR *folder = errno == EEXIST ? opendir(name) : NULL;
    if (folder && folder_next(folder)) {
        errno = ENOTEMPTY;
        return false;
    }
    return folder;
}

int vendor_new(const char *kind, const char *name)
{
    if (!is_kind(kind))
        return complain(EXIT_USAGE,
                        "\"%s\" is no kind: use volume, filesystem, stats, schedule or service",
                        kind);
    if (!name_suits(name))
        return complain(EXIT_USAGE,
                        "\"%s\" will not do as a name: use at most %d lower-case letters, digits "
                        "and inner '-', and begin with a letter",
                        name, LONGEST_NAME);
    if (is_installed(name))
        return complain(EXIT_FAILURE, "a plugin %s is installed already: choose another name",
                        name);
    if (!make_empty_folder(name))
        return complain(EXIT_FAILURE, "cannot use the folder %s: %m; choose another name or place",
                        name);
    for (const struct template_file *file = templates; file < templates + ARRAY_SIZE(templates);
         file++) {
        const char *inside = text_or(path_under(file, "common"), path_under(file, kind));
        if (inside && write_file(inside, file->text, kind, name) != EXIT_SUCCESS)
            return EXIT_FAILURE;
    }
    printf("Next: cd %s && cmake -B build && cmake --build build; then see its README.md\n", name);
    return EXIT_SUCCESS;
}
