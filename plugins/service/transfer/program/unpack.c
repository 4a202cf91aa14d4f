/* Reading a stream, in which nothing is trusted. */
#include "stream.h"
#include "support/base/file.h"
#include "support/cli/output.h"
#include "tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <event2/http.h>
#include <sys/xattr.h>

#define BLOCK_BYTES (256 * KIB)
#define TAR_BLOCK UINT64_C(512)
/* Two blocks of zeros end an archive. A tape or a copy may add more. */
#define END_BYTES (2 * TAR_BLOCK)
#define MOST_PADDING (16 * MIB)

struct stream {
    /* The first gives the bytes, uncompressed if need be. The second reads them as an archive. */
    struct archive *input;
    struct archive *archive;
    struct archive_entry *entry;
    json_t *description;

    XXH3_state_t *hash;
    /* The block that the archive was given last, which is not hashed yet, and where it begins. */
    const char *block;
    size_t block_bytes;
    uint64_t block_offset;
    bool at_end;
    bool input_failed;
};

static la_ssize_t on_input(UNUSED struct archive *archive, void *data, const void **bytes)
{
    struct stream *stream = data;
    XXH3_128bits_update(stream->hash, stream->block, stream->block_bytes);
    stream->block_offset += stream->block_bytes;
    stream->block_bytes = 0;
    la_int64_t offset = 0;
    int status = stream->at_end
                     ? ARCHIVE_EOF
                     : archive_read_data_block(stream->input, bytes, &stream->block_bytes, &offset);
    stream->at_end = status != ARCHIVE_OK;
    stream->input_failed |= status != ARCHIVE_OK && status != ARCHIVE_EOF;
    stream->block = *bytes;
    if (stream->at_end)
        stream->block_bytes = 0;
    return stream->input_failed ? -1 : (la_ssize_t)stream->block_bytes;
}

static bool is_damaged(const char *how)
{
    fail("the stream is damaged: %s", how);
    hint("export it again, and see that nothing on the way alters it, as a terminal does");
    return false;
}

static bool cannot_read(const struct stream *stream)
{
    if (stream->input_failed) {
        fail("cannot read the stream: %s",
             text_or(archive_error_string(stream->input), "it is cut short or damaged"));
    } else if (stream->at_end) {
        fail("the stream is cut short");
        hint("see whether the export, or the copy of its file, ended with an error");
    } else {
        is_damaged(text_or(archive_error_string(stream->archive), "it ends before its checksum"));
    }
    return false;
}

static bool is_foreign(void)
{
    fail("this is not what orlop export writes, which begins with " ENTRY_DESCRIPTION);
    hint("to bring in other files, create and mount a volume, and unpack them there");
    return false;
}

static bool entry_is(const struct stream *stream, const char *name)
{
    return text_equal(archive_entry_pathname(stream->entry), name) &&
           archive_entry_filetype(stream->entry) == AE_IFREG;
}

static bool next_entry(struct stream *stream)
{
    return archive_read_next_header(stream->archive, &stream->entry) == ARCHIVE_OK ||
           cannot_read(stream);
}

/* The entry's allocated content, or NULL. */
static char *read_text(struct stream *stream, size_t longest)
{
    la_int64_t size = archive_entry_size(stream->entry);
    if (size < 0 || (uint64_t)size > longest) {
        is_damaged("one of its own entries is too large");
        return NULL;
    }
    AUTO_FREE char *text = must(calloc(1, (size_t)size + 1));
    bool whole = archive_read_data(stream->archive, text, (size_t)size) == size;
    return whole || cannot_read(stream) ? TAKE(text) : NULL;
}

