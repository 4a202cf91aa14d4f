/* The decisions against a model of a filesystem and a writer, on a simulated clock. A failure names
 * its seed. The model's overheads and xfs's preallocation follow what real volumes show. */
#include "service/autogrow/decide.h"

#include "support/testing.h"

#define SEEDS 100
#define TICK (2 * ORLOP_MILLISECOND)
#define HORIZON (3 * ORLOP_SECOND)

struct scenario {
    double bytes_per_second;
    double files_per_second;
    double seconds;
    /* Each growth takes from a tenth of this to all of it. */
    int64_t longest_growth;
    bool preallocates;
    /* The first write wakes the sampler. */
    bool guarded;
    /* If not zero, the data is deleted whenever it reaches this. */
    uint64_t churn;
};

struct world {
    unsigned short seed[3];
    uint64_t size;
    uint64_t data;
    uint64_t allocated;
    double files;
    uint64_t target;
    int64_t grown_at;
    unsigned growths;
    bool ran_out;
};

static struct orlop_usage usage_of(const struct world *world)
{
    uint64_t capacity = world->size - 64 * MIB;
    uint64_t used = 24 * MIB + world->size / 100 + world->allocated;
    uint64_t inodes = world->size / (16 * KIB);
    return (struct orlop_usage){.known = ORLOP_USAGE_BYTES | ORLOP_USAGE_INODES,
                                .capacity_bytes = capacity,
                                .available_bytes = capacity - MIN(used, capacity),
                                .inodes = inodes,
                                .inodes_free = inodes - MIN((uint64_t)world->files, inodes)};
}

static void write_for_a_tick(const struct scenario *scenario, struct world *world)
{
    double pace = 2 * erand48(world->seed) * seconds_of(TICK);
    world->data += (uint64_t)(scenario->bytes_per_second * pace);
    world->files += scenario->files_per_second * pace;
    if (scenario->churn && world->data >= scenario->churn)
        world->data = world->allocated = 0;

    struct orlop_usage usage = usage_of(world);
    world->ran_out |=
        usage.inodes_free == 0 || world->data > world->allocated + usage.available_bytes;
    if (world->data <= world->allocated)
        return;
    uint64_t ahead =
        scenario->preallocates ? UINT64_C(1) << (63 - __builtin_clzll(world->data)) : 0;
    while (ahead && world->data + ahead >= world->allocated + usage.available_bytes)
        ahead >>= 4;
    world->allocated = world->data + ahead;
}

static struct world simulate(const struct scenario *scenario, unsigned short seed)
{
    struct policy_problem problem;
    struct policy policy = policy_read(NULL, NULL, &problem);
    policy.limit = 1024 * GIB;
    struct world world = {.seed = {seed, seed, seed}, .size = 512 * MIB};
    struct history history = {0};
    int64_t begin = 10 * ORLOP_SECOND + (int64_t)(erand48(world.seed) * 1e9) / TICK * TICK;
    int64_t end = begin + (int64_t)(scenario->seconds * 1e9);
    int64_t due = 0;
    int64_t growth_time = 0;

    for (int64_t now = ORLOP_SECOND; now < end + 5 * ORLOP_SECOND && !world.ran_out; now += TICK) {
        if (now == begin && scenario->guarded) {
            history_note_activity(&history, now);
            due = now;
        }
        if (now >= begin && now < end)
            write_for_a_tick(scenario, &world);
        if (world.target && now >= world.grown_at) {
            world.size = world.target;
            world.target = 0;
            due = now;
        }
        if (now < due)
            continue;

        struct orlop_usage usage = usage_of(&world);
        int64_t horizon = decide_horizon(HORIZON, growth_time);
        history_add(&history, &usage, world.size, now, horizon);
        due = decide_next_sample(&history, world.size, scenario->guarded && now < begin, now);
        struct decision decision = decide_growth(&policy, &history, world.size, horizon);
        if (decision.cause != CAUSE_NONE && !world.target) {
            growth_time =
                (int64_t)((0.1 + 0.9 * erand48(world.seed)) * (double)scenario->longest_growth);
            world.target = decision.target;
            world.grown_at = now + growth_time;
            world.growths++;
        }
    }
    return world;
}

