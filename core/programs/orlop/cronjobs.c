#include "programs/orlop/cronjobs.h"

#include "support/cli/names.h"
#include "support/time/clock.h"

#include <time.h>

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

int set_suspended(struct invocation *call, bool suspended)
{
    int result = EXIT_SUCCESS;
    for (const char **operand = call->operands; *operand; operand++) {
        if (!set_one(call, name_of_kind(*operand, KIND_CRONJOB), suspended))
            result = EXIT_FAILURE;
    }
    return result;
}

json_t *jobs_of_cronjob(struct client *client, json_t *cronjob)
{
    json_auto_t *list = client_get(client, KIND_JOB, object_namespace(cronjob), NULL);
    if (!list)
        return NULL;
    json_t *owned = json_array();
    size_t index = 0;
    json_t *job = NULL;
    json_array_foreach (json_at(list, "items"), index, job) {
        if (text_equal(json_text_at(job_cronjob_reference(job), "uid"), object_uid(cronjob)))
            json_array_append(owned, job);
    }
    return owned;
}

void pause_after_looks(unsigned fruitless)
{
    int64_t delay = (10 + 5 * (int64_t)MIN(fruitless, 48)) * ORLOP_MILLISECOND;
    nanosleep(&(struct timespec){.tv_nsec = delay}, NULL);
}
