/* `orlop top`, which several plugins share, each with a topic of its own. */
#ifndef CLI_TOP_H
#define CLI_TOP_H

#include "support/cli/invocation.h"
#include "support/cli/table.h"

struct top_view {
    /* Said when there are no items. */
    const char *nothing;
    /* A new array with an item for each line, in order, within the call's namespace. NULL on
     * failure, having said why. */
    json_t *(*fetch)(struct invocation *call);
    /* Adds the titles and a row for each item. `fancy` allows more than ASCII. */
    void (*tabulate)(const struct invocation *call, json_t *items, bool fancy, struct table *table);
};

int top_run(struct invocation *call, const struct top_view *view);
extern const struct orlop_option top_options[];

#define TOP_COMMAND(topic_name, function)                                                          \
    {                                                                                              \
        .size = sizeof(struct orlop_command), .flags = ORLOP_COMMAND_LISTS, .name = "top",         \
        .group = GROUP_STATISTICS, .usage = "[volumes|pods] [--once] [--interval 2s] [-o json]",   \
        .summary = "Show how full the volumes are and how fast they fill, or what pods use",       \
        .example = "orlop top\norlop top -A | grep shop\norlop top pods", .options = top_options,  \
        .most_operands = 1, .run = (function), .topic = (topic_name), .other_names = "df du usage" \
    }

#endif
