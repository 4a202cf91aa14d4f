#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "programs/orlop/command.h"

/* One command's page, or for NULL the list of them all. */
void help_print(const struct orlop_command *command);

#endif
