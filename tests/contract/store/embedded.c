/* What the embedded store promises beyond the contract. */
#include "rig.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/clock.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PLUGIN "embedded.so"

static struct rig rig;
static char database[128];
static char log_file[128];

static void begin(const struct orlop_pair *settings)
{
    rig_begin(&rig);
    snprintf(database, sizeof(database), "%s/plugins/embedded/objects.db", rig.folder);
    snprintf(log_file, sizeof(log_file), "%s-wal", database);
    rig_open(&rig, PLUGIN, settings);
}

static void end(void)
{
    rig_close(&rig);
    rig_end(&rig);
}

static void make(const char *target, const char *body)
{
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_CREATE, target, body), 201);
}

static void patch(const char *target, const char *body)
{
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_PATCH, target, body), 200);
}

static const char *field(const char *target, const char *path)
{
    return json_text_at(rig_find(rig.cache, target), path);
}

/* Sends a verb for KIND/0, KIND/1 and so on, without waiting. */
static void send_many(uint32_t verb, const char *kind, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        AUTO_FREE char *target = text_format("%s/%d", kind, i);
        struct store_request request = rig_request(verb, target);
        json_auto_t *body = verb == ORLOP_VERB_CREATE ? rig_template(&request, NULL) : NULL;
        request.body = body;
        rig_send(&rig, &request);
    }
}

static off_t size_of(const char *path)
{
    struct stat file;
    ck_assert_int_eq(stat(path, &file), 0);
    return file.st_size;
}

static void run_sql(const char *script)
{
    sqlite3 *sql = NULL;
    ck_assert_int_eq(sqlite3_open(database, &sql), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(sql, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(sql);
}

static void overwrite(off_t offset, size_t length)
{
    char noise[4096];
    memset(noise, 'x', sizeof(noise));
    AUTO_CLOSE int fd = open(database, O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, noise, length, offset), (ssize_t)length);
}

static void expect_refusal_untouched(const char *message)
{
    size_t length = 0;
    size_t length_after = 0;
    AUTO_FREE char *before = file_read(AT_FDCWD, database, 64 * MIB, &length);
    ck_assert_int_ne(host_start(&rig.host, PLUGIN, rig.folder, NULL), ORLOP_OK);
    ck_assert_contains(rig.host.error, message);
    ck_assert_contains(rig.host.error, database);
    AUTO_FREE char *after = file_read(AT_FDCWD, database, 64 * MIB, &length_after);
    ck_assert_uint_eq(length_after, length);
    ck_assert(memcmp(before, after, length) == 0);
}

START_TEST(a_new_database_has_a_default_class_once)
{
    begin(NULL);
    ck_assert_str_eq(field("sc/standard", "provisioner"), "csi.orlop.io");
    ck_assert_str_eq(field("sc/standard", "parameters.type"), "loop");
    ck_assert_str_eq(field("sc/standard", "parameters.fsType"), "xfs");
    size_t changes = rig.changes;
    patch("sc/standard", "allowVolumeExpansion: true");
    ck_assert_uint_eq(rig.changes, changes);

    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_DELETE, "sc/standard", NULL), 200);
    rig_close(&rig);
    rig_open(&rig, PLUGIN, NULL);
    ck_assert_uint_eq(json_object_size(rig.cache), 0);
    end();
}
END_TEST

START_TEST(what_follows_from_a_write_comes_with_it)
{
    begin(NULL);
    make("sc/later", "volumeBindingMode: WaitForFirstConsumer");
    make("pvc/a", "spec: {storageClassName: later, unknown: [1]}");
    json_t *claim = rig_find(rig.cache, "pvc/a");
    ck_assert_str_eq(object_annotation(claim, ANNOTATION_SELECTED_NODE), HOST_NODE);
    ck_assert_str_eq(object_annotation(claim, ANNOTATION_PROVISIONER), "contract.test");

    make("pv/a", "spec: {storageClassName: later}");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Bound");
    ck_assert_ptr_nonnull(json_at(rig_find(rig.cache, "pvc/a"), "spec.unknown"));

    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_DELETE, "pvc/a", NULL), 200);
    ck_assert_str_eq(field("pv/a", "status.phase"), "Bound");
    patch("pvc/a", "metadata: {finalizers: []}");
    ck_assert_str_eq(field("pv/a", "status.phase"), "Released");
    make("pvc/a", "spec: {storageClassName: later}");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Pending");
    patch("pv/a", "spec: {claimRef: {uid: null}}");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Bound");
    end();
}
END_TEST

