#ifndef TRANSFER_COMMANDS_H
#define TRANSFER_COMMANDS_H

#include <orlop/command.h>

extern const struct orlop_command *const transfer_commands[];

#endif
