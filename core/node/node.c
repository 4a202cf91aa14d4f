/* Opening the node from its records, and closing it. */
#include "node/node.h"

#include "node/health.h"
#include "node/monitor.h"
#include "node/outcome.h"
#include "node/pools.h"
#include "node/reconciler.h"
#include "support/base/file.h"
#include "support/base/spare.h"

/* A lack of memory or descriptors is no fault of the record, so it is ORLOP_TRANSIENT. */
static orlop_status fail_reading(struct error *error)
{
    if (errno == ENOMEM)
        return fail_memory(error);
    if (errno == EMFILE || errno == ENFILE)
        return fail(error, ORLOP_TRANSIENT, "%m: raise the limit on open files");
    return fail(error, ORLOP_FINAL, "%m: make it readable, and restart orlopd");
}

/* `json` is set to what could be parsed, even after a failure. */
static orlop_status read_record(int folder_fd, const char *name, struct volume *volume,
                                json_t **json, struct error *error)
{
    AUTO_FREE char *text = file_read(folder_fd, RECORD_FILE, 16 * MIB, NULL);
    if (!text)
        return errno == ENOENT ? fail(error, ORLOP_NOT_FOUND, "%m") : fail_reading(error);
    *json = json_parse(text);
    if (!*json && errno == ENOMEM)
        return fail_memory(error);
    orlop_status status = volume_from_json(volume, *json, error);
    if (status == ORLOP_OK && !text_equal(safe_name(volume->record.id).text, name))
        return fail(error, ORLOP_INVALID, "it belongs to the volume %s", volume->record.id);
    return status;
}

/* Leaves a volume unserved because its record cannot be used. The record may be sound, so it is
 * left as it is, and so are the volume's storage and mounts. */
static orlop_status withhold(struct node *node, const char *name, json_t *json, struct error *error)
{
    json_auto_t *entry = json_pack("{s:o}", "message", json_from_text(error->text));
    json_t *handle = json_object_get(json, "handle");
    if ((json_is_string(handle) && json_object_set(entry, "handle", handle) != 0) ||
        json_object_set_nocheck(node->withheld, name, entry) != 0)
        return fail_memory(error);
    log_write(&node->runtime->log, ORLOP_LOG_ERROR, "node",
              "%s. That volume is set aside untouched, and the others are served", error->text);
    return ORLOP_OK;
}

/* Renames a damaged record. The volume is then as if it had none: its storage is kept, and never
 * formatted. */
static void set_aside(struct node *node, int folder_fd, struct error *error)
{
    renameat(folder_fd, RECORD_FILE, folder_fd, RECORD_FILE ".damaged");
    error_set(error, "%s; it was set aside as " RECORD_FILE ".damaged", error->text);
    log_write(&node->runtime->log, ORLOP_LOG_ERROR, "node", "%s", error->text);
    json_array_append_new(node->damaged, json_string(error->text));
}

static orlop_status load_volume(struct node *node, int volumes_fd, const char *name,
                                struct error *error)
{
    AUTO_CLOSE int fd = openat(volumes_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOTDIR)
        return ORLOP_OK;
    orlop_status opened = fd < 0 ? fail_reading(error) : ORLOP_OK;
    struct volume *volume = volume_new();
    if (!volume)
        return fail_memory(error);
    json_auto_t *json = NULL;
    orlop_status status = fd < 0 ? opened : read_record(fd, name, volume, &json, error);
    if (status == ORLOP_OK)
        return reconciler_add(node, volume) ? ORLOP_OK : fail_memory(error);
    volume_free(volume);
    error_set(error, "cannot use the record %s/volumes/%s/" RECORD_FILE ": %s",
              node->runtime->state_dir, name, error->text);
    if (status == ORLOP_INVALID) {
        set_aside(node, fd, error);
    } else if (status == ORLOP_NOT_FOUND) {
        /* A crash came before its first save, or in the middle of its removal. */
        unlinkat(fd, RECORD_FILE ".new", 0);
        unlinkat(fd, RECORD_STAGING, AT_REMOVEDIR);
        unlinkat(volumes_fd, name, AT_REMOVEDIR);
    } else {
        return status == ORLOP_TRANSIENT ? status : withhold(node, name, json, error);
    }
    return ORLOP_OK;
}

/* A plugin takes its pool at the first call, and until then a second agent could have it. So the
 * agent is not ready before one volume of each pool has been checked. */
