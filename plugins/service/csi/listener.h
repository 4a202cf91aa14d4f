/* A unix socket that only its owner can open, and that comes back when its file is removed. */
#ifndef CSI_LISTENER_H
#define CSI_LISTENER_H

#include "connection.h"

struct listener;

/* Whether a socket can have this path. */
bool listener_path_fits(const char *path);

/* A listener that makes no socket until listener_renew(). NULL if memory ran out. */
struct listener *listener_new(struct grpc_server *server, const char *path);
/* Makes missing folders, and replaces a socket that nobody serves. NULL on failure, with the
 * cause in the call. */
struct listener *listener_open(struct grpc_server *server, const char *path,
                               struct orlop_call *call);
/* Replaces the socket's file after a delay, so that whoever watches its folder sees a new one. */
void listener_renew(struct listener *listener, int64_t delay);
/* These take NULL, and leave the connections to the server. Only the first removes the file. */
void listener_close(struct listener *listener);
void listener_abandon(struct listener *listener);

#endif
