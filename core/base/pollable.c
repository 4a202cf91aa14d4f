#include "base/pollable.h"

#include "support/time/clock.h"

#include <event2/event.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

struct survey {
    int set_fd;
    /* On the wall clock, which is how libevent reports it. */
    int64_t next_timeout;
};

static bool watch(int set_fd, int fd, uint32_t events)
{
    if (epoll_ctl(set_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) == 0)
        return true;
    /* libevent has one event to read a descriptor, and another to write it. */
    return errno == EEXIST && epoll_ctl(set_fd, EPOLL_CTL_MOD, fd,
                                        &(struct epoll_event){.events = EPOLLIN | EPOLLOUT}) == 0;
}

/* Sets the timer, or stops it for a negative delay. Either clears an earlier expiry. */
static void arm(const struct pollable *pollable, int64_t delay)
{
    struct itimerspec when = {0};
    if (delay >= 0)
        when.it_value = (struct timespec){(delay + 1) / ORLOP_SECOND, (delay + 1) % ORLOP_SECOND};
    timerfd_settime(pollable->timer_fd, 0, &when, NULL);
}

void pollable_wake(const struct pollable *pollable)
{
    if (pollable->timer_fd >= 0)
        arm(pollable, 0);
}

void pollable_clear(struct pollable *pollable)
{
    cleanup_close(&pollable->fd);
    cleanup_close(&pollable->set_fd);
    cleanup_close(&pollable->timer_fd);
    *pollable = (struct pollable){-1, -1, -1};
}

bool pollable_open(struct pollable *pollable)
{
    pollable->fd = epoll_create1(EPOLL_CLOEXEC);
    pollable->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (pollable->fd < 0 || pollable->timer_fd < 0 ||
        !watch(pollable->fd, pollable->timer_fd, EPOLLIN))
        pollable_clear(pollable);
    pollable_wake(pollable);
    return pollable->fd >= 0;
}

static int survey_event(UNUSED const struct event_base *loop, const struct event *event, void *data)
{
    struct survey *survey = data;
    struct timeval due = {0};
    int pending = event_pending(event, EV_READ | EV_WRITE | EV_TIMEOUT, &due);
    if (pending & EV_TIMEOUT)
        survey->next_timeout =
            MIN(survey->next_timeout, due.tv_sec * ORLOP_SECOND + due.tv_usec * 1000);
    uint32_t events = (pending & EV_READ ? EPOLLIN : 0U) | (pending & EV_WRITE ? EPOLLOUT : 0U);
    return events && !watch(survey->set_fd, event_get_fd(event), events);
}

bool pollable_update(struct pollable *pollable, struct event_base *loop)
{
    /* The set is built afresh, since a descriptor's number may have been reused for another
     * file. */
    AUTO_CLOSE int set_fd = epoll_create1(EPOLL_CLOEXEC);
    struct survey survey = {set_fd, INT64_MAX};
    if (set_fd < 0 || event_base_foreach_event(loop, survey_event, &survey) != 0 ||
        !watch(pollable->fd, set_fd, EPOLLIN)) {
        arm(pollable, ORLOP_SECOND);
        return false;
    }
    epoll_ctl(pollable->fd, EPOLL_CTL_DEL, pollable->set_fd, NULL);
    cleanup_close(&pollable->set_fd);
    pollable->set_fd = TAKE_FD(set_fd);
    if (event_base_get_num_events(loop, EVENT_BASE_COUNT_ACTIVE) > 0)
        arm(pollable, 0);
    else
        arm(pollable,
            survey.next_timeout == INT64_MAX ? -1 : MAX(survey.next_timeout - clock_wall(), 0));
    return true;
}
