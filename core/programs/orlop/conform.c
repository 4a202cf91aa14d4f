#include "programs/orlop/conform.h"

#include "support/cli/output.h"
#include "support/kube/quantity.h"
#include "support/yaml/scalar.h"

struct check {
    struct walker walker;
    const struct documents *documents;
    json_t *problems;
    /* Of the whole object. */
    const struct orlop_field *schema;
};

static struct origin origin_of(const struct check *check, const struct visit *visit)
{
    return visit->key ? documents_member(check->documents, visit->parent, visit->key)
                      : documents_item(check->documents, visit->parent, visit->index);
}

/* Steals the value. JSON's null stands for a mistake, and takes the field away. */
static void replace(const struct visit *visit, json_t *value)
{
    if (!visit->key)
        json_array_set_new(visit->parent, visit->index, value);
    else if (json_is_null(value))
        json_object_del(visit->parent, visit->key);
    else
        json_object_set_new(visit->parent, visit->key, value);
}

ORLOP_PRINTF(3, 4)
static void complain(const struct check *check, const struct visit *visit, const char *format, ...)
{
    AUTO_FREE char *cause = FORMAT_ARGUMENTS(format);
    AUTO_BUFFER struct buffer text = {0};
    place_write(&text, visit->place);
    buffer_printf(&text, ": %s", cause);
    json_array_append_new(check->problems,
                          json_pack("{s:i, s:o}", "line", (int)origin_of(check, visit).line, "text",
                                    json_from_text(buffer_text(&text))));
    replace(visit, json_null());
}

static char *child_path(const char *path, const char *key)
{
    return must(text_format("%s%s%s", path, *path ? "." : "", key));
}

/* The allocated path of a place no deeper than `depth` where `key` is a field, or NULL. */
static char *find_home(const struct orlop_field *fields, const char *path, const char *key,
                       int depth)
{
    const struct orlop_field *own = schema_field(fields, key);
    if (own && text_equal(own->name, key))
        return child_path(path, key);
    char *home = NULL;
    for (; depth > 0 && !home && fields->name; fields++) {
        if (!fields->fields || !schema_is_complete(fields))
            continue;
        AUTO_FREE char *below = child_path(path, fields->name);
        home = find_home(fields->fields, below, key, depth - 1);
    }
    return home;
}

static void complain_of_unknown(const struct check *check, const struct visit *visit)
{
    AUTO_FREE char *home = NULL;
    for (int depth = 0; !home && depth < 8; depth++)
        home = find_home(check->schema, "", visit->key, depth);
    struct nearest nearest = {.word = visit->key};
    for (const struct orlop_field *field = visit->table; field->name; field++)
        nearest_offer(&nearest, field->name);

    if (strstr(visit->key, "\u00a0"))
        complain(check, visit, "this line holds no-break spaces: replace them by plain ones");
    else if (home && (!nearest.best || nearest.distance > 1))
        complain(check, visit, "unknown field here: check its indentation, or did you mean %s?",
                 home);
    else
        complain(check, visit, "unknown field%s",
                 text_or(suggestion(&nearest, "").text, ": remove it, or check its spelling"));
}

/* Gives a value its field's type, by how it was spelt. */
static void conform_scalar(const struct check *check, const struct visit *visit)
{
    json_t *value = visit->value;
    uint32_t type = visit->field->type;
    const char *text =
        json_is_string(value) ? json_string_value(value) : origin_of(check, visit).spelling;
    bool integer = type == TYPE_INT32 || type == TYPE_INT64;
    json_auto_t *meaning = text && (integer || type == TYPE_BOOLEAN) ? scalar_resolve(text) : NULL;
    struct size_problem problem;
    uint64_t bytes = 0;
    int64_t amount = 0;
    if (!text)
        complain(check, visit, "expected a single value, not %s",
                 json_is_array(value)    ? "a list"
                 : json_is_object(value) ? "a mapping: put quotes around text that holds \": \""
                                         : "an empty one");
    else if (type == TYPE_SIZE && !size_parse(text, &bytes, &problem))
        complain(check, visit, "%s", problem.text);
    else if (type == TYPE_QUANTITY && !quantity_parse(text, &amount))
        complain(check, visit, "\"%s\" is not a quantity, such as 2 or 500m", text);
    else if (integer && !json_is_integer(meaning))
        complain(check, visit, "expected a whole number, not \"%s\"", text);
    else if (type == TYPE_BOOLEAN && !json_is_boolean(meaning))
        complain(check, visit, "expected true or false, not \"%s\"", text);
    else
        replace(visit, meaning ? json_incref(meaning) : json_string(text));
}

