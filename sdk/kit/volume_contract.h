/* What the files of the volume contract share. */
#ifndef KIT_VOLUME_CONTRACT_H
#define KIT_VOLUME_CONTRACT_H

#include "specimen.h"

#include "support/base/file.h"

/* The size that the clauses ask for. It is no multiple of any unit, so that rounding shows. */
#define SMALL (5 * MIB + 1)

/* ---- Steps, in volume_steps.c ---- */

/* Skips the clause for a plugin that cannot create. */
orlop_status needs_create(struct trial *trial);
orlop_status device_has_its_size(struct specimen *specimen);
/* The same, but not for a folder, nor for a device that shows its size only after `grow`. */
orlop_status shows_its_size(struct specimen *specimen);
/* Attaches it, and writes the data that still_has_data() looks for. */
orlop_status give_data(struct specimen *specimen);
orlop_status obtain_with_data(struct specimen *specimen);
orlop_status still_has_data(struct specimen *specimen);
orlop_status is_listed(struct specimen *specimen, unsigned times);
/* Holds a device as a mount would, until the descriptor is closed. -1 for a folder. */
int claim_device(const struct specimen *specimen);
orlop_status grow_to(struct specimen *specimen, uint64_t bytes);

/* ---- Clauses, in volume_size.c ---- */

orlop_status expand_keeps_data(struct trial *trial);
orlop_status grow_follows_expand(struct trial *trial);
orlop_status usage_adds_up(struct trial *trial);
orlop_status size_is_enforced(struct trial *trial);
orlop_status excess_changes_nothing(struct trial *trial);

/* ---- Clauses, in volume_recovery.c ---- */

orlop_status can_be_recovered(struct trial *trial);
orlop_status remembers_use(struct trial *trial);
orlop_status keeps_new_labels(struct trial *trial);
orlop_status tells_health(struct trial *trial);
orlop_status handles_are_checked(struct trial *trial);
orlop_status modify_refuses_strangers(struct trial *trial);

/* ---- Clauses, in volume_sharing.c ---- */

orlop_status reach_is_consistent(struct trial *trial);
orlop_status moves_with_its_data(struct trial *trial);
orlop_status serves_its_modes(struct trial *trial);
orlop_status publish_is_exclusive(struct trial *trial);
orlop_status withdrawal_repeats(struct trial *trial);
orlop_status fence_stops_writes(struct trial *trial);

#endif