static orlop_status check_each_pool(struct node *node, struct error *error)
{
    json_auto_t *checked = json_object();
    struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        if (volume->record.phase != PHASE_READY || json_object_get(checked, volume->record.pool))
            continue;
        if (json_object_set_new_nocheck(checked, volume->record.pool, json_true()) != 0)
            return fail_memory(error);
        health_await(volume);
    }
    return ORLOP_OK;
}

static orlop_status load(struct node *node, struct error *error)
{
    AUTO_FREE char *boot_id = file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, NULL);
    if (!boot_id && errno == ENOMEM)
        return fail_memory(error);
    snprintf(node->boot_id, sizeof(node->boot_id), "%.36s", text_or(boot_id, ""));
    node->damaged = json_array();
    node->withheld = json_object();
    node->checker = checker_new(node);
    node->pools = pools_new(node);
    if (!node->damaged || !node->withheld || !node->checker || !node->pools)
        return fail_memory(error);
    node->monitor = monitor_new(node);
    if (!node->monitor && errno == ENOMEM)
        return fail_memory(error);
    if (!node->monitor)
        return fail(error, ORLOP_FINAL, "cannot watch the mount table: %m; is /proc mounted?");

    AUTO_FREE char *path = text_format("%s/volumes", node->runtime->state_dir);
    AUTO_CLOSEDIR DIR *folder = path && folder_make(path, 0700) ? opendir(path) : NULL;
    if (!folder && errno == ENOMEM)
        return fail_memory(error);
    if (!folder)
        return fail(error, ORLOP_FINAL, "cannot open %s/volumes: %m", node->runtime->state_dir);
    spare_fill(node->runtime->state_dir);
    orlop_status status = ORLOP_OK;
    for (const struct dirent *entry; status == ORLOP_OK && (entry = folder_next(folder));)
        status = load_volume(node, dirfd(folder), entry->d_name, error);
    return status == ORLOP_OK ? check_each_pool(node, error) : status;
}

orlop_status node_open(const struct registry *registry, struct node **node, struct error *error)
{
    *node = calloc(1, sizeof(**node));
    if (!*node)
        return fail_memory(error);
    (*node)->runtime = registry->runtime;
    (*node)->registry = registry;
    TAILQ_INIT(&(*node)->observers);
    orlop_status status = load(*node, error);
    if (status != ORLOP_OK)
        node_free(TAKE(*node));
    return status;
}

void node_cancel(struct node *node)
{
    struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        struct waiter *waiter = NULL;
        TAILQ_FOREACH (waiter, &volume->waiters, link) {
            if (!waiter->answered)
                waiter_fail(volume, waiter, ORLOP_CANCELLED, "the agent is stopping");
            waiter->answered = true;
        }
        reconciler_answer(volume);
    }
}

void node_free(struct node *node)
{
    if (!node)
        return;
    struct volume *volume = NULL;
    map_foreach (&node->volumes, volume)
        reconciler_remove(volume);
    map_clear(&node->paths, NULL);
    map_clear(&node->tallies, free);
    monitor_free(node->monitor);
    checker_free(node->checker);
    pools_free(node->pools);
    json_decref(node->damaged);
    json_decref(node->withheld);
    free(node);
}

void node_observe(struct node *node, struct node_observer *observer)
{
    TAILQ_INSERT_TAIL(&node->observers, observer, link);
}

struct volume *node_volume(const struct node *node, const char *id)
{
    struct volume *volume = map_get(&node->volumes, id);
    return volume && volume->record.phase != PHASE_GONE ? volume : NULL;
}

struct volume *node_volume_by_handle(const struct node *node, const char *pool, const char *handle)
{
    struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        const struct record *record = &volume->record;
        bool exists = record->phase == PHASE_READY || record->phase == PHASE_DESTROYING;
        if (exists && text_equal(record->handle, handle) && text_equal(record->pool, pool))
            break;
    }
    return volume;
}

bool node_leads(const struct node *node, const char *pool)
{
    return !node->warden || !pool_is_shared(map_get(&node->registry->instances, pool)) ||
           node->warden->leads(node->warden, pool);
}

orlop_status node_check_lead(const struct node *node, const char *pool, struct error *error)
{
    if (node_leads(node, pool))
        return ORLOP_OK;
    return fail(error, ORLOP_TRANSIENT,
                "only the agent that holds the Lease of the pool %s changes its volumes: orlop "
                "doctor names it",
                pool);
}

bool volume_is_warded(const struct volume *volume)
{
    return volume->record.shared && volume->record.delivered && volume->node->warden;
}

struct consumer *node_consumer(const struct node *node, const char *path)
{
    return map_get(&node->paths, path);
}
