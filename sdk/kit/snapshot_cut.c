/* The snapshot contract: which instant a cut keeps. */
#include "snapshot_contract.h"

/* How often a volume is cut under a running writer. */
#define LIVE_CUTS 3

orlop_status idle_cut_keeps_content(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(attached, trial);
    CAPTURE(detached, trial);
    STEP(obtain_source(&one));
    /* It is in use again before the snapshot is finished. */
    EXPECT(trial, ORLOP_OK, "snapshot_cut", capture_cut_try(&attached, &one, CUT_IDLE));
    STEP(change_data(&one));
    STEP(capture_finish(&attached));

    STEP(specimen_detach(&one));
    STEP(capture_take(&detached, &one));
    STEP(keeps_data_after(&one, "a cut"));
    STEP(change_data(&one));
    STEP(trial_restart(trial));
    STEP(capture_verify(&attached));
    return capture_verify(&detached);
}

orlop_status cut_lies_in_pause(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    AUTO_CLOSE UNUSED int held = claim_device(&one);
    orlop_status status = capture_cut_try(&shot, &one, ORLOP_CUT_STILL);
    ONLY_IF(trial, status != ORLOP_INFEASIBLE, "it refuses to cut a volume that is in use");
    EXPECT(trial, ORLOP_OK, "snapshot_cut", status);
    bool frozen = shot.flags & ORLOP_SNAPSHOT_FROZEN;
    REQUIRE(trial, shot.pauses > 0 || frozen,
            "snapshot_cut neither called pause nor gave ORLOP_SNAPSHOT_FROZEN, so the snapshot "
            "would lack unsynced writes");
    REQUIRE(trial, shot.pauses == 0 || !frozen,
            "snapshot_cut called pause, and gave ORLOP_SNAPSHOT_FROZEN too");
    STEP(keeps_data_after(&one, "a cut"));
    STEP(change_data(&one));
    STEP(capture_finish(&shot));
    return capture_verify(&shot) == ORLOP_OK
               ? ORLOP_OK
               : fail(&trial->error, ORLOP_FINAL,
                      "%s; the volume changed just before pause returned, and just after resume",
                      trial->error.text);
}

/* Two places in a volume: the ends of a device, or two files. */
struct marks {
    int fds[2];
    off_t offsets[2];
};

static void marks_close(struct marks *marks)
{
    cleanup_close(&marks->fds[0]);
    cleanup_close(&marks->fds[1]);
}

static struct marks marks_open(const struct specimen *specimen, uint64_t span, int flags)
{
    return (struct marks){
        {specimen_open(specimen, "first", flags), specimen_open(specimen, "second", flags)},
        {0, specimen_is_device(specimen) ? (off_t)(span - 4 * KIB) : 0}};
}

/* Writes a rising number to the first mark and then to the second, each durably. So at any instant
 * the first is equal to the second, or one ahead. */
struct writer {
    struct marks marks;
    _Atomic uint64_t written;
    atomic_bool stop;
    atomic_int cause;
};

static bool write_next(struct writer *writer)
{
    uint64_t number = writer->written + 1;
    for (size_t i = 0; i < 2; i++) {
        if (pwrite(writer->marks.fds[i], &number, sizeof(number), writer->marks.offsets[i]) < 0) {
            writer->cause = errno;
            return false;
        }
    }
    writer->written = number;
    return true;
}

static void *keep_writing(void *writer)
{
    while (!((struct writer *)writer)->stop && write_next(writer))
        usleep(20);
    return NULL;
}

static orlop_status shows_one_instant(const struct capture *shot, uint64_t least)
{
    struct trial *trial = shot->trial;
    SPECIMEN(copy, trial);
    STEP(capture_restore(shot, &copy, shot->bytes));
    STEP(specimen_attach(&copy));
    CLEANUP(marks_close) struct marks marks = marks_open(&copy, shot->span, O_RDONLY);
    uint64_t numbers[2] = {0};
    for (size_t i = 0; i < 2; i++)
        REQUIRE(trial,
                pread(marks.fds[i], &numbers[i], sizeof(*numbers), marks.offsets[i]) > 0 &&
                    numbers[i] >= least,
                "the snapshot lacks a write that was synced before the cut");
    REQUIRE(trial, (shot->flags & ORLOP_SNAPSHOT_BY_FILE) || numbers[0] - numbers[1] <= 1,
            "the snapshot is of no one instant: it has write %ju in one place and %ju in another; "
            "%s",
            numbers[0], numbers[1],
            specimen_is_device(&copy) ? "if it cannot be, refuse with ORLOP_INFEASIBLE"
                                      : "if it cannot be, give ORLOP_SNAPSHOT_BY_FILE");
    return ORLOP_OK;
}

static orlop_status cut_under_writer(struct specimen *one, struct writer *writer)
{
    struct trial *trial = one->trial;
    CAPTURE(shot, trial);
    pthread_t thread;
    writer->stop = false;
    REQUIRE(trial, write_next(writer), "cannot write to %s: %m", one->volume.source);
    uint64_t least = writer->written;
    REQUIRE(trial, pthread_create(&thread, NULL, keep_writing, writer) == 0,
            "cannot start a thread");
    while (writer->written == least && !writer->cause)
        usleep(100);
    orlop_status status = capture_cut_try(&shot, one, 0);
    writer->stop = true;
    pthread_join(thread, NULL);
    REQUIRE(trial, !writer->cause, "a write failed during the cut: %s", strerror(writer->cause));
    ONLY_IF(trial, status != ORLOP_INFEASIBLE, "it refuses to cut such a volume");
    EXPECT(trial, ORLOP_OK, "snapshot_cut", status);
    REQUIRE(trial, !specimen_is_device(one) || !(shot.flags & ORLOP_SNAPSHOT_BY_FILE),
            "the snapshot of a device has ORLOP_SNAPSHOT_BY_FILE");
    STEP(capture_finish(&shot));
    return shows_one_instant(&shot, least);
}

orlop_status live_cut_is_one_instant(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(obtain_source(&one));
    CLEANUP(marks_close)
    struct marks marks = marks_open(&one, one.result.bytes, O_WRONLY | O_CREAT | O_DSYNC);
    struct writer writer = {.marks = marks};
    for (int round = 0; round < LIVE_CUTS; round++)
        STEP(cut_under_writer(&one, &writer));
    return ORLOP_OK;
}

orlop_status failed_pause_leaves_nothing(struct trial *trial)
{
    SPECIMEN(one, trial);
    CAPTURE(shot, trial);
    STEP(obtain_source(&one));
    shot.pause_status = ORLOP_TRANSIENT;
    orlop_status status = capture_cut_try(&shot, &one, ORLOP_CUT_STILL);
    ONLY_IF(trial, shot.pauses > 0, "it does not call pause");
    REQUIRE(trial, status != ORLOP_OK, "snapshot_cut succeeded though pause had failed");
    REQUIRE(trial, shot.pauses == 1, "snapshot_cut called pause again after it had failed");
    STEP(capture_destroy(&shot));
    STEP(keeps_data_after(&one, "a failed pause"));

    /* The core knows of this failure, so the slot need not pass it on. */
    shot.pause_status = ORLOP_OK;
    shot.resume_status = ORLOP_TRANSIENT;
    capture_cut_try(&shot, &one, ORLOP_CUT_STILL);
    STEP(capture_destroy(&shot));
    STEP(keeps_data_after(&one, "a failed resume"));

    shot.resume_status = ORLOP_OK;
    STEP(capture_take(&shot, &one));
    return capture_verify(&shot);
}
