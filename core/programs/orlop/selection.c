#include "programs/orlop/selection.h"

#include "support/schema/selector.h"

/* NULL if -l is malformed. A program has one command line, so it is parsed once. */
static json_t *selector_of(const struct invocation *call)
{
    static json_t *selector;
    if (!selector)
        selector = selector_parse_labels(option_text(call, "selector"));
    return selector;
}

bool selector_is_valid(const struct invocation *call)
{
    /* A blank one, as from a variable that is not set, would select everything. */
    if (!option_given(call, "selector") ||
        json_array_size(json_at(selector_of(call), "matchExpressions")) > 0)
        return true;
    usage_error(call,
                "\"%s\" is not a selector: write KEY=VALUE, KEY!=VALUE, KEY, !KEY or "
                "\"KEY in (A,B)\", joined by commas",
                option_text(call, "selector"));
    return false;
}

bool selector_passes(const struct invocation *call, json_t *object)
{
    return selector_object_matches(selector_of(call), json_at(object, "metadata.labels"));
}

static bool names_fit_options(const struct invocation *call, const struct selection *selection)
{
    if (!selection->names[0])
        return true;
    if (option_given(call, "selector") || option_given(call, "all"))
        usage_error(call, "give names or %s, not both", option_given(call, "all") ? "--all" : "-l");
    else if (kind_is_namespaced(selection->kind) && !call->namespace_name)
        usage_error(call, "a name needs its namespace: use -n, not -A");
    else
        return true;
    return false;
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
    return selector_is_valid(call) && names_fit_options(call, selection);
}

bool selection_is_explicit(const struct invocation *call, const struct selection *selection)
{
    if (selection->names[0] || option_given(call, "selector") || option_given(call, "all"))
        return true;
    usage_error(call, "say which: give names, -l LABELS or --all");
    return false;
}

static bool add_named(struct invocation *call, const char *kind, const char *name, json_t *objects)
{
    json_t *object = NULL;
    if (!option_given(call, "ignore-not-found"))
        object = client_get(&call->client, kind, call->namespace_name, name);
    else if (client_find(&call->client, kind, call->namespace_name, name, &object) && !object)
        return true;
    return json_array_append_new(objects, object) == 0;
}

static bool add_listed(struct invocation *call, const char *kind, json_t *objects)
{
    json_auto_t *list = client_get(&call->client, kind, call->namespace_name, NULL);
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (json_at(list, "items"), index, object) {
        if (selector_passes(call, object))
            json_array_append(objects, object);
    }
    return list;
}

json_t *selection_fetch(struct invocation *call, const struct selection *selection)
{
    const struct orlop_kind *kind = selection->kind;
    json_auto_t *objects = json_array();
    if (!selection->names[0] && !add_listed(call, kind->name, objects))
        return NULL;
    for (const char *const *name = selection->names; *name; name++) {
        if (!add_named(call, kind->name, *name, objects))
            return NULL;
    }

    /* Kubernetes leaves these out of the items of a list. */
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_put_at(json_array_get(objects, i), "apiVersion", json_string(kind->api_version));
        json_put_at(json_array_get(objects, i), "kind", json_string(kind->name));
    }
    return json_incref(objects);
}
