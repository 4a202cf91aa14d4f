#include "job.h"

#include "snapshots.h"
#include "support/schema/names.h"
#include "support/time/clock.h"

#include <inttypes.h>
#include <stdarg.h>

#define FIRST_RETRY ORLOP_SECOND
#define LONGEST_RETRY (300 * ORLOP_SECOND)
/* For a conflict, and for causes that pass by themselves with no event. */
#define FIRST_POLL (50 * ORLOP_MILLISECOND)
#define LONGEST_POLL (5 * ORLOP_SECOND)

static char *key_of(const char *what, const char *namespace_name, const char *name)
{
    return text_format("%s %s %s", what, text_or(namespace_name, ""), text_or(name, ""));
}

struct job *job_find(const struct snapshots *service, const struct job_type *type,
                     const char *namespace_name, const char *name)
{
    AUTO_FREE char *key = key_of(type->name, namespace_name, name);
    return key ? map_get(&service->jobs, key) : NULL;
}

void job_free(void *data)
{
    struct job *job = data;
    if (job->type->clear)
        job->type->clear(job);
    agenda_remove(&job->item);
    json_decref(job->read);
    free(job->key);
    free(job->namespace_name);
    free(job->name);
    free(job->awaited);
    free(job->problem);
    free(job);
}

void *job_new(struct snapshots *service, const struct job_type *type, const char *namespace_name,
              const char *name)
{
    struct job *job = calloc(1, type->size);
    if (!job)
        return NULL;
    job->type = type;
    job->service = service;
    job->key = type->answer ? text_format("%" PRIu64, ++service->requests)
                            : key_of(type->name, namespace_name, name);
    if (job->key && text_replace(&job->namespace_name, namespace_name) &&
        text_replace(&job->name, name) && map_put(&service->jobs, job->key, job))
        return job;
    job_free(job);
    return NULL;
}

struct job *job_wake(struct snapshots *service, const struct job_type *type,
                     const char *namespace_name, const char *name)
{
    struct job *job = job_find(service, type, namespace_name, name);
    job = job ? job : job_new(service, type, namespace_name, name);
    if (job && job->busy)
        job->again = true;
    else if (job)
        agenda_soon(&service->agenda, &job->item);
    return job;
}

void job_run(struct job *job)
{
    job->busy = true;
    job->read = job->read ? job->read : json_object();
    if (job->read)
        job->type->run(job);
    else
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
}

void job_visit(struct agenda_item *item)
{
    struct job *job = CONTAINER_OF(item, struct job, item);
    job->again = false;
    job_run(job);
}

static void retire(struct job *job)
{
    job_free(map_remove(&job->service->jobs, job->key));
}

void job_wait(struct job *job, int64_t time)
{
    json_decref(TAKE(job->read));
    job->busy = false;
    if (job->again)
        agenda_soon(&job->service->agenda, &job->item);
    else if (time == AGENDA_NEVER && !job->lasting)
        retire(job);
    else
        agenda_at(&job->service->agenda, &job->item, time);
}

void job_done(struct job *job)
{
    job->failures = 0;
    free(TAKE(job->problem));
    if (!job->type->answer) {
        job_wait(job, AGENDA_NEVER);
        return;
    }
    job->type->answer(job, ORLOP_OK, NULL);
    retire(job);
}

void job_fail(struct job *job, orlop_status status, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (job->type->answer) {
        job->type->answer(job, status, message);
        retire(job);
        return;
    }
    if (status != ORLOP_CONFLICT && status != ORLOP_CANCELLED &&
        !text_equal(job->problem, message)) {
        orlop_log(job->service->client->context, ORLOP_LOG_WARNING, "%s %s: %s", job->type->name,
                  object_key(job->namespace_name, job->name).text, message);
        text_replace(&job->problem, message);
    }
    bool passes = status == ORLOP_CONFLICT || status == ORLOP_TRANSIENT || status == ORLOP_IN_USE;
    job->failures++;
    job_wait(job,
             clock_wall() + (passes ? backoff_delay(job->failures, FIRST_POLL, LONGEST_POLL)
                                    : backoff_delay(job->failures, FIRST_RETRY, LONGEST_RETRY)));
}

void jobs_cancel(struct snapshots *service)
{
    struct job *job = NULL;
    map_foreach (&service->jobs, job) {
        if (job->type->answer && !job->busy)
            job_fail(job, ORLOP_CANCELLED, "the agent is stopping");
    }
}

void job_started(struct job *job, orlop_status status)
{
    const struct orlop_client *client = job->service->client;
    if (status != ORLOP_OK)
        job_fail(job, status, "%s", client->api->error(client));
}

