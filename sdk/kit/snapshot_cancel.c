/* The snapshot contract: the long calls, cancelled at later and later points. */
#include "snapshot_contract.h"

/* A slot that asks more often than this is left to finish. */
#define MOST_QUESTIONS 1024

/* A host whose `cancelled` turns true after so many questions. */
struct fuse {
    struct orlop_host host;
    const struct orlop_host *real;
    struct trial *trial;
    atomic_int left;
};

static int32_t is_burnt(const struct orlop_call *call)
{
    struct fuse *fuse = CONTAINER_OF(call->host, struct fuse, host);
    return fuse->left-- <= 0 || fuse->real->cancelled(call);
}

static void fuse_light(struct fuse *fuse, struct trial *trial, int questions)
{
    const struct orlop_host *real = trial->call.public.host;
    *fuse = (struct fuse){*real, real, trial, questions};
    fuse->host.cancelled = is_burnt;
    trial->call.public.host = &fuse->host;
}

/* Gives the real host back. Fails the clause if the call failed without having been cancelled. */
static orlop_status fuse_remove(struct fuse *fuse, const char *slot, orlop_status status)
{
    fuse->trial->call.public.host = fuse->real;
    return fuse->left < 0 ? ORLOP_OK : trial_expect(fuse->trial, ORLOP_OK, slot, status);
}

/* Each of these makes one attempt, and says whether it ran to its end. */
typedef orlop_status attempt_fn(struct specimen *one, struct capture *shot, int questions,
                                bool *ended);

static orlop_status cancel_cut(struct specimen *one, UNUSED struct capture *earlier, int questions,
                               bool *ended)
{
    CAPTURE(cancelled, one->trial);
    struct fuse fuse;
    fuse_light(&fuse, one->trial, questions);
    orlop_status status = capture_cut_try(&cancelled, one, CUT_IDLE);
    STEP(fuse_remove(&fuse, "snapshot_cut", status));
    *ended = status == ORLOP_OK;
    if (*ended) {
        STEP(capture_finish(&cancelled));
        STEP(capture_verify(&cancelled));
    }
    STEP(capture_destroy(&cancelled));
    return still_has_data(one);
}

static orlop_status cancel_restore(struct specimen *one, struct capture *shot, int questions,
                                   bool *ended)
{
    SPECIMEN(copy, one->trial);
    copy.origin = shot->name;
    struct fuse fuse;
    fuse_light(&fuse, one->trial, questions);
    orlop_status status = specimen_create_try(&copy, shot->bytes);
    STEP(fuse_remove(&fuse, "restore", status));
    *ended = status == ORLOP_OK;
    if (status != ORLOP_OK && status != ORLOP_UNCERTAIN)
        STEP(is_listed(&copy, 0));
    STEP(trial_restart(one->trial));
    STEP(capture_copy(shot, &copy));
    return specimen_destroy(&copy);
}

static orlop_status cancel_revert(struct specimen *one, struct capture *shot, int questions,
                                  bool *ended)
{
    struct trial *trial = one->trial;
    STEP(change_data(one));
    STEP(specimen_detach(one));
    struct fuse fuse;
    fuse_light(&fuse, trial, questions);
    orlop_status status = CALL(trial, volume, revert, &one->volume, shot->name);
    STEP(fuse_remove(&fuse, "revert", status));
    *ended = status == ORLOP_OK;
    STEP(trial_restart(trial));
    orlop_status kept = *ended ? ORLOP_FINAL : keeps_data_after(one, "a revert that failed");
    if (kept == ORLOP_OK || (!*ended && status != ORLOP_UNCERTAIN))
        return kept;
    return capture_shows_in(shot, one, "a reverted volume");
}

static orlop_status cancel_ever_later(struct specimen *one, struct capture *shot, const char *slot,
                                      attempt_fn *attempt)
{
    struct error *error = &one->trial->error;
    bool ended = false;
    for (int questions = 0; !ended && questions <= MOST_QUESTIONS; questions += 1 + questions / 2) {
        if (attempt(one, shot, questions, &ended) != ORLOP_OK)
            return fail(error, ORLOP_FINAL, "with %s cancelled at its question number %d: %s", slot,
                        questions + 1, error->text);
    }
    return ORLOP_OK;
}

orlop_status cancelling_leaves_no_part(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(cancel_ever_later(&one, &shot, "snapshot_cut", cancel_cut));
    STEP(cancel_ever_later(&one, &shot, "restore", cancel_restore));
    return HAS_SLOT(trial, volume, revert) ? cancel_ever_later(&one, &shot, "revert", cancel_revert)
                                           : ORLOP_OK;
}
