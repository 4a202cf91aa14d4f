#include "policy.h"

#include "support/base/text.h"
#include "support/kube/annotations.h"
#include "support/kube/quantity.h"

#include <stdarg.h>
#include <strings.h>

#define AUTORESIZER "resize.topolvm.io/"
#define AUTORESIZER_LIMIT "resize.topolvm.io/storage_limit"

#define LIMIT_HELP "the size up to which the volume grows by itself"
#define THRESHOLD_HELP "the share in use, or the space left, at which it grows"
#define STEP_HELP "the least that one growth adds, as a share or a size"
#define HOLD_HELP "\"on\" makes a write that would not fit wait for the growth"

const struct orlop_setting policy_parameters[] = {
    {"growLimit", ORLOP_SETTING_SIZE, ORLOP_SETTING_LARGEST_SIZE, .help = LIMIT_HELP},
    {"growThreshold", .help = THRESHOLD_HELP},
    {"growStep", .help = STEP_HELP},
    {"growHold", .help = HOLD_HELP},
    {0},
};

const struct orlop_setting policy_annotations[] = {
    {ANNOTATION_GROW_LIMIT, .flags = ORLOP_SETTING_LARGEST_SIZE, .help = LIMIT_HELP},
    {ANNOTATION_GROW_THRESHOLD, .help = THRESHOLD_HELP},
    {ANNOTATION_GROW_STEP, .help = STEP_HELP},
    {ANNOTATION_GROW_HOLD, .help = HOLD_HELP},
    {ANNOTATION_FOLLOW_DISK, .help = "\"true\" grows it whenever its disk is enlarged"},
    {ANNOTATION_AUTO_REQUEST, .flags = ORLOP_SETTING_INTERNAL},
    {0},
};

static const struct policy NATIVE_DEFAULTS = {
    .free_space.share = 0.2, .free_inodes.share = 0.2, .step.share = 0.15};
static const struct policy AUTORESIZER_DEFAULTS = {
    .free_space.share = 0.1, .free_inodes.share = 0.1, .step.share = 0.1, .autoresizer = true};

/* One annotation or parameter. `text` is NULL if it is absent. */
struct field {
    const char *key;
    const char *text;
    struct policy_problem *problem;
};

uint64_t amount_of(struct amount amount, uint64_t whole)
{
    return amount.bytes + (uint64_t)MIN(amount.share * (double)whole, 0x1p62);
}

struct policy policy_tighten(const struct policy *policy)
{
    struct policy tight = *policy;
    tight.is_tight = true;
    if (!policy->has_threshold && !policy->autoresizer)
        tight.free_space = tight.free_inodes = (struct amount){.share = 0.03};
    if (!policy->has_step && !policy->autoresizer)
        tight.step = (struct amount){.share = 0.04, .bytes = 32 * MIB};
    return tight;
}

static struct field field_of(json_t *fields, const char *key, struct policy_problem *problem)
{
    return (struct field){.key = key, .text = json_text_of(fields, key), .problem = problem};
}

ORLOP_PRINTF(3, 4)
static void complain(struct field field, enum severity severity, const char *format, ...)
{
    if (severity <= field.problem->severity)
        return;
    char *text = field.problem->text;
    size_t length = (size_t)snprintf(text, sizeof(field.problem->text), "%.64s: ", field.key);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof(field.problem->text) - length, format, arguments);
    va_end(arguments);
    text_make_utf8(text);
    field.problem->severity = severity;
}

static bool read_size(struct field field, uint64_t *bytes)
{
    struct size_problem problem;
    if (size_parse(field.text, bytes, &problem))
        return true;
    complain(field, POLICY_ERROR, "%s", problem.text);
    return false;
}

