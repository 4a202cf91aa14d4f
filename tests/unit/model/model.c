#include "model.h"

#include "support/testing.h"

#include <event2/event.h>

#define SEQUENCES 10000
#define EVENTS 60
#define MOST_STEPS_TO_REST 300

const char *const model_paths[PATHS] = {"/a", "/b", "/c"};

unsigned model_pick(struct model *model, unsigned choices)
{
    model->random = model->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(model->random >> 33) % choices;
}

void model_violated(const struct model *model, const char *invariant)
{
    ck_abort_msg("with MODEL_SEED=%u, at the step %s: %s", model->seed,
                 step_name(model->action.step), invariant);
    abort();
}

static void drop_operation(struct model *model)
{
    consumer_spec_clear(&model->spec);
    json_decref(TAKE(model->saving));
    model->action = (struct action){0};
}

/* What the agent takes for absent is absent. */
static void check_beliefs(const struct model *model)
{
    const struct world *world = &model->world;
    const struct volume *volume = model->volume;
    REQUIRE(model, !world->exists || world->record);
    REQUIRE(model, !world->attached || volume->attached != ABSENT);
    REQUIRE(model, !world->staged || volume->staged != ABSENT);
    for (size_t i = 0; i < PATHS; i++) {
        const struct consumer *consumer = volume_consumer(volume, model_paths[i]);
        REQUIRE(model, !world->mounted[i] || (consumer && consumer->mounted != ABSENT));
    }
}

/* Begins an operation or ends the one that has begun. False if the volume is at rest. */
static bool node_step(struct model *model)
{
    struct volume *volume = model->volume;
    if (model->action.step != STEP_NONE) {
        const struct outcome outcome = kernel_perform(model);
        bool forgotten = model->action.step == STEP_FORGET && outcome.status == ORLOP_OK;
        volume_finish(volume, &model->action, &outcome, model->now);
        check_beliefs(model);
        drop_operation(model);
        if (forgotten)
            reconciler_remove(TAKE(model->volume));
        return true;
    }
    struct action action = volume_next(volume, model->now);
    if (action.step != STEP_NONE) {
        model->action = action;
        model->saving = action.step == STEP_SAVE ? volume_to_json(volume) : NULL;
        if (action.consumer) {
            consumer_spec_copy(&model->spec, &action.consumer->spec);
            model->revision = action.consumer->revision;
        }
        volume_begin(volume, &action);
    } else if (action.due != INT64_MAX) {
        model->now = action.due;
    }
    reconciler_answer(volume);
    return action.step != STEP_NONE || action.due != INT64_MAX;
}

/* As the watch of the mount table does. */
static void notice_mounts(struct model *model)
{
    if (model->volume->staged == PRESENT && !model->world.staged)
        volume_doubt_stage(model->volume);
    for (size_t i = 0; i < PATHS; i++) {
        struct consumer *consumer = volume_consumer(model->volume, model_paths[i]);
        if (consumer && consumer->mounted == PRESENT && !model->world.mounted[i])
            consumer_doubt(consumer);
    }
}

static void restart(struct model *model, bool reboot)
{
    struct world *world = &model->world;
    if (model->action.step != STEP_NONE && model_pick(model, 2))
        kernel_perform(model);
    drop_operation(model);
    reconciler_remove(TAKE(model->volume));
    model->memory = (struct resize_memory){0};
    model->resize_busy = false;
    if (reboot) {
        world->attached = world->staged = false;
        memset(world->mounted, 0, sizeof(world->mounted));
    }
    if (!world->record)
        return;
    struct error error;
    model->volume = volume_new();
    REQUIRE(model, volume_from_json(model->volume, world->record, &error) == ORLOP_OK);
    REQUIRE(model, reconciler_add(model->node, model->volume));
    check_beliefs(model);
}

static void ask_to_exist(struct model *model, bool exclusive)
{
    if (!model->volume) {
        struct volume *volume = model->volume = volume_new();
        volume->record = (struct record){.id = strdup(VOLUME_ID),
                                         .creator = strdup("model"),
                                         .pool = strdup("model"),
                                         .bytes = model->world.bytes,
                                         .exclusive = exclusive};
        volume->dirty = true;
        REQUIRE(model, reconciler_add(model->node, volume));
    }
    if (model->volume->record.phase == PHASE_CREATING && TAILQ_EMPTY(&model->volume->waiters))
        waiter_new(model->volume, GOAL_EXIST, NULL, NULL, NULL);
}

static void ask_to_mount(struct model *model, const char *path)
{
    static const uint32_t flags[] = {ORLOP_CONSUMER_PERSISTENT, ORLOP_CONSUMER_ROLL_BACK, 0,
                                     ORLOP_CONSUMER_PERSISTENT | ORLOP_CONSUMER_READ_ONLY};
    static const char *const contexts[] = {NULL, NULL, NULL, NULL, "one", "two"};
    const struct orlop_consumer request = {.flags = flags[model_pick(model, ARRAY_SIZE(flags))],
                                           .volume = VOLUME_ID,
                                           .path = path,
                                           .name = path,
                                           .selinux_context =
                                               contexts[model_pick(model, ARRAY_SIZE(contexts))]};
    struct error error;
    node_mount(model->node, "model", &request, NULL, NULL, &error);
}

