#include "node/forecast.h"

#include <orlop/base.h>

#define LONGEST_SPAN (ORLOP_SECOND * 3600 * 24 * 7)

/* The reading that leaves the smallest gap for its age. */
static size_t least_needed(const struct readings *readings, int64_t now)
{
    const struct reading *all = readings->all;
    if (now - all[0].time > LONGEST_SPAN)
        return 0;
    size_t chosen = 1;
    double smallest = 0;
    for (size_t i = 1; i + 1 < readings->count; i++) {
        double gap = (double)(all[i + 1].time - all[i - 1].time) / (double)(now - all[i].time);
        if (i == 1 || gap < smallest) {
            chosen = i;
            smallest = gap;
        }
    }
    return chosen;
}

void readings_add(struct readings *readings, struct reading reading)
{
    if (readings->count == FORECAST_READINGS) {
        size_t dropped = least_needed(readings, reading.time);
        readings->count--;
        memmove(&readings->all[dropped], &readings->all[dropped + 1],
                (readings->count - dropped) * sizeof(reading));
    }
    readings->all[readings->count++] = reading;
}

static double fall(const struct reading *from, const struct reading *to)
{
    return ((double)from->free_bytes - (double)to->free_bytes) * (double)ORLOP_SECOND /
           (double)(to->time - from->time);
}

bool readings_forecast(const struct readings *readings, struct forecast *forecast)
{
    if (readings->count < 3)
        return false;
    const struct reading *last = &readings->all[readings->count - 1];
    *forecast = (struct forecast){0, last->time - readings->all[0].time};
    for (const struct reading *first = readings->all; first + 1 < last; first++) {
        const struct reading *middle = first + 1;
        while (middle + 1 < last && middle->time - first->time < last->time - middle->time)
            middle++;
        double rate = MIN(fall(first, middle), fall(middle, last));
        if (rate > forecast->rate)
            *forecast = (struct forecast){rate, last->time - first->time};
    }
    return true;
}
