/* The marks by which engines see a claim, and how the orlop command sets and shows them. Only the
 * validator runs in the agent. */
#include "docker.h"

const struct orlop_setting docker_annotations[] = {
    {ANNOTATION_VISIBLE, ORLOP_SETTING_BOOLEAN, .help = "whether Docker and Podman see it"},
    {ANNOTATION_VOLUME, .flags = ORLOP_SETTING_INTERNAL,
     .help = "the name of the volume that Docker or Podman made it for"},
    {ANNOTATION_ENGINE, .flags = ORLOP_SETTING_INTERNAL, .help = "which of the two that was"},
    {0},
};

static const char *convert_switch(const struct orlop_invocation *given, const char *typed)
{
    if (text_equal(typed, "on") || text_equal(typed, "off"))
        return text_equal(typed, "on") ? "true" : "false";
    given->print(given, ORLOP_PRINT_ERROR, "--docker takes on or off, not \"%s\"", typed);
    return NULL;
}

static void report_switch(const struct orlop_invocation *given, const char *json)
{
    json_auto_t *claim = json_parse(json);
    const char *name = claim_shown_as(claim);
    if (name)
        given->print(given, ORLOP_PRINT_LINE, "Docker and Podman see %s as the volume %s%s",
                     object_name(claim), name,
                     claim_made_for(claim) ? "" : ", and cannot remove it");
    else
        given->print(given, ORLOP_PRINT_LINE, "Docker and Podman do not see %s",
                     object_name(claim));
}

static const struct orlop_claim_option visible_option = {
    .size = sizeof(visible_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "docker",
    .value = "on|off",
    .help = "let Docker and Podman mount it as a volume",
    .annotation = ANNOTATION_VISIBLE,
    .convert = convert_switch,
    .report = report_switch,
};

const struct orlop_claim_option *const docker_options[] = {&visible_option, NULL};

static const char *details_of_claims(const struct orlop_invocation *given, const char *json)
{
    json_auto_t *claims = json_parse(json);
    json_auto_t *details = json_array();
    size_t index = 0;
    json_t *claim = NULL;
    json_array_foreach (claims, index, claim) {
        bool counts = text_equal(object_namespace(claim), NAMESPACE);
        json_array_append_new(
            details, json_pack("{s:s*}", "dockerVolume", counts ? claim_shown_as(claim) : NULL));
    }
    AUTO_FREE char *text = json_print(details);
    return text ? given->format(given, "%s", text) : NULL;
}

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = KIND_CLAIM,
    .columns =
        (const struct orlop_column[]){
            {"DOCKER", "dockerVolume", "<none>", ORLOP_COLUMN_DETAIL | ORLOP_COLUMN_IF_ANY}, {0}},
    .lines = (const struct orlop_column[]){{"Docker volume", "dockerVolume",
                                            .flags = ORLOP_COLUMN_DETAIL | ORLOP_COLUMN_HEADLINE},
                                           {0}},
    .details = details_of_claims,
};

const struct orlop_view *const docker_views[] = {&claim_view, NULL};

/* Refuses a new mark that would do nothing. */
void marks_validate(void *data, const struct orlop_review *review)
{
    const struct docker *docker = data;
    json_auto_t *claim = strstr(review->json, ANNOTATION_VISIBLE) ? json_parse(review->json) : NULL;
    json_auto_t *old = claim ? json_parse(review->old_json) : NULL;
    bool is_new = text_equal(object_annotation(claim, ANNOTATION_VISIBLE), "true") &&
                  !text_equal(object_annotation(old, ANNOTATION_VISIBLE), "true");
    const char *problem = NULL;
    if (is_new && !text_equal(object_namespace(claim), NAMESPACE))
        problem = ANNOTATION_VISIBLE ": engines see only the namespace " NAMESPACE;
    else if (is_new && text_equal(json_text_at(claim, "spec.volumeMode"), "Block"))
        problem = ANNOTATION_VISIBLE ": an engine's volume must be a filesystem, not a raw device";
    docker->api->review_finish(review, problem ? ORLOP_INVALID : ORLOP_OK, problem);
}
