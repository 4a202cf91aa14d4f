/* A transfer's life: running its steps, and answering its client. */
#include "transfer.h"

#include "support/kube/respond.h"
#include "support/schema/names.h"
#include "support/time/clock.h"

#define FIRST_RETRY (2 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (5 * ORLOP_SECOND)
/* A commit that takes longer tells its client what it is waiting for. */
#define QUIET_TIME ORLOP_SECOND

static void on_timer(void *data)
{
    struct transfer *transfer = data;
    if (transfer->step)
        (*transfer->step)(transfer);
    else
        transfer_abandon(transfer);
}

struct transfer *transfer_new(struct service *service, const char *id)
{
    json_auto_t *fresh = id ? NULL : uid_new();
    struct transfer *transfer = id || fresh ? malloc(sizeof(*transfer)) : NULL;
    if (!transfer)
        return NULL;
    *transfer = (struct transfer){.service = service, .lifeline = -1};
    snprintf(transfer->id, sizeof(transfer->id), "%s", id ? id : json_string_value(fresh));
    snprintf(transfer->copy, sizeof(transfer->copy), "export-%s", transfer->id);
    snprintf(transfer->target, sizeof(transfer->target), "pvc-%s", transfer->id);
    const char *state_dir = service->client->context->state_dir;
    transfer->folder = text_format("%s/%s", state_dir, transfer->id);
    transfer->source_path = text_format("%s/%s/" FILE_SOURCE, state_dir, transfer->id);
    transfer->target_path = text_format("%s/%s/" FILE_TARGET, state_dir, transfer->id);
    transfer->timer = service->api->timer_new(service->client, on_timer, transfer);
    if (transfer->folder && transfer->source_path && transfer->target_path && transfer->timer &&
        map_put(&service->transfers, transfer->id, transfer))
        return transfer;
    service->api->timer_free(transfer->timer);
    transfer_free(transfer);
    return NULL;
}

void transfer_free(void *data)
{
    struct transfer *transfer = data;
    cleanup_close(&transfer->lifeline);
    char *texts[] = {transfer->folder, transfer->source_path, transfer->target_path,
                     transfer->claim,  transfer->suspended,   transfer->problem,
                     transfer->refusal};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    json_decref(transfer->body);
    json_decref(transfer->journal);
    free(transfer);
}

static void answer(struct transfer *transfer, orlop_status status, const char *message)
{
    if (!transfer->request)
        return;
    json_auto_t *body = json_pack("{s:s, s:o, s:s, s:o}", "id", transfer->id, "folder",
                                  json_from_text(transfer->folder), "target", transfer->target,
                                  "waiting", json_from_text(transfer->problem));
    respond_with(transfer->service->api, TAKE(transfer->request), status, message, body);
}

static void begin_ending(struct transfer *transfer)
{
    transfer->phase = PHASE_ENDING;
    transfer_run(transfer, ending_steps);
}

void transfer_abandon(struct transfer *transfer)
{
    transfer->service->api->io_free(TAKE(transfer->watch));
    transfer->abandoned = true;
    if (!transfer->step)
        begin_ending(transfer);
}

static void finish(struct transfer *transfer, orlop_status status, const char *message)
{
    struct service *service = transfer->service;
    transfer->step = NULL;
    if (transfer->phase == PHASE_COMMITTING)
        transfer->phase = PHASE_COMMITTED;
    if (transfer->phase == PHASE_COMMITTED && transfer->refusal)
        answer(transfer, ORLOP_FINAL, transfer->refusal);
    else
        answer(transfer, status, message);
    if (transfer->phase == PHASE_ENDING) {
        service->api->timer_free(transfer->timer);
        transfer_free(map_remove(&service->transfers, transfer->id));
        service_check_leftovers(service);
    } else if (transfer->abandoned) {
        service->api->timer_set(transfer->timer, 0);
    }
}

void transfer_run(struct transfer *transfer, step_fn *const *steps)
{
    transfer->service->api->timer_set(transfer->timer, -1);
    transfer->step = steps;
    transfer->tries = 0;
    free(TAKE(transfer->problem));
    if (*steps)
        (*steps)(transfer);
    else
        finish(transfer, ORLOP_OK, NULL);
}

void transfer_next(struct transfer *transfer)
{
    transfer_run(transfer, transfer->step + 1);
}

void transfer_wait(struct transfer *transfer, const char *reason)
{
    text_replace(&transfer->problem, reason);
    /* Tries 2 ms apart at first, so that a short wait ends promptly. */
    unsigned late = ++transfer->tries / 4 + 1;
    bool has_waiter = transfer->phase == PHASE_COMMITTING && !transfer->abandoned;
    transfer->service->api->timer_set(
        transfer->timer,
        backoff_delay(late, FIRST_RETRY, has_waiter ? QUIET_TIME / 4 : LONGEST_RETRY));
    if (clock_monotonic() - transfer->asked > QUIET_TIME)
        answer(transfer, ORLOP_OK, NULL);
}

void transfer_fail(struct transfer *transfer, orlop_status status, const char *message)
{
    if (transfer->phase == PHASE_OPEN)
        finish(transfer, status, message);
    else
        transfer_wait(transfer, message);
}

void transfer_on_done(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        transfer_next(data);
    else
        transfer_fail(data, reply->status, reply->message);
}

void transfer_on_gone(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_NOT_FOUND)
        transfer_next(data);
    else
        transfer_on_done(data, reply);
}

void transfer_started(struct transfer *transfer, orlop_status status, orlop_done_fn *done)
{
    if (status == ORLOP_OK)
        return;
    const struct service *service = transfer->service;
    /* A copy, since `done` may call the API again. */
    AUTO_FREE char *message = strdup(service->api->error(service->client));
    done(transfer, &(struct orlop_reply){.size = sizeof(struct orlop_reply),
                                         .status = status,
                                         .message = text_or(message, "out of memory")});
}

void transfer_work(struct transfer *transfer, orlop_work_fn *work)
{
    const struct service *service = transfer->service;
    transfer_started(transfer,
                     service->api->task(service->client, work, transfer_on_done, transfer),
                     transfer_on_done);
}
