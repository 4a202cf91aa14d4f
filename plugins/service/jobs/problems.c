/* What keeps unfinished Jobs from succeeding, for `orlop get`, `describe` and `doctor`. */
#include "jobs.h"

/* The pod whose failure is the Job's latest news, or NULL. */
static const struct pod *failing_pod(const struct run *run)
{
    for (const struct pod *pod = TAILQ_LAST(&run->pods, pod_list);
         pod && pod->status.phase != POD_SUCCEEDED; pod = TAILQ_PREV(pod, pod_list, link)) {
        if (pod->status.phase == POD_FAILED || pod->status.failures > 0)
            return pod;
    }
    return NULL;
}

static bool is_obstructed(const struct run *run)
{
    const struct pod *last = TAILQ_LAST(&run->pods, pod_list);
    return run->obstacle && run->obstacle_reason && last && last->status.phase == POD_PENDING;
}

/* A new item of /orlop/v1/job/problems, or NULL if nothing is wrong. */
static json_t *problem_of(const struct run *run)
{
    const struct pod *failing = failing_pod(run);
    bool obstructed = is_obstructed(run);
    if (!run->name || run->deleted || run->finished || (!failing && !obstructed))
        return NULL;
    bool usual = text_equal(run->namespace_name, "default");
    json_t *advice = json_sprintf("see \"orlop %s %s%s%s\"", obstructed ? "describe job" : "logs",
                                  run->name, usual ? "" : " -n ", usual ? "" : run->namespace_name);
    AUTO_FREE char *message =
        obstructed ? text_format("the Job %s cannot start: %s", run->name, run->obstacle)
                   : text_format("the Job %s is tried again after a failure: %s", run->name,
                                 failing->status.message);
    return json_pack("{ss ss ss? s{ss so so}}", "namespace", run->namespace_name, "name", run->name,
                     "cronJob", run->owner_name, "problem", "reason",
                     obstructed ? run->obstacle_reason : "Retrying", "message",
                     json_from_text(message), "advice", advice);
}

json_t *problems_list(const struct jobs *jobs, const char *namespace_name, const char *name)
{
    json_t *items = json_array();
    const struct run *run = NULL;
    map_foreach (&jobs->runs, run) {
        bool chosen = (!namespace_name || text_equal(run->namespace_name, namespace_name)) &&
                      (!name || text_equal(run->name, name) || text_equal(run->owner_name, name));
        json_t *item = chosen ? problem_of(run) : NULL;
        if (item)
            json_array_append_new(items, item);
    }
    return items;
}

/* A CronJob's Jobs may pile up behind one cause, so the first stands for them all. */
void problems_examine(void *data, struct orlop_call *call)
{
    json_auto_t *items = problems_list(data, NULL, NULL);
    json_auto_t *told = json_object();
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (items, i, item) {
        const char *namespace_name = json_text_at(item, "namespace");
        const char *cronjob = json_text_at(item, "cronJob");
        struct object_key owner = object_key(namespace_name, text_or(cronjob, ""));
        if (cronjob && json_object_get(told, owner.text))
            continue;
        json_object_set(told, owner.text, json_true());
        AUTO_FREE char *what = text_format(
            "%s %s: %s", cronjob ? "the CronJob" : "in the namespace",
            cronjob ? owner.text : namespace_name, json_text_at(item, "problem.message"));
        if (what)
            call->host->finding(call, ORLOP_FINDING_WARNING, what,
                                json_text_at(item, "problem.advice"));
    }
}
