/* A pod as the agent sees it: pending while it waits for room and its volumes, then running under
 * a supervisor, and at last a record of how it ended. */
#include "jobs.h"

#include "pod_claim.h"

#include "support/batch/job_cgroup.h"
#include "support/time/clock.h"

#include <inttypes.h>
#include <sys/socket.h>

#define FIRST_RETRY (100 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (30 * ORLOP_SECOND)
/* The supervisor enforces the Job's deadline this much later, so that a live agent acts first. */
#define SUPERVISOR_DEFERENCE (250 * ORLOP_MILLISECOND)

struct pod *pod_new(struct run *run, int64_t number)
{
    struct pod *pod = calloc(1, sizeof(*pod));
    if (!pod)
        return NULL;
    *pod = (struct pod){.run = run, .number = number, .status.index = -1, .socket_fd = -1};
    struct pod *before = TAILQ_LAST(&run->pods, pod_list);
    while (before && before->number > number)
        before = TAILQ_PREV(before, pod_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&run->pods, before, pod, link);
    else
        TAILQ_INSERT_HEAD(&run->pods, pod, link);
    return pod;
}

static void disconnect(struct pod *pod)
{
    if (pod->socket_watch)
        pod->run->jobs->client->api->io_free(TAKE(pod->socket_watch));
    cleanup_close(&pod->socket_fd);
    pod->socket_fd = -1;
}

void pod_free(struct pod *pod)
{
    disconnect(pod);
    TAILQ_REMOVE(&pod->run->pods, pod, link);
    free(pod->record);
    free(pod);
}

struct pod_id pod_id(const struct pod *pod)
{
    struct pod_id id;
    snprintf(id.text, sizeof(id.text), "%s-%" PRId64, pod->run->uid, pod->number);
    return id;
}

struct object_key pod_name(const struct pod *pod)
{
    struct object_key name;
    snprintf(name.text, sizeof(name.text), "%.63s-%" PRId64, text_or(pod->run->name, "deleted"),
             pod->number);
    return name;
}

static void dismiss(struct pod *pod)
{
    if (!pod->admitted)
        return;
    claims_release(pod);
    free(TAKE(pod->record));
    pod->admitted = false;
    pod->run->jobs->admitted--;
    if (pod->run->deleted)
        runs_note_change(pod->run->jobs);
}

void pod_set_back(struct pod *pod)
{
    pod->retry_at = agenda_now(&pod->run->jobs->agenda) +
                    backoff_delay(++pod->setbacks, FIRST_RETRY, LONGEST_RETRY);
}

static json_t *pod_object(const struct pod *pod, json_t *job)
{
    json_auto_t *object = json_deep_copy(json_at(job, "spec.template"));
    bool whole =
        object && json_put_at(object, "metadata.name", json_string(pod_name(pod).text)) &&
        json_put_at(object, "metadata.namespace", json_string(pod->run->namespace_name)) &&
        json_put_at(object, "metadata.uid", json_string(pod_id(pod).text)) &&
        json_put_at(object, "spec.nodeName", json_string(pod->run->jobs->context->node_name));
    return whole ? TAKE(object) : NULL;
}

/* Steals `claims`. */
static char *print_record(const struct pod *pod, json_t *job, json_t *claims)
{
    const struct jobs *jobs = pod->run->jobs;
    struct object_key name = pod_name(pod);
    struct pod_id id = pod_id(pod);
    const struct job_pod names = {pod->run->namespace_name, pod->run->name, name.text, id.text};
    json_auto_t *record = json_pack(
        "{si so so so sO sI sI sI sI ss ss ss*}", "version", RECORD_VERSION, "claims", claims,
        "pod", pod_object(pod, job), "volumePlaces", claims_places(jobs), "hostMounts",
        jobs->host_mounts, "index", (json_int_t)pod->status.index, "backoffLimit",
        (json_int_t)json_integer_at(job, "spec.backoffLimit", 6), "retryDelay",
        (json_int_t)jobs->retry_delay, "logLimit", (json_int_t)jobs->log_limit, "agentCgroup",
        job_cgroup_agent(jobs->context).text, "podCgroup", job_cgroup_pod(&names).text, "cronJob",
        json_text_at(job_cronjob_reference(job), "uid"));
    return json_print(record);
}

