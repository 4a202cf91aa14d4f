/* The agent API, which services and embedders share.
 *
 * Call it only on the loop thread. Every callback comes on that thread too, and must not block.
 * What a callback is given is valid until it returns.
 *
 * A function that takes `done` either fails at once, with the cause in `error`, or returns
 * ORLOP_OK and calls `done` exactly once, later. `done` may be NULL. Whatever a client registered
 * or left running is freed with it.
 */
#ifndef ORLOP_API_H
#define ORLOP_API_H

#include <orlop/schedule.h>
#include <orlop/stats.h>
#include <orlop/volume.h>

struct orlop_api;
struct orlop_claim_option;
struct orlop_timer;
struct orlop_io;
struct orlop_metrics;

enum {
    /* Other agents and tenants write to the store: trust nothing in a namespaced object. */
    ORLOP_CLIENT_SHARED_STORE = 1U << 0
};

/* One user of the API. Its context's name marks the volumes and consumers that it owns. */
struct orlop_client {
    uint32_t size;
    uint32_t flags;
    const struct orlop_api *api;
    const struct orlop_context *context;
};

/* ---- Objects: Kubernetes objects as JSON text. A kind is written as in a manifest. ---- */

enum {
    /* It is new or has changed. */
    ORLOP_OBJECT_PUT = 10,
    /* It was deleted, or no longer concerns this node. `json` is its last known state. */
    ORLOP_OBJECT_GONE = 20,
    /* Every object that exists has been delivered. Comes once, with NULL in the other fields. */
    ORLOP_OBJECT_SYNCED = 30
};

/* Ignore one of a type that you do not know. */
struct orlop_object_change {
    uint32_t size;
    uint32_t type;
    /* NULL for a kind that has no namespaces. */
    const char *namespace_name;
    const char *name;
    const char *json;
};

enum {
    /* From the store itself, not from the cache. */
    ORLOP_VERB_GET = 10,
    ORLOP_VERB_LIST = 20,
    ORLOP_VERB_CREATE = 30,
    ORLOP_VERB_REPLACE = 40,
    /* A JSON merge patch. One that carries metadata.resourceVersion is guarded by it. */
    ORLOP_VERB_PATCH = 50,
    /* `json` is NULL or DeleteOptions. */
    ORLOP_VERB_DELETE = 60,
    /* As `orlop apply`: `json` is an object or a List, and `kind` and `name` are unused. */
    ORLOP_VERB_APPLY = 70
};

enum {
    /* Write the /status subresource. */
    ORLOP_OBJECT_STATUS = 1U << 0,
    ORLOP_OBJECT_DRY_RUN = 1U << 1
};

struct orlop_object_request {
    uint32_t size;
    uint32_t verb;
    uint32_t flags;
    uint32_t reserved;
    const char *kind;
    /* For a list, NULL means all namespaces. */
    const char *namespace_name;
    const char *name;
    const char *json;
    /* Since level 2, for a list: as kubectl's, such as "app=db,tier!=cache"; or NULL. */
    const char *label_selector;
    const char *field_selector;
};

enum {
    ORLOP_EVENT_WARNING = 1U << 0,
    /* Since level 2: only `event_watch` hears of it, and no Event is written. For an end that may
     * be no news: after a restart, you do not know what the last run warned of. */
    ORLOP_EVENT_UNRECORDED = 1U << 1,
    /* Since level 2: a warning that nobody need be told of, as another follows if it matters. */
    ORLOP_EVENT_MINOR = 1U << 2
};

struct orlop_event {
    uint32_t size;
    uint32_t flags;
    const char *kind;
    const char *namespace_name;
    const char *name;
    const char *uid;
    const char *reason;
    const char *message;
    /* Shown as the source; NULL for the driver's name. */
    const char *component;
    /* Since level 2: the reasons of warnings about this object that you have seen to be over,
     * separated by commas; or NULL. They need not have been given. */
    const char *ends;
};

/* ---- Volumes, by id. The id is a PersistentVolume's csi.volumeHandle. ---- */

enum {
    ORLOP_ABSENT = 0,
    /* Counts as absent for using it, and as present for tearing down. */
    ORLOP_MAYBE = 10,
    ORLOP_PRESENT = 20
};

