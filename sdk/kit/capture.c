#include "capture.h"

#include "volume_contract.h"

struct capture capture_named(struct trial *trial, const char *name)
{
    struct capture capture = {.trial = trial, .label = "a snapshot of the contract"};
    memcpy(capture.name, specimen_named(trial, name).name, sizeof(capture.name));
    return capture;
}

static orlop_status destroy_try(struct capture *capture)
{
    struct trial *trial = capture->trial;
    STEP(CALL(trial, volume, snapshot_destroy, capture->name));
    capture->begun = false;
    trace_drop_snapshot(trial->terms->trace, trial->number, capture->name);
    return ORLOP_OK;
}

void capture_discard(struct capture *capture)
{
    const struct instance *instance = capture->trial->volume->instance;
    if (capture->begun && instance && instance->state == INSTANCE_RUNNING)
        destroy_try(capture);
}

static orlop_status write_anew(struct specimen *specimen)
{
    specimen->seed = specimen->seed * 31 + text_hash(specimen->name);
    return specimen_write(specimen, specimen->result.bytes);
}

orlop_status change_data(struct specimen *specimen)
{
    if (!specimen->volume.source)
        STEP(specimen_attach(specimen));
    return write_anew(specimen);
}

/* The kit's side of one cut. It plays the volume's writer. */
struct attempt {
    struct orlop_cut cut;
    struct capture *capture;
    struct specimen *source;
    bool held;
};

static orlop_status write_meanwhile(struct attempt *attempt)
{
    struct trial *trial = attempt->capture->trial;
    if (attempt->cut.flags != ORLOP_CUT_STILL || write_anew(attempt->source) == ORLOP_OK)
        return ORLOP_OK;
    return fail(&trial->call.error, ORLOP_FINAL, "%s", trial->error.text);
}

static orlop_status hold_writers(struct orlop_cut *cut, UNUSED int64_t longest)
{
    struct attempt *attempt = CONTAINER_OF(cut, struct attempt, cut);
    struct capture *capture = attempt->capture;
    capture->pauses++;
    if (capture->pause_status != ORLOP_OK)
        return fail(&capture->trial->call.error, capture->pause_status, "the kit will not pause");
    STEP(write_meanwhile(attempt));
    capture->seed = attempt->source->seed;
    attempt->held = true;
    return ORLOP_OK;
}

static orlop_status release_writers(struct orlop_cut *cut)
{
    struct attempt *attempt = CONTAINER_OF(cut, struct attempt, cut);
    struct capture *capture = attempt->capture;
    if (attempt->held)
        STEP(write_meanwhile(attempt));
    attempt->held = false;
    return capture->resume_status == ORLOP_OK
               ? ORLOP_OK
               : fail(&capture->trial->call.error, capture->resume_status,
                      "the kit let the writers go early");
}

orlop_status capture_cut_try(struct capture *capture, struct specimen *source, uint32_t flags)
{
    struct trial *trial = capture->trial;
    struct attempt attempt = {
        {sizeof(attempt.cut), flags, capture->name, hold_writers, release_writers},
        capture,
        source};
    struct orlop_snapshot result = {.size = sizeof(result)};
    capture->begun = true;
    capture->pauses = 0;
    capture->bytes = source->volume.bytes;
    capture->seed = source->seed;
    capture->span = source->result.bytes;
    trace_add_snapshot(trial->terms->trace, trial->number, capture->name);
    orlop_status status = CALL(trial, volume, snapshot_cut, &source->volume, &attempt.cut, &result);
    capture->flags = result.flags;
    return status;
}

orlop_status capture_find_try(struct capture *capture, bool measure, struct orlop_snapshot *result)
{
    *result = (struct orlop_snapshot){.size = sizeof(*result)};
    return CALL(capture->trial, volume, snapshot_find, capture->name, measure, result);
}

orlop_status capture_finish(struct capture *capture)
{
    struct trial *trial = capture->trial;
    REQUIRE(trial, capture->pauses <= 1, "snapshot_cut called pause %u times", capture->pauses);
    return trial_expect(trial, ORLOP_OK, "snapshot_finish",
                        CALL(trial, volume, snapshot_finish, capture->name, capture->label));
}

orlop_status capture_take(struct capture *capture, struct specimen *source)
{
    EXPECT(capture->trial, ORLOP_OK, "snapshot_cut", capture_cut_try(capture, source, CUT_IDLE));
    REQUIRE(capture->trial, !(capture->flags & ORLOP_SNAPSHOT_BY_FILE),
            "the cut of an idle volume has ORLOP_SNAPSHOT_BY_FILE, though no file could change");
    return capture_finish(capture);
}

orlop_status capture_destroy(struct capture *capture)
{
    struct orlop_snapshot found;
    EXPECT(capture->trial, ORLOP_OK, "snapshot_destroy", destroy_try(capture));
    EXPECT(capture->trial, ORLOP_NOT_FOUND, "snapshot_find of a destroyed snapshot",
           capture_find_try(capture, false, &found));
    return capture_is_listed(capture, 0, NULL);
}

struct search {
    struct orlop_snapshot_list list;
    const struct capture *capture;
    const char *label;
    unsigned found;
    bool as_made;
};

static orlop_status consider(struct orlop_snapshot_list *list, const struct orlop_snapshot *entry)
{
    struct search *search = CONTAINER_OF(list, struct search, list);
    if (text_equal(entry->name, search->capture->name)) {
        search->found++;
        search->as_made = ORLOP_HAS(entry, label) && text_equal(entry->label, search->label) &&
                          (!search->label || entry->bytes == search->capture->bytes);
    }
    return ORLOP_OK;
}

orlop_status capture_is_listed(struct capture *capture, unsigned times, const char *label)
{
    struct trial *trial = capture->trial;
    struct search search = {{.size = sizeof(search.list), .add = consider}, capture, label};
    EXPECT(trial, ORLOP_OK, "snapshot_list", CALL(trial, volume, snapshot_list, &search.list));
    REQUIRE(trial, search.found == times, "snapshot_list shows the snapshot %u times, not %u",
            search.found, times);
    REQUIRE(trial, times == 0 || search.as_made,
            "snapshot_list shows another size or label, or an entry whose `size` is not set");
    return ORLOP_OK;
}

orlop_status capture_shows_in(const struct capture *capture, struct specimen *specimen,
                              const char *what)
{
    struct error *error = &specimen->trial->error;
    STEP(specimen_attach(specimen));
    STEP(shows_its_size(specimen));
    specimen->seed = capture->seed;
    return specimen_verify(specimen, capture->span) == ORLOP_OK
               ? ORLOP_OK
               : fail(error, ORLOP_FINAL, "%s lacks the data that was there at the cut (%s)", what,
                      error->text);
}

orlop_status capture_restore(const struct capture *capture, struct specimen *copy, uint64_t bytes)
{
    copy->origin = capture->name;
    STEP(specimen_obtain(copy, bytes));
    REQUIRE(copy->trial, !(copy->result.flags & ORLOP_VOLUME_MAY_FORMAT),
            "restore gives ORLOP_VOLUME_MAY_FORMAT, which offers the data for formatting");
    return ORLOP_OK;
}

orlop_status capture_copy(const struct capture *capture, struct specimen *copy)
{
    STEP(capture_restore(capture, copy, capture->bytes));
    return capture_shows_in(capture, copy, "a restored volume");
}

orlop_status capture_verify(const struct capture *capture)
{
    SPECIMEN(probe, capture->trial);
    STEP(capture_copy(capture, &probe));
    return specimen_destroy(&probe);
}
