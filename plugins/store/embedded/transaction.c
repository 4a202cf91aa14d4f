#include "transaction.h"

#include "links.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <inttypes.h>

json_t *edit_begin(struct transaction *transaction, json_t *object)
{
    json_t *copy = json_deep_copy(object);
    database_allocated(transaction->database, copy);
    return copy;
}

void edit_set(struct transaction *transaction, json_t *object, const char *path, json_t *value)
{
    database_allocated(transaction->database, json_put_at(object, path, value));
}

void edit_annotate(struct transaction *transaction, json_t *object, const char *key,
                   const char *value)
{
    json_t *annotations = json_make_at(object, "metadata.annotations");
    database_allocated(transaction->database,
                       json_object_set_new(annotations, key, json_string(value)) == 0);
}

void edit_finalizer(struct transaction *transaction, json_t *object, const char *finalizer,
                    bool wanted)
{
    if (object_has_finalizer(object, finalizer) == wanted)
        return;
    if (!json_at(object, "metadata.finalizers"))
        edit_set(transaction, object, "metadata.finalizers", json_array());
    json_t *finalizers = json_at(object, "metadata.finalizers");
    if (wanted) {
        database_allocated(transaction->database,
                           json_array_append_new(finalizers, json_string(finalizer)) == 0);
        return;
    }
    for (size_t i = json_array_size(finalizers); i-- > 0;) {
        if (text_equal(json_string_value(json_array_get(finalizers, i)), finalizer))
            json_array_remove(finalizers, i);
    }
    if (json_array_size(finalizers) == 0)
        json_remove_at(object, "metadata.finalizers");
}

json_t *transaction_timestamp(const struct transaction *transaction)
{
    return json_string(timestamp_format(transaction->now).text);
}

void edit_deleting(struct transaction *transaction, json_t *object)
{
    if (object_is_deleting(object))
        return;
    edit_set(transaction, object, "metadata.deletionTimestamp", transaction_timestamp(transaction));
    edit_set(transaction, object, "metadata.deletionGracePeriodSeconds", json_integer(0));
    int64_t generation = json_integer_at(object, "metadata.generation", 0);
    if (generation > 0)
        edit_set(transaction, object, "metadata.generation", json_integer(generation + 1));
}

static void record(struct transaction *transaction, json_t *old, const char *key, json_t *object)
{
    json_t *change = json_pack("{s:O*, s:O}", "old", old, key, object);
    database_allocated(transaction->database,
                       json_array_append_new(transaction->changes, change) == 0);
}

/* Whether the annotation had a value, and has another or none now. */
static bool withdraws(json_t *old, json_t *object, const char *annotation)
{
    const char *before = text_or(object_annotation(old, annotation), NULL);
    return before && !text_equal(before, object_annotation(object, annotation));
}

/* `object` is NULL if it is removed. */
static bool makes_room(json_t *old, json_t *object)
{
    if (!old || text_equal(json_text_of(old, "kind"), KIND_EVENT))
        return false;
    const char *policy = "spec.persistentVolumeReclaimPolicy";
    return !object || object_is_deleting(object) || withdraws(old, object, ANNOTATION_MOUNT_PATH) ||
           withdraws(old, object, ANNOTATION_PROTECT) ||
           !text_equal(json_text_at(old, policy), json_text_at(object, policy));
}

void transaction_remove(struct transaction *transaction, json_t *old, json_t *last)
{
    transaction->makes_room |= makes_room(old, NULL);
    database_remove(transaction->database, old);
    edit_set(transaction, last, "metadata.resourceVersion",
             json_sprintf("%" PRId64, transaction->database->counters.version));
    record(transaction, old, "last", last);
}

void transaction_save(struct transaction *transaction, json_t *old, json_t *object)
{
    if (transaction->database->failure.code || json_equal(old, object))
        return;
    if (old && object_is_deleting(object) && !json_at(object, "metadata.finalizers")) {
        transaction_remove(transaction, old, object);
        return;
    }
    transaction->makes_room |= makes_room(old, object);
    database_put(transaction->database, old, object, transaction->now);
    record(transaction, old, "new", object);
}

static struct tag key_of(const struct mark *mark)
{
    return tag_of(mark->kind->short_name ? mark->kind->short_name : mark->kind->name,
                  object_key(mark->namespace_name, mark->name).text);
}

void transaction_mark(struct transaction *transaction, const char *kind, const char *namespace_name,
                      const char *name)
{
    struct mark wanted = {.kind = database_kind(transaction->database, kind)};
    if (!wanted.kind || !name)
        return;
    snprintf(wanted.namespace_name, sizeof(wanted.namespace_name), "%s",
             kind_is_namespaced(wanted.kind) ? text_or(namespace_name, "") : "");
    snprintf(wanted.name, sizeof(wanted.name), "%s", name);
    struct tag key = key_of(&wanted);
    if (map_get(&transaction->marks, key.text))
        return;
    struct mark *mark = malloc(sizeof(*mark));
    if (mark && map_put(&transaction->marks, key.text, mark)) {
        *mark = wanted;
        return;
    }
    free(mark);
    database_allocated(transaction->database, false);
}

bool transaction_mark_object(void *transaction, json_t *object)
{
    transaction_mark(transaction, json_text_of(object, "kind"), object_namespace(object),
                     object_name(object));
    return true;
}

void transaction_mark_linked(struct transaction *transaction, const char *type, const char *value)
{
    database_visit_linked(transaction->database, tag_of(type, value).text, 0, INT64_MAX,
                          transaction_mark_object, transaction);
}

bool transaction_next_mark(struct transaction *transaction, struct mark *mark)
{
    struct mark *first = map_first(&transaction->marks);
    if (!first)
        return false;
    *mark = *first;
    free(map_remove(&transaction->marks, key_of(mark).text));
    return true;
}
