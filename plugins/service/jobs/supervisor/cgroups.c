#include "supervisor.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/kube/object.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <inttypes.h>
#include <libmount.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#define SUPERVISORS "supervisors"
#define CPU_PERIOD INT64_C(100000)

struct path {
    char text[3 * (NAME_MAX + 1) + 32];
};

static struct path path_join(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "%s/%s", folder, name);
    return path;
}

static struct path path_of(const struct cgroups *cgroups, const char *container)
{
    struct path pod = path_join(cgroups->agent, cgroups->pod);
    /* A container may be named "tasks", which would clash with the file of cgroup v1. */
    if (text_equal(container, "tasks"))
        container = "tasks-";
    return container ? path_join(pod.text, container) : pod;
}

static bool put(const struct hierarchy *in, const char *cgroup, const char *file, const char *text)
{
    return file_write_text(in->root_fd, path_join(cgroup, file).text, text);
}

static bool put_number(const struct hierarchy *in, const char *cgroup, const char *file,
                       int64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number);
    return put(in, cgroup, file, text);
}

static char *get(const struct hierarchy *in, const char *cgroup, const char *file)
{
    return file_read(in->root_fd, path_join(cgroup, file).text, 64 * MIB, NULL);
}

static bool lists_word(const char *text, const char *word)
{
    AUTO_FREE char *copy = strdup(text_or(text, ""));
    char *rest = copy;
    for (const char *each; (each = strsep(&rest, " ,\n"));) {
        if (text_equal(each, word))
            return true;
    }
    return false;
}

static void consider(struct cgroups *cgroups, struct libmnt_fs *mount)
{
    struct hierarchy found = {.device = mnt_fs_get_devno(mount),
                              .unified = text_equal(mnt_fs_get_fstype(mount), "cgroup2")};
    if ((!found.unified && !text_equal(mnt_fs_get_fstype(mount), "cgroup")) ||
        access(mnt_fs_get_target(mount), W_OK) != 0 ||
        cgroups->count == ARRAY_SIZE(cgroups->hierarchies))
        return;
    for (size_t i = 0; i < cgroups->count; i++) {
        if (cgroups->hierarchies[i].device == found.device)
            return;
    }
    found.root_fd = open(mnt_fs_get_target(mount), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (found.root_fd < 0)
        return;
    AUTO_FREE char *listed = found.unified ? get(&found, ".", "cgroup.controllers") : NULL;
    const char *controllers = found.unified ? listed : mnt_fs_get_fs_options(mount);
    found.memory = lists_word(controllers, "memory");
    found.cpu = lists_word(controllers, "cpu");
    found.freezer = lists_word(controllers, "freezer");
    found.tracks_services = found.unified || lists_word(controllers, "name=systemd");
    if (found.memory || found.cpu || found.freezer || found.tracks_services ||
        lists_word(controllers, "cpuacct"))
        cgroups->hierarchies[cgroups->count++] = found;
    else
        close(found.root_fd);
}

bool cgroups_find(struct cgroups *cgroups, struct problem *problem)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
    for (struct libmnt_fs *mount; table && cursor && mnt_table_next_fs(table, cursor, &mount) == 0;)
        consider(cgroups, mount);
    mnt_free_iter(cursor);
    mnt_unref_table(table);
    return cgroups->count > 0 ||
           complain(problem, "no cgroup can be made: run orlopd as root, with /sys/fs/cgroup "
                             "mounted for writing");
}

static bool make(const struct hierarchy *in, const char *cgroup)
{
    return mkdirat(in->root_fd, cgroup, 0755) == 0 || errno == EEXIST;
}

/* Errors are ignored: this can fail in a container, and only setting a limit needs it. */
static void hand_down_controllers(const struct hierarchy *in, const char *cgroup)
{
    if (in->unified && in->memory)
        put(in, cgroup, "cgroup.subtree_control", "+memory");
    if (in->unified && in->cpu)
        put(in, cgroup, "cgroup.subtree_control", "+cpu");
}