START_TEST(a_deleted_claim_takes_no_free_volume)
{
    begin(NULL);
    make("pvc/a", "spec: {storageClassName: \"\"}");
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_DELETE, "pvc/a", NULL), 200);
    make("pv/a", "spec: {persistentVolumeReclaimPolicy: Delete}");
    ck_assert_str_eq(field("pv/a", "status.phase"), "Available");
    end();
}
END_TEST

START_TEST(a_restored_volume_is_not_released)
{
    const char *saved = "{metadata: {annotations: {" ANNOTATION_LAST_APPLIED ": x}}, spec: {"
                        "persistentVolumeReclaimPolicy: Delete,"
                        "claimRef: {namespace: default, name: a, uid: before}}}";
    begin(NULL);
    make("pv/a", saved);
    ck_assert_str_eq(field("pv/a", "status.phase"), "Available");
    make("pvc/a", "{metadata: {annotations: {pv.kubernetes.io/bind-completed: \"yes\"}},"
                  "spec: {volumeName: a}}");
    patch("pv/a", saved);
    ck_assert_str_eq(field("pv/a", "status.phase"), "Bound");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Bound");
    end();
}
END_TEST

/* Steals `value`. */
static int patch_field(const char *target, const char *name, json_t *value)
{
    struct store_request request = rig_request(ORLOP_VERB_PATCH, target);
    json_auto_t *body = json_pack("{s:o}", name, value);
    request.body = body;
    rig_send(&rig, &request);
    return rig_wait(&rig);
}

static json_t *nested(int levels)
{
    json_t *value = json_array();
    while (--levels > 0)
        value = json_pack("[o]", value);
    return value;
}

/* SQLite's own check of the text, at the next start, gives up before jansson does. */
START_TEST(nothing_is_stored_that_would_count_as_damage)
{
    begin(NULL);
    ck_assert_int_eq(patch_field("sc/standard", "deep", nested(99)), 200);
    int code = patch_field("sc/standard", "deep", nested(2020));
    rig_close(&rig);
    rig_open(&rig, PLUGIN, NULL);
    ck_assert_int_eq(code, 400);
    ck_assert_int_eq(patch_field("sc/standard", "deep", nested(100)), 400);
    ck_assert_contains(json_text_of(rig.reply, "message"), "nested more than 100 deep");
    end();
}
END_TEST

START_TEST(patches_do_not_add_up_past_the_limit)
{
    begin(NULL);
    ck_assert_int_eq(patch_field("sc/standard", "a", json_sprintf("%0*d", 2 << 20, 0)), 200);
    ck_assert_int_eq(patch_field("sc/standard", "b", json_sprintf("%0*d", 2 << 20, 0)), 413);
    ck_assert_ptr_null(field("sc/standard", "b"));
    end();
}
END_TEST

