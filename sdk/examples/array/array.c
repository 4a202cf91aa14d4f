/* Shares on a storage array, through its REST API. Nothing is remembered between calls: the array
 * knows what exists, so a call that is repeated after a timeout or a crash finds its own work. */
#include "rest.h"

#include <curl/curl.h>
#include <orlop/volume.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

static const struct orlop_setting settings[] = {
    {"url", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED, NULL, "where the array's API is"},
    {"token", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED | ORLOP_SETTING_SECRET, NULL,
     "the bearer token for it"},
    {"timeout", ORLOP_SETTING_DURATION, 0, "30s", "how long one request may take"},
    {0},
};

/* The handle of a static volume is written by a user, and goes into a URL. */
static orlop_status check_name(struct orlop_call *call, const char *name)
{
    if (!*name || *name == '.' || name[strspn(name, NAME_LETTERS)])
        return orlop_fail(call, ORLOP_INVALID, "\"%s\" is not a name on the array", name);
    return ORLOP_OK;
}

static orlop_status check_size(struct orlop_call *call, uint64_t bytes)
{
    return bytes <= INT64_MAX ? ORLOP_OK : orlop_fail(call, ORLOP_INFEASIBLE, "that is too large");
}

/* Copies the text into the call's memory, which outlasts the reply. `path` may be NULL. */
static orlop_status read_share(struct orlop_call *call, json_t *share,
                               struct orlop_volume_result *result, const char **path)
{
    const char *name = NULL;
    const char *label = NULL;
    const char *folder = NULL;
    json_int_t bytes = 0;
    if (json_unpack(share, "{s:s, s:I, s:s, s:s}", "name", &name, "bytes", &bytes, "label", &label,
                    "path", &folder) != 0 ||
        bytes < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "the array describes a share in an unknown way");
    result->handle = orlop_format(call, "%s", name);
    result->label = orlop_format(call, "%s", label);
    result->bytes = (uint64_t)bytes;
    if (path)
        *path = orlop_format(call, "%s", folder);
    return result->handle && result->label && (!path || *path) ? ORLOP_OK : ORLOP_UNCERTAIN;
}

static orlop_status get_share(struct orlop_call *call, const char *name,
                              struct orlop_volume_result *result, const char **path)
{
    json_auto_t *share = NULL;
    orlop_status status = check_name(call, name);
    if (status == ORLOP_OK)
        status = rest_call(call, "GET", "shares", name, NULL, &share);
    return status == ORLOP_OK ? read_share(call, share, result, path) : status;
}

/* Steals `body`. */
static orlop_status change_share(struct orlop_call *call, const char *method, const char *name,
                                 json_t *body, struct orlop_volume_result *result)
{
    json_auto_t *share = NULL;
    orlop_status status = body ? rest_call(call, method, "shares", name, body, &share)
                               : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    return status == ORLOP_OK ? read_share(call, share, result, NULL) : status;
}

/* The share takes the request's name, so asking twice cannot make two. */
static orlop_status restore(void *instance, struct orlop_call *call,
                            const struct orlop_volume_create *request, const char *snapshot,
                            struct orlop_volume_result *result)
{
    orlop_status status = check_size(call, request->bytes);
    if (status != ORLOP_OK)
        return status;
    return change_share(call, "PUT", request->name,
                        json_pack("{s:I, s:s, s:s*}", "bytes", (json_int_t)request->bytes, "label",
                                  request->label ? request->label : "", "snapshot", snapshot),
                        result);
}

static orlop_status create(void *instance, struct orlop_call *call,
                           const struct orlop_volume_create *request,
                           struct orlop_volume_result *result)
{
    return restore(instance, call, request, NULL, result);
}

static orlop_status remove_one(struct orlop_call *call, const char *kind, const char *name)
{
    json_auto_t *reply = NULL;
    orlop_status status = check_name(call, name);
    if (status == ORLOP_OK)
        status = rest_call(call, "DELETE", kind, name, NULL, &reply);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

static orlop_status destroy(void *instance, struct orlop_call *call,
                            const struct orlop_volume *volume)
{
    return remove_one(call, "shares", volume->handle);
}

static orlop_status attach(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_volume_attached *result)
{
    struct orlop_volume_result share = {.size = sizeof(share)};
    return get_share(call, volume->handle, &share, &result->source);
}

/* This array would shrink a share, and the recorded size may be behind. So ask it first. */
static orlop_status expand(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume,
                           const struct orlop_volume_size *wanted, struct orlop_volume_size *result)
{
    struct orlop_volume_result share = {.size = sizeof(share)};
    orlop_status status = check_size(call, wanted->bytes);
    if (status == ORLOP_OK)
        status = get_share(call, volume->handle, &share, NULL);
    if (status == ORLOP_OK && share.bytes < wanted->bytes)
        status = change_share(call, "PATCH", volume->handle,
                              json_pack("{s:I}", "bytes", (json_int_t)wanted->bytes), &share);
    result->bytes = share.bytes;
    return status;
}

static orlop_status list(void *instance, struct orlop_call *call, struct orlop_volume_list *found)
{
    json_auto_t *shares = NULL;
    orlop_status status = rest_call(call, "GET", "shares", NULL, NULL, &shares);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(shares); i++) {
        struct orlop_volume_result entry = {.size = sizeof(entry)};
        status = read_share(call, json_array_get(shares, i), &entry, NULL);
        if (status == ORLOP_OK)
            status = found->add(found, &entry);
    }
    return status;
}

