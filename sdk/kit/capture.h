/* A snapshot that lives for one clause. The functions that end in _try return what the plugin said;
 * the others fail the clause unless that was ORLOP_OK. */
#ifndef KIT_CAPTURE_H
#define KIT_CAPTURE_H

#include "specimen.h"

#define CUT_IDLE (ORLOP_CUT_STILL | ORLOP_CUT_IDLE)

struct capture {
    struct trial *trial;
    char name[SPECIMEN_NAME_BYTES];
    const char *label;
    /* What the cut's `pause` and `resume` are to return. */
    orlop_status pause_status;
    orlop_status resume_status;

    /* Of the last cut. */
    bool begun;
    unsigned pauses;
    uint32_t flags;
    uint64_t bytes;
    /* The data that it should hold, as specimen_verify() takes it. */
    uint64_t seed;
    uint64_t span;
};

/* Destroyed as it leaves its scope. */
#define CAPTURE(variable, trial_)                                                                  \
    CLEANUP(capture_discard) struct capture variable = capture_named(trial_, #variable)
struct capture capture_named(struct trial *trial, const char *name);
void capture_discard(struct capture *capture);

/* `flags` are ORLOP_CUT_*. With ORLOP_CUT_STILL alone, the source's data changes once more just
 * before the writers are held, and again as soon as they are let go. */
orlop_status capture_cut_try(struct capture *capture, struct specimen *source, uint32_t flags);
orlop_status capture_find_try(struct capture *capture, bool measure, struct orlop_snapshot *result);

orlop_status capture_finish(struct capture *capture);
/* Cuts an idle volume, and finishes the snapshot. */
orlop_status capture_take(struct capture *capture, struct specimen *source);
/* Destroys it, and sees that it is gone. */
orlop_status capture_destroy(struct capture *capture);
/* `snapshot_list` must show it so many times, with this label. */
orlop_status capture_is_listed(struct capture *capture, unsigned times, const char *label);

/* Attaches the volume, and gives it data that nothing else has had. */
orlop_status change_data(struct specimen *specimen);
/* Attaches the volume, which must have the snapshot's data. `what` names it in the failure. */
orlop_status capture_shows_in(const struct capture *capture, struct specimen *specimen,
                              const char *what);
/* Makes `copy` from the snapshot, and leaves it detached. */
orlop_status capture_restore(const struct capture *capture, struct specimen *copy, uint64_t bytes);
/* Makes `copy` at the snapshot's size, attaches it and checks its data. */
orlop_status capture_copy(const struct capture *capture, struct specimen *copy);
/* The same with a volume of its own, which it destroys. */
orlop_status capture_verify(const struct capture *capture);

#endif
