/* Helper processes that must go on whatever becomes of the agent. */
#ifndef SUPPORT_BASE_HELPER_H
#define SUPPORT_BASE_HELPER_H

#include "support/base/util.h"

/* The allocated path of a program in the folder of the calling plugin's file, or NULL. */
char *helper_find(const char *name);

/* Runs a program that forks and exits at once, in a session of its own. `fds` has one or two
 * descriptors and then -1; it gets them as 3 and 4, and /dev/null before them. False, with errno
 * set, if it cannot be run. */
bool helper_start(char *const *arguments, const int *fds);

/* Puts the caller out of reach of the OOM killer, and of a kill or a pause of the agent's container
 * where the root of cgroup v2 can be entered. It does not allocate. */
void helper_stand_apart(void);

#endif