static bool open_input(struct stream *stream, int input)
{
    archive_read_support_filter_bzip2(stream->input);
    archive_read_support_filter_gzip(stream->input);
    archive_read_support_filter_lz4(stream->input);
    archive_read_support_filter_xz(stream->input);
    archive_read_support_filter_zstd(stream->input);
    archive_read_support_format_empty(stream->input);
    archive_read_support_format_raw(stream->input);
    fcntl(input, F_SETPIPE_SZ, (int)MIB);
    int status = archive_read_open_fd(stream->input, input, BLOCK_BYTES);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(stream->input, &stream->entry);
    if (status == ARCHIVE_EOF) {
        fail("the stream is empty");
        hint("see whether the export failed; ssh needs no -n, and kubectl exec needs -i");
        return false;
    }
    stream->input_failed = status != ARCHIVE_OK;
    return !stream->input_failed || cannot_read(stream);
}

static bool read_description(struct stream *stream)
{
    archive_read_support_format_tar(stream->archive);
    if (archive_read_open(stream->archive, stream, NULL, on_input, NULL) != ARCHIVE_OK)
        return stream->input_failed ? cannot_read(stream) : is_foreign();
    if (!next_entry(stream))
        return false;
    if (!entry_is(stream, ENTRY_DESCRIPTION))
        return is_foreign();
    AUTO_FREE char *text = read_text(stream, LONGEST_DESCRIPTION);
    if (!text)
        return false;
    stream->description = json_parse(text);
    int64_t version = json_integer_at(stream->description, "version", 0);
    if (version > STREAM_FORMAT) {
        fail("a newer orlop wrote this stream, in format %lld", (long long)version);
        hint("upgrade orlop here; this one reads format %d", STREAM_FORMAT);
        return false;
    }
    return version == STREAM_FORMAT || is_damaged(ENTRY_DESCRIPTION " cannot be read");
}

struct stream *stream_open(int input, json_t **description)
{
    CLEANUP(stream_close) struct stream *stream = must(calloc(1, sizeof(*stream)));
    stream->input = must(archive_read_new());
    stream->archive = must(archive_read_new());
    stream->hash = must(XXH3_createState());
    XXH3_128bits_reset(stream->hash);
    if (!open_input(stream, input) || !read_description(stream))
        return NULL;
    *description = stream->description;
    return TAKE(stream);
}

void stream_close(struct stream **stream)
{
    if (!*stream)
        return;
    archive_read_free((*stream)->archive);
    archive_read_free((*stream)->input);
    XXH3_freeState((*stream)->hash);
    json_decref((*stream)->description);
    free(TAKE(*stream));
}

/* Only zeros may follow, or it would go unnoticed that two streams were joined. */
static bool read_end(struct stream *stream, uint64_t from)
{
    uint64_t least = roundup(from, TAR_BLOCK) + END_BYTES;
    for (const void *bytes = NULL; !stream->at_end; on_input(NULL, stream, &bytes)) {
        size_t skipped = MIN(from - MIN(from, stream->block_offset), stream->block_bytes);
        if (!bytes_are_zero(stream->block + skipped, stream->block_bytes - skipped) ||
            stream->block_offset > least + MOST_PADDING)
            return is_damaged("something follows its end");
    }
    return (!stream->input_failed && stream->block_offset >= least) || cannot_read(stream);
}

/* The archive has just read the checksum's header, which therefore ends in the last block. */
static bool read_checksum(struct stream *stream)
{
    uint64_t position = (uint64_t)archive_filter_bytes(stream->archive, 0);
    if (position < stream->block_offset)
        return is_damaged("its checksum is not where it belongs");
    XXH3_128bits_update(stream->hash, stream->block, position - stream->block_offset);
    const struct checksum_text found = checksum_text(stream->hash, position);
    AUTO_FREE char *stated = read_text(stream, sizeof(found.text) - 1);
    return stated && (text_equal(stated, found.text) || is_damaged("its checksum is wrong")) &&
           read_end(stream, position + strlen(found.text));
}

/* Takes a block of the entry's data. */
typedef bool block_fn(void *data, const void *bytes, size_t length, la_int64_t offset);

static bool read_blocks(struct stream *stream, block_fn *take, void *data, struct meter *meter)
{
    uint64_t size = (uint64_t)archive_entry_size(stream->entry);
    for (;;) {
        const void *bytes = NULL;
        size_t length = 0;
        la_int64_t offset = 0;
        int status = archive_read_data_block(stream->archive, &bytes, &length, &offset);
        if (status != ARCHIVE_OK)
            return status == ARCHIVE_EOF || cannot_read(stream);
        if (offset < 0 || (uint64_t)offset + length > size)
            return is_damaged("an entry has data past its own end");
        if (length > 0 && !take(data, bytes, length, offset))
            return false;
        meter_add(meter, length);
    }
}

