/* Follows one kind: lists it page by page, then watches from there, for as long as it lives. */
#ifndef KUBERNETES_WATCH_H
#define KUBERNETES_WATCH_H

#include "transport.h"

#include <orlop/store.h>

struct watch {
    struct transport *transport;
    const struct orlop_kind *kind;
    /* NULL for all. */
    const char *namespace_name;
    store_watch_fn *changed;
    void *data;
    /* The longest that one watch request lasts. */
    int64_t period;

    struct orlop_timer *timer;
    struct transfer transfer;
    struct reader reader;
    int64_t started;
    /* Where to watch from; NULL while listing. */
    char *version;
    /* While listing: the next page's token, or NULL; and whether STORE_LISTING was delivered. */
    char *token;
    bool announced;
    /* The server has no such kind. */
    bool absent;
    /* The code of an error that came within the stream, or 0. */
    int stream_error;
    unsigned failures;
    uint64_t listings;
    /* Why it last failed, or NULL. Of no account while it is live. */
    char *trouble;
};

/* Only the fields above `timer` are read. NULL if memory ran out. */
struct watch *watch_new(const struct watch *wanted);
void watch_free(struct watch *watch);
/* Whether changes are coming in now. */
bool watch_is_live(const struct watch *watch);

#endif
