/* The volumes on this node and their consumers. It knows no objects. Loop thread only.
 *
 * A request changes the desired state and returns. Unless it fails at once, `done` is called later
 * with its first outcome. `done` may be NULL. */
#ifndef NODE_NODE_H
#define NODE_NODE_H

#include "node/volume.h"
#include "node/warden.h"
#include "plugin/registry.h"

#define DURATION_BUCKETS 8

/* For metrics: one kind of operation in one pool. */
struct step_tally {
    const char *pool;
    enum step step;
    uint64_t count;
    uint64_t errors;
    double seconds;
    /* Not cumulative. The bounds are in `duration_bounds`. */
    uint64_t buckets[DURATION_BUCKETS];
};
extern const double duration_bounds[DURATION_BUCKETS];

/* `gone` is true the last time that the volume is seen. */
typedef void node_observer_fn(void *data, const struct volume *volume, bool gone);

struct node_observer {
    node_observer_fn *changed;
    void *data;
    TAILQ_ENTRY(node_observer) link;
};

struct node {
    struct runtime *runtime;
    const struct registry *registry;
    /* struct volume by id, and struct consumer by path. */
    struct map volumes;
    struct map paths;
    /* struct step_tally */
    struct map tallies;
    /* The snapshots that are being destroyed, by their ids with no node. */
    struct map snapshot_removals;
    /* Messages about records that could not be read. */
    json_t *damaged;
    /* The volumes whose records this release cannot use, and which it leaves alone:
     * {"message", "handle"} by the name of the record's folder. */
    json_t *withheld;
    /* How many volumes have `restoring` set. */
    size_t restoring;
    char boot_id[40];
    /* NULL on a lone host. */
    struct warden *warden;
    /* How many calls of control.h are under way. */
    size_t controls;
    struct monitor *monitor;
    struct checker *checker;
    struct pools *pools;
    TAILQ_HEAD(, node_observer) observers;
};

/* Loads the records, and starts to bring the kernel into line with them. */
orlop_status node_open(const struct registry *registry, struct node **node, struct error *error);
/* Once the agent is stopping: answers every request with ORLOP_CANCELLED. */
void node_cancel(struct node *node);
/* Once no operation runs. Takes NULL. */
void node_free(struct node *node);
/* The observer must last as long as the node. */
void node_observe(struct node *node, struct node_observer *observer);

/* NULL if there is none, or if only its record is left to remove. */
struct volume *node_volume(const struct node *node, const char *id);
/* The volume that has this storage, or NULL. */
struct volume *node_volume_by_handle(const struct node *node, const char *pool, const char *handle);

/* Whether this agent may change the pool's volumes. Only a shared pool in a cluster has others. */
bool node_leads(const struct node *node, const char *pool);
orlop_status node_check_lead(const struct node *node, const char *pool, struct error *error);
/* Whether only the warden can let this node attach it: it is shared, and the cluster knows it. */
bool volume_is_warded(const struct volume *volume);

/* Why the volume of this id or handle is left alone, or NULL. `handle` may be NULL. */
const char *node_withholds(const struct node *node, const char *id, const char *handle);

struct volume_request {
    const char *creator;
    const char *id;
    /* Set to adopt storage that exists, rather than to create some. */
    const char *handle;
    json_t *parameters;
    json_t *attributes;
    json_t *secrets;
    /* As in the record. */
    json_t *secret_names;
    const char *label;
    /* Until it is bound; or NULL. */
    const char *mount_options;
    bool block;
    bool scratch;
    /* Its parameters were checked when it was made. The plugin that declared one may have been
     * taken away since, and the data must stay within reach. */
    bool made_by_orlop;
    uint64_t bytes;
    uint64_t most_bytes;
    /* How far it is expected to grow, if the parameters do not say. */
    uint64_t limit_bytes;
    /* What it is to be a copy of; all zero for nothing. */
    struct orlop_origin origin;
};

/* Fills a zeroed record as the request would. Clear it either way. */
orlop_status node_draft(const struct node *node, const struct volume_request *request,
                        struct record *record, struct error *error);
orlop_status node_create(struct node *node, const struct volume_request *request,
                         node_done_fn *done, void *data, struct error *error);
/* `phases` are ORLOP_GROW_*. Storage that another agent changes is only measured again. */
orlop_status node_grow(struct node *node, const char *id, uint64_t bytes, uint32_t phases,
                       node_done_fn *done, void *data, struct error *error);
orlop_status node_destroy(struct node *node, const char *id, const char *creator,
                          node_done_fn *done, void *data, struct error *error);
/* As node_destroy(), for a volume that is thought never to have been handed over. ORLOP_EXISTS if
 * the storage says otherwise; it then counts as used. */
orlop_status node_roll_back(struct node *node, const char *id, const char *creator,
                            node_done_fn *done, void *data, struct error *error);
/* Makes another its creator, durably, and marks it as delivered. */
orlop_status node_give(struct node *node, const char *id, const char *creator, const char *heir,
                       node_done_fn *done, void *data, struct error *error);
/* Calls `done` once its record is on disk. */
orlop_status node_await_record(struct volume *volume, node_done_fn *done, void *data,
                               struct error *error);
/* Calls off any request to destroy it. False if it is too late for that. */
bool node_keep(struct volume *volume);
/* Asks for a new label to be written. If the storage turns out to have another label than the
 * record, neither this nor a destruction goes ahead: the record takes the storage's label, and the
 * observers are told. */
void node_relabel(struct volume *volume, const char *label);
/* Records that its storage is now in another pool. False while it is attached or a step runs. */
bool node_move(struct volume *volume, const char *pool);
/* Forgets why mounting or unmounting failed, and tries again at once. Checks its health too. */
void node_retry(struct volume *volume);
/* Drops the record of a volume that nothing uses, and leaves its storage. */
void node_forget(struct volume *volume);
/* Unmounts and detaches a shared volume whose grant has ended, if it still holds that. */
void node_revoke(struct volume *volume, const char *grant_id);
/* Tells the observers if that has changed. */
void node_set_held_elsewhere(struct volume *volume, bool elsewhere);

/* The claim that a volume is bound to, and its terms. The node only stores the claim's names. */
struct binding {
    const char *claim_namespace;
    const char *claim_name;
    const char *claim_uid;
    const char *mount_options;
    bool exclusive;
    /* The filesystem that it is to hold; NULL for the one that it was first mounted with. */
    const char *fs_uuid;
};
/* Also marks the volume as delivered. */
void node_bind(struct volume *volume, const struct binding *binding);

orlop_status node_mount(struct node *node, const char *service,
                        const struct orlop_consumer *request, node_done_fn *done, void *data,
                        struct error *error);
/* ORLOP_NOT_FOUND if the service has no consumer there. */
orlop_status node_release(struct node *node, const char *service, const char *path,
                          node_done_fn *done, void *data, struct error *error);
/* ORLOP_IN_USE, naming it, if the volume has a consumer that cannot wait: one that is not
 * persistent. */
orlop_status volume_check_idle(const struct volume *volume, struct error *error);
struct consumer *node_consumer(const struct node *node, const char *path);
/* Fails if a mount there would hide the agent's own files, or would nest with another volume's. */
orlop_status node_check_path(const struct node *node, const char *path, const char *volume_id,
                             struct error *error);

/* A new JSON value: the VOLUME of docs/api.md. */
json_t *volume_describe(const struct volume *volume);

#endif