static bool write_to_device(void *data, const void *bytes, size_t length, la_int64_t offset)
{
    return raw_write(*(const int *)data, bytes, length, (uint64_t)offset);
}

bool stream_read_image(struct stream *stream, int device, uint64_t device_bytes,
                       struct meter *meter)
{
    if (!next_entry(stream))
        return false;
    if (!entry_is(stream, ENTRY_IMAGE) ||
        (uint64_t)archive_entry_size(stream->entry) > device_bytes)
        return is_damaged("it does not have the " ENTRY_IMAGE " that it describes");
    return read_blocks(stream, write_to_device, &device, meter) && next_entry(stream) &&
           (entry_is(stream, ENTRY_CHECKSUM) ? read_checksum(stream)
                                             : is_damaged("it has more than one image"));
}

/* ---- Files ---- */

struct acl {
    struct acl *next;
    char *path;
    char *key;
    size_t bytes;
    char value[];
};

struct extraction {
    struct archive *disk;
    struct archive_entry *entry;
    /* A folder's are set last, or what is made in it would inherit them. */
    struct acl *folder_acls;
};

static bool cannot_write(const struct extraction *extraction)
{
    int error = archive_errno(extraction->disk);
    fail("cannot write %s: %s%s%s", archive_entry_pathname(extraction->entry),
         text_or(archive_error_string(extraction->disk), "it failed"), error > 0 ? ": " : "",
         error > 0 ? strerror(error) : "");
    if (error == ENOSPC || error == EDQUOT)
        hint("give a larger --size");
    else if (archive_entry_xattr_count(extraction->entry) > 0)
        hint(ATTRIBUTE_HINT);
    return false;
}

static bool write_to_file(void *data, const void *bytes, size_t length, la_int64_t offset)
{
    const struct extraction *extraction = data;
    return archive_write_data_block(extraction->disk, bytes, length, offset) == ARCHIVE_OK ||
           cannot_write(extraction);
}

/* "data/a" becomes "./a", allocated. NULL for what lies elsewhere. */
static char *path_in_volume(const char *path)
{
    return path && path_within(path, ENTRY_TREE)
               ? must(text_format(".%s", path + strlen(ENTRY_TREE)))
               : NULL;
}

static bool has_attribute(struct archive_entry *entry, const char *wanted)
{
    const char *name = NULL;
    const void *value = NULL;
    size_t size = 0;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        if (text_equal(name, wanted))
            return true;
    }
    return false;
}

/* An attribute is written twice, once for GNU tar. libarchive leaves the name of that one escaped,
 * and would so make a second attribute of "user.a b". */
static void drop_escaped_attributes(struct archive_entry *entry)
{
    if (archive_entry_xattr_count(entry) == 0)
        return;
    struct archive_entry *all = must(archive_entry_clone(entry));
    struct archive_entry *names = must(archive_entry_clone(entry));
    archive_entry_xattr_clear(entry);
    archive_entry_xattr_reset(all);
    const char *name = NULL;
    const void *value = NULL;
    for (size_t size = 0; archive_entry_xattr_next(all, &name, &value, &size) == ARCHIVE_OK;) {
        AUTO_FREE char *plain = must(evhttp_uridecode(name, 0, NULL));
        if (text_equal(plain, name) || !has_attribute(names, plain))
            archive_entry_xattr_add_entry(entry, name, value, size);
    }
    archive_entry_free(all);
    archive_entry_free(names);
}

/* libarchive passes these attributes over. The ACLs that it sets from their text may be wrong, and
 * it reports no failure for a folder's. */
