#include "support/cli/client.h"

#include "support/base/url.h"
#include "support/cli/output.h"
#include "support/time/clock.h"

struct url_text url_text(const char *text)
{
    struct buffer url = {0};
    url_append(&url, text);
    AUTO_FREE char *encoded = must(buffer_take(&url));
    struct url_text result;
    snprintf(result.text, sizeof(result.text), "%s", encoded);
    return result;
}

const struct orlop_kind *const *known_kinds;

char *path_of(const char *kind, const char *namespace_name, const char *name)
{
    return must(kind_path(kind_named(known_kinds, kind), namespace_name, name));
}

int64_t client_deadline(const struct client *client)
{
    int64_t now = clock_monotonic();
    return client->timeout ? now + MIN(client->timeout, INT64_MAX - now) : 0;
}

/* Each is written as: 299 - "text", with quotes and backslashes escaped. */
static void print_warnings(const char *head)
{
    for (const char *at = head; (at = http_header(at, "Warning"));) {
        AUTO_BUFFER struct buffer text = {0};
        at += strcspn(at, "\"\r");
        for (at += *at == '"'; !strchr("\"\r", *at); at++) {
            at += *at == '\\';
            buffer_append(&text, at, 1);
        }
        warning("%s", buffer_text(&text));
    }
}

bool client_exchange(struct client *client, const struct http_request *request,
                     struct http_reply *reply)
{
    AUTO_CLOSE int fd = -1;
    client->error = http_connect(client->socket, &fd);
    if (!client->error)
        client->error = http_exchange(fd, request, reply);
    if (!client->error)
        print_warnings(reply->head.text);
    return !client->error;
}

static void explain_silence(const struct client *client)
{
    switch (client->error) {
    case ENOENT:
    case ECONNREFUSED:
        fail("orlopd is not running: nothing listens on %s", client->socket);
        hint(CLIENT_START_ADVICE);
        break;
    case EACCES:
    case EPERM:
        fail("permission denied: only root, or the user who runs orlopd, may open %s",
             client->socket);
        hint("run the command again with sudo");
        break;
    case ETIMEDOUT:
        fail("orlopd did not answer in time on %s", client->socket);
        hint("a change that was asked for may still happen; --timeout waits longer");
        break;
    case ECONNRESET:
        fail("orlopd closed the connection before it had answered");
        hint("a change that was asked for may still happen; orlopd's log says why it stopped");
        break;
    default:
        fail("cannot talk to orlopd on %s: %s", client->socket, strerror(client->error));
    }
}

int client_explain(const struct client *client, const struct http_reply *reply)
{
    if (client->error) {
        explain_silence(client);
        return EXIT_FAILURE;
    }
    json_auto_t *status = json_parse(reply->body.text);
    const char *head = buffer_text(&reply->head);
    if (json_text_of(status, "message"))
        return fail("%s", json_text_of(status, "message"));
    if (reply->code == 413)
        return fail("the request is larger than orlopd accepts: send less at a time");
    return fail("unexpected reply on %s: %.*s", client->socket, (int)strcspn(head, "\r"), head);
}

/* NULL unless it succeeded. */
static json_t *fetch(struct client *client, const char *method, const char *path, json_t *body,
                     struct http_reply *reply)
{
    struct http_request request = {method, path, body, client_deadline(client)};
    if (!client_exchange(client, &request, reply) || reply->code >= 300)
        return NULL;
    return json_parse(reply->body.text);
}

json_t *client_call(struct client *client, const char *method, json_t *body, const char *path, ...)
{
    AUTO_FREE char *target = FORMAT_ARGUMENTS(path);
    AUTO_REPLY struct http_reply reply = {0};
    json_t *result = fetch(client, method, target, body, &reply);
    if (!result)
        client_explain(client, &reply);
    return result;
}

json_t *client_peek(struct client *client, const char *path, ...)
{
    AUTO_FREE char *target = FORMAT_ARGUMENTS(path);
    AUTO_REPLY struct http_reply reply = {0};
    return fetch(client, "GET", target, NULL, &reply);
}

static void explain_absence(struct client *client, const struct orlop_kind *kind,
                            const char *namespace_name, const char *name)
{
    AUTO_FREE char *path = must(kind_path(kind, NULL, NULL));
    json_auto_t *all = client_peek(client, "%s", path);
    struct nearest nearest = {.word = name};
    const char *elsewhere = NULL;
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (json_at(all, "items"), index, object) {
        if (!kind_is_namespaced(kind) || text_equal(object_namespace(object), namespace_name))
            nearest_offer(&nearest, object_name(object));
        else if (text_equal(object_name(object), name))
            elsewhere = object_namespace(object);
    }
    fail("%s \"%s\" not found%s", kind->plural, name, suggestion(&nearest, "").text);
    if (elsewhere)
        hint("there is one in another namespace: add -n %s", elsewhere);
}

/* As client_find(), with a patch to send or NULL. */
static bool try_object(struct client *client, const char *kind, const char *namespace_name,
                       const char *name, json_t *patch, json_t **object)
{
    AUTO_FREE char *path = path_of(kind, namespace_name, name);
    AUTO_FREE char *target = must(text_format("%s%s", path, patch ? "?preflight=true" : ""));
    AUTO_REPLY struct http_reply reply = {.code = 404};
    /* These would address the whole collection, or a part of another object. */
    bool impossible = name && (!*name || strchr(name, '/'));
    *object = impossible ? NULL : fetch(client, patch ? "PATCH" : "GET", target, patch, &reply);
    if (*object || (!client->error && reply.code == 404 && name))
        return true;
    client_explain(client, &reply);
    return false;
}

bool client_find(struct client *client, const char *kind, const char *namespace_name,
                 const char *name, json_t **object)
{
    return try_object(client, kind, namespace_name, name, NULL, object);
}

json_t *client_patch(struct client *client, const char *kind, const char *namespace_name,
                     const char *name, json_t *patch)
{
    json_t *object = NULL;
    if (try_object(client, kind, namespace_name, name, patch, &object) && !object)
        explain_absence(client, kind_named(known_kinds, kind), namespace_name, name);
    return object;
}

json_t *client_get(struct client *client, const char *kind, const char *namespace_name,
                   const char *name)
{
    return client_patch(client, kind, namespace_name, name, NULL);
}
