/* A volume's actual state, for people and for the API. */
#include "node/node.h"

static const char *presence_name(enum presence presence)
{
    return presence == PRESENT ? "yes" : presence == MAYBE ? "uncertain" : "no";
}

static json_t *describe_consumers(const struct volume *volume)
{
    json_t *items = json_array();
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        const struct consumer_spec *spec = &consumer->spec;
        json_array_append_new(
            items,
            json_pack("{s:s, s:s?, s:s?, s:s, s:b, s:s, s:b, s:b, s:s?}", "owner", spec->service,
                      "name", spec->name, "alias", spec->alias, "path", spec->path, "readOnly",
                      (spec->flags & ORLOP_CONSUMER_READ_ONLY) != 0, "mounted",
                      presence_name(consumer_presence(consumer)), "released", spec->released,
                      "mountedElsewhere", consumer_mounted_elsewhere(consumer), "problem",
                      consumer_problem(consumer)));
    }
    return items;
}

json_t *volume_describe(const struct volume *volume)
{
    const struct record *record = &volume->record;
    json_t *recorded =
        json_pack("{s:s, s:s, s:s, s:s?, s:O?, s:I, s:s, s:s, s:s?, s:s, s:s?, s:s?, s:b}", "id",
                  record->id, "creator", record->creator, "pool", record->pool, "handle",
                  record->handle, "attributes", record->attributes, "bytes",
                  (json_int_t)record->bytes, "phase", volume_phase_names[record->phase], "form",
                  volume_form_names[record->form], "fsType", record->fs_type, "format",
                  format_state_names[record->format], "claimNamespace", record->claim_namespace,
                  "claimName", record->claim_name, "sizeEnforced", !record->unenforced);
    json_t *actual =
        json_pack("{s:s, s:s, s:o, s:o, s:b, s:b, s:b, s:s?, s:s?, s:o}", "attached",
                  presence_name(volume->attached), "staged", presence_name(volume->staged),
                  "source", json_from_text(volume->source), "stagePath",
                  json_from_text(volume->staged == ABSENT ? NULL : volume->stage.path),
                  "growthPending", volume_growth_pending(volume), "inUseMark", volume->in_use_mark,
                  "finalErrorMark", volume->final_error_mark, "operation",
                  volume->running == STEP_NONE ? NULL : step_name(volume->running), "problem",
                  volume_problem(volume), "consumers", describe_consumers(volume));
    const struct health *health = &volume->health;
    json_object_update_new(recorded, actual);
    json_object_set_new(recorded, "health",
                        health->reason
                            ? json_pack("{s:o, s:o, s:b}", "reason", json_from_text(health->reason),
                                        "message", json_from_text(health->message), "broken",
                                        health->broken)
                            : json_null());
    return recorded;
}
