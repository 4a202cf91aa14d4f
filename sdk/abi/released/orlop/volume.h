/* Volume plugins: storage that is handed over as a block device or as a directory. The core does
 * the rest: probing, formatting, mounting, retries, records and events.
 *
 * A slot that runs on a worker may block. The agent can die at any point of a call and will then
 * make the call again, so each must be safe to repeat, in a new process too.
 *
 * Beside the statuses that it names, any slot may return ORLOP_FINAL, ORLOP_TRANSIENT or
 * ORLOP_UNCERTAIN. One that returns anything but ORLOP_OK or ORLOP_UNCERTAIN has undone its own
 * partial work. A backend that cannot be reached is ORLOP_TRANSIENT, never ORLOP_NOT_FOUND.
 */
#ifndef ORLOP_VOLUME_H
#define ORLOP_VOLUME_H

#include <orlop/plugin.h>

enum {
    ORLOP_FORM_DEVICE = 0,
    ORLOP_FORM_DIRECTORY = 10
};

enum {
    /* Usable only on the node that made it. A scope that the core does not know counts as this. */
    ORLOP_SCOPE_NODE = 0,
    /* Since level 2, for `reach`: usable on each node whose instance has the same topology. */
    ORLOP_SCOPE_TOPOLOGY = 10,
    /* Since level 2, for `reach`: usable on every node. */
    ORLOP_SCOPE_CLUSTER = 20
};

enum {
    /* The consumer wants the raw device, with no filesystem. */
    ORLOP_SPEC_BLOCK = 1U << 0,
    /* Since level 2: a copy that is only read, and soon destroyed. It needs no room set aside. */
    ORLOP_SPEC_SCRATCH = 1U << 1
};

/* What a class or a static volume asks for. */
struct orlop_volume_spec {
    uint32_t size;
    uint32_t flags;
    /* The `type` parameter, or NULL. */
    const char *type;
    /* In `claims`, all the parameters as written. Elsewhere, those that the plugin declared,
     * checked and with defaults filled in. */
    const struct orlop_pair *parameters;
};

struct orlop_volume_create {
    uint32_t size;
    uint32_t reserved;
    /* The same name always means the same volume. At most 100 of A-Z a-z 0-9 . _ - and it starts
     * with a letter or a digit. */
    const char *name;
    uint64_t bytes;
    const struct orlop_volume_spec *spec;
    /* One line of at most 1 KiB, or NULL. Keep it with the storage if you can and return it from
     * `list`: it lets a claim be rebuilt from the pool alone. */
    const char *label;
    /* Never record or log these. */
    const struct orlop_pair *secrets;
};

enum {
    /* It holds nobody's data, so the core may format it. The core still probes it first. */
    ORLOP_VOLUME_MAY_FORMAT = 1U << 0,
    /* Nothing stops a writer at the volume's size. */
    ORLOP_VOLUME_UNENFORCED = 1U << 1,
    /* Since level 2: `used_bytes` is set. */
    ORLOP_VOLUME_MEASURED = 1U << 2
};

/* A volume as the plugin describes it. Allocate its text with orlop_format(). */
struct orlop_volume_result {
    uint32_t size;
    uint32_t flags;
    /* Leave it 0. It is not read: a volume has the scope that `reach` gives its pool. */
    uint32_t scope;
    uint32_t reserved;
    /* Names the volume within this instance, for good. */
    const char *handle;
    /* The real size. */
    uint64_t bytes;
    /* Recorded, shown to users, and given back in every later call. */
    const struct orlop_pair *attributes;
    /* For `list` and `adopt`: the label from `create` or `relabel`, or NULL. */
    const char *label;
    /* Since level 2, for `list`: how much of the pool it really takes; and the name of the
     * struct orlop_space that it lies in. */
    uint64_t used_bytes;
    const char *space;
};

