/* Finding fields, and walking an object beside its table. */
#include "support/base/text.h"
#include "support/schema/schema.h"
#include "support/time/clock.h"

const struct orlop_field *schema_field(const struct orlop_field *fields, const char *name)
{
    const struct orlop_field *others = NULL;
    for (; fields && fields->name; fields++) {
        if (strcmp(fields->name, name) == 0)
            return fields;
        if (strcmp(fields->name, "*") == 0)
            others = fields;
    }
    return others;
}

bool schema_is_complete(const struct orlop_field *field)
{
    return field->type != TYPE_ANY && !(field->flags & OPEN) &&
           (field->type != TYPE_OBJECT || field->fields);
}

const char *schema_expected(const struct orlop_field *field, json_t *value)
{
    if (field->flags & LIST)
        return json_is_array(value) ? NULL : "a list, as in [a, b]";
    if (field->flags & MAP)
        return json_is_object(value) ? NULL : "a map, as in {key: value}";
    int64_t number = json_integer_value(value);
    switch (field->type) {
    case TYPE_TEXT:
        return json_is_string(value) ? NULL : "text: write it in quotes";
    case TYPE_BOOLEAN:
        return json_is_boolean(value) ? NULL : "true or false, without quotes";
    case TYPE_INT32:
        return json_is_integer(value) && number >= INT32_MIN && number <= INT32_MAX
                   ? NULL
                   : "a whole number below 2147483648, without quotes";
    case TYPE_INT64:
        return json_is_integer(value) ? NULL : "a whole number, without quotes";
    case TYPE_TIME:
        return timestamp_parse(json_string_value(value), &number)
                   ? NULL
                   : "a time such as 2030-01-31T12:00:00Z";
    case TYPE_QUANTITY:
    case TYPE_SIZE:
        return json_is_string(value) || json_is_number(value) ? NULL : "a quantity such as 512Mi";
    case TYPE_OBJECT:
        return json_is_object(value) ? NULL : "a map of fields";
    default:
        return NULL;
    }
}

static void walk_value(struct walker *walker, const struct visit *visit);

/* With no table, every member is an `item`. */
static void walk_members(struct walker *walker, const struct visit *outer,
                         const struct orlop_field *table, const struct orlop_field *item)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (outer->value, next, key, value) {
        const struct orlop_field *field = table ? schema_field(table, key) : item;
        if (!field || !json_is_null(value))
            walk_value(walker, &(struct visit){.parent = outer->value,
                                               .key = key,
                                               .value = value,
                                               .old = json_object_get(outer->old, key),
                                               .place = PLACE(outer->place, key),
                                               .field = field,
                                               .table = table});
    }
}

static void walk_value(struct walker *walker, const struct visit *visit)
{
    const struct orlop_field *field = visit->field;
    if (!walker->enter(walker, visit) || !field)
        return;
    struct orlop_field item = *field;
    item.flags &= ~(uint32_t)(LIST | MAP);
    if (field->flags & LIST) {
        for (size_t i = 0; i < json_array_size(visit->value); i++)
            walk_value(walker, &(struct visit){.parent = visit->value,
                                               .index = i,
                                               .value = json_array_get(visit->value, i),
                                               .old = json_array_get(visit->old, i),
                                               .place = PLACE_ITEM(visit->place, i),
                                               .field = &item});
    } else if (field->flags & MAP) {
        walk_members(walker, visit, field->type == TYPE_OBJECT ? NULL : field->fields, &item);
    } else if (field->type == TYPE_OBJECT && field->fields) {
        walk_members(walker, visit, field->fields, NULL);
    }
    if (walker->leave)
        walker->leave(walker, visit);
}

void schema_walk(struct walker *walker, const struct place *place, const struct orlop_field *fields,
                 json_t *object, json_t *old)
{
    walk_members(walker, &(struct visit){.value = object, .old = old, .place = place}, fields,
                 NULL);
}
