/* Objects as rows of a table, with kubectl's columns. */
#ifndef CLI_COLUMNS_H
#define CLI_COLUMNS_H

#include "support/cli/table.h"
#include "support/kube/object.h"

#include <orlop/command.h>

struct added_column {
    const struct orlop_column *column;
    bool shown;
};

struct view {
    const struct orlop_kind *kind;
    bool wide;
    bool shows_namespace;
    /* On the wall clock. */
    int64_t now;
    /* What follows the core's own columns: those of plugins, and then HEALTH. */
    struct added_column added[TABLE_MOST_COLUMNS - 16];
    size_t added_count;
};

struct view view_of(const struct orlop_kind *kind, bool wide, bool shows_namespace);
/* Adds the columns that one of the objects needs. `details` are as details_fetch() gives them. */
void columns_fit(struct view *view, json_t *objects, json_t *details);
void columns_titles(struct table *table, const struct view *view);
void columns_row(struct table *table, const struct view *view, json_t *object, json_t *details);

/* The time since an RFC 3339 timestamp, or "<none>" for NULL. */
struct short_text age_text(const char *timestamp, int64_t now);
/* Its phase, or "Terminating" once it is deleted. May be NULL. */
const char *status_text(json_t *object);

/* Sorts an array of events in place, the oldest first. */
void events_sort(json_t *events);
/* As "2m (x5 over 10m)". */
struct short_text event_age_text(json_t *event, int64_t now);

#endif
