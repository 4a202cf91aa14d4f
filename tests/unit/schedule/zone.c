#include "support/time/zone.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/civil.h"

#include <time.h>

#define ZONES "/usr/share/zoneinfo/"
#define YEAR_2100 INT64_C(4102444800)

static bool agrees_at(int64_t time, int offset)
{
    struct tm fields;
    return localtime_r(&(time_t){time}, &fields) && fields.tm_gmtoff == offset;
}

static void compare_with_libc(const char *name, const struct zone *zone)
{
    setenv("TZ", name, 1);
    tzset();
    for (int64_t time = SECONDS_PER_DAY; time < YEAR_2100;) {
        struct zone_period period = zone_period_at(zone, time);
        int64_t end = MIN(period.end, YEAR_2100);
        if (period.start > time || end <= time || !agrees_at(time, period.offset) ||
            !agrees_at(time + (end - time) / 2, period.offset) ||
            !agrees_at(end - 1, period.offset))
            ck_abort_msg("%s differs from %lld on", name, (long long)time);
        time = end;
    }
}

START_TEST(every_zone_agrees_with_the_c_library_until_2100)
{
    AUTO_FREE char *list = file_read(AT_FDCWD, ZONES "zone.tab", MIB, NULL);
    int count = 0;
    char *rest = list;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char path[128] = ZONES;
        if (*line == '#' || sscanf(line, "%*s %*s %63s", path + strlen(ZONES)) != 1)
            continue;
        size_t length = 0;
        char *file = file_read(AT_FDCWD, path, MIB, &length);
        AUTO_ZONE struct zone zone = {0};
        ck_assert_msg(file && zone_parse(file, length, &zone), "cannot read %s", path);
        compare_with_libc(path, &zone);
        count++;
    }
    ck_assert_int_gt(count, 300);
}
END_TEST

START_TEST(rules_agree_with_the_c_library)
{
    static const char *const sound[] = {"UTC0",
                                        "<+0545>-5:45",
                                        "AAA3BBB,J60/0,J300/25",
                                        "AAA-3BBB-5,59,300/-1:30",
                                        "IST-1GMT0,M10.5.0,M3.5.0/1",
                                        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0"};
    static const char *const broken[] = {
        "", "A0", "UTC", "<+01", "AAA1BBB", "AAA1BBB,M13.1.0,M1.1.0", "AAA99999999999"};
    struct zone zone = {.has_rule = true};
    for (size_t i = 0; i < ARRAY_SIZE(sound); i++) {
        ck_assert_msg(zone_rule_parse(sound[i], &zone.rule), "%s", sound[i]);
        compare_with_libc(sound[i], &zone);
    }
    for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
        ck_assert_msg(!zone_rule_parse(broken[i], &zone.rule), "%s", broken[i]);
}
END_TEST

START_TEST(a_damaged_file_is_refused_or_harmless)
{
    size_t length = 0;
    AUTO_FREE char *whole = file_read(AT_FDCWD, ZONES "Europe/Berlin", MIB, &length);
    ck_assert(whole);
    for (size_t at = 0; at < length; at++) {
        AUTO_ZONE struct zone cut = {0};
        AUTO_ZONE struct zone flipped = {0};
        ck_assert(!zone_parse(memcpy(calloc(at + 1, 1), whole, at), at, &cut));
        char *copy = memcpy(malloc(length + 1), whole, length + 1);
        copy[at] = (char)~copy[at];
        if (zone_parse(copy, length, &flipped))
            ck_assert(zone_period_at(&flipped, 2000000000).end > 2000000000);
    }
}
END_TEST

START_TEST(dates_agree_with_the_c_library)
{
    for (int64_t days = -110000; days < 110000; days++) {
        struct tm fields;
        gmtime_r(&(time_t){days * SECONDS_PER_DAY}, &fields);
        struct civil_date date = civil_from_days(days);
        if (date.year != fields.tm_year + 1900 || date.month != fields.tm_mon + 1 ||
            date.day != fields.tm_mday || civil_weekday(days) != fields.tm_wday ||
            civil_to_days(date) != days)
            ck_abort_msg("day %lld differs", (long long)days);
    }
}
END_TEST

TEST_SUITE("zone", every_zone_agrees_with_the_c_library_until_2100, rules_agree_with_the_c_library,
           a_damaged_file_is_refused_or_harmless, dates_agree_with_the_c_library)
