#include "support/time/civil.h"

int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

int civil_month_length(int year, int month)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return lengths[month - 1] + (month == 2 && leap);
}

static int64_t leap_days_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

int64_t civil_to_days(struct civil_date date)
{
    int64_t days =
        INT64_C(365) * (date.year - 1970) + leap_days_before(date.year) - leap_days_before(1970);
    for (int month = 1; month < date.month; month++)
        days += civil_month_length(date.year, month);
    return days + date.day - 1;
}

static struct civil_date next_month(struct civil_date date)
{
    return (struct civil_date){date.year + date.month / 12, date.month % 12 + 1, 1};
}

struct civil_date civil_from_days(int64_t days)
{
    /* 400 years have 146097 days. The estimate is at most two years early, and never late. */
    struct civil_date date = {1969 + (int)floor_divide(days * 400, 146097), 1, 1};
    int64_t left = days - civil_to_days(date);
    for (; left >= civil_month_length(date.year, date.month); date = next_month(date))
        left -= civil_month_length(date.year, date.month);
    date.day += (int)left;
    return date;
}

int civil_weekday(int64_t days)
{
    /* 1970-01-01 was a Thursday. */
    return (int)((days % 7 + 7 + 4) % 7);
}

/* The first second of a day, from `second` on, that the pattern takes; or -1. */
static int next_in_day(const struct civil_pattern *pattern, int second)
{
    while (second < SECONDS_PER_DAY) {
        if (!mask_has(pattern->hours, second / SECONDS_PER_HOUR))
            second += SECONDS_PER_HOUR - second % SECONDS_PER_HOUR;
        else if (!mask_has(pattern->minutes, second / SECONDS_PER_MINUTE % 60))
            second += SECONDS_PER_MINUTE - second % SECONDS_PER_MINUTE;
        else if (!mask_has(pattern->seconds, second % SECONDS_PER_MINUTE))
            second++;
        else
            return second;
    }
    return -1;
}

bool civil_next(const struct civil_pattern *pattern, int64_t after, int64_t *next)
{
    if (!pattern->hours || !pattern->minutes || !pattern->seconds)
        return false;
    int64_t days = floor_divide(after + 1, SECONDS_PER_DAY);
    int from = (int)(after + 1 - days * SECONDS_PER_DAY);
    for (struct civil_date date = civil_from_days(days); date.year <= pattern->last_year;
         date = next_month(date)) {
        int64_t month_end = days + civil_month_length(date.year, date.month) - date.day + 1;
        for (; mask_has(pattern->months, date.month) && days < month_end; days++, date.day++) {
            bool taken = pattern->takes_day(pattern, date, civil_weekday(days));
            int second = taken ? next_in_day(pattern, from) : -1;
            if (second >= 0) {
                *next = days * SECONDS_PER_DAY + second;
                return true;
            }
            from = 0;
        }
        days = month_end;
        from = 0;
    }
    return false;
}
