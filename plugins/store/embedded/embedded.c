/* The store's side on the loop thread: it queues requests, hands them to a worker in batches, and
 * delivers the answers and the changes once they are durable. */
#include "batch.h"
#include "support/base/text.h"
#include "support/schema/names.h"
#include "support/schema/schema.h"
#include "support/time/clock.h"
#include "verbs.h"

#define RETRY_DELAY (2 * ORLOP_SECOND)

struct watcher {
    const struct orlop_kind *kind;
    store_watch_fn *changed;
    void *data;
    /* STORE_LISTING was delivered. */
    bool begun;
    /* Its listing failed, and starts over at the next tidying. */
    bool stalled;
    SLIST_ENTRY(watcher) link;
};

struct store {
    const struct orlop_context *context;
    const struct orlop_client *client;
    struct database database;
    struct request_list queue;
    struct batch batch;
    /* A worker has the batch. */
    bool busy;
    bool closed;
    bool resumed;
    struct orlop_timer *start_timer;
    struct orlop_timer *tidy_timer;
    /* When that fires, on the monotonic clock; 0 if it is not set. */
    int64_t tidy_time;
    SLIST_HEAD(, watcher) watchers;
    /* Why the last write failed, until one succeeds. */
    struct database_failure trouble;
    /* Made beforehand, for when nothing else can be. */
    json_t *no_memory;
};

static void request_free(struct request *request)
{
    free(request->namespace_name);
    free(request->name);
    free(request->body);
    free(request->field_selector);
    free(request->label_selector);
    json_decref(request->after);
    json_decref(request->reply);
    json_decref(request->changes);
    free(request);
}

static void enqueue(struct store *store, struct request *request)
{
    /* By a timer, so that all the requests of this turn of the loop share one commit. */
    if (STAILQ_EMPTY(&store->queue) && !store->busy)
        store->client->api->timer_set(store->start_timer, 0);
    STAILQ_INSERT_TAIL(&store->queue, request, next);
}

static bool enqueue_own(struct store *store, uint32_t verb, struct watcher *watcher, json_t *after)
{
    struct request *request = store->closed ? NULL : calloc(1, sizeof(*request));
    if (!request)
        return false;
    *request = (struct request){.verb = verb,
                                .kind = watcher ? watcher->kind : NULL,
                                .watcher = watcher,
                                .after = json_incref(after)};
    enqueue(store, request);
    return true;
}

static void tidy_within(struct store *store, int64_t delay)
{
    int64_t time = clock_monotonic() + delay;
    if (store->closed || (store->tidy_time && store->tidy_time <= time))
        return;
    store->tidy_time = time;
    store->client->api->timer_set(store->tidy_timer, delay);
}

static void tidy(void *data)
{
    struct store *store = data;
    store->tidy_time = 0;
    bool queued = enqueue_own(store, store->resumed ? VERB_TIDY : VERB_RESUME, NULL, NULL);
    struct watcher *watcher = NULL;
    SLIST_FOREACH (watcher, &store->watchers, link) {
        if (watcher->stalled)
            watcher->stalled = !enqueue_own(store, VERB_PAGE, watcher, NULL);
        queued &= !watcher->stalled;
    }
    if (!queued)
        tidy_within(store, RETRY_DELAY);
}

static void tell(struct store *store, struct watcher *watcher, enum store_change change,
                 json_t *object)
{
    if (watcher->begun && !store->closed)
        watcher->changed(watcher->data, change, object);
}

/* Pages and changes are delivered in the order of the database, so writes may come between. */
static void deliver_page(struct store *store, struct request *request)
{
    struct watcher *watcher = request->watcher;
    if (request->code != 200) {
        watcher->stalled = true;
    } else {
        watcher->begun = true;
        if (!request->after)
            tell(store, watcher, STORE_LISTING, NULL);
        size_t count = json_array_size(request->reply);
        for (size_t i = 0; i < count; i++)
            tell(store, watcher, STORE_PUT, json_array_get(request->reply, i));
        if (count < BATCH_SIZE)
            tell(store, watcher, STORE_SYNCED, NULL);
        else
            watcher->stalled =
                !enqueue_own(store, VERB_PAGE, watcher, json_array_get(request->reply, count - 1));
    }
    if (watcher->stalled)
        tidy_within(store, RETRY_DELAY);
}

