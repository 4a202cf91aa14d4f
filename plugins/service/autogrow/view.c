/* A claim's growth settings in `orlop create`, `set`, `get` and `describe`. */
#include "commands.h"
#include "policy.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/kube/quantity.h"

#define NO_LIMIT "none"
/* In place of a value: go by the class again. */
#define NO_SETTING "default"

static const char *convert_first_limit(const struct orlop_invocation *given, const char *typed)
{
    const char *size = orlop_pair_get(given->options, "size");
    struct size_problem ignored;
    uint64_t bytes = 0;
    uint64_t limit = 0;
    if (!size_argument("--limit", typed, &limit))
        return NULL;
    if (!size || !size_parse(size, &bytes, &ignored) || limit >= bytes)
        return typed;
    fail("--limit %s is below --size %s: the limit is the most that it may grow to", typed, size);
    return NULL;
}

static const char *convert_limit(const struct orlop_invocation *given, const char *typed)
{
    return text_equal(typed, NO_LIMIT) ? "" : convert_first_limit(given, typed);
}

static void report_limit(UNUSED const struct orlop_invocation *given, const char *json)
{
    json_auto_t *claim = json_parse(json);
    const char *limit = object_annotation(claim, ANNOTATION_GROW_LIMIT);
    struct size_problem ignored;
    uint64_t bytes = 0;
    if (!limit || !size_parse(limit, &bytes, &ignored))
        say("%s has no limit of its own: it grows by itself only if its class has one",
            object_label(claim).text);
    else if (bytes <= object_bytes(claim, CLAIM_CAPACITY))
        say("%s is %s already, so it will not grow by itself", object_label(claim).text,
            json_text_at(claim, CLAIM_CAPACITY));
    else
        say("%s grows by itself, up to %s", object_label(claim).text, limit);
}

static const struct orlop_claim_option create_limit = {
    .size = sizeof(create_limit),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "limit",
    .value = "SIZE",
    .help = "grow by itself before it fills, up to this size",
    .annotation = ANNOTATION_GROW_LIMIT,
    .example = "orlop create db --size 2Gi --limit 100Gi",
    .convert = convert_first_limit,
};

static const struct orlop_claim_option set_limit = {
    .size = sizeof(set_limit),
    .flags = ORLOP_CLAIM_OPTION_SET,
    .name = "limit",
    .value = "SIZE",
    .help = "grow by itself up to this size; " NO_LIMIT " removes the limit",
    .annotation = ANNOTATION_GROW_LIMIT,
    .example = "orlop set data --limit 100Gi",
    .convert = convert_limit,
    .report = report_limit,
};

static const char *convert_setting(UNUSED const struct orlop_invocation *given, const char *typed)
{
    return text_equal(typed, NO_SETTING) ? "" : typed;
}

static void report_setting(const char *json, const char *annotation, const char *name)
{
    json_auto_t *claim = json_parse(json);
    const char *value = object_annotation(claim, annotation);
    if (value)
        say("%s has the %s %s", object_label(claim).text, name, value);
    else
        say("%s has its class's %s, or the default", object_label(claim).text, name);
}

static void report_threshold(UNUSED const struct orlop_invocation *given, const char *json)
{
    report_setting(json, ANNOTATION_GROW_THRESHOLD, "threshold");
}

static void report_step(UNUSED const struct orlop_invocation *given, const char *json)
{
    report_setting(json, ANNOTATION_GROW_STEP, "step");
}

static void report_hold(UNUSED const struct orlop_invocation *given, const char *json)
{
    json_auto_t *claim = json_parse(json);
    struct policy_problem ignored;
    if (!object_annotation(claim, ANNOTATION_GROW_HOLD))
        say("%s holds its writers only if its class says so", object_label(claim).text);
    else if (policy_read(claim, NULL, &ignored).hold)
        say("%s holds a write that would not fit until it has grown; files that are open now are "
            "held once they are opened again",
            object_label(claim).text);
    else
        say("%s holds no writer", object_label(claim).text);
}

static const struct orlop_claim_option hold_option = {
    .size = sizeof(hold_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "hold",
    .value = "on|off",
    .help = "make a write that would not fit wait until the volume has grown",
    .annotation = ANNOTATION_GROW_HOLD,
    .convert = convert_setting,
    .report = report_hold,
};

static const struct orlop_claim_option threshold_option = {
    .size = sizeof(threshold_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "threshold",
    .value = "SHARE|SIZE",
    .help = "grow when this share is in use, such as 80%, or only this size is free",
    .annotation = ANNOTATION_GROW_THRESHOLD,
    .convert = convert_setting,
    .report = report_threshold,
};

static const struct orlop_claim_option step_option = {
    .size = sizeof(step_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "step",
    .value = "SHARE|SIZE",
    .help = "the least that one growth adds, such as 15% or 1Gi",
    .annotation = ANNOTATION_GROW_STEP,
    .convert = convert_setting,
    .report = report_step,
};

const struct orlop_claim_option *const autogrow_options[] = {
    &create_limit, &set_limit, &hold_option, &threshold_option, &step_option, NULL};

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = KIND_CLAIM,
    .columns = (const struct orlop_column[]){{"LIMIT", ANNOTATION_GROW_LIMIT, "<none>",
                                              ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_WIDE},
                                             {0}},
    .lines =
        (const struct orlop_column[]){
            {"Grows up to", ANNOTATION_GROW_LIMIT,
             .flags = ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_HEADLINE},
            {"Holds writers", ANNOTATION_GROW_HOLD, .flags = ORLOP_COLUMN_ANNOTATION},
            {"Threshold", ANNOTATION_GROW_THRESHOLD, .flags = ORLOP_COLUMN_ANNOTATION},
            {"Step", ANNOTATION_GROW_STEP, .flags = ORLOP_COLUMN_ANNOTATION},
            {0}},
};

const struct orlop_view *const autogrow_views[] = {&claim_view, NULL};
