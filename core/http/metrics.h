/* Series gathered in any order, and written in Prometheus' text format. */
#ifndef HTTP_METRICS_H
#define HTTP_METRICS_H

#include "support/base/map.h"
#include "support/base/text.h"

#include <orlop/api.h>

/* A zeroed one is empty. */
struct orlop_metrics {
    struct map families;
};

void metrics_clear(struct orlop_metrics *metrics);
/* As orlop_api.metric. One whose name or labels Prometheus would refuse is left out. */
void metrics_add(struct orlop_metrics *metrics, const struct orlop_metric *given);

struct histogram {
    const double *bounds;
    /* Not cumulative. */
    const uint64_t *buckets;
    size_t bucket_count;
    uint64_t count;
    double sum;
};
/* The metric's type and value are unused. */
void metrics_add_histogram(struct orlop_metrics *metrics, const struct orlop_metric *metric,
                           const struct histogram *histogram);

/* Allocated, or NULL. */
char *metrics_print(const struct orlop_metrics *metrics);

#endif
