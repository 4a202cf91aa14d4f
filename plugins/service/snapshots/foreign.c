/* Contents in a cluster whose storage is another node's. Its agent sees to them, unless there is no
 * such Node: a deletion would then never end, and an import would wait without a word. */
#include "snapshots.h"
#include "support/time/clock.h"

#define HEAD_START (2 * ORLOP_SECOND)

struct foreign_job {
    struct job job;
    int64_t turn;
};

bool foreign_await_turn(struct job *job, int64_t *turn)
{
    int64_t now = clock_wall();
    if (!*turn || *turn > now + HEAD_START)
        *turn = now + HEAD_START;
    if (now >= *turn)
        return true;
    job_wait(job, *turn);
    return false;
}

bool foreign_is_waiting(json_t *content)
{
    return object_is_deleting(content) || (json_at(content, SOURCE_HANDLE) && !is_ready(content));
}

static const char *node_of(json_t *content)
{
    return strchr(content_handle(content), '@') + 1;
}

bool foreign_node_is_gone(struct job *job, json_t *content)
{
    json_t *node = NULL;
    if (!job_get(job, KIND_NODE, NULL, node_of(content), &node))
        return false;
    if (node)
        job_wait(job, clock_wall() + UNTAKEN_POLL);
    return !node;
}

static void release(struct job *job, json_t *content)
{
    if (!content_may_go(job, content))
        return;
    snapshots_event(job->service, content, ORLOP_EVENT_WARNING, "NodeDeleted",
                    "The node %s no longer exists, so the content is released with its storage "
                    "left there; if the node returns, orlop recover finds that",
                    node_of(content));
    job_patch(job, content, 0, object_finalizer_patch(content, FINALIZER_CONTENT, false));
}

static void refuse_import(struct job *job, json_t *content)
{
    char problem[512];
    snprintf(problem, sizeof(problem),
             "its snapshotHandle names the node %.253s, which does not exist", node_of(content));
    if (text_equal(error_of(content), problem))
        job_done(job);
    else
        job_patch(job, content, ORLOP_OBJECT_STATUS,
                  json_pack("{s:o}", "status", status_of_failure(problem)));
}

static bool is_concern(const struct snapshots *service, json_t *content)
{
    return is_our_driver(service, json_text_at(content, "spec.driver")) &&
           content_is_foreign(service, content) && foreign_is_waiting(content);
}

static void run(struct job *job)
{
    struct foreign_job *own = CONTAINER_OF(job, struct foreign_job, job);
    json_auto_t *cached = snapshots_cached(job->service, KIND_CONTENT, NULL, job->name);
    json_t *content = NULL;
    if (cached && (!foreign_await_turn(job, &own->turn) ||
                   !job_get(job, KIND_CONTENT, NULL, job->name, &content)))
        return;
    if (!is_concern(job->service, content))
        job_done(job);
    else if (!foreign_node_is_gone(job, content))
        return;
    else if (object_is_deleting(content))
        release(job, content);
    else
        refuse_import(job, content);
}

static const struct job_type foreign_type = {"foreign content", sizeof(struct foreign_job), run};

void foreign_wake(struct snapshots *service, const char *name)
{
    job_wake(service, &foreign_type, NULL, name);
}
