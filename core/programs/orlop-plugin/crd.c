/* The CustomResourceDefinitions that Kubernetes needs for a plugin's kinds. */
#include "child.h"
#include "plugin/additions.h"
#include "support/schema/schema.h"
#include "vendor.h"

#define KEEP_UNKNOWN "x-kubernetes-preserve-unknown-fields"
#define QUANTITY_PATTERN                                                                           \
    "^[+-]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"

static json_t *schema_for(const struct orlop_field *field, bool in_list);

static json_t *object_schema(const struct orlop_field *field, bool in_list)
{
    json_t *schema = json_pack("{s:s}", "type", "object");
    if (!schema_is_complete(field))
        json_object_set_new(schema, KEEP_UNKNOWN, json_true());
    json_auto_t *required = json_array();
    for (const struct orlop_field *inner = field->fields; inner && inner->name; inner++) {
        json_object_set_new(json_make_at(schema, "properties"), inner->name,
                            schema_for(inner, in_list));
        if ((inner->flags & REQUIRED) && !(inner->flags & UNCHECKED))
            json_array_append_new(required, json_string(inner->name));
    }
    if (json_array_size(required) > 0)
        json_object_set(schema, "required", required);
    return schema;
}

static json_t *choices_of(const char *choices)
{
    json_t *words = json_array();
    for (const char *at = choices; *at; at += strspn(at, ", ")) {
        json_array_append_new(words, json_stringn(at, strcspn(at, ",")));
        at += strcspn(at, ",");
    }
    return words;
}

/* Of one value; for a list or a map, of one item. */
static json_t *value_schema(const struct orlop_field *field, bool in_list)
{
    switch (field->type) {
    case TYPE_TEXT:
        return json_pack("{s:s, s:o*}", "type", "string", "enum",
                         field->choices ? choices_of(field->choices) : NULL);
    case TYPE_BOOLEAN:
        return json_pack("{s:s}", "type", "boolean");
    case TYPE_INT32:
    case TYPE_INT64:
        return json_pack("{s:s, s:s, s:o*}", "type", "integer", "format",
                         field->type == TYPE_INT32 ? "int32" : "int64", "minimum",
                         field->flags & NOT_NEGATIVE ? json_integer(0) : NULL);
    case TYPE_TIME:
        return json_pack("{s:s, s:s}", "type", "string", "format", "date-time");
    case TYPE_QUANTITY:
    case TYPE_SIZE:
        return json_pack("{s:b, s:s}", "x-kubernetes-int-or-string", true, "pattern",
                         QUANTITY_PATTERN);
    case TYPE_OBJECT:
        return object_schema(field, in_list);
    default:
        return json_pack("{s:b}", KEEP_UNKNOWN, true);
    }
}

/* Kubernetes cannot compare a list's items with their old values, so none is marked immutable. */
static json_t *schema_for(const struct orlop_field *field, bool in_list)
{
    if (field->flags & UNCHECKED)
        return json_pack("{s:b}", KEEP_UNKNOWN, true);
    json_t *schema = value_schema(field, in_list || (field->flags & LIST));
    if (field->flags & LIST)
        schema = json_pack("{s:s, s:o}", "type", "array", "items", schema);
    else if (field->flags & MAP)
        schema = json_pack("{s:s, s:o}", "type", "object", "additionalProperties", schema);
    if (field->default_json)
        json_object_set_new(schema, "default", json_parse_any(field->default_json));
    if ((field->flags & IMMUTABLE) && field->type != TYPE_ANY && !in_list)
        json_object_set_new(
            schema, "x-kubernetes-validations",
            json_pack("[{s:s, s:s}]", "rule", "self == oldSelf", "message", "field is immutable"));
    return schema;
}

static json_t *definition_of(const struct orlop_kind *kind)
{
    const char *slash = strchr(kind->api_version, '/');
    json_t *group = json_stringn(kind->api_version, (size_t)(slash - kind->api_version));
    json_t *version =
        json_pack("{s:s, s:b, s:b}", "name", slash + 1, "served", true, "storage", true);
    json_put_at(
        version, "schema.openAPIV3Schema",
        object_schema(&(struct orlop_field){.type = TYPE_OBJECT, .fields = kind->fields}, false));
    if (schema_field(kind->fields, "status"))
        json_put_at(version, "subresources.status", json_object());

    json_t *definition = json_pack("{s:s, s:s}", "apiVersion", "apiextensions.k8s.io/v1", "kind",
                                   "CustomResourceDefinition");
    json_put_at(definition, "metadata.name",
                json_sprintf("%s.%s", kind->plural, json_string_value(group)));
    /* The API server takes no definition in a group of Kubernetes' own without this. */
    if (text_ends(json_string_value(group), ".k8s.io") ||
        text_ends(json_string_value(group), ".kubernetes.io"))
        json_put_at(definition, "metadata.annotations",
                    json_pack("{s:s}", "api-approved.kubernetes.io",
                              "unapproved, written by orlop plugin crd"));
    json_put_at(definition, "spec.group", group);
    json_put_at(definition, "spec.scope",
                json_string(kind_is_namespaced(kind) ? "Namespaced" : "Cluster"));
    json_put_at(definition, "spec.names.kind", json_string(kind->name));
    json_put_at(definition, "spec.names.plural", json_string(kind->plural));
    if (kind->short_name)
        json_put_at(definition, "spec.names.shortNames", json_pack("[s]", kind->short_name));
    json_put_at(definition, "spec.versions", json_pack("[o]", version));
    return definition;
}

/* Only a kind with a table of fields and a dotted API group. The others are defined elsewhere. */
static bool needs_definition(const struct orlop_kind *kind)
{
    const char *dot = strchr(kind->api_version, '.');
    return kind->fields && dot && strchr(dot, '/');
}

static orlop_status print_definitions(const void *file, struct outcome *outcome)
{
    struct plugin *plugin = NULL;
    struct additions additions;
    additions_init(&additions);
    orlop_status status = plugin_load(file, &plugin, &outcome->error);
    if (status == ORLOP_OK)
        status = additions_take(&additions, plugin, &outcome->error);
    json_auto_t *items = json_array();
    for (const struct orlop_kind *const *kind = status == ORLOP_OK ? plugin->service.kinds : NULL;
         kind && *kind; kind++) {
        if (needs_definition(*kind))
            json_array_append_new(items, definition_of(*kind));
    }
    plugin_free(plugin);
    if (status != ORLOP_OK)
        return status;
    if (json_array_size(items) == 0)
        return fail(&outcome->error, ORLOP_INVALID, "it declares no kind that Kubernetes lacks");
    json_auto_t *list =
        json_pack("{s:s, s:s, s:O}", "apiVersion", "v1", "kind", "List", "items", items);
    return json_dumpf(list, stdout, JSON_INDENT(2)) == 0 && putchar('\n') != EOF &&
                   fflush(stdout) == 0
               ? ORLOP_OK
               : fail(&outcome->error, ORLOP_FINAL, "cannot write the output: %m");
}

int vendor_crd(const char *file)
{
    return vendor_print(print_definitions, file);
}
