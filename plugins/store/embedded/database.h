/* Objects in SQLite. One thread at a time may use a database.
 *
 * Failure is sticky: after the first, reads find nothing, writes do nothing, and the transaction
 * cannot commit. So a caller that takes a failed read for an absent object does no harm.
 */
#ifndef EMBEDDED_DATABASE_H
#define EMBEDDED_DATABASE_H

#include "support/kube/object.h"

#include <orlop/host.h>
#include <sqlite3.h>

#define DATABASE_FILE "objects.db"
#define DATABASE_STATEMENTS 14

struct database_failure {
    /* An HTTP status, or 0. */
    int code;
    const char *reason;
    char message[768];
};

struct database_counters {
    /* The last resource version that was given out. */
    int64_t version;
    int64_t events;
};

struct database {
    /* Set before it is opened. */
    const struct orlop_kind *const *kinds;
    sqlite3 *sql;
    const char *folder;
    sqlite3_stmt *statements[DATABASE_STATEMENTS];
    struct database_counters counters;
    struct database_counters committed;
    struct database_failure failure;
    /* Once damage is seen, nothing more is written. */
    bool damaged;
    /* As in the last database_begin(). */
    bool relaxed;
};

/* Returns true to go on. `object` is borrowed. A visitor may not start another visit. */
typedef bool database_visit_fn(void *data, json_t *object);

/* NULL unless the store holds this kind. Rows of other kinds are never read or changed. */
const struct orlop_kind *database_kind(const struct database *database, const char *name);

/* A new database starts with `seed`, which may be NULL. `folder` must outlive it. */
orlop_status database_open(struct database *database, struct orlop_call *call, const char *folder,
                           json_t *seed);
void database_close(struct database *database);

/* A `relaxed` transaction is not synced, and so may be lost until a later one is. */
void database_begin(struct database *database, bool relaxed);
/* Makes the transaction durable, or undoes it and returns false with the cause in `failure`. */
bool database_commit(struct database *database);
/* Records the failure that an SQLite result stands for, if any. Returns whether all is well. */
bool database_check(struct database *database, int result);
/* The same for an allocation. */
bool database_allocated(struct database *database, bool succeeded);

/* A new value, or NULL. `namespace_name` is NULL for a kind that has none. */
json_t *database_get(struct database *database, const char *kind, const char *namespace_name,
                     const char *name);
/* Replaces `old`, which is NULL for a new object, and gives `object` its resource version. */
void database_put(struct database *database, json_t *old, json_t *object, int64_t now);
/* Adds the links that a stored object lacks. */
void database_link(struct database *database, json_t *object);
/* `old` is the object as stored. */
void database_remove(struct database *database, json_t *old);

/* In the order of namespace and name: those after the object `after`, which may be NULL. */
void database_visit_kind(struct database *database, const char *kind, json_t *after,
                         database_visit_fn *visit, void *data);
void database_visit_namespace(struct database *database, const char *kind,
                              const char *namespace_name, database_visit_fn *visit, void *data);
/* Those with this tag (see links.h) and a rank within the bounds, the lowest first. */
void database_visit_linked(struct database *database, const char *tag, int64_t least, int64_t most,
                           database_visit_fn *visit, void *data);
/* The Event that was written longest ago, and when; or NULL. */
json_t *database_oldest_event(struct database *database, int64_t *written);

/* Between database.c and database_file.c. */
void database_read_counters(struct database *database);
/* Marks the database damaged, unless errno (cleared as each transaction begins) is ENOMEM. */
void database_set_damaged(struct database *database, const char *detail);

#endif
