/* The claims that are read from, and the ones that are made. */
#ifndef TRANSFER_CLAIMS_H
#define TRANSFER_CLAIMS_H

#include "link.h"
#include "tree.h"

/* A bound claim, its PersistentVolume, and the VOLUME of docs/api.md. */
struct subject {
    json_t *claim;
    json_t *pv;
    json_t *volume;
};
#define SUBJECT(name) CLEANUP(subject_clear) struct subject name = {0}

/* Fails unless its volume is on this node. */
bool subject_find(struct invocation *call, struct subject *subject);
/* Takes a claim that may be unbound, or on another node; the other members are then NULL. */
void subject_complete(struct client *client, struct subject *subject);
void subject_clear(struct subject *subject);
const char *subject_id(const struct subject *subject);
uint64_t subject_bytes(const struct subject *subject);
bool subject_is_retained(const struct subject *subject);
/* Whether this agent could delete its claim now. */
bool subject_can_be_replaced(struct client *client, const struct subject *subject);
/* Allocated text that names the processes which use its mounts; or NULL if none is seen. */
char *subject_holders(struct client *client, const struct subject *subject);

bool claim_is_raw(json_t *claim);
bool claim_is_protected(json_t *claim);
void claim_set_size(json_t *claim, uint64_t bytes);
/* A new claim with the settings of one that is or was bound. Unless it is to stay on this host, it
 * has no mount, owners or record of the last `apply`. */
json_t *claim_settings(json_t *claim, bool stays);
/* Has the agent check the claim as for `orlop create`, and gives it the default class if it has
 * none. `old` is the claim that it is to replace, or NULL. */
bool claim_check(struct client *client, json_t *claim, json_t *old);

/* Makes the volume for the claim, with room for files of that size. If they do not fit, that
 * fails; or with `may_grow`, the claim and the volume get larger. */
bool target_make(struct link *link, json_t *claim, struct tree_size size, bool may_grow);

#endif
