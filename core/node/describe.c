/* A volume's actual state, for people and for the API. */
#include "node/node.h"

static const char *presence_name(enum presence presence)
{
    return presence == PRESENT ? "yes" : presence == MAYBE ? "uncertain" : "no";
}

struct member {
    const char *key;
    json_t *value;
};

/* Steals the values. The list ends with a NULL key. NULL if any value is, or if memory ran out. */
static json_t *object_of(const struct member *member)
{
    json_auto_t *object = json_object();
    bool whole = true;
    for (; member->key; member++)
        whole &= json_object_set_new(object, member->key, member->value) == 0;
    return whole ? TAKE(object) : NULL;
}

static json_t *describe_consumer(const struct consumer *consumer)
{
    const struct consumer_spec *spec = &consumer->spec;
    return object_of((struct member[]){
        {"owner", json_from_text(spec->service)},
        {"name", json_from_text(spec->name)},
        {"alias", json_from_text(spec->alias)},
        {"path", json_from_text(spec->path)},
        {"readOnly", json_boolean(spec->flags & ORLOP_CONSUMER_READ_ONLY)},
        {"mounted", json_string(presence_name(consumer_presence(consumer)))},
        {"released", json_boolean(spec->released)},
        {"mountedElsewhere", json_boolean(consumer_mounted_elsewhere(consumer))},
        {"problem", json_from_text(consumer_problem(consumer))},
        {NULL},
    });
}

static json_t *describe_health(const struct health *health)
{
    if (!health->reason)
        return json_null();
    return object_of((struct member[]){
        {"reason", json_from_text(health->reason)},
        {"message", json_from_text(health->message)},
        {"broken", json_boolean(health->broken)},
        {NULL},
    });
}

json_t *volume_describe(const struct volume *volume)
{
    const struct record *record = &volume->record;
    json_t *consumers = json_array();
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link)
        json_array_append_new(consumers, describe_consumer(consumer));
    int percent = volume->percent ? *volume->percent : -1;
    const char *operation = volume->running == STEP_NONE ? NULL : step_name(volume->running);
    return object_of((struct member[]){
        {"id", json_from_text(record->id)},
        {"creator", json_from_text(record->creator)},
        {"pool", json_from_text(record->pool)},
        {"handle", json_from_text(record->handle)},
        {"attributes", record->attributes ? json_incref(record->attributes) : json_null()},
        {"bytes", json_integer((json_int_t)record->bytes)},
        {"phase", json_string(volume_phase_names[record->phase])},
        {"form", json_string(volume_form_names[record->form])},
        {"fsType", json_from_text(record->fs_type)},
        {"format", json_string(format_state_names[record->format])},
        {"claimNamespace", json_from_text(record->claim_namespace)},
        {"claimName", json_from_text(record->claim_name)},
        {"sizeEnforced", json_boolean(!record->unenforced)},
        {"attached", json_string(presence_name(volume->attached))},
        {"staged", json_string(presence_name(volume->staged))},
        {"source", json_from_text(volume->source)},
        {"stagePath", json_from_text(volume->staged == ABSENT ? NULL : volume->stage.path)},
        {"growthPending", json_boolean(volume_growth_pending(volume))},
        {"inUseMark", json_boolean(volume->in_use_mark)},
        {"finalErrorMark", json_boolean(volume->final_error_mark)},
        {"operation", json_from_text(operation)},
        {"progress", percent < 0 ? json_null() : json_sprintf("%d%%", percent)},
        {"shared", json_boolean(record->shared)},
        {"problem", json_from_text(volume_problem(volume))},
        {"consumers", consumers},
        {"health", describe_health(&volume->health)},
        {NULL},
    });
}
