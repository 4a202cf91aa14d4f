/* Requests that concern snapshots. As in node.h, each fails at once or calls `done` later. */
#ifndef NODE_SNAPSHOTS_H
#define NODE_SNAPSHOTS_H

#include "node/node.h"
#include "node/snapshot.h"

/* As the agent API's snapshot_create. `notes` may be NULL. */
orlop_status node_snapshot(struct node *node, const char *id, const char *name, json_t *notes,
                           node_done_fn *done, void *data, struct error *error);
/* As its volume_suspend, volume_resume and volume_revert. */
orlop_status node_suspend(struct node *node, const char *id, node_done_fn *done, void *data,
                          struct error *error);
void node_resume(struct node *node, const char *id);
orlop_status node_revert(struct node *node, const char *id, const char *snapshot,
                         node_done_fn *done, void *data, struct error *error);

/* As snapshot_id_parse(), for this node. Alone on a host, all snapshots are its own, even if it was
 * renamed. */
orlop_status node_parse_snapshot_id(const struct node *node, const char *text,
                                    struct snapshot_id *id, struct error *error);
/* The volume that is being cut to that snapshot, or with `reading` also made from it or reverted to
 * it; or NULL. */
const struct volume *node_snapshot_user(const struct node *node, const struct snapshot_id *id,
                                        bool reading);

/* For node_create(). Fails unless a volume of this record's pool can be a copy of its source. */
orlop_status copy_check_source(const struct node *node, const struct record *record,
                               struct error *error);
/* For node_create(). Once the new volume is recorded, cuts the snapshot that it is cloned from. */
orlop_status copy_start_clone(struct volume *volume, struct error *error);

typedef void snapshots_done_fn(void *data, orlop_status status, const char *message);
/* As the agent API's snapshot_list and snapshot_destroy. */
orlop_status snapshots_list(struct node *node, const char *id, bool measure,
                            orlop_snapshot_fn *visit, snapshots_done_fn *done, void *data,
                            struct error *error);
orlop_status snapshots_destroy(struct node *node, const char *id, snapshots_done_fn *done,
                               void *data, struct error *error);

#endif
