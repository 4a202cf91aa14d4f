/* Metadata, the parts that several kinds share, and Events. */
#include "support/base/text.h"
#include "support/schema/names.h"
#include "support/schema/rules.h"

#define MOST_ANNOTATION_BYTES (256 * KIB)

void check_subdomain(struct verdict *verdict, const struct place *place, json_t *value,
                     UNUSED json_t *old)
{
    const char *text = json_string_value(value);
    if (!text_empty(text) && !is_subdomain(text))
        verdict_add(verdict, place, CAUSE_INVALID, "\"%.80s\": " SUBDOMAIN_RULE, text);
}

static void check_labels(struct verdict *verdict, const struct place *place, json_t *labels)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value) {
        if (!is_qualified(key))
            verdict_add(verdict, place, CAUSE_INVALID, "the key \"%.80s\": " QUALIFIED_RULE, key);
        if (!is_label_value(json_string_value(value)))
            verdict_add(verdict, place, CAUSE_INVALID, "\"%.80s\": " VALUE_RULE,
                        json_string_value(value));
    }
}

void check_labels_and_annotations(struct verdict *verdict, const struct place *place, json_t *value,
                                  UNUSED json_t *old)
{
    check_labels(verdict, PLACE(place, "labels"), json_object_get(value, "labels"));
    size_t bytes = 0;
    const char *key = NULL;
    json_t *text = NULL;
    json_object_foreach (json_object_get(value, "annotations"), key, text) {
        bytes += strlen(key) + json_string_length(text);
        if (!is_qualified_any_case(key))
            verdict_add(verdict, PLACE(place, "annotations"), CAUSE_INVALID,
                        "the key \"%.80s\": " QUALIFIED_RULE, key);
    }
    if (bytes > MOST_ANNOTATION_BYTES)
        verdict_add(verdict, PLACE(place, "annotations"), CAUSE_TOO_LONG,
                    "together they may have at most 256Ki bytes");
}

static void check_requirement(struct verdict *verdict, const struct place *place, json_t *value,
                              UNUSED json_t *old)
{
    const char *key = json_text_of(value, "key");
    if (key && !is_qualified(key))
        verdict_add(verdict, PLACE(place, "key"), CAUSE_INVALID, "\"%.80s\": " QUALIFIED_RULE, key);
    bool takes_values = text_ends(text_or(json_text_of(value, "operator"), ""), "In");
    if (takes_values != (json_at(value, "values") != NULL))
        verdict_add(verdict, PLACE(place, "values"),
                    takes_values ? CAUSE_REQUIRED : CAUSE_FORBIDDEN,
                    "In and NotIn need values, and the other operators take none");
}

void check_selector(struct verdict *verdict, const struct place *place, json_t *value,
                    UNUSED json_t *old)
{
    check_labels(verdict, PLACE(place, "matchLabels"), json_object_get(value, "matchLabels"));
}

static void check_finalizers(struct verdict *verdict, json_t *object, json_t *old)
{
    size_t index = 0;
    json_t *value = NULL;
    json_array_foreach (json_at(object, "metadata.finalizers"), index, value) {
        const char *name = json_string_value(value);
        /* Only the kinds of the core API group insist on a prefix. */
        bool needs_prefix = text_equal(json_text_of(object, "apiVersion"), "v1") &&
                            !text_equal(name, FINALIZER_ORPHAN) &&
                            !text_equal(name, FINALIZER_FOREGROUND) &&
                            !text_equal(name, "kubernetes");
        if (!is_qualified(name) || (needs_prefix && !strchr(name, '/')))
            verdict_add(verdict, FIELD("metadata.finalizers"), CAUSE_INVALID,
                        "\"%.80s\": use a name such as example.com/backup", name);
        if (object_is_deleting(old) && !object_has_finalizer(old, name))
            verdict_add(verdict, FIELD("metadata.finalizers"), CAUSE_FORBIDDEN,
                        "no new finalizers can be added if the object is being deleted, and "
                        "\"%.80s\" is new",
                        name);
    }
    if (object_has_finalizer(object, FINALIZER_ORPHAN) &&
        object_has_finalizer(object, FINALIZER_FOREGROUND))
        verdict_add(verdict, FIELD("metadata.finalizers"), CAUSE_INVALID,
                    "keep only one of " FINALIZER_ORPHAN " and " FINALIZER_FOREGROUND);
}

