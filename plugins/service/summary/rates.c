#include "rates.h"

struct reading {
    int64_t time;
    uint64_t usage;
};

struct counter {
    struct reading older;
    struct reading newer;
    struct reading last;
    char key[];
};

static struct counter *counter_new(struct rates *rates, const char *key)
{
    size_t bytes = strlen(key) + 1;
    AUTO_FREE struct counter *counter = calloc(1, sizeof(*counter) + bytes);
    if (!counter || !map_put(&rates->counters, key, counter))
        return NULL;
    memcpy(counter->key, key, bytes);
    return TAKE(counter);
}

static void set_rate(struct figures *figures, struct reading from, struct reading to)
{
    int64_t elapsed = to.time - from.time;
    if (elapsed < RATE_SHORTEST)
        return;
    /* In whole numbers, the product overflows above 18 CPU-seconds. */
    double rate = (double)(to.usage - from.usage) / (double)elapsed * (double)ORLOP_SECOND;
    if (rate < (double)INT64_MAX)
        figures_set(figures, FIGURE_CPU_RATE, (uint64_t)rate);
}

void rates_apply(struct rates *rates, const char *key, struct figures *figures, bool is_tick)
{
    figures_forget(figures, FIGURE_CPU_RATE);
    if (!figures_have(figures, FIGURE_CPU_USAGE))
        return;
    const struct reading now = {(int64_t)figures->value[FIGURE_CPU_TIME],
                                figures->value[FIGURE_CPU_USAGE]};
    struct counter *counter = map_get(&rates->counters, key);
    /* It is new, or was reset, or the clock was set back. */
    if (!counter || now.usage < counter->last.usage || now.time < counter->last.time ||
        now.time - counter->last.time > RATE_EXPIRY) {
        counter = counter ? counter : counter_new(rates, key);
        if (counter)
            counter->older = counter->newer = counter->last = now;
        return;
    }
    bool settled = now.time - counter->newer.time >= RATE_SETTLED;
    set_rate(figures, settled ? counter->newer : counter->older, now);
    counter->last = now;
    if (is_tick && settled) {
        counter->older = counter->newer;
        counter->newer = now;
    }
}

void rates_apply_all(struct rates *rates, struct snapshot *snapshot, bool is_tick)
{
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
        struct record *record = NULL;
        map_foreach (&snapshot->records[kind], record) {
            char key[600];
            snprintf(key, sizeof(key), "%u/%s", kind, record->id);
            rates_apply(rates, key, &record->figures, is_tick);
        }
    }
}

void rates_expire(struct rates *rates, int64_t now)
{
    struct counter *counter = NULL;
    map_foreach (&rates->counters, counter) {
        if (llabs(now - counter->last.time) > RATE_EXPIRY)
            free(map_remove(&rates->counters, counter->key));
    }
}

void rates_clear(struct rates *rates)
{
    map_clear(&rates->counters, free);
}
