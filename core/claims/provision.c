/* Making a volume, and then its PersistentVolume, for a claim that waits for one. */
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/modify.h"
#include "claims/sharing.h"
#include "claims/sources.h"
#include "claims/unsupported.h"
#include "node/query.h"
#include "node/secrets.h"
#include "support/kube/quantity.h"

#define FAILED "ProvisioningFailed"
/* A node that cannot take a claim waits this many tries for another one before it warns. */
#define QUIET_REFUSALS 2
#define LONGEST_LABEL_CHECK (30 * ORLOP_SECOND)

static json_t *class_of(const struct claims *claims, json_t *claim)
{
    return objects_get(claims->objects, KIND_CLASS, NULL, object_class(claim));
}

/* The claim, if it still is the one that the task began with and still waits. */
static json_t *waiting_claim(const struct task *task)
{
    json_auto_t *claim = task_object(task);
    bool waits =
        text_equal(object_uid(claim), task->uid) && claim_awaits_provisioning(task->claims, claim);
    return waits ? json_incref(claim) : NULL;
}

static void select_node(struct task *task, json_t *claim, const char *node, objects_done_fn *done)
{
    task_patch(
        task, claim, 0,
        json_pack("{s:{s:{s:s?}}}", "metadata", "annotations", ANNOTATION_SELECTED_NODE, node),
        done);
}

static void on_pv_created(void *data, const struct reply *reply)
{
    struct task *task = data;
    json_auto_t *claim = task_object(task);
    struct recorder *recorder = task->claims->recorder;
    const struct volume *volume = node_volume(task->claims->node, pv_handle(reply->body));
    if (reply->status == ORLOP_OK && claim && volume) {
        recorder_note_end(recorder, claim, 0, FAILED, "ProvisioningSucceeded",
                          "Successfully provisioned volume %s, of %s in the pool %s",
                          volume->record.id, quantity_approximate(volume->record.bytes).text,
                          volume->record.pool);
        json_auto_t *class = class_of(task->claims, claim);
        unsupported_warn_of_class(task->claims, claim, class);
        if (volume->warning)
            recorder_note(recorder, claim, ORLOP_EVENT_WARNING, "PoorGeometry", "%s",
                          volume->warning);
        if (volume->record.unenforced)
            recorder_note(recorder, claim, ORLOP_EVENT_WARNING, "SizeNotEnforced",
                          "The pool %s cannot enforce this size, so a writer can exceed it",
                          volume->record.pool);
    }
    /* Treat success as a conflict, so that the task waits for the watch to bring the new object. */
    bool made = reply->status == ORLOP_OK || reply->status == ORLOP_EXISTS;
    task_finish_warning(task, made ? ORLOP_CONFLICT : reply->status, FAILED, reply->message);
}

/* A hand-back counts as a failure, so that this node does not volunteer again at once. */
static void on_handed_back(void *data, const struct reply *reply)
{
    if (reply->status == ORLOP_OK)
        task_finish(data, ORLOP_NO_SPACE, "this node cannot make it");
    else
        task_finish_request(data, reply);
}

static void hand_back(struct task *task, json_t *claim, const char *why)
{
    recorder_note(task->claims->recorder, claim, ORLOP_EVENT_WARNING, FAILED,
                  "%s; the node %s hands the claim back", why, task->claims->runtime->node_name);
    select_node(task, claim, NULL, on_handed_back);
}

static void on_volume_ready(void *data, orlop_status status, const char *message,
                            const struct volume *volume)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    json_auto_t *claim = waiting_claim(task);
    json_auto_t *class = class_of(claims, claim);
    if (status == ORLOP_NO_SPACE && claims->shared && claim && !claim_has_origin(claims, claim) &&
        !claim_lead(claims, claim)) {
        hand_back(task, claim, message);
    } else if (status != ORLOP_OK || !class) {
        task_finish_warning(task, status, FAILED, message);
    } else {
        json_auto_t *pv = pv_build_for(claims, claim, class, &volume->record);
        if (json_at(claim, ATTRIBUTES_CLASS))
            json_put_at(pv, ATTRIBUTES_CLASS, json_incref(json_at(claim, ATTRIBUTES_CLASS)));
        /* The cluster releases it at once, and nobody has used it. */
        if (!claim_wants_volume(claim))
            json_put_at(pv, "spec.persistentVolumeReclaimPolicy", json_string("Delete"));
        task_request(
            task,
            &(struct store_request){.verb = ORLOP_VERB_CREATE, .kind = KIND_VOLUME, .body = pv},
            on_pv_created);
    }
    if (!claim && volume)
        claims_wake_volume(claims, volume->record.id);
}