static void expect_survival(struct scenario scenario, uint64_t largest, unsigned most_growths)
{
    for (unsigned short seed = 1; seed <= SEEDS; seed++) {
        struct world world = simulate(&scenario, seed);
        ck_assert_msg(!world.ran_out, "seed %d ran out at %ju MiB", seed, world.size / MIB);
        ck_assert_msg(world.size <= largest, "seed %d ended at %ju MiB", seed, world.size / MIB);
        ck_assert_msg(world.growths <= most_growths, "seed %d grew %u times", seed, world.growths);
    }
}

START_TEST(three_gibibytes_at_200_a_second)
{
    for (int variant = 0; variant < 4; variant++)
        expect_survival((struct scenario){.bytes_per_second = 200.0 * MIB,
                                          .seconds = 15.36,
                                          .longest_growth = 700 * ORLOP_MILLISECOND,
                                          .preallocates = variant & 1,
                                          .guarded = variant & 2},
                        5120 * MIB, 12);
}
END_TEST

START_TEST(three_gibibytes_at_1500_a_second)
{
    for (int variant = 0; variant < 2; variant++)
        expect_survival((struct scenario){.bytes_per_second = 1500.0 * MIB,
                                          .seconds = 2.05,
                                          .longest_growth = 130 * ORLOP_MILLISECOND,
                                          .preallocates = variant,
                                          .guarded = true},
                        5120 * MIB, 12);
}
END_TEST

START_TEST(a_quick_copy_leaves_little_to_spare)
{
    expect_survival((struct scenario){.bytes_per_second = 1500.0 * MIB,
                                      .seconds = 0.6,
                                      .longest_growth = 30 * ORLOP_MILLISECOND,
                                      .preallocates = true,
                                      .guarded = true},
                    2304 * MIB, 6);
}
END_TEST

START_TEST(a_flood_of_files)
{
    expect_survival((struct scenario){.files_per_second = 50000,
                                      .seconds = 4,
                                      .longest_growth = 300 * ORLOP_MILLISECOND,
                                      .guarded = true},
                    5 * GIB, 12);
}
END_TEST

START_TEST(a_slow_writer_on_a_slow_backend)
{
    expect_survival((struct scenario){.bytes_per_second = 4.0 * MIB,
                                      .seconds = 150,
                                      .longest_growth = 15 * ORLOP_SECOND},
                    1536 * MIB, 6);
}
END_TEST

START_TEST(writing_and_deleting_does_not_creep)
{
    expect_survival((struct scenario){.bytes_per_second = 500.0 * MIB,
                                      .seconds = 60,
                                      .longest_growth = 100 * ORLOP_MILLISECOND,
                                      .guarded = true,
                                      .churn = 150 * MIB},
                    2 * GIB, 2);
}
END_TEST

START_TEST(an_idle_volume_stays_as_it_is)
{
    expect_survival((struct scenario){.seconds = 30}, 512 * MIB, 0);
}
END_TEST

/* Shows that the model can fail: the published rate has an end. */
START_TEST(a_writer_can_outrun_a_slow_backend)
{
    struct scenario scenario = {
        .bytes_per_second = 2.0 * GIB, .seconds = 2, .longest_growth = 5 * ORLOP_SECOND};
    ck_assert(simulate(&scenario, 1).ran_out);
}
END_TEST

TEST_SUITE("autogrow simulation", three_gibibytes_at_200_a_second, three_gibibytes_at_1500_a_second,
           a_quick_copy_leaves_little_to_spare, a_flood_of_files, a_slow_writer_on_a_slow_backend,
           writing_and_deleting_does_not_creep, an_idle_volume_stays_as_it_is,
           a_writer_can_outrun_a_slow_backend)
