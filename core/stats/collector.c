#include "stats/collector.h"

#include "stats/job.h"

#define DEFAULT_TIMEOUT (5 * ORLOP_SECOND)
/* Measuring volumes takes microseconds, so a batch that is this late has met a hung one. */
#define BATCH_OVERDUE (200 * ORLOP_MILLISECOND)

struct request {
    struct collector *collector;
    orlop_sample_fn *sampled;
    orlop_done_fn *done;
    void *data;
    json_t *hints;
    json_t *failures;
    int64_t timeout;
    size_t running;
    struct timer *timer;
    LIST_ENTRY(request) link;
};

static void note_failure(struct request *request, const struct instance *source, const char *cause)
{
    struct collector *collector = request->collector;
    const char *name = source->context.name;
    if (!collector->errors)
        collector->errors = json_object();
    json_object_set_new(
        collector->errors, name,
        json_integer(json_integer_value(json_object_get(collector->errors, name)) + 1));
    json_object_set_new(request->failures, name, json_from_text(cause));
}

static void request_free(struct request *request)
{
    timer_free(request->timer);
    json_decref(request->hints);
    json_decref(request->failures);
    free(request);
}

static void conclude(void *data)
{
    struct request *request = data;
    struct job *job = NULL;
    LIST_FOREACH (job, &request->collector->jobs, link) {
        if (job->request == request) {
            note_failure(request, job->source, "it did not answer in time");
            job->request = NULL;
        }
    }
    LIST_REMOVE(request, link);
    AUTO_FREE char *json = json_print(request->failures);
    struct error message = {""};
    void *first = json_object_iter(request->failures);
    if (first)
        error_set(&message, "%s: %s", json_object_iter_key(first),
                  json_string_value(json_object_iter_value(first)));
    bool stopping = request->collector->node->runtime->stopping;
    const struct orlop_reply reply = {sizeof(reply),
                                      stopping ? ORLOP_CANCELLED
                                      : first  ? ORLOP_FINAL
                                               : ORLOP_OK,
                                      message.text, text_or(json, "{}")};
    if (request->done)
        request->done(request->data, &reply);
    request_free(request);
}

static bool is_measurable(const struct volume *volume)
{
    return volume && volume->staged == PRESENT && volume->running != STEP_UNSTAGE;
}

/* Whether a sample still holds. One from before or during a growth would set off a second
 * growth. */
static bool is_current(const struct node *node, const struct target *target)
{
    const struct volume *volume = node_volume(node, target->public.id);
    return is_measurable(volume) && volume->generation == target->generation &&
           volume->running != STEP_GROW;
}

static void on_job_done(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    struct request *request = job->request;
    const struct node *node = job->collector->node;
    LIST_REMOVE(job, link);
    const struct stored_sample *sample = NULL;
    STAILQ_FOREACH (sample, &job->samples, link) {
        if (request && request->sampled && !node->runtime->stopping &&
            (!sample->target || is_current(node, sample->target)))
            request->sampled(request->data, &sample->public);
    }
    if (request && job->status != ORLOP_OK)
        note_failure(request, job->source, job->call.error.text);
    job_free(job);
    if (request && --request->running == 0)
        conclude(request);
}

static void submit(struct request *request, struct job *job)
{
    struct collector *collector = request->collector;
    job->request = request;
    job->collector = collector;
    job->work.done = on_job_done;
    LIST_INSERT_HEAD(&collector->jobs, job, link);
    request->running++;
    workers_submit(collector->node->runtime->workers, &job->work);
}

/* The size of the smallest overdue job that the volume is part of, or 0. */
static size_t overdue_company(const struct collector *collector, const struct instance *source,
                              const char *id, int64_t now)
{
    size_t smallest = 0;
    const struct job *job = NULL;
    LIST_FOREACH (job, &collector->jobs, link) {
        if (job->source == source && now - job->started > BATCH_OVERDUE &&
            map_get(&job->targets, id))
            smallest =
                smallest ? MIN(smallest, map_count(&job->targets)) : map_count(&job->targets);
    }
    return smallest;
}

/* The volume's pool, if that is a file server, whose volumes all hang when one does. */
static const struct instance *server_of(const struct volume *volume)
{
    const struct instance *pool = map_get(&volume->node->registry->instances, volume->record.pool);
    return volume->record.form == FORM_DIRECTORY && pool_is_shared(pool) ? pool : NULL;
}

static bool is_silent(const struct collector *collector, const struct instance *source,
                      const struct instance *server)
{
    const struct job *job = NULL;
    LIST_FOREACH (job, &collector->jobs, link) {
        if (job->source == source && job->server == server &&
            clock_monotonic() - job->progressed > BATCH_OVERDUE)
            return true;
    }
    return false;
}