static void on_volume_filled(void *data, orlop_status status, const char *message,
                             const struct volume *volume)
{
    json_auto_t *claim = waiting_claim(data);
    const char *attributes = json_text_at(claim, ATTRIBUTES_CLASS);
    if (status == ORLOP_OK && !text_empty(attributes) && claim_wants_volume(claim))
        modify_new_volume(data, attributes, volume, on_volume_ready);
    else
        on_volume_ready(data, status, message, volume);
}

static void on_volume_created(void *data, orlop_status status, const char *message,
                              const struct volume *volume)
{
    json_auto_t *claim = waiting_claim(data);
    struct task *task = data;
    if (status == ORLOP_OK && source_is_due(claim, volume) && claim_wants_volume(claim) &&
        !claim_has_origin(task->claims, claim))
        source_fill(data, claim, volume->record.id, on_volume_filled);
    else
        on_volume_filled(data, status, message, volume);
}

static char *volume_name_for(json_t *claim)
{
    return text_format(VOLUME_NAME_PREFIX "%s", object_uid(claim));
}

static void create_volume(struct task *task, json_t *claim, json_t *class)
{
    struct claims *claims = task->claims;
    AUTO_FREE char *name = volume_name_for(claim);
    struct record draft = {.form = wants_block(claim) ? FORM_BLOCK : FORM_FILESYSTEM,
                           .id = name,
                           .handle = name,
                           .pool = name};
    json_auto_t *pv = name ? pv_build_for(claims, claim, class, &draft) : NULL;
    AUTO_FREE char *label = pv ? label_first(claims, claim, class, pv) : NULL;
    struct volume_request request = claim_request(task->claims, claim, class);
    request.id = name;
    request.label = label;
    request.origin = (struct orlop_origin){sizeof(request.origin), task->lookup.flags,
                                           task->lookup.snapshot, task->lookup.volume};
    if (task->failures == 0)
        recorder_note(claims->recorder, claim, 0, "Provisioning", "Provisioning %s on the node %s",
                      quantity_approximate(request.bytes).text, claims->runtime->node_name);
    struct error error;
    json_auto_t *secret_names = NULL;
    orlop_status status = label ? claim_secret_names(claims, claim, &request, &secret_names, &error)
                                : fail_memory(&error);
    request.secret_names = secret_names;
    if (status == ORLOP_OK)
        status = node_create(claims->node, &request, on_volume_created, task, &error);
    task_started(task, status, &error, on_volume_created);
}

static bool is_unplaced(const struct claims *claims, json_t *claim)
{
    return claims->shared && text_empty(object_annotation(claim, ANNOTATION_SELECTED_NODE));
}

/* A volume that the whole cluster reaches needs no node. */
static bool needs_placing(const struct claims *claims, json_t *claim)
{
    const struct lead *lead = claim_lead(claims, claim);
    return is_unplaced(claims, claim) && (!lead || lead->pool->reach.topology);
}

static void on_preflight(void *data, const struct answer *answer)
{
    struct task *task = data;
    json_auto_t *claim = waiting_claim(task);
    if (answer->status == ORLOP_OK && claim_lead(task->claims, claim) &&
        !needs_placing(task->claims, claim))
        task_set_finalizer(task, claim, FINALIZER_PROVISIONING, true);
    else if (answer->status == ORLOP_OK && claim)
        select_node(task, claim, task->claims->runtime->node_name, NULL);
    else
        task_finish_warning(task, claim ? answer->status : ORLOP_OK, FAILED, answer->message);
}

/* Checks that the volume could be made, and only then commits to it. Where no scheduler picks a
 * node, the agents with room race to select their own. */
static void volunteer(struct task *task, json_t *claim, json_t *class)
{
    const struct volume_request request = claim_request(task->claims, claim, class);
    struct error error;
    task->busy = true;
    task->waiting = true;
    orlop_status status = query_preflight(task->claims->node, &request, on_preflight, task, &error);
    if (status != ORLOP_OK)
        task_finish_warning(task, status, FAILED, error.text);
}

/* Whether the claim names another node than this one. Only a claim with an origin gets this far. */
static bool is_misplaced(const struct claims *claims, json_t *claim)
{
    const char *node = object_annotation(claim, ANNOTATION_SELECTED_NODE);
    return claims->shared && !text_empty(node) && !text_equal(node, claims->runtime->node_name) &&
           !claim_lead(claims, claim);
}

