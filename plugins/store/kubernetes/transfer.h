/* One HTTP exchange with the API server: how it is set up for libcurl, and what came of it. */
#ifndef KUBERNETES_TRANSFER_H
#define KUBERNETES_TRANSFER_H

#include "credentials.h"
#include "reader.h"

#include <curl/curl.h>
#include <sys/queue.h>

struct transfer {
    const char *method;
    /* With its query. A failed buffer fails the transfer. */
    struct buffer path;
    /* Allocated, or NULL. */
    char *body;
    int64_t timeout;
    /* Takes the body of a successful answer. Without one, it is kept in `text`. */
    struct reader *reader;
    void (*finished)(struct transfer *transfer);

    /* As for store_done_fn. */
    int code;
    /* A Status, unless the code is 2xx or memory ran out. */
    json_t *failure;
    struct buffer text;
    /* What the server asked for, or 0. */
    int64_t retry_after;
    /* No connection could be made. */
    bool unreachable;
    /* The head of a successful answer has come. It is set while the transfer still runs. */
    bool answered;
    /* The answer has a header that the API server gives to each, and a proxy to none of its own. */
    bool audited;
    /* The reader stopped it. */
    bool unreadable;

    /* Called when `answered` is set. */
    void (*heard)(void *data);
    void *heard_data;
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *route;
    char *curl_message;
    /* Which credentials it was sent with, and whether it was sent again with newer ones. */
    unsigned generation;
    bool renewed;
    LIST_ENTRY(transfer) link;
};

/* Appends ?NAME=VALUE or &NAME=VALUE to the path, unless the value is NULL or empty. */
void transfer_query(struct transfer *transfer, const char *name, const char *value);
/* Starts the path anew. */
void transfer_aim(struct transfer *transfer, const struct orlop_kind *kind,
                  const char *namespace_name, const char *name);
bool transfer_succeeded(const struct transfer *transfer);
/* Replaces the outcome by a failure. */
void transfer_fail(struct transfer *transfer, int code, const char *format, ...) ORLOP_PRINTF(3, 4);
const char *transfer_message(const struct transfer *transfer);
/* Frees all that it holds. It must not be running. */
void transfer_clear(struct transfer *transfer);

/* For the transport: makes `easy`; sets the outcome; frees `easy`. */
CURLcode transfer_prepare(struct transfer *transfer, const struct credentials *credentials);
void transfer_conclude(struct transfer *transfer, CURLcode result, const char *server);
void transfer_release(struct transfer *transfer);

#endif