enum {
    ORLOP_INFO_BLOCK = 1U << 0,
    ORLOP_INFO_DIRECTORY = 1U << 1,
    ORLOP_INFO_UNENFORCED = 1U << 2,
    /* The storage is larger than its filesystem. */
    ORLOP_INFO_GROWTH_PENDING = 1U << 3,
    /* Only in `volume_watch`: the volume is no more. */
    ORLOP_INFO_GONE = 1U << 4,
    /* Since level 2: its pool can cut snapshots, and can revert to them. */
    ORLOP_INFO_SNAPSHOTS = 1U << 5,
    ORLOP_INFO_REVERTS = 1U << 6,
    /* Since level 2: it has a label, and so is or was a claim's. */
    ORLOP_INFO_LABELED = 1U << 7,
    /* Since level 2: other nodes reach it too. Several at once may read it, or write to it. */
    ORLOP_INFO_SHARED = 1U << 8,
    ORLOP_INFO_MANY_READERS = 1U << 9,
    ORLOP_INFO_MANY_WRITERS = 1U << 10,
    /* Since level 2: another agent cuts its snapshots; another decides when it is to grow. */
    ORLOP_INFO_LED_ELSEWHERE = 1U << 11,
    ORLOP_INFO_HELD_ELSEWHERE = 1U << 12
};

struct orlop_volume_info {
    uint32_t size;
    uint32_t flags;
    /* These two are ORLOP_ABSENT, ORLOP_MAYBE or ORLOP_PRESENT. */
    uint32_t attached;
    uint32_t staged;
    const char *id;
    const char *creator;
    const char *pool;
    /* NULL for a raw device or a directory, and for adopted storage until it is mounted. */
    const char *fs_type;
    /* The real size of the storage. */
    uint64_t bytes;
    /* Where it is staged, or NULL. */
    const char *path;
    /* The claim that it is bound to, or NULLs. */
    const char *claim_namespace;
    const char *claim_name;
    const char *claim_uid;
    /* What is going wrong with it now, or NULL. */
    const char *problem;
    /* Since level 2: what its last check found wrong, or NULL. That is its `problem` too. */
    const struct orlop_health *health;
    /* Since level 2: the id of the snapshot or of the volume that it was made from, or NULLs. */
    const char *source_snapshot;
    const char *source_volume;
};

struct orlop_volume_request {
    uint32_t size;
    /* ORLOP_SPEC_* */
    uint32_t flags;
    /* Becomes the id. Asking again returns the same volume; ORLOP_EXISTS if that one is smaller
     * than `bytes`, larger than `most_bytes`, or of another form or creator. */
    const char *name;
    uint64_t bytes;
    /* ORLOP_INFEASIBLE if the filesystem's minimum is larger; 0 for no bound. */
    uint64_t most_bytes;
    /* As in a StorageClass. An embedder cannot give those of a service, such as growLimit: a
     * service acts on claims, and this volume has none. */
    const struct orlop_pair *parameters;
    const struct orlop_pair *secrets;
};

enum {
    /* The controller phase: enlarge the storage. A mounted filesystem follows by itself. */
    ORLOP_GROW_STORAGE = 1U << 0,
    /* The node phase: wait until the filesystem fills the storage. ORLOP_TRANSIENT if the volume
     * is not mounted. Alone, ORLOP_INFEASIBLE if the storage is smaller than asked. */
    ORLOP_GROW_FILESYSTEM = 1U << 1
};

/* ---- Volumes that several nodes reach, for a CSI caller or the like. Since level 2. ---- */

enum {
    ORLOP_CONTROL_PUBLISH = 1U << 0,
    /* For a node that may not have released the volume. ORLOP_UNSUPPORTED if the pool cannot fence.
     */
    ORLOP_CONTROL_FENCE = 1U << 1,
    ORLOP_CONTROL_UNPUBLISH = 1U << 2,
    ORLOP_CONTROL_MODIFY = 1U << 3
};

struct orlop_control {
    uint32_t size;
    /* One of ORLOP_CONTROL_*. */
    uint32_t verb;
    const char *volume;
    /* Whose access it concerns; or what to modify. */
    const struct orlop_access *access;
    const struct orlop_pair *parameters;
    const struct orlop_pair *secrets;
};

/* A caller's word that a volume may be mounted here. */
struct orlop_admission {
    uint32_t size;
    /* ORLOP_SPEC_BLOCK, or 0. */
    uint32_t flags;
    const char *volume;
    /* From `volume_context` where it was made, and from publishing it to this node. */
    const struct orlop_pair *context;
    const struct orlop_pair *grant;
    const struct orlop_pair *secrets;
};

