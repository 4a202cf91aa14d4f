/* A reply that is gathered from several parts, and sent without those that are late. */
#ifndef HTTP_GATHER_H
#define HTTP_GATHER_H

#include "agent/agent.h"

/* The first member of whatever holds the parts' results. */
struct gathering {
    struct orlop_agent *agent;
    /* The rest is private. */
    const struct gathering_type *type;
    const struct orlop_http_request *request;
    size_t awaited;
    struct timer *timer;
};

struct gathering_type {
    size_t size;
    int64_t patience;
    /* Called once, when the last part is done or `patience` has passed. */
    void (*answer)(void *gathering, const struct orlop_http_request *request);
    /* Called when the last part is done. */
    void (*clear)(void *gathering);
};

/* Allocates `type->size` zeroed bytes. The caller counts as the first part, and so must call
 * gathering_done(). If memory ran out, answers the request and returns NULL. */
void *gathering_new(const struct gathering_type *type, struct orlop_agent *agent,
                    const struct orlop_http_request *request);
void gathering_expect(struct gathering *gathering);
/* Ends one part. After the last, the gathering is freed. */
void gathering_done(struct gathering *gathering);

#endif
