#include "claims.h"

#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/kube/quantity.h"
#include "support/schema/names.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#define MOUNT_PREFIX "orlop.io/mount-"
/* What a filesystem is taken to need beside the files, when it has to be made larger. */
#define SPARE_BYTES (32 * MIB)
/* What a growth gives can only be estimated: a small ext4 may gain no inodes by one. */
#define MOST_GROWTHS 4
#define MOST_LACKING (UINT64_C(1) << 60)

void subject_complete(struct client *client, struct subject *subject)
{
    if (!object_in_phase(subject->claim, "Bound"))
        return;
    AUTO_FREE char *path =
        path_of(KIND_VOLUME, NULL, json_text_at(subject->claim, "spec.volumeName"));
    subject->pv = client_peek(client, "%s", path);
    const char *handle = json_text_at(subject->pv, "spec.csi.volumeHandle");
    json_auto_t *volume =
        handle ? client_peek(client, "/orlop/v1/volumes/%s", url_text(handle).text) : NULL;
    if (text_equal(json_text_of(volume, "claimName"), object_name(subject->claim)) &&
        text_equal(json_text_of(volume, "claimNamespace"), object_namespace(subject->claim)))
        subject->volume = json_incref(volume);
}

bool subject_find(struct invocation *call, struct subject *subject)
{
    subject->claim = claim_from_operand(call);
    if (!subject->claim)
        return false;
    subject_complete(&call->client, subject);
    if (subject->volume)
        return true;
    if (subject->pv) {
        fail("the volume of %s is not on this node", object_name(subject->claim));
        hint("ask the agent on the node that \"orlop describe pv %s\" names",
             object_name(subject->pv));
    } else {
        fail("%s has no volume", object_name(subject->claim));
        hint("\"orlop describe %s\" says why", object_arguments(subject->claim).text);
    }
    return false;
}

void subject_clear(struct subject *subject)
{
    json_decref(TAKE(subject->claim));
    json_decref(TAKE(subject->pv));
    json_decref(TAKE(subject->volume));
}

const char *subject_id(const struct subject *subject)
{
    return json_text_of(subject->volume, "id");
}

/* The real size, since a claim's request may be below it, or be one that the pool cannot meet. */
uint64_t subject_bytes(const struct subject *subject)
{
    return (uint64_t)json_integer_at(subject->volume, "bytes", 0);
}

bool subject_is_retained(const struct subject *subject)
{
    return text_equal(json_text_at(subject->pv, "spec.persistentVolumeReclaimPolicy"), "Retain");
}

/* It asks about a claim that does not exist, so that only the agent's role can be the objection. */
static bool may_delete_claims(struct client *client, const char *namespace_name)
{
    json_auto_t *name = name_generate("none-");
    AUTO_FREE char *path = path_of(KIND_CLAIM, namespace_name, json_string_value(name));
    AUTO_FREE char *target = must(text_format("%s?dryRun=All", path));
    const struct http_request request = {"DELETE", target, NULL, client_deadline(client)};
    AUTO_REPLY struct http_reply reply = {0};
    return !client_exchange(client, &request, &reply) || reply.code != 403;
}

bool subject_can_be_replaced(struct client *client, const struct subject *subject)
{
    json_t *claim = subject->claim;
    if (object_is_deleting(claim)) {
        fail("%s is being deleted", object_name(claim));
        return false;
    }
    json_t *finalizers = json_at(claim, "metadata.finalizers");
    for (size_t i = 0; i < json_array_size(finalizers); i++) {
        const char *finalizer = json_string_value(json_array_get(finalizers, i));
        if (text_equal(finalizer, FINALIZER_CLAIM_PROTECTION))
            continue;
        fail("%s cannot be replaced by a new claim while it has the finalizer %s",
             object_name(claim), finalizer);
        hint("wait for whoever set that, or remove it");
        return false;
    }
    if (may_delete_claims(client, object_namespace(claim)))
        return true;
    fail("%s would be replaced by a new claim, and the agent's role may not delete claims",
         object_name(claim));
    hint("allow that for now, by applying etc/kubernetes/replace-claims.yaml");
    return false;
}

char *subject_holders(struct client *client, const struct subject *subject)
{
    json_auto_t *reply =
        client_peek(client, "/orlop/v1/holders?volume=%s", url_text(subject_id(subject)).text);
    const char *holders = json_text_of(reply, "holders");
    return holders ? must(text_format("it is held by %s", holders)) : NULL;
}

bool claim_is_raw(json_t *claim)
{
    return text_equal(json_text_at(claim, "spec.volumeMode"), "Block");
}

bool claim_is_protected(json_t *claim)
{
    return !text_equal(text_or(object_annotation(claim, ANNOTATION_PROTECT), "false"), "false");
}

void claim_set_size(json_t *claim, uint64_t bytes)
{
    json_put_at(claim, CLAIM_REQUEST, json_string(quantity_format((int64_t)bytes).text));
}

