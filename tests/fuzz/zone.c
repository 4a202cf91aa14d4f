/* The input is a zone file, or a POSIX rule. */
#include "fuzz.h"

#include "support/time/recurrence.h"

/* The times that the SDK can count. */
#define LAST_SECOND (INT64_MAX / ORLOP_SECOND)

static bool is_countable(int64_t time)
{
    return time > -LAST_SECOND && time < LAST_SECOND;
}

static void require_period(const struct zone *zone, int64_t time, struct zone_period expected)
{
    struct zone_period period = zone_period_at(zone, time);
    REQUIRE(period.start == expected.start && period.end == expected.end &&
            period.offset == expected.offset);
}

/* Periods cover all time, with no gap and no overlap. */
static struct zone_period check_period(const struct zone *zone, int64_t time)
{
    struct zone_period period = zone_period_at(zone, time);
    REQUIRE(period.start <= time && time < period.end);
    REQUIRE(abs(period.offset) <= 26 * SECONDS_PER_HOUR);
    if (is_countable(period.start)) {
        require_period(zone, period.start, period);
        REQUIRE(zone_period_at(zone, period.start - 1).end == period.start);
    }
    if (is_countable(period.end)) {
        require_period(zone, period.end - 1, period);
        REQUIRE(zone_period_at(zone, period.end).start == period.end);
    }
    return period;
}

static bool takes_any_day(const struct civil_pattern *pattern UNUSED, struct civil_date date UNUSED,
                          int weekday UNUSED)
{
    return true;
}

/* However strange the zone, a daily job is due later, and at its time unless the clocks jump. */
static void check_daily(const struct zone *zone, enum clock_change change, int64_t hour,
                        int64_t after)
{
    const struct civil_pattern pattern = {
        .months = UINT64_MAX,
        .hours = UINT64_C(1) << hour,
        .minutes = 1,
        .seconds = 1,
        .takes_day = takes_any_day,
        .last_year = civil_from_days(floor_divide(after, SECONDS_PER_DAY)).year + 1};
    struct orlop_schedule_result result = {0};
    if (!recurrence_next(&pattern, zone, change, after * ORLOP_SECOND, &result))
        return;
    int64_t due = result.time / ORLOP_SECOND;
    int64_t wall = due + result.utc_offset / ORLOP_SECOND;
    REQUIRE(due > after);
    REQUIRE((wall - hour * SECONDS_PER_HOUR) % SECONDS_PER_DAY == 0 ||
            (change == CLOCK_CHANGE_ONCE && zone_period_at(zone, due).start == due));
}

static void check_zone(const struct zone *zone, struct dice *dice)
{
    check_period(zone, LAST_SECOND);
    int64_t time = roll(dice, 2) ? -LAST_SECOND : roll(dice, 2 * LAST_SECOND) - LAST_SECOND;
    for (int i = 0; i < 6; i++) {
        time = check_period(zone, time).end;
        if (!is_countable(time))
            return;
        int64_t after = time - SECONDS_PER_DAY + roll(dice, 2 * (int64_t)SECONDS_PER_DAY);
        if (is_countable(after))
            check_daily(zone, (enum clock_change)(i % 3), roll(dice, 24), after);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_for(data, size);
    AUTO_ZONE struct zone from_file = {0};
    if (zone_parse(input_text(data, size), size, &from_file))
        check_zone(&from_file, &dice);

    AUTO_FREE char *text = input_text(data, size);
    struct zone from_rule = {0};
    if (zone_rule_parse(text, &from_rule.rule))
        check_zone(&from_rule, &dice);
    return 0;
}
