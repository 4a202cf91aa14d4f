/* Changes to one logical volume, whether it is a volume, a snapshot or a temporary. */
#ifndef LVM_LOGICAL_H
#define LVM_LOGICAL_H

#include "group.h"

/* Starts the lvcreate of an empty volume; its name, tags and group are to follow. With NULL for
 * `thin_pool` it is thick, and then shows what its extents held before. */
void logical_begin_blank(struct orlop_call *call, struct command *command, const char *thin_pool,
                         uint64_t bytes);
/* Adds the options that tag a volume with the label, which may be NULL. */
void logical_add_label(struct orlop_call *call, const char *label, struct command *command);

orlop_status logical_activate(struct orlop_call *call, const struct logical *logical);
orlop_status logical_deactivate(struct orlop_call *call, const struct logical *logical);
/* ORLOP_IN_USE if it stays open. It may look again, and then updates `logical`. */
orlop_status logical_require_closed(const struct group *group, struct orlop_call *call,
                                    struct logical *logical);
/* ORLOP_IN_USE if it is open, or if another logical volume would go with it. */
orlop_status logical_remove(const struct group *group, struct orlop_call *call,
                            struct logical *logical);
orlop_status logical_relabel(struct orlop_call *call, const struct logical *logical,
                             const char *label);

#endif
