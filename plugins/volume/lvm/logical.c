#include "logical.h"

#include "support/base/text.h"

#include <inttypes.h>

void logical_begin_blank(struct orlop_call *call, struct command *command, const char *thin_pool,
                         uint64_t bytes)
{
    lvm_begin(command, "lvcreate");
    command_add(command, "--yes");
    command_add(command,
                orlop_format(call, "--%s=%" PRIu64 "b", thin_pool ? "virtualsize" : "size", bytes));
    if (thin_pool)
        command_add_all(command, WORDS("--thinpool", thin_pool));
    else /* lvm wipes old signatures before udev can act on them. */
        command_add_all(command, WORDS("--zero=y", "--wipesignatures=y"));
}

void logical_add_label(struct orlop_call *call, const char *label, struct command *command)
{
    for (unsigned index = 0; !command->broken; index++) {
        AUTO_FREE char *tag = tag_of_label(label, index);
        if (tag && !*tag)
            break;
        command_add(command, tag ? orlop_format(call, "--addtag=%s", tag) : NULL);
    }
}

orlop_status logical_activate(struct orlop_call *call, const struct logical *logical)
{
    if (logical->active && access(logical->device, F_OK) == 0)
        return ORLOP_OK;
    return lvm_do(
        call, WORDS("lvchange", "--activate", "y", "--ignoreactivationskip", logical->full_name));
}

orlop_status logical_deactivate(struct orlop_call *call, const struct logical *logical)
{
    return lvm_do(call, WORDS("lvchange", "--activate", "n", logical->full_name));
}

orlop_status logical_require_closed(const struct group *group, struct orlop_call *call,
                                    struct logical *logical)
{
    /* udev, or a child of ours between fork and exec, may have had it open for a moment. */
    orlop_status status = ORLOP_OK;
    for (int look = 0; look < 2 && status == ORLOP_OK && logical->open; look++) {
        usleep(50000);
        status = group_find(group, call, logical->name, logical);
    }
    if (status != ORLOP_OK || !logical->open)
        return status;
    return orlop_fail(call, ORLOP_IN_USE,
                      "%s is still open or mounted, perhaps in another mount namespace",
                      logical->device);
}

orlop_status logical_remove(const struct group *group, struct orlop_call *call,
                            struct logical *logical)
{
    orlop_status status = logical_require_closed(group, call, logical);
    if (status == ORLOP_OK)
        status = group_require_no_dependents(group, call, logical);
    if (status == ORLOP_OK)
        status = lvm_do(call, WORDS("lvremove", "--yes", logical->full_name));
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

/* One lvchange is one commit of the group's metadata, so the label is never half changed. */
orlop_status logical_relabel(struct orlop_call *call, const struct logical *logical,
                             const char *label)
{
    AUTO_FREE char *old = label_of_tags(logical->tags);
    struct command command = {.broken = !old};
    lvm_begin(&command, "lvchange");
    /* lvchange deletes tags after it adds them, so a tag that both labels have must not be
     * deleted. */
    for (unsigned index = 0; !command.broken; index++) {
        AUTO_FREE char *before = tag_of_label(old, index);
        AUTO_FREE char *after = tag_of_label(label, index);
        if (before && !*before)
            break;
        if (!before || !after || !text_equal(before, after))
            command_add(&command,
                        before && after ? orlop_format(call, "--deltag=%s", before) : NULL);
    }
    logical_add_label(call, label, &command);
    command_add(&command, logical->full_name);
    return lvm_change(call, &command);
}
