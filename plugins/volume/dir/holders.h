/* A folder has no exclusive open, so its mounts are looked for in every mount namespace. */
#ifndef DIR_HOLDERS_H
#define DIR_HOLDERS_H

#include "support/block/pool_entry.h"

/* ORLOP_IN_USE if the volume's folder, or a part of it, is mounted anywhere that a process can
 * see, or if something is mounted within it. */
orlop_status holders_check(struct orlop_call *call, const struct pool_entry *entry);

#endif
