#include "node/holders.h"

#include "support/base/file.h"

#include <ctype.h>

#define MOST_NAMED 8

/* Only links' text is read, never their targets, which might lie on a hung filesystem. */
static bool link_leads_into(int dir_fd, const char *link, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir_fd, link, target, sizeof(target) - 1);
    if (length < 0)
        return false;
    target[length] = '\0';
    return path_within(target, path);
}

static bool has_open(int process_fd, const char *path)
{
    AUTO_CLOSE int fd = openat(process_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *files = fd < 0 ? NULL : fdopendir(fd);
    if (!files)
        return false;
    fd = -1;
    for (const struct dirent *entry; (entry = folder_next(files));) {
        if (link_leads_into(dirfd(files), entry->d_name, path))
            return true;
    }
    return false;
}

static bool file_mentions(int process_fd, const char *file, const char *path, char following)
{
    AUTO_FREE char *content = file_read(process_fd, file, 16 * MIB, NULL);
    AUTO_FREE char *word = text_format(" %s%c", path, following);
    return content && word && strstr(content, word);
}

static bool uses_mount(int process_fd, const char *path)
{
    return link_leads_into(process_fd, "cwd", path) || link_leads_into(process_fd, "root", path) ||
           has_open(process_fd, path) || file_mentions(process_fd, "maps", path, '/');
}

static bool uses_device(int process_fd, const char *device)
{
    return has_open(process_fd, device) || file_mentions(process_fd, "mountinfo", device, ' ');
}

static void find(bool (*holds)(int process_fd, const char *path), const char *path,
                 struct buffer *names)
{
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    unsigned count = 0;
    for (const struct dirent *entry; processes && (entry = folder_next(processes));) {
        if (!isdigit((unsigned char)entry->d_name[0]))
            continue;
        AUTO_CLOSE int fd = openat(dirfd(processes), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || !holds(fd, path))
            continue;
        if (++count > MOST_NAMED) {
            buffer_printf(names, " and more");
            return;
        }
        AUTO_FREE char *command = file_read(fd, "comm", KIB, NULL);
        const char *name = text_or(command, "?");
        buffer_printf(names, "%s%.*s (pid %s)", names->length ? ", " : "", (int)strcspn(name, "\n"),
                      name, entry->d_name);
    }
}

orlop_status holders_blame(const char *path, const char *trouble, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_BUFFER struct buffer names = {0};
    find(uses_mount, text_or(real, path), &names);
    if (names.length)
        return fail(error, ORLOP_IN_USE, "%s %s: it is held by %s, which must let go first", path,
                    trouble, buffer_text(&names));
    return fail(error, ORLOP_IN_USE,
                "%s %s, though no visible process holds it: look for a mount below it (findmnt "
                "-R), a loop device, a swap file or an NFS export",
                path, trouble);
}

void holders_blame_device(const char *device, struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    find(uses_device, device, &names);
    if (names.length)
        error_set(error, "%s; it is open in, or mounted in the namespace of, %s", error->text,
                  buffer_text(&names));
}

struct search {
    struct work work;
    holders_done_fn *done;
    void *data;
    /* As keys. */
    json_t *paths;
    struct buffer names;
};

static void search_paths(struct work *work)
{
    struct search *search = CONTAINER_OF(work, struct search, work);
    const char *path = NULL;
    json_t *present = NULL;
    json_object_foreach (search->paths, path, present)
        find(uses_mount, path, &search->names);
}

static void on_searched(struct work *work)
{
    AUTO_FREE struct search *search = CONTAINER_OF(work, struct search, work);
    search->done(search->data, search->names.text);
    buffer_clear(&search->names);
    json_decref(search->paths);
}

orlop_status holders_of_volume(struct node *node, const char *id, holders_done_fn *done, void *data,
                               struct error *error)
{
    const struct volume *volume = node_volume(node, id);
    if (!volume)
        return fail(error, ORLOP_NOT_FOUND, "there is no volume %s on this node", text_or(id, ""));
    struct search *search = malloc(sizeof(*search));
    if (!search)
        return fail_memory(error);
    *search =
        (struct search){{.run = search_paths, .done = on_searched}, done, data, json_object()};
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer->seen.path)
            json_object_set_new_nocheck(search->paths, consumer->seen.path, json_true());
    }
    workers_submit(node->runtime->workers, &search->work);
    return ORLOP_OK;
}