/* ---- Snapshots, by id: "POOL/NAME@NODE". Only its pool keeps a snapshot. Since level 2. ---- */

struct orlop_snapshot_request {
    uint32_t size;
    uint32_t reserved;
    const char *volume;
    /* Asking again returns the same snapshot; ORLOP_EXISTS if that is of another volume. In the id
     * it stands unchanged if it keeps to the rules for a volume's name in a pool. */
    const char *name;
    /* Kept with the snapshot, up to 2 KiB in all; or NULL. */
    const struct orlop_pair *notes;
    /* "NAMESPACE/NAME" of the secret to cut and later to destroy it with; NULL for the volume's. */
    const char *secret_name;
};

enum {
    /* It is of a raw device. */
    ORLOP_SNAPSHOT_INFO_BLOCK = 1U << 0,
    /* `own_bytes` and `shared_bytes` are set. */
    ORLOP_SNAPSHOT_INFO_MEASURED = 1U << 1
};

struct orlop_snapshot_info {
    uint32_t size;
    uint32_t flags;
    const char *id;
    const char *pool;
    /* The id that its volume has or had. */
    const char *volume;
    /* The least that a volume made from it has. */
    uint64_t bytes;
    /* When it was cut, since the Unix epoch; and for how long the core held the writers. */
    int64_t time;
    int64_t pause;
    /* "idle": nothing used the volume. "frozen": its filesystem was frozen. "instant": one instant
     * of a volume that was in use. "per-file": a copy of files that could change meanwhile. */
    const char *consistency;
    const struct orlop_pair *notes;
    /* As in struct orlop_snapshot. */
    uint64_t own_bytes;
    uint64_t shared_bytes;
};

enum {
    /* Also find out what space the snapshot takes, which may be slow. Only with an id. */
    ORLOP_LIST_MEASURE = 1U << 0
};

enum {
    /* A raw device's content may become a filesystem volume, and the other way round. */
    ORLOP_ORIGIN_ANY_MODE = 1U << 0
};

/* What a new volume starts as a copy of: the id of a snapshot, or of a volume. */
struct orlop_origin {
    uint32_t size;
    uint32_t flags;
    const char *snapshot;
    const char *volume;
};

/* ---- Consumers: whoever wants a volume at a path. One path has one consumer. ---- */

enum {
    ORLOP_CONSUMER_READ_ONLY = 1U << 0,
    /* Mount it again after a reboot, or when the mount vanishes. Otherwise it is then dropped. */
    ORLOP_CONSUMER_PERSISTENT = 1U << 1,
    /* The path is the agent's to guard: it must be empty, and is immutable while unmounted. */
    ORLOP_CONSUMER_GUARDED = 1U << 2,
    /* Stage the volume at this path, which the caller made and will remove. Its release ends only
     * after that of the volume's other consumers. */
    ORLOP_CONSUMER_STAGE = 1U << 3,
    /* No consumer of another name may have the volume meanwhile. */
    ORLOP_CONSUMER_EXCLUSIVE = 1U << 4,
    /* A failure withdraws the request and rolls back before `done`, unless it is
     * ORLOP_UNCERTAIN. Otherwise the agent keeps trying after `done` has reported it. */
    ORLOP_CONSUMER_ROLL_BACK = 1U << 5,
    /* Give `owner`, `group` and `mode` to the volume's root. Each is applied once: what users
     * change afterwards stays. */
    ORLOP_CONSUMER_SET_OWNER = 1U << 6,
    ORLOP_CONSUMER_SET_GROUP = 1U << 7,
    ORLOP_CONSUMER_SET_MODE = 1U << 8,
    /* Open all files to `group`, as a pod's fsGroup does, unless the root is so already. */
    ORLOP_CONSUMER_FS_GROUP = 1U << 9,
    /* Only in `consumer_list`: it is on its way out. */
    ORLOP_CONSUMER_RELEASED = 1U << 10,
    /* Since level 2: it reads beside the volume's users, and exclusive use does not count it. It
     * implies ORLOP_CONSUMER_READ_ONLY. */
    ORLOP_CONSUMER_BESIDE = 1U << 11,
    /* Since level 2, for a suspended volume: this consumer is served, and no other until it is
     * released, even after a restart. The others wait, and new ones are refused. It implies
     * ORLOP_CONSUMER_PERSISTENT, and does not hold
     * back the deletion of a claim. */
    ORLOP_CONSUMER_ALONE = 1U << 12
};

