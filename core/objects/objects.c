#include "objects/objects.h"

#include "objects/dropped.h"

#define MEMORY_TRIES 500
#define MEMORY_PAUSE_MICROSECONDS 10000

struct cached {
    const char *namespace_name;
    const char *name;
    const char *text;
    /* 0 if the store's version is no number. */
    int64_t version;
    /* The listing that is under way has not mentioned it yet. */
    bool unlisted;
    /* Unique to this entry. Its address is not, as that may be reused. */
    uint64_t serial;
    char bytes[];
};

struct watcher {
    objects_watch_fn *changed;
    void *data;
    struct cache *cache;
    /* It has been sent the objects that were already cached when it was added. */
    bool current;
    TAILQ_ENTRY(watcher) link;
};

struct cache {
    struct objects *objects;
    const struct orlop_kind *kind;
    struct map entries;
    objects_filter_fn *passes;
    void *filter_data;
    const char *namespace_name;
    /* While objects_relist() waits: the keys of the objects that the watch has brought since. */
    json_t *brought;
    unsigned relistings;
    TAILQ_HEAD(, watcher) watchers;
    /* Sends the cached objects to new watchers, and frees the watchers that left. */
    struct timer *watcher_timer;
    bool watching;
    bool synced;
    uint64_t deletions;
    uint64_t last_serial;
    /* The entry parsed last, kept for its next reader: copying costs a quarter of parsing. */
    uint64_t parsed_serial;
    json_t *parsed;
};

struct objects {
    struct runtime *runtime;
    struct instance *store;
    /* By kind; and under other keys, those of watches with a filter of their own. */
    struct map caches;
    struct dropped dropped;
};

struct pending {
    struct cache *cache;
    bool caches_reply;
    uint64_t deletions;
    objects_done_fn *done;
    void *data;
    /* For a patch or a replacement: its object's title, and what it sets. */
    char *title;
    json_t *body;
};

static void pending_free(struct pending *pending)
{
    free(pending->title);
    json_decref(pending->body);
    free(pending);
}

static char *title_of(const struct cache *cache, const char *namespace_name, const char *name)
{
    return text_format("the %s %s", cache->kind->name, object_key(namespace_name, name).text);
}

/* Readers take an object that is not in the cache for deleted, and act on that. So the cache never
 * fails: it waits for memory, and if none comes it ends the process, which harms no volume. */
static void await_memory(const struct cache *cache, int *tries)
{
    if (++*tries == MEMORY_TRIES) {
        log_write(&cache->objects->runtime->log, ORLOP_LOG_ERROR, "objects",
                  "out of memory, so the agent ends: give it more, and start it again");
        abort();
    }
    usleep(MEMORY_PAUSE_MICROSECONDS);
}

static json_t *parse_entry(const struct cache *cache, const struct cached *entry)
{
    json_t *object = NULL;
    for (int tries = 0; !(object = json_parse(entry->text)) && errno == ENOMEM;)
        await_memory(cache, &tries);
    return object;
}

static void tell(struct watcher *watcher, uint32_t type, const struct cached *entry, bool added)
{
    struct change change = {.type = type, .added = added};
    if (entry)
        change = (struct change){type, added, entry->namespace_name, entry->name, entry->text};
    if (watcher->changed && !watcher->cache->objects->runtime->stopping)
        watcher->changed(watcher->data, &change);
}

static void tell_all(struct cache *cache, uint32_t type, const struct cached *entry, bool added)
{
    struct watcher *watcher = NULL;
    TAILQ_FOREACH (watcher, &cache->watchers, link) {
        if (watcher->current)
            tell(watcher, type, entry, added);
    }
}

static void update_watchers(void *data)
{
    struct cache *cache = data;
    for (struct watcher *watcher = TAILQ_FIRST(&cache->watchers), *next; watcher; watcher = next) {
        if (!watcher->current) {
            watcher->current = true;
            const struct cached *entry = NULL;
            map_foreach (&cache->entries, entry)
                tell(watcher, ORLOP_OBJECT_PUT, entry, true);
            if (cache->synced)
                tell(watcher, ORLOP_OBJECT_SYNCED, NULL, false);
        }
        next = TAILQ_NEXT(watcher, link);
        if (!watcher->changed) {
            TAILQ_REMOVE(&cache->watchers, watcher, link);
            free(watcher);
        }
    }
}

