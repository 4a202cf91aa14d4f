#include "specimen.h"

#include "support/base/file.h"
#include "support/block/tool.h"

#include <blkid.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

static const char *const no_options[] = {NULL};

static const char *mount_name(const struct trial *trial, const char *type)
{
    return trial->filesystem->plugin->filesystem.claims(trial->filesystem->instance->data, type);
}

/* The one that was given, or else the first that libblkid knows and the plugin claims. */
static const char *type_of(const struct trial *trial)
{
    const char *type = trial->terms->type;
    for (size_t i = 0; !trial->terms->type && blkid_superblocks_get_name(i, &type, NULL) == 0;
         i++) {
        if (mount_name(trial, type))
            return type;
    }
    return text_or(trial->terms->type, trial->filesystem->plugin->about.name);
}

static struct orlop_filesystem_spec spec_of(const struct specimen *specimen)
{
    return (struct orlop_filesystem_spec){.size = sizeof(struct orlop_filesystem_spec),
                                          .type = type_of(specimen->trial),
                                          .bytes = specimen->volume.bytes,
                                          .options = no_options,
                                          .device = specimen->volume.source};
}

static struct orlop_filesystem view_of(const struct specimen *specimen)
{
    return (struct orlop_filesystem){.size = sizeof(struct orlop_filesystem),
                                     .type = type_of(specimen->trial),
                                     .device = specimen->volume.source,
                                     .device_bytes = specimen->volume.bytes,
                                     .mount_path = specimen->mount_path};
}

static orlop_status obtain_smallest(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    struct orlop_filesystem_spec spec = spec_of(specimen);
    struct orlop_filesystem_plan plan = {.size = sizeof(plan)};
    spec.bytes = MIB;
    EXPECT(trial, ORLOP_OK, "plan", CALL(trial, filesystem, plan, &spec, &plan));
    STEP(specimen_obtain(specimen, MAX(plan.minimum_bytes, spec.bytes)));
    return specimen_attach(specimen);
}

static orlop_status format(struct specimen *specimen, uint64_t limit_bytes)
{
    struct orlop_filesystem_spec spec = spec_of(specimen);
    spec.limit_bytes = limit_bytes;
    return trial_expect(specimen->trial, ORLOP_OK, "format",
                        CALL(specimen->trial, filesystem, format, &spec));
}

static orlop_status check_and_mount(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    const struct orlop_filesystem view = view_of(specimen);
    if (HAS_SLOT(trial, filesystem, check))
        EXPECT(trial, ORLOP_OK, "check", CALL(trial, filesystem, check, &view));
    const char *path =
        call_keep(&trial->call, text_format("%s/%s", trial->terms->scratch, specimen->name));
    REQUIRE(trial,
            path && folder_make(path, 0700) &&
                mount(view.device, path, mount_name(trial, view.type), 0,
                      trial->filesystem->plugin->filesystem.mount_options) == 0,
            "cannot mount %s: %m", view.device);
    specimen->mount_path = path;
    return ORLOP_OK;
}

/* Retries while busy: a child that another thread forks holds our descriptors until its exec. */
static orlop_status unmount(struct specimen *specimen)
{
    for (int tries = 0; umount(specimen->mount_path) < 0; tries++) {
        REQUIRE(specimen->trial, errno == EBUSY && tries < 500, "cannot unmount: %m");
        usleep(10000);
    }
    rmdir(TAKE(specimen->mount_path));
    return ORLOP_OK;
}

static orlop_status make_with_data(struct specimen *specimen, uint64_t limit_bytes)
{
    STEP(obtain_smallest(specimen));
    STEP(format(specimen, limit_bytes));
    STEP(check_and_mount(specimen));
    return specimen_write(specimen, 0);
}

static uint64_t mounted_bytes(const struct specimen *specimen)
{
    struct statvfs space = {0};
    statvfs(specimen->mount_path, &space);
    return (uint64_t)space.f_blocks * space.f_frsize;
}

