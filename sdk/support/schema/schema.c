#include "support/schema/schema.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <inttypes.h>

bool same_value(json_t *left, json_t *right)
{
    return left == right || json_equal(left, right);
}

void default_to(struct verdict *verdict, json_t *object, const char *path, json_t *value)
{
    if (json_at(object, path))
        json_decref(value);
    else
        verdict_allocated(verdict, json_put_at(object, path, value));
}

/* Kubernetes keeps the family of the unit (binary, decimal or exponent), and takes the largest
 * unit of it that leaves a whole number. */
static json_t *canonical_quantity(const char *text, int64_t value)
{
    const char *unit = text + strspn(text, "+-.0123456789");
    bool exponent = (*unit == 'e' || *unit == 'E') && unit[1] && unit[1] != 'i';
    int64_t milli = 0;
    if (quantity_parse_milli(text, &milli) && milli % 1000 != 0)
        return json_sprintf("%" PRId64 "%s", milli, exponent ? "e-3" : "m");
    if (text_ends(unit, "i"))
        return json_string(quantity_format(value).text);
    int steps = 0;
    for (; value != 0 && value % 1000 == 0; steps++)
        value /= 1000;
    if (steps == 0)
        return json_sprintf("%" PRId64, value);
    if (exponent)
        return json_sprintf("%" PRId64 "e%d", value, 3 * steps);
    return json_sprintf("%" PRId64 "%c", value, "kMGTPE"[steps - 1]);
}

static json_t *normal_quantity(struct verdict *verdict, const struct place *place, json_t *value)
{
    char number[32] = "";
    if (json_is_integer(value))
        snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        snprintf(number, sizeof(number), "%.15g", json_real_value(value));
    const char *text = text_or(json_string_value(value), number);
    int64_t parsed = 0;
    if (quantity_parse(text, &parsed))
        return canonical_quantity(text, parsed);
    struct size_problem problem;
    uint64_t bytes = 0;
    size_parse(text, &bytes, &problem);
    verdict_add(verdict, place, CAUSE_INVALID, "%s", problem.text);
    return json_incref(value);
}

/* What one value of the field must be, or NULL if it is that. Of a list or a map, one item. */
static const char *expected_item(const struct orlop_field *field, json_t *value)
{
    return schema_expected(&(struct orlop_field){.type = field->type}, value);
}

static bool is_checked(const struct orlop_field *field)
{
    return field->type != TYPE_ANY && !(field->flags & UNCHECKED);
}

/* A new reference to the value in its normal form, or NULL if memory ran out. */
static json_t *normal_value(struct verdict *verdict, const struct place *place,
                            const struct orlop_field *field, json_t *value)
{
    int64_t time = 0;
    if (json_is_null(value) && field->type == TYPE_TEXT)
        return json_string("");
    if (expected_item(field, value))
        verdict_add(verdict, place, CAUSE_INVALID, "must be %s", expected_item(field, value));
    else if (field->type == TYPE_QUANTITY || field->type == TYPE_SIZE)
        return normal_quantity(verdict, place, value);
    else if (field->type == TYPE_TIME && timestamp_parse(json_string_value(value), &time))
        return json_string(timestamp_format(time).text);
    else if (field->type == TYPE_OBJECT && field->fields)
        schema_normalize(verdict, place, field->fields, value);
    return json_incref(value);
}

static void normalize_items(struct verdict *verdict, const struct place *place,
                            const struct orlop_field *field, json_t *items)
{
    if (schema_expected(field, items)) {
        verdict_add(verdict, place, CAUSE_INVALID, "must be %s", schema_expected(field, items));
        return;
    }
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach (items, index, item) {
        json_t *normal = normal_value(verdict, PLACE_ITEM(place, index), field, item);
        verdict_allocated(verdict, json_array_set_new(items, index, normal) == 0);
    }
    json_object_foreach (items, key, item) {
        json_t *normal = normal_value(verdict, PLACE(place, key), field, item);
        verdict_allocated(verdict, json_object_set_new_nocheck(items, key, normal) == 0);
    }
}