static void deliver(struct store *store, struct request *request)
{
    for (size_t i = 0; i < json_array_size(request->changes); i++) {
        json_t *change = json_array_get(request->changes, i);
        json_t *last = json_object_get(change, "last");
        json_t *object = last ? last : json_object_get(change, "new");
        struct watcher *watcher = NULL;
        SLIST_FOREACH (watcher, &store->watchers, link) {
            if (text_equal(watcher->kind->name, json_text_of(object, "kind")))
                tell(store, watcher, last ? STORE_DELETED : STORE_PUT, object);
        }
    }
    if (request->verb == VERB_PAGE)
        deliver_page(store, request);
    else if (request->done && request->reply)
        request->done(request->data, request->code, request->reply);
    else if (request->done)
        request->done(request->data, 504, store->no_memory);
    else if (request->verb >= VERB_TIDY && request->code != 200)
        tidy_within(store, 30 * RETRY_DELAY);
    else if (request->verb == VERB_RESUME)
        store->resumed = true;
}

/* A request that has no answer yet gets a 503 with the message `excuse`. */
static void deliver_all(struct store *store, struct request_list *requests, const char *excuse)
{
    for (struct request *request; (request = STAILQ_FIRST(requests));) {
        STAILQ_REMOVE_HEAD(requests, next);
        if (!request->code) {
            request->code = 503;
            request->reply = object_failure(503, "ServiceUnavailable", excuse);
        }
        deliver(store, request);
        request_free(request);
    }
}

static void note_trouble(struct store *store)
{
    const struct batch *batch = &store->batch;
    if (batch->failure.code && batch->failure.code != store->trouble.code)
        orlop_log(store->context, ORLOP_LOG_ERROR, "%s", batch->failure.message);
    if (batch->wrote && store->trouble.code)
        orlop_log(store->context, ORLOP_LOG_INFO, "the database takes writes again");
    if (batch->failure.code || batch->wrote)
        store->trouble = batch->failure;
}

static orlop_status work(void *data, UNUSED struct orlop_call *call)
{
    batch_run(data, clock_wall());
    return ORLOP_OK;
}

static void finish_batch(struct store *store, const char *excuse)
{
    note_trouble(store);
    deliver_all(store, &store->batch.requests, excuse);
    store->busy = false;
    if (store->closed) {
        database_close(&store->database);
        return;
    }
    if (store->batch.next_expiry >= 0 && !store->batch.failure.code)
        tidy_within(store, MAX(store->batch.next_expiry, ORLOP_SECOND));
    if (!STAILQ_EMPTY(&store->queue))
        store->client->api->timer_set(store->start_timer, 0);
}

static void worked(void *data, const struct orlop_reply *reply)
{
    finish_batch(CONTAINER_OF(data, struct store, batch), reply->message);
}

static void start_batch(void *data)
{
    struct store *store = data;
    struct batch *batch = &store->batch;
    batch->next_expiry = -1;
    batch->wrote = false;
    batch->failure.code = 0;
    for (int i = 0; i < BATCH_SIZE && !STAILQ_EMPTY(&store->queue); i++) {
        struct request *request = STAILQ_FIRST(&store->queue);
        STAILQ_REMOVE_HEAD(&store->queue, next);
        STAILQ_INSERT_TAIL(&batch->requests, request, next);
    }
    store->busy = true;
    const struct orlop_api *api = store->client->api;
    if (api->task(store->client, work, worked, batch) != ORLOP_OK)
        finish_batch(store, api->error(store->client));
}

