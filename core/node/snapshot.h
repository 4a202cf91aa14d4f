/* A snapshot's id, and its label: one line of JSON that its pool keeps, and that is all the node
 * knows of it. docs/architecture.md has the format. */
#ifndef NODE_SNAPSHOT_H
#define NODE_SNAPSHOT_H

#include "node/record.h"
#include "plugin/instance.h"

#include <orlop/volume.h>

#define SNAPSHOT_FORMAT 1
/* The note that marks a snapshot as cut for a clone. Nobody is shown such a one. */
#define NOTE_CLONE "orlop.io/clone"
/* The note that names the secret which it was asked to be cut with. */
#define NOTE_SECRET "orlop.io/secret"

/* The parts of "POOL/NAME@NODE". */
struct snapshot_id {
    char pool[64];
    struct safe_name name;
};

/* ORLOP_INVALID if it is no such id. ORLOP_FORBIDDEN if it names another node than `node_name`,
 * unless that is NULL. */
orlop_status snapshot_id_parse(const char *text, const char *node_name, struct snapshot_id *id,
                               struct error *error);
/* Allocated. */
char *snapshot_id_format(const char *pool, const char *name, const char *node_name);
/* The NODE in the ids of a pool's snapshots. For a shared pool it is "*", and the pool's site if it
 * has one. `pool` may be NULL. */
struct snapshot_place {
    char text[254];
};
struct snapshot_place snapshot_place(const struct runtime *runtime, const struct instance *pool);
/* The name of the snapshot that exists only while this volume is being cloned from another. */
struct safe_name snapshot_name_for_clone(const char *volume_id);
/* ORLOP_UNSUPPORTED, with the reason, unless the instance has the slots. */
orlop_status snapshots_require(const struct instance *pool, struct error *error);

/* A new value. ORLOP_NOT_FOUND if the snapshot is unfinished; ORLOP_FINAL if its label is damaged
 * or of a newer format. */
orlop_status snapshot_label_read(const struct orlop_snapshot *snapshot, json_t **label,
                                 struct error *error);
/* On a worker: asks the pool for a finished snapshot, and reads its label. */
orlop_status snapshot_find(struct instance *pool, struct call *call, const char *name, bool measure,
                           struct orlop_snapshot *found, json_t **label);

#endif