static bool note_reply(struct job *job, const struct orlop_reply *reply)
{
    bool written = job->verb == ORLOP_VERB_CREATE || job->verb == ORLOP_VERB_DELETE;
    AUTO_FREE char *mark = written ? text_format("written %s", job->awaited) : NULL;
    if (written && (!mark || json_object_set_new(job->read, mark, json_true()) != 0))
        return false;
    json_auto_t *object = json_parse(reply->json);
    /* A deleted object may live on, and a patch may have let one go. */
    bool unknown = job->verb == ORLOP_VERB_DELETE || reply->status == ORLOP_EXISTS ||
                   (job->verb == ORLOP_VERB_PATCH && object_is_deleting(object));
    json_object_del(job->read, job->awaited);
    if (unknown)
        return true;
    return json_object_set(job->read, job->awaited,
                           reply->status == ORLOP_NOT_FOUND ? json_null() : object) == 0;
}

static void on_reply(void *data, const struct orlop_reply *reply)
{
    struct job *job = data;
    bool creates = job->verb == ORLOP_VERB_CREATE;
    if (reply->status != ORLOP_OK && reply->status != (creates ? ORLOP_EXISTS : ORLOP_NOT_FOUND))
        job_fail(job, reply->status, "%s%s", reply->message,
                 reply->status == ORLOP_NOT_FOUND
                     ? "; the cluster needs the CRDs of " SNAPSHOT_GROUP
                     : "");
    else if (!note_reply(job, reply))
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
    else
        job_run(job);
}

/* Takes `key`. A write with no `body` fails for lack of memory. */
static void send(struct job *job, struct orlop_object_request request, char *key, json_t *body)
{
    const struct orlop_client *client = job->service->client;
    AUTO_FREE char *json = json_print(body);
    free(job->awaited);
    job->awaited = key;
    job->verb = request.verb;
    request.size = sizeof(request);
    request.json = json;
    if (!key || (!json && request.verb != ORLOP_VERB_GET && request.verb != ORLOP_VERB_LIST))
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
    else
        job_started(job, client->api->object_request(client, &request, on_reply, job));
}

static bool fetch(struct job *job, struct orlop_object_request request, json_t **found)
{
    AUTO_FREE char *key = key_of(request.kind, request.namespace_name,
                                 request.verb == ORLOP_VERB_GET ? request.name : "*");
    json_t *known = key ? json_object_get(job->read, key) : NULL;
    *found = json_is_null(known) ? NULL : known;
    if (!known)
        send(job, request, TAKE(key), NULL);
    return known;
}

bool job_get(struct job *job, const char *kind, const char *namespace_name, const char *name,
             json_t **object)
{
    *object = NULL;
    return !is_path_segment(name) ||
           fetch(job,
                 (struct orlop_object_request){.verb = ORLOP_VERB_GET,
                                               .kind = kind,
                                               .namespace_name = namespace_name,
                                               .name = name},
                 object);
}

bool job_list(struct job *job, const char *kind, const char *namespace_name, const char *selector,
              json_t **items)
{
    json_t *list = NULL;
    bool known = fetch(job,
                       (struct orlop_object_request){.verb = ORLOP_VERB_LIST,
                                                     .kind = kind,
                                                     .namespace_name = namespace_name,
                                                     .label_selector = selector},
                       &list);
    *items = json_at(list, "items");
    return known;
}

static void write_object(struct job *job, uint32_t verb, uint32_t flags, json_t *object,
                         json_t *body)
{
    const char *kind = json_text_of(object, "kind");
    send(job,
         (struct orlop_object_request){.verb = verb,
                                       .flags = flags,
                                       .kind = kind,
                                       .namespace_name = object_namespace(object),
                                       .name = object_name(object)},
         key_of(text_or(kind, ""), object_namespace(object), object_name(object)), body);
}

void job_create(struct job *job, json_t *object)
{
    json_auto_t *owned = object;
    write_object(job, ORLOP_VERB_CREATE, 0, owned, owned);
}

void job_patch(struct job *job, json_t *object, uint32_t flags, json_t *patch)
{
    json_auto_t *owned = patch;
    bool guarded =
        json_put_at(owned, "metadata.resourceVersion", json_string(object_version(object)));
    write_object(job, ORLOP_VERB_PATCH, flags, object, guarded ? owned : NULL);
}

void job_delete(struct job *job, json_t *object)
{
    json_auto_t *options = json_pack("{s:{s:s, s:s*}}", "preconditions", "uid", object_uid(object),
                                     "resourceVersion", object_version(object));
    write_object(job, ORLOP_VERB_DELETE, 0, object, options);
}

bool job_has_written(const struct job *job, const char *kind, const char *namespace_name,
                     const char *name)
{
    char mark[512];
    snprintf(mark, sizeof(mark), "written %s %s %s", kind, text_or(namespace_name, ""), name);
    return json_object_get(job->read, mark);
}
