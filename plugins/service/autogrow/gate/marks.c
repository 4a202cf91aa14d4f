#include "marks.h"

#include "gate_protocol.h"
#include "support/base/file.h"

/* Until then a file's calls are all seen, such as the allocation that follows a header. */
#define CALLS_FOR_A_PASS 8

#ifndef FAN_MARK_EVICTABLE
#define FAN_MARK_EVICTABLE 0x00000200
#endif

bool marks_offer_pass(struct marks *marks, const struct call *call, int64_t now)
{
    /* Inode numbers come in runs with wide gaps, which a plain remainder would fold together. */
    uint64_t place = call->file.st_ino * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct file_count *count = &marks->counts[place % COUNTED_FILES];
    if (count->inode != call->file.st_ino)
        *count = (struct file_count){call->file.st_ino};
    if (++count->calls < CALLS_FOR_A_PASS)
        return false;
    count->calls = 0;
    unsigned flags =
        FAN_MARK_ADD | FAN_MARK_IGNORED_MASK | FAN_MARK_IGNORED_SURV_MODIFY | FAN_MARK_EVICTABLE;
    if (fanotify_mark(GATE_EVENTS_FD, flags, FAN_PRE_ACCESS, call->fd, NULL) < 0)
        return false;
    if (!marks->passes_since)
        marks->passes_since = now;
    return true;
}

void marks_revoke_passes(struct marks *marks)
{
    if (fanotify_mark(GATE_EVENTS_FD, FAN_MARK_FLUSH, 0, AT_FDCWD, NULL) == 0)
        marks->passes_since = 0;
}

void marks_watch_opens(struct marks *marks, bool wanted)
{
    if (wanted == marks->watches_opens)
        return;
    dev_t device = 0;
    AUTO_CLOSE int fd = mount_open_root(marks->path, O_PATH, &device);
    unsigned flags = (wanted ? FAN_MARK_ADD : FAN_MARK_REMOVE) | FAN_MARK_FILESYSTEM;
    if (fd >= 0 && device == marks->device &&
        fanotify_mark(GATE_EVENTS_FD, flags, FAN_OPEN_PERM, fd, ".") == 0)
        marks->watches_opens = wanted;
}
