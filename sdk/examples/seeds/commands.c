/* What the seeds service adds to the orlop command. This runs in that program. */
#include "seeds.h"

#include <stdlib.h>

/* The value as text that lasts for the call. Steals it. */
static const char *text_of(const struct orlop_invocation *call, json_t *value)
{
    char *json = json_dumps(value, 0);
    const char *kept = json ? call->format(call, "%s", json) : NULL;
    free(json);
    json_decref(value);
    return kept;
}

static int32_t run_seed(const struct orlop_invocation *call)
{
    json_auto_t *files = json_object();
    for (const char *const *operand = call->operands + 1; *operand; operand++) {
        const char *equals = strchr(*operand, '=');
        if (!equals || json_object_setn_new(files, *operand, (size_t)(equals - *operand),
                                            json_string(equals + 1)) != 0) {
            call->print(call, ORLOP_PRINT_ERROR, "write \"%s\" as FILE=TEXT, in UTF-8", *operand);
            return ORLOP_EXIT_USAGE;
        }
    }
    const char *name = call->operands[0];
    const char *path = call->format(call, "/apis/" SEED_API "/namespaces/%s/seeds",
                                    call->escape(call, call->namespace_name));
    json_t *seed = json_pack("{s:s, s:s, s:{s:s}, s:{s:O}}", "apiVersion", SEED_API, "kind",
                             SEED_KIND, "metadata", "name", name, "spec", "files", files);
    if (!call->request(call, "POST", path, text_of(call, seed)))
        return ORLOP_EXIT_FAILURE;
    call->print(call, ORLOP_PRINT_LINE, "seed.example.com/%s created", name);
    return ORLOP_EXIT_SUCCESS;
}

static const struct orlop_command seed_command = {
    .size = sizeof(seed_command),
    .name = "seed",
    .group = "Volumes",
    .usage = "NAME FILE=TEXT...",
    .summary = "Make a Seed, whose files a new claim can start with",
    .example = "orlop seed site index.html='<h1>Hello</h1>'",
    .least_operands = 2,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run_seed,
};

const struct orlop_command *const seeds_commands[] = {&seed_command, NULL};

static const struct orlop_claim_option review_option = {
    .size = sizeof(review_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "in-review",
    .value = "true|false",
    .help = "keep the claim from counting as Ready",
    .annotation = IN_REVIEW,
};

const struct orlop_claim_option *const seeds_options[] = {&review_option, NULL};

/* For each Seed: how many files it has, and a section with a line for each. */
static const char *seed_details(const struct orlop_invocation *call, const char *json)
{
    json_auto_t *seeds = parse(json);
    json_t *details = json_array();
    for (size_t i = 0; i < json_array_size(seeds); i++) {
        json_t *files = member(json_array_get(seeds, i), "spec", "files");
        json_t *lines = json_array();
        const char *name = NULL;
        json_t *text = NULL;
        json_object_foreach (files, name, text)
            json_array_append_new(
                lines, json_pack("[s, o]", "File",
                                 json_sprintf("%s, of %zu bytes", name, json_string_length(text))));
        json_array_append_new(details, json_pack("{s:i, s:o}", "count",
                                                 (int)json_object_size(files), "files", lines));
    }
    return text_of(call, details);
}

static const struct orlop_view seed_view = {
    .size = sizeof(seed_view),
    .kind = SEED_KIND,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"FILES", "count", .flags = ORLOP_COLUMN_DETAIL},
            {"NODE", "spec.node", "<any>", ORLOP_COLUMN_WIDE},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            {0},
        },
    .lines = (const struct orlop_column[]){{"Node", "spec.node"},
                                           {"", "files", .flags = ORLOP_COLUMN_DETAIL},
                                           {0}},
    .details = seed_details,
};

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = "PersistentVolumeClaim",
    .lines = (const struct orlop_column[]){{"Seeded from", "spec.dataSourceRef.name"}, {0}},
};

const struct orlop_view *const seeds_views[] = {&seed_view, &claim_view, NULL};
