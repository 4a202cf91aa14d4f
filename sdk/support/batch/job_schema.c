/* Job and CronJob. The cronjob service judges schedules and time zones, since plugins define them.
 */
#include "support/base/text.h"
#include "support/batch/schema.h"
#include "support/schema/selector.h"

#define LABEL_CONTROLLER_UID "batch.kubernetes.io/controller-uid"
/* A Job's name is a label's value; a CronJob's leaves room for the suffix of its Jobs. */
#define LONGEST_JOB_NAME 63
#define LONGEST_CRONJOB_NAME 52

#define ONE_CONTAINER "[{\"name\": \"main\", \"image\": \"host\", \"command\": [\"true\"]}]"

static void check_name_length(struct verdict *verdict, json_t *object, size_t longest)
{
    if (strlen(text_or(object_name(object), "")) > longest)
        verdict_add(verdict, FIELD("metadata.name"), CAUSE_INVALID,
                    "must be no more than %zu characters", longest);
}

static void check_job_spec(struct verdict *verdict, const struct place *place, json_t *value,
                           UNUSED json_t *old)
{
    if (text_equal(json_text_of(value, "completionMode"), "Indexed") &&
        !json_at(value, "completions"))
        verdict_add(verdict, PLACE(place, "completions"), CAUSE_REQUIRED,
                    "an Indexed Job must say how many");
}

static void check_manager(struct verdict *verdict, const struct place *place, json_t *value,
                          UNUSED json_t *old)
{
    const char *name = json_string_value(value);
    if (strlen(name) > 63 || *name == '/' || !strchr(name, '/') || text_ends(name, "/"))
        verdict_add(verdict, place, CAUSE_INVALID,
                    "\"%.80s\": use at most 63 characters, in the form example.com/runner", name);
}

const struct orlop_field JOB_SPEC_FIELDS[] = {
    {"parallelism", TYPE_INT32, NOT_NEGATIVE},
    {"completions", TYPE_INT32, NOT_NEGATIVE},
    {"activeDeadlineSeconds", TYPE_INT64, NOT_NEGATIVE},
    {"backoffLimit", TYPE_INT32, NOT_NEGATIVE},
    {"ttlSecondsAfterFinished", TYPE_INT32, NOT_NEGATIVE},
    {"selector", TYPE_OBJECT, OPEN, .fields = SELECTOR_FIELDS, .rule = RULE(check_selector)},
    {"manualSelector", TYPE_BOOLEAN},
    {"template", TYPE_OBJECT, 0, "{}", .fields = POD_TEMPLATE_FIELDS},
    {"completionMode", TYPE_TEXT, KEEP_EMPTY, .choices = "NonIndexed, Indexed"},
    {"suspend", TYPE_BOOLEAN},
    {"podReplacementPolicy", TYPE_TEXT, KEEP_EMPTY, .choices = "TerminatingOrFailed, Failed"},
    {"managedBy", TYPE_TEXT, KEEP_EMPTY, .rule = RULE(check_manager)},
    {"backoffLimitPerIndex", TYPE_INT32, UNCHECKED},
    {"maxFailedIndexes", TYPE_INT32, UNCHECKED},
    {"podFailurePolicy"},
    {"successPolicy"},
    {0},
};

/* ---- Job ---- */

static void label_pods(struct verdict *verdict, json_t *job)
{
    const struct orlop_pair labels[] = {{LABEL_CONTROLLER_UID, object_uid(job)},
                                        {"batch.kubernetes.io/job-name", object_name(job)},
                                        {"controller-uid", object_uid(job)},
                                        {"job-name", object_name(job)}};
    json_t *present = json_make_at(job, "spec.template.metadata.labels");
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        if (!json_object_get(present, labels[i].key))
            verdict_allocated(verdict,
                              json_object_set_new(present, labels[i].key,
                                                  json_string(text_or(labels[i].value, ""))) == 0);
    }
    json_t *matched = json_make_at(job, "spec.selector.matchLabels");
    if (!json_object_get(matched, LABEL_CONTROLLER_UID))
        verdict_allocated(verdict, json_object_set_new(matched, LABEL_CONTROLLER_UID,
                                                       json_string(object_uid(job))) == 0);
}

