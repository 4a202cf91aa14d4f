#include "support/base/json.h"

#include "support/base/text.h"

static json_t *walk(json_t *value, const char *path, size_t length, bool make)
{
    for (size_t at = 0; value && at < length;) {
        size_t key_length = strcspn(path + at, ".");
        json_t *child = json_object_getn(value, path + at, key_length);
        if (make && !json_is_object(child)) {
            child = json_object();
            if (json_object_setn_new(value, path + at, key_length, child) != 0)
                return NULL;
        }
        value = child;
        at += key_length + 1;
    }
    return value;
}

static const char *last_key(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

json_t *json_at(json_t *root, const char *path)
{
    json_t *value = walk(root, path, strlen(path), false);
    return json_is_null(value) ? NULL : value;
}

const char *json_text_at(json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

int64_t json_integer_at(json_t *root, const char *path, int64_t fallback)
{
    json_t *value = json_at(root, path);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool json_true_at(json_t *root, const char *path)
{
    json_t *value = json_at(root, path);
    return json_is_true(value);
}

const char *json_text_of(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_array_has_text(json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (text_equal(json_string_value(json_array_get(array, i)), text))
            return true;
    }
    return false;
}

json_t *json_make_at(json_t *root, const char *path)
{
    return walk(root, path, strlen(path), true);
}

bool json_put_at(json_t *root, const char *path, json_t *value)
{
    const char *key = last_key(path);
    return json_object_set_new(walk(root, path, (size_t)(key - path), true), key, value) == 0;
}

void json_remove_at(json_t *root, const char *path)
{
    const char *key = last_key(path);
    json_object_del(walk(root, path, (size_t)(key - path), false), key);
}

json_t *json_from_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *copy = strdup(text);
    if (copy)
        text_make_utf8(copy);
    return json_string(copy);
}

/* jansson reports a failed allocation as bad syntax or not at all, and clears errno at each number.
 * So it is given a byte at a time, and errno is looked at in between. */
static size_t give_byte(void *buffer, UNUSED size_t length, void *data)
{
    const char **rest = data;
    if (errno == ENOMEM)
        *rest = NULL;
    if (!*rest || !**rest)
        return 0;
    *(char *)buffer = *(*rest)++;
    return 1;
}

json_t *json_parse_as(const char *text, size_t flags, json_error_t *error)
{
    const char *rest = text;
    errno = 0;
    json_t *value = text ? json_load_callback(give_byte, &rest, flags, error) : NULL;
    bool out_of_memory = errno == ENOMEM || (text && !rest);
    if (out_of_memory)
        json_decref(TAKE(value));
    errno = out_of_memory ? ENOMEM : EINVAL;
    return value;
}

json_t *json_parse(const char *text)
{
    return json_parse_as(text, 0, NULL);
}

json_t *json_parse_any(const char *text)
{
    return json_parse_as(text, JSON_DECODE_ANY, NULL);
}

struct json_extent json_extent(const char *text)
{
    struct json_extent extent = {.values = 1};
    size_t depth = 0;
    for (bool quoted = false; *text; text++) {
        if (*text == '"') {
            quoted = !quoted;
        } else if (quoted) {
            text += *text == '\\' && text[1];
        } else if (*text == '[' || *text == '{') {
            depth++;
            extent.values++;
            extent.depth = MAX(extent.depth, depth);
        } else {
            depth -= depth > 0 && (*text == ']' || *text == '}');
            extent.values += *text == ',';
        }
    }
    return extent;
}

static int append_printed(const char *bytes, size_t length, void *data)
{
    struct buffer *text = data;
    buffer_append(text, bytes, length);
    return text->failed ? -1 : 0;
}

char *json_print_as(const json_t *value, size_t flags)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!value || json_dump_callback(value, append_printed, &text, flags | JSON_ENCODE_ANY) != 0)
        return NULL;
    return buffer_take(&text);
}

char *json_print(const json_t *value)
{
    return json_print_as(value, JSON_COMPACT);
}

/* Steals `target`, which may be NULL. */
static json_t *merge(json_t *target, json_t *patch)
{
    if (!json_is_object(patch) || !json_is_object(target)) {
        json_decref(target);
        if (!json_is_object(patch))
            return json_deep_copy(patch);
        target = json_object();
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value)) {
            json_object_del(target, key);
        } else if (json_object_set_new(
                       target, key, merge(json_incref(json_object_get(target, key)), value)) != 0) {
            json_decref(target);
            return NULL;
        }
    }
    return target;
}

json_t *json_merge_patched(json_t *target, json_t *patch)
{
    json_t *copy = json_deep_copy(target);
    return target && !copy ? NULL : merge(copy, patch);
}

json_t *json_from_pairs(const struct orlop_pair *pairs)
{
    json_auto_t *object = json_object();
    for (; pairs && pairs->key; pairs++) {
        if (json_object_set_new(object, pairs->key, json_string(text_or(pairs->value, ""))) != 0)
            return NULL;
    }
    return json_incref(object);
}

struct orlop_pair *json_to_pairs(json_t *object)
{
    struct orlop_pair *pairs = calloc(json_object_size(object) + 1, sizeof(*pairs));
    size_t count = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        if (pairs && json_is_string(value))
            pairs[count++] = (struct orlop_pair){key, json_string_value(value)};
    }
    return pairs;
}
