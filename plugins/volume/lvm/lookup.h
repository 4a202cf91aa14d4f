/* Finding a volume, and clearing away what an interrupted call left beside it.
 *
 * The temporaries of the volume NAME are named by the suffixes below. No volume's name has a plus
 * sign, so no release takes one for a volume. */
#ifndef LVM_LOOKUP_H
#define LVM_LOOKUP_H

#include "group.h"

#include <orlop/volume.h>

/* The classic snapshot that a thick volume is being copied from. */
#define SUFFIX_CUT "+cut"
/* What a restore or revert is filling. It counts for nothing until it is renamed to NAME. */
#define SUFFIX_NEW "+new"
/* The volume, which a revert has set aside. It is still the volume as long as there is no NAME. */
#define SUFFIX_OLD "+old"

enum leftovers {
    /* Nothing is changed, so the result may be NAME+old. */
    LEFTOVERS_STAY,
    /* One that cannot be removed is logged, and does not keep the volume from use. */
    LEFTOVERS_GO,
    LEFTOVERS_MUST_GO,
};

/* As group_find(). Leftovers go even if there is no such volume. */
orlop_status lookup_name(struct group *group, struct orlop_call *call, const char *name,
                         enum leftovers leftovers, struct logical *logical);
/* The same for a recorded volume; ORLOP_FINAL if its name is somebody else's now. */
orlop_status lookup_volume(struct group *group, struct orlop_call *call,
                           const struct orlop_volume *volume, enum leftovers leftovers,
                           struct logical *logical);
/* Removes the leftovers after a failure, and keeps its message. Returns `status`, or
 * ORLOP_UNCERTAIN if something is left. */
orlop_status lookup_clear_up(struct group *group, struct orlop_call *call, const char *name,
                             orlop_status status);
/* The temporary of a volume, as group_find(). */
orlop_status lookup_temporary(const struct group *group, struct orlop_call *call, const char *name,
                              const char *suffix, struct logical *logical);
/* Removes the volume's classic snapshot, in whatever state it was left. If `snapshot` is not NULL,
 * only one that serves the cut of that snapshot. */
orlop_status lookup_drop_classic(struct group *group, struct orlop_call *call, const char *name,
                                 const char *snapshot);

/* The volume's name within that of its temporary. NULL if memory ran out. */
const char *lookup_handle(struct orlop_call *call, const char *name);
/* Whether the logical volume of this name is a volume, given the rows of all of ours. */
bool lookup_is_volume(json_t *rows, const char *name);

#endif
