#include "service/autogrow/decide.h"

#include "support/testing.h"

#define HORIZON (3 * ORLOP_SECOND)
#define MS ORLOP_MILLISECOND
#define START (1024 * ORLOP_SECOND)

static const struct policy POLICY = {
    .limit = 100 * GIB, .free_space.share = 0.2, .free_inodes.share = 0.2, .step.share = 0.25};

static void sample(struct history *history, int64_t time, uint64_t size, uint64_t used,
                   uint64_t inodes, uint64_t inodes_used)
{
    struct orlop_usage usage = {.known = ORLOP_USAGE_BYTES | (inodes ? ORLOP_USAGE_INODES : 0),
                                .capacity_bytes = size,
                                .available_bytes = size - used,
                                .inodes = inodes,
                                .inodes_free = inodes - inodes_used};
    history_add(history, &usage, size, START + time, HORIZON);
}

static struct decision at_rest(struct policy policy, uint64_t size, uint64_t used)
{
    struct history history = {0};
    sample(&history, 0, size, used, 0, 0);
    return decide_growth(&policy, &history, size, HORIZON);
}

START_TEST(the_threshold_the_step_and_the_limit)
{
    ck_assert_int_eq(at_rest(POLICY, 1000 * MIB, 799 * MIB).cause, CAUSE_NONE);
    ck_assert_int_eq(at_rest(POLICY, 1000 * MIB, 801 * MIB).cause, CAUSE_LOW_SPACE);
    ck_assert_uint_eq(at_rest(POLICY, 1000 * MIB, 801 * MIB).target, 1250 * MIB);

    struct policy policy = POLICY;
    policy.step = (struct amount){.bytes = MIB};
    uint64_t target = at_rest(policy, 10 * GIB, 10 * GIB).target;
    ck_assert_int_eq(at_rest(policy, target, 10 * GIB).cause, CAUSE_NONE);

    policy.limit = GIB + 1;
    ck_assert_uint_eq(at_rest(policy, GIB, GIB).target, GIB + 1);
    ck_assert_uint_le(at_rest(policy, 2 * GIB, 2 * GIB).target, 2 * GIB);
    policy.limit = 0;
    ck_assert_int_eq(at_rest(policy, GIB, GIB).cause, CAUSE_NONE);

    policy = (struct policy){.limit = INT64_MAX, .free_space.share = 0.2, .step.share = 10};
    ck_assert_uint_eq(at_rest(policy, UINT64_C(1) << 62, UINT64_C(1) << 62).target, INT64_MAX);
}
END_TEST

START_TEST(autoresizer_rounds_up_to_whole_gibibytes)
{
    struct policy policy = {
        .limit = 12 * GIB, .free_space.share = 0.1, .step.share = 0.1, .autoresizer = true};
    ck_assert_int_eq(at_rest(policy, 100 * MIB, 90 * MIB).cause, CAUSE_NONE);
    ck_assert_uint_eq(at_rest(policy, 100 * MIB, 91 * MIB).target, GIB);
    ck_assert_uint_eq(at_rest(policy, 10 * GIB, 10 * GIB).target, 11 * GIB);
    ck_assert_uint_eq(at_rest(policy, 11 * GIB, 11 * GIB).target, 12 * GIB);
}
END_TEST

START_TEST(low_inodes_grow_it_while_that_helps)
{
    struct history history = {0};
    sample(&history, 0, GIB, MIB, 1000, 900);
    struct decision decision = decide_growth(&POLICY, &history, GIB, HORIZON);
    ck_assert_int_eq(decision.cause, CAUSE_LOW_INODES);
    ck_assert(!decision.futile);
    sample(&history, ORLOP_SECOND, 3 * GIB, MIB, 1000, 900);
    ck_assert(decide_growth(&POLICY, &history, 3 * GIB, HORIZON).futile);

    sample(&history, 900 * ORLOP_SECOND, 3 * GIB, 2500 * MIB, 1000, 900);
    decision = decide_growth(&POLICY, &history, 3 * GIB, HORIZON);
    ck_assert(decision.cause == CAUSE_LOW_SPACE && !decision.futile);
}
END_TEST

START_TEST(a_steady_writer_is_a_rate_and_one_allocation_is_not)
{
    struct history steady = {0};
    struct history once = {0};
    for (uint64_t i = 0; i <= 50; i++) {
        sample(&steady, (int64_t)i * 10 * MS, 512 * MIB, i * 4 * MIB, 0, 0);
        sample(&once, (int64_t)i * 10 * MS, 512 * MIB, i ? 350 * MIB : 0, 0, 0);
        ck_assert_int_eq(decide_growth(&POLICY, &once, 512 * MIB, HORIZON).cause, CAUSE_NONE);
    }
    struct decision decision = decide_growth(&POLICY, &steady, 512 * MIB, HORIZON);
    ck_assert_int_eq(decision.cause, CAUSE_SPACE_RATE);
    ck_assert_uint_le(decision.target, 1536 * MIB);
    ck_assert_double_eq_tol(steady.space.trend, 400.0 * MIB, KIB);
    ck_assert_double_eq_tol(history_seconds_left(&steady), 312.0 / 400, 0.001);
}
END_TEST