static void complete_job(struct verdict *verdict, json_t *job, json_t *old)
{
    json_t *spec = json_at(job, "spec");
    if (!json_at(spec, "parallelism"))
        default_to(verdict, spec, "completions", json_integer(1));
    default_to(verdict, spec, "parallelism", json_integer(1));
    default_to(verdict, spec, "backoffLimit",
               json_integer(json_at(spec, "backoffLimitPerIndex") ? INT32_MAX : 6));
    default_to(verdict, spec, "completionMode", json_string("NonIndexed"));
    default_to(verdict, spec, "suspend", json_false());
    default_to(verdict, spec, "manualSelector", json_false());
    default_to(verdict, spec, "podReplacementPolicy",
               json_string(json_at(spec, "podFailurePolicy") ? "Failed" : "TerminatingOrFailed"));
    complete_pod_template(verdict, json_at(spec, "template"));
    if (!old && !json_true_at(spec, "manualSelector"))
        label_pods(verdict, job);
    json_t *labels = json_at(spec, "template.metadata.labels");
    if (labels)
        default_to(verdict, job, "metadata.labels", json_deep_copy(labels));
}

static bool holds(json_t *job, const char *type)
{
    return text_equal(json_text_of(object_condition(job, type), "status"), "True");
}

static void check_conditions(struct verdict *verdict, json_t *job, json_t *old)
{
    static const char *const lasting[] = {"Complete", "Failed", "FailureTarget",
                                          "SuccessCriteriaMet"};
    const struct place *place = FIELD("status.conditions");
    for (size_t i = 0; i < ARRAY_SIZE(lasting); i++) {
        if (holds(old, lasting[i]) && !holds(job, lasting[i]))
            verdict_add(verdict, place, CAUSE_INVALID, "%s cannot be withdrawn", lasting[i]);
    }
    if ((holds(job, "Complete") || holds(job, "SuccessCriteriaMet")) &&
        (holds(job, "Failed") || holds(job, "FailureTarget")))
        verdict_add(verdict, place, CAUSE_INVALID, "a Job cannot both succeed and fail");
    if (holds(job, "Complete") && !holds(job, "SuccessCriteriaMet"))
        verdict_add(verdict, place, CAUSE_INVALID, "Complete needs SuccessCriteriaMet");
    if (holds(job, "Failed") && !holds(job, "FailureTarget"))
        verdict_add(verdict, place, CAUSE_INVALID, "Failed needs FailureTarget");
}

static void check_times(struct verdict *verdict, json_t *job, json_t *old)
{
    const char *start = json_text_at(job, "status.startTime");
    const char *end = json_text_at(job, "status.completionTime");
    const char *old_start = json_text_at(old, "status.startTime");
    const char *old_end = json_text_at(old, "status.completionTime");
    if (old_start && !text_equal(start, old_start) && !json_true_at(job, "spec.suspend"))
        verdict_add(verdict, FIELD("status.startTime"), CAUSE_INVALID,
                    "it can change only while the Job is suspended");
    if (!start && (holds(job, "Complete") || holds(job, "Failed")))
        verdict_add(verdict, FIELD("status.startTime"), CAUSE_REQUIRED, "a finished Job has one");
    if (holds(job, "Complete") != (end != NULL))
        verdict_add(verdict, FIELD("status.completionTime"), CAUSE_INVALID,
                    "a Job has one exactly when it is Complete");
    if ((old_end && !text_equal(end, old_end)) || (start && end && strcmp(end, start) < 0))
        verdict_add(verdict, FIELD("status.completionTime"), CAUSE_INVALID,
                    "it cannot change, nor lie before startTime");
}

