#include "support/time/slots.h"

orlop_status schedule_after(const struct schedule *schedule, int64_t after,
                            struct orlop_schedule_result *result)
{
    const struct orlop_schedule_query query = {.size = sizeof(query),
                                               .expression = schedule->expression,
                                               .zone = schedule->zone,
                                               .after = after};
    *result = (struct orlop_schedule_result){.size = sizeof(*result)};
    return schedule->client->api->schedule_next(schedule->client, &query, result);
}

/* Objects keep times in whole seconds, so a slot between two is put off to the later. */
static orlop_status slot_after(const struct schedule *schedule, int64_t after,
                               struct orlop_schedule_result *slot)
{
    orlop_status status = schedule_after(schedule, after, slot);
    if (status == ORLOP_NOT_FOUND) {
        slot->time = AGENDA_NEVER;
        return ORLOP_OK;
    }
    if (slot->time % ORLOP_SECOND > 0)
        slot->time = seconds_after(slot->time - slot->time % ORLOP_SECOND, 1);
    return status;
}

/* Finds the newest slot by halving, since an outage can span millions. */
static orlop_status skip_to_newest(const struct schedule *schedule, int64_t now,
                                   struct slots *slots, struct orlop_schedule_result *slot)
{
    if (slots->interval) {
        int64_t whole = (now - slots->newest) / slots->interval;
        return slot_after(schedule, slots->newest + (whole - 1) * slots->interval, slot);
    }
    /* Invariant: no slot lies between `limit` and `now`. */
    for (int64_t limit = now; limit - slot->time >= ORLOP_SECOND;) {
        int64_t middle = slot->time + (limit - slot->time) / ORLOP_SECOND / 2 * ORLOP_SECOND;
        struct orlop_schedule_result probe;
        orlop_status status = slot_after(schedule, middle, &probe);
        if (status != ORLOP_OK)
            return status;
        if (probe.time > middle && probe.time <= now)
            *slot = probe;
        else
            limit = middle;
    }
    return ORLOP_OK;
}

orlop_status slots_find(const struct schedule *schedule, int64_t after, int64_t now,
                        struct slots *slots)
{
    after -= after % ORLOP_SECOND;
    struct orlop_schedule_result slot;
    orlop_status status = slot_after(schedule, after, &slot);
    *slots = (struct slots){.first = slot.time};
    if (slot.flags & ORLOP_SCHEDULE_INTERVAL)
        slots->interval = slot.time - after;
    while (status == ORLOP_OK && slot.time <= now && slots->count <= MANY_SLOTS) {
        if (++slots->count > MANY_SLOTS)
            status = skip_to_newest(schedule, now, slots, &slot);
        slots->newest = slot.time;
        slots->newest_utc_offset = slot.utc_offset;
        if (status == ORLOP_OK)
            status = slot_after(schedule, slot.time, &slot);
    }
    slots->next = slot.time;
    slots->before_newest = slots->newest - MAX(slots->interval, ORLOP_SECOND);
    return status;
}