static void on_secret_found(void *data, const struct ruling *ruling)
{
    struct task *task = data;
    json_auto_t *claim = waiting_claim(task);
    json_auto_t *class = class_of(task->claims, claim);
    if (ruling->status == ORLOP_OK && class)
        volunteer(task, claim, class);
    else
        task_finish_warning(task, class ? ORLOP_TRANSIENT : ORLOP_OK, FAILED, ruling->message);
}

/* A claim that cannot get its volume gets no finalizer, which would hold up its deletion. */
static void begin_shared(struct task *task, json_t *claim, json_t *class)
{
    struct claims *claims = task->claims;
    AUTO_FREE char *name = volume_name_for(claim);
    struct volume_request request = claim_request(claims, claim, class);
    json_auto_t *secret_names = NULL;
    struct error error;
    request.id = name;
    task->busy = true;
    task->waiting = true;
    orlop_status status = claim_secret_names(claims, claim, &request, &secret_names, &error);
    const char *secret = json_text_of(secret_names, SECRET_PROVISIONER);
    if (status != ORLOP_OK)
        task_finish_warning(task, status, FAILED, error.text);
    else if (secret)
        secret_read(claims->node, secret, on_secret_found, task);
    else
        volunteer(task, claim, class);
}

static void take(struct task *task, json_t *claim, json_t *class)
{
    struct claims *claims = task->claims;
    if (is_misplaced(claims, claim)) {
        recorder_note(claims->recorder, claim, 0, "FollowingSource",
                      "Its dataSource is on the node %s, so its volume is made there, not on %s. A "
                      "pod that cannot run on that node stays Pending",
                      claims->runtime->node_name,
                      object_annotation(claim, ANNOTATION_SELECTED_NODE));
        select_node(task, claim, claims->runtime->node_name, NULL);
    } else if (claim_lead(claims, claim)) {
        if (object_has_finalizer(claim, FINALIZER_PROVISIONING))
            create_volume(task, claim, class);
        else
            begin_shared(task, claim, class);
    } else if (is_unplaced(claims, claim)) {
        volunteer(task, claim, class);
    } else {
        create_volume(task, claim, class);
    }
}

static void on_node_read(void *data, const struct reply *reply)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    json_auto_t *claim = waiting_claim(task);
    json_auto_t *class = class_of(claims, claim);
    struct error why;
    if (!claim || unsupported_refuse(claims, claim, class, &why) != ORLOP_OK) {
        task_finish(task, ORLOP_OK, "");
        return;
    }
    error_set(&why, "the labels of the node %s match no allowedTopologies of the class %s",
              claims->runtime->node_name, object_name(class));
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        task_finish_warning(task, reply->status, FAILED, reply->message);
    } else if (class_allows_node(claims, class, reply->status == ORLOP_OK ? reply->body : NULL)) {
        take(task, claim, class);
    } else if (claim_has_origin(claims, claim)) {
        error_set(&why, "%s, but its dataSource is there: use another class", why.text);
        task_finish_warning(task, ORLOP_FINAL, FAILED, why.text);
    } else if (!is_unplaced(claims, claim)) {
        hand_back(task, claim, why.text);
    } else {
        if (task->failures == QUIET_REFUSALS)
            recorder_note(claims->recorder, claim, ORLOP_EVENT_WARNING, FAILED, "%s", why.text);
        task_finish(task, ORLOP_FINAL, why.text);
        task->due = MIN(task->due, clock_monotonic() + LONGEST_LABEL_CHECK);
    }
}

/* Each site has a leader of its own, and the selected node says whose claim it is. */
static void on_selected_node_read(void *data, const struct reply *reply)
{
    struct task *task = data;
    json_auto_t *claim = waiting_claim(task);
    json_auto_t *class = class_of(task->claims, claim);
    const struct lead *lead = claim_lead(task->claims, claim);
    if (!lead)
        task_finish(task, ORLOP_OK, "");
    else if (reply->status != ORLOP_OK)
        task_finish_warning(task, ORLOP_FINAL, FAILED, reply->message);
    else if (lead_reaches(lead, reply->body))
        take(task, claim, class);
    else
        task_finish(task, ORLOP_FINAL, "its selected node is at another site than this agent");
}

