/* What this plugin adds to the orlop command. It runs in that program, and not in the agent. */
#ifndef AUTOGROW_COMMANDS_H
#define AUTOGROW_COMMANDS_H

#include "support/cli/top.h"

extern const struct top_view top_volumes;
extern const struct orlop_command command_top_volumes;
extern const struct orlop_claim_option *const autogrow_options[];
extern const struct orlop_view *const autogrow_views[];

#endif
