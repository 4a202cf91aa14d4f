/* Saying in plain words what a claim or a volume is waiting for. */
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/resize_status.h"
#include "claims/sharing.h"
#include "support/kube/quantity.h"

struct progress {
    const char *state;
    bool failed;
    struct error message;
};

/* Returns true, so that a rule can end with it. */
static ORLOP_PRINTF(4, 5) bool say(struct progress *progress, const char *state,
                                   const char *problem, const char *format, ...)
{
    progress->state = state;
    progress->failed = problem;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&progress->message, format, arguments);
    va_end(arguments);
    if (problem)
        error_set(&progress->message, "%s: %s", progress->message.text, problem);
    return true;
}

static const char *task_problem(const struct map *tasks, json_t *object)
{
    const struct task *task =
        map_get(tasks, object_key(object_namespace(object), object_name(object)).text);
    bool current =
        task && text_equal(task->uid, object_uid(object)) &&
        (!task->failed_request || task->failed_request == object_bytes(object, CLAIM_REQUEST));
    return current && !task->retrying ? task->problem : NULL;
}

static bool explain_holders(const struct claims *claims, json_t *claim, const struct volume *volume,
                            struct progress *progress)
{
    const struct consumer *consumer = volume ? TAILQ_FIRST(&volume->consumers) : NULL;
    if (consumer && consumer->spec.released)
        return say(progress, "Deleting", consumer_problem(consumer), "waiting to unmount %s",
                   consumer->spec.path);
    if (consumer)
        return say(progress, "Deleting", NULL, "waiting for %s to let go of it at %s",
                   text_or(consumer->spec.name, consumer->spec.service), consumer->spec.path);
    AUTO_FREE char *finalizers = json_print(json_at(claim, "metadata.finalizers"));
    return say(progress, "Deleting", task_problem(&claims->protection_tasks, claim),
               "waiting for its finalizers %s", text_or(finalizers, "[]"));
}

static bool add_what_is_lost(json_t *pv, struct progress *progress)
{
    const char *namespace_name = text_or(json_text_at(pv, "spec.claimRef.namespace"), "default");
    bool named = !text_equal(namespace_name, "default");
    if (pv_deletes_storage(pv))
        error_set(&progress->message,
                  "%.600s; its data will then be destroyed, unless you run \"orlop undelete "
                  "%s%s%s\"",
                  progress->message.text, text_or(json_text_at(pv, "spec.claimRef.name"), ""),
                  named ? " -n " : "", named ? namespace_name : "");
    return true;
}

static bool explain_pending(const struct claims *claims, json_t *claim, struct progress *progress)
{
    const char *volume_name = json_text_at(claim, "spec.volumeName");
    const char *class = object_class(claim);
    if (object_in_phase(claim, "Lost"))
        return say(progress, "Lost", "run orlop recover to make a new claim for its storage",
                   "its PersistentVolume %s is gone or is another's", text_or(volume_name, ""));
    if (!text_empty(volume_name))
        return say(progress, "Provisioning", NULL,
                   "waiting to be bound to the PersistentVolume %s, which must be available and "
                   "match its class, size and modes",
                   volume_name);
    AUTO_FREE char *id = text_format(VOLUME_NAME_PREFIX "%s", object_uid(claim));
    const struct volume *volume = node_volume(claims->node, id);
    int percent = volume && volume->percent ? *volume->percent : -1;
    if (percent >= 0)
        return say(progress, "Provisioning", NULL, "waiting for its volume to be made: %d%% done",
                   percent);
    if (claim_awaits_provisioning(claims, claim))
        return say(progress, "Provisioning", task_problem(&claims->claim_tasks, claim),
                   "waiting for its volume to be made");
    if (class && !objects_text(claims->objects, KIND_CLASS, NULL, class))
        return say(progress, "Provisioning", NULL,
                   "waiting for the storage class \"%s\", which does not exist, or for a volume of "
                   "that class",
                   class);
    return say(progress, "Provisioning", NULL, "waiting for a PersistentVolume that matches it");
}

