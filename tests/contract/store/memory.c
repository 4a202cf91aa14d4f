/* The embedded store with each of its allocations failed in turn, SQLite's and jansson's too. Its
 * code is called directly, on one thread, so that no allocation is missed. */
#include "failing.h"
#include "plugin/call.h"
#include "rig.h"
#include "store/embedded/batch.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"

#define NOW (2000000000 * ORLOP_SECOND)

static struct rig rig;
static struct database database = {.kinds = host_kinds};
static sqlite3_mem_methods plain;

static void *sql_malloc(int size)
{
    return failing_now() ? NULL : plain.xMalloc(size);
}

static void *sql_realloc(void *old, int size)
{
    return failing_now() ? NULL : plain.xRealloc(old, size);
}

static orlop_status open_database(struct error *error)
{
    static struct runtime runtime;
    AUTO_CALL struct call call;
    call_init(&call, &runtime);
    orlop_status status = database_open(&database, &call.public, rig.folder, NULL);
    *error = call.error;
    return status;
}

static void reopen(void)
{
    struct error error;
    database_close(&database);
    ck_assert_msg(open_database(&error) == ORLOP_OK, "%s", error.text);
}

struct step {
    uint32_t verb;
    const char *target;
    const char *body;
    int code;
};

/* Returns the answer's code. With no turn, nothing fails. */
static int run(const struct step *step, struct failing *turn)
{
    struct store_request asked = rig_request(step->verb, step->target);
    json_auto_t *given = json_parse(step->body);
    json_auto_t *made = step->verb == ORLOP_VERB_CREATE ? rig_template(&asked, given) : NULL;
    AUTO_FREE char *body = json_print(made ? made : given);
    AUTO_FREE char *name = asked.name ? strdup(asked.name) : NULL;
    char selector[] = "a notin (b)";
    struct request request = {.verb = step->verb,
                              .kind = kind_named(host_kinds, asked.kind),
                              .name = name,
                              .body = body,
                              .label_selector = selector};
    struct batch batch = {
        .database = &database, .node_name = "here", .event_lifetime = NOW, .most_events = 10};
    STAILQ_INIT(&batch.requests);
    STAILQ_INSERT_TAIL(&batch.requests, &request, next);
    /* Preparing them allocates too. */
    for (size_t i = 0; i < DATABASE_STATEMENTS; i++)
        sqlite3_finalize(TAKE(database.statements[i]));
    if (turn)
        failing_begin(turn);
    batch_run(&batch, NOW);
    if (turn)
        failing_end(turn);
    json_decref(request.reply);
    json_decref(request.changes);
    return request.code;
}

static int add_row(void *text, UNUSED int count, char **values, UNUSED char **names)
{
    buffer_join(text, "\n", values[0]);
    return 0;
}

/* All that is stored, but for the uids, which are random. */
static char *contents(void)
{
    static const char question[] =
        "SELECT json_remove(body, '$.metadata.uid', '$.spec.claimRef.uid') FROM objects;"
        "SELECT tag || rank || id FROM links; SELECT version FROM counter";
    /* This also ends a transaction that there was no memory to undo. */
    const struct step read = {ORLOP_VERB_LIST, "sc"};
    ck_assert_int_eq(run(&read, NULL), 200);
    struct buffer text = {0};
    ck_assert_int_eq(sqlite3_exec(database.sql, question, add_row, &text, NULL), SQLITE_OK);
    return buffer_take(&text);
}

static void begin(void)
{
    static const struct step steps[] = {
        {ORLOP_VERB_CREATE, "sc/fast", "{\"allowVolumeExpansion\": true}"},
        {ORLOP_VERB_CREATE, "pv/data",
         "{\"spec\": {\"persistentVolumeReclaimPolicy\": \"Delete\"}}"},
        {ORLOP_VERB_CREATE, "pvc/data"},
        {ORLOP_VERB_CREATE, "pv/free"},
        {ORLOP_VERB_CREATE, "cj/owner"},
    };
    sqlite3_shutdown();
    if (!plain.xMalloc)
        sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
    sqlite3_mem_methods methods = plain;
    methods.xMalloc = sql_malloc;
    methods.xRealloc = sql_realloc;
    ck_assert_int_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &methods), SQLITE_OK);
    rig_begin(&rig);
    reopen();
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        ck_assert_int_eq(run(&steps[i], NULL), 201);
    reopen();
}