static orlop_status ask(struct trial *trial, const struct orlop_filesystem *view, int32_t *needed)
{
    *needed = 0;
    return trial_expect(trial, ORLOP_OK, "needs_resize",
                        CALL(trial, filesystem, needs_resize, view, needed));
}

/* As the core does it: if it cannot grow while mounted, then just before the next mount. */
static orlop_status fill_device(struct specimen *specimen, bool offline)
{
    struct trial *trial = specimen->trial;
    if (offline)
        STEP(unmount(specimen));
    const struct orlop_filesystem view = view_of(specimen);
    orlop_status status = CALL(trial, filesystem, resize, &view);
    if (status == ORLOP_IN_USE && !offline &&
        (trial->filesystem->plugin->filesystem.flags & ORLOP_FILESYSTEM_GROWS_OFFLINE))
        return fill_device(specimen, true);
    EXPECT(trial, ORLOP_OK, "resize", status);
    int32_t needed = 0;
    STEP(ask(trial, &view, &needed));
    REQUIRE(trial, !needed, "on %ju bytes it needs a resize even after one", view.device_bytes);
    return offline ? check_and_mount(specimen) : ORLOP_OK;
}

static orlop_status double_size(struct specimen *specimen, bool offline)
{
    struct trial *trial = specimen->trial;
    uint64_t gain = specimen->volume.bytes;
    uint64_t before = mounted_bytes(specimen);
    EXPECT(trial, ORLOP_OK, "expand", specimen_expand_try(specimen, 2 * gain));
    const struct orlop_filesystem view = view_of(specimen);
    int32_t needed = 0;
    STEP(ask(trial, &view, &needed));
    REQUIRE(trial, needed, "it needs no resize on a device of twice the size");
    STEP(fill_device(specimen, offline));
    REQUIRE(trial, mounted_bytes(specimen) >= before + gain / 10 * 9,
            "it went from %ju to only %ju bytes", before, mounted_bytes(specimen));
    return specimen_verify(specimen, 0);
}

static orlop_status claims_its_own(struct trial *trial)
{
    REQUIRE(trial, mount_name(trial, type_of(trial)), "it does not claim \"%s\": see --type",
            type_of(trial));
    REQUIRE(trial, !mount_name(trial, "no-such-type") && !mount_name(trial, ""),
            "it claims a type that does not exist");
    return ORLOP_OK;
}

static orlop_status format_overwrites(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(make_with_data(&one, 0));
    STEP(unmount(&one));
    STEP(format(&one, 0));
    STEP(check_and_mount(&one));
    REQUIRE(trial, specimen_verify(&one, 0) != ORLOP_OK, "the earlier filesystem is still there");
    return ORLOP_OK;
}

static orlop_status format_reports(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(obtain_smallest(&one));
    struct orlop_filesystem_spec spec = spec_of(&one);
    spec.options = WORDS("--no-such-option");
    REQUIRE(trial, CALL(trial, filesystem, format, &spec) != ORLOP_OK,
            "format ignored an option that does not exist");
    return ORLOP_OK;
}

static orlop_status grows_mounted(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(make_with_data(&one, 1024 * GIB));
    STEP(double_size(&one, false));
    return fill_device(&one, false);
}

static orlop_status grows_unmounted(struct trial *trial)
{
    ONLY_IF(trial, trial->filesystem->plugin->filesystem.flags & ORLOP_FILESYSTEM_GROWS_OFFLINE,
            "it grows only while mounted");
    SPECIMEN(one, trial);
    STEP(make_with_data(&one, 0));
    STEP(trial_restart(trial));
    return double_size(&one, true);
}

/* Filesystems leave a short tail of the device unused, and must not ask for it for ever. The sizes
 * lie just past a boundary of the groups of the usual ones. */
