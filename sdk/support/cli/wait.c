#include "support/cli/wait.h"

#include "support/cli/names.h"

bool progress_is(json_t *progress, const char *state)
{
    return text_equal(json_text_of(progress, "state"), state);
}

/* Whether the agent's cache has yet to see our write, and so describes the request before it. */
static bool lags(json_t *seen, json_t *written)
{
    int64_t seen_version = 0;
    int64_t written_version = 0;
    return text_to_integer(object_version(seen), &seen_version) &&
           text_to_integer(object_version(written), &written_version) &&
           seen_version < written_version;
}

static void explain_stall(json_t *object, const char *cause, json_t *progress)
{
    fail("%s: %s%s", object_label(object).text, cause,
         text_or(json_text_of(progress, "message"), "no cause is known"));
    hint("the request stands and orlopd keeps trying; see \"orlop describe %s\"",
         object_arguments(object).text);
}

/* The new reply that differs from `last`, or NULL having printed why. */
static json_t *next_progress(struct client *client, const char *method, json_t *object,
                             json_t *last, int64_t deadline)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "/orlop/v1/progress?");
    if (object_namespace(object))
        buffer_printf(&path, "namespace=%s&claim=", url_text(object_namespace(object)).text);
    else
        buffer_printf(&path, "volume=");
    buffer_printf(&path, "%s", url_text(object_name(object)).text);
    if (last)
        buffer_printf(&path, "&after=%s", url_text(text_or(json_text_of(last, "token"), "")).text);

    struct http_request request = {method, buffer_text(&path), .deadline = deadline};
    AUTO_REPLY struct http_reply reply = {0};
    json_t *progress = NULL;
    if (client_exchange(client, &request, &reply) && reply.code < 300)
        progress = json_parse(reply.body.text);
    if (client->error == ETIMEDOUT && last)
        explain_stall(object, "timed out: ", last);
    else if (!progress)
        client_explain(client, &reply);
    return progress;
}

enum goal {
    SETTLED,
    /* As SETTLED, but growth may have failed. */
    MOUNTED,
    RECORDED,
    RELEASED,
    GONE
};

enum verdict {
    KEEP_WAITING,
    ARRIVED,
    STALLED,
    /* Its data was to be destroyed, and is retained after all. */
    KEPT,
    VANISHED
};

static enum verdict judge(json_t *progress, json_t *object, enum goal goal)
{
    json_t *seen = json_at(progress, object_namespace(object) ? "claim" : "persistentVolume");
    if (lags(seen, object))
        return KEEP_WAITING;
    bool replaced = seen && object_uid(object) && !text_equal(object_uid(seen), object_uid(object));
    bool deleted = goal == RELEASED || goal == GONE;
    if (replaced || progress_is(progress, "Gone"))
        return deleted ? ARRIVED : VANISHED;
    if (goal == RECORDED)
        return progress_is(progress, "Recording") ? KEEP_WAITING : ARRIVED;
    if (goal == RELEASED && !object_in_phase(seen, "Bound") && !progress_is(progress, "Recording"))
        return ARRIVED;
    if (goal == GONE && object_in_phase(seen, "Released") && !object_is_deleting(seen) &&
        !text_equal(json_text_at(seen, "spec.persistentVolumeReclaimPolicy"), "Delete"))
        return KEPT;
    bool resting = progress_is(progress, "Resting");
    if (progress_is(progress, "Unhealthy"))
        return goal == GONE ? KEEP_WAITING : ARRIVED;
    if (json_true_at(progress, "failed"))
        return goal == MOUNTED && (resting || progress_is(progress, "Growing")) ? ARRIVED : STALLED;
    if (deleted)
        return KEEP_WAITING;
    if (progress_is(progress, "Lost"))
        return STALLED;
    return resting || progress_is(progress, "Ready") ? ARRIVED : KEEP_WAITING;
}

static bool still_exists(struct client *client, json_t *claim)
{
    AUTO_FREE char *path = object_path(claim);
    json_auto_t *stored = client_peek(client, "%s", path);
    return text_equal(object_uid(stored), object_uid(claim));
}

