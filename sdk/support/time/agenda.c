#include "support/time/agenda.h"

#include "support/time/clock.h"

#include <sys/timerfd.h>

/* How many items one turn takes before the loop gets to its other work. It is generous, so that the
 * requests of all that are due together reach the store ahead of whatever follows from them. */
#define LONGEST_TURN 1024

int64_t agenda_now(const struct agenda *agenda)
{
    return agenda->manual_clock ? *agenda->manual_clock : clock_wall();
}

int64_t seconds_after(int64_t time, int64_t seconds)
{
    int64_t later = 0;
    bool overflow = __builtin_mul_overflow(seconds, ORLOP_SECOND, &later) ||
                    __builtin_add_overflow(later, time, &later);
    return overflow ? AGENDA_NEVER : later;
}

void agenda_remove(struct agenda_item *item)
{
    if (item->list)
        TAILQ_REMOVE(item->list, item, link);
    item->list = NULL;
}

void agenda_move(struct agenda_list *list, struct agenda_item *item)
{
    agenda_remove(item);
    TAILQ_INSERT_TAIL(list, item, link);
    item->list = list;
}

void agenda_soon(struct agenda *agenda, struct agenda_item *item)
{
    if (item->list == &agenda->soon)
        return;
    if (TAILQ_EMPTY(&agenda->soon))
        agenda->client->api->timer_set(agenda->turn, 0);
    agenda_move(&agenda->soon, item);
}

static void set_alarm(struct agenda *agenda, int64_t time)
{
    agenda->alarm_time = time;
    if (agenda->manual_clock)
        return;
    struct itimerspec setting = {0};
    if (time != AGENDA_NEVER) {
        /* A time of zero would disarm the timer. */
        time = MAX(time, 1);
        setting.it_value = (struct timespec){time / ORLOP_SECOND, time % ORLOP_SECOND};
    }
    int flags = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET;
    /* ECANCELED reports a step of the clock that has not been read from the timer yet. */
    if (timerfd_settime(agenda->alarm_fd, flags, &setting, NULL) != 0 && errno == ECANCELED)
        agenda_advance(agenda, true);
}

void agenda_at(struct agenda *agenda, struct agenda_item *item, int64_t time)
{
    if (item->list == &agenda->soon)
        return;
    if (time == AGENDA_NEVER) {
        agenda_remove(item);
        return;
    }
    item->time = time;
    agenda_move(&agenda->later, item);
    if (time < agenda->alarm_time)
        set_alarm(agenda, time);
}

void agenda_advance(struct agenda *agenda, bool stepped)
{
    int64_t now = agenda_now(agenda);
    int64_t earliest = AGENDA_NEVER;
    for (struct agenda_item *next = TAILQ_FIRST(&agenda->later), *item; (item = next);) {
        next = TAILQ_NEXT(item, link);
        if (stepped || item->time <= now)
            agenda_soon(agenda, item);
        else
            earliest = MIN(earliest, item->time);
    }
    set_alarm(agenda, earliest);
}

static void alarm_rang(void *data, int32_t fd, uint32_t events UNUSED)
{
    uint64_t count = 0;
    bool stepped = read(fd, &count, sizeof(count)) < 0 && errno == ECANCELED;
    agenda_advance(data, stepped);
}

static void take_turn(void *data)
{
    struct agenda *agenda = data;
    int visits = 0;
    for (struct agenda_item *item; (item = TAILQ_FIRST(&agenda->soon));) {
        if (visits++ == LONGEST_TURN) {
            agenda->client->api->timer_set(agenda->turn, 0);
            return;
        }
        agenda_remove(item);
        agenda->visit(item);
    }
}

bool agenda_open(struct agenda *agenda, const struct orlop_client *client, agenda_visit_fn *visit)
{
    *agenda = (struct agenda){.client = client, .visit = visit, .alarm_time = AGENDA_NEVER};
    TAILQ_INIT(&agenda->soon);
    TAILQ_INIT(&agenda->later);
    agenda->alarm_fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (agenda->alarm_fd < 0)
        return false;
    agenda->alarm =
        client->api->io_new(client, agenda->alarm_fd, ORLOP_IO_READ, alarm_rang, agenda);
    agenda->turn = client->api->timer_new(client, take_turn, agenda);
    return agenda->alarm && agenda->turn;
}

void agenda_close(struct agenda *agenda)
{
    if (!agenda->client)
        return;
    agenda->client->api->timer_free(agenda->turn);
    agenda->client->api->io_free(agenda->alarm);
    cleanup_close(&agenda->alarm_fd);
    agenda->client = NULL;
}