static orlop_status adopt(void *instance, struct orlop_call *call,
                          const struct orlop_volume_adopt *request,
                          struct orlop_volume_result *result)
{
    return get_share(call, request->handle, result, NULL);
}

/* Steals `body`. */
static orlop_status change_snapshot(struct orlop_call *call, const char *method, const char *name,
                                    json_t *body)
{
    json_auto_t *reply = NULL;
    return body ? rest_call(call, method, "snapshots", name, body, &reply)
                : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static orlop_status snapshot_cut(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, struct orlop_cut *cut,
                                 struct orlop_snapshot *result)
{
    /* This array copies a share file by file. One that cuts in one step sets no flag. */
    if (!(cut->flags & ORLOP_CUT_STILL))
        result->flags = ORLOP_SNAPSHOT_BY_FILE;
    orlop_status status = cut->pause(cut, 0);
    return status == ORLOP_OK ? change_snapshot(call, "PUT", cut->name,
                                                json_pack("{s:s}", "share", volume->handle))
                              : status;
}

static orlop_status snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                    const char *label)
{
    return change_snapshot(call, "PATCH", name, json_pack("{s:s}", "label", label));
}

static orlop_status read_snapshot(struct orlop_call *call, json_t *snapshot,
                                  struct orlop_snapshot *result)
{
    const char *name = NULL;
    const char *label = NULL;
    json_int_t bytes = 0;
    if (json_unpack(snapshot, "{s:s, s:I, s?s}", "name", &name, "bytes", &bytes, "label", &label))
        return orlop_fail(call, ORLOP_FINAL, "the array describes a snapshot in an unknown way");
    result->name = orlop_format(call, "%s", name);
    result->label = label ? orlop_format(call, "%s", label) : NULL;
    result->bytes = (uint64_t)bytes;
    return result->name && (!label || result->label) ? ORLOP_OK : ORLOP_TRANSIENT;
}

static orlop_status snapshot_find(void *instance, struct orlop_call *call, const char *name,
                                  int32_t measure, struct orlop_snapshot *result)
{
    json_auto_t *snapshot = NULL;
    orlop_status status = rest_call(call, "GET", "snapshots", name, NULL, &snapshot);
    return status == ORLOP_OK ? read_snapshot(call, snapshot, result) : status;
}

static orlop_status snapshot_list(void *instance, struct orlop_call *call,
                                  struct orlop_snapshot_list *found)
{
    json_auto_t *snapshots = NULL;
    orlop_status status = rest_call(call, "GET", "snapshots", NULL, NULL, &snapshots);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(snapshots); i++) {
        struct orlop_snapshot entry = {.size = sizeof(entry)};
        status = read_snapshot(call, json_array_get(snapshots, i), &entry);
        if (status == ORLOP_OK)
            status = found->add(found, &entry);
    }
    return status;
}

static orlop_status snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    return remove_one(call, "snapshots", name);
}

static orlop_status revert(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const char *snapshot)
{
    struct orlop_volume_result share = {.size = sizeof(share)};
    return change_share(call, "PATCH", volume->handle, json_pack("{s:s}", "snapshot", snapshot),
                        &share);
}

static void doctor(void *instance, struct orlop_call *call)
{
    json_auto_t *shares = NULL;
    if (rest_call(call, "GET", "shares", NULL, NULL, &shares) == ORLOP_OK)
        call->host->finding(call, ORLOP_FINDING_OK, "the array answers", NULL);
    else
        call->host->finding(call, ORLOP_FINDING_ERROR, call->host->error(call),
                            "check the settings url and token");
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
    .form = ORLOP_FORM_DIRECTORY,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .expand = expand,
    .list = list,
    .adopt = adopt,
    .snapshot_cut = snapshot_cut,
    .snapshot_finish = snapshot_finish,
    .snapshot_find = snapshot_find,
    .snapshot_list = snapshot_list,
    .snapshot_destroy = snapshot_destroy,
    .restore = restore,
    .revert = revert,
};

ORLOP_PLUGIN(.name = "array", .summary = "shares on an example array", .version = "1.0",
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .start = start,
             .stop = stop, .doctor = doctor, .volume = &volume_ops);
