/* The slots, by the file that has them. orlop/volume.h says what each must do. */
#ifndef ARRAY_H
#define ARRAY_H

#include "rest.h"

#include <orlop/volume.h>

/* Declares a function with the signature of a slot. */
#define SLOT(name) __typeof__(*((struct orlop_volume_ops *)0)->name) array_##name

/* disks.c */
SLOT(create);
SLOT(restore);
SLOT(destroy);
SLOT(expand);
SLOT(modify);
SLOT(relabel);
SLOT(adopt);
SLOT(list);
SLOT(capacity);

/* The array's description of the volume. Fails if another disk has taken its name. */
orlop_status disk_get(struct orlop_call *call, const struct orlop_volume *volume, json_t **disk);
/* Steals `body`. */
orlop_status disk_change(struct orlop_call *call, const struct orlop_volume *volume, json_t *body);

/* access.c */
SLOT(publish);
SLOT(unpublish);
SLOT(fence);

/* node.c */
SLOT(attach);
SLOT(detach);
SLOT(grow);
SLOT(health);

/* snapshots.c */
SLOT(snapshot_cut);
SLOT(snapshot_finish);
SLOT(snapshot_find);
SLOT(snapshot_list);
SLOT(snapshot_destroy);
SLOT(revert);

#endif