static int64_t version_of(json_t *object)
{
    int64_t version = 0;
    return text_to_integer(object_version(object), &version) ? version : 0;
}

/* Prints it without managedFields, which is most of an object's size and of no use here. */
static char *print_lean(json_t *object)
{
    if (!json_at(object, "metadata.managedFields"))
        return json_print(object);
    /* Not json_copy(), which leaves out what it has no memory for. */
    json_auto_t *copy = json_object();
    json_auto_t *metadata = json_object();
    if (json_object_update(copy, object) != 0 ||
        json_object_update(metadata, json_object_get(object, "metadata")) != 0 ||
        json_object_set(copy, "metadata", metadata) != 0)
        return NULL;
    json_remove_at(copy, "metadata.managedFields");
    return json_print(copy);
}

static struct cached *cached_new(json_t *object)
{
    AUTO_FREE char *text = print_lean(object);
    const char *namespace_name = text_or(object_namespace(object), "");
    const char *name = text_or(object_name(object), "");
    struct cached *entry =
        text ? calloc(1, sizeof(*entry) + strlen(namespace_name) + strlen(name) + strlen(text) + 3)
             : NULL;
    if (!entry)
        return NULL;
    char *name_copy = stpcpy(entry->bytes, namespace_name) + 1;
    char *text_copy = stpcpy(name_copy, name) + 1;
    stpcpy(text_copy, text);
    entry->namespace_name = text_or(entry->bytes, NULL);
    entry->name = name_copy;
    entry->text = text_copy;
    entry->version = version_of(object);
    return entry;
}

/* `last` is the object's final state, if that is known. */
static void drop(struct cache *cache, const char *key, json_t *last)
{
    AUTO_FREE struct cached *entry = map_remove(&cache->entries, key);
    AUTO_FREE struct cached *final = entry && last ? cached_new(last) : NULL;
    if (entry)
        tell_all(cache, ORLOP_OBJECT_GONE, final ? final : entry, false);
}

static void put(struct cache *cache, json_t *object)
{
    struct object_key key = object_key(object_namespace(object), object_name(object));
    struct cached *old = map_get(&cache->entries, key.text);
    int64_t version = version_of(object);
    /* Skip a version older than the cached one, which a reply may have brought ahead of the watch.
     * In a listing accept it, since the store may have been restored from a backup. */
    if (old && version && (old->unlisted ? version == old->version : version <= old->version)) {
        old->unlisted = false;
        return;
    }
    /* A listing may find that another object has taken the name. */
    json_auto_t *earlier = old && old->unlisted ? parse_entry(cache, old) : NULL;
    if (earlier && !text_equal(object_uid(earlier), object_uid(object))) {
        drop(cache, key.text, NULL);
        old = NULL;
    }
    if (cache->passes && !cache->passes(cache->filter_data, object)) {
        drop(cache, key.text, object);
        return;
    }
    struct cached *entry = NULL;
    for (int tries = 0;
         !(entry = cached_new(object)) || !map_put(&cache->entries, key.text, entry);) {
        free(entry);
        await_memory(cache, &tries);
    }
    entry->serial = ++cache->last_serial;
    bool added = !old;
    free(old);
    tell_all(cache, ORLOP_OBJECT_PUT, entry, added);
}

static void end_listing(struct cache *cache)
{
    const struct cached *entry = NULL;
    map_foreach (&cache->entries, entry) {
        if (entry->unlisted)
            drop(cache, object_key(entry->namespace_name, entry->name).text, NULL);
    }
    bool first = !cache->synced;
    cache->synced = true;
    if (first)
        tell_all(cache, ORLOP_OBJECT_SYNCED, NULL, false);
}

static void forget_writes(struct cache *cache, json_t *object)
{
    AUTO_FREE char *title = title_of(cache, object_namespace(object), object_name(object));
    if (title)
        dropped_forget(&cache->objects->dropped, title);
}

static void on_store_change(void *data, enum store_change change, json_t *object)
{
    struct cache *cache = data;
    struct cached *entry = NULL;
    cache->deletions += change != STORE_PUT;
    for (int tries = 0;
         cache->brought && object &&
         json_object_set_new_nocheck(cache->brought,
                                     object_key(object_namespace(object), object_name(object)).text,
                                     json_true()) != 0;)
        await_memory(cache, &tries);
    switch (change) {
    case STORE_LISTING:
        map_foreach (&cache->entries, entry)
            entry->unlisted = true;
        break;
    case STORE_PUT:
        put(cache, object);
        break;
    case STORE_DELETED:
        forget_writes(cache, object);
        drop(cache, object_key(object_namespace(object), object_name(object)).text, object);
        break;
    case STORE_SYNCED:
        end_listing(cache);
        break;
    }
}

