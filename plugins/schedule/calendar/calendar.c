/* Schedules as systemd's timers write them in OnCalendar=. */
#include "parse.h"

#include "support/base/text.h"

#define EVERY_HOUR ((UINT64_C(1) << 24) - 1)

struct calendar {
    bool like_systemd;
};

struct calendar_pattern {
    struct civil_pattern civil;
    const struct calendar_event *event;
};

static bool takes_day(const struct civil_pattern *pattern, struct civil_date date, int weekday)
{
    const struct calendar_event *event =
        CONTAINER_OF(pattern, struct calendar_pattern, civil)->event;
    int day =
        event->days_from_end ? civil_month_length(date.year, date.month) + 1 - date.day : date.day;
    return date.year >= CALENDAR_FIRST_YEAR &&
           calendar_set_has(&event->years, date.year - CALENDAR_FIRST_YEAR) &&
           calendar_set_has(&event->days, day) && mask_has(event->weekdays, weekday);
}

static int last_year(const struct calendar_event *event)
{
    int year = CALENDAR_LAST_YEAR;
    while (year > CALENDAR_FIRST_YEAR &&
           !calendar_set_has(&event->years, year - CALENDAR_FIRST_YEAR))
        year--;
    return year;
}

static enum clock_change clock_change_for(const struct calendar *calendar,
                                          const struct civil_pattern *pattern)
{
    if (calendar->like_systemd)
        return CLOCK_CHANGE_AT_MOST_ONCE;
    return (pattern->hours & EVERY_HOUR) == EVERY_HOUR ? CLOCK_CHANGE_FOLLOW : CLOCK_CHANGE_ONCE;
}

static orlop_status calendar_next(void *instance, struct orlop_call *call,
                                  const struct orlop_schedule_query *query,
                                  struct orlop_schedule_result *result)
{
    struct calendar_event event;
    AUTO_ZONE struct zone zone = {0};
    orlop_status status = calendar_parse(call, query->expression, &event);
    if (status == ORLOP_OK)
        status = zone_load(call, event.zone ? event.zone : query->zone, &zone);
    if (status != ORLOP_OK)
        return status;

    const struct calendar_pattern pattern = {.civil = {.months = event.months.words[0],
                                                       .hours = event.hours.words[0],
                                                       .minutes = event.minutes.words[0],
                                                       .seconds = event.seconds.words[0],
                                                       .takes_day = takes_day,
                                                       .last_year = last_year(&event)},
                                             .event = &event};
    if (!recurrence_next(&pattern.civil, &zone, clock_change_for(instance, &pattern.civil),
                         query->after, result))
        return orlop_fail(call, ORLOP_NOT_FOUND,
                          "that date never comes: it is past, or no such day exists");
    return ORLOP_OK;
}

static int32_t calendar_claims(void *instance UNUSED, const char *expression)
{
    return looks_like_calendar_event(expression);
}

static orlop_status calendar_create(struct orlop_call *call, void **instance)
{
    const char *dst = call->host->setting_text(call->context, "dst");
    if (!text_equal(dst, "systemd") && !text_equal(dst, "once"))
        return orlop_fail(call, ORLOP_INVALID, "dst is \"%s\"; use \"systemd\" or \"once\"", dst);
    struct calendar *calendar = calloc(1, sizeof(*calendar));
    if (!calendar)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    calendar->like_systemd = text_equal(dst, "systemd");
    *instance = calendar;
    return ORLOP_OK;
}

static const struct orlop_setting settings[] = {
    {"dst", ORLOP_SETTING_TEXT, 0, "systemd",
     "a time that the clocks skip is left out as in \"systemd\", or runs \"once\""},
    {0}};

static const struct orlop_schedule_ops schedule_ops = {
    .size = sizeof(schedule_ops), .claims = calendar_claims, .next = calendar_next};

ORLOP_PLUGIN(.name = "calendar", .summary = "systemd's calendar events", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .create = calendar_create,
             .destroy = free, .schedule = &schedule_ops);
