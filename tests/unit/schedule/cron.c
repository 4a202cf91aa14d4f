#include "asking.h"

#include "support/base/file.h"

#define SOME_DAY "2027-01-15T10:20:30Z"

START_TEST(kubernetes_mode_gives_every_answer_of_its_parser)
{
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, "plugins.cron.dst", "kubernetes");
    AUTO_FREE char *vectors = file_read(AT_FDCWD, TEST_DATA_DIR "/cron.tsv", MIB, NULL);
    int count = 0;
    char *rest = vectors;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!*line || *line == '#')
            continue;
        const char *expression = strsep(&line, "\t");
        const char *zone = strsep(&line, "\t");
        const char *after = strsep(&line, "\t");
        struct answer answer = ask_times(&plugins, expression, zone, after, 4, true);
        ck_assert_msg(!strstr(answer.text, "plugin"), "%s is not claimed", expression);
        if (text_starts(answer.text, "never") || text_starts(answer.text, "invalid"))
            *strchr(answer.text, ':') = '\0';
        ck_assert_msg(text_equal(answer.text, line), "\"%s\" in %s after %s gives %s, not %s",
                      expression, zone, after, answer.text, line);
        count++;
    }
    ck_assert_int_gt(count, 400);
}
END_TEST

START_TEST(a_fixed_time_runs_once_when_the_clocks_change)
{
    static const char *const cases[][4] = {
        {"30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z",
         "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
        {"0 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z",
         "2027-03-28T03:00:00+02:00 2027-03-29T02:00:00+02:00"},
        {"0 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z",
         "2027-10-31T02:00:00+02:00 2027-11-01T02:00:00+01:00"},
        {"30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z",
         "2027-11-01T02:30:00+01:00 2027-11-02T02:30:00+01:00"},
        {"30 2 * * *", "America/New_York", "2090-03-11T12:00:00Z",
         "2090-03-12T03:00:00-04:00 2090-03-13T02:30:00-04:00"},
        {"@daily", "America/Havana", "2024-03-09T12:00:00Z",
         "2024-03-10T01:00:00-04:00 2024-03-11T00:00:00-04:00"},
        {"0 5 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z",
         "2027-10-03T05:00:00+11:00 2027-10-04T05:00:00+11:00"},
        /* This country left out a whole day. */
        {"0 12 * * *", "Pacific/Apia", "2011-12-29T23:00:00Z",
         "2011-12-31T00:00:00+14:00 2011-12-31T12:00:00+14:00"},
        /* These follow the clock. */
        {"* * * * *", "Europe/Berlin", "2027-10-31T00:58:00Z",
         "2027-10-31T02:59:00+02:00 2027-10-31T02:00:00+01:00"},
        {"* * * * *", "Europe/Berlin", "2027-03-28T00:58:00Z",
         "2027-03-28T01:59:00+01:00 2027-03-28T03:00:00+02:00"},
        {"30 0-23 * * *", "Europe/Berlin", "2027-10-31T00:00:00Z",
         "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00"},
        {"0 0 29 2 *", "UTC", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z 2108-02-29T00:00:00Z"},
        {"CRON_TZ=Asia/Tokyo @hourly", "UTC", SOME_DAY,
         "2027-01-15T20:00:00+09:00 2027-01-15T21:00:00+09:00"}};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct answer answer = ask_times(&plugins, cases[i][0], cases[i][1], cases[i][2], 2, false);
        ck_assert_str_eq(answer.text, cases[i][3]);
    }
}
END_TEST

START_TEST(an_error_names_the_field_and_the_fix)
{
    static const char *const cases[][3] = {
        {"0 0 * * 7", "UTC", "the day of week field \"7\": Sunday is 0 or sun"},
        {"0 30 2 * * *", "UTC", "write \"30 2 * * *\""},
        {"0 2 * *", "UTC", "found 4 fields"},
        {"0 0 30 2 *", "UTC",
         "never: that date never comes: the day of month field asks for day 30"},
        {", * * * *", "UTC", "field 1 has commas but no value"},
        {"0 24 * * *", "UTC", "the hour field \"24\": 24 is out of range; use 0-23"},
        {"0 22-2 * * *", "UTC", "write 22-23,0-2"},
        {"0 0 * January *", "UTC", "write Jan"},
        {"0 0 L * *", "UTC", "*-*~1"},
        {"*/0 * * * *", "UTC", "the minute field \"*/0\": the step"},
        {"99999999999999999999 * * * *", "UTC", "the minute field"},
        {"@Daily", "UTC", "write exactly \"@daily\""},
        {"@every 1d", "UTC", "a day is 24h"},
        {"@every 2500000h", "UTC", "never: it never comes"},
        {"@reboot", "UTC", "is not supported"},
        {"TZ=UTC", "UTC", "found 0 fields"},
        {"@daily", "Europe/Berlni", "did you mean Europe/Berlin?"},
        {"@daily", "berlin", "did you mean Europe/Berlin?"},
        {"@daily", "Local", "unknown time zone"}};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct answer answer = ask_times(&plugins, cases[i][0], cases[i][1], SOME_DAY, 1, true);
        ck_assert_contains(answer.text, cases[i][2]);
    }
}
END_TEST

START_TEST(the_hosts_zone_is_the_default)
{
    static const char *const cases[][2] = {{"Asia/Tokyo", "2027-01-16T00:00:00+09:00"},
                                           {":/usr/share/zoneinfo/Asia/Tokyo", "T00:00:00+09:00"},
                                           {"<+03>-3", "2027-01-16T00:00:00+03:00"},
                                           {"", "2027-01-16T00:00:00Z"},
                                           {"Nowhere", "the variable TZ: unknown time zone"}};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        setenv("TZ", cases[i][0], 1);
        struct answer answer = ask_times(&plugins, "@daily", NULL, SOME_DAY, 1, false);
        ck_assert_contains(answer.text, cases[i][1]);
    }
}
END_TEST

TEST_SUITE("cron", kubernetes_mode_gives_every_answer_of_its_parser,
           a_fixed_time_runs_once_when_the_clocks_change, an_error_names_the_field_and_the_fix,
           the_hosts_zone_is_the_default)
