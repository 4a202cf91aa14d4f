/* The cri source: pods, containers and images, as the container runtime tells of them. */
#include "inventory.h"
#include "support/base/text.h"
#include "usage.h"

#include <curl/curl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#define SCHEME "unix://"
/* Short enough to name the call that hangs before `orlop doctor` stops waiting. */
#define DOCTOR_TIMEOUT (5 * ORLOP_SECOND)

static const struct orlop_setting settings[] = {
    {"endpoint", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED, NULL,
     "the runtime's socket, such as unix:///run/containerd/containerd.sock"},
    {"mode", ORLOP_SETTING_TEXT, 0, "partial",
     "where pods' CPU, memory and network come from: partial (cgroups) or strict (the runtime)"},
    {"timeout", ORLOP_SETTING_DURATION, 0, "10s", "how long the runtime may take over one call"},
    {0},
};

static orlop_status cri_create(struct orlop_call *call, void **instance)
{
    const struct orlop_host *host = call->host;
    const char *endpoint = host->setting_text(call->context, "endpoint");
    const char *socket = text_starts(endpoint, SCHEME) ? endpoint + strlen(SCHEME) : endpoint;
    if (!text_starts(socket, "/") || strlen(socket) >= sizeof((struct sockaddr_un){0}.sun_path))
        return orlop_fail(call, ORLOP_INVALID,
                          "endpoint \"%s\" is not the path of a socket; write it as "
                          "unix:///run/containerd/containerd.sock",
                          endpoint);
    const char *mode = host->setting_text(call->context, "mode");
    if (!text_equal(mode, "partial") && !text_equal(mode, "strict"))
        return orlop_fail(call, ORLOP_INVALID, "mode \"%s\" is neither partial nor strict", mode);
    int64_t timeout = host->setting_number(call->context, "timeout");
    if (timeout < ORLOP_MILLISECOND)
        return orlop_fail(call, ORLOP_INVALID, "timeout must be at least 1ms");

    struct runtime *runtime = malloc(sizeof(*runtime));
    if (!runtime)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    *runtime = (struct runtime){socket, timeout, text_equal(mode, "strict")};
    *instance = runtime;
    return ORLOP_OK;
}

static orlop_status cri_start(UNUSED void *instance, struct orlop_call *call)
{
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (result != CURLE_OK)
        return orlop_fail(call, ORLOP_FINAL, "cannot set up libcurl: %s",
                          curl_easy_strerror(result));
    return ORLOP_OK;
}

static void cri_stop(UNUSED void *instance)
{
    curl_global_cleanup();
}

static orlop_status cri_collect(void *instance, struct orlop_call *call,
                                const struct orlop_stats_query *query,
                                struct orlop_collector *collector)
{
    orlop_status status = ORLOP_OK;
    if (query->subjects & ORLOP_SUBJECT_INVENTORY)
        status = collect_inventory(instance, call, collector);
    if (status == ORLOP_OK && (query->subjects & ORLOP_SUBJECT_RUNTIME))
        status = collect_usage(instance, call, collector);
    return status;
}

static void report(struct orlop_call *call, int32_t severity, const char *what, const char *advice)
{
    call->host->finding(call, severity, what ? what : call->host->error(call), advice);
}

static const char *device_name(struct orlop_call *call, dev_t device)
{
    const char *link = orlop_format(call, "/sys/dev/block/%u:%u", major(device), minor(device));
    AUTO_FREE char *target = link ? realpath(link, NULL) : NULL;
    return target ? orlop_format(call, "/dev%s", strrchr(target, '/'))
                  : orlop_format(call, "device %u:%u", major(device), minor(device));
}

static void examine_images(const struct runtime *runtime, struct orlop_call *call)
{
    orlop_status status = ORLOP_OK;
    AUTO_REPLY Cri__ImageFsInfo *info = rpc_call(runtime, call, RPC_IMAGE_FS_INFO, &status);
    const char *mountpoint =
        info && info->n_image_filesystems ? usage_mountpoint(*info->image_filesystems) : NULL;
    struct stat folder;
    if (!mountpoint)
        report(call, ORLOP_FINDING_WARNING, "the runtime does not say where its images are", NULL);
    else if (stat(mountpoint, &folder) < 0)
        report(call, ORLOP_FINDING_WARNING,
               orlop_format(call, "cannot see the runtime's images in %s: %m", mountpoint),
               "mount that folder at the same path, or the size of its filesystem is left out");
    else
        report(call, ORLOP_FINDING_OK,
               orlop_format(call, "images are in %s, on %s", mountpoint,
                            text_or(device_name(call, folder.st_dev), "an unknown device")),
               NULL);
}

static orlop_status discard(UNUSED struct orlop_collector *collector,
                            UNUSED const struct orlop_sample *sample)
{
    return ORLOP_OK;
}

static void cri_doctor(void *instance, struct orlop_call *call)
{
    struct runtime runtime = *(const struct runtime *)instance;
    runtime.timeout = MIN(runtime.timeout, DOCTOR_TIMEOUT);
    const struct orlop_stats_query everything = {
        .size = sizeof(everything), .subjects = ORLOP_SUBJECT_INVENTORY | ORLOP_SUBJECT_RUNTIME};
    struct orlop_collector nowhere = {.size = sizeof(nowhere), .add = discard};
    orlop_status status = ORLOP_OK;
    AUTO_REPLY Cri__VersionResponse *version = rpc_call(&runtime, call, RPC_VERSION, &status);
    if (!version || cri_collect(&runtime, call, &everything, &nowhere) != ORLOP_OK) {
        const char *cause = orlop_format(call, "%s", call->host->error(call));
        report(call, ORLOP_FINDING_WARNING, cause,
               orlop_format(call,
                            "check the runtime and plugins.%s.endpoint; until then its "
                            "figures are left out",
                            call->context->name));
        return;
    }
    report(call, ORLOP_FINDING_OK,
           orlop_format(call, "%s %s answers at %s", version->runtime_name,
                        version->runtime_version, runtime.socket),
           NULL);
    examine_images(&runtime, call);
}

static const struct orlop_stats_ops cri_stats = {
    .size = sizeof(cri_stats),
    .subjects = ORLOP_SUBJECT_INVENTORY | ORLOP_SUBJECT_RUNTIME,
    .collect = cri_collect,
};

ORLOP_PLUGIN(.name = "cri", .summary = "pods, containers and images from the container runtime",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = cri_create, .start = cri_start, .stop = cri_stop, .destroy = free,
             .doctor = cri_doctor, .stats = &cri_stats);
