#include "content.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"

#include <blkid.h>

#define END_BYTES (8 * MIB)
#define SAMPLE_BYTES (128 * KIB)
#define SAMPLES 256
#define AMBIVALENT (-2)

static void probe_free(blkid_probe *probe)
{
    blkid_free_probe(*probe);
}

static bool copy_value(struct orlop_call *call, blkid_probe probe, const char *name,
                       const char **copy)
{
    const char *value = NULL;
    if (blkid_probe_lookup_value(probe, name, &value, NULL) < 0)
        return true;
    *copy = orlop_format(call, "%s", value);
    return *copy;
}

orlop_status content_probe(struct orlop_call *call, const char *path, struct content *content)
{
    *content = (struct content){0};
    CLEANUP(probe_free) blkid_probe probe = blkid_new_probe_from_filename(path);
    if (!probe)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot open %s: %m", path);
    blkid_probe_enable_partitions(probe, 1);
    blkid_probe_set_partitions_flags(probe, BLKID_PARTS_ENTRY_DETAILS);
    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE |
                                                 BLKID_SUBLKS_UUID | BLKID_SUBLKS_BADCSUM);
    int found = blkid_do_safeprobe(probe);
    if (found == AMBIVALENT)
        return orlop_fail(call, ORLOP_INVALID,
                          "%s holds several signatures: \"wipefs %s\" lists them", path, path);
    if (found < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", path);
    const char *usage = NULL;
    if (!copy_value(call, probe, "TYPE", &content->type) ||
        !copy_value(call, probe, "USAGE", &usage) ||
        !copy_value(call, probe, "UUID", &content->uuid) ||
        !copy_value(call, probe, "PTTYPE", &content->partition_table) ||
        !copy_value(call, probe, "PART_ENTRY_UUID", &content->partition_uuid))
        return ORLOP_FINAL;
    content->is_filesystem = text_equal(usage, "filesystem");
    content->is_member = text_equal(usage, "raid") || text_equal(usage, "crypto");
    return ORLOP_OK;
}

struct survey {
    int fd;
    uint64_t device_bytes;
    char *buffer;
    bool blank;
};

/* False if it could not be read. */
static bool survey_range(struct survey *survey, uint64_t from, uint64_t length)
{
    uint64_t end = MIN(from + length, survey->device_bytes);
    while (survey->blank && from < end) {
        ssize_t count =
            pread(survey->fd, survey->buffer, MIN(SAMPLE_BYTES, end - from), (off_t)from);
        if (count == 0)
            errno = EIO;
        if (count <= 0)
            return false;
        survey->blank = bytes_are_zero(survey->buffer, (size_t)count);
        from += (uint64_t)count;
    }
    return true;
}

orlop_status content_is_blank(struct orlop_call *call, const char *path, bool *blank)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *buffer = malloc(SAMPLE_BYTES);
    struct survey survey = {.fd = fd, .buffer = buffer, .blank = true};
    bool readable = fd >= 0 && buffer && device_bytes(fd, &survey.device_bytes);
    uint64_t bytes = survey.device_bytes;
    if (readable)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    /* btrfs has its first backup superblock at 64 MiB, and ext at 128 MiB. */
    readable = readable && survey_range(&survey, 0, END_BYTES) &&
               survey_range(&survey, bytes - MIN(bytes, END_BYTES), END_BYTES) &&
               survey_range(&survey, 64 * MIB, SAMPLE_BYTES) &&
               survey_range(&survey, 128 * MIB, SAMPLE_BYTES);
    for (uint64_t i = 1; readable && i < SAMPLES; i++)
        readable = survey_range(&survey, bytes / SAMPLES * i, SAMPLE_BYTES);
    if (!readable)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", path);
    *blank = survey.blank;
    return ORLOP_OK;
}
