/* Reaching into JSON values. A path is keys joined by dots. Every reader takes NULL, and gives
 * NULL, false or the fallback for what is absent or of another type. */
#ifndef SUPPORT_BASE_JSON_H
#define SUPPORT_BASE_JSON_H

#include "support/base/util.h"

#include <jansson.h>
#include <orlop/base.h>

/* The cleanup for a json_t * is jansson's own json_auto_t. */

json_t *json_at(json_t *root, const char *path);
const char *json_text_at(json_t *root, const char *path);
int64_t json_integer_at(json_t *root, const char *path, int64_t fallback);
bool json_true_at(json_t *root, const char *path);
/* For a key that may itself hold dots. */
const char *json_text_of(json_t *object, const char *key);
bool json_array_has_text(json_t *array, const char *text);

/* The object at a path, made if it is missing. NULL if memory ran out. */
json_t *json_make_at(json_t *root, const char *path);
/* Makes the objects on the way. Steals `value`, even on failure; fails if that is NULL. */
bool json_put_at(json_t *root, const char *path, json_t *value);
void json_remove_at(json_t *root, const char *path);

/* A string even from bytes that are not UTF-8, or JSON's null for NULL. */
json_t *json_from_text(const char *text);
/* An object or an array. NULL with errno ENOMEM if memory ran out, and with EINVAL if `text` is
 * NULL or anything else. Use it rather than json_loads(), which cannot tell the two apart. */
json_t *json_parse(const char *text);
/* The same for any value. */
json_t *json_parse_any(const char *text);
/* The same with jansson's flags. `error` may be NULL. */
json_t *json_parse_as(const char *text, size_t flags, json_error_t *error);
/* How large the parsed value would be, found without allocating. Empty containers count twice. */
struct json_extent {
    size_t values;
    size_t depth;
};
struct json_extent json_extent(const char *text);
/* Compact and allocated. NULL for NULL, or if memory ran out. */
char *json_print(const json_t *value);
/* With the flags of json_dumps(), which itself may leave out part of a key if memory runs out. */
char *json_print_as(const json_t *value, size_t flags);

/* A new value: `target` after a JSON merge patch (RFC 7386). It shares nothing with either. */
json_t *json_merge_patched(json_t *target, json_t *patch);

json_t *json_from_pairs(const struct orlop_pair *pairs);
/* An allocated list whose text is borrowed from `object`. Other values than strings are skipped. */
struct orlop_pair *json_to_pairs(json_t *object);

#endif
