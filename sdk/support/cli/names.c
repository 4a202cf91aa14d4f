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

bool object_print_as_asked(const struct invocation *call, json_t *object)
{
    const char *format = option_text(call, "output");
    if (text_equal(format, "name"))
        say("%s", object_label(object).text);
    else if (format)
        print_json(object);
    return format;
}
