/* Opening listening sockets. Each returns a descriptor, or -1 with the error set. */
#ifndef HTTP_LISTEN_H
#define HTTP_LISTEN_H

#include "base/error.h"

#include <sys/socket.h>

/* Only its owner can connect. It replaces a socket that nobody listens on, and nothing else. */
int listen_unix(const char *path, struct error *error);

/* "PORT" or ":PORT" on loopback, or "ADDRESS:PORT". */
bool listen_parse_address(const char *text, struct sockaddr_storage *address, int *length);
int listen_tcp(const char *text, struct error *error);

#endif
