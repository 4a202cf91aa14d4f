/* Writing a stream. */
#include "outlet.h"
#include "stream.h"
#include "support/base/file.h"
#include "support/cli/output.h"
#include "tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <time.h>

#define READ_BYTES (128 * KIB)
#define DROP_BYTES (64 * MIB)
/* libarchive reads no header above 1 MiB, and each attribute is written in two ways. */
#define MOST_ATTRIBUTE_BYTES (256 * KIB)

struct packer {
    struct archive *archive;
    struct meter *meter;
    struct outlet outlet;
    bool outlet_failed;
    XXH3_state_t *hash;
    uint64_t bytes;
};

struct checksum_text checksum_text(const XXH3_state_t *hash, uint64_t bytes)
{
    XXH128_hash_t sum = XXH3_128bits_digest(hash);
    struct checksum_text result;
    snprintf(result.text, sizeof(result.text), "%016" PRIx64 "%016" PRIx64 " %020" PRIu64 "\n",
             (uint64_t)sum.high64, (uint64_t)sum.low64, bytes);
    return result;
}

static la_ssize_t on_output(UNUSED struct archive *archive, void *data, const void *bytes,
                            size_t length)
{
    struct packer *packer = data;
    XXH3_128bits_update(packer->hash, bytes, length);
    packer->bytes += length;
    packer->outlet_failed = packer->outlet_failed || !outlet_add(&packer->outlet, bytes, length);
    return packer->outlet_failed ? -1 : (la_ssize_t)length;
}

