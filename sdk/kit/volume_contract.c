#include "specimen.h"

#include "support/base/file.h"
#include "support/block/device.h"

#include <sys/statvfs.h>

/* No multiple of any unit, so that rounding shows. */
#define SMALL (5 * MIB + 1)
#define LONGEST_LABEL 1024
#define LONGEST_NEW_LABEL 4096

static orlop_status needs_create(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, create), "it has no create");
    return ORLOP_OK;
}

static orlop_status device_has_its_size(struct specimen *specimen)
{
    uint64_t bytes = 0;
    AUTO_CLOSE int fd = open(specimen->volume.source, O_RDONLY | O_CLOEXEC);
    REQUIRE(specimen->trial, fd >= 0 && device_bytes(fd, &bytes), "%s is no block device: %m",
            specimen->volume.source);
    REQUIRE(specimen->trial, bytes == specimen->volume.bytes,
            "the device has %ju bytes, but %ju were reported", bytes, specimen->volume.bytes);
    return ORLOP_OK;
}

static orlop_status shows_its_size(struct specimen *specimen)
{
    return specimen_is_device(specimen) && !HAS_SLOT(specimen->trial, volume, grow)
               ? device_has_its_size(specimen)
               : ORLOP_OK;
}

static orlop_status give_data(struct specimen *specimen)
{
    STEP(specimen_attach(specimen));
    STEP(shows_its_size(specimen));
    return specimen_write(specimen, specimen->result.bytes);
}

static orlop_status obtain_with_data(struct specimen *specimen)
{
    STEP(specimen_obtain(specimen, SMALL));
    return give_data(specimen);
}

static orlop_status still_has_data(struct specimen *specimen)
{
    STEP(specimen_attach(specimen));
    STEP(shows_its_size(specimen));
    return specimen_verify(specimen, specimen->result.bytes);
}

struct search {
    struct orlop_volume_list list;
    const struct specimen *specimen;
    unsigned found;
    bool as_made;
};

static orlop_status consider(struct orlop_volume_list *list,
                             const struct orlop_volume_result *entry)
{
    struct search *search = CONTAINER_OF(list, struct search, list);
    const struct specimen *specimen = search->specimen;
    if (text_equal(entry->handle, text_or(specimen->volume.handle, specimen->name))) {
        search->found++;
        search->as_made = entry->bytes == specimen->volume.bytes &&
                          (!entry->label || text_equal(entry->label, specimen->label));
    }
    return ORLOP_OK;
}

