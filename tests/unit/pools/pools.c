/* The forecast of a pool, and when a thin volume is trimmed. */
#include "node/forecast.h"
#include "node/trim.h"
#include "support/testing.h"

#include <orlop/base.h>

#define MINUTE (60 * ORLOP_SECOND)
#define DAY_MINUTES 1440

struct pool {
    struct readings readings;
    struct reading now;
};

static struct forecast pass(struct pool *pool, unsigned minutes, uint64_t taken_a_minute)
{
    for (; minutes > 0; minutes--) {
        pool->now.time += MINUTE;
        pool->now.free_bytes -= taken_a_minute;
        readings_add(&pool->readings, pool->now);
    }
    struct forecast forecast = {.rate = -1};
    readings_forecast(&pool->readings, &forecast);
    return forecast;
}

START_TEST(a_steady_fall_is_a_trend_and_one_step_is_not)
{
    struct pool pool = {.now.free_bytes = 1000 * GIB};
    ck_assert_double_eq(pass(&pool, 2, 0).rate, -1);
    ck_assert_double_eq(pass(&pool, 30 * DAY_MINUTES, 0).rate, 0);
    ck_assert_int_le(pass(&pool, 1, 0).span, 8 * MINUTE * DAY_MINUTES);
    ck_assert_double_eq(pass(&pool, 1, 100 * GIB).rate, 0);
    ck_assert_double_eq(pass(&pool, 60, 0).rate, 0);
    ck_assert_double_eq_tol(pass(&pool, 3, 60 * MIB).rate, MIB, 1);
}
END_TEST

START_TEST(a_nightly_job_is_a_trend)
{
    struct pool pool = {.now.free_bytes = 1000 * GIB};
    struct forecast forecast = {0};
    for (int day = 0; day < 6; day++) {
        pass(&pool, 1, 10 * GIB);
        forecast = pass(&pool, DAY_MINUTES - 1, 0);
    }
    ck_assert_double_eq_tol(forecast.rate * DAY_MINUTES * 60 / GIB, 10, 3);
}
END_TEST

static unsigned passes_in(struct trim *trim, int64_t *now, unsigned minutes, uint64_t used_mib,
                          uint64_t data_mib)
{
    unsigned passes = 0;
    for (; minutes > 0; minutes--) {
        *now += MINUTE;
        passes += trim_consider(trim, (struct trim_facts){GIB, used_mib * MIB, data_mib * MIB},
                                *now, MINUTE);
        trim->wanted = false;
    }
    return passes;
}

START_TEST(only_what_is_worthwhile_is_trimmed_and_vain_passes_grow_rare)
{
    struct trim trim = {0};
    int64_t now = 0;
    ck_assert_uint_eq(passes_in(&trim, &now, DAY_MINUTES, 510, 500), 0);
    ck_assert_uint_eq(passes_in(&trim, &now, 1, 510, 400), 1);
    ck_assert_uint_eq(passes_in(&trim, &now, DAY_MINUTES, 410, 400), 0);

    ck_assert_uint_eq(passes_in(&trim, &now, DAY_MINUTES, 464, 400), 11);
    ck_assert_uint_eq(passes_in(&trim, &now, 1, 564, 400), 1);

    /* The pool does not say what the volume takes. */
    trim = (struct trim){0};
    ck_assert_uint_eq(passes_in(&trim, &now, 10, 0, 400), 0);
    ck_assert_uint_eq(passes_in(&trim, &now, 10, 0, 300), 1);
}
END_TEST

TEST_SUITE("pools", a_steady_fall_is_a_trend_and_one_step_is_not, a_nightly_job_is_a_trend,
           only_what_is_worthwhile_is_trimmed_and_vain_passes_grow_rare)