/* A percentage from `least` to `most`, or a size. */
static bool read_amount(struct field field, int least, int most, struct amount *amount)
{
    if (!field.text)
        return false;
    size_t digits = strspn(field.text, "0123456789.");
    if (!strchr(field.text, '%')) {
        uint64_t bytes = 0;
        if (!read_size(field, &bytes))
            return false;
        if (bytes < KIB) {
            complain(field, POLICY_ERROR,
                     "\"%.40s\" counts bytes: write a percentage with %%, or a size such as 1Gi",
                     field.text);
            return false;
        }
        *amount = (struct amount){.bytes = bytes};
        return true;
    }

    char number[24];
    int64_t milli = 0;
    snprintf(number, sizeof(number), "%.*s", (int)MIN(digits, sizeof(number)), field.text);
    if (!text_equal(field.text + digits, "%") || !quantity_parse_milli(number, &milli) ||
        milli < least * INT64_C(1000) || milli > most * INT64_C(1000)) {
        complain(field, POLICY_ERROR, "\"%.40s\" is not a percentage from %d%% to %d%%", field.text,
                 least, most);
        return false;
    }
    *amount = (struct amount){.share = (double)milli / 100000};
    return true;
}

static void read_threshold(struct field field, struct policy *policy)
{
    struct amount amount;
    if (!read_amount(field, 1, 99, &amount))
        return;
    if (amount.bytes) {
        policy->free_space = amount;
        policy->has_threshold = true;
    } else if (amount.share < 0.5) {
        /* Read as the share in use, "10%" would keep a volume at ten times its data. */
        complain(field, POLICY_ERROR,
                 "a percentage is the share in use, from 50%% to 99%%: for %s free, write %g%%",
                 field.text, 100 - 100 * amount.share);
    } else {
        policy->free_space = policy->free_inodes = (struct amount){.share = 1 - amount.share};
        policy->has_threshold = true;
    }
}

static void read_step(struct field field, struct policy *policy)
{
    policy->has_step |= read_amount(field, 1, 1000, &policy->step);
}

/* YAML 1.1 tools turn a bare on or off into true or false. */
static void read_hold(struct field field, struct policy *policy)
{
    if (!field.text)
        return;
    if (strcasecmp(field.text, "on") == 0 || strcasecmp(field.text, "true") == 0)
        policy->hold = true;
    else if (strcasecmp(field.text, "off") == 0 || strcasecmp(field.text, "false") == 0)
        policy->hold = false;
    else
        complain(field, POLICY_ERROR, "\"%.40s\" is neither \"on\" nor \"off\"", field.text);
}

/* False if it is absent or bad. Zero turns growth off. */
static bool read_limit(struct field field, uint64_t *limit)
{
    if (text_equal(field.text, "off") || text_equal(field.text, "none")) {
        *limit = 0;
        return true;
    }
    return field.text && read_size(field, limit);
}

static uint64_t within_class(struct field field, uint64_t limit, uint64_t class_limit)
{
    if (class_limit == 0 || limit <= class_limit)
        return limit;
    complain(field, POLICY_ERROR,
             "%s is above the class's growLimit of %s: lower it, or use another class",
             quantity_format((int64_t)limit).text, quantity_format((int64_t)class_limit).text);
    return class_limit;
}

/* Replaces `policy` if the claim has opted in as pvc-autoresizer requires. */
static void read_autoresizer(json_t *annotations, json_t *class, struct policy *policy,
                             struct policy_problem *problem)
{
    struct field limit = field_of(annotations, AUTORESIZER_LIMIT, problem);
    struct policy result = AUTORESIZER_DEFAULTS;
    if (text_empty(limit.text) || !read_size(limit, &result.limit) || result.limit == 0)
        return;
    if (!text_equal(object_annotation(class, AUTORESIZER "enabled"), "true")) {
        complain(limit, POLICY_WARNING,
                 "it has no effect until the class has the annotation " AUTORESIZER
                 "enabled: \"true\"; or use " ANNOTATION_GROW_LIMIT);
        return;
    }
    result.limit = within_class(limit, result.limit, policy->limit);
    result.hold = policy->hold;

    struct field space = field_of(annotations, AUTORESIZER "threshold", problem);
    struct field inodes = field_of(annotations, AUTORESIZER "inodes-threshold", problem);
    struct field increase = field_of(annotations, AUTORESIZER "increase", problem);
    if (!text_empty(space.text))
        read_amount(space, 0, 100, &result.free_space);
    if (!text_empty(increase.text))
        read_amount(increase, 0, 100, &result.step);
    if (text_ends(text_or(inodes.text, ""), "%"))
        read_amount(inodes, 0, 100, &result.free_inodes);
    else if (!text_empty(inodes.text))
        complain(inodes, POLICY_ERROR, "\"%.40s\" is not a percentage, such as 10%%", inodes.text);
    *policy = result;
}

