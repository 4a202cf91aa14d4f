#include "scanner.h"

#include "support/block/tree.h"
#include "support/time/clock.h"

#include <limits.h>

/* The pause before a folder's next scan, as a multiple of the time that its last one took. */
#define REST_FACTOR 20
/* The first reader of a folder waits this long, which is enough to count a small one. */
#define FIRST_WAIT (20 * ORLOP_MILLISECOND)

struct folder {
    bool counted;
    uint64_t bytes;
    int64_t due;
    char path[];
};

void scanner_init(struct scanner *scanner, int64_t interval, int64_t timeout)
{
    *scanner = (struct scanner){
        .interval = interval, .timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_condition_init(&scanner->changed);
}

/* Called with the lock, which it gives up meanwhile. */
static void scan_first(struct scanner *scanner)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s", ((struct folder *)map_first(&scanner->queue))->path);
    pthread_mutex_unlock(&scanner->lock);

    int64_t began = clock_monotonic();
    struct tree_count count = {.deadline = began + scanner->timeout, .stop = &scanner->stopping};
    bool counted = tree_count(path, &count);
    int64_t ended = clock_monotonic();

    pthread_mutex_lock(&scanner->lock);
    struct folder *folder = map_remove(&scanner->queue, path);
    if (!folder)
        return;
    folder->counted = counted;
    folder->bytes = count.partial ? MAX(count.bytes, folder->bytes) : count.bytes;
    folder->due = ended + MAX(scanner->interval, (ended - began) * REST_FACTOR);
    pthread_cond_broadcast(&scanner->changed);
}

static void *scan_folders(void *argument)
{
    struct scanner *scanner = argument;
    pthread_mutex_lock(&scanner->lock);
    while (!scanner->stopping) {
        if (map_first(&scanner->queue))
            scan_first(scanner);
        else
            pthread_cond_wait(&scanner->changed, &scanner->lock);
    }
    pthread_mutex_unlock(&scanner->lock);
    return NULL;
}

void scanner_stop(struct scanner *scanner)
{
    pthread_mutex_lock(&scanner->lock);
    scanner->stopping = true;
    pthread_cond_broadcast(&scanner->changed);
    pthread_mutex_unlock(&scanner->lock);
    if (scanner->started)
        pthread_join(scanner->thread, NULL);
    scanner->started = false;
    scanner->stopping = false;
    map_clear(&scanner->queue, NULL);
    map_clear(&scanner->folders, free);
}

void scanner_clear(struct scanner *scanner)
{
    pthread_cond_destroy(&scanner->changed);
    pthread_mutex_destroy(&scanner->lock);
}

static void request(struct scanner *scanner, struct folder *folder)
{
    if (!scanner->started)
        scanner->started = pthread_create(&scanner->thread, NULL, scan_folders, scanner) == 0;
    if (!map_get(&scanner->queue, folder->path) && map_put(&scanner->queue, folder->path, folder))
        pthread_cond_broadcast(&scanner->changed);
}

static void introduce(struct scanner *scanner, const char *path)
{
    size_t size = strlen(path) + 1;
    struct folder *folder = size <= PATH_MAX ? calloc(1, sizeof(*folder) + size) : NULL;
    if (!folder || !map_put(&scanner->folders, path, folder)) {
        free(folder);
        return;
    }
    memcpy(folder->path, path, size);
    bool idle = map_count(&scanner->queue) == 0;
    request(scanner, folder);
    int64_t end = clock_monotonic() + FIRST_WAIT;
    const struct timespec until = {.tv_sec = end / ORLOP_SECOND, .tv_nsec = end % ORLOP_SECOND};
    while (idle && map_get(&scanner->queue, path)) {
        if (pthread_cond_timedwait(&scanner->changed, &scanner->lock, &until) != 0)
            break;
    }
}

bool scanner_read(struct scanner *scanner, const char *path, uint64_t *bytes)
{
    pthread_mutex_lock(&scanner->lock);
    if (!map_get(&scanner->folders, path))
        introduce(scanner, path);
    struct folder *folder = map_get(&scanner->folders, path);
    if (folder && clock_monotonic() >= folder->due)
        request(scanner, folder);
    bool counted = folder && folder->counted;
    if (counted) {
        *bytes = folder->bytes;
    }
    pthread_mutex_unlock(&scanner->lock);
    return counted;
}

void scanner_forget(struct scanner *scanner, const char *path)
{
    pthread_mutex_lock(&scanner->lock);
    map_remove(&scanner->queue, path);
    free(map_remove(&scanner->folders, path));
    pthread_mutex_unlock(&scanner->lock);
}
