#include "meter.h"

#include "support/cli/output.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define INTERVAL (200 * ORLOP_MILLISECOND)

struct meter meter_start(const char *title, uint64_t total)
{
    int64_t now = clock_monotonic();
    show_progress(title);
    return (struct meter){.title = title, .total = total, .began = now, .shown = now};
}

void meter_add(struct meter *meter, uint64_t bytes)
{
    int64_t now = clock_monotonic();
    meter->done += bytes;
    if (now - meter->shown < INTERVAL || meter->done == 0)
        return;
    meter->shown = now;
    /* The total is an estimate. */
    uint64_t total = MAX(meter->total, meter->done);
    double rate = (double)meter->done * (double)ORLOP_SECOND / (double)(now - meter->began);
    double seconds_left = MIN((double)(total - meter->done) / rate + 1, 1e9);
    AUTO_FREE char *line = must(text_format(
        "%s: %s of %s, %s/s, %s left", meter->title, quantity_approximate(meter->done).text,
        quantity_approximate(total).text, quantity_approximate((uint64_t)rate).text,
        duration_text((int64_t)seconds_left * ORLOP_SECOND).text));
    show_progress(line);
}