struct orlop_consumer {
    uint32_t size;
    uint32_t flags;
    const char *volume;
    /* Absolute. It is made if it is missing: a folder, or a file for a raw device. */
    const char *path;
    /* Who it is, such as a pod, and its own name for the volume. Either may be NULL. */
    const char *name;
    const char *alias;
    /* Separated by commas. The filesystem's own options count when this consumer is the first. */
    const char *options;
    const char *selinux_context;
    uint32_t owner;
    uint32_t group;
    uint32_t mode;
    /* These two are filled in by `consumer_list`, as in a volume's `staged` and `problem`. */
    uint32_t mounted;
    const char *problem;
};

/* ---- Samples ---- */

struct orlop_sample_request {
    uint32_t size;
    uint32_t subjects;
    /* Ids, ended by NULL; or NULL for every mounted volume. */
    const char *const *volumes;
    const struct orlop_pair *hints;
    /* How long `done` may wait for a slow source; 0 for a default. */
    int64_t timeout;
};

/* ---- Claims. Since level 2. ---- */

/* Why a claim is not Ready yet. `describe` shows it, and commands wait while there is one. */
struct orlop_wait {
    uint32_t size;
    uint32_t reserved;
    /* One word in CamelCase, such as "Mounting". NULL if the claim waits for nothing. */
    const char *state;
    /* Such as "waiting for its first backup". */
    const char *message;
    /* What has failed, or NULL. Commands stop waiting then. */
    const char *problem;
};

/* A new volume that is to be filled from its claim's dataSource. Valid until `fill_finish`. */
struct orlop_fill {
    uint32_t size;
    uint32_t reserved;
    const char *volume;
    const char *claim_json;
    /* The source. It lies in the claim's namespace. */
    const char *namespace_name;
    const char *name;
};

/* A claim that waits for a volume, and whose dataSource is storage on some node. Valid until
 * `lookup_finish`. */
struct orlop_lookup {
    uint32_t size;
    uint32_t reserved;
    const char *claim_json;
    /* The source. It lies in the claim's namespace. */
    const char *namespace_name;
    const char *name;
};

/* One run of `orlop recover`. Valid until `recovery_finish`. */
struct orlop_recovery {
    uint32_t size;
    uint32_t reserved;
};

/* ---- Validators, routes and metrics ---- */

enum {
    /* Also refuse what could only wait, such as a claim larger than its pool. */
    ORLOP_REVIEW_PREFLIGHT = 1U << 0
};

/* A user's write, not yet made. Valid until `review_finish`. */
struct orlop_review {
    uint32_t size;
    uint32_t flags;
    /* The object as it would be stored, and as it is now (NULL if it is new). */
    const char *json;
    const char *old_json;
    /* What the same `apply` writes before this one, in order: each object's kind, and its JSON. */
    const struct orlop_pair *earlier;
    /* The reviews of one `apply` share this, and `earlier` only grows from each to the next. So a
     * validator can keep what it has read of that. 0 for a write on its own. */
    uint64_t apply_id;
};

enum {
    /* Also served on the TCP listener, to anybody, for GET only. */
    ORLOP_ROUTE_PUBLIC = 1U << 0
};

/* Valid until `respond`, even if the peer has left. */
struct orlop_http_request {
    uint32_t size;
    uint32_t reserved;
    const char *method;
    const char *path;
    const struct orlop_pair *query;
    const char *body;
};

enum {
    ORLOP_METRIC_GAUGE = 0,
    ORLOP_METRIC_COUNTER = 10
};

struct orlop_metric {
    uint32_t size;
    uint32_t type;
    const char *name;
    const char *help;
    const struct orlop_pair *labels;
    double value;
};

enum {
    ORLOP_IO_READ = 1U << 0,
    ORLOP_IO_WRITE = 1U << 1
};

struct orlop_reply {
    uint32_t size;
    orlop_status status;
    /* Never NULL; empty on success. */
    const char *message;
    /* Each of these is set by the requests that say so. */
    const char *json;
    const struct orlop_volume_info *volume;
    const struct orlop_capacity *capacity;
    /* Since level 2. */
    const struct orlop_snapshot_info *snapshot;
};