static int64_t milli_at(json_t *resources, const char *path)
{
    json_t *value = json_at(resources, path);
    AUTO_FREE char *number = json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    const char *text = number ? number : json_string_value(value);
    int64_t milli = 0;
    return text && quantity_parse_milli(text, &milli) ? MIN(milli, 1000000000) : 0;
}

/* As in Kubernetes, swap does not stretch the limit, and all processes die together. */
static bool limit_memory(const struct hierarchy *in, const char *cgroup, int64_t bytes)
{
    if (!put_number(in, cgroup, in->unified ? "memory.max" : "memory.limit_in_bytes", bytes))
        return false;
    if (in->unified) {
        put(in, cgroup, "memory.swap.max", "0");
        put(in, cgroup, "memory.oom.group", "1");
    } else {
        put_number(in, cgroup, "memory.memsw.limit_in_bytes", bytes);
    }
    return true;
}

static bool apply_limits(const struct cgroups *cgroups, const char *cgroup, json_t *resources,
                         struct problem *problem)
{
    int64_t bytes = (int64_t)object_bytes(resources, "limits.memory");
    int64_t milli = milli_at(resources, "limits.cpu");
    int64_t quota = MAX(milli * CPU_PERIOD / 1000, 1000);
    bool memory_limited = bytes == 0;
    bool cpu_limited = milli <= 0;
    errno = ENOTSUP;
    for (const struct hierarchy *in = cgroups->hierarchies;
         in < cgroups->hierarchies + cgroups->count; in++) {
        if (in->memory && !memory_limited)
            memory_limited = limit_memory(in, cgroup, bytes);
        if (in->cpu && !cpu_limited)
            cpu_limited =
                put_number(in, cgroup, in->unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    }
    if (memory_limited && cpu_limited)
        return true;
    const char *controller = memory_limited ? "cpu" : "memory";
    return complain(problem,
                    "cannot set the %s limit: %m; enable that cgroup controller, or drop "
                    "resources.limits.%s",
                    controller, controller);
}

static bool make_pod_in(const struct hierarchy *in, const struct cgroups *cgroups)
{
    struct path pod = path_of(cgroups, NULL);
    struct path supervisors = path_join(cgroups->agent, SUPERVISORS);
    if (!make(in, cgroups->agent) || !make(in, pod.text))
        return false;
    hand_down_controllers(in, ".");
    hand_down_controllers(in, cgroups->agent);
    hand_down_controllers(in, pod.text);
    return !in->tracks_services ||
           (make(in, supervisors.text) && put(in, supervisors.text, "cgroup.procs", "0"));
}

bool cgroups_make_pod(const struct cgroups *cgroups, json_t *resources, struct problem *problem)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        /* Retry: a pod that ends may remove the shared parent cgroups while they are empty. */
        for (int tries = 1; !make_pod_in(&cgroups->hierarchies[i], cgroups); tries++) {
            if ((errno != ENOENT && errno != ENODEV) || tries == 100)
                return complain(problem, "cannot make the cgroup %s: %m", cgroups->agent);
        }
    }
    return apply_limits(cgroups, path_of(cgroups, NULL).text, resources, problem);
}

bool cgroups_make_container(const struct cgroups *cgroups, const char *container, json_t *resources,
                            struct problem *problem)
{
    struct path path = path_of(cgroups, container);
    for (size_t i = 0; i < cgroups->count; i++) {
        if (!make(&cgroups->hierarchies[i], path.text))
            return complain(problem, "cannot make its cgroup: %m");
    }
    return apply_limits(cgroups, path.text, resources, problem);
}

bool cgroups_enter(const struct cgroups *cgroups, const char *container, struct problem *problem)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        if (!put(&cgroups->hierarchies[i], path_of(cgroups, container).text, "cgroup.procs", "0"))
            return complain(problem, "cannot enter its cgroup: %m");
    }
    return true;
}

bool cgroups_saw_oom(const struct cgroups *cgroups, const char *container)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct hierarchy *in = &cgroups->hierarchies[i];
        AUTO_FREE char *events = get(in, path_of(cgroups, container).text,
                                     in->unified ? "memory.events" : "memory.oom_control");
        if (events && strstr(events, "\noom_kill ") && !strstr(events, "\noom_kill 0"))
            return true;
    }
    return false;
}

