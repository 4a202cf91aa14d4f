#include "node/step.h"

static const struct step_type no_step = {.name = "none"};

static const struct step_type *const steps[] = {
    [STEP_NONE] = &no_step,           [STEP_SAVE] = &save_step,
    [STEP_CREATE] = &create_step,     [STEP_ADOPT] = &adopt_step,
    [STEP_ATTACH] = &attach_step,     [STEP_PROBE] = &probe_step,
    [STEP_FORMAT] = &format_step,     [STEP_STAGE] = &stage_step,
    [STEP_PUBLISH] = &publish_step,   [STEP_VERIFY] = &verify_step,
    [STEP_EXPAND] = &expand_step,     [STEP_GROW] = &grow_step,
    [STEP_LABEL] = &label_step,       [STEP_UNPUBLISH] = &unpublish_step,
    [STEP_UNSTAGE] = &unstage_step,   [STEP_DETACH] = &detach_step,
    [STEP_DESTROY] = &destroy_step,   [STEP_FORGET] = &forget_step,
    [STEP_SNAPSHOT] = &snapshot_step, [STEP_ABANDON] = &abandon_step,
    [STEP_REVERT] = &revert_step,     [STEP_TRIM] = &trim_step,
};
_Static_assert(ARRAY_SIZE(steps) == STEP_COUNT, "every step has a row");

const struct step_type *step_type(enum step step)
{
    return steps[step];
}

const char *step_name(enum step step)
{
    return steps[step]->name;
}

bool waiter_needs_setup(const struct waiter *waiter, UNUSED const struct action *action)
{
    return waiter->goal == GOAL_MOUNTED || waiter->goal == GOAL_FILESYSTEM;
}

/* A consumer that waits to be mounted may need the previous one's mounts to go first. */
bool waiter_needs_teardown(const struct waiter *waiter, UNUSED const struct action *action)
{
    return waiter->goal == GOAL_RELEASED || waiter->goal == GOAL_GONE ||
           waiter->goal == GOAL_MOUNTED || waiter->goal == GOAL_SUSPENDED;
}

bool waiter_is_unaffected(UNUSED const struct waiter *waiter, UNUSED const struct action *action)
{
    return false;
}

void presence_after_failure(enum presence *presence, orlop_status status)
{
    if (*presence == ABSENT && status == ORLOP_UNCERTAIN)
        *presence = MAYBE;
}

bool remember_mount(struct mount_seen *seen, const struct mount_seen *now)
{
    char *path = TAKE(seen->path);
    *seen = *now;
    seen->path = path;
    return text_replace(&seen->path, now->path);
}
