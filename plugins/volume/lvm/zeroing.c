#include "zeroing.h"

#include "support/block/device.h"
#include "support/kube/quantity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define STEP_BYTES (64 * MIB)
/* No volume's name has a plus sign. */
#define SPARE_SUFFIX "+spare"

/* Advances `offset`, by one step at least, until the end or the deadline. */
static orlop_status zero_from(struct orlop_call *call, const struct logical *logical,
                              uint64_t *offset)
{
    AUTO_CLOSE int fd = device_open_exclusive(logical->device, O_WRONLY);
    bool written = fd >= 0;
    while (written && *offset < logical->bytes) {
        uint64_t range[2] = {*offset, MIN(STEP_BYTES, logical->bytes - *offset)};
        written = ioctl(fd, BLKZEROOUT, range) == 0;
        *offset += range[1];
        if (call->host->cancelled(call))
            break;
    }
    if (!written || fsync(fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot zero %s: %m", logical->device);
    return ORLOP_OK;
}

orlop_status logical_clean(struct orlop_call *call, const struct logical *logical)
{
    uint64_t offset = 0;
    if (!tags_number(logical->tags, TAG_DIRTY, &offset))
        return ORLOP_OK;
    const char *before = orlop_format(call, TAG_DIRTY "%" PRIu64, offset);
    orlop_status status = logical_activate(call, logical);
    if (status == ORLOP_OK)
        status = zero_from(call, logical, &offset);
    const char *now = orlop_format(call, TAG_DIRTY "%" PRIu64, offset);
    if (status != ORLOP_OK || !before || !now)
        return ORLOP_UNCERTAIN;
    if (offset >= logical->bytes)
        return lvm_do(call, WORDS("lvchange", "--deltag", before, logical->full_name));
    status =
        lvm_do(call, WORDS("lvchange", "--deltag", before, "--addtag", now, logical->full_name));
    if (status != ORLOP_OK)
        return status;
    return orlop_fail(call, ORLOP_UNCERTAIN, "%s is still being zeroed: %s of %s are done",
                      logical->full_name, quantity_approximate(offset).text,
                      quantity_approximate(logical->bytes).text);
}

static orlop_status find_spare(const struct group *group, struct orlop_call *call, const char *name,
                               struct logical *spare)
{
    const char *spare_name = orlop_format(call, "%s" SPARE_SUFFIX, name);
    return spare_name ? group_find(group, call, spare_name, spare) : ORLOP_FINAL;
}

static orlop_status remove_spare(struct orlop_call *call, const struct logical *spare)
{
    return lvm_do(call, WORDS("lvremove", "--yes", spare->full_name));
}

orlop_status logical_drop_spare(const struct group *group, struct orlop_call *call,
                                const char *name)
{
    struct logical spare;
    orlop_status status = find_spare(group, call, name, &spare);
    if (status == ORLOP_OK)
        return remove_spare(call, &spare);
    return status == ORLOP_NOT_FOUND || status == ORLOP_EXISTS ? ORLOP_OK : status;
}

static orlop_status obtain_spare(struct group *group, struct orlop_call *call,
                                 const struct logical *logical, uint64_t bytes,
                                 struct logical *spare)
{
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(group);
    orlop_status status = find_spare(group, call, logical->name, spare);
    if (status == ORLOP_OK && logical->bytes + spare->bytes >= bytes)
        return ORLOP_OK;
    if (status == ORLOP_OK)
        status = remove_spare(call, spare);
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = group_admit(group, call, NULL, logical->bytes, &bytes);
    if (status != ORLOP_OK)
        return status;

    struct command command = {0};
    lvm_begin(&command, "lvcreate");
    command_add_all(&command, WORDS("--yes", "--addtag", group->tag, "--addtag", (TAG_ALL_DIRTY)));
    command_add(&command, orlop_format(call, "--name=%s" SPARE_SUFFIX, logical->name));
    command_add(&command, orlop_format(call, "--size=%" PRIu64 "b", bytes - logical->bytes));
    command_add(&command, group->name);
    status = lvm_change(call, &command);
    if (status == ORLOP_OK && find_spare(group, call, logical->name, spare) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    return status;
}

/* Frees the spare's zeroed extents, and extends the volume onto them. If somebody else takes them
 * in between, lvextend fails and the growth starts again. */
static orlop_status hand_over(struct group *group, struct orlop_call *call,
                              const struct logical *logical, const struct logical *spare)
{
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(group);
    json_auto_t *segments = NULL;
    if (lvm_report(call, WORDS("lvs", "--segments", "-o", "seg_pe_ranges", spare->full_name),
                   &segments) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    if (json_array_size(segments) == 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "lvs shows no extents of %s", spare->full_name);
    struct command command = {0};
    lvm_begin(&command, "lvextend");
    command_add(&command, orlop_format(call, "--size=%" PRIu64 "b", logical->bytes + spare->bytes));
    command_add(&command, logical->full_name);
    for (size_t i = 0; i < json_array_size(segments); i++)
        command_add(&command, row_text(json_array_get(segments, i), "seg_pe_ranges"));
    orlop_status status = remove_spare(call, spare);
    return status == ORLOP_OK ? lvm_change(call, &command) : status;
}

orlop_status logical_extend_clean(struct group *group, struct orlop_call *call,
                                  const struct logical *logical, uint64_t bytes)
{
    struct logical spare;
    orlop_status status = obtain_spare(group, call, logical, bytes, &spare);
    if (status == ORLOP_OK)
        status = logical_clean(call, &spare);
    return status == ORLOP_OK ? hand_over(group, call, logical, &spare) : status;
}
