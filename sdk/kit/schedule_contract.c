#include "subject.h"

#include "plugin/registry.h"
#include "support/time/clock.h"

#include <time.h>

#define DAY (86400 * ORLOP_SECOND)
/* 2027-03-20 and 2027-10-25, shortly before many zones change their clocks. */
#define SPRING (1805500800 * ORLOP_SECOND)
#define AUTUMN (1824422400 * ORLOP_SECOND)
#define MOST_STEPS 500

static const char *const zones[] = {"UTC", "Europe/Berlin", "America/St_Johns",
                                    "Australia/Lord_Howe"};

static bool claims(struct trial *trial, const struct instance *instance, const char *expression)
{
    trace_activity(trial->terms->trace, trial->number, "schedule.claims");
    bool claimed = instance->plugin->schedule.claims(instance->data, expression);
    trace_activity(trial->terms->trace, trial->number, NULL);
    return claimed;
}

static orlop_status ask(struct trial *trial, const char *expression, const char *zone,
                        int64_t after, struct orlop_schedule_result *result)
{
    const struct orlop_schedule_query query = {sizeof(query), 0, expression, zone, after};
    *result = (struct orlop_schedule_result){.size = sizeof(*result)};
    return CALL(trial, schedule, next, &query, result);
}

static orlop_status start_with_samples(struct trial *trial)
{
    ONLY_IF(trial, trial->terms->expressions && *trial->terms->expressions,
            "give it some with --expression");
    return trial_restart(trial);
}

static orlop_status claims_nothing_foreign(struct trial *trial)
{
    static const char *const foreign[] = {"", "no such schedule", "@no-such-schedule"};
    STEP(trial_restart(trial));
    for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
        REQUIRE(trial, !claims(trial, trial->schedule->instance, foreign[i]), "it claims \"%s\"",
                foreign[i]);
    return ORLOP_OK;
}

static orlop_status claims_its_own(struct trial *trial)
{
    STEP(start_with_samples(trial));
    const struct instance *own = trial->schedule->instance;
    const struct config none = {0};
    CLEANUP(registry_clear) struct registry shipped = {0};
    registry_init(&shipped, &trial->schedule->runtime);
    STEP(registry_load(&shipped, &none, trial->terms->shipped_dir, &trial->error));
    for (const char *const *sample = trial->terms->expressions; *sample; sample++) {
        REQUIRE(trial, claims(trial, own, *sample), "it does not claim \"%s\"", *sample);
        const struct instance *other = NULL;
        map_foreach (&shipped.instances, other) {
            REQUIRE(trial,
                    !instance_is_enabled(other) || !other->plugin->about.schedule ||
                        text_equal(other->context.name, own->context.name) ||
                        !claims(trial, other, *sample),
                    "%s claims \"%s\" too, so the agent would refuse it", other->context.name,
                    *sample);
        }
    }
    return ORLOP_OK;
}

static orlop_status refuses_bad_zones(struct trial *trial)
{
    static const char *const bad[] = {"",       "Nowhere/Else", "../zoneinfo/UTC", "/etc/localtime",
                                      "Europe", "zone.tab"};
    STEP(start_with_samples(trial));
    for (const char *const *sample = trial->terms->expressions; *sample; sample++) {
        struct orlop_schedule_result result;
        for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
            REQUIRE(trial, ask(trial, *sample, bad[i], SPRING, &result) == ORLOP_INVALID,
                    "the zone \"%s\" is not refused as ORLOP_INVALID: see host->zone_offset",
                    bad[i]);
        /* Nanoseconds since the epoch overflow 64 bits in 2262. */
        REQUIRE(trial, ask(trial, *sample, "UTC", INT64_MAX, &result) != ORLOP_OK,
                "\"%s\" has a time after the end of time: check for overflow", *sample);
    }
    return ORLOP_OK;
}

/* Every beginning of an expression is something that a user could write. */
static orlop_status survives_mistakes(struct trial *trial)
{
    STEP(start_with_samples(trial));
    for (const char *const *sample = trial->terms->expressions; *sample; sample++) {
        for (size_t length = 1; length <= strlen(*sample); length++) {
            AUTO_FREE char *part = strndup(*sample, length);
            struct orlop_schedule_result result;
            if (!part || !claims(trial, trial->schedule->instance, part))
                continue;
            orlop_status status = ask(trial, part, "UTC", SPRING, &result);
            REQUIRE(trial,
                    status == ORLOP_OK || status == ORLOP_INVALID || status == ORLOP_NOT_FOUND,
                    "next gave %s for \"%s\"", status_constant(status).text, part);
        }
    }
    return ORLOP_OK;
}

