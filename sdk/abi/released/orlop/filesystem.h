/* Filesystem plugins: making, checking and growing one family of filesystems. The core decides
 * when each is safe, and does the probing and mounting.
 *
 * A slot that runs on a worker may block, and must be safe to repeat after the agent died at any
 * point of it. It may return ORLOP_FINAL, ORLOP_TRANSIENT or ORLOP_UNCERTAIN.
 */
#ifndef ORLOP_FILESYSTEM_H
#define ORLOP_FILESYSTEM_H

#include <orlop/plugin.h>

enum {
    /* The device's blocks are set aside. Leave no work behind that would discard some later. */
    ORLOP_FORMAT_PREALLOCATED = 1U << 0
};

/* A filesystem that is to be made. */
struct orlop_filesystem_spec {
    uint32_t size;
    /* ORLOP_FORMAT_*; none in `plan`. */
    uint32_t flags;
    const char *type;
    uint64_t bytes;
    /* The size that it is expected to grow to, or 0 if that is unknown. */
    uint64_t limit_bytes;
    /* The words of `mkfsOptions`, ended by NULL; never NULL itself. */
    const char *const *options;
    /* NULL in `plan`. */
    const char *device;
};

struct orlop_filesystem_plan {
    uint32_t size;
    uint32_t reserved;
    /* A smaller request is provisioned at this size. */
    uint64_t minimum_bytes;
    /* Set if no geometry serves both the size and the limit well. It becomes an event. */
    const char *warning;
};

/* A filesystem that exists. */
struct orlop_filesystem {
    uint32_t size;
    uint32_t reserved;
    const char *type;
    const char *device;
    uint64_t device_bytes;
    /* Where it is mounted, or NULL if it is not. */
    const char *mount_path;
};

enum {
    /* `needs_resize` and `resize` also work unmounted, so growth is tried just before mounting. */
    ORLOP_FILESYSTEM_GROWS_OFFLINE = 1U << 0
};

struct orlop_filesystem_ops {
    uint32_t size;
    uint32_t flags;
    /* Put before the user's options at every mount; may be NULL. */
    const char *mount_options;

    /* Required. Whether the plugin serves the type. A NULL type asks for the default.
     *   Thread:  any, beside any other call. It must not block.
     *   Memory:  the name is in static storage.
     *   Returns: the type's name for mount(2), or NULL.
     *   Again:   the same answer. It changes nothing. */
    const char *(*claims)(void *instance, const char *type);

    /* Required. Says what a filesystem of this kind needs, before there is any storage.
     *   Thread:  a worker, beside other calls.
     *   Memory:  `warning` is copied after the return.
     *   Returns: ORLOP_FINAL if a tool or the kernel's support is missing: say what to install.
     *   Again:   the same plan. It changes nothing. */
    orlop_status (*plan)(void *instance, struct orlop_call *call,
                         const struct orlop_filesystem_spec *spec,
                         struct orlop_filesystem_plan *plan);

    /* Required. Makes a filesystem that mounts on the running kernel, without discarding blocks.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: a failure for an option that it does not know.
     *   Again:   overwrites whatever an interrupted attempt left. */
    orlop_status (*format)(void *instance, struct orlop_call *call,
                           const struct orlop_filesystem_spec *spec);

    /* Optional. Runs before a writable mount, and makes only the repairs that are safe without a
     * person.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: any failure prevents the mount.
     *   Again:   finishes the repairs, and leaves a sound filesystem as it is. */
    orlop_status (*check)(void *instance, struct orlop_call *call,
                          const struct orlop_filesystem *filesystem);

    /* Required. Measures the filesystem, and sets `needed` to 1 if `resize` would enlarge it.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: a failure if it cannot measure: never guess.
     *   Again:   0 after `resize`, even if an end of the device stays unused. The core reports
     *            success only then. */
    orlop_status (*needs_resize)(void *instance, struct orlop_call *call,
                                 const struct orlop_filesystem *filesystem, int32_t *needed);

    /* Required. Grows it to fill the device.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: ORLOP_IN_USE if that cannot be done while it is mounted; it is then left until
     *            the next mount.
     *   Again:   ORLOP_OK if it fills the device already. It never shrinks. */
    orlop_status (*resize)(void *instance, struct orlop_call *call,
                           const struct orlop_filesystem *filesystem);

    /* Optional. Corrects `usage`, which holds what statfs says, to what a writer can really use.
     * Called often, so it must be quick.
     *   Thread:  a worker, beside other calls.
     *   Memory:  all is borrowed.
     *   Returns: any failure leaves the figures as they were.
     *   Again:   the filesystem as it is then. */
    orlop_status (*usage)(void *instance, struct orlop_call *call,
                          const struct orlop_filesystem *filesystem, struct orlop_usage *usage);

    /* Optional, and since level 2. Reports the errors that the mounted filesystem has recorded.
     * The core itself sees that one is shut down or mounted read-only. Called every few seconds,
     * so it must be cheap.
     *   Thread:  a worker, beside other calls.
     *   Memory:  the result's text is copied after the return.
     *   Returns: any failure counts as nothing found.
     *   Again:   the filesystem as it is then. */
    orlop_status (*health)(void *instance, struct orlop_call *call,
                           const struct orlop_filesystem *filesystem, struct orlop_health *result);

    /* Optional, and since level 2. Runs once on a copy of a volume, before it is first mounted, and
     * changes whatever would keep it from being mounted beside the original.
     *   Thread:  a worker.
     *   Memory:  all is borrowed.
     *   Returns: any failure keeps the copy from being used.
     *   Again:   changes it again. */
    orlop_status (*separate)(void *instance, struct orlop_call *call,
                             const struct orlop_filesystem *filesystem);

    /* Optional, and since level 2. Why no filesystem of this type can grow here while it is
     * mounted, and the way out. Users are told when they set a limit.
     *   Thread:  any, beside any other call. It must not block.
     *   Memory:  the text is in static storage.
     *   Returns: NULL if it can.
     *   Again:   the same answer. It changes nothing. */
    const char *(*growth_obstacle)(void *instance, const char *type);
};

#endif