static bool cannot_write(const struct packer *packer, const char *path)
{
    int error = packer->outlet_failed ? packer->outlet.error : 0;
    if (error == EPIPE)
        fail("the reader of the stream has stopped");
    else if (error)
        fail("cannot write the stream: %s", strerror(error));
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

/* What has been read is dropped from the page cache, where it would displace others' data. */
static bool write_range(struct packer *packer, struct archive_entry *entry, int fd,
                        struct range range)
{
    static char buffer[READ_BYTES];
    uint64_t end = range.offset + range.bytes;
    for (uint64_t at = range.offset; at < end;) {
        size_t part = MIN(sizeof(buffer), end - at);
        errno = EIO;
        if (pread(fd, buffer, part, (off_t)at) != (ssize_t)part) {
            fail("cannot read %s: %m", archive_entry_pathname(entry));
            return false;
        }
        if (!write_data(packer, buffer, part))
            return false;
        meter_add(packer->meter, part);
        at += part;
        if (at % DROP_BYTES < part || at == end)
            posix_fadvise(fd, 0, (off_t)at, POSIX_FADV_DONTNEED);
    }
    return true;
}

/* The entry has a list of ranges unless all of it is data. */
static bool write_content(struct packer *packer, struct archive_entry *entry, int fd)
{
    uint64_t size = (uint64_t)archive_entry_size(entry);
    if (archive_entry_sparse_reset(entry) == 0)
        return write_range(packer, entry, fd, (struct range){0, size});
    uint64_t at = 0;
    la_int64_t offset = 0;
    la_int64_t bytes = 0;
    while (archive_entry_sparse_next(entry, &offset, &bytes) == ARCHIVE_OK) {
        const struct range range = {(uint64_t)offset, (uint64_t)bytes};
        if (!skip_hole(packer, range.offset - at) || !write_range(packer, entry, fd, range))
            return false;
        at = range.offset + range.bytes;
    }
    return skip_hole(packer, size - at);
}

static bool write_image(struct packer *packer, int device, const struct raw_map *map)
{
    CLEANUP(entry_clear) struct archive_entry *entry = new_file(ENTRY_IMAGE, map->device_bytes);
    /* An empty range stands for a file that is one hole. */
    for (size_t i = 0; i < MAX(map->count, 1U); i++)
        archive_entry_sparse_add_entry(entry, (la_int64_t)map->ranges[i].offset,
                                       (la_int64_t)map->ranges[i].bytes);
    return write_header(packer, entry) && write_content(packer, entry, device);
}

static bool cannot_read(struct archive *disk, const char *path)
{
    fail("cannot read %s: %s: %s", text_or(path, "the volume"), archive_error_string(disk),
         strerror(archive_errno(disk)));
    return false;
}

/* libarchive writes an ACL as text, in which an id of 2^31 or more becomes root's. So each is also
 * written as the kernel has it. */
static bool add_exact_acls(struct archive_entry *entry, int root, const char *name)
{
    static const char *const keys[] = {ATTRIBUTE_ACL "access", ATTRIBUTE_ACL "default"};
    static char value[XATTR_SIZE_MAX];
    if (archive_entry_acl_types(entry) == 0)
        return true;
    AUTO_FREE char *path = must(text_format("/proc/self/fd/%d/%s", root, name));
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        ssize_t size = lgetxattr(path, keys[i], value, sizeof(value));
        if (size >= 0) {
            archive_entry_xattr_add_entry(entry, keys[i], value, (size_t)size);
        } else if (errno != ENODATA) {
            fail("cannot read the ACL of %s: %m", name);
            return false;
        }
    }
    return true;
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

static bool write_entry(struct packer *packer, int root, struct archive_entry *entry,
                        struct archive_entry_linkresolver *links)
{
    /* As in any tar archive. Whoever listened on it makes it again. */
    if (archive_entry_filetype(entry) == AE_IFSOCK)
        return true;
    if (!add_exact_acls(entry, root, archive_entry_pathname(entry)))
        return false;
    AUTO_FREE char *path = must(text_format(ENTRY_TREE "%s", archive_entry_pathname(entry) + 1));
    archive_entry_copy_pathname(entry, path);
    archive_entry_unset_ctime(entry);
    if (archive_entry_filetype(entry) != AE_IFREG)
        archive_entry_set_size(entry, 0);
    struct archive_entry *unused = NULL;
    archive_entry_linkify(links, &entry, &unused);
    if (!keep_portable_attributes(entry) || !write_header(packer, entry))
        return false;
    if (archive_entry_size(entry) == 0)
        return true;
    AUTO_CLOSE int fd =
        openat(root, path + strlen(ENTRY_TREE "/"), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        fail("cannot read %s: %m", path);
    return fd >= 0 && write_content(packer, entry, fd);
}

static bool write_entries(struct packer *packer, int root, struct archive *disk,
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
        if (!write_entry(packer, root, entry, links))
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
                       ? write_entries(packer, root, disk, links)
                       : cannot_read(disk, NULL);
    archive_entry_linkresolver_free(links);
    archive_read_free(disk);
    if (fchdir(origin) == 0)
        return written;
    fail("cannot return to the working folder: %m");
    return false;
}

static bool write_end(struct packer *packer)
{
    if (archive_write_close(packer->archive) != ARCHIVE_OK)
        return cannot_write(packer, "its end");
    packer->outlet_failed = !outlet_finish(&packer->outlet);
    return !packer->outlet_failed || cannot_write(packer, "its end");
}

bool stream_write(int output, json_t *description, int source, const struct raw_map *map,
                  struct meter *meter)
{
    struct packer packer = {
        .archive = must(archive_write_new()), .meter = meter, .hash = must(XXH3_createState())};
    outlet_open(&packer.outlet, output);
    XXH3_128bits_reset(packer.hash);
    archive_write_set_format_pax(packer.archive);
    /* Unbuffered, so that the hash has seen all that was written. */
    archive_write_set_bytes_per_block(packer.archive, 0);
    bool opened = archive_write_open(packer.archive, &packer, NULL, on_output, NULL) == ARCHIVE_OK;
    bool written = (opened || cannot_write(&packer, "anything")) &&
                   write_description(&packer, description) &&
                   (map ? write_image(&packer, source, map) : write_tree(&packer, source)) &&
                   write_checksum(&packer) && write_end(&packer);
    /* After a failure, libarchive would pad the entry and end the archive. */
    packer.outlet_failed = true;
    archive_write_free(packer.archive);
    outlet_close(&packer.outlet);
    XXH3_freeState(packer.hash);
    return written;
}
