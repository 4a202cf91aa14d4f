/* The volume contract: the list of its clauses, and those about a volume's life. */
#include "volume_contract.h"

static bool claims(struct trial *trial, const char *type, const struct orlop_pair *parameters)
{
    const struct subject *subject = trial->volume;
    const struct orlop_volume_spec spec = {sizeof(spec), subject->spec.flags, type, parameters};
    trace_activity(trial->terms->trace, trial->number, "volume.claims");
    bool claimed = subject->plugin->volume.claims(subject->instance->data, &spec);
    trace_activity(trial->terms->trace, trial->number, NULL);
    return claimed;
}

/* Every class is offered to the plugin, so `claims` must cope with foreign and missing types. */
static orlop_status claims_its_own(struct trial *trial)
{
    static const struct orlop_pair foreign[] = {
        {"type", "no-such-type"}, {"no-such-parameter", ""}, {NULL}};
    ONLY_IF(trial, HAS_SLOT(trial, volume, claims), "it has no claims");
    const char *type = trial->volume->spec.type;
    const struct orlop_pair *written = trial->volume->terms->parameters;
    bool is_default = claims(trial, NULL, written);
    for (int round = 0; round < 2; round++) {
        REQUIRE(trial, claims(trial, type, written) || is_default,
                "it does not claim the type \"%s\": see --type and --parameter", type);
        REQUIRE(trial, !claims(trial, foreign->value, foreign),
                "it claims a type that does not exist");
        REQUIRE(trial, claims(trial, NULL, written) == is_default,
                "claims gave two answers for one spec");
        STEP(trial_restart(trial));
    }
    return ORLOP_OK;
}

static orlop_status create_repeats(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(specimen_obtain(&one, SMALL));
    const struct orlop_volume_result first = one.result;
    for (int round = 0; round < 2; round++) {
        STEP(specimen_obtain(&one, SMALL));
        REQUIRE(trial,
                text_equal(one.result.handle, first.handle) && one.result.bytes == first.bytes &&
                    one.result.flags == first.flags,
                "a repeated call described another volume");
        STEP(trial_restart(trial));
    }
    STEP(is_listed(&one, 1));
    STEP(obtain_with_data(&one));
    STEP(specimen_detach(&one));
    STEP(specimen_obtain(&one, SMALL));
    return still_has_data(&one);
}

static orlop_status starts_blank(struct trial *trial)
{
    STEP(needs_create(trial));
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    STEP(specimen_destroy(&one));
    /* As for a volume that belongs to no claim. */
    one.label = NULL;
    STEP(specimen_obtain(&one, SMALL));
    REQUIRE(trial, !specimen_is_device(&one) || (one.result.flags & ORLOP_VOLUME_MAY_FORMAT),
            "a new device lacks ORLOP_VOLUME_MAY_FORMAT, so it would never get a filesystem");
    STEP(specimen_attach(&one));
    return specimen_verify_blank(&one, one.volume.bytes);
}

static orlop_status attach_repeats(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    const char *source = one.volume.source;
    AUTO_CLOSE UNUSED int held = claim_device(&one);
    for (int round = 0; round < 2; round++) {
        STEP(still_has_data(&one));
        REQUIRE(trial, text_equal(one.volume.source, source), "attach gave %s, and then %s", source,
                one.volume.source);
        STEP(trial_restart(trial));
        one.volume.source = NULL;
    }
    return ORLOP_OK;
}

static orlop_status detach_keeps_data(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    STEP(trial_restart(trial));
    one.volume.source = NULL;
    STEP(specimen_detach(&one));
    STEP(specimen_detach(&one));
    STEP(trial_restart(trial));
    return still_has_data(&one);
}

static orlop_status busy_stays(struct trial *trial)
{
    SPECIMEN(one, trial);
    ONLY_IF(trial, specimen_is_device(&one) && HAS_SLOT(trial, volume, detach),
            "it detaches no device");
    STEP(obtain_with_data(&one));
    AUTO_CLOSE UNUSED int held = claim_device(&one);
    REQUIRE(trial, held >= 0, "cannot claim %s: %m", one.volume.source);
    EXPECT(trial, ORLOP_IN_USE, "detach of a claimed device", specimen_detach_try(&one));
    if (HAS_SLOT(trial, volume, create))
        EXPECT(trial, ORLOP_IN_USE, "destroy of a claimed device",
               CALL(trial, volume, destroy, &one.volume));
    close(TAKE_FD(held));
    STEP(specimen_verify(&one, one.result.bytes));
    return specimen_detach(&one);
}

