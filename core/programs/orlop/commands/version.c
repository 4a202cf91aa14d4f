#include "programs/orlop/command.h"

static int print_versions(struct client *client)
{
    json_t *agent = client_peek(client, "/orlop/v1/version");
    json_object_del(agent, "commandFiles");
    json_auto_t *both =
        json_pack("{s:{s:s}, s:o?}", "client", "version", ORLOP_VERSION, "agent", agent);
    print_json(both);
    return EXIT_SUCCESS;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    if (!format_is_among(call, "json"))
        return EXIT_USAGE;
    if (option_given(call, "output"))
        return print_versions(&call->client);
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
    .usage = "[-o json]",
    .summary = "Show the version of orlop, and of orlopd if it answers",
    .example = "orlop version",
    .options = json_output_options,
    .run = run,
};
