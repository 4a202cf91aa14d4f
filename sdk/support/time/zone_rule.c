#include "support/time/zone_rule.h"

#include "support/time/civil.h"

#include <ctype.h>

/* Each reader moves the cursor past what it took. */

static bool read_mark(const char **cursor, char mark)
{
    bool found = **cursor == mark;
    *cursor += found;
    return found;
}

static bool read_number(const char **cursor, int least, int most, int *number)
{
    if (!isdigit((unsigned char)**cursor))
        return false;
    for (*number = 0; isdigit((unsigned char)**cursor) && *number <= most; (*cursor)++)
        *number = *number * 10 + (**cursor - '0');
    return *number >= least && *number <= most;
}

static bool read_abbreviation(const char **cursor)
{
    const char *start = *cursor;
    if (read_mark(cursor, '<')) {
        *cursor += strcspn(*cursor, ">");
        return read_mark(cursor, '>');
    }
    while (isalpha((unsigned char)**cursor))
        (*cursor)++;
    return *cursor - start >= 3;
}

static bool read_time(const char **cursor, int most_hours, int *time)
{
    bool negative = !read_mark(cursor, '+') && read_mark(cursor, '-');
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!read_number(cursor, 0, most_hours, &hours) ||
        (read_mark(cursor, ':') && !read_number(cursor, 0, 59, &minutes)) ||
        (read_mark(cursor, ':') && !read_number(cursor, 0, 59, &seconds)))
        return false;
    *time =
        (hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE + seconds) * (negative ? -1 : 1);
    return true;
}

/* POSIX counts westwards. */
static bool read_offset(const char **cursor, int *offset)
{
    if (!read_time(cursor, 24, offset))
        return false;
    *offset = -*offset;
    return true;
}

static bool read_day(const char **cursor, struct zone_change *change)
{
    if (read_mark(cursor, 'M')) {
        change->form = CHANGE_ON_WEEKDAY;
        return read_number(cursor, 1, 12, &change->month) && read_mark(cursor, '.') &&
               read_number(cursor, 1, 5, &change->week) && read_mark(cursor, '.') &&
               read_number(cursor, 0, 6, &change->day);
    }
    bool julian = read_mark(cursor, 'J');
    change->form = julian ? CHANGE_ON_JULIAN_DAY : CHANGE_ON_DAY_OF_YEAR;
    return read_number(cursor, julian, 365, &change->day);
}

static bool read_change(const char **cursor, struct zone_change *change)
{
    change->time = 2 * SECONDS_PER_HOUR;
    return read_mark(cursor, ',') && read_day(cursor, change) &&
           (!read_mark(cursor, '/') || read_time(cursor, 167, &change->time));
}

bool zone_rule_parse(const char *text, struct zone_rule *rule)
{
    *rule = (struct zone_rule){0};
    if (!read_abbreviation(&text) || !read_offset(&text, &rule->standard_offset))
        return false;
    if (!*text)
        return true;
    rule->has_summer = true;
    rule->summer_offset = rule->standard_offset + SECONDS_PER_HOUR;
    return read_abbreviation(&text) && (*text == ',' || read_offset(&text, &rule->summer_offset)) &&
           read_change(&text, &rule->to_summer) && read_change(&text, &rule->to_standard) && !*text;
}

static int64_t day_of_change(const struct zone_change *change, int year)
{
    if (change->form == CHANGE_ON_WEEKDAY) {
        int64_t first = civil_to_days((struct civil_date){year, change->month, 1});
        int into_month = (change->day - civil_weekday(first) + 7) % 7 + (change->week - 1) * 7;
        return first + into_month - (into_month >= civil_month_length(year, change->month) ? 7 : 0);
    }
    int64_t day = civil_to_days((struct civil_date){year, 1, 1}) + change->day;
    if (change->form == CHANGE_ON_DAY_OF_YEAR)
        return day;
    return day - 1 + (change->day >= 60 && civil_month_length(year, 2) == 29);
}

/* Narrows the period around `time` by one change of the clocks. */
static void narrow(struct zone_period *period, int64_t time, int64_t change, int new_offset)
{
    if (change > time) {
        period->end = MIN(period->end, change);
    } else if (change >= period->start) {
        period->start = change;
        period->offset = new_offset;
    }
}

struct zone_period zone_rule_period(const struct zone_rule *rule, int64_t time)
{
    struct zone_period period = {INT64_MIN, INT64_MAX, rule->standard_offset};
    if (!rule->has_summer)
        return period;
    /* A change can lie up to a week outside its own year. */
    int middle = civil_from_days(floor_divide(time, SECONDS_PER_DAY)).year;
    for (int year = middle - 2; year <= middle + 2; year++) {
        int64_t begins = day_of_change(&rule->to_summer, year) * SECONDS_PER_DAY +
                         rule->to_summer.time - rule->standard_offset;
        int64_t ends = day_of_change(&rule->to_standard, year) * SECONDS_PER_DAY +
                       rule->to_standard.time - rule->summer_offset;
        narrow(&period, time, begins, rule->summer_offset);
        narrow(&period, time, ends, rule->standard_offset);
    }
    return period;
}
