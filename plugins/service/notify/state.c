/* Keeping the ledger across restarts. Messages do not wait for it: the disk may be the one that
 * they are about. */
#include "notify.h"

#include "support/base/file.h"
#include "support/base/text.h"

#define STATE_FILE "warnings.json"
#define LARGEST_FILE (16 * MIB)
#define SAVE_RETRY (10 * ORLOP_SECOND)

static char *print_ledger(const struct notify *notify)
{
    json_auto_t *json = ledger_to_json(&notify->ledger);
    return json_print(json);
}

static bool write_file(const struct notify *notify, const char *text)
{
    AUTO_CLOSE int folder = open(notify->context->state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && file_replace(folder, STATE_FILE, text);
}

static orlop_status save(void *data, struct orlop_call *call)
{
    const struct notify *notify = data;
    return write_file(notify, notify->saving)
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_TRANSIENT, "cannot save %s/" STATE_FILE ": %m",
                            notify->context->state_dir);
}

static void on_saved(void *data, const struct orlop_reply *reply)
{
    struct notify *notify = data;
    bool failed = reply->status != ORLOP_OK;
    free(TAKE(notify->saving));
    if (failed && !notify->cannot_save && !notify->is_closed)
        orlop_log(notify->context, ORLOP_LOG_WARNING, "%s", reply->message);
    notify->cannot_save = failed;
    if (failed)
        notify->api->timer_set(notify->save_again, SAVE_RETRY);
    else
        state_save(notify);
}

void state_save(struct notify *notify)
{
    if (!notify->ledger.is_unsaved || notify->saving)
        return;
    notify->saving = print_ledger(notify);
    if (notify->saving && notify->api->task(notify->client, save, on_saved, notify) == ORLOP_OK)
        notify->ledger.is_unsaved = false;
    else
        free(TAKE(notify->saving));
}

static void save_again(void *data)
{
    struct notify *notify = data;
    notify->ledger.is_unsaved = true;
    state_save(notify);
}

void state_save_last(struct notify *notify)
{
    AUTO_FREE char *text = print_ledger(notify);
    if (text && !write_file(notify, text))
        orlop_log(notify->context, ORLOP_LOG_WARNING, "cannot save %s/" STATE_FILE ": %m",
                  notify->context->state_dir);
}

orlop_status state_open(struct notify *notify)
{
    AUTO_FREE char *path = text_format("%s/" STATE_FILE, notify->context->state_dir);
    AUTO_FREE char *text = path ? file_read(AT_FDCWD, path, LARGEST_FILE, NULL) : NULL;
    bool is_new = !text && errno == ENOENT;
    json_auto_t *json = json_parse(text);
    if (!is_new && !ledger_from_json(&notify->ledger, json))
        orlop_log(notify->context, ORLOP_LOG_WARNING,
                  "cannot read all of %s/" STATE_FILE ": warnings that last are sent again",
                  notify->context->state_dir);
    notify->save_again = notify->api->timer_new(notify->client, save_again, notify);
    return notify->save_again ? ORLOP_OK : ORLOP_TRANSIENT;
}
