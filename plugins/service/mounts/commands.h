/* What this plugin adds to the orlop command. It runs in that program, and not in the agent. */
#ifndef MOUNTS_COMMANDS_H
#define MOUNTS_COMMANDS_H

#include <orlop/command.h>

extern const struct orlop_command *const mounts_commands[];
extern const struct orlop_claim_option *const mounts_options[];
extern const struct orlop_view *const mounts_views[];

#endif
