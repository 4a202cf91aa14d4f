/* A transfer's folder. It is durable before any volume is made, so that the next run knows what to
 * clear away; and with a journal in it, what to finish. */
#include "support/base/file.h"
#include "transfer.h"

#include <sys/stat.h>

#define FILE_JOURNAL "journal.json"
#define JOURNAL_FORMAT 1
#define LONGEST_JOURNAL (4 * MIB)

static int open_folder(const struct transfer *transfer)
{
    return open(transfer->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static orlop_status cannot(struct orlop_call *call, const char *what,
                           const struct transfer *transfer)
{
    return orlop_fail(call, ORLOP_FINAL, "cannot %s %s: %m", what, transfer->folder);
}

orlop_status folder_create(void *data, struct orlop_call *call)
{
    struct transfer *transfer = data;
    AUTO_CLOSE int fd = folder_make(transfer->folder, 0700) ? open_folder(transfer) : -1;
    if (fd < 0 || mkfifoat(fd, FILE_LIFELINE, 0600) < 0)
        return cannot(call, "make", transfer);
    transfer->lifeline = openat(fd, FILE_LIFELINE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return transfer->lifeline < 0 ? cannot(call, "use", transfer) : ORLOP_OK;
}

orlop_status folder_save_journal(void *data, struct orlop_call *call)
{
    const struct transfer *transfer = data;
    json_auto_t *journal = json_deep_copy(transfer->journal);
    AUTO_FREE char *text =
        json_put_at(journal, "version", json_integer(JOURNAL_FORMAT)) ? json_print(journal) : NULL;
    if (!text)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    AUTO_CLOSE int fd = open_folder(transfer);
    return fd >= 0 && file_replace(fd, FILE_JOURNAL, text) ? ORLOP_OK
                                                           : cannot(call, "write to", transfer);
}

orlop_status folder_drop_journal(void *data, struct orlop_call *call)
{
    const struct transfer *transfer = data;
    AUTO_CLOSE int fd = open_folder(transfer);
    if (fd < 0 && errno == ENOENT)
        return ORLOP_OK;
    if (fd < 0 || (unlinkat(fd, FILE_JOURNAL, 0) < 0 && errno != ENOENT) || fsync(fd) < 0)
        return cannot(call, "remove the journal in", transfer);
    return ORLOP_OK;
}

/* It never descends, since a volume might still be mounted there. */
orlop_status folder_remove(void *data, struct orlop_call *call)
{
    const struct transfer *transfer = data;
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, transfer->folder);
    for (const struct dirent *entry; folder && (entry = folder_next(folder));) {
        if (unlinkat(dirfd(folder), entry->d_name, 0) < 0)
            unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    }
    return rmdir(transfer->folder) == 0 || errno == ENOENT ? ORLOP_OK
                                                           : cannot(call, "remove", transfer);
}

/* False if memory ran out. */
static bool load_journal(struct transfer *transfer)
{
    AUTO_CLOSE int fd = open_folder(transfer);
    AUTO_FREE char *text = fd < 0 ? NULL : file_read(fd, FILE_JOURNAL, LONGEST_JOURNAL, NULL);
    if (!text && errno == ENOENT)
        return true;
    transfer->journal = text ? json_parse(text) : NULL;
    if (!transfer->journal && errno == ENOMEM)
        return false;
    json_t *claim = json_at(transfer->journal, "claim");
    bool usable = json_integer_at(transfer->journal, "version", 0) == JOURNAL_FORMAT &&
                  object_name(claim) && object_namespace(claim);
    transfer->phase = usable ? PHASE_COMMITTING : PHASE_WITHHELD;
    return usable ? text_replace(&transfer->claim,
                                 object_key(object_namespace(claim), object_name(claim)).text)
                  : text_replace(&transfer->problem,
                                 "its " FILE_JOURNAL " is damaged, or of a newer orlop");
}

orlop_status folder_load_all(struct service *service, struct orlop_call *call)
{
    const char *state_dir = service->client->context->state_dir;
    AUTO_CLOSEDIR DIR *folder = opendir(state_dir);
    if (!folder)
        return orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", state_dir);
    for (const struct dirent *entry; (entry = folder_next(folder));) {
        if (strlen(entry->d_name) != ID_LENGTH)
            continue;
        struct transfer *transfer = transfer_new(service, entry->d_name);
        if (!transfer || !load_journal(transfer))
            return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
        transfer->abandoned = true;
        transfer->is_leftover = transfer->phase != PHASE_WITHHELD;
        transfer->step = transfer->phase == PHASE_COMMITTING ? commit_steps : NULL;
        if (transfer->is_leftover)
            service->api->timer_set(transfer->timer, 0);
    }
    return ORLOP_OK;
}