static void check_name(struct verdict *verdict, json_t *object)
{
    const char *name = object_name(object);
    bool any_segment = text_equal(json_text_of(object, "kind"), KIND_EVENT);
    if (!name)
        verdict_add(verdict, FIELD("metadata.name"), CAUSE_REQUIRED, "give name or generateName");
    else if (any_segment ? !is_path_segment(name) : !is_subdomain(name))
        verdict_add(verdict, FIELD("metadata.name"), CAUSE_INVALID, "\"%.80s\": " SUBDOMAIN_RULE,
                    name);
    if (object_namespace(object) && !is_label(object_namespace(object)))
        verdict_add(verdict, FIELD("metadata.namespace"), CAUSE_INVALID, "\"%.80s\": " LABEL_RULE,
                    object_namespace(object));
}

void check_identity(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                    json_t *old)
{
    check_name(verdict, value);
    check_finalizers(verdict, value, old);
    size_t controllers = 0;
    size_t index = 0;
    json_t *owner = NULL;
    json_array_foreach (json_at(value, "metadata.ownerReferences"), index, owner)
        controllers += json_true_at(owner, "controller");
    if (controllers > 1)
        verdict_add(verdict, FIELD("metadata.ownerReferences"), CAUSE_INVALID,
                    "only one may have controller: true");
}

static const struct orlop_field OWNER_FIELDS[] = {
    {"apiVersion", TYPE_TEXT, REQUIRED},
    {"kind", TYPE_TEXT, REQUIRED},
    {"name", TYPE_TEXT, REQUIRED},
    {"uid", TYPE_TEXT, REQUIRED},
    {"controller", TYPE_BOOLEAN},
    {"blockOwnerDeletion", TYPE_BOOLEAN},
    {0},
};

static const struct orlop_field METADATA_FIELDS[] = {
    {"name", TYPE_TEXT},
    {"generateName", TYPE_TEXT},
    {"namespace", TYPE_TEXT},
    {"uid", TYPE_TEXT, IMMUTABLE},
    {"resourceVersion", TYPE_TEXT},
    {"generation", TYPE_INT64, OMIT_ZERO | NOT_NEGATIVE},
    {"creationTimestamp", TYPE_TIME},
    {"deletionTimestamp", TYPE_TIME, IMMUTABLE},
    {"deletionGracePeriodSeconds", TYPE_INT64, IMMUTABLE},
    {"labels", TYPE_TEXT, MAP},
    {"annotations", TYPE_TEXT, MAP},
    {"finalizers", TYPE_TEXT, LIST},
    {"ownerReferences", TYPE_OBJECT, LIST | OPEN, .fields = OWNER_FIELDS},
    {"selfLink", TYPE_TEXT, UNCHECKED},
    {"managedFields"},
    {0},
};

struct schema schema_of(const struct orlop_kind *kind)
{
    static const struct orlop_field_rule metadata_rule = {check_labels_and_annotations};
    struct schema schema = {{
        {"apiVersion", TYPE_TEXT, UNCHECKED},
        {"kind", TYPE_TEXT, UNCHECKED},
        {"metadata", TYPE_OBJECT, 0, "{}", .fields = METADATA_FIELDS, .rule = &metadata_rule},
    }};
    for (size_t i = 0; i < MOST_TOP_FIELDS && kind->fields[i].name; i++)
        schema.fields[3 + i] = kind->fields[i];
    return schema;
}

