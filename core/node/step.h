/* The table of steps: all that the node knows about each, except when to run it (decide.c).
 *
 * To add a step, append a member to `enum step`, define its `struct step_type` in a step_*.c file,
 * and list that here and in step.c. */
#ifndef NODE_STEP_H
#define NODE_STEP_H

#include "node/outcome.h"

struct operation;

/* Which `struct retry` keeps the step's last failure, and so delays its next attempt. */
enum retry_slot {
    /* None: the request fails, and whoever made it decides when to ask again. */
    RETRY_BY_CALLER,
    RETRY_SAVING,
    RETRY_MOUNTING,
    RETRY_GROWING,
    RETRY_LABELING,
    RETRY_ABANDONING,
    RETRY_CONSUMER
};

struct step_type {
    /* As the API, the metrics and the log show it. */
    const char *name;
    enum retry_slot retry;
    /* It calls the volume's plugin, so it runs with `operation->pool` set and the volume locked. */
    bool needs_pool;
    /* It changes what is attached or mounted, or what the storage holds. No health check starts
     * while it runs, and one that is under way is repeated. */
    bool moves_volume;
    /* It attaches the volume unless the steps before it just have. */
    bool attaches;
    /* It makes a mount, so the mount table is read again after it. */
    bool mounts;
    /* It takes the volume out of use, so its failure concerns only consumers that are leaving. */
    bool tears_down;
    /* It does not queue for a worker, since a writer may be about to run out of space. */
    bool urgent;
    bool runs_while_stopping;
    /* The delay between attempts stays short, whatever the failure was. */
    bool retries_often;

    /* Which secret its calls get, as in secrets.h; or NULL. */
    const char *secret;

    /* Does the work, on a worker, and fills in `operation->outcome`. */
    orlop_status (*run)(struct operation *operation);

    /* The rest are optional. They run on the loop thread, in this order, and do no I/O. */

    /* Copies what only this step reads into the operation. False if memory ran out. */
    bool (*prepare)(struct operation *operation, const struct volume *volume);
    /* Updates the volume just before `run` starts. */
    void (*begin)(struct volume *volume, const struct action *action);
    /* Compares a successful outcome with the node's other volumes, and may still fail the step. */
    orlop_status (*confirm)(struct operation *operation);
    /* Updates the volume after a success. False if memory ran out, which counts as a failure. */
    bool (*succeeded)(struct volume *volume, const struct action *action,
                      const struct outcome *outcome);
    void (*failed)(struct volume *volume, const struct action *action,
                   const struct outcome *outcome);
    /* Whether a failure of the step also fails this request. If NULL, it fails them all. */
    bool (*fails_waiter)(const struct waiter *waiter, const struct action *action);
};

const struct step_type *step_type(enum step step);

/* step_record.c */
extern const struct step_type save_step, forget_step;
/* step_storage.c */
extern const struct step_type create_step, adopt_step, attach_step, expand_step, label_step,
    detach_step, destroy_step;
/* step_stage.c */
extern const struct step_type probe_step, format_step, stage_step, grow_step, unstage_step;
/* step_publish.c */
extern const struct step_type publish_step, verify_step, unpublish_step;
/* step_snapshot.c */
extern const struct step_type snapshot_step, abandon_step, revert_step;
/* step_trim.c */
extern const struct step_type trim_step;

/* Values for `fails_waiter` that several steps share. */
bool waiter_needs_setup(const struct waiter *waiter, const struct action *action);
bool waiter_needs_teardown(const struct waiter *waiter, const struct action *action);
bool waiter_is_unaffected(const struct waiter *waiter, const struct action *action);

/* After a failure to attach or to mount. An uncertain one may have left that in place. A definite
 * one has undone only its own work, so MAYBE stays MAYBE until a teardown has succeeded. */
void presence_after_failure(enum presence *presence, orlop_status status);
/* Copies `now` to `seen`. False if memory ran out. */
bool remember_mount(struct mount_seen *seen, const struct mount_seen *now);

#endif
