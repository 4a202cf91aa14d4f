/* Finding the cgroups of pods and their containers. One that vanishes meanwhile is no error. */
#include "names.h"
#include "pass.h"
#include "support/base/text.h"

static bool is_hinted(const struct pass *pass, const char *key, const char *id)
{
    const char *list = orlop_pair_get(pass->query->hints, key);
    size_t length = strlen(id);
    for (const char *found = list; found && (found = strstr(found, id)); found++) {
        if ((found == list || found[-1] == ',') && (found[length] == ',' || !found[length]))
            return true;
    }
    return false;
}

void add_system_container(struct pass *pass, const char *name, const struct cgroup *cgroup)
{
    if (cgroup->fd < 0)
        return;
    struct figures figures = {0};
    cgroup_start_time(cgroup, &figures);
    cgroup_measure(cgroup, &figures);
    pass_add(pass, ORLOP_SUBJECT_NODE, name, LABELS(SAMPLE_SYSTEM), &figures);
}

static struct processes measure_container(const struct cgroup *cgroup, struct figures *figures)
{
    /* An empty list may only mean that the processes are hidden from this PID namespace. */
    struct processes processes = cgroup_processes(cgroup);
    if (processes.count > 0)
        figures_set(figures, FIGURE_PROCESSES, processes.count);
    cgroup_measure(cgroup, figures);
    return processes;
}

static void add_kubelet_pod(struct pass *pass, const struct cgroup *pod, const char *uid)
{
    uint64_t sandbox_pid = 0;
    uint64_t container_pid = 0;
    AUTO_CLOSEDIR DIR *children = cgroup_list(pod);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        struct cgroup_name id;
        AUTO_CGROUP struct cgroup child = cgroup_open(pod, name);
        if (child.fd < 0 || !name_to_container_id(name, &id))
            continue;
        if (is_hinted(pass, HINT_SANDBOXES, id.text)) {
            sandbox_pid = cgroup_processes(&child).first;
            continue;
        }
        struct figures figures = {0};
        uint64_t pid = measure_container(&child, &figures).first;
        container_pid = pid ? pid : container_pid;
        pass_add(pass, ORLOP_SUBJECT_CONTAINER, id.text, LABELS(SAMPLE_CONTAINER), &figures);
    }

    struct figures figures = {0};
    cgroup_measure(pod, &figures);
    pass_add(pass, ORLOP_SUBJECT_POD, uid, LABELS(SAMPLE_POD), &figures);
    /* Not every runtime keeps a process in the sandbox. */
    if (!add_interfaces(pass, ORLOP_SUBJECT_POD, uid, sandbox_pid))
        add_interfaces(pass, ORLOP_SUBJECT_POD, uid, container_pid);
}

/* Returns how many of the hinted pods it holds. */
static size_t add_pods_below(struct pass *pass, const struct cgroup *parent)
{
    size_t count = 0;
    AUTO_CLOSEDIR DIR *children = cgroup_list(parent);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        struct cgroup_name uid;
        bool is_class = name_is_qos_class(name);
        if (!is_class && !(name_to_pod_uid(name, &uid) && is_hinted(pass, HINT_PODS, uid.text)))
            continue;
        AUTO_CGROUP struct cgroup child = cgroup_open(parent, name);
        if (child.fd < 0)
            continue;
        if (is_class) {
            count += add_pods_below(pass, &child);
        } else {
            add_kubelet_pod(pass, &child, uid.text);
            count++;
        }
    }
    return count;
}

/* Looks for the kubelet's cgroup among the children. If it is `certain` that no other kubelet's
 * can be there, one without pods counts too. */
static bool add_kubepods_in(struct pass *pass, const struct cgroup *parent, bool certain)
{
    AUTO_CLOSEDIR DIR *children = cgroup_list(parent);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        if (!name_is_kubepods(name))
            continue;
        AUTO_CGROUP struct cgroup kubepods = cgroup_open(parent, name);
        if (add_pods_below(pass, &kubepods) > 0 || certain) {
            add_system_container(pass, "pods", &kubepods);
            return true;
        }
    }
    return false;
}

void add_kubelet_pods(struct pass *pass, const char *cgroup_root)
{
    if (cgroup_root) {
        AUTO_CGROUP struct cgroup parent = cgroup_open(&pass->root, cgroup_root);
        add_kubepods_in(pass, &parent, true);
        return;
    }
    if (add_kubepods_in(pass, &pass->root, !orlop_pair_get(pass->query->hints, HINT_PODS)))
        return;
    AUTO_CLOSEDIR DIR *children = cgroup_list(&pass->root);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        AUTO_CGROUP struct cgroup parent = cgroup_open(&pass->root, name);
        if (add_kubepods_in(pass, &parent, false))
            return;
    }
}

/* No runtime lists a Job's pods, so these samples say what they are as well as what they use. */
static void add_job_pod(struct pass *pass, const struct cgroup *cgroup, const struct job_pod *pod)
{
    AUTO_CLOSEDIR DIR *children = cgroup_list(cgroup);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        AUTO_CGROUP struct cgroup child = cgroup_open(cgroup, name);
        struct figures figures = {0};
        cgroup_start_time(&child, &figures);
        if (measure_container(&child, &figures).count == 0)
            continue;
        char id[2 * sizeof(struct cgroup_name)];
        snprintf(id, sizeof(id), "%s/%s", pod->uid, name);
        pass_add(pass, ORLOP_SUBJECT_CONTAINER, id,
                 LABELS(SAMPLE_CONTAINER, {"sandbox", pod->uid}, {"name", name}), &figures);
    }

    struct figures figures = {0};
    cgroup_start_time(cgroup, &figures);
    cgroup_measure(cgroup, &figures);
    pass_add(pass, ORLOP_SUBJECT_POD, pod->uid,
             LABELS(SAMPLE_SANDBOX, {"namespace", pod->namespace_name}, {"name", pod->name},
                    {"uid", pod->uid}, {"job", pod->job}),
             &figures);
}

void add_job_pods(struct pass *pass)
{
    AUTO_CGROUP struct cgroup agent =
        cgroup_open(&pass->root, job_cgroup_agent(pass->call->context).text);
    AUTO_CLOSEDIR DIR *children = cgroup_list(&agent);
    for (const char *name = NULL; (name = cgroup_next(children));) {
        struct cgroup_name pieces;
        snprintf(pieces.text, sizeof(pieces.text), "%s", name);
        struct job_pod pod;
        AUTO_CGROUP struct cgroup child = cgroup_open(&agent, name);
        if (child.fd >= 0 && job_cgroup_parse(&pieces, &pod))
            add_job_pod(pass, &child, &pod);
    }
}
