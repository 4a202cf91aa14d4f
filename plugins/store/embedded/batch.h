/* Requests that are answered together, in one transaction. While a batch runs, the worker alone
 * touches it and the database. */
#ifndef EMBEDDED_BATCH_H
#define EMBEDDED_BATCH_H

#include "database.h"

#include <orlop/store.h>
#include <sys/queue.h>

enum {
    /* The next objects for a watch that is still listing. */
    VERB_PAGE = 1000,
    /* What comes with time: Events expire. */
    VERB_TIDY,
    /* What a start calls for. */
    VERB_RESUME
};

/* Bounds the memory of a page, and of a batch. */
#define BATCH_SIZE 64

struct request {
    STAILQ_ENTRY(request) next;
    uint32_t verb;
    uint32_t flags;
    /* NULL if the store does not hold the kind that was asked for. */
    const struct orlop_kind *kind;
    char *namespace_name;
    char *name;
    /* As text, which is small, and shares nothing with the loop thread. */
    char *body;
    char *field_selector;
    char *label_selector;
    /* For VERB_PAGE: who is listing, and the last object of the page before, or NULL. */
    struct watcher *watcher;
    json_t *after;
    store_done_fn *done;
    void *data;

    int code;
    /* NULL if memory ran out. */
    json_t *reply;
    /* As in struct transaction: the request's own change, then those that follow from it. */
    json_t *changes;
};

STAILQ_HEAD(request_list, request);

struct batch {
    struct database *database;
    const char *node_name;
    int64_t event_lifetime;
    int64_t most_events;
    struct request_list requests;

    /* How long until an Event expires; negative if there is none. */
    int64_t next_expiry;
    bool wrote;
    /* Why the transaction failed, if it did. */
    struct database_failure failure;
};

/* Gives every request its answer. What the answers show is durable, notes of progress aside. */
void batch_run(struct batch *batch, int64_t now);

#endif
