/* On one host, no two claims share a mount path, and no two PersistentVolumes share storage. */
#ifndef CLAIMS_EXCLUSIVE_H
#define CLAIMS_EXCLUSIVE_H

#include "claims/controller.h"

/* Adds the validator of mount paths, and keeps track of what stored objects hold. */
orlop_status exclusive_open(struct claims *claims, struct admission *admission,
                            struct error *error);

/* For a new PersistentVolume under review. The first fails if another has the same volumeHandle;
 * the second, if another's handle leads to the same storage in the pool. */
orlop_status exclusive_want_handle(const struct orlop_review *review, json_t *pv,
                                   struct error *error);
orlop_status exclusive_want_storage(const struct orlop_review *review, json_t *pv, const char *pool,
                                    const char *handle, struct error *error);

#endif