typedef void orlop_done_fn(void *data, const struct orlop_reply *reply);
typedef void orlop_change_fn(void *data, const struct orlop_object_change *change);
typedef void orlop_volume_fn(void *data, const struct orlop_volume_info *volume);
typedef void orlop_consumer_fn(void *data, const struct orlop_consumer *consumer);
typedef void orlop_sample_fn(void *data, const struct orlop_sample *sample);
typedef void orlop_timer_fn(void *data);
typedef void orlop_io_fn(void *data, int32_t fd, uint32_t events);
typedef orlop_status orlop_work_fn(void *data, struct orlop_call *call);
typedef void orlop_review_fn(void *data, const struct orlop_review *review);
typedef void orlop_route_fn(void *data, const struct orlop_http_request *request);
typedef void orlop_metrics_fn(void *data, struct orlop_metrics *metrics);
typedef void orlop_doctor_fn(void *data, struct orlop_call *call);
typedef int32_t orlop_filter_fn(void *data, const char *json);
typedef void orlop_explain_fn(void *data, const char *claim_json, const char *volume,
                              struct orlop_wait *wait);
typedef void orlop_fill_fn(void *data, const struct orlop_fill *fill);
typedef void orlop_snapshot_fn(void *data, const struct orlop_snapshot_info *snapshot);
typedef void orlop_lookup_fn(void *data, const struct orlop_lookup *lookup);
typedef void orlop_recovery_fn(void *data, const struct orlop_recovery *recovery);
typedef void orlop_event_fn(void *data, const struct orlop_event *event);

struct orlop_api {
    uint32_t size;
    uint32_t reserved;

    /* Why this client's last call failed at once. */
    const char *(*error)(const struct orlop_client *client);
    /* The agent is not ready while any client gives a reason; NULL withdraws it. */
    void (*set_unready)(const struct orlop_client *client, const char *reason);

    /* Delivers every object of a kind, then ORLOP_OBJECT_SYNCED, then changes, which may lag the
     * store. Of claims and volumes in a shared store, only this node's are seen. */
    orlop_status (*object_watch)(const struct orlop_client *client, const char *kind,
                                 orlop_change_fn *changed, void *data);
    /* From the cache of a watched kind, or NULL. Valid until control returns to the loop. */
    const char *(*object_get)(const struct orlop_client *client, const char *kind,
                              const char *namespace_name, const char *name);
    /* The reply's `json` is the object or the List, or after a failure a Status. A write is
     * durable by then. Only ORLOP_VERB_APPLY goes through the validators. */
    orlop_status (*object_request)(const struct orlop_client *client,
                                   const struct orlop_object_request *request, orlop_done_fn *done,
                                   void *data);
    /* Best effort. Repeats are counted in one Event. */
    void (*event)(const struct orlop_client *client, const struct orlop_event *event);

    /* The replies carry `volume` on success. After ORLOP_UNCERTAIN, ask again or destroy it. */
    orlop_status (*volume_create)(const struct orlop_client *client,
                                  const struct orlop_volume_request *request, orlop_done_fn *done,
                                  void *data);
    /* To at least `bytes`. `phases` are ORLOP_GROW_*. */
    orlop_status (*volume_grow)(const struct orlop_client *client, const char *id, uint64_t bytes,
                                uint32_t phases, orlop_done_fn *done, void *data);
    /* Only for its creator. ORLOP_NOT_FOUND if it is gone; ORLOP_IN_USE while it has consumers. */
    orlop_status (*volume_destroy)(const struct orlop_client *client, const char *id,
                                   orlop_done_fn *done, void *data);
    /* Visits one volume, or all if `id` is NULL, before it returns. Returns how many. */
    uint64_t (*volume_list)(const struct orlop_client *client, const char *id,
                            orlop_volume_fn *visit, void *data);
    /* Calls back after a volume or one of its consumers has changed. */
    orlop_status (*volume_watch)(const struct orlop_client *client, orlop_volume_fn *changed,
                                 void *data);
    /* How much a volume could gain; or, if `id` is NULL, how large a new one of a class with these
     * parameters could be. The reply carries `capacity`, or is ORLOP_UNSUPPORTED. For a thin
     * volume that is attached, it is no more than the pool could really hold, though `volume_grow`
     * may overcommit the pool further. */
    orlop_status (*volume_room)(const struct orlop_client *client, const char *id,
                                const struct orlop_pair *parameters, orlop_done_fn *done,
                                void *data);

