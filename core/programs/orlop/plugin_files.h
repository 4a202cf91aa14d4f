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
/* A new array with the names of the installed schedule plugins that have this setting. */
json_t *schedule_plugins_with(const char *setting);

#endif
