/* The steps that write and remove a volume's record. */
#include "node/operation.h"
#include "support/base/file.h"
#include "support/base/spare.h"

static bool write_record(const struct operation *operation)
{
    AUTO_CLOSE int fd = folder_make(operation->folder, 0700)
                            ? open(operation->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                            : -1;
    return fd >= 0 && file_replace(fd, RECORD_FILE, operation->saved_text);
}

static bool lacks_space(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

static orlop_status step_save(struct operation *operation)
{
    const char *state_dir = operation->registry->runtime->state_dir;
    bool saved = write_record(operation);
    while (!saved && lacks_space() && operation->leaving && spare_give(state_dir))
        saved = write_record(operation);
    spare_fill(state_dir);
    if (saved)
        return ORLOP_OK;
    return operation_fail(operation, ORLOP_TRANSIENT, "cannot write the record in %s: %m%s",
                          operation->folder,
                          lacks_space() ? "; free some space on the state folder's disk" : "");
}

static bool prepare_save(struct operation *operation, const struct volume *volume)
{
    json_auto_t *json = volume_to_json(volume);
    operation->saved_text = call_keep(&operation->call, json_print_as(json, JSON_INDENT(2)));
    return operation->saved_text;
}

/* Cleared at the start, so that a change during the save calls for another. */
static void begin_save(struct volume *volume, UNUSED const struct action *action)
{
    volume->dirty = false;
    volume->stale = false;
}

/* A record that was only stale does not turn dirty, so a full disk holds up no mount or growth. */
static void save_failed(struct volume *volume, const struct action *action,
                        UNUSED const struct outcome *outcome)
{
    volume->dirty |= action->saves_intent;
    volume->stale = true;
}

const struct step_type save_step = {
    .name = "save",
    .retry = RETRY_SAVING,
    .runs_while_stopping = true,
    .retries_often = true,
    .run = step_save,
    .prepare = prepare_save,
    .begin = begin_save,
    .failed = save_failed,
};

static orlop_status step_forget(struct operation *operation)
{
    static const char *const files[] = {RECORD_FILE ".new", RECORD_FILE ".damaged", RECORD_FILE};
    AUTO_CLOSE int fd = open(operation->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return ORLOP_OK;
    bool removed = fd >= 0;
    for (size_t i = 0; removed && i < ARRAY_SIZE(files); i++)
        removed = unlinkat(fd, files[i], 0) == 0 || errno == ENOENT;
    if (!removed || fsync(fd) < 0)
        return operation_fail(operation, ORLOP_FINAL, "cannot remove the record in %s: %m",
                              operation->folder);
    /* Never recursive: whatever else is there is not the agent's to remove. */
    unlinkat(fd, RECORD_STAGING, AT_REMOVEDIR);
    rmdir(operation->folder);
    /* The volume's storage has just gone, so there may be room now. */
    spare_fill(operation->registry->runtime->state_dir);
    return ORLOP_OK;
}

const struct step_type forget_step = {
    .name = "forget",
    .retry = RETRY_MOUNTING,
    .moves_volume = true,
    .run = step_forget,
};
