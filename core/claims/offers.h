/* The classes and PersistentVolumes that a claim under review could use: those that are stored,
 * and those that the same request writes before it. No lookup takes longer for a longer request. */
#ifndef CLAIMS_OFFERS_H
#define CLAIMS_OFFERS_H

#include "claims/controller.h"

/* Remembers the class or PersistentVolume under review, for the claims that follow it. */
orlop_status offers_note(const struct orlop_review *review, json_t *object, struct error *error);

/* A new reference, or NULL. With no name, it is the request's default class. */
json_t *offers_find(const struct claims *claims, const struct orlop_review *review,
                    const char *kind, const char *name);
/* Whether there is a PersistentVolume that the claim might bind to. */
bool offers_might_bind(const struct claims *claims, const struct orlop_review *review,
                       json_t *claim);

#endif
