#include "programs/orlop/manifests.h"

#include "programs/orlop/conform.h"
#include "support/cli/names.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#define MOST_MISTAKES_SHOWN 1000

struct manifest_file {
    struct manifest_file *next;
    struct documents documents;
    char *name;
};

ORLOP_PRINTF(4, 5)
static void mistake(struct manifests *manifests, const char *file, unsigned line,
                    const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    if (++manifests->mistakes > MOST_MISTAKES_SHOWN)
        return;
    if (line)
        fail("%s:%u: %s", file, line, text);
    else
        fail("%s: %s", file, text);
}

static char *located(const struct manifest *manifest, const char *message)
{
    unsigned line = line_of_message(&manifest->file->documents, manifest->object, message);
    return must(text_format("%s:%u: %s: %s", manifest->file->name, line ? line : manifest->line,
                            object_label(manifest->object).text, message));
}

void manifest_fail(const struct manifest *manifest, const char *message)
{
    AUTO_FREE char *text = located(manifest, message);
    fail("%s", text);
}

void manifest_warn(const struct manifest *manifest, const char *message)
{
    AUTO_FREE char *text = located(manifest, message);
    warning("%s", text);
}

/* Other projects have a Job or a StorageClass too, in API groups under their own domains. */
static bool is_group_of(const struct orlop_kind *kind, const char *version)
{
    AUTO_FREE char *group = must(strndup(version, strcspn(version, "/")));
    return strncmp(kind->api_version, version, strlen(group) + 1) == 0 || !strchr(group, '.') ||
           text_ends(group, ".k8s.io");
}

static bool is_identifier(const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '-')
        length++;
    return length > 0 && !word[length];
}

static bool is_applied(const struct orlop_kind *kind)
{
    return kind->fields && !text_equal(kind->name, KIND_EVENT) &&
           !text_equal(kind->name, KIND_POOL);
}

/* The kind that a word is, or is a slip for; or NULL. */
static const struct orlop_kind *kind_meant(const char *word, const char *version)
{
    const struct orlop_kind *kind = kind_from_word(known_kinds, word);
    if (kind)
        return is_applied(kind) && is_group_of(kind, version) ? kind : NULL;
    struct nearest nearest = {.word = word};
    for (const struct orlop_kind *const *known = known_kinds; *known; known++) {
        if (is_applied(*known) && text_equal((*known)->api_version, version))
            nearest_offer(&nearest, (*known)->name);
    }
    return nearest.best && nearest.distance <= 2 ? kind_named(known_kinds, nearest.best) : NULL;
}

static void report_missing(struct manifests *manifests, const struct manifest *manifest,
                           const char *field)
{
    struct nearest nearest = {.word = field};
    for (void *at = json_object_iter(manifest->object); at;
         at = json_object_iter_next(manifest->object, at))
        nearest_offer(&nearest, json_object_iter_key(at));
    const struct manifest_file *file = manifest->file;
    if (nearest.best && !text_equal(nearest.best, field))
        mistake(manifests, file->name,
                documents_member(&file->documents, manifest->object, nearest.best).line,
                "%s: unknown field: did you mean %s?", nearest.best, field);
    else
        mistake(manifests, file->name, manifest->line,
                "this is no Kubernetes object: it needs \"%s\", such as %s", field,
                text_equal(field, "kind") ? KIND_CLAIM : "v1");
}

static void add_checked(struct manifests *manifests, const struct manifest *manifest,
                        const struct orlop_kind *kind)
{
    const struct manifest_file *file = manifest->file;
    json_auto_t *problems = json_array();
    size_t mistakes_before = manifests->mistakes;
    conform(&file->documents, manifest->object, kind, problems);
    size_t index = 0;
    json_t *problem = NULL;
    json_array_foreach (problems, index, problem)
        mistake(manifests, file->name, (unsigned)json_integer_at(problem, "line", 0), "%s",
                json_text_of(problem, "text"));
    if (json_array_size(problems) == 0 && text_empty(object_name(manifest->object)))
        mistake(manifests, file->name, manifest->line, "this %s needs a metadata.name", kind->name);

    manifests->items =
        must(reallocarray(manifests->items, manifests->count + 1, sizeof(*manifests->items)));
    manifests->items[manifests->count] = *manifest;
    manifests->items[manifests->count++].incomplete = manifests->mistakes > mistakes_before;
}

static void add_array(struct manifests *manifests, const struct manifest_file *file, json_t *array);

