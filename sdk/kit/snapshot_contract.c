/* The snapshot contract: the list of its clauses, and those about a snapshot's life. */
#include "snapshot_contract.h"

#define LONGEST_LABEL 4096

orlop_status obtain_source(struct specimen *source)
{
    ONLY_IF(source->trial, HAS_SLOT(source->trial, volume, snapshot_cut), "it has no snapshots");
    STEP(needs_create(source->trial));
    return obtain_with_data(source);
}

orlop_status keeps_data_after(struct specimen *specimen, const char *what)
{
    struct error *error = &specimen->trial->error;
    return still_has_data(specimen) == ORLOP_OK
               ? ORLOP_OK
               : fail(error, ORLOP_FINAL, "a volume's own data is lost after %s (%s)", what,
                      error->text);
}

/* `label` is NULL for an unfinished snapshot, whose size need not be known yet. */
static orlop_status is_described(struct capture *capture, const char *label)
{
    struct trial *trial = capture->trial;
    for (int measure = 0; measure < 2; measure++) {
        struct orlop_snapshot found;
        EXPECT(trial, ORLOP_OK, "snapshot_find", capture_find_try(capture, measure, &found));
        REQUIRE(trial, text_equal(found.name, capture->name), "snapshot_find gives another name");
        REQUIRE(
            trial, label || !found.label,
            "an unfinished snapshot has a label, so one that a crash left would pass for whole");
        REQUIRE(trial, text_equal(found.label, label),
                "snapshot_find gives another label than was set");
        REQUIRE(trial, !label || found.bytes == capture->bytes,
                "snapshot_find gives %ju bytes, but the volume had %ju", found.bytes,
                capture->bytes);
    }
    return capture_is_listed(capture, 1, label);
}

static orlop_status label_comes_last(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    char label[LONGEST_LABEL + 1] = "{\"of\": \"caf\xc3\xa9 \\ 100% $a,b\"} ";
    memset(label + strlen(label), 'x', LONGEST_LABEL - strlen(label));
    shot.label = label;
    STEP(obtain_source(&one));
    /* The second cut must not find the label of the first. */
    for (int round = 0; round < 2; round++) {
        EXPECT(trial, ORLOP_OK, "snapshot_cut", capture_cut_try(&shot, &one, CUT_IDLE));
        STEP(is_described(&shot, NULL));
        for (int again = 0; again < 2; again++) {
            STEP(capture_finish(&shot));
            STEP(trial_restart(trial));
            STEP(is_described(&shot, label));
        }
        STEP(capture_verify(&shot));
        STEP(capture_destroy(&shot));
        STEP(change_data(&one));
    }
    return ORLOP_OK;
}

static orlop_status unfinished_is_found(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    EXPECT(trial, ORLOP_OK, "snapshot_cut", capture_cut_try(&shot, &one, CUT_IDLE));
    STEP(trial_restart(trial));
    STEP(is_described(&shot, NULL));
    STEP(capture_destroy(&shot));
    return keeps_data_after(&one, "snapshot_destroy");
}

struct sighting {
    struct orlop_volume_list list;
    const char *name;
    bool seen;
};

static orlop_status look_for(struct orlop_volume_list *list,
                             const struct orlop_volume_result *entry)
{
    struct sighting *sighting = CONTAINER_OF(list, struct sighting, list);
    sighting->seen |= entry->handle && strstr(entry->handle, sighting->name);
    return ORLOP_OK;
}

static orlop_status is_no_volume(struct trial *trial, const char *name, const char *what)
{
    struct sighting sighting = {{.size = sizeof(sighting.list), .add = look_for}, name};
    struct orlop_volume_result adopted;
    if (HAS_SLOT(trial, volume, list))
        EXPECT(trial, ORLOP_OK, "list", CALL(trial, volume, list, &sighting.list));
    REQUIRE(trial, !sighting.seen, "list shows %s", what);
    REQUIRE(trial,
            !HAS_SLOT(trial, volume, adopt) ||
                specimen_adopt_try(trial, name, &adopted) != ORLOP_OK,
            "adopt finds %s", what);
    return ORLOP_OK;
}

static orlop_status names_are_apart(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(twin, trial);
    CAPTURE(shot, trial);
    memcpy(twin.name, shot.name, sizeof(twin.name));
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(is_no_volume(trial, shot.name, "a snapshot as a volume"));

    STEP(specimen_obtain(&twin, SMALL));
    STEP(specimen_attach(&twin));
    STEP(specimen_verify_blank(&twin, twin.volume.bytes));
    STEP(change_data(&twin));
    STEP(capture_is_listed(&shot, 1, shot.label));
    STEP(capture_verify(&shot));
    STEP(capture_destroy(&shot));
    STEP(keeps_data_after(&twin, "the removal of a snapshot that had its name"));

    STEP(capture_take(&shot, &twin));
    STEP(specimen_destroy(&twin));
    return capture_verify(&shot);
}

static orlop_status refuse_entry(UNUSED struct orlop_snapshot_list *list,
                                 UNUSED const struct orlop_snapshot *entry)
{
    return ORLOP_CANCELLED;
}

