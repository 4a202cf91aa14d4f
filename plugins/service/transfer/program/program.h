/* The program orlop-transfer, which the commands export, import and move turn into. In all its
 * files, a function that fails has said why. */
#ifndef TRANSFER_PROGRAM_H
#define TRANSFER_PROGRAM_H

#include "support/cli/invocation.h"

/* Each returns the exit status. */
int run_export(struct invocation *call);
int run_import(struct invocation *call);
int run_move(struct invocation *call);

/* A file to remove if a signal ends the program, or NULL. */
extern const char *volatile unfinished_file;

#endif
