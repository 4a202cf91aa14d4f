#include "database.h"

#include "links.h"
#include "support/base/text.h"

#include <inttypes.h>

enum statement {
    BEGIN,
    COMMIT,
    READ_COUNTERS,
    WRITE_VERSION,
    GET,
    INSERT,
    UPDATE,
    REMOVE,
    LINK,
    UNLINK,
    OF_KIND,
    OF_NAMESPACE,
    LINKED,
    OLDEST_EVENT
};

#define WHERE_KEY " WHERE kind = ?1 AND namespace = ?2 AND name = ?3"

static const char *const STATEMENTS[DATABASE_STATEMENTS] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [READ_COUNTERS] = "SELECT version, (SELECT count(*) FROM objects WHERE kind = 'Event')"
                      " FROM counter",
    [WRITE_VERSION] = "UPDATE counter SET version = ?1",
    [GET] = "SELECT body, kind FROM objects" WHERE_KEY,
    [INSERT] = "INSERT INTO objects (kind, namespace, name, body, event_time)"
               " VALUES (?1, ?2, ?3, ?4, ?5)",
    [UPDATE] = "UPDATE objects SET body = ?4, event_time = ?5" WHERE_KEY,
    [REMOVE] = "DELETE FROM objects" WHERE_KEY,
    [LINK] = "INSERT OR IGNORE INTO links SELECT ?4, ?5, id FROM objects" WHERE_KEY,
    [UNLINK] = "DELETE FROM links WHERE tag = ?4 AND rank = ?5"
               " AND id = (SELECT id FROM objects" WHERE_KEY ")",
    [OF_KIND] = "SELECT body, kind FROM objects WHERE kind = ?1 AND (namespace, name) > (?2, ?3)"
                " ORDER BY namespace, name",
    [OF_NAMESPACE] =
        "SELECT body, kind FROM objects WHERE kind = ?1 AND namespace = ?2 ORDER BY name",
    [LINKED] = "SELECT body, kind FROM links CROSS JOIN objects USING (id)"
               " WHERE tag = ?1 AND rank BETWEEN ?2 AND ?3 ORDER BY rank, links.id",
    [OLDEST_EVENT] = "SELECT body, kind, event_time FROM objects WHERE event_time IS NOT NULL"
                     " ORDER BY event_time",
};

const struct orlop_kind *database_kind(const struct database *database, const char *name)
{
    const struct orlop_kind *kind = kind_named(database->kinds, name);
    return kind && kind->fields ? kind : NULL;
}

static void describe_failure(struct database *database, int result)
{
    struct database_failure *failure = &database->failure;
    /* sqlite3_system_errno() knows nothing of a failed commit. */
    int cause = (result & 0xff) == SQLITE_IOERR || (result & 0xff) == SQLITE_CANTOPEN ? errno : 0;
    if (result == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
        *failure = (struct database_failure){.code = 507, .reason = "InsufficientStorage"};
        snprintf(failure->message, sizeof(failure->message),
                 "no space is left on the disk that holds %s, so the change was not stored: free "
                 "some space there and try again",
                 database->folder);
    } else {
        *failure = (struct database_failure){.code = 503, .reason = "ServiceUnavailable"};
        snprintf(failure->message, sizeof(failure->message),
                 "cannot use the database %s/" DATABASE_FILE ": %s%s%s", database->folder,
                 sqlite3_errstr(result), cause ? ": " : "", cause ? strerror(cause) : "");
    }
    /* The transaction may have reached the disk whole, and would then be found after a crash. */
    if (result == SQLITE_IOERR_FSYNC) {
        failure->code = 504;
        failure->reason = "Timeout";
    }
}

