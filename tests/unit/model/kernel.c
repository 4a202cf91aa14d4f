/* The simulated world, and the invariants that guard it against the agent. */
#include "model.h"

static bool recorded(const struct model *model, const char *key, const char *value)
{
    return text_equal(json_text_of(model->world.record, key), value);
}

static json_t *recorded_spec(const struct model *model)
{
    json_t *specs = json_object_get(model->world.record, "consumers");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        if (text_equal(json_text_of(json_array_get(specs, i), "path"), model->spec.path))
            return json_array_get(specs, i);
    }
    return NULL;
}

static size_t path_index(const struct model *model)
{
    size_t index = 0;
    while (index < PATHS - 1 && !text_equal(model_paths[index], model->spec.path))
        index++;
    return index;
}

static unsigned mount_count(const struct world *world)
{
    unsigned count = 0;
    for (size_t i = 0; i < PATHS; i++)
        count += world->mounted[i];
    return count;
}

static void check_permitted(const struct model *model)
{
    const struct world *world = &model->world;
    switch (model->action.step) {
    case STEP_CREATE:
        REQUIRE(model, world->record);
        break;
    case STEP_ATTACH:
        REQUIRE(model, json_true_at(world->record, "used"));
        break;
    case STEP_FORMAT:
        REQUIRE(model, !world->was_mounted && recorded(model, "format", "formatting"));
        break;
    case STEP_STAGE:
        REQUIRE(model, world->has_filesystem && recorded(model, "format", "formatted"));
        break;
    case STEP_PUBLISH:
        REQUIRE(model, json_true_at(recorded_spec(model), "admitted"));
        break;
    case STEP_UNPUBLISH:
        REQUIRE(model,
                json_true_at(recorded_spec(model), "released") || model->spec.selinux_context);
        break;
    case STEP_UNSTAGE:
        REQUIRE(model, mount_count(world) == 0);
        break;
    case STEP_DETACH:
        REQUIRE(model, !world->staged && mount_count(world) == 0);
        break;
    case STEP_EXPAND:
        /* A quota has counted it. */
        REQUIRE(model, model->action.bytes <= object_bytes(model->claim, model->drops_allocations
                                                                             ? CLAIM_REQUEST
                                                                             : CLAIM_ALLOCATED));
        break;
    case STEP_DESTROY:
        REQUIRE(model, model->destruction_asked && recorded(model, "phase", "destroying"));
        REQUIRE(model, !world->attached && volume_awaits(model->volume, GOAL_GONE));
        break;
    case STEP_FORGET:
        REQUIRE(model, !world->exists);
        break;
    default:
        break;
    }
}

static orlop_status change_storage(struct model *model, struct outcome *outcome)
{
    struct world *world = &model->world;
    switch (model->action.step) {
    case STEP_SAVE:
        json_decref(world->record);
        world->record = json_incref(model->saving);
        break;
    case STEP_CREATE:
        world->exists = true;
        *outcome = (struct outcome){.handle = VOLUME_ID, .flags = ORLOP_VOLUME_MAY_FORMAT};
        outcome->bytes = world->bytes;
        break;
    case STEP_EXPAND:
        if (model->action.bytes > POOL_BYTES)
            return ORLOP_NO_SPACE;
        /* The backend rounds up. */
        outcome->bytes = world->bytes = MAX(world->bytes, (model->action.bytes + 7) / 8 * 8);
        break;
    case STEP_DESTROY:
        world->exists = false;
        break;
    case STEP_FORGET:
        json_decref(TAKE(world->record));
        break;
    default:
        break;
    }
    return ORLOP_OK;
}

static orlop_status change(struct model *model, struct outcome *outcome)
{
    struct world *world = &model->world;
    size_t index = path_index(model);
    switch (model->action.step) {
    case STEP_ATTACH:
        world->attached = true;
        outcome->source = "/dev/model";
        break;
    case STEP_PROBE:
        outcome->found_nothing = !world->has_signature;
        break;
    case STEP_FORMAT:
        world->has_signature = world->has_filesystem = true;
        world->filesystem_bytes = world->bytes;
        break;
    case STEP_STAGE:
        if (!world->grows_online && !world->staged && mount_count(world) == 0)
            world->filesystem_bytes = world->bytes;
        world->attached = world->staged = world->was_mounted = true;
        break;
    case STEP_GROW:
        outcome->stage_lost = !world->staged;
        if (!world->staged || (!world->grows_online && world->filesystem_bytes < world->bytes))
            return world->staged ? ORLOP_IN_USE : ORLOP_TRANSIENT;
        world->filesystem_bytes = world->bytes;
        break;
    case STEP_PUBLISH:
        outcome->stage_lost = !world->staged;
        if (!world->staged)
            return ORLOP_TRANSIENT;
        world->mounted[index] = true;
        world->read_only[index] = model->spec.flags & ORLOP_CONSUMER_READ_ONLY;
        REQUIRE(model, !model->volume->record.exclusive || mount_count(world) == 1);
        break;
    case STEP_VERIFY:
        outcome->found_nothing = !world->mounted[index];
        break;
    case STEP_UNPUBLISH:
        world->mounted[index] = false;
        break;
    case STEP_UNSTAGE:
        world->staged = false;
        break;
    case STEP_DETACH:
        world->attached = false;
        break;
    default:
        return change_storage(model, outcome);
    }
    return ORLOP_OK;
}

struct outcome kernel_perform(struct model *model)
{
    static const orlop_status faults[] = {ORLOP_FINAL,     ORLOP_TRANSIENT, ORLOP_UNCERTAIN,
                                          ORLOP_UNCERTAIN, ORLOP_IN_USE,    ORLOP_INFEASIBLE};
    enum step step = model->action.step;
    check_permitted(model);
    struct outcome outcome = {0};
    if (model_pick(model, 100) >= model->fault_rate) {
        outcome.status = change(model, &outcome);
    } else {
        /* The last two are for steps that can be refused so. */
        bool refusable = step == STEP_EXPAND || step == STEP_GROW || step == STEP_DESTROY;
        orlop_status status = faults[model_pick(model, refusable ? 6 : 4)];
        struct outcome unseen = {0};
        if (status == ORLOP_UNCERTAIN && model_pick(model, 2))
            change(model, &unseen);
        else if (step == STEP_FORMAT) /* A mkfs that fails may leave a signature and no more. */
            model->world.has_signature = !(model->world.has_filesystem = false);
        outcome.status = status;
    }
    outcome.message = outcome.status == ORLOP_OK ? "" : "a fault";
    outcome.backend_asked = true;
    outcome.consumer_spec = &model->spec;
    outcome.revision = model->revision;
    return outcome;
}
