#include "node/operation.h"

#include "support/base/file.h"

#include <sys/file.h>

#define LOCK_POLL_MICROSECONDS 20000

/* Programs run for the volume inherit this lock. So after a crash, the next agent waits here for
 * an mkfs or a resize that its predecessor left running. */
static orlop_status lock_volume(struct operation *operation, int fd)
{
    const struct runtime *runtime = operation->registry->runtime;
    int64_t deadline = clock_monotonic() + runtime->call_timeout;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (runtime->stopping || clock_monotonic() > deadline)
            return operation_fail(operation, ORLOP_TRANSIENT,
                                  "a program that an earlier agent started still works on the "
                                  "volume: see fuser %s",
                                  operation->folder);
        usleep(LOCK_POLL_MICROSECONDS);
    }
    return ORLOP_OK;
}

orlop_status operation_find_pool(struct operation *operation)
{
    orlop_status status = registry_find(operation->registry, operation->record.pool,
                                        &operation->pool, &operation->call.error);
    if (status != ORLOP_OK || operation->pool->plugin->about.volume)
        return status;
    return operation_fail(operation, ORLOP_TRANSIENT,
                          "%s is no longer a volume plugin: restore its configuration",
                          operation->record.pool);
}

static orlop_status run_step(struct operation *operation)
{
    const struct step_type *type = step_type(operation->action.step);
    if (operation->registry->runtime->stopping && !type->runs_while_stopping)
        return operation_fail(operation, ORLOP_CANCELLED, "the agent is stopping");
    if (!type->needs_pool)
        return type->run(operation);

    orlop_status status = operation_find_pool(operation);
    if (status != ORLOP_OK)
        return status;
    AUTO_CLOSE int fd = open(operation->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    operation->call.lock_fd = fd;
    operation->call.secrets = operation->secrets;
    status = lock_volume(operation, fd);
    if (status != ORLOP_OK)
        return status;
    status = type->run(operation);
    /* Not left to close(): another thread's child may hold a copy of the descriptor. */
    flock(fd, LOCK_UN);
    return status;
}

static void run(struct work *work)
{
    struct operation *operation = CONTAINER_OF(work, struct operation, work);
    operation->outcome.status = run_step(operation);
    operation->outcome.message = operation->call.error.text;
}

static bool copy_state(struct operation *operation, const struct volume *volume)
{
    struct call *call = &operation->call;
    const struct consumer *consumer = operation->action.consumer;
    if (!record_copy(&operation->record, &volume->record) ||
        (consumer && !consumer_spec_copy(&operation->consumer_spec, &consumer->spec)))
        return false;
    if (consumer) {
        operation->outcome.consumer_spec = &operation->consumer_spec;
        operation->outcome.revision = consumer->revision;
    }
    operation->folder = call_keep(call, text_format("%s/volumes/%s", call->runtime->state_dir,
                                                    safe_name(volume->record.id).text));
    if (!operation->folder)
        return false;
    operation->stage_path =
        operation->record.stage_path
            ? operation->record.stage_path
            : call_keep(call, text_format("%s/" RECORD_STAGING, operation->folder));
    operation->source = volume->source ? call_keep(call, strdup(volume->source)) : NULL;
    const struct step_type *type = step_type(operation->action.step);
    if (type->prepare && !type->prepare(operation, volume))
        return false;
    return operation->stage_path && (operation->source || !volume->source);
}

static bool is_leaving(const struct volume *volume)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer->spec.released)
            return true;
    }
    return volume_awaits(volume, GOAL_RELEASED) || volume_awaits(volume, GOAL_GONE) ||
           (volume->record.delivered && TAILQ_EMPTY(&volume->consumers));
}

struct operation *operation_new(struct volume *volume, const struct action *action,
                                const struct registry *registry, const char *boot_id)
{
    struct operation *operation = malloc(sizeof(*operation));
    if (!operation)
        return NULL;
    const struct consumer *stager = volume_consumer(volume, volume->record.stage_path);
    *operation = (struct operation){
        .work = {.run = run, .urgent = step_type(action->step)->urgent && !volume->restoring},
        .volume = volume,
        .action = *action,
        .started = clock_monotonic(),
        .registry = registry,
        .boot_id = boot_id,
        .secrets = json_incref(volume->secrets),
        .most_bytes = volume->most_bytes,
        .source_fresh = volume->source_fresh,
        .source_flags = volume->source_flags,
        .growth_pending = volume_growth_pending(volume),
        .leaving = is_leaving(volume),
        .mkfs_tried = volume->mkfs_tried,
        .rolling_back = volume->rolling_back,
        .maybe_frozen = volume->maybe_frozen,
        .attached = volume->attached,
        .staged = volume->staged,
        .stage_read_only = mount_options_read_only(volume->record.mount_options) ||
                           (stager && consumer_spec_is_read_only(&stager->spec)),
        .has_lone = volume_lone_consumer(volume),
        .leads = node_leads(volume->node, volume->record.pool),
        .suspending = volume_awaits(volume, GOAL_SUSPENDED),
        .destroying = volume_awaits(volume, GOAL_GONE) && !volume->rolling_back,
        .stage = {.device = volume->stage.device, .inode = volume->stage.inode}};
    call_init(&operation->call, registry->runtime);
    if (copy_state(operation, volume))
        return operation;
    operation_free(operation);
    return NULL;
}

