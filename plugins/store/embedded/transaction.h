/* What the verbs and the controllers share while a batch runs on the worker. An object that was
 * loaded or saved is never changed: each write saves an edited copy. */
#ifndef EMBEDDED_TRANSACTION_H
#define EMBEDDED_TRANSACTION_H

#include "database.h"
#include "support/base/map.h"

struct transaction {
    struct database *database;
    const char *node_name;
    /* On the wall clock. */
    int64_t now;
    /* Each write adds {"old", "new"} here; a deletion has "last" in place of "new". */
    json_t *changes;
    /* One of the writes is a step towards a deletion or an unmount. */
    bool makes_room;
    /* Objects for the controllers to look at: struct mark, by key. */
    struct map marks;
};

struct mark {
    const struct orlop_kind *kind;
    char namespace_name[64];
    char name[254];
};

/* A copy to edit, and edits of it. Running out of memory fails the transaction. */
json_t *edit_begin(struct transaction *transaction, json_t *object);
/* Steals `value`. */
void edit_set(struct transaction *transaction, json_t *object, const char *path, json_t *value);
void edit_annotate(struct transaction *transaction, json_t *object, const char *key,
                   const char *value);
void edit_finalizer(struct transaction *transaction, json_t *object, const char *finalizer,
                    bool wanted);
json_t *transaction_timestamp(const struct transaction *transaction);

/* Stores `object` in place of `old`, which is NULL for a new one, unless they are equal. An object
 * that is being deleted goes when it has no finalizer left. */
void transaction_save(struct transaction *transaction, json_t *old, json_t *object);
/* Removes `old` at once. Watchers see `last` as its final state. */
void transaction_remove(struct transaction *transaction, json_t *old, json_t *last);
/* Marks `object`, an edited copy, as being deleted. */
void edit_deleting(struct transaction *transaction, json_t *object);

void transaction_mark(struct transaction *transaction, const char *kind, const char *namespace_name,
                      const char *name);
/* A database_visit_fn whose data is the transaction. */
bool transaction_mark_object(void *transaction, json_t *object);
void transaction_mark_linked(struct transaction *transaction, const char *type, const char *value);
/* Takes the oldest mark. False if there is none. */
bool transaction_next_mark(struct transaction *transaction, struct mark *mark);

#endif
