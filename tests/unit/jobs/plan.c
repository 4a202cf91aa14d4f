#include "jobs/plan.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/clock.h"

#define START (1800000000 * ORLOP_SECOND)
#define AT(seconds) (START + (seconds)*ORLOP_SECOND)
#define DELAY (10 * ORLOP_SECOND)

static json_t *job_with(const char *spec)
{
    json_t *job = json_pack("{so s{}}", "spec", json_parse(spec), "status");
    ck_assert(job);
    return job;
}

/* One letter a pod: running, terminating, succeeded, failed or withdrawn. All ended at `ended`. */
static struct tally tally_of(const char *pods, int64_t ended)
{
    static struct pod_status pod = {.message = "it broke"};
    struct tally tally = {0};
    for (; *pods; pods++) {
        pod.phase = *pods == 's'   ? POD_SUCCEEDED
                    : *pods == 'f' ? POD_FAILED
                    : *pods == 'w' ? POD_WITHDRAWN
                                   : POD_RUNNING;
        pod.finished_at = ended;
        tally_add(&tally, &pod, *pods == 't');
    }
    return tally;
}

/* Plans, and writes the status as the store would. That must leave nothing more to write. */
static struct job_plan step(json_t *job, struct tally tally, int64_t now)
{
    struct job_plan plan = plan_job(job, &tally, now, DELAY);
    json_auto_t *patch = plan_status(job, &plan, &tally, now);
    json_object_set_new(job, "status", json_merge_patched(json_at(job, "status"), patch));
    if (job_outcome(job) == JOB_UNFINISHED) {
        json_auto_t *again = plan_status(job, &plan, &tally, now);
        ck_assert_uint_eq(json_object_size(again), 0);
    }
    return plan;
}

static const char *reason_of(json_t *job, const char *type)
{
    return text_or(json_text_at(job_true_condition(job, type), "reason"), "none");
}

START_TEST(pods_are_wanted_by_completions_and_parallelism)
{
    static const struct {
        const char *spec;
        const char *pods;
        int64_t wanted;
        enum job_outcome outcome;
    } cases[] = {{"{\"completions\":5,\"parallelism\":2}", "", 2},
                 {"{\"completions\":5,\"parallelism\":2}", "ssssr", 1},
                 {"{\"completions\":5,\"parallelism\":2}", "rt", 1},
                 {"{\"completions\":5,\"parallelism\":0}", "r", 0},
                 {"{\"completions\":2}", "sws", 0, JOB_COMPLETE},
                 {"{\"completions\":0}", "", 0, JOB_COMPLETE},
                 {"{\"parallelism\":3}", "r", 3},
                 {"{\"parallelism\":3}", "sr", 1},
                 {"{\"parallelism\":3}", "sf", 0, JOB_COMPLETE},
                 {"{\"completions\":1}", "ffffff", 1},
                 {"{\"completions\":1}", "fffffff", 0, JOB_FAILED},
                 {"{\"completions\":1,\"backoffLimit\":0}", "www", 1}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        json_auto_t *job = job_with(cases[i].spec);
        struct job_plan plan = step(job, tally_of(cases[i].pods, START), AT(9999));
        ck_assert_msg(plan.wanted == cases[i].wanted && job_outcome(job) == cases[i].outcome,
                      "%s with \"%s\"", cases[i].spec, cases[i].pods);
    }
}
END_TEST

START_TEST(the_pause_after_failures_doubles_up_to_ten_minutes)
{
    static const struct {
        const char *pods;
        int64_t seconds;
    } cases[] = {{"f", 10}, {"fff", 40}, {"fffsf", 10}, {"fffffffff", 600}};
    json_auto_t *job = job_with("{\"completions\":9,\"backoffLimit\":99}");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tally tally = tally_of(cases[i].pods, START);
        struct job_plan early = plan_job(job, &tally, AT(cases[i].seconds) - 1, DELAY);
        ck_assert(early.wanted == 0 && early.look_again == AT(cases[i].seconds));
        ck_assert_int_eq(plan_job(job, &tally, AT(cases[i].seconds), DELAY).wanted, 1);
    }
}
END_TEST

START_TEST(failure_is_final_only_once_the_pods_have_ended)
{
    json_auto_t *job = job_with("{\"completions\":2,\"parallelism\":2,\"backoffLimit\":0,"
                                "\"ttlSecondsAfterFinished\":60}");
    step(job, tally_of("ft", START), START);
    ck_assert_str_eq(reason_of(job, "FailureTarget"), "BackoffLimitExceeded");
    ck_assert(job_outcome(job) == JOB_UNFINISHED && plan_expiry(job) == AGENDA_NEVER);
    step(job, tally_of("fs", START), AT(5));
    ck_assert_str_eq(reason_of(job, "Failed"), "BackoffLimitExceeded");
    ck_assert_contains(json_text_at(object_condition(job, "Failed"), "message"), "it broke");
    ck_assert(!json_at(job, "status.completionTime") && plan_expiry(job) == AT(65));
}
END_TEST

START_TEST(the_deadline_rests_while_suspended_and_then_starts_anew)
{
    json_auto_t *job = job_with("{\"completions\":1,\"activeDeadlineSeconds\":30}");
    ck_assert(step(job, tally_of("r", 0), START).look_again == AT(30));
    json_put_at(job, "spec.suspend", json_true());
    ck_assert_int_eq(step(job, tally_of("t", 0), AT(100)).wanted, 0);
    ck_assert_str_eq(reason_of(job, "Suspended"), "JobSuspended");
    json_put_at(job, "spec.suspend", json_false());
    ck_assert(step(job, tally_of("w", 0), AT(200)).deadline == AT(230));
    ck_assert(step(job, tally_of("wr", 0), AT(229)).verdict == VERDICT_NONE);
    step(job, tally_of("wr", 0), AT(230));
    ck_assert_str_eq(reason_of(job, "FailureTarget"), "DeadlineExceeded");
}
END_TEST

START_TEST(what_happened_while_the_agent_was_away_decides)
{
    static const struct {
        const char *pods;
        int64_t ended;
        const char *type;
        const char *reason;
    } cases[] = {{"s", AT(20), "Complete", "CompletionsReached"},
                 {"f", AT(20), "Failed", "BackoffLimitExceeded"},
                 {"f", AT(30), "Failed", "DeadlineExceeded"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        json_auto_t *job =
            job_with("{\"completions\":1,\"backoffLimit\":0,\"activeDeadlineSeconds\":30}");
        step(job, tally_of("r", 0), START);
        step(job, tally_of(cases[i].pods, cases[i].ended), AT(9999));
        ck_assert_str_eq(reason_of(job, cases[i].type), cases[i].reason);
    }
}
END_TEST

START_TEST(counts_never_fall_when_records_are_lost)
{
    json_auto_t *job = job_with("{\"completions\":3,\"parallelism\":3}");
    step(job, tally_of("fss", START), START);
    ck_assert_int_eq(step(job, tally_of("", 0), AT(1)).wanted, 1);
    ck_assert(json_integer_at(job, "status.succeeded", 0) == 2 &&
              json_integer_at(job, "status.failed", 0) == 1);
}
END_TEST

TEST_SUITE("job plan", pods_are_wanted_by_completions_and_parallelism,
           the_pause_after_failures_doubles_up_to_ten_minutes,
           failure_is_final_only_once_the_pods_have_ended,
           the_deadline_rests_while_suspended_and_then_starts_anew,
           what_happened_while_the_agent_was_away_decides, counts_never_fall_when_records_are_lost)
