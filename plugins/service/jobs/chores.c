/* The work on pods' folders and supervisors, which may block. */
#include "jobs.h"

#include "support/base/file.h"
#include "support/base/helper.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* A burst of Jobs must leave workers for the volumes. */
#define MOST_CHORES 4

/* The worker reads nothing of the pod itself, and of `jobs` only what never changes. */
struct task {
    struct pod *pod;
    const struct jobs *jobs;
    enum chore chore;
    struct pod_id id;
    /* Set for a pod that is to be launched. */
    const char *record;
    bool connected;

    struct pod_status status;
    int socket_fd;
    bool lost;
};

/* Goes through /proc/self/fd, since the folder's path may be too long for a socket address. */
static struct sockaddr_un socket_address(int folder_fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" RECORD_SOCKET,
             folder_fd);
    return address;
}

static int connect_in(int folder_fd)
{
    struct sockaddr_un address = socket_address(folder_fd);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? TAKE_FD(fd)
                                                                                     : -1;
}

static int listen_in(int folder_fd)
{
    struct sockaddr_un address = socket_address(folder_fd);
    unlinkat(folder_fd, RECORD_SOCKET, 0);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(fd, 16) != 0)
        return -1;
    return TAKE_FD(fd);
}

/* The socket listens before the supervisor starts, so a later agent cannot take it for dead. */
static orlop_status start_supervisor(struct task *task, struct orlop_call *call, int folder_fd)
{
    char *arguments[] = {task->jobs->supervisor,
                         orlop_format(call, "%s/%s", task->jobs->pods_folder, task->id.text), NULL};
    AUTO_CLOSE int listener_fd = arguments[1] ? listen_in(folder_fd) : -1;
    AUTO_CLOSE int fd = listener_fd >= 0 ? connect_in(folder_fd) : -1;
    if (fd < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot make its socket: %m");
    if (!helper_start(arguments, (const int[]){listener_fd, -1}))
        return orlop_fail(call, ORLOP_FINAL, "cannot run %s: %m", arguments[0]);
    task->socket_fd = TAKE_FD(fd);
    return ORLOP_OK;
}

int pod_folder_open(const struct jobs *jobs, const char *id)
{
    return openat(jobs->pods_fd, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* This file need not be durable: after a power cut no pod is taken up again. */
static orlop_status launch(struct task *task, struct orlop_call *call)
{
    task->lost = true;
    if (mkdirat(task->jobs->pods_fd, task->id.text, 0700) != 0 && errno != EEXIST)
        return orlop_fail(call, ORLOP_FINAL, "cannot write in %s: %m", task->jobs->pods_folder);
    AUTO_CLOSE int folder_fd = pod_folder_open(task->jobs, task->id.text);
    AUTO_CLOSE int fd =
        openat(folder_fd, RECORD_POD, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    orlop_status status =
        fd >= 0 && file_write_all(fd, task->record, strlen(task->record))
            ? start_supervisor(task, call, folder_fd)
            : orlop_fail(call, ORLOP_FINAL, "cannot write in %s: %m", task->jobs->pods_folder);
    task->lost = status != ORLOP_OK;
    return status;
}

static void mark_damaged(struct pod_status *status)
{
    status->phase = POD_FAILED;
    snprintf(status->message, sizeof(status->message), "its record is damaged or was removed");
}

static orlop_status attend(struct task *task, struct orlop_call *call)
{
    AUTO_CLOSE int folder_fd = pod_folder_open(task->jobs, task->id.text);
    if (folder_fd < 0 && errno == ENOENT) {
        mark_damaged(&task->status);
        return ORLOP_OK;
    }
    if (folder_fd < 0 || (!task->connected && (task->socket_fd = connect_in(folder_fd)) < 0 &&
                          errno != ECONNREFUSED && errno != ENOENT))
        return orlop_fail(call, ORLOP_FINAL, "cannot reach its supervisor: %m");

    bool readable = record_read_status(folder_fd, &task->status);
    if (task->connected || task->socket_fd >= 0) {
        /* Whatever the file says, the pod counts as running while its supervisor lives. */
        task->status.phase = POD_RUNNING;
        return ORLOP_OK;
    }
    if (readable)
        return task->status.phase == POD_RUNNING ? start_supervisor(task, call, folder_fd)
                                                 : ORLOP_OK;
    if (errno == EBADMSG) {
        mark_damaged(&task->status);
        return ORLOP_OK;
    }
    task->lost = errno == ENOENT;
    if (task->lost)
        return orlop_fail(call, ORLOP_FINAL, "its supervisor ended before it began; is %s full?",
                          task->jobs->pods_folder);
    return orlop_fail(call, ORLOP_FINAL, "cannot read its status: %m");
}

static void drop_log(const struct task *task)
{
    AUTO_CLOSE int folder_fd = pod_folder_open(task->jobs, task->id.text);
    struct log_extent extent = record_log_extent(folder_fd);
    unlinkat(folder_fd, record_log_name(extent.start).text, 0);
    unlinkat(folder_fd, record_log_name(extent.middle).text, 0);
}

static orlop_status work(void *data, struct orlop_call *call)
{
    struct task *task = data;
    orlop_status status = ORLOP_OK;
    if (task->chore == CHORE_DROP_LOG)
        drop_log(task);
    else if (task->chore == CHORE_ATTEND)
        status = task->record ? launch(task, call) : attend(task, call);
    if ((task->chore == CHORE_REMOVE || task->lost) &&
        !remove_tree(task->jobs->pods_fd, task->id.text) && status == ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "cannot remove %s/%s: %m", task->jobs->pods_folder,
                          task->id.text);
    return status;
}

static void conclude(const struct task *task, orlop_status status, const char *message)
{
    struct pod *pod = task->pod;
    pod->chore = CHORE_NONE;
    run_wake(pod->run);
    if (task->chore == CHORE_ATTEND) {
        pod_attended(pod, status == ORLOP_OK ? &task->status : NULL, task->socket_fd, task->lost,
                     message);
    } else if (task->chore == CHORE_DROP_LOG) {
        pod->has_log = false;
    } else {
        /* What could not be removed is found again at the agent's next start. */
        if (status != ORLOP_OK)
            orlop_log(task->jobs->context, ORLOP_LOG_WARNING, "%s", message);
        pod_free(pod);
    }
}

static void start_chores(struct jobs *jobs);

static void worked(void *data, const struct orlop_reply *reply)
{
    AUTO_FREE struct task *task = data;
    struct jobs *jobs = task->pod->run->jobs;
    jobs->chores_running--;
    if (jobs->closed) {
        cleanup_close(&task->socket_fd);
        return;
    }
    conclude(task, reply->status, reply->message);
    start_chores(jobs);
}

static void start_chores(struct jobs *jobs)
{
    for (struct pod *pod;
         jobs->chores_running < MOST_CHORES && (pod = STAILQ_FIRST(&jobs->chores));) {
        STAILQ_REMOVE_HEAD(&jobs->chores, chore_link);
        struct task *task = malloc(sizeof(*task));
        if (task)
            *task = (struct task){.pod = pod,
                                  .jobs = jobs,
                                  .chore = pod->chore,
                                  .id = pod_id(pod),
                                  .record = pod->record,
                                  .connected = pod->socket_fd >= 0,
                                  .status = pod->status,
                                  .socket_fd = -1};
        /* A pod that was stopped while it stood in line is not launched at all. */
        bool unwanted = pod->record && pod->order;
        if (task && !unwanted &&
            jobs->client->api->task(jobs->client, work, worked, task) == ORLOP_OK) {
            jobs->chores_running++;
            continue;
        }
        free(task);
        if (pod->record)
            pod->status.phase = POD_PENDING;
        pod->chore = CHORE_NONE;
        pod->changed = true;
        pod_set_back(pod);
        run_wake(pod->run);
    }
}

void chore_request(struct pod *pod, enum chore chore)
{
    pod->chore = chore;
    STAILQ_INSERT_TAIL(&pod->run->jobs->chores, pod, chore_link);
    start_chores(pod->run->jobs);
}

static orlop_status load_pod(struct jobs *jobs, struct orlop_call *call, const char *id)
{
    const char *dash = strrchr(id, '-');
    int64_t number = 0;
    if (!dash || !text_to_integer(dash + 1, &number) || number < 1)
        return ORLOP_OK;
    struct run *run = run_for(jobs, orlop_format(call, "%.*s", (int)(dash - id), id));
    struct pod *pod = run ? pod_new(run, number) : NULL;
    if (!pod)
        return orlop_fail(call, ORLOP_FINAL, "cannot take up %s/%s", jobs->pods_folder, id);
    pod->has_log = true;
    AUTO_CLOSE int folder_fd = pod_folder_open(jobs, id);
    bool readable = record_read_status(folder_fd, &pod->status);
    if (!readable && errno == EPROTONOSUPPORT)
        return orlop_fail(call, ORLOP_UNSUPPORTED,
                          "%s/%s was written by a newer orlop; run that version", jobs->pods_folder,
                          id);
    if (readable && pod_phase_is_final(pod->status.phase))
        return ORLOP_OK;
    AUTO_FREE char *text = file_read(folder_fd, RECORD_POD, RECORD_LARGEST, NULL);
    json_auto_t *record = json_parse(text);
    /* Assume that the Job was deleted. If it still exists, the watch corrects this. */
    const char *owner = json_text_at(record, "cronJob");
    run->owner = owner ? text_hash(owner) : run->owner;
    run->deleted = true;
    /* Count it as running even with no status: its supervisor may be about to write one. */
    pod->status.index = json_integer_at(record, "index", pod->status.index);
    pod->status.phase = POD_RUNNING;
    pod->admitted = true;
    jobs->admitted++;
    return ORLOP_OK;
}

orlop_status chores_load(struct jobs *jobs, struct orlop_call *call)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(jobs->pods_fd, ".");
    if (!folder)
        return orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", jobs->pods_folder);
    orlop_status status = ORLOP_OK;
    for (const struct dirent *entry; status == ORLOP_OK && (entry = folder_next(folder));)
        status = load_pod(jobs, call, entry->d_name);
    return status;
}
