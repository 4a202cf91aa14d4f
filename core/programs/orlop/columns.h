/* Objects as rows of a table, with kubectl's columns. */
#ifndef CLI_COLUMNS_H
#define CLI_COLUMNS_H

#include "programs/orlop/remarks.h"
#include "support/cli/table.h"
#include "support/kube/object.h"

struct view {
    const struct kind *kind;
    bool wide;
    bool shows_namespace;
    /* On the wall clock. */
    int64_t now;
    struct remarks remarks;
    /* Whether the last column, HEALTH or PROBLEM, is there. */
    bool shows_trouble;
};

/* Adds the last column if one of the objects needs it. */
void columns_fit(struct view *view, json_t *objects);
void columns_titles(struct table *table, const struct view *view);
void columns_row(struct table *table, const struct view *view, json_t *object);

/* The time since an RFC 3339 timestamp, or "<none>" for NULL. */
struct short_text age_text(const char *timestamp, int64_t now);
/* Its phase, or for a Job its outcome; "Terminating" once it is deleted. May be NULL. */
const char *status_text(json_t *object);

/* Sorts an array of events in place, the oldest first. */
void events_sort(json_t *events);
/* As "2m (x5 over 10m)". */
struct short_text event_age_text(json_t *event, int64_t now);

#endif
