#include "programs/orlop/metadata.h"

#include "programs/orlop/selection.h"
#include "support/cli/claim.h"
#include "support/cli/wait.h"

const struct orlop_option metadata_options[] = {
    {"overwrite", NULL, "replace a value that is set already"},
    OPTION_SELECTOR,
    OPTION_ALL,
    {0},
};

/* No object's name looks like one. */
static bool is_change(const char *word)
{
    return strchr(word, '=') || text_ends(word, "-");
}

/* Moves the changes from the end of the operands into a merge patch. Returns an exit status. */
static int take_changes(struct invocation *call, json_t *changes)
{
    const char **first = call->operands + 1;
    while (*first && !is_change(*first))
        first++;
    if (!*first)
        return usage_error(call, "say what to change: KEY=VALUE sets, and KEY- removes");
    for (const char **word = first; *word; word++) {
        const char *equals = strchr(*word, '=');
        if (!is_change(*word))
            return usage_error(call, "\"%s\" is not KEY=VALUE or KEY-; names come first", *word);
        AUTO_FREE char *key =
            must(strndup(*word, equals ? (size_t)(equals - *word) : strlen(*word) - 1));
        if (json_object_get(changes, key))
            return usage_error(call, "%s is given twice", key);
        if (json_object_set_new(changes, key, equals ? json_string(equals + 1) : json_null()) != 0)
            return usage_error(call, "\"%s\" is not UTF-8", *word);
    }
    *first = NULL;
    return EXIT_SUCCESS;
}

static bool overwrites_nothing(json_t *object, json_t *present, json_t *changes)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, key, value) {
        json_t *old = json_object_get(present, key);
        if (old && !json_is_null(value) && !json_equal(old, value)) {
            fail("%s: %s is \"%s\" already: --overwrite replaces that", object_label(object).text,
                 key, json_string_value(old));
            return false;
        }
    }
    return true;
}

/* Such annotations are settings, which take time to come true. */
static bool changes_settings(json_t *changes)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, key, value) {
        if (text_starts(key, "orlop.io/"))
            return true;
    }
    return false;
}

static bool await_settings(struct invocation *call, json_t *before, json_t *after)
{
    if (object_is(after, KIND_CLAIM))
        return claim_renew(call, before, after) && claim_settle(call, after, NULL) == EXIT_SUCCESS;
    return !object_is(after, KIND_VOLUME) || option_given(call, "no-wait") ||
           wait_until_recorded(call, after);
}

static json_t *member_of(json_t *object, const char *member)
{
    return json_object_get(json_at(object, "metadata"), member);
}

static bool change_one(struct invocation *call, json_t *object, const char *member, json_t *changes,
                       const char *done)
{
    /* The uid makes sure that this is still the object that was selected. */
    json_auto_t *patch =
        json_pack("{s:{s:O, s:s?}}", "metadata", member, changes, "uid", object_uid(object));
    json_auto_t *patched = client_patch(&call->client, json_text_of(object, "kind"),
                                        object_namespace(object), object_name(object), patch);
    if (!patched)
        return false;
    bool same = member_of(object, member) == member_of(patched, member) ||
                json_equal(member_of(object, member), member_of(patched, member));
    say("%s %s", object_label(object).text, same ? "unchanged" : done);
    return !text_equal(member, "annotations") || !changes_settings(changes) ||
           await_settings(call, object, patched);
}

int metadata_change(struct invocation *call, const char *member, const char *done)
{
    json_auto_t *changes = json_object();
    struct selection selection;
    if (take_changes(call, changes) != EXIT_SUCCESS || !selection_from_operands(call, &selection) ||
        !selection_is_explicit(call, &selection))
        return EXIT_USAGE;
    json_auto_t *objects = selection_fetch(call, &selection);
    if (!objects)
        return EXIT_FAILURE;
    if (json_array_size(objects) == 0)
        fputs("No resources found.\n", stderr);

    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        if (!option_given(call, "overwrite") &&
            !overwrites_nothing(object, member_of(object, member), changes))
            return EXIT_FAILURE;
    }
    int status = EXIT_SUCCESS;
    json_array_foreach (objects, index, object) {
        if (!change_one(call, object, member, changes, done))
            status = EXIT_FAILURE;
        if (call->client.error)
            break;
    }
    return status;
}
