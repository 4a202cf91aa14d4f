/* The pools, as objects that can only be read. Each is asked by itself, so that one which hangs
 * hides no other. */
#include "http/gather.h"
#include "http/routes.h"
#include "node/pool_report.h"
#include "node/pools.h"
#include "node/snapshots.h"

struct inquiry {
    struct gathering gathering;
    /* The one object that is asked for, or NULL for all. */
    char *name;
    /* By pool: its objects, or null until it has answered. NULL once the reply is sent. */
    json_t *reports;
    /* The snapshots of the one object, and how many of them have been measured. */
    json_t *snapshots;
    size_t measured;
};

static json_t *report_problem(const struct inquiry *inquiry, const char *pool, const char *problem)
{
    return pool_report(inquiry->gathering.agent->node, pool, &(struct survey){0}, &(struct map){0},
                       problem);
}

/* A pool that has a problem stands for all its spaces, since it cannot say which there are. */
static json_t *named_item(json_t *items, const char *name)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (text_equal(json_text_at(json_array_get(items, i), "metadata.name"), name))
            return json_array_get(items, i);
    }
    json_t *first = json_array_get(items, 0);
    return json_text_at(first, "status.problem") ? first : NULL;
}

static void answer(void *data, const struct orlop_http_request *request)
{
    struct inquiry *inquiry = data;
    json_auto_t *reports = TAKE(inquiry->reports);
    json_auto_t *items = json_array();
    bool whole = reports;
    const char *pool = NULL;
    json_t *report = NULL;
    json_object_foreach (reports, pool, report) {
        json_auto_t *silent =
            json_is_null(report) ? report_problem(inquiry, pool, POOL_SILENT_MESSAGE) : NULL;
        whole &= json_array_extend(items, silent ? silent : report) == 0;
    }
    if (!whole)
        http_respond_json(request, 503, NULL);
    else if (!inquiry->name)
        http_respond_json(request, 200,
                          json_pack("{s:s, s:s, s:O}", "apiVersion", API_POOL, "kind",
                                    KIND_POOL "List", "items", items));
    else if (named_item(items, inquiry->name))
        http_respond_json(request, 200, json_incref(named_item(items, inquiry->name)));
    else
        http_respond_failure(request, ORLOP_NOT_FOUND, "there is no such pool on this node");
}

static void inquiry_clear(void *data)
{
    struct inquiry *inquiry = data;
    free(inquiry->name);
    json_decref(inquiry->reports);
    json_decref(inquiry->snapshots);
}

static void on_snapshot(void *data, const struct orlop_snapshot_info *snapshot)
{
    const struct inquiry *inquiry = data;
    if (snapshot->flags & ORLOP_SNAPSHOT_INFO_MEASURED)
        json_put_at(json_array_get(inquiry->snapshots, inquiry->measured - 1), "usedBytes",
                    json_integer((json_int_t)snapshot->own_bytes));
}

/* Measuring may be slow, so it is done for one snapshot at a time, and only until the reply is due.
 * Ends the gathering's part after the last. */
static void measure_next(void *data, UNUSED orlop_status status, UNUSED const char *message)
{
    struct inquiry *inquiry = data;
    struct orlop_agent *agent = inquiry->gathering.agent;
    const char *id = json_text_of(json_array_get(inquiry->snapshots, inquiry->measured++), "id");
    struct error ignored;
    if (!id || !inquiry->reports || agent->runtime.stopping ||
        snapshots_list(agent->node, id, true, on_snapshot, measure_next, inquiry, &ignored) !=
            ORLOP_OK)
        gathering_done(&inquiry->gathering);
}

static void on_reported(void *data, const char *pool, json_t *items)
{
    struct inquiry *inquiry = data;
    if (inquiry->name)
        inquiry->snapshots =
            json_incref(json_at(named_item(items, inquiry->name), "status.volumeSnapshots"));
    json_object_set_new_nocheck(inquiry->reports, pool, items);
    measure_next(inquiry, ORLOP_OK, "");
}

static void ask(struct inquiry *inquiry, const char *pool)
{
    struct error error;
    bool asked = pools_ask(inquiry->gathering.agent->node->pools, pool, on_reported, inquiry,
                           &error) == ORLOP_OK;
    if (asked)
        gathering_expect(&inquiry->gathering);
    if (json_object_set_new_nocheck(inquiry->reports, pool,
                                    asked ? json_null()
                                          : report_problem(inquiry, pool, error.text)) != 0)
        json_decref(TAKE(inquiry->reports));
}

/* "POOL" and "POOL.SPACE" are both of that pool. */
static bool is_of_pool(const char *name, const char *pool)
{
    return text_starts(name, pool) && strcspn(name, ".") == strlen(pool);
}

void route_pools(void *data, const struct orlop_http_request *request)
{
    static const struct gathering_type type = {sizeof(struct inquiry), POOLS_PATIENCE, answer,
                                               inquiry_clear};
    struct orlop_agent *agent = data;
    if (!text_equal(request->method, "GET")) {
        http_respond(request, 405, NULL,
                     "pools can only be read: add, change or remove one under \"plugins\" in "
                     "orlopd's configuration",
                     0);
        return;
    }
    if (query_is_true(request, "watch") || orlop_pair_get(request->query, "labelSelector") ||
        orlop_pair_get(request->query, "fieldSelector")) {
        http_respond(request, 400, NULL,
                     "pools are measured on request, and take no watch or selector: ask again "
                     "instead, as with \"watch orlop get pools\"",
                     0);
        return;
    }
    struct inquiry *inquiry = gathering_new(&type, agent, request);
    if (!inquiry)
        return;
    const char *name = request->path + strlen(POOLS_PATH);
    name = text_or(name + (*name == '/'), NULL);
    json_auto_t *pools = pools_names(agent->node);
    inquiry->reports = pools && text_replace(&inquiry->name, name) ? json_object() : NULL;
    const char *pool = NULL;
    json_t *unused = NULL;
    json_object_foreach (pools, pool, unused) {
        if (inquiry->reports && (!name || is_of_pool(name, pool)))
            ask(inquiry, pool);
    }
    gathering_done(&inquiry->gathering);
}
