/* The steps in cases/, which README.md explains, run against one store. */
#include "rig.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/clock.h"

static const struct {
    const char *word;
    uint32_t verb;
    uint32_t flags;
    int code;
} ACTIONS[] = {
    {"get", ORLOP_VERB_GET, 0, 200},       {"list", ORLOP_VERB_LIST, 0, 200},
    {"create", ORLOP_VERB_CREATE, 0, 201}, {"replace", ORLOP_VERB_REPLACE, 0, 200},
    {"patch", ORLOP_VERB_PATCH, 0, 200},   {"status", ORLOP_VERB_PATCH, ORLOP_OBJECT_STATUS, 200},
    {"delete", ORLOP_VERB_DELETE, 0, 200},
};

static bool in_cluster(void)
{
    return text_equal(getenv("STORE"), "kubernetes");
}

/* Replaces each "@uid TARGET" and "@version TARGET". */
static void resolve(struct rig *rig, json_t *value)
{
    const char *text = json_string_value(value);
    if (text_starts(text, "@uid ") || text_starts(text, "@version ")) {
        json_t *object = rig_find(rig->seen, strchr(text, ' ') + 1);
        ck_assert_msg(object, "nothing is known of %s", text);
        json_string_set(value, text[1] == 'u' ? object_uid(object) : object_version(object));
    }
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach (value, key, item)
        resolve(rig, item);
    json_array_foreach (value, index, item)
        resolve(rig, item);
}

/* A map needs only the fields that are expected, and null stands for an absent one. */
static bool has(json_t *actual, json_t *expected)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach (expected, key, item) {
        if (!has(json_object_get(actual, key), item))
            return false;
    }
    json_array_foreach (expected, index, item) {
        if (!has(json_array_get(actual, index), item))
            return false;
    }
    if (json_is_array(expected))
        return json_array_size(actual) == json_array_size(expected);
    if (json_is_null(expected))
        return !actual || json_is_null(actual);
    if (text_equal(json_string_value(expected), "@any"))
        return actual;
    return json_is_object(expected) || json_equal(actual, expected);
}

/* Takes out what two stores cannot have in common: times, identities, nulls, and the node. */
static void blur(json_t *value)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    void *next = NULL;
    json_object_foreach_safe (value, next, key, item) {
        if (json_is_null(item) || text_equal(key, ANNOTATION_SELECTED_NODE))
            json_object_del(value, key);
        else if (text_ends(key, "Timestamp") || text_ends(key, "TransitionTime") ||
                 text_ends(key, "uid") || text_equal(key, "resourceVersion"))
            json_string_set(item, "*");
        else
            blur(item);
    }
    json_array_foreach (value, index, item)
        blur(item);
}

static void transcribe(json_t *step, const char *label, int code, json_t *result)
{
    const char *path = getenv("STORE_TRANSCRIPT");
    if (!path)
        return;
    json_auto_t *copy = json_deep_copy(result);
    if (code >= 400 || json_true_at(step, "varies") || json_at(result, "items")) {
        json_decref(copy);
        copy = json_pack("{s:s?, s:s?}", "kind", json_text_of(result, "kind"), "reason",
                         json_text_of(result, "reason"));
    }
    json_remove_at(copy, "details.group");
    blur(copy);
    AUTO_FREE char *text = json_dumps(copy, JSON_INDENT(1) | JSON_SORT_KEYS);
    AUTO_FCLOSE FILE *file = fopen(path, "ae");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%s: %d\n%s\n", label, code, text_or(text, ""));
}

static bool complain(const char *label, const char *what, json_t *actual)
{
    AUTO_FREE char *text = json_print(actual);
    fprintf(stderr, "%s: %s\n  got: %s\n", label, what, text_or(text, "nothing"));
    return false;
}

static bool await(struct rig *rig, json_t *step, const char *label)
{
    int64_t deadline = clock_monotonic() + RIG_PATIENCE;
    for (;; host_run(&rig->host)) {
        json_t *object = rig_find(rig->cache, json_text_of(step, "await"));
        if (json_true_at(step, "gone") ? !object : object && has(object, json_at(step, "has"))) {
            transcribe(step, label, 0, object);
            return true;
        }
        if (clock_monotonic() > deadline)
            return complain(label, "it never came about", object);
    }
}

static bool judge(struct rig *rig, json_t *step, const char *label, int64_t usual_code)
{
    transcribe(step, label, rig->code, rig->reply);
    const char *says = in_cluster() ? NULL : json_text_of(step, "says");
    if (rig->code != json_integer_at(step, "code", usual_code))
        return complain(label, "wrong code", rig->reply);
    if (says && !strstr(text_or(json_text_of(rig->reply, "message"), ""), says))
        return complain(label, "wrong message", rig->reply);
    if (json_at(step, "has") && !has(rig->reply, json_at(step, "has")))
        return complain(label, "wrong result", rig->reply);

    json_auto_t *names = json_array();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(rig->reply, "items"), index, item) {
        ck_assert_ptr_nonnull(json_text_of(item, "kind"));
        json_array_append(names, json_at(item, "metadata.name"));
    }
    return !json_at(step, "names") || json_equal(names, json_at(step, "names")) ||
           complain(label, "wrong items", names);
}

static bool take_step(struct rig *rig, json_t *step)
{
    AUTO_FREE char *label = json_print(step);
    resolve(rig, step);
    if (json_at(step, "await"))
        return await(rig, step, label);
    if (json_at(step, "release")) {
        if (!in_cluster())
            rig_do(rig, ORLOP_VERB_PATCH, json_text_of(step, "release"),
                   "metadata: {finalizers: null}");
        return true;
    }

    size_t action = 0;
    while (!json_at(step, ACTIONS[action].word))
        ck_assert_uint_lt(++action, ARRAY_SIZE(ACTIONS));
    struct store_request request =
        rig_request(ACTIONS[action].verb, json_text_of(step, ACTIONS[action].word));
    request.flags = ACTIONS[action].flags | (json_true_at(step, "dry") ? ORLOP_OBJECT_DRY_RUN : 0);
    request.field_selector = json_text_of(step, "fields");
    request.label_selector = json_text_of(step, "labels");
    bool whole = request.verb == ORLOP_VERB_CREATE || request.verb == ORLOP_VERB_REPLACE;
    json_auto_t *body =
        whole ? rig_template(&request, json_at(step, "with")) : json_incref(json_at(step, "with"));
    request.body = body;
    rig_send(rig, &request);
    rig_wait(rig);
    return judge(rig, step, label, ACTIONS[action].code);
}

static void run_case(const char *file)
{
    struct rig rig;
    rig_begin(&rig);
    if (in_cluster())
        rig_open(&rig, "optional/kubernetes.so", NULL);
    else
        rig_open(&rig, "embedded.so", (struct orlop_pair[]){{"default_class", ""}, {0}});
    json_auto_t *steps = rig_read(file);
    size_t failures = 0;
    size_t index = 0;
    json_t *step = NULL;
    json_array_foreach (steps, index, step)
        failures += !take_step(&rig, step);
    rig_close(&rig);
    rig_end(&rig);
    ck_assert_uint_gt(json_array_size(steps), 0);
    ck_assert_msg(failures == 0, "%zu steps of %s failed", failures, file);
}

#define CASE(name)                                                                                 \
    START_TEST(name)                                                                               \
    {                                                                                              \
        run_case("cases/" #name ".yaml");                                                          \
    }                                                                                              \
    END_TEST

CASE(objects)
CASE(storage)
CASE(binding)
CASE(resize)
CASE(jobs)
CASE(owners)

TEST_SUITE("store", objects, storage, binding, resize, jobs, owners)