static void check_counts(struct verdict *verdict, json_t *job, json_t *old)
{
    static const char *const rising[] = {"status.failed", "status.succeeded"};
    static const char *const running[] = {"status.active", "status.terminating"};
    for (size_t i = 0; i < 2; i++) {
        if (json_integer_at(job, rising[i], 0) < json_integer_at(old, rising[i], 0))
            verdict_add(verdict, FIELD(rising[i]), CAUSE_INVALID, "it cannot fall");
        if ((holds(job, "Complete") || holds(job, "Failed")) &&
            json_integer_at(job, running[i], 0) > 0)
            verdict_add(verdict, FIELD(running[i]), CAUSE_INVALID, "must be 0 in a finished Job");
    }
    if (json_integer_at(job, "status.ready", 0) > json_integer_at(job, "status.active", 0))
        verdict_add(verdict, FIELD("status.ready"), CAUSE_INVALID, "must be at most active");
}

static void check_job_selector(struct verdict *verdict, json_t *job)
{
    json_t *selector = json_at(job, "spec.selector");
    json_t *labels = json_at(job, "spec.template.metadata.labels");
    if (!selector)
        verdict_add(verdict, FIELD("spec.selector"), CAUSE_REQUIRED,
                    "give one, or leave out manualSelector");
    else if (!selector_object_matches(selector, labels) ||
             (!json_true_at(job, "spec.manualSelector") &&
              !text_equal(json_text_of(labels, LABEL_CONTROLLER_UID), object_uid(job))))
        verdict_add(verdict, FIELD("spec.selector"), CAUSE_INVALID,
                    "it must match this Job's pods alone: leave out the selector, and the "
                    "controller-uid and job-name labels, and they are made for you");
}

static void check_job(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                      json_t *old)
{
    static const char *const fixed[] = {"spec.completions",      "spec.selector",
                                        "spec.template",         "spec.completionMode",
                                        "spec.podFailurePolicy", "spec.managedBy"};
    if (!old) {
        check_name_length(verdict, value, LONGEST_JOB_NAME);
        check_job_selector(verdict, value);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (!same_value(json_at(value, fixed[i]), json_at(old, fixed[i])))
            verdict_add(verdict, FIELD(fixed[i]), CAUSE_INVALID,
                        "field is immutable: delete the Job and make it again");
    }
    check_conditions(verdict, value, old);
    check_times(verdict, value, old);
    check_counts(verdict, value, old);
}

static const struct orlop_field JOB_STATUS_FIELDS[] = {
    {"conditions", TYPE_OBJECT, LIST, .fields = CONDITION_FIELDS},
    {"startTime", TYPE_TIME},
    {"completionTime", TYPE_TIME},
    {"active", TYPE_INT32, NOT_NEGATIVE | OMIT_ZERO},
    {"succeeded", TYPE_INT32, NOT_NEGATIVE | OMIT_ZERO},
    {"failed", TYPE_INT32, NOT_NEGATIVE | OMIT_ZERO},
    {"terminating", TYPE_INT32, NOT_NEGATIVE},
    {"ready", TYPE_INT32, NOT_NEGATIVE},
    {0},
};

static const struct orlop_field JOB_FIELDS[] = {
    {"spec", TYPE_OBJECT, 0, "{}", .fields = JOB_SPEC_FIELDS, .rule = RULE(check_job_spec)},
    {"status", TYPE_OBJECT, OPEN, "{}", .fields = JOB_STATUS_FIELDS},
    {0},
};

static const struct orlop_pair JOB_STAND_INS[] = {
    {"spec.template.spec.restartPolicy", "\"Never\""},
    {"spec.template.spec.containers", ONE_CONTAINER},
    {0},
};

static const struct orlop_kind_rules JOB_RULES = {ORLOP_VERSION, complete_job, check_job,
                                                  JOB_STAND_INS};

const struct orlop_kind JOB_KIND = {
    .size = sizeof(JOB_KIND),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = KIND_JOB,
    .api_version = "batch/v1",
    .plural = "jobs",
    .order = ORLOP_ORDER_CLAIM + 200,
    .fields = JOB_FIELDS,
    .rules = &JOB_RULES,
};

