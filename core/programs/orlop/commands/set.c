#include "programs/orlop/command.h"
#include "programs/orlop/plugins.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/wait.h"

#include <strings.h>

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

static bool set_annotations(struct invocation *call, json_t *claim, json_t *annotations)
{
    json_auto_t *patched = change(call, KIND_CLAIM, object_namespace(claim), object_name(claim),
                                  json_pack("{s:{s:O}}", "metadata", "annotations", annotations));
    if (patched)
        claim_options_report(call, patched);
    return patched;
}

static int ask_what_to_set(const struct invocation *call)
{
    AUTO_BUFFER struct buffer names = {0};
    for (const struct orlop_option *option = command_options(call->command); option->name; option++)
        buffer_printf(&names, "%s--%s", names.length ? ", " : "", option->name);
    return usage_error(call, "say what to set, with one of %s", buffer_text(&names));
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

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const char *reclaim = option_text(call, "reclaim");
    const char *protect = option_text(call, "protect");
    const char *uuid = option_text(call, "fs-uuid");
    const char *policy = reclaim ? reclaim_policy(reclaim) : NULL;
    if (reclaim && !policy)
        return usage_error(call, "--reclaim is retain or delete, not \"%s\"", reclaim);
    if (protect && strcasecmp(protect, "on") != 0 && strcasecmp(protect, "off") != 0)
        return usage_error(call, "--protect is on or off, not \"%s\"", protect);
    if (uuid && (!*uuid || uuid[strspn(uuid, "0123456789abcdefABCDEF-")]))
        return usage_error(call, "--fs-uuid is a UUID as blkid shows it, not \"%s\"", uuid);
    json_auto_t *annotations = json_object();
    int status = claim_options_read(call, annotations);
    if (status != EXIT_SUCCESS)
        return status;
    bool annotates = json_object_size(annotations) > 0;
    if (!annotates && !reclaim && !protect && !uuid)
        return ask_what_to_set(call);
    json_auto_t *claim = claim_from_operand(call);
    if (!claim)
        return EXIT_FAILURE;
    /* An unbound claim may name a volume that is another's. */
    if ((policy || uuid) && !object_in_phase(claim, "Bound"))
        return fail("%s has no volume yet, so there is nothing to keep or delete",
                    object_name(claim));
    bool done = (!annotates || set_annotations(call, claim, annotations)) &&
                (!policy || set_reclaim(call, claim, policy)) &&
                (!protect || set_protection(call, claim, strcasecmp(protect, "on") == 0)) &&
                (!uuid || set_filesystem(call, claim, uuid));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct orlop_command command_set = {
    .size = sizeof(command_set),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "set",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM [--reclaim retain|delete] [--protect on|off] [OPTION...]",
    .summary = "Change a volume's settings, such as whether its data outlives it",
    .example = "orlop set data --reclaim retain\n"
               "orlop set data --protect on",
    .options =
        (const struct orlop_option[]){
            {"reclaim", "POLICY", "retain or delete the data when the claim is deleted"},
            {"protect", "on|off", "refuse to delete the claim"},
            {"fs-uuid", "UUID", "accept a filesystem that was put in place of the volume's own"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "config configure edit patch protect tune",
};
