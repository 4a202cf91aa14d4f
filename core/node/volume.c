#include "node/volume.h"

#include "node/mount.h"
#include "node/step.h"

struct volume *volume_new(void)
{
    struct volume *volume = calloc(1, sizeof(*volume));
    if (volume) {
        TAILQ_INIT(&volume->consumers);
        TAILQ_INIT(&volume->waiters);
    }
    return volume;
}

void retry_clear(struct retry *retry)
{
    free(retry->message);
    *retry = (struct retry){0};
}

void volume_free(struct volume *volume)
{
    if (!volume)
        return;
    while (!TAILQ_EMPTY(&volume->consumers))
        consumer_free(TAILQ_FIRST(&volume->consumers));
    for (struct waiter *waiter = TAILQ_FIRST(&volume->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        waiter_free(waiter);
    }
    record_clear(&volume->record);
    retry_clear(&volume->saving);
    retry_clear(&volume->mounting);
    retry_clear(&volume->growing);
    retry_clear(&volume->labeling);
    retry_clear(&volume->abandoning);
    free(volume->new_label);
    free(volume->health.reason);
    free(volume->health.message);
    json_decref(volume->secrets);
    free(volume->warning);
    free(volume->source);
    free(volume->stage.path);
    free(volume);
}

json_t *volume_to_json(const struct volume *volume)
{
    json_auto_t *json = record_to_json(&volume->record);
    if (json_object_set_new(json, "consumers", json_array()) != 0)
        return NULL;
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (json_array_append_new(json_object_get(json, "consumers"),
                                  consumer_spec_to_json(&consumer->spec)) != 0)
            return NULL;
    }
    return json_incref(json);
}

orlop_status volume_from_json(struct volume *volume, json_t *json, struct error *error)
{
    orlop_status status = record_from_json(&volume->record, json, error);
    json_t *specs = json_object_get(json, "consumers");
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(specs); i++) {
        struct consumer *consumer = consumer_new(volume);
        if (!consumer)
            return fail_memory(error);
        status = consumer_spec_from_json(&consumer->spec, json_array_get(specs, i), error);
        consumer->mounted = consumer->spec.admitted ? MAYBE : ABSENT;
        consumer->suspect = !(consumer->spec.flags & ORLOP_CONSUMER_PERSISTENT);
    }
    const struct record *record = &volume->record;
    volume->maybe_created = true;
    volume->restoring = volume->health.in_doubt = true;
    volume->cut_left = volume->maybe_frozen = record->cutting;
    volume->attached = record->used && record->phase == PHASE_READY ? MAYBE : ABSENT;
    volume->staged = record->form == FORM_BLOCK ? ABSENT : volume->attached;
    return status;
}

struct consumer *consumer_new(struct volume *volume)
{
    struct consumer *consumer = calloc(1, sizeof(*consumer));
    if (consumer) {
        consumer->volume = volume;
        TAILQ_INSERT_TAIL(&volume->consumers, consumer, link);
    }
    return consumer;
}

void consumer_free(struct consumer *consumer)
{
    struct map *paths = consumer->volume->paths;
    if (paths && map_get(paths, consumer->spec.path) == consumer)
        map_remove(paths, consumer->spec.path);
    TAILQ_REMOVE(&consumer->volume->consumers, consumer, link);
    consumer_spec_clear(&consumer->spec);
    retry_clear(&consumer->retry);
    free(consumer->seen.path);
    free(consumer);
}

struct consumer *volume_consumer(const struct volume *volume, const char *path)
{
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (text_equal(consumer->spec.path, path))
            break;
    }
    return consumer;
}

struct waiter *waiter_new(struct volume *volume, enum goal goal, const char *path,
                          node_done_fn *done, void *data)
{
    struct waiter *waiter = calloc(1, sizeof(*waiter));
    if (!waiter || !text_replace(&waiter->path, path)) {
        free(waiter);
        return NULL;
    }
    waiter->goal = goal;
    waiter->done = done;
    waiter->data = data;
    TAILQ_INSERT_TAIL(&volume->waiters, waiter, link);
    return waiter;
}

void waiter_free(struct waiter *waiter)
{
    free(waiter->path);
    free(waiter->snapshot);
    json_decref(waiter->notes);
    free(waiter->message);
    free(waiter);
}

struct waiter *volume_waiter(const struct volume *volume, enum goal goal)
{
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (waiter->goal == goal && !waiter->answered)
            break;
    }
    return waiter;
}

bool volume_awaits(const struct volume *volume, enum goal goal)
{
    return volume_waiter(volume, goal);
}

bool volume_has_node_phase(const struct volume *volume)
{
    enum volume_form form = volume->record.form;
    /* A local raw device is refreshed as part of its expansion. */
    return form == FORM_FILESYSTEM ||
           (volume->plugin_grows && (form == FORM_DIRECTORY || volume->record.shared));
}

