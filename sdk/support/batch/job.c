#include "support/batch/job.h"

#include "support/base/text.h"
#include "support/time/clock.h"

int64_t json_time_at(json_t *root, const char *path)
{
    int64_t time = 0;
    return timestamp_parse(json_text_at(root, path), &time) ? time : 0;
}

json_t *json_from_time(int64_t time)
{
    return json_string(timestamp_format(time).text);
}

json_t *job_true_condition(json_t *job, const char *type)
{
    json_t *condition = object_condition(job, type);
    return text_equal(json_text_at(condition, "status"), "True") ? condition : NULL;
}

enum job_outcome job_outcome(json_t *job)
{
    if (job_true_condition(job, "Complete"))
        return JOB_COMPLETE;
    return job_true_condition(job, "Failed") ? JOB_FAILED : JOB_UNFINISHED;
}

int64_t job_finish_time(json_t *job)
{
    json_t *complete = job_true_condition(job, "Complete");
    int64_t time = complete ? json_time_at(job, "status.completionTime") : 0;
    if (time)
        return time;
    return json_time_at(complete ? complete : job_true_condition(job, "Failed"),
                        "lastTransitionTime");
}

json_t *batch_controller(json_t *object, const char *kind)
{
    size_t i = 0;
    json_t *owner = NULL;
    json_array_foreach (json_at(object, "metadata.ownerReferences"), i, owner) {
        if (json_true_at(owner, "controller") && text_equal(json_text_at(owner, "kind"), kind) &&
            text_starts(json_text_at(owner, "apiVersion"), "batch/"))
            return owner;
    }
    return NULL;
}

json_t *job_cronjob_reference(json_t *job)
{
    return batch_controller(job, KIND_CRONJOB);
}

const char *pod_volume_needs_claim(json_t *volume)
{
    json_t *source = object_data_source(json_at(volume, CLAIM_TEMPLATE));
    return text_equal(json_text_at(source, "kind"), KIND_CLAIM)
               ? json_text_at(source, "name")
               : json_text_at(volume, "persistentVolumeClaim.claimName");
}

json_t *job_from_cronjob(json_t *cronjob, const char *name, const char *annotation,
                         const char *value)
{
    json_t *template = json_at(cronjob, "spec.jobTemplate");
    json_auto_t *job = json_pack(
        "{ss ss s{ss ss so* so* s[{ss ss ss ss sb sb}]} so*}", "apiVersion", "batch/v1", "kind",
        KIND_JOB, "metadata", "name", name, "namespace", object_namespace(cronjob), "labels",
        json_deep_copy(json_at(template, "metadata.labels")), "annotations",
        json_deep_copy(json_at(template, "metadata.annotations")), "ownerReferences", "apiVersion",
        "batch/v1", "kind", KIND_CRONJOB, "name", object_name(cronjob), "uid", object_uid(cronjob),
        "controller", true, "blockOwnerDeletion", true, "spec",
        json_deep_copy(json_at(template, "spec")));
    json_t *annotations = job ? json_make_at(job, "metadata.annotations") : NULL;
    return json_object_set_new(annotations, annotation, json_string(value)) == 0 ? TAKE(job) : NULL;
}

json_t *job_delete_options(const char *uid)
{
    return json_pack("{ss ss ss s{ss}}", "apiVersion", "v1", "kind", "DeleteOptions",
                     "propagationPolicy", "Background", "preconditions", "uid", uid);
}
