/* What this plugin adds to the orlop command. It runs in that program, and not in the agent. */
#ifndef SUMMARY_COMMANDS_H
#define SUMMARY_COMMANDS_H

#include <orlop/command.h>

extern const struct orlop_command command_stats, command_top_pods;

#endif
