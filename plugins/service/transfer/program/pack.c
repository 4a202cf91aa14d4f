/* Writing a stream. */
#include "stream.h"
#include "support/base/file.h"
#include "support/cli/output.h"
#include "tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <time.h>

#define BUFFER_BYTES (256 * KIB)
/* libarchive reads no header above 1 MiB, and each attribute is written in two ways. */
#define MOST_ATTRIBUTE_BYTES (256 * KIB)
/* So much is handed to the disk at a time, so that a file's last sync has little left to do. */
#define WRITEBACK_BYTES (8 * MIB)

struct packer {
    struct archive *archive;
    struct meter *meter;
    int output;
    XXH3_state_t *hash;
    uint64_t bytes;
    uint64_t written_back;
    /* Why the output failed, as an errno value; or 0. */
    int error;
    size_t held;
    char buffer[BUFFER_BYTES];
};

struct checksum_text checksum_text(const XXH3_state_t *hash, uint64_t bytes)
{
    XXH128_hash_t sum = XXH3_128bits_digest(hash);
    struct checksum_text result;
    snprintf(result.text, sizeof(result.text), "%016" PRIx64 "%016" PRIx64 " %020" PRIu64 "\n",
             (uint64_t)sum.high64, (uint64_t)sum.low64, bytes);
    return result;
}

static bool send_bytes(struct packer *packer, const void *bytes, size_t length)
{
    if (!packer->error && !file_write_all(packer->output, bytes, length))
        packer->error = errno;
    if (packer->bytes - packer->written_back >= WRITEBACK_BYTES) {
        packer->written_back = packer->bytes;
        sync_file_range(packer->output, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return !packer->error;
}

static bool flush(struct packer *packer)
{
    size_t held = packer->held;
    packer->held = 0;
    return send_bytes(packer, packer->buffer, held);
}

static la_ssize_t on_output(UNUSED struct archive *archive, void *data, const void *bytes,
                            size_t length)
{
    struct packer *packer = data;
    XXH3_128bits_update(packer->hash, bytes, length);
    packer->bytes += length;
    for (size_t at = 0; at < length;) {
        size_t part = MIN(length - at, BUFFER_BYTES - packer->held);
        memcpy(packer->buffer + packer->held, (const char *)bytes + at, part);
        packer->held += part;
        at += part;
        if (packer->held == BUFFER_BYTES && !flush(packer))
            return -1;
    }
    return (la_ssize_t)length;
}

static bool cannot_write(const struct packer *packer, const char *path)
{
    if (packer->error == EPIPE)
        fail("the reader of the stream has stopped");
    else if (packer->error)
        fail("cannot write the stream: %s", strerror(packer->error));
    else
        fail("cannot export %s: %s", path, archive_error_string(packer->archive));
    return false;
}

/* In the C locale, a name that is not ASCII is written as bytes, with a warning. That is wanted:
 * libarchive would normalize a name in UTF-8 when it reads it. */
static bool write_header(struct packer *packer, struct archive_entry *entry)
{
    return archive_write_header(packer->archive, entry) >= ARCHIVE_WARN ||
           cannot_write(packer, archive_entry_pathname(entry));
}

static bool write_data(struct packer *packer, const void *bytes, size_t length)
{
    return archive_write_data(packer->archive, bytes, length) == (la_ssize_t)length ||
           cannot_write(packer, "its data");
}

/* libarchive wants to be given a hole's bytes, though it neither reads nor writes them. */
static bool skip_hole(struct packer *packer, uint64_t bytes)
{
    static char zeros[16 * MIB];
    for (size_t part = 0; bytes > 0; bytes -= part) {
        part = MIN(bytes, sizeof(zeros));
        if (!write_data(packer, zeros, part))
            return false;
    }
    return true;
}

static void entry_clear(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static struct archive_entry *new_file(const char *name, uint64_t bytes)
{
    struct archive_entry *entry = must(archive_entry_new());
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)bytes);
    return entry;
}

static bool write_description(struct packer *packer, json_t *description)
{
    AUTO_FREE char *json = must(json_print_as(description, JSON_INDENT(2)));
    AUTO_FREE char *text = must(text_format("%s\n", json));
    CLEANUP(entry_clear) struct archive_entry *entry = new_file(ENTRY_DESCRIPTION, strlen(text));
    return write_header(packer, entry) && write_data(packer, text, strlen(text));
}

static bool write_checksum(struct packer *packer)
{
    size_t length = sizeof(struct checksum_text) - 1;
    CLEANUP(entry_clear) struct archive_entry *entry = new_file(ENTRY_CHECKSUM, length);
    return write_header(packer, entry) &&
           write_data(packer, checksum_text(packer->hash, packer->bytes).text, length);
}

static bool write_image(struct packer *packer, int device, const struct raw_map *map)
{
    CLEANUP(entry_clear) struct archive_entry *entry = new_file(ENTRY_IMAGE, map->device_bytes);
    /* An empty range stands for a file that is one hole. */
    for (size_t i = 0; i < MAX(map->count, 1U); i++)
        archive_entry_sparse_add_entry(entry, (la_int64_t)map->ranges[i].offset,
                                       (la_int64_t)map->ranges[i].bytes);
    if (!write_header(packer, entry))
        return false;
    AUTO_FREE char *buffer = must(malloc(BUFFER_BYTES));
    uint64_t at = 0;
    for (const struct range *range = map->ranges; range < map->ranges + map->count; range++) {
        if (!skip_hole(packer, range->offset - at))
            return false;
        for (at = range->offset; at < range->offset + range->bytes;) {
            size_t part = MIN(BUFFER_BYTES, range->offset + range->bytes - at);
            if (!raw_read(device, buffer, part, at) || !write_data(packer, buffer, part))
                return false;
            meter_add(packer->meter, part);
            at += part;
        }
    }
    return skip_hole(packer, map->device_bytes - at);
}

static bool cannot_read(struct archive *disk, const char *path)
{
    fail("cannot read %s: %s: %s", text_or(path, "the volume"), archive_error_string(disk),
         strerror(archive_errno(disk)));
    return false;
}

static bool write_content(struct packer *packer, struct archive *disk, struct archive_entry *entry)
{
    la_int64_t at = 0;
    for (;;) {
        const void *bytes = NULL;
        size_t length = 0;
        la_int64_t offset = 0;
        int status = archive_read_data_block(disk, &bytes, &length, &offset);
        if (status == ARCHIVE_EOF)
            return skip_hole(packer, (uint64_t)(archive_entry_size(entry) - at));
        if (status != ARCHIVE_OK)
            return cannot_read(disk, archive_entry_pathname(entry));
        if (!skip_hole(packer, (uint64_t)(offset - at)) || !write_data(packer, bytes, length))
            return false;
        meter_add(packer->meter, length);
        at = offset + (la_int64_t)length;
    }
}

static bool keep_portable_attributes(struct archive_entry *entry)
{
    if (archive_entry_xattr_count(entry) == 0)
        return true;
    CLEANUP(entry_clear) struct archive_entry *all = must(archive_entry_clone(entry));
    archive_entry_xattr_clear(entry);
    archive_entry_xattr_reset(all);
    const char *name = NULL;
    const void *value = NULL;
    size_t total = 0;
    for (size_t size = 0; archive_entry_xattr_next(all, &name, &value, &size) == ARCHIVE_OK;) {
        total += size + 3 * strlen(name) + 32;
        if (attribute_is_portable(name))
            archive_entry_xattr_add_entry(entry, name, value, size);
    }
    if (total > MOST_ATTRIBUTE_BYTES)
        fail("%s has over 256Ki of extended attributes, which no import could read: remove some",
             archive_entry_pathname(entry));
    return total <= MOST_ATTRIBUTE_BYTES;
}

static bool write_entry(struct packer *packer, struct archive *disk, struct archive_entry *entry,
                        struct archive_entry_linkresolver *links)
{
    /* As in any tar archive. Whoever listened on it makes it again. */
    if (archive_entry_filetype(entry) == AE_IFSOCK)
        return true;
    AUTO_FREE char *path = must(text_format(ENTRY_TREE "%s", archive_entry_pathname(entry) + 1));
    archive_entry_copy_pathname(entry, path);
    archive_entry_unset_ctime(entry);
    if (archive_entry_filetype(entry) != AE_IFREG)
        archive_entry_set_size(entry, 0);
    struct archive_entry *unused = NULL;
    archive_entry_linkify(links, &entry, &unused);
    return keep_portable_attributes(entry) && write_header(packer, entry) &&
           (archive_entry_size(entry) == 0 || write_content(packer, disk, entry));
}

static bool write_entries(struct packer *packer, struct archive *disk,
                          struct archive_entry_linkresolver *links)
{
    CLEANUP(entry_clear) struct archive_entry *entry = must(archive_entry_new());
    for (;;) {
        int status = archive_read_next_header2(disk, entry);
        if (status == ARCHIVE_EOF)
            return true;
        /* A warning too means that something would be left out. */
        if (status != ARCHIVE_OK || archive_read_disk_descend(disk) != ARCHIVE_OK)
            return cannot_read(disk, archive_entry_pathname(entry));
        if (!write_entry(packer, disk, entry, links))
            return false;
    }
}

static bool write_tree(struct packer *packer, int root)
{
    AUTO_CLOSE int origin = open(".", O_PATH | O_CLOEXEC);
    struct archive *disk = must(archive_read_disk_new());
    struct archive_entry_linkresolver *links = must(archive_entry_linkresolver_new());
    archive_entry_linkresolver_set_strategy(links, archive_format(packer->archive));
    archive_read_disk_set_symlink_physical(disk);
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_FFLAGS);
    bool written = fchdir(root) == 0 && archive_read_disk_open(disk, ".") == ARCHIVE_OK
                       ? write_entries(packer, disk, links)
                       : cannot_read(disk, NULL);
    archive_entry_linkresolver_free(links);
    archive_read_free(disk);
    if (fchdir(origin) == 0)
        return written;
    fail("cannot return to the working folder: %m");
    return false;
}