enum {
    /* The core has yet to probe and format it, and calls `attach` again before it is mounted. So
     * whatever would slow mkfs down can wait for that call. */
    ORLOP_STATE_UNFORMATTED = 1U << 0,
    /* It is being detached in order to be destroyed, so its data need not be kept. */
    ORLOP_STATE_DESTROYING = 1U << 1,
    /* Since level 2: it is being detached so that its content can be replaced or moved. A writer
     * that `detach` overlooks now would lose its data. */
    ORLOP_STATE_SUSPENDING = 1U << 2
};

/* A volume as the core recorded it. */
struct orlop_volume {
    uint32_t size;
    /* ORLOP_STATE_*. Ignore those that you do not know. */
    uint32_t flags;
    const char *handle;
    uint64_t bytes;
    const struct orlop_pair *attributes;
    /* With ORLOP_POOL_SECRETS, those that the class names for this call. Otherwise those of
     * `create` until the agent restarts. None in `usage`. */
    const struct orlop_pair *secrets;
    /* What `attach` returned, or NULL if the volume is not known to be attached. */
    const char *source;
    /* Since level 2: what `publish` returned for this node; empty if it has not. */
    const struct orlop_pair *grant;
};

enum {
    /* All the device's blocks are set aside, and a discard would give some of that up. */
    ORLOP_ATTACHED_PREALLOCATED = 1U << 0,
    /* Since level 2: the device takes blocks from the pool as they are written, and a discard gives
     * them back. The core trims its filesystem. If the plugin has `spaces`, and `list` measures,
     * the volume grows by itself only as far as the pool can hold all that it could write. */
    ORLOP_ATTACHED_THIN = 1U << 1
};

struct orlop_volume_attached {
    uint32_t size;
    /* ORLOP_ATTACHED_*. */
    uint32_t flags;
    /* The path of the device node or the directory. */
    const char *source;
};

struct orlop_volume_size {
    uint32_t size;
    uint32_t reserved;
    uint64_t bytes;
};

struct orlop_volume_adopt {
    uint32_t size;
    uint32_t reserved;
    /* As the user wrote it, so check it. The result may give it in a more lasting form. */
    const char *handle;
    const struct orlop_volume_spec *spec;
    /* Since level 2: as in struct orlop_volume. */
    const struct orlop_pair *secrets;
};

enum {
    /* Set by the core: the figures are those of one volume's own disk, not of a pool. */
    ORLOP_CAPACITY_RESCANNED = 1U << 0
};

struct orlop_capacity {
    uint32_t size;
    uint32_t flags;
    uint64_t total_bytes;
    /* The most that `create` or `expand` could add now for such a spec. */
    uint64_t available_bytes;
};

struct orlop_volume_list {
    uint32_t size;
    uint32_t reserved;
    /* Copies the entry. If it fails, return its status. */
    orlop_status (*add)(struct orlop_volume_list *list, const struct orlop_volume_result *entry);
    /* Since level 2: non-zero if `used_bytes` is wanted, and worth a second's work in all. */
    uint64_t measure;
};

enum {
    /* Each says that the figure of that name is set. */
    ORLOP_SPACE_TOTAL = 1U << 0,
    ORLOP_SPACE_RESERVE = 1U << 1,
    ORLOP_SPACE_FREE = 1U << 2
};

/* Real storage that a pool's volumes draw on, with no overcommit counted in. Most pools have one;
 * a volume group has another for each thin pool in it. Since level 2. */
struct orlop_space {
    uint32_t size;
    /* ORLOP_SPACE_* */
    uint32_t known;
    /* NULL for the pool's first or only one. Users see any other as POOL.NAME. */
    const char *name;
    /* For people: where it is, such as a folder; or NULL. */
    const char *location;
    uint64_t total_bytes;
    /* What volumes are to leave unused. */
    uint64_t reserve_bytes;
    /* What is neither written nor set aside, beyond the reserve. */
    uint64_t free_bytes;
};

