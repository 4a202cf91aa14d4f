#include "link.h"

#include "support/cli/names.h"
#include "support/time/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

/* Long enough for the agent to say what a commit is waiting for. */
#define LEAST_COMMIT_TIMEOUT (30 * ORLOP_SECOND)

char *link_path(const struct link *link, const char *file)
{
    return must(text_format("%s/%s", json_text_of(link->opened, "folder"), file));
}

static void on_agent_gone(UNUSED int number)
{
    static const char message[] =
        "\norlop: orlopd has stopped, so nothing is changed: run the command again\n";
    UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILURE);
}

/* The agent's next run commits nothing of this, and needs its volumes back. An export can go on. */
static void end_with_agent(const struct link *link)
{
    signal(SIGIO, on_agent_gone);
    fcntl(link->lifeline, F_SETOWN, getpid());
    fcntl(link->lifeline, F_SETFL, O_ASYNC);
}

bool link_open(struct link *link, const struct invocation *call, json_t *claim)
{
    link->client = call->client;
    json_auto_t *body =
        json_pack("{s:s*}", "claim",
                  claim ? object_key(object_namespace(claim), object_name(claim)).text : NULL);
    link->opened = client_call(&link->client, "POST", body, ROUTE_TRANSFERS);
    if (!link->opened)
        return false;
    /* Copying a snapshot takes as long as it takes. */
    if (!option_given(call, "timeout"))
        link->client.timeout = 0;
    AUTO_FREE char *path = link_path(link, FILE_LIFELINE);
    link->lifeline = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (link->lifeline >= 0 && claim)
        end_with_agent(link);
    if (link->lifeline >= 0)
        return true;
    fail("cannot open %s: %m", path);
    hint("run this as root where orlopd runs, since it reads and writes the volumes itself");
    return false;
}

/* The new reply, or NULL. Only a lack of any reply is printed. */
static json_t *ask(struct link *link, const char *action, json_t *body)
{
    AUTO_FREE char *path =
        must(text_format(ROUTE_TRANSFERS "/%s/%s", json_text_of(link->opened, "id"), action));
    const struct http_request request = {"POST", path, body, client_deadline(&link->client)};
    AUTO_REPLY struct http_reply reply = {0};
    free(TAKE(link->refusal));
    link->busy = false;
    if (!client_exchange(&link->client, &request, &reply)) {
        client_explain(&link->client, &reply);
        return NULL;
    }
    json_auto_t *answer = json_parse(reply.body.text);
    if (answer && reply.code < 300)
        return json_incref(answer);
    link->busy = reply.code == 409;
    link->refusal = must(strdup(text_or(json_text_of(answer, "message"), "orlopd refused")));
    return NULL;
}

bool link_explain(const struct link *link)
{
    if (link->refusal)
        fail("%s", link->refusal);
    return false;
}

static void close_volume(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

/* Only a mount will do: without it, the path is an empty folder of the host's. */
static bool open_volume(const struct link *link, const char *file, int access, int *fd)
{
    AUTO_FREE char *path = link_path(link, file);
    struct statx status = {0};
    *fd = open(path, access | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 && errno == EISDIR)
        *fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 || statx(*fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0) {
        fail("cannot open %s: %m", path);
        return false;
    }
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return true;
    fail("the volume that orlopd has mounted at %s cannot be seen here", path);
    hint("run this in the mount namespace of orlopd");
    return false;
}

bool link_try_read(struct link *link, json_t *body)
{
    json_auto_t *owned = body;
    json_auto_t *reply = ask(link, "read", owned);
    return reply && open_volume(link, FILE_SOURCE, O_RDONLY, &link->source);
}

bool link_try_volume(struct link *link, const char *volume, const char *how)
{
    return link_try_read(link, json_pack("{s:s, s:s}", "volume", volume, "how", how));
}

bool link_release(struct link *link)
{
    close_volume(&link->source);
    json_auto_t *reply = ask(link, "release", NULL);
    return reply || link_explain(link);
}

bool link_write(struct link *link, json_t *claim)
{
    close_volume(&link->target);
    json_auto_t *body = json_pack("{s:O}", "claim", claim);
    json_auto_t *reply = ask(link, "write", body);
    return reply ? open_volume(link, FILE_TARGET, O_RDWR, &link->target) : link_explain(link);
}

bool link_commit(struct link *link, json_t *body, int64_t timeout)
{
    json_auto_t *owned = body;
    struct label claim = object_arguments(json_at(owned, "claim"));
    signal(SIGIO, SIG_IGN);
    close_volume(&link->source);
    close_volume(&link->target);
    int64_t deadline = client_deadline(&(struct client){.timeout = timeout});
    link->client.timeout = timeout ? MAX(timeout, LEAST_COMMIT_TIMEOUT) : 0;
    for (;;) {
        json_auto_t *reply = ask(link, "commit", owned);
        const char *waiting = json_text_of(reply, "waiting");
        if (reply && !waiting)
            return true;
        if (!reply) {
            link_explain(link);
            if (!link->busy)
                hint("it is done whole or not at all: \"orlop describe %s\" says which",
                     claim.text);
            return false;
        }
        if (deadline && clock_monotonic() > deadline) {
            fail("timed out: %s", waiting);
            hint("the data is safe, and orlopd keeps trying; \"orlop doctor\" shows how it stands");
            return false;
        }
        show_progress(waiting);
    }
}

void link_close(struct link *link)
{
    signal(SIGIO, SIG_IGN);
    close_volume(&link->source);
    close_volume(&link->target);
    if (link->opened && !link->client.error) {
        AUTO_FREE char *path =
            must(text_format(ROUTE_TRANSFERS "/%s", json_text_of(link->opened, "id")));
        const struct http_request request = {"DELETE", path, NULL, client_deadline(&link->client)};
        AUTO_REPLY struct http_reply reply = {0};
        client_exchange(&link->client, &request, &reply);
    }
    close_volume(&link->lifeline);
    json_decref(TAKE(link->opened));
    free(TAKE(link->refusal));
}
