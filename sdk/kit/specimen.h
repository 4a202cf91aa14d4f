/* A volume that lives for one clause. The functions that end in _try return what the plugin said;
 * the others fail the clause unless that was ORLOP_OK. */
#ifndef KIT_SPECIMEN_H
#define KIT_SPECIMEN_H

#include "subject.h"

struct specimen {
    struct trial *trial;
    char name[SPECIMEN_NAME_BYTES];
    const char *label;
    /* The snapshot that it is restored from, or NULL to have it created. */
    const char *origin;
    /* Decides the data that is written and looked for. */
    uint64_t seed;
    /* ORLOP_ACCESS_*, for `publish`. */
    uint32_t access;
    struct orlop_volume_result result;
    /* As the core would have recorded it. */
    struct orlop_volume volume;
    /* Where the clause or the plugin's `stage` has it mounted, or NULL. */
    const char *mount_path;
};

/* Unmounted, detached and destroyed as it leaves its scope. */
#define SPECIMEN(variable, trial_)                                                                 \
    CLEANUP(specimen_discard) struct specimen variable = specimen_named(trial_, #variable)
struct specimen specimen_named(struct trial *trial, const char *name);
void specimen_discard(struct specimen *specimen);

/* Sets `volume` from `result`. */
void specimen_record(struct specimen *specimen);

orlop_status specimen_create_try(struct specimen *specimen, uint64_t bytes);
orlop_status specimen_adopt_try(struct trial *trial, const char *handle,
                                struct orlop_volume_result *result);
/* For the trial's node. ORLOP_OK if the plugin has no such slot. */
orlop_status specimen_publish_try(struct specimen *specimen);
/* The first publishes beforehand, and the second unpublishes afterwards. */
orlop_status specimen_attach_try(struct specimen *specimen);
orlop_status specimen_detach_try(struct specimen *specimen);
orlop_status specimen_expand_try(struct specimen *specimen, uint64_t bytes);

/* Creates it, or adopts the existing storage if the plugin cannot create. */
orlop_status specimen_obtain(struct specimen *specimen, uint64_t bytes);
orlop_status specimen_attach(struct specimen *specimen);
orlop_status specimen_detach(struct specimen *specimen);
orlop_status specimen_destroy(struct specimen *specimen);

bool specimen_is_device(const struct specimen *specimen);
/* Where its files are, unless it is a raw device. */
const char *specimen_folder(const struct specimen *specimen);
/* Opens one of its files, or the raw device whatever `file` is. */
int specimen_open(const struct specimen *specimen, const char *file, int flags);
/* Data that differs from trial to trial, at both ends of a raw device or else in a file. `span` is
 * the size that the volume had when it was written. */
orlop_status specimen_write(struct specimen *specimen, uint64_t span);
orlop_status specimen_verify(struct specimen *specimen, uint64_t span);
orlop_status specimen_verify_blank(struct specimen *specimen, uint64_t span);
/* Overwrites that data with so many bytes, from the start. False with errno set. */
bool specimen_fill(struct specimen *specimen, uint64_t bytes);

#endif
