#include "programs/orlop/listing.h"

#define MOST_KINDS 16

/* As in "pvc,pv". */
static int get_kinds(struct invocation *call)
{
    struct selection selections[MOST_KINDS];
    size_t count = 0;
    AUTO_FREE char *words = must(strdup(call->operands[0]));
    for (char *rest = words; rest; count++) {
        if (count == MOST_KINDS || call->operand_count > 1)
            return usage_error(call, "give each kind once, and names only with a single kind");
        selections[count] =
            (struct selection){kind_argument(call, strsep(&rest, ",")), call->operands + 1};
        if (!selections[count].kind)
            return EXIT_USAGE;
    }
    return listing_print(call, selections, count);
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    struct selection selection;
    if (strchr(call->operands[0], ','))
        return get_kinds(call);
    return selection_from_operands(call, &selection) ? listing_print(call, &selection, 1)
                                                     : EXIT_USAGE;
}

const struct orlop_command command_get = {
    .size = sizeof(command_get),
    .flags = ORLOP_COMMAND_LISTS,
    .name = "get",
    .group = GROUP_OBJECTS,
    .usage = "KIND[,KIND...] [NAME...] [-l LABELS] [-o FORMAT] [-w] [-A]",
    .summary = "List objects, such as pvc, pv, storageclass, pool or event",
    .example = "orlop get pvc -o wide\n"
               "orlop get pools\n"
               "orlop get pvc data -o yaml\n"
               "orlop get pvc data --ignore-not-found -o name    # prints nothing if there is none",
    .other_names = "list ls show",
    .options = listing_format_options,
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
};