static orlop_status embedded_request(void *instance, const struct store_request *asked,
                                     store_done_fn *done, void *data)
{
    struct store *store = instance;
    if (store->closed)
        return ORLOP_CANCELLED;
    struct request *request = calloc(1, sizeof(*request));
    if (!request)
        return ORLOP_TRANSIENT;
    *request = (struct request){.verb = asked->verb,
                                .flags = asked->flags,
                                .kind = database_kind(&store->database, asked->kind),
                                .body = json_print(asked->body),
                                .done = done,
                                .data = data};
    if ((asked->body && !request->body) ||
        !text_replace(&request->namespace_name, text_or(asked->namespace_name, NULL)) ||
        !text_replace(&request->name, text_or(asked->name, NULL)) ||
        !text_replace(&request->field_selector, asked->field_selector) ||
        !text_replace(&request->label_selector, asked->label_selector)) {
        request_free(request);
        return ORLOP_TRANSIENT;
    }
    enqueue(store, request);
    return ORLOP_OK;
}

static orlop_status embedded_watch(void *instance, const char *kind,
                                   UNUSED const char *namespace_name, store_watch_fn *changed,
                                   void *data)
{
    struct store *store = instance;
    const struct orlop_kind *watched = kind_named(store->database.kinds, kind);
    if (!watched)
        return ORLOP_INVALID;
    AUTO_FREE struct watcher *watcher = malloc(sizeof(*watcher));
    if (!watcher)
        return ORLOP_TRANSIENT;
    *watcher = (struct watcher){.kind = watched, .changed = changed, .data = data};
    if (!enqueue_own(store, VERB_PAGE, watcher, NULL))
        return ORLOP_TRANSIENT;
    SLIST_INSERT_HEAD(&store->watchers, watcher, link);
    watcher = NULL;
    return ORLOP_OK;
}

static void examine(void *data, struct orlop_call *call)
{
    const struct store *store = data;
    if (store->trouble.code)
        call->host->finding(call, ORLOP_FINDING_ERROR, "the last write to the database failed",
                            store->trouble.message);
    else
        call->host->finding(call, ORLOP_FINDING_OK, "the database is in order", NULL);
}

static const char *setting(const struct orlop_context *context, const char *name)
{
    return text_or(context->host->setting_text(context, name), NULL);
}

static bool set_parameter(json_t *class, const char *path, const char *value)
{
    return !value || json_put_at(class, path, json_string(value));
}

static json_t *first_class(const struct orlop_context *context)
{
    json_t *metadata =
        json_pack("{s:s, s:o, s:o, s:{s:s}}", "name", setting(context, "default_class"), "uid",
                  uid_new(), "creationTimestamp", json_string(timestamp_format(clock_wall()).text),
                  "annotations", ANNOTATION_DEFAULT_CLASS, "true");
    json_auto_t *class = json_pack(
        "{s:s, s:s, s:o, s:s, s:{}, s:s, s:b, s:s}", "apiVersion", API_STORAGE, "kind", KIND_CLASS,
        "metadata", metadata, "provisioner", context->driver_name, "parameters", "reclaimPolicy",
        "Delete", "allowVolumeExpansion", true, "volumeBindingMode", "Immediate");
    /* Not with "s*", which would leave out a parameter that there was no memory for. */
    bool whole =
        set_parameter(class, "parameters.type", setting(context, "default_class_type")) &&
        set_parameter(class, "parameters.fsType", setting(context, "default_class_fs_type"));
    return whole ? TAKE(class) : NULL;
}

static void embedded_close(void *instance)
{
    struct store *store = instance;
    store->closed = true;
    store->client->api->timer_free(TAKE(store->start_timer));
    store->client->api->timer_free(TAKE(store->tidy_timer));
    deliver_all(store, &store->queue, "the agent is stopping");
    if (!store->busy)
        database_close(&store->database);
}

