#include "programs/orlop/metadata.h"

static int32_t run(const struct orlop_invocation *given)
{
    return metadata_change(invocation_enter(given), "labels", "labeled");
}

const struct orlop_command command_label = {
    .size = sizeof(command_label),
    .name = "label",
    .group = GROUP_OBJECTS,
    .usage = METADATA_USAGE,
    .summary = "Set or remove labels, by which -l selects objects",
    .example = "orlop label pvc data app=shop\n"
               "orlop label pvc -l app=shop tier-",
    .options = metadata_options,
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
    .other_names = "tag",
};
