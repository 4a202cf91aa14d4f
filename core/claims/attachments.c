#include "claims/attachments.h"

#include "claims/facts.h"
#include "claims/sharing.h"
#include "node/control.h"

#include <ctype.h>

#define ANNOTATION_NODE_ID "csi.alpha.kubernetes.io/node-id"

struct finalizer {
    char text[sizeof("external-attacher/") + 63];
};

/* The same as external-attacher's, so that either can take over from the other. */
static struct finalizer finalizer_of(const struct claims *claims)
{
    struct finalizer name;
    snprintf(name.text, sizeof(name.text), "external-attacher/%s", claims->runtime->driver_name);
    for (char *at = strchr(name.text, '/') + 1; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    return name;
}

static const char *node_of(json_t *attachment)
{
    return json_text_at(attachment, "spec.nodeName");
}

static const char *pv_name_of(json_t *attachment)
{
    return json_text_at(attachment, "spec.source.persistentVolumeName");
}

static const char *holder_of(json_t *pv)
{
    return object_annotation(pv, ANNOTATION_HOLDER);
}

const char *attachment_of(const struct claims *claims, const char *pv_name, const char *node)
{
    return json_text_of(json_object_get(claims->attachments, text_or(pv_name, "")), node);
}

const char *attachment_here(const struct claims *claims, const char *handle)
{
    const char *name = NULL;
    const char *pv_name = NULL;
    json_t *present = NULL;
    json_object_foreach (json_object_get(claims->names, handle), pv_name, present)
        name = text_or(name, attachment_of(claims, pv_name, claims->runtime->node_name));
    return name;
}

void attachments_wake(struct claims *claims, const char *pv_name)
{
    const char *node = NULL;
    json_t *name = NULL;
    json_object_foreach (json_object_get(claims->attachments, text_or(pv_name, "")), node, name) {
        struct task *task = claims_wake_attachment(claims, json_string_value(name));
        if (task && (task->conflicted || task->was_in_use))
            task->due = 0;
    }
}

/* ---- The leader's work ---- */

/* Shows a failure in the status, where the cluster's own controllers take it from. */
static void fail_task(struct task *task, orlop_status status, const char *message)
{
    json_auto_t *attachment = task_object(task);
    json_auto_t *pv = objects_get(task->claims->objects, KIND_VOLUME, NULL, pv_name_of(attachment));
    bool detaching = object_is_deleting(attachment);
    const char *field = detaching ? "detachError" : "attachError";
    json_auto_t *claim =
        json_pack("{s:s, s:O?}", "kind", KIND_CLAIM, "metadata", json_at(pv, "spec.claimRef"));
    json_t *shown = json_object_get(json_at(attachment, "status"), field);
    if (attachment && status != ORLOP_CANCELLED &&
        !text_equal(json_text_of(shown, "message"), message)) {
        json_auto_t *patch = json_pack(
            "{s:{s:s}, s:{s:b, s:{s:s, s:o}}}", "metadata", "uid", object_uid(attachment), "status",
            "attached", json_true_at(attachment, "status.attached"), field, "time",
            timestamp_format(clock_wall()).text, "message", json_from_text(message));
        const struct store_request request = {.verb = ORLOP_VERB_PATCH,
                                              .flags = ORLOP_OBJECT_STATUS,
                                              .kind = KIND_ATTACHMENT,
                                              .name = task->name,
                                              .body = patch};
        struct error ignored;
        objects_request(task->claims->objects, &request, NULL, NULL, &ignored);
    }
    if (pv && status != ORLOP_CANCELLED)
        recorder_note(task->claims->recorder, object_name(claim) ? claim : pv, ORLOP_EVENT_WARNING,
                      detaching ? "DetachFailed" : "AttachFailed", "%s", message);
    task_finish(task, status, message);
}

static void control(struct task *task, json_t *pv, const struct control_request *request,
                    ruling_fn *done)
{
    CLEANUP(record_clear) struct record record = {0};
    struct error error;
    task->busy = true;
    task->waiting = true;
    if (pv_record(task->claims, pv, &record, &error) == ORLOP_OK)
        control_run(task->claims->node, &record, request, done, task);
    else
        done(task, &(struct ruling){ORLOP_FINAL, error.text});
}

static void set_holder(struct task *task, json_t *pv, const char *node)
{
    struct finalizer finalizer = finalizer_of(task->claims);
    json_t *patch = node && !object_has_finalizer(pv, finalizer.text)
                        ? object_finalizer_patch(pv, finalizer.text, true)
                        : json_object();
    if (!json_put_at(patch, "metadata.annotations", json_pack("{s:s?}", ANNOTATION_HOLDER, node)))
        json_decref(TAKE(patch));
    task_patch(task, pv, 0, patch, NULL);
}

static void on_published(void *data, const struct ruling *ruling)
{
    struct task *task = data;
    json_auto_t *attachment = task_object(task);
    if (ruling->status != ORLOP_OK)
        fail_task(task, ruling->status, ruling->message);
    else if (!text_equal(object_uid(attachment), task->uid) || object_is_deleting(attachment))
        task_finish(task, ORLOP_OK, "");
    else
        task_patch(task, attachment, ORLOP_OBJECT_STATUS,
                   json_pack("{s:{s:b, s:O, s:n}}", "status", "attached", true,
                             "attachmentMetadata", ruling->values, "attachError"),
                   NULL);
}

/* Whether attachments_tend_volume() is at work, whose fence would undo a publication. */
static bool is_taking_back(const struct claims *claims, json_t *pv)
{
    const struct task *task =
        map_get(&claims->volume_tasks, object_key(NULL, object_name(pv)).text);
    return task && task->busy && task->taking_back;
}

static void attach(struct task *task, json_t *attachment, json_t *pv)
{
    struct claims *claims = task->claims;
    struct finalizer finalizer = finalizer_of(claims);
    const char *node = node_of(attachment);
    const char *holder = holder_of(pv);
    uint32_t access = pv_access(claims, pv);
    bool attached = json_true_at(attachment, "status.attached");
    struct error why;
    if (!attached && (object_is_deleting(pv) || pv_claim_is_gone(pv))) {
        fail_task(task, ORLOP_FINAL, "the volume is being deleted, or has no claim");
    } else if (!object_has_finalizer(attachment, finalizer.text)) {
        json_t *patch = object_finalizer_patch(attachment, finalizer.text, true);
        json_put_at(patch, "metadata.annotations", json_pack("{s:s}", ANNOTATION_NODE_ID, node));
        task_patch(task, attachment, 0, patch, NULL);
    } else if (!holder) {
        /* The write is guarded, so even two leaders cannot give it to two nodes. */
        set_holder(task, pv, node);
    } else if (!attached && !text_equal(holder, node) && !(access & ORLOP_ACCESS_SHARED)) {
        error_set(&why, "the volume allows one node, and %s has it", holder);
        fail_task(task, ORLOP_IN_USE, why.text);
    } else if (!attached && text_equal(holder, node) && is_taking_back(claims, pv)) {
        task_finish(task, ORLOP_CONFLICT, "");
        task->waiting = true;
    } else if (!attached) {
        control(task, pv, &(struct control_request){ORLOP_CONTROL_PUBLISH, node, access},
                on_published);
    }
}

static void on_unpublished(void *data, const struct ruling *ruling)
{
    struct task *task = data;
    task->destroyed = ruling->status == ORLOP_OK;
    if (task->destroyed)
        task_finish(task, ORLOP_OK, "");
    else
        fail_task(task, ruling->status, ruling->message);
}

static void on_fenced(void *data, const struct ruling *ruling)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    json_auto_t *attachment = task_object(task);
    json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, pv_name_of(attachment));
    const char *node = node_of(attachment);
    struct error why;
    if (ruling->status == ORLOP_OK && pv)
        recorder_note(claims->recorder, pv, ORLOP_EVENT_WARNING, "NodeFenced",
                      "The node %s had not released the volume, and was cut off from it", node);
    if (ruling->status != ORLOP_UNSUPPORTED || !pv) {
        on_unpublished(task, ruling);
    } else if (pv_access(claims, pv) & ORLOP_ACCESS_SHARED) {
        /* It was never the only one that may write. */
        control(task, pv, &(struct control_request){ORLOP_CONTROL_UNPUBLISH, node}, on_unpublished);
    } else {
        error_set(&why,
                  "the node %s has not released the volume, and %s. Make sure that the node is "
                  "powered off, then run: kubectl annotate volumeattachment %s " ANNOTATION_IN_USE
                  "-",
                  node, ruling->message, task->name);
        fail_task(task, ORLOP_IN_USE, why.text);
    }
}