    /* Records the consumer; `done` reports the first outcome. Asking again for the same volume and
     * path changes the consumer, and remounts it if need be. ORLOP_EXISTS if the path is
     * another's; ORLOP_IN_USE if exclusion or an SELinux context stands in the way. */
    orlop_status (*consumer_mount)(const struct orlop_client *client,
                                   const struct orlop_consumer *consumer, orlop_done_fn *done,
                                   void *data);
    /* Unmounts it, and unstages and detaches the volume if it was the last. `done` reports the
     * first outcome; after a failure the agent keeps trying. ORLOP_OK if there is no such one. */
    orlop_status (*consumer_release)(const struct orlop_client *client, const char *path,
                                     orlop_done_fn *done, void *data);
    /* Visits this client's consumers of one volume, or of all if `id` is NULL, before it returns.
     * Those being released are among them, and so are those from an earlier run: release the ones
     * that you no longer want. Returns how many. */
    uint64_t (*consumer_list)(const struct orlop_client *client, const char *id,
                              orlop_consumer_fn *visit, void *data);

    /* Asks each source that offers one of the subjects. Samples come as each source ends, so a
     * slow one delays no other. A volume's sample was taken after its last growth. `done` fails
     * if a source did, and its `json` maps each such source to the cause. */
    orlop_status (*sample)(const struct orlop_client *client,
                           const struct orlop_sample_request *request, orlop_sample_fn *sampled,
                           orlop_done_fn *done, void *data);

    /* Answers at once, as the schedule plugin that claims the expression does. */
    orlop_status (*schedule_next)(const struct orlop_client *client,
                                  const struct orlop_schedule_query *query,
                                  struct orlop_schedule_result *result);

    /* A timer fires once for each `timer_set`, on the monotonic clock; a negative delay stops it.
     * It may be freed in its own callback. The `new` functions return NULL on failure, and the
     * `free` functions take NULL. */
    struct orlop_timer *(*timer_new)(const struct orlop_client *client, orlop_timer_fn *fired,
                                     void *data);
    void (*timer_set)(struct orlop_timer *timer, int64_t delay);
    void (*timer_free)(struct orlop_timer *timer);
    /* Level-triggered. Free it before closing the descriptor. */
    struct orlop_io *(*io_new)(const struct orlop_client *client, int32_t fd, uint32_t events,
                               orlop_io_fn *ready, void *data);
    orlop_status (*io_set)(struct orlop_io *io, uint32_t events);
    void (*io_free)(struct orlop_io *io);
    /* Runs `work` on a worker thread, where it may block but must not use this API. The reply has
     * its status and message. */
    orlop_status (*task)(const struct orlop_client *client, orlop_work_fn *work,
                         orlop_done_fn *done, void *data);

    /* Sees users' writes of a kind that come through the socket or by ORLOP_VERB_APPLY. It must
     * call `review_finish` once, then or later. With ORLOP_OK, a message is a warning. */
    orlop_status (*add_validator)(const struct orlop_client *client, const char *kind,
                                  orlop_review_fn *validate, void *data);
    void (*review_finish)(const struct orlop_review *review, orlop_status status,
                          const char *message);
    /* Serves a path; one that ends in '/' also serves those below it. The handler must call
     * `respond` once, then or later. With a code of 400 or more and no content type, the body is
     * a message and is sent as a Status. */
    orlop_status (*add_route)(const struct orlop_client *client, const char *path, uint32_t flags,
                              orlop_route_fn *handle, void *data);
    void (*respond)(const struct orlop_http_request *request, int32_t code,
                    const char *content_type, const char *body, uint64_t body_bytes);
    /* `collect` runs at each scrape, and calls `metric` for each series, in any order. */
    orlop_status (*add_metrics)(const struct orlop_client *client, orlop_metrics_fn *collect,
                                void *data);
    void (*metric)(struct orlop_metrics *metrics, const struct orlop_metric *metric);
    /* As the plugin's `doctor` slot, but on the loop thread. */
    orlop_status (*add_doctor)(const struct orlop_client *client, orlop_doctor_fn *examine,
                               void *data);

    /* Since level 2. */

