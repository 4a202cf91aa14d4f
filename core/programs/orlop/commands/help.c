#include "programs/orlop/help.h"

static int run(struct invocation *call)
{
    const struct command *command = call->operands[0] ? command_named(call->operands[0]) : NULL;
    if (call->operands[0] && !command)
        return EXIT_USAGE;
    help_print(command);
    return EXIT_SUCCESS;
}

const struct command command_help = {
    .name = "help",
    .group = GROUP_AGENT,
    .usage = "[COMMAND]",
    .summary = "Show the commands, or how one is used",
    .example = "orlop help grow",
    .most_operands = 1,
    .run = run,
};
