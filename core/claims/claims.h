/* The controller of claims and their volumes: it provisions, resizes and reclaims, through the
 * node. Loop thread only. */
#ifndef CLAIMS_CLAIMS_H
#define CLAIMS_CLAIMS_H

#include "node/node.h"
#include "objects/admission.h"
#include "objects/events.h"

/* The creator in the records of the volumes that this controller makes. */
#define CLAIMS_CREATOR "claims"

struct claims;

struct claims_setup {
    struct node *node;
    struct objects *objects;
    struct recorder *recorder;
    struct admission *admission;
    /* Called when what claims_progress() or claims_synced() says may have changed. */
    void (*changed)(void *data);
    void *data;
};

/* Free the result after a failure too. */
orlop_status claims_open(const struct claims_setup *setup, struct claims **claims,
                         struct error *error);
/* Only once none of the controller's requests is outstanding. Takes NULL. */
void claims_free(struct claims *claims);
bool claims_synced(const struct claims *claims);
/* Before stopping: gives up the Leases, so that another agent takes over at once. Run the loop and
 * call it again for as long as it returns true, or as is worth waiting. Takes NULL. */
bool claims_resign(struct claims *claims);

/* As the agent API's add_explainer, add_source and fill_finish. */
orlop_status claims_add_explainer(struct claims *claims, orlop_explain_fn *explain, void *data,
                                  struct error *error);
orlop_status claims_add_source(struct claims *claims, const struct orlop_kind *kind,
                               orlop_fill_fn *fill, void *data, struct error *error);
void claims_fill_finish(const struct orlop_fill *fill, orlop_status status, const char *message);
/* As its add_origin, lookup_finish, add_recovery and recovery_finish. */
orlop_status claims_add_origin(struct claims *claims, const struct orlop_kind *kind,
                               orlop_lookup_fn *look_up, void *data, struct error *error);
void claims_lookup_finish(const struct orlop_lookup *public, orlop_status status,
                          const char *message, const struct orlop_origin *given);
orlop_status claims_add_recovery(struct claims *claims, orlop_recovery_fn *recover, void *data,
                                 struct error *error);
void claims_recovery_finish(const struct orlop_recovery *recovery, const char *json,
                            const char *problem);

/* As its volume_create_for and volume_hand_over, for the client `creator`. */
orlop_status claims_create_ahead(struct claims *claims, const char *creator, const char *id,
                                 json_t *claim, node_done_fn *done, void *data,
                                 struct error *error);
orlop_status claims_take_over(struct claims *claims, const char *creator, const char *id,
                              json_t *claim, node_done_fn *done, void *data, struct error *error);

/* As its volume_admit. The request's parameters are the volume's context. */
orlop_status claims_admit(struct claims *claims, const struct volume_request *request,
                          node_done_fn *done, void *data, struct error *error);
/* A new object: the volumeAttributes of a PersistentVolume for it. */
json_t *claims_volume_context(const struct record *record);

/* New values, as docs/api.md has them under "Progress", but with no token. */
json_t *claims_progress(const struct claims *claims, const char *namespace_name, const char *name);
json_t *claims_volume_progress(const struct claims *claims, const char *name);

/* Tries again at once what has failed for a claim, or with no namespace for a PersistentVolume. */
void claims_retry(struct claims *claims, const char *namespace_name, const char *name);

/* Adds to an array of findings the claims and volumes that are stuck. */
void claims_doctor(const struct claims *claims, json_t *findings);

/* What the pools hold, beside what the objects say. All is borrowed. */
struct findings {
    /* Storage that no object explains: [{"volume", "pool", "handle", "bytes", "label"}]. */
    json_t *orphans;
    /* The same, with "persistentVolume": storage that is in another pool than that object says. */
    json_t *moved;
    /* The ids of the volumes that have neither an object nor storage. */
    json_t *vanished;
    /* By the name of another node, how many volumes here belong to its PersistentVolumes. */
    json_t *elsewhere;
    /* By its name, why a pool could not be listed. */
    json_t *failures;
};
typedef void claims_orphans_fn(void *data, const struct findings *found);
orlop_status claims_find_orphans(struct claims *claims, claims_orphans_fn *done, void *data,
                                 struct error *error);
/* Makes a volume and a claim for each orphan. The reply's body is as in docs/api.md. */
orlop_status claims_recover(struct claims *claims, bool dry_run, objects_done_fn *done, void *data,
                            struct error *error);
/* Calls off the deletion of a claim whose data is still there. The reply is as for recovery. */
orlop_status claims_undelete(struct claims *claims, const char *namespace_name, const char *name,
                             objects_done_fn *done, void *data, struct error *error);
/* ORLOP_FORBIDDEN if the object is a protected claim, or the PersistentVolume of one. */
orlop_status claims_check_deletion(const struct claims *claims, const char *kind,
                                   const char *namespace_name, const char *name,
                                   struct error *error);

#endif