    /* As `object_watch`, but of just the objects for which `keep` returns non-zero, and no other
     * is held in memory for it. One that stops passing is ORLOP_OBJECT_GONE. Other watches of the
     * kind see what they did. */
    orlop_status (*object_watch_some)(const struct orlop_client *client, const char *kind,
                                      orlop_filter_fn *keep, orlop_change_fn *changed, void *data);
    /* `explain` is asked about a bound claim of this node whenever its state is worked out. It
     * answers at once, in `wait`, with text that lasts until it is next called. It is asked again
     * when the claim or its volume changes, and after `explain_again`. */
    orlop_status (*add_explainer)(const struct orlop_client *client, orlop_explain_fn *explain,
                                  void *data);
    void (*explain_again)(const struct orlop_client *client);
    /* Lets claims name a declared kind as their dataSource. `fill` gets each such claim's volume,
     * which it may mount as a consumer and must release. It must call `fill_finish` once, then or
     * later. The claim is bound only after ORLOP_OK. After a failure or a crash, `fill` is called
     * again, and finds what it left. */
    orlop_status (*add_source)(const struct orlop_client *client, const char *kind,
                               orlop_fill_fn *fill, void *data);
    void (*fill_finish)(const struct orlop_fill *fill, orlop_status status, const char *message);

    /* The reply carries `snapshot`. ORLOP_UNSUPPORTED if the volume's pool has no snapshots;
     * ORLOP_NO_SPACE if it lacks room; ORLOP_IN_USE while that name is being cut or destroyed. */
    orlop_status (*snapshot_create)(const struct orlop_client *client,
                                    const struct orlop_snapshot_request *request,
                                    orlop_done_fn *done, void *data);
    /* ORLOP_OK if it is gone already; ORLOP_INVALID if `id` is no snapshot's id; ORLOP_FORBIDDEN
     * if it is another node's in a shared store; ORLOP_IN_USE while it is being cut or read. */
    orlop_status (*snapshot_destroy)(const struct orlop_client *client, const char *id,
                                     orlop_done_fn *done, void *data);
    /* Asks the pools, and visits one snapshot, or all if `id` is NULL, before `done`. That is
     * ORLOP_NOT_FOUND if there is no such one, and fails if a pool did. `flags` are ORLOP_LIST_*.
     */
    orlop_status (*snapshot_list)(const struct orlop_client *client, const char *id, uint32_t flags,
                                  orlop_snapshot_fn *visit, orlop_done_fn *done, void *data);
    /* As `volume_create`, for a copy in the origin's pool, which is at least as large as the
     * origin. ORLOP_NOT_FOUND if that is not on this node; ORLOP_INVALID if it is of another pool,
     * form or filesystem; ORLOP_INFEASIBLE if it is above `most_bytes`; ORLOP_UNSUPPORTED if the
     * pool has no snapshots; ORLOP_EXISTS if the name is that of a volume from another origin. */
    orlop_status (*volume_copy)(const struct orlop_client *client,
                                const struct orlop_volume_request *request,
                                const struct orlop_origin *origin, orlop_done_fn *done, void *data);

    /* Unmounts and detaches the volume until `volume_resume` or the agent's next start. Its
     * consumers stay, and wait. ORLOP_IN_USE, naming who, if it is busy, is suspended already or
     * has a consumer that is not persistent. After a failure it is not suspended. */
    orlop_status (*volume_suspend)(const struct orlop_client *client, const char *id,
                                   orlop_done_fn *done, void *data);
    void (*volume_resume)(const struct orlop_client *client, const char *id);
    /* Gives a suspended volume the content of one of its own snapshots, all or nothing. */
    orlop_status (*volume_revert)(const struct orlop_client *client, const char *id,
                                  const char *snapshot, orlop_done_fn *done, void *data);

    /* Lets claims name a kind as their dataSource that stands for a snapshot or a volume. Every
     * node is asked about such a claim, whichever is selected for it. `look_up` must call
     * `lookup_finish` once, then or later: with ORLOP_OK and the origin if it is on this node, with
     * ORLOP_OK and NULL if it is on another, or with a failure, after which it is asked again.
     * ORLOP_CONFLICT says "not yet", and is shown to nobody. */
    orlop_status (*add_origin)(const struct orlop_client *client, const char *kind,
                               orlop_lookup_fn *look_up, void *data);
    void (*lookup_finish)(const struct orlop_lookup *lookup, orlop_status status,
                          const char *message, const struct orlop_origin *origin);
    /* `recover` is asked by `orlop recover` for the service's lost objects. It must call
     * `recovery_finish` once, then or later, with a JSON array of the objects to create, or NULL;
     * and with what kept it from finding all, or NULL. */
    orlop_status (*add_recovery)(const struct orlop_client *client, orlop_recovery_fn *recover,
                                 void *data);
    void (*recovery_finish)(const struct orlop_recovery *recovery, const char *json,
                            const char *problem);

