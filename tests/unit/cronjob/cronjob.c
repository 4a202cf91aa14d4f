#include "rig.h"

#define EVERY_MINUTE "{'schedule':'* * * * *'"

#define assert_slots(expected) ck_assert_str_eq(job_slots(), expected)
#define assert_event(part)                                                                         \
    do {                                                                                           \
        const char *events_ = new_events();                                                        \
        ck_assert_contains(events_, part);                                                         \
    } while (0)

static size_t listed_as_active(void)
{
    return json_array_size(json_at(the_cronjob(), "status.active"));
}

START_TEST(a_slot_gets_a_job_as_kubernetes_would_make_it)
{
    rig_begin("{'schedule':'30 9 * * *','timeZone':'Asia/Tokyo'}", "01 00:00:05", 0);
    ck_assert(alarm_time() == time_at("01 00:30:00") && the_figures().next_run == alarm_time());
    clock_runs_to("01 00:29:59");
    assert_slots("");
    clock_runs_to("01 00:30:00");
    json_t *job = json_array_get(the_jobs(), 0);
    json_t *owner = job_cronjob_reference(job);
    ck_assert_str_eq(object_name(job), "c-63115230");
    ck_assert_str_eq(object_annotation(job, ANNOTATION_SLOT), "2090-01-01T09:30:00+09:00");
    ck_assert(object_annotation(job, "a") && json_at(job, "metadata.labels.l"));
    ck_assert_str_eq(json_text_at(owner, "uid"), object_uid(the_cronjob()));
    ck_assert(json_true_at(owner, "blockOwnerDeletion") && listed_as_active() == 1);
    ck_assert_str_eq(json_text_at(the_cronjob(), "status.lastScheduleTime"),
                     "2090-01-01T00:30:00Z");
    ck_assert_str_eq(new_events(), "SuccessfulCreate: Created job c-63115230\n");

    clock_runs_to("01 00:31:00");
    ck_assert(the_figures().success_due < time_at("01 00:31:00"));
    finish_job(0, JOB_COMPLETE);
    ck_assert_str_eq(new_events(),
                     "SawCompletedJob: Saw completed job: c-63115230, condition: Complete\n");
    ck_assert_str_eq(json_text_at(the_cronjob(), "status.lastSuccessfulTime"),
                     "2090-01-01T00:31:00Z");
    ck_assert(listed_as_active() == 0 && the_figures().success_due == time_at("02 00:30:00"));
    rig_end();
}
END_TEST

