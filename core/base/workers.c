#include "base/workers.h"

#include "base/heap.h"
#include "support/time/clock.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#define OVERDUE (200 * ORLOP_MILLISECOND)
#define IDLE_SECONDS 5
#define STACK_BYTES (1 * MIB)
/* After this much work at once, the heap is trimmed. */
#define BURST 16

TAILQ_HEAD(work_queue, work);

struct workers {
    unsigned limit;
    int wake_fd;
    struct event *wake;
    struct timer *watchdog;
    struct timer *calm;

    pthread_mutex_t lock;
    pthread_cond_t work_came;
    pthread_cond_t thread_left;
    struct work_queue waiting;
    struct work_queue running;
    struct work_queue finished;
    size_t waiting_count;
    size_t urgent_count;
    size_t running_count;
    size_t pending;
    size_t threads;
    bool closing;
};

static void finish_locked(struct workers *workers, struct work *work)
{
    if (TAILQ_EMPTY(&workers->finished))
        eventfd_write(workers->wake_fd, 1);
    TAILQ_INSERT_TAIL(&workers->finished, work, link);
}

/* NULL when the thread should end. */
static struct work *take_locked(struct workers *workers)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += IDLE_SECONDS;
    int waited = 0;
    while (TAILQ_EMPTY(&workers->waiting) && !workers->closing && waited != ETIMEDOUT)
        waited = pthread_cond_timedwait(&workers->work_came, &workers->lock, &until);

    struct work *work = TAILQ_FIRST(&workers->waiting);
    if (work) {
        TAILQ_REMOVE(&workers->waiting, work, link);
        TAILQ_INSERT_TAIL(&workers->running, work, link);
        workers->waiting_count--;
        workers->urgent_count -= work->urgent;
        workers->running_count++;
        work->started = clock_monotonic();
    }
    return work;
}

static void *serve(void *data)
{
    struct workers *workers = data;
    pthread_mutex_lock(&workers->lock);
    for (struct work *work; (work = take_locked(workers));) {
        pthread_mutex_unlock(&workers->lock);
        work->run(work);
        pthread_mutex_lock(&workers->lock);
        TAILQ_REMOVE(&workers->running, work, link);
        workers->running_count--;
        finish_locked(workers, work);
    }
    workers->threads--;
    pthread_cond_signal(&workers->thread_left);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static bool spawn(struct workers *workers)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* Workers block all signals, which leaves them to the embedding program's threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, serve, workers);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result == 0;
}

/* Starts threads for the waiting work, up to the limit. Overdue work does not count against that,
 * and urgent work ignores it. */
static void start_threads(void *data)
{
    struct workers *workers = data;
    pthread_mutex_lock(&workers->lock);
    size_t allowed = workers->limit;
    int64_t now = clock_monotonic();
    const struct work *work = NULL;
    TAILQ_FOREACH (work, &workers->running, link)
        allowed += now - work->started >= OVERDUE;
    size_t useful = workers->running_count + workers->waiting_count;
    size_t wanted = MAX(MIN(useful, allowed), workers->running_count + workers->urgent_count);
    while (workers->threads < wanted && spawn(workers))
        workers->threads++;
    bool short_handed = workers->threads < useful;
    pthread_mutex_unlock(&workers->lock);
    if (short_handed)
        timer_within(workers->watchdog, OVERDUE);
}

static void on_wake(evutil_socket_t fd, UNUSED short events, void *data)
{
    struct workers *workers = data;
    eventfd_t ignored = 0;
    eventfd_read(fd, &ignored);

    struct work_queue batch = TAILQ_HEAD_INITIALIZER(batch);
    pthread_mutex_lock(&workers->lock);
    TAILQ_CONCAT(&batch, &workers->finished, link);
    pthread_mutex_unlock(&workers->lock);

    size_t count = 0;
    for (struct work *work = TAILQ_FIRST(&batch), *next; work; work = next, count++) {
        next = TAILQ_NEXT(work, link);
        work->done(work);
    }
    pthread_mutex_lock(&workers->lock);
    workers->pending -= count;
    pthread_mutex_unlock(&workers->lock);
}

struct workers *workers_new(struct event_base *loop, unsigned limit)
{
    struct workers *workers = malloc(sizeof(*workers));
    if (!workers)
        return NULL;
    *workers = (struct workers){.limit = limit,
                                .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .watchdog = timer_new(loop, start_threads, workers),
                                .calm = heap_timer_new(loop),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .thread_left = PTHREAD_COND_INITIALIZER};
    clock_condition_init(&workers->work_came);
    TAILQ_INIT(&workers->waiting);
    TAILQ_INIT(&workers->running);
    TAILQ_INIT(&workers->finished);
    if (workers->wake_fd >= 0)
        workers->wake = event_new(loop, workers->wake_fd, EV_READ | EV_PERSIST, on_wake, workers);
    if (workers->watchdog && workers->calm && workers->wake && event_add(workers->wake, NULL) == 0)
        return workers;
    workers_free(workers);
    return NULL;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_cond_broadcast(&workers->work_came);
    while (workers->threads > 0)
        pthread_cond_wait(&workers->thread_left, &workers->lock);
    pthread_mutex_unlock(&workers->lock);

    timer_free(workers->watchdog);
    timer_free(workers->calm);
    if (workers->wake)
        event_free(workers->wake);
    cleanup_close(&workers->wake_fd);
    free(workers);
}

void workers_submit(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    if (work->urgent)
        TAILQ_INSERT_HEAD(&workers->waiting, work, link);
    else
        TAILQ_INSERT_TAIL(&workers->waiting, work, link);
    workers->waiting_count++;
    workers->urgent_count += work->urgent;
    bool burst = ++workers->pending >= BURST;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->work_came);
    start_threads(workers);
    if (burst)
        heap_trim_when_calm(workers->calm);
}

void workers_post(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    workers->pending++;
    finish_locked(workers, work);
    pthread_mutex_unlock(&workers->lock);
}

size_t workers_pending(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    size_t pending = workers->pending;
    pthread_mutex_unlock(&workers->lock);
    return pending;
}
