#include "support/cli/names.h"

#include <ctype.h>

static const struct orlop_kind *kind_of(json_t *object)
{
    return kind_named(known_kinds, json_text_of(object, "kind"));
}

static struct short_text lower_case(const char *word)
{
    struct short_text result = {""};
    for (size_t i = 0; word[i] && i + 1 < sizeof(result.text); i++)
        result.text[i] = (char)tolower((unsigned char)word[i]);
    return result;
}

bool object_is(json_t *object, const char *kind)
{
    return text_equal(json_text_of(object, "kind"), kind);
}

struct label object_label(json_t *object)
{
    const char *version = text_or(json_text_of(object, "apiVersion"), "");
    const char *slash = strchr(version, '/');
    struct label label;
    snprintf(label.text, sizeof(label.text), "%s%s%.*s/%s",
             lower_case(text_or(json_text_of(object, "kind"), "")).text, slash ? "." : "",
             slash ? (int)(slash - version) : 0, version, text_or(object_name(object), ""));
    return label;
}

struct label name_arguments(json_t *object)
{
    const char *namespace_name = text_or(object_namespace(object), "default");
    bool usual = text_equal(namespace_name, "default");
    struct label label;
    snprintf(label.text, sizeof(label.text), "%s%s%s", object_name(object), usual ? "" : " -n ",
             usual ? "" : namespace_name);
    return label;
}

struct label object_arguments(json_t *object)
{
    const struct orlop_kind *kind = kind_of(object);
    struct label label;
    snprintf(label.text, sizeof(label.text), "%s %s",
             text_or(text_or(kind_alias(kind), kind->short_name), lower_case(kind->name).text),
             name_arguments(object).text);
    return label;
}

char *object_path(json_t *object)
{
    return must(kind_path(kind_of(object), object_namespace(object), object_name(object)));
}

const char *name_of_kind(const char *operand, const char *kind)
{
    const char *slash = strchr(operand, '/');
    AUTO_FREE char *word = must(strndup(operand, strcspn(operand, "./")));
    const struct orlop_kind *named = kind_from_word(known_kinds, word);
    return slash && named && text_equal(named->name, kind) ? slash + 1 : operand;
}

char *kind_words(const char *separator)
{
    struct buffer words = {0};
    for (const struct orlop_kind *const *kind = known_kinds; *kind; kind++) {
        /* Their short names are what everybody writes. */
        bool brief =
            text_equal((*kind)->name, KIND_VOLUME) || text_equal((*kind)->name, KIND_CLAIM);
        if ((*kind)->fields)
            buffer_join(&words, separator,
                        brief ? (*kind)->short_name
                              : text_or(kind_alias(*kind), lower_case((*kind)->name).text));
    }
    return must(buffer_take(&words));
}

const struct orlop_kind *kind_argument(const struct invocation *call, const char *word)
{
    /* kubectl's own output names the group too: "cronjob.batch". */
    AUTO_FREE char *bare = must(strndup(word, strcspn(word, "./")));
    const struct orlop_kind *kind = kind_from_word(known_kinds, bare);
    if (kind && kind->fields)
        return kind;
    AUTO_FREE char *words = kind_words(", ");
    usage_error(call, "\"%s\" is not a kind: use one of %s", word, words);
    return NULL;
}

bool selection_from_operands(struct invocation *call, struct selection *selection)
{
    const char **operands = call->operands;
    bool joined = strchr(operands[0], '/');
    *selection = (struct selection){kind_argument(call, operands[0]), operands + !joined};
    if (!selection->kind)
        return false;
    for (; joined && *operands; operands++) {
        const char *slash = strchr(*operands, '/');
        const struct orlop_kind *kind = slash ? kind_argument(call, *operands) : selection->kind;
        if (kind && kind != selection->kind)
            usage_error(call, "name one kind at a time");
        if (kind != selection->kind)
            return false;
        *operands = slash ? slash + 1 : *operands;
    }
    if (selection->names[0] && kind_is_namespaced(selection->kind) && !call->namespace_name) {
        usage_error(call, "a name needs its namespace: use -n, not -A");
        return false;
    }
    return true;
}

json_t *selection_fetch(struct invocation *call, const struct selection *selection)
{
    const struct orlop_kind *kind = selection->kind;
    const char *const *name = selection->names;
    json_auto_t *objects = json_array();
    do {
        json_auto_t *reply = client_get(&call->client, kind->name, call->namespace_name, *name);
        if (!reply)
            return NULL;
        if (*name)
            json_array_append(objects, reply);
        else
            json_array_extend(objects, json_at(reply, "items"));
    } while (*name && *++name);

    /* Kubernetes leaves these out of the items of a list. */
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_put_at(json_array_get(objects, i), "apiVersion", json_string(kind->api_version));
        json_put_at(json_array_get(objects, i), "kind", json_string(kind->name));
    }
    return json_incref(objects);
}