START_TEST(an_outage_is_reported_and_followed_by_one_run)
{
    static const char *const cases[][4] = {
        {"* * * * *", "09 00:00:30", "09 00:00:00", "TooManyMissedTimes: Missed 100 or more runs"},
        {"0,1 0 * * *", "02 12:00:00", "02 00:01:00", "MissSchedule: Missed 2 runs"},
        {"0-58 0,1 * * *", "20 23:00:00", "20 01:58:00", "TooManyMissedTimes"},
        {"@every 7s", "31 00:00:00", "30 23:59:55", "TooManyMissedTimes"},
        {"*:*:0/20", "31 00:00:19", "31 00:00:00", "TooManyMissedTimes"},
        {"2090-01-01 0,1:*", "31 00:00:00", "01 01:59:00", "TooManyMissedTimes"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *spec = text_format("{'schedule':'%s'}", cases[i][0]);
        rig_begin(spec, cases[i][1], 0);
        assert_slots(cases[i][2]);
        assert_event(cases[i][3]);
        rig_end();
    }
}
END_TEST

START_TEST(a_slot_past_its_deadline_is_reported_once)
{
    rig_begin(EVERY_MINUTE ",'startingDeadlineSeconds':10}", "01 00:01:11", 0);
    ck_assert_str_eq(new_events(), "MissSchedule: Missed the run at 2090-01-01T00:01:00Z: "
                                   "startingDeadlineSeconds has passed\n");
    clock_runs_to("01 00:02:10");
    assert_slots("01 00:02:00");
    ck_assert(!strstr(new_events(), "Miss") && the_figures().missed == 1);
    rig_end();
}
END_TEST

START_TEST(short_intervals_and_a_deadline_of_zero_work)
{
    rig_begin("{'schedule':'@every 10s','startingDeadlineSeconds':0}", "01 00:00:00", 0);
    clock_runs_to("01 00:00:10");
    clock_runs_to("01 00:00:25");
    clock_runs_to("01 00:00:30");
    assert_slots("01 00:00:10, 01 00:00:30");
    rig_end();
}
END_TEST

START_TEST(forbid_starts_the_newest_slot_late)
{
    rig_begin(EVERY_MINUTE ",'concurrencyPolicy':'Forbid'}", "01 00:01:00", 0);
    clock_runs_to("01 00:02:00");
    assert_event("JobAlreadyActive");
    clock_runs_to("01 00:03:30");
    assert_event("MissSchedule: Missed the run at 2090-01-01T00:02:00Z");
    assert_slots("01 00:01:00");
    finish_job(0, JOB_FAILED);
    assert_slots("01 00:01:00, 01 00:03:00");
    ck_assert_uint_eq(the_figures().missed, 1);
    rig_end();
}
END_TEST

START_TEST(replace_deletes_the_active_job)
{
    rig_begin(EVERY_MINUTE ",'concurrencyPolicy':'Replace'}", "01 00:01:00", 0);
    clock_runs_to("01 00:02:00");
    assert_slots("01 00:02:00");
    const char *events = new_events();
    ck_assert_contains(events, "SuccessfulDelete: Deleted job c-63115201");
    ck_assert(!strstr(events, "MissingJob") && listed_as_active() == 1);
    rig_end();
}
END_TEST

START_TEST(resuming_runs_the_newest_missed_slot)
{
    rig_begin(EVERY_MINUTE ",'suspend':true}", "01 00:05:30", 0);
    ck_assert(alarm_time() == AGENDA_NEVER && the_figures().next_run == 0);
    assert_slots("");
    edit_spec("{'suspend':false}");
    assert_slots("01 00:05:00");
    rig_end();
}
END_TEST

START_TEST(history_is_trimmed_and_its_times_are_kept)
{
    rig_begin(EVERY_MINUTE ",'successfulJobsHistoryLimit':1,'failedJobsHistoryLimit':0}",
              "01 00:01:00", 0);
    finish_job(0, JOB_COMPLETE);
    clock_runs_to("01 00:02:00");
    finish_job(1, JOB_COMPLETE);
    clock_runs_to("01 00:03:00");
    finish_job(1, JOB_FAILED);
    assert_slots("01 00:02:00");
    rig_restart();
    rig_resume();
    assert_slots("01 00:02:00");
    ck_assert(the_figures().last_success == time_at("01 00:02:00"));
    ck_assert(the_figures().last_failure == time_at("01 00:03:00"));
    rig_end();
}
END_TEST

START_TEST(the_active_list_is_repaired)
{
    rig_begin(EVERY_MINUTE ",'concurrencyPolicy':'Forbid'}", "01 00:00:10", 0);
    edit_status("{'active':[{'kind':'Job','namespace':'default','name':'ghost','uid':'1'}]}");
    ck_assert_str_eq(new_events(), "MissingJob: Active job went missing: ghost\n");
    add_job("by-hand", true);
    ck_assert_uint_eq(listed_as_active(), 1);
    clock_runs_to("01 00:01:00");
    assert_slots("");
    delete_job(0);
    assert_slots("01 00:01:00");
    delete_job(0);
    ck_assert(json_array_size(the_jobs()) == 0 && listed_as_active() == 0);
    rig_end();
}
END_TEST

START_TEST(only_slots_after_an_edit_run)
{
    rig_begin("{'schedule':'0 23 * * *'}", "01 12:00:30", 0);
    edit_spec("{'schedule':'0 6 * * *'}");
    rig_restart();
    rig_resume();
    edit_spec("{'timeZone':'Europe/Berlin'}");
    /* And an edit that no controller saw. */
    clock_runs_to("01 14:00:30");
    rig_restart();
    edit_spec("{'schedule':'0 * * * *'}");
    rig_resume();
    assert_slots("");
    ck_assert_str_eq(new_events(), "");
    /* A later outage is still made up for, whatever else is edited. */
    rig_restart();
    clock_runs_to("01 15:10:00");
    edit_spec("{'concurrencyPolicy':'Forbid'}");
    rig_resume();
    assert_slots("01 16:00:00");
    rig_end();
}
END_TEST

START_TEST(a_crash_before_the_status_is_written_repeats_nothing)
{
    rig_begin(EVERY_MINUTE ",'successfulJobsHistoryLimit':0}", "01 00:00:10", 0);
    faults.status_refused = true;
    clock_runs_to("01 00:01:00");
    finish_job(0, JOB_COMPLETE);
    assert_event("FailedUpdate");
    assert_slots("01 00:01:00");
    faults.status_refused = false;
    rig_restart();
    rig_resume();
    ck_assert(!strstr(new_events(), "SuccessfulCreate"));
    assert_slots("");
    ck_assert_str_eq(json_text_at(the_cronjob(), "status.lastScheduleTime"),
                     "2090-01-01T00:01:00Z");
    rig_end();
}
END_TEST

START_TEST(a_job_deleted_before_its_slot_is_recorded_is_not_made_again)
{
    for (int shared = 0; shared <= 1; shared++) {
        rig_begin(EVERY_MINUTE "}", "01 00:00:10", shared ? ORLOP_CLIENT_SHARED_STORE : 0);
        faults.status_refused = true;
        clock_runs_to("01 00:01:00");
        assert_event("SuccessfulCreate");
        /* Only a shared store can change while the agent is away. */
        if (shared)
            rig_restart();
        delete_job(0);
        faults.status_refused = false;
        rig_resume();
        clock_runs_to("01 00:01:59");
        assert_slots("");
        ck_assert(!strstr(new_events(), "SuccessfulCreate") && listed_as_active() == 0);
        rig_end();
    }
}
END_TEST

START_TEST(a_failed_or_uncertain_creation_ends_in_one_job)
{
    rig_begin(EVERY_MINUTE "}", "01 00:00:10", 0);
    faults.create_refused = true;
    clock_runs_to("01 00:01:00");
    assert_event("FailedCreate");
    ck_assert_contains(the_problem(), "FailedCreate");
    faults = (struct faults){.create_reply_lost = true};
    clock_runs_to("01 00:01:01");
    clock_runs_to("01 00:01:02");
    assert_slots("01 00:01:00");
    ck_assert_uint_eq(listed_as_active(), 1);

    faults.create_reply_lost = false;
    add_job("c-63115202", false);
    clock_runs_to("01 00:02:00");
    assert_event("c-63115202 is taken by a Job of another owner");
    clock_runs_to("01 00:03:00");
    assert_slots("01 00:01:00, 01 00:03:00");
    ck_assert_str_eq(the_problem(), "");
    rig_end();
}
END_TEST

/* A quota on Jobs may refuse a new one until the old ones are gone. */
START_TEST(a_slot_that_is_always_due_does_not_hold_up_the_trimming)
{
    rig_begin(EVERY_MINUTE ",'successfulJobsHistoryLimit':0}", "01 00:01:00", 0);
    faults.create_refused = true;
    clock_runs_to("01 00:02:00");
    finish_job(0, JOB_COMPLETE);
    clock_runs_to("01 00:02:30");
    assert_slots("");
    ck_assert_uint_eq(remembered_jobs(), 0);
    faults.create_refused = false;
    clock_runs_to("01 00:02:59");
    assert_slots("01 00:02:00");
    rig_end();
}
END_TEST

START_TEST(an_agent_that_lost_the_lease_forgets_jobs_once_they_are_recorded)
{
    rig_begin(EVERY_MINUTE "}", "01 00:00:10", ORLOP_CLIENT_SHARED_STORE);
    rig_pause();
    add_job("first", true);
    delete_job(0);
    ck_assert_uint_eq(remembered_jobs(), 0);
    add_job("second", true);
    finish_job(0, JOB_COMPLETE);
    delete_job(0);
    ck_assert_uint_eq(remembered_jobs(), 1);
    edit_status("{'lastSuccessfulTime':'2090-01-01T00:00:10Z'}");
    ck_assert_uint_eq(remembered_jobs(), 0);
    rig_end();
}
END_TEST

START_TEST(a_stepped_clock_repeats_no_slot)
{
    rig_begin(EVERY_MINUTE ",'successfulJobsHistoryLimit':0}", "01 00:00:10", 0);
    clock_steps_to("01 08:00:30");
    assert_slots("01 08:00:00");
    finish_job(0, JOB_COMPLETE);
    clock_steps_to("01 07:00:00");
    assert_event("ClockWentBack");
    ck_assert_contains(the_problem(), "ClockWentBack: The clock has been at 2090-01-01T08:00:00Z");
    clock_runs_to("01 07:30:00");
    rig_restart();
    rig_resume();
    clock_runs_to("01 08:00:30");
    assert_slots("");
    clock_runs_to("01 08:01:00");
    assert_slots("01 08:01:00");
    rig_end();
}
END_TEST

START_TEST(after_a_clock_that_was_far_ahead_the_schedule_starts_anew)
{
    for (int restart = 0; restart <= 1; restart++) {
        rig_begin(EVERY_MINUTE ",'successfulJobsHistoryLimit':1}", "20 00:00:30", 0);
        finish_job(0, JOB_COMPLETE);
        clock_runs_to("20 00:01:00");
        finish_job(1, JOB_FAILED);
        if (restart)
            rig_restart();
        clock_steps_to("02 00:00:30");
        rig_resume();
        assert_event("ClockWentBack: The clock has been at 2090-01-20T00:01:00Z before. That is");
        ck_assert_contains(the_problem(), "has started anew");
        ck_assert(!the_figures().last_success && !the_figures().last_failure);

        clock_runs_to("02 00:01:00");
        finish_job(0, JOB_COMPLETE);
        assert_slots("02 00:01:00, 20 00:01:00");
        ck_assert_str_eq(the_problem(), "");
        ck_assert_str_eq(json_text_at(the_cronjob(), "status.lastSuccessfulTime"),
                         "2090-01-02T00:01:00Z");
        /* The Job that is left from then does not stop it when its time draws near. */
        clock_runs_to("19 23:00:00");
        clock_runs_to("19 23:01:00");
        assert_slots("02 00:01:00, 19 23:00:00, 19 23:01:00, 20 00:01:00");
        rig_end();
    }
}
END_TEST

START_TEST(a_schedule_that_was_edited_under_a_wrong_clock_runs_too)
{
    rig_begin("{'schedule':'0 0 1 6 *'}", "20 00:00:30", 0);
    edit_spec(EVERY_MINUTE "}");
    clock_steps_to("02 00:00:30");
    assert_event("has started anew");
    clock_runs_to("02 00:01:00");
    assert_slots("02 00:01:00");
    rig_end();
}
END_TEST

START_TEST(a_clock_that_was_far_behind_for_a_while_repeats_no_slot)
{
    rig_begin("{'schedule':'@daily','successfulJobsHistoryLimit':0}", "20 00:00:30", 0);
    finish_job(0, JOB_COMPLETE);
    clock_steps_to("02 00:00:30");
    rig_restart();
    clock_steps_to("20 00:05:00");
    rig_resume();
    assert_slots("");
    clock_runs_to("21 00:00:00");
    assert_slots("21 00:00:00");
    rig_end();
}
END_TEST

START_TEST(it_is_failing_from_a_failure_until_a_success)
{
    rig_begin(EVERY_MINUTE ",'failedJobsHistoryLimit':0}", "01 00:01:00", 0);
    finish_job(0, JOB_FAILED);
    rig_restart();
    rig_resume();
    ck_assert_str_eq(the_problem(), "Failing: its last Job failed at 2090-01-01T00:01:00Z");
    /* Also within one second. */
    add_job("first", true);
    finish_job(0, JOB_COMPLETE);
    ck_assert_str_eq(the_problem(), "");
    add_job("second", true);
    finish_job(1, JOB_FAILED);
    ck_assert_contains(the_problem(), "Failing");
    rig_end();
}
END_TEST

START_TEST(a_schedule_that_slipped_past_validation_is_explained)
{
    rig_begin("{'schedule':'0 0 * * 7'}", "01 00:00:10", 0);
    assert_event("UnparseableSchedule: the day of week field");
    clock_runs_to("01 00:10:00");
    ck_assert_str_eq(new_events(), "");
    edit_spec("{'schedule':'0 0 31 2 *'}");
    assert_event("InvalidSchedule");
    edit_spec("{'schedule':'* * * * *','timeZone':'Mars/Olympus'}");
    assert_event("UnknownTimeZone");
    ck_assert_contains(the_problem(), "UnknownTimeZone");
    assert_slots("");
    rig_end();
}
END_TEST

TEST_SUITE("cronjob", a_slot_gets_a_job_as_kubernetes_would_make_it,
           an_outage_is_reported_and_followed_by_one_run, a_slot_past_its_deadline_is_reported_once,
           short_intervals_and_a_deadline_of_zero_work, forbid_starts_the_newest_slot_late,
           replace_deletes_the_active_job, resuming_runs_the_newest_missed_slot,
           history_is_trimmed_and_its_times_are_kept, the_active_list_is_repaired,
           only_slots_after_an_edit_run, a_crash_before_the_status_is_written_repeats_nothing,
           a_job_deleted_before_its_slot_is_recorded_is_not_made_again,
           a_failed_or_uncertain_creation_ends_in_one_job,
           a_slot_that_is_always_due_does_not_hold_up_the_trimming,
           an_agent_that_lost_the_lease_forgets_jobs_once_they_are_recorded,
           a_stepped_clock_repeats_no_slot,
           after_a_clock_that_was_far_ahead_the_schedule_starts_anew,
           a_schedule_that_was_edited_under_a_wrong_clock_runs_too,
           a_clock_that_was_far_behind_for_a_while_repeats_no_slot,
           it_is_failing_from_a_failure_until_a_success,
           a_schedule_that_slipped_past_validation_is_explained)
