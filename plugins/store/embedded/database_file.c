/* Making, checking and closing the database's file. */
#include "database.h"
#include "support/base/file.h"
#include "support/base/spare.h"
#include "support/base/text.h"

#include <inttypes.h>
#include <sys/stat.h>

/* "orlp" */
#define APPLICATION_ID 0x6f726c70
/* Rises when a change of the tables, or of the tags in links.h, would mislead an older release. */
#define FORMAT 1

static const char TABLES[] =
    "CREATE TABLE counter (version INTEGER NOT NULL);"
    "INSERT INTO counter VALUES (0);"
    "CREATE TABLE objects (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, namespace TEXT NOT NULL,"
    " name TEXT NOT NULL, event_time INTEGER, body TEXT NOT NULL, UNIQUE (kind, namespace, name));"
    "CREATE INDEX events ON objects (event_time) WHERE event_time IS NOT NULL;"
    "CREATE TABLE links (tag TEXT, rank INTEGER, id INTEGER, PRIMARY KEY (tag, rank, id))"
    " WITHOUT ROWID;";

/* The exclusive lock keeps the log's index off the disk, so that a full disk does not stop reading.
 * It must be asked for first. The kernel caches the file, so SQLite's own cache can be small. */
static const char BEFORE_READING[] = "PRAGMA locking_mode = EXCLUSIVE;"
                                     "PRAGMA cache_size = -256;"
                                     "PRAGMA temp_store = MEMORY;";

static const char BEFORE_WRITING[] = "PRAGMA journal_mode = WAL;"
                                     "PRAGMA synchronous = FULL;"
                                     "PRAGMA secure_delete = FAST;"
                                     "PRAGMA wal_autocheckpoint = 500;"
                                     "PRAGMA journal_size_limit = 4194304;";

static bool run(struct database *database, const char *script)
{
    return !database->failure.code &&
           database_check(database, sqlite3_exec(database->sql, script, NULL, NULL, NULL));
}

static bool connect_to(struct database *database, const char *path)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (!database_check(database, sqlite3_open_v2(path, &database->sql, flags, NULL)))
        return false;
    sqlite3_extended_result_codes(database->sql, 1);
    /* Until the file is known to be ours and sound, closing must not write to it. */
    sqlite3_db_config(database->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return run(database, BEFORE_READING);
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < DATABASE_STATEMENTS; i++)
        sqlite3_finalize(TAKE(database->statements[i]));
    sqlite3_close(TAKE(database->sql));
}

struct answer {
    char text[128];
};

static struct answer ask(struct database *database, const char *question)
{
    struct answer answer = {""};
    sqlite3_stmt *statement = NULL;
    if (database_check(database,
                       sqlite3_prepare_v2(database->sql, question, -1, &statement, NULL)) &&
        database_check(database, sqlite3_step(statement))) {
        const char *text = (const char *)sqlite3_column_text(statement, 0);
        if (database_allocated(database, text))
            snprintf(answer.text, sizeof(answer.text), "%s", text);
    }
    sqlite3_finalize(statement);
    for (char *at = answer.text; (at = strchr(at, '\n'));)
        *at = ' ';
    return answer;
}

static int64_t ask_number(struct database *database, const char *question)
{
    int64_t number = 0;
    return text_to_integer(ask(database, question).text, &number) ? number : 0;
}

static orlop_status report(struct database *database, struct orlop_call *call)
{
    int code = database->failure.code;
    orlop_status status = code == 507   ? ORLOP_NO_SPACE
                          : code == 500 ? ORLOP_FINAL
                                        : ORLOP_TRANSIENT;
    return orlop_fail(call, status, "%s", database->failure.message);
}

