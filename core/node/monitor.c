#include "node/monitor.h"

#include "node/decide.h"
#include "node/reconciler.h"

#include <event2/event.h>
#include <inttypes.h>
#include <libmount.h>

/* Changes come in bursts, and one reading serves them all. */
#define SETTLE_TIME (50 * ORLOP_MILLISECOND)

struct monitor {
    struct node *node;
    struct libmnt_monitor *kernel;
    struct event *readable;
    struct timer *timer;

    struct work scan;
    bool scanning;
    bool changed_meanwhile;
    int64_t scan_time;
    bool scan_complete;
    /* "ID PATH" of each mount, and of each that is writable. */
    struct map mounts;
    struct map writable;
};

struct mount_key {
    char text[PATH_MAX + 24];
};

static struct mount_key mount_key(uint64_t id, const char *path)
{
    struct mount_key key;
    snprintf(key.text, sizeof(key.text), "%" PRIu64 " %s", id, text_or(path, ""));
    return key;
}

static void read_table(struct work *work)
{
    struct monitor *monitor = CONTAINER_OF(work, struct monitor, scan);
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *entry = NULL;
    bool complete = table && cursor;
    while (complete && mnt_table_next_fs(table, cursor, &entry) == 0) {
        struct mount_key key = mount_key((uint64_t)mnt_fs_get_id(entry), mnt_fs_get_target(entry));
        complete = map_put(&monitor->mounts, key.text, monitor) &&
                   (!text_starts(mnt_fs_get_vfs_options(entry), "rw") ||
                    map_put(&monitor->writable, key.text, monitor));
    }
    monitor->scan_complete = complete;
    mnt_free_iter(cursor);
    mnt_unref_table(table);
}

/* Whether the mount is gone or, with `check_writable`, has become writable. One that was confirmed
 * after the table was read is not judged. */
static bool has_changed(const struct monitor *monitor, const struct mount_seen *seen,
                        bool check_writable)
{
    struct mount_key key = mount_key(seen->id, seen->path);
    return seen->time < monitor->scan_time &&
           (!map_get(&monitor->mounts, key.text) ||
            (check_writable && map_get(&monitor->writable, key.text)));
}

static void compare(const struct monitor *monitor, struct volume *volume)
{
    struct log *log = &monitor->node->runtime->log;
    if (volume->staged == PRESENT && has_changed(monitor, &volume->stage, false)) {
        log_write(log, ORLOP_LOG_WARNING, "node", "%s: its staging mount is gone",
                  volume->record.id);
        volume_doubt_stage(volume);
        reconciler_wake(volume);
    }
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        bool read_only = consumer->spec.flags & ORLOP_CONSUMER_READ_ONLY;
        if (consumer_is_served(consumer) && !consumer_is_stage(consumer) &&
            has_changed(monitor, &consumer->seen, read_only)) {
            log_write(log, ORLOP_LOG_WARNING, "node", "%s: its mount at %s is gone or has changed",
                      volume->record.id, consumer->spec.path);
            consumer_doubt(consumer);
            reconciler_wake(volume);
        }
    }
}

static void on_table_read(struct work *work)
{
    struct monitor *monitor = CONTAINER_OF(work, struct monitor, scan);
    struct volume *volume = NULL;
    map_foreach (&monitor->node->volumes, volume) {
        if (monitor->scan_complete)
            compare(monitor, volume);
    }
    map_clear(&monitor->mounts, NULL);
    map_clear(&monitor->writable, NULL);
    monitor->scanning = false;
    if (monitor->changed_meanwhile)
        monitor_recheck(monitor);
    else
        timer_within(monitor->timer, monitor->node->runtime->resync_interval);
}

static void start_scan(void *data)
{
    struct monitor *monitor = data;
    struct node *node = monitor->node;
    monitor->changed_meanwhile = monitor->scanning;
    if (monitor->scanning || node->runtime->stopping || map_count(&node->paths) == 0)
        return;
    monitor->scanning = true;
    monitor->scan_time = clock_monotonic();
    workers_submit(node->runtime->workers, &monitor->scan);
}

void monitor_recheck(struct monitor *monitor)
{
    timer_within(monitor->timer, SETTLE_TIME);
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short events, void *data)
{
    struct monitor *monitor = data;
    mnt_monitor_event_cleanup(monitor->kernel);
    monitor_recheck(monitor);
}

struct monitor *monitor_new(struct node *node)
{
    struct monitor *monitor = malloc(sizeof(*monitor));
    if (!monitor)
        return NULL;
    struct event_base *loop = node->runtime->loop;
    *monitor = (struct monitor){.node = node,
                                .kernel = mnt_new_monitor(),
                                .timer = timer_new(loop, start_scan, monitor),
                                .scan = {.run = read_table, .done = on_table_read}};
    int fd = monitor->kernel && mnt_monitor_enable_kernel(monitor->kernel, 1) == 0
                 ? mnt_monitor_get_fd(monitor->kernel)
                 : -1;
    if (fd >= 0)
        monitor->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, monitor);
    if (monitor->timer && monitor->readable && event_add(monitor->readable, NULL) == 0)
        return monitor;
    monitor_free(monitor);
    return NULL;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->readable)
        event_free(monitor->readable);
    mnt_unref_monitor(monitor->kernel);
    timer_free(monitor->timer);
    free(monitor);
}
