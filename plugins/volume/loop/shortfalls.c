#include "shortfalls.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <sys/eventfd.h>
#include <sys/inotify.h>

#define CHANGES (IN_MODIFY | IN_DELETE | IN_MOVE)
/* Recounts take at most 1/RECOUNT_SHARE of the time. */
#define RECOUNT_SHARE 20
#define FIRST_RETRY ORLOP_SECOND
#define LONGEST_RETRY (30 * ORLOP_SECOND)

void shortfalls_init(struct shortfalls *shortfalls)
{
    *shortfalls = (struct shortfalls){
        .lock = PTHREAD_MUTEX_INITIALIZER, .watch = -1, .changes_fd = -1, .wake_fd = -1};
}

bool shortfalls_start(struct shortfalls *shortfalls)
{
    shortfalls->changes_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    shortfalls->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return shortfalls->wake_fd >= 0;
}

void shortfalls_clear(struct shortfalls *shortfalls)
{
    cleanup_close(&shortfalls->changes_fd);
    cleanup_close(&shortfalls->wake_fd);
    map_clear(&shortfalls->by_file, free);
    pthread_mutex_destroy(&shortfalls->lock);
}

static bool is_image(const char *file)
{
    return text_ends(file, IMAGE_SUFFIX) && strlen(file) <= VOLUME_NAME_MAX + strlen(IMAGE_SUFFIX);
}

static uint64_t lack_of(const struct shortfall *entry)
{
    return entry ? entry->hole_bytes + entry->shared_bytes : 0;
}

/* With the lock held, as for all the static functions here. A NULL `shared_bytes` keeps what was
 * last found. */
static void measure(struct shortfalls *shortfalls, int pool_fd, const char *file,
                    const uint64_t *shared_bytes)
{
    AUTO_FREE struct shortfall *old = map_remove(&shortfalls->by_file, file);
    shortfalls->total_bytes -= lack_of(old);
    struct stat status;
    if (fstatat(pool_fd, file, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return;
    struct shortfall now = old ? *old : (struct shortfall){0};
    uint64_t bytes = (uint64_t)status.st_size;
    uint64_t hole_bytes = image_shortfall(&status, bytes);
    now.shared_bytes = MIN(shared_bytes ? *shared_bytes : now.shared_bytes, bytes - hole_bytes);
    /* Only more holes reset the backoff. Fewer prove nothing about a refill, since writes fill
     * holes too. */
    bool has_new_holes = hole_bytes > now.hole_bytes;
    if (has_new_holes) {
        now.refills = 0;
        now.refill_time = 0;
    }
    now.hole_bytes = hole_bytes;
    if (lack_of(&now) == 0 || !image_should_be_whole(pool_fd, file))
        return;

    snprintf(now.file, sizeof(now.file), "%s", file);
    struct shortfall *entry = old ? TAKE(old) : malloc(sizeof(*entry));
    if (!entry || !map_put(&shortfalls->by_file, file, entry)) {
        free(entry);
        shortfalls->incomplete = true;
        return;
    }
    *entry = now;
    shortfalls->total_bytes += lack_of(entry);
    if (has_new_holes)
        eventfd_write(shortfalls->wake_fd, 1);
}

/* Adds the images that have changed to `files`, as keys. */
static void read_changes(struct shortfalls *shortfalls, json_t *files)
{
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t length; (length = read(shortfalls->changes_fd, events, sizeof(events))) > 0;) {
        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *event = (const void *)(events + at);
            at += sizeof(*event) + event->len;
            if ((event->mask & IN_Q_OVERFLOW) ||
                (event->len && is_image(event->name) &&
                 json_object_set_new_nocheck(files, event->name, json_true()) < 0))
                shortfalls->incomplete = true;
        }
    }
}

