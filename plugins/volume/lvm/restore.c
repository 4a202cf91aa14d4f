#include "restore.h"

#include "copy.h"
#include "lookup.h"
#include "request.h"
#include "snapshots.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"

#include <inttypes.h>

/* What NAME+new is to be. */
struct plan {
    struct group *group;
    struct orlop_call *call;
    const char *name;
    /* NULL for a thick volume. */
    const char *thin_pool;
    uint64_t bytes;
    /* It takes the place of a thin volume, so it adds nothing to what the pool has promised. */
    bool replaces_thin;
    /* The options that tag it. */
    struct command tags;
    struct logical snapshot;
    struct logical made;
};

static orlop_status find_snapshot(struct plan *plan, const char *name)
{
    orlop_status status = snapshot_lookup(plan->group, plan->call, name, &plan->snapshot);
    if (status == ORLOP_OK && !tags_have_label(plan->snapshot.tags))
        return orlop_fail(plan->call, ORLOP_NOT_FOUND, "the snapshot %s was never finished", name);
    if (status == ORLOP_OK && plan->snapshot.bytes > plan->bytes)
        return orlop_fail(plan->call, ORLOP_INVALID, "the snapshot %s needs a volume of %s", name,
                          quantity_approximate(plan->snapshot.bytes).text);
    return status;
}

static bool can_share(const struct plan *plan)
{
    return plan->thin_pool && text_equal(plan->thin_pool, plan->snapshot.thin_pool);
}

/* Makes it a thin snapshot of the snapshot if it can be, and otherwise blank. */
static orlop_status allocate(struct plan *plan)
{
    struct orlop_call *call = plan->call;
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(plan->group);
    orlop_status status = group_admit(plan->group, call, plan->thin_pool,
                                      plan->replaces_thin ? plan->bytes : 0, &plan->bytes);
    if (status != ORLOP_OK)
        return status;

    struct command command = {.broken = plan->tags.broken};
    if (can_share(plan)) {
        lvm_begin(&command, "lvcreate");
        command_add_all(&command, WORDS("--snapshot", "--permission=rw", "--setactivationskip=n",
                                        "--activate=n"));
    } else {
        logical_begin_blank(call, &command, plan->thin_pool, plan->bytes);
    }
    command_add(&command, orlop_format(call, "--name=%s" SUFFIX_NEW, plan->name));
    command_add_all(&command, plan->tags.words);
    command_add(&command, can_share(plan) ? plan->snapshot.full_name : plan->group->name);
    status = lvm_change(call, &command);
    if (status == ORLOP_OK)
        status = lookup_temporary(plan->group, call, plan->name, SUFFIX_NEW, &plan->made);
    if (status != ORLOP_OK || plan->made.bytes >= plan->bytes)
        return status;
    const char *size = orlop_format(call, "--size=%" PRIu64 "b", plan->bytes);
    return size ? lvm_do(call, WORDS("lvextend", size, plan->made.full_name)) : ORLOP_FINAL;
}

/* Several restores may read one snapshot. The lock keeps the one that finishes from deactivating it
 * before the next has opened it. */
static orlop_status open_snapshot(struct plan *plan, int *fd)
{
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(plan->group);
    orlop_status status = logical_activate(plan->call, &plan->snapshot);
    return status == ORLOP_OK ? copy_open_source(plan->call, &plan->snapshot, false, fd) : status;
}

/* A snapshot that stays active does no harm, so a failure here is not the call's. */
static void release_snapshot(struct plan *plan)
{
    struct logical now = {0};
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(plan->group);
    if (group_find(plan->group, plan->call, plan->snapshot.name, &now) == ORLOP_OK && !now.open)
        logical_deactivate(plan->call, &now);
}

static orlop_status fill(struct plan *plan)
{
    int fd = -1;
    orlop_status status = open_snapshot(plan, &fd);
    if (status == ORLOP_OK)
        status = copy_onto(plan->call, fd, plan->snapshot.bytes, &plan->made);
    cleanup_close(&fd);
    release_snapshot(plan);
    /* The rename of an inactive volume touches nothing but the metadata. */
    return status == ORLOP_OK ? logical_deactivate(plan->call, &plan->made) : status;
}

static orlop_status build(struct plan *plan)
{
    orlop_status status = allocate(plan);
    return status == ORLOP_OK && !can_share(plan) ? fill(plan) : status;
}