static bool has_admitted_pod(const struct run *run)
{
    const struct pod *pod = TAILQ_FIRST(&run->pods);
    while (pod && !pod->admitted)
        pod = TAILQ_NEXT(pod, link);
    return pod;
}

/* Notes a wait that ends by itself. It gets no event, or a burst of Jobs would bring many. */
static void note_wait(struct run *run, const char *cause)
{
    run->obstacle_reason = NULL;
    text_replace(&run->obstacle, cause);
}

/* A deleted Job is gone at once, but its processes have a grace period. Under Forbid and Replace
 * they must not meet those of the next Job. */
static bool predecessor_lingers(struct run *run, json_t *job)
{
    const struct orlop_client *client = run->jobs->client;
    const struct run *other = NULL;
    map_foreach (&run->jobs->runs, other) {
        if (other->deleted && run->owner && other->owner == run->owner && has_admitted_pod(other))
            break;
    }
    const char *name = json_text_at(job_cronjob_reference(job), "name");
    json_auto_t *cronjob =
        other ? json_parse(client->api->object_get(client, KIND_CRONJOB, run->namespace_name, name))
              : NULL;
    if (text_equal(text_or(json_text_at(cronjob, "spec.concurrencyPolicy"), "Allow"), "Allow"))
        return false;
    note_wait(run, "the processes of the Job before it have not ended yet");
    return true;
}

static void admit(struct pod *pod, json_t *job)
{
    struct run *run = pod->run;
    struct jobs *jobs = run->jobs;
    if (!claims_are_usable(run, job) || predecessor_lingers(run, job) ||
        !ephemeral_prepare(pod, job)) {
        /* Another of its pods may be ready, and must not lose its place in line. */
        if (run->wait_item.list != &jobs->awaiting_room)
            agenda_move(&jobs->awaiting_change, &run->wait_item);
        return;
    }
    bool may_go = run->has_turn || TAILQ_EMPTY(&jobs->awaiting_room);
    run->has_turn = false;
    if (jobs->admitted >= jobs->max_pods || !may_go) {
        note_wait(run, "as many pods are running as plugins.jobs.max_pods allows");
        agenda_move(&jobs->awaiting_room, &run->wait_item);
        return;
    }
    jobs->admitted++;
    pod->admitted = true;
    pod->mount_failed = false;
    json_auto_t *named = pod_claims_named(job, pod_name(pod).text);
    pod->record = named ? print_record(pod, named, claims_mount(pod, named)) : NULL;
}

/* activeDeadlineSeconds must count from a stored start time, which a crash cannot reset. */
static bool start_is_recorded(json_t *job)
{
    return json_at(job, "status.startTime") && !job_true_condition(job, "Suspended");
}

static void advance_pending(struct pod *pod, json_t *job)
{
    if (!pod->admitted && start_is_recorded(job))
        admit(pod, job);
    if (!pod->admitted || pod->mounting > 0)
        return;
    if (pod->mount_failed || !pod->record) {
        dismiss(pod);
        pod_set_back(pod);
        return;
    }
    pod->status.phase = POD_RUNNING;
    pod->has_log = true;
    chore_request(pod, CHORE_ATTEND);
}

static void supervisor_spoke(void *data, int32_t fd, uint32_t events UNUSED)
{
    struct pod *pod = data;
    char byte = 0;
    ssize_t count = recv(fd, &byte, 1, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0)
        disconnect(pod);
    pod->changed = true;
    run_wake(pod->run);
}