static bool enter(struct walker *walker, const struct visit *visit)
{
    const struct check *check = CONTAINER_OF(walker, struct check, walker);
    const struct orlop_field *field = visit->field;
    if (field && !schema_is_complete(field))
        return false;
    if (!field)
        complain_of_unknown(check, visit);
    else if (!(field->flags & (LIST | MAP)) && field->type != TYPE_OBJECT)
        conform_scalar(check, visit);
    else if (!schema_expected(field, visit->value))
        return true;
    else if (field->flags & LIST)
        complain(check, visit, "expected a list: put \"- \" before each item, or write [a, b]");
    else
        complain(check, visit, "expected fields, each written as \"name: value\"%s",
                 json_is_array(visit->value) ? ", with no dash before it"
                                             : ", with a space after the colon");
    return false;
}

/* Removes the whole list if one of its items was mistaken. */
static void leave(UNUSED struct walker *walker, const struct visit *visit)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (visit->value, index, item) {
        if (json_is_null(item)) {
            replace(visit, json_null());
            return;
        }
    }
}

void conform(const struct documents *documents, json_t *object, const struct orlop_kind *kind,
             json_t *problems)
{
    const struct schema schema = schema_of(kind);
    struct check check = {{enter, leave}, documents, problems, schema.fields};
    schema_walk(&check.walker, NULL, schema.fields, object, NULL);
}

struct search {
    const struct documents *documents;
    const char *message;
    /* Of the longest mention so far. */
    size_t length;
    unsigned line;
};

static void weigh(struct search *search, const char *mention, unsigned line)
{
    if (line && strlen(mention) > search->length && strstr(search->message, mention)) {
        search->length = strlen(mention);
        search->line = line;
    }
}

/* A short value counts only if quoted. Name and kind never do, as most messages include them. */
static void weigh_value(struct search *search, json_t *value, const char *path, unsigned line)
{
    const char *text = json_string_value(value);
    if (!text || text_equal(path, "metadata.name") || text_equal(path, "kind"))
        return;
    AUTO_FREE char *mention = must(text_format(strlen(text) < 8 ? "\"%s\"" : "%s", text));
    weigh(search, mention, line);
}

static void search_below(struct search *search, json_t *value, const char *path)
{
    const char *key = NULL;
    json_t *child = NULL;
    size_t index = 0;
    /* The keys of these maps are distinctive enough to be matched without their path. */
    bool free_keys = text_ends(path, "annotations") || text_ends(path, "parameters") ||
                     text_ends(path, "volumeAttributes");
    json_object_foreach (value, key, child) {
        AUTO_FREE char *below = child_path(path, key);
        unsigned line = documents_member(search->documents, value, key).line;
        weigh(search, *path && !free_keys ? below : key, line);
        weigh_value(search, child, below, line);
        search_below(search, child, below);
    }
    json_array_foreach (value, index, child) {
        AUTO_FREE char *below = must(text_format("%s[%zu]", path, index));
        unsigned line = documents_item(search->documents, value, index).line;
        weigh(search, below, line);
        weigh_value(search, child, below, line);
        search_below(search, child, below);
    }
}

unsigned line_of_message(const struct documents *documents, json_t *object, const char *message)
{
    struct search search = {documents, message};
    search_below(&search, object, "");
    return search.line;
}
