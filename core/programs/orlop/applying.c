#include "programs/orlop/applying.h"

#include "programs/orlop/batch.h"
#include "programs/orlop/plugins.h"
#include "support/cli/names.h"

#define ANNOTATION_BOUND_BY_CONTROLLER "pv.kubernetes.io/bound-by-controller"

static bool is_foreign(json_t *object, const char *driver)
{
    const char *owner = json_text_at(object, "provisioner");
    if (object_is(object, KIND_VOLUME)) {
        owner = json_text_at(object, "spec.csi.driver");
        if (!json_at(object, "spec.csi"))
            return true;
    }
    return owner && !text_equal(owner, driver);
}

static void drop_foreign(struct manifests *manifests, const char *driver)
{
    AUTO_FREE char *message =
        must(text_format("skipped: it is for another driver, and this one is %s", driver));
    size_t kept = 0;
    for (size_t i = 0; i < manifests->count; i++) {
        if (is_foreign(manifests->items[i].object, driver))
            manifest_warn(&manifests->items[i], message);
        else
            manifests->items[kept++] = manifests->items[i];
    }
    manifests->count = kept;
}

/* A new object whose keys are the names of the manifests' PersistentVolumes. */
static json_t *volume_names(const struct manifests *manifests)
{
    json_t *names = json_object();
    for (size_t i = 0; i < manifests->count; i++) {
        json_t *object = manifests->items[i].object;
        if (object_is(object, KIND_VOLUME))
            json_object_set_new(names, object_name(object), json_true());
    }
    return names;
}

static bool volume_is_stored(struct client *client, const char *name)
{
    AUTO_FREE char *path = path_of(KIND_VOLUME, NULL, name);
    json_auto_t *volume = client_peek(client, "%s", path);
    return volume;
}

/* Edits in place, since line numbers are looked up by the addresses of the JSON values. */
static void remove_patched(json_t *object, json_t *patch)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value))
            json_object_del(object, key);
        else
            remove_patched(json_object_get(object, key), value);
    }
}

static void let_plugins_strip(const struct invocation *call, json_t *object)
{
    for (const struct orlop_view *const *view = plugins.views; *view; view++) {
        if (!(*view)->strip || !object_is(object, (*view)->kind))
            continue;
        AUTO_FREE char *json = must(json_print(object));
        json_auto_t *patch = json_parse((*view)->strip(call->public, json));
        remove_patched(object, patch);
    }
}

/* Takes out of `get -o yaml` output what belonged to the stored object, not to its author. */
static void drop_server_fields(const struct invocation *call, json_t *object)
{
    static const char *const annotations[] = {
        ANNOTATION_PROVISIONER,
        ANNOTATION_BETA_PROVISIONER,
        "pv.kubernetes.io/bind-completed",
        ANNOTATION_BOUND_BY_CONTROLLER,
    };
    json_t *notes = json_at(object, "metadata.annotations");
    if (object_uid(object)) {
        json_remove_at(object, "metadata.finalizers");
        json_remove_at(object, "metadata.ownerReferences");
        json_object_del(notes, ANNOTATION_SELECTED_NODE);
        let_plugins_strip(call, object);
    }
    object_drop_stored_fields(object);
    for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
        json_object_del(notes, annotations[i]);
}

static void prepare(struct invocation *call, json_t *volumes, const struct manifest *manifest)
{
    json_t *object = manifest->object;
    const char *volume = json_text_at(object, "spec.volumeName");
    if (volume && object_annotation(object, ANNOTATION_BOUND_BY_CONTROLLER) &&
        !json_object_get(volumes, volume) && !volume_is_stored(&call->client, volume)) {
        manifest_warn(manifest, "spec.volumeName is left out, since that volume is not here: a new "
                                "claim starts empty");
        json_remove_at(object, "spec.volumeName");
    }
    drop_server_fields(call, object);
}

