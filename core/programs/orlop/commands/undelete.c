#include "support/cli/claim.h"

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const char *name = claim_name(call->operands[0]);
    json_auto_t *reply =
        client_call(&call->client, "POST", NULL, "/orlop/v1/undelete?namespace=%s&claim=%s",
                    url_text(call->namespace_name).text, url_text(name).text);
    json_t *item = json_array_get(json_at(reply, "items"), 0);
    if (!item)
        return EXIT_FAILURE;
    if (json_text_of(item, "error"))
        return fail("%s: %s", name, json_text_of(item, "error"));
    size_t index = 0;
    json_t *note = NULL;
    json_array_foreach (json_at(reply, "notes"), index, note)
        warning("%s", json_string_value(note));
    if (!json_text_of(item, "claim"))
        return EXIT_SUCCESS;
    json_auto_t *claim = client_get(&call->client, KIND_CLAIM, call->namespace_name, name);
    return claim ? claim_settle(call, claim, "undeleted") : EXIT_FAILURE;
}

const struct orlop_command command_undelete = {
    .size = sizeof(command_undelete),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "undelete",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM",
    .summary = "Call off a deletion that has not yet destroyed the data",
    .example = "orlop undelete data",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "restore undo",
};
