/* What this plugin adds to the orlop command. It runs in that program, and not in the agent. */
#ifndef CRONJOB_COMMANDS_H
#define CRONJOB_COMMANDS_H

#include <orlop/command.h>

extern const struct orlop_command command_resume, command_run, command_suspend;
extern const struct orlop_view *const cronjob_views[];

#endif