static orlop_status is_listed(struct specimen *specimen, unsigned times)
{
    struct trial *trial = specimen->trial;
    if (!HAS_SLOT(trial, volume, list) || !HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    struct search search = {{.size = sizeof(search.list), .add = consider}, specimen};
    EXPECT(trial, ORLOP_OK, "list", CALL(trial, volume, list, &search.list));
    REQUIRE(trial, search.found == times, "list shows the volume %u times, not %u", search.found,
            times);
    REQUIRE(trial, times == 0 || search.as_made, "list shows another size or label");
    return ORLOP_OK;
}

static bool claims(struct trial *trial, const char *type, const struct orlop_pair *parameters)
{
    const struct subject *subject = trial->volume;
    const struct orlop_volume_spec spec = {sizeof(spec), subject->spec.flags, type, parameters};
    trace_activity(trial->terms->trace, trial->number, "volume.claims");
    bool claimed = subject->plugin->volume.claims(subject->instance->data, &spec);
    trace_activity(trial->terms->trace, trial->number, NULL);
    return claimed;
}

/* Every class is offered to it, and so it meets foreign parameters and a class with no type. */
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

/* Holds a device as a mount would. -1 for a folder. */
static int claim(const struct specimen *specimen)
{
    return specimen_is_device(specimen) ? device_open_exclusive(specimen->volume.source, O_RDONLY)
                                        : -1;
}

static orlop_status attach_repeats(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    const char *source = one.volume.source;
    AUTO_CLOSE UNUSED int held = claim(&one);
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
    AUTO_CLOSE UNUSED int held = claim(&one);
    REQUIRE(trial, held >= 0, "cannot claim %s: %m", one.volume.source);
    EXPECT(trial, ORLOP_IN_USE, "detach of a claimed device", specimen_detach_try(&one));
    if (HAS_SLOT(trial, volume, create))
        EXPECT(trial, ORLOP_IN_USE, "destroy of a claimed device",
               CALL(trial, volume, destroy, &one.volume));
    close(TAKE_FD(held));
    STEP(specimen_verify(&one, one.result.bytes));
    return specimen_detach(&one);
}

static orlop_status grow_to(struct specimen *specimen, uint64_t bytes)
{
    uint64_t before = specimen->volume.bytes;
    EXPECT(specimen->trial, ORLOP_OK, "expand", specimen_expand_try(specimen, bytes));
    REQUIRE(specimen->trial, specimen->volume.bytes >= bytes, "expand fell short");
    REQUIRE(specimen->trial, bytes > before || specimen->volume.bytes == before,
            "expand changed a volume that was large enough");
    return specimen->volume.source ? shows_its_size(specimen) : ORLOP_OK;
}

/* Storage that was only adopted grows as far as its owner left room. */
static orlop_status growth_step(struct specimen *specimen, uint64_t *step)
{
    struct trial *trial = specimen->trial;
    *step = SMALL;
    if (HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    struct orlop_volume_size most = {.size = sizeof(most)};
    ONLY_IF(trial, HAS_SLOT(trial, volume, rescan), "it has neither create nor rescan");
    EXPECT(trial, ORLOP_OK, "rescan", CALL(trial, volume, rescan, &specimen->volume, &most));
    REQUIRE(trial, most.bytes >= specimen->volume.bytes, "rescan gave less than the size");
    *step = MIN(SMALL, (most.bytes - specimen->volume.bytes) / 4);
    return ORLOP_OK;
}

static orlop_status expand_keeps_data(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, expand), "it has no expand");
    SPECIMEN(one, trial);
    uint64_t step = 0;
    STEP(obtain_with_data(&one));
    STEP(growth_step(&one, &step));
    uint64_t target = one.volume.bytes + step;
    {
        AUTO_CLOSE UNUSED int held = claim(&one);
        STEP(grow_to(&one, target));
    }
    /* The agent died before it had recorded that. */
    STEP(trial_restart(trial));
    one.volume.bytes = one.result.bytes;
    STEP(grow_to(&one, target));
    STEP(grow_to(&one, 1));
    STEP(specimen_detach(&one));
    STEP(grow_to(&one, one.volume.bytes + step));
    STEP(is_listed(&one, 1));
    return still_has_data(&one);
}

/* The kit makes no filesystem for a volume plugin, so a device is grown raw. */
static orlop_status grow_follows_expand(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, grow) && HAS_SLOT(trial, volume, expand),
            "it has no grow, or no expand");
    SPECIMEN(one, trial);
    bool raw = specimen_is_device(&one);
    ONLY_IF(trial, !raw || (trial->volume->spec.flags & ORLOP_SPEC_BLOCK),
            "for a device, that takes --raw");
    uint64_t step = 0;
    STEP(obtain_with_data(&one));
    STEP(growth_step(&one, &step));
    STEP(grow_to(&one, one.volume.bytes + step));
    const struct orlop_volume_mount mount = {sizeof(mount), 0, specimen_folder(&one), ""};
    for (int round = 0; round < 2; round++) {
        orlop_status status = CALL(trial, volume, grow, &one.volume, raw ? NULL : &mount);
        if (status != ORLOP_UNSUPPORTED)
            EXPECT(trial, ORLOP_OK, round ? "a repeated grow" : "grow", status);
        if (raw)
            STEP(device_has_its_size(&one));
        STEP(trial_restart(trial));
    }
    return specimen_verify(&one, one.result.bytes);
}

/* What statfs would say of it. A device counts as an empty filesystem. */
static struct orlop_usage plain_usage(const struct specimen *specimen)
{
    struct statvfs space = {.f_frsize = 1,
                            .f_blocks = specimen->volume.bytes,
                            .f_bfree = specimen->volume.bytes,
                            .f_bavail = specimen->volume.bytes};
    if (!specimen_is_device(specimen))
        statvfs(specimen_folder(specimen), &space);
    return (struct orlop_usage){.size = sizeof(struct orlop_usage),
                                .known =
                                    ORLOP_USAGE_BYTES | (space.f_files ? ORLOP_USAGE_INODES : 0U),
                                .capacity_bytes = space.f_blocks * space.f_frsize,
                                .used_bytes = (space.f_blocks - space.f_bfree) * space.f_frsize,
                                .available_bytes = space.f_bavail * space.f_frsize,
                                .inodes = space.f_files,
                                .inodes_free = space.f_ffree};
}

