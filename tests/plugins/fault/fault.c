/* Wraps a real volume or filesystem plugin, and injects faults around its calls.
 *
 * $ORLOP_FAULTS names a folder. Each call is appended to its file "calls" as "SLOT SUBJECT". A
 * file "SLOT.before" or "SLOT.after" there holds "ACTION" or "ACTION PART-OF-SUBJECT", where the
 * action is one of
 *
 *   kill   remove the file, and SIGKILL the agent
 *   hang   wait until the file is removed
 *   slow   wait two seconds
 *   ok     report success; before the call, that is a lie
 *   final, transient, uncertain, infeasible, in_use, no_space: fail with that status
 *
 * Within a cut there are "pause.before", "pause.after" and "resume.before". A pause is noted as
 * "pause_asked", and once the writers are held as "pause".
 */
#include "support/base/file.h"
#include "support/base/text.h"

#include <dlfcn.h>
#include <orlop/filesystem.h>
#include <orlop/volume.h>
#include <signal.h>

ORLOP_EXPORT struct orlop_plugin orlop_plugin_entry;

static const struct orlop_plugin *real;
static struct orlop_volume_ops volume_ops;
static struct orlop_filesystem_ops filesystem_ops;

static void note_call(const char *slot, const char *subject)
{
    AUTO_FREE char *path = text_format("%s/calls", text_or(getenv("ORLOP_FAULTS"), "/nonexistent"));
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    dprintf(fd, "%s %s\n", slot, subject);
}

/* Whether the call is to end here, with `status`. */
static bool inject(struct orlop_call *call, const char *slot, const char *moment,
                   const char *subject, orlop_status *status)
{
    static const struct {
        const char *action;
        orlop_status status;
    } outcomes[] = {{"ok", ORLOP_OK},
                    {"final", ORLOP_FINAL},
                    {"transient", ORLOP_TRANSIENT},
                    {"uncertain", ORLOP_UNCERTAIN},
                    {"infeasible", ORLOP_INFEASIBLE},
                    {"in_use", ORLOP_IN_USE},
                    {"no_space", ORLOP_NO_SPACE}};
    AUTO_FREE char *path =
        text_format("%s/%s.%s", text_or(getenv("ORLOP_FAULTS"), "/nonexistent"), slot, moment);
    AUTO_FREE char *rule = path ? file_read(AT_FDCWD, path, KIB, NULL) : NULL;
    char *rest = rule;
    const char *action = strsep(&rest, " \n");
    if (!action || !strstr(subject, text_or(strsep(&rest, "\n"), "")))
        return false;
    if (text_equal(action, "kill") && unlink(path) == 0)
        kill(getpid(), SIGKILL);
    if (text_equal(action, "slow"))
        sleep(2);
    while (text_equal(action, "hang") && access(path, F_OK) == 0)
        usleep(10000);
    for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
        if (text_equal(action, outcomes[i].action)) {
            *status = orlop_fail(call, outcomes[i].status, "injected %s fault", action);
            return true;
        }
    }
    return false;
}

