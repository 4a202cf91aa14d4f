/* What the commands that change a claim share. */
#ifndef CLI_CLAIM_H
#define CLI_CLAIM_H

#include "support/cli/invocation.h"

/* The name in an operand, which may be written as pvc/NAME. */
const char *claim_name(const char *operand);
/* The new claim that the first operand names, or NULL having said why. */
json_t *claim_from_operand(struct invocation *call);

/* Calls ask_again() if a write left the claim as it was. False on failure, having said why. */
bool claim_renew(struct invocation *call, json_t *before, json_t *after);
/* Waits, unless --no-wait, for a claim that was written, and says how it stands, after `done`
 * ("created") if that is not NULL. Returns the exit status. */
int claim_settle(struct invocation *call, json_t *claim, const char *done);
/* Patches the annotations of its host mount, where null removes one; then as claim_settle(). */
int claim_remount(struct invocation *call, json_t *claim, json_t *annotations, const char *done);

#endif
