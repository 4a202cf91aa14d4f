#include "refiller.h"

#include "support/base/file.h"
#include "support/time/clock.h"

#include <poll.h>
#include <sys/eventfd.h>

/* Without direct I/O every write to a volume is a change event, so events are handled in
 * batches. */
#define PAUSE_MILLISECONDS 100
/* By then the first calls have opened the pool. */
#define FIRST_SURVEY (5 * ORLOP_SECOND)
#define SURVEY_INTERVAL (60 * ORLOP_SECOND)
/* Surveys take at most 1/SURVEY_SHARE of the time, even if images have very many extents. */
#define SURVEY_SHARE 500

static void refill_due(struct refiller *refiller, int pool_fd)
{
    struct shortfalls *shortfalls = refiller->shortfalls;
    shortfalls_total(shortfalls, pool_fd);
    for (struct shortfall due; !shortfalls->stopping && shortfalls_take_refill(shortfalls, &due);) {
        IMAGE(image);
        image.fd = openat(pool_fd, due.file, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (image.fd >= 0)
            image_refill(refiller->pool, pool_fd, &image);
    }
}

static void wait_until(struct shortfalls *shortfalls, int64_t time)
{
    struct pollfd sources[] = {{.fd = shortfalls->wake_fd, .events = POLLIN},
                               {.fd = shortfalls->changes_fd, .events = POLLIN}};
    int64_t left = (time - clock_monotonic()) / ORLOP_MILLISECOND + 1;
    poll(sources, ARRAY_SIZE(sources), (int)MIN(MAX(left, 0), INT_MAX));
    poll(sources, 1, PAUSE_MILLISECONDS);
    eventfd_t count = 0;
    eventfd_read(shortfalls->wake_fd, &count);
}

static void *run(void *data)
{
    struct refiller *refiller = data;
    struct shortfalls *shortfalls = refiller->shortfalls;
    int64_t survey_time = clock_monotonic() + FIRST_SURVEY;
    while (!shortfalls->stopping) {
        int64_t refill_time = shortfalls_refill_time(shortfalls);
        wait_until(shortfalls, MIN(survey_time, refill_time));
        if (shortfalls->stopping)
            break;
        AUTO_CLOSE int pool_fd = shortfalls_open_pool(shortfalls, refiller->pool->path);
        if (pool_fd >= 0)
            refill_due(refiller, pool_fd);
        int64_t began = clock_monotonic();
        if (began < survey_time)
            continue;
        if (pool_fd >= 0)
            shortfalls_survey(shortfalls, pool_fd);
        int64_t took = clock_monotonic() - began;
        survey_time = began + MAX(SURVEY_INTERVAL, took * SURVEY_SHARE);
    }
    return NULL;
}

orlop_status refiller_start(struct refiller *refiller, struct orlop_call *call,
                            const struct pool *pool, struct shortfalls *shortfalls)
{
    *refiller = (struct refiller){.pool = pool, .shortfalls = shortfalls};
    if (!shortfalls_start(shortfalls) ||
        (errno = pthread_create(&refiller->thread, NULL, run, refiller)) != 0)
        return orlop_fail(call, ORLOP_TRANSIENT,
                          "cannot start a thread: %m; raise the agent's limits on tasks and files");
    return ORLOP_OK;
}

void refiller_stop(struct refiller *refiller)
{
    refiller->shortfalls->stopping = true;
    eventfd_write(refiller->shortfalls->wake_fd, 1);
    pthread_join(refiller->thread, NULL);
}