static orlop_status embedded_open(void *instance, struct orlop_call *call,
                                  const struct orlop_client *client,
                                  const struct orlop_kind *const *kinds)
{
    struct store *store = instance;
    store->database.kinds = kinds;
    for (; *kinds; kinds++) {
        if ((*kinds)->rules && !text_equal((*kinds)->rules->release, ORLOP_VERSION))
            return orlop_fail(
                call, ORLOP_INVALID,
                "the kind %s is from a plugin of orlop %s: install that of " ORLOP_VERSION,
                (*kinds)->name, (*kinds)->rules->release);
    }
    bool wants_class = setting(store->context, "default_class");
    json_auto_t *class = wants_class ? first_class(store->context) : NULL;
    if (wants_class && !class)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    orlop_status status = database_open(&store->database, call, store->context->state_dir, class);
    if (status != ORLOP_OK)
        return status;

    store->client = client;
    store->start_timer = client->api->timer_new(client, start_batch, store);
    store->tidy_timer = client->api->timer_new(client, tidy, store);
    if (!store->start_timer || !store->tidy_timer ||
        client->api->add_doctor(client, examine, store) != ORLOP_OK) {
        embedded_close(store);
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    }
    tidy_within(store, 0);
    return ORLOP_OK;
}

static orlop_status embedded_create(struct orlop_call *call, void **instance)
{
    const struct orlop_context *context = call->context;
    const char *class = setting(context, "default_class");
    if (class && !is_subdomain(class))
        return orlop_fail(call, ORLOP_INVALID, "default_class \"%s\" is no name: " SUBDOMAIN_RULE,
                          class);
    int64_t lifetime = call->host->setting_number(context, "event_ttl");
    int64_t most = call->host->setting_number(context, "max_events");
    if (lifetime <= 0 || most <= 0)
        return orlop_fail(call, ORLOP_INVALID, "event_ttl and max_events must be more than 0");

    struct store *store = calloc(1, sizeof(*store));
    json_auto_t *no_memory = object_failure(504, "Timeout", "the agent ran out of memory");
    if (!store || !no_memory) {
        free(store);
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    }
    store->context = context;
    store->no_memory = json_incref(no_memory);
    store->batch = (struct batch){.database = &store->database,
                                  .node_name = context->node_name,
                                  .event_lifetime = lifetime,
                                  .most_events = most};
    STAILQ_INIT(&store->queue);
    STAILQ_INIT(&store->batch.requests);
    *instance = store;
    return ORLOP_OK;
}

static void embedded_destroy(void *instance)
{
    struct store *store = instance;
    /* A worker that hangs on the disk still uses the store, so leak it. */
    if (store->busy)
        return;
    for (struct watcher *watcher; (watcher = SLIST_FIRST(&store->watchers));) {
        SLIST_REMOVE_HEAD(&store->watchers, link);
        free(watcher);
    }
    json_decref(store->no_memory);
    free(store);
}

static const struct orlop_setting SETTINGS[] = {
    {"default_class", ORLOP_SETTING_TEXT, 0, "standard",
     "The default StorageClass that a new database starts with; empty for none."},
    {"default_class_type", ORLOP_SETTING_TEXT, 0, "loop", "Its parameter type."},
    {"default_class_fs_type", ORLOP_SETTING_TEXT, 0, "xfs",
     "Its parameter fsType; empty for none."},
    {"event_ttl", ORLOP_SETTING_DURATION, 0, "24h",
     "How long an Event is kept after it was last written."},
    {"max_events", ORLOP_SETTING_INTEGER, 0, "2000",
     "The most Events that are kept; the oldest go first."},
    {0},
};

static const struct orlop_store_ops STORE_OPS = {
    .size = sizeof(STORE_OPS),
    .release = ORLOP_VERSION,
    .open = embedded_open,
    .close = embedded_close,
    .watch = embedded_watch,
    .request = embedded_request,
};

ORLOP_PLUGIN(.name = "embedded", .summary = "objects in SQLite, for one host",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = SETTINGS,
             .create = embedded_create, .destroy = embedded_destroy, .store = &STORE_OPS);
