/* The requests of engines: routing them, giving each its turn, and answering.
 *
 * Docker takes any error from Get to mean that the volume is gone, and forgets it. It tries again
 * only if the connection fails. So where there is no true answer, the service hangs up. */
#include "docker.h"
#include "support/time/clock.h"

#include <stdarg.h>

#define CONTENT_TYPE "application/vnd.docker.plugins.v1.2+json"
#define LONGEST_BODY (64 * KIB)
#define SHORTEST_PAUSE (2 * ORLOP_MILLISECOND)
#define LONGEST_PAUSE (250 * ORLOP_MILLISECOND)

struct method {
    const char *path;
    step_fn *serve;
    bool is_named;
    /* It waits for the earlier calls that change the same volume. */
    bool changes;
};

static const struct method methods[] = {
    {"/Plugin.Activate", serve_activate},
    {"/VolumeDriver.Capabilities", serve_capabilities},
    {"/VolumeDriver.List", serve_list},
    {"/VolumeDriver.Get", serve_get, .is_named = true},
    {"/VolumeDriver.Path", serve_path, .is_named = true},
    {"/VolumeDriver.Create", serve_create, .is_named = true, .changes = true},
    {"/VolumeDriver.Mount", serve_mount, .is_named = true, .changes = true},
    {"/VolumeDriver.Unmount", serve_unmount, .is_named = true, .changes = true},
    {"/VolumeDriver.Remove", serve_remove, .is_named = true, .changes = true},
};

static void call_end(struct call *call, int32_t code, json_t *reply)
{
    struct docker *docker = call->docker;
    AUTO_FREE char *text = json_print(reply);
    docker->api->respond(call->request, text ? code : 0, CONTENT_TYPE, text,
                         text ? strlen(text) : 0);
    TAILQ_REMOVE(&docker->calls, call, link);
    if (!TAILQ_EMPTY(&docker->calls))
        docker->api->timer_set(docker->wake, 0);
    json_decref(reply);
    json_decref(call->body);
    json_decref(call->claim);
    json_decref(call->mounts);
    options_clear(&call->options);
    free(call->failure);
    free(call->path);
    free(call);
}

void call_answer(struct call *call, json_t *reply)
{
    call_end(call, 200, reply);
}

/* Podman reads only the status, so an Err under 200 would pass for success. */
void call_fail(struct call *call, const char *format, ...)
{
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    call_end(call, 500, json_pack("{s:o}", "Err", json_from_text(message)));
}

void call_finish(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        call_answer(data, json_object());
    else
        call_fail(data, "%s", reply->message);
}

void call_later(struct call *call, step_fn *step)
{
    struct docker *docker = call->docker;
    int64_t waited = clock_monotonic() - call->began;
    call->next = step;
    if (docker->closed)
        call_answer(call, NULL);
    else
        docker->api->timer_set(docker->wake, MIN(SHORTEST_PAUSE + waited / 16, LONGEST_PAUSE));
}

void call_started(struct call *call, orlop_status status, orlop_done_fn *done)
{
    const struct docker *docker = call->docker;
    if (status != ORLOP_OK)
        done(call, &(struct orlop_reply){.status = status,
                                         .message = docker->api->error(docker->client)});
}

void call_ask(struct call *call, struct orlop_object_request request, json_t *body,
              orlop_done_fn *done)
{
    const struct docker *docker = call->docker;
    AUTO_FREE char *text = json_print(body);
    json_decref(body);
    request.size = sizeof(request);
    request.namespace_name = NAMESPACE;
    request.json = text;
    if (text || request.verb == ORLOP_VERB_GET)
        call_started(call, docker->api->object_request(docker->client, &request, done, call), done);
    else
        call_fail(call, "out of memory");
}

bool call_is_abandoned(const struct call *call)
{
    return call->docker->api->peer_has_left(call->request);
}

/* By the claim's name, so that two volumes do not race for one either. */
static bool calls_clash(const struct call *one, const struct call *other)
{
    return one->method->changes && other->method->changes &&
           text_equal(name_plain(one->name).text, name_plain(other->name).text);
}

bool call_delays_removal(const struct call *call)
{
    for (const struct call *later = call; (later = TAILQ_NEXT(later, link));) {
        if (later->method->serve == serve_remove && calls_clash(call, later))
            return true;
    }
    return false;
}

static bool has_its_turn(const struct call *call)
{
    const struct call *earlier = TAILQ_FIRST(&call->docker->calls);
    while (earlier != call && !calls_clash(call, earlier))
        earlier = TAILQ_NEXT(earlier, link);
    return earlier == call;
}

void calls_wake(void *data)
{
    struct docker *docker = data;
    if (!docker->synced)
        return;
    /* The claims are in, but their PersistentVolumes may not be. */
    if (!docker->api->claim_progress(docker->client, NAMESPACE, "")) {
        docker->api->timer_set(docker->wake, SHORTEST_PAUSE);
        return;
    }
    for (struct call *call = TAILQ_FIRST(&docker->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->next && has_its_turn(call))
            TAKE(call->next)(call);
    }
}

void calls_close(struct docker *docker)
{
    docker->closed = true;
    for (struct call *call = TAILQ_FIRST(&docker->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->next)
            call_answer(call, NULL);
    }
}

/* False if it has ended the call. */
static bool read_name(struct call *call)
{
    const char *body = text_or(call->request->body, "");
    bool fits = strlen(body) <= LONGEST_BODY;
    call->body = fits ? json_parse(body) : NULL;
    call->name = json_text_of(call->body, "Name");
    /* When Docker tries again after a dropped connection, it has used up the body. */
    if (!*body || (fits && !call->body && errno == ENOMEM))
        call_answer(call, NULL);
    else if (!fits)
        call_fail(call, "the request is larger than 64 KiB: give fewer or shorter options");
    else if (!call->name)
        call_fail(call, "the request must be a JSON object with the volume's Name");
    else if (!*call->name || strlen(call->name) > LONGEST_VOLUME_NAME)
        call_fail(call, "a volume's name has 1 to %d bytes", LONGEST_VOLUME_NAME);
    else
        return true;
    return false;
}

void calls_accept(void *data, const struct orlop_http_request *request)
{
    const struct engine *engine = data;
    struct docker *docker = engine->docker;
    struct call *call = malloc(sizeof(*call));
    if (!call) {
        docker->api->respond(request, 0, NULL, NULL, 0);
        return;
    }
    *call = (struct call){docker, engine, request, .began = clock_monotonic()};
    TAILQ_INSERT_TAIL(&docker->calls, call, link);
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (text_equal(request->path, methods[i].path) && text_equal(request->method, "POST"))
            call->method = &methods[i];
    }
    if (!call->method) {
        call_end(
            call, 404,
            json_pack("{s:s}", "Err", "this socket takes only a volume plugin's POST requests"));
    } else if (!call->method->is_named || read_name(call)) {
        call->next = call->method->serve;
        calls_wake(docker);
    }
}
