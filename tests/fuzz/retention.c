/* The input is a list of rules. They are tried on a history that follows from it. */
#include "fuzz.h"

#include "service/snapshots/retention.h"

#define HISTORY 200

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    AUTO_BUFFER struct buffer problem = {0};
    struct pruning pruning = {0};
    bool parsed = retention_parse(text, &pruning.left, &problem);
    REQUIRE(parsed == (problem.length == 0));
    if (!parsed)
        return 0;

    unsigned allowed = 0;
    for (size_t rule = 0; rule < KEEP_RULES; rule++)
        allowed += pruning.left.counts[rule];
    REQUIRE(allowed >= 1 && allowed <= MOST_KEPT);
    struct dice dice = dice_for(data, size);
    int64_t seconds = INT32_MAX;
    unsigned kept = 0;
    for (size_t i = 0; i < HISTORY; i++) {
        kept += pruning_keeps(&pruning, seconds * ORLOP_SECOND);
        REQUIRE(kept >= 1 && kept <= allowed);
        seconds -= roll(&dice, INT64_C(1) << roll(&dice, 23));
    }
    return 0;
}
