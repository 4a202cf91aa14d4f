#include "programs/orlop/adoption.h"
#include "programs/orlop/batch.h"
#include "programs/orlop/plugins.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/cli/wait.h"
#include "support/kube/quantity.h"

static int check_options(const struct invocation *call, const struct orlop_claim_option *source)
{
    static const char *const needs[][2] = {{"format", "device"}, {"fs-type", "device"}};
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        if (option_given(call, needs[i][0]) && !option_given(call, needs[i][1]))
            return usage_error(call, "--%s works only with --%s", needs[i][0], needs[i][1]);
    }
    if (source && (option_given(call, "device") || option_given(call, "volume")))
        return usage_error(call, "--%s makes a new volume: leave out --device and --volume",
                           source->name);
    if (source)
        return EXIT_SUCCESS;
    int sources =
        option_given(call, "size") + option_given(call, "device") + option_given(call, "volume");
    if (sources == 0)
        return usage_error(call, "say how large it is to be, such as --size 1Gi");
    if (sources > 1)
        return usage_error(call, "give only one of --size, --device and --volume");
    if (option_given(call, "class") && !option_given(call, "size"))
        return usage_error(call, "existing storage is taken as it is: leave out --class");
    return EXIT_SUCCESS;
}

/* NULL on failure, having said why. A claim on existing storage still lacks its size. */
static json_t *new_claim(const struct invocation *call, const struct orlop_claim_option *source,
                         json_t *annotations)
{
    json_auto_t *claim =
        json_pack("{s:s, s:s, s:{s:o, s:o}, s:{s:[s]}}", "apiVersion", "v1", "kind", KIND_CLAIM,
                  "metadata", "name", json_from_text(claim_name(call->operands[0])), "namespace",
                  json_from_text(call->namespace_name), "spec", "accessModes", "ReadWriteOnce");
    if (source && json_object_update_new(
                      json_at(claim, "spec"),
                      json_parse(source->source(call->public, option_text(call, source->name)))))
        return NULL;
    const char *size = option_text(call, "size");
    uint64_t bytes = 0;
    if (size && !size_argument("--size", size, &bytes))
        return NULL;
    if (size)
        json_put_at(claim, CLAIM_REQUEST, json_string(size));
    if (json_object_size(annotations) > 0)
        json_put_at(claim, "metadata.annotations", json_merge_patched(NULL, annotations));
    if (option_given(call, "class"))
        json_put_at(claim, "spec.storageClassName", json_from_text(option_text(call, "class")));
    return json_incref(claim);
}

static bool is_retained(json_t *volume)
{
    return object_in_phase(volume, "Released") &&
           text_equal(json_text_at(volume, "spec.persistentVolumeReclaimPolicy"), "Retain");
}

/* Fits the claim to the free volume that --volume names. Returns that, or NULL having said why. */
static json_t *match_retained(struct invocation *call, json_t *claim)
{
    const char *name = option_text(call, "volume");
    json_auto_t *volume = client_get(&call->client, KIND_VOLUME, NULL, name);
    if (!volume)
        return NULL;
    if (object_is_deleting(volume) ||
        !(is_retained(volume) || object_in_phase(volume, "Available"))) {
        fail("the volume %s belongs to a claim, or is being deleted", name);
        hint("\"orlop get pv\" shows which are Released or Available");
        return NULL;
    }
    json_put_at(claim, "spec.volumeName", json_string(name));
    json_put_at(claim, CLAIM_REQUEST, json_incref(json_at(volume, VOLUME_CAPACITY)));
    json_put_at(claim, "spec.accessModes", json_incref(json_at(volume, "spec.accessModes")));
    json_put_at(claim, "spec.volumeMode", json_incref(json_at(volume, "spec.volumeMode")));
    json_put_at(claim, "spec.storageClassName",
                json_string(text_or(json_text_at(volume, "spec.storageClassName"), "")));
    return json_incref(volume);
}

/* Done after the claim was accepted, so that a refusal changes nothing. */
static bool hand_over(struct client *client, json_t *volume, json_t *claim)
{
    json_auto_t *patch = object_guarded_patch(volume);
    json_put_at(patch, "spec.claimRef",
                json_pack("{s:s, s:s, s:n, s:n}", "namespace", object_namespace(claim), "name",
                          object_name(claim), "uid", "resourceVersion"));
    json_auto_t *patched = client_patch(client, KIND_VOLUME, NULL, object_name(volume), patch);
    if (!patched)
        hint("run \"orlop delete %s\", and try again", object_arguments(claim).text);
    return patched;
}

static bool matches_option(const struct invocation *call, json_t *claim, const char *option,
                           const char *present)
{
    const char *asked = option_text(call, option);
    if (!asked || text_equal(asked, present))
        return true;
    fail("%s exists, but not with --%s %s: it has %s", object_label(claim).text, option, asked,
         text_or(present, "none"));
    return false;
}

/* Whether a script could use the claim that exists as the one that it asked for. Growth and changed
 * settings do not stand in the way; storage of another kind, or at another path, does. */
