/* Lending volumes to the client, and taking them back. */
#include "transfer.h"

#define CONSUMER_NAME "an export, import or move"

static void note_flags(void *data, const struct orlop_volume_info *volume)
{
    *(uint32_t *)data = volume->flags;
}

uint32_t volume_flags(const struct service *service, const char *id)
{
    uint32_t flags = ORLOP_INFO_GONE;
    service->api->volume_list(service->client, id, note_flags, &flags);
    return flags;
}

static void mount_at(struct transfer *transfer, const char *volume, const char *path,
                     uint32_t flags, orlop_done_fn *done)
{
    const struct service *service = transfer->service;
    const struct orlop_consumer consumer = {.size = sizeof(consumer),
                                            .flags = flags | ORLOP_CONSUMER_ROLL_BACK,
                                            .volume = volume,
                                            .path = path,
                                            .name = CONSUMER_NAME,
                                            .alias = transfer->id};
    transfer_started(
        transfer, service->api->consumer_mount(service->client, &consumer, done, transfer), done);
}

static void release(struct transfer *transfer, const char *path)
{
    const struct service *service = transfer->service;
    transfer_started(
        transfer, service->api->consumer_release(service->client, path, transfer_on_done, transfer),
        transfer_on_done);
}

static void resume(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    if (transfer->suspended)
        service->api->volume_resume(service->client, transfer->suspended);
    free(TAKE(transfer->suspended));
}

void release_source(struct transfer *transfer)
{
    resume(transfer);
    release(transfer, transfer->source_path);
}

void release_target(struct transfer *transfer)
{
    release(transfer, transfer->target_path);
}

static void destroy(struct transfer *transfer, const char *id, orlop_done_fn *done)
{
    const struct service *service = transfer->service;
    transfer_started(transfer, service->api->volume_destroy(service->client, id, done, transfer),
                     done);
}

/* ---- Reading ---- */

static void destroy_copy(struct transfer *transfer)
{
    destroy(transfer, transfer->copy, transfer_on_gone);
}

static void make_copy(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    json_t *body = transfer->body;
    AUTO_FREE struct orlop_pair *parameters = json_to_pairs(json_at(body, "parameters"));
    const struct orlop_volume_request request = {
        .size = sizeof(request),
        .flags = ORLOP_SPEC_SCRATCH | (json_true_at(body, "block") ? ORLOP_SPEC_BLOCK : 0U),
        .name = transfer->copy,
        .bytes = 1,
        .parameters = parameters};
    const struct orlop_origin origin = {.size = sizeof(origin),
                                        .snapshot = json_text_of(body, "snapshot"),
                                        .volume = json_text_of(body, "volume")};
    if (parameters)
        transfer_started(transfer,
                         service->api->volume_copy(service->client, &request, &origin,
                                                   transfer_on_done, transfer),
                         transfer_on_done);
    else
        transfer_fail(transfer, ORLOP_TRANSIENT, "out of memory");
}

static void mount_copy(struct transfer *transfer)
{
    mount_at(transfer, transfer->copy, transfer->source_path, ORLOP_CONSUMER_READ_ONLY,
             transfer_on_done);
}

static void mount_source(struct transfer *transfer)
{
    bool beside = text_equal(json_text_of(transfer->body, "how"), READ_BESIDE);
    mount_at(transfer, json_text_of(transfer->body, "volume"), transfer->source_path,
             beside ? ORLOP_CONSUMER_BESIDE : ORLOP_CONSUMER_READ_ONLY | ORLOP_CONSUMER_EXCLUSIVE,
             transfer_on_done);
}

static void on_suspended(void *data, const struct orlop_reply *reply)
{
    struct transfer *transfer = data;
    if (reply->status != ORLOP_OK)
        free(TAKE(transfer->suspended));
    transfer_on_done(transfer, reply);
}

/* The detach proves that nothing has the volume, in any mount namespace. */
static void suspend_source(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    if (text_replace(&transfer->suspended, json_text_of(transfer->body, "volume")))
        transfer_started(transfer,
                         service->api->volume_suspend(service->client, transfer->suspended,
                                                      on_suspended, transfer),
                         on_suspended);
    else
        transfer_fail(transfer, ORLOP_TRANSIENT, "out of memory");
}

/* From here on the consumer keeps the others out, and unlike the suspension it outlasts a crash. */
static void on_alone(void *data, const struct orlop_reply *reply)
{
    resume(data);
    transfer_on_done(data, reply);
}

static void mount_alone(struct transfer *transfer)
{
    mount_at(transfer, transfer->suspended, transfer->source_path,
             ORLOP_CONSUMER_ALONE | ORLOP_CONSUMER_READ_ONLY, on_alone);
}

step_fn *const read_copy_steps[] = {make_copy, mount_copy, NULL};
step_fn *const read_steps[] = {mount_source, NULL};
step_fn *const read_alone_steps[] = {release_source, suspend_source, mount_alone, NULL};
step_fn *const release_steps[] = {release_source, destroy_copy, NULL};

/* ---- Writing ---- */

/* It grows while it is unmounted, which every filesystem can. */
static void make_or_grow_target(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    json_t *claim = json_at(transfer->body, "claim");
    AUTO_FREE char *text = json_print(claim);
    orlop_status status =
        volume_flags(service, transfer->target) & ORLOP_INFO_GONE
            ? service->api->volume_create_for(service->client, transfer->target, text,
                                              transfer_on_done, transfer)
            : service->api->volume_grow(service->client, transfer->target,
                                        object_bytes(claim, CLAIM_REQUEST), ORLOP_GROW_STORAGE,
                                        transfer_on_done, transfer);
    transfer_started(transfer, status, transfer_on_done);
}

static void mount_target(struct transfer *transfer)
{
    mount_at(transfer, transfer->target, transfer->target_path, 0, transfer_on_done);
}

step_fn *const write_steps[] = {release_target, make_or_grow_target, mount_target, NULL};

/* ---- Clearing away ---- */

/* First of all: once the source is released, it may be written to, and the target is out of date.
 */
static void drop_journal(struct transfer *transfer)
{
    if (transfer->journal)
        transfer_work(transfer, folder_drop_journal);
    else
        transfer_next(transfer);
}

/* Forbidden means that it was handed over. */
static void on_target_gone(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_FORBIDDEN)
        transfer_next(data);
    else
        transfer_on_gone(data, reply);
}

/* If the state comes from a backup, the target may have become a claim's since. Its label shows
 * that, at the latest once an attempt to destroy it has asked the storage. */
static void destroy_target(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    if (volume_flags(service, transfer->target) & ORLOP_INFO_LABELED)
        transfer_started(transfer,
                         service->api->volume_hand_over(service->client, transfer->target, NULL,
                                                        transfer_on_gone, transfer),
                         transfer_on_gone);
    else
        destroy(transfer, transfer->target, on_target_gone);
}

static void remove_folder(struct transfer *transfer)
{
    transfer_work(transfer, folder_remove);
}

step_fn *const ending_steps[] = {drop_journal, release_source, release_target,
                                 destroy_copy, destroy_target, remove_folder,
                                 NULL};
