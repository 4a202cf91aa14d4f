#include "programs/orlop/batch.h"
#include "programs/orlop/plugins.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/kube/quantity.h"

#define DEVICE_TYPE "block"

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

/* Links stay, since a name under /dev/disk says more than the node that it leads to. */
static json_t *device_path(const char *text)
{
    bool is_tag = strchr(text, '=');
    if (text[0] == '/' || is_tag)
        return json_from_text(text);
    AUTO_FREE char *path = path_argument(text);
    return json_string(path);
}

/* Two volumes on one device would both mount it. */
static bool device_is_free(struct client *client, const char *device, const char *handle)
{
    json_auto_t *list = client_get(client, KIND_VOLUME, NULL, NULL);
    size_t index = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(list, "items"), index, volume) {
        if (!text_equal(json_text_at(volume, "spec.csi.volumeHandle"), handle))
            continue;
        fail("%s is already the volume %s", device, object_name(volume));
        if (object_in_phase(volume, "Bound"))
            hint("it belongs to the claim %s", json_text_at(volume, "spec.claimRef.name"));
        else
            hint("take it back with --volume %s in place of --device", object_name(volume));
        return false;
    }
    return list;
}

static json_t *new_device_class(const char *driver)
{
    return json_pack("{s:s, s:s, s:{s:s}, s:s, s:s, s:b, s:{s:s}}", "apiVersion", API_STORAGE,
                     "kind", KIND_CLASS, "metadata", "name", DEVICE_TYPE, "provisioner", driver,
                     "reclaimPolicy", "Retain", "allowVolumeExpansion", true, "parameters", "type",
                     DEVICE_TYPE);
}

/* Makes the volume for a device that was inspected, and binds it and the claim to each other. */
static json_t *new_device_volume(json_t *claim, json_t *found, json_t *parameters,
                                 const char *driver)
{
    /* A namespace has no dot in it, so this name is unique to the claim. */
    json_auto_t *name = json_sprintf("%s.%s", object_namespace(claim), object_name(claim));
    json_auto_t *size = json_string(quantity_format(json_integer_at(found, "bytes", 0)).text);
    json_put_at(claim, CLAIM_REQUEST, json_incref(size));
    json_put_at(claim, "spec.storageClassName", json_string(DEVICE_TYPE));
    json_put_at(claim, "spec.volumeName", json_incref(name));

    json_t *volume = json_pack("{s:s, s:s, s:{s:O}}", "apiVersion", "v1", "kind", KIND_VOLUME,
                               "metadata", "name", name);
    json_put_at(volume, VOLUME_CAPACITY, json_incref(size));
    json_put_at(volume, "spec.accessModes", json_incref(json_at(claim, "spec.accessModes")));
    json_put_at(volume, "spec.storageClassName", json_string(DEVICE_TYPE));
    json_put_at(volume, "spec.persistentVolumeReclaimPolicy", json_string("Retain"));
    json_put_at(
        volume, "spec.claimRef",
        json_pack("{s:s, s:s}", "namespace", object_namespace(claim), "name", object_name(claim)));
    json_put_at(volume, "spec.csi",
                json_pack("{s:s, s:O, s:O}", "driver", driver, "volumeHandle",
                          json_at(found, "handle"), "volumeAttributes", parameters));
    return volume;
}

/* Whether the same command, cut short, made this volume and not yet its claim. */
static bool was_left_waiting(struct client *client, json_t *volume)
{
    AUTO_FREE char *path = object_path(volume);
    json_auto_t *existing = path ? client_peek(client, "%s", path) : NULL;
    return existing && !object_is_deleting(existing) &&
           json_equal(json_at(existing, "spec.claimRef"), json_at(volume, "spec.claimRef")) &&
           json_equal(json_at(existing, "spec.csi"), json_at(volume, "spec.csi"));
}

/* Adds what a claim on a device needs before it. False on failure, having said why. */
static bool add_device_objects(struct invocation *call, json_t *claim, json_t *objects)
{
    struct client *client = &call->client;
    const char *device = option_text(call, "device");
    json_auto_t *parameters = json_pack("{s:s}", "type", DEVICE_TYPE);
    if (option_given(call, "format"))
        json_object_set_new(parameters, "format", json_string("true"));
    if (option_given(call, "fs-type"))
        json_object_set_new(parameters, "fsType", json_from_text(option_text(call, "fs-type")));
    json_auto_t *request =
        json_pack("{s:o, s:O}", "handle", device_path(device), "parameters", parameters);
    json_auto_t *found = request ? client_call(client, "POST", request, "/orlop/v1/inspect") : NULL;
    AUTO_FREE char *driver = found ? batch_driver(client) : NULL;
    if (!driver)
        return false;
    json_auto_t *volume = new_device_volume(claim, found, parameters, driver);
    if (was_left_waiting(client, volume))
        return true;
    if (!device_is_free(client, device, json_text_of(found, "handle")))
        return false;

    json_auto_t *class = new_device_class(driver);
    AUTO_FREE char *class_path = object_path(class);
    json_auto_t *existing = client_peek(client, "%s", class_path);
    if (!existing)
        json_array_append(objects, class);
    json_array_append(objects, volume);
    return true;
}

/* Fits the claim to the free volume that --volume names. Returns that, or NULL having said why. */
static json_t *match_retained(struct invocation *call, json_t *claim)
{
    const char *name = option_text(call, "volume");
    json_auto_t *volume = client_get(&call->client, KIND_VOLUME, NULL, name);
    if (!volume)
        return NULL;
    bool retained =
        object_in_phase(volume, "Released") &&
        text_equal(json_text_at(volume, "spec.persistentVolumeReclaimPolicy"), "Retain");
    if (object_is_deleting(volume) || !(retained || object_in_phase(volume, "Available"))) {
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
    json_auto_t *claim = new_claim(call, source, annotations);
    json_auto_t *objects = json_array();
    if (!claim || (option_given(call, "device") && !add_device_objects(call, claim, objects)))
        return EXIT_FAILURE;
    json_auto_t *retained = option_given(call, "volume") ? match_retained(call, claim) : NULL;
    if (option_given(call, "volume") && !retained)
        return EXIT_FAILURE;
    json_array_append(objects, claim);

    json_auto_t *results = batch_apply(&call->client, objects, "createOnly=true", NULL, NULL);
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
            {"class", "NAME", "its StorageClass (default: the default class)"},
            {"volume", "PV", "take back the data that was retained in this PersistentVolume"},
            {"device", "PATH", "adopt this disk or partition, with its data"},
            {"format", NULL, "make a filesystem on the device, if it is proved blank"},
            {"fs-type", "TYPE", "the device's filesystem, such as xfs or ext4"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
