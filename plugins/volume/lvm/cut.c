#include "cut.h"

#include "copy.h"
#include "lookup.h"
#include "snapshots.h"
#include "zeroing.h"

#include "support/base/text.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libmount.h>
#include <sys/stat.h>

/* No writer waits for the copy of an idle volume, so it may take as long as it needs. */
#define IDLE_PAUSE (ORLOP_SECOND * 3600 * 24 * 7)
/* lvm rounds this up to an extent. */
#define LEAST_AREA MIB

struct job {
    struct group *group;
    struct orlop_call *call;
    struct orlop_cut *cut;
    struct orlop_snapshot *result;
    struct logical volume;
    bool kernel_freezes;
};

/* Device mapper freezes a filesystem that goes by the device's number; btrfs has a number of its
 * own, and is missed. Writers wait while the freeze flushes, so most of that is done here. */
static void prepare_freeze(struct job *job)
{
    struct stat node;
    if (stat(job->volume.device, &node) < 0)
        return;
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *mount =
        table ? mnt_table_find_devno(table, node.st_rdev, MNT_ITER_FORWARD) : NULL;
    AUTO_CLOSE int fd =
        mount ? open(mnt_fs_get_target(mount), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct stat root;
    if (fd >= 0 && fstat(fd, &root) == 0 && root.st_dev == node.st_rdev)
        syncfs(fd);
    job->kernel_freezes = mount;
    mnt_unref_table(table);
}

/* Runs the lvcreate that makes the instant. It fails, on older kernels, if the filesystem that it
 * wants to freeze is frozen already. */
static orlop_status take_instant(struct job *job, const struct command *command)
{
    if (job->kernel_freezes) {
        job->result->flags |= ORLOP_SNAPSHOT_FROZEN;
        return lvm_change(job->call, command);
    }
    orlop_status status = job->cut->pause(job->cut, 0);
    if (status == ORLOP_OK)
        status = lvm_change(job->call, command);
    return status == ORLOP_OK ? job->cut->resume(job->cut) : status;
}

/* The snapshot counts for its whole size, which is what it takes once the volume is overwritten. */
static orlop_status cut_thin(struct job *job)
{
    struct command command = {0};
    lvm_begin(&command, "lvcreate");
    command_add_all(&command, WORDS("--snapshot", "--permission=r"));
    snapshot_add_identity(job->group, job->call, job->cut->name, &command);
    command_add(&command, job->volume.full_name);

    prepare_freeze(job);
    uint64_t bytes = job->volume.bytes;
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(job->group);
    orlop_status status = group_admit(job->group, job->call, job->volume.thin_pool, 0, &bytes);
    return status == ORLOP_OK ? take_instant(job, &command) : status;
}

/* `also` is room that must be left for the next step. */
static orlop_status make_copy(struct job *job, uint64_t also, struct logical *copy)
{
    struct command command = {0};
    logical_begin_blank(job->call, &command, NULL, job->volume.bytes);
    snapshot_add_identity(job->group, job->call, job->cut->name, &command);
    command_add_all(&command,
                    WORDS("--ignoreactivationskip", "--addtag", TAG_PARTIAL, job->group->name));

    uint64_t bytes = job->volume.bytes + also;
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(job->group);
    orlop_status status = group_admit(job->group, job->call, NULL, 0, &bytes);
    if (status == ORLOP_OK)
        status = lvm_change(job->call, &command);
    return status == ORLOP_OK ? snapshot_lookup(job->group, job->call, job->cut->name, copy)
                              : status;
}

/* Its copy area holds what writers replace during the copy. It is made so large that it cannot
 * overflow, as long as that leaves half of the free space for other volumes to grow into. */
static orlop_status make_classic(struct job *job, uint64_t *area, struct logical *classic)
{
    prepare_freeze(job);
    struct room room = {0};
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(job->group);
    orlop_status status = group_room(job->group, job->call, NULL, &room);
    uint64_t enough = job->volume.bytes + job->volume.bytes / 1024 + MIB;
    *area = MAX(MIN(enough, room.available_bytes / 2), LEAST_AREA);
    if (status == ORLOP_OK)
        status = group_admit(job->group, job->call, NULL, 0, area);
    if (status != ORLOP_OK)
        return status;

    struct command command = {0};
    lvm_begin(&command, "lvcreate");
    command_add_all(&command, WORDS("--yes", "--snapshot", "--permission=r", "--chunksize=64k"));
    command_add(&command, orlop_format(job->call, "--name=%s" SUFFIX_CUT, job->volume.name));
    command_add(&command, orlop_format(job->call, "--size=%" PRIu64 "b", *area));
    snapshot_add_tags(job->group, job->call, job->cut->name, &command);
    command_add(&command, job->volume.full_name);
    status = take_instant(job, &command);
    if (status != ORLOP_OK)
        return status;
    return lookup_temporary(job->group, job->call, job->volume.name, SUFFIX_CUT, classic);
}

/* A read that was under way at the overflow can succeed with later data, so success proves nothing.
 */
static orlop_status check_area(struct job *job, const struct logical *classic, uint64_t area)
{
    json_auto_t *rows = NULL;
    orlop_status status =
        lvm_report(job->call, WORDS("lvs", "-o", "lv_snapshot_invalid", classic->full_name), &rows);
    if (status != ORLOP_OK ||
        text_equal(row_text(json_array_get(rows, 0), "lv_snapshot_invalid"), "0"))
        return status;
    return orlop_fail(job->call, ORLOP_NO_SPACE,
                      "more of %s changed during its copy than the %s that were free to track it: "
                      "make room in the volume group, or try again when less is written",
                      job->volume.full_name, quantity_approximate(area).text);
}

static orlop_status copy_from(struct job *job, const struct logical *source, bool exclusive,
                              const struct logical *copy)
{
    AUTO_CLOSE int fd = -1;
    orlop_status status = copy_open_source(job->call, source, exclusive, &fd);
    return status == ORLOP_OK ? copy_onto(job->call, fd, job->volume.bytes, copy) : status;
}

static orlop_status copy_live(struct job *job, const struct logical *copy)
{
    uint64_t area = 0;
    struct logical classic = {0};
    orlop_status status = make_classic(job, &area, &classic);
    if (status != ORLOP_OK)
        return status;
    status = copy_from(job, &classic, false, copy);
    orlop_status held = status == ORLOP_CANCELLED ? ORLOP_OK : check_area(job, &classic, area);
    if (held != ORLOP_OK || status != ORLOP_OK)
        return held != ORLOP_OK ? held : status;
    return logical_remove(job->group, job->call, &classic);
}

static orlop_status copy_idle(struct job *job, const struct logical *copy)
{
    orlop_status status = job->cut->pause(job->cut, IDLE_PAUSE);
    if (status == ORLOP_OK)
        status = copy_from(job, &job->volume, true, copy);
    return status == ORLOP_OK ? job->cut->resume(job->cut) : status;
}

static orlop_status cut_thick(struct job *job)
{
    struct logical copy = {0};
    bool idle = (job->cut->flags & ORLOP_CUT_IDLE) && !job->volume.open;
    orlop_status status = make_copy(job, idle ? 0 : LEAST_AREA, &copy);
    if (status == ORLOP_OK)
        status = logical_clean(job->call, &job->volume);
    if (status == ORLOP_OK)
        status = logical_activate(job->call, &job->volume);
    if (status != ORLOP_OK)
        return status;
    status = idle ? copy_idle(job, &copy) : copy_live(job, &copy);
    /* It does no harm if this fails. */
    if (!job->volume.active)
        logical_deactivate(job->call, &job->volume);
    if (status == ORLOP_OK)
        status = logical_deactivate(job->call, &copy);
    if (status != ORLOP_OK)
        return status;
    return lvm_do(job->call,
                  WORDS("lvchange", "--permission=r", "--deltag", TAG_PARTIAL, copy.full_name));
}

orlop_status lvm_snapshot_cut(void *instance, struct orlop_call *call,
                              const struct orlop_volume *volume, struct orlop_cut *cut,
                              struct orlop_snapshot *result)
{
    struct job job = {.group = instance, .call = call, .cut = cut, .result = result};
    orlop_status status = volume_check_name(call, cut->name);
    if (status == ORLOP_OK)
        status = lookup_volume(job.group, call, volume, LEFTOVERS_MUST_GO, &job.volume);
    if (status == ORLOP_OK)
        status = group_require_metadata_room(job.group, call);
    if (status != ORLOP_OK)
        return status;
    status = job.volume.thin_pool ? cut_thin(&job) : cut_thick(&job);
    if (status != ORLOP_UNCERTAIN)
        return status;
    /* If lvm was killed, the volume may be suspended, and the core's thaw would wait for that. */
    return lookup_clear_up(job.group, call, volume->handle, status);
}
