#include "failing.h"
#include "node/volume.h"
#include "support/testing.h"

static const char RECORD[] =
    "{\"version\": 1, \"id\": \"a\", \"creator\": \"claims\", \"pool\": \"loop\", \"handle\": "
    "\"a\","
    "\"phase\": \"ready\", \"form\": \"filesystem\", \"format\": \"formatted\", \"fs_uuid\": \"u\","
    "\"later\": {\"a\": [1, null]}, \"unknown\": null, \"requires\": [], \"consumers\": ["
    "{\"service\": \"mounts\", \"path\": \"/srv/a\", \"version\": 7}]}";

static orlop_status read_with(const char *key, json_t *value, struct error *error)
{
    json_auto_t *json = json_parse(RECORD);
    ck_assert(json_put_at(json, key, value));
    CLEANUP(record_clear) struct record record = {0};
    return record_from_json(&record, json, error);
}

START_TEST(a_record_is_staged_only_where_a_consumer_could_ask)
{
    static const char *const damaged[] = {"", "/", "srv/a", "/srv/../etc", "/srv//a"};
    struct error error = {""};
    ck_assert_int_eq(read_with("stage_path", json_string("/srv/a"), &error), ORLOP_OK);
    for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
        ck_assert_int_eq(read_with("stage_path", json_string(damaged[i]), &error), ORLOP_INVALID);
        ck_assert_str_eq(error.text, "its field \"stage_path\" is damaged");

        json_auto_t *json = json_pack("{ss ss}", "service", "mounts", "path", damaged[i]);
        CLEANUP(consumer_spec_clear) struct consumer_spec spec = {0};
        ck_assert_int_eq(consumer_spec_from_json(&spec, json, &error), ORLOP_INVALID);
    }
}
END_TEST

START_TEST(what_this_release_lacks_is_no_damage)
{
    static const char *const words[] = {"phase", "form", "format"};
    struct error error = {""};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        ck_assert_int_eq(read_with(words[i], json_string("later"), &error), ORLOP_UNSUPPORTED);
        ck_assert_contains(error.text, "\"later\"");
        ck_assert_int_eq(read_with(words[i], json_integer(0), &error), ORLOP_INVALID);
    }
    ck_assert_int_eq(read_with("version", json_integer(2), &error), ORLOP_UNSUPPORTED);
    ck_assert_int_eq(read_with("requires", json_pack("[s]", "keys"), &error), ORLOP_UNSUPPORTED);
    ck_assert_contains(error.text, "keys");
}
END_TEST

START_TEST(all_is_saved_again_unless_memory_runs_out)
{
    json_auto_t *read = json_parse(RECORD);
    for (struct failing turn = {0}; failing_next(&turn);) {
        struct error error = {""};
        struct volume *volume = volume_new();
        failing_begin(&turn);
        orlop_status status = volume_from_json(volume, read, &error);
        json_auto_t *saved = status == ORLOP_OK ? volume_to_json(volume) : NULL;
        bool failed = failing_end(&turn);
        ck_assert(status == ORLOP_OK || status == ORLOP_TRANSIENT);
        ck_assert(saved || failed);
        ck_assert(!json_object_get(volume->record.unknown, "consumers"));
        volume_free(volume);
        if (!saved)
            continue;
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (read, key, value)
            ck_assert(text_equal(key, "consumers") || text_equal(key, "requires") ||
                      json_equal(value, json_object_get(saved, key)));
        json_t *consumer = json_array_get(json_at(saved, "consumers"), 0);
        ck_assert_int_eq(json_integer_at(consumer, "version", 0), 7);
    }
}
END_TEST

TEST_SUITE("record", a_record_is_staged_only_where_a_consumer_could_ask,
           what_this_release_lacks_is_no_damage, all_is_saved_again_unless_memory_runs_out)