/* Opens /proc/PID if the process is in the pod. Unlike the pid, the descriptor is never reused. */
static int open_member(const struct cgroups *cgroups, int64_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%" PRId64, pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *places = file_read(fd, "cgroup", MIB, NULL);
    return places && strstr(places, path_join(path_of(cgroups, NULL).text, "").text) ? TAKE_FD(fd)
                                                                                     : -1;
}

bool cgroups_hold(const struct cgroups *cgroups, pid_t pid)
{
    AUTO_CLOSE int fd = open_member(cgroups, pid);
    return fd >= 0;
}

static size_t signal_tree(const struct cgroups *cgroups, int parent_fd, const char *cgroup,
                          int signal_number)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(parent_fd, cgroup);
    if (!folder)
        return 0;
    size_t count = 0;
    AUTO_FREE char *list = file_read(dirfd(folder), "cgroup.procs", 64 * MIB, NULL);
    char *rest = list;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        int64_t pid = 0;
        AUTO_CLOSE int fd = text_to_integer(line, &pid) ? open_member(cgroups, pid) : -1;
        count += fd >= 0 && syscall(SYS_pidfd_send_signal, fd, signal_number, NULL, 0) == 0;
    }
    for (const struct dirent *entry; (entry = folder_next(folder));) {
        if (entry->d_type == DT_DIR)
            count += signal_tree(cgroups, dirfd(folder), entry->d_name, signal_number);
    }
    return count;
}

/* Killing is made proof against forks: by the kernel where it can, or else by freezing first. */
size_t cgroups_signal(const struct cgroups *cgroups, const char *container, int signal_number)
{
    struct path path = path_of(cgroups, container);
    bool killing = signal_number == SIGKILL;
    /* A service manager moves processes in other hierarchies, but leaves the freezer's alone. */
    const struct hierarchy *listing = &cgroups->hierarchies[0];
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct hierarchy *in = &cgroups->hierarchies[i];
        if (killing && in->unified)
            put(in, path.text, "cgroup.kill", "1");
        if (in->freezer)
            listing = in;
    }
    bool frozen = killing && listing->freezer && put(listing, path.text, "freezer.state", "FROZEN");
    size_t count = signal_tree(cgroups, listing->root_fd, path.text, signal_number);
    if (frozen)
        put(listing, path.text, "freezer.state", "THAWED");
    return count;
}

static bool remove_cgroup(int parent_fd, const char *cgroup)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(parent_fd, cgroup);
    for (const struct dirent *entry; folder && (entry = folder_next(folder));) {
        if (entry->d_type == DT_DIR)
            remove_cgroup(dirfd(folder), entry->d_name);
    }
    return unlinkat(parent_fd, cgroup, AT_REMOVEDIR) == 0 || errno != EBUSY;
}

static void remove_shared(const struct hierarchy *in, const char *agent)
{
    if (in->tracks_services) {
        put(in, ".", "cgroup.procs", "0");
        unlinkat(in->root_fd, path_join(agent, SUPERVISORS).text, AT_REMOVEDIR);
    }
    unlinkat(in->root_fd, agent, AT_REMOVEDIR);
}

static void pause_for(unsigned tries)
{
    int64_t delay = backoff_delay(tries, ORLOP_MILLISECOND, ORLOP_SECOND - 1);
    nanosleep(&(struct timespec){.tv_nsec = delay}, NULL);
}

void cgroups_destroy(const struct cgroups *cgroups, const char *container)
{
    for (unsigned tries = 1; cgroups_signal(cgroups, container, SIGKILL) > 0; tries++)
        pause_for(tries);
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct hierarchy *in = &cgroups->hierarchies[i];
        /* A process that is no longer listed may still be on its way out. */
        for (unsigned tries = 1;
             !remove_cgroup(in->root_fd, path_of(cgroups, container).text) && tries < 14; tries++)
            pause_for(tries);
        if (!container)
            remove_shared(in, cgroups->agent);
    }
}