    /* Why a filesystem of this type cannot grow here while it is mounted; or NULL if it can, or no
     * plugin serves it. A NULL type is the default one. */
    const char *(*growth_obstacle)(const struct orlop_client *client, const char *fs_type);

    /* As `volume_create`, by the class, size and mode of a claim that need not exist yet. */
    orlop_status (*volume_create_for)(const struct orlop_client *client, const char *name,
                                      const char *claim_json, orlop_done_fn *done, void *data);
    /* Gives up a volume that this client made, to be kept and deleted as a claim's. It gets a
     * PersistentVolume of its own name that is reserved for the claim, which the caller then
     * creates. With NULL for the claim it gets none, and `orlop recover` finds it. Repeatable. */
    orlop_status (*volume_hand_over)(const struct orlop_client *client, const char *id,
                                     const char *claim_json, orlop_done_fn *done, void *data);

    /* Where the volumes of a class with these parameters can be used, and by how many nodes at
     * once; or with NULL, of any pool, with the topology of all. `flags` are ORLOP_SPEC_*. The
     * result lasts until the next call. Returns the ORLOP_CONTROL_* that are served. */
    uint32_t (*pool_reach)(const struct orlop_client *client, const struct orlop_pair *parameters,
                           uint32_t flags, struct orlop_reach *reach);
    /* What another node needs to find a shared volume, as a JSON object that lasts until the next
     * call; or NULL. */
    const char *(*volume_context)(const struct orlop_client *client, const char *id);
    /* Calls the slot of that name. After publishing, the reply's `json` is the grant. Only for the
     * volume's creator. */
    orlop_status (*volume_control)(const struct orlop_client *client,
                                   const struct orlop_control *request, orlop_done_fn *done,
                                   void *data);
    /* Readies a shared volume for `consumer_mount`, even if this node has never seen it.
     * ORLOP_NOT_FOUND if it is not shared. In a cluster only a VolumeAttachment does that, and this
     * just says why the volume is not here. */
    orlop_status (*volume_admit)(const struct orlop_client *client,
                                 const struct orlop_admission *request, orlop_done_fn *done,
                                 void *data);
    /* Gives a pool with ORLOP_POOL_SECRETS these secrets, for the request that follows. */
    orlop_status (*volume_secrets)(const struct orlop_client *client, const char *id,
                                   const struct orlop_pair *secrets);
    /* The NODE in the ids of a pool's snapshots, which lasts until the next call. For a shared pool
     * it starts with "*", and is NULL while another agent leads that. */
    const char *(*snapshot_place)(const struct orlop_client *client, const char *pool);

    /* Serves HTTP on another unix socket, which only its owner can open. `handle` gets each request
     * as a route does, and there `respond` with the code 0 hangs up. So does the agent itself when
     * it is stopping or has too many requests. */
    orlop_status (*add_socket)(const struct orlop_client *client, const char *path,
                               orlop_route_fn *handle, void *data);
    /* Non-zero once the peer on a unix socket has closed its connection. */
    int32_t (*peer_has_left)(const struct orlop_http_request *request);
    /* How a claim stands, as the route /orlop/v1/progress tells it. The JSON lasts until the next
     * call. NULL until the objects have been read, or if memory ran out. */
    const char *(*claim_progress)(const struct orlop_client *client, const char *namespace_name,
                                  const char *name);
    /* Those that all services declare, ended by NULL. Their functions cannot run in the agent. */
    const struct orlop_claim_option *const *(*claim_options)(const struct orlop_client *client);
    /* Calls back with each event that this agent gives from now on, repeats too, even if the store
     * is away. That happens within `event`, so note it, and act later from a timer. */
    orlop_status (*event_watch)(const struct orlop_client *client, orlop_event_fn *heard,
                                void *data);
};

#endif