/* Adds every image that is there or has an entry. */
static bool list_images(struct shortfalls *shortfalls, int pool_fd, json_t *files)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(pool_fd, ".");
    bool whole = folder;
    for (const struct dirent *file; folder && (file = folder_next(folder));) {
        if (is_image(file->d_name))
            whole &= json_object_set_new_nocheck(files, file->d_name, json_true()) == 0;
    }
    const struct shortfall *entry = NULL;
    map_foreach (&shortfalls->by_file, entry)
        whole &= json_object_set_new_nocheck(files, entry->file, json_true()) == 0;
    return whole;
}

/* An inotify watch does not keep the pool's disk from being unmounted. The unmount ends it, so a
 * new watch number means that changes were missed. */
static void watch_pool(struct shortfalls *shortfalls, int pool_fd)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", pool_fd);
    int watch = inotify_add_watch(shortfalls->changes_fd, path, CHANGES);
    struct stat folder = {0};
    fstat(pool_fd, &folder);
    if (watch == shortfalls->watch && folder.st_dev == shortfalls->device &&
        folder.st_ino == shortfalls->inode)
        return;
    if (watch != shortfalls->watch)
        inotify_rm_watch(shortfalls->changes_fd, shortfalls->watch);
    shortfalls->watch = watch;
    shortfalls->device = folder.st_dev;
    shortfalls->inode = folder.st_ino;
    shortfalls->incomplete = true;
}

static void catch_up(struct shortfalls *shortfalls, int pool_fd)
{
    json_auto_t *files = json_object();
    watch_pool(shortfalls, pool_fd);
    read_changes(shortfalls, files);
    /* Shared blocks too, or their room could be given away before the first survey. */
    bool in_full = shortfalls->incomplete;
    if (in_full)
        shortfalls->incomplete = !list_images(shortfalls, pool_fd, files);
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        const char *file = json_object_iter_key(at);
        uint64_t shared_bytes = in_full ? image_shared_bytes(pool_fd, file) : 0;
        measure(shortfalls, pool_fd, file, in_full ? &shared_bytes : NULL);
    }
}

uint64_t shortfalls_total(struct shortfalls *shortfalls, int pool_fd)
{
    pthread_mutex_lock(&shortfalls->lock);
    catch_up(shortfalls, pool_fd);
    uint64_t bytes = shortfalls->total_bytes;
    pthread_mutex_unlock(&shortfalls->lock);
    return bytes;
}

uint64_t shortfalls_notice(struct shortfalls *shortfalls, int pool_fd, const char *file,
                           uint64_t hole_bytes)
{
    pthread_mutex_lock(&shortfalls->lock);
    catch_up(shortfalls, pool_fd);
    const struct shortfall *entry = map_get(&shortfalls->by_file, file);
    if (hole_bytes != (entry ? entry->hole_bytes : 0))
        measure(shortfalls, pool_fd, file, NULL);
    entry = map_get(&shortfalls->by_file, file);
    uint64_t bytes = entry ? entry->shared_bytes : 0;
    pthread_mutex_unlock(&shortfalls->lock);
    return bytes;
}

void shortfalls_note_shared(struct shortfalls *shortfalls, int pool_fd, const char *file,
                            uint64_t shared_bytes)
{
    pthread_mutex_lock(&shortfalls->lock);
    catch_up(shortfalls, pool_fd);
    shortfalls->notes++;
    measure(shortfalls, pool_fd, file, &shared_bytes);
    pthread_mutex_unlock(&shortfalls->lock);
}

/* Takes the lock only between the files, since each can be slow. */
static void count_shared(struct shortfalls *shortfalls, int pool_fd, json_t *files)
{
    for (void *at = json_object_iter(files); at && !shortfalls->stopping;
         at = json_object_iter_next(files, at)) {
        const char *file = json_object_iter_key(at);
        pthread_mutex_lock(&shortfalls->lock);
        uint64_t notes = shortfalls->notes;
        pthread_mutex_unlock(&shortfalls->lock);
        uint64_t shared_bytes = image_shared_bytes(pool_fd, file);
        pthread_mutex_lock(&shortfalls->lock);
        const struct shortfall *entry = map_get(&shortfalls->by_file, file);
        if (entry && notes != shortfalls->notes)
            shared_bytes = MAX(shared_bytes, entry->shared_bytes);
        measure(shortfalls, pool_fd, file, &shared_bytes);
        pthread_mutex_unlock(&shortfalls->lock);
    }
}

