#include "repair.h"

#include "logical.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <sys/file.h>
#include <sys/stat.h>

/* Takes lvm's own lock on the group, so that no command that still runs is taken for a dead one.
 * lvm unlinks the file when it unlocks. */
static orlop_status keep_lvm_out(const struct group *group, struct orlop_call *call, int *lock)
{
    const char *path = orlop_format(call, LVM_LOCKS "/V_%s", group->name);
    while (path) {
        struct stat held;
        struct stat named;
        AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || fstat(fd, &held) < 0)
            return orlop_fail(call, ORLOP_TRANSIENT, "cannot lock %s: %m", path);
        if (stat(path, &named) == 0 && named.st_ino == held.st_ino) {
            *lock = TAKE_FD(fd);
            return ORLOP_OK;
        }
    }
    return ORLOP_TRANSIENT;
}

struct mapping {
    const char *name;
    bool exists;
    bool live;
    /* It has a table that the next resume would make live. */
    bool preloaded;
    bool suspended;
    bool open;
};

/* `listing` has a line such as "vg0-data-real:LIsw:1" for each device. */
static struct mapping mapping_of(struct orlop_call *call, const char *listing,
                                 const struct logical *logical, const char *layer)
{
    struct mapping mapping = {orlop_format(call, "%s%s", basename(logical->device), layer)};
    for (const char *line = listing; mapping.name && line; line = strchr(line, '\n')) {
        line += strspn(line, "\n ");
        const char *state = text_starts(line, mapping.name) ? line + strlen(mapping.name) : "";
        if (state[0] == ':' && strlen(state) >= strlen(":LIsw:1"))
            return (struct mapping){mapping.name,    true,
                                    state[1] == 'L', state[2] == 'I',
                                    state[3] == 's', state[6] != '0'};
    }
    return mapping;
}

/* A preloaded table is dropped, since it may rest on devices that were never finished.
 * "lvchange --refresh" would make it live, and can then wait for ever. */
static orlop_status resume(struct orlop_call *call, const struct mapping *mapping)
{
    orlop_status status = mapping->name ? ORLOP_OK : ORLOP_TRANSIENT;
    if (status == ORLOP_OK && mapping->live && mapping->preloaded)
        status = lvm_dmsetup(call, WORDS("clear", mapping->name), NULL);
    if (status != ORLOP_OK || !mapping->live || !mapping->suspended)
        return status;
    orlop_log(call->context, ORLOP_LOG_WARNING, "an interrupted lvm left %s suspended: resuming it",
              mapping->name);
    return lvm_dmsetup(call, WORDS("resume", mapping->name), NULL);
}

orlop_status repair_resume(const struct group *group, struct orlop_call *call,
                           const struct logical *origin, const struct logical *classic)
{
    AUTO_CLOSE int lock = -1;
    const char *listing = NULL;
    orlop_status status = keep_lvm_out(group, call, &lock);
    if (status == ORLOP_OK)
        status = lvm_dmsetup(call, WORDS("info", "-c", "--noheadings", "-o", "name,attr,open"),
                             &listing);
    if (status != ORLOP_OK)
        return status;
    const struct mapping none = {""};
    const struct mapping area = classic ? mapping_of(call, listing, classic, "-cow") : none;
    /* From the bottom up. */
    const struct mapping stack[] = {mapping_of(call, listing, origin, "-real"), area,
                                    classic ? mapping_of(call, listing, classic, "") : none,
                                    mapping_of(call, listing, origin, "")};
    for (size_t i = 0; status == ORLOP_OK && i < ARRAY_SIZE(stack); i++)
        status = resume(call, &stack[i]);
    /* lvremove overlooks a copy area that no snapshot uses, which would then block the next. */
    if (status == ORLOP_OK && area.exists && !area.open)
        status = lvm_remove_mapping(call, area.name);
    return status;
}

/* lvcreate has the pool make the device, and then advance its transaction. If it died in between,
 * each later change to the pool tries to make the device again, and fails as it is there. The lock
 * keeps the device's number from passing to another volume while it is used here. */
static orlop_status forget_thin_device(const struct group *group, struct orlop_call *call,
                                       const struct logical *logical)
{
    AUTO_CLOSE int lock = -1;
    json_auto_t *rows = NULL;
    orlop_status status = keep_lvm_out(group, call, &lock);
    if (status == ORLOP_OK)
        status = lvm_report(call,
                            WORDS("lvs", "--nolocking", "-o",
                                  "lv_name,lv_dm_path,thin_id,transaction_id", group->name),
                            &rows);
    json_t *own = row_named(rows, logical->name);
    json_t *pool = row_named(rows, logical->thin_pool);
    bool is_latest = row_number(own, "transaction_id") + 1 == row_number(pool, "transaction_id");
    if (status != ORLOP_OK || !own || !is_latest)
        return ORLOP_FINAL;
    const char *device = orlop_format(call, "%s-tpool", basename(row_text(pool, "lv_dm_path")));
    if (!device)
        return ORLOP_TRANSIENT;
    return lvm_dmsetup(call, WORDS("message", device, "0", "delete", row_text(own, "thin_id")),
                       NULL);
}

orlop_status repair_remove(const struct group *group, struct orlop_call *call,
                           struct logical *logical)
{
    orlop_status status = logical_remove(group, call, logical);
    if (status != ORLOP_UNCERTAIN || !logical->thin_pool)
        return status;
    const char *cause = orlop_format(call, "%s", call->host->error(call));
    if (forget_thin_device(group, call, logical) == ORLOP_OK)
        return logical_remove(group, call, logical);
    return orlop_fail(call, status, "%s", text_or(cause, "lvremove failed"));
}
