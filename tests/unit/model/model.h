/* A seeded model of one volume. The node's own requests, decisions and outcomes, and the claims
 * controller's own resize plan and patches, run against a simulated kernel, disk and store, through
 * random requests, failures, restarts and reboots. */
#ifndef MODEL_H
#define MODEL_H

#include "claims/resize_status.h"
#include "node/outcome.h"
#include "node/reconciler.h"

#define PATHS 3
#define POOL_BYTES 1000
#define VOLUME_ID "v"

/* What is really so, whatever the agent believes. */
struct world {
    bool exists;
    bool attached;
    bool staged;
    bool mounted[PATHS];
    bool read_only[PATHS];
    bool has_signature;
    bool has_filesystem;
    bool was_mounted;
    bool grows_online;
    uint64_t bytes;
    uint64_t filesystem_bytes;
    /* The record on disk, or NULL. */
    json_t *record;
};

struct model {
    unsigned seed;
    uint64_t random;
    /* Of 100 operations, how many fail. */
    unsigned fault_rate;
    int64_t now;
    struct world world;
    bool destruction_asked;

    struct node *node;
    struct volume *volume;
    /* The operation that has begun; its step is STEP_NONE if there is none. */
    struct action action;
    struct consumer_spec spec;
    unsigned revision;
    json_t *saving;

    /* As an API server with RecoverVolumeExpansionFailure off. */
    bool drops_allocations;
    json_t *claim;
    json_t *pv;
    struct resize_memory memory;
    bool resize_busy;
};

extern const char *const model_paths[PATHS];

unsigned model_pick(struct model *model, unsigned choices);
/* Check's own assertions write to a pipe even when they hold, which is too slow here. */
_Noreturn void model_violated(const struct model *model, const char *invariant);
#define REQUIRE(model, invariant) ((invariant) ? (void)0 : model_violated((model), #invariant))

/* Carries out the begun operation on the world, perhaps with a fault. */
struct outcome kernel_perform(struct model *model);

void expansion_begin(struct model *model);
/* A user's edit, if the API server would take it. */
void expansion_request(struct model *model, uint64_t bytes);
/* One step of the controller. False if it has nothing to do. */
bool expansion_step(struct model *model);

#endif
