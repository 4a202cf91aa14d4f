/* One HTTP exchange on a unix socket.
 *
 * The client is libevent's, which is linked anyway. Loading libcurl would add 12 ms and 7 MiB to
 * every command. */
#ifndef CLI_HTTP_H
#define CLI_HTTP_H

#include "support/base/json.h"
#include "support/base/text.h"

/* Takes part of a body. Returns false to hang up. */
typedef bool http_sink(void *context, const char *bytes, size_t length);

struct http_request {
    const char *method;
    /* Escaped already, with its query. */
    const char *path;
    /* May be NULL. With PATCH it is a merge patch. */
    json_t *body;
    /* On the monotonic clock, or 0 for none. */
    int64_t deadline;
    /* If set, it gets the body of a successful reply as that arrives. */
    http_sink *sink;
    void *context;
};

struct http_reply {
    int code;
    /* Each line with its CRLF. */
    struct buffer head;
    struct buffer body;
};
#define AUTO_REPLY CLEANUP(http_reply_clear)

/* Each returns 0 or an errno value: ETIMEDOUT past the deadline, ECONNRESET for a reply that was
 * cut short, and EPROTO for one that is not HTTP. */
int http_connect(const char *socket_path, int *fd);
int http_exchange(int fd, const struct http_request *request, struct http_reply *reply);

/* The next header of this name in a head, after `from`: its value, which ends at CR. Or NULL. */
const char *http_header(const char *from, const char *name);
void http_reply_clear(struct http_reply *reply);

#endif