static orlop_status missing_stays_missing(struct trial *trial)
{
    STEP(needs_create(trial));
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    STEP(specimen_destroy(&one));
    STEP(trial_restart(trial));
    STEP(specimen_destroy(&one));
    EXPECT(trial, ORLOP_NOT_FOUND, "attach of a missing volume", specimen_attach_try(&one));
    if (HAS_SLOT(trial, volume, expand))
        EXPECT(trial, ORLOP_NOT_FOUND, "expand of a missing volume",
               specimen_expand_try(&one, 2 * SMALL));
    struct orlop_volume_result adopted;
    if (HAS_SLOT(trial, volume, adopt))
        EXPECT(trial, ORLOP_NOT_FOUND, "adopt of a missing volume",
               specimen_adopt_try(trial, one.volume.handle, &adopted));
    return is_listed(&one, 0);
}

static orlop_status begin_life(struct trial *trial)
{
    return specimen_obtain(trial->specimen, SMALL);
}

static orlop_status take_data(struct trial *trial)
{
    return give_data(trial->specimen);
}

static orlop_status end_life(struct trial *trial)
{
    struct specimen *own = trial->specimen;
    if (HAS_SLOT(trial, volume, expand))
        STEP(grow_to(own, 2 * SMALL));
    STEP(is_listed(own, 1));
    STEP(specimen_verify(own, own->result.bytes));
    return specimen_destroy(own);
}

/* All exist before any is written, and all are written before any is read, so that volumes which
 * share something show it however the threads take turns. */
static orlop_status live_together(struct team *team, const struct specimen *specimens)
{
    STEP(team_run(team, begin_life));
    for (unsigned i = 0; i < TRIAL_THREADS; i++) {
        for (unsigned j = 0; j < i; j++)
            REQUIRE(team->leader,
                    !text_equal(specimens[i].volume.handle, specimens[j].volume.handle),
                    "two volumes that were made at once have the same handle, %s",
                    specimens[i].volume.handle);
    }
    STEP(team_run(team, take_data));
    return team_run(team, end_life);
}

static orlop_status runs_in_parallel(struct trial *trial)
{
    STEP(needs_create(trial));
    CLEANUP(team_clear) struct team team;
    team_init(&team, trial);
    struct specimen specimens[TRIAL_THREADS];
    for (unsigned i = 0; i < TRIAL_THREADS; i++) {
        specimens[i] = specimen_named(&team.members[i], "one");
        team.members[i].specimen = &specimens[i];
    }
    orlop_status status = live_together(&team, specimens);
    for (unsigned i = 0; i < TRIAL_THREADS; i++)
        specimen_discard(&specimens[i]);
    return status;
}

const struct clause volume_contract[] = {
    {"it claims its own type and no unknown one", claims_its_own},
    {"a repeated create gives the same volume, and keeps its data", create_repeats},
    {"a new volume shows no earlier data", starts_blank},
    {"a repeated attach gives the same source, after a restart too", attach_repeats},
    {"detach can be repeated, and keeps the data", detach_keeps_data},
    {"a claimed device is neither detached nor destroyed", busy_stays},
    {"expand keeps the data, can be repeated, and never shrinks", expand_keeps_data},
    {"grow follows expand, keeps the data, and can be repeated", grow_follows_expand},
    {"usage gives figures that add up and show the data, and changes nothing", usage_adds_up},
    {"a volume holds a writer to its size", size_is_enforced},
    {"a request beyond the pool changes nothing", excess_changes_nothing},
    {"a missing volume is reported, and never made anew", missing_stays_missing},
    {"list and adopt describe a volume whose record was lost", can_be_recovered},
    {"the storage remembers whether it was used", remembers_use},
    {"relabel replaces the label, and keeps the data", keeps_new_labels},
    {"health tells a sound volume from one that is gone", tells_health},
    {"a malformed handle is refused, and none is taken for a path", handles_are_checked},
    {"volumes are handled side by side", runs_in_parallel},
    {"modify refuses what it does not know, and keeps the data", modify_refuses_strangers},
    {"reach gives one answer, and the plugin has what that calls for", reach_is_consistent},
    {"a volume moves to another node with its data", moves_with_its_data},
    {"two nodes use a volume at once, in the modes that reach gives", serves_its_modes},
    {"publish gives a volume to one node at a time, and can be repeated", publish_is_exclusive},
    {"unpublish and fence succeed where there is no access, and harm none", withdrawal_repeats},
    {"no write of a fenced node lands, even once it is published to again", fence_stops_writes},
    {NULL},
};
