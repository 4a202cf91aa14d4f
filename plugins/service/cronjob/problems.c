/* What is wrong with a CronJob and what to do about it, for `orlop get`, `describe` and `doctor`.
 */
#include "controller.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#include <stdarg.h>

static ORLOP_PRINTF(3, 4) bool found(struct problem *problem, const char *reason,
                                     const char *format, ...)
{
    problem->reason = reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof(problem->message), format, arguments);
    va_end(arguments);
    return true;
}

static ORLOP_PRINTF(2, 3) bool advise(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->advice, sizeof(problem->advice), format, arguments);
    va_end(arguments);
    return true;
}

/* Of a shared store's claims, an agent sees only those of its own node. */
static bool lacks_claim(const struct entry *entry, struct problem *problem)
{
    const struct orlop_client *client = entry->controller->client;
    if (client->flags & ORLOP_CLIENT_SHARED_STORE)
        return false;
    for (size_t at = 0; at < entry->claims.length; at += strlen(entry->claims.text + at) + 1) {
        const char *name = entry->claims.text + at;
        if (!client->api->object_get(client, KIND_CLAIM, entry->namespace_name, name))
            return found(problem, "MissingClaim", "it names the claim %s, which does not exist",
                         name) &&
                   advise(problem, "create the claim %s, or correct its name", name);
    }
    return false;
}

static bool has_trouble(const struct entry *entry, struct problem *problem)
{
    const struct trouble *trouble = entry->trouble;
    return trouble && trouble->advice && found(problem, trouble->reason, "%s", trouble->message) &&
           advise(problem, "%s", trouble->advice);
}

static bool is_refused(const struct entry *entry, struct problem *problem)
{
    return entry->refusal && found(problem, "FailedCreate", "%s", entry->refusal) &&
           advise(problem, "no Job can be made; remove the cause that \"orlop events\" gives");
}

bool problem_is_failing(const struct entry *entry, struct problem *problem)
{
    const struct figures *figures = &entry->figures;
    /* Times are in whole seconds. On a tie, the outcome that was seen last decides. */
    bool failed_last = figures->last_failure == figures->last_success
                           ? entry->newest_outcome == JOB_FAILED
                           : figures->last_failure > figures->last_success;
    if (!figures->last_failure || !failed_last)
        return false;
    const struct child *child = NULL;
    LIST_FOREACH (child, &entry->children, link) {
        if (child->outcome == JOB_FAILED && child->finished == figures->last_failure &&
            !child->gone)
            break;
    }
    found(problem, "Failing", "its last Job failed at %s%s%s",
          timestamp_format(figures->last_failure).text, child && child->cause ? ": " : "",
          child ? text_or(child->cause, "") : "");
    bool shared = entry->controller->client->flags & ORLOP_CLIENT_SHARED_STORE;
    if (!child)
        return advise(problem, "see \"orlop events -n %s\"; failedJobsHistoryLimit keeps logs",
                      entry->namespace_name);
    bool usual = text_equal(entry->namespace_name, "default");
    return advise(problem, "see \"%s%s%s%s\"", shared ? "kubectl logs job/" : "orlop logs ",
                  child->name, usual ? "" : " -n ", usual ? "" : entry->namespace_name);
}

bool problem_find(const struct entry *entry, struct problem *problem)
{
    return lacks_claim(entry, problem) || has_trouble(entry, problem) ||
           is_refused(entry, problem) || problem_is_failing(entry, problem);
}

void problems_note_claims(struct entry *entry, json_t *cronjob)
{
    buffer_clear(&entry->claims);
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(cronjob, "spec.jobTemplate.spec.template.spec.volumes"), i,
                        volume) {
        const char *name = pod_volume_needs_claim(volume);
        if (!text_empty(name))
            buffer_append(&entry->claims, name, strlen(name) + 1);
    }
}

void problems_examine(void *data, struct orlop_call *call)
{
    const struct controller *controller = data;
    if (!controller_may_act(controller))
        return;
    const struct entry *entry = NULL;
    map_foreach (&controller->entries, entry) {
        struct problem problem;
        AUTO_FREE char *what = entry->figures.known && problem_find(entry, &problem)
                                   ? text_format("the CronJob %s/%s: %s", entry->namespace_name,
                                                 entry->name, problem.message)
                                   : NULL;
        if (what)
            call->host->finding(call, ORLOP_FINDING_WARNING, what, problem.advice);
    }
}
