#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/cli/wait.h"

#include <strings.h>

#define NO_LIMIT "none"

static const char *reclaim_policy(const char *word)
{
    if (strcasecmp(word, "retain") == 0)
        return "Retain";
    return strcasecmp(word, "delete") == 0 ? "Delete" : NULL;
}

/* Steals the patch, and returns the new object once its pool knows of the change; or NULL, having
 * said why. */
static json_t *change(struct invocation *call, const char *kind, const char *namespace_name,
                      const char *name, json_t *patch)
{
    json_auto_t *owned = patch;
    json_auto_t *patched = client_patch(&call->client, kind, namespace_name, name, owned);
    bool done = patched && (option_given(call, "no-wait") || wait_until_recorded(call, patched));
    return done ? json_incref(patched) : NULL;
}

/* A NULL value removes the annotation. */
static json_t *annotation_patch(const char *key, const char *value)
{
    return json_pack("{s:{s:{s:o}}}", "metadata", "annotations", key, json_from_text(value));
}

static json_t *annotate(struct invocation *call, json_t *claim, const char *key, const char *value)
{
    return change(call, KIND_CLAIM, object_namespace(claim), object_name(claim),
                  annotation_patch(key, value));
}

static json_t *change_volume(struct invocation *call, json_t *claim, json_t *patch)
{
    return change(call, KIND_VOLUME, NULL, json_text_at(claim, "spec.volumeName"), patch);
}

static bool set_limit(struct invocation *call, json_t *claim, const char *limit)
{
    bool removing = text_equal(limit, NO_LIMIT);
    uint64_t bytes = 0;
    if (!removing && !size_argument("--limit", limit, &bytes))
        return false;
    json_auto_t *patched = annotate(call, claim, ANNOTATION_GROW_LIMIT, removing ? NULL : limit);
    if (!patched)
        return false;
    if (removing)
        say("%s has no limit of its own: it grows by itself only if its class has one",
            object_label(claim).text);
    else if (bytes <= object_bytes(patched, CLAIM_CAPACITY))
        say("%s is %s already, so it will not grow by itself", object_label(claim).text,
            json_text_at(patched, CLAIM_CAPACITY));
    else
        say("%s grows by itself, up to %s", object_label(claim).text, limit);
    return true;
}

static bool set_reclaim(struct invocation *call, json_t *claim, const char *policy)
{
    json_auto_t *patched = change_volume(
        call, claim, json_pack("{s:{s:s}}", "spec", "persistentVolumeReclaimPolicy", policy));
    if (patched)
        say("%s: deleting it %s its data", object_label(claim).text,
            text_equal(policy, "Retain") ? "keeps" : "deletes");
    return patched;
}

static bool set_protection(struct invocation *call, json_t *claim, bool on)
{
    json_auto_t *patched = annotate(call, claim, ANNOTATION_PROTECT, on ? "true" : NULL);
    if (patched)
        say("%s %s be deleted", object_label(claim).text, on ? "is protected: it cannot" : "can");
    if (patched && on && object_is_deleting(claim))
        hint("its deletion has begun: the data is kept, and \"orlop undelete %s\" keeps the claim",
             name_arguments(claim).text);
    return patched;
}

static bool set_filesystem(struct invocation *call, json_t *claim, const char *uuid)
{
    json_auto_t *patched = change_volume(call, claim, annotation_patch(ANNOTATION_FS_UUID, uuid));
    if (patched)
        say("%s is to hold the filesystem %s", object_label(claim).text, uuid);
    return patched;
}

static int run(struct invocation *call)
{
    const char *limit = option_text(call, "limit");
    const char *reclaim = option_text(call, "reclaim");
    const char *protect = option_text(call, "protect");
    const char *uuid = option_text(call, "fs-uuid");
    const char *policy = reclaim ? reclaim_policy(reclaim) : NULL;
    if (!limit && !reclaim && !protect && !uuid)
        return usage_error(call, "say what to set, with --limit or --reclaim, or --protect");
    if (reclaim && !policy)
        return usage_error(call, "--reclaim is retain or delete, not \"%s\"", reclaim);
    if (protect && strcasecmp(protect, "on") != 0 && strcasecmp(protect, "off") != 0)
        return usage_error(call, "--protect is on or off, not \"%s\"", protect);
    if (uuid && (!*uuid || uuid[strspn(uuid, "0123456789abcdefABCDEF-")]))
        return usage_error(call, "--fs-uuid is a UUID as blkid shows it, not \"%s\"", uuid);
    json_auto_t *claim = claim_from_operand(call);
    if (!claim)
        return EXIT_FAILURE;
    /* An unbound claim may name a volume that is another's. */
    if ((policy || uuid) && !object_in_phase(claim, "Bound"))
        return fail("%s has no volume yet, so there is nothing to keep or delete",
                    object_name(claim));
    bool done = (!limit || set_limit(call, claim, limit)) &&
                (!policy || set_reclaim(call, claim, policy)) &&
                (!protect || set_protection(call, claim, strcasecmp(protect, "on") == 0)) &&
                (!uuid || set_filesystem(call, claim, uuid));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_set = {
    .name = "set",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM [--limit SIZE|" NO_LIMIT "] [--reclaim retain|delete] [--protect on|off]",
    .summary = "Set how far a volume grows by itself, and whether its data outlives it",
    .example = "orlop set data --limit 100Gi\n"
               "orlop set data --reclaim retain\n"
               "orlop set data --protect on",
    .options =
        (const struct command_option[]){
            {"limit", "SIZE", "grow by itself up to this size; " NO_LIMIT " removes the limit"},
            {"reclaim", "POLICY", "retain or delete the data when the claim is deleted"},
            {"protect", "on|off", "refuse to delete the claim"},
            {"fs-uuid", "UUID", "accept a filesystem that was put in place of the volume's own"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .waits = true,
    .run = run,
};