START_TEST(answered_writes_survive_a_kill)
{
    begin(NULL);
    rig_close(&rig);
    pid_t child = fork();
    if (child == 0) {
        rig_open(&rig, PLUGIN, NULL);
        send_many(ORLOP_VERB_CREATE, "cj", 0, 200);
        rig_wait(&rig);
        raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    rig_open(&rig, PLUGIN, NULL);
    ck_assert_uint_eq(json_object_size(rig.cache), 201);
    make("cj/next", NULL);
    ck_assert_str_eq(field("cj/next", "metadata.resourceVersion"), "202");
    /* Closing answers these too. */
    send_many(ORLOP_VERB_CREATE, "job", 0, 200);
    host_run(&rig.host);
    end();
}
END_TEST

START_TEST(a_newer_format_is_refused)
{
    begin(NULL);
    rig_close(&rig);
    run_sql("PRAGMA user_version = 2");
    expect_refusal_untouched("a newer orlop wrote it");
    rig_end(&rig);
}
END_TEST

START_TEST(damage_is_refused)
{
    begin(NULL);
    send_many(ORLOP_VERB_CREATE, "cj", 0, 20);
    rig_wait(&rig);
    rig_close(&rig);
    size_t length = 0;
    AUTO_FREE char *sound = file_read(AT_FDCWD, database, MIB, &length);
    for (int damage = 0; damage < 6; damage++) {
        AUTO_CLOSE int fd = open(database, O_WRONLY | O_CLOEXEC);
        ck_assert(file_write_all(fd, sound, length));
        if (damage < 2)
            ck_assert_int_eq(ftruncate(fd, damage * (off_t)length / 2), 0);
        else if (damage < 4)
            overwrite(damage == 2 ? 0 : (off_t)length - 4096, 4096);
        else if (damage == 4)
            run_sql("UPDATE objects SET body = substr(body, 2) WHERE name = '7'");
        else
            run_sql("PRAGMA application_id = 0");
        expect_refusal_untouched("orlop recover");
    }
    ck_assert_int_eq(unlink(database), 0);
    rig_open(&rig, PLUGIN, NULL);
    ck_assert_uint_eq(json_object_size(rig.cache), 1);
    end();
}
END_TEST

static void expect_rows(const char *condition, int count)
{
    AUTO_FREE char *script = text_format("CREATE TEMP TABLE rows (count CHECK (count = %d));"
                                         "INSERT INTO rows SELECT count(*) FROM objects WHERE %s",
                                         count, condition);
    run_sql(script);
}

START_TEST(rows_of_unknown_kinds_are_kept)
{
    begin(NULL);
    make("cj/owner", NULL);
    make("cj/owned", "metadata: {ownerReferences: [{apiVersion: a.b/v1, kind: Later, name: absent,"
                     "uid: u}]}");
    AUTO_FREE char *rows =
        text_format("INSERT INTO objects VALUES (100, 'Later', 'default', 'a', 1, 'not JSON'),"
                    "(101, 'Later', 'default', 'b', NULL, '{\"kind\": \"Later\"}');"
                    "INSERT INTO links VALUES ('owned:%1$s', 0, 100), ('owned:%1$s', 0, 101)",
                    field("cj/owner", "metadata.uid"));
    rig_close(&rig);
    run_sql(rows);

    rig_open(&rig, PLUGIN, (struct orlop_pair[]){{"max_events", "1"}, {0}});
    make("ev/first", NULL);
    make("ev/second", NULL);
    ck_assert_ptr_null(rig_find(rig.cache, "ev/first"));
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_DELETE, "cj/owner", "propagationPolicy: Foreground"),
                     200);
    ck_assert_ptr_null(rig_find(rig.cache, "cj/owner"));
    ck_assert_ptr_nonnull(rig_find(rig.cache, "cj/owned"));
    rig_close(&rig);
    expect_rows("kind = 'Later' AND body IN ('not JSON', '{\"kind\": \"Later\"}')", 2);
    rig_end(&rig);
}
END_TEST

START_TEST(unknown_fields_outlast_the_binder)
{
    begin(NULL);
    make("pv/a", NULL);
    rig_close(&rig);
    run_sql("UPDATE objects SET body = json_set(body, '$.later', 'a', '$.metadata.later', 'b',"
            "'$.spec.later', 'c', '$.status.later', 'd') WHERE name = 'a'");
    rig_open(&rig, PLUGIN, NULL);
    make("pvc/a", "spec: {storageClassName: \"\"}");
    patch("pv/a", "metadata: {labels: {a: b}}");
    ck_assert_str_eq(field("pv/a", "status.phase"), "Bound");
    rig_close(&rig);
    expect_rows(
        "json_extract(body, '$.later', '$.metadata.later', '$.spec.later', '$.status.later')"
        " = json_array('a', 'b', 'c', 'd')",
        1);
    rig_end(&rig);
}
END_TEST

#define IN_CLASS(name) "metadata: {annotations: {" ANNOTATION_BETA_CLASS ": " name "}}"

START_TEST(a_class_in_the_old_annotation_stands_in_for_the_default)
{
    begin(NULL);
    make("pvc/named", IN_CLASS("other"));
    make("pvc/none", IN_CLASS("''"));
    make("pvc/open", NULL);
    ck_assert_ptr_null(field("pvc/named", "spec.storageClassName"));
    ck_assert_ptr_null(field("pvc/none", "spec.storageClassName"));
    ck_assert_str_eq(field("pvc/open", "spec.storageClassName"), "standard");
    end();
}
END_TEST

