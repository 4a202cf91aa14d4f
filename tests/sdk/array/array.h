/* The array that sdk/examples/array drives. One thread serves its API and its data, so each request
 * is one step. It runs in its folder, where files turn its faults on: see tests/lab/array.bash. */
#ifndef FAKE_ARRAY_H
#define FAKE_ARRAY_H

#include "support/base/file.h"
#include "support/base/json.h"
#include "support/base/text.h"

#include <event2/buffer.h>
#include <event2/event.h>

struct array {
    struct event_base *loop;
    const char *token;
    char portal[32];
    /* By name, as the API shows them. */
    json_t *disks;
    json_t *snapshots;
    /* The hosts' entries by their exports' names, for as long as those take I/O. */
    json_t *exports;
    unsigned last_export;
};

static inline bool is_on(const char *fault)
{
    return access(fault, F_OK) == 0;
}

/* api.c. These return an HTTP status. `name` and `action` may be NULL. */
int api_refuse(json_t **reply, int code, const char *cause);
int api_serve(struct array *array, const char *method, const char *kind, const char *name,
              const char *action, json_t *body, json_t **reply);

/* nbd.c. Takes over the socket. */
void nbd_serve(struct array *array, int socket);

#endif
