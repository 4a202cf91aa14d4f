/* The part of a recovery that is the services'. */
#ifndef CLAIMS_RECOVERERS_H
#define CLAIMS_RECOVERERS_H

#include "claims/writes.h"

/* Adds the objects that each service has lost, and then does writes_run(). */
void recoverers_ask(struct writes *writes, bool dry_run);

#endif
