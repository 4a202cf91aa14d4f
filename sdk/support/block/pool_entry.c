#include "support/block/pool_entry.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/volume.h"

struct record_name {
    char text[VOLUME_NAME_MAX + sizeof(".json.new")];
};

static struct record_name record_name(const struct pool_entry *entry, const char *ending)
{
    struct record_name name;
    snprintf(name.text, sizeof(name.text), "%s.json%s", entry->name, ending);
    return name;
}

orlop_status pool_entry_name(const struct pool *pool, struct orlop_call *call, const char *folder,
                             const char *name, struct pool_entry *entry)
{
    entry->name = name;
    entry->path = folder ? orlop_format(call, "%s/%s%s", folder, name, pool->suffix) : NULL;
    if (!entry->path)
        return ORLOP_TRANSIENT;
    entry->folder = folder;
    entry->file = entry->path + strlen(folder) + 1;
    return ORLOP_OK;
}

orlop_status pool_entry_read(struct orlop_call *call, struct pool_entry *entry)
{
    return pool_document_read(call, entry->pool_fd, entry->folder, record_name(entry, "").text,
                              &entry->record);
}

json_t *pool_record_read(int fd, const char *name)
{
    const struct pool_entry entry = {.name = name};
    AUTO_FREE char *text = file_read(fd, record_name(&entry, "").text, 64 * KIB, NULL);
    return json_parse(text);
}

orlop_status pool_entry_locate(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                               const char *name, struct pool_entry *entry)
{
    orlop_status status = volume_check_name(call, name);
    if (status == ORLOP_OK)
        status = pool_entry_name(pool, call, pool->path, name, entry);
    return status == ORLOP_OK ? pool_open(pool, call, use, &entry->pool_fd) : status;
}

orlop_status pool_entry_open(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                             const char *name, struct pool_entry *entry)
{
    orlop_status status = pool_entry_locate(pool, call, use, name, entry);
    return status == ORLOP_OK ? pool_entry_read(call, entry) : status;
}

void pool_entry_clear(struct pool_entry *entry)
{
    cleanup_close(&entry->pool_fd);
    json_decref(entry->record);
}

orlop_status pool_entry_update(struct orlop_call *call, struct pool_entry *entry, json_t *changes)
{
    json_auto_t *owned = changes;
    if (!entry->record)
        entry->record = json_object();
    if (json_object_update(entry->record, owned) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    if (!pool_document_write(entry->pool_fd, record_name(entry, "").text, entry->record))
        return orlop_fail(call, errno == ENOSPC ? ORLOP_NO_SPACE : ORLOP_FINAL,
                          "cannot write the record of %s: %m", entry->path);
    return ORLOP_OK;
}

orlop_status pool_entry_forget(struct orlop_call *call, struct pool_entry *entry)
{
    unlinkat(entry->pool_fd, record_name(entry, ".new").text, 0);
    if ((unlinkat(entry->pool_fd, record_name(entry, "").text, 0) < 0 && errno != ENOENT) ||
        fsync(entry->pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot remove the record of %s: %m", entry->path);
    return ORLOP_OK;
}

orlop_status pool_describe(struct orlop_call *call, const struct pool_entry *entry,
                           pool_describe_fn *describe, struct orlop_volume_result *result)
{
    const char *label = json_text_at(entry->record, "label");
    result->handle = orlop_format(call, "%s", entry->name);
    result->label = label ? orlop_format(call, "%s", label) : NULL;
    if (!result->handle || (label && !result->label))
        return ORLOP_FINAL;
    return describe(call, entry, result);
}

orlop_status pool_relabel(const struct pool *pool, struct orlop_call *call, const char *name,
                          const char *label, pool_describe_fn *describe)
{
    POOL_ENTRY(entry);
    struct orlop_volume_result present = {.size = sizeof(present)};
    orlop_status status = pool_entry_open(pool, call, POOL_EXISTING, name, &entry);
    if (status == ORLOP_OK)
        status = describe(call, &entry, &present);
    /* The volume may have been put into a folder that is no pool yet. */
    AUTO_CLOSE int fd = -1;
    if (status == ORLOP_OK)
        status = pool_open(pool, call, POOL_ESTABLISH, &fd);
    if (status != ORLOP_OK)
        return status;
    return pool_entry_update(call, &entry, json_pack("{so}", "label", json_from_text(label)));
}

orlop_status pool_entries_visit(const struct pool *pool, struct orlop_call *call, int fd,
                                const char *path, pool_visit_fn *visit, void *data)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(fd, ".");
    orlop_status status = ORLOP_OK;
    while (folder && status == ORLOP_OK) {
        errno = 0;
        struct dirent *file = folder_next(folder);
        if (!file)
            break;
        if (!text_ends(file->d_name, pool->suffix))
            continue;
        char name[NAME_MAX + 1];
        snprintf(name, strlen(file->d_name) - strlen(pool->suffix) + 1, "%s", file->d_name);
        if (!volume_name_valid(name))
            continue;
        struct pool_entry entry = {.pool_fd = fd};
        /* A damaged record must hide neither its own entry nor the others. */
        if (pool_entry_name(pool, call, path, name, &entry) != ORLOP_OK ||
            (pool_entry_read(call, &entry) == ORLOP_TRANSIENT && errno == ENOMEM))
            return ORLOP_TRANSIENT;
        status = visit(data, call, &entry);
        json_decref(entry.record);
        if (status == ORLOP_NOT_FOUND)
            status = ORLOP_OK;
    }
    if (status == ORLOP_OK && errno != 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read the pool %s: %m", path);
    return status;
}

struct listing {
    pool_describe_fn *describe;
    struct orlop_volume_list *list;
};

static orlop_status list_one(void *data, struct orlop_call *call, const struct pool_entry *entry)
{
    const struct listing *listing = data;
    struct orlop_volume_result result = {.size = sizeof(result)};
    orlop_status status = pool_describe(call, entry, listing->describe, &result);
    return status == ORLOP_OK ? listing->list->add(listing->list, &result) : status;
}

orlop_status pool_list(const struct pool *pool, struct orlop_call *call, pool_describe_fn *describe,
                       struct orlop_volume_list *list)
{
    AUTO_CLOSE int fd = -1;
    orlop_status status = pool_open(pool, call, POOL_EXISTING, &fd);
    struct listing listing = {describe, list};
    return status == ORLOP_OK ? pool_entries_visit(pool, call, fd, pool->path, list_one, &listing)
                              : status;
}
