/* Questions to volume plugins that change nothing, and so run beside a volume's operations. */
#ifndef NODE_QUERY_H
#define NODE_QUERY_H

#include "node/node.h"

struct answer {
    orlop_status status;
    const char *message;
    const char *pool;
    /* Room and preflight. */
    struct orlop_capacity capacity;
    const char *warning;
    /* Room: the volume's size. Inspect: that of the storage. */
    uint64_t bytes;
    /* Inspect. */
    const char *handle;
    bool may_format;
    /* List: [{"handle", "bytes", "label"}] */
    json_t *items;
};

typedef void query_done_fn(void *data, const struct answer *answer);

/* Each either fails at once, or calls `done` later. */

/* How much the volume could gain. ORLOP_UNSUPPORTED if its plugin cannot tell. */
orlop_status query_volume_room(struct node *node, const char *id, query_done_fn *done, void *data,
                               struct error *error);
/* The same, but a thin volume gets no more than its pool could really hold: survey_safe_room(). */
orlop_status query_safe_room(struct node *node, const char *id, query_done_fn *done, void *data,
                             struct error *error);
orlop_status query_pool_room(struct node *node, json_t *parameters, query_done_fn *done, void *data,
                             struct error *error);
/* Whether the volume could be created now: its tools are there, and its pool has the room. */
orlop_status query_preflight(struct node *node, const struct volume_request *request,
                             query_done_fn *done, void *data, struct error *error);
/* Describes the storage that the request would adopt. */
orlop_status query_inspect(struct node *node, const struct volume_request *request,
                           query_done_fn *done, void *data, struct error *error);
orlop_status query_list(struct node *node, const char *pool, query_done_fn *done, void *data,
                        struct error *error);

#endif
