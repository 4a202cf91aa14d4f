#include "snapshots.h"

#include "logical.h"
#include "lookup.h"
#include "repair.h"

#include "support/base/text.h"
#include "support/block/volume.h"

#include <inttypes.h>

struct stored_name {
    char text[32];
};

static struct stored_name stored_name(const char *name)
{
    struct stored_name stored;
    snprintf(stored.text, sizeof(stored.text), "snap+%016" PRIx64, text_hash(name));
    return stored;
}

void snapshot_add_tags(const struct group *group, struct orlop_call *call, const char *name,
                       struct command *command)
{
    command_add_all(command,
                    WORDS("--addtag", group->tag, "--addtag", (TAG_FORMAT FORMAT_VERSION)));
    command_add(command, orlop_format(call, "--addtag=" TAG_SNAPSHOT "%s", name));
}

void snapshot_add_identity(const struct group *group, struct orlop_call *call, const char *name,
                           struct command *command)
{
    command_add(command, orlop_format(call, "--name=%s", stored_name(name).text));
    command_add(command, "--setactivationskip=y");
    snapshot_add_tags(group, call, name, command);
}

/* The rows of the snapshot, and of the classic snapshot that it is being copied from. */
static orlop_status select_parts(const struct group *group, struct orlop_call *call,
                                 const char *name, json_t **rows)
{
    orlop_status status = volume_check_name(call, name);
    if (status != ORLOP_OK)
        return status;
    return group_select(
        group, call,
        orlop_format(call, "lv_tags={\"%s\" && \"" TAG_SNAPSHOT "%s\"}", group->tag, name), rows);
}

static orlop_status pick(const struct group *group, struct orlop_call *call, json_t *rows,
                         const char *name, struct logical *logical)
{
    orlop_status status = group_pick(group, call, rows, stored_name(name).text, logical);
    if (status == ORLOP_NOT_FOUND)
        return orlop_fail(call, status, "the volume group %s has no snapshot %s", group->name,
                          name);
    return status;
}

orlop_status snapshot_lookup(const struct group *group, struct orlop_call *call, const char *name,
                             struct logical *logical)
{
    json_auto_t *rows = NULL;
    orlop_status status = select_parts(group, call, name, &rows);
    return status == ORLOP_OK ? pick(group, call, rows, name, logical) : status;
}

static orlop_status describe(struct orlop_call *call, const char *name,
                             const struct logical *logical, struct orlop_snapshot *result)
{
    AUTO_FREE char *label = label_of_tags(logical->tags);
    result->name = orlop_format(call, "%s", name);
    result->bytes = logical->bytes;
    result->label = text_empty(label) ? NULL : orlop_format(call, "%s", label);
    /* A snapshot that seemed to have no label would be destroyed. */
    if (!result->name || !label || (*label && !result->label))
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    return ORLOP_OK;
}

/* The cut has made the content durable already. */
orlop_status lvm_snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                 const char *label)
{
    struct logical logical = {0};
    orlop_status status = snapshot_lookup(instance, call, name, &logical);
    if (status == ORLOP_OK && tags_have(logical.tags, TAG_PARTIAL))
        return orlop_fail(call, ORLOP_FINAL, "the copy to %s was not completed", logical.full_name);
    return status == ORLOP_OK ? logical_relabel(call, &logical, label) : status;
}

orlop_status lvm_snapshot_find(void *instance, struct orlop_call *call, const char *name,
                               int32_t measure, struct orlop_snapshot *result)
{
    struct logical logical = {0};
    orlop_status status = snapshot_lookup(instance, call, name, &logical);
    if (status != ORLOP_OK)
        return status;
    /* lvm cannot tell which of a thin volume's blocks are shared. */
    if (measure && !logical.thin_pool) {
        result->flags |= ORLOP_SNAPSHOT_MEASURED;
        result->own_bytes = logical.bytes;
        result->shared_bytes = 0;
    }
    return describe(call, name, &logical, result);
}

orlop_status lvm_snapshot_list(void *instance, struct orlop_call *call,
                               struct orlop_snapshot_list *list)
{
    json_auto_t *rows = NULL;
    orlop_status status = group_list(instance, call, &rows);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *tail = text_or(tags_after(row_text(row, "lv_tags"), TAG_SNAPSHOT), "");
        char name[VOLUME_NAME_MAX + 1];
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(tail, ","), tail);
        if (!text_equal(row_text(row, "lv_name"), stored_name(name).text))
            continue;
        struct logical logical;
        struct orlop_snapshot entry = {.size = sizeof(entry)};
        status = logical_from_row(instance, call, row, &logical);
        if (status == ORLOP_OK)
            status = describe(call, name, &logical, &entry);
        entry.space = logical.thin_pool;
        if (status == ORLOP_OK)
            status = list->add(list, &entry);
    }
    return status;
}

static orlop_status drop_classic(struct group *group, struct orlop_call *call, json_t *rows,
                                 const char *name)
{
    orlop_status status = ORLOP_OK;
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(rows); i++) {
        const char *part = row_text(json_array_get(rows, i), "lv_name");
        const char *volume = lookup_handle(call, part);
        if (text_ends(part, SUFFIX_CUT))
            status = volume ? lookup_drop_classic(group, call, volume, name) : ORLOP_TRANSIENT;
    }
    return status;
}

/* This comes before the removal, as an unfinished snapshot is the only sign that a volume is
 * suspended because of us. */
static orlop_status resume_origin(const struct group *group, struct orlop_call *call,
                                  const struct logical *snapshot)
{
    struct logical origin = {0};
    orlop_status status = group_find(group, call, snapshot->origin, &origin);
    if (status == ORLOP_OK && origin.suspended)
        return repair_resume(group, call, &origin, NULL);
    return status == ORLOP_NOT_FOUND || status == ORLOP_EXISTS ? ORLOP_OK : status;
}

orlop_status lvm_snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    json_auto_t *rows = NULL;
    struct logical logical = {0};
    orlop_status status = select_parts(instance, call, name, &rows);
    if (status == ORLOP_OK)
        status = drop_classic(instance, call, rows, name);
    if (status == ORLOP_OK)
        status = pick(instance, call, rows, name, &logical);
    if (status != ORLOP_OK)
        return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
    if (tags_have_label(logical.tags))
        return logical_remove(instance, call, &logical);
    if (*logical.origin)
        status = resume_origin(instance, call, &logical);
    return status == ORLOP_OK ? repair_remove(instance, call, &logical) : status;
}
