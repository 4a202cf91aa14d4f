#include "programs/orlop/applying.h"
#include "programs/orlop/plugins.h"
#include "programs/orlop/selection.h"
#include "support/cli/wait.h"
#include "support/time/clock.h"

#include <poll.h>
#include <strings.h>

static bool is_retained(json_t *volume)
{
    return !text_equal(json_text_at(volume, "spec.persistentVolumeReclaimPolicy"), "Delete");
}

static bool confirmed(const struct invocation *call, json_t *object, json_t *volume)
{
    if (option_given(call, "yes") || !isatty(STDIN_FILENO))
        return true;
    const char *path = object_annotation(object, ANNOTATION_MOUNT_PATH);
    const char *what = text_or(json_text_at(volume, VOLUME_CAPACITY), json_text_of(object, "kind"));
    AUTO_FREE char *question =
        must(text_format("Delete %s and all its data (%s%s%s)? This cannot be undone. [y/N] ",
                         object_name(object), what, path ? " at " : "", text_or(path, "")));
    AUTO_FREE char *shown = printable(question);
    fflush(stdout);
    fputs(shown, stderr);
    AUTO_FREE char *answer = NULL;
    size_t capacity = 0;
    if (getline(&answer, &capacity, stdin) > 0 &&
        (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0))
        return true;
    fail("%s was not deleted", object_name(object));
    return false;
}

/* The uid makes sure that this is still the object that was asked about. */
static bool request_deletion(struct client *client, json_t *object)
{
    AUTO_FREE char *path = object_path(object);
    json_auto_t *options = json_pack("{s:s, s:{s:s?}}", "propagationPolicy", "Background",
                                     "preconditions", "uid", object_uid(object));
    json_auto_t *reply = client_call(client, "DELETE", options, "%s", path);
    return reply;
}

/* A claim's own volume: not one that it merely names, which may be another's. */
static json_t *volume_of(json_t *claim, json_t *progress)
{
    json_t *volume = json_at(progress, "persistentVolume");
    return text_equal(json_text_at(volume, "spec.claimRef.uid"), object_uid(claim)) ? volume : NULL;
}

static void warn_of_holders(struct client *client, json_t *claim, json_t *volume)
{
    size_t index = 0;
    json_t *consumer = NULL;
    json_array_foreach (json_at(volume, "consumers"), index, consumer) {
        if (!text_equal(json_text_of(consumer, "alias"), ANNOTATION_MOUNT_PATH))
            warning("%s is busy: %s uses it; the deletion waits for that", object_name(claim),
                    text_or(json_text_of(consumer, "name"), json_text_of(consumer, "owner")));
    }
    json_auto_t *found = client_peek(client, "/orlop/v1/holders?volume=%s",
                                     url_text(text_or(json_text_of(volume, "id"), "")).text);
    if (json_text_of(found, "holders"))
        warning("%s is busy: it is held by %s; the deletion goes on once they let go",
                object_name(claim), json_text_of(found, "holders"));
}

static void let_plugins_warn(const struct invocation *call, json_t *object)
{
    AUTO_FREE char *json = must(json_print(object));
    for (const struct orlop_view *const *view = plugins.views; *view; view++) {
        if ((*view)->warn_of_deletion && object_is(object, (*view)->kind))
            (*view)->warn_of_deletion(call->public, json);
    }
}

/* The agent refuses to delete a protected claim, so there is no point in asking to confirm. */
static bool is_protected(json_t *claim)
{
    return text_equal(object_annotation(claim, ANNOTATION_PROTECT), "true");
}

static bool delete_claim(struct invocation *call, json_t *claim)
{
    json_auto_t *progress = progress_now(&call->client, claim);
    json_t *volume = volume_of(claim, progress);
    bool data_goes = volume && !is_retained(volume);
    if (progress && isatty(STDIN_FILENO))
        warn_of_holders(&call->client, claim, json_at(progress, "volume"));
    if (!progress || (data_goes && !is_protected(claim) && !confirmed(call, claim, volume)) ||
        !request_deletion(&call->client, claim) ||
        (json_true_at(progress, "failed") && !ask_again(&call->client, claim)))
        return false;
    if (option_given(call, "no-wait") && data_goes)
        hint("its data will be destroyed; until then \"orlop undelete %s\" calls that off",
             name_arguments(claim).text);
    if (option_given(call, "no-wait"))
        return true;
    if (!wait_until_gone(call, claim))
        return false;
    if (!volume)
        return true;
    if (data_goes || object_is_deleting(volume))
        return wait_until_gone(call, volume);
    say("the data is kept: \"orlop create NAME --volume %s\" takes it back", object_name(volume));
    return wait_until_released(call, volume);
}