/* The first release has only the tags "free" and "waiting", and leaves the others as they are. */
START_TEST(what_an_earlier_release_stored_is_bound)
{
    begin(NULL);
    make("pv/plain", "spec: {storageClassName: a}");
    make("pv/annotated", IN_CLASS("b"));
    make("pvc/annotated", IN_CLASS("c"));
    make("pv/taken", "spec: {storageClassName: d}");
    make("pvc/taker", "spec: {storageClassName: d}");
    rig_close(&rig);
    run_sql("DELETE FROM links WHERE tag LIKE '%-in-class:%';"
            "UPDATE objects SET body = replace(body, 'class\":\"c\"', 'class\":\"b\"');"
            "INSERT INTO links SELECT 'free-in-class:d', 1 << 30, id FROM objects");
    rig_open(&rig, PLUGIN, NULL);
    make("pvc/plain", "spec: {storageClassName: a}");
    make("pvc/second", "spec: {storageClassName: d}");
    ck_assert_pstr_eq(field("pvc/plain", "spec.volumeName"), "plain");
    ck_assert_pstr_eq(field("pvc/annotated", "spec.volumeName"), "annotated");
    ck_assert_str_eq(field("pvc/second", "status.phase"), "Pending");
    end();
}
END_TEST

/* Kubernetes needs the claim's uid there too. */
START_TEST(a_lost_claim_takes_a_volume_that_names_it)
{
    begin(NULL);
    make("pvc/a", "{metadata: {annotations: {pv.kubernetes.io/bind-completed: \"yes\"}},"
                  "spec: {volumeName: a}}");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Lost");
    make("pv/a", "spec: {claimRef: {namespace: default, name: a}}");
    ck_assert_str_eq(field("pvc/a", "status.phase"), "Bound");
    ck_assert_str_eq(field("pvc/a", CLAIM_CAPACITY), "1Gi");
    ck_assert_str_eq(field("pv/a", "spec.claimRef.uid"), field("pvc/a", "metadata.uid"));
    end();
}
END_TEST

static void expect_causes(const char *fields)
{
    AUTO_BUFFER struct buffer found = {0};
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (json_at(rig.reply, "details.causes"), index, cause) {
        ck_assert(!text_empty(json_text_of(cause, "message")));
        buffer_join(&found, " ", json_text_of(cause, "field"));
    }
    ck_assert_str_eq(buffer_text(&found), fields);
}

START_TEST(every_mistake_is_a_cause)
{
    begin(NULL);
    ck_assert_int_eq(
        rig_do(&rig, ORLOP_VERB_CREATE, "pvc/A", "spec: {accessModes: [Any], resources: null}"),
        422);
    expect_causes("metadata.name spec.accessModes[0] " CLAIM_REQUEST);
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_CREATE, "pvc/A",
                            "{metadata: {labels: {a: 1}}, spec: {volumeMode: Any,"
                            "resources: {requests: {storage: 1Gb}}}}"),
                     400);
    expect_causes("metadata.labels.a " CLAIM_REQUEST " metadata.name spec.volumeMode");
    end();
}
END_TEST

/* Writes `object` with each value below `part` of another type in turn. */
static void mistype(struct store_request *request, json_t *part)
{
    json_auto_t *wrong = json_pack("[f, [f], {s:f}]", 0.5, 0.5, "a", 0.5);
    json_auto_t *members = json_copy(part);
    void *at = json_object_iter(members);
    for (size_t i = 0; at || i < json_array_size(part); i++) {
        const char *key = json_object_iter_key(at);
        json_t *right = key ? json_object_iter_value(at) : json_array_get(members, i);
        for (size_t j = 0; j <= json_array_size(wrong); j++) {
            json_t *value = j < json_array_size(wrong) ? json_array_get(wrong, j) : right;
            ck_assert(!(key ? json_object_set(part, key, value) : json_array_set(part, i, value)));
            rig_send(&rig, request);
            ck_assert_int_lt(rig_wait(&rig), 500);
        }
        mistype(request, right);
        at = json_object_iter_next(members, at);
    }
}

