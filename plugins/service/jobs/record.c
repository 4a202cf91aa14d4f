#include "record.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <inttypes.h>
#include <sys/stat.h>

static const char *const phase_names[] = {[POD_PENDING] = "Pending",
                                          [POD_RUNNING] = "Running",
                                          [POD_SUCCEEDED] = "Succeeded",
                                          [POD_FAILED] = "Failed",
                                          [POD_WITHDRAWN] = "Withdrawn"};

const char *pod_phase_name(enum pod_phase phase)
{
    return phase_names[phase];
}

bool record_read_status(int folder_fd, struct pod_status *status)
{
    AUTO_FREE char *text = file_read(folder_fd, RECORD_STATUS, RECORD_LARGEST, NULL);
    if (!text)
        return false;
    json_auto_t *record = json_parse(text);
    if (json_integer_at(record, "version", 0) > RECORD_VERSION) {
        errno = EPROTONOSUPPORT;
        return false;
    }
    for (enum pod_phase phase = POD_RUNNING; phase <= POD_WITHDRAWN; phase++) {
        if (!text_equal(json_text_at(record, "phase"), phase_names[phase]))
            continue;
        *status = (struct pod_status){.phase = phase,
                                      .index = json_integer_at(record, "index", -1),
                                      .failures = json_integer_at(record, "failures", 0),
                                      .finished_at = json_integer_at(record, "finishedAt", 0),
                                      .exit_code = (int)json_integer_at(record, "exitCode", 0)};
        snprintf(status->message, sizeof(status->message), "%s",
                 text_or(json_text_at(record, "message"), ""));
        return true;
    }
    errno = EBADMSG;
    return false;
}

bool record_write_status(int folder_fd, const struct pod_status *status)
{
    json_auto_t *record =
        json_pack("{si ss sI sI sI si so}", "version", RECORD_VERSION, "phase",
                  phase_names[status->phase], "index", (json_int_t)status->index, "failures",
                  (json_int_t)status->failures, "finishedAt", (json_int_t)status->finished_at,
                  "exitCode", status->exit_code, "message", json_from_text(status->message));
    AUTO_FREE char *text = json_print(record);
    return text && file_replace(folder_fd, RECORD_STATUS, text);
}

struct log_name record_log_name(int64_t offset)
{
    struct log_name name;
    snprintf(name.text, sizeof(name.text), RECORD_LOG_PREFIX "%" PRId64, offset);
    return name;
}

struct log_extent record_log_extent(int folder_fd)
{
    struct log_extent extent = {.start = INT64_MAX};
    AUTO_CLOSEDIR DIR *folder = folder_open(folder_fd, ".");
    for (const struct dirent *entry; folder && (entry = folder_next(folder));) {
        int64_t offset = 0;
        struct stat file;
        if (!text_starts(entry->d_name, RECORD_LOG_PREFIX) ||
            !text_to_integer(entry->d_name + strlen(RECORD_LOG_PREFIX), &offset) ||
            fstatat(folder_fd, entry->d_name, &file, 0) != 0)
            continue;
        extent.start = MIN(extent.start, offset);
        extent.middle = MAX(extent.middle, offset);
        extent.end = MAX(extent.end, offset + file.st_size);
    }
    extent.start = MIN(extent.start, extent.middle);
    return extent;
}

bool remove_tree(int parent_fd, const char *name)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return true;
    /* A mount point gives EBUSY here, not ENOTEMPTY, so the recursion never enters one. */
    if (unlinkat(parent_fd, name, AT_REMOVEDIR) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return false;
    AUTO_CLOSEDIR DIR *folder = folder_open(parent_fd, name);
    for (const struct dirent *entry; folder && (entry = folder_next(folder));)
        remove_tree(dirfd(folder), entry->d_name);
    return folder && unlinkat(parent_fd, name, AT_REMOVEDIR) == 0;
}