/* The items of a typed list, as an API server gives it, do not repeat their type. */
static void add_list(struct manifests *manifests, const struct manifest *list, const char *kind)
{
    json_t *items = json_at(list->object, "items");
    size_t length = strlen(kind) - strlen("List");
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (items, index, item) {
        if (length > 0 && !json_at(item, "kind")) {
            json_put_at(item, "kind", json_stringn(kind, length));
            json_put_at(item, "apiVersion", json_incref(json_at(list->object, "apiVersion")));
        }
    }
    add_array(manifests, list->file, items);
}

static void add_object(struct manifests *manifests, const struct manifest *manifest)
{
    const struct manifest_file *file = manifest->file;
    json_t *object = manifest->object;
    const char *word = json_text_of(object, "kind");
    const char *version = json_text_of(object, "apiVersion");
    if (!word || !version) {
        report_missing(manifests, manifest, word ? "apiVersion" : "kind");
        return;
    }
    const struct orlop_kind *kind = kind_meant(word, version);
    if (text_ends(word, "List") && json_is_array(json_at(object, "items"))) {
        add_list(manifests, manifest, word);
    } else if (text_equal(word, "List")) {
        mistake(manifests, file->name, manifest->line, "a List needs \"items\", a list of objects");
    } else if (!kind && !is_identifier(word)) {
        mistake(manifests, file->name, documents_member(&file->documents, object, "kind").line,
                "kind: \"%s\" cannot be a kind: write one word in ASCII letters", word);
    } else if (!kind) {
        manifests->skipped++;
        manifest_warn(manifest, "skipped: orlop does not apply objects of this type");
    } else if (!text_equal(kind->name, word)) {
        mistake(manifests, file->name, documents_member(&file->documents, object, "kind").line,
                "kind: \"%s\" is unknown: did you mean %s?", word, kind->name);
    } else if (!text_equal(kind->api_version, version)) {
        mistake(manifests, file->name,
                documents_member(&file->documents, object, "apiVersion").line,
                "apiVersion: a %s has %s, not \"%s\"", word, kind->api_version, version);
    } else {
        add_checked(manifests, manifest, kind);
    }
}

static void add_array(struct manifests *manifests, const struct manifest_file *file, json_t *array)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (array, index, item) {
        unsigned line = documents_item(&file->documents, array, index).line;
        if (json_is_array(item))
            add_array(manifests, file, item);
        else
            add_object(manifests, &(struct manifest){item, file, line});
    }
}

static void read_file(struct manifests *manifests, const char *name, int fd)
{
    struct manifest_file *file = must(calloc(1, sizeof(*file)));
    file->name = must(strdup(name));
    file->next = manifests->files;
    manifests->files = file;
    struct document_problem problem;
    if (documents_read(&file->documents, fd, &problem))
        add_array(manifests, file, file->documents.list);
    else
        mistake(manifests, name, problem.line, "%s", problem.text);
}

static bool is_manifest_name(const char *name)
{
    const char *ending = text_or(strrchr(name, '.'), "");
    return strcasecmp(ending, ".yaml") == 0 || strcasecmp(ending, ".yml") == 0 ||
           strcasecmp(ending, ".json") == 0;
}

static void read_folder(struct manifests *manifests, const char *folder, bool recursive)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        mistake(manifests, folder, 0, "%m");
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path =
            must(text_format("%s%s%s", folder, text_ends(folder, "/") ? "" : "/", entry->d_name));
        /* Links to folders are not followed, so that there is no circle. */
        struct stat status;
        bool is_folder = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
        if (entry->d_name[0] != '.' && (is_folder ? recursive : is_manifest_name(entry->d_name)))
            manifests_read(manifests, path, is_folder);
    }
}

void manifests_read(struct manifests *manifests, const char *path, bool recursive)
{
    if (text_equal(path, "-")) {
        read_file(manifests, "<stdin>", STDIN_FILENO);
        return;
    }
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        mistake(manifests, path, 0, "%m");
    else if (S_ISDIR(status.st_mode))
        read_folder(manifests, path, recursive);
    else
        read_file(manifests, path, fd);
}

void manifests_clear(struct manifests *manifests)
{
    while (manifests->files) {
        struct manifest_file *file = manifests->files;
        manifests->files = file->next;
        documents_clear(&file->documents);
        free(file->name);
        free(file);
    }
    free(manifests->items);
    *manifests = (struct manifests){0};
}