START_TEST(growth_and_deletion_are_no_filling)
{
    struct history history = {0};
    sample(&history, 0, GIB, 500 * MIB, 0, 0);
    sample(&history, 10 * MS, 2 * GIB, 540 * MIB, 0, 0);
    ck_assert_double_eq(history.space.surge, 0);
    sample(&history, 20 * MS, 2 * GIB, 100 * MIB, 0, 0);
    ck_assert_double_eq(history.space.surge, 0);
    ck_assert_double_lt(history.space.trend, 0);
    ck_assert_double_lt(history_seconds_left(&history), 0);
}
END_TEST

START_TEST(capacity_that_metadata_takes_is_filling)
{
    struct history history = {0};
    sample(&history, 0, 400 * MIB, MIB, 0, 0);
    sample(&history, ORLOP_SECOND, 300 * MIB, MIB, 0, 0);
    ck_assert_double_eq_tol(history.space.trend, 100.0 * MIB, 1);
}
END_TEST

static int64_t interval_for(uint64_t size, uint64_t used, bool active, bool guarded)
{
    struct history history = {0};
    sample(&history, 0, size, used, 0, 0);
    history.active_at = active ? START : 0;
    int64_t due = decide_next_sample(&history, size, guarded, START);
    ck_assert_int_gt(due, START);
    return decide_next_sample(&history, size, guarded, due) - due;
}

START_TEST(sampling_quickens_as_the_danger_nears)
{
    ck_assert_int_eq(interval_for(1024 * GIB, 0, false, false), 8192 * MS);
    ck_assert_int_eq(interval_for(512 * MIB, 0, false, true), 1024 * MS);
    ck_assert_int_eq(interval_for(512 * MIB, 0, false, false), 256 * MS);
    ck_assert_int_eq(interval_for(512 * MIB, 0, true, true), 32 * MS);
    ck_assert_int_eq(interval_for(512 * MIB, 500 * MIB, true, false), 8 * MS);
    ck_assert_int_eq(interval_for(512 * MIB, 500 * MIB, false, true), 1024 * MS);
}
END_TEST

START_TEST(a_new_writer_is_watched_closely_at_first)
{
    const int64_t woken = 8192 * MS * (START / (8192 * MS) + 1);
    struct history history = {0};
    sample(&history, 0, 512 * MIB, 0, 0, 0);
    history_note_activity(&history, woken);
    ck_assert_int_eq(decide_next_sample(&history, 512 * MIB, false, woken), woken + 4 * MS);

    const int64_t later = woken + 1024 * MS;
    history_note_activity(&history, later);
    ck_assert_int_eq(decide_next_sample(&history, 512 * MIB, false, later), later + 32 * MS);

    const int64_t after_a_rest = later + 4096 * MS;
    history_note_activity(&history, after_a_rest);
    ck_assert_int_eq(decide_next_sample(&history, 512 * MIB, false, after_a_rest),
                     after_a_rest + 4 * MS);
}
END_TEST

START_TEST(a_slow_backend_lengthens_the_horizon)
{
    ck_assert_int_eq(decide_horizon(HORIZON, 50 * MS), HORIZON);
    ck_assert_int_eq(decide_horizon(HORIZON, 20 * ORLOP_SECOND), 40 * ORLOP_SECOND);
    ck_assert_int_eq(decide_horizon(HORIZON, 9999 * ORLOP_SECOND), 300 * ORLOP_SECOND);
}
END_TEST

START_TEST(a_held_volume_grows_by_need_and_never_by_guess)
{
    struct policy policy = policy_tighten(&POLICY);
    policy.reserve = 144 * MIB;
    ck_assert_int_eq(at_rest(policy, 10 * GIB, 9 * GIB).cause, CAUSE_NONE);
    ck_assert_int_eq(at_rest(policy, GIB, GIB - 143 * MIB).cause, CAUSE_LOW_SPACE);

    struct history history = {0};
    for (uint64_t i = 0; i < 6; i++)
        sample(&history, (int64_t)i * 100 * MS, GIB, i * 100 * MIB, 0, 0);
    ck_assert_int_eq(decide_growth(&policy, &history, GIB, HORIZON).cause, CAUSE_NONE);
    struct decision guess = decide_growth(&POLICY, &history, GIB, HORIZON);
    ck_assert_int_eq(guess.cause, CAUSE_SPACE_RATE);
    ck_assert_uint_eq(guess.needed, 0);

    policy.need = 3 * GIB;
    struct decision decision = decide_growth(&policy, &history, GIB, HORIZON);
    ck_assert_int_eq(decision.cause, CAUSE_HELD);
    ck_assert_uint_eq(decision.needed, decision.target);
    ck_assert_uint_ge(decision.target, 500 * MIB + policy.need + policy.reserve);
    ck_assert_uint_le(decision.target, 4 * GIB);
}
END_TEST

TEST_SUITE("autogrow decisions", a_held_volume_grows_by_need_and_never_by_guess,
           the_threshold_the_step_and_the_limit, autoresizer_rounds_up_to_whole_gibibytes,
           low_inodes_grow_it_while_that_helps, a_steady_writer_is_a_rate_and_one_allocation_is_not,
           growth_and_deletion_are_no_filling, capacity_that_metadata_takes_is_filling,
           sampling_quickens_as_the_danger_nears, a_new_writer_is_watched_closely_at_first,
           a_slow_backend_lengthens_the_horizon)