struct orlop_space_list {
    uint32_t size;
    uint32_t reserved;
    /* Copies the entry. If it fails, return its status. */
    orlop_status (*add)(struct orlop_space_list *list, const struct orlop_space *entry);
};

struct orlop_volume_mount {
    uint32_t size;
    uint32_t reserved;
    /* An existing folder. */
    const char *path;
    /* Separated by commas, as for mount(8); may be empty. */
    const char *options;
};

/* ---- Snapshots. Since level 2. ---- */

enum {
    /* Nothing writes to the volume between `pause` and `resume`. Without this, as for a raw device
     * or a directory that is in use, `pause` only flushes, and the instant is the plugin's to make.
     */
    ORLOP_CUT_STILL = 1U << 0,
    /* The volume is not in use, so no writer waits for the cut. It comes with ORLOP_CUT_STILL. */
    ORLOP_CUT_IDLE = 1U << 1
};

/* One attempt to cut a snapshot. Its functions set the call's message when they fail. */
struct orlop_cut {
    uint32_t size;
    /* ORLOP_CUT_* */
    uint32_t flags;
    /* By the rules for a volume's name. A volume may have the same one. */
    const char *name;
    /* Flushes the volume's writes, and holds its writers for at most `longest`, or 10 s for 0.
     * Another process lets them go after that, or if the agent dies. Call it at most once. */
    orlop_status (*pause)(struct orlop_cut *cut, int64_t longest);
    /* Lets the writers go, which the core otherwise does when the slot returns. It fails if they
     * were let go earlier, and the core then destroys the snapshot. */
    orlop_status (*resume)(struct orlop_cut *cut);
};

enum {
    /* The backend froze the filesystem itself, so `pause` was not called. */
    ORLOP_SNAPSHOT_FROZEN = 1U << 0,
    /* Its files were copied one after the other while they could change. */
    ORLOP_SNAPSHOT_BY_FILE = 1U << 1,
    /* `own_bytes` and `shared_bytes` are set. */
    ORLOP_SNAPSHOT_MEASURED = 1U << 2
};

/* A snapshot as the plugin describes it. Allocate its text with orlop_format(). */
struct orlop_snapshot {
    uint32_t size;
    /* ORLOP_SNAPSHOT_* */
    uint32_t flags;
    const char *name;
    /* The size that its volume had. */
    uint64_t bytes;
    /* From `snapshot_finish`; NULL while it is unfinished. */
    const char *label;
    /* The pool's space that it alone takes, and that it shares with volumes or other snapshots. */
    uint64_t own_bytes;
    uint64_t shared_bytes;
    /* For `snapshot_list`: the name of the struct orlop_space that it lies in. */
    const char *space;
};

struct orlop_snapshot_list {
    uint32_t size;
    uint32_t reserved;
    /* Copies the entry. If it fails, return its status. */
    orlop_status (*add)(struct orlop_snapshot_list *list, const struct orlop_snapshot *entry);
};

/* ---- Storage that several nodes can reach. Since level 2. ---- */

enum {
    /* Several nodes at once may read a volume (ReadOnlyMany), or write to it (ReadWriteMany). The
     * core allows neither for a filesystem that it mounts itself, such as xfs. */
    ORLOP_MODE_MANY_READERS = 1U << 0,
    ORLOP_MODE_MANY_WRITERS = 1U << 1
};

/* Where an instance's volumes can be used. */
struct orlop_reach {
    uint32_t size;
    /* ORLOP_SCOPE_* */
    uint32_t scope;
    /* ORLOP_MODE_* */
    uint32_t modes;
    uint32_t reserved;
    /* For ORLOP_SCOPE_TOPOLOGY: where this node is, as labels such as "example.com/rack" = "7". */
    const struct orlop_pair *topology;
};

enum {
    /* Other nodes may have the volume too. Without this, the node is to be its only one. */
    ORLOP_ACCESS_SHARED = 1U << 0,
    ORLOP_ACCESS_READ_ONLY = 1U << 1
};

