#include "programs/orlop/listing.h"

static int run(struct invocation *call)
{
    struct selection all = {kind_named(KIND_EVENT), call->operands};
    return listing_print(call, &all, 1);
}

const struct command command_events = {
    .name = "events",
    .group = GROUP_OBJECTS,
    .usage = "[-o FORMAT] [-w] [-A]",
    .summary = "Show what has happened, the oldest first",
    .example = "orlop events --watch",
    .options = listing_format_options,
    .lists = true,
    .run = run,
};
