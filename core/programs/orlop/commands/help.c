#include "programs/orlop/help.h"

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const struct orlop_command *command =
        call->operands[0] ? command_find(call->operands[0], NULL) : NULL;
    if (call->operands[0] && !command) {
        command_explain_unknown(call->operands[0]);
        return EXIT_USAGE;
    }
    help_print(command);
    return EXIT_SUCCESS;
}

const struct orlop_command command_help = {
    .size = sizeof(command_help),
    .name = "help",
    .group = GROUP_AGENT,
    .usage = "[COMMAND]",
    .summary = "Show the commands, or how one is used",
    .example = "orlop help grow",
    .most_operands = 1,
    .run = run,
};