static void cache_free(void *data)
{
    struct cache *cache = data;
    for (struct watcher *watcher = TAILQ_FIRST(&cache->watchers), *next; watcher; watcher = next) {
        next = TAILQ_NEXT(watcher, link);
        free(watcher);
    }
    map_clear(&cache->entries, free);
    timer_free(cache->watcher_timer);
    json_decref(cache->parsed);
    free(cache);
}

/* NULL if memory ran out. */
static struct cache *add_cache(struct objects *objects, const struct orlop_kind *kind,
                               const char *key)
{
    struct cache *cache = calloc(1, sizeof(*cache));
    if (!cache)
        return NULL;
    cache->objects = objects;
    cache->kind = kind;
    TAILQ_INIT(&cache->watchers);
    cache->watcher_timer = timer_new(objects->runtime->loop, update_watchers, cache);
    if (cache->watcher_timer && map_put(&objects->caches, key, cache))
        return cache;
    cache_free(cache);
    return NULL;
}

struct objects *objects_new(struct instance *store, const struct orlop_kind *const *kinds)
{
    struct objects *objects = calloc(1, sizeof(*objects));
    if (!objects)
        return NULL;
    objects->runtime = store->context.runtime;
    objects->store = store;
    for (; objects && *kinds; kinds++) {
        if (!add_cache(objects, *kinds, (*kinds)->name))
            objects_free(TAKE(objects));
    }
    return objects;
}

const struct orlop_kind *objects_kind(const struct objects *objects, const char *kind)
{
    const struct cache *cache = map_get(&objects->caches, kind);
    return cache ? cache->kind : NULL;
}

void objects_free(struct objects *objects)
{
    if (!objects)
        return;
    map_clear(&objects->caches, cache_free);
    dropped_clear(&objects->dropped);
    free(objects);
}

void objects_filter(struct objects *objects, const char *kind, objects_filter_fn *passes,
                    void *data)
{
    struct cache *cache = map_get(&objects->caches, kind);
    cache->passes = passes;
    cache->filter_data = data;
}

void objects_confine(struct objects *objects, const char *kind, const char *namespace_name)
{
    struct cache *cache = map_get(&objects->caches, kind);
    cache->namespace_name = namespace_name;
}

static orlop_status find_cache(const struct objects *objects, const char *kind,
                               struct cache **cache, struct error *error)
{
    *cache = map_get(&objects->caches, kind);
    if (!*cache)
        return fail(error, ORLOP_INVALID, "orlop has no kind \"%s\"", text_or(kind, ""));
    if (objects->runtime->stopping)
        return fail(error, ORLOP_CANCELLED, "the agent is stopping");
    return ORLOP_OK;
}