START_TEST(the_rules_bear_values_of_any_type)
{
    static const char *const targets[] = {"sc/a", "pv/a", "pvc/a", "job/a", "cj/a", "ev/a"};
    begin(NULL);
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        make(targets[i], "metadata: {labels: {a: b}, annotations: {a: b}, finalizers: [a.b/c]}");
        json_auto_t *object = json_deep_copy(rig.reply);
        json_remove_at(object, "metadata.resourceVersion");
        for (int creates = 0; creates < 2; creates++) {
            struct store_request request =
                rig_request(creates ? ORLOP_VERB_CREATE : ORLOP_VERB_REPLACE, targets[i]);
            request.body = object;
            request.flags = ORLOP_OBJECT_DRY_RUN;
            mistype(&request, object);
        }
    }
    end();
}
END_TEST

/* A limit on the size of files stands in for a failing disk; tests/e2e/store.bats fills one. */
START_TEST(a_failed_commit_is_never_seen)
{
    begin(NULL);
    /* The limit holds for Check's own files too, so the log must be the largest. */
    AUTO_FREE char *large = text_format("padding: x%0*d", 500000, 0);
    make("cj/before", large);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    struct rlimit tight = {(rlim_t)size_of(log_file) + 8192, limit.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &tight), 0);

    size_t changes = rig.changes;
    send_many(ORLOP_VERB_CREATE, "cj", 0, 40);
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_GET, "cj/0", NULL), 404);
    send_many(ORLOP_VERB_CREATE, "cj", 0, 40);
    ck_assert_int_eq(rig_wait(&rig), 503);
    ck_assert_contains(json_text_of(rig.reply, "message"), database);
    ck_assert_contains(json_text_of(rig.reply, "message"), strerror(EFBIG));
    ck_assert_int_eq(rig_do(&rig, ORLOP_VERB_GET, "cj/before", NULL), 200);
    ck_assert_uint_eq(rig.changes, changes);

    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    make("cj/0", NULL);
    rig_close(&rig);
    rig_open(&rig, PLUGIN, NULL);
    ck_assert_uint_eq(json_object_size(rig.cache), 3);
    end();
}
END_TEST

START_TEST(events_are_capped_and_expire)
{
    begin((struct orlop_pair[]){{"max_events", "5"}, {0}});
    send_many(ORLOP_VERB_CREATE, "ev", 0, 5);
    patch("ev/0", "count: 2");
    send_many(ORLOP_VERB_CREATE, "ev", 5, 3);
    rig_wait(&rig);
    ck_assert_uint_eq(json_object_size(rig.cache), 1 + 5);
    ck_assert_ptr_nonnull(rig_find(rig.cache, "ev/0"));
    ck_assert_ptr_null(rig_find(rig.cache, "ev/3"));
    rig_close(&rig);

    rig_open(&rig, PLUGIN, (struct orlop_pair[]){{"event_ttl", "1ms"}, {0}});
    make("ev/last", NULL);
    int64_t deadline = clock_monotonic() + RIG_PATIENCE;
    while (json_object_size(rig.cache) > 1 && clock_monotonic() < deadline)
        host_run(&rig.host);
    ck_assert_uint_eq(json_object_size(rig.cache), 1);
    end();
}
END_TEST

START_TEST(the_file_levels_off)
{
    begin((struct orlop_pair[]){{"max_events", "50"}, {0}});
    off_t early = 0;
    for (int round = 0; round < 20; round++) {
        send_many(ORLOP_VERB_CREATE, "job", round * 50, 50);
        send_many(ORLOP_VERB_CREATE, "ev", round * 50, 50);
        send_many(ORLOP_VERB_DELETE, "job", round * 50, 50);
        ck_assert_int_eq(rig_wait(&rig), 200);
        if (round == 3) {
            rig_close(&rig);
            early = size_of(database);
            rig_open(&rig, PLUGIN, (struct orlop_pair[]){{"max_events", "50"}, {0}});
        }
    }
    ck_assert_int_le(size_of(log_file), 4 * MIB);
    rig_close(&rig);
    ck_assert_int_le(size_of(database), early * 5 / 4);
    rig_end(&rig);
}
END_TEST

