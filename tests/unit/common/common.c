#include "support/base/file.h"
#include "support/base/map.h"
#include "support/base/text.h"
#include "support/base/utf8.h"
#include "support/kube/object.h"
#include "support/kube/quantity.h"
#include "support/testing.h"
#include "support/time/clock.h"

START_TEST(quantities_agree_with_kubernetes)
{
    AUTO_FREE char *table = file_read(AT_FDCWD, TEST_DATA_DIR "/quantity.tsv", MIB, NULL);
    int rows = 0;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        if (!*line || *line == '#')
            continue;
        const char *text = strsep(&line, "\t");
        const char *bytes = strsep(&line, "\t");
        int64_t value = 0;
        bool valid = quantity_parse(text, &value);
        ck_assert_msg(valid != text_equal(bytes, "invalid"), "%s", text);
        if (valid) {
            ck_assert_int_eq(value, strtoll(bytes, NULL, 10));
            struct quantity_text canonical = quantity_format(value);
            ck_assert_str_eq(canonical.text, line);
        }
        rows++;
    }
    ck_assert_int_gt(rows, 50);
}
END_TEST

START_TEST(mistaken_sizes_get_the_likely_fix)
{
    static const char *const cases[][2] = {
        {"10GB", "did you mean 10Gi?"}, {"512m", "did you mean 512Mi?"},
        {"1 Gi", "did you mean 1Gi?"},  {"-1Gi", "negative"},
        {"lots", "such as 512Mi"},      {"9Ei", "below 8Ei"},
        {"", "such as 512Mi"},          {"1048576m", "did you mean 1048576Mi?"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t bytes = 0;
        struct size_problem problem;
        ck_assert(!size_parse(cases[i][0], &bytes, &problem));
        ck_assert_msg(strstr(problem.text, cases[i][1]), "%s", problem.text);
    }
    static const char *const alike[] = {"1.2Gi", "1288490188800m", "1288490188800000u"};
    for (size_t i = 0; i < ARRAY_SIZE(alike); i++) {
        uint64_t bytes = 0;
        struct size_problem problem;
        ck_assert(size_parse(alike[i], &bytes, &problem));
        ck_assert_uint_eq(bytes, 1288490189);
    }
    ck_assert(text_equal(quantity_approximate(2 * GIB - 1).text, "1.9Gi"));
}
END_TEST

START_TEST(timestamps_and_durations)
{
    int64_t time = 0;
    ck_assert(timestamp_parse("2027-01-15T15:50:30.5+05:30", &time));
    ck_assert_int_eq(time, 1800008430 * ORLOP_SECOND + ORLOP_SECOND / 2);
    ck_assert(text_equal(timestamp_format(time).text, "2027-01-15T10:20:30Z"));
    ck_assert(text_equal(timestamp_format_at(time, -12600 * ORLOP_SECOND).text,
                         "2027-01-15T06:50:30-03:30"));
    ck_assert(!timestamp_parse("2027-02-30T00:00:00Z", &time));
    ck_assert(!timestamp_parse("2027-01-15T10:20:30", &time));
    ck_assert(!timestamp_parse("9999-01-15T10:20:30Z", &time));

    ck_assert(duration_parse("1h30m.5s", &time));
    ck_assert_int_eq(time, 5400 * ORLOP_SECOND + 500 * ORLOP_MILLISECOND);
    ck_assert(!duration_parse("1d", &time));
    ck_assert(!duration_parse("10", &time));
    ck_assert(!duration_parse("", &time));
    ck_assert(!duration_parse("9999999999h", &time));
    ck_assert_int_eq(backoff_delay(3, 5, 100), 20);
    ck_assert_int_eq(backoff_delay(300, 5, 100), 100);
}
END_TEST

START_TEST(merge_patch_follows_the_rfc)
{
    json_auto_t *target = json_parse("{\"a\":{\"b\":1,\"c\":2},\"d\":[1,2],\"e\":1}");
    json_auto_t *patch = json_parse("{\"a\":{\"b\":null},\"d\":[3],\"e\":{\"f\":null,\"g\":1}}");
    json_auto_t *merged = json_merge_patched(target, patch);
    AUTO_FREE char *text = json_print(merged);
    ck_assert_str_eq(text, "{\"a\":{\"c\":2},\"d\":[3],\"e\":{\"g\":1}}");
    ck_assert_int_eq(json_integer_at(target, "a.b", 0), 1);
}
END_TEST

START_TEST(map_allows_removal_while_walking)
{
    struct map map = {0};
    char names[][2] = {"a", "b", "c"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        ck_assert(map_put(&map, names[i], names[i]));
    AUTO_BUFFER struct buffer seen = {0};
    char *name = NULL;
    map_foreach (&map, name)
        buffer_join(&seen, ",", map_remove(&map, name));
    ck_assert_str_eq(buffer_text(&seen), "a,b,c");
    ck_assert_uint_eq(map_count(&map), 0);
}
END_TEST

START_TEST(text_and_paths)
{
    char broken[] = "caf\xc3\xa9 \xff\xc3 \xf4\x90\x80\x80 \xf8\x90\x80\x80 \xc0\x80 \xed\xa0\x80";
    text_make_utf8(broken);
    ck_assert_str_eq(broken, "caf\xc3\xa9 ?? ???? ???? ?? ???");
    struct nearest nearest = {.word = "pooldir"};
    nearest_offer(&nearest, "reserve");
    ck_assert_ptr_null(nearest.best);
    nearest_offer(&nearest, "pool_dir");
    ck_assert_str_eq(nearest.best, "pool_dir");
    ck_assert(path_within("/srv/data/x", "/srv/data") && !path_within("/srv/data2", "/srv/data"));
    ck_assert(path_is_clean("/srv/a b") && !path_is_clean("/srv/../etc") && !path_is_clean("srv"));
}
END_TEST

START_TEST(text_is_measured_in_columns)
{
    ck_assert_uint_eq(utf8_fit("größe", SIZE_MAX).columns, 5);
    ck_assert_uint_eq(utf8_fit("数据e\u0301😀", SIZE_MAX).columns, 7);
    ck_assert_uint_eq(utf8_fit("数据", 3).bytes, strlen("数"));
    ck_assert_uint_eq(utf8_fit("e\u0301x", 1).bytes, strlen("e\u0301"));
}
END_TEST

START_TEST(min_and_max_read_a_clock_once)
{
    int64_t now = 0;
    ck_assert_int_eq(MAX(1 - now++, 0), 1);
    ck_assert_int_eq(MIN(5, MAX(now++, -3)), 1);
    ck_assert_int_eq(now, 2);
}
END_TEST

TEST_SUITE("common", min_and_max_read_a_clock_once, quantities_agree_with_kubernetes,
           mistaken_sizes_get_the_likely_fix, timestamps_and_durations, merge_patch_follows_the_rfc,
           map_allows_removal_while_walking, text_and_paths, text_is_measured_in_columns)
