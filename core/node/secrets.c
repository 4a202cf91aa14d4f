#include "node/secrets.h"

#include "support/base/file.h"

#include <sys/stat.h>

#define LARGEST_VALUE (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *secret_name(const struct registry *registry, const struct record *record,
                        const char *use)
{
    const struct instance *pool = map_get(&registry->instances, record->pool);
    return use && pool_takes_secrets(pool) ? json_text_of(record->secret_names, use) : NULL;
}

static orlop_status load_value(int folder_fd, const char *folder, const char *key, json_t *values,
                               struct error *error)
{
    struct stat info;
    AUTO_CLOSE int fd = openat(folder_fd, key, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail(error, ORLOP_FINAL, "cannot read the secret %s/%s: %m", folder, key);
    if (!S_ISREG(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 077))
        return fail(error, ORLOP_FINAL,
                    "the secret %s/%s must be a file that only root can read: chown root, and "
                    "chmod 600",
                    folder, key);
    size_t length = 0;
    AUTO_FREE char *text = file_read_fd(fd, LARGEST_VALUE, &length);
    if (!text)
        return fail(error, ORLOP_FINAL, "cannot read the secret %s/%s: %m", folder, key);
    bool is_text = strlen(text) == length;
    /* An editor ends the line, and may begin with a byte order mark. */
    while (length > 0 && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        text[--length] = '\0';
    const char *value = text + (text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    if (!is_text || json_object_set_new(values, key, json_string(value)) != 0)
        return fail(error, ORLOP_FINAL, "the secret %s/%s is not UTF-8 text: save it as that",
                    folder, key);
    return ORLOP_OK;
}

orlop_status secret_load(const struct runtime *runtime, const char *name, json_t **values,
                         struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", runtime->secrets_dir, name);
    json_auto_t *found = json_object();
    if (!path || !found)
        return fail_memory(error);
    /* A snapshot's label may name it, and so may whoever can write to the pool. */
    if (strstr(name, "../") || text_ends(name, "/.."))
        return fail(error, ORLOP_FINAL, "\"%.80s\" is not the name of a secret", name);
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    if (!folder)
        return fail(error, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_FINAL,
                    "cannot read the secret %s: %m; make the folder %s, with a file for each key",
                    name, path);
    orlop_status status = ORLOP_OK;
    for (const struct dirent *entry; status == ORLOP_OK && (entry = folder_next(folder));) {
        if (entry->d_name[0] != '.')
            status = load_value(dirfd(folder), path, entry->d_name, found, error);
    }
    if (status == ORLOP_OK)
        *values = TAKE(found);
    return status;
}

struct reading {
    struct work work;
    const struct runtime *runtime;
    ruling_fn *done;
    void *data;
    struct ruling ruling;
    struct error error;
    char name[];
};

static void run(struct work *work)
{
    struct reading *reading = CONTAINER_OF(work, struct reading, work);
    reading->ruling.status =
        secret_load(reading->runtime, reading->name, &reading->ruling.values, &reading->error);
}

static void finish(struct work *work)
{
    AUTO_FREE struct reading *reading = CONTAINER_OF(work, struct reading, work);
    reading->ruling.message = reading->error.text;
    reading->done(reading->data, &reading->ruling);
    json_decref(reading->ruling.values);
}

void secret_read(struct node *node, const char *name, ruling_fn *done, void *data)
{
    if (node->warden) {
        node->warden->read_secret(node->warden, name, done, data);
        return;
    }
    struct reading *reading = malloc(sizeof(*reading) + strlen(name) + 1);
    if (!reading) {
        done(data, &(struct ruling){ORLOP_TRANSIENT, "out of memory"});
        return;
    }
    *reading = (struct reading){{run, finish, .urgent = true}, node->runtime, done, data};
    stpcpy(reading->name, name);
    workers_submit(node->runtime->workers, &reading->work);
}
