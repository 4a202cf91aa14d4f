#include "census.h"

#include "support/time/clock.h"

#include <sys/stat.h>

#define GOOD_VOLUME "contract-volume"

/* One call of `collect`, and what came of it. */
struct harvest {
    struct orlop_collector collector;
    struct trial *trial;
    uint32_t subjects;
    /* Also ask, first, about a volume that is gone. */
    bool with_missing;
    /* What `add` returns. */
    orlop_status answer;

    orlop_status status;
    unsigned samples;
    /* Those of the node and of the volume, which unlike pods do not come and go. */
    unsigned lasting;
    const char *fault;
};

static const char *sample_fault(const struct orlop_sample *sample, uint32_t subjects)
{
    if (!ORLOP_HAS(sample, source))
        return "a sample's size is not set";
    if (__builtin_popcount(sample->subject) != 1 || !(sample->subject & subjects))
        return "a sample's subject is not one of those that were asked for";
    if ((sample->subject & (ORLOP_SUBJECT_POD | ORLOP_SUBJECT_CONTAINER)) && text_empty(sample->id))
        return "a sample of a pod or a container has no id";
    if (sample->subject == ORLOP_SUBJECT_VOLUME && !text_equal(sample->id, GOOD_VOLUME))
        return "there is a sample of a volume that is gone, or that was not asked about";
    if (sample->time && llabs(sample->time / ORLOP_SECOND - clock_wall() / ORLOP_SECOND) > 86400)
        return "a sample's time is not nanoseconds since the Unix epoch";
    for (const struct orlop_pair *label = sample->labels; label && label->key; label++) {
        if (!label->value)
            return "a label has no value";
    }
    for (const struct orlop_figure *figure = sample->figures; figure && figure->name; figure++) {
        for (const struct orlop_figure *later = figure + 1; later->name; later++) {
            if (text_equal(later->name, figure->name))
                return "a sample has two figures of one name";
        }
    }
    return sample->usage ? usage_fault(sample->usage) : NULL;
}

static orlop_status add(struct orlop_collector *collector, const struct orlop_sample *sample)
{
    struct harvest *harvest = CONTAINER_OF(collector, struct harvest, collector);
    harvest->samples++;
    if (!harvest->fault)
        harvest->fault = sample_fault(sample, harvest->subjects);
    if (!harvest->fault && (sample->subject & (ORLOP_SUBJECT_NODE | ORLOP_SUBJECT_VOLUME)))
        harvest->lasting++;
    if (harvest->answer != ORLOP_OK)
        error_set(&harvest->trial->call.error, "out of memory");
    return harvest->answer;
}

static orlop_status reap(struct harvest *harvest)
{
    struct trial *trial = harvest->trial;
    struct stat folder;
    REQUIRE(trial, stat(trial->terms->scratch, &folder) == 0, "the scratch folder is gone: %m");
    AUTO_FREE char *nowhere = text_format("%s/unmounted", trial->terms->scratch);
    REQUIRE(trial, nowhere, "out of memory");
    const struct orlop_stats_volume missing = {sizeof(missing), 0, "contract-missing", nowhere,
                                               folder.st_dev};
    const struct orlop_stats_volume good = {sizeof(good), 0, GOOD_VOLUME, trial->terms->scratch,
                                            folder.st_dev};
    const struct orlop_stats_volume *const volumes[] = {&missing, &good, NULL};
    const struct orlop_pair hints[] = {{"no-such-hint", "1"}, {NULL}};
    if (!harvest->subjects)
        harvest->subjects = trial->stats->plugin->stats.subjects;
    const struct orlop_stats_query query = {sizeof(query), harvest->subjects,
                                            volumes + !harvest->with_missing, hints};
    harvest->collector = (struct orlop_collector){.size = sizeof(harvest->collector), .add = add};
    harvest->status = CALL(trial, stats, collect, &query, &harvest->collector);
    REQUIRE(trial, !harvest->fault, "%s", harvest->fault);
    if (!harvest->with_missing && harvest->answer == ORLOP_OK)
        EXPECT(trial, ORLOP_OK, "collect", harvest->status);
    return ORLOP_OK;
}

static orlop_status answers_each_subject(struct trial *trial)
{
    uint32_t offered = trial->stats->plugin->stats.subjects;
    REQUIRE(trial, offered, "its `subjects` is 0, so it would never be asked");
    STEP(trial_restart(trial));
    for (uint32_t subject = 1; subject; subject <<= 1) {
        if (subject & offered)
            STEP(reap(&(struct harvest){.trial = trial, .subjects = subject}));
    }
    return reap(&(struct harvest){.trial = trial});
}

static orlop_status answers_alike(struct trial *trial)
{
    struct harvest first = {.trial = trial};
    STEP(reap(&first));
    for (int round = 0; round < 3; round++) {
        struct harvest again = {.trial = trial};
        STEP(reap(&again));
        REQUIRE(trial, again.lasting == first.lasting,
                "one query gave %u samples of the node and volumes, and the same again gave %u",
                first.lasting, again.lasting);
    }
    return ORLOP_OK;
}

static orlop_status repeats(struct trial *trial)
{
    STEP(trial_restart(trial));
    STEP(answers_alike(trial));
    struct census before = census_take();
    STEP(answers_alike(trial));
    return census_check_descriptors(trial, before, "collect");
}

static orlop_status goes_past_a_bad_volume(struct trial *trial)
{
    ONLY_IF(trial, trial->stats->plugin->stats.subjects & ORLOP_SUBJECT_VOLUME,
            "it measures no volumes");
    STEP(trial_restart(trial));
    struct harvest alone = {.trial = trial, .subjects = ORLOP_SUBJECT_VOLUME};
    struct harvest second = alone;
    second.with_missing = true;
    STEP(reap(&alone));
    STEP(reap(&second));
    REQUIRE(trial, second.samples == alone.samples,
            "after a volume that is gone, it did not measure the next");
    return ORLOP_OK;
}

static orlop_status passes_on_a_refusal(struct trial *trial)
{
    STEP(trial_restart(trial));
    struct harvest refused = {.trial = trial, .answer = ORLOP_TRANSIENT};
    STEP(reap(&refused));
    ONLY_IF(trial, refused.samples > 0, "it has no samples here");
    return trial_expect(trial, ORLOP_TRANSIENT, "collect, after add had failed,", refused.status);
}

static orlop_status runs_in_parallel(struct trial *trial)
{
    STEP(trial_restart(trial));
    return trial_in_parallel(trial, answers_alike);
}

const struct clause stats_contract[] = {
    {"its samples are well formed, and about what was asked", answers_each_subject},
    {"an answer does not depend on who asked before", repeats},
    {"a volume that is gone does not hide the next", goes_past_a_bad_volume},
    {"a failure of add is passed on", passes_on_a_refusal},
    {"queries are answered side by side", runs_in_parallel},
    {NULL},
};