static void detach(struct task *task, json_t *attachment, json_t *pv)
{
    const char *node = node_of(attachment);
    if (!task->destroyed && object_annotation(attachment, ANNOTATION_IN_USE))
        control(task, pv, &(struct control_request){ORLOP_CONTROL_FENCE, node}, on_fenced);
    else if (!task->destroyed)
        control(task, pv, &(struct control_request){ORLOP_CONTROL_UNPUBLISH, node}, on_unpublished);
    else if (text_equal(holder_of(pv), node))
        set_holder(task, pv, NULL);
    else
        task_set_finalizer(task, attachment, finalizer_of(task->claims).text, false);
}

static void on_volume_read(void *data, const struct reply *reply)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    json_auto_t *attachment = task_object(task);
    struct finalizer finalizer = finalizer_of(claims);
    if (reply->status == ORLOP_NOT_FOUND && object_is_deleting(attachment) &&
        object_has_finalizer(attachment, finalizer.text) && leads_any(claims, lead_is_active)) {
        task_set_finalizer(task, attachment, finalizer.text, false);
    } else if (reply->status == ORLOP_OK && !pv_is_here(claims, reply->body)) {
        task->is_anothers = true;
        task_finish(task, ORLOP_OK, "");
    } else {
        task_finish_sent(task, reply);
    }
}