static void note_acls(struct archive_entry *entry, struct acl **list)
{
    const char *key = NULL;
    const void *value = NULL;
    archive_entry_xattr_reset(entry);
    for (size_t size = 0; archive_entry_xattr_next(entry, &key, &value, &size) == ARCHIVE_OK;) {
        if (!text_starts(key, ATTRIBUTE_ACL))
            continue;
        struct acl *acl = must(malloc(sizeof(*acl) + size));
        *acl = (struct acl){*list, must(strdup(archive_entry_pathname(entry))), must(strdup(key)),
                            size};
        if (size > 0)
            memcpy(acl->value, value, size);
        *list = acl;
    }
}

/* Frees the list. It sets them only while all is `good`, and returns whether it still is. */
static bool set_acls(struct acl *list, bool good)
{
    while (list) {
        AUTO_FREE struct acl *acl = list;
        list = acl->next;
        if (good && lsetxattr(acl->path, acl->key, acl->value, acl->bytes, 0) < 0) {
            fail("cannot set the ACL of %s: %m", acl->path);
            hint(ATTRIBUTE_HINT);
            good = false;
        }
        free(acl->path);
        free(acl->key);
    }
    return good;
}

static bool extract_entry(struct stream *stream, struct extraction *extraction, struct meter *meter)
{
    struct archive *disk = extraction->disk;
    struct archive_entry *entry = extraction->entry = stream->entry;
    const char *link = archive_entry_hardlink(entry);
    AUTO_FREE char *path = path_in_volume(archive_entry_pathname(entry));
    AUTO_FREE char *original = path_in_volume(link);
    if (!path || (link && !original))
        return is_damaged("an entry lies outside its folder " ENTRY_TREE);
    /* Data for a link could reach a device through its node. */
    if ((link || archive_entry_filetype(entry) != AE_IFREG) && archive_entry_size(entry) != 0)
        return is_damaged("an entry that is no file has data");
    archive_entry_copy_pathname(entry, path);
    if (original)
        archive_entry_copy_hardlink(entry, original);
    drop_escaped_attributes(entry);
    if (archive_write_header(disk, entry) != ARCHIVE_OK)
        return cannot_write(extraction);
    struct acl *acls = NULL;
    note_acls(entry, archive_entry_filetype(entry) == AE_IFDIR ? &extraction->folder_acls : &acls);
    bool written = read_blocks(stream, write_to_file, extraction, meter) &&
                   (archive_write_finish_entry(disk) == ARCHIVE_OK || cannot_write(extraction));
    return set_acls(acls, written);
}

static bool extract_all(struct stream *stream, struct meter *meter)
{
    struct archive *disk = must(archive_write_disk_new());
    archive_write_disk_set_options(
        disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                  ARCHIVE_EXTRACT_ACL | ARCHIVE_EXTRACT_XATTR | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                  ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    bool good = next_entry(stream);
    struct extraction extraction = {disk, stream->entry};
    /* The first entry is the top folder. libarchive does not mend the times of one that exists. */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {good ? archive_entry_mtime(stream->entry) : 0,
                                      good ? archive_entry_mtime_nsec(stream->entry) : 0}};
    while (good && !entry_is(stream, ENTRY_CHECKSUM))
        good = extract_entry(stream, &extraction, meter) && next_entry(stream);
    /* Closing gives the folders their modes and times. */
    good = good && (archive_write_close(disk) == ARCHIVE_OK || cannot_write(&extraction));
    archive_write_free(disk);
    good = set_acls(extraction.folder_acls, good);
    utimensat(AT_FDCWD, "/", times, 0);
    return good && read_checksum(stream);
}

/* libarchive refuses paths that lead out. With the volume as the root folder, none could anyway. */
bool stream_read_tree(struct stream *stream, int root, struct meter *meter)
{
    AUTO_CLOSE int host = open("/", O_PATH | O_CLOEXEC);
    if (host < 0 || fchdir(root) < 0 || chroot(".") < 0) {
        fail("cannot confine the import to its volume: %m");
        return false;
    }
    bool extracted = extract_all(stream, meter);
    if (fchdir(host) == 0 && chroot(".") == 0)
        return extracted;
    fail("cannot leave the volume: %m");
    return false;
}
