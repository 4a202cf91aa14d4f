/* Store plugins: where objects live. Tied to one release of orlop, and not installed.
 *
 * Every slot runs on the loop thread, and so does every callback, never from within the slot that
 * asked for it. JSON values are borrowed and must not be changed; take a reference to keep one.
 */
#ifndef ORLOP_STORE_H
#define ORLOP_STORE_H

#include <jansson.h>
#include <orlop/api.h>
#include <orlop/kind.h>

enum {
    /* Other agents and tenants write to it, and a controller manager knows who uses a claim. */
    ORLOP_STORE_SHARED = 1U << 0
};

enum store_change {
    /* A full listing begins. What it does not mention before STORE_SYNCED is gone. */
    STORE_LISTING,
    STORE_PUT,
    STORE_DELETED,
    STORE_SYNCED
};

enum {
    /* The write only notes progress, which is worked out again if a power cut takes it back. So it
     * need not be durable until a later write is. */
    STORE_WRITE_PROGRESS = 1U << 16
};

struct store_request {
    /* Any ORLOP_VERB_* but ORLOP_VERB_APPLY. */
    uint32_t verb;
    /* ORLOP_OBJECT_STATUS, ORLOP_OBJECT_DRY_RUN, STORE_WRITE_PROGRESS */
    uint32_t flags;
    const char *kind;
    const char *namespace_name;
    const char *name;
    json_t *body;
    /* For a list: such as "involvedObject.name=data,involvedObject.kind=Job", or NULL. */
    const char *field_selector;
    const char *label_selector;
};

/* `object` always has its apiVersion and kind. It is NULL for STORE_LISTING and STORE_SYNCED. */
typedef void store_watch_fn(void *data, enum store_change change, json_t *object);
/* `code` is the HTTP status of Kubernetes' API, and `body` the object, the List or the Status.
 * 503 means that the store was not reached, and 504 that the outcome is unknown. */
typedef void store_done_fn(void *data, int code, json_t *body);

struct orlop_store_ops {
    uint32_t size;
    uint32_t properties;
    /* Must equal the core's ORLOP_VERSION. */
    const char *release;

    /* Of the client, only timers, descriptors, tasks, metrics and doctor checks may be used.
     * `kinds` ends with NULL, and lasts as long as the instance. */
    orlop_status (*open)(void *instance, struct orlop_call *call, const struct orlop_client *client,
                         const struct orlop_kind *const *kinds);
    /* Answers every request that is still open before it returns, or from the `done` of a task
     * that is running. Timers and descriptors no longer fire. */
    void (*close)(void *instance);
    /* It lasts until `close`, and lists again whenever it must. Numeric
     * resource versions rise with each write. With a namespace, which must last as long, it may
     * leave out the others. */
    orlop_status (*watch)(void *instance, const char *kind, const char *namespace_name,
                          store_watch_fn *changed, void *data);
    /* Calls `done` exactly once, unless it fails at once for lack of memory. Neither the reply nor
     * a watch shows a write before it is durable. */
    orlop_status (*request)(void *instance, const struct store_request *request,
                            store_done_fn *done, void *data);
};

#endif