/* One node's access to a volume. */
struct orlop_access {
    uint32_t size;
    /* ORLOP_ACCESS_*, in `publish`. */
    uint32_t flags;
    /* The `node_name` in that node's context. The node may be dead, or no longer exist. */
    const char *node;
};

struct orlop_grant {
    uint32_t size;
    uint32_t reserved;
    /* What the node needs in order to attach, or NULL. It is stored and shown, so it is no place
     * for a secret. Allocate it with host->allocate. */
    const struct orlop_pair *values;
};

enum {
    /* The storage itself keeps whether it was ever used: `adopt` gives ORLOP_VOLUME_MAY_FORMAT
     * until the first `attach` without ORLOP_STATE_UNFORMATTED, and never after it, not even after
     * a power cut. The core asks before each format, and before it removes a volume that was never
     * handed over. Without this it goes by what the volume holds, and so a filesystem that a power
     * cut left half made is not made again. */
    ORLOP_POOL_REMEMBERS_USE = 1U << 0,
    /* The core reads the secrets that a class or a PersistentVolume names, anew for each call:
     *   provisioner          create, adopt, relabel, destroy, restore, revert
     *   snapshotter          snapshot_cut, snapshot_finish, snapshot_destroy; else the first
     *   controller-publish   publish, unpublish, fence
     *   controller-expand    expand
     *   controller-modify    modify
     *   node-stage           attach, stage
     *   node-expand          grow
     * `adopt` within one of these gets that call's. Other slots get none. So may `attach` of what
     * is attached already, and `adopt` and `destroy` once their secret is deleted. */
    ORLOP_POOL_SECRETS = 1U << 1
};

struct orlop_volume_ops {
    uint32_t size;
    uint32_t form;
    /* The class parameters that the plugin takes beside the core's own. */
    const struct orlop_setting *parameters;

    /* Optional. Whether the plugin serves the spec. Without it, a plugin claims the specs whose
     * `type` is its name.
     *   Thread:  the loop, beside any other call. It must not block.
     *   Memory:  all is borrowed.
     *   Returns: non-zero if it does.
     *   Again:   the same answer. It changes nothing. */
    int32_t (*claims)(void *instance, const struct orlop_volume_spec *spec);

    /* Required unless there is `adopt`. Makes a volume of at least `bytes`, which shows no earlier
     * data.
     *   Thread:  a worker.
     *   Memory:  the result's text is copied after the return.
     *   Returns: ORLOP_NO_SPACE if the pool lacks room; ORLOP_INFEASIBLE if no such volume can
     *            be made. Both say that no volume has this name, so the core forgets it.
     *   Again:   finishes and returns the volume that has this name, and keeps its data. */
    orlop_status (*create)(void *instance, struct orlop_call *call,
                           const struct orlop_volume_create *request,
                           struct orlop_volume_result *result);

    /* Required. Removes the volume, which is detached.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if something outside the agent holds it.
     *   Again:   finishes the removal; ORLOP_OK if it is gone already. */
    orlop_status (*destroy)(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume);

