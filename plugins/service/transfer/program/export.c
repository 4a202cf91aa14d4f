#include "claims.h"
#include "program.h"
#include "stream.h"
#include "support/base/file.h"
#include "support/cli/names.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"
#include "tree.h"

#include <libgen.h>

/* The snapshots service has these. */
#define SNAPSHOT_PATH "/apis/snapshot.storage.k8s.io/v1/namespaces/%s/volumesnapshots/%s"
#define SNAPSHOT_DETAILS "/orlop/v1/snapshots?namespace=%s&name=%s"

const char *volatile unfinished_file;

/* A regular file gets its name only once it is whole, so a failure leaves an earlier one intact. */
struct output {
    int fd;
    const char *path;
    /* Where the path leads, if it is to a regular file; and that file's name until it is whole. */
    char *file;
    char *draft;
};

static void output_clear(struct output *output)
{
    if (output->draft)
        unlink(output->draft);
    unfinished_file = NULL;
    free(output->file);
    free(output->draft);
    if (output->path)
        cleanup_close(&output->fd);
}

/* As /dev/stdout is. A new file in its place would not be the one that the caller has open. */
static bool is_standard_output(const char *path)
{
    struct stat named;
    struct stat output;
    return !path || text_equal(path, "-") ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
            named.st_dev == output.st_dev && named.st_ino == output.st_ino);
}

static bool output_open(struct output *output, const char *path)
{
    struct stat status;
    *output = (struct output){STDOUT_FILENO, is_standard_output(path) ? NULL : path};
    if (!output->path)
        return true;
    output->fd = -1;
    if (lstat(path, &status) < 0)
        output->file = must(strdup(path));
    else if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        output->file = realpath(path, NULL);
    else /* O_EXCL refuses a disk that is in use, and means nothing for the rest. */
        output->fd = open(path, O_WRONLY | O_EXCL | O_CLOEXEC);
    if (output->file) {
        AUTO_FREE char *draft = must(text_format("%s.XXXXXX", output->file));
        output->fd = mkostemp(draft, O_CLOEXEC);
        output->draft = output->fd < 0 ? NULL : TAKE(draft);
        unfinished_file = output->draft;
    }
    if (output->fd < 0)
        fail("cannot write %s: %m", path);
    return output->fd >= 0;
}

static bool output_finish(struct output *output)
{
    bool finished = fsync(output->fd) == 0 || errno == EINVAL || errno == EROFS;
    if (finished && output->draft) {
        AUTO_FREE char *copy = must(strdup(output->file));
        finished = rename(output->draft, output->file) == 0 && folder_sync(dirname(copy));
    }
    if (!finished)
        fail("cannot write %s: %m", text_or(output->path, "the stream"));
    return finished;
}

/* The name in "snapshot/NAME", by any of kubectl's words for the kind; or NULL. */
static const char *snapshot_name(const char *operand)
{
    static const char *const words[] = {"snapshot", "snapshots", "vs", "volumesnapshot",
                                        "volumesnapshots"};
    const char *slash = strchr(operand, '/');
    size_t length = strcspn(operand, "./");
    for (size_t i = 0; slash && i < ARRAY_SIZE(words); i++) {
        if (strlen(words[i]) == length && strncasecmp(operand, words[i], length) == 0)
            return slash + 1;
    }
    return NULL;
}

/* The body of a request to read a copy. Steals the parameters, which may be NULL. */
static json_t *copy_request(const char *origin, const char *id, const char *pool,
                            json_t *parameters, json_t *claim)
{
    json_t *request = json_pack("{s:s, s:s, s:b, s:o*}", "how", READ_COPY, origin, id, "block",
                                claim_is_raw(claim), "parameters", parameters);
    json_put_at(request, "parameters.pool", json_string(pool));
    return request;
}

static bool read_in_place(struct link *link, const struct subject *subject, const char *obstacle)
{
    const char *name = object_name(subject->claim);
    if (link_try_volume(link, subject_id(subject), READ_EXCLUSIVE)) {
        if (obstacle)
            warning("%s is read in place, and cannot be mounted meanwhile: %s", name, obstacle);
        return true;
    }
    if (!link->busy)
        return link_explain(link);
    json_t *user = json_array_get(json_at(subject->volume, "consumers"), 0);
    fail("%s is in use%s%s%s%s", name, user ? " at " : "", text_or(json_text_of(user, "path"), ""),
         obstacle ? ", and no copy of it can be made: " : "", text_or(obstacle, ""));
    hint("stop its pod or run \"orlop unmount %s\", and it is read in place",
         name_arguments(subject->claim).text);
    return false;
}

