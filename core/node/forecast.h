/* A short history of a pool's free space, and how fast that falls. Nothing here does I/O. */
#ifndef NODE_FORECAST_H
#define NODE_FORECAST_H

#include "support/base/util.h"

#define FORECAST_READINGS 48

struct reading {
    int64_t time;
    uint64_t free_bytes;
};

/* The oldest first. They reach back a week at most, and lie further apart the older they are. */
struct readings {
    size_t count;
    struct reading all[FORECAST_READINGS];
};

struct forecast {
    /* Bytes a second; 0 if the pool is not filling. */
    double rate;
    /* How far back the readings go that show this. */
    int64_t span;
};

void readings_add(struct readings *readings, struct reading reading);
/* The fastest fall that lasted through both halves of some span which ends at the last reading. So
 * one step, such as a new volume, is no trend. False if there are too few readings to tell. */
bool readings_forecast(const struct readings *readings, struct forecast *forecast);

#endif
