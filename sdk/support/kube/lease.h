/* The rules of a Lease, which elects one agent. `seen` is the Lease as it was last read, or NULL if
 * there is none. */
#ifndef SUPPORT_KUBE_LEASE_H
#define SUPPORT_KUBE_LEASE_H

#include "support/kube/object.h"

const char *lease_holder(json_t *seen);
/* Until when another than `self` holds it; 0 if none does. Clocks differ, so that counts from
 * `seen_at`: when this agent saw it change. */
int64_t lease_held_until(json_t *seen, int64_t seen_at, const char *self);
/* A new object that takes or renews it: to create, or as a guarded patch. */
json_t *lease_claim(json_t *seen, const char *namespace_name, const char *name, const char *self,
                    int64_t duration);

#endif
