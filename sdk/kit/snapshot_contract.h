/* What the files of the snapshot contract share. */
#ifndef KIT_SNAPSHOT_CONTRACT_H
#define KIT_SNAPSHOT_CONTRACT_H

#include "capture.h"
#include "volume_contract.h"

/* ---- Steps, in snapshot_contract.c ---- */

/* Makes an attached volume with data, or skips the clause for a plugin without the slots. */
orlop_status obtain_source(struct specimen *source);
/* As still_has_data(). `what` completes "the data is lost after". */
orlop_status keeps_data_after(struct specimen *specimen, const char *what);

/* ---- Clauses, in snapshot_cut.c ---- */

orlop_status idle_cut_keeps_content(struct trial *trial);
orlop_status cut_lies_in_pause(struct trial *trial);
orlop_status live_cut_is_one_instant(struct trial *trial);
orlop_status failed_pause_leaves_nothing(struct trial *trial);

/* ---- Clauses, in snapshot_restore.c ---- */

orlop_status copies_are_independent(struct trial *trial);
orlop_status restore_may_be_larger(struct trial *trial);
orlop_status restore_repeats(struct trial *trial);
orlop_status restores_in_parallel(struct trial *trial);
orlop_status revert_keeps_the_rest(struct trial *trial);
orlop_status revert_waits_for_holder(struct trial *trial);

/* ---- Clauses, in snapshot_cancel.c ---- */

orlop_status cancelling_leaves_no_part(struct trial *trial);

#endif
