/* Requests to mount and release consumers. */
#include "node/reconciler.h"
#include "node/state_folder.h"
#include "support/base/file.h"

/* Flags that this release does not know are dropped, so that they never count as a change. */
#define KNOWN_FLAGS (((ORLOP_CONSUMER_ALONE << 1) - 1) & ~(uint32_t)ORLOP_CONSUMER_RELEASED)

orlop_status node_check_path(const struct node *node, const char *path, const char *volume_id,
                             struct error *error)
{
    orlop_status status = path_check_state_folder(path, node->runtime->state_dir, error);
    if (status != ORLOP_OK)
        return status;
    const struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        const struct consumer *other = NULL;
        TAILQ_FOREACH (other, &volume->consumers, link) {
            const char *taken = other->spec.path;
            bool same = text_equal(taken, path);
            if (same ? text_equal(volume->record.id, volume_id)
                     : !path_within(path, taken) && !path_within(taken, path))
                continue;
            return fail(error, ORLOP_EXISTS,
                        "%s is in use: %s is mounted at %s%s; use another path", path,
                        text_or(volume->record.claim_name, volume->record.id), taken,
                        same ? "" : ", and mounts cannot lie within each other");
        }
    }
    return ORLOP_OK;
}

static orlop_status read_request(const struct node *node, const char *service,
                                 const struct orlop_consumer *request, struct consumer_spec *spec,
                                 struct error *error)
{
    if (!path_is_clean(request->path) || text_equal(request->path, "/"))
        return fail(error, ORLOP_INVALID, "\"%s\" is not a plain absolute path below /",
                    text_or(request->path, ""));
    if (request->selinux_context && strchr(request->selinux_context, '"'))
        return fail(error, ORLOP_INVALID, "an SELinux context holds no quotes");
    uint32_t implied = (request->flags & ORLOP_CONSUMER_BESIDE ? ORLOP_CONSUMER_READ_ONLY : 0U) |
                       (request->flags & ORLOP_CONSUMER_ALONE ? ORLOP_CONSUMER_PERSISTENT : 0U);
    *spec = (struct consumer_spec){.flags = (request->flags & KNOWN_FLAGS) | implied,
                                   .owner = request->owner,
                                   .group = request->group,
                                   .mode = request->mode & 07777};
    if (!text_replace(&spec->service, service) || !text_replace(&spec->path, request->path) ||
        !text_replace(&spec->name, request->name) || !text_replace(&spec->alias, request->alias) ||
        !text_replace(&spec->options, text_or(request->options, NULL)) ||
        !text_replace(&spec->selinux_context, request->selinux_context) ||
        !text_replace(&spec->boot_id, node->boot_id))
        return fail_memory(error);
    json_auto_t *recordable = consumer_spec_to_json(spec);
    return recordable ? ORLOP_OK
                      : fail(error, ORLOP_INVALID, "a consumer's path and names must be UTF-8");
}

static bool mounts_alike(const struct consumer_spec *old, const struct consumer_spec *new)
{
    return old->flags == new->flags && old->owner == new->owner && old->group == new->group &&
           old->mode == new->mode &&text_equal(old->options, new->options);
}

/* Swaps the consumer's spec with `spec`, which the caller then clears. */
static void update(struct consumer *consumer, struct consumer_spec *spec)
{
    struct consumer_spec old = consumer->spec;
    bool alike = mounts_alike(&old, spec);
    /* An admitted consumer stays admitted, or its mount would be taken from under its user. */
    spec->admitted = old.admitted;
    spec->unknown = TAKE(old.unknown);
    consumer->revision += !alike;
    consumer->volume->dirty |= !alike || old.released || !old.path ||
                               !text_equal(old.name, spec->name) ||
                               !text_equal(old.alias, spec->alias) ||
                               !text_equal(old.selinux_context, spec->selinux_context);
    /* The boot id matters only to a consumer that does not outlast a reboot. */
    consumer->volume->dirty |=
        !(spec->flags & ORLOP_CONSUMER_PERSISTENT) && !text_equal(old.boot_id, spec->boot_id);
    consumer->spec = *spec;
    *spec = old;
    consumer->suspect = false;
}

