#include "lookup.h"

#include "logical.h"
#include "repair.h"

#include "support/base/text.h"
#include "support/block/volume.h"

const char *lookup_handle(struct orlop_call *call, const char *name)
{
    return orlop_format(call, "%.*s", (int)strcspn(name, "+"), name);
}

bool lookup_is_volume(json_t *rows, const char *name)
{
    char handle[VOLUME_NAME_MAX + 2];
    size_t length = strcspn(name, "+");
    snprintf(handle, sizeof(handle), "%.*s", (int)length, name);
    return volume_name_valid(handle) &&
           (!name[length] || (text_equal(name + length, SUFFIX_OLD) && !row_named(rows, handle)));
}

orlop_status lookup_temporary(const struct group *group, struct orlop_call *call, const char *name,
                              const char *suffix, struct logical *logical)
{
    const char *whole = orlop_format(call, "%s%s", name, suffix);
    return whole ? group_find(group, call, whole, logical) : ORLOP_TRANSIENT;
}

/* The rows of the volume, its temporaries and its snapshots. */
static orlop_status select_family(const struct group *group, struct orlop_call *call,
                                  const char *name, json_t **rows)
{
    return group_select(group, call,
                        orlop_format(call,
                                     "lv_name=\"%s\" || lv_name=\"%s" SUFFIX_CUT
                                     "\" || lv_name=\"%s" SUFFIX_NEW "\" || lv_name=\"%s" SUFFIX_OLD
                                     "\" || origin=\"%s\"",
                                     name, name, name, name, name),
                        rows);
}

/* ORLOP_NOT_FOUND also if it is somebody else's. */
static orlop_status pick_temporary(const struct group *group, struct orlop_call *call, json_t *rows,
                                   const char *name, const char *suffix, struct logical *logical)
{
    const char *whole = orlop_format(call, "%s%s", name, suffix);
    if (!whole)
        return ORLOP_TRANSIENT;
    if (!tags_have(row_text(row_named(rows, whole), "lv_tags"), group->tag))
        return ORLOP_NOT_FOUND;
    return group_pick(group, call, rows, whole, logical);
}

orlop_status lookup_drop_classic(struct group *group, struct orlop_call *call, const char *name,
                                 const char *snapshot)
{
    /* After a crash, the volume's attach and the snapshot's removal come here side by side. */
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(group);
    json_auto_t *rows = NULL;
    struct logical classic = {0};
    struct logical origin = {0};
    const char *tag = orlop_format(call, TAG_SNAPSHOT "%s", text_or(snapshot, ""));
    orlop_status status = tag ? select_family(group, call, name, &rows) : ORLOP_TRANSIENT;
    if (status == ORLOP_OK)
        status = pick_temporary(group, call, rows, name, SUFFIX_CUT, &classic);
    if (status == ORLOP_NOT_FOUND ||
        (status == ORLOP_OK && snapshot && !tags_have(classic.tags, tag)))
        return ORLOP_OK;
    if (status == ORLOP_OK && row_named(rows, name))
        status = group_pick(group, call, rows, name, &origin);
    if (status == ORLOP_OK && origin.name)
        status = repair_resume(group, call, &origin, &classic);
    if (status == ORLOP_OK)
        status = logical_remove(group, call, &classic);
    /* The kernel may still treat it as an origin, where the metadata never did or no longer does.
     */
    if (status == ORLOP_OK && origin.active)
        status = lvm_do(call, WORDS("lvchange", "--refresh", origin.full_name));
    return status;
}

static bool has_unfinished_snapshot(json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *tags = row_text(json_array_get(rows, i), "lv_tags");
        if (tags_after(tags, TAG_SNAPSHOT) && !tags_have_label(tags))
            return true;
    }
    return false;
}

