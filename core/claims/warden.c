#include "claims/warden.h"

#include "claims/attachments.h"
#include "claims/facts.h"
#include "claims/sharing.h"

#define MOST_CONFLICTS 5

/* One question of the node's, until it is answered. */
struct question {
    struct claims *claims;
    ruling_fn *done;
    void *data;
    bool entering;
    unsigned conflicts;
    /* Of the volume, or of the Secret. */
    char name[];
};

static struct claims *claims_of(struct warden *warden)
{
    return CONTAINER_OF(warden, struct claims, warden);
}

static struct question *question_new(struct warden *warden, const char *name, ruling_fn *done,
                                     void *data)
{
    struct question *question = malloc(sizeof(*question) + strlen(name) + 1);
    if (!question) {
        done(data, &(struct ruling){ORLOP_TRANSIENT, "out of memory"});
        return NULL;
    }
    *question = (struct question){claims_of(warden), done, data};
    stpcpy(question->name, name);
    return question;
}

static void answer(struct question *question, const struct ruling *ruling)
{
    question->done(question->data, ruling);
    free(question);
}

static void ask_cluster(struct question *question, const struct store_request *request,
                        objects_done_fn *done)
{
    struct error error;
    orlop_status status =
        objects_request(question->claims->objects, request, done, question, &error);
    if (status != ORLOP_OK)
        answer(question, &(struct ruling){ORLOP_TRANSIENT, error.text});
}

/* ---- Entering and leaving ---- */

static void answer_unattached(struct question *question)
{
    const struct claims *claims = question->claims;
    json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL,
                                  pv_named_by_handle(claims, question->name, NULL));
    const char *holder = object_annotation(pv, ANNOTATION_HOLDER);
    struct error why;
    error_set(
        &why,
        "no VolumeAttachment gives the volume to the node %s, and %s has it. If a pod here is "
        "to use it, see that the CSIDriver %s has attachRequired: true",
        claims->runtime->node_name, text_or(holder, "no other"), claims->runtime->driver_name);
    answer(question, &(struct ruling){question->entering ? ORLOP_FORBIDDEN : ORLOP_OK, why.text});
}

static void read_attachment(struct question *question);

/* The reply to reading it, and then to changing its mark. */
static void on_attachment(void *data, const struct reply *reply)
{
    struct question *question = data;
    json_t *attachment = reply->body;
    if (reply->status == ORLOP_CONFLICT && ++question->conflicts < MOST_CONFLICTS) {
        read_attachment(question);
    } else if (reply->status == ORLOP_NOT_FOUND) {
        answer_unattached(question);
    } else if (reply->status != ORLOP_OK) {
        answer(question, &(struct ruling){ORLOP_TRANSIENT, reply->message});
    } else if (question->entering &&
               (object_is_deleting(attachment) || !json_true_at(attachment, "status.attached"))) {
        const char *cause = json_text_at(attachment, "status.attachError.message");
        answer(question,
               &(struct ruling){ORLOP_TRANSIENT,
                                object_is_deleting(attachment)
                                    ? "the volume is being detached from this node"
                                    : text_or(cause, "the volume is not attached here yet")});
    } else if (question->entering == (object_annotation(attachment, ANNOTATION_IN_USE) != NULL)) {
        answer(question, &(struct ruling){ORLOP_OK, "", object_uid(attachment),
                                          json_at(attachment, "status.attachmentMetadata")});
    } else {
        /* Guarded, so that no mark comes after the leader has seen it deleted without one. */
        json_auto_t *patch = json_pack("{s:{s:s, s:{s:s?}}}", "metadata", "resourceVersion",
                                       object_version(attachment), "annotations", ANNOTATION_IN_USE,
                                       question->entering ? "true" : NULL);
        const struct store_request request = {.verb = ORLOP_VERB_PATCH,
                                              .kind = KIND_ATTACHMENT,
                                              .name = object_name(attachment),
                                              .body = patch};
        ask_cluster(question, &request, on_attachment);
    }
}

/* From the cluster itself: the cache may be from before this agent was paused. */
static void read_attachment(struct question *question)
{
    const struct claims *claims = question->claims;
    const char *name = attachment_here(claims, question->name);
    const struct store_request request = {
        .verb = ORLOP_VERB_GET, .kind = KIND_ATTACHMENT, .name = name};
    if (!claims_synced(claims) || !objects_synced(claims->objects, KIND_ATTACHMENT))
        answer(question,
               &(struct ruling){ORLOP_TRANSIENT,
                                "the cluster has yet to say which node has this shared volume"});
    else if (name)
        ask_cluster(question, &request, on_attachment);
    else
        answer_unattached(question);
}

static void enter(struct warden *warden, const char *volume, ruling_fn *done, void *data)
{
    struct question *question = question_new(warden, volume, done, data);
    if (question) {
        question->entering = true;
        read_attachment(question);
    }
}

static void leave(struct warden *warden, const char *volume, ruling_fn *done, void *data)
{
    struct question *question = question_new(warden, volume, done, data);
    if (question)
        read_attachment(question);
}

/* ---- Secrets ---- */

static void on_secret(void *data, const struct reply *reply)
{
    struct question *question = data;
    json_auto_t *values = json_object();
    struct error why = {""};
    orlop_status status = reply->status;
    if (status != ORLOP_OK)
        error_set(&why, "cannot read the Secret %s: %s%s", question->name, reply->message,
                  status == ORLOP_FORBIDDEN   ? "; see etc/kubernetes/secrets.yaml"
                  : status == ORLOP_NOT_FOUND ? "; create it"
                                              : "");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (status == ORLOP_OK ? json_at(reply->body, "data") : NULL, key, value) {
        AUTO_FREE char *text = strdup(text_or(json_string_value(value), ""));
        size_t length = text ? strcspn(text, "=") * 3 / 4 : 0;
        if (!text || !text_decode_base64(text) || strlen(text) != length ||
            json_object_set_new(values, key, json_string(text)))
            status = fail(&why, ORLOP_FINAL, "the key %s of the Secret %s is not UTF-8 text", key,
                          question->name);
    }
    answer(question, &(struct ruling){status, why.text, .values = status ? NULL : values});
}

static void read_secret(struct warden *warden, const char *name, ruling_fn *done, void *data)
{
    char namespace_name[64];
    size_t length = strcspn(name, "/");
    snprintf(namespace_name, sizeof(namespace_name), "%.*s", (int)length, name);
    const struct store_request request = {.verb = ORLOP_VERB_GET,
                                          .kind = KIND_SECRET,
                                          .namespace_name = namespace_name,
                                          .name = name + length + (name[length] == '/')};
    struct question *question = question_new(warden, name, done, data);
    if (question)
        ask_cluster(question, &request, on_secret);
}

static bool leads(struct warden *warden, const char *pool)
{
    return lead_is_active(map_get(&claims_of(warden)->leads, pool));
}

void warden_open(struct claims *claims)
{
    claims->warden = (struct warden){leads, enter, leave, read_secret};
    claims->node->warden = &claims->warden;
}
