/* The example "folders", with faults laid over it. */
#include "broken.h"

#include "support/base/file.h"

#include <stdatomic.h>
#include <sys/mount.h>

#undef ORLOP_PLUGIN
#define ORLOP_PLUGIN(...) struct orlop_plugin
// NOLINTNEXTLINE(bugprone-suspicious-include)
#include "../../sdk/examples/folders/folders.c"

/* A pool outside the scratch folder shows what the kit leaves behind. */
static const char *marker(struct orlop_call *call, const char *handle)
{
    const char *folder = call->host->setting_text(call->context, "markers");
    return folder ? orlop_format(call, "%s/%s", folder, handle) : "";
}

/* Keeps the name in a static variable, and waits until the kit's other threads have done so too. */
static const char *shared_name(struct orlop_call *call, const char *name)
{
    static _Atomic(const char *) latest;
    static atomic_uint arrived;
    latest = name;
    for (arrived++; arrived < 4;)
        usleep(1000);
    return orlop_format(call, "%s", latest);
}

static atomic_bool remembers;

static int32_t broken_claims(void *fault, const struct orlop_volume_spec *spec)
{
    static atomic_uint asked;
    if (text_equal(fault, "needs-type") && !spec->type)
        crash();
    if (text_equal(fault, "fickle") && !spec->type)
        return asked++ == 0;
    return text_equal(fault, "greedy") || text_equal(spec->type, "broken");
}

static orlop_status broken_create(void *instance, struct orlop_call *call,
                                  const struct orlop_volume_create *given,
                                  struct orlop_volume_result *result)
{
    static atomic_uint serial;
    struct orlop_volume_create request = *given;
    if (has_fault(call, "new-each-time"))
        request.name = orlop_format(call, "%s-%u", given->name, serial++);
    if (has_fault(call, "needs-label") && !given->label)
        return orlop_fail(call, ORLOP_INVALID, "it has no label");
    if (has_fault(call, "races"))
        request.name = shared_name(call, given->name);
    if (has_fault(call, "rounds-down"))
        request.bytes = given->bytes / MIB * MIB;
    if (has_fault(call, "overflows"))
        request.bytes = (given->bytes + MIB - 1) / MIB * MIB;
    if (has_fault(call, "logs-secret"))
        orlop_log(call->context, ORLOP_LOG_DEBUG, "logging in with %s",
                  call->host->setting_text(call->context, "password"));
    orlop_status status = create(instance, call, &request, result);
    if (status == ORLOP_OK)
        mkdir(marker(call, result->handle), 0700);
    if (has_fault(call, "unenforced"))
        result->flags = 0;
    if (has_fault(call, "records-secret"))
        result->attributes = given->secrets;
    if (has_fault(call, "crash-in-create") && mkdir(marker(call, "../crashed"), 0700) == 0)
        crash();
    remembers = true;
    return status;
}

static orlop_status broken_attach(void *instance, struct orlop_call *call,
                                  const struct orlop_volume *volume,
                                  struct orlop_volume_attached *result)
{
    static atomic_bool attached;
    if (has_fault(call, "crashes"))
        crash();
    if (has_fault(call, "exits"))
        _exit(0);
    if (has_fault(call, "hangs") && mkdir(marker(call, "../hung"), 0700) <= 0)
        pause();
    if (has_fault(call, "forgets") && !remembers && !attached)
        return orlop_fail(call, ORLOP_NOT_FOUND, "it is not in my table");
    attached = true;
    if (has_fault(call, "any-handle")) {
        result->source = orlop_format(call, "%s/%s", call->context->state_dir, volume->handle);
        if (access(result->source, F_OK) == 0)
            return ORLOP_OK;
    }
    orlop_status status = attach(instance, call, volume, result);
    if (has_fault(call, "one-folder"))
        result->source = call->context->state_dir;
    if (status == ORLOP_NOT_FOUND && has_fault(call, "resurrects"))
        return mkdir(result->source, 0700);
    if (status == ORLOP_NOT_FOUND && has_fault(call, "errno"))
        return -ENOENT;
    if (status == ORLOP_NOT_FOUND && has_fault(call, "mute"))
        call->host->set_error(call, "%s", "");
    return status;
}

static orlop_status broken_expand(void *instance, struct orlop_call *call,
                                  const struct orlop_volume *volume,
                                  const struct orlop_volume_size *wanted,
                                  struct orlop_volume_size *result)
{
    orlop_status status = expand(instance, call, volume, wanted, result);
    if (has_fault(call, "shrinks"))
        result->bytes = wanted->bytes;
    if (has_fault(call, "loses-data"))
        unlink(orlop_format(call, "%s/%s/data", call->context->state_dir, volume->handle));
    return status;
}

static orlop_status broken_destroy(void *instance, struct orlop_call *call,
                                   const struct orlop_volume *volume)
{
    struct orlop_volume_attached found = {.size = sizeof(found)};
    if (has_fault(call, "undeletable"))
        return orlop_fail(call, ORLOP_FINAL, "it will not go");
    rmdir(marker(call, volume->handle));
    if (has_fault(call, "keeps-data"))
        return ORLOP_OK;
    if (has_fault(call, "destroys-once") && attach(instance, call, volume, &found) != ORLOP_OK)
        return ORLOP_NOT_FOUND;
    return destroy(instance, call, volume);
}

/* It stages by itself, so that the kit's way with such plugins is tried too. */
static orlop_status broken_stage(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume,
                                 const struct orlop_volume_mount *target)
{
    umount(target->path);
    return mount(volume->source, target->path, NULL, MS_BIND, NULL) == 0
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_FINAL, "cannot mount: %m");
}

static orlop_status broken_unstage(UNUSED void *instance, struct orlop_call *call,
                                   UNUSED const struct orlop_volume *volume,
                                   const struct orlop_volume_mount *target)
{
    return umount2(target->path, MNT_DETACH) == 0 || !has_fault(call, "unstages-once")
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_FINAL, "cannot unmount: %m");
}

static orlop_status broken_usage(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_usage *usage)
{
    usage->capacity_bytes = volume->bytes;
    if (!has_fault(call, "overstates"))
        usage->available_bytes = MIN(usage->available_bytes, volume->bytes);
    if (has_fault(call, "never-used"))
        usage->used_bytes = 0;
    if (has_fault(call, "all-zero"))
        usage->capacity_bytes = usage->used_bytes = usage->available_bytes = 0;
    if (has_fault(call, "usage-resurrects"))
        mkdir(volume->source, 0700);
    return ORLOP_OK;
}

static orlop_status broken_grow(UNUSED void *instance, struct orlop_call *call,
                                UNUSED const struct orlop_volume *volume,
                                const struct orlop_volume_mount *target)
{
    if (has_fault(call, "grows-once") && mkdir(orlop_format(call, "%s/grown", target->path), 0700))
        return orlop_fail(call, ORLOP_FINAL, "there is nothing to grow into");
    if (has_fault(call, "grow-loses-data"))
        unlink(orlop_format(call, "%s/data", target->path));
    return ORLOP_OK;
}

const struct orlop_volume_ops broken_volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DIRECTORY,
    .claims = broken_claims,
    .create = broken_create,
    .destroy = broken_destroy,
    .attach = broken_attach,
    .expand = broken_expand,
    .usage = broken_usage,
    .stage = broken_stage,
    .unstage = broken_unstage,
    .grow = broken_grow,
};
