#include "node/trim.h"

#include "support/time/clock.h"

#define LEAST_WORTHWHILE (16 * MIB)
#define ALWAYS_WORTHWHILE GIB
#define LONGEST_REST (24 * (3600 * ORLOP_SECOND))

bool trim_consider(struct trim *trim, struct trim_facts facts, int64_t now, int64_t interval)
{
    uint64_t worthwhile = MIN(MAX(facts.bytes / 100, LEAST_WORTHWHILE), ALWAYS_WORTHWHILE);
    /* Files that were allocated and never written take nothing of the pool, and so can hide what
     * deleted ones still take. The fall from the peak shows that. */
    trim->peak_bytes = MAX(trim->peak_bytes, facts.data_bytes);
    uint64_t expected = MAX(facts.used_bytes, trim->peak_bytes) - facts.data_bytes;
    if (trim->wanted)
        return false;
    if (expected < worthwhile) {
        *trim = (struct trim){.peak_bytes = trim->peak_bytes};
        return false;
    }
    /* Some space never comes back, such as a journal's, and some only once a deletion has been
     * committed. So a pass that freed nothing is repeated, ever more rarely. */
    uint64_t change = MAX(expected, trim->expected_bytes) - MIN(expected, trim->expected_bytes);
    bool repeats = change < worthwhile;
    if (repeats && now - trim->time < backoff_delay(trim->repeats + 1, interval, LONGEST_REST))
        return false;
    *trim = (struct trim){.wanted = true,
                          .peak_bytes = facts.data_bytes,
                          .time = now,
                          .expected_bytes = expected,
                          .repeats = repeats ? trim->repeats + 1 : 0};
    return true;
}
