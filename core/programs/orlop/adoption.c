#include "programs/orlop/adoption.h"

#include "programs/orlop/batch.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/cli/wait.h"
#include "support/kube/quantity.h"

#include <libmount.h>

#define DEVICE_TYPE "block"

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

static json_t *device_parameters(const struct invocation *call)
{
    json_t *parameters = json_pack("{s:s}", "type", DEVICE_TYPE);
    if (option_given(call, "format"))
        json_object_set_new(parameters, "format", json_string("true"));
    if (option_given(call, "fs-type"))
        json_object_set_new(parameters, "fsType", json_from_text(option_text(call, "fs-type")));
    return parameters;
}

/* The new reply of /orlop/v1/inspect for --device, or NULL having said why. */
static json_t *inspect_device(struct invocation *call)
{
    json_auto_t *request =
        json_pack("{s:o, s:o}", "handle", device_path(option_text(call, "device")), "parameters",
                  device_parameters(call));
    return request ? client_call(&call->client, "POST", request, "/orlop/v1/inspect") : NULL;
}

bool adoption_add_objects(struct invocation *call, json_t *claim, json_t *objects)
{
    struct client *client = &call->client;
    const char *device = option_text(call, "device");
    json_auto_t *parameters = device_parameters(call);
    json_auto_t *found = inspect_device(call);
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

bool adoption_matches(struct invocation *call, json_t *claim)
{
    const char *device = option_text(call, "device");
    json_auto_t *progress = progress_now(&call->client, claim);
    /* The agent inspects only a disk that is not in use, and knows the node of one that is. */
    const char *source = json_text_at(progress, "volume.source");
    json_auto_t *found = progress && !source ? inspect_device(call) : NULL;
    if (!source && !found)
        return false;
    AUTO_FREE char *node = mnt_resolve_spec(device, NULL);
    if (source ? text_equal(source, node)
               : json_equal(json_at(progress, "persistentVolume.spec.csi.volumeHandle"),
                            json_at(found, "handle")))
        return true;
    fail("%s exists, but is not on %s", object_label(claim).text, device);
    return false;
}
