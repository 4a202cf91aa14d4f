/* What the parts of the claims controller share.
 *
 * Each claim and each PersistentVolume that needs attention has a task. A task looks at the
 * present state, starts at most one action, and looks again when that has ended. */
#ifndef CLAIMS_CONTROLLER_H
#define CLAIMS_CONTROLLER_H

#include "claims/claims.h"
#include "claims/own_node.h"
#include "claims/resize_plan.h"

#define VOLUME_NAME_PREFIX "pvc-"
#define FINALIZER_PROVISIONER "external-provisioner.volume.kubernetes.io/finalizer"

/* Annotations of a PersistentVolume. MOVED_TO: the pool that its storage is in now, since the spec
 * cannot change. SERVED_BY: the node that serves it, if its affinity does not name just that one.
 * UNDELETING: it is Retain only until the undeleted claim is bound to it again. */
#define ANNOTATION_MOVED_TO "orlop.io/moved-to-pool"
#define ANNOTATION_SERVED_BY "orlop.io/served-by"
#define ANNOTATION_UNDELETING "orlop.io/undeleting"

struct claims {
    struct runtime *runtime;
    struct node *node;
    struct objects *objects;
    struct recorder *recorder;
    bool shared;
    char *topology_key;
    struct own_node own_node;
    /* Until this time, assume that the store drops allocatedResources and their statuses. */
    int64_t no_allocations_until;
    void (*changed)(void *data);
    void *data;

    /* struct task, by object_key(). */
    struct map claim_tasks;
    struct map protection_tasks;
    struct map volume_tasks;
    struct map modify_tasks;
    struct map attachment_tasks;
    /* In a cluster: struct lead by the name of each shared pool; the names of VolumeAttachments by
     * their PersistentVolume's and then their node's; and whether the Leases are being given up. */
    struct map leads;
    json_t *attachments;
    bool resigning;
    struct warden warden;
    /* For this node's PersistentVolumes: each one's volumeHandle, and each handle's names. */
    json_t *handles;
    json_t *names;
    /* The names of the PersistentVolumes that no claim has, as keys. */
    json_t *unclaimed;
    /* By name, the resourceVersion at startup of each PersistentVolume whose policy has been Delete
     * ever since. Such an object may have been restored from a backup. */
    json_t *inherited;
    /* The names of the PersistentVolumes whose deletion is being called off, as keys. */
    json_t *spared;
    /* By object_key(), what each claim was last told about fields that have no effect. */
    json_t *warned;
    /* What services have added: struct explainer and struct recoverer in their order; struct
     * source by kind; and by volume, the fills that are under way. */
    struct map explainers;
    struct map recoverers;
    struct map sources;
    struct map fillings;
    struct node_observer observer;
    struct timer *resync;
};

struct task;

/* Where a claim's volume is to be copied from. The ids are NULL if that is not on this node. */
struct source_lookup {
    struct orlop_lookup public;
    void (*done)(struct task *task, orlop_status status, const char *message);
    /* These own the text of `public`. */
    json_t *claim;
    char *claim_json;
    uint32_t flags;
    char *snapshot;
    char *volume;
};

struct task {
    struct claims *claims;
    struct map *tasks;
    /* NULL but for a claim. */
    char *namespace_name;
    char *name;
    /* The uid of the object that the state below belongs to. */
    char *uid;
    struct timer *timer;
    /* An action runs; or the task has more to do later, and so must be kept. */
    bool busy;
    bool waiting;

    /* The last failure. Until `due`, the task waits. */
    orlop_status failure;
    char *problem;
    unsigned failures;
    int64_t due;
    /* A retry was asked for, so `problem` is out of date until that attempt has ended. */
    bool retrying;
    /* The failure was only a write conflict, so a newer object ends the wait. */
    bool conflicted;
    /* The requested size that failed. A different size is tried at once. */
    uint64_t failed_request;
    /* As last given to task_turns_to(). */
    char *aim;

