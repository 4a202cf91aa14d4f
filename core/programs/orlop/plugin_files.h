/* Loading plugins' files into the orlop command. */
#ifndef CLI_PLUGIN_FILES_H
#define CLI_PLUGIN_FILES_H

#include "support/base/json.h"

#include <orlop/service.h>

/* Loads an array of files that the agent has named, or for NULL all that are installed with this
 * program. Returns their services by name, ended by NULL, and sets `kinds`. One that does not load
 * is left out: the agent says why. */
const struct orlop_service_ops *const *plugin_files_load(json_t *named,
                                                         const struct orlop_kind *const **kinds);
/* The name of an installed plugin that has this command or this option of a claim, of which one is
 * NULL. A new string, or NULL. */
char *plugin_that_offers(const char *command, const char *option);
/* A new array with the names of the installed schedule plugins that have this setting. */
json_t *schedule_plugins_with(const char *setting);

#endif
