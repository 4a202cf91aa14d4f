/* A claim's limit in `orlop create`, `set`, `get` and `describe`. */
#include "commands.h"
#include "policy.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/kube/quantity.h"

#define NO_LIMIT "none"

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

const struct orlop_claim_option *const autogrow_options[] = {&create_limit, &set_limit, NULL};

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = KIND_CLAIM,
    .columns = (const struct orlop_column[]){{"LIMIT", ANNOTATION_GROW_LIMIT, "<none>",
                                              ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_WIDE},
                                             {0}},
    .lines =
        (const struct orlop_column[]){{"Grows up to", ANNOTATION_GROW_LIMIT,
                                       .flags = ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_HEADLINE},
                                      {0}},
};

const struct orlop_view *const autogrow_views[] = {&claim_view, NULL};
