/* The example "folders" with snapshots, which keep their contract but for the fault that the
 * setting names. A snapshot is the folder .snapshots/NAME, with "files", "bytes" and "label". */
#include "broken.h"

#include "support/base/file.h"
#include "support/block/tool.h"

#include <inttypes.h>

#pragma push_macro("ORLOP_PLUGIN")
#undef ORLOP_PLUGIN
#define ORLOP_PLUGIN(...) struct orlop_plugin
// NOLINTNEXTLINE(bugprone-suspicious-include)
#include "../../sdk/examples/folders/folders.c"
#pragma pop_macro("ORLOP_PLUGIN")

static const char *volume_path(struct orlop_call *call, const char *handle)
{
    return orlop_format(call, "%s/%s", call->context->state_dir, handle);
}

static const char *part(struct orlop_call *call, const char *name, const char *file)
{
    return orlop_format(call, "%s/.snapshots/%s/%s", call->context->state_dir, name, file);
}

static orlop_status remove_tree(struct orlop_call *call, const char *path)
{
    return tool_run(call, WORDS("rm", "-rf", path), 0, NULL);
}

static orlop_status copy_tree(struct orlop_call *call, const char *how, const char *from,
                              const char *to)
{
    return tool_run(call, WORDS("cp", how, from, to), 0, NULL);
}

