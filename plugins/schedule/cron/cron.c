/* Schedules as Kubernetes' CronJobs write them. */
#include "parse.h"

#include "support/base/text.h"

/* The longest wait for a date is from 29 February 2096 to that of 2104. */
#define YEARS_TO_SEARCH 9
#define EVERY_HOUR ((UINT64_C(1) << 24) - 1)

struct cron {
    bool follows_clock;
};

struct cron_pattern {
    struct civil_pattern civil;
    const struct cron_field *fields;
};

static bool takes_day(const struct civil_pattern *pattern, struct civil_date date, int weekday)
{
    const struct cron_field *fields = CONTAINER_OF(pattern, struct cron_pattern, civil)->fields;
    bool by_date = mask_has(fields[CRON_DAY].values, date.day);
    bool by_weekday = mask_has(fields[CRON_WEEKDAY].values, weekday);
    bool needs_both = fields[CRON_DAY].unrestricted || fields[CRON_WEEKDAY].unrestricted;
    return needs_both ? by_date && by_weekday : by_date || by_weekday;
}

static bool has_fixed_times(const struct cron_field *fields)
{
    return !fields[CRON_MINUTE].has_star && !fields[CRON_HOUR].has_star &&
           fields[CRON_HOUR].values != EVERY_HOUR;
}

static orlop_status explain_never(struct orlop_call *call, const struct cron_field *fields)
{
    for (size_t i = 0; i < CRON_FIELDS; i++) {
        if (!fields[i].values)
            return orlop_fail(call, ORLOP_NOT_FOUND,
                              "it never comes: field %zu has commas but no value", i + 1);
    }
    int first_day = __builtin_ctzll(fields[CRON_DAY].values);
    for (int month = 1; month <= 12; month++) {
        if (mask_has(fields[CRON_MONTH].values, month) &&
            first_day <= civil_month_length(2000, month))
            return orlop_fail(call, ORLOP_NOT_FOUND, "that time never comes again in this zone");
    }
    return orlop_fail(call, ORLOP_NOT_FOUND,
                      "that date never comes: the day of month field asks for day %d, which no "
                      "month in the month field has; for the last day of a month, write "
                      "\"*-*~1 00:00\"",
                      first_day);
}

static orlop_status cron_next(void *instance, struct orlop_call *call,
                              const struct orlop_schedule_query *query,
                              struct orlop_schedule_result *result)
{
    const struct cron *cron = instance;
    struct cron_schedule schedule;
    AUTO_ZONE struct zone zone = {0};
    orlop_status status = cron_parse(call, query->expression, &schedule);
    if (status == ORLOP_OK)
        status = zone_load(call, schedule.zone ? schedule.zone : query->zone, &zone);
    if (status != ORLOP_OK)
        return status;

    int64_t after = floor_divide(query->after, ORLOP_SECOND);
    if (schedule.interval) {
        result->flags |= ORLOP_SCHEDULE_INTERVAL;
        if (!recurrence_result(&zone, after + schedule.interval, result))
            return orlop_fail(call, ORLOP_NOT_FOUND, "it never comes: the interval is too long");
        return ORLOP_OK;
    }

    const struct cron_field *fields = schedule.fields;
    const struct cron_pattern pattern = {
        .civil = {.months = fields[CRON_MONTH].values,
                  .hours = fields[CRON_HOUR].values,
                  .minutes = fields[CRON_MINUTE].values,
                  .seconds = 1,
                  .takes_day = takes_day,
                  .last_year = civil_from_days(after / SECONDS_PER_DAY).year + YEARS_TO_SEARCH},
        .fields = fields};
    bool once = !cron->follows_clock && has_fixed_times(fields);
    if (!recurrence_next(&pattern.civil, &zone, once ? CLOCK_CHANGE_ONCE : CLOCK_CHANGE_FOLLOW,
                         query->after, result))
        return explain_never(call, fields);
    return ORLOP_OK;
}

static int32_t cron_claims(void *instance UNUSED, const char *expression)
{
    return looks_like_cron(expression);
}

static orlop_status cron_create(struct orlop_call *call, void **instance)
{
    const char *dst = call->host->setting_text(call->context, "dst");
    if (!text_equal(dst, "once") && !text_equal(dst, "kubernetes"))
        return orlop_fail(call, ORLOP_INVALID, "dst is \"%s\"; use \"once\" or \"kubernetes\"",
                          dst);
    struct cron *cron = calloc(1, sizeof(*cron));
    if (!cron)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    cron->follows_clock = text_equal(dst, "kubernetes");
    *instance = cron;
    return ORLOP_OK;
}

static const struct orlop_setting settings[] = {
    {"dst", ORLOP_SETTING_TEXT, 0, "once",
     "a fixed time that the clocks skip or repeat runs \"once\", or as in \"kubernetes\""},
    {0}};

static const struct orlop_schedule_ops schedule_ops = {
    .size = sizeof(schedule_ops), .claims = cron_claims, .next = cron_next};

ORLOP_PLUGIN(.name = "cron", .summary = "cron expressions, as Kubernetes reads them",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = cron_create, .destroy = free, .schedule = &schedule_ops);
