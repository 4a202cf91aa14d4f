#include "commands.h"
#include "support/cli/jobs.h"
#include "support/cli/names.h"
#include "support/time/clock.h"

#include <inttypes.h>

struct reader {
    struct client *client;
    /* "namespace=...&job=..." */
    char *query;
    /* How far each pod's log has been shown, by name; and the pod that was shown last. */
    json_t *offsets;
    char *current;
    bool advanced;
    struct buffer unfinished;
};

static json_t *newest_job(struct client *client, json_t *cronjob)
{
    json_auto_t *jobs = jobs_of_cronjob(client, cronjob);
    json_t *newest = NULL;
    int64_t newest_rank = 0;
    size_t index = 0;
    json_t *job = NULL;
    json_array_foreach (jobs, index, job) {
        /* Times are in whole seconds. Within one, the Job that changed last is taken. */
        int64_t version = 0;
        text_to_integer(text_or(object_version(job), ""), &version);
        int64_t rank = json_time_at(job, "metadata.creationTimestamp") + version % ORLOP_SECOND;
        /* A Job dated in the future was made before the clock was set back: rank it last. */
        if (rank > clock_wall() + 60 * ORLOP_SECOND)
            rank -= INT64_MAX;
        if (!newest || rank > newest_rank) {
            newest = job;
            newest_rank = rank;
        }
    }
    if (jobs && !newest) {
        fail("%s has no Job: it has not run, or keeps no history", object_label(cronjob).text);
        hint("run it now with: orlop run %s", name_arguments(cronjob).text);
    }
    return json_incref(newest);
}

static json_t *peek(struct invocation *call, const char *kind, const char *name)
{
    if (!*name || !kind_named(known_kinds, kind))
        return NULL;
    AUTO_FREE char *path = path_of(kind, call->namespace_name, name);
    return client_peek(&call->client, "%s", path);
}

static json_t *find_job(struct invocation *call)
{
    const char *job_name = name_of_kind(call->operands[0], KIND_JOB);
    json_t *job = peek(call, KIND_JOB, job_name);
    if (job)
        return job;
    const char *cronjob_name = name_of_kind(call->operands[0], KIND_CRONJOB);
    json_auto_t *cronjob = peek(call, KIND_CRONJOB, cronjob_name);
    if (cronjob)
        return newest_job(&call->client, cronjob);
    /* Neither exists. Ask again with client_get(), which prints the error. */
    if (cronjob_name != call->operands[0])
        json_decref(client_get(&call->client, KIND_CRONJOB, call->namespace_name, cronjob_name));
    else
        job = client_get(&call->client, KIND_JOB, call->namespace_name, job_name);
    return job;
}

/* Everything but the job's own bytes goes to standard error. */
static void announce(struct reader *reader, const char *pod, bool one_of_many)
{
    AUTO_FREE char *name = printable(pod);
    if (one_of_many && !text_equal(reader->current, pod))
        fprintf(stderr, "==> %s <==\n", name);
    text_replace(&reader->current, pod);
}

/* A pipe or a file gets the job's own bytes. A terminal must not be steered by them. */
static bool show_bytes(struct reader *reader, const struct buffer *bytes)
{
    if (isatty(STDOUT_FILENO))
        write_printable(stdout, &reader->unfinished, bytes->text, bytes->length);
    else
        fwrite(bytes->text, bytes->length, 1, stdout);
    return fflush(stdout) == 0 && !ferror(stdout);
}

static bool show_pod(struct reader *reader, json_t *pod, bool one_of_many)
{
    const char *name = text_or(json_text_at(pod, "name"), "");
    int64_t offset = json_integer_value(json_object_get(reader->offsets, name));
    int64_t start = json_integer_at(pod, "logStart", 0);
    int64_t end = json_integer_at(pod, "logEnd", 0);
    if (offset < end)
        announce(reader, name, one_of_many);
    if (offset < start) {
        warning("%" PRId64 " bytes of earlier output are not kept; see plugins.jobs.log_limit",
                start - offset);
        offset = start;
    }
    while (offset < end) {
        AUTO_FREE char *path = must(text_format("/orlop/v1/job/log?%s&pod=%s&offset=%" PRId64,
                                                reader->query, url_text(name).text, offset));
        struct http_request request = {"GET", path, NULL, client_deadline(reader->client)};
        AUTO_REPLY struct http_reply reply = {0};
        bool answered = client_exchange(reader->client, &request, &reply);
        /* That part of the log was rotated away, or is empty. The next listing corrects this. */
        if (answered && (reply.code == 410 || (reply.code == 200 && reply.body.length == 0)))
            break;
        if (!answered || reply.code != 200)
            return client_explain(reader->client, &reply) == EXIT_SUCCESS;
        if (!show_bytes(reader, &reply.body))
            return false;
        offset += (int64_t)reply.body.length;
        reader->advanced = true;
    }
    json_object_set_new(reader->offsets, name, json_integer(offset));
    return true;
}

static int show_job(struct reader *reader, bool follow)
{
    AUTO_FREE char *reported = NULL;
    for (unsigned fruitless = 0;; pause_after_looks(fruitless)) {
        json_auto_t *pods =
            client_call(reader->client, "GET", NULL, "/orlop/v1/job/pods?%s", reader->query);
        if (!pods)
            return EXIT_FAILURE;
        const char *obstacle = json_text_at(pods, "obstacle");
        if (obstacle && !text_equal(obstacle, reported) && text_replace(&reported, obstacle))
            warning("the Job is waiting: %s", obstacle);
        reader->advanced = false;
        size_t index = 0;
        json_t *pod = NULL;
        json_array_foreach (json_at(pods, "items"), index, pod) {
            if (!show_pod(reader, pod, json_array_size(json_at(pods, "items")) > 1))
                return EXIT_FAILURE;
        }
        fruitless = reader->advanced ? 0 : fruitless + 1;
        if (follow && !json_true_at(pods, "finished"))
            continue;
        json_array_foreach (json_at(pods, "items"), index, pod) {
            if (!text_empty(json_text_at(pod, "message")))
                warning("pod %s: %s", json_text_at(pod, "name"), json_text_at(pod, "message"));
        }
        return EXIT_SUCCESS;
    }
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *job = find_job(call);
    if (!job)
        return EXIT_FAILURE;
    json_auto_t *version = client_peek(&call->client, "/orlop/v1/version");
    if (json_true_at(version, "sharedStore"))
        return fail("in a cluster the kubelet keeps the logs: kubectl logs -n %s job/%s",
                    object_namespace(job), object_name(job));
    json_auto_t *offsets = json_object();
    AUTO_FREE char *query =
        must(text_format("namespace=%s&job=%s", url_text(object_namespace(job)).text,
                         url_text(object_name(job)).text));
    struct reader reader = {&call->client, query, offsets};
    int result = show_job(&reader, option_given(call, "follow"));
    free(reader.current);
    buffer_clear(&reader.unfinished);
    return result;
}

const struct orlop_command command_logs = {
    .size = sizeof(command_logs),
    .name = "logs",
    .group = GROUP_JOBS,
    .usage = "JOB|CRONJOB [-f]",
    .summary = "Print the output of a Job, or of a CronJob's newest Job",
    .example = "orlop logs backup\n"
               "orlop logs -f backup-29873400",
    .options =
        (const struct orlop_option[]){
            {"follow", NULL, "keep printing until the Job has finished", 'f'},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
