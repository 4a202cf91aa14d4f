/* The cgroup source: what the kernel counts for the node, its pods and their containers. */
#include "pass.h"
#include "support/base/file.h"
#include "support/base/text.h"

#define MOUNT_ADVICE "set plugins.%s.cgroup_dir to where the host's /sys/fs/cgroup is mounted"

static const struct orlop_setting settings[] = {
    {"cgroup_dir", ORLOP_SETTING_PATH, 0, "/sys/fs/cgroup", "where the host's cgroups are mounted"},
    {"proc_dir", ORLOP_SETTING_PATH, 0, "/proc", "where procfs is mounted"},
    {"cgroup_root", ORLOP_SETTING_PATH, 0, NULL,
     "the kubelet's cgroupRoot, if it is more than one level deep"},
    {"kubelet_cgroup", ORLOP_SETTING_PATH, 0, "/system.slice/kubelet.service",
     "the cgroup of the system container \"kubelet\""},
    {"runtime_cgroup", ORLOP_SETTING_PATH, 0, NULL,
     "the cgroup of the system container \"runtime\""},
    {"misc_cgroup", ORLOP_SETTING_PATH, 0, NULL, "the cgroup of the system container \"misc\""},
    {0},
};

static const char *setting(const struct orlop_call *call, const char *name)
{
    return call->host->setting_text(call->context, name);
}

static void add_system_containers(struct pass *pass)
{
    static const struct orlop_pair containers[] = {
        {"kubelet", "kubelet_cgroup"}, {"runtime", "runtime_cgroup"}, {"misc", "misc_cgroup"}};
    for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
        const char *path = setting(pass->call, containers[i].value);
        if (!path)
            continue;
        AUTO_CGROUP struct cgroup cgroup = cgroup_open(&pass->root, path);
        add_system_container(pass, containers[i].key, &cgroup);
    }
}

static orlop_status cgroup_collect(UNUSED void *instance, struct orlop_call *call,
                                   const struct orlop_stats_query *query,
                                   struct orlop_collector *collector)
{
    AUTO_CLOSE int proc_fd = open(setting(call, "proc_dir"), O_PATH | O_DIRECTORY | O_CLOEXEC);
    int proc_error = errno;
    AUTO_CGROUP struct cgroup root = cgroup_open_root(setting(call, "cgroup_dir"));
    int root_error = errno;

    struct pass pass = {call, query, collector, root, proc_fd, ORLOP_OK};
    if (query->subjects & ORLOP_SUBJECT_NODE)
        add_node(&pass);
    if (orlop_pair_get(query->hints, HINT_RUNTIME)) {
        add_system_containers(&pass);
        add_kubelet_pods(&pass, setting(call, "cgroup_root"));
    }
    add_job_pods(&pass);

    if (root.fd < 0) {
        errno = root_error;
        return orlop_fail(call, ORLOP_FINAL, "cannot open the cgroups in %s: %m; " MOUNT_ADVICE,
                          setting(call, "cgroup_dir"), call->context->name);
    }
    if (proc_fd < 0) {
        errno = proc_error;
        return orlop_fail(call, ORLOP_FINAL, "cannot open %s: %m; correct plugins.%s.proc_dir",
                          setting(call, "proc_dir"), call->context->name);
    }
    return pass.status;
}

static void cgroup_doctor(UNUSED void *instance, struct orlop_call *call)
{
    const char *mount = setting(call, "cgroup_dir");
    AUTO_CGROUP struct cgroup root = cgroup_open_root(mount);
    struct figures figures = {0};
    cgroup_measure_root(&root, &figures);
    bool usable =
        figures_have(&figures, FIGURE_CPU_USAGE) && figures_have(&figures, FIGURE_WORKING_SET);
    const char *what =
        usable ? orlop_format(call, "cgroup v%d counts CPU and memory", root.unified ? 2 : 1)
               : orlop_format(call, "the cgroups in %s do not count CPU and memory", mount);
    if (what)
        call->host->finding(call, usable ? ORLOP_FINDING_OK : ORLOP_FINDING_WARNING, what,
                            usable ? NULL : orlop_format(call, MOUNT_ADVICE, call->context->name));
}

static const struct orlop_stats_ops cgroup_stats = {
    .size = sizeof(cgroup_stats),
    .subjects = ORLOP_SUBJECT_NODE | ORLOP_SUBJECT_POD | ORLOP_SUBJECT_CONTAINER,
    .collect = cgroup_collect,
};

ORLOP_PLUGIN(.name = "cgroup", .summary = "CPU, memory and network of the node and its pods",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .doctor = cgroup_doctor, .stats = &cgroup_stats);
