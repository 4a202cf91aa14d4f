/* The HTTP server: the owner's unix socket, a TCP listener for the public routes alone, and the
 * sockets of services. */
#ifndef HTTP_HTTP_H
#define HTTP_HTTP_H

#include "objects/objects.h"

struct http;

/* `patience` is the setting client_timeout. */
struct http *http_new(struct runtime *runtime, int64_t patience);
/* Stops listening, and drops every connection. Requests may still be answered, to no effect. */
void http_close(struct http *http);
/* Both take NULL. */
void http_free(struct http *http);

orlop_status http_listen_socket(struct http *http, const char *path, struct error *error);
orlop_status http_listen_public(struct http *http, const char *address, struct error *error);

/* As add_socket, peer_has_left, add_route and respond in struct orlop_api. */
orlop_status http_add_socket(struct http *http, const char *path, orlop_route_fn *handle,
                             void *data, struct error *error);
int32_t http_peer_has_left(const struct orlop_http_request *request);
orlop_status http_add_route(struct http *http, const char *path, uint32_t flags,
                            orlop_route_fn *handle, void *data, struct error *error);
void http_respond(const struct orlop_http_request *request, int32_t code, const char *content_type,
                  const char *body, uint64_t body_bytes);

/* Like http_respond(), each of these ends the request. This one steals `value`, which is NULL if
 * memory ran out. */
void http_respond_json(const struct orlop_http_request *request, int code, json_t *value);
void http_respond_failure(const struct orlop_http_request *request, orlop_status status,
                          const char *message);
/* An objects_done_fn whose data is the request. */
void http_respond_reply(void *request, const struct reply *reply);

/* The request as a callback's data. */
static inline void *http_token(const struct orlop_http_request *request)
{
    return (void *)(uintptr_t)request;
}

/* Answers 405 and returns false unless the request has this method. */
bool http_expect(const struct orlop_http_request *request, const char *method);
/* The parsed body, as a new value. If it is no JSON object or is too large, answers the request and
 * returns NULL. */
json_t *http_json_body(const struct orlop_http_request *request);
const char *http_request_header(const struct orlop_http_request *request, const char *name);
void http_warn(const struct orlop_http_request *request, const char *warning);

/* Starts a reply of lines, which goes on until the peer leaves or falls too far behind. `ended` is
 * then called, and the request is freed. If there are too many streams, that happens at once. */
void http_stream_begin(const struct orlop_http_request *request, void (*ended)(void *data),
                       void *data);
void http_stream_line(const struct orlop_http_request *request, const char *line);

#endif
