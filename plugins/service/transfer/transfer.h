/* The agent's side of export, import and move. It lends volumes to a client, which copies the data
 * itself; and it puts the result in place, or clears it away.
 *
 * A transfer runs one list of steps at a time. A step starts at most one action, and ends in
 * transfer_next(), transfer_fail() or transfer_wait(). Every step can be repeated. */
#ifndef TRANSFER_TRANSFER_H
#define TRANSFER_TRANSFER_H

#include "protocol.h"
#include "support/base/map.h"
#include "support/base/text.h"
#include "support/kube/object.h"

#include <orlop/service.h>

struct service {
    const struct orlop_client *client;
    const struct orlop_api *api;
    /* struct transfer by id. */
    struct map transfers;
    /* Ends the time for which the leftovers of the last run keep the agent unready. */
    struct orlop_timer *patience;
};

enum phase {
    /* The client is at work. A step that fails fails its request. */
    PHASE_OPEN,
    /* In these two, a step that fails is tried again. */
    PHASE_COMMITTING,
    PHASE_ENDING,
    /* The commit is over, and the client has yet to hear of it. */
    PHASE_COMMITTED,
    /* Its journal cannot be used, so nothing of it is touched. */
    PHASE_WITHHELD
};

struct transfer;
typedef void step_fn(struct transfer *transfer);

#define ID_LENGTH 36

struct transfer {
    struct service *service;
    char id[ID_LENGTH + 1];
    /* The ids of the volumes that it may have made: the copy that is read, and the target. */
    char copy[ID_LENGTH + 16];
    char target[ID_LENGTH + 16];
    char *folder;
    char *source_path;
    char *target_path;
    /* "NAMESPACE/NAME" of the claim that it is to make, or NULL. */
    char *claim;
    /* The volume that it has suspended, or NULL. */
    char *suspended;

    enum phase phase;
    /* The step that runs or is due, in a list that ends with NULL; or NULL while it is idle. */
    step_fn *const *step;
    struct orlop_timer *timer;
    /* Of the present step: how often it has failed or waited, and the last reason. */
    unsigned tries;
    char *problem;

    /* The request that is not answered yet, or NULL; when it came; and the last one's body. */
    const struct orlop_http_request *request;
    int64_t asked;
    json_t *body;
    /* What is being committed: see commit.c. */
    json_t *journal;
    /* Why the commit did not give the claim its new volume, or NULL. */
    char *refusal;

    int lifeline;
    struct orlop_io *watch;
    /* The client has gone, or was of the agent's last run. */
    bool abandoned;
    bool is_leftover;
};

/* With a NULL id it gets a new one. NULL if memory ran out. */
struct transfer *transfer_new(struct service *service, const char *id);
/* It must be out of the service's map. */
void transfer_free(void *data);

void transfer_run(struct transfer *transfer, step_fn *const *steps);
void transfer_next(struct transfer *transfer);
void transfer_fail(struct transfer *transfer, orlop_status status, const char *message);
/* Runs the step again soon. Only for steps that no client's request waits for in full. */
void transfer_wait(struct transfer *transfer, const char *reason);
/* A `done` that goes on or fails; and one for which "not found" is as good as done. */
void transfer_on_done(void *data, const struct orlop_reply *reply);
void transfer_on_gone(void *data, const struct orlop_reply *reply);
/* After a call of the API: if that failed at once, tells `done` so. */
void transfer_started(struct transfer *transfer, orlop_status status, orlop_done_fn *done);
/* Runs `work` on a worker, as a step. */
void transfer_work(struct transfer *transfer, orlop_work_fn *work);
/* Clears it away, once what it is doing has ended. */
void transfer_abandon(struct transfer *transfer);

/* Lets the agent be ready, unless a leftover is still being dealt with. */
void service_check_leftovers(struct service *service);

/* folder.c. These are work for transfer_work(). */
orlop_work_fn folder_create, folder_save_journal, folder_drop_journal, folder_remove;
/* At the start: makes a transfer for each folder that the last run has left. */
orlop_status folder_load_all(struct service *service, struct orlop_call *call);

/* volumes.c: what each request does, and the clearing away. */
extern step_fn *const read_copy_steps[], *const read_steps[], *const read_alone_steps[];
extern step_fn *const release_steps[], *const write_steps[], *const ending_steps[];
step_fn release_source, release_target;
/* ORLOP_INFO_* of a volume, or ORLOP_INFO_GONE if there is none. */
uint32_t volume_flags(const struct service *service, const char *id);

/* commit.c. The first list ends in the second, which is also where a leftover goes on. */
extern step_fn *const prepare_steps[], *const commit_steps[];

/* routes.c */
orlop_status routes_open(struct service *service);

#endif
