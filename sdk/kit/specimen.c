#include "specimen.h"

#include "support/base/file.h"

#include <sys/mount.h>

#define SAMPLE_BYTES (128 * KIB)
#define SYNC_BYTES (4 * MIB)

struct specimen specimen_named(struct trial *trial, const char *name)
{
    struct specimen specimen = {.trial = trial, .label = "contract"};
    snprintf(specimen.name, sizeof(specimen.name), "contract-%d-%u-%s", getpid(), trial->number,
             name);
    specimen.seed = text_hash(specimen.name);
    return specimen;
}

/* Its source may be anything, such as a server's export, so its data is reached by staging it. */
static bool stages_itself(const struct specimen *specimen)
{
    return HAS_SLOT(specimen->trial, volume, stage) && !specimen_is_device(specimen);
}

void specimen_discard(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    if (specimen->mount_path && !stages_itself(specimen)) {
        umount2(specimen->mount_path, MNT_DETACH);
        rmdir(TAKE(specimen->mount_path));
    }
    if (specimen->volume.handle && trial->volume->instance &&
        trial->volume->instance->state == INSTANCE_RUNNING &&
        specimen_detach_try(specimen) == ORLOP_OK &&
        CALL(trial, volume, destroy, &specimen->volume) == ORLOP_OK)
        trace_drop_volume(trial->terms->trace, trial->number, specimen->name,
                          specimen->volume.handle);
}

void specimen_record(struct specimen *specimen)
{
    specimen->volume = (struct orlop_volume){.size = sizeof(specimen->volume),
                                             .handle = specimen->result.handle,
                                             .bytes = specimen->result.bytes,
                                             .attributes = specimen->result.attributes,
                                             .secrets = contract_secrets};
    for (const struct orlop_pair *pair = specimen->volume.attributes; pair && pair->key; pair++)
        subject_reveals(specimen->trial->volume, pair->value, "an attribute, which users see");
}

orlop_status specimen_create_try(struct specimen *specimen, uint64_t bytes)
{
    const struct orlop_volume_create request = {.size = sizeof(request),
                                                .name = specimen->name,
                                                .bytes = bytes,
                                                .spec = &specimen->trial->volume->spec,
                                                .label = specimen->label,
                                                .secrets = contract_secrets};
    struct trace *trace = specimen->trial->terms->trace;
    unsigned lane = specimen->trial->number;
    specimen->result = (struct orlop_volume_result){.size = sizeof(specimen->result)};
    trace_add_volume(trace, lane, specimen->name, specimen->origin,
                     &(struct orlop_volume){.bytes = bytes});
    orlop_status status =
        specimen->origin
            ? CALL(specimen->trial, volume, restore, &request, specimen->origin, &specimen->result)
            : CALL(specimen->trial, volume, create, &request, &specimen->result);
    if (status != ORLOP_UNCERTAIN)
        trace_drop_volume(trace, lane, specimen->name, NULL);
    if (status == ORLOP_OK) {
        specimen_record(specimen);
        trace_add_volume(trace, lane, specimen->name, NULL, &specimen->volume);
    }
    return status;
}

orlop_status specimen_adopt_try(struct trial *trial, const char *handle,
                                struct orlop_volume_result *result)
{
    const struct orlop_volume_adopt request = {.size = sizeof(request),
                                               .handle = handle,
                                               .spec = &trial->volume->spec,
                                               .secrets = contract_secrets};
    *result = (struct orlop_volume_result){.size = sizeof(*result)};
    return CALL(trial, volume, adopt, &request, result);
}

static struct orlop_access own_access(const struct specimen *specimen, uint32_t flags)
{
    return (struct orlop_access){sizeof(struct orlop_access), flags,
                                 specimen->trial->volume->runtime.node_name};
}

orlop_status specimen_publish_try(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    if (!HAS_SLOT(trial, volume, publish))
        return ORLOP_OK;
    const struct orlop_access access = own_access(specimen, specimen->access);
    struct orlop_grant grant = {.size = sizeof(grant)};
    STEP(CALL(trial, volume, publish, &specimen->volume, &access, &grant));
    for (const struct orlop_pair *pair = grant.values; pair && pair->key; pair++)
        subject_reveals(trial->volume, pair->value, "a grant, which users see");
    specimen->volume.grant = grant.values;
    return ORLOP_OK;
}

static orlop_status specimen_unpublish_try(struct specimen *specimen)
{
    const struct orlop_access access = own_access(specimen, 0);
    if (HAS_SLOT(specimen->trial, volume, unpublish))
        STEP(CALL(specimen->trial, volume, unpublish, &specimen->volume, &access));
    specimen->volume.grant = NULL;
    return ORLOP_OK;
}

