/* The kubelet source: the node's filesystem, and the logs and volumes in the kubelet's folders. */
#include "scan.h"
#include "support/base/file.h"
#include "support/base/json.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#define TYPE_PREFIX "kubernetes.io~"

static const struct orlop_setting settings[] = {
    {"root_dir", ORLOP_SETTING_PATH, 0, "/var/lib/kubelet", "the kubelet's root folder"},
    {"log_dir", ORLOP_SETTING_PATH, 0, "/var/log/pods", "the kubelet's podLogsDir"},
    {"scan_timeout", ORLOP_SETTING_DURATION, 0, "10s", "how long one folder may take to add up"},
    {0},
};

struct pass {
    struct orlop_call *call;
    struct orlop_collector *collector;
    const char *root_dir;
    /* The first failure. The pass goes on after it. */
    orlop_status status;
};

struct pod {
    const char *uid;
    int fd;
    dev_t device;
};

static void add(struct pass *pass, const char *id, const struct orlop_pair *labels,
                const struct figures *figures)
{
    orlop_status status =
        figures_add_sample(pass->collector, ORLOP_SUBJECT_FILES, id, labels, figures);
    if (pass->status == ORLOP_OK)
        pass->status = status;
}

static struct scan scan_begin(const struct pass *pass)
{
    const struct orlop_call *call = pass->call;
    int64_t timeout = call->host->setting_number(call->context, "scan_timeout");
    return (struct scan){.deadline = clock_monotonic() + timeout, .call = call};
}

static void scan_failed(struct pass *pass, const char *name, const char *uid)
{
    if (errno == ENOENT || pass->status != ORLOP_OK)
        return;
    struct orlop_call *call = pass->call;
    if (errno == ETIMEDOUT)
        pass->status = orlop_fail(call, ORLOP_TRANSIENT,
                                  "adding up %s of pod %s took too long; raise "
                                  "plugins.%s.scan_timeout",
                                  name, uid, call->context->name);
    else if (errno == ELOOP)
        pass->status = orlop_fail(call, ORLOP_FINAL, "%s of pod %s is more than %d folders deep",
                                  name, uid, SCAN_DEPTH_LIMIT);
    else
        pass->status = orlop_fail(call, ORLOP_FINAL, "cannot add up %s of pod %s: %m", name, uid);
}

static bool measure_filesystem(int dir_fd, const char *path, struct statvfs *filesystem)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && fstatvfs(fd, filesystem) == 0;
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && !text_equal(word, *words))
        words++;
    return *words != NULL;
}