/* Asking from any point within the gap must give the same time, unless it is an interval. */
static orlop_status check_gap(struct trial *trial, const char *expression, const char *zone,
                              int64_t after, const struct orlop_schedule_result *next)
{
    REQUIRE(trial, next->time > after, "\"%s\" in %s: the time after %s is not later", expression,
            zone, timestamp_format(after).text);
    REQUIRE(trial, next->time % ORLOP_SECOND == 0, "\"%s\" has a time that is no whole second",
            expression);
    int64_t gap = next->time - after;
    const int64_t delays[] = {MIN(1, gap - 1), MIN(2400 * ORLOP_SECOND, gap - 1), gap / 2, gap - 1};
    for (size_t i = 0; i < ARRAY_SIZE(delays); i++) {
        int64_t shift = next->flags & ORLOP_SCHEDULE_INTERVAL ? delays[i] : 0;
        struct orlop_schedule_result probe;
        EXPECT(trial, ORLOP_OK, "next", ask(trial, expression, zone, after + delays[i], &probe));
        REQUIRE(trial, probe.time == next->time + shift - shift % ORLOP_SECOND,
                "\"%s\" in %s: after %s comes %s, but after %s comes %s", expression, zone,
                timestamp_format(after).text, timestamp_format(next->time).text,
                timestamp_format(after + delays[i]).text, timestamp_format(probe.time).text);
    }
    return ORLOP_OK;
}

/* Adds its times to the digest. */
static orlop_status walk(struct trial *trial, const char *expression, const char *zone,
                         int64_t from, uint64_t *digest)
{
    int64_t after = from;
    for (int step = 0; step < MOST_STEPS && after < from + 20 * DAY; step++) {
        struct orlop_schedule_result next;
        orlop_status status = ask(trial, expression, zone, after, &next);
        if (status == ORLOP_NOT_FOUND)
            break;
        EXPECT(trial, ORLOP_OK, "next", status);
        STEP(check_gap(trial, expression, zone, after, &next));
        *digest = *digest * 31 + (uint64_t)next.time + (uint64_t)next.utc_offset;
        after = next.time;
    }
    return ORLOP_OK;
}

static orlop_status walk_zone(struct trial *trial, const char *zone, uint64_t *digest)
{
    for (const char *const *sample = trial->terms->expressions; *sample; sample++) {
        STEP(walk(trial, *sample, zone, SPRING, digest));
        STEP(walk(trial, *sample, zone, AUTUMN, digest));
    }
    return ORLOP_OK;
}

static orlop_status walk_own_zone(struct trial *trial)
{
    uint64_t digest = 0;
    return walk_zone(trial, zones[trial->number % ARRAY_SIZE(zones)], &digest);
}

static orlop_status times_rise(struct trial *trial)
{
    STEP(start_with_samples(trial));
    /* The agent calls these slots concurrently, whatever the plugin declares. */
    trial->schedule->plugin->about.threads = ORLOP_THREADS_CONCURRENT;
    return trial_in_parallel(trial, walk_own_zone);
}

static orlop_status ignores_own_zone(struct trial *trial)
{
    static const char *const own[] = {"JST-9", "PET5"};
    uint64_t digests[ARRAY_SIZE(own)] = {0};
    STEP(start_with_samples(trial));
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        REQUIRE(trial, setenv("TZ", own[i], 1) == 0, "out of memory");
        tzset();
        STEP(walk_zone(trial, "Europe/Berlin", &digests[i]));
        REQUIRE(trial, text_equal(getenv("TZ"), own[i]) && text_starts(own[i], tzname[0]),
                "it changed the time zone of the whole process: use host->zone_offset");
    }
    REQUIRE(trial, digests[0] == digests[1], "its times change with the zone of the process");
    return ORLOP_OK;
}

const struct clause schedule_contract[] = {
    {"it claims no foreign expression", claims_nothing_foreign},
    {"it alone claims its own expressions", claims_its_own},
    {"a bad zone and the end of time are refused", refuses_bad_zones},
    {"a mistaken expression is explained", survives_mistakes},
    {"times rise, and are the same from anywhere on any thread", times_rise},
    {"the zone of the process neither counts nor changes", ignores_own_zone},
    {NULL},
};
