/* The way to the store: requests, and one cached watch of each kind that somebody follows. The
 * cache holds text, which is several times smaller than parsed values. Loop thread only. */
#ifndef OBJECTS_OBJECTS_H
#define OBJECTS_OBJECTS_H

#include "plugin/instance.h"
#include "support/kube/object.h"

struct objects;
struct watcher;

struct change {
    /* ORLOP_OBJECT_* */
    uint32_t type;
    /* A put of an object that this watcher had not seen. */
    bool added;
    const char *namespace_name;
    const char *name;
    const char *text;
};

struct reply {
    orlop_status status;
    int code;
    /* Empty on success. */
    const char *message;
    /* Borrowed; may be NULL after a failure. */
    json_t *body;
};

typedef void objects_watch_fn(void *data, const struct change *change);
typedef void objects_done_fn(void *data, const struct reply *reply);
typedef bool objects_filter_fn(void *data, json_t *object);

struct objects *objects_new(struct instance *store, const struct orlop_kind *const *kinds);
/* Once the store is closed. Takes NULL. */
void objects_free(struct objects *objects);

/* NULL if there is no such kind. */
const struct orlop_kind *objects_kind(const struct objects *objects, const char *kind);

/* Only objects that pass are cached and delivered. Set it before the kind is first watched. */
void objects_filter(struct objects *objects, const char *kind, objects_filter_fn *passes,
                    void *data);
/* Follows the kind in one namespace only, whose name must last. Set it as early. */
void objects_confine(struct objects *objects, const char *kind, const char *namespace_name);
/* For a filter that passes less than it did: drops one object, or all, that it no longer does. Not
 * from a watcher of the same kind. */
void objects_refilter(struct objects *objects, const char *kind, const char *namespace_name,
                      const char *name);
void objects_refilter_all(struct objects *objects, const char *kind);
/* For a filter that passes more than it did. What it passes is in the cache by `done`. */
orlop_status objects_relist(struct objects *objects, const char *kind, objects_done_fn *done,
                            void *data, struct error *error);
/* As orlop_api.object_watch. `watcher` may be NULL. */
orlop_status objects_watch(struct objects *objects, const char *kind, objects_watch_fn *changed,
                           void *data, struct watcher **watcher, struct error *error);
/* The same with a cache of its own, of just the objects that pass. It lasts as long as `objects`.
 */
orlop_status objects_watch_some(struct objects *objects, const char *kind,
                                objects_filter_fn *passes, objects_watch_fn *changed, void *data,
                                struct watcher **watcher, struct error *error);
/* From the cache that a watcher follows, or NULL. */
const char *watcher_text(const struct watcher *watcher, const char *kind,
                         const char *namespace_name, const char *name);
/* May be called from any callback. */
void objects_unwatch(struct watcher *watcher);
bool objects_synced(const struct objects *objects, const char *kind);

const char *objects_text(const struct objects *objects, const char *kind,
                         const char *namespace_name, const char *name);
/* A new value that is the caller's to change, or NULL. */
json_t *objects_get(const struct objects *objects, const char *kind, const char *namespace_name,
                    const char *name);
/* Parses each cached object of a kind in turn, until `visit` returns true. Says whether it did. */
bool objects_find(const struct objects *objects, const char *kind, objects_filter_fn *visit,
                  void *data);

/* Fails at once, or calls `done` later; `done` may be NULL. What a read or an update returns is in
 * the cache by then. A write that the store keeps dropping fails at once: see dropped.h. */
orlop_status objects_request(struct objects *objects, const struct store_request *request,
                             objects_done_fn *done, void *data, struct error *error);
/* Adds to an array of findings the writes that the store keeps dropping. */
void objects_doctor(const struct objects *objects, json_t *findings);

#endif
