#include "history.h"

/* The surge is averaged over this share of the horizon. A writer that has only just begun is thus
 * expected to write three times as much again, however fast it is. */
#define SURGE_MEMORY (1.0 / 3)
#define TREND_SECONDS 5.0
/* Growth itself takes up to this share of the new space, for metadata and reserves. */
#define GROWTH_OVERHEAD 0.08
/* The surge counts in full only if an eighth of it or more comes from outside its largest rise. */
#define JUMP_DISTRUST 8

static double consumed_since(const struct gauge *gauge, uint64_t total, uint64_t available)
{
    double gained = (double)total - (double)gauge->total;
    double consumed = (double)gauge->available - (double)available + gained;
    return gained > 0 ? MAX(consumed - gained * GROWTH_OVERHEAD, 0) : consumed;
}

/* Returns whether anything changed. */
static bool gauge_add(struct gauge *gauge, uint64_t total, uint64_t available, uint64_t size,
                      double elapsed, double memory, double trend_seconds)
{
    bool changed = gauge->total && available != gauge->available;
    if (gauge->total && total) {
        double consumed = consumed_since(gauge, total, available);
        double span = memory + elapsed;
        gauge->surge = MAX((gauge->surge * memory + consumed) / span, 0);
        gauge->jump = MIN(MAX(gauge->jump * memory, consumed) / span, gauge->surge);
        gauge->trend = (gauge->trend * trend_seconds + consumed) / (trend_seconds + elapsed);
    }
    if (total > gauge->total)
        gauge->size_at_gain = size;
    gauge->total = total;
    gauge->available = MIN(available, total);
    return changed;
}

bool history_is_active(const struct history *history, int64_t now)
{
    return history->active_at && now - history->active_at < QUIET_AFTER;
}

void history_note_activity(struct history *history, int64_t now)
{
    if (!history_is_active(history, now))
        history->active_since = now;
    history->active_at = now;
}

void history_add(struct history *history, const struct orlop_usage *usage, uint64_t size,
                 int64_t now, int64_t horizon)
{
    double elapsed = seconds_of(MAX(now - history->sampled_at, 1));
    double memory = seconds_of(horizon) * SURGE_MEMORY;
    uint64_t bytes = usage->known & ORLOP_USAGE_BYTES ? usage->capacity_bytes : 0;
    uint64_t inodes = usage->known & ORLOP_USAGE_INODES ? usage->inodes : 0;

    /* btrfs lowers its capacity as metadata grows. Count that as space consumed. */
    if (bytes)
        history->space.total = MIN(history->space.total, bytes);

    bool changed = gauge_add(&history->space, bytes, usage->available_bytes, size, elapsed, memory,
                             history->trend_seconds);
    changed |= gauge_add(&history->inodes, inodes, usage->inodes_free, size, elapsed, memory,
                         history->trend_seconds);
    if (changed)
        history_note_activity(history, now);
    if (history->sampled_at)
        history->trend_seconds = MIN(history->trend_seconds + elapsed, TREND_SECONDS);
    history->sampled_at = now;
}

double gauge_rate(const struct gauge *gauge)
{
    return MIN(gauge->surge, JUMP_DISTRUST * (gauge->surge - gauge->jump));
}

double history_seconds_left(const struct history *history)
{
    /* Ignore tiny trends, which would predict a date centuries away. */
    double space = history->space.trend >= (double)KIB
                       ? (double)history->space.available / history->space.trend
                       : -1;
    double inodes = history->inodes.total && history->inodes.trend >= 1
                        ? (double)history->inodes.available / history->inodes.trend
                        : -1;
    return space < 0 || inodes < 0 ? MAX(space, inodes) : MIN(space, inodes);
}