    struct source_lookup lookup;
    struct resize_memory resize;
    /* The step that was last taken, and when the node may be asked again. */
    enum resize_step resize_step;
    uint64_t resize_target;
    int64_t resize_due;
    /* Until then a mounted filesystem is given time to follow its storage. */
    int64_t filesystem_due;
    /* Its volume is being reclaimed, or its VolumeAttachment deleted. */
    bool deleting;
    /* The version of the PersistentVolume that the store itself has confirmed. */
    char *confirmed_version;
    /* The storage is gone; or of a VolumeAttachment, the node's access. */
    bool destroyed;
    /* The VolumeAttachment's volume has just turned out to be another agent's business. */
    bool is_anothers;
    /* The volume is being taken from a holder that has no VolumeAttachment. */
    bool taking_back;
    bool was_in_use;
    /* The id of the volume whose PersistentVolume was just seen to go. */
    char *left_volume;
};

/* They return NULL for a NULL name, or if memory ran out; the next resync makes up for that. */
struct task *claims_wake_claim(struct claims *claims, const char *namespace_name, const char *name);
struct task *claims_wake_volume(struct claims *claims, const char *name);
struct task *claims_wake_attachment(struct claims *claims, const char *name);
void tasks_clear(struct map *tasks);
/* Lets tasks that wait out a failure try again now. */
void task_hurry(struct task *task);
void tasks_hurry(struct map *tasks);

/* Whether a failure still holds the task back. It is woken when that ends. */
bool task_is_held(struct task *task);
/* True the first time for each aim, which need not wait out the failure of another. */
bool task_turns_to(struct task *task, const char *aim);
/* Ends the task's action. A failure is kept, and holds it back for a time that doubles. */
void task_finish(struct task *task, orlop_status status, const char *message);
/* As task_finish(), with a warning event on the task's object if it failed. */
void task_finish_warning(struct task *task, orlop_status status, const char *reason,
                         const char *message);
/* As task_finish(), in the shape of a request's callback. */
void task_finish_request(void *data, const struct reply *reply);
/* The same, but after a success the task waits, as after a conflict, for the watch to show it. */
void task_finish_sent(void *data, const struct reply *reply);
/* A new copy of the task's object from the cache, or NULL. */
json_t *task_object(const struct task *task);
/* Start an action. `done` ends it; NULL just finishes the task with the outcome. */
void task_request(struct task *task, const struct store_request *request, objects_done_fn *done);
/* Guarded by the object's version. Steals the patch, which may be NULL if memory ran out. `flags`
 * are ORLOP_OBJECT_*. */
void task_patch(struct task *task, json_t *object, uint32_t flags, json_t *patch,
                objects_done_fn *done);
void task_get(struct task *task, const char *kind, const char *namespace_name, const char *name,
              objects_done_fn *done);
void task_set_finalizer(struct task *task, json_t *object, const char *finalizer, bool present);
/* After asking the node for an action: if that failed at once, tells `done` so. */
void task_started(struct task *task, orlop_status status, const struct error *error,
                  node_done_fn *done);

/* The tasks' work. */
void claim_provision(struct task *task, json_t *claim);
void claim_resize(struct task *task, json_t *claim, json_t *pv, const struct volume *volume);
void volume_sync(struct task *task, json_t *pv);
/* For a PersistentVolume of this driver that another node serves, or none. */
void volume_sync_foreign(struct task *task, json_t *pv);
/* Deletes a PersistentVolume whose storage is dealt with. */
void volume_remove_object(struct task *task, json_t *pv);
/* For a task whose PersistentVolume does not exist. */
void volume_sync_absent(struct task *task);
/* Forgets an adopted volume that no claim or PersistentVolume names: it is not an orphan. */
void volume_forget_if_returned(struct claims *claims, const char *id);

orlop_status claims_add_validators(struct claims *claims, struct admission *admission,
                                   struct error *error);

#endif
