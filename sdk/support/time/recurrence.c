#include "support/time/recurrence.h"

#include <ctype.h>
#include <strings.h>

/* The latest wall time that clocks have shown by `time`. */
static int64_t latest_shown(const struct zone *zone, int64_t time)
{
    struct zone_period period = zone_period_at(zone, time);
    int64_t shown = time + period.offset;
    if (period.start < time - 2 * (int64_t)SECONDS_PER_DAY)
        return shown;
    int64_t before = period.start - 1 + zone_period_at(zone, period.start - 1).offset;
    return MAX(shown, before);
}

static bool next_instant(const struct civil_pattern *pattern, const struct zone *zone,
                         enum clock_change change, int64_t after, int64_t *time)
{
    struct zone_period period = zone_period_at(zone, after);
    int64_t passed =
        change == CLOCK_CHANGE_FOLLOW ? after + period.offset : latest_shown(zone, after);
    int64_t wall = 0;
    if (!civil_next(pattern, passed, &wall))
        return false;
    while (wall - period.offset >= period.end) {
        period = zone_period_at(zone, period.end);
        int64_t first_shown = period.start + period.offset;
        bool search_again = change == CLOCK_CHANGE_FOLLOW ||
                            (change == CLOCK_CHANGE_AT_MOST_ONCE && wall < first_shown);
        if (search_again && !civil_next(pattern, first_shown - 1, &wall))
            return false;
    }
    *time = MAX(wall - period.offset, period.start);
    return true;
}

bool recurrence_result(const struct zone *zone, int64_t time, struct orlop_schedule_result *result)
{
    result->utc_offset = zone_period_at(zone, time).offset * ORLOP_SECOND;
    return !__builtin_mul_overflow(time, ORLOP_SECOND, &result->time);
}

bool recurrence_next(const struct civil_pattern *pattern, const struct zone *zone,
                     enum clock_change change, int64_t after, struct orlop_schedule_result *result)
{
    int64_t time = 0;
    return next_instant(pattern, zone, change, floor_divide(after, ORLOP_SECOND), &time) &&
           recurrence_result(zone, time, result);
}

size_t count_words(const char *text)
{
    size_t count = 0;
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
        text += strcspn(text, BLANKS);
        count++;
    }
    return count;
}

static bool starts_with_calendar_word(const char *text)
{
    static const char *const words[] = {
        "minutely", "hourly",    "daily",    "weekly", "monthly",    "quarterly",    "yearly",
        "annually", "anually",   "semi",     "bi",     "biannually", "semiannually", "mon",
        "tue",      "wed",       "thu",      "fri",    "sat",        "sun",          "monday",
        "tuesday",  "wednesday", "thursday", "friday", "saturday",   "sunday"};
    size_t length = 0;
    while (isalpha((unsigned char)text[length]))
        length++;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return true;
    }
    return false;
}

bool looks_like_calendar_event(const char *expression)
{
    const char *text = expression + strspn(expression, BLANKS);
    size_t words = count_words(text);
    if (*text == '@')
        return isdigit((unsigned char)text[1]);
    if (*text != '*' && !isdigit((unsigned char)*text))
        return starts_with_calendar_word(text);
    bool has_date = strcspn(text, "-~") < strcspn(text, BLANKS);
    return (words <= 3 && strchr(text, ':')) || (words <= 2 && has_date);
}