orlop_status specimen_attach_try(struct specimen *specimen)
{
    /* Of a volume that is gone, `attach` must say so too. */
    orlop_status published = specimen_publish_try(specimen);
    if (published != ORLOP_OK && published != ORLOP_NOT_FOUND)
        return published;
    struct orlop_volume_attached attached = {.size = sizeof(attached)};
    orlop_status status = CALL(specimen->trial, volume, attach, &specimen->volume, &attached);
    if (status == ORLOP_OK)
        specimen->volume.source = attached.source;
    return status;
}

orlop_status specimen_detach_try(struct specimen *specimen)
{
    if (specimen->mount_path && stages_itself(specimen)) {
        const struct orlop_volume_mount mount = {sizeof(mount), 0, specimen->mount_path, ""};
        for (int round = 0; round < 2; round++)
            STEP(CALL(specimen->trial, volume, unstage, &specimen->volume, &mount));
        rmdir(TAKE(specimen->mount_path));
    }
    orlop_status status = HAS_SLOT(specimen->trial, volume, detach)
                              ? CALL(specimen->trial, volume, detach, &specimen->volume)
                              : ORLOP_OK;
    if (status != ORLOP_OK)
        return status;
    specimen->volume.source = NULL;
    return specimen_unpublish_try(specimen);
}

orlop_status specimen_expand_try(struct specimen *specimen, uint64_t bytes)
{
    const struct orlop_volume_size wanted = {.size = sizeof(wanted), .bytes = bytes};
    struct orlop_volume_size result = {.size = sizeof(result)};
    orlop_status status =
        CALL(specimen->trial, volume, expand, &specimen->volume, &wanted, &result);
    if (status == ORLOP_OK)
        specimen->volume.bytes = result.bytes;
    return status;
}

orlop_status specimen_obtain(struct specimen *specimen, uint64_t bytes)
{
    struct trial *trial = specimen->trial;
    if (HAS_SLOT(trial, volume, create)) {
        const char *slot = specimen->origin ? "restore" : "create";
        EXPECT(trial, ORLOP_OK, slot, specimen_create_try(specimen, bytes));
        REQUIRE(trial, specimen->result.bytes >= bytes, "%s made less than was asked for", slot);
    } else {
        ONLY_IF(trial, trial->terms->existing, "it cannot create: give it storage with --existing");
        EXPECT(trial, ORLOP_OK, "adopt",
               specimen_adopt_try(trial, trial->terms->existing, &specimen->result));
        specimen_record(specimen);
    }
    REQUIRE(trial, !text_empty(specimen->result.handle), "the volume has no handle");
    return ORLOP_OK;
}

static orlop_status stage(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    const char *path =
        call_keep(&trial->call, text_format("%s/%s", trial->terms->scratch, specimen->name));
    REQUIRE(trial, path && folder_make(path, 0700), "cannot make a mount point: %m");
    const struct orlop_volume_mount mount = {sizeof(mount), 0, path, ""};
    EXPECT(trial, ORLOP_OK, "stage", CALL(trial, volume, stage, &specimen->volume, &mount));
    specimen->mount_path = path;
    return ORLOP_OK;
}

orlop_status specimen_attach(struct specimen *specimen)
{
    EXPECT(specimen->trial, ORLOP_OK, "attach", specimen_attach_try(specimen));
    if (stages_itself(specimen))
        return stage(specimen);
    REQUIRE(specimen->trial, text_starts(specimen->volume.source, "/"), "attach gave no path");
    return ORLOP_OK;
}

orlop_status specimen_detach(struct specimen *specimen)
{
    return trial_expect(specimen->trial, ORLOP_OK, "detach", specimen_detach_try(specimen));
}

orlop_status specimen_destroy(struct specimen *specimen)
{
    STEP(specimen_detach(specimen));
    return trial_expect(specimen->trial, ORLOP_OK, "destroy",
                        CALL(specimen->trial, volume, destroy, &specimen->volume));
}

bool specimen_is_device(const struct specimen *specimen)
{
    return specimen->trial->volume->plugin->volume.form == ORLOP_FORM_DEVICE;
}

const char *specimen_folder(const struct specimen *specimen)
{
    return text_or(specimen->mount_path, specimen->volume.source);
}

static bool is_raw(const struct specimen *specimen)
{
    return specimen_is_device(specimen) && !specimen->mount_path;
}