static bool will_do(const struct invocation *call, json_t *claim, json_t *annotations)
{
    if (object_is_deleting(claim)) {
        fail("%s is being deleted: wait until it is gone", object_label(claim).text);
        return false;
    }
    uint64_t bytes = 0;
    uint64_t size = MAX(object_bytes(claim, CLAIM_REQUEST), object_bytes(claim, CLAIM_CAPACITY));
    if (option_given(call, "size") && !size_argument("--size", option_text(call, "size"), &bytes))
        return false;
    if (size < bytes) {
        fail("%s exists, but has only %s", object_label(claim).text,
             quantity_approximate(size).text);
        hint("\"orlop grow %s %s\" makes it larger", name_arguments(claim).text,
             option_text(call, "size"));
        return false;
    }
    const char *key = NULL;
    json_t *asked = NULL;
    json_object_foreach (annotations, key, asked) {
        const char *present = object_annotation(claim, key);
        if (text_equal(present, json_string_value(asked)))
            continue;
        bool matters = text_equal(key, ANNOTATION_MOUNT_PATH);
        AUTO_FREE char *difference =
            must(text_format("%s exists, and its %s is %s, not %s", object_label(claim).text, key,
                             text_or(present, "none"), text_or(json_string_value(asked), "none")));
        if (matters)
            return fail("%s", difference) == EXIT_SUCCESS;
        warning("%s", difference);
    }
    return matches_option(call, claim, "class", object_class(claim)) &&
           matches_option(call, claim, "volume", json_text_at(claim, "spec.volumeName"));
}

/* No failure, since "restore it unless it exists" is a fair request, and a move drops the source.
 */
static void warn_of_other_source(const struct invocation *call, json_t *claim,
                                 const struct orlop_claim_option *source)
{
    const char *asked = option_text(call, source->name);
    const char *slash = strrchr(asked, '/');
    if (!text_equal(json_text_at(claim, "spec.dataSource.name"), slash ? slash + 1 : asked))
        warning("%s exists and keeps its own data: nothing is copied from %s",
                object_label(claim).text, asked);
}

/* For --if-not-exists: finishes what an earlier run began, and changes nothing else. */
static int repeat(struct invocation *call, json_t *claim, json_t *annotations,
                  const struct orlop_claim_option *source)
{
    if (!will_do(call, claim, annotations) ||
        (option_given(call, "device") && !adoption_matches(call, claim)))
        return EXIT_FAILURE;
    if (source)
        warn_of_other_source(call, claim, source);
    json_auto_t *volume = NULL;
    if (option_given(call, "volume") && object_in_phase(claim, "Pending") &&
        client_find(&call->client, KIND_VOLUME, NULL, option_text(call, "volume"), &volume) &&
        is_retained(volume) && !hand_over(&call->client, volume, claim))
        return EXIT_FAILURE;
    return ask_again(&call->client, claim) ? claim_settle(call, claim, "exists already")
                                           : EXIT_FAILURE;
}

static void note_refusal(void *context, UNUSED size_t index, const char *message)
{
    json_array_append_new(context, json_from_text(message));
}

/* Sets `*claim` to the one of that name under --if-not-exists. False on failure, having said why.
 */
static bool find_existing(struct invocation *call, json_t **claim)
{
    return !option_given(call, "if-not-exists") ||
           client_find(&call->client, KIND_CLAIM, call->namespace_name,
                       claim_name(call->operands[0]), claim);
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *annotations = json_object();
    const struct orlop_claim_option *source = NULL;
    int status = claim_options_source(call, &source);
    if (status == EXIT_SUCCESS)
        status = check_options(call, source);
    if (status == EXIT_SUCCESS)
        status = claim_options_read(call, annotations);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *existing = NULL;
    if (!find_existing(call, &existing))
        return EXIT_FAILURE;
    if (existing)
        return repeat(call, existing, annotations, source);
    json_auto_t *claim = new_claim(call, source, annotations);
    json_auto_t *objects = json_array();
    if (!claim || (option_given(call, "device") && !adoption_add_objects(call, claim, objects)))
        return EXIT_FAILURE;
    json_auto_t *retained = option_given(call, "volume") ? match_retained(call, claim) : NULL;
    if (option_given(call, "volume") && !retained)
        return EXIT_FAILURE;
    json_array_append(objects, claim);

    json_auto_t *refusals = json_array();
    json_auto_t *results =
        batch_apply(&call->client, objects, "createOnly=true", note_refusal, refusals);
    /* The same command may have run at the same time, and won. */
    if (json_array_size(refusals) > 0 && find_existing(call, &existing) && existing)
        return repeat(call, existing, annotations, source);
    for (size_t i = 0; i < json_array_size(refusals); i++)
        fail("%s", json_string_value(json_array_get(refusals, i)));
    json_t *created = json_at(json_array_get(results, json_array_size(objects) - 1), "object");
    if (!created ||
        (object_in_phase(retained, "Released") && !hand_over(&call->client, retained, created)))
        return EXIT_FAILURE;
    return claim_settle(call, created, "created");
}

const struct orlop_command command_create = {
    .size = sizeof(command_create),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "create",
    .group = GROUP_VOLUMES,
    .usage = "NAME [--size SIZE | --device PATH | --volume PV] [OPTION...]",
    .summary = "Make a volume, or adopt a disk, and mount it",
    .example = "orlop create disk --device /dev/sdb --format",
    .options =
        (const struct orlop_option[]){
            {"size", "SIZE", "how large it starts, such as 512Mi or 10Gi"},
            {"class", "CLASS", "its StorageClass (default: the default class)"},
            {"volume", "PV", "take back the data that was retained in this PersistentVolume"},
            {"device", "PATH", "adopt this disk or partition, with its data"},
            {"format", NULL, "make a filesystem on the device, if it is proved blank"},
            {"fs-type", "TYPE", "the device's filesystem, such as xfs or ext4"},
            {"if-not-exists", NULL, "if the claim exists and will do, only wait until it is ready"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "add adopt clone copy cp make new provision",
};