bool volume_growth_pending(const struct volume *volume)
{
    return volume_has_node_phase(volume) && volume->record.filesystem_bytes < volume->record.bytes;
}

bool volume_is_thin(const struct volume *volume)
{
    return volume->attached == PRESENT && (volume->source_flags & ORLOP_ATTACHED_THIN);
}

bool volume_can_be_trimmed(const struct volume *volume)
{
    return volume_is_thin(volume) && volume->staged == PRESENT && !volume->plugin_stages &&
           volume->record.form == FORM_FILESYSTEM && !volume->health.broken &&
           volume_is_wanted(volume);
}

bool volume_is_wanted(const struct volume *volume)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer_is_wanted(consumer))
            return true;
    }
    return false;
}

const char *volume_label(const struct volume *volume)
{
    return text_or(volume->new_label, volume->record.label);
}

const char *volume_problem(const struct volume *volume)
{
    const char *problem = text_or(volume->saving.message, volume->mounting.message);
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link)
        problem = text_or(problem, consumer->retry.message);
    return text_or(problem, volume->growing.message);
}

bool consumer_spec_is_read_only(const struct consumer_spec *spec)
{
    return (spec->flags & ORLOP_CONSUMER_READ_ONLY) || mount_options_read_only(spec->options);
}

bool consumer_is_stage(const struct consumer *consumer)
{
    const struct record *record = &consumer->volume->record;
    return (consumer->spec.flags & ORLOP_CONSUMER_STAGE) &&
           (record->form == FORM_BLOCK || text_equal(record->stage_path, consumer->spec.path));
}

static bool consumer_context_differs(const struct consumer *consumer)
{
    const struct record *record = &consumer->volume->record;
    return consumer->spec.selinux_context && record->form == FORM_FILESYSTEM &&
           !text_equal(consumer->spec.selinux_context, text_or(record->stage_context, ""));
}

const struct consumer *volume_lone_consumer(const struct volume *volume)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if ((consumer->spec.flags & ORLOP_CONSUMER_ALONE) && !consumer->spec.released)
            break;
    }
    return consumer;
}

bool volume_has_users(const struct volume *volume)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (!(consumer->spec.flags & ORLOP_CONSUMER_ALONE))
            break;
    }
    return consumer;
}

static bool consumer_is_suspended(const struct consumer *consumer)
{
    const struct consumer *lone = volume_lone_consumer(consumer->volume);
    return consumer->volume->revoked || (lone ? lone != consumer : consumer->volume->suspended);
}

bool consumer_is_wanted(const struct consumer *consumer)
{
    return !consumer->spec.released && consumer->spec.admitted &&
           !consumer_is_suspended(consumer) && !consumer_context_differs(consumer);
}

const char *consumer_obstacle(const struct consumer *consumer)
{
    if (consumer->spec.released || consumer_is_wanted(consumer))
        return NULL;
    /* If it is suspended, or all the others are leaving, this one only has to wait. */
    if (consumer_is_suspended(consumer) || !volume_is_wanted(consumer->volume))
        return NULL;
    if (consumer->spec.admitted)
        return "the volume is mounted with another SELinux context, until its consumers leave";
    return consumer->volume->record.exclusive || (consumer->spec.flags & ORLOP_CONSUMER_EXCLUSIVE)
               ? "another consumer has the volume, which allows only one (ReadWriteOncePod)"
               : "another consumer has the volume to itself, until it is done";
}

/* A failure to set up concerns only a wanted consumer, and a failure to tear down only one that is
 * not wanted. */
static const char *hindrance(const struct consumer *consumer, const struct retry *retry)
{
    bool leaving = step_type(retry->step)->tears_down;
    return leaving == consumer_is_wanted(consumer) ? NULL : retry->message;
}

const char *consumer_problem(const struct consumer *consumer)
{
    const struct volume *volume = consumer->volume;
    if (consumer_is_served(consumer))
        return NULL;
    return text_or(text_or(hindrance(consumer, &consumer->retry), consumer_obstacle(consumer)),
                   text_or(volume->saving.message, hindrance(consumer, &volume->mounting)));
}

enum presence consumer_presence(const struct consumer *consumer)
{
    const struct volume *volume = consumer->volume;
    if (!consumer_is_stage(consumer))
        return consumer->mounted;
    return volume->record.form == FORM_BLOCK ? volume->attached : volume->staged;
}

bool consumer_is_served(const struct consumer *consumer)
{
    return consumer_is_wanted(consumer) && consumer_presence(consumer) == PRESENT &&
           (consumer_is_stage(consumer) || consumer->mounted_revision == consumer->revision);
}

bool consumer_mounted_elsewhere(const struct consumer *consumer)
{
    const struct consumer *other = NULL;
    TAILQ_FOREACH (other, &consumer->volume->consumers, link) {
        if (other != consumer && !consumer_is_stage(other) && other->mounted != ABSENT)
            return true;
    }
    return false;
}