static void place(struct task *task, json_t *claim, json_t *class)
{
    const struct lead *lead = claim_lead(task->claims, claim);
    const char *selected = object_annotation(claim, ANNOTATION_SELECTED_NODE);
    bool anywhere = lead && !lead->pool->reach.topology;
    /* Read the Node afresh: its labels may have changed, and a user can select any node. */
    if (lead && !anywhere && !text_empty(selected) &&
        !text_equal(selected, task->claims->runtime->node_name))
        task_get(task, KIND_NODE, NULL, selected, on_selected_node_read);
    else if (task->claims->shared && !anywhere &&
             json_array_size(json_at(class, "allowedTopologies")) > 0)
        task_get(task, KIND_NODE, NULL, task->claims->runtime->node_name, on_node_read);
    else
        take(task, claim, class);
}

/* Every node considers a claim that has an origin, but only the selected one warns. */
static void refuse(struct task *task, json_t *claim, orlop_status status, const char *message)
{
    if (is_misplaced(task->claims, claim))
        task_finish(task, status, message);
    else
        task_finish_warning(task, status, FAILED, message);
}

/* The source's node selects itself. If it does not, the claim would wait without a word. */
static void leave_to_source(struct task *task, json_t *claim)
{
    static const char problem[] = "its dataSource is on another node, which makes its volume";
    struct claims *claims = task->claims;
    if (task->failures >= QUIET_REFUSALS && text_equal(task->problem, problem) &&
        !is_misplaced(claims, claim))
        recorder_note(claims->recorder, claim, ORLOP_EVENT_WARNING, FAILED,
                      "Its dataSource is on another node, whose agent has not taken the claim: see "
                      "that it runs");
    task_finish(task, ORLOP_FINAL, problem);
}

static void on_looked_up(struct task *task, orlop_status status, const char *message)
{
    json_auto_t *claim = waiting_claim(task);
    json_auto_t *class = class_of(task->claims, claim);
    if (!claim || !class)
        task_finish(task, ORLOP_OK, "");
    else if (status != ORLOP_OK)
        refuse(task, claim, status, message);
    else if (!task->lookup.snapshot && !task->lookup.volume)
        leave_to_source(task, claim);
    else
        place(task, claim, class);
}

/* A copy that was begun goes on by its record, since its source may have been deleted meanwhile. */
static void find_origin(struct task *task, json_t *claim, const struct volume *begun)
{
    struct source_lookup *lookup = &task->lookup;
    if (!begun || !record_is_copy(&begun->record))
        source_look_up(task, claim, on_looked_up);
    else if (text_replace(&lookup->snapshot, begun->record.source_snapshot) &&
             text_replace(&lookup->volume, begun->record.source_volume))
        on_looked_up(task, ORLOP_OK, "");
    else
        task_finish(task, ORLOP_TRANSIENT, "out of memory");
    task->waiting = true;
}

/* Whether FINALIZER_PROVISIONING has done its work: the volume has a PersistentVolume, or is not
 * wanted and cannot be made. */
static bool is_settled(const struct task *task, json_t *claim, const char *name)
{
    bool refused = resize_failure_is_infeasible(task->failure) || task->failure == ORLOP_FORBIDDEN;
    return objects_text(task->claims->objects, KIND_VOLUME, NULL, name) ||
           (refused && !claim_wants_volume(claim));
}

void claim_provision(struct task *task, json_t *claim)
{
    struct claims *claims = task->claims;
    AUTO_FREE char *name = volume_name_for(claim);
    json_auto_t *class = class_of(claims, claim);
    bool scheduler_places =
        text_equal(json_text_at(class, "volumeBindingMode"), "WaitForFirstConsumer");
    if (name && object_has_finalizer(claim, FINALIZER_PROVISIONING) &&
        is_settled(task, claim, name)) {
        if (task_turns_to(task, FINALIZER_PROVISIONING) || !task_is_held(task))
            task_set_finalizer(task, claim, FINALIZER_PROVISIONING, false);
        return;
    }
    if (!name || objects_text(claims->objects, KIND_VOLUME, NULL, name) ||
        (is_unplaced(claims, claim) && scheduler_places) || task_is_held(task))
        return;

    task_turns_to(task, name);
    struct error error;
    orlop_status status = unsupported_refuse(claims, claim, class, &error);
    if (status != ORLOP_OK) {
        task->waiting = true;
        refuse(task, claim, status, error.text);
    } else if (claim_has_origin(claims, claim)) {
        find_origin(task, claim, node_volume(claims->node, name));
    } else {
        place(task, claim, class);
    }
}