void shortfalls_survey(struct shortfalls *shortfalls, int pool_fd)
{
    json_auto_t *files = json_object();
    pthread_mutex_lock(&shortfalls->lock);
    list_images(shortfalls, pool_fd, files);
    pthread_mutex_unlock(&shortfalls->lock);
    count_shared(shortfalls, pool_fd, files);
}

void shortfalls_recount(struct shortfalls *shortfalls, int pool_fd, bool forced)
{
    json_auto_t *files = json_object();
    int64_t began = clock_monotonic();
    pthread_mutex_lock(&shortfalls->lock);
    bool due = forced || began >= shortfalls->recount_time;
    const struct shortfall *entry = NULL;
    map_foreach (&shortfalls->by_file, entry) {
        if (due && entry->shared_bytes > 0)
            json_object_set_new_nocheck(files, entry->file, json_true());
    }
    pthread_mutex_unlock(&shortfalls->lock);
    if (json_object_size(files) == 0)
        return;
    pool_drop_spare_blocks(pool_fd);
    count_shared(shortfalls, pool_fd, files);
    pthread_mutex_lock(&shortfalls->lock);
    shortfalls->recount_time = began + (clock_monotonic() - began) * RECOUNT_SHARE;
    pthread_mutex_unlock(&shortfalls->lock);
}

size_t shortfalls_worst(struct shortfalls *shortfalls, struct shortfall *worst,
                        uint64_t *shared_bytes)
{
    *worst = (struct shortfall){0};
    size_t count = 0;
    pthread_mutex_lock(&shortfalls->lock);
    const struct shortfall *entry = NULL;
    map_foreach (&shortfalls->by_file, entry) {
        count += entry->hole_bytes > 0;
        *shared_bytes += entry->shared_bytes;
        if (entry->hole_bytes > worst->hole_bytes)
            *worst = *entry;
    }
    pthread_mutex_unlock(&shortfalls->lock);
    return count;
}

int shortfalls_open_pool(struct shortfalls *shortfalls, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat folder;
    bool same = fd >= 0 && fstat(fd, &folder) == 0;
    pthread_mutex_lock(&shortfalls->lock);
    same = same && folder.st_dev == shortfalls->device && folder.st_ino == shortfalls->inode;
    if (!same) {
        read_changes(shortfalls, NULL);
        map_clear(&shortfalls->by_file, free);
        shortfalls->total_bytes = 0;
        shortfalls->incomplete = true;
    }
    pthread_mutex_unlock(&shortfalls->lock);
    return same ? TAKE_FD(fd) : -1;
}

static struct shortfall *first_to_refill(struct shortfalls *shortfalls)
{
    struct shortfall *first = NULL;
    struct shortfall *entry = NULL;
    map_foreach (&shortfalls->by_file, entry) {
        if (entry->hole_bytes > 0 && (!first || entry->refill_time < first->refill_time))
            first = entry;
    }
    return first;
}

int64_t shortfalls_refill_time(struct shortfalls *shortfalls)
{
    pthread_mutex_lock(&shortfalls->lock);
    const struct shortfall *first = first_to_refill(shortfalls);
    int64_t time = first ? first->refill_time : INT64_MAX;
    pthread_mutex_unlock(&shortfalls->lock);
    return time;
}

bool shortfalls_take_refill(struct shortfalls *shortfalls, struct shortfall *due)
{
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&shortfalls->lock);
    struct shortfall *first = first_to_refill(shortfalls);
    bool found = first && first->refill_time <= now;
    if (found) {
        first->refill_time = now + backoff_delay(++first->refills, FIRST_RETRY, LONGEST_RETRY);
        *due = *first;
    }
    pthread_mutex_unlock(&shortfalls->lock);
    return found;
}
