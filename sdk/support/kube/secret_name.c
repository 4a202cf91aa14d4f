#include "support/kube/secret_name.h"

struct secret_key secret_key(const char *prefix, const char *use, const char *part)
{
    struct secret_key key;
    snprintf(key.text, sizeof(key.text), "%s%s%ssecret-%s", prefix, use, *use ? "-" : "", part);
    return key;
}

bool secret_key_is_for(const char *key, const char *use)
{
    return text_equal(key, secret_key(SECRET_PARAMETER_PREFIX, use, "name").text) ||
           text_equal(key, secret_key(SECRET_PARAMETER_PREFIX, use, "namespace").text);
}

bool secret_is_named(json_t *parameters, const char *use)
{
    return json_object_get(parameters, secret_key(SECRET_PARAMETER_PREFIX, use, "name").text) ||
           json_object_get(parameters, secret_key(SECRET_PARAMETER_PREFIX, use, "namespace").text);
}

bool secret_part_is_plain(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    return length > 0 && length <= 253 && !text[length] && *text != '.' && *text != '-';
}

static bool fill_part(json_t *parameters, struct secret_key key, struct secret_tokens tokens,
                      struct buffer *out, struct buffer *problem)
{
    const char *at = json_text_of(parameters, key.text);
    size_t start = out->length;
    if (text_empty(at)) {
        buffer_printf(problem, "the class lacks %s: a secret needs both a name and a namespace",
                      key.text);
        return false;
    }
    for (const char *open; (open = strstr(at, "${")) && strchr(open, '}');) {
        int length = (int)strcspn(open + 2, "}");
        AUTO_FREE char *token = strndup(open + 2, (size_t)length);
        const char *value = token ? json_text_of(tokens.values, token) : NULL;
        if (!value) {
            buffer_printf(problem, "${%.*s} in the class's %s has no value. It may use %s", length,
                          open + 2, key.text, tokens.listed);
            return false;
        }
        buffer_printf(out, "%.*s%s", (int)(open - at), at, value);
        at = open + length + 3;
    }
    buffer_printf(out, "%s", at);
    if (!out->failed && secret_part_is_plain(out->text + start))
        return true;
    buffer_printf(
        problem,
        "the class's %s gives \"%.80s\": it must be lower-case letters, digits, '-' and '.'",
        key.text, out->failed ? "" : out->text + start);
    return false;
}

bool secret_name_fill(json_t *parameters, const char *use, struct secret_tokens for_namespace,
                      struct secret_tokens for_name, struct buffer *name, struct buffer *problem)
{
    if (!fill_part(parameters, secret_key(SECRET_PARAMETER_PREFIX, use, "namespace"), for_namespace,
                   name, problem))
        return false;
    buffer_printf(name, "/");
    return fill_part(parameters, secret_key(SECRET_PARAMETER_PREFIX, use, "name"), for_name, name,
                     problem);
}