static bool write_part(struct orlop_call *call, const char *name, const char *file,
                       const char *text)
{
    AUTO_CLOSE int fd = open(part(call, name, ""), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file_replace(fd, file, text);
}

static const char *read_part(struct orlop_call *call, const char *name, const char *file)
{
    AUTO_FREE char *text = file_read(AT_FDCWD, part(call, name, file), 8 * KIB, NULL);
    return text ? orlop_format(call, "%s", text) : NULL;
}

/* Copies the kit's second mark again, once its writer has moved on. */
static void tear(struct orlop_call *call, const char *from, const char *files)
{
    const char *live = orlop_format(call, "%s/second", from);
    const char *kept = orlop_format(call, "%s/second", files);
    for (int round = 0; round < 2; round++) {
        while (tool_run(call, WORDS("cmp", live, kept), 0, NULL) == ORLOP_OK)
            usleep(1000);
        copy_tree(call, "-a", live, kept);
    }
}

static orlop_status keep_files(struct orlop_call *call, const char *from, const char *name)
{
    const char *files = part(call, name, "files");
    if (has_fault(call, "links"))
        return copy_tree(call, "-alT", from, files);
    if (has_fault(call, "copies-in-finish"))
        return write_part(call, name, "source", from) ? ORLOP_OK : ORLOP_FINAL;
    orlop_status status = copy_tree(call, "-aT", from, files);
    if (has_fault(call, "torn"))
        tear(call, from, files);
    return status;
}

static orlop_status keep_in_pause(struct orlop_call *call, const char *from, struct orlop_cut *cut)
{
    bool early = has_fault(call, "copies-early") || has_fault(call, "never-pauses");
    orlop_status status = early ? keep_files(call, from, cut->name) : ORLOP_OK;
    if (status != ORLOP_OK || has_fault(call, "never-pauses"))
        return status;
    if (has_fault(call, "pauses-twice"))
        cut->pause(cut, 0);
    status = cut->pause(cut, 0);
    if (status != ORLOP_OK && !has_fault(call, "ignores-pause"))
        return status;
    if (has_fault(call, "copies-late"))
        cut->resume(cut);
    return early ? ORLOP_OK : keep_files(call, from, cut->name);
}

static orlop_status snapshot_cut(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_cut *cut,
                                 struct orlop_snapshot *result)
{
    const char *from = volume_path(call, volume->handle);
    const char *markers = call->host->setting_text(call->context, "markers");
    if (markers)
        mkdir(orlop_format(call, "%s/%s", markers, cut->name), 0700);
    if (!folder_make(part(call, cut->name, ""), 0700) ||
        !write_part(call, cut->name, "bytes", orlop_format(call, "%" PRIu64, volume->bytes)) ||
        !write_part(call, cut->name, "of", volume->handle))
        return orlop_fail(call, ORLOP_FINAL, "cannot make the snapshot: %m");
    if (has_fault(call, "born-labelled"))
        write_part(call, cut->name, "label", "");
    if (has_fault(call, "is-a-volume"))
        copy_tree(call, "-aT", from, volume_path(call, cut->name));
    if (!(cut->flags & ORLOP_CUT_STILL) && !has_fault(call, "torn"))
        result->flags = ORLOP_SNAPSHOT_BY_FILE;
    return keep_in_pause(call, from, cut);
}

static orlop_status snapshot_find(UNUSED void *instance, struct orlop_call *call, const char *name,
                                  UNUSED int32_t measure, struct orlop_snapshot *result)
{
    int64_t bytes = 0;
    if (!text_to_integer(text_or(read_part(call, name, "bytes"), ""), &bytes))
        return orlop_fail(call, ORLOP_NOT_FOUND, "there is no snapshot %s", name);
    result->name = orlop_format(call, "%s", name);
    result->bytes = has_fault(call, "no-size") ? 0 : (uint64_t)bytes;
    result->label = read_part(call, name, "label");
    return ORLOP_OK;
}

static orlop_status require(struct orlop_call *call, const char *name)
{
    struct orlop_snapshot found = {.size = sizeof(found)};
    return snapshot_find(NULL, call, name, 0, &found);
}

static orlop_status snapshot_finish(UNUSED void *instance, struct orlop_call *call,
                                    const char *name, const char *label)
{
    if (has_fault(call, "copies-in-finish"))
        copy_tree(call, "-aT", read_part(call, name, "source"), part(call, name, "files"));
    if (has_fault(call, "short-label"))
        label = orlop_format(call, "%.1024s", label);
    return write_part(call, name, "label", label) ? ORLOP_OK : require(call, name);
}

static orlop_status snapshot_list(void *instance, struct orlop_call *call,
                                  struct orlop_snapshot_list *list)
{
    AUTO_CLOSEDIR DIR *folder = opendir(part(call, "", ""));
    for (struct dirent *file = NULL; folder && (file = folder_next(folder));) {
        struct orlop_snapshot entry = {.size = sizeof(entry)};
        if (snapshot_find(instance, call, file->d_name, 0, &entry) != ORLOP_OK ||
            (!entry.label && has_fault(call, "hides-unfinished")))
            continue;
        orlop_status status = list->add(list, &entry);
        if (status != ORLOP_OK && !has_fault(call, "ignores-add"))
            return status;
    }
    return ORLOP_OK;
}

static orlop_status snapshot_destroy(UNUSED void *instance, struct orlop_call *call,
                                     const char *name)
{
    const char *markers = call->host->setting_text(call->context, "markers");
    if (has_fault(call, "undeletable"))
        return orlop_fail(call, ORLOP_FINAL, "it will not go");
    if (markers)
        rmdir(orlop_format(call, "%s/%s", markers, name));
    return remove_tree(call, part(call, name, ""));
}

static orlop_status broken_destroy(void *instance, struct orlop_call *call,
                                   const struct orlop_volume *volume)
{
    AUTO_CLOSEDIR DIR *folder = opendir(part(call, "", ""));
    for (struct dirent *file = NULL; folder && (file = folder_next(folder));) {
        if (has_fault(call, "dies-with-source") &&
            text_equal(read_part(call, file->d_name, "of"), volume->handle))
            snapshot_destroy(instance, call, file->d_name);
    }
    return destroy(instance, call, volume);
}

/* Gives the folder the snapshot's files, by way of a draft. */
static orlop_status fill(struct orlop_call *call, const char *handle, const char *snapshot)
{
    const char *path = volume_path(call, handle);
    const char *draft = orlop_format(call, "%s/.draft-%s", call->context->state_dir, handle);
    const char *files = part(call, snapshot, "files");
    if (has_fault(call, "half-done")) {
        remove_tree(call, path);
        mkdir(path, 0700);
    }
    if (call->host->cancelled(call))
        return orlop_fail(call, ORLOP_CANCELLED, "it was cancelled");
    orlop_status status = copy_tree(call, has_fault(call, "shares") ? "-alT" : "-aT", files, draft);
    if (status == ORLOP_OK)
        status = remove_tree(call, path);
    if (status == ORLOP_OK && rename(draft, path) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot make %s: %m", path);
    return status;
}

static orlop_status restore(void *instance, struct orlop_call *call,
                            const struct orlop_volume_create *request, const char *snapshot,
                            struct orlop_volume_result *result)
{
    bool whole = access(volume_path(call, request->name), F_OK) == 0;
    if (has_fault(call, "empty") || (has_fault(call, "empty-if-gone") && require(call, snapshot)))
        return create(instance, call, request, result);
    orlop_status status =
        whole && !has_fault(call, "needs-snapshot") ? ORLOP_OK : require(call, snapshot);
    if (status == ORLOP_OK && (!whole || has_fault(call, "starts-over"))) {
        status = check_room(call, request->bytes);
        if (status == ORLOP_OK)
            status = fill(call, request->name, snapshot);
    }
    if (!whole && has_fault(call, "crashes"))
        crash();
    if (status == ORLOP_OK)
        status = create(instance, call, request, result);
    if (has_fault(call, "may-format"))
        result->flags |= ORLOP_VOLUME_MAY_FORMAT;
    if (has_fault(call, "stays-small"))
        result->bytes = MIN(result->bytes, 6 * MIB);
    return status;
}

static orlop_status revert(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const char *snapshot)
{
    orlop_status status = require(call, snapshot);
    if (status != ORLOP_OK || has_fault(call, "reverts-nothing"))
        return status;
    if (has_fault(call, "overlays"))
        return copy_tree(call, "-aT", part(call, snapshot, "files"),
                         volume_path(call, volume->handle));
    if (has_fault(call, "clears-first"))
        remove_tree(call, orlop_format(call, "%s/data", volume_path(call, volume->handle)));
    status = fill(call, volume->handle, snapshot);
    if (has_fault(call, "uses-it-up"))
        snapshot_destroy(instance, call, snapshot);
    return status;
}

static const struct orlop_setting settings[] = {
    {"fault", ORLOP_SETTING_TEXT, 0, "none", "what it does wrong"},
    {"markers", ORLOP_SETTING_PATH, 0, NULL, "a folder that has an entry for each snapshot"},
    {0},
};

static const struct orlop_volume_ops broken_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DIRECTORY,
    .create = create,
    .destroy = broken_destroy,
    .attach = attach,
    .expand = expand,
    .snapshot_cut = snapshot_cut,
    .snapshot_finish = snapshot_finish,
    .snapshot_find = snapshot_find,
    .snapshot_list = snapshot_list,
    .snapshot_destroy = snapshot_destroy,
    .restore = restore,
    .revert = revert,
};

ORLOP_PLUGIN(.name = "broken-snapshots", .summary = "faults for the snapshot contract to find",
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .volume = &broken_ops);
