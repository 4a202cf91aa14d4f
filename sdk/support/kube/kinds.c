#include "support/kube/kinds.h"

#include "support/base/url.h"

#include <strings.h>

const struct orlop_kind *kind_named(const struct orlop_kind *const *kinds, const char *name)
{
    while (*kinds && !text_equal((*kinds)->name, name))
        kinds++;
    return *kinds;
}

const char *kind_alias(const struct orlop_kind *kind)
{
    return ORLOP_HAS(kind, alias) ? kind->alias : NULL;
}

static bool is_alias(const char *word, const char *alias)
{
    return alias && strncasecmp(word, alias, strlen(alias)) == 0 &&
           (!word[strlen(alias)] || strcasecmp(word + strlen(alias), "s") == 0);
}

const struct orlop_kind *kind_from_word(const struct orlop_kind *const *kinds, const char *word)
{
    const struct orlop_kind *const *all = kinds;
    for (const struct orlop_kind *kind; (kind = *kinds); kinds++) {
        if (strcasecmp(word, kind->name) == 0 || strcasecmp(word, kind->plural) == 0 ||
            (kind->short_name && strcasecmp(word, kind->short_name) == 0))
            return kind;
    }
    /* An alias gives way to another kind's own name. */
    while (*all && !is_alias(word, kind_alias(*all)))
        all++;
    return *all;
}

static void append_segment(struct buffer *path, const char *segment)
{
    buffer_append(path, "/", 1);
    url_append(path, segment);
}

char *kind_path(const struct orlop_kind *kind, const char *namespace_name, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "/%s/%s", strchr(kind->api_version, '/') ? "apis" : "api",
                  kind->api_version);
    if (kind_is_namespaced(kind) && namespace_name) {
        append_segment(&path, "namespaces");
        append_segment(&path, namespace_name);
    }
    append_segment(&path, kind->plural);
    if (name)
        append_segment(&path, name);
    return buffer_take(&path);
}