/* The new claim that a volume is bound to, or NULL. */
static json_t *claim_of(struct client *client, json_t *volume)
{
    json_t *reference = json_at(volume, "spec.claimRef");
    if (!json_text_of(reference, "uid"))
        return NULL;
    AUTO_FREE char *path =
        path_of(KIND_CLAIM, json_text_of(reference, "namespace"), json_text_of(reference, "name"));
    json_auto_t *claim = client_peek(client, "%s", path);
    return text_equal(object_uid(claim), json_text_of(reference, "uid")) ? json_incref(claim)
                                                                         : NULL;
}

/* Sets `held` if the volume stays for as long as its claim does. */
static bool delete_volume(struct invocation *call, json_t *volume, bool *held)
{
    if (!object_in_phase(volume, "Bound") && !ask_again(&call->client, volume))
        return false;
    json_auto_t *claim = claim_of(&call->client, volume);
    bool data_goes = !is_retained(volume) && json_at(volume, "spec.claimRef.uid");
    if ((data_goes && !confirmed(call, volume, volume)) || !request_deletion(&call->client, volume))
        return false;
    *held = claim && !object_is_deleting(claim);
    if (*held)
        say("%s is marked for deletion, and goes with its claim: \"orlop delete %s\"",
            object_label(volume).text, object_arguments(claim).text);
    else if (!data_goes)
        say("the storage of %s is left as it is", object_name(volume));
    return *held || option_given(call, "no-wait") || wait_until_gone(call, volume);
}

static bool holds_data(json_t *object)
{
    const struct orlop_view *const *view = plugins.views;
    while (*view && !(((*view)->flags & ORLOP_VIEW_HOLDS_DATA) && object_is(object, (*view)->kind)))
        view++;
    return *view;
}

/* These go at once, unless a finalizer holds them. */
static bool delete_other(struct invocation *call, json_t *object)
{
    struct client *client = &call->client;
    if ((holds_data(object) && !confirmed(call, object, NULL)) || !request_deletion(client, object))
        return false;
    AUTO_FREE char *path = object_path(object);
    int64_t deadline = client_deadline(client);
    for (unsigned looks = 1; !option_given(call, "no-wait"); looks++) {
        json_auto_t *stored = client_peek(client, "%s", path);
        if (client->error)
            return client_explain(client, NULL) == EXIT_SUCCESS;
        if (!text_equal(object_uid(stored), object_uid(object)))
            break;
        if (deadline && clock_monotonic() > deadline) {
            fail("timed out: a finalizer still holds %s", object_label(object).text);
            return false;
        }
        poll(NULL, 0, (int)backoff_delay(looks, 10, 500));
    }
    return true;
}

static bool delete_object(struct invocation *call, json_t *object)
{
    bool held = false;
    if (isatty(STDIN_FILENO))
        let_plugins_warn(call, object);
    bool deleted = object_is(object, KIND_CLAIM)    ? delete_claim(call, object)
                   : object_is(object, KIND_VOLUME) ? delete_volume(call, object, &held)
                                                    : delete_other(call, object);
    if (deleted && !held)
        say("%s %s", object_label(object).text,
            option_given(call, "no-wait") ? "is being deleted" : "deleted");
    return deleted;
}

/* Sets `objects` to those that the command line names. Returns an exit status. */
static int fetch_selected(struct invocation *call, json_t **objects)
{
    struct selection selection;
    if (call->operand_count == 0)
        return usage_error(call, "name what is to be deleted");
    if (!selection_from_operands(call, &selection))
        return EXIT_USAGE;
    if (!selection.names[0] && !option_given(call, "selector"))
        return usage_error(call, "name what is to be deleted");
    *objects = selection_fetch(call, &selection);
    return *objects ? EXIT_SUCCESS : EXIT_FAILURE;
}

