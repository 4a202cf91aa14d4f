#include "programs/orlop/criterion.h"

#include "support/base/text.h"

#include <strings.h>

#define MOST_INDEX_DIGITS 9
#define BAD_PATH                                                                                   \
    "a path has only keys and indexes, such as {.status.conditions[0].type}; write \\. for a dot " \
    "in a key"

/* Each of these two returns a new step and moves past it, or returns NULL. */
static json_t *take_key(const char **at)
{
    AUTO_BUFFER struct buffer key = {0};
    for (++*at; **at && !strchr(".[]{}*?=", **at); ++*at) {
        *at += **at == '\\' && (*at)[1];
        buffer_append(&key, *at, 1);
    }
    return key.length ? json_string(key.text) : NULL;
}

static json_t *take_index(const char **at)
{
    const char *number = *at + 1;
    size_t digits = strspn(number, "0123456789");
    if (digits == 0 || digits > MOST_INDEX_DIGITS || number[digits] != ']')
        return NULL;
    *at = number + digits + 1;
    return json_integer(strtol(number, NULL, 10));
}

static const char *parse_field(const char *at, struct criterion *criterion)
{
    criterion->type = CRITERION_FIELD;
    criterion->steps = json_array();
    bool braced = *at == '{';
    for (at += braced; *at == '.' || *at == '[';) {
        if (json_array_append_new(criterion->steps, *at == '.' ? take_key(&at) : take_index(&at)))
            return BAD_PATH;
    }
    if (json_array_size(criterion->steps) == 0 || (braced && *at++ != '}') || (*at && *at != '='))
        return BAD_PATH;
    criterion->value = *at ? at + 1 : NULL;
    return NULL;
}

static const char *parse_condition(const char *at, struct criterion *criterion)
{
    size_t length = strcspn(at, "=");
    criterion->type = CRITERION_CONDITION;
    criterion->condition = strndup(at, length);
    criterion->value = at[length] ? at + length + 1 : "True";
    bool is_status = strcasecmp(criterion->value, "True") == 0 ||
                     strcasecmp(criterion->value, "False") == 0 ||
                     strcasecmp(criterion->value, "Unknown") == 0;
    return text_empty(criterion->condition) || !is_status
               ? "write it as condition=Ready, or as condition=Resizing=False"
               : NULL;
}

const char *criterion_parse(const char *text, struct criterion *criterion)
{
    *criterion = (struct criterion){CRITERION_CREATE};
    if (text_starts(text, "condition="))
        return parse_condition(text + strlen("condition="), criterion);
    if (text_starts(text, "jsonpath="))
        return parse_field(text + strlen("jsonpath="), criterion);
    if (strcasecmp(text, "delete") == 0)
        criterion->type = CRITERION_DELETE;
    else if (strcasecmp(text, "create") != 0)
        return "use create, delete, condition=TYPE or jsonpath={.PATH}=VALUE";
    return NULL;
}

void criterion_clear(struct criterion *criterion)
{
    free(criterion->condition);
    json_decref(criterion->steps);
}

static json_t *status_of(const char *type, json_t *object)
{
    size_t index = 0;
    json_t *condition = NULL;
    json_array_foreach (json_at(object, "status.conditions"), index, condition) {
        if (strcasecmp(text_or(json_text_of(condition, "type"), ""), type) == 0)
            return json_at(condition, "status");
    }
    return NULL;
}

char *criterion_read(const struct criterion *criterion, json_t *object)
{
    json_t *value = criterion->condition ? status_of(criterion->condition, object) : object;
    size_t index = 0;
    json_t *step = NULL;
    json_array_foreach (criterion->steps, index, step)
        value = json_is_string(step) ? json_object_get(value, json_string_value(step))
                                     : json_array_get(value, (size_t)json_integer_value(step));
    if (!value || json_is_null(value))
        return NULL;
    return json_is_string(value) ? strdup(json_string_value(value))
                                 : json_print_as(value, JSON_COMPACT | JSON_ENCODE_ANY);
}

bool criterion_is_met(const struct criterion *criterion, const char *found)
{
    /* A condition that does not hold is usually left out, rather than set to False. */
    if (criterion->type == CRITERION_CONDITION)
        return strcasecmp(text_or(found, "False"), criterion->value) == 0;
    return found && (!criterion->value || text_equal(found, criterion->value));
}
