/* A Job's pods, their logs and its problem, for the commands. */
#include "jobs.h"

#include "support/base/file.h"

#define LARGEST_PIECE MIB

struct inquiry {
    const struct jobs *jobs;
    const struct orlop_http_request *request;
    /* The list of pods; or the pod and the place in its log. */
    json_t *listing;
    struct pod_id id;
    int64_t offset;
    char *body;
    size_t length;
};

static void refuse(const struct jobs *jobs, const struct orlop_http_request *request, int32_t code,
                   const char *message)
{
    jobs->client->api->respond(request, code, NULL, message, strlen(message));
}

static orlop_status measure_logs(void *data, struct orlop_call *call)
{
    struct inquiry *inquiry = data;
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(inquiry->listing, "items"), i, item) {
        AUTO_CLOSE int folder_fd = pod_folder_open(inquiry->jobs, json_text_at(item, "uid"));
        struct log_extent extent = record_log_extent(folder_fd);
        if (!json_put_at(item, "logStart", json_integer(extent.start)) ||
            !json_put_at(item, "logEnd", json_integer(extent.end)))
            return orlop_fail(call, ORLOP_FINAL, "out of memory");
    }
    if (!(inquiry->body = json_print(inquiry->listing)))
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    inquiry->length = strlen(inquiry->body);
    return ORLOP_OK;
}

