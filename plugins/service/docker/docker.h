#ifndef DOCKER_H
#define DOCKER_H

#include "names.h"
#include "options.h"

#include <sys/queue.h>

/* Engines have no namespaces, so their claims are all in this one. */
#define NAMESPACE "default"

/* An engine is known by the socket that it calls. */
struct engine {
    struct docker *docker;
    const char *name;
    /* NULL if it has none. */
    const char *socket;
};

struct docker {
    const struct orlop_client *client;
    const struct orlop_api *api;
    struct engine engines[2];
    const char *default_size;
    bool synced;
    bool closed;
    /* As keys, the names of the claims that may be marked. */
    json_t *marked;
    /* The oldest first. */
    TAILQ_HEAD(, call) calls;
    struct orlop_timer *wake;
};

/* ---- call.c: one request of an engine, from its arrival to its answer ---- */

struct call;
/* Each step ends by answering the call, or by call_later(), call_started() or another step. */
typedef void step_fn(struct call *call);

struct call {
    struct docker *docker;
    const struct engine *engine;
    const struct orlop_http_request *request;
    const struct method *method;
    json_t *body;
    /* The engine's name for the volume, or NULL. */
    const char *name;
    int64_t began;
    /* What the next wake runs. NULL while a request to the agent is outstanding. */
    step_fn *next;

    /* The claim that it works on, once that is known. */
    json_t *claim;
    /* Of Create: its options, and whether the cache has shown its claim. */
    struct options options;
    bool was_seen;
    /* What to answer once the work is undone, or NULL. */
    char *failure;
    /* Of Mount: its path, and whether its ID had no other mount. */
    char *path;
    bool is_first;
    /* Of Remove: the mounts that it clears, and how many of them are released. */
    json_t *mounts;
    size_t released;
    TAILQ_ENTRY(call) link;
};

/* Its data is the engine. */
orlop_route_fn calls_accept;
orlop_timer_fn calls_wake;
/* Hangs up on those that are not waiting for the agent. */
void calls_close(struct docker *docker);

/* These end the call. The first steals `reply`, and hangs up if that is NULL. */
void call_answer(struct call *call, json_t *reply);
void call_fail(struct call *call, const char *format, ...) ORLOP_PRINTF(2, 3);
/* With success or with the reply's message. */
orlop_done_fn call_finish;

/* Runs the step in a moment. */
void call_later(struct call *call, step_fn *step);
/* Takes the status of a request to the agent, and calls `done` if that failed at once. */
void call_started(struct call *call, orlop_status status, orlop_done_fn *done);
/* A request about an object in NAMESPACE. Steals the body, which only a GET lacks. */
void call_ask(struct call *call, struct orlop_object_request request, json_t *body,
              orlop_done_fn *done);
bool call_is_abandoned(const struct call *call);
/* Whether a Remove of the same volume waits for its turn. */
bool call_delays_removal(const struct call *call);

/* ---- lookup.c: the claims that engines see ---- */

/* New values, or NULL. */
json_t *claim_named(const struct docker *docker, const char *claim_name);
json_t *claim_for(const struct docker *docker, const char *name);
/* As the route /orlop/v1/progress has it. */
json_t *claim_progress(const struct docker *docker, json_t *claim);
/* The id of its volume, or NULL while it has none. */
const char *progress_volume(json_t *progress);
/* A consumer of that volume which is not this service's and not released, or NULL. */
json_t *progress_other_user(const struct docker *docker, json_t *progress);

/* The name of the volume that an engine made it for, or NULL. */
const char *claim_made_for(json_t *claim);
/* The name by which engines see it, or NULL. */
const char *claim_shown_as(json_t *claim);
/* Whether storage on this host remembers such a claim, though the database does not. */
bool claim_is_lost(const struct docker *docker, const char *name);
#define LOST_CLAIM "its storage is there, but its claim is lost: run \"orlop recover\""

/* ---- marks.c: what the service adds to claims and to the orlop command ---- */

extern const struct orlop_setting docker_annotations[];
extern const struct orlop_claim_option *const docker_options[];
extern const struct orlop_view *const docker_views[];
orlop_review_fn marks_validate;

/* ---- mount.c ---- */

/* A new array of this service's consumers, of one volume or with NULL of all. Each is an object
 * with "path", "name", "alias" and "mounted". Released ones are left out. */
json_t *mounts_list(const struct docker *docker, const char *volume);
/* Completes the consumer from its claim, and asks for it. */
orlop_status mounts_add(const struct docker *docker, json_t *progress,
                        struct orlop_consumer consumer, orlop_done_fn *done, void *data);

/* ---- The methods, in create.c, mount.c, remove.c and report.c ---- */

step_fn serve_activate, serve_capabilities, serve_get, serve_list, serve_path;
step_fn serve_create, serve_mount, serve_unmount, serve_remove;
/* Releases the mounts of a Create that an earlier run did not finish. */
void create_clean_up(const struct docker *docker);
/* Deletes the call's claim, and answers once that is gone: with the call's failure, if it has one.
 */
step_fn remove_claim;

#endif