static uint32_t order_of(const struct manifest *manifest)
{
    uint32_t order = kind_named(known_kinds, json_text_of(manifest->object, "kind"))->order;
    return order ? order : UINT32_MAX;
}

/* The reverse of apply's order: what uses something goes before that. */
static int by_order_of_deletion(const void *left, const void *right)
{
    const struct manifest *one = left;
    const struct manifest *other = right;
    if (order_of(one) != order_of(other))
        return order_of(one) > order_of(other) ? -1 : 1;
    return strcmp(object_name(one->object), object_name(other->object));
}

/* The same for the stored objects that manifests name. A protected claim is refused here, since
 * what depends on it would be gone by its turn. */
static int fetch_manifested(struct invocation *call, json_t **objects)
{
    if (option_given(call, "selector"))
        return usage_error(call, "give -f or -l, not both");
    AUTO_MANIFESTS struct manifests manifests = {0};
    int status = applying_read(call, &manifests);
    if (status != EXIT_SUCCESS)
        return status;
    *objects = json_array();
    if (manifests.mistakes > 0)
        return applying_refuse(call, &manifests);
    if (manifests.count > 0)
        qsort(manifests.items, manifests.count, sizeof(*manifests.items), by_order_of_deletion);
    for (size_t i = 0; i < manifests.count; i++) {
        json_t *written = manifests.items[i].object;
        json_t *stored = NULL;
        if (!client_find(&call->client, json_text_of(written, "kind"), object_namespace(written),
                         object_name(written), &stored))
            return EXIT_FAILURE;
        if (object_is(stored, KIND_CLAIM) && is_protected(stored)) {
            AUTO_FREE char *message =
                must(text_format("it is protected: first run \"orlop set %s --protect off\"",
                                 name_arguments(stored).text));
            manifest_fail(&manifests.items[i], message);
            manifests.mistakes++;
        }
        if (stored) {
            json_array_append_new(*objects, stored);
        } else if (!option_given(call, "ignore-not-found")) {
            manifest_fail(&manifests.items[i], "not found: --ignore-not-found deletes the others");
            manifests.mistakes++;
        }
    }
    return manifests.mistakes > 0 ? applying_refuse(call, &manifests) : EXIT_SUCCESS;
}

/* Whether it went with an object that was deleted before it, as a volume does with its claim. */
static bool has_gone_too(struct client *client, json_t *object)
{
    json_auto_t *stored = NULL;
    return client_find(client, json_text_of(object, "kind"), object_namespace(object),
                       object_name(object), &stored) &&
           !stored;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    bool from_files = option_given(call, "filename");
    /* Fetch all first, so that one mistyped name means that nothing is deleted. */
    json_auto_t *objects = NULL;
    int status = from_files ? fetch_manifested(call, &objects) : fetch_selected(call, &objects);
    if (status != EXIT_SUCCESS)
        return status;
    if (json_array_size(objects) == 0 && !option_given(call, "ignore-not-found"))
        fputs("No resources found.\n", stderr);
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        if (from_files && has_gone_too(&call->client, object))
            say("%s deleted", object_label(object).text);
        else if (!delete_object(call, object))
            status = EXIT_FAILURE;
        /* What follows may be what this one needs, such as its volume or its class. */
        if (from_files && status != EXIT_SUCCESS && index + 1 < json_array_size(objects))
            return fail("stopped there: %s and what follows it are not deleted",
                        object_label(json_array_get(objects, index + 1)).text);
    }
    return status;
}

const struct orlop_command command_delete = {
    .size = sizeof(command_delete),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "delete",
    .group = GROUP_OBJECTS,
    .usage = "KIND NAME... | KIND -l LABELS | -f FILE [--yes] [--ignore-not-found]",
    .summary = "Delete objects; a claim takes its data with it, unless that is retained",
    .example = "orlop delete pvc data\n"
               "orlop delete -f claim.yaml --ignore-not-found",
    .options =
        (const struct orlop_option[]){
            {"yes", NULL, "on a terminal, do not ask before data is deleted", 'y'},
            OPTION_SELECTOR,
            OPTION_FILENAME,
            OPTION_RECURSIVE,
            OPTION_IGNORE_NOT_FOUND,
            {0},
        },
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
    .other_names = "del destroy remove rm",
};