struct explainer {
    orlop_explain_fn *explain;
    void *data;
};

orlop_status claims_add_explainer(struct claims *claims, orlop_explain_fn *explain, void *data,
                                  struct error *error)
{
    if (!explain)
        return fail(error, ORLOP_INVALID, "an explainer needs a function");
    const struct explainer explainer = {explain, data};
    return map_append(&claims->explainers, &explainer, sizeof(explainer)) ? ORLOP_OK
                                                                          : fail_memory(error);
}

static bool explain_services(const struct claims *claims, json_t *claim,
                             const struct volume *volume, struct progress *progress)
{
    const char *json =
        objects_text(claims->objects, KIND_CLAIM, object_namespace(claim), object_name(claim));
    const struct explainer *explainer = NULL;
    map_foreach (&claims->explainers, explainer) {
        struct orlop_wait wait = {.size = sizeof(wait)};
        explainer->explain(explainer->data, json, volume->record.id, &wait);
        if (wait.state)
            return say(progress, wait.state, wait.problem, "%s", text_or(wait.message, ""));
    }
    return false;
}

/* The mount that the claim's annotations ask for. This holds with no service to make it too: a
 * command must never report a mount or an unmount that has not happened. */
static bool explain_consumers(const struct claims *claims, json_t *claim,
                              const struct volume *volume, struct progress *progress)
{
    const char *path =
        claims->shared ? NULL : text_or(object_annotation(claim, ANNOTATION_MOUNT_PATH), NULL);
    bool read_only = text_equal(object_annotation(claim, ANNOTATION_MOUNT_READ_ONLY), "true");
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        const struct consumer_spec *spec = &consumer->spec;
        if (text_equal(spec->alias, ANNOTATION_MOUNT_PATH) && !text_equal(spec->path, path))
            return say(progress, "Unmounting", spec->released ? consumer_problem(consumer) : NULL,
                       "waiting to unmount %s", spec->path);
    }
    if (explain_services(claims, claim, volume, progress))
        return true;
    consumer = path ? volume_consumer(volume, path) : NULL;
    if (path && (!consumer || consumer->spec.released))
        return say(progress, "Mounting", NULL,
                   "waiting for a service to mount %s; see \"orlop plugin list\"", path);
    if (consumer && (!consumer_is_served(consumer) || volume->dirty ||
                     read_only != ((consumer->spec.flags & ORLOP_CONSUMER_READ_ONLY) != 0)))
        return say(progress, "Mounting",
                   text_or(volume->saving.message, consumer_problem(consumer)),
                   "waiting to mount %s", path);
    /* Not volume_problem(), which includes failed growth: that does not hinder unmounting. */
    if (TAILQ_EMPTY(&volume->consumers) && volume->attached != ABSENT)
        return say(progress, "Unmounting",
                   text_or(volume->saving.message, volume->mounting.message),
                   "waiting to release its device");
    return false;
}

