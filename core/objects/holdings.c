#include "objects/holdings.h"

#include "support/base/text.h"

#include <limits.h>

void holdings_clear(struct holdings *holdings)
{
    json_decref(TAKE(holdings->by_name));
    json_decref(TAKE(holdings->by_owner));
}

/* A path need not be UTF-8, so the keys are not checked. */
static bool put(json_t **table, const char *outer, const char *inner, json_t *value)
{
    if (!*table)
        *table = json_object();
    if (!json_object_get(*table, outer))
        json_object_set_new_nocheck(*table, outer, json_object());
    return json_object_set_nocheck(json_object_get(*table, outer), inner, value) == 0;
}

static bool enter(struct holdings *holdings, const char *owner, const char *name, json_t *refusal)
{
    return put(&holdings->by_owner, owner, name, refusal) &&
           put(&holdings->by_name, name, owner, refusal);
}

/* The next '/' after `at` if the name is a path, or NULL. */
static const char *next_slash(const char *name, const char *at)
{
    return *name == '/' ? strchr(at + 1, '/') : NULL;
}

bool holdings_add(struct holdings *holdings, const struct holding *holding)
{
    const char *name = holding->name;
    json_auto_t *refusal = json_from_text(holding->refusal);
    for (const char *slash = name; (slash = next_slash(name, slash));) {
        AUTO_FREE char *folder = strndup(name, (size_t)(slash - name) + 1);
        if (!folder || !enter(holdings, holding->owner, folder, refusal))
            return false;
    }
    return enter(holdings, holding->owner, name, refusal);
}

bool holdings_copy(struct holdings *holdings, const struct holdings *from, const char *owner)
{
    const char *name = NULL;
    json_t *refusal = NULL;
    json_object_foreach (json_object_get(from->by_owner, owner), name, refusal) {
        if (!enter(holdings, owner, name, refusal))
            return false;
    }
    return true;
}

void holdings_release(struct holdings *holdings, const char *owner)
{
    const char *name = NULL;
    json_t *refusal = NULL;
    json_object_foreach (json_object_get(holdings->by_owner, owner), name, refusal) {
        json_t *owners = json_object_get(holdings->by_name, name);
        json_object_del(owners, owner);
        if (json_object_size(owners) == 0)
            json_object_del(holdings->by_name, name);
    }
    json_object_del(holdings->by_owner, owner);
}

bool holdings_have(const struct holdings *holdings, const char *owner, const char *name)
{
    return json_object_get(json_object_get(holdings->by_owner, owner), name);
}

static const char *refusal_of_other(const struct holdings *holdings, const char *owner,
                                    const char *name)
{
    const char *other = NULL;
    json_t *refusal = NULL;
    json_object_foreach (json_object_get(holdings->by_name, name), other, refusal) {
        if (!text_equal(other, owner))
            return json_string_value(refusal);
    }
    return NULL;
}

const char *holdings_clash(const struct holdings *holdings, const char *owner, const char *name)
{
    const char *refusal = refusal_of_other(holdings, owner, name);
    if (refusal || *name != '/')
        return refusal;
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof(folder), "%s/", name);
    refusal = refusal_of_other(holdings, owner, folder);
    for (const char *slash = name; !refusal && (slash = next_slash(name, slash));) {
        snprintf(folder, sizeof(folder), "%.*s", (int)(slash - name), name);
        refusal = refusal_of_other(holdings, owner, folder);
    }
    return refusal;
}