bool stream_write(int output, json_t *description, int source, const struct raw_map *map,
                  struct meter *meter)
{
    AUTO_FREE struct packer *packer = must(calloc(1, sizeof(*packer)));
    packer->archive = must(archive_write_new());
    packer->hash = must(XXH3_createState());
    packer->output = output;
    packer->meter = meter;
    XXH3_128bits_reset(packer->hash);
    fcntl(output, F_SETPIPE_SZ, (int)MIB);
    archive_write_set_format_pax(packer->archive);
    /* Unbuffered, so that the hash has seen all that was written. */
    archive_write_set_bytes_per_block(packer->archive, 0);
    bool opened = archive_write_open(packer->archive, packer, NULL, on_output, NULL) == ARCHIVE_OK;
    bool written = (opened || cannot_write(packer, "anything")) &&
                   write_description(packer, description) &&
                   (map ? write_image(packer, source, map) : write_tree(packer, source)) &&
                   write_checksum(packer) &&
                   ((archive_write_close(packer->archive) == ARCHIVE_OK && flush(packer)) ||
                    cannot_write(packer, "its end"));
    if (!written) {
        packer->error = ECANCELED;
        archive_write_fail(packer->archive);
    }
    archive_write_free(packer->archive);
    XXH3_freeState(packer->hash);
    return written;
}