int specimen_open(const struct specimen *specimen, const char *file, int flags)
{
    if (is_raw(specimen))
        return open(specimen->volume.source, (flags & ~O_CREAT) | O_CLOEXEC);
    AUTO_CLOSE int folder = open(specimen_folder(specimen), O_PATH | O_DIRECTORY | O_CLOEXEC);
    return openat(folder, file, flags | O_CLOEXEC, 0600);
}

static int open_data(const struct specimen *specimen, int flags)
{
    return specimen_open(specimen, "data", flags);
}

static off_t second_offset(const struct specimen *specimen, uint64_t span)
{
    return (off_t)(is_raw(specimen) ? span - SAMPLE_BYTES : SAMPLE_BYTES);
}

/* SAMPLE_BYTES of pseudo-random data, which no backend can compress. */
static void make_noise(uint8_t *bytes, uint64_t *state)
{
    for (size_t i = 0; i < SAMPLE_BYTES; i++) {
        *state = *state * UINT64_C(6364136223846793005) + 1;
        bytes[i] = (uint8_t)(*state >> 56);
    }
}

/* Lasts as long as the trial. NULL if memory ran out. */
static uint8_t *sample(struct specimen *specimen, bool blank)
{
    uint8_t *bytes = call_keep(&specimen->trial->call, calloc(1, SAMPLE_BYTES));
    uint64_t state = specimen->seed;
    if (bytes && !blank)
        make_noise(bytes, &state);
    return bytes;
}

bool specimen_fill(struct specimen *specimen, uint64_t bytes)
{
    uint8_t *piece = sample(specimen, true);
    uint64_t state = specimen->seed;
    AUTO_CLOSE int fd = piece ? open_data(specimen, O_WRONLY | O_CREAT) : -1;
    if (fd < 0)
        return false;
    for (uint64_t written = 0, unsynced = 0; written < bytes;) {
        make_noise(piece, &state);
        ssize_t count = write(fd, piece, (size_t)MIN(SAMPLE_BYTES, bytes - written));
        if (count < 0)
            return false;
        written += (uint64_t)count;
        unsynced += (uint64_t)count;
        /* A remote filesystem reports that it is full only when the data is synced. */
        if (unsynced >= SYNC_BYTES || written == bytes) {
            if (fsync(fd) < 0)
                return false;
            unsynced = 0;
        }
        /* Report progress, so that a long write is not taken for a hang. */
        trace_activity(specimen->trial->terms->trace, specimen->trial->number, NULL);
    }
    return true;
}

orlop_status specimen_write(struct specimen *specimen, uint64_t span)
{
    const uint8_t *bytes = sample(specimen, false);
    AUTO_CLOSE int fd = open_data(specimen, O_WRONLY | O_CREAT);
    REQUIRE(specimen->trial,
            bytes && fd >= 0 && pwrite(fd, bytes, SAMPLE_BYTES, 0) == SAMPLE_BYTES &&
                pwrite(fd, bytes, SAMPLE_BYTES, second_offset(specimen, span)) == SAMPLE_BYTES &&
                fsync(fd) == 0,
            "cannot write to %s: %m", specimen->volume.source);
    return ORLOP_OK;
}

static orlop_status compare(struct specimen *specimen, uint64_t span, bool blank)
{
    const uint8_t *wanted = sample(specimen, blank);
    uint8_t *found = sample(specimen, true);
    AUTO_CLOSE int fd = open_data(specimen, O_RDONLY);
    REQUIRE(specimen->trial, wanted && found && fd >= 0, "the data that was written is gone: %m");
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    const off_t offsets[] = {0, second_offset(specimen, span)};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        REQUIRE(specimen->trial, pread(fd, found, SAMPLE_BYTES, offsets[i]) == SAMPLE_BYTES,
                "cannot read all the data back");
        REQUIRE(specimen->trial, memcmp(found, wanted, SAMPLE_BYTES) == 0, "%s",
                blank ? "a new volume shows earlier data" : "the data has changed");
    }
    return ORLOP_OK;
}

orlop_status specimen_verify(struct specimen *specimen, uint64_t span)
{
    return compare(specimen, span, false);
}

orlop_status specimen_verify_blank(struct specimen *specimen, uint64_t span)
{
    if (specimen_is_device(specimen))
        return compare(specimen, span, true);
    AUTO_CLOSEDIR DIR *folder = opendir(specimen_folder(specimen));
    REQUIRE(specimen->trial, folder && !folder_next(folder), "a new volume shows earlier data");
    return ORLOP_OK;
}
