/* Which calls the kernel reports. An event costs a call tens of microseconds, so a file that is
 * much used gets a pass while there is room, and raises none. */
#ifndef AUTOGROW_GATE_MARKS_H
#define AUTOGROW_GATE_MARKS_H

#include "call.h"

#define COUNTED_FILES 2048

struct marks {
    /* Where the volume is mounted, and its device. The gate keeps nothing there open. */
    const char *path;
    dev_t device;
    bool watches_opens;
    /* When the oldest pass was given, or 0 if there is none. */
    int64_t passes_since;
    /* The recent calls on each file. Files that share a place displace each other. */
    struct file_count {
        ino_t inode;
        unsigned calls;
    } counts[COUNTED_FILES];
};

/* Counts the call, and gives its file a pass if it has had enough of them. True if so. */
bool marks_offer_pass(struct marks *marks, const struct call *call, int64_t now);
void marks_revoke_passes(struct marks *marks);
void marks_watch_opens(struct marks *marks, bool wanted);

#endif
