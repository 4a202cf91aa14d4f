/* A store that is a real Kubernetes API server. */
#include "requests.h"
#include "support/base/map.h"
#include "watch.h"

struct store {
    struct transport transport;
    struct requests requests;
    /* Struct watch: the first of a kind by its name, and later ones by a number. */
    struct map watches;
    int64_t watch_period;
    int64_t connections;
};

static void examine(void *data, struct orlop_call *call)
{
    const struct store *store = data;
    const char *what =
        orlop_format(call, "the API server at %s", store->transport.credentials.server);
    if (!what)
        return;
    if (store->transport.trouble) {
        call->host->finding(call, ORLOP_FINDING_ERROR,
                            "Kubernetes is out of reach: volumes stay mounted, but claims wait",
                            store->transport.trouble);
        return;
    }
    bool well = true;
    struct watch *watch = NULL;
    map_foreach (&store->watches, watch) {
        if (!watch->trouble || watch_is_live(watch))
            continue;
        well = false;
        call->host->finding(
            call, ORLOP_FINDING_ERROR,
            text_or(orlop_format(call, "%s does not show %s", what, watch->kind->plural), what),
            watch->trouble);
    }
    if (well)
        call->host->finding(call, ORLOP_FINDING_OK,
                            text_or(orlop_format(call, "%s answers", what), what), NULL);
}

static void report(const struct store *store, struct orlop_metrics *metrics, const char *name,
                   const char *help, const struct watch *watch, uint64_t value)
{
    const struct orlop_pair labels[] = {{"kind", watch ? watch->kind->name : NULL}, {0}};
    struct orlop_metric metric = {.size = sizeof(metric),
                                  .type = text_ends(name, "_total") ? ORLOP_METRIC_COUNTER
                                                                    : ORLOP_METRIC_GAUGE,
                                  .name = name,
                                  .help = help,
                                  .labels = watch ? labels : NULL,
                                  .value = (double)value};
    store->transport.client->api->metric(metrics, &metric);
}

static void collect(void *data, struct orlop_metrics *metrics)
{
    const struct store *store = data;
    report(store, metrics, "orlop_kubernetes_requests_total",
           "Requests to the API server that have ended, watches aside.", NULL,
           store->requests.answered);
    report(store, metrics, "orlop_kubernetes_throttled_total",
           "Times that the API server asked for a request to be repeated later.", NULL,
           store->requests.throttled);
    struct watch *watch = NULL;
    map_foreach (&store->watches, watch) {
        if (watch != map_get(&store->watches, watch->kind->name) || watch->absent)
            continue;
        report(store, metrics, "orlop_kubernetes_watch_up",
               "Whether changes of a kind are coming in.", watch, watch_is_live(watch));
        report(store, metrics, "orlop_kubernetes_lists_total",
               "Times that a watched kind was listed in full.", watch, watch->listings);
    }
}

static void release_watch(void *watch)
{
    watch_free(watch);
}

static void kubernetes_close(void *instance)
{
    struct store *store = instance;
    requests_close(&store->requests);
    map_clear(&store->watches, release_watch);
    transport_close(&store->transport);
}

static orlop_status kubernetes_open(void *instance, struct orlop_call *call,
                                    const struct orlop_client *client,
                                    const struct orlop_kind *const *kinds)
{
    struct store *store = instance;
    store->requests.kinds = kinds;
    store->transport.client = client;
    orlop_status status = transport_open(&store->transport, call);
    if (status == ORLOP_OK &&
        (!requests_open(&store->requests, &store->transport, store->connections) ||
         client->api->add_doctor(client, examine, store) != ORLOP_OK ||
         client->api->add_metrics(client, collect, store) != ORLOP_OK))
        status = orlop_fail(call, ORLOP_FINAL, "out of memory");
    if (status != ORLOP_OK)
        kubernetes_close(store);
    return status;
}

static orlop_status kubernetes_watch(void *instance, const char *kind, const char *namespace_name,
                                     store_watch_fn *changed, void *data)
{
    struct store *store = instance;
    const struct orlop_kind *watched = kind_named(store->requests.kinds, kind);
    char number[24];
    snprintf(number, sizeof(number), "%zu", map_count(&store->watches));
    if (!watched || !store->transport.multi)
        return ORLOP_INVALID;
    struct watch *watch = watch_new(&(struct watch){&store->transport, watched, namespace_name,
                                                    changed, data, store->watch_period});
    if (watch && map_put(&store->watches, map_get(&store->watches, kind) ? number : kind, watch))
        return ORLOP_OK;
    if (watch)
        watch_free(watch);
    return ORLOP_TRANSIENT;
}

