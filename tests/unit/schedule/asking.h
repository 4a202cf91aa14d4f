/* Asks the built schedule plugins, through the core's loader and routing. */
#ifndef TESTS_ASKING_H
#define TESTS_ASKING_H

#include "plugin/routing.h"
#include "support/testing.h"
#include "support/time/clock.h"

struct plugins {
    struct runtime runtime;
    struct config config;
    struct registry registry;
};
#define AUTO_PLUGINS CLEANUP(plugins_clear)

/* `key` is a setting to change, or NULL. */
void plugins_load(struct plugins *plugins, const char *key, const char *value);
void plugins_clear(struct plugins *plugins);

orlop_status ask(struct plugins *plugins, const char *expression, const char *zone, int64_t after,
                 struct orlop_schedule_result *result, struct error *error);

struct answer {
    char text[1100];
};

/* Up to `count` times joined by spaces, in UTC or in the zone; or else "never: CAUSE" or
 * "invalid: CAUSE". */
struct answer ask_times(struct plugins *plugins, const char *expression, const char *zone,
                        const char *after, int count, bool in_utc);

#endif
