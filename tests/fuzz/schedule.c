#include "schedule.h"

#include "support/time/recurrence.h"

#include <stdarg.h>

extern const struct orlop_plugin orlop_plugin_entry;

/* As much of the core as a schedule plugin uses. */
static const char *dst_setting;
static char message[1024];
static struct kept {
    struct kept *next;
    char *text;
} * kept_texts;

static const char *host_setting(const struct orlop_context *context UNUSED, const char *name UNUSED)
{
    return dst_setting;
}

static const char *host_error(const struct orlop_call *call UNUSED)
{
    return message;
}

ORLOP_PRINTF(2, 3)
static void host_set_error(struct orlop_call *call UNUSED, const char *format, ...)
{
    char next[sizeof(message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof(next), format, arguments);
    va_end(arguments);
    memcpy(message, next, sizeof(message));
}

ORLOP_PRINTF(2, 3)
static char *host_format(struct orlop_call *call UNUSED, const char *format, ...)
{
    struct kept *kept = malloc(sizeof(*kept));
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(kept && vasprintf(&kept->text, format, arguments) >= 0);
    va_end(arguments);
    kept->next = kept_texts;
    kept_texts = kept;
    return kept->text;
}

static void free_kept_texts(void)
{
    for (struct kept *kept; (kept = kept_texts); free(kept)) {
        kept_texts = kept->next;
        free(kept->text);
    }
}

static const struct orlop_host host = {.setting_text = host_setting,
                                       .set_error = host_set_error,
                                       .error = host_error,
                                       .format = host_format};
static struct orlop_call call = {.host = &host};

struct trial {
    const struct schedule_meaning *meaning;
    struct dice dice;
    void *instance;
    struct orlop_schedule_query query;
    struct zone zone;
};

static orlop_status ask(struct trial *trial, int64_t after, struct orlop_schedule_result *result)
{
    *result = (struct orlop_schedule_result){.size = sizeof(*result)};
    trial->query.after = after;
    message[0] = '\0';
    orlop_status status =
        orlop_plugin_entry.schedule->next(trial->instance, &call, &trial->query, result);
    REQUIRE(status == ORLOP_OK || message[0]);
    return status;
}

/* By the C library's calendar, not by ours. */
static bool is_taken(const struct trial *trial, int64_t time)
{
    time_t wall = time + zone_period_at(&trial->zone, time).offset;
    struct tm fields;
    REQUIRE(gmtime_r(&wall, &fields));
    return trial->meaning->takes(&fields);
}

/* No earlier time was due, apart from those that the clocks show again. */
static void check_none_is_missed(struct trial *trial, int64_t after, int64_t due)
{
    static const int64_t steps[] = {1, SECONDS_PER_MINUTE, SECONDS_PER_HOUR, SECONDS_PER_DAY};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        int64_t most = (due - after - 1) / steps[i];
        int64_t time = most > 0 ? due - (1 + roll(&trial->dice, most)) * steps[i] : after;
        REQUIRE(time == after || !is_taken(trial, time) ||
                zone_period_at(&trial->zone, time - SECONDS_PER_DAY).offset >
                    zone_period_at(&trial->zone, time).offset);
    }
}

static void check_next(struct trial *trial, int64_t after)
{
    struct orlop_schedule_result result;
    orlop_status status = ask(trial, after, &result);
    if (status == ORLOP_NOT_FOUND)
        return;
    REQUIRE(status == ORLOP_OK && result.time > after && result.time % ORLOP_SECOND == 0);
    int64_t from = floor_divide(after, ORLOP_SECOND);
    int64_t due = result.time / ORLOP_SECOND;
    struct zone_period period = zone_period_at(&trial->zone, due);
    REQUIRE(result.utc_offset == period.offset * ORLOP_SECOND);
    if (result.flags & ORLOP_SCHEDULE_INTERVAL)
        return;

    REQUIRE(is_taken(trial, due) || (due == period.start && text_equal(dst_setting, "once")));
    check_none_is_missed(trial, from, due);

    /* An agent that starts anew while it waits must come to the same time. */
    int64_t back = roll(&trial->dice, MIN(due - from, 2 * (int64_t)SECONDS_PER_HOUR));
    int64_t meanwhile = roll(&trial->dice, 2) ? due - back : from + 1 + back;
    struct orlop_schedule_result again;
    REQUIRE(ask(trial, meanwhile * ORLOP_SECOND - 1, &again) == ORLOP_OK);
    REQUIRE(again.time == result.time);
}

static void check_times(struct trial *trial)
{
    int64_t year = 365 * (int64_t)SECONDS_PER_DAY;
    int64_t time = roll(&trial->dice, 80 * year);
    check_next(trial, time * ORLOP_SECOND + roll(&trial->dice, ORLOP_SECOND));

    int64_t change = MIN(zone_period_at(&trial->zone, time).end, time + 50 * year);
    int64_t reach = roll(&trial->dice, 2) ? 2 * SECONDS_PER_HOUR : 2 * SECONDS_PER_DAY;
    check_next(trial, (change - reach + roll(&trial->dice, 2 * reach)) * ORLOP_SECOND);

    if (roll(&trial->dice, 16) == 0)
        check_next(trial, roll(&trial->dice, 2) ? INT64_MAX : INT64_MIN);
}

void check_schedule(const struct schedule_meaning *meaning, const uint8_t *data, size_t size)
{
    /* The zone target's seeds, so that a run does not depend on the machine's tzdata. */
    static const char *const zones[] = {"UTC", "Berlin", "Lord_Howe", "Apia", "Sao_Paulo"};
    REQUIRE(setenv("TZDIR", FUZZ_ZONE_DIR, 1) == 0);

    AUTO_FREE char *expression = input_text(data, size);
    struct trial trial = {meaning, dice_for(data, size)};
    trial.query = (struct orlop_schedule_query){sizeof(trial.query), 0, expression,
                                                zones[roll(&trial.dice, ARRAY_SIZE(zones))]};
    dst_setting = roll(&trial.dice, 2) ? "once" : meaning->strict_dst;
    REQUIRE(orlop_plugin_entry.create(&call, &trial.instance) == ORLOP_OK);
    orlop_plugin_entry.schedule->claims(trial.instance, expression);

    const char *named = NULL;
    struct orlop_schedule_result result;
    bool parsed = meaning->parse(&call, expression, &named) == ORLOP_OK;
    if (parsed && zone_load(&call, named ? named : trial.query.zone, &trial.zone) == ORLOP_OK)
        check_times(&trial);
    else
        REQUIRE((!parsed || named) && ask(&trial, 0, &result) == ORLOP_INVALID);

    zone_clear(&trial.zone);
    orlop_plugin_entry.destroy(trial.instance);
    free_kept_texts();
}
