/* Checking configuration and class parameters against what was declared. */
#ifndef CONFIG_SETTINGS_H
#define CONFIG_SETTINGS_H

#include "config/config.h"
#include "support/base/json.h"

#include <orlop/plugin.h>

/* A list of declarations may be NULL. */
const struct orlop_setting *setting_find(const struct orlop_setting *declared, const char *name);
/* Gives the value of a boolean or a number, and 0 for text. */
orlop_status setting_parse(const struct orlop_setting *setting, const char *text, int64_t *number,
                           struct error *error);
/* Explains that `name` is in neither list. `noun` says what it was taken for. */
orlop_status setting_unknown(const char *noun, const char *name, const struct orlop_setting *first,
                             const struct orlop_setting *second, struct error *error);
/* Adds the defaults that `values` lacks. Fails for a required one that has none. */
orlop_status settings_complete(const struct orlop_setting *declared, json_t *values,
                               const char *prefix, struct error *error);

/* Checks the keys that begin with `prefix` against both lists, and puts their text and the
 * defaults into `values`. With an empty prefix, those under "plugins" are left for later. */
orlop_status settings_read(const struct config *config, const char *prefix,
                           const struct orlop_setting *first, const struct orlop_setting *second,
                           json_t *values, struct error *error);
/* The number of a value that was checked; 0 if there is none. */
int64_t settings_number(const struct orlop_setting *declared, json_t *values, const char *name);

#endif