/* ---- CronJob ---- */

static void complete_cronjob(struct verdict *verdict, json_t *cronjob, UNUSED json_t *old)
{
    complete_pod_template(verdict, json_at(cronjob, "spec.jobTemplate.spec.template"));
}

static void check_cronjob(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                          json_t *old)
{
    if (!old)
        check_name_length(verdict, value, LONGEST_CRONJOB_NAME);
    if (text_equal(json_text_at(value, "spec.timeZone"), ""))
        verdict_add(verdict, FIELD("spec.timeZone"), CAUSE_INVALID,
                    "name a zone such as Europe/Paris, or leave it out");
    json_t *job = json_at(value, "spec.jobTemplate.spec");
    if (json_at(job, "selector") || json_true_at(job, "manualSelector"))
        verdict_add(verdict, FIELD("spec.jobTemplate.spec.selector"), CAUSE_INVALID,
                    "leave out selector and manualSelector: each Job gets its own");
}

static const struct orlop_field JOB_TEMPLATE_FIELDS[] = {
    {"metadata", TYPE_OBJECT, 0, "{}", .fields = TEMPLATE_METADATA_FIELDS},
    {"spec", TYPE_OBJECT, 0, "{}", .fields = JOB_SPEC_FIELDS, .rule = RULE(check_job_spec)},
    {0},
};

static const struct orlop_field CRONJOB_SPEC_FIELDS[] = {
    {"schedule", TYPE_TEXT, REQUIRED, .hint = "say when it runs, such as \"0 3 * * *\""},
    {"timeZone", TYPE_TEXT, KEEP_EMPTY},
    {"startingDeadlineSeconds", TYPE_INT64, NOT_NEGATIVE},
    {"concurrencyPolicy", TYPE_TEXT, 0, "\"Allow\"", "Allow, Forbid, Replace"},
    {"suspend", TYPE_BOOLEAN, 0, "false"},
    {"jobTemplate", TYPE_OBJECT, 0, "{}", .fields = JOB_TEMPLATE_FIELDS},
    {"successfulJobsHistoryLimit", TYPE_INT32, NOT_NEGATIVE, "3"},
    {"failedJobsHistoryLimit", TYPE_INT32, NOT_NEGATIVE, "1"},
    {0},
};

static const struct orlop_field CRONJOB_STATUS_FIELDS[] = {
    {"active", TYPE_OBJECT, LIST, .fields = REFERENCE_FIELDS},
    {"lastScheduleTime", TYPE_TIME},
    {"lastSuccessfulTime", TYPE_TIME},
    {0},
};

static const struct orlop_field CRONJOB_FIELDS[] = {
    {"spec", TYPE_OBJECT, 0, "{}", .fields = CRONJOB_SPEC_FIELDS},
    {"status", TYPE_OBJECT, OPEN, "{}", .fields = CRONJOB_STATUS_FIELDS},
    {0},
};

static const struct orlop_pair CRONJOB_STAND_INS[] = {
    {"spec.schedule", "\"0 0 * * *\""},
    {"spec.jobTemplate.spec.template.spec.restartPolicy", "\"Never\""},
    {"spec.jobTemplate.spec.template.spec.containers", ONE_CONTAINER},
    {0},
};

static const struct orlop_kind_rules CRONJOB_RULES = {ORLOP_VERSION, complete_cronjob,
                                                      check_cronjob, CRONJOB_STAND_INS};

const struct orlop_kind CRONJOB_KIND = {
    .size = sizeof(CRONJOB_KIND),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = KIND_CRONJOB,
    .api_version = "batch/v1",
    .plural = "cronjobs",
    .short_name = "cj",
    .order = ORLOP_ORDER_CLAIM + 100,
    .fields = CRONJOB_FIELDS,
    .rules = &CRONJOB_RULES,
};