void attachment_sync(struct task *task, json_t *attachment)
{
    struct claims *claims = task->claims;
    json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, pv_name_of(attachment));
    bool leaving = object_is_deleting(attachment);
    if (task_is_held(task))
        return;
    if (!pv) {
        if (!task->is_anothers)
            task_get(task, KIND_VOLUME, NULL, pv_name_of(attachment), on_volume_read);
        task->is_anothers = false;
    } else if (!pv_is_led_here(claims, pv)) {
        return;
    } else if (!pv_lead(claims, pv)) {
        /* A volume of this node's own, under a driver that requires attachments for others. */
        if (!leaving && !json_true_at(attachment, "status.attached") &&
            text_equal(node_of(attachment), claims->runtime->node_name))
            task_patch(task, attachment, ORLOP_OBJECT_STATUS,
                       json_pack("{s:{s:b}}", "status", "attached", true), NULL);
    } else if (!leaving) {
        attach(task, attachment, pv);
    } else if (object_has_finalizer(attachment, finalizer_of(claims).text)) {
        detach(task, attachment, pv);
    }
}

/* ---- The PersistentVolume's side ---- */

static void on_holder_fenced(void *data, const struct ruling *ruling)
{
    struct task *task = data;
    json_auto_t *pv = task_object(task);
    struct error why;
    bool harmless = ruling->status == ORLOP_UNSUPPORTED && pv &&
                    (pv_access(task->claims, pv) & ORLOP_ACCESS_SHARED);
    if ((ruling->status == ORLOP_OK || harmless) &&
        text_equal(object_version(pv), task->confirmed_version)) {
        set_holder(task, pv, NULL);
        return;
    }
    error_set(&why,
              "the node %s may still write to the volume, and %s. Make sure that it does not, then "
              "run: kubectl annotate pv %s " ANNOTATION_HOLDER "-",
              text_or(holder_of(pv), "that had it"), ruling->message, task->name);
    task_finish_warning(task, ruling->status == ORLOP_OK ? ORLOP_CONFLICT : ruling->status,
                        "DetachFailed", why.text);
}