#define WRAPPED_CALL(kind, slot, subject, ...)                                                     \
    orlop_status status = ORLOP_OK;                                                                \
    note_call(#slot, subject);                                                                     \
    if (inject(call, #slot, "before", subject, &status))                                           \
        return status;                                                                             \
    status = real->kind->slot(instance, call, __VA_ARGS__);                                        \
    inject(call, #slot, "after", subject, &status);                                                \
    return status

static orlop_status wrap_create(void *instance, struct orlop_call *call,
                                const struct orlop_volume_create *request,
                                struct orlop_volume_result *result)
{
    WRAPPED_CALL(volume, create, text_or(request->label, request->name), request, result);
}

static orlop_status wrap_destroy(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume)
{
    WRAPPED_CALL(volume, destroy, volume->handle, volume);
}

static orlop_status wrap_attach(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume,
                                struct orlop_volume_attached *result)
{
    WRAPPED_CALL(volume, attach, volume->handle, volume, result);
}

static orlop_status wrap_detach(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume)
{
    WRAPPED_CALL(volume, detach, volume->handle, volume);
}

static orlop_status wrap_expand(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume,
                                const struct orlop_volume_size *wanted,
                                struct orlop_volume_size *result)
{
    result->bytes = wanted->bytes;
    WRAPPED_CALL(volume, expand, volume->handle, volume, wanted, result);
}

static orlop_status wrap_health(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, struct orlop_health *result)
{
    WRAPPED_CALL(volume, health, volume->handle, volume, result);
}

static orlop_status wrap_spaces(void *instance, struct orlop_call *call,
                                struct orlop_space_list *list)
{
    WRAPPED_CALL(volume, spaces, call->context->name, list);
}

struct wrapped_cut {
    struct orlop_cut public;
    struct orlop_cut *real;
    struct orlop_call *call;
};

static orlop_status wrap_pause(struct orlop_cut *public, int64_t longest)
{
    const struct wrapped_cut *cut = CONTAINER_OF(public, struct wrapped_cut, public);
    orlop_status status = ORLOP_OK;
    note_call("pause_asked", public->name);
    if (inject(cut->call, "pause", "before", public->name, &status))
        return status;
    status = cut->real->pause(cut->real, longest);
    note_call("pause", public->name);
    inject(cut->call, "pause", "after", public->name, &status);
    return status;
}

static orlop_status wrap_resume(struct orlop_cut *public)
{
    const struct wrapped_cut *cut = CONTAINER_OF(public, struct wrapped_cut, public);
    orlop_status status = ORLOP_OK;
    note_call("resume", public->name);
    return inject(cut->call, "resume", "before", public->name, &status)
               ? status
               : cut->real->resume(cut->real);
}

static orlop_status wrap_snapshot_cut(void *instance, struct orlop_call *call,
                                      const struct orlop_volume *volume, struct orlop_cut *given,
                                      struct orlop_snapshot *result)
{
    struct wrapped_cut cut = {
        {sizeof(cut.public), given->flags, given->name, wrap_pause, wrap_resume}, given, call};
    WRAPPED_CALL(volume, snapshot_cut, volume->handle, volume, &cut.public, result);
}

static orlop_status wrap_snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    WRAPPED_CALL(volume, snapshot_destroy, name, name);
}

static orlop_status wrap_restore(void *instance, struct orlop_call *call,
                                 const struct orlop_volume_create *request, const char *snapshot,
                                 struct orlop_volume_result *result)
{
    WRAPPED_CALL(volume, restore, snapshot, request, snapshot, result);
}

static orlop_status wrap_revert(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, const char *snapshot)
{
    WRAPPED_CALL(volume, revert, snapshot, volume, snapshot);
}

static orlop_status wrap_format(void *instance, struct orlop_call *call,
                                const struct orlop_filesystem_spec *spec)
{
    WRAPPED_CALL(filesystem, format, spec->device, spec);
}

static orlop_status wrap_check(void *instance, struct orlop_call *call,
                               const struct orlop_filesystem *filesystem)
{
    WRAPPED_CALL(filesystem, check, filesystem->device, filesystem);
}

static orlop_status wrap_needs_resize(void *instance, struct orlop_call *call,
                                      const struct orlop_filesystem *filesystem, int32_t *needed)
{
    WRAPPED_CALL(filesystem, needs_resize, filesystem->device, filesystem, needed);
}

static orlop_status wrap_resize(void *instance, struct orlop_call *call,
                                const struct orlop_filesystem *filesystem)
{
    WRAPPED_CALL(filesystem, resize, filesystem->device, filesystem);
}

#define WRAP(ops, slot) ((ops).slot = (ops).slot ? wrap_##slot : NULL)

__attribute__((constructor)) static void take_the_real_shape(void)
{
    void *library = dlopen(WRAPPED_FILE, RTLD_NOW | RTLD_LOCAL);
    real = library ? dlsym(library, "orlop_plugin_entry") : NULL;
    if (!real)
        return;
    orlop_plugin_entry = *real;
    if (real->volume) {
        volume_ops = *real->volume;
        WRAP(volume_ops, create);
        WRAP(volume_ops, destroy);
        WRAP(volume_ops, attach);
        WRAP(volume_ops, detach);
        WRAP(volume_ops, expand);
        WRAP(volume_ops, health);
        WRAP(volume_ops, snapshot_cut);
        WRAP(volume_ops, snapshot_destroy);
        WRAP(volume_ops, restore);
        WRAP(volume_ops, revert);
        WRAP(volume_ops, spaces);
        orlop_plugin_entry.volume = &volume_ops;
    }
    if (real->filesystem) {
        filesystem_ops = *real->filesystem;
        WRAP(filesystem_ops, format);
        WRAP(filesystem_ops, check);
        WRAP(filesystem_ops, needs_resize);
        WRAP(filesystem_ops, resize);
        orlop_plugin_entry.filesystem = &filesystem_ops;
    }
}
