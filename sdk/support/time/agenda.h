/* A controller's list of things to look at: as soon as may be, or at a time on the wall clock. One
 * kernel timer serves them all. When the clock is stepped or the host resumes, every item that has
 * a time is looked at again. */
#ifndef SUPPORT_TIME_AGENDA_H
#define SUPPORT_TIME_AGENDA_H

#include "support/base/util.h"

#include <orlop/api.h>
#include <sys/queue.h>

#define AGENDA_NEVER INT64_MAX

/* Part of whatever is looked at. A zeroed one is on no list. */
struct agenda_item {
    TAILQ_ENTRY(agenda_item) link;
    struct agenda_list *list;
    int64_t time;
};
TAILQ_HEAD(agenda_list, agenda_item);

/* The item is off the agenda by now, and may be freed. */
typedef void agenda_visit_fn(struct agenda_item *item);

struct agenda {
    const struct orlop_client *client;
    agenda_visit_fn *visit;
    /* If set, it is read instead of the wall clock, and whoever moves it calls agenda_advance(). */
    const int64_t *manual_clock;

    struct agenda_list soon;
    struct agenda_list later;
    struct orlop_timer *turn;
    struct orlop_io *alarm;
    int alarm_fd;
    /* No item is due before this. */
    int64_t alarm_time;
};

/* False with errno set. Closing takes one that is zeroed or failed to open, and touches no item. */
bool agenda_open(struct agenda *agenda, const struct orlop_client *client, agenda_visit_fn *visit);
void agenda_close(struct agenda *agenda);

int64_t agenda_now(const struct agenda *agenda);
/* On a later turn of the loop. */
void agenda_soon(struct agenda *agenda, struct agenda_item *item);
/* Replaces the item's time, unless it is to be looked at soon anyway. */
void agenda_at(struct agenda *agenda, struct agenda_item *item, int64_t time);
void agenda_remove(struct agenda_item *item);
/* Parks it on a list of the caller's own, until it is given to the agenda again. */
void agenda_move(struct agenda_list *list, struct agenda_item *item);
void agenda_advance(struct agenda *agenda, bool stepped);

/* `seconds` after `time`, or AGENDA_NEVER if that cannot be counted. */
int64_t seconds_after(int64_t time, int64_t seconds);

#endif
