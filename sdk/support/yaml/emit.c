#include "support/yaml/emit.h"

#include "support/base/text.h"
#include "support/yaml/scalar.h"

#include <ctype.h>
#include <yaml.h>

static yaml_scalar_style_t style_for(const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((*at < ' ' && *at != '\n') || *at > '~')
            return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    }
    if (strchr(text, '\n'))
        return YAML_LITERAL_SCALAR_STYLE;
    /* Other readers take a bare date for a time, and 12:30 for a number. */
    json_auto_t *meaning = scalar_resolve(text);
    bool timely = isdigit((unsigned char)*text) && !text[strspn(text, "0123456789-+:.TZ")];
    bool misread = !json_is_string(meaning) || timely || text_equal(text, "<<");
    return misread ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
}

/* Each of these returns the new node's number, or 0 on failure. */
static int add_scalar(yaml_document_t *document, const char *text, yaml_scalar_style_t style)
{
    return text ? yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style)
                : 0;
}

static int add_value(yaml_document_t *document, json_t *value);

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int add_object(yaml_document_t *document, json_t *object)
{
    AUTO_FREE const char **keys = calloc(json_object_size(object) + 1, sizeof(*keys));
    if (!keys)
        return 0;
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof(*keys), compare_keys);

    int node = yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE);
    for (size_t i = 0; node && i < count; i++) {
        int key = add_scalar(document, keys[i], style_for(keys[i]));
        int value = add_value(document, json_object_get(object, keys[i]));
        if (!key || !value || !yaml_document_append_mapping_pair(document, node, key, value))
            return 0;
    }
    return node;
}

static int add_value(yaml_document_t *document, json_t *value)
{
    if (json_is_object(value))
        return add_object(document, value);
    if (json_is_string(value))
        return add_scalar(document, json_string_value(value), style_for(json_string_value(value)));
    if (!json_is_array(value)) {
        AUTO_FREE char *text = json_print(value);
        return add_scalar(document, text, YAML_PLAIN_SCALAR_STYLE);
    }
    int node = yaml_document_add_sequence(document, NULL, YAML_ANY_SEQUENCE_STYLE);
    for (size_t i = 0; node && i < json_array_size(value); i++) {
        int item = add_value(document, json_array_get(value, i));
        if (!item || !yaml_document_append_sequence_item(document, node, item))
            return 0;
    }
    return node;
}

static int collect(void *context, unsigned char *bytes, size_t length)
{
    buffer_append(context, (const char *)bytes, length);
    return 1;
}

char *document_emit(json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    yaml_document_t document;
    yaml_emitter_t emitter;
    if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        return NULL;
    if (!add_value(&document, value) || !yaml_emitter_initialize(&emitter)) {
        yaml_document_delete(&document);
        return NULL;
    }
    yaml_emitter_set_output(&emitter, collect, &text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    /* This consumes the document. */
    bool written = yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter);
    yaml_emitter_delete(&emitter);
    return written ? buffer_take(&text) : NULL;
}
