/* The snapshot contract: volumes that get a snapshot's content, by `restore` or by `revert`. */
#include "snapshot_contract.h"

static orlop_status grow_if_able(struct specimen *specimen)
{
    return HAS_SLOT(specimen->trial, volume, expand)
               ? grow_to(specimen, specimen->volume.bytes + SMALL)
               : ORLOP_OK;
}

orlop_status copies_are_independent(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(copy, trial);
    SPECIMEN(sibling, trial);
    CAPTURE(shot, trial);
    CAPTURE(of_copy, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(capture_copy(&shot, &copy));
    STEP(capture_copy(&shot, &sibling));
    STEP(change_data(&copy));
    STEP(keeps_data_after(&one, "a write to its copy"));
    STEP(capture_shows_in(&shot, &sibling, "after a write to one copy, another"));
    STEP(capture_take(&of_copy, &copy));
    STEP(change_data(&one));
    STEP(grow_if_able(&one));
    STEP(grow_if_able(&copy));
    STEP(keeps_data_after(&copy, "a write to its source"));
    STEP(capture_shows_in(&shot, &sibling, "after a write to the source, a copy"));
    STEP(capture_is_listed(&shot, 1, shot.label));
    STEP(capture_verify(&shot));
    return capture_verify(&of_copy);
}

static orlop_status adopt_agrees(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    struct orlop_volume_result adopted;
    STEP(is_listed(specimen, 1));
    if (!HAS_SLOT(trial, volume, adopt))
        return ORLOP_OK;
    EXPECT(trial, ORLOP_OK, "adopt", specimen_adopt_try(trial, specimen->volume.handle, &adopted));
    REQUIRE(trial, !(adopted.flags & ORLOP_VOLUME_MAY_FORMAT),
            "adopt offers a snapshot's data for formatting");
    REQUIRE(trial, adopted.bytes == specimen->volume.bytes,
            "adopt gives %ju bytes for a volume of %ju", adopted.bytes, specimen->volume.bytes);
    REQUIRE(trial,
            text_equal(adopted.label, specimen->label) ||
                (!adopted.label && !HAS_SLOT(trial, volume, relabel)),
            "adopt gives another label than the volume's own");
    for (const struct orlop_pair *pair = specimen->volume.attributes; pair && pair->key; pair++)
        REQUIRE(trial, text_equal(orlop_pair_get(adopted.attributes, pair->key), pair->value),
                "adopt gives another attribute \"%s\" than the volume had", pair->key);
    return ORLOP_OK;
}

/* The added part of a device is new storage. */
static orlop_status end_is_blank(struct specimen *copy)
{
    char end[4 * KIB];
    AUTO_CLOSE int fd = specimen_open(copy, NULL, O_RDONLY);
    REQUIRE(copy->trial,
            pread(fd, end, sizeof(end), (off_t)(copy->volume.bytes - sizeof(end))) == sizeof(end),
            "cannot read the end of %s: %m", copy->volume.source);
    REQUIRE(copy->trial, bytes_are_zero(end, sizeof(end)),
            "a restored volume shows earlier data beyond the snapshot's size");
    return ORLOP_OK;
}

orlop_status restore_may_be_larger(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(copy, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    copy.label = "a copy";
    copy.origin = shot.name;
    orlop_status status = specimen_create_try(&copy, UINT64_MAX);
    REQUIRE(trial, status == ORLOP_NO_SPACE || status == ORLOP_INFEASIBLE,
            "restore did not refuse %ju bytes as ORLOP_NO_SPACE or ORLOP_INFEASIBLE (%s)",
            UINT64_MAX, text_or(trial->call.error.text, "it succeeded"));
    STEP(is_listed(&copy, 0));

    /* The second finds the storage that the first has written to. */
    for (int round = 0; round < 2; round++) {
        STEP(capture_restore(&shot, &copy, shot.bytes + SMALL));
        REQUIRE(trial, !(copy.result.flags & ~one.result.flags & ORLOP_VOLUME_UNENFORCED),
                "the size of a restored volume is not enforced, though that of its source is");
        STEP(trial_restart(trial));
        STEP(adopt_agrees(&copy));
        STEP(capture_shows_in(&shot, &copy, "a larger restored volume"));
        if (specimen_is_device(&copy))
            STEP(end_is_blank(&copy));
        STEP(change_data(&copy));
        STEP(specimen_destroy(&copy));
    }
    return ORLOP_OK;
}

orlop_status restore_repeats(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(copy, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(capture_copy(&shot, &copy));
    STEP(change_data(&copy));
    const struct orlop_volume_result first = copy.result;
    for (int round = 0; round < 2; round++) {
        STEP(specimen_detach(&copy));
        STEP(trial_restart(trial));
        if (capture_restore(&shot, &copy, shot.bytes) != ORLOP_OK)
            return fail(&trial->error, ORLOP_FINAL, "%s, %s",
                        round ? "repeated after its snapshot had gone" : "when repeated",
                        trial->error.text);
        REQUIRE(trial,
                text_equal(copy.result.handle, first.handle) && copy.result.bytes == first.bytes &&
                    copy.result.flags == first.flags,
                "a repeated restore described another volume");
        STEP(keeps_data_after(&copy, "a repeated restore"));
        STEP(capture_destroy(&shot));
    }
    return is_listed(&copy, 1);
}

/* What a member of the team works on. */
struct share {
    struct specimen copy;
    const struct capture *shot;
};

static orlop_status restore_own(struct trial *trial)
{
    return capture_copy(CONTAINER_OF(trial->specimen, struct share, copy)->shot, trial->specimen);
}

static orlop_status change_own(struct trial *trial)
{
    return change_data(trial->specimen);
}

static orlop_status verify_own(struct trial *trial)
{
    return keeps_data_after(trial->specimen, "writes to other copies");
}

orlop_status restores_in_parallel(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    CLEANUP(team_clear) struct team team;
    team_init(&team, trial);
    struct share shares[TRIAL_THREADS];
    for (unsigned i = 0; i < TRIAL_THREADS; i++) {
        shares[i] = (struct share){specimen_named(&team.members[i], "copy"), &shot};
        team.members[i].specimen = &shares[i].copy;
    }
    orlop_status status = team_run(&team, restore_own);
    if (status == ORLOP_OK)
        status = team_run(&team, change_own);
    if (status == ORLOP_OK)
        status = team_run(&team, verify_own);
    for (unsigned i = 0; i < TRIAL_THREADS; i++)
        specimen_discard(&shares[i].copy);
    return status;
}

static orlop_status revert_to(struct specimen *specimen, const struct capture *shot)
{
    struct trial *trial = specimen->trial;
    STEP(specimen_detach(specimen));
    EXPECT(trial, ORLOP_OK, "revert", CALL(trial, volume, revert, &specimen->volume, shot->name));
    STEP(trial_restart(trial));
    STEP(adopt_agrees(specimen));
    return capture_shows_in(shot, specimen, "a reverted volume");
}

/* Whether a folder has the file that only the later snapshot should. */
static bool has_later_file(const struct specimen *specimen, int flags)
{
    AUTO_CLOSE int fd = specimen_is_device(specimen) ? -1 : specimen_open(specimen, "later", flags);
    return fd >= 0;
}

orlop_status revert_keeps_the_rest(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, revert), "it has no revert");
    SPECIMEN(one, trial);
    CAPTURE(earlier, trial);
    CAPTURE(later, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&earlier, &one));
    STEP(change_data(&one));
    bool made = has_later_file(&one, O_WRONLY | O_CREAT);
    STEP(grow_if_able(&one));
    STEP(capture_take(&later, &one));
    if (HAS_SLOT(trial, volume, relabel)) {
        one.label = "a label from after the cuts";
        EXPECT(trial, ORLOP_OK, "relabel", CALL(trial, volume, relabel, &one.volume, one.label));
    }

    STEP(revert_to(&one, &earlier));
    REQUIRE(trial, !has_later_file(&one, O_RDONLY),
            "a reverted volume still has a file that was made after the cut");
    STEP(change_data(&one));
    STEP(capture_is_listed(&earlier, 1, earlier.label));
    STEP(capture_is_listed(&later, 1, later.label));
    STEP(capture_verify(&earlier));
    STEP(revert_to(&one, &later));
    REQUIRE(trial, has_later_file(&one, O_RDONLY) == made, "a reverted volume lacks a file");
    STEP(capture_destroy(&earlier));
    STEP(capture_destroy(&later));
    return keeps_data_after(&one, "the removal of the snapshot that it was reverted to");
}

orlop_status revert_waits_for_holder(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, revert), "it has no revert");
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    ONLY_IF(trial, specimen_is_device(&one) && HAS_SLOT(trial, volume, detach),
            "it detaches no device");
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(change_data(&one));
    AUTO_CLOSE int held = claim_device(&one);
    REQUIRE(trial, held >= 0, "cannot claim %s: %m", one.volume.source);
    /* The core takes it for detached, and somebody else has it. */
    struct orlop_volume recorded = one.volume;
    recorded.source = NULL;
    EXPECT(trial, ORLOP_IN_USE, "revert of a claimed device",
           CALL(trial, volume, revert, &recorded, shot.name));
    close(TAKE_FD(held));
    STEP(specimen_detach(&one));
    return keeps_data_after(&one, "a refused revert");
}