static orlop_status watch_cache(struct cache *cache, objects_watch_fn *changed, void *data,
                                struct watcher **watcher, struct error *error)
{
    const struct objects *objects = cache->objects;
    if (!cache->watching) {
        orlop_status status = objects->store->plugin->store.watch(
            objects->store->data, cache->kind->name, cache->namespace_name, on_store_change, cache);
        if (status != ORLOP_OK)
            return fail(error, status, "the store cannot watch the kind %s", cache->kind->name);
        cache->watching = true;
    }
    struct watcher *added = malloc(sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = (struct watcher){.changed = changed, .data = data, .cache = cache};
    TAILQ_INSERT_TAIL(&cache->watchers, added, link);
    timer_set(cache->watcher_timer, 0);
    if (watcher)
        *watcher = added;
    return ORLOP_OK;
}

orlop_status objects_watch(struct objects *objects, const char *kind, objects_watch_fn *changed,
                           void *data, struct watcher **watcher, struct error *error)
{
    struct cache *cache = NULL;
    orlop_status status = find_cache(objects, kind, &cache, error);
    return status == ORLOP_OK ? watch_cache(cache, changed, data, watcher, error) : status;
}

orlop_status objects_watch_some(struct objects *objects, const char *kind,
                                objects_filter_fn *passes, objects_watch_fn *changed, void *data,
                                struct watcher **watcher, struct error *error)
{
    struct cache *common = NULL;
    orlop_status status = find_cache(objects, kind, &common, error);
    if (status != ORLOP_OK)
        return status;
    char key[32];
    snprintf(key, sizeof(key), " %zu", map_count(&objects->caches));
    struct cache *own = add_cache(objects, common->kind, key);
    if (!own)
        return fail_memory(error);
    own->passes = passes;
    own->filter_data = data;
    return watch_cache(own, changed, data, watcher, error);
}

void objects_unwatch(struct watcher *watcher)
{
    watcher->changed = NULL;
    timer_set(watcher->cache->watcher_timer, 0);
}

bool objects_synced(const struct objects *objects, const char *kind)
{
    const struct cache *cache = map_get(&objects->caches, kind);
    return cache && cache->synced;
}

static const struct cached *find_entry(const struct cache *cache, const char *namespace_name,
                                       const char *name)
{
    if (!cache || !name)
        return NULL;
    struct object_key key =
        object_key(kind_is_namespaced(cache->kind) ? namespace_name : NULL, name);
    return map_get(&cache->entries, key.text);
}

const char *objects_text(const struct objects *objects, const char *kind,
                         const char *namespace_name, const char *name)
{
    const struct cached *entry = find_entry(map_get(&objects->caches, kind), namespace_name, name);
    return entry ? entry->text : NULL;
}

const char *watcher_text(const struct watcher *watcher, const char *kind,
                         const char *namespace_name, const char *name)
{
    const struct cached *entry = text_equal(watcher->cache->kind->name, kind)
                                     ? find_entry(watcher->cache, namespace_name, name)
                                     : NULL;
    return entry ? entry->text : NULL;
}

json_t *objects_get(const struct objects *objects, const char *kind, const char *namespace_name,
                    const char *name)
{
    struct cache *cache = map_get(&objects->caches, kind);
    const struct cached *entry = find_entry(cache, namespace_name, name);
    if (!entry)
        return NULL;
    if (!cache->parsed || cache->parsed_serial != entry->serial) {
        json_decref(cache->parsed);
        cache->parsed = parse_entry(cache, entry);
        cache->parsed_serial = entry->serial;
    }
    json_t *copy = json_deep_copy(cache->parsed);
    return copy ? copy : parse_entry(cache, entry);
}

bool objects_find(const struct objects *objects, const char *kind, objects_filter_fn *visit,
                  void *data)
{
    const struct cache *cache = map_get(&objects->caches, kind);
    const struct cached *entry = NULL;
    map_foreach (&cache->entries, entry) {
        json_auto_t *object = parse_entry(cache, entry);
        if (object && visit(data, object))
            return true;
    }
    return false;
}

/* A reply must not bring back an object whose deletion the watch has delivered meanwhile, so it
 * adds none unless the watch has delivered no deletion at all. */
static void cache_reply(const struct pending *pending, json_t *object)
{
    struct cache *cache = pending->cache;
    struct object_key key = object_key(object_namespace(object), object_name(object));
    const struct cached *old = map_get(&cache->entries, key.text);
    if (cache->synced && version_of(object) &&
        (old ? !old->unlisted : cache->deletions == pending->deletions))
        put(cache, object);
}

static void on_store_reply(void *data, int code, json_t *body)
{
    struct pending *pending = data;
    struct reply reply = {status_from_http(code, json_text_at(body, "reason")), code, "", body};
    if (reply.status == ORLOP_OK && pending->title)
        dropped_note(&pending->cache->objects->dropped,
                     &(struct dropped_write){pending->title, pending->body, clock_monotonic()},
                     body);
    if (reply.status != ORLOP_OK)
        reply.message = text_or(json_text_at(body, "message"), "the store refused the request");
    else if (pending->caches_reply)
        cache_reply(pending, body);
    if (pending->done)
        pending->done(pending->data, &reply);
    pending_free(pending);
}

static orlop_status guard(struct pending *pending, const struct store_request *request,
                          struct error *error)
{
    if ((request->verb != ORLOP_VERB_PATCH && request->verb != ORLOP_VERB_REPLACE) ||
        (request->flags & ORLOP_OBJECT_DRY_RUN))
        return ORLOP_OK;
    pending->title = title_of(pending->cache, request->namespace_name, request->name);
    pending->body = json_incref(request->body);
    if (!pending->title)
        return fail_memory(error);
    return dropped_check(&pending->cache->objects->dropped,
                         &(struct dropped_write){pending->title, pending->body, clock_monotonic()},
                         error);
}

orlop_status objects_request(struct objects *objects, const struct store_request *request,
                             objects_done_fn *done, void *data, struct error *error)
{
    struct cache *cache = NULL;
    orlop_status status = find_cache(objects, request->kind, &cache, error);
    if (status != ORLOP_OK)
        return status;
    uint32_t verb = request->verb;
    bool writes =
        verb == ORLOP_VERB_CREATE || verb == ORLOP_VERB_PATCH || verb == ORLOP_VERB_REPLACE;
    bool named = verb != ORLOP_VERB_LIST && verb != ORLOP_VERB_CREATE;
    if (writes && !json_is_object(request->body))
        return fail(error, ORLOP_INVALID, "a write needs a JSON object");
    if (named && text_empty(request->name))
        return fail(error, ORLOP_INVALID, "the request needs the object's name");

    struct store_request passed = *request;
    passed.kind = cache->kind->name;
    if (!kind_is_namespaced(cache->kind))
        passed.namespace_name = NULL;
    else if (verb != ORLOP_VERB_LIST)
        passed.namespace_name =
            text_or(text_or(request->namespace_name, object_namespace(request->body)), "default");

    struct pending *pending = malloc(sizeof(*pending));
    if (!pending)
        return fail_memory(error);
    bool caches = (writes || verb == ORLOP_VERB_GET) && !(request->flags & ORLOP_OBJECT_DRY_RUN);
    *pending = (struct pending){cache, caches, cache->deletions, done, data};
    status = guard(pending, &passed, error);
    if (status == ORLOP_OK) {
        status = objects->store->plugin->store.request(objects->store->data, &passed,
                                                       on_store_reply, pending);
        if (status == ORLOP_OK)
            return status;
        error_set(error, "the store cannot take the request");
    }
    pending_free(pending);
    return status;
}

static void refilter(struct cache *cache, const struct cached *entry)
{
    json_auto_t *object = parse_entry(cache, entry);
    if (!cache->passes(cache->filter_data, object))
        drop(cache, object_key(entry->namespace_name, entry->name).text, NULL);
}

void objects_refilter(struct objects *objects, const char *kind, const char *namespace_name,
                      const char *name)
{
    struct cache *cache = map_get(&objects->caches, kind);
    const struct cached *entry = find_entry(cache, namespace_name, name);
    if (entry)
        refilter(cache, entry);
}

void objects_refilter_all(struct objects *objects, const char *kind)
{
    struct cache *cache = map_get(&objects->caches, kind);
    const struct cached *entry = NULL;
    map_foreach (&cache->entries, entry)
        refilter(cache, entry);
}

static void end_relisting(struct cache *cache)
{
    if (--cache->relistings == 0)
        json_decref(TAKE(cache->brought));
}

/* What the watch has brought meanwhile went through the new filter, and may be newer. */
static void on_relisted(void *data, const struct reply *reply)
{
    AUTO_FREE struct pending *pending = data;
    struct cache *cache = pending->cache;
    json_t *items = json_at(reply->body, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        if (!json_object_get(cache->brought,
                             object_key(object_namespace(item), object_name(item)).text))
            put(cache, item);
    }
    end_relisting(cache);
    pending->done(pending->data, reply);
}

orlop_status objects_relist(struct objects *objects, const char *kind, objects_done_fn *done,
                            void *data, struct error *error)
{
    struct cache *cache = map_get(&objects->caches, kind);
    AUTO_FREE struct pending *pending = malloc(sizeof(*pending));
    if (!pending || (!cache->brought && !(cache->brought = json_object())))
        return fail_memory(error);
    *pending = (struct pending){cache, .done = done, .data = data};
    cache->relistings++;
    const struct store_request all = {.verb = ORLOP_VERB_LIST, .kind = kind};
    orlop_status status = objects_request(objects, &all, on_relisted, pending, error);
    if (status == ORLOP_OK)
        pending = NULL;
    else
        end_relisting(cache);
    return status;
}

void objects_doctor(const struct objects *objects, json_t *findings)
{
    dropped_doctor(&objects->dropped, clock_monotonic(), findings);
}
