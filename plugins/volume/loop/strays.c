#include "strays.h"

#include "slot.h"

#include "support/base/file.h"
#include "support/base/text.h"

#define REMOVED " (deleted)"
#define COMPARED_BYTES MIB

struct attachment {
    int number;
    /* Of its file; 0 if that was out of reach. */
    uint64_t device;
    uint64_t inode;
};

void strays_init(struct strays *strays)
{
    *strays = (struct strays){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void strays_clear(struct strays *strays)
{
    map_clear(&strays->known, free);
    pthread_mutex_destroy(&strays->lock);
}

static bool put(struct strays *strays, const char *key, struct attachment attachment)
{
    struct attachment *kept = map_get(&strays->known, key);
    if (!kept) {
        kept = malloc(sizeof(*kept));
        if (!kept || !map_put(&strays->known, key, kept)) {
            free(kept);
            return false;
        }
    }
    *kept = attachment;
    return true;
}

/* Allocated, or NULL. Sets `removed` if the file no longer has that name, or any other. */
static char *backing_file(int number, bool *removed)
{
    char *path = file_read(AT_FDCWD, slot_attribute(number, "loop/backing_file").text,
                           (size_t)2 * PATH_MAX, NULL);
    *removed = text_ends(path, REMOVED "\n");
    if (!text_empty(path))
        path[strlen(path) - strlen(*removed ? REMOVED "\n" : "\n")] = '\0';
    return path;
}

/* Finds the devices that an earlier run has left. */
static bool scan(struct strays *strays)
{
    AUTO_CLOSEDIR DIR *folder = opendir("/sys/block");
    for (int number; folder && (number = slot_next(folder)) != NO_DEVICE;) {
        bool removed = false;
        AUTO_FREE char *path = backing_file(number, &removed);
        if (!path && errno == ENOMEM)
            return false;
        struct loop_info64 info = {0};
        bool reachable = path && slot_status(number, &info);
        const char *reference = (const char *)info.lo_file_name;
        const struct attachment found = {number, info.lo_device, info.lo_inode};
        if ((text_starts(reference, IMAGE_REFERENCE_PREFIX) && !put(strays, reference, found)) ||
            (path && (removed || !reachable) && !put(strays, path, found)))
            return false;
    }
    return folder;
}

orlop_status strays_note(struct strays *strays, struct orlop_call *call,
                         const struct pool_entry *entry, const struct image *image, int number)
{
    pthread_mutex_lock(&strays->lock);
    free(map_remove(&strays->known, image->reference));
    free(map_remove(&strays->known, entry->name));
    bool noted = number == NO_DEVICE ||
                 put(strays, entry->name,
                     (struct attachment){number, image->status.st_dev, image->status.st_ino});
    pthread_mutex_unlock(&strays->lock);
    return noted ? ORLOP_OK : orlop_fail(call, ORLOP_UNCERTAIN, "out of memory");
}

/* As the kernel shows it, with the links in the pool's path resolved. */
static const char *real_path(struct orlop_call *call, const struct pool_entry *entry)
{
    const char *pool = orlop_format(call, "%.*s", (int)(entry->file - entry->path), entry->path);
    AUTO_FREE char *real = pool ? realpath(pool, NULL) : NULL;
    return real ? orlop_format(call, "%s/%s", real, entry->file) : entry->path;
}

static bool recall(struct strays *strays, const char *key, struct attachment *found)
{
    pthread_mutex_lock(&strays->lock);
    const struct attachment *kept = map_get(&strays->known, key);
    if (kept)
        *found = *kept;
    pthread_mutex_unlock(&strays->lock);
    return kept;
}

static orlop_status look_up(struct strays *strays, struct orlop_call *call,
                            const struct pool_entry *entry, struct attachment *found)
{
    if (recall(strays, entry->name, found))
        return ORLOP_OK;
    pthread_mutex_lock(&strays->lock);
    bool scanned = strays->scanned = strays->scanned || scan(strays);
    pthread_mutex_unlock(&strays->lock);
    if (!scanned)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot list the loop devices: %m");
    struct image named = {0};
    image_name(entry, &named);
    if (recall(strays, named.reference, found))
        return ORLOP_OK;
    const char *path = real_path(call, entry);
    if (path)
        recall(strays, path, found);
    return path ? ORLOP_OK : ORLOP_TRANSIENT;
}

orlop_status strays_find(struct strays *strays, struct orlop_call *call,
                         const struct pool_entry *entry, const struct image *image,
                         struct stray *stray)
{
    *stray = (struct stray){.number = NO_DEVICE};
    struct attachment known = {.number = NO_DEVICE};
    orlop_status status = look_up(strays, call, entry, &known);
    if (status != ORLOP_OK || known.number == NO_DEVICE ||
        (image && known.device == image->status.st_dev && known.inode == image->status.st_ino))
        return status;

    struct loop_info64 info = {0};
    if (slot_status(known.number, &info)) {
        if (info.lo_device != known.device || info.lo_inode != known.inode)
            return ORLOP_OK;
    } else if (slot_vanished()) {
        return ORLOP_OK;
    } else if (errno == EIO || errno == ESTALE) {
        stray->unreachable = true;
    } else {
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot ask %s: %m", slot_node(known.number).text);
    }
    AUTO_FREE char *path = backing_file(known.number, &stray->only_copy);
    stray->file = path ? orlop_format(call, "%s", path) : NULL;
    if (!stray->file)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot tell the file of %s: %m",
                          slot_node(known.number).text);
    stray->only_copy &= !stray->unreachable;
    stray->number = known.number;
    return ORLOP_OK;
}

orlop_status stray_explain(struct orlop_call *call, const struct stray *stray,
                           const struct pool_entry *entry, const struct image *image)
{
    struct short_text node = slot_node(stray->number);
    if (!stray->only_copy)
        return orlop_fail(call, ORLOP_FINAL,
                          "%s is not the file that %s has, which is now %s: move that back",
                          entry->path, node.text, stray->file);
    return orlop_fail(call, ORLOP_FINAL,
                      "%s was %s, so %s has the only copy of the data, until the next reboot. To "
                      "save it, unmount the volume, %srun \"cp --sparse=always %s '%s'\", and "
                      "mount it again. To give it up, delete the claim or run \"losetup -d %s\"",
                      entry->path, image ? "replaced" : "removed", node.text,
                      image ? "move the new file away unless it is this copy, " : "", node.text,
                      entry->path, node.text);
}

bool stray_is_saved(const struct stray *stray, const struct image *image)
{
    if (!image)
        return false;
    AUTO_CLOSE int fd = slot_open(stray->number, O_RDONLY | O_EXCL);
    AUTO_FREE char *bytes = malloc(2 * COMPARED_BYTES);
    uint64_t size = 0;
    if (fd < 0 || !bytes || !device_bytes(fd, &size) || image_bytes(image) < size)
        return false;
    for (uint64_t at = 0; at < size; at += COMPARED_BYTES) {
        size_t length = MIN(size - at, COMPARED_BYTES);
        if (pread(fd, bytes, length, (off_t)at) != (ssize_t)length ||
            pread(image->fd, bytes + length, length, (off_t)at) != (ssize_t)length ||
            memcmp(bytes, bytes + length, length) != 0)
            return false;
    }
    return fsync(image->fd) == 0;
}

orlop_status stray_release(struct orlop_call *call, const struct stray *stray)
{
    orlop_status status = slot_clear(call, stray->number, NULL);
    /* The kernel lets go only at the last close. */
    for (useconds_t pause = 1000;
         status == ORLOP_OK && access(slot_attribute(stray->number, "loop").text, F_OK) == 0;
         pause *= 2) {
        if (pause > 256000)
            return orlop_fail(call, ORLOP_IN_USE, "a process still has %s open",
                              slot_node(stray->number).text);
        usleep(pause);
    }
    if (status == ORLOP_OK)
        slot_remove(stray->number);
    return status;
}
