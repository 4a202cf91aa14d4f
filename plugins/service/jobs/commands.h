/* What this plugin adds to the orlop command. It runs in that program, and not in the agent. */
#ifndef JOBS_COMMANDS_H
#define JOBS_COMMANDS_H

#include <orlop/command.h>

extern const struct orlop_command command_logs;
extern const struct orlop_view *const jobs_views[];

#endif