static void write_at_random(unsigned *seed)
{
    static const char *const names[] = {"a", "b", "c"};
    const char *name = names[rand_r(seed) % 3];
    const char *other = names[rand_r(seed) % 3];
    AUTO_FREE char *claim = text_format("pvc/%s", name);
    AUTO_FREE char *volume = text_format("pv/%s", name);
    AUTO_FREE char *other_claim = text_format("pvc/%s", other);
    const char *uid = rand_r(seed) % 2 ? object_uid(rig_find(rig.seen, other_claim)) : NULL;
    AUTO_FREE char *naming = text_format("spec: {volumeName: %s}", other);
    AUTO_FREE char *reserving = text_format(
        "spec: {claimRef: {namespace: default, name: %s, uid: '%s'}}", other, text_or(uid, ""));
    const struct {
        uint32_t verb;
        const char *target;
        const char *body;
    } writes[] = {
        {ORLOP_VERB_CREATE, claim, NULL},
        {ORLOP_VERB_CREATE, claim, naming},
        {ORLOP_VERB_PATCH, claim, naming},
        {ORLOP_VERB_DELETE, claim, NULL},
        {ORLOP_VERB_PATCH, claim, "metadata: {finalizers: null}"},
        {ORLOP_VERB_CREATE, volume, NULL},
        {ORLOP_VERB_CREATE, volume, reserving},
        {ORLOP_VERB_PATCH, volume, reserving},
        {ORLOP_VERB_PATCH, volume, "spec: {claimRef: null}"},
        {ORLOP_VERB_DELETE, volume, NULL},
    };
    size_t which = (size_t)rand_r(seed) % ARRAY_SIZE(writes);
    ck_assert_int_lt(rig_do(&rig, writes[which].verb, writes[which].target, writes[which].body),
                     500);
}

static json_t *partner(const char *kind, const char *name)
{
    return json_object_get(rig.cache, object_key(kind, name).text);
}

static bool are_paired(json_t *claim, json_t *volume)
{
    return claim && volume &&
           text_equal(json_text_at(claim, "spec.volumeName"), object_name(volume)) &&
           text_equal(json_text_at(volume, "spec.claimRef.uid"), object_uid(claim));
}

START_TEST(binding_is_settled_after_any_write)
{
    begin((struct orlop_pair[]){{"default_class", ""}, {0}});
    unsigned seed = 1;
    size_t bindings = 0;
    for (int i = 0; i < 1000; i++) {
        write_at_random(&seed);
        const char *key = NULL;
        json_t *object = NULL;
        json_object_foreach (rig.cache, key, object) {
            bool is_claim = text_starts(key, KIND_CLAIM);
            json_t *claim =
                is_claim ? object : partner(KIND_CLAIM, json_text_at(object, "spec.claimRef.name"));
            json_t *volume =
                is_claim ? partner(KIND_VOLUME, json_text_at(object, "spec.volumeName")) : object;
            bool bound = object_in_phase(object, "Bound");
            bindings += bound;
            if (bound != are_paired(claim, volume) ||
                (!is_claim && !bound && object_is_deleting(object)))
                ck_abort_msg("after write %d: %s, %s", i, json_print(claim), json_print(volume));
        }
    }
    ck_assert_uint_gt(bindings, 100);
    end();
}
END_TEST

TEST_SUITE("embedded", a_new_database_has_a_default_class_once,
           what_follows_from_a_write_comes_with_it, a_deleted_claim_takes_no_free_volume,
           a_restored_volume_is_not_released, nothing_is_stored_that_would_count_as_damage,
           patches_do_not_add_up_past_the_limit, answered_writes_survive_a_kill,
           a_newer_format_is_refused, damage_is_refused, a_failed_commit_is_never_seen,
           events_are_capped_and_expire, the_file_levels_off, binding_is_settled_after_any_write,
           rows_of_unknown_kinds_are_kept, unknown_fields_outlast_the_binder,
           a_class_in_the_old_annotation_stands_in_for_the_default,
           what_an_earlier_release_stored_is_bound, a_lost_claim_takes_a_volume_that_names_it,
           every_mistake_is_a_cause, the_rules_bear_values_of_any_type)