static orlop_status listing_can_fail(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    struct orlop_snapshot_list list = {.size = sizeof(list), .add = refuse_entry};
    /* Not by CALL, which wants a message with each failure. */
    struct instance *instance = trial->volume->instance;
    orlop_status status = trial->volume->plugin->volume.snapshot_list(
        instance->data, trial_enter(trial, trial->volume, "volume.snapshot_list"), &list);
    trial_leave(trial, trial->volume, "volume.snapshot_list", ORLOP_OK);
    return trial_expect(trial, ORLOP_CANCELLED, "snapshot_list, after add had failed,", status);
}

/* `order` has 'v' for the source, 's' for the snapshot and 'c' for the copy. */
static orlop_status destroy_in_order(struct trial *trial, const char *order)
{
    SPECIMEN(one, trial);
    SPECIMEN(copy, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(capture_take(&shot, &one));
    STEP(capture_copy(&shot, &copy));
    for (const char *next = order; *next; next++) {
        STEP(*next == 's' ? capture_destroy(&shot) : specimen_destroy(*next == 'v' ? &one : &copy));
        if (strchr(next + 1, 'v'))
            STEP(still_has_data(&one));
        if (strchr(next + 1, 'c'))
            STEP(capture_shows_in(&shot, &copy, "the copy"));
        if (strchr(next + 1, 's'))
            STEP(capture_verify(&shot));
    }
    STEP(is_listed(&one, 0));
    return is_listed(&copy, 0);
}

static const char *part_name(char letter)
{
    return letter == 'v' ? "source" : letter == 's' ? "snapshot" : "copy";
}

static orlop_status any_order_will_do(struct trial *trial)
{
    static const char *const orders[] = {"csv", "cvs", "scv", "svc", "vcs", "vsc"};
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        const char *order = orders[i];
        orlop_status status = destroy_in_order(trial, order);
        if (status == ORLOP_FINAL)
            error_set(&trial->error, "destroying the %s, the %s and then the %s: %s",
                      part_name(order[0]), part_name(order[1]), part_name(order[2]),
                      trial->error.text);
        STEP(status);
    }
    return ORLOP_OK;
}

static orlop_status is_missing(struct capture *shot, struct specimen *one)
{
    struct trial *trial = shot->trial;
    SPECIMEN(copy, trial);
    copy.origin = shot->name;
    EXPECT(trial, ORLOP_NOT_FOUND, "restore from a missing snapshot",
           specimen_create_try(&copy, one->volume.bytes));
    STEP(is_no_volume(trial, copy.name, "a volume that was restored from a missing snapshot"));
    EXPECT(trial, ORLOP_NOT_FOUND, "snapshot_finish of a missing snapshot",
           CALL(trial, volume, snapshot_finish, shot->name, shot->label));
    STEP(specimen_detach(one));
    if (HAS_SLOT(trial, volume, revert))
        EXPECT(trial, ORLOP_NOT_FOUND, "revert to a missing snapshot",
               CALL(trial, volume, revert, &one->volume, shot->name));
    STEP(capture_destroy(shot));
    return keeps_data_after(one, "calls that name a missing snapshot");
}

static orlop_status missing_gives_nothing(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    STEP(is_missing(&shot, &one));
    STEP(capture_take(&shot, &one));
    STEP(capture_destroy(&shot));
    STEP(trial_restart(trial));
    STEP(is_missing(&shot, &one));

    STEP(specimen_destroy(&one));
    REQUIRE(trial, capture_cut_try(&shot, &one, CUT_IDLE) != ORLOP_OK,
            "snapshot_cut of a missing volume succeeded");
    return capture_destroy(&shot);
}

const struct clause snapshot_contract[] = {
    {"it keeps the content that an idle volume had at the cut", idle_cut_keeps_content},
    {"a volume in use is cut between pause and resume", cut_lies_in_pause},
    {"a volume that cannot be held is cut at one instant, or the cut says otherwise",
     live_cut_is_one_instant},
    {"a pause or a resume that fails leaves nothing behind", failed_pause_leaves_nothing},
    {"it has a label only once it is finished, and keeps that", label_comes_last},
    {"one that a crash left unfinished is found and destroyed", unfinished_is_found},
    {"it is no volume, and may have the name of one", names_are_apart},
    {"snapshot_list passes on a failure of add", listing_can_fail},
    {"source, snapshot and copies are independent, and the volumes still grow",
     copies_are_independent},
    {"a restored volume may be larger, and is never offered for formatting", restore_may_be_larger},
    {"a repeated restore gives the same volume, and keeps its data", restore_repeats},
    {"several volumes are restored from it at once", restores_in_parallel},
    {"source, snapshot and copy are destroyed in any order", any_order_will_do},
    {"a missing one is reported, and gives no volume", missing_gives_nothing},
    {"revert brings its content back, and keeps all else", revert_keeps_the_rest},
    {"a claimed device is not reverted", revert_waits_for_holder},
    {"a cancelled cut, restore or revert leaves nothing half done", cancelling_leaves_no_part},
    {NULL},
};