/* The watches of two kinds keep no order between them, so the cluster is asked. */
static void on_attachments_listed(void *data, const struct reply *reply)
{
    struct task *task = data;
    json_auto_t *pv = task_object(task);
    json_t *items = json_at(reply->body, "items");
    bool stands = reply->status == ORLOP_OK && holder_of(pv) &&
                  text_equal(object_version(pv), task->confirmed_version);
    for (size_t i = 0; stands && i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        stands =
            !text_equal(pv_name_of(item), task->name) || !text_equal(node_of(item), holder_of(pv));
    }
    if (stands)
        control(task, pv, &(struct control_request){ORLOP_CONTROL_FENCE, holder_of(pv)},
                on_holder_fenced);
    else
        task_finish_sent(task, reply);
}

bool attachments_tend_volume(struct task *task, json_t *pv)
{
    struct claims *claims = task->claims;
    struct finalizer finalizer = finalizer_of(claims);
    bool attached = json_object_get(claims->attachments, task->name);
    /* Somebody has removed the VolumeAttachment's finalizer by hand. */
    task->taking_back = holder_of(pv) && !attachment_of(claims, task->name, holder_of(pv));
    if (task->taking_back) {
        text_replace(&task->confirmed_version, object_version(pv));
        task_request(task,
                     &(struct store_request){.verb = ORLOP_VERB_LIST, .kind = KIND_ATTACHMENT},
                     on_attachments_listed);
        return true;
    }
    if (!attached && object_is_deleting(pv) && object_has_finalizer(pv, finalizer.text)) {
        task_set_finalizer(task, pv, finalizer.text, false);
        return true;
    }
    return attached && pv_claim_is_gone(pv);
}

/* ---- Following them ---- */

static bool passes(void *data, json_t *attachment)
{
    const struct claims *claims = data;
    return text_equal(json_text_at(attachment, "spec.attacher"), claims->runtime->driver_name) &&
           pv_name_of(attachment) &&
           (text_equal(node_of(attachment), claims->runtime->node_name) ||
            leads_any(claims, lead_is_held));
}

static void index_attachment(struct claims *claims, json_t *attachment, bool gone)
{
    const char *pv_name = pv_name_of(attachment);
    if (!json_object_get(claims->attachments, pv_name))
        json_object_set_new(claims->attachments, pv_name, json_object());
    json_t *nodes = json_object_get(claims->attachments, pv_name);
    if (gone)
        json_object_del(nodes, node_of(attachment));
    else
        json_object_set_new(nodes, node_of(attachment), json_string(object_name(attachment)));
    if (json_object_size(nodes) == 0)
        json_object_del(claims->attachments, pv_name);
}

static void on_attachment(void *data, const struct change *change)
{
    struct claims *claims = data;
    json_auto_t *attachment = json_parse(change->text);
    const char *pv_name = pv_name_of(attachment);
    bool gone = change->type == ORLOP_OBJECT_GONE;
    if (change->type == ORLOP_OBJECT_SYNCED)
        timer_set(claims->resync, 0);
    if (!pv_name)
        return;
    index_attachment(claims, attachment, gone);
    struct volume *volume = node_volume(claims->node, json_text_of(claims->handles, pv_name));
    if (volume && gone)
        node_revoke(volume, object_uid(attachment));
    else if (volume && text_equal(node_of(attachment), claims->runtime->node_name) &&
             volume->mounting.message && json_true_at(attachment, "status.attached") &&
             !object_annotation(attachment, ANNOTATION_IN_USE) && volume_is_wanted(volume))
        node_retry(volume);
    if (!claims_synced(claims))
        return;
    struct task *task = claims_wake_attachment(claims, change->name);
    /* Its failure was that of attaching, or of a node that has released it since. */
    if (task &&
        (task->conflicted || task->deleting != object_is_deleting(attachment) ||
         (task->was_in_use && task->deleting && !object_annotation(attachment, ANNOTATION_IN_USE))))
        task->due = 0;
    if (task)
        task->deleting = object_is_deleting(attachment);
    if (gone) {
        attachments_wake(claims, pv_name);
        claims_wake_volume(claims, pv_name);
        sharing_refilter(claims, pv_name);
    }
}

orlop_status attachments_open(struct claims *claims, struct error *error)
{
    objects_filter(claims->objects, KIND_ATTACHMENT, passes, claims);
    return objects_watch(claims->objects, KIND_ATTACHMENT, on_attachment, claims, NULL, error);
}
