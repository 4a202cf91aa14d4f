#include "decide.h"

/* xfs reserves up to a file's own length ahead of its writer, so the measured rate can be many
 * times the real one. A rate above this one therefore counts only as far as it is steady, and
 * asks for no more than a share of what is in use. */
#define MOST_RESERVE_RATE (200.0 * MIB)
#define MOST_RESERVE_SHARE 0.15
#define MOST_HORIZON (300 * ORLOP_SECOND)

#define SHORTEST_INTERVAL (8 * ORLOP_MILLISECOND)
#define LONGEST_INTERVAL (1024 * SHORTEST_INTERVAL)
/* A new writer can fill the page cache at the speed of memory. It takes two rises to tell it from
 * a single allocation, so it is watched more closely for this long. */
#define FIRST_MOMENTS (8 * SHORTEST_INTERVAL)

/* A gauge in bytes of volume, so that one set of rules serves space and inodes. */
struct resource {
    double total;
    double available;
    double rate;
    double surge;
    /* The surge less twice its largest rise, which cancels xfs's doubling preallocations. */
    double steady;
};

static struct resource resource_of(const struct gauge *gauge, double bytes_each)
{
    return (struct resource){.total = (double)gauge->total * bytes_each,
                             .available = (double)gauge->available * bytes_each,
                             .rate = gauge_rate(gauge) * bytes_each,
                             .surge = gauge->surge * bytes_each,
                             .steady = (gauge->surge - 2 * gauge->jump) * bytes_each};
}

static struct resource inodes_of(const struct history *history, uint64_t size)
{
    return resource_of(&history->inodes, (double)size / (double)MAX(history->inodes.total, 1));
}

uint64_t decide_inode_room(const struct history *history, uint64_t size)
{
    return history->inodes.total ? (uint64_t)inodes_of(history, size).available : UINT64_MAX;
}

/* What it takes to get back over the threshold, with a margin; or 0 if it is not crossed. */
static double threshold_gain(struct resource resource, struct amount free)
{
    double missing = (double)free.bytes + free.share * resource.total - resource.available;
    if (resource.total == 0 || missing <= 0)
        return 0;
    return 1.25 * missing / MAX(1 - free.share, 0.5);
}

static double low_gain(struct resource resource, struct amount free, uint64_t reserve)
{
    return MAX(threshold_gain(resource, free),
               threshold_gain(resource, (struct amount){.bytes = reserve}));
}

/* What it takes for the waiting calls to fit, with the filesystem's share of the new space. */
static double held_gain(struct resource space, const struct policy *policy)
{
    double missing = (double)policy->need + (double)policy->reserve - space.available;
    return policy->need > 0 && missing > 0 ? 1.05 * missing : 0;
}

/* What it takes to stay ahead of the writer; or 0 if what is left outlasts the horizon. */
static double forecast_gain(struct resource resource, uint64_t size, int64_t horizon)
{
    double needed = resource.rate * seconds_of(horizon);
    double used = resource.total - resource.available;
    double trusted = MIN(resource.steady * seconds_of(horizon), MOST_RESERVE_SHARE * used);
    double most = MAX(MOST_RESERVE_RATE * seconds_of(horizon), trusted);
    if (resource.available >= MIN(needed, most))
        return 0;
    /* The measured rate trails a writer that has just begun, so it counts twice. */
    double gain = MIN(2 * needed, 1.5 * most) - resource.available;
    return MIN(gain, (double)MAX(size, 512 * MIB));
}

static uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Whether growth no longer adds to the gauge. The margin is for inodes, which come in groups. */
static bool stopped_gaining(const struct gauge *gauge, uint64_t size)
{
    return size > 2 * gauge->size_at_gain + 256 * MIB;
}

