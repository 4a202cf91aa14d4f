#include "programs/orlop/conform.h"

#include "support/cli/output.h"
#include "support/kube/quantity.h"
#include "support/yaml/scalar.h"

struct check {
    const struct documents *documents;
    json_t *problems;
    /* Of the whole object. */
    const struct field *schema;
};

/* A value's place in its file and in its object. */
struct place {
    struct origin origin;
    const char *path;
};

ORLOP_PRINTF(3, 4)
static void complain(const struct check *check, const struct place *place, const char *format, ...)
{
    AUTO_FREE char *cause = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *text = must(text_format("%s: %s", place->path, cause));
    json_array_append_new(check->problems, json_pack("{s:i, s:o}", "line", (int)place->origin.line,
                                                     "text", json_from_text(text)));
}

static char *child_path(const char *path, const char *key)
{
    return must(text_format("%s%s%s", path, *path ? "." : "", key));
}

/* The words of a field's `names`, as a new array. */
static json_t *names_of(const struct field *field)
{
    json_t *names = json_array();
    for (const char *at = field->names; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        json_array_append_new(names, json_stringn(at, length));
        at += length;
    }
    return names;
}

/* The allocated path of a place no deeper than `depth` where `key` is a field, or NULL. */
static char *find_home(const struct field *fields, const char *path, const char *key, int depth)
{
    if (schema_field(fields, key))
        return child_path(path, key);
    char *home = NULL;
    for (; depth > 0 && !home && fields->names; fields++) {
        if (!fields->fields)
            continue;
        AUTO_FREE char *name = must(strndup(fields->names, strcspn(fields->names, " ")));
        AUTO_FREE char *below = child_path(path, name);
        home = find_home(fields->fields, below, key, depth - 1);
    }
    return home;
}

static void complain_of_unknown(const struct check *check, const struct place *place,
                                const struct field *fields, const char *key)
{
    AUTO_FREE char *home = NULL;
    for (int depth = 0; !home && depth < 8; depth++)
        home = find_home(check->schema, "", key, depth);
    json_auto_t *known = json_array();
    for (; fields->names; fields++) {
        json_auto_t *names = names_of(fields);
        json_array_extend(known, names);
    }
    struct nearest nearest = {.word = key};
    for (size_t i = 0; i < json_array_size(known); i++)
        nearest_offer(&nearest, json_string_value(json_array_get(known, i)));

    if (strstr(key, "\u00a0"))
        complain(check, place, "this line holds no-break spaces: replace them by plain ones");
    else if (home && (!nearest.best || nearest.distance > 1))
        complain(check, place, "unknown field here: check its indentation, or did you mean %s?",
                 home);
    else
        complain(check, place, "unknown field%s",
                 text_or(suggestion(&nearest, "").text, ": remove it, or check its spelling"));
}

static void conform_object(const struct check *check, json_t *object, const struct field *fields,
                           const char *path);

static json_t *conform_quantity(const struct check *check, const struct place *place,
                                enum field_type type, const char *text)
{
    struct size_problem problem;
    uint64_t bytes = 0;
    int64_t amount = 0;
    if (type == FIELD_SIZE && !size_parse(text, &bytes, &problem))
        complain(check, place, "%s", problem.text);
    else if (type == FIELD_QUANTITY && !quantity_parse(text, &amount))
        complain(check, place, "\"%s\" is not a quantity, such as 2 or 500m", text);
    else
        return json_string(text);
    return json_null();
}

/* These return a new value to put in place of the old one, NULL to keep that, or JSON's null if it
 * is a mistake. */
static json_t *conform_scalar(const struct check *check, const struct place *place,
                              enum field_type type, json_t *value)
{
    const char *text = json_is_string(value) ? json_string_value(value) : place->origin.spelling;
    if (!text) {
        complain(check, place, "expected a single value, not %s",
                 json_is_array(value)    ? "a list"
                 : json_is_object(value) ? "a mapping: put quotes around text that holds \": \""
                                         : "an empty one");
        return json_null();
    }
    if (type == FIELD_TEXT)
        return json_string(text);
    if (type == FIELD_SIZE || type == FIELD_QUANTITY)
        return conform_quantity(check, place, type, text);

    json_auto_t *meaning = scalar_resolve(text);
    if (type == FIELD_INTEGER ? json_is_integer(meaning) : json_is_boolean(meaning))
        return json_incref(meaning);
    complain(check, place, "expected %s, not \"%s\"",
             type == FIELD_INTEGER ? "a whole number" : "true or false", text);
    return json_null();
}

static json_t *conform_one(const struct check *check, const struct place *place,
                           const struct field *field, json_t *value)
{
    if (field->type != FIELD_OBJECT)
        return conform_scalar(check, place, field->type, value);
    if (json_is_object(value))
        conform_object(check, value, field->fields, place->path);
    else
        complain(check, place, "expected fields, each written as \"name: value\"%s",
                 json_is_array(value) ? ", with no dash before it"
                                      : ", with a space after the colon");
    return json_is_object(value) ? NULL : json_null();
}

static json_t *conform_list(const struct check *check, const struct place *place,
                            const struct field *field, json_t *list)
{
    bool sound = json_is_array(list);
    if (!sound)
        complain(check, place, "expected a list: put \"- \" before each item, or write [a, b]");
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (list, index, item) {
        AUTO_FREE char *path = must(text_format("%s[%zu]", place->path, index));
        struct place item_place = {documents_item(check->documents, list, index), path};
        json_t *better = conform_one(check, &item_place, field, item);
        sound &= !json_is_null(better);
        if (better)
            json_array_set_new(list, index, better);
    }
    return sound ? NULL : json_null();
}

static void conform_object(const struct check *check, json_t *object, const struct field *fields,
                           const char *path)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (object, next, key, value) {
        AUTO_FREE char *below = child_path(path, key);
        struct place place = {documents_member(check->documents, object, key), below};
        const struct field *field = schema_field(fields, key);
        if (!field)
            field = schema_field(fields, FIELD_OTHERS);
        json_t *better = NULL;
        if (!field) {
            complain_of_unknown(check, &place, fields, key);
            better = json_null();
        } else if (field->type != FIELD_ANY && !json_is_null(value)) {
            better = field->list ? conform_list(check, &place, field, value)
                                 : conform_one(check, &place, field, value);
        }
        if (json_is_null(better))
            json_object_del(object, key);
        else if (better)
            json_object_set_new(object, key, better);
    }
}

void conform(const struct documents *documents, json_t *object, const struct field *fields,
             json_t *problems)
{
    conform_object(&(struct check){documents, problems, fields}, object, fields, "");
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

/* A short word counts only between quotes. Most messages name the object itself. */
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
    /* Their keys are unusual enough to be recognised alone. */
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
