/* The lvm program. It gets no input, so it cannot wait for an answer. */
#ifndef LVM_TOOLS_H
#define LVM_TOOLS_H

#include "support/base/json.h"
#include "support/block/tool.h"

/* Starts a command such as "lvcreate". */
void lvm_begin(struct command *command, const char *verb);
/* Runs one that changes something. Any failure is ORLOP_UNCERTAIN, as it may have got partway. */
orlop_status lvm_change(struct orlop_call *call, const struct command *command);
/* The same, for a verb and its words. */
orlop_status lvm_do(struct orlop_call *call, const char *const *words);
/* Runs dmsetup with its words, and does not wait for udev. `output` may be NULL. Any failure is
 * ORLOP_UNCERTAIN. */
orlop_status lvm_dmsetup(struct orlop_call *call, const char *const *words, const char **output);
/* Has the kernel drop a device, with no look at its group. */
orlop_status lvm_remove_mapping(struct orlop_call *call, const char *device);

/* Runs "lvs", "vgs" or "pvs" with its words, and gives a new array of objects that hold text. Sizes
 * are bytes, and flags 0 or 1. Any failure is ORLOP_TRANSIENT. */
orlop_status lvm_report(struct orlop_call *call, const char *const *words, json_t **rows);
/* The row of the logical volume with this name, or NULL. */
json_t *row_named(json_t *rows, const char *name);
/* These give "" and 0 for a field that is absent. A percentage loses its fraction. */
const char *row_text(json_t *row, const char *field);
uint64_t row_number(json_t *row, const char *field);

#endif