static bool explain_growth(const struct claims *claims, json_t *claim, json_t *pv,
                           const struct volume *volume, struct progress *progress)
{
    const struct resize_view view = resize_view_of(claim, pv, volume);
    enum resize_step step = resize_plan(&view).step;
    if (view.status == RESIZE_IDLE && step == RESIZE_REST)
        return false;
    struct quantity_text size = quantity_format((int64_t)MAX(view.requested, view.allocated));
    if (step == RESIZE_REST && view.status == RESIZE_NODE_PENDING && !view.mounted)
        return say(progress, "Resting", NULL,
                   "its storage has grown to %s; nothing mounts it, so its filesystem grows at the "
                   "next mount",
                   size.text);
    if (step == RESIZE_REST && view.status == RESIZE_NODE_PENDING)
        return say(progress, "Resting", text_or(volume->growing.message, "it is mounted"),
                   "its storage has grown to %s, and its filesystem grows at the next mount",
                   size.text);

    json_t *failure =
        object_condition(claim, view.status >= RESIZE_NODE_PENDING ? CONDITION_NODE_ERROR
                                                                   : CONDITION_CONTROLLER_ERROR);
    bool stands =
        step == RESIZE_REST || step == RESIZE_EXPAND_STORAGE || step == RESIZE_GROW_FILESYSTEM;
    const char *problem = task_problem(&claims->claim_tasks, claim);
    const struct task *task =
        map_get(&claims->claim_tasks, object_key(object_namespace(claim), object_name(claim)).text);
    if (stands && view.requested == view.allocated && !(task && task->retrying))
        problem = text_or(problem, json_text_of(failure, "message"));
    return say(progress, "Growing", step == RESIZE_MARK_STARTED && failure ? NULL : problem,
               "waiting for its %s to grow to %s",
               view.status >= RESIZE_NODE_PENDING ? "filesystem" : "storage",
               quantity_format((int64_t)view.requested).text);
}

static bool explain_health(const struct volume *volume, struct progress *progress)
{
    if (volume && volume->health.awaited)
        return say(progress, "Checking", NULL, "waiting for a check of its health");
    return volume && volume->health.reason &&
           say(progress, "Unhealthy", volume->health.message, "%s", volume->health.reason);
}

static bool explain_label(const struct claims *claims, json_t *pv, const struct volume *volume,
                          struct progress *progress)
{
    bool undeleting = object_in_phase(pv, "Bound") && object_annotation(pv, ANNOTATION_UNDELETING);
    return volume && pv_is_led_here(claims, pv) &&
           (undeleting || label_is_behind(claims, pv, volume)) &&
           say(progress, "Recording", NULL, "waiting for its pool to record the change");
}

static bool explain_claim(const struct claims *claims, json_t *claim, json_t *pv,
                          const struct volume *volume, struct progress *progress)
{
    if (!claim)
        return say(progress, "Gone", NULL, "there is no such claim%s",
                   claims->shared ? " on this node" : "");
    if (object_is_deleting(claim))
        return explain_holders(claims, claim, volume, progress) && add_what_is_lost(pv, progress);
    if (!object_in_phase(claim, "Bound") || !pv)
        return explain_pending(claims, claim, progress);
    if (!pv_is_here(claims, pv))
        return say(progress, "Ready", NULL,
                   "it is bound to a volume that this agent does not serve");
    if (!volume || !text_equal(volume->record.claim_uid, object_uid(claim)))
        return say(progress, "Provisioning", task_problem(&claims->volume_tasks, pv),
                   "waiting to take over the storage of %s", object_name(pv));
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (explain_consumers(claims, claim, volume, progress))
        return true;
    bool grows = explain_growth(claims, claim, pv, volume, progress);
    if (grows && !text_equal(progress->state, "Resting"))
        return true;
    return explain_label(claims, pv, volume, progress) || explain_health(volume, progress) ||
           grows ||
           say(progress, "Ready", NULL, "%s%s%s",
               volume_is_wanted(volume) ? "mounted" : "not mounted",
               volume_consumer(volume, path) ? " at " : "",
               volume_consumer(volume, path) ? path : "");
}

static bool explain_volume(const struct claims *claims, json_t *pv, struct progress *progress)
{
    if (!pv)
        return say(progress, "Gone", NULL, "there is no such volume");
    const char *claim = json_text_at(pv, "spec.claimRef.name");
    json_auto_t *bound = objects_get(claims->objects, KIND_CLAIM,
                                     json_text_at(pv, "spec.claimRef.namespace"), claim);
    bool has_claim = pv_is_bound_to(pv, bound);
    bool released = json_at(pv, "spec.claimRef.uid") && !has_claim;
    const char *problem = task_problem(&claims->volume_tasks, pv);
    if (released && pv_deletes_storage(pv))
        return say(progress, "Deleting", problem, "waiting for its storage to be deleted") &&
               add_what_is_lost(pv, progress);
    if (object_is_deleting(pv))
        return say(progress, "Deleting", problem, "waiting for %s%s",
                   has_claim ? "the deletion of its claim " : "its finalizers",
                   has_claim ? claim : "");
    if (explain_label(claims, pv, pv_volume(claims, pv), progress) ||
        explain_health(pv_volume(claims, pv), progress))
        return true;
    if (released)
        return say(progress, "Released", NULL, "its claim is gone, and its data is retained");
    return has_claim ? say(progress, "Ready", problem, "bound to the claim %s", claim)
                     : say(progress, "Available", NULL, "waiting for a claim");
}

