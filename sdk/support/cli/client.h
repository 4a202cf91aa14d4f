/* Calls to orlopd's API. */
#ifndef CLI_CLIENT_H
#define CLI_CLIENT_H

#include "support/cli/http.h"
#include "support/kube/object.h"

#define CLIENT_START_ADVICE "start it with \"sudo orlopd &\", or name its socket with --socket"

/* The kinds that the agent serves, ended by NULL. */
extern const struct orlop_kind *const *known_kinds;
/* The allocated REST path of an object of a known kind, or with no name of its collection. */
char *path_of(const char *kind, const char *namespace_name, const char *name);

struct client {
    const char *socket;
    /* For each call, and for each wait; 0 for none. */
    int64_t timeout;
    /* Why the last call got no reply, as an errno value; or 0. */
    int error;
};

/* Each returns the new JSON reply, or NULL having printed why. The agent's warnings are printed
 * too. `body` may be NULL, and with PATCH it is a merge patch. Escape names in a path with
 * kind_path() or url_text(). */
json_t *client_call(struct client *client, const char *method, json_t *body, const char *path, ...)
    ORLOP_PRINTF(4, 5);
/* One object, or with no name a list. `kind` is a KIND_ name. A missing object's error names a
 * similar one. */
json_t *client_get(struct client *client, const char *kind, const char *namespace_name,
                   const char *name);
/* The same for one object that need not exist: `*object` is then NULL. False on any other failure,
 * having printed why. */
bool client_find(struct client *client, const char *kind, const char *namespace_name,
                 const char *name, json_t **object);
/* Sends a merge patch, which the agent refuses if it could only wait or fail later. */
json_t *client_patch(struct client *client, const char *kind, const char *namespace_name,
                     const char *name, json_t *patch);

/* For what may well not be there: a GET that prints nothing, and gives NULL on any failure. */
json_t *client_peek(struct client *client, const char *path, ...) ORLOP_PRINTF(2, 3);

/* For those who judge a reply themselves. It prints only the agent's warnings, and returns false
 * if there was no reply. Then, or for a refusal, client_explain() prints why and returns
 * EXIT_FAILURE. */
bool client_exchange(struct client *client, const struct http_request *request,
                     struct http_reply *reply);
int client_explain(const struct client *client, const struct http_reply *reply);
/* The deadline of a call or a wait that starts now, or 0 for none. */
int64_t client_deadline(const struct client *client);

struct url_text {
    char text[1024];
};
/* Escaped for a path or a query. */
struct url_text url_text(const char *text);

#endif
