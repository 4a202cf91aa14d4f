#include "programs/orlop/listing.h"

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    struct selection all = {kind_named(known_kinds, KIND_EVENT), call->operands};
    return listing_print(call, &all, 1);
}

const struct orlop_command command_events = {
    .size = sizeof(command_events),
    .flags = ORLOP_COMMAND_LISTS,
    .name = "events",
    .group = GROUP_OBJECTS,
    .usage = "[-o FORMAT] [-w] [-A]",
    .summary = "Show what has happened, the oldest first",
    .example = "orlop events --watch",
    .options = listing_format_options,
    .run = run,
};
