#include "programs/orlop/metadata.h"

static int32_t run(const struct orlop_invocation *given)
{
    return metadata_change(invocation_enter(given), "annotations", "annotated");
}

const struct orlop_command command_annotate = {
    .size = sizeof(command_annotate),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "annotate",
    .group = GROUP_OBJECTS,
    .usage = METADATA_USAGE,
    .summary = "Set or remove annotations; a claim's settings are among them",
    .example = "orlop annotate pvc data note='until March'\n"
               "orlop annotate pvc -l app=shop orlop.io/protect=true --overwrite",
    .options = metadata_options,
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
};
