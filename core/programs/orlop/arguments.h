/* The command line. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "programs/orlop/command.h"

/* Those that any command takes, before or after its name. */
extern const struct orlop_option global_options[];
extern const struct orlop_option listing_options[];
extern const struct orlop_option waiting_options[];

/* `words` follow the program's name and end with NULL. With no command among them, `command` stays
 * NULL. Returns an exit status, having said why it fails. */
int arguments_parse(struct invocation *call, const char *const *words);
void invocation_clear(struct invocation *call);

#endif
