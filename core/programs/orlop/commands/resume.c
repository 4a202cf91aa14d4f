#include "programs/orlop/cronjobs.h"

static int run(struct invocation *call)
{
    return set_suspended(call, false);
}

const struct command command_resume = {
    .name = "resume",
    .group = GROUP_JOBS,
    .usage = "CRONJOB...",
    .summary = "Start a CronJob's Jobs again, beginning with the newest missed one",
    .example = "orlop resume backup",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .waits = true,
    .run = run,
};
