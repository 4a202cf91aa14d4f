/* One instance of the service, which has one receiver. */
#ifndef NOTIFY_NOTIFY_H
#define NOTIFY_NOTIFY_H

#include "delivery.h"
#include "ledger.h"
#include "message.h"

#include <orlop/service.h>

#define MOST_ARGUMENTS 32
/* With the instance's name. */
#define ROUTE_TEST "/orlop/v1/notify/%s/test"

struct notify {
    const struct orlop_context *context;
    const struct orlop_client *client;
    const struct orlop_api *api;
    /* NULL if the receiver is a program. */
    const char *url_file;
    /* The sender's command line, each word allocated. */
    char *arguments[MOST_ARGUMENTS + 4];
    struct voice voice;
    struct ledger ledger;
    struct orlop_timer *turn;
    bool is_closed;

    struct delivery delivery;
    struct ticket ticket;
    uint64_t sent;
    uint64_t failures;
    /* Why the last message or test failed, or NULL. */
    char *problem;
    /* On the monotonic clock: after a failure, no message is tried before then. */
    int64_t rest_until;
    uint64_t logged_drops;

    /* report.c */
    struct delivery test;
    const struct orlop_http_request *test_request;

    /* state.c: the text that a worker is saving, or NULL; and whether the last save failed. */
    char *saving;
    bool cannot_save;
    struct orlop_timer *save_again;

    /* deletions.c: the warning whose object the store is asked about, if `is_asking`. */
    struct warning_key asked;
    bool is_asking;
    bool is_sweeping;
    struct orlop_timer *sweep;
};

/* Has it look soon at what is due. */
void notify_wake(struct notify *notify);
/* Takes note of how a message or a test has fared. */
void notify_note_outcome(struct notify *notify, const char *problem);

/* Metrics, findings and the route for tests. */
orlop_status report_open(struct notify *notify, struct orlop_call *call);

/* Reads what the last run left. */
orlop_status state_open(struct notify *notify);
/* On a worker, if the ledger is unsaved. */
void state_save(struct notify *notify);
/* At once, when no worker runs. */
void state_save_last(struct notify *notify);

/* Finding out that the objects of open warnings are no more. */
orlop_status deletions_open(struct notify *notify);
/* Call it when a warning may have opened. */
void deletions_watch(struct notify *notify);

extern const struct orlop_command command_notify;

#endif
