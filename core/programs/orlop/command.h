/* The commands. To add one, define `const struct orlop_command command_NAME` in commands/NAME.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "support/cli/invocation.h"

/* The core's own, in the order of their names, and ended by NULL. */
extern const struct orlop_command *const core_commands[];

/* Among the core's and those of the plugins that are loaded; or NULL. Of several with one name, it
 * is the first whose topic begins with `topic`, or else the first. */
const struct orlop_command *command_find(const char *name, const char *topic);
/* Says that there is no such command. */
void command_explain_unknown(const char *name);
/* Says which plugin is missing, if any, for an unknown command or option. The other is NULL. */
void command_hint_at_plugin(const char *name, const char *option);
/* Whether what it does or takes depends on plugins. */
bool command_needs_plugins(const struct orlop_command *command);
/* Its own options, and those that plugins add to it. The result lasts until the next call. */
const struct orlop_option *command_options(const struct orlop_command *command);
/* The ORLOP_CLAIM_OPTION_* flag of those that it takes, or 0. */
uint32_t command_claim_options(const struct orlop_command *command);

#endif
