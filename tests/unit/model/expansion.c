/* The claim and its PersistentVolume, and the invariants of what they say. */
#include "model.h"
#include "support/kube/quantity.h"

static json_t *quantity(uint64_t bytes)
{
    return json_string(quantity_format((int64_t)bytes).text);
}

void expansion_begin(struct model *model)
{
    model->claim = json_pack("{s:{s:[{s:s}]}}", "status", "conditions", "type", "Theirs");
    model->pv = json_object();
    json_put_at(model->claim, CLAIM_REQUEST, quantity(model->world.bytes));
    json_put_at(model->claim, CLAIM_CAPACITY, quantity(model->world.bytes));
    json_put_at(model->pv, VOLUME_CAPACITY, quantity(model->world.bytes));
}

void expansion_request(struct model *model, uint64_t bytes)
{
    if (bytes >
        object_bytes(model->claim, model->drops_allocations ? CLAIM_REQUEST : CLAIM_CAPACITY))
        json_put_at(model->claim, CLAIM_REQUEST, quantity(bytes));
}

static void store_patch(json_t **object, json_t *patch)
{
    json_t *patched = json_merge_patched(*object, patch);
    json_decref(*object);
    json_decref(patch);
    *object = patched;
}

static void check_objects(const struct model *model, const struct resize_view *before)
{
    const struct world *world = &model->world;
    const struct resize_view now = resize_view_of(model->claim, model->pv, model->volume);
    REQUIRE(model,
            now.capacity >= before->capacity && now.volume_capacity >= before->volume_capacity);
    REQUIRE(model, now.capacity <= now.volume_capacity && now.volume_capacity <= world->bytes);
    REQUIRE(model, now.capacity == before->capacity || !world->has_filesystem ||
                       now.capacity <= world->filesystem_bytes);
    REQUIRE(model, now.capacity == before->capacity || now.capacity == before->allocated);
    REQUIRE(model, now.volume_capacity == now.capacity || now.was_expanded ||
                       now.volume_capacity <= world->filesystem_bytes);
    REQUIRE(model, object_condition(model->claim, "Theirs"));
    REQUIRE(model, (now.status != RESIZE_IDLE) ==
                       (object_condition(model->claim, CONDITION_RESIZING) != NULL));
}

static void on_grown(void *data, orlop_status status, const char *message,
                     const struct volume *volume)
{
    struct model *model = data;
    REQUIRE(model, status == ORLOP_OK || *message);
    model->resize_busy = false;
    resize_remember(&model->memory, status, volume, object_bytes(model->claim, CLAIM_REQUEST));
}

bool expansion_step(struct model *model)
{
    if (model->resize_busy || model->volume->record.phase != PHASE_READY)
        return false;
    struct resize_view view = resize_view_of(model->claim, model->pv, model->volume);
    view.memory = model->memory;
    const struct resize_plan plan = resize_plan(&view);
    if (plan.step == RESIZE_REST)
        return false;
    if (plan.step == RESIZE_EXPAND_STORAGE || plan.step == RESIZE_GROW_FILESYSTEM) {
        struct error error;
        uint32_t phases = resize_aim(&model->memory, &plan);
        model->resize_busy = node_grow(model->node, VOLUME_ID, plan.target, phases, on_grown, model,
                                       &error) == ORLOP_OK;
        REQUIRE(model, model->resize_busy);
        return true;
    }
    if (model_pick(model, 100) < model->fault_rate)
        return true;
    if (plan.step == RESIZE_RECORD_CAPACITY)
        store_patch(&model->pv, resize_capacity_patch(&view, &plan));
    else
        store_patch(&model->claim, resize_status_patch(model->claim, &view, &plan,
                                                       &(struct resize_note){"driver", "a fault"}));
    if (model->drops_allocations) {
        json_remove_at(model->claim, "status.allocatedResources");
        json_remove_at(model->claim, "status.allocatedResourceStatuses");
    }
    if (plan.step == RESIZE_MARK_FAILED)
        model->memory.reported = true;
    else
        model->memory = (struct resize_memory){0};
    check_objects(model, &view);
    return true;
}