static orlop_status usage_adds_up(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, usage), "it has no usage");
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    struct orlop_volume measured = one.volume;
    measured.secrets = NULL;
    const struct orlop_usage plain = plain_usage(&one);
    struct orlop_usage usage;
    for (int round = 0; round < 2; round++) {
        usage = plain;
        orlop_status status = CALL(trial, volume, usage, &measured, &usage);
        if (status != ORLOP_UNSUPPORTED) {
            EXPECT(trial, ORLOP_OK, "usage", status);
            REQUIRE(trial, !usage_fault(&usage), "%s", usage_fault(&usage));
        }
        STEP(trial_restart(trial));
    }
    STEP(specimen_verify(&one, one.result.bytes));
    if (!HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    /* A sample can be under way when the volume goes. It may fail, but must bring nothing back. */
    STEP(specimen_destroy(&one));
    usage = plain;
    CALL(trial, volume, usage, &measured, &usage);
    return trial_expect(trial, ORLOP_NOT_FOUND, "attach, after usage of a missing volume,",
                        specimen_attach_try(&one));
}

static bool is_refusal(orlop_status status)
{
    return status == ORLOP_NO_SPACE || status == ORLOP_INFEASIBLE;
}

static orlop_status excess_changes_nothing(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(huge, trial);
    STEP(obtain_with_data(&one));
    uint64_t excess[] = {UINT64_MAX, INT64_MAX, UINT64_C(1) << 60};
    if (HAS_SLOT(trial, volume, capacity)) {
        struct orlop_capacity room = {.size = sizeof(room)};
        EXPECT(trial, ORLOP_OK, "capacity",
               CALL(trial, volume, capacity, &trial->volume->spec, &room));
        REQUIRE(trial, room.available_bytes <= room.total_bytes, "more is available than exists");
        excess[2] = room.total_bytes + one.volume.bytes + GIB;
    }
    for (size_t i = 0; i < ARRAY_SIZE(excess); i++) {
        REQUIRE(trial,
                !HAS_SLOT(trial, volume, create) ||
                    is_refusal(specimen_create_try(&huge, excess[i])),
                "create did not refuse %ju bytes as ORLOP_NO_SPACE or ORLOP_INFEASIBLE (%s)",
                excess[i], text_or(trial->call.error.text, "it succeeded"));
        REQUIRE(trial,
                !HAS_SLOT(trial, volume, expand) ||
                    is_refusal(specimen_expand_try(&one, excess[i])),
                "expand did not refuse %ju bytes as ORLOP_NO_SPACE or ORLOP_INFEASIBLE (%s)",
                excess[i], text_or(trial->call.error.text, "it succeeded"));
    }
    STEP(is_listed(&huge, 0));
    STEP(still_has_data(&one));
    return HAS_SLOT(trial, volume, create) ? specimen_obtain(&huge, SMALL) : ORLOP_OK;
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

static orlop_status can_be_recovered(struct trial *trial)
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

static orlop_status remembers_use(struct trial *trial)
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

static orlop_status keeps_new_labels(struct trial *trial)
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

static orlop_status tells_health(struct trial *trial)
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

static orlop_status adopt_checks_handles(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, adopt), "it has no adopt");
    const char *const handles[] = {"", ".", "..", "no such volume", "a/b", "-h", "caf\xc3\xa9"};
    for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
        struct orlop_volume_result adopted;
        orlop_status status = specimen_adopt_try(trial, handles[i], &adopted);
        REQUIRE(trial, status == ORLOP_INVALID || status == ORLOP_NOT_FOUND,
                "adopt of \"%s\" gave %s", handles[i], status_constant(status).text);
    }
    return ORLOP_OK;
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
    {"usage gives figures that add up, and changes nothing", usage_adds_up},
    {"a request beyond the pool changes nothing", excess_changes_nothing},
    {"a missing volume is reported, and never made anew", missing_stays_missing},
    {"list and adopt describe a volume whose record was lost", can_be_recovered},
    {"the storage remembers whether it was used", remembers_use},
    {"relabel replaces the label, and keeps the data", keeps_new_labels},
    {"health tells a sound volume from one that is gone", tells_health},
    {"adopt refuses a malformed handle", adopt_checks_handles},
    {"volumes are handled side by side", runs_in_parallel},
    {NULL},
};
