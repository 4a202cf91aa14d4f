#include "commands.h"
#include "support/cli/jobs.h"
#include "support/cli/names.h"
#include "support/time/clock.h"

#include <inttypes.h>

/* As `kubectl create job --from` marks it. */
#define ANNOTATION_INSTANTIATE "cronjob.kubernetes.io/instantiate"
#define EVENT_PATIENCE (2 * ORLOP_SECOND)

static bool policy_allows(struct client *client, json_t *cronjob)
{
    const char *policy = text_or(json_text_at(cronjob, "spec.concurrencyPolicy"), "Allow");
    if (text_equal(policy, "Allow"))
        return true;
    json_auto_t *jobs = jobs_of_cronjob(client, cronjob);
    size_t index = 0;
    json_t *job = NULL;
    json_array_foreach (jobs, index, job) {
        if (job_outcome(job) != JOB_UNFINISHED)
            continue;
        fail("%s is still running, and concurrencyPolicy is %s", object_label(job).text, policy);
        hint("wait for it, or stop it with: orlop delete %s", object_arguments(job).text);
        return false;
    }
    return jobs;
}

static json_t *create_job(struct client *client, json_t *cronjob)
{
    /* A name has at most 63 characters. */
    AUTO_FREE char *name = must(text_format("%.47s-manual-%08" PRIx32, object_name(cronjob),
                                            (uint32_t)(clock_wall() / (ORLOP_MILLISECOND / 10))));
    char *end = strstr(name, ".-manual-");
    if (end)
        *end = '-';
    json_auto_t *job = must(job_from_cronjob(cronjob, name, ANNOTATION_INSTANTIATE, "manual"));
    AUTO_FREE char *path = path_of(KIND_JOB, object_namespace(cronjob), NULL);
    return client_call(client, "POST", job, "%s", path);
}

static int report_outcome(json_t *job, bool complete, const char *message)
{
    if (!complete)
        return fail("%s failed: %s", object_label(job).text, text_or(message, "no cause is known"));
    return EXIT_SUCCESS;
}

/* A Job with no history or time to live is deleted as it ends, and leaves only its events. */
static int report_deleted(struct client *client, json_t *job)
{
    int64_t deadline = clock_monotonic() + EVENT_PATIENCE;
    for (unsigned looks = 0; clock_monotonic() < deadline; pause_after_looks(looks++)) {
        json_auto_t *events =
            client_peek(client, "/api/v1/namespaces/%s/events?fieldSelector=involvedObject.uid=%s",
                        url_text(object_namespace(job)).text, url_text(object_uid(job)).text);
        size_t index = 0;
        json_t *event = NULL;
        json_array_foreach (json_at(events, "items"), index, event) {
            const char *reason = json_text_at(event, "reason");
            if (text_equal(reason, "Completed") || text_ends(reason, "Exceeded"))
                return report_outcome(job, text_equal(reason, "Completed"),
                                      json_text_at(event, "message"));
        }
    }
    return fail("%s was deleted before it finished", object_label(job).text);
}

static void show_state(struct client *client, json_t *job, char **reported)
{
    json_auto_t *pods =
        client_peek(client, "/orlop/v1/job/pods?namespace=%s&job=%s",
                    url_text(object_namespace(job)).text, url_text(object_name(job)).text);
    json_t *items = json_at(pods, "items");
    const char *news = json_text_at(pods, "obstacle");
    for (size_t i = json_array_size(items); i-- > 0 && text_empty(news);)
        news = json_text_at(json_array_get(items, i), "message");
    if (!text_empty(news) && !text_equal(news, *reported) && !json_true_at(pods, "finished") &&
        text_replace(reported, news))
        warning("%s", news);
    show_progress("Running; Ctrl-C leaves it running");
}

/* A job may take hours, so only a --timeout that was given ends the wait. */
static int await_outcome(struct invocation *call, json_t *created)
{
    struct client *client = &call->client;
    int64_t deadline = option_given(call, "timeout") ? client_deadline(client) : 0;
    AUTO_FREE char *path = object_path(created);
    AUTO_FREE char *reported = NULL;
    for (unsigned looks = 0; !deadline || clock_monotonic() < deadline;
         pause_after_looks(looks++)) {
        AUTO_REPLY struct http_reply reply = {0};
        struct http_request request = {"GET", path, NULL, client_deadline(client)};
        if (!client_exchange(client, &request, &reply) || (reply.code != 200 && reply.code != 404))
            return client_explain(client, &reply);
        if (reply.code == 404)
            return report_deleted(client, created);
        json_auto_t *job = json_parse(buffer_text(&reply.body));
        if (job_outcome(job) == JOB_UNFINISHED) {
            show_state(client, job, &reported);
            continue;
        }
        int result = report_outcome(job, job_outcome(job) == JOB_COMPLETE,
                                    json_text_at(job_true_condition(job, "Failed"), "message"));
        if (result != EXIT_SUCCESS)
            hint("its output: orlop logs %s", name_arguments(job).text);
        return result;
    }
    return fail("timed out waiting for %s, which goes on", object_label(created).text);
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    if (!format_is_among(call, "name or json"))
        return EXIT_USAGE;
    json_auto_t *cronjob = client_get(&call->client, KIND_CRONJOB, call->namespace_name,
                                      name_of_kind(call->operands[0], KIND_CRONJOB));
    if (!cronjob || !policy_allows(&call->client, cronjob))
        return EXIT_FAILURE;
    json_auto_t *job = create_job(&call->client, cronjob);
    if (!job)
        return EXIT_FAILURE;
    bool for_people = !object_print_as_asked(call, job);
    if (for_people)
        say("%s created", object_label(job).text);
    fflush(stdout);
    if (option_given(call, "no-wait"))
        return EXIT_SUCCESS;
    int status = await_outcome(call, job);
    if (status == EXIT_SUCCESS && for_people)
        say("%s completed", object_label(job).text);
    return status;
}

const struct orlop_command command_run = {
    .size = sizeof(command_run),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "run",
    .group = GROUP_JOBS,
    .usage = "CRONJOB [-o name|json]",
    .summary = "Run a CronJob's Job now, and wait for its outcome",
    .example = "orlop run backup\n"
               "orlop run backup --no-wait && orlop logs -f backup",
    .options = (const struct orlop_option[]){OPTION_OUTPUT("name or json"), {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "start trigger",
};
