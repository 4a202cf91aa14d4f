#include "support/cli/claim.h"

static int run(struct invocation *call)
{
    json_auto_t *claim = claim_from_operand(call);
    json_auto_t *annotations =
        json_pack("{s:n, s:n}", ANNOTATION_MOUNT_PATH, ANNOTATION_MOUNT_READ_ONLY);
    if (!claim)
        return EXIT_FAILURE;
    if (!object_annotation(claim, ANNOTATION_MOUNT_PATH))
        hint("%s has no mount path, so there was none to take away", object_name(claim));
    return claim_remount(call, claim, annotations, "unmounted");
}

const struct command command_unmount = {
    .name = "unmount",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM",
    .summary = "Unmount a volume, and keep its data",
    .example = "orlop unmount data",
    .least_operands = 1,
    .most_operands = 1,
    .waits = true,
    .run = run,
};
