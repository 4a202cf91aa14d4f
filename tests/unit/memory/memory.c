/* The node's start and the cache of objects, with each allocation failed in turn. */
#include "failing.h"
#include "node/node.h"
#include "objects/objects.h"
#include "support/base/file.h"
#include "support/schema/rules.h"
#include "support/testing.h"

#include <event2/event.h>
#include <ftw.h>

static const char RECORD[] =
    "{\"version\": 1, \"id\": \"a\", \"creator\": \"claims\", \"pool\": \"loop\", \"handle\": "
    "\"h\","
    "\"phase\": \"ready\", \"form\": \"filesystem\", \"format\": \"formatted\", \"bytes\": 1,"
    "\"consumers\": [{\"service\": \"mounts\", \"path\": \"/srv/a path of some length\"}]}";

static void write_record(const char *state_dir, const char *name, const char *text)
{
    AUTO_FREE char *folder = text_format("%s/volumes/%s", state_dir, name);
    ck_assert(folder_make(folder, 0700));
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ck_assert(file_replace(fd, RECORD_FILE, text));
}

static int remove_entry(const char *path, UNUSED const struct stat *entry, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

START_TEST(the_node_starts_with_every_record_or_not_at_all)
{
    char state_dir[] = "/tmp/orlop-memory.XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(state_dir));
    write_record(state_dir, "a", RECORD);
    write_record(state_dir, "b", "{\"version\": 2, \"handle\": \"later\"}");
    struct runtime runtime = {.loop = event_base_new(), .state_dir = state_dir};
    const struct registry registry = {.runtime = &runtime};
    struct failing turn = {0};
    while (failing_next(&turn)) {
        struct node *node = NULL;
        struct error error;
        failing_begin(&turn);
        orlop_status status = node_open(&registry, &node, &error);
        bool failed = failing_end(&turn);
        ck_assert_msg(status == ORLOP_OK || (failed && status == ORLOP_TRANSIENT), "%s",
                      error.text);
        if (status != ORLOP_OK)
            continue;
        ck_assert_ptr_nonnull(node_consumer(node, "/srv/a path of some length"));
        ck_assert_uint_eq(json_array_size(node->damaged), 0);
        ck_assert_uint_eq(json_object_size(node->withheld), 1);
        ck_assert_pstr_eq(json_text_at(node->withheld, "b.handle"), "later");
        node_free(node);
    }
    ck_assert_uint_gt(turn.number, 40);
    event_base_free(runtime.loop);
    ck_assert_int_eq(nftw(state_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0);
}
END_TEST

/* The test plays the store's watch. */
static store_watch_fn *deliver;
static void *cache;

static orlop_status watch(UNUSED void *instance, UNUSED const char *kind,
                          UNUSED const char *namespace_name, store_watch_fn *changed, void *data)
{
    deliver = changed;
    cache = data;
    return ORLOP_OK;
}

static bool equals(void *expected, json_t *object)
{
    return json_equal(expected, object);
}

START_TEST(the_cache_never_loses_an_object)
{
    struct runtime runtime = {.loop = event_base_new()};
    struct plugin plugin = {.store.watch = watch};
    struct instance store = {.context.runtime = &runtime, .plugin = &plugin};
    json_auto_t *sent = json_parse("{\"metadata\": {\"name\": \"a\", \"managedFields\": [1]},"
                                   "\"provisioner\": \"b\"}");
    json_auto_t *expected = json_deep_copy(sent);
    json_remove_at(expected, "metadata.managedFields");
    for (struct failing turn = {0}; failing_next(&turn);) {
        /* It would wait for memory that never comes. */
        if (turn.lasting)
            continue;
        struct error error;
        struct objects *objects = objects_new(&store, CORE_KINDS);
        ck_assert_int_eq(objects_watch(objects, KIND_CLASS, NULL, NULL, NULL, &error), ORLOP_OK);
        failing_begin(&turn);
        deliver(cache, STORE_PUT, sent);
        json_auto_t *got = objects_get(objects, KIND_CLASS, NULL, "a");
        bool found = objects_find(objects, KIND_CLASS, equals, expected);
        failing_end(&turn);
        ck_assert(found && json_equal(got, expected));
        objects_free(objects);
    }
    event_base_free(runtime.loop);
}
END_TEST

TEST_SUITE("memory", the_node_starts_with_every_record_or_not_at_all,
           the_cache_never_loses_an_object)