    /* Required. Makes the volume reachable on this node.
     *   Thread:  a worker.
     *   Memory:  the result's text is copied after the return.
     *   Returns: ORLOP_NOT_FOUND if the volume is gone: never make it anew.
     *   Again:   the same source if it is attached already, mounted or not. */
    orlop_status (*attach)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_volume_attached *result);

    /* Optional. Undoes `attach`. After a crash `source` may be NULL though it is attached.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_OK only once the volume is proved released; ORLOP_IN_USE while something
     *            holds it. If the attachment has the only copy of the data, fail and say how to
     *            save that, unless the volume has ORLOP_STATE_DESTROYING.
     *   Again:   ORLOP_OK if it is not attached, or is gone. */
    orlop_status (*detach)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume);

    /* Optional. Grows the storage, attached or not, to at least `wanted`, and reports the real
     * size. An attached device shows it on return, unless `grow` sees to that.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_NO_SPACE, ORLOP_INFEASIBLE and ORLOP_IN_USE leave the size as it was;
     *            ORLOP_NOT_FOUND if the volume is gone.
     *   Again:   finishes what was begun, and never shrinks. The recorded size may be behind the
     *            real one. */
    orlop_status (*expand)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume,
                           const struct orlop_volume_size *wanted,
                           struct orlop_volume_size *result);

    /* The rest are optional. The first five change no volume, and may run beside a call that
     * changes or destroys the same one. */

    /* Adds every volume in the pool.
     *   Thread:  a worker, beside other calls.
     *   Memory:  `add` copies each entry.
     *   Returns: the status of a failed `add`; never ORLOP_OK for a part of the pool.
     *   Again:   the pool as it is then. */
    orlop_status (*list)(void *instance, struct orlop_call *call, struct orlop_volume_list *list);

    /* Measures the pool.
     *   Thread:  a worker, beside other calls.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_UNSUPPORTED if its room is not known.
     *   Again:   the pool as it is then. */
    orlop_status (*capacity)(void *instance, struct orlop_call *call,
                             const struct orlop_volume_spec *spec, struct orlop_capacity *result);

    /* Describes storage that exists already: a static volume, or one whose record was lost.
     * Without it, the handle is taken on trust. With 0 for `bytes`, so is the size. A plugin that
     * has no `create`, or has ORLOP_POOL_REMEMBERS_USE, is asked just before the core formats.
     *   Thread:  a worker, beside other calls.
     *   Memory:  the result's text is copied after the return.
     *   Returns: ORLOP_NOT_FOUND if there is none; ORLOP_INVALID for a malformed handle.
     *   Again:   the same volume. */
    orlop_status (*adopt)(void *instance, struct orlop_call *call,
                          const struct orlop_volume_adopt *request,
                          struct orlop_volume_result *result);

    /* For storage that is enlarged from outside: looks again, and reports the most that `expand`
     * could reach now.
     *   Thread:  a worker, beside other calls.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_UNSUPPORTED to have `capacity` asked instead.
     *   Again:   the storage as it is then. */
    orlop_status (*rescan)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_volume_size *result);

    /* Corrects `usage`, which holds what statfs says of the mounted volume. Called often, so it
     * must be quick.
     *   Thread:  a worker, beside other calls.
     *   Memory:  all is borrowed.
     *   Returns: any failure leaves the figures as they were.
     *   Again:   the volume as it is then. */
    orlop_status (*usage)(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, struct orlop_usage *usage);

    /* Both this and `unstage`, or neither. Replaces the core's probing, formatting and mounting of
     * the attached volume. A raw device is not staged.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_OK once it is mounted at the path.
     *   Again:   ORLOP_OK, and no second mount, if it is so already. */
    orlop_status (*stage)(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume,
                          const struct orlop_volume_mount *mount);

    /* Undoes `stage`.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if it is busy: never force it.
     *   Again:   ORLOP_OK if it is not mounted there. */
    orlop_status (*unstage)(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume,
                            const struct orlop_volume_mount *mount);

    /* Replaces the core's growth of the mounted filesystem after `expand`. For an attached raw
     * device, `mount` is NULL.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_UNSUPPORTED to have the core grow it after all, say once the device was
     *            refreshed; ORLOP_IN_USE to leave it until the next mount.
     *   Again:   ORLOP_OK if it fills the storage already. */
    orlop_status (*grow)(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                         const struct orlop_volume_mount *mount);

    /* The rest are since level 2. */

    /* ORLOP_POOL_* */
    uint64_t flags;

    /* Replaces the label, durably, by one line of at most 4 KiB. It needs `adopt`, which returns
     * the label. With it, recovery brings back a claim as it last was, and a restored database
     * cannot repeat a deletion that was called off.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_NOT_FOUND if the volume is gone.
     *   Again:   the same label. */
    orlop_status (*relabel)(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume, const char *label);

    /* Looks at the storage and its pool. Called for every volume, attached or not, every few
     * seconds, so it must be cheap. It changes no volume, and has no secrets.
     *   Thread:  a worker, beside other calls.
     *   Memory:  the result's text is copied after the return.
     *   Returns: ORLOP_NOT_FOUND counts as "StorageGone", and any other failure as
     *            "PoolUnavailable", both broken and with the call's message.
     *   Again:   the volume as it is then. */
    orlop_status (*health)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_health *result);

    /* Snapshots: all of the next six, or none. The core builds clones from them. A snapshot, its
     * volume and the volumes made from it are destroyed in any order, and `list` shows no snapshot.
     *
     * `snapshot_cut`, `restore` and `revert` may copy much, so they have no deadline. Ask
     * host->cancelled between pieces of the work, and then give up with ORLOP_CANCELLED: the agent
     * is stopping, or the volume has to grow first. */

    /* Keeps the volume's content as it is at one instant, in an unfinished snapshot. Do what is
     * slow before `pause` or after `resume`. The core has removed any earlier one of this name.
     *   Thread:  a worker.
     *   Memory:  all is borrowed. Of the result, only `flags` is read.
     *   Returns: ORLOP_NO_SPACE if the pool could then not keep what it has promised to volumes;
     *            ORLOP_INFEASIBLE, with the ways out, if the pause would be too long. After any
     *            failure the core calls `snapshot_destroy`.
     *   Again:   only after `snapshot_destroy`. */
    orlop_status (*snapshot_cut)(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_cut *cut,
                                 struct orlop_snapshot *result);

    /* Makes the snapshot durable, and only then gives it its label: one line of at most 4 KiB,
     * which is all that the core keeps of it. One that a crash left without a label is destroyed.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_NOT_FOUND if there is no such snapshot.
     *   Again:   the same label. */
    orlop_status (*snapshot_finish)(void *instance, struct orlop_call *call, const char *name,
                                    const char *label);

    /* Describes one snapshot, finished or not. With `measure`, also its space if that can be told.
     *   Thread:  a worker, beside other calls.
     *   Memory:  the result's text is copied after the return.
     *   Returns: ORLOP_NOT_FOUND if there is none.
     *   Again:   the snapshot as it is then. */
    orlop_status (*snapshot_find)(void *instance, struct orlop_call *call, const char *name,
                                  int32_t measure, struct orlop_snapshot *result);

    /* Adds every snapshot in the pool, unmeasured.
     *   Thread:  a worker, beside other calls.
     *   Memory:  `add` copies each entry.
     *   Returns: the status of a failed `add`; never ORLOP_OK for a part of the pool.
     *   Again:   the pool as it is then. */
    orlop_status (*snapshot_list)(void *instance, struct orlop_call *call,
                                  struct orlop_snapshot_list *list);

    /* Removes a snapshot, or whatever an interrupted cut of that name has left.
     *   Thread:  a worker, beside calls on any volume, but on no other that has this snapshot.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if something outside the agent holds it.
     *   Again:   finishes the removal; ORLOP_OK if it is gone already. */
    orlop_status (*snapshot_destroy)(void *instance, struct orlop_call *call, const char *name);

    /* As `create`, but the volume starts with a snapshot's content. `bytes` is at least the
     * snapshot's. It never has ORLOP_VOLUME_MAY_FORMAT, and `list` shows it only once it is whole.
     *   Thread:  a worker. Several volumes may be made from one snapshot at a time.
     *   Memory:  the result's text is copied after the return.
     *   Returns: as `create`; and ORLOP_NOT_FOUND, having left nothing, if the snapshot is gone.
     *   Again:   returns the whole volume of this name as it is, even if the snapshot has gone
     *            since; and starts a half-made one over. */
    orlop_status (*restore)(void *instance, struct orlop_call *call,
                            const struct orlop_volume_create *request, const char *snapshot,
                            struct orlop_volume_result *result);

    /* Optional beside those six. Gives the detached volume the content of one of its snapshots. It
     * keeps its handle, size, label and attributes, and every snapshot stays.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if something outside the agent holds the volume; ORLOP_NO_SPACE;
     *            ORLOP_NOT_FOUND.
     *   Again:   not after a crash. So wherever one comes, the next `attach` must show all of the
     *            old content or all of the new, and `attach` and `destroy` remove what was left. */
    orlop_status (*revert)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const char *snapshot);

    /* Optional. Adds the pool's real storage, for `orlop get pools`. Without it, that shows what
     * `capacity` says of a class with no parameters. Called about once a minute.
     *   Thread:  a worker, beside other calls.
     *   Memory:  `add` copies each entry.
     *   Returns: the status of a failed `add`.
     *   Again:   the pool as it is then. */
    orlop_status (*spaces)(void *instance, struct orlop_call *call, struct orlop_space_list *list);

    /* Optional. Says where the instance's volumes can be used; without it, on this node only. For
     * any other scope the plugin needs `adopt`, and if the core is to format its volumes,
     * ORLOP_POOL_REMEMBERS_USE. One agent at a time is chosen to change such volumes, and any may
     * attach them. A late call from the one that was chosen before can still arrive.
     *   Thread:  the loop, beside any other call. It must not block.
     *   Memory:  the topology lasts as long as the instance.
     *   Returns: nothing; it cannot fail.
     *   Again:   the same answer, in later releases too while the pool has volumes. */
    void (*reach)(void *instance, struct orlop_reach *result);

    /* Optional, with `unpublish`. Lets a node attach the volume. Any agent may be the caller.
     *   Thread:  a worker, beside other calls, but none of these three for the same node.
     *   Memory:  the result is copied after the return.
     *   Returns: ORLOP_IN_USE, naming the holder, if another node has it and either access is not
     *            ORLOP_ACCESS_SHARED: the backend must decide that, in one step. ORLOP_EXISTS if
     *            this node has it on other terms; ORLOP_NOT_FOUND if the volume is gone.
     *   Again:   the same grant, until `unpublish` or `fence`. */
    orlop_status (*publish)(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume, const struct orlop_access *access,
                            struct orlop_grant *result);

    /* Undoes `publish` for a node that has detached the volume. Other nodes keep their access.
     *   Thread:  as `publish`.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if the backend sees that the node is still connected.
     *   Again:   ORLOP_OK if the node has no access or never had, or the volume is gone. */
    orlop_status (*unpublish)(void *instance, struct orlop_call *call,
                              const struct orlop_volume *volume, const struct orlop_access *access);

    /* Optional. Cuts off a node that has not detached the volume and may still be writing, without
     * its help. `unpublish` follows. Without this slot, such a volume stays where it is until an
     * administrator vouches that the node is off.
     *   Thread:  as `publish`.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_OK only once no write from that node can land, not even one that is on its
     *            way. What the node had attached stays dead even if it is published to again: its
     *            `attach` then fails until after `detach`. ORLOP_UNSUPPORTED if this volume cannot
     *            be fenced.
     *   Again:   ORLOP_OK if the node has no access or never had, or the volume is gone. */
    orlop_status (*fence)(void *instance, struct orlop_call *call,
                          const struct orlop_volume *volume, const struct orlop_access *access);

    /* Optional. Applies the parameters of a VolumeAttributesClass. What they do not name stays.
     *   Thread:  a worker, beside other calls.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_INVALID, having changed nothing, for a key or a value that it does not take.
     *   Again:   finishes the change. */
    orlop_status (*modify)(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const struct orlop_pair *parameters);
};

#endif