const struct orlop_field TEMPLATE_METADATA_FIELDS[] = {
    {"name", TYPE_TEXT},
    {"creationTimestamp", TYPE_TIME},
    {"labels", TYPE_TEXT, MAP},
    {"annotations", TYPE_TEXT, MAP},
    {"generateName", TYPE_TEXT, UNCHECKED},
    {"namespace", TYPE_TEXT, UNCHECKED},
    {"uid", TYPE_TEXT, UNCHECKED},
    {"resourceVersion", TYPE_TEXT, UNCHECKED},
    {"selfLink", TYPE_TEXT, UNCHECKED},
    {"finalizers", TYPE_TEXT, UNCHECKED | LIST},
    {"generation"},
    {"deletionTimestamp"},
    {"deletionGracePeriodSeconds"},
    {"ownerReferences"},
    {"managedFields"},
    {0},
};

const struct orlop_field REFERENCE_FIELDS[] = {
    {"apiVersion", TYPE_TEXT}, {"kind", TYPE_TEXT},
    {"namespace", TYPE_TEXT},  {"name", TYPE_TEXT},
    {"uid", TYPE_TEXT},        {"resourceVersion", TYPE_TEXT},
    {"fieldPath", TYPE_TEXT},  {0},
};

const struct orlop_field CONDITION_FIELDS[] = {
    {"type", TYPE_TEXT},
    {"status", TYPE_TEXT},
    {"reason", TYPE_TEXT},
    {"message", TYPE_TEXT},
    {"lastProbeTime", TYPE_TIME},
    {"lastTransitionTime", TYPE_TIME},
    {0},
};

static const struct orlop_field REQUIREMENT_FIELDS[] = {
    {"key", TYPE_TEXT, REQUIRED},
    {"operator", TYPE_TEXT, REQUIRED, .choices = "In, NotIn, Exists, DoesNotExist"},
    {"values", TYPE_TEXT, LIST},
    {0},
};

const struct orlop_field SELECTOR_FIELDS[] = {
    {"matchLabels", TYPE_TEXT, MAP},
    {"matchExpressions", TYPE_OBJECT, LIST, .fields = REQUIREMENT_FIELDS,
     .rule = RULE(check_requirement)},
    {0},
};

static void check_event(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                        UNUSED json_t *old)
{
    const char *subject = text_or(json_text_at(value, "involvedObject.namespace"), "default");
    if (!json_at(value, "eventTime") && !text_equal(subject, object_namespace(value)))
        verdict_add(verdict, FIELD("involvedObject.namespace"), CAUSE_INVALID,
                    "put the Event in the namespace \"%.63s\"", subject);
}

static const struct orlop_field SOURCE_FIELDS[] = {
    {"component", TYPE_TEXT}, {"host", TYPE_TEXT}, {0}};

static const struct orlop_field EVENT_FIELDS[] = {
    {"involvedObject", TYPE_OBJECT, 0, "{}", .fields = REFERENCE_FIELDS},
    {"source", TYPE_OBJECT, 0, "{}", .fields = SOURCE_FIELDS},
    {"type", TYPE_TEXT},
    {"reason", TYPE_TEXT},
    {"message", TYPE_TEXT},
    {"count", TYPE_INT32, OMIT_ZERO},
    {"firstTimestamp", TYPE_TIME},
    {"lastTimestamp", TYPE_TIME},
    {"reportingComponent", TYPE_TEXT, 0, "\"\""},
    {"reportingInstance", TYPE_TEXT, 0, "\"\""},
    {0},
};

static const struct orlop_kind_rules EVENT_RULES = {
    .release = ORLOP_VERSION,
    .check = check_event,
    .has_no_generation = true,
    .selectable = " involvedObject.kind involvedObject.namespace involvedObject.name"
                  " involvedObject.uid involvedObject.apiVersion involvedObject.resourceVersion"
                  " involvedObject.fieldPath reason reportingComponent source type ",
};

const struct orlop_kind EVENT_KIND = {
    .size = sizeof(EVENT_KIND),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = KIND_EVENT,
    .api_version = "v1",
    .plural = "events",
    .short_name = "ev",
    .fields = EVENT_FIELDS,
    .rules = &EVENT_RULES,
};