static orlop_status check_place(const struct node *node, const struct volume *volume,
                                const struct consumer_spec *spec, struct error *error)
{
    const struct consumer *holder = node_consumer(node, spec->path);
    if (holder && (holder->volume != volume || !text_equal(holder->spec.service, spec->service)))
        return fail(error, holder->spec.released ? ORLOP_TRANSIENT : ORLOP_EXISTS,
                    "%s is in use by %s, for the volume %s", spec->path, holder->spec.service,
                    text_or(holder->volume->record.claim_name, holder->volume->record.id));
    if (holder && ((holder->spec.flags ^ spec->flags) & ORLOP_CONSUMER_STAGE))
        return fail(error, ORLOP_EXISTS, "%s cannot be both a staging path and a target",
                    spec->path);
    if (!holder && (spec->flags & ORLOP_CONSUMER_GUARDED))
        return node_check_path(node, spec->path, volume->record.id, error);
    return ORLOP_OK;
}

orlop_status volume_check_idle(const struct volume *volume, struct error *error)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        const struct consumer_spec *spec = &consumer->spec;
        if (!spec->released && !(spec->flags & ORLOP_CONSUMER_PERSISTENT))
            return fail(error, ORLOP_IN_USE, "%s uses it, at %s: stop that first",
                        text_or(spec->name, spec->service), spec->path);
    }
    return ORLOP_OK;
}

static orlop_status check_turn(const struct volume *volume, const struct consumer_spec *spec,
                               struct error *error)
{
    const struct consumer *lone = volume_lone_consumer(volume);
    const struct consumer *present = volume_consumer(volume, spec->path);
    bool wants_alone = spec->flags & ORLOP_CONSUMER_ALONE;
    if (present && !present->spec.released && (!wants_alone || present == lone))
        return ORLOP_OK;
    if (lone)
        return fail(error, ORLOP_IN_USE, "%s is working on the volume: wait for that",
                    text_or(lone->spec.name, lone->spec.service));
    if (wants_alone && (!volume->suspended || volume->attached != ABSENT))
        return fail(error, ORLOP_INVALID, "the volume is not suspended");
    return wants_alone ? volume_check_idle(volume, error) : ORLOP_OK;
}

orlop_status node_mount(struct node *node, const char *service,
                        const struct orlop_consumer *request, node_done_fn *done, void *data,
                        struct error *error)
{
    struct volume *volume = node_volume(node, request->volume);
    if (!volume || volume->record.phase != PHASE_READY || volume_awaits(volume, GOAL_GONE))
        return fail(error, ORLOP_NOT_FOUND,
                    "the volume %s is not on this node, or is being removed",
                    text_or(request->volume, ""));
    CLEANUP(consumer_spec_clear) struct consumer_spec spec = {0};
    orlop_status status = read_request(node, service, request, &spec, error);
    if (status == ORLOP_OK)
        status = check_place(node, volume, &spec, error);
    if (status == ORLOP_OK)
        status = check_turn(volume, &spec, error);
    if (status != ORLOP_OK)
        return status;

    struct consumer *consumer = volume_consumer(volume, spec.path);
    bool fresh = !consumer;
    if (fresh)
        consumer = consumer_new(volume);
    if (!consumer || !map_put(&node->paths, spec.path, consumer) ||
        !waiter_new(volume, GOAL_MOUNTED, spec.path, done, data)) {
        if (consumer && fresh) {
            map_remove(&node->paths, spec.path);
            consumer_free(consumer);
        }
        return fail_memory(error);
    }
    consumer->fresh |= fresh;
    update(consumer, &spec);
    /* The monitor notices a lost mount a moment late, so a repeated request runs the publish step
     * again, which checks the mount. */
    if (consumer->mounted == PRESENT && !(consumer->spec.flags & ORLOP_CONSUMER_PERSISTENT))
        consumer->revision++;
    reconciler_hurry(volume);
    return ORLOP_OK;
}

orlop_status node_release(struct node *node, const char *service, const char *path,
                          node_done_fn *done, void *data, struct error *error)
{
    struct consumer *consumer = node_consumer(node, path);
    if (!consumer || !text_equal(consumer->spec.service, service))
        return fail(error, ORLOP_NOT_FOUND, "%s has no consumer at %s", service, text_or(path, ""));
    if (!waiter_new(consumer->volume, GOAL_RELEASED, path, done, data))
        return fail_memory(error);
    consumer->volume->dirty |= !consumer->spec.released;
    consumer->spec.released = true;
    reconciler_hurry(consumer->volume);
    return ORLOP_OK;
}
