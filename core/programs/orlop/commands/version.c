#include "programs/orlop/command.h"

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    say("orlop %s", ORLOP_VERSION);
    json_auto_t *agent = client_peek(&call->client, "/orlop/v1/version");
    if (json_text_of(agent, "version"))
        say("orlopd %s on %s, %s", json_text_of(agent, "version"),
            text_or(json_text_of(agent, "node"), "this host"),
            json_true_at(agent, "sharedStore") ? "in a cluster" : "standalone");
    return EXIT_SUCCESS;
}

const struct orlop_command command_version = {
    .size = sizeof(command_version),
    .name = "version",
    .group = GROUP_AGENT,
    .summary = "Show the version of orlop, and of orlopd if it answers",
    .example = "orlop version",
    .run = run,
};
