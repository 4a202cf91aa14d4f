/* Progress on a terminal: how much is done, how fast, and how long the rest will take. */
#ifndef TRANSFER_METER_H
#define TRANSFER_METER_H

#include "support/base/util.h"

struct meter {
    const char *title;
    uint64_t total;
    uint64_t done;
    int64_t began;
    int64_t shown;
};

struct meter meter_start(const char *title, uint64_t total);
void meter_add(struct meter *meter, uint64_t bytes);

#endif