/* Other services' annotations are not known here, and may be spelt much like these. */
static bool seems_about_growth(const char *key)
{
    struct nearest nearest = {.word = key};
    for (const struct orlop_setting *known = policy_annotations; known->name; known++)
        nearest_offer(&nearest, known->name);
    return strcasestr(key, "grow") || strcasestr(key, "limit") ||
           (nearest.best && nearest.distance <= 3);
}

/* In a cluster no validator sees a claim, so misspelt annotations are reported here. */
static void find_misspelt(json_t *annotations, struct policy_problem *problem)
{
    const char *key;
    json_t *value;
    json_object_foreach (annotations, key, value) {
        struct field field = {.key = key, .problem = problem};
        struct annotation_advice advice;
        if (text_starts(key, AUTORESIZER)) {
            struct nearest nearest = {.word = key};
            nearest_offer(&nearest, AUTORESIZER_LIMIT);
            if (nearest.best && nearest.distance <= 3 && !text_equal(key, AUTORESIZER_LIMIT))
                complain(field, POLICY_ERROR, "no such annotation: did you mean %s?", nearest.best);
        } else if (text_starts(key, ANNOTATION_PREFIX) && seems_about_growth(key) &&
                   annotation_is_misspelt(policy_annotations, key, &advice)) {
            complain(field, POLICY_ERROR, "%s", advice.text);
        }
    }
}

static void read_claim(json_t *annotations, json_t *class, struct policy *policy,
                       struct policy_problem *problem)
{
    struct field limit = field_of(annotations, ANNOTATION_GROW_LIMIT, problem);
    struct field threshold = field_of(annotations, ANNOTATION_GROW_THRESHOLD, problem);
    struct field step = field_of(annotations, ANNOTATION_GROW_STEP, problem);
    struct field hold = field_of(annotations, ANNOTATION_GROW_HOLD, problem);
    struct field follow = field_of(annotations, ANNOTATION_FOLLOW_DISK, problem);

    uint64_t bytes = 0;
    if (read_limit(limit, &bytes))
        policy->limit = within_class(limit, bytes, policy->limit);
    else
        read_autoresizer(annotations, class, policy, problem);
    read_threshold(threshold, policy);
    read_step(step, policy);
    read_hold(hold, policy);
    struct field idle = threshold.text ? threshold : step.text || !policy->hold ? step : hold;
    if (policy->limit == 0 && !limit.text && idle.text)
        complain(idle, POLICY_WARNING,
                 "it has no effect without a limit: set " ANNOTATION_GROW_LIMIT);

    policy->follow_disk = text_equal(follow.text, "true");
    if (follow.text && !policy->follow_disk && !text_equal(follow.text, "false"))
        complain(follow, POLICY_ERROR, "\"%.40s\" is neither \"true\" nor \"false\"", follow.text);
    find_misspelt(annotations, problem);
}

struct policy policy_read(json_t *claim, json_t *class, struct policy_problem *problem)
{
    struct policy policy = NATIVE_DEFAULTS;
    json_t *parameters = json_at(class, "parameters");
    problem->severity = POLICY_FINE;
    problem->text[0] = '\0';

    read_limit(field_of(parameters, "growLimit", problem), &policy.limit);
    read_threshold(field_of(parameters, "growThreshold", problem), &policy);
    read_step(field_of(parameters, "growStep", problem), &policy);
    read_hold(field_of(parameters, "growHold", problem), &policy);
    uint64_t class_limit = policy.limit;
    read_claim(json_at(claim, "metadata.annotations"), class, &policy, problem);

    if (policy.limit && text_equal(json_text_at(claim, "spec.volumeMode"), "Block") &&
        !policy.follow_disk && policy.limit != class_limit)
        complain(field_of(NULL, "volumeMode", problem), POLICY_WARNING,
                 "a raw block volume has no usage to measure, so it does not grow by itself");
    if ((policy.limit || policy.follow_disk) && class &&
        !json_true_at(class, "allowVolumeExpansion"))
        complain(field_of(NULL, "allowVolumeExpansion", problem), POLICY_WARNING,
                 "volumes cannot grow until it is true in class %.64s",
                 text_or(object_name(class), ""));
    return policy;
}