/* Builds the file under another name first, so an empty file at `path` always means damage. */
static orlop_status make_file(struct database *database, struct orlop_call *call, const char *path,
                              json_t *seed)
{
    const char *draft = orlop_format(call, "%s.new", path);
    const char *log = orlop_format(call, "%s-wal", path);
    const char *old_log = orlop_format(call, "%s-wal.old", path);
    const char *marks = orlop_format(call, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                                     APPLICATION_ID, FORMAT);
    if (!draft || !log || !old_log || !marks)
        return ORLOP_TRANSIENT;
    /* The log of a database that was moved aside must not be replayed into this one. */
    if (rename(log, old_log) != 0 && errno != ENOENT)
        return orlop_fail(call, ORLOP_FINAL, "cannot move %s aside: %m", log);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot create %s: %m", draft);

    if (connect_to(database, draft) &&
        run(database, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF") &&
        run(database, marks) && run(database, TABLES)) {
        database_begin(database, false);
        if (seed)
            database_put(database, NULL, seed, 0);
        if (database_commit(database))
            run(database, "PRAGMA journal_mode = WAL");
    }
    database_close(database);
    if (database->failure.code)
        return report(database, call);
    if (fsync(fd) != 0 || rename(draft, path) != 0 || !folder_sync(database->folder))
        return orlop_fail(call, ORLOP_FINAL, "cannot create %s: %m", path);
    return ORLOP_OK;
}

static bool read_on(UNUSED void *data, UNUSED json_t *object)
{
    return true;
}

static orlop_status open_file(struct database *database, struct orlop_call *call, const char *path)
{
    if (!connect_to(database, path))
        return report(database, call);
    bool ours = ask_number(database, "PRAGMA application_id") == APPLICATION_ID;
    int64_t format = ask_number(database, "PRAGMA user_version");
    if (ours && format > FORMAT)
        return orlop_fail(
            call, ORLOP_UNSUPPORTED,
            "the database %s has format %" PRId64 ", and this orlop knows only "
            "format %d: a newer orlop wrote it, so run that one. It was left as it is",
            path, format, FORMAT);
    if (!database->failure.code && (!ours || format != FORMAT))
        database_set_damaged(database, "it lacks orlop's mark");

    struct answer verdict = ask(database, "PRAGMA integrity_check(1)");
    if (!database->failure.code && !text_equal(verdict.text, "ok"))
        database_set_damaged(database, verdict.text);
    /* SQLite checks its own structure, but not the text in it. */
    for (const struct orlop_kind *const *kind = database->kinds; *kind; kind++)
        database_visit_kind(database, (*kind)->name, NULL, read_on, NULL);
    database_read_counters(database);
    if (!run(database, BEFORE_WRITING))
        return report(database, call);
    sqlite3_db_config(database->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return ORLOP_OK;
}

static orlop_status make_or_open(struct database *database, struct orlop_call *call,
                                 const char *path, json_t *seed)
{
    struct stat file;
    orlop_status status = ORLOP_OK;
    errno = 0;
    if (stat(path, &file) != 0) {
        status = errno == ENOENT ? make_file(database, call, path, seed)
                                 : orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", path);
    } else if (file.st_size == 0) {
        /* SQLite would take it for new, and delete its log. */
        database_set_damaged(database, "it is empty");
        status = report(database, call);
    }
    if (status == ORLOP_OK)
        status = open_file(database, call, path);
    if (status != ORLOP_OK)
        database_close(database);
    return status;
}

orlop_status database_open(struct database *database, struct orlop_call *call, const char *folder,
                           json_t *seed)
{
    const char *path = orlop_format(call, "%s/" DATABASE_FILE, folder);
    if (!path)
        return ORLOP_TRANSIENT;
    orlop_status status = ORLOP_OK;
    /* Opening needs room for the write-ahead log. Use the spare, or nothing could be deleted. */
    do {
        *database = (struct database){.kinds = database->kinds, .folder = folder};
        status = make_or_open(database, call, path, seed);
    } while (status == ORLOP_NO_SPACE && spare_give(folder));
    if (status == ORLOP_OK)
        spare_fill(folder);
    return status;
}