static bool counts_as_absent(const struct orlop_field *field, json_t *value)
{
    if (json_is_null(value))
        return true;
    if (field->flags & LIST)
        return json_is_array(value) && json_array_size(value) == 0;
    if (field->flags & MAP)
        return json_is_object(value) && json_object_size(value) == 0;
    if (expected_item(field, value))
        return false;
    if (field->flags & OMIT_ZERO)
        return !json_is_true(value) && json_integer_value(value) == 0;
    return field->type == TYPE_TEXT && !(field->flags & KEEP_EMPTY) &&
           json_string_length(value) == 0;
}

void schema_normalize(struct verdict *verdict, const struct place *place,
                      const struct orlop_field *fields, json_t *object)
{
    for (const struct orlop_field *field = fields; field->name; field++) {
        if (!is_checked(field))
            continue;
        json_t *value = json_object_get(object, field->name);
        if (value && counts_as_absent(field, value)) {
            json_object_del(object, field->name);
            value = NULL;
        }
        json_auto_t *fallback =
            !value && field->default_json ? json_parse_any(field->default_json) : NULL;
        verdict_allocated(verdict, value || fallback || !field->default_json);
        if (!value && !fallback)
            continue;
        const struct place *here = PLACE(place, field->name);
        if (field->flags & (LIST | MAP)) {
            if (!value)
                verdict_allocated(verdict, json_object_set(object, field->name, fallback) == 0);
            normalize_items(verdict, here, field, value ? value : fallback);
        } else {
            json_t *normal = normal_value(verdict, here, field, value ? value : fallback);
            verdict_allocated(verdict,
                              json_object_set_new_nocheck(object, field->name, normal) == 0);
        }
    }
}

static bool is_choice(const char *choices, const char *text)
{
    for (const char *at = choices; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ",");
        if (strlen(text) == length && strncmp(at, text, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static void validate_value(struct verdict *verdict, const struct place *place,
                           const struct orlop_field *field, json_t *value, json_t *old)
{
    if (expected_item(field, value))
        return;
    const char *text = json_string_value(value);
    if (field->choices && text && !is_choice(field->choices, text))
        verdict_add(verdict, place, CAUSE_UNSUPPORTED, "\"%.80s\": use one of %s", text,
                    field->choices);
    if ((field->flags & NOT_NEGATIVE) && (json_integer_value(value) < 0 || text_starts(text, "-")))
        verdict_add(verdict, place, CAUSE_INVALID, "must be 0 or more");
    if (field->type == TYPE_OBJECT && field->fields)
        schema_validate(verdict, place, field->fields, value, old);
    if (field->rule)
        field->rule->check(verdict, place, value, old);
}

void schema_validate(struct verdict *verdict, const struct place *place,
                     const struct orlop_field *fields, json_t *object, json_t *old)
{
    for (const struct orlop_field *field = fields; field->name; field++) {
        if (field->flags & UNCHECKED)
            continue;
        const struct place *here = PLACE(place, field->name);
        json_t *value = json_object_get(object, field->name);
        json_t *before = json_object_get(old, field->name);
        if (old && (field->flags & IMMUTABLE) && !same_value(value, before))
            verdict_add(verdict, here, CAUSE_FORBIDDEN,
                        "field is immutable: leave it as it is, or make a new object");
        if (!value) {
            if (field->flags & REQUIRED)
                verdict_add(verdict, here, CAUSE_REQUIRED, "%s", text_or(field->hint, "add it"));
            continue;
        }
        if (!(field->flags & (LIST | MAP))) {
            validate_value(verdict, here, field, value, before);
            continue;
        }
        size_t index = 0;
        const char *key = NULL;
        json_t *item = NULL;
        json_array_foreach (value, index, item)
            validate_value(verdict, PLACE_ITEM(here, index), field, item, NULL);
        json_object_foreach (value, key, item)
            validate_value(verdict, PLACE(here, key), field, item, NULL);
    }
}
