/* Giving the target to a claim, in the place of an old claim if there is one.
 *
 * A claim's volume and class cannot change, so the old claim is deleted and a new one made. Saving
 * the journal decides it: before that a crash leaves the old volume, and after it the new one. The
 * source stays mounted alone until the old claim is gone, so that nothing can write to it.
 *
 * The journal is the request: {"claim", "retain", "replaces": {"uid", "volume", "moved",
 * "destroy"}}. */
#include "transfer.h"

#define POLICY "spec.persistentVolumeReclaimPolicy"

static json_t *new_claim(const struct transfer *transfer)
{
    return json_at(transfer->journal, "claim");
}

static const char *old_uid(const struct transfer *transfer)
{
    return json_text_at(transfer->journal, "replaces.uid");
}

static const char *old_volume(const struct transfer *transfer)
{
    return json_text_at(transfer->journal, "replaces.volume");
}

/* Of a PersistentVolume, or with no name of the claim. Steals the body, which only a GET lacks. */
static void ask(struct transfer *transfer, uint32_t verb, const char *volume, json_t *body,
                orlop_done_fn *done)
{
    const struct service *service = transfer->service;
    json_auto_t *owned = body;
    AUTO_FREE char *text = json_print(owned);
    const struct orlop_object_request request = {
        .size = sizeof(request),
        .verb = verb,
        .kind = volume ? KIND_VOLUME : KIND_CLAIM,
        .namespace_name = volume ? NULL : object_namespace(new_claim(transfer)),
        .name = volume ? volume : object_name(new_claim(transfer)),
        .json = text};
    if (text || verb == ORLOP_VERB_GET)
        transfer_started(transfer,
                         service->api->object_request(service->client, &request, done, transfer),
                         done);
    else
        transfer_fail(transfer, ORLOP_TRANSIENT, "out of memory");
}

/* For a write after which the step looks again. */
static void on_written(void *data, const struct orlop_reply *reply)
{
    transfer_wait(data, text_or(reply->message, "waiting for the store"));
}

static void tell(const struct transfer *transfer, json_t *claim, uint32_t flags, const char *reason,
                 const char *message)
{
    const struct orlop_event event = {sizeof(event),
                                      flags,
                                      KIND_CLAIM,
                                      object_namespace(claim),
                                      object_name(claim),
                                      object_uid(claim),
                                      reason,
                                      text_or(message, reason)};
    transfer->service->api->event(transfer->service->client, &event);
}

/* Ends the commit, and destroys nothing. Takes the allocated message. */
static void give_up(struct transfer *transfer, json_t *claim, char *message)
{
    static step_fn *const no_steps[] = {NULL};
    if (!message) {
        transfer_wait(transfer, "out of memory");
        return;
    }
    transfer->refusal = message;
    tell(transfer, claim, ORLOP_EVENT_WARNING, "TransferFailed", message);
    transfer_run(transfer, no_steps);
}

/* ---- Before the journal ---- */

static void on_claim_checked(void *data, const struct orlop_reply *reply)
{
    struct transfer *transfer = data;
    json_auto_t *claim = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    if (!claim && reply->status != ORLOP_NOT_FOUND)
        transfer_fail(transfer, ORLOP_FINAL, reply->message);
    else if (!text_equal(object_uid(claim), json_text_at(transfer->body, "replaces.uid")) ||
             object_is_deleting(claim))
        transfer_fail(transfer, ORLOP_IN_USE,
                      "a claim of that name was made or deleted meanwhile, so nothing is changed");
    /* A volume that the journal does not name would not be retained, but go with its claim. */
    else if (object_in_phase(claim, "Bound") &&
             !text_equal(json_text_at(claim, "spec.volumeName"), old_volume(transfer)))
        transfer_fail(transfer, ORLOP_IN_USE,
                      "the claim has a volume that was not seen before, so nothing is changed: "
                      "run the command again");
    else
        transfer_next(transfer);
}

static void check_claim(struct transfer *transfer)
{
    json_decref(transfer->journal);
    transfer->journal = json_incref(transfer->body);
    if (volume_flags(transfer->service, transfer->target) & ORLOP_INFO_GONE)
        transfer_fail(transfer, ORLOP_INVALID, "no volume has been written");
    else
        ask(transfer, ORLOP_VERB_GET, NULL, NULL, on_claim_checked);
}

static void save_journal(struct transfer *transfer)
{
    transfer_work(transfer, folder_save_journal);
}

static void begin_commit(struct transfer *transfer)
{
    transfer->phase = PHASE_COMMITTING;
    transfer_run(transfer, commit_steps);
}

/* The unmount and the detach make the target durable. */
step_fn *const prepare_steps[] = {release_target, check_claim, save_journal, begin_commit, NULL};

/* ---- After it ---- */

static void on_handed_over(void *data, const struct orlop_reply *reply)
{
    struct transfer *transfer = data;
    if (reply->status == ORLOP_NOT_FOUND)
        give_up(transfer, new_claim(transfer),
                text_format("its new volume is gone: %s", reply->message));
    else
        transfer_on_done(transfer, reply);
}