static uint64_t target_for(const struct policy *policy, uint64_t size, double wanted)
{
    uint64_t step = MIN(amount_of(policy->step, size), policy->limit);
    uint64_t gain = (uint64_t)MIN(wanted, (double)policy->limit);
    uint64_t target = round_up(size + MAX(step, LEAST_GAIN), MIB);
    if (policy->autoresizer)
        target = round_up(size + MAX(step, 1), GIB);
    else if (gain > step)
        target = round_up(size + MAX(gain, LEAST_GAIN), LEAST_GAIN);
    return MIN(target, policy->limit);
}

struct decision decide_growth(const struct policy *policy, const struct history *history,
                              uint64_t size, int64_t horizon)
{
    struct decision decision = {.cause = CAUSE_NONE};
    if (policy->limit == 0)
        return decision;

    struct resource space = resource_of(&history->space, 1);
    struct resource inodes = inodes_of(history, size);
    bool guesses = !policy->autoresizer && !policy->is_tight;
    double gains[CAUSE_COUNT] = {
        [CAUSE_LOW_SPACE] = low_gain(space, policy->free_space, policy->reserve),
        [CAUSE_LOW_INODES] = low_gain(inodes, policy->free_inodes, policy->reserve),
        [CAUSE_HELD] = held_gain(space, policy),
        [CAUSE_SPACE_RATE] = guesses ? forecast_gain(space, size, horizon) : 0,
        [CAUSE_INODE_RATE] = guesses ? forecast_gain(inodes, size, horizon) : 0,
    };
    double needed = 0;
    for (enum cause cause = CAUSE_LOW_SPACE; cause <= CAUSE_INODE_RATE; cause++) {
        bool of_space = cause != CAUSE_LOW_INODES && cause != CAUSE_INODE_RATE;
        bool futile = stopped_gaining(of_space ? &history->space : &history->inodes, size);
        bool better = futile == decision.futile ? gains[cause] > gains[decision.cause] : !futile;
        if (gains[cause] > 0 && (better || decision.cause == CAUSE_NONE))
            decision = (struct decision){.cause = cause, .futile = futile};
        if (cause < CAUSE_SPACE_RATE && !futile)
            needed = MAX(needed, gains[cause]);
    }
    if (decision.cause == CAUSE_NONE)
        return decision;

    decision.target = target_for(policy, size, gains[decision.cause]);
    decision.needed = needed > 0 ? target_for(policy, size, needed) : 0;
    return decision;
}

int64_t decide_horizon(int64_t configured, int64_t growth_time)
{
    return MAX(configured, MIN(2 * growth_time, MOST_HORIZON));
}

/* The time in which a quarter of what is left could go. */
static double seconds_of_grace(struct resource resource, double feared_rate)
{
    return resource.available / 4 / MAX(2 * resource.surge, feared_rate);
}

int64_t decide_next_sample(const struct history *history, uint64_t size, bool guarded, int64_t now)
{
    /* For each state of a volume: the write rate to be ready for, and the shortest interval. */
    static const struct vigilance {
        double feared_rate;
        int64_t shortest;
    } starting = {16.0 * GIB, SHORTEST_INTERVAL / 2}, active = {2.0 * GIB, SHORTEST_INTERVAL},
      idle = {256.0 * MIB, 32 * SHORTEST_INTERVAL}, asleep = {64.0 * MIB, 128 * SHORTEST_INTERVAL};

    const struct vigilance *vigilance = guarded ? &asleep : &idle;
    if (history_is_active(history, now))
        vigilance = now - history->active_since < FIRST_MOMENTS ? &starting : &active;
    double grace = seconds_of_grace(resource_of(&history->space, 1), vigilance->feared_rate);
    if (history->inodes.total)
        grace = MIN(grace, seconds_of_grace(inodes_of(history, size), vigilance->feared_rate));

    /* Powers of two on one grid make volumes fall due together, and share one wake-up. */
    int64_t interval = vigilance->shortest;
    while (interval < LONGEST_INTERVAL && seconds_of(2 * interval) <= grace)
        interval *= 2;
    return (now / interval + 1) * interval;
}