/* False on failure, having said why. */
static bool settle_namespace(const struct invocation *call, const struct manifest *manifest)
{
    json_t *object = manifest->object;
    const char *own = object_namespace(object);
    if (!kind_is_namespaced(kind_named(known_kinds, json_text_of(object, "kind")))) {
        json_remove_at(object, "metadata.namespace");
    } else if (text_empty(own)) {
        json_put_at(object, "metadata.namespace", json_from_text(call->namespace_name));
    } else if (option_given(call, "namespace") && !text_equal(own, call->namespace_name)) {
        manifest_fail(manifest, "metadata.namespace differs from the one given with -n");
        return false;
    }
    return true;
}

/* Counts as a mistake, and leaves out, each manifest for an object that an earlier one describes.
 */
static void drop_repeated(struct manifests *manifests)
{
    json_auto_t *seen = json_object();
    size_t kept = 0;
    for (size_t i = 0; i < manifests->count; i++) {
        AUTO_FREE char *path = object_path(manifests->items[i].object);
        if (!json_object_get(seen, path)) {
            manifests->items[kept++] = manifests->items[i];
        } else if (!text_empty(object_name(manifests->items[i].object))) {
            manifest_fail(&manifests->items[i], "it is given twice: remove or rename one");
            manifests->mistakes++;
        }
        json_object_set_new(seen, path, json_true());
    }
    manifests->count = kept;
}

static void complain(void *context, size_t index, const char *message)
{
    struct manifests *manifests = context;
    /* We removed the mistaken fields ourselves, so skip complaints that may follow from that. */
    if (manifests->items[index].incomplete &&
        (strstr(message, ": Required value") || strstr(message, ": Forbidden")))
        return;
    manifest_fail(&manifests->items[index], message);
    manifests->mistakes++;
}

int applying_refuse(const struct invocation *call, const struct manifests *manifests)
{
    const char *name = call->command->name;
    return fail("nothing was %s, because of %zu mistake%s",
                text_equal(name, "delete") ? "deleted"
                : text_equal(name, "diff") ? "compared"
                                           : "applied",
                manifests->mistakes, manifests->mistakes == 1 ? "" : "s");
}

static bool agent_answers(struct client *client)
{
    json_auto_t *version = client_peek(client, "/orlop/v1/version");
    return version;
}

int applying_read(struct invocation *call, struct manifests *manifests)
{
    json_t *paths = json_object_get(call->options, "filename");
    if (!paths)
        return usage_error(call, "name a file or a folder with -f, or standard input with -f -");
    for (size_t i = 0; i < json_array_size(paths); i++)
        manifests_read(manifests, json_string_value(json_array_get(paths, i)),
                       option_given(call, "recursive"));
    /* Operands are files too, since a shell expands -f *.yaml into several words. */
    for (size_t i = 0; i < call->operand_count; i++)
        manifests_read(manifests, call->operands[i], option_given(call, "recursive"));

    if (manifests->mistakes > 0 && (manifests->count == 0 || !agent_answers(&call->client)))
        return applying_refuse(call, manifests);
    if (manifests->count + manifests->skipped == 0)
        return fail("there is no object in %s", option_text(call, "filename"));
    AUTO_FREE char *driver = batch_driver(&call->client);
    if (!driver)
        return EXIT_FAILURE;
    drop_foreign(manifests, driver);
    for (size_t i = 0; i < manifests->count; i++)
        manifests->mistakes += !settle_namespace(call, &manifests->items[i]);
    drop_repeated(manifests);
    return EXIT_SUCCESS;
}

json_t *applying_send(struct invocation *call, struct manifests *manifests, bool dry_run)
{
    json_auto_t *volumes = volume_names(manifests);
    json_auto_t *objects = json_array();
    for (size_t i = 0; i < manifests->count; i++) {
        prepare(call, volumes, &manifests->items[i]);
        json_array_append(objects, manifests->items[i].object);
    }
    bool sound = manifests->mistakes == 0;
    json_auto_t *results =
        manifests->count == 0
            ? json_array()
            : batch_apply(&call->client, objects, dry_run || !sound ? "dryRun=All" : "", complain,
                          manifests);
    if (!sound)
        applying_refuse(call, manifests);
    return sound ? TAKE(results) : NULL;
}