/* Each of these mounts the source, and returns the new description but for its data; or NULL. */
static json_t *read_claim(struct invocation *call, struct link *link)
{
    SUBJECT(subject);
    if (!subject_find(call, &subject) || !link_open(link, call, NULL))
        return NULL;
    json_t *parameters = json_at(subject.pv, "spec.csi.volumeAttributes");
    show_progress("cutting a snapshot");
    if (option_given(call, "no-snapshot")) {
        if (!read_in_place(link, &subject, NULL))
            return NULL;
    } else if (!link_try_read(link, copy_request("volume", subject_id(&subject),
                                                 json_text_of(subject.volume, "pool"),
                                                 json_deep_copy(parameters), subject.claim))) {
        AUTO_FREE char *obstacle = TAKE(link->refusal);
        if (!obstacle || !link_release(link) || !read_in_place(link, &subject, obstacle))
            return NULL;
    } else if (text_equal(json_text_of(subject.volume, "form"), "directory") &&
               json_array_size(json_at(subject.volume, "consumers")) > 0) {
        warning("%s is a folder, whose files are copied one by one: if it is being written to, "
                "the export is not of one instant",
                object_name(subject.claim));
    }
    json_t *claim = claim_settings(subject.claim, false);
    claim_set_size(claim, subject_bytes(&subject));
    return json_pack("{s:o, s:b}", "claim", claim, "retain", subject_is_retained(&subject));
}

/* Its settings are those that its claim has now, if that still exists. */
static json_t *read_snapshot(struct invocation *call, struct link *link, const char *name)
{
    struct client *client = &call->client;
    const struct url_text space = url_text(call->namespace_name);
    json_auto_t *snapshot =
        client_call(client, "GET", NULL, SNAPSHOT_PATH, space.text, url_text(name).text);
    json_auto_t *known = snapshot ? client_call(client, "GET", NULL, SNAPSHOT_DETAILS, space.text,
                                                url_text(name).text)
                                  : NULL;
    json_t *details = json_array_get(json_at(known, "items"), 0);
    if (!known)
        return NULL;
    if (!json_true_at(snapshot, "status.readyToUse") || !json_text_of(details, "pool")) {
        fail("the snapshot %s cannot be read: %s", name,
             text_or(json_text_of(details, "problem"), "it is not ready, or is on another node"));
        return NULL;
    }
    const char *source = json_text_of(details, "claim");
    const char *class_name = json_text_of(details, "class");
    AUTO_FREE char *claim_path = source ? path_of(KIND_CLAIM, call->namespace_name, source) : NULL;
    AUTO_FREE char *class_path = class_name ? path_of(KIND_CLASS, NULL, class_name) : NULL;
    json_auto_t *present = claim_path ? client_peek(client, "%s", claim_path) : NULL;
    json_auto_t *class = class_path ? client_peek(client, "%s", class_path) : NULL;
    json_auto_t *claim = claim_settings(present, false);
    json_put_at(claim, "spec.volumeMode",
                json_string(json_true_at(details, "block") ? "Block" : "Filesystem"));
    json_put_at(claim, "spec.storageClassName", json_string(class_name));
    claim_set_size(claim, object_bytes(snapshot, "status.restoreSize"));
    if (!link_open(link, call, NULL))
        return NULL;
    show_progress("opening the snapshot");
    json_t *request =
        copy_request("snapshot", json_text_of(details, "handle"), json_text_of(details, "pool"),
                     json_deep_copy(json_at(class, "parameters")), claim);
    return link_try_read(link, request) || link_explain(link) ? json_pack("{s:O}", "claim", claim)
                                                              : NULL;
}

static bool write_stream(int output, json_t *settings, int source, uint64_t *data_bytes)
{
    json_t *claim = json_at(settings, "claim");
    bool raw = claim_is_raw(claim);
    struct raw_map map = {0};
    struct tree_size size = {0};
    bool measured = raw ? raw_map(source, &map) : tree_measure(source, &size);
    AUTO_FREE UNUSED struct range *ranges = map.ranges;
    if (!measured)
        return false;
    *data_bytes = raw ? map.data_bytes : size.bytes;
    if (raw)
        claim_set_size(claim, map.device_bytes);
    json_auto_t *description = json_pack(
        "{s:i, s:s, s:s, s:I}", "version", STREAM_FORMAT, "writer", "orlop " ORLOP_VERSION, "time",
        timestamp_format(clock_wall()).text, "dataBytes", (json_int_t)*data_bytes);
    json_object_set_new(description, raw ? "sectorBytes" : "inodes",
                        json_integer(raw ? raw_sector_bytes(source) : (json_int_t)size.inodes));
    json_object_update(description, settings);
    struct meter meter = meter_start("exporting", *data_bytes);
    return stream_write(output, description, source, raw ? &map : NULL, &meter);
}

int run_export(struct invocation *call)
{
    const char *snapshot = snapshot_name(call->operands[0]);
    if (snapshot && option_given(call, "no-snapshot"))
        return usage_error(call, "--no-snapshot is for a claim");
    CLEANUP(output_clear) struct output output = {0};
    if (!output_open(&output, option_text(call, "output")))
        return EXIT_FAILURE;
    if (isatty(output.fd))
        return usage_error(call, "the stream is not for a terminal: give -o FILE, or a pipe; and "
                                 "leave out the -t of ssh and kubectl exec");
    LINK(link);
    json_auto_t *settings =
        snapshot ? read_snapshot(call, &link, snapshot) : read_claim(call, &link);
    uint64_t data_bytes = 0;
    if (!settings || !write_stream(output.fd, settings, link.source, &data_bytes) ||
        !output_finish(&output))
        return EXIT_FAILURE;
    if (output.draft)
        say("%s exported to %s: %s of data", call->operands[0], output.path,
            quantity_approximate(data_bytes).text);
    return EXIT_SUCCESS;
}