void database_set_damaged(struct database *database, const char *detail)
{
    /* SQLite's own checks report a page that they had no memory to read as a bad one. */
    if (errno == ENOMEM) {
        describe_failure(database, SQLITE_NOMEM);
        return;
    }
    database->damaged = true;
    if (database->sql)
        sqlite3_db_config(database->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    struct database_failure *failure = &database->failure;
    *failure = (struct database_failure){.code = 500, .reason = "InternalError"};
    snprintf(failure->message, sizeof(failure->message),
             "the database %s/" DATABASE_FILE " is damaged (%.100s). It was left as it is, and no "
             "volume is affected. With orlopd stopped, move it aside (mv %s %s.damaged), start "
             "orlopd, and run `orlop recover` to bring the volumes back as claims",
             database->folder, detail, database->folder, database->folder);
}

bool database_check(struct database *database, int result)
{
    if (database->failure.code)
        return false;
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    if ((result & 0xff) == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        database_set_damaged(database, sqlite3_errstr(result));
    else
        describe_failure(database, result);
    return false;
}

bool database_allocated(struct database *database, bool succeeded)
{
    return database_check(database, succeeded ? SQLITE_OK : SQLITE_NOMEM);
}

/* NULL after a failure. SQLite's calls take that, and do nothing. */
static sqlite3_stmt *prepare(struct database *database, enum statement which)
{
    sqlite3_stmt **statement = &database->statements[which];
    if (!*statement && !database->failure.code)
        database_check(database, sqlite3_prepare_v3(database->sql, STATEMENTS[which], -1,
                                                    SQLITE_PREPARE_PERSISTENT, statement, NULL));
    return database->failure.code ? NULL : *statement;
}

static void bind_text(struct database *database, sqlite3_stmt *statement, int at, const char *text)
{
    if (statement)
        database_check(database,
                       sqlite3_bind_text(statement, at, text_or(text, ""), -1, SQLITE_STATIC));
}

static void bind_number(struct database *database, sqlite3_stmt *statement, int at, int64_t number)
{
    if (statement)
        database_check(database, sqlite3_bind_int64(statement, at, number));
}

static sqlite3_stmt *prepare_key(struct database *database, enum statement which, const char *kind,
                                 const char *namespace_name, const char *name)
{
    sqlite3_stmt *statement = prepare(database, which);
    bind_text(database, statement, 1, kind);
    bind_text(database, statement, 2, namespace_name);
    bind_text(database, statement, 3, name);
    return statement;
}

static sqlite3_stmt *prepare_object(struct database *database, enum statement which, json_t *object)
{
    return prepare_key(database, which, json_text_of(object, "kind"), object_namespace(object),
                       object_name(object));
}

static bool next_row(struct database *database, sqlite3_stmt *statement)
{
    if (database->failure.code)
        return false;
    int result = sqlite3_step(statement);
    return database_check(database, result) && result == SQLITE_ROW;
}

static void finish(sqlite3_stmt *statement)
{
    if (statement) {
        sqlite3_reset(statement);
        sqlite3_clear_bindings(statement);
    }
}

static void execute(struct database *database, sqlite3_stmt *statement)
{
    next_row(database, statement);
    finish(statement);
}

/* Passes over the rows of other kinds, which a newer release or a plugin has written. */
static json_t *next_object(struct database *database, sqlite3_stmt *statement)
{
    while (next_row(database, statement)) {
        const char *body = (const char *)sqlite3_column_text(statement, 0);
        const char *kind = (const char *)sqlite3_column_text(statement, 1);
        if (!database_allocated(database, body && kind) || !database_kind(database, kind))
            continue;
        json_t *object = json_parse(body);
        if (object_name(object) && text_equal(json_text_of(object, "kind"), kind))
            return object;
        database_set_damaged(database, "an object in it cannot be read");
        json_decref(object);
    }
    return NULL;
}

static void visit_rows(struct database *database, sqlite3_stmt *statement, database_visit_fn *visit,
                       void *data)
{
    for (bool more = true; more;) {
        json_auto_t *object = next_object(database, statement);
        more = object && visit(data, object);
    }
    finish(statement);
}

void database_read_counters(struct database *database)
{
    sqlite3_stmt *statement = prepare(database, READ_COUNTERS);
    if (next_row(database, statement)) {
        database->counters.version = sqlite3_column_int64(statement, 0);
        database->counters.events = sqlite3_column_int64(statement, 1);
        database->committed = database->counters;
    } else if (!database->failure.code) {
        database_set_damaged(database, "its resource version is missing");
    }
    finish(statement);
}

void database_begin(struct database *database, bool relaxed)
{
    database->failure.code = 0;
    errno = 0;
    int result = relaxed == database->relaxed ? SQLITE_OK
                                              : sqlite3_exec(database->sql,
                                                             relaxed ? "PRAGMA synchronous = NORMAL"
                                                                     : "PRAGMA synchronous = FULL",
                                                             NULL, NULL, NULL);
    if (result == SQLITE_OK)
        database->relaxed = relaxed;
    else
        describe_failure(database, result);
    execute(database, prepare(database, BEGIN));
}

bool database_commit(struct database *database)
{
    if (database->counters.version != database->committed.version) {
        sqlite3_stmt *statement = prepare(database, WRITE_VERSION);
        bind_number(database, statement, 1, database->counters.version);
        execute(database, statement);
    }
    execute(database, prepare(database, COMMIT));
    if (!database->failure.code) {
        database->committed = database->counters;
        return true;
    }
    database->counters = database->committed;
    if (!sqlite3_get_autocommit(database->sql))
        sqlite3_exec(database->sql, "ROLLBACK", NULL, NULL, NULL);
    /* On a full disk, checkpoint: the write-ahead log then reuses the space that it has. */
    if (database->failure.code == 507)
        sqlite3_wal_checkpoint(database->sql, NULL);
    return false;
}

json_t *database_get(struct database *database, const char *kind, const char *namespace_name,
                     const char *name)
{
    sqlite3_stmt *statement = prepare_key(database, GET, kind, namespace_name, name);
    json_t *object = next_object(database, statement);
    finish(statement);
    return object;
}

/* Runs LINK or UNLINK for each link of `object` that `other`, which may be NULL, does not have. */
static void change_links(struct database *database, enum statement which, json_t *object,
                         json_t *other)
{
    json_auto_t *links = links_of(object);
    json_auto_t *others = links_of(other);
    database_allocated(database, links && others);
    const char *tag = NULL;
    json_t *rank = NULL;
    json_object_foreach (links, tag, rank) {
        if (json_equal(rank, json_object_get(others, tag)))
            continue;
        sqlite3_stmt *statement = prepare_object(database, which, object);
        bind_text(database, statement, 4, tag);
        bind_number(database, statement, 5, json_integer_value(rank));
        execute(database, statement);
    }
}

static bool is_event(json_t *object)
{
    return text_equal(json_text_of(object, "kind"), KIND_EVENT);
}

static void advance_version(struct database *database)
{
    if (database->damaged && !database->failure.code)
        database_set_damaged(database, "an earlier read failed");
    database->counters.version++;
}

void database_put(struct database *database, json_t *old, json_t *object, int64_t now)
{
    advance_version(database);
    database_allocated(database, json_put_at(object, "metadata.resourceVersion",
                                             json_sprintf("%" PRId64, database->counters.version)));
    AUTO_FREE char *body = json_print(object);
    database_allocated(database, body);

    sqlite3_stmt *statement = prepare_object(database, old ? UPDATE : INSERT, object);
    bind_text(database, statement, 4, body);
    if (is_event(object)) {
        bind_number(database, statement, 5, now);
        database->counters.events += !old;
    }
    execute(database, statement);
    change_links(database, UNLINK, old, object);
    change_links(database, LINK, object, old);
}

void database_link(struct database *database, json_t *object)
{
    change_links(database, LINK, object, NULL);
}

void database_remove(struct database *database, json_t *old)
{
    advance_version(database);
    database->counters.events -= is_event(old);
    change_links(database, UNLINK, old, NULL);
    execute(database, prepare_object(database, REMOVE, old));
}

void database_visit_kind(struct database *database, const char *kind, json_t *after,
                         database_visit_fn *visit, void *data)
{
    visit_rows(database,
               prepare_key(database, OF_KIND, kind, object_namespace(after), object_name(after)),
               visit, data);
}

void database_visit_namespace(struct database *database, const char *kind,
                              const char *namespace_name, database_visit_fn *visit, void *data)
{
    sqlite3_stmt *statement = prepare(database, OF_NAMESPACE);
    bind_text(database, statement, 1, kind);
    bind_text(database, statement, 2, namespace_name);
    visit_rows(database, statement, visit, data);
}

void database_visit_linked(struct database *database, const char *tag, int64_t least, int64_t most,
                           database_visit_fn *visit, void *data)
{
    sqlite3_stmt *statement = prepare(database, LINKED);
    bind_text(database, statement, 1, tag);
    bind_number(database, statement, 2, least);
    bind_number(database, statement, 3, most);
    visit_rows(database, statement, visit, data);
}

json_t *database_oldest_event(struct database *database, int64_t *written)
{
    sqlite3_stmt *statement = prepare(database, OLDEST_EVENT);
    json_t *event = next_object(database, statement);
    if (event)
        *written = sqlite3_column_int64(statement, 2);
    finish(statement);
    return event;
}
