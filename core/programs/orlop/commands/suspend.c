#include "programs/orlop/cronjobs.h"

static int run(struct invocation *call)
{
    return set_suspended(call, true);
}

const struct command command_suspend = {
    .name = "suspend",
    .group = GROUP_JOBS,
    .usage = "CRONJOB...",
    .summary = "Start no more Jobs of a CronJob; one that runs goes on",
    .example = "orlop suspend backup",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .waits = true,
    .run = run,
};