static void random_event(struct model *model)
{
    struct error error;
    size_t index = model_pick(model, PATHS);
    unsigned roll = model_pick(model, 100);
    if (roll < 25) {
        ask_to_mount(model, model_paths[index]);
    } else if (roll < 40) {
        node_release(model->node, "model", model_paths[index], NULL, NULL, &error);
    } else if (roll < 52) {
        expansion_request(model, 1 + model_pick(model, POOL_BYTES * 5 / 4));
    } else if (roll < 76) {
        expansion_step(model);
    } else if (roll < 82) {
        *(index ? &model->world.mounted[model_pick(model, PATHS)] : &model->world.staged) = false;
    } else if (roll < 88) {
        notice_mounts(model);
    } else if (roll < 99) {
        restart(model, roll >= 95);
    } else {
        model->destruction_asked |=
            node_destroy(model->node, VOLUME_ID, "model", NULL, NULL, &error) == ORLOP_OK;
    }
}

static void come_to_rest(struct model *model)
{
    for (int steps = 0; model->volume; steps++) {
        REQUIRE(model, steps < MOST_STEPS_TO_REST);
        notice_mounts(model);
        if (node_step(model))
            continue;
        if (object_bytes(model->claim, CLAIM_REQUEST) > POOL_BYTES)
            expansion_request(model, POOL_BYTES);
        /* A full pool is asked again for ever. */
        bool hopeless = model->memory.failure == ORLOP_NO_SPACE && model->memory.reported &&
                        model->memory.target == object_bytes(model->claim, CLAIM_REQUEST);
        if (hopeless || !expansion_step(model))
            return;
    }
}

static void check_rest(const struct model *model)
{
    const struct world *world = &model->world;
    const struct volume *volume = model->volume;
    REQUIRE(model, !volume->dirty && !volume->stale && TAILQ_EMPTY(&volume->waiters));
    REQUIRE(model, world->attached == !TAILQ_EMPTY(&volume->consumers) &&
                       world->staged == world->attached);
    for (size_t i = 0; i < PATHS; i++) {
        const struct consumer *consumer = volume_consumer(volume, model_paths[i]);
        REQUIRE(model, world->mounted[i] == (consumer && !consumer_obstacle(consumer)));
        REQUIRE(model,
                !world->mounted[i] || world->read_only[i] ==
                                          ((consumer->spec.flags & ORLOP_CONSUMER_READ_ONLY) != 0));
    }
    const struct resize_view view = resize_view_of(model->claim, model->pv, volume);
    if (view.requested <= POOL_BYTES) {
        bool waits_for_mount =
            view.status >= RESIZE_NODE_PENDING && (!view.mounted || view.in_use_mark);
        bool waits_for_unmount = model->memory.failure == ORLOP_IN_USE && view.mounted;
        REQUIRE(model, waits_for_unmount || view.volume_capacity >= view.requested);
        REQUIRE(model, waits_for_unmount || waits_for_mount ||
                           (view.status == RESIZE_IDLE && view.capacity >= view.requested));
    }
}

static void run_sequence(struct node *node, unsigned seed)
{
    struct model *model = &(struct model){.seed = seed, .random = seed, .node = node};
    model->fault_rate = model_pick(model, 4) * 10;
    model->world = (struct world){.bytes = 64, .grows_online = model_pick(model, 4) != 0};
    bool exclusive = model_pick(model, 4) == 0;
    model->drops_allocations = seed % 3 == 0;
    expansion_begin(model);
    for (int i = 0; i < EVENTS && (model->volume || !model->destruction_asked); i++) {
        ask_to_exist(model, exclusive);
        random_event(model);
        for (unsigned steps = model_pick(model, 7); steps > 0 && model->volume; steps--)
            node_step(model);
    }

    model->fault_rate = 0;
    come_to_rest(model);
    if (model->volume && model->volume->record.phase == PHASE_READY)
        check_rest(model);
    struct error error;
    for (size_t i = 0; i < PATHS; i++)
        node_release(node, "model", model_paths[i], NULL, NULL, &error);
    model->destruction_asked = true;
    node_destroy(node, VOLUME_ID, "model", NULL, NULL, &error);
    for (int steps = 0; model->volume; steps++)
        REQUIRE(model, steps < MOST_STEPS_TO_REST && node_step(model));
    REQUIRE(model, !model->world.exists && !model->world.attached && !model->world.record);
    json_decref(model->claim);
    json_decref(model->pv);
}

START_TEST(random_sequences_keep_the_invariants)
{
    /* The loop never runs: the model takes each step itself. */
    struct runtime runtime = {.loop = event_base_new(), .state_dir = "/state"};
    const struct registry registry = {.runtime = &runtime};
    struct node node = {.runtime = &runtime, .registry = &registry};
    int64_t only = 0;
    bool one = text_to_integer(getenv("MODEL_SEED"), &only);
    for (unsigned seed = (unsigned)only; seed < (one ? only + 1 : SEQUENCES); seed++)
        run_sequence(&node, seed);
    ck_assert_uint_eq(map_count(&node.volumes) + map_count(&node.paths), 0);
    event_base_free(runtime.loop);
}
END_TEST

TEST_SUITE("model", random_sequences_keep_the_invariants)
