/* Garbage collection: an object goes when all its owners have gone. */
#include "controllers.h"
#include "links.h"
#include "support/base/text.h"

#define OWNERS "metadata.ownerReferences"

enum owner_state {
    OWNER_PRESENT,
    OWNER_GONE,
    /* It is being deleted, and waits for its dependents to go first. */
    OWNER_WAITING,
    /* It is being deleted, and leaves its dependents behind. */
    OWNER_LEAVING
};

static enum owner_state state_of(json_t *owner)
{
    if (!object_is_deleting(owner))
        return OWNER_PRESENT;
    if (object_has_finalizer(owner, FINALIZER_ORPHAN))
        return OWNER_LEAVING;
    return object_has_finalizer(owner, FINALIZER_FOREGROUND) ? OWNER_WAITING : OWNER_PRESENT;
}

/* An owner that this store cannot hold, such as a StatefulSet, is never taken for gone. */
static enum owner_state look_up(struct transaction *transaction, json_t *object, json_t *reference)
{
    const struct orlop_kind *kind =
        database_kind(transaction->database, json_text_of(reference, "kind"));
    if (!kind || (kind_is_namespaced(kind) && !object_namespace(object)) ||
        !text_equal(kind->api_version, json_text_of(reference, "apiVersion")))
        return OWNER_PRESENT;
    json_auto_t *owner = database_get(transaction->database, kind->name,
                                      kind_is_namespaced(kind) ? object_namespace(object) : NULL,
                                      json_text_of(reference, "name"));
    if (!owner || !text_equal(object_uid(owner), json_text_of(reference, "uid")))
        return OWNER_GONE;
    return state_of(owner);
}

static bool sync_dependent(struct transaction *transaction, json_t *object)
{
    json_t *references = json_at(object, OWNERS);
    if (!references)
        return false;
    json_auto_t *kept = json_array();
    json_auto_t *not_leaving = json_array();
    bool leaving = false;
    for (size_t i = 0; i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        enum owner_state state = look_up(transaction, object, reference);
        leaving |= state == OWNER_LEAVING;
        database_allocated(
            transaction->database,
            (state != OWNER_PRESENT || json_array_append(kept, reference) == 0) &&
                (state == OWNER_LEAVING || json_array_append(not_leaving, reference) == 0));
    }
    if (json_array_size(kept) == json_array_size(references))
        return false;

    json_auto_t *edited = edit_begin(transaction, object);
    json_t *remaining = leaving ? not_leaving : kept;
    if (json_array_size(remaining) > 0)
        edit_set(transaction, edited, OWNERS, json_deep_copy(remaining));
    else if (leaving)
        json_remove_at(edited, OWNERS);
    else
        edit_deleting(transaction, edited);
    transaction_save(transaction, object, edited);
    return !json_equal(object, edited);
}

struct blockers {
    json_t *owner;
    bool found;
};

static bool find_blocker(void *data, json_t *dependent)
{
    struct blockers *blockers = data;
    json_t *references = json_at(dependent, OWNERS);
    for (size_t i = 0; i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        if (text_equal(json_text_of(reference, "uid"), object_uid(blockers->owner)) &&
            (state_of(blockers->owner) == OWNER_LEAVING ||
             json_true_at(reference, "blockOwnerDeletion")))
            blockers->found = true;
    }
    return !blockers->found;
}

static bool sync_owner(struct transaction *transaction, json_t *owner)
{
    enum owner_state state = state_of(owner);
    if (state == OWNER_PRESENT)
        return false;
    struct blockers blockers = {.owner = owner};
    database_visit_linked(transaction->database, tag_of(TAG_OWNED, object_uid(owner)).text, 0, 0,
                          find_blocker, &blockers);
    if (blockers.found)
        return false;
    json_auto_t *edited = edit_begin(transaction, owner);
    edit_finalizer(transaction, edited,
                   state == OWNER_LEAVING ? FINALIZER_ORPHAN : FINALIZER_FOREGROUND, false);
    transaction_save(transaction, owner, edited);
    return true;
}

bool collector_sync(struct transaction *transaction, json_t *object)
{
    return sync_dependent(transaction, object) || sync_owner(transaction, object);
}

void collector_notice(struct transaction *transaction, json_t *old, json_t *object)
{
    if (!object || state_of(object) != OWNER_PRESENT)
        transaction_mark_linked(transaction, TAG_OWNED, object_uid(object ? object : old));

    json_t *before = json_at(old, OWNERS);
    json_t *after = json_at(object, OWNERS);
    bool owners_changed = (before || after) && !json_equal(before, after);
    if (object && (owners_changed || state_of(object) != OWNER_PRESENT))
        transaction_mark_object(transaction, object);
    for (size_t i = 0; owners_changed && i < json_array_size(before); i++) {
        json_t *reference = json_array_get(before, i);
        transaction_mark(transaction, json_text_of(reference, "kind"), object_namespace(old),
                         json_text_of(reference, "name"));
    }
}
