#include "programs/orlop/applying.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/wait.h"

static int report(struct invocation *call, json_t *results)
{
    bool dry_run = option_given(call, "dry-run");
    size_t index = 0;
    json_t *result = NULL;
    json_array_foreach (results, index, result)
        say("%s %s%s", object_label(json_at(result, "object")).text,
            text_or(json_text_of(result, "action"), "applied"), dry_run ? " (dry run)" : "");

    int status = EXIT_SUCCESS;
    json_array_foreach (results, index, result) {
        json_t *object = json_at(result, "object");
        if (dry_run || !object_is(object, KIND_CLAIM))
            continue;
        bool repeated = text_equal(json_text_of(result, "action"), "unchanged");
        if ((repeated && !ask_again(&call->client, object)) ||
            claim_settle(call, object, NULL) != EXIT_SUCCESS)
            status = EXIT_FAILURE;
        /* The agent did not answer, and the other claims would only wait for it in vain too. */
        if (call->client.error)
            break;
    }
    return status;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    AUTO_MANIFESTS struct manifests manifests = {0};
    int status = applying_read(call, &manifests);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *results = applying_send(call, &manifests, option_given(call, "dry-run"));
    return results ? report(call, results) : EXIT_FAILURE;
}

const struct orlop_command command_apply = {
    .size = sizeof(command_apply),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "apply",
    .group = GROUP_OBJECTS,
    .usage = "-f FILE|FOLDER|- [--dry-run]",
    .summary = "Create or update objects from Kubernetes manifests",
    .example = "orlop apply -f claim.yaml\n"
               "orlop apply -f manifests/ --dry-run",
    .options =
        (const struct orlop_option[]){
            OPTION_FILENAME,
            OPTION_RECURSIVE,
            {"dry-run", NULL, "check everything, and change nothing"},
            {0},
        },
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
};
