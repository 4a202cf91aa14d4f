#include "commands.h"
#include "support/cli/invocation.h"

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    if (!format_is_among(call, "json"))
        return EXIT_USAGE;
    bool brief = option_given(call, "only-cpu-and-memory");
    json_auto_t *summary = client_call(&call->client, "GET", NULL, "/stats/summary%s",
                                       brief ? "?only_cpu_and_memory=true" : "");
    if (!summary)
        return EXIT_FAILURE;
    /* The keys keep their order, which puts names first, and 0.12 does not become 0.1199... */
    AUTO_FREE char *text =
        must(json_dumps(summary, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6)));
    puts(text);
    return EXIT_SUCCESS;
}

const struct orlop_command command_stats = {
    .size = sizeof(command_stats),
    .name = "stats",
    .group = GROUP_STATISTICS,
    .usage = "[--only-cpu-and-memory]",
    .summary = "Print the node's and its pods' figures, as the kubelet's Summary JSON",
    .example = "orlop stats | jq .node.memory",
    .options =
        (const struct orlop_option[]){
            {"only-cpu-and-memory", NULL, "leave out disks, networks and processes"},
            OPTION_OUTPUT("json, which is the default"),
            {0},
        },
    .run = run,
};
