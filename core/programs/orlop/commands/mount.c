#include "support/cli/claim.h"
#include "support/cli/names.h"

static int run(struct invocation *call)
{
    json_auto_t *annotations = json_pack("{s:s?}", ANNOTATION_MOUNT_READ_ONLY,
                                         option_given(call, "read-only") ? "true" : NULL);
    if (!claim_mount_annotations(call, call->operands[1], annotations))
        return EXIT_FAILURE;
    json_auto_t *claim = claim_from_operand(call);
    if (!claim)
        return EXIT_FAILURE;

    /* Moving it would take the folder away from whatever expects its data there. */
    const char *present = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (present && !text_equal(present, json_text_of(annotations, ANNOTATION_MOUNT_PATH))) {
        fail("%s already has the mount path %s", object_name(claim), present);
        hint("to move it, first run \"orlop unmount %s\"", name_arguments(claim).text);
        return EXIT_FAILURE;
    }
    if (option_given(call, "read-only") &&
        (option_given(call, "owner") || option_given(call, "mode")))
        warning(
            "a read-only mount changes no file, so the owner and the mode wait for a writable one");
    if (object_is_deleting(claim)) {
        fail("%s is being deleted, and so is not mounted", object_name(claim));
        hint("to keep it, run \"orlop undelete %s\"", name_arguments(claim).text);
        return EXIT_FAILURE;
    }
    return claim_remount(call, claim, annotations, "ready");
}

const struct command command_mount = {
    .name = "mount",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM PATH [--read-only] [--owner USER[:GROUP]] [--mode OCTAL]",
    .summary = "Mount a volume on this host, now and after each boot",
    .example = "orlop mount data /srv/data",
    .options =
        (const struct command_option[]){
            {"read-only", NULL, "allow no writes through this mount"},
            OPTION_OWNER,
            OPTION_MODE,
            {0},
        },
    .least_operands = 2,
    .most_operands = 2,
    .waits = true,
    .run = run,
};
