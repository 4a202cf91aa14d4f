#include "link.h"

#include "support/time/clock.h"

#include <signal.h>

#define CANCEL_POLL (100 * ORLOP_MILLISECOND)
#define RELEASE_PATIENCE ORLOP_SECOND

struct link {
    struct export export;
    int64_t timeout;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    pthread_t thread;
    bool joinable;
    /* What the thread is doing, or NULL; and since when. */
    bool (*errand)(struct export *export);
    int64_t since;
    bool abandoned;

    /* How many errands have ended, and why the last one failed, if it did. */
    uint64_t count;
    char problem[sizeof(((struct export *)NULL)->problem)];
};

static void destroy(struct link *link)
{
    export_clear(&link->export);
    pthread_cond_destroy(&link->ended);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

orlop_status link_new(struct orlop_call *call, struct link **made)
{
    int64_t timeout = call->host->setting_number(call->context, "timeout");
    if (timeout <= 0)
        return orlop_fail(call, ORLOP_INVALID, "timeout must be positive");
    struct link *link = malloc(sizeof(*link));
    if (!link)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    *link = (struct link){.timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_condition_init(&link->ended);
    orlop_status status = export_init(&link->export, call);
    if (status == ORLOP_OK)
        *made = link;
    else
        destroy(link);
    return status;
}

const struct export *link_export(const struct link *link)
{
    return &link->export;
}

static void *run(void *data)
{
    struct link *link = data;
    bool done = link->errand(&link->export);
    pthread_mutex_lock(&link->lock);
    snprintf(link->problem, sizeof(link->problem), "%s", done ? "" : link->export.problem);
    link->errand = NULL;
    link->count++;
    bool abandoned = link->abandoned;
    pthread_cond_broadcast(&link->ended);
    pthread_mutex_unlock(&link->lock);
    if (abandoned)
        destroy(link);
    return NULL;
}

/* Only while no errand runs. Sets errno on failure. */
static bool start_locked(struct link *link, bool (*errand)(struct export *export))
{
    if (link->joinable)
        pthread_join(link->thread, NULL);
    link->errand = errand;
    link->since = clock_monotonic();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&link->thread, NULL, run, link);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    link->joinable = result == 0;
    if (result != 0)
        link->errand = NULL;
    errno = result;
    return result == 0;
}

/* Whether the errand that runs now has ended in time. `call` may be NULL. */
static bool await_locked(struct link *link, const struct orlop_call *call, int64_t patience)
{
    uint64_t count = link->count;
    for (int64_t left = 0; link->count == count;) {
        left = patience - (clock_monotonic() - link->since);
        if (left <= 0 || (call && call->host->cancelled(call)))
            return false;
        int64_t until = clock_monotonic() + MIN(left, CANCEL_POLL);
        pthread_cond_timedwait(&link->ended, &link->lock,
                               &(struct timespec){until / ORLOP_SECOND, until % ORLOP_SECOND});
    }
    return true;
}

static orlop_status check_locked(struct link *link, struct orlop_call *call)
{
    if (!link->errand && !start_locked(link, export_check))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot start a thread: %m");
    if (!await_locked(link, call, link->timeout))
        return orlop_fail(call, ORLOP_TRANSIENT,
                          "the server of %s does not answer, and what uses its volumes waits for "
                          "it: check the server and the network",
                          link->export.source);
    return link->problem[0] ? orlop_fail(call, ORLOP_TRANSIENT, "%s", link->problem) : ORLOP_OK;
}

orlop_status link_check(struct link *link, struct orlop_call *call)
{
    pthread_mutex_lock(&link->lock);
    orlop_status status = check_locked(link, call);
    pthread_mutex_unlock(&link->lock);
    return status;
}

void link_stop(struct link *link)
{
    pthread_mutex_lock(&link->lock);
    if (link->count > 0 && !link->errand && start_locked(link, export_release))
        await_locked(link, NULL, RELEASE_PATIENCE);
    pthread_mutex_unlock(&link->lock);
}

void link_free(struct link *link)
{
    pthread_mutex_lock(&link->lock);
    bool stuck = link->abandoned = link->errand;
    if (stuck)
        pthread_detach(link->thread);
    pthread_mutex_unlock(&link->lock);
    if (stuck)
        return;
    if (link->joinable)
        pthread_join(link->thread, NULL);
    destroy(link);
}
