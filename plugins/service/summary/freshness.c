#include "freshness.h"

#define LONGEST_PACE (300 * ORLOP_SECOND)

struct verdict freshness_judge(const struct pass_history *history, struct ages ages,
                               int64_t asked_at, int64_t now)
{
    bool exists = history->began != 0 && !history->outdated;
    /* A pass begun after the request always serves it, or slow passes could starve it. */
    if (exists && history->began >= asked_at)
        return (struct verdict){.current = true};

    int64_t age = now - history->began;
    struct verdict verdict = {
        .current = exists && age <= ages.limit,
        .start_pass = !history->running_since && (!exists || age > ages.refresh),
    };
    bool was_hung = history->failed && history->duration >= ages.patience;
    int64_t deadline = (history->running_since ? history->running_since : now) + ages.patience;
    if (!verdict.current && !was_hung && deadline > now)
        verdict.wait_until = deadline;
    return verdict;
}

int64_t read_ahead_delay(int64_t gap)
{
    return gap <= LONGEST_PACE ? gap - READ_AHEAD_LEAD : -1;
}