static bool is_setting(const char *key, bool stays)
{
    bool of_binding = text_starts(key, "pv.kubernetes.io/") ||
                      text_starts(key, "volume.kubernetes.io/") ||
                      text_starts(key, "volume.beta.kubernetes.io/");
    bool of_host = text_starts(key, MOUNT_PREFIX) || text_equal(key, ANNOTATION_LAST_APPLIED);
    return !of_binding && (stays || !of_host);
}

json_t *claim_settings(json_t *claim, bool stays)
{
    json_t *annotations = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(claim, "metadata.annotations"), key, value) {
        if (is_setting(key, stays))
            json_object_set(annotations, key, value);
    }
    return must(json_pack(
        "{s:s, s:s, s:{s:s*, s:s*, s:O*, s:o, s:O*}, s:{s:O*, s:s, s:s*, s:{s:{s:s}}}}",
        "apiVersion", "v1", "kind", KIND_CLAIM, "metadata", "name", object_name(claim), "namespace",
        object_namespace(claim), "labels", json_at(claim, "metadata.labels"), "annotations",
        annotations, "ownerReferences", stays ? json_at(claim, "metadata.ownerReferences") : NULL,
        "spec", "accessModes", json_at(claim, "spec.accessModes"), "volumeMode",
        claim_is_raw(claim) ? "Block" : "Filesystem", "storageClassName",
        text_or(object_class(claim), NULL), "resources", "requests", "storage",
        quantity_format((int64_t)object_bytes(claim, CLAIM_REQUEST)).text));
}

bool claim_check(struct client *client, json_t *claim, json_t *old)
{
    json_auto_t *trial = json_deep_copy(claim);
    /* The old claim still has the name, and maybe the path. */
    if (old)
        json_put_at(trial, "metadata.name", name_generate("new-"));
    if (text_equal(object_annotation(old, ANNOTATION_MOUNT_PATH),
                   object_annotation(claim, ANNOTATION_MOUNT_PATH)))
        json_object_del(json_at(trial, "metadata.annotations"), ANNOTATION_MOUNT_PATH);
    json_auto_t *results =
        client_call(client, "POST", trial, "/orlop/v1/apply?createOnly=true&dryRun=All");
    json_t *result = json_array_get(json_at(results, "items"), 0);
    json_t *warnings = json_at(result, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        warning("%s: %s", object_label(claim).text, json_string_value(json_array_get(warnings, i)));
    const char *class = object_class(json_at(result, "object"));
    if (results && text_empty(class))
        fail("there is no default class: choose one with --class");
    return !text_empty(class) && json_put_at(claim, "spec.storageClassName", json_string(class));
}

/* The size that the claim needs for these files, which is its own if they fit; and what does not.
 * Where the size is not enforced, the filesystem is the pool's. */
static bool measure_need(const struct link *link, json_t *claim, struct tree_size size,
                         uint64_t *need, char **excess)
{
    struct statvfs status;
    if (fstatvfs(link->target, &status) < 0) {
        fail("cannot measure the new volume: %m");
        return false;
    }
    uint64_t bytes = object_bytes(claim, CLAIM_REQUEST);
    uint64_t room = MIN((uint64_t)status.f_bavail * status.f_frsize, bytes);
    uint64_t lacking = 0;
    if (size.bytes > room) {
        lacking = size.bytes - room;
        *excess = must(text_format("%s of data", quantity_approximate(size.bytes).text));
    }
    /* btrfs counts no inodes. The others have them in proportion to their size. */
    if (status.f_files > 0 && size.inodes > status.f_favail) {
        double share = (double)(size.inodes - status.f_favail) / (double)status.f_files;
        lacking = MAX(lacking, (uint64_t)MIN(share * (double)bytes + 1, (double)MOST_LACKING));
        if (!*excess)
            *excess = must(text_format("%" PRIu64 " files", size.inodes));
    }
    *need = lacking ? roundup(bytes + lacking + lacking / 8 + SPARE_BYTES, MIB) : bytes;
    return true;
}

bool target_make(struct link *link, json_t *claim, struct tree_size size, bool may_grow)
{
    show_progress("making the new volume");
    uint64_t asked = object_bytes(claim, CLAIM_REQUEST);
    for (unsigned growths = 0; link_write(link, claim); growths++) {
        uint64_t need = 0;
        AUTO_FREE char *excess = NULL;
        if (!claim_is_raw(claim) && !measure_need(link, claim, size, &need, &excess))
            return false;
        if (!excess && growths > 0)
            warning("its data needs more than %s here, so it gets %s",
                    quantity_approximate(asked).text,
                    quantity_approximate(object_bytes(claim, CLAIM_REQUEST)).text);
        if (!excess)
            return true;
        if (!may_grow || growths == MOST_GROWTHS) {
            fail("%s do not fit into a volume of %s", excess, json_text_at(claim, CLAIM_REQUEST));
            hint("give --size %s or more", quantity_format((int64_t)need).text);
            return false;
        }
        claim_set_size(claim, need);
    }
    return false;
}