void operation_free(struct operation *operation)
{
    record_clear(&operation->record);
    consumer_spec_clear(&operation->consumer_spec);
    json_decref(operation->secrets);
    json_decref(operation->notes);
    json_decref(operation->outcome.attributes);
    call_clear(&operation->call);
    free(operation);
}

const char *operation_keep_text(struct operation *operation, const char *text)
{
    char *copy = call_keep(&operation->call, strdup(text));
    if (copy)
        text_make_utf8(copy);
    return copy;
}

orlop_status operation_volume(struct operation *operation, struct orlop_volume *volume)
{
    const struct record *record = &operation->record;
    orlop_status status =
        spec_volume(&operation->call, record, operation->source, operation->secrets, volume);
    if (record->form == FORM_FILESYSTEM && record->format != FORMAT_DONE &&
        !operation->pool->plugin->volume.stage && record->phase == PHASE_READY)
        volume->flags |= ORLOP_STATE_UNFORMATTED;
    if (operation->suspending)
        volume->flags |= ORLOP_STATE_SUSPENDING;
    if (operation->destroying)
        volume->flags |= ORLOP_STATE_DESTROYING;
    return status;
}

orlop_status operation_adopt(struct operation *operation, const char *handle,
                             struct orlop_volume_result *result)
{
    struct orlop_volume_spec spec;
    const struct orlop_volume_adopt request = {
        sizeof(request), 0, handle, &spec,
        call_keep(&operation->call, json_to_pairs(operation->secrets))};
    *result = (struct orlop_volume_result){.size = sizeof(*result)};
    if (!request.secrets)
        return ORLOP_TRANSIENT;
    orlop_status status =
        spec_for_plugin(&operation->call, operation->pool, &operation->record, &spec);
    return status == ORLOP_OK ? POOL_CALL(operation, adopt, &request, result) : status;
}

orlop_status operation_source(struct operation *operation, struct path_info *source)
{
    orlop_status status =
        operation->source && operation->source_fresh ? ORLOP_OK : step_attach(operation);
    if (status == ORLOP_OK)
        status = path_inspect(operation->source, source, &operation->call.error);
    if (status != ORLOP_OK || operation->pool->plugin->volume.stage)
        return status;
    bool directory = operation->record.form == FORM_DIRECTORY;
    if (directory ? S_ISDIR(source->mode) : S_ISBLK(source->mode))
        return ORLOP_OK;
    return operation_fail(operation, ORLOP_FINAL, "%s attached the volume as %s, which is no %s",
                          operation->record.pool, operation->source,
                          directory ? "directory" : "block device");
}

orlop_status operation_check_stage(struct operation *operation, struct path_info *stage)
{
    orlop_status status = path_inspect(operation->stage_path, stage, &operation->call.error);
    if (status != ORLOP_OK || (stage->is_mount && stage->device == operation->stage.device &&
                               stage->inode == operation->stage.inode))
        return status;
    if (stage->is_corrupt)
        return operation_fail(operation, ORLOP_FINAL, SHUT_DOWN_MESSAGE);
    operation->outcome.stage_lost = true;
    return operation_fail(operation, ORLOP_TRANSIENT, "the volume is no longer mounted at %s",
                          operation->stage_path);
}

orlop_status operation_note_mount(struct operation *operation, const char *path)
{
    struct mount_seen *seen = &operation->outcome.seen;
    struct path_info info;
    if (path_inspect(path, &info, &operation->call.error) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    *seen = (struct mount_seen){call_keep(&operation->call, realpath(path, NULL)), info.mount_id,
                                info.device, info.inode, clock_monotonic()};
    if (seen->path && info.is_mount && !info.is_corrupt)
        return ORLOP_OK;
    return operation_fail(operation, ORLOP_UNCERTAIN, "the mount at %s is gone or does not answer",
                          path);
}