static orlop_status rename_to(struct plan *plan, const struct logical *logical, const char *suffix)
{
    const char *name = orlop_format(plan->call, "%s%s", plan->name, suffix);
    return name ? lvm_do(plan->call, WORDS("lvrename", plan->group->name, logical->name, name))
                : ORLOP_FINAL;
}

static orlop_status make_restored(struct group *group, struct orlop_call *call,
                                  const struct orlop_volume_create *request, const char *snapshot,
                                  struct logical *logical)
{
    struct plan plan = {
        .group = group, .call = call, .name = request->name, .bytes = request->bytes};
    request_add_tags(group, call, request, &plan.tags);
    orlop_status status = request_choose_pool(group, call, request->spec, &plan.thin_pool);
    if (status == ORLOP_OK)
        status = find_snapshot(&plan, snapshot);
    if (status != ORLOP_OK)
        return status;
    status = build(&plan);
    if (status == ORLOP_OK)
        status = rename_to(&plan, &plan.made, "");
    if (status != ORLOP_OK)
        return lookup_clear_up(plan.group, call, plan.name, status);
    return group_find(group, call, plan.name, logical) == ORLOP_OK ? ORLOP_OK : ORLOP_UNCERTAIN;
}

orlop_status lvm_restore(void *instance, struct orlop_call *call,
                         const struct orlop_volume_create *request, const char *snapshot,
                         struct orlop_volume_result *result)
{
    struct logical logical = {0};
    orlop_status status = request_find(instance, call, request, &logical);
    if (status == ORLOP_OK && tags_have(logical.tags, TAG_UNUSED))
        return orlop_fail(call, ORLOP_EXISTS, "%s exists already, and is empty", logical.full_name);
    if (status == ORLOP_NOT_FOUND)
        status = make_restored(instance, call, request, snapshot, &logical);
    if (status != ORLOP_OK)
        return status;
    return request_describe(instance, call, &logical, result) == ORLOP_OK ? ORLOP_OK
                                                                          : ORLOP_UNCERTAIN;
}

/* All but TAG_DIRTY, which would have the new content zeroed. */
static void keep_tags(struct plan *plan, const struct logical *old)
{
    for (const char *tag = old->tags; *tag; tag += strspn(tag, ",")) {
        int length = (int)strcspn(tag, ",");
        if (!text_starts(tag, TAG_DIRTY))
            command_add(&plan->tags, orlop_format(plan->call, "--addtag=%.*s", length, tag));
        tag += length;
    }
}

static orlop_status require_replaceable(const struct group *group, struct orlop_call *call,
                                        struct logical *old)
{
    if (!old->plain)
        return orlop_fail(call, ORLOP_INFEASIBLE,
                          "%s is neither linear nor thin, and a revert would lose its layout: "
                          "make a new volume from the snapshot instead",
                          old->full_name);
    orlop_status status = logical_require_closed(group, call, old);
    return status == ORLOP_OK ? group_require_no_dependents(group, call, old) : status;
}

/* The second rename decides. Before it, the next lookup puts the old volume back; after it, the
 * next lookup removes that. */
static orlop_status swap(struct plan *plan, const struct logical *old)
{
    /* This fails if somebody has opened it during the copy. */
    orlop_status status = logical_deactivate(plan->call, old);
    if (status == ORLOP_OK)
        status = rename_to(plan, old, SUFFIX_OLD);
    return status == ORLOP_OK ? rename_to(plan, &plan->made, "") : status;
}

orlop_status lvm_revert(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                        const char *snapshot)
{
    struct logical old = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_MUST_GO, &old);
    struct plan plan = {.group = instance,
                        .call = call,
                        .name = old.name,
                        .thin_pool = old.thin_pool,
                        .bytes = old.bytes,
                        .replaces_thin = old.thin_pool};
    if (status == ORLOP_OK)
        status = require_replaceable(instance, call, &old);
    if (status == ORLOP_OK)
        status = find_snapshot(&plan, snapshot);
    if (status != ORLOP_OK)
        return status;
    keep_tags(&plan, &old);
    status = build(&plan);
    if (status == ORLOP_OK)
        status = swap(&plan, &old);
    if (status != ORLOP_OK)
        return lookup_clear_up(plan.group, call, plan.name, status);
    /* The revert is done, even if the old content cannot be removed yet. */
    lookup_name(instance, call, plan.name, LEFTOVERS_GO, &old);
    return ORLOP_OK;
}