static json_t *report(const struct progress *progress, json_t *claim, json_t *pv,
                      const struct volume *volume)
{
    return json_pack("{s:s, s:s, s:b, s:O?, s:O?, s:o?}", "state", progress->state, "message",
                     progress->message.text, "failed", progress->failed, "claim", claim,
                     "persistentVolume", pv, "volume", volume ? volume_describe(volume) : NULL);
}

json_t *claims_progress(const struct claims *claims, const char *namespace_name, const char *name)
{
    json_auto_t *claim = objects_get(claims->objects, KIND_CLAIM, namespace_name, name);
    json_auto_t *pv = claim_bound_volume(claims, claim);
    const struct volume *volume = pv_volume(claims, pv);
    struct progress progress;
    explain_claim(claims, claim, pv, volume, &progress);
    return report(&progress, claim, pv, volume);
}

json_t *claims_volume_progress(const struct claims *claims, const char *name)
{
    json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, name);
    struct progress progress;
    explain_volume(claims, pv, &progress);
    return report(&progress, NULL, pv, pv_volume(claims, pv));
}

struct examination {
    const struct claims *claims;
    json_t *findings;
};

static bool examine(void *data, json_t *object)
{
    static const int64_t patience = 30 * ORLOP_SECOND;
    const struct examination *examination = data;
    const char *namespace_name = object_namespace(object);
    json_auto_t *progress =
        namespace_name ? claims_progress(examination->claims, namespace_name, object_name(object))
                       : claims_volume_progress(examination->claims, object_name(object));
    const char *state = json_text_of(progress, "state");
    const char *since = text_equal(state, "Provisioning")
                            ? json_text_at(object, "metadata.creationTimestamp")
                            : json_text_at(object, "metadata.deletionTimestamp");
    int64_t time = 0;
    bool failed = json_true_at(progress, "failed");
    bool resting = text_equal(state, "Resting");
    bool overdue = timestamp_parse(since, &time) && clock_wall() - time > patience;
    /* Unhealthy volumes are left out: the node's own findings cover them. */
    if ((!failed && !resting && !overdue) || text_equal(state, "Unhealthy"))
        return false;
    struct error what;
    struct error advice;
    error_set(&what, "%s %s: %s", namespace_name ? "the claim" : "the volume",
              object_key(namespace_name, object_name(object)).text,
              json_text_of(progress, "message"));
    error_set(&advice, "see orlop describe %s %s%s%s", namespace_name ? "pvc" : "pv",
              object_name(object), namespace_name ? " -n " : "", text_or(namespace_name, ""));
    finding_add(examination->findings, "claims",
                failed && !resting ? ORLOP_FINDING_ERROR : ORLOP_FINDING_WARNING, what.text,
                advice.text);
    return false;
}

void claims_doctor(const struct claims *claims, json_t *findings)
{
    struct examination examination = {claims, findings};
    leads_doctor(claims, findings);
    size_t before = json_array_size(findings);
    objects_find(claims->objects, KIND_CLAIM, examine, &examination);
    objects_find(claims->objects, KIND_VOLUME, examine, &examination);
    if (json_array_size(findings) == before)
        finding_add(findings, "claims", ORLOP_FINDING_OK, "no claim or volume is stuck", NULL);
}