static bool tell(const struct pod *pod, const char *order)
{
    return send(pod->socket_fd, order, strlen(order), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void send_orders(struct pod *pod, int64_t deadline)
{
    if (pod->order && !pod->order_sent)
        pod->order_sent = tell(pod, pod->order);
    if (pod->order || deadline == pod->deadline_sent)
        return;
    int64_t left = MAX(deadline - agenda_now(&pod->run->jobs->agenda), 0);
    char order[48];
    snprintf(order, sizeof(order), ORDER_DEADLINE "%" PRId64,
             deadline == AGENDA_NEVER ? -1 : (left + SUPERVISOR_DEFERENCE) / ORLOP_MILLISECOND);
    if (tell(pod, order))
        pod->deadline_sent = deadline;
}

static void connect_to(struct pod *pod, int socket_fd)
{
    const struct orlop_client *client = pod->run->jobs->client;
    pod->socket_fd = socket_fd;
    pod->order_sent = false;
    pod->deadline_sent = 0;
    pod->socket_watch =
        client->api->io_new(client, socket_fd, ORLOP_IO_READ, supervisor_spoke, pod);
    if (!pod->socket_watch) {
        disconnect(pod);
        pod_set_back(pod);
    }
}

void pod_attended(struct pod *pod, const struct pod_status *status, int socket_fd, bool lost,
                  const char *problem)
{
    struct run *run = pod->run;
    bool launched = pod->record;
    free(TAKE(pod->record));
    if (socket_fd >= 0)
        connect_to(pod, socket_fd);
    if (!status) {
        run_obstructed(run, "FailedCreate", "Error running pod %s: %s", pod_name(pod).text,
                       problem);
        pod_set_back(pod);
        pod->changed = true;
        if (lost) {
            dismiss(pod);
            pod->status.phase = POD_PENDING;
        }
        return;
    }
    if (launched) {
        free(TAKE(run->obstacle));
        run_event(run, 0, "SuccessfulCreate", "Created pod: %s", pod_name(pod).text);
    } else if (socket_fd >= 0) {
        /* Back off, so that a supervisor that keeps dying is not restarted in a tight loop. */
        pod_set_back(pod);
    }
    bool failed = status->phase == POD_FAILED || status->failures > pod->status.failures;
    pod->status = *status;
    if (failed && !pod->order)
        run_event(run, ORLOP_EVENT_WARNING | ORLOP_EVENT_MINOR, "PodFailed", "Pod %s: %s",
                  pod_name(pod).text, status->message);
    if (pod_phase_is_final(status->phase)) {
        disconnect(pod);
        dismiss(pod);
    }
}

int64_t pod_advance(struct pod *pod, json_t *job, int64_t deadline)
{
    if (pod->socket_fd >= 0)
        send_orders(pod, deadline);
    if (pod->chore != CHORE_NONE || pod->mounting > 0)
        return AGENDA_NEVER;
    if (pod->status.phase == POD_PENDING && pod->order) {
        dismiss(pod);
        /* The Job's plan may change now that this pod is gone. */
        run_wake(pod->run);
        pod_free(pod);
        return AGENDA_NEVER;
    }
    bool needs_attention = pod->status.phase == POD_RUNNING && (pod->changed || pod->socket_fd < 0);
    bool is_leftover = pod_phase_is_final(pod->status.phase) && !job;
    if (pod->status.phase != POD_PENDING && !needs_attention && !is_leftover)
        return AGENDA_NEVER;
    /* A retry that seems far off was set before the clock was stepped back. */
    int64_t now = agenda_now(&pod->run->jobs->agenda);
    if (pod->retry_at > now && pod->retry_at <= now + LONGEST_RETRY)
        return pod->retry_at;

    pod->retry_at = 0;
    pod->changed = false;
    if (pod->status.phase == POD_PENDING)
        advance_pending(pod, job);
    else
        chore_request(pod, is_leftover ? CHORE_REMOVE : CHORE_ATTEND);
    return pod->retry_at ? pod->retry_at : AGENDA_NEVER;
}
