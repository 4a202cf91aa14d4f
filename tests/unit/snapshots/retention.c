#include "service/snapshots/retention.h"

#include "support/testing.h"

#include <time.h>

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

/* Of `count` snapshots, `gap` seconds apart and the newest at `newest` in UTC, those that stay:
 * their local times, each with a comma. The text lasts until the next call. */
static const char *survivors(const char *rules, const char *zone, const char *newest, int64_t gap,
                             size_t count)
{
    static char kept[512];
    AUTO_BUFFER struct buffer problem = {0};
    struct pruning pruning = {0};
    struct tm fields = {0};
    ck_assert(retention_parse(rules, &pruning.left, &problem));
    ck_assert(strptime(newest, "%F %R", &fields));
    setenv("TZ", zone, 1);
    tzset();
    size_t length = 0;
    for (time_t time = timegm(&fields); count > 0; count--, time -= gap) {
        if (pruning_keeps(&pruning, time * ORLOP_SECOND))
            length += strftime(kept + length, sizeof(kept) - length, "%F %R,",
                               localtime_r(&time, &fields));
    }
    return kept;
}

START_TEST(rules_are_read_as_people_type_them)
{
    AUTO_BUFFER struct buffer problem = {0};
    struct retention retention;
    ck_assert(retention_parse(" Hourly = 24, daily=7,\r\n", &retention, &problem));
    ck_assert_mem_eq(&retention, (&(struct retention){{[KEEP_HOURLY] = 24, [KEEP_DAILY] = 7}}),
                     sizeof(retention));
    ck_assert(retention_parse("last=1000", &retention, &problem));
}
END_TEST

START_TEST(a_bad_rule_is_named)
{
    static const char *const cases[][2] = {
        {"24", "\"24\" is no rule"},
        {"hours=24", "\"hours=24\" is no rule"},
        {"hourly=24 daily=7", "is no rule"},
        {"daily=-1", "is no rule"},
        {"daily=1.5", "is no rule"},
        {"daily=99999999999", "is no rule"},
        {"daily=7,daily=1", "daily is given twice"},
        {"daily=0", "from 1 to 1000"},
        {"", "from 1 to 1000"},
        {"last=600,daily=401", "from 1 to 1000"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer problem = {0};
        struct retention retention;
        ck_assert_msg(!retention_parse(cases[i][0], &retention, &problem), "%s", cases[i][0]);
        ck_assert_msg(strstr(problem.text, cases[i][1]), "%s", problem.text);
    }
}
END_TEST

START_TEST(each_rule_keeps_the_newest_of_its_periods)
{
    ck_assert_str_eq(survivors("last=2", "UTC0", "2026-03-04 10:20", 600, 99),
                     "2026-03-04 10:20,2026-03-04 10:10,");
    ck_assert_str_eq(survivors("hourly=2,daily=3", "UTC0", "2026-03-04 10:20", 600, 999),
                     "2026-03-04 10:20,2026-03-04 09:50,2026-03-03 23:50,2026-03-02 23:50,");
    /* A Wednesday, and two Sundays. */
    ck_assert_str_eq(survivors("weekly=3", "UTC0", "2026-01-07 10:00", DAY, 99),
                     "2026-01-07 10:00,2026-01-04 10:00,2025-12-28 10:00,");
    ck_assert_str_eq(survivors("monthly=2,yearly=3", "UTC0", "2026-03-04 10:00", DAY, 999),
                     "2026-03-04 10:00,2026-02-28 10:00,2025-12-31 10:00,2024-12-31 10:00,");
}
END_TEST

START_TEST(a_period_without_a_snapshot_does_not_count)
{
    ck_assert_str_eq(survivors("hourly=3", "UTC0", "2026-03-30 10:00", 10 * DAY, 9),
                     "2026-03-30 10:00,2026-03-20 10:00,2026-03-10 10:00,");
}
END_TEST

START_TEST(periods_follow_the_local_clock)
{
    ck_assert_str_eq(survivors("daily=2", BERLIN, "2026-07-01 10:30", HOUR, 99),
                     "2026-07-01 12:30,2026-06-30 23:30,");
    ck_assert_str_eq(survivors("hourly=4", BERLIN, "2026-10-25 02:30", HOUR / 2, 99),
                     "2026-10-25 03:30,2026-10-25 02:30,2026-10-25 02:30,2026-10-25 01:30,");
    ck_assert_str_eq(survivors("hourly=2", "IST-5:30", "2026-07-01 10:00", 600, 99),
                     "2026-07-01 15:30,2026-07-01 14:50,");
}
END_TEST

TEST_SUITE("retention", rules_are_read_as_people_type_them, a_bad_rule_is_named,
           each_rule_keeps_the_newest_of_its_periods, a_period_without_a_snapshot_does_not_count,
           periods_follow_the_local_clock)
