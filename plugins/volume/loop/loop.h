/* What the plugin's slots share. */
#ifndef LOOP_LOOP_H
#define LOOP_LOOP_H

#include "devices.h"
#include "refiller.h"
#include "strays.h"

#define SIZE_UNIT (4 * KIB)

struct loop {
    struct pool pool;
    struct devices devices;
    struct strays strays;
    struct shortfalls shortfalls;
    struct refiller refiller;
    uint64_t overcommit;
    int64_t max_pause;
};

pool_describe_fn loop_describe;
/* Opens the image, and fails if it is cut short or the volume has a stray device (see strays.h). A
 * stray whose data has been copied to the image is released instead. */
orlop_status loop_open_for_use(struct loop *loop, struct orlop_call *call,
                               const struct orlop_volume *volume, struct pool_entry *entry,
                               struct image *image);
/* ORLOP_IN_USE if the image has a device. */
orlop_status loop_require_detached(struct loop *loop, struct orlop_call *call,
                                   const struct image *image);
/* Removes the image, its draft and its record. */
orlop_status loop_remove(struct orlop_call *call, struct pool_entry *entry);

/* snapshots.c */
#define LOOP_SLOT(name) __typeof__(*((struct orlop_volume_ops *)NULL)->name) loop_##name
LOOP_SLOT(snapshot_cut);
LOOP_SLOT(snapshot_finish);
LOOP_SLOT(snapshot_find);
LOOP_SLOT(snapshot_list);
LOOP_SLOT(snapshot_destroy);
LOOP_SLOT(restore);
LOOP_SLOT(revert);
/* For `doctor`: says which way the open pool cuts snapshots. */
void loop_report_snapshots(const struct loop *loop, struct orlop_call *call, int pool_fd);

#endif
