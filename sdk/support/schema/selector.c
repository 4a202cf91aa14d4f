#include "support/schema/selector.h"

#include "support/base/text.h"
#include "support/schema/names.h"

#define WORD_ENDS " ,=!()<>"

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " ");
}

static bool take(const char **at, const char *token)
{
    skip_spaces(at);
    if (!text_starts(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

static json_t *take_word(const char **at, const char *ends)
{
    skip_spaces(at);
    size_t length = strcspn(*at, ends);
    *at += length;
    return json_stringn(*at - length, length);
}

static bool take_value(const char **at, json_t *values)
{
    json_auto_t *value = take_word(at, WORD_ENDS);
    return is_label_value(json_string_value(value)) && json_array_append(values, value) == 0;
}

static bool take_set(const char **at, json_t *values)
{
    bool valid = take(at, "(") && take_value(at, values);
    while (valid && take(at, ","))
        valid = take_value(at, values);
    return valid && take(at, ")");
}

/* "In" or "NotIn" for an equals sign of either kind; NULL if there is none. */
static const char *take_comparison(const char **at)
{
    if (take(at, "!="))
        return "NotIn";
    return take(at, "==") || take(at, "=") ? "In" : NULL;
}

static json_t *requirement(json_t *key, const char *comparison, json_t *values)
{
    return json_pack("{s:O, s:s, s:O}", "key", key, "operator", comparison, "values", values);
}

static json_t *take_label_requirement(const char **at)
{
    bool negated = take(at, "!");
    json_auto_t *key = take_word(at, WORD_ENDS);
    json_auto_t *values = json_array();
    if (!is_qualified(json_string_value(key)))
        return NULL;
    if (negated)
        return requirement(key, "DoesNotExist", values);
    const char *comparison = take_comparison(at);
    if (comparison)
        return take_value(at, values) ? requirement(key, comparison, values) : NULL;
    bool outside = take(at, "notin");
    if (outside || take(at, "in"))
        return take_set(at, values) ? requirement(key, outside ? "NotIn" : "In", values) : NULL;
    return requirement(key, "Exists", values);
}

static json_t *take_field_requirement(const char **at)
{
    json_auto_t *key = take_word(at, WORD_ENDS);
    const char *comparison = take_comparison(at);
    json_auto_t *values = json_pack("[o]", take_word(at, ","));
    return comparison ? requirement(key, comparison, values) : NULL;
}

static json_t *parse(const char *text, json_t *(*take_requirement)(const char **at))
{
    json_auto_t *requirements = json_array();
    const char *at = text_or(text, "");
    skip_spaces(&at);
    for (bool more = *at; more; more = take(&at, ",")) {
        if (json_array_append_new(requirements, take_requirement(&at)) != 0)
            return NULL;
    }
    return *at ? NULL : json_pack("{s:O}", "matchExpressions", requirements);
}

json_t *selector_parse_labels(const char *text)
{
    return parse(text, take_label_requirement);
}

json_t *selector_parse_fields(const char *text)
{
    return parse(text, take_field_requirement);
}

static bool is_met(json_t *expression, const char *value)
{
    const char *comparison = json_text_of(expression, "operator");
    if (text_equal(comparison, "Exists"))
        return value;
    if (text_equal(comparison, "DoesNotExist"))
        return !value;
    bool listed = value && json_array_has_text(json_object_get(expression, "values"), value);
    return listed == text_equal(comparison, "In");
}

bool selector_object_matches(json_t *selector, json_t *labels)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach (json_object_get(selector, "matchLabels"), key, item) {
        if (!json_equal(item, json_object_get(labels, key)))
            return false;
    }
    json_array_foreach (json_object_get(selector, "matchExpressions"), index, item) {
        if (!is_met(item, json_text_of(labels, json_text_of(item, "key"))))
            return false;
    }
    return true;
}

bool selector_fields_match(json_t *selector, json_t *object)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_object_get(selector, "matchExpressions"), index, item) {
        const char *field = json_text_of(item, "key");
        const char *path = text_equal(field, "source") ? "source.component" : field;
        if (!is_met(item, text_or(json_text_at(object, path), "")))
            return false;
    }
    return true;
}