static json_t *follow(struct client *client, json_t *object, enum goal goal)
{
    int64_t deadline = client_deadline(client);
    json_auto_t *progress = NULL;
    for (;;) {
        json_t *next = next_progress(client, "GET", object, progress, deadline);
        json_decref(progress);
        progress = next;
        if (!progress)
            return NULL;
        enum verdict verdict = judge(progress, object, goal);
        if (verdict == ARRIVED) {
            show_progress(NULL);
            return json_incref(progress);
        }
        if (verdict == STALLED) {
            explain_stall(object, "", progress);
            return NULL;
        }
        if (verdict == KEPT) {
            fail("the data of %s was not destroyed, but is retained", object_label(object).text);
            hint("\"orlop describe %s\" says why", object_arguments(object).text);
            return NULL;
        }
        if (verdict == VANISHED && !still_exists(client, object)) {
            fail("%s was deleted meanwhile", object_label(object).text);
            return NULL;
        }
        AUTO_FREE char *line = must(text_format("%s: %s", object_name(object),
                                                text_or(json_text_of(progress, "message"), "")));
        show_progress(line);
    }
}

json_t *wait_for_claim(struct invocation *call, json_t *claim)
{
    return follow(&call->client, claim, SETTLED);
}

json_t *wait_for_mount(struct invocation *call, json_t *claim)
{
    return follow(&call->client, claim, MOUNTED);
}

bool wait_until_recorded(struct invocation *call, json_t *object)
{
    json_auto_t *progress = follow(&call->client, object, RECORDED);
    return progress;
}

bool wait_until_gone(struct invocation *call, json_t *object)
{
    json_auto_t *progress = follow(&call->client, object, GONE);
    return progress;
}

bool wait_until_released(struct invocation *call, json_t *volume)
{
    json_auto_t *progress = follow(&call->client, volume, RELEASED);
    return progress;
}

bool ask_again(struct client *client, json_t *object)
{
    json_auto_t *progress = next_progress(client, "POST", object, NULL, client_deadline(client));
    return progress;
}

json_t *progress_now(struct client *client, json_t *object)
{
    return next_progress(client, "GET", object, NULL, client_deadline(client));
}

struct watch {
    const char *name;
    watch_handler *handler;
    void *context;
    /* The start of a line whose end has not arrived. */
    struct buffer line;
    bool satisfied;
};

static bool take_events(void *context, const char *bytes, size_t length)
{
    struct watch *watch = context;
    for (const char *end = NULL; (end = memchr(bytes, '\n', length)); bytes = end + 1) {
        buffer_append(&watch->line, bytes, (size_t)(end - bytes));
        length -= (size_t)(end - bytes) + 1;
        json_auto_t *event = json_parse(watch->line.text);
        buffer_clear(&watch->line);
        json_t *object = json_at(event, "object");
        if (!object_name(object) || (watch->name && !text_equal(object_name(object), watch->name)))
            continue;
        watch->satisfied = !watch->handler(watch->context, json_text_of(event, "type"), object);
        if (watch->satisfied)
            return false;
    }
    buffer_append(&watch->line, bytes, length);
    return true;
}

bool watch_objects(struct client *client, const char *kind, const char *namespace_name,
                   const char *name, int64_t deadline, watch_handler *handler, void *context)
{
    AUTO_FREE char *collection = path_of(kind, namespace_name, NULL);
    AUTO_FREE char *path = must(text_format("%s?watch=true", collection));
    struct watch watch = {name, handler, context};
    struct http_request request = {"GET", path, NULL, deadline, take_events, &watch};
    AUTO_REPLY struct http_reply reply = {0};
    bool answered = client_exchange(client, &request, &reply);
    buffer_clear(&watch.line);
    if (watch.satisfied)
        return true;
    if (client->error == ETIMEDOUT && reply.code)
        fail("timed out waiting for %s", text_or(name, kind_named(known_kinds, kind)->plural));
    else if (answered && reply.code < 300)
        fail("orlopd ended the watch: it is stopping, or the output was not read in time");
    else
        client_explain(client, &reply);
    return false;
}
