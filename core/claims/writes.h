/* Writes to the store, made one after the other, that bring claims back. Each belongs to an item of
 * the reply, and after a failure that item's other writes are left out. */
#ifndef CLAIMS_WRITES_H
#define CLAIMS_WRITES_H

#include "claims/controller.h"

struct writes {
    struct claims *claims;
    /* The reply's body, as docs/api.md has it. */
    json_t *body;
    /* {"verb", "object", "body", "item"} for each. */
    json_t *steps;
    size_t next;
    /* What an item's error says when the agent lacks the right to a write. */
    const char *forbidden;
    objects_done_fn *done;
    void *data;
};

/* NULL if memory ran out. */
struct writes *writes_new(struct claims *claims, objects_done_fn *done, void *data);
void writes_free(struct writes *writes);

/* Adds an item to the reply, and returns it borrowed. */
json_t *writes_add_item(struct writes *writes, const char *volume, const char *pool, uint64_t bytes,
                        json_t *claim);
void writes_add_note(struct writes *writes, const char *format, ...) ORLOP_PRINTF(2, 3);
/* These steal the last argument, which may be NULL if memory ran out. */
void writes_create(struct writes *writes, json_t *item, json_t *object);
void writes_patch(struct writes *writes, json_t *item, json_t *object, json_t *patch);

/* Makes them, unless this is a dry run; then calls `done`, and frees all. */
void writes_run(struct writes *writes, bool dry_run);

/* Completes a claim so that it binds to this PersistentVolume, and to no other. */
bool claim_fit(json_t *claim, const char *namespace_name, const char *name, json_t *pv);

#endif
