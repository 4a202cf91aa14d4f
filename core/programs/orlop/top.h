/* What `orlop top` can show. */
#ifndef CLI_TOP_H
#define CLI_TOP_H

#include "programs/orlop/command.h"
#include "support/cli/table.h"

struct top_view {
    const char *name;
    /* Said when there are no items. */
    const char *nothing;
    /* A new array with an item for each line, in order, within the call's namespace. NULL on
     * failure, having said why. */
    json_t *(*fetch)(struct invocation *call);
    /* Adds the titles and a row for each item. `fancy` allows more than ASCII. */
    void (*tabulate)(const struct invocation *call, json_t *items, bool fancy, struct table *table);
};

extern const struct top_view top_volumes;
extern const struct top_view top_pods;

#endif