static orlop_status settles_at_any_size(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(make_with_data(&one, 0));
    const uint64_t bases[] = {536 * MIB, 640 * MIB};
    const uint64_t tails[] = {4 * KIB, 300 * KIB, 2260 * KIB, 7 * MIB};
    for (size_t i = 0; i < ARRAY_SIZE(bases) * ARRAY_SIZE(tails); i++) {
        uint64_t bytes = bases[i / ARRAY_SIZE(tails)] + tails[i % ARRAY_SIZE(tails)];
        EXPECT(trial, ORLOP_OK, "expand", specimen_expand_try(&one, bytes));
        STEP(fill_device(&one, false));
    }
    return specimen_verify(&one, 0);
}

static orlop_status never_shrinks(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(make_with_data(&one, 0));
    uint64_t before = mounted_bytes(&one);
    one.volume.bytes /= 2;
    STEP(fill_device(&one, false));
    REQUIRE(trial, mounted_bytes(&one) == before, "its size changed");
    return specimen_verify(&one, 0);
}

static orlop_status measure_room(struct specimen *specimen, uint64_t *available)
{
    struct trial *trial = specimen->trial;
    struct statvfs space;
    REQUIRE(trial, statvfs(specimen->mount_path, &space) == 0, "statfs failed: %m");
    struct orlop_usage usage = {.size = sizeof(usage),
                                .known = ORLOP_USAGE_BYTES,
                                .capacity_bytes = space.f_blocks * space.f_frsize,
                                .used_bytes = (space.f_blocks - space.f_bfree) * space.f_frsize,
                                .available_bytes = space.f_bavail * space.f_frsize};
    const struct orlop_filesystem view = view_of(specimen);
    if (HAS_SLOT(trial, filesystem, usage))
        EXPECT(trial, ORLOP_OK, "usage", CALL(trial, filesystem, usage, &view, &usage));
    REQUIRE(trial, usage.used_bytes + usage.available_bytes <= usage.capacity_bytes,
            "more is used and available than exists");
    *available = usage.available_bytes;
    return ORLOP_OK;
}

static orlop_status room_is_real(struct trial *trial)
{
    SPECIMEN(one, trial);
    uint64_t promised = 0;
    STEP(make_with_data(&one, 0));
    STEP(measure_room(&one, &promised));
    AUTO_FREE char *path = text_format("%s/filler", one.mount_path);
    AUTO_CLOSE int fd = path ? open(path, O_CREAT | O_WRONLY | O_CLOEXEC, 0600) : -1;
    REQUIRE(trial, fd >= 0, "cannot make a file: %m");
    uint64_t got = 0;
    while (fallocate(fd, 0, (off_t)got, MIB) == 0)
        got += MIB;
    ONLY_IF(trial, errno != EOPNOTSUPP, "it has no fallocate");
    uint64_t left = 0;
    STEP(measure_room(&one, &left));
    REQUIRE(trial, got + 2 * MIB + promised / 50 >= promised && left < 2 * MIB + promised / 50,
            "%ju bytes were available, %ju could be had, and %ju are said to be left", promised,
            got, left);
    /* It must also grow while it is full, which is when growth is needed most. */
    close(TAKE_FD(fd));
    return double_size(&one, false);
}

static orlop_status runs_in_parallel(struct trial *trial)
{
    return trial_in_parallel(trial, grows_mounted);
}

const struct clause filesystem_contract[] = {
    {"it claims its own type and no unknown one", claims_its_own},
    {"format overwrites an earlier attempt, and mounts at the minimum size", format_overwrites},
    {"format reports a bad option", format_reports},
    {"resize fills the device, keeps the data, and can be repeated", grows_mounted},
    {"resize needs no help when unmounted", grows_unmounted},
    {"needs_resize is satisfied after resize, whatever the size", settles_at_any_size},
    {"resize never shrinks", never_shrinks},
    {"what is said to be available can be written", room_is_real},
    {"filesystems are handled side by side", runs_in_parallel},
    {NULL},
};
