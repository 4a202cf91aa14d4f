#include "http/routes.h"

#include "node/holders.h"
#include "node/query.h"
#include "objects/apply.h"

#define VOLUMES_PATH "/orlop/v1/volumes"

bool query_is_true(const struct orlop_http_request *request, const char *key)
{
    const char *value = orlop_pair_get(request->query, key);
    return text_equal(value, "true") || text_equal(value, "1");
}

/* Whatever its value: a mistaken one must not turn a trial into a write. */
bool query_is_dry_run(const struct orlop_http_request *request)
{
    return orlop_pair_get(request->query, "dryRun");
}

static void respond_items(const struct orlop_http_request *request, json_t *items)
{
    http_respond_json(request, 200, json_pack("{s:o}", "items", items));
}

/* Responds with the error if passing the request on failed at once. */
static void handed_on(const struct orlop_http_request *request, orlop_status status,
                      const struct error *error)
{
    if (status != ORLOP_OK)
        http_respond_failure(request, status, error->text);
}

static void route_health(UNUSED void *data, const struct orlop_http_request *request)
{
    http_respond(request, 200, NULL, "ok\n", 3);
}

static void route_ready(void *data, const struct orlop_http_request *request)
{
    const char *reason = agent_unready(data);
    if (reason)
        http_respond_failure(request, ORLOP_TRANSIENT, reason);
    else
        route_health(data, request);
}

static void route_version(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    if (!http_expect(request, "GET"))
        return;
    http_respond_json(request, 200,
                      json_pack("{s:s, s:s, s:s, s:b, s:o}", "version", ORLOP_VERSION, "node",
                                agent->runtime.node_name, "driver", agent->runtime.driver_name,
                                "sharedStore", registry_store_is_shared(&agent->registry),
                                "commandFiles", registry_command_files(&agent->registry)));
}

static void route_plugins(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    if (http_expect(request, "GET"))
        respond_items(request, registry_describe(&agent->registry));
}

static bool has_consumer(const struct volume *volume, const char *name, const char *alias)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (text_equal(consumer->spec.name, name) &&
            (!alias || text_equal(consumer->spec.alias, alias)))
            return true;
    }
    return false;
}

static void route_volumes(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    if (!http_expect(request, "GET"))
        return;
    const char *name = orlop_pair_get(request->query, "consumer");
    json_t *items = json_array();
    const struct volume *volume = NULL;
    map_foreach (&agent->node->volumes, volume) {
        if (volume->record.phase != PHASE_GONE &&
            (!name || has_consumer(volume, name, orlop_pair_get(request->query, "alias"))))
            json_array_append_new(items, volume_describe(volume));
    }
    respond_items(request, items);
}

static void route_volume(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    if (!http_expect(request, "GET"))
        return;
    const struct volume *volume =
        node_volume(agent->node, request->path + strlen(VOLUMES_PATH "/"));
    if (volume)
        http_respond_json(request, 200, volume_describe(volume));
    else
        http_respond_failure(request, ORLOP_NOT_FOUND, "there is no such volume on this node");
}

static void route_unhealthy(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    if (!http_expect(request, "GET"))
        return;
    json_t *items = json_array();
    const struct volume *volume = NULL;
    map_foreach (&agent->node->volumes, volume) {
        const struct record *record = &volume->record;
        const struct health *health = &volume->health;
        if (health->reason)
            json_array_append_new(items,
                                  json_pack("{s:s, s:s?, s:s?, s:s, s:s, s:b}", "volume",
                                            record->id, "namespace", record->claim_namespace,
                                            "claim", record->claim_name, "reason", health->reason,
                                            "message", health->message, "broken", health->broken));
    }
    respond_items(request, items);
}

static void on_holders(void *request, const char *names)
{
    http_respond_json(request, 200, json_pack("{s:o}", "holders", json_from_text(names)));
}

static void route_holders(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    struct error error;
    if (http_expect(request, "GET"))
        handed_on(request,
                  holders_of_volume(agent->node, orlop_pair_get(request->query, "volume"),
                                    on_holders, http_token(request), &error),
                  &error);
}

static void on_room(void *request, const struct answer *answer)
{
    if (answer->status != ORLOP_OK)
        http_respond_failure(request, answer->status, answer->message);
    else
        http_respond_json(request, 200,
                          json_pack("{s:I, s:I}", "bytes", (json_int_t)answer->bytes,
                                    "availableBytes",
                                    (json_int_t)MIN(answer->capacity.available_bytes, INT64_MAX)));
}