static orlop_status read_log(void *data, struct orlop_call *call)
{
    struct inquiry *inquiry = data;
    AUTO_CLOSE int folder_fd = pod_folder_open(inquiry->jobs, inquiry->id.text);
    struct log_extent extent = record_log_extent(folder_fd);
    int64_t start = inquiry->offset >= extent.middle ? extent.middle : extent.start;
    AUTO_CLOSE int fd = openat(folder_fd, record_log_name(start).text, O_RDONLY | O_CLOEXEC);
    if (inquiry->offset < start || (fd < 0 && (folder_fd < 0 || errno == ENOENT)))
        return orlop_fail(call, ORLOP_NOT_FOUND, "that part of the log is not kept");
    inquiry->body = fd >= 0 ? malloc(LARGEST_PIECE) : NULL;
    ssize_t count =
        inquiry->body ? pread(fd, inquiry->body, LARGEST_PIECE, inquiry->offset - start) : -1;
    if (count < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot read the log: %m");
    inquiry->length = (size_t)count;
    return ORLOP_OK;
}

static void answer(void *data, const struct orlop_reply *reply)
{
    AUTO_FREE struct inquiry *inquiry = data;
    if (reply->status == ORLOP_OK)
        inquiry->jobs->client->api->respond(inquiry->request, 200,
                                            inquiry->listing ? "application/json"
                                                             : "application/octet-stream",
                                            inquiry->body, inquiry->length);
    else
        refuse(inquiry->jobs, inquiry->request, reply->status == ORLOP_NOT_FOUND ? 410 : 500,
               reply->message);
    json_decref(inquiry->listing);
    free(inquiry->body);
}

/* Takes over the listing. */
static void inquire(const struct inquiry *draft, orlop_work_fn *work)
{
    const struct orlop_client *client = draft->jobs->client;
    struct inquiry *inquiry = malloc(sizeof(*inquiry));
    if (inquiry)
        *inquiry = *draft;
    if (inquiry && client->api->task(client, work, answer, inquiry) == ORLOP_OK)
        return;
    refuse(draft->jobs, draft->request, 503,
           inquiry ? client->api->error(client) : "out of memory");
    json_decref(draft->listing);
    free(inquiry);
}

/* The run that the query names, and a new reference to its Job. NULL after refusing the request. */
static const struct run *find_run(const struct jobs *jobs, const struct orlop_http_request *request,
                                  json_t **job)
{
    const char *namespace_name = text_or(orlop_pair_get(request->query, "namespace"), "default");
    const char *name = text_or(orlop_pair_get(request->query, "job"), "");
    if (!text_equal(request->method, "GET")) {
        refuse(jobs, request, 405, "only GET is served here");
        return NULL;
    }
    *job = json_parse(jobs->client->api->object_get(jobs->client, KIND_JOB, namespace_name, name));
    const struct run *run = object_uid(*job) ? map_get(&jobs->runs, object_uid(*job)) : NULL;
    if (!run) {
        AUTO_FREE char *message = text_format("there is no Job \"%s\" in %s", name, namespace_name);
        refuse(jobs, request, 404, text_or(message, "there is no such Job"));
    }
    return run;
}

static json_t *describe_pod(const struct pod *pod)
{
    const struct pod_status *status = &pod->status;
    bool ended = pod_phase_is_final(status->phase);
    return json_pack("{ss ss ss so so}", "name", pod_name(pod).text, "uid", pod_id(pod).text,
                     "phase", pod_phase_name(status->phase), "exitCode",
                     ended ? json_integer(status->exit_code) : json_null(), "message",
                     json_from_text(status->message));
}

static void serve_pods(void *data, const struct orlop_http_request *request)
{
    const struct jobs *jobs = data;
    json_auto_t *job = NULL;
    const struct run *run = find_run(jobs, request, &job);
    if (!run)
        return;
    bool finished = job_outcome(job) != JOB_UNFINISHED;
    json_auto_t *listing = json_pack("{sb so s[]}", "finished", finished, "obstacle",
                                     json_from_text(finished ? NULL : run->obstacle), "items");
    bool whole = listing;
    const struct pod *pod = NULL;
    TAILQ_FOREACH (pod, &run->pods, link)
        whole = whole && json_array_append_new(json_at(listing, "items"), describe_pod(pod)) == 0;
    if (whole)
        inquire(&(struct inquiry){jobs, request, .listing = TAKE(listing)}, measure_logs);
    else
        refuse(jobs, request, 500, "out of memory");
}

static void serve_log(void *data, const struct orlop_http_request *request)
{
    const struct jobs *jobs = data;
    json_auto_t *job = NULL;
    const struct run *run = find_run(jobs, request, &job);
    if (!run)
        return;
    const struct pod *pod = TAILQ_FIRST(&run->pods);
    while (pod && !text_equal(pod_name(pod).text, orlop_pair_get(request->query, "pod")))
        pod = TAILQ_NEXT(pod, link);
    int64_t offset = 0;
    if (!text_to_integer(text_or(orlop_pair_get(request->query, "offset"), "0"), &offset) ||
        offset < 0)
        refuse(jobs, request, 400, "offset must be a number of bytes");
    else if (!pod)
        refuse(jobs, request, 404, "the Job has no such pod");
    else
        inquire(&(struct inquiry){jobs, request, .id = pod_id(pod), .offset = offset}, read_log);
}

static void serve_problems(void *data, const struct orlop_http_request *request)
{
    const struct jobs *jobs = data;
    if (!text_equal(request->method, "GET")) {
        refuse(jobs, request, 405, "only GET is served here");
        return;
    }
    json_auto_t *list = json_pack("{so}", "items",
                                  problems_list(jobs, orlop_pair_get(request->query, "namespace"),
                                                orlop_pair_get(request->query, "name")));
    AUTO_FREE char *body = json_print(list);
    if (body)
        jobs->client->api->respond(request, 200, "application/json", body, strlen(body));
    else
        refuse(jobs, request, 500, "out of memory");
}

orlop_status routes_open(struct jobs *jobs)
{
    const struct orlop_client *client = jobs->client;
    orlop_status status = client->api->add_route(client, "/orlop/v1/job/pods", 0, serve_pods, jobs);
    if (status == ORLOP_OK)
        status = client->api->add_route(client, "/orlop/v1/job/problems", 0, serve_problems, jobs);
    if (status != ORLOP_OK)
        return status;
    return client->api->add_route(client, "/orlop/v1/job/log", 0, serve_log, jobs);
}