static orlop_status kubernetes_request(void *instance, const struct store_request *request,
                                       store_done_fn *done, void *data)
{
    struct store *store = instance;
    return requests_add(&store->requests, request, done, data);
}

static const char *setting(struct orlop_call *call, const char *name)
{
    return text_or(call->host->setting_text(call->context, name), NULL);
}

static const char *variable(const char *name)
{
    return text_or(secure_getenv(name), NULL);
}

static orlop_status kubernetes_create(struct orlop_call *call, void **instance)
{
    int64_t timeout = call->host->setting_number(call->context, "request_timeout");
    int64_t period = call->host->setting_number(call->context, "watch_timeout");
    int64_t page_size = call->host->setting_number(call->context, "page_size");
    int64_t connections = call->host->setting_number(call->context, "connections");
    if (timeout < ORLOP_MILLISECOND || period <= 0 || page_size <= 0 || connections <= 0)
        return orlop_fail(call, ORLOP_INVALID,
                          "request_timeout, watch_timeout, page_size and connections must be more "
                          "than 0");
    struct store *store = calloc(1, sizeof(*store));
    if (!store || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(store);
        return orlop_fail(call, ORLOP_FINAL, "cannot set up libcurl");
    }
    store->transport.source = (struct credential_source){
        .kubeconfig = text_or(setting(call, "kubeconfig"), variable("KUBECONFIG")),
        .context = setting(call, "context"),
        .server = setting(call, "server"),
        .service_account_dir = setting(call, "service_account_dir"),
        .service_host = variable("KUBERNETES_SERVICE_HOST"),
        .service_port = variable("KUBERNETES_SERVICE_PORT")};
    store->transport.timeout = timeout;
    store->transport.page_size = page_size;
    store->connections = connections;
    store->watch_period = period;
    *instance = store;
    return ORLOP_OK;
}

static void kubernetes_destroy(void *instance)
{
    struct store *store = instance;
    /* A worker that hangs reading credentials still uses the store, so leak it. */
    if (store->transport.reloading)
        return;
    transport_close(&store->transport);
    free(store);
    curl_global_cleanup();
}

static const struct orlop_setting SETTINGS[] = {
    {"kubeconfig", ORLOP_SETTING_TEXT, 0, NULL,
     "Files joined by ':'. Otherwise KUBECONFIG is used, or else the pod's service account."},
    {"context", ORLOP_SETTING_TEXT, 0, NULL, "The kubeconfig's context, if not the current one."},
    {"server", ORLOP_SETTING_TEXT, 0, NULL, "The API server's URL, in place of the one found."},
    {"service_account_dir", ORLOP_SETTING_PATH, 0, "/var/run/secrets/kubernetes.io/serviceaccount",
     "Where a pod has its token and ca.crt."},
    {"request_timeout", ORLOP_SETTING_DURATION, 0, "30s", "How long to wait for an answer."},
    {"watch_timeout", ORLOP_SETTING_DURATION, 0, "2m", "A watch is renewed within this time."},
    {"page_size", ORLOP_SETTING_INTEGER, 0, "250", "How many objects are listed at a time."},
    {"connections", ORLOP_SETTING_INTEGER, 0, "4",
     "How many requests run at once, Events and watches aside."},
    {0},
};

static const struct orlop_store_ops STORE_OPS = {
    .size = sizeof(STORE_OPS),
    .properties = ORLOP_STORE_SHARED,
    .release = ORLOP_VERSION,
    .open = kubernetes_open,
    .close = kubernetes_close,
    .watch = kubernetes_watch,
    .request = kubernetes_request,
};

ORLOP_PLUGIN(.name = "kubernetes", .summary = "objects in a Kubernetes cluster",
             .version = ORLOP_VERSION, .settings = SETTINGS, .create = kubernetes_create,
             .destroy = kubernetes_destroy, .store = &STORE_OPS);
