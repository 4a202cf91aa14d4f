#include "claims/sharing.h"

#include "claims/attachments.h"
#include "claims/facts.h"
#include "node/spec.h"

static bool term_has(json_t *term, const struct orlop_pair *label)
{
    json_t *expressions = json_at(term, "matchExpressions");
    for (size_t i = 0; i < json_array_size(expressions); i++) {
        json_t *expression = json_array_get(expressions, i);
        if (text_equal(json_text_of(expression, "key"), label->key) &&
            text_equal(json_text_of(expression, "operator"), "In") &&
            json_array_has_text(json_at(expression, "values"), label->value))
            return true;
    }
    return false;
}

struct lead *pv_lead(const struct claims *claims, json_t *pv)
{
    struct lead *lead = pv_has_our_driver(claims, pv) ? map_get(&claims->leads, pv_pool(pv)) : NULL;
    json_t *term = json_array_get(json_at(pv, "spec.nodeAffinity.required.nodeSelectorTerms"), 0);
    for (const struct orlop_pair *label = lead ? lead->pool->reach.topology : NULL;
         label && label->key; label++) {
        if (!term_has(term, label))
            return NULL;
    }
    return lead;
}

/* Routes the parameters of a claim's class, or of a PersistentVolume. False if no pool has them. */
static bool resolve(const struct claims *claims, json_t *object, struct record *record)
{
    json_auto_t *class = objects_get(claims->objects, KIND_CLASS, NULL, object_class(object));
    bool is_claim = text_equal(json_text_of(object, "kind"), KIND_CLAIM);
    struct error ignored;
    if (!is_claim)
        return pv_record(claims, object, record, &ignored) == ORLOP_OK;
    /* A mistake in the class is reported by whoever would make the volume. */
    if (class)
        spec_resolve_stored(claims->node->registry, json_at(class, "parameters"),
                            wants_block(object), record, &ignored);
    return record->pool;
}

struct lead *claim_lead(const struct claims *claims, json_t *claim)
{
    CLEANUP(record_clear) struct record record = {0};
    return map_count(&claims->leads) > 0 && claim && resolve(claims, claim, &record)
               ? map_get(&claims->leads, record.pool)
               : NULL;
}

bool pv_is_led_here(const struct claims *claims, json_t *pv)
{
    const struct lead *lead = pv_lead(claims, pv);
    return lead ? lead_is_active(lead) : pv_is_here(claims, pv);
}

bool lead_reaches(const struct lead *lead, json_t *node)
{
    for (const struct orlop_pair *label = lead->pool->reach.topology; label && label->key;
         label++) {
        if (!text_equal(json_text_of(json_at(node, "metadata.labels"), label->key), label->value))
            return false;
    }
    return true;
}

json_t *shared_affinity(const struct instance *pool)
{
    if (!pool->reach.topology)
        return json_null();
    json_auto_t *expressions = json_array();
    for (const struct orlop_pair *label = pool->reach.topology; label->key; label++) {
        if (json_array_append_new(expressions, json_pack("{s:s, s:s, s:[s]}", "key", label->key,
                                                         "operator", "In", "values", label->value)))
            return NULL;
    }
    return json_pack("{s:{s:[{s:O}]}}", "required", "nodeSelectorTerms", "matchExpressions",
                     expressions);
}

uint32_t served_modes(const struct claims *claims, json_t *object)
{
    CLEANUP(record_clear) struct record record = {0};
    if (resolve(claims, object, &record))
        return spec_modes(claims->node->registry, &record);
    /* Its class may come in the same `apply`. The claim is checked again before it gets a volume.
     */
    uint32_t modes = 0;
    const struct instance *pool = NULL;
    map_foreach (&claims->node->registry->instances, pool)
        modes |= pool->reach.modes;
    return text_equal(json_text_of(object, "kind"), KIND_CLAIM) ? modes : 0;
}

uint32_t pv_access(const struct claims *claims, json_t *pv)
{
    json_t *modes = json_at(pv, "spec.accessModes");
    bool writers = json_array_has_text(modes, "ReadWriteMany");
    bool readers = json_array_has_text(modes, "ReadOnlyMany") && json_array_size(modes) == 1;
    uint32_t served = writers || readers ? served_modes(claims, pv) : 0;
    uint32_t read_only =
        readers || json_true_at(pv, "spec.csi.readOnly") ? ORLOP_ACCESS_READ_ONLY : 0U;
    bool many = served & (writers ? ORLOP_MODE_MANY_WRITERS : ORLOP_MODE_MANY_READERS);
    return many ? ORLOP_ACCESS_SHARED | read_only : 0;
}

orlop_status pv_record(const struct claims *claims, json_t *pv, struct record *record,
                       struct error *error)
{
    const struct volume *volume = node_volume(claims->node, pv_handle(pv));
    if (volume && volume->record.handle)
        return record_copy(record, &volume->record) ? ORLOP_OK : fail_memory(error);
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    request.made_by_orlop = true;
    return request.parameters && request.attributes
               ? node_draft(claims->node, &request, record, error)
               : fail_memory(error);
}

void sharing_forget_if_idle(struct claims *claims, struct volume *volume)
{
    const struct lead *lead = volume ? map_get(&claims->leads, volume->record.pool) : NULL;
    if (!lead || !text_equal(volume->record.creator, CLAIMS_CREATOR))
        return;
    const char *pv_name = pv_named_by_handle(claims, volume->record.id, NULL);
    /* Any other has just been made here, and is about to get its PersistentVolume. */
    bool is_old = volume->record.adopted || volume->record.claim_uid || volume->maybe_created;
    bool idle = lead->state == LEAD_FOLLOWING ? !attachment_here(claims, volume->record.id)
                                              : lead->state == LEAD_LEADING && !pv_name && is_old;
    if (idle)
        node_forget(volume);
}

void sharing_refilter(struct claims *claims, const char *pv_name)
{
    json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, pv_name);
    if (!pv_lead(claims, pv))
        return;
    objects_refilter(claims->objects, KIND_VOLUME, NULL, object_name(pv));
    objects_refilter(claims->objects, KIND_CLAIM, json_text_at(pv, "spec.claimRef.namespace"),
                     json_text_at(pv, "spec.claimRef.name"));
}