/* Each file server has a batch of its own in `batches`, and gets no other while one hangs. */
static void ask_server(struct request *request, struct instance *source, struct map *batches,
                       const struct volume *volume)
{
    const struct instance *server = server_of(volume);
    if (volume->health.broken || is_silent(request->collector, source, server)) {
        note_failure(request, source, "a volume does not answer");
        return;
    }
    struct job *batch = map_get(batches, volume->record.pool);
    if (!batch) {
        batch = job_new(source, ORLOP_SUBJECT_VOLUME, request->hints, request->timeout);
        if (batch && !map_put(batches, volume->record.pool, batch))
            job_free(TAKE(batch));
    }
    if (batch)
        batch->server = server;
    if (!batch || !job_add_volume(batch, volume))
        note_failure(request, source, "out of memory");
}

/* Adds the volume to the batch, unless an earlier job with it is overdue. If that was a batch, the
 * volume gets a job of its own, to find the one that hangs. If it was alone there, it is the one,
 * and is skipped. */
static void ask_about_volume(struct request *request, struct job *batch, struct map *servers,
                             const struct volume *volume)
{
    if (!is_measurable(volume))
        return;
    if (server_of(volume)) {
        ask_server(request, batch->source, servers, volume);
        return;
    }
    size_t company =
        overdue_company(request->collector, batch->source, volume->record.id, batch->started);
    if (company == 1) {
        note_failure(request, batch->source, "a volume does not answer");
        return;
    }
    struct job *job =
        company ? job_new(batch->source, ORLOP_SUBJECT_VOLUME, request->hints, request->timeout)
                : batch;
    bool added = job && job_add_volume(job, volume);
    if (!added)
        note_failure(request, batch->source, "out of memory");
    if (job && job != batch && added)
        submit(request, job);
    else if (job && job != batch)
        job_free(job);
}

static void submit_batch(struct request *request, struct job *batch)
{
    if (map_count(&batch->targets) > 0)
        submit(request, batch);
    else
        job_free(batch);
}

static void ask_about_volumes(struct request *request, struct instance *source,
                              const char *const *ids)
{
    const struct node *node = request->collector->node;
    struct job *batch = job_new(source, ORLOP_SUBJECT_VOLUME, request->hints, request->timeout);
    if (!batch) {
        note_failure(request, source, "out of memory");
        return;
    }
    struct map servers = {0};
    const struct volume *volume = NULL;
    if (!ids) {
        map_foreach (&node->volumes, volume)
            ask_about_volume(request, batch, &servers, volume);
    }
    for (; ids && *ids; ids++)
        ask_about_volume(request, batch, &servers, node_volume(node, *ids));
    submit_batch(request, batch);
    map_foreach (&servers, batch)
        submit_batch(request, batch);
    map_clear(&servers, NULL);
}

static void ask_about_rest(struct request *request, struct instance *source, uint32_t subjects)
{
    const struct job *earlier = NULL;
    LIST_FOREACH (earlier, &request->collector->jobs, link) {
        if (earlier->source == source && !earlier->request && (earlier->subjects & subjects)) {
            note_failure(request, source, "it has not yet answered an earlier call");
            return;
        }
    }
    struct job *job = job_new(source, subjects, request->hints, request->timeout);
    if (job)
        submit(request, job);
    else
        note_failure(request, source, "out of memory");
}

orlop_status collector_sample(struct collector *collector, const struct orlop_sample_request *asked,
                              orlop_sample_fn *sampled, orlop_done_fn *done, void *data,
                              struct error *error)
{
    struct request *request = malloc(sizeof(*request));
    if (!request)
        return fail_memory(error);
    *request =
        (struct request){.collector = collector,
                         .sampled = sampled,
                         .done = done,
                         .data = data,
                         .hints = asked->hints ? json_from_pairs(asked->hints) : NULL,
                         .failures = json_object(),
                         .timeout = asked->timeout > 0 ? asked->timeout : DEFAULT_TIMEOUT,
                         .timer = timer_new(collector->node->runtime->loop, conclude, request)};
    if (!request->failures || !request->timer || (asked->hints && !request->hints)) {
        request_free(request);
        return fail(error, ORLOP_TRANSIENT, "out of memory, or a hint is not UTF-8");
    }
    LIST_INSERT_HEAD(&collector->requests, request, link);

    struct instance *source = NULL;
    map_foreach (&collector->node->registry->instances, source) {
        uint32_t subjects =
            instance_is_enabled(source) ? source->plugin->stats.subjects & asked->subjects : 0;
        if (subjects & ORLOP_SUBJECT_VOLUME)
            ask_about_volumes(request, source, asked->volumes);
        if (subjects & ~(uint32_t)ORLOP_SUBJECT_VOLUME)
            ask_about_rest(request, source, subjects & ~(uint32_t)ORLOP_SUBJECT_VOLUME);
    }
    timer_set(request->timer, request->running ? request->timeout : 0);
    return ORLOP_OK;
}

void collector_cancel(struct collector *collector)
{
    while (!LIST_EMPTY(&collector->requests))
        conclude(LIST_FIRST(&collector->requests));
}

void collector_clear(struct collector *collector)
{
    json_decref(TAKE(collector->errors));
}