static orlop_status remove_leftovers(struct group *group, struct orlop_call *call, json_t *rows,
                                     const char *name, bool has_volume)
{
    struct logical leftover;
    orlop_status status = pick_temporary(group, call, rows, name, SUFFIX_CUT, &leftover);
    if (status == ORLOP_OK)
        status = lookup_drop_classic(group, call, name, NULL);
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = pick_temporary(group, call, rows, name, SUFFIX_NEW, &leftover);
    if (status == ORLOP_OK)
        status = repair_remove(group, call, &leftover);
    if (has_volume && (status == ORLOP_OK || status == ORLOP_NOT_FOUND)) {
        status = pick_temporary(group, call, rows, name, SUFFIX_OLD, &leftover);
        if (status == ORLOP_OK)
            status = logical_remove(group, call, &leftover);
    }
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

/* Undoes a revert that got as far as setting the volume aside, and looks again. */
static orlop_status put_back(const struct group *group, struct orlop_call *call, const char *name,
                             const struct logical *old, json_t **rows)
{
    orlop_status status = lvm_do(call, WORDS("lvrename", group->name, old->name, name));
    json_decref(TAKE(*rows));
    return status == ORLOP_OK ? select_family(group, call, name, rows) : status;
}

orlop_status lookup_name(struct group *group, struct orlop_call *call, const char *name,
                         enum leftovers leftovers, struct logical *logical)
{
    json_auto_t *rows = NULL;
    orlop_status status = volume_check_name(call, name);
    if (status == ORLOP_OK)
        status = select_family(group, call, name, &rows);
    if (status == ORLOP_OK && !row_named(rows, name)) {
        status = pick_temporary(group, call, rows, name, SUFFIX_OLD, logical);
        if (status == ORLOP_OK && leftovers == LEFTOVERS_STAY)
            return ORLOP_OK;
        if (status == ORLOP_OK)
            status = put_back(group, call, name, logical, &rows);
    }
    if (status != ORLOP_OK && status != ORLOP_NOT_FOUND)
        return status;
    orlop_status found = group_pick(group, call, rows, name, logical);
    if (leftovers == LEFTOVERS_STAY || (found != ORLOP_OK && found != ORLOP_NOT_FOUND))
        return found;

    status = ORLOP_OK;
    if (found == ORLOP_OK && logical->thin_pool && logical->suspended &&
        has_unfinished_snapshot(rows))
        status = repair_resume(group, call, logical, NULL);
    if (status == ORLOP_OK)
        status = remove_leftovers(group, call, rows, name, found == ORLOP_OK);
    if (status != ORLOP_OK && leftovers == LEFTOVERS_MUST_GO)
        return status;
    if (status != ORLOP_OK)
        orlop_log(call->context, ORLOP_LOG_WARNING, "%s", call->host->error(call));
    /* Again, since the message may have been replaced. */
    return found == ORLOP_OK ? ORLOP_OK : group_pick(group, call, rows, name, logical);
}

orlop_status lookup_clear_up(struct group *group, struct orlop_call *call, const char *name,
                             orlop_status status)
{
    struct logical logical = {0};
    const char *cause = orlop_format(call, "%s", call->host->error(call));
    orlop_status left = lookup_name(group, call, name, LEFTOVERS_MUST_GO, &logical);
    if (left != ORLOP_OK && left != ORLOP_NOT_FOUND)
        status = ORLOP_UNCERTAIN;
    return orlop_fail(call, status, "%s", text_or(cause, "out of memory"));
}

/* If the configured group has changed, the volume must not be reported as gone. */
orlop_status lookup_volume(struct group *group, struct orlop_call *call,
                           const struct orlop_volume *volume, enum leftovers leftovers,
                           struct logical *logical)
{
    const char *own = text_or(orlop_pair_get(volume->attributes, "volumeGroup"), group->name);
    orlop_status status = lookup_name(group, call, volume->handle, leftovers, logical);
    if (status == ORLOP_NOT_FOUND && !text_equal(own, group->name))
        return orlop_fail(call, ORLOP_TRANSIENT,
                          "%s was made in the volume group %s, but plugins.%s.volume_group is %s",
                          volume->handle, own, call->context->name, group->name);
    return status == ORLOP_EXISTS ? ORLOP_FINAL : status;
}