static void route_room(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    const char *volume = orlop_pair_get(request->query, "volume");
    struct error error;
    if (text_empty(volume))
        http_respond(request, 400, NULL, "give ?volume=ID", 0);
    else if (http_expect(request, "GET"))
        handed_on(request,
                  query_volume_room(agent->node, volume, on_room, http_token(request), &error),
                  &error);
}

static void on_inspected(void *request, const struct answer *answer)
{
    if (answer->status != ORLOP_OK)
        http_respond_failure(request, answer->status, answer->message);
    else
        http_respond_json(request, 200,
                          json_pack("{s:o, s:I, s:s, s:b}", "handle",
                                    json_from_text(answer->handle), "bytes",
                                    (json_int_t)answer->bytes, "pool", answer->pool, "mayFormat",
                                    answer->may_format));
}

static void route_inspect(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    json_auto_t *body = http_expect(request, "POST") ? http_json_body(request) : NULL;
    const struct volume_request asked = {.handle = json_text_at(body, "handle"),
                                         .parameters = json_at(body, "parameters")};
    struct error error;
    if (body)
        handed_on(request,
                  query_inspect(agent->node, &asked, on_inspected, http_token(request), &error),
                  &error);
}

static void route_apply(void *data, const struct orlop_http_request *request)
{
    struct orlop_agent *agent = data;
    json_auto_t *body = http_expect(request, "POST") ? http_json_body(request) : NULL;
    if (!body)
        return;
    unsigned flags = (query_is_dry_run(request) ? APPLY_DRY_RUN : 0U) |
                     (query_is_true(request, "createOnly") ? APPLY_CREATE_ONLY : 0U);
    struct error error;
    handed_on(request,
              apply_start(&agent->admission, body, flags, http_respond_reply, http_token(request),
                          &error),
              &error);
}

static void route_recover(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    struct error error;
    if (http_expect(request, "POST"))
        handed_on(request,
                  claims_recover(agent->claims, query_is_dry_run(request), http_respond_reply,
                                 http_token(request), &error),
                  &error);
}

static void route_undelete(void *data, const struct orlop_http_request *request)
{
    const struct orlop_agent *agent = data;
    const char *claim = orlop_pair_get(request->query, "claim");
    struct error error;
    if (text_empty(claim))
        http_respond(request, 400, NULL, "give ?namespace=NS&claim=NAME", 0);
    else if (http_expect(request, "POST"))
        handed_on(request,
                  claims_undelete(agent->claims,
                                  text_or(orlop_pair_get(request->query, "namespace"), "default"),
                                  claim, http_respond_reply, http_token(request), &error),
                  &error);
}

orlop_status routes_add(struct orlop_agent *agent)
{
    static const struct {
        const char *path;
        orlop_route_fn *handle;
        uint32_t flags;
    } routes[] = {
        {"/healthz", route_health, ORLOP_ROUTE_PUBLIC},
        {"/readyz", route_ready, ORLOP_ROUTE_PUBLIC},
        {"/metrics", route_metrics, ORLOP_ROUTE_PUBLIC},
        {"/api/", route_objects},
        {"/apis/", route_objects},
        {POOLS_PATH, route_pools},
        {POOLS_PATH "/", route_pools},
        {"/orlop/v1/apply", route_apply},
        {"/orlop/v1/doctor", route_doctor},
        {"/orlop/v1/health", route_unhealthy},
        {"/orlop/v1/holders", route_holders},
        {"/orlop/v1/inspect", route_inspect},
        {"/orlop/v1/plugins", route_plugins},
        {"/orlop/v1/progress", route_progress},
        {"/orlop/v1/recover", route_recover},
        {"/orlop/v1/room", route_room},
        {"/orlop/v1/undelete", route_undelete},
        {"/orlop/v1/version", route_version},
        {VOLUMES_PATH, route_volumes},
        {VOLUMES_PATH "/", route_volume},
    };
    agent->progress = progress_new(agent);
    orlop_status status = agent->progress ? ORLOP_OK : fail_memory(&agent->error);
    for (size_t i = 0; status == ORLOP_OK && i < ARRAY_SIZE(routes); i++)
        status = http_add_route(agent->http, routes[i].path, routes[i].flags, routes[i].handle,
                                agent, &agent->error);
    return status;
}
