/* Has fanotify report the first write to an idle volume, so that it need seldom be sampled.
 *
 * The mark is on the filesystem, so it sees every mount of it, and it is removed at the first
 * event, so a writer pays for next to none. Events name files by handle and not by descriptor:
 * neither they nor the mark keep a mount busy. Stores into a mapping raise no event, and the kernel
 * may refuse all of this, so it only ever adds to the sampling. */
#include "autogrow.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <sys/fanotify.h>
#include <sys/vfs.h>

#define WRITE_EVENTS (FAN_MODIFY | FAN_CREATE | FAN_ONDIR)

/* Adding or removing a mark looks up a path, which can block. */
struct marking {
    struct autogrow *autogrow;
    int notify_fd;
    bool add;
    uint64_t filesystem_id;
    char *id;
    char *path;
};

static void marking_free(struct marking *marking)
{
    free(marking->id);
    free(marking->path);
    free(marking);
}

static orlop_status mark(void *data, struct orlop_call *call)
{
    struct marking *marking = data;
    dev_t device = 0;
    AUTO_CLOSE int fd = mount_open_root(marking->path, O_RDONLY, &device);
    struct statfs filesystem;
    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return orlop_fail(call, ORLOP_FINAL, "%m");
    memcpy(&marking->filesystem_id, &filesystem.f_fsid, sizeof(marking->filesystem_id));
    unsigned action = marking->add ? FAN_MARK_ADD : FAN_MARK_REMOVE;
    if (fanotify_mark(marking->notify_fd, action | FAN_MARK_FILESYSTEM, WRITE_EVENTS, fd, NULL) <
            0 &&
        (marking->add || errno != ENOENT))
        return orlop_fail(call, ORLOP_FINAL, "%m");
    return ORLOP_OK;
}

static void wake(struct autogrow *autogrow, struct volume *volume)
{
    history_note_activity(&volume->history, clock_monotonic());
    sampler_wake(autogrow, volume, volume->history.active_at);
}

/* For when events were lost, or come from a mark that no path leads to any more. */
static void drop_all_marks(struct autogrow *autogrow)
{
    fanotify_mark(autogrow->notify_fd, FAN_MARK_FLUSH | FAN_MARK_FILESYSTEM, 0, AT_FDCWD, NULL);
    struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        if (volume->wire == WIRE_ARMED || volume->wire == WIRE_ARMING) {
            volume->wire = WIRE_OFF;
            sampler_wake(autogrow, volume, clock_monotonic());
        }
    }
}

static void marked(void *data, const struct orlop_reply *reply)
{
    struct marking *marking = data;
    struct autogrow *autogrow = marking->autogrow;
    struct volume *volume = map_get(&autogrow->volumes, marking->id);
    enum wire expected = marking->add ? WIRE_ARMING : WIRE_DISARMING;
    if (volume && volume->wire == expected && text_equal(volume->path, marking->path)) {
        if (!marking->add) {
            volume->wire = WIRE_OFF;
        } else if (reply->status == ORLOP_OK) {
            volume->wire = WIRE_ARMED;
            volume->filesystem_id = marking->filesystem_id;
        } else {
            volume->wire = WIRE_UNAVAILABLE;
            orlop_log(autogrow->context, ORLOP_LOG_DEBUG, "writes to %s will not be noticed: %s",
                      marking->path, reply->message);
        }
    }
    if (!marking->add && reply->status == ORLOP_FINAL)
        drop_all_marks(autogrow);
    marking_free(marking);
}

static void start_marking(struct autogrow *autogrow, struct volume *volume, bool add)
{
    struct marking *marking = malloc(sizeof(*marking));
    volume->wire = WIRE_OFF;
    if (!marking)
        return;
    *marking = (struct marking){.autogrow = autogrow,
                                .notify_fd = autogrow->notify_fd,
                                .add = add,
                                .id = strdup(volume->id),
                                .path = strdup(volume->path)};
    if (marking->id && marking->path &&
        autogrow->api->task(autogrow->client, mark, marked, marking) == ORLOP_OK)
        volume->wire = add ? WIRE_ARMING : WIRE_DISARMING;
    else
        marking_free(marking);
}

void tripwire_arm(struct autogrow *autogrow, struct volume *volume)
{
    /* A directory shares its filesystem with others, whose writes would keep waking it. */
    if (autogrow->notify_fd >= 0 && volume->wire == WIRE_OFF &&
        !(volume->flags & ORLOP_INFO_DIRECTORY))
        start_marking(autogrow, volume, true);
}

/* Returns false if no volume accounts for the event. Copies of one image share an id. */
static bool trip(struct autogrow *autogrow, uint64_t filesystem_id)
{
    bool explained = false;
    struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        if (volume->filesystem_id != filesystem_id || !volume->path)
            continue;
        explained = true;
        if (volume->wire != WIRE_DISARMING) {
            wake(autogrow, volume);
            start_marking(autogrow, volume, false);
        }
    }
    return explained;
}

static void events_ready(void *data, int32_t fd, UNUSED uint32_t events)
{
    struct autogrow *autogrow = data;
    char buffer[4096];
    ssize_t length = read(fd, buffer, sizeof(buffer));
    bool explained = true;
    /* Events are packed to four bytes, which is less than their structs' alignment. */
    struct fanotify_event_metadata event;
    struct fanotify_event_info_fid file;
    for (ssize_t at = 0; at + (ssize_t)sizeof(event) <= length; at += event.event_len) {
        memcpy(&event, buffer + at, sizeof(event));
        if (event.event_len < event.metadata_len + sizeof(file)) {
            explained = false;
            break;
        }
        uint64_t filesystem_id = 0;
        memcpy(&file, buffer + at + event.metadata_len, sizeof(file));
        memcpy(&filesystem_id, &file.fsid, sizeof(filesystem_id));
        explained &= trip(autogrow, filesystem_id);
    }
    if (!explained)
        drop_all_marks(autogrow);
}

void tripwire_open(struct autogrow *autogrow)
{
    AUTO_CLOSE int fd =
        fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_FID | FAN_NONBLOCK | FAN_CLOEXEC, O_RDONLY);
    if (fd >= 0)
        autogrow->notify_io =
            autogrow->api->io_new(autogrow->client, fd, ORLOP_IO_READ, events_ready, autogrow);
    if (autogrow->notify_io)
        autogrow->notify_fd = TAKE_FD(fd);
    else
        autogrow->notify_error = errno;
}

void tripwire_close(struct autogrow *autogrow)
{
    if (autogrow->notify_fd < 0)
        return;
    autogrow->api->io_free(autogrow->notify_io);
    close(autogrow->notify_fd);
}