static void end(void)
{
    database_close(&database);
    rig_end(&rig);
}

START_TEST(opening_fails_for_the_moment_and_finds_no_damage)
{
    begin();
    AUTO_FREE char *before = contents();
    struct failing turn = {0};
    while (failing_next(&turn)) {
        struct error error;
        database_close(&database);
        failing_begin(&turn);
        orlop_status status = open_database(&error);
        failing_end(&turn);
        ck_assert_msg(status == ORLOP_OK || (status == ORLOP_TRANSIENT && turn.reached),
                      "allocation %zu: %s", turn.number, error.text);
    }
    ck_assert_uint_gt(turn.number, 500);
    AUTO_FREE char *after = contents();
    ck_assert_str_eq(after, before);
    end();
}
END_TEST

/* The step does what it does with enough memory, or it is refused and changes nothing. */
static void check_step(const struct step *step)
{
    database_close(&database);
    AUTO_FREE char *path = text_format("%s/" DATABASE_FILE, rig.folder);
    size_t length = 0;
    AUTO_FREE char *file = file_read(AT_FDCWD, path, MIB, &length);
    reopen();
    AUTO_FREE char *before = contents();
    ck_assert_int_eq(run(step, NULL), step->code);
    AUTO_FREE char *after = contents();
    bool changed = true;
    for (struct failing turn = {0}; failing_next(&turn);) {
        if (changed) {
            database_close(&database);
            AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
            ck_assert(file_write_all(fd, file, length));
            reopen();
        }
        int code = run(step, &turn);
        AUTO_FREE char *now = contents();
        if ((code != step->code && code != 503) || !text_equal(now, code == 503 ? before : after))
            ck_abort_msg("%s, allocation %zu: %d\n%.3000s", step->target, turn.number, code, now);
        changed = !text_equal(now, before);
    }
}

START_TEST(a_request_is_done_whole_or_not_at_all)
{
    begin();
    json_auto_t *owner = database_get(&database, KIND_CRONJOB, "default", "owner");
    AUTO_FREE char *owned =
        text_format("{\"metadata\": {\"ownerReferences\": [{\"apiVersion\": \"batch/v1\", \"kind\":"
                    "\"CronJob\", \"name\": \"owner\", \"uid\": \"%s\"}]}}",
                    object_uid(owner));
    const struct step steps[] = {
        {ORLOP_VERB_GET, "pvc/data", NULL, 200},
        {ORLOP_VERB_LIST, "pv", NULL, 200},
        {VERB_RESUME, "pv", NULL, 200},
        /* The binder looks up the volume's claim. */
        {ORLOP_VERB_PATCH, "pv/data", "{\"metadata\": {\"labels\": {\"a\": \"b\"}}}", 200},
        {ORLOP_VERB_CREATE, "pvc/second", NULL, 201},
        {ORLOP_VERB_CREATE, "pvc/bad", "{\"spec\": {\"volumeName\": 1, \"volumeMode\": \"x\"}}",
         400},
        {ORLOP_VERB_DELETE, "pv/data", "{\"preconditions\": {\"uid\": \"another\"}}", 409},
        /* The collector looks up the owner. */
        {ORLOP_VERB_CREATE, "pvc/owned", owned, 201},
        {ORLOP_VERB_DELETE, "cj/owner", "{\"propagationPolicy\": \"Orphan\"}", 200},
    };
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        check_step(&steps[i]);
    end();
}
END_TEST

TEST_SUITE("memory", opening_fails_for_the_moment_and_finds_no_damage,
           a_request_is_done_whole_or_not_at_all)
