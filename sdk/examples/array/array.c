/* Disks on a storage array that every node can reach: managed through its REST API, and read and
 * written over NBD. Nothing is remembered between calls. The array and the kernel know what exists,
 * so a call that is repeated after a timeout or a crash finds its own work, on any node. */
#include "array.h"

#include <curl/curl.h>
#include <stdlib.h>

static const struct orlop_setting settings[] = {
    {"url", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED, NULL, "where the array's API is"},
    {"token", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED | ORLOP_SETTING_SECRET, NULL,
     "the bearer token for it, in calls whose secrets have no `token`"},
    {"timeout", ORLOP_SETTING_DURATION, 0, "30s", "how long one request may take"},
    {"rack", ORLOP_SETTING_TEXT, 0, NULL, "this node's rack, if each rack has an array of its own"},
    {"cgroup", ORLOP_SETTING_PATH, 0, NULL,
     "in a container: a cgroup outside it, such as /, so that disks outlast it"},
    {0},
};

struct array {
    struct orlop_pair topology[2];
};

static orlop_status create(struct orlop_call *call, void **instance)
{
    struct array *array = calloc(1, sizeof(*array));
    if (!array)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    const char *rack = call->host->setting_text(call->context, "rack");
    if (rack)
        array->topology[0] = (struct orlop_pair){"array.example.com/rack", rack};
    *instance = array;
    return ORLOP_OK;
}

/* The array orders the writes of several nodes, and nothing below a node's device caches them. The
 * core allows these modes for raw devices only. */
static void reach(void *instance, struct orlop_reach *result)
{
    const struct array *array = instance;
    result->scope = array->topology->key ? ORLOP_SCOPE_TOPOLOGY : ORLOP_SCOPE_CLUSTER;
    result->topology = array->topology->key ? array->topology : NULL;
    result->modes = ORLOP_MODE_MANY_READERS | ORLOP_MODE_MANY_WRITERS;
}

static void doctor(void *instance, struct orlop_call *call)
{
    if (rest_call(call, (struct request){"GET", .kind = "pool"}, NULL) == ORLOP_OK)
        call->host->finding(call, ORLOP_FINDING_OK, "the array answers", NULL);
    else
        call->host->finding(call, ORLOP_FINDING_ERROR, call->host->error(call),
                            "check the settings url and token");
    if (!call->host->find_program(call, "nbdfuse"))
        call->host->finding(call, ORLOP_FINDING_ERROR, "nbdfuse is missing, so no disk can attach",
                            "install libnbd's programs");
}

/* It does not call the array: one that is away at boot must not turn the plugin off. */
static orlop_status start(void *instance, struct orlop_call *call)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_FINAL, "libcurl: %s", curl_easy_strerror(code));
}

static void stop(void *instance)
{
    curl_global_cleanup();
}

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DEVICE,
    .flags = ORLOP_POOL_REMEMBERS_USE | ORLOP_POOL_SECRETS,
    .reach = reach,

    .create = array_create,
    .restore = array_restore,
    .destroy = array_destroy,
    .expand = array_expand,
    .modify = array_modify,
    .relabel = array_relabel,
    .adopt = array_adopt,
    .list = array_list,
    .capacity = array_capacity,

    .publish = array_publish,
    .unpublish = array_unpublish,
    .fence = array_fence,

    .attach = array_attach,
    .detach = array_detach,
    .grow = array_grow,
    .health = array_health,

    .snapshot_cut = array_snapshot_cut,
    .snapshot_finish = array_snapshot_finish,
    .snapshot_find = array_snapshot_find,
    .snapshot_list = array_snapshot_list,
    .snapshot_destroy = array_snapshot_destroy,
    .revert = array_revert,
};

ORLOP_PLUGIN(.name = "array", .summary = "disks on an example array", .version = "2.0",
             .oldest_level = 2, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = create, .start = start, .stop = stop, .destroy = free, .doctor = doctor,
             .volume = &volume_ops);
