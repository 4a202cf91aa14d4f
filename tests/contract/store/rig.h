/* Blocking calls on a store, and a cache that its watches fill. */
#ifndef CONTRACT_STORE_RIG_H
#define CONTRACT_STORE_RIG_H

#include "host.h"
#include "support/base/map.h"
#include "support/kube/object.h"

/* Only a guard against hangs. */
#define RIG_PATIENCE (60 * ORLOP_SECOND)

struct rig_watch {
    struct rig *rig;
    const char *kind;
};

struct rig {
    struct host host;
    char folder[64];
    /* Objects by "KIND/NAME". */
    json_t *cache;
    /* The last of each that a reply or a watch showed, even if it is gone. */
    json_t *seen;
    struct rig_watch watches[16];
    /* Watches that have yet to sync, and how often any has. */
    size_t unsynced;
    size_t syncs;
    size_t changes;
    size_t unanswered;
    /* Of the last request that was answered. */
    int code;
    json_t *reply;
};

/* Makes and removes the state folder. */
void rig_begin(struct rig *rig);
void rig_end(struct rig *rig);
void rig_start(struct rig *rig, const char *file, const struct orlop_pair *settings);
void rig_watch(struct rig *rig, const char *kind);
/* Starts the store and watches every kind until it has synced; and stops it. */
void rig_open(struct rig *rig, const char *file, const struct orlop_pair *settings);
void rig_close(struct rig *rig);

/* "pvc/data" as a request in the namespace "default". It borrows the name. */
struct store_request rig_request(uint32_t verb, const char *target);
void rig_send(struct rig *rig, const struct store_request *request);
/* Waits for all answers, and returns the last code. */
int rig_wait(struct rig *rig);
/* `body` is YAML, or NULL. For a creation it is merged over the kind's template. */
int rig_do(struct rig *rig, uint32_t verb, const char *target, const char *body);

/* The object that a target names in `rig->cache` or `rig->seen`, or NULL. */
json_t *rig_find(json_t *objects, const char *target);
/* A new valid object for the request, from templates.yaml, after a merge patch that may be NULL. */
json_t *rig_template(const struct store_request *request, json_t *patch);
/* The first document of a file in this folder. */
json_t *rig_read(const char *name);

#endif
