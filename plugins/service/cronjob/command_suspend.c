#include "commands.h"
#include "support/cli/jobs.h"

#include "support/cli/names.h"

static bool set_one(struct invocation *call, const char *name, bool suspended)
{
    struct client *client = &call->client;
    json_auto_t *before = client_get(client, KIND_CRONJOB, call->namespace_name, name);
    if (!before)
        return false;
    if (json_true_at(before, "spec.suspend") == suspended) {
        say("%s unchanged: it is %s", object_label(before).text,
            suspended ? "suspended already" : "not suspended");
        return true;
    }
    json_auto_t *patch = json_pack("{s:{s:b}}", "spec", "suspend", suspended);
    json_auto_t *cronjob = client_patch(client, KIND_CRONJOB, call->namespace_name, name, patch);
    bool still_runs = suspended && json_array_size(json_at(cronjob, "status.active")) > 0;
    if (cronjob)
        say("%s %s%s", object_label(cronjob).text, suspended ? "suspended" : "resumed",
            still_runs ? "; the Job that has started goes on" : "");
    return cronjob;
}

static int set_suspended(struct invocation *call, bool suspended)
{
    int result = EXIT_SUCCESS;
    for (const char **operand = call->operands; *operand; operand++) {
        if (!set_one(call, name_of_kind(*operand, KIND_CRONJOB), suspended))
            result = EXIT_FAILURE;
    }
    return result;
}

static int32_t run_suspend(const struct orlop_invocation *given)
{
    return set_suspended(invocation_enter(given), true);
}

const struct orlop_command command_suspend = {
    .size = sizeof(command_suspend),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "suspend",
    .group = GROUP_JOBS,
    .usage = "CRONJOB...",
    .summary = "Start no more Jobs of a CronJob; one that runs goes on",
    .example = "orlop suspend backup",
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run_suspend,
    .other_names = "disable pause stop",
};

static int32_t run_resume(const struct orlop_invocation *given)
{
    return set_suspended(invocation_enter(given), false);
}

const struct orlop_command command_resume = {
    .size = sizeof(command_resume),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "resume",
    .group = GROUP_JOBS,
    .usage = "CRONJOB...",
    .summary = "Start a CronJob's Jobs again, beginning with the newest missed one",
    .example = "orlop resume backup",
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run_resume,
};
