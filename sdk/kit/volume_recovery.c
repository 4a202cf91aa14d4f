/* The volume contract: what the storage itself can say about a volume. */
#include "volume_contract.h"

#define LONGEST_LABEL 1024
#define LONGEST_NEW_LABEL 4096

orlop_status can_be_recovered(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, adopt), "it has no adopt");
    SPECIMEN(one, trial);
    char label[LONGEST_LABEL + 1] = "{\"claim\": \"caf\xc3\xa9 \\ 100% $a,b\"} ";
    memset(label + strlen(label), 'x', LONGEST_LABEL - strlen(label));
    one.label = label;
    STEP(obtain_with_data(&one));
    STEP(specimen_detach(&one));
    STEP(trial_restart(trial));
    STEP(is_listed(&one, 1));

    struct orlop_volume_result adopted;
    EXPECT(trial, ORLOP_OK, "adopt", specimen_adopt_try(trial, one.volume.handle, &adopted));
    REQUIRE(trial,
            text_equal(adopted.handle, one.volume.handle) && adopted.bytes == one.volume.bytes,
            "adopt described another volume");
    REQUIRE(trial, !(adopted.flags & ORLOP_VOLUME_MAY_FORMAT), "adopt offers data for formatting");
    one.volume.attributes = adopted.attributes;
    return still_has_data(&one);
}

static orlop_status may_be_formatted(struct specimen *specimen, bool expected, const char *when)
{
    struct trial *trial = specimen->trial;
    struct orlop_volume_result adopted;
    STEP(trial_restart(trial));
    EXPECT(trial, ORLOP_OK, "adopt", specimen_adopt_try(trial, specimen->volume.handle, &adopted));
    REQUIRE(trial, ((adopted.flags & ORLOP_VOLUME_MAY_FORMAT) != 0) == expected,
            "adopt %s ORLOP_VOLUME_MAY_FORMAT %s", expected ? "lacks" : "still gives", when);
    return ORLOP_OK;
}

orlop_status remembers_use(struct trial *trial)
{
    STEP(needs_create(trial));
    ONLY_IF(trial, trial->volume->plugin->volume.flags & ORLOP_POOL_REMEMBERS_USE,
            "it lacks ORLOP_POOL_REMEMBERS_USE");
    REQUIRE(trial, HAS_SLOT(trial, volume, adopt), "ORLOP_POOL_REMEMBERS_USE needs adopt");
    SPECIMEN(one, trial);
    STEP(specimen_obtain(&one, SMALL));
    one.volume.flags = ORLOP_STATE_UNFORMATTED;
    STEP(give_data(&one));
    STEP(may_be_formatted(&one, true, "after an attach for mkfs"));
    one.volume.flags = 0;
    STEP(specimen_attach(&one));
    STEP(may_be_formatted(&one, false, "after an attach for use"));
    one.volume.flags = ORLOP_STATE_UNFORMATTED;
    STEP(specimen_attach(&one));
    return may_be_formatted(&one, false, "when a stale record calls the volume unformatted");
}

orlop_status keeps_new_labels(struct trial *trial)
{
    static const size_t lengths[] = {LONGEST_NEW_LABEL, LONGEST_NEW_LABEL, 400, 1};
    ONLY_IF(trial, HAS_SLOT(trial, volume, relabel), "it has no relabel");
    REQUIRE(trial, HAS_SLOT(trial, volume, adopt), "relabel needs adopt");
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        char label[LONGEST_NEW_LABEL + 1] = "";
        for (size_t at = 0; at < lengths[i]; at++)
            label[at] = "{\"a\": 1,} "[at % 10];
        struct orlop_volume_result adopted;
        EXPECT(trial, ORLOP_OK, "relabel", CALL(trial, volume, relabel, &one.volume, label));
        STEP(trial_restart(trial));
        EXPECT(trial, ORLOP_OK, "adopt", specimen_adopt_try(trial, one.volume.handle, &adopted));
        REQUIRE(trial, text_equal(adopted.label, label), "adopt gives another label than was set");
    }
    return still_has_data(&one);
}