/* A volume that the kubelet fills itself. Its folder has the name that the pod gave it. */
static void add_folder_volume(struct pass *pass, const struct pod *pod, const char *type,
                              int type_fd, const char *name)
{
    struct figures figures = {0};
    struct statvfs filesystem;
    struct stat status;
    if (fstatat(type_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !measure_filesystem(type_fd, name, &filesystem))
        return;
    struct scan scan = scan_begin(pass);
    if (scan_tree(&scan, type_fd, name)) {
        figures_set_room(&figures, &filesystem);
        scan_result(&scan, &figures);
    } else {
        scan_failed(pass, name, pod->uid);
    }
    bool ephemeral = status.st_dev == pod->device &&
                     is_one_of(type, (const char *[]){"empty-dir", "configmap", "git-repo", NULL});
    add(pass, pod->uid,
        LABELS(SAMPLE_VOLUME, {"name", name}, {"type", ephemeral ? "ephemeral" : "memory"}),
        &figures);
}

/* A volume that is mounted from elsewhere. Its folder has the PersistentVolume's name. */
static void add_mounted_volume(struct pass *pass, const struct pod *pod, bool is_csi, int type_fd,
                               const char *name)
{
    char path[NAME_MAX + sizeof("/vol_data.json")];
    if (is_csi) {
        snprintf(path, sizeof(path), "%s/vol_data.json", name);
        AUTO_FREE char *text = file_read(type_fd, path, 64 * KIB, NULL);
        json_auto_t *data = json_parse(text);
        const char *handle = json_text_at(data, "volumeHandle");
        if (handle &&
            text_equal(json_text_at(data, "driverName"), pass->call->context->driver_name)) {
            add(pass, pod->uid,
                LABELS(SAMPLE_VOLUME, {"name", name}, {"type", "mounted"}, {"handle", handle}),
                NULL);
            return;
        }
    }

    /* Only what has a block device is asked: statfs on a network filesystem can hang for good. */
    snprintf(path, sizeof(path), "%s%s", name, is_csi ? "/mount" : "");
    struct statx status;
    struct statvfs filesystem;
    if (statx(type_fd, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0,
              &status) < 0 ||
        status.stx_dev_major == 0 ||
        (status.stx_attributes_mask & ~status.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
        !measure_filesystem(type_fd, path, &filesystem))
        return;
    struct figures figures = {0};
    figures_set_filesystem(&figures, &filesystem);
    add(pass, pod->uid, LABELS(SAMPLE_VOLUME, {"name", name}, {"type", "mounted"}), &figures);
}

static void add_volumes(struct pass *pass, const struct pod *pod)
{
    static const char *const folder_types[] = {"empty-dir", "configmap",    "git-repo", "secret",
                                               "projected", "downward-api", NULL};
    AUTO_CLOSEDIR DIR *types = folder_open(pod->fd, "volumes");
    for (struct dirent *entry = NULL; types && (entry = folder_next(types));) {
        if (!text_starts(entry->d_name, TYPE_PREFIX))
            continue;
        const char *type = entry->d_name + strlen(TYPE_PREFIX);
        AUTO_CLOSEDIR DIR *volumes = folder_open(dirfd(types), entry->d_name);
        for (struct dirent *volume = NULL; volumes && (volume = folder_next(volumes));) {
            if (is_one_of(type, folder_types))
                add_folder_volume(pass, pod, type, dirfd(volumes), volume->d_name);
            else
                add_mounted_volume(pass, pod, text_equal(type, "csi"), dirfd(volumes),
                                   volume->d_name);
        }
    }
}

static void add_logs(struct pass *pass, const char *uid, DIR *logs)
{
    for (struct dirent *entry = NULL; (entry = folder_next(logs));) {
        struct figures figures = {0};
        struct scan scan = scan_begin(pass);
        if (scan_files(&scan, dirfd(logs), entry->d_name))
            scan_result(&scan, &figures);
        else if (errno == ENOTDIR)
            continue;
        else
            scan_failed(pass, "the logs", uid);
        add(pass, uid, LABELS(SAMPLE_LOGS, {"name", entry->d_name}), &figures);
    }
}

/* `name` is NAMESPACE_POD_UID. */
static void add_pod(struct pass *pass, int log_fd, const char *name)
{
    const char *mark = strrchr(name, '_');
    AUTO_CLOSEDIR DIR *logs = mark ? folder_open(log_fd, name) : NULL;
    if (!logs)
        return;
    const char *uid = mark + 1;
    add_logs(pass, uid, logs);

    AUTO_FREE char *path = text_format("%s/pods/%s", pass->root_dir, uid);
    AUTO_CLOSE int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    add_volumes(pass, &(struct pod){uid, fd, status.st_dev});

    struct scan scan = scan_begin(pass);
    if (fstatat(fd, "etc-hosts", &status, AT_SYMLINK_NOFOLLOW) == 0)
        scan_count(&scan, &status);
    if (!scan_files(&scan, log_fd, name))
        return;
    struct figures figures = {0};
    scan_result(&scan, &figures);
    add(pass, uid, LABELS(SAMPLE_POD_FILES), &figures);
}

static void add_node(struct pass *pass, const char *folder)
{
    struct statvfs filesystem;
    if (statvfs(folder, &filesystem) < 0) {
        pass->status =
            orlop_fail(pass->call, ORLOP_FINAL, "cannot measure %s: %m; check plugins.%s.root_dir",
                       folder, pass->call->context->name);
        return;
    }
    struct figures figures = {0};
    figures_set_filesystem(&figures, &filesystem);
    add(pass, NULL, LABELS(SAMPLE_NODE), &figures);
}

static orlop_status kubelet_collect(UNUSED void *instance, struct orlop_call *call,
                                    const struct orlop_stats_query *query,
                                    struct orlop_collector *collector)
{
    const struct orlop_context *context = call->context;
    struct pass pass = {call, collector, call->host->setting_text(context, "root_dir"), ORLOP_OK};
    if (!orlop_pair_get(query->hints, HINT_RUNTIME)) {
        add_node(&pass, context->state_dir);
        return pass.status;
    }
    add_node(&pass, pass.root_dir);

    const char *log_dir = call->host->setting_text(context, "log_dir");
    AUTO_CLOSEDIR DIR *pods = opendir(log_dir);
    if (!pods && orlop_pair_get(query->hints, HINT_PODS))
        return orlop_fail(call, ORLOP_FINAL, "cannot open %s: %m; check plugins.%s.log_dir",
                          log_dir, context->name);
    for (struct dirent *entry = NULL; pods && (entry = folder_next(pods));) {
        if (call->host->cancelled(call))
            return orlop_fail(call, ORLOP_TRANSIENT, "adding up the pods' files took too long");
        add_pod(&pass, dirfd(pods), entry->d_name);
    }
    return pass.status;
}

static const struct orlop_stats_ops kubelet_stats = {
    .size = sizeof(kubelet_stats),
    .subjects = ORLOP_SUBJECT_FILES,
    .collect = kubelet_collect,
};

/* Serial, so that no folder is ever scanned twice at once. */
ORLOP_PLUGIN(.name = "kubelet",
             .summary = "the node's filesystem, and pods' logs and volumes on it",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_SERIAL, .settings = settings,
             .stats = &kubelet_stats);