static void hand_over(struct transfer *transfer)
{
    const struct service *service = transfer->service;
    AUTO_FREE char *claim = json_print(new_claim(transfer));
    if (claim)
        transfer_started(transfer,
                         service->api->volume_hand_over(service->client, transfer->target, claim,
                                                        on_handed_over, transfer),
                         on_handed_over);
    else
        transfer_wait(transfer, "out of memory");
}

static json_t *policy_patch(json_t *patch, const char *policy)
{
    json_auto_t *owned = patch;
    return json_put_at(owned, POLICY, json_string(policy)) ? json_incref(owned) : NULL;
}

static void retain_new(struct transfer *transfer)
{
    if (json_true_at(transfer->journal, "retain"))
        ask(transfer, ORLOP_VERB_PATCH, transfer->target, policy_patch(json_object(), "Retain"),
            transfer_on_done);
    else
        transfer_next(transfer);
}

static void retain_old(struct transfer *transfer)
{
    if (old_volume(transfer))
        ask(transfer, ORLOP_VERB_PATCH, old_volume(transfer), policy_patch(json_object(), "Retain"),
            transfer_on_gone);
    else
        transfer_next(transfer);
}

/* What the old claim owns is kept. The new claim has its protection. */
static void remove_old_claim(struct transfer *transfer, json_t *claim)
{
    if (object_is_deleting(claim)) {
        transfer_wait(transfer, "the old claim is still held, as by a pod that names it");
    } else if (object_annotation(claim, ANNOTATION_PROTECT)) {
        ask(transfer, ORLOP_VERB_PATCH, NULL,
            json_pack("{s:{s:s, s:{s:n}}}", "metadata", "resourceVersion", object_version(claim),
                      "annotations", ANNOTATION_PROTECT),
            on_written);
    } else {
        ask(transfer, ORLOP_VERB_DELETE, NULL,
            json_pack("{s:s, s:{s:s}}", "propagationPolicy", "Orphan", "preconditions", "uid",
                      old_uid(transfer)),
            on_written);
    }
}

static void create_claim(struct transfer *transfer)
{
    json_t *claim = json_deep_copy(new_claim(transfer));
    if (!json_put_at(claim, "spec.volumeName", json_string(transfer->target)))
        json_decref(TAKE(claim));
    ask(transfer, ORLOP_VERB_CREATE, NULL, claim, on_written);
}

/* A controller may have made the claim first, as a StatefulSet's does. It too gets the reserved
 * volume, if that is large enough. */
static void on_claim_read(void *data, const struct orlop_reply *reply)
{
    struct transfer *transfer = data;
    json_auto_t *claim = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    const char *volume = json_text_at(claim, "spec.volumeName");
    if (reply->status == ORLOP_NOT_FOUND) {
        create_claim(transfer);
    } else if (!claim) {
        transfer_wait(transfer, text_or(reply->message, "out of memory"));
    } else if (text_equal(object_uid(claim), old_uid(transfer))) {
        remove_old_claim(transfer, claim);
    } else if (!text_empty(volume) && !text_equal(volume, transfer->target)) {
        give_up(transfer, claim,
                text_format("another claim has taken the name. The data is in the PersistentVolume "
                            "%s, which gets the next claim of this name",
                            transfer->target));
    } else if (!object_in_phase(claim, "Bound") ||
               !(volume_flags(transfer->service, transfer->target) & ORLOP_INFO_LABELED)) {
        transfer_wait(transfer, "waiting for the new claim to be bound");
    } else {
        bool moved = json_true_at(transfer->journal, "replaces.moved");
        AUTO_FREE char *message = text_format(
            "%s the volume %s%s%s", moved ? "Moved to" : "Imported into", transfer->target,
            old_volume(transfer) ? ", in place of " : "", text_or(old_volume(transfer), ""));
        tell(transfer, claim, 0, moved ? "Moved" : "Imported", message);
        transfer_next(transfer);
    }
}

static void replace_claim(struct transfer *transfer)
{
    ask(transfer, ORLOP_VERB_GET, NULL, NULL, on_claim_read);
}

/* If somebody has given it to another claim meanwhile, it is theirs. */
static void on_old_volume_read(void *data, const struct orlop_reply *reply)
{
    struct transfer *transfer = data;
    json_auto_t *pv = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    if (!pv && reply->status != ORLOP_NOT_FOUND)
        transfer_wait(transfer, text_or(reply->message, "out of memory"));
    else if (!text_equal(json_text_at(pv, "spec.claimRef.uid"), old_uid(transfer)))
        transfer_next(transfer);
    else if (text_equal(json_text_at(pv, POLICY), "Delete") || object_in_phase(pv, "Bound"))
        transfer_wait(transfer, "the new claim is in place, and the old volume is being deleted");
    else
        ask(transfer, ORLOP_VERB_PATCH, old_volume(transfer),
            policy_patch(object_guarded_patch(pv), "Delete"), on_written);
}

static void destroy_old(struct transfer *transfer)
{
    if (old_volume(transfer) && json_true_at(transfer->journal, "replaces.destroy"))
        ask(transfer, ORLOP_VERB_GET, old_volume(transfer), NULL, on_old_volume_read);
    else
        transfer_next(transfer);
}

step_fn *const commit_steps[] = {hand_over,      retain_new,  retain_old, replace_claim,
                                 release_source, destroy_old, NULL};