/* The kit cannot know which parameters it takes. */
orlop_status modify_refuses_strangers(struct trial *trial)
{
    static const struct orlop_pair unknown[] = {{"no-such-parameter", "1"}, {NULL}};
    ONLY_IF(trial, HAS_SLOT(trial, volume, modify), "it has no modify");
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    for (int round = 0; round < 2; round++) {
        EXPECT(trial, ORLOP_INVALID, "modify of an unknown parameter",
               CALL(trial, volume, modify, &one.volume, unknown));
        EXPECT(trial, ORLOP_OK, "modify of nothing",
               CALL(trial, volume, modify, &one.volume, unknown + 1));
        STEP(trial_restart(trial));
    }
    STEP(is_listed(&one, 1));
    return still_has_data(&one);
}

orlop_status tells_health(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, health), "it has no health");
    SPECIMEN(one, trial);
    struct orlop_health health = {.size = sizeof(health)};
    STEP(obtain_with_data(&one));
    EXPECT(trial, ORLOP_OK, "health", CALL(trial, volume, health, &one.volume, &health));
    REQUIRE(trial, !(health.flags & ORLOP_HEALTH_BROKEN), "a sound volume is called broken: %s",
            text_or(health.message, ""));
    if (!HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    STEP(specimen_destroy(&one));
    health = (struct orlop_health){.size = sizeof(health)};
    REQUIRE(trial,
            CALL(trial, volume, health, &one.volume, &health) == ORLOP_NOT_FOUND ||
                (health.flags & ORLOP_HEALTH_BROKEN),
            "a volume that is gone is not called broken");
    return ORLOP_OK;
}

/* `adopt` may take another spelling of the volume's own handle, if it gives the real one back. */
static orlop_status adopt_refuses(struct trial *trial, const char *handle, const char *own)
{
    struct orlop_volume_result adopted;
    orlop_status status = specimen_adopt_try(trial, handle, &adopted);
    REQUIRE(trial,
            status == ORLOP_INVALID || status == ORLOP_NOT_FOUND ||
                (status == ORLOP_OK && own && text_equal(adopted.handle, own)),
            "adopt of \"%s\" gave %s", handle, status_constant(status).text);
    return ORLOP_OK;
}

/* Without `adopt`, the handle that a user wrote goes to the other slots unchecked. Only `attach` is
 * tried: a `destroy` with this fault would remove what is not the kit's. */
static orlop_status refuses_handle(struct trial *trial, const char *handle, const char *own)
{
    REQUIRE(trial, handle, "out of memory");
    if (HAS_SLOT(trial, volume, adopt))
        return adopt_refuses(trial, handle, own);
    const struct orlop_volume volume = {.size = sizeof(volume), .handle = handle, .bytes = SMALL};
    struct orlop_volume_attached attached = {.size = sizeof(attached)};
    REQUIRE(trial, CALL(trial, volume, attach, &volume, &attached) != ORLOP_OK,
            "attach took the handle \"%s\": users write the handles of static volumes, so check "
            "them in every slot",
            handle);
    return ORLOP_OK;
}

/* A plugin that pastes a handle into a path finds the volume by these too. */
static orlop_status refuses_paths_to(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    const char *own = specimen->volume.handle;
    AUTO_FREE char *beside = text_format("./%s", own);
    AUTO_FREE char *through_itself = text_format("%s/../%s", own, own);
    AUTO_FREE char *from_above = text_format("../%s/%s", trial->volume->plugin->about.name, own);
    STEP(refuses_handle(trial, from_above, own));
    STEP(refuses_handle(trial, through_itself, own));
    return refuses_handle(trial, beside, own);
}

orlop_status handles_are_checked(struct trial *trial)
{
    static const char *const handles[] = {"../", "..", ".",           "",
                                          "a/b", "-h", "caf\xc3\xa9", "no such volume"};
    SPECIMEN(one, trial);
    /* Make a volume first, so that the pool exists and an alias of it attaches nothing new. */
    if (HAS_SLOT(trial, volume, create)) {
        STEP(specimen_obtain(&one, SMALL));
        STEP(specimen_attach(&one));
    }
    for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
        STEP(refuses_handle(trial, handles[i], NULL));
    return one.volume.handle ? refuses_paths_to(&one) : ORLOP_OK;
}
