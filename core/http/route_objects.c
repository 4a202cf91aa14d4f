/* Objects under Kubernetes' REST paths. */
#include "http/routes.h"

struct address {
    /* The path, cut into the parts below. */
    char *text;
    const struct orlop_kind *kind;
    const char *namespace_name;
    const char *name;
    bool status;
};

/* A write on its way through the validators. */
struct write {
    struct orlop_agent *agent;
    const struct orlop_http_request *http;
    struct address address;
    struct store_request request;
    struct submission submission;
};

struct watch {
    const struct orlop_http_request *http;
    struct watcher *watcher;
    char *namespace_name;
    char *name;
};

static void address_clear(struct address *address)
{
    free(address->text);
}

static bool parse_address(const struct orlop_kind *const *kinds, const char *path,
                          struct address *address)
{
    char *rest = address->text = strdup(path + 1);
    bool grouped = text_equal(strsep(&rest, "/"), "apis");
    const char *group = grouped ? strsep(&rest, "/") : NULL;
    const char *version = strsep(&rest, "/");
    const char *plural = strsep(&rest, "/");
    if (text_equal(plural, "namespaces")) {
        address->namespace_name = strsep(&rest, "/");
        plural = strsep(&rest, "/");
    }
    address->name = text_or(strsep(&rest, "/"), NULL);
    address->status = text_equal(rest, "status");
    const struct orlop_kind *kind = address->kind = plural ? kind_from_word(kinds, plural) : NULL;
    return kind && kind->fields && text_equal(kind->plural, plural) &&
           text_equal(kind->api_version, object_key(group, version).text) &&
           (!rest || (address->status && address->name)) &&
           (kind_is_namespaced(kind) ? !address->name || !text_empty(address->namespace_name)
                                     : !address->namespace_name);
}

static void on_watched(void *data, const struct change *change)
{
    const struct watch *watch = data;
    if (change->type == ORLOP_OBJECT_SYNCED ||
        (watch->namespace_name && !text_equal(watch->namespace_name, change->namespace_name)) ||
        (watch->name && !text_equal(watch->name, change->name)))
        return;
    const char *type = change->type == ORLOP_OBJECT_GONE ? "DELETED"
                       : change->added                   ? "ADDED"
                                                         : "MODIFIED";
    AUTO_FREE char *line = text_format("{\"type\":\"%s\",\"object\":%s}", type, change->text);
    http_stream_line(watch->http, line);
}

static void watch_free(void *data)
{
    struct watch *watch = data;
    if (watch->watcher)
        objects_unwatch(watch->watcher);
    free(watch->namespace_name);
    free(watch->name);
    free(watch);
}

static orlop_status start_watch(struct orlop_agent *agent, const struct orlop_http_request *http,
                                const struct address *address, struct error *error)
{
    if (orlop_pair_get(http->query, "fieldSelector") ||
        orlop_pair_get(http->query, "labelSelector"))
        return fail(error, ORLOP_INVALID, "a watch takes no selector: filter its lines instead");
    struct watch *watch = calloc(1, sizeof(*watch));
    if (!watch)
        return fail_memory(error);
    watch->http = http;
    orlop_status status = text_replace(&watch->namespace_name, address->namespace_name) &&
                                  text_replace(&watch->name, address->name)
                              ? objects_watch(agent->objects, address->kind->name, on_watched,
                                              watch, &watch->watcher, error)
                              : fail_memory(error);
    if (status == ORLOP_OK)
        http_stream_begin(http, watch_free, watch);
    else
        watch_free(watch);
    return status;
}

static void write_free(struct write *write)
{
    address_clear(&write->address);
    json_decref(write->request.body);
    submission_clear(&write->submission);
    free(write);
}

static void write_fail(struct write *write, orlop_status status, const struct error *error)
{
    http_respond_failure(write->http, status, error->text);
    write_free(write);
}

static void write_finish(void *data, const struct reply *reply)
{
    struct write *write = data;
    http_respond_reply(http_token(write->http), reply);
    write_free(write);
}

static void on_admitted(void *data, const struct reply *reply, json_t *warnings)
{
    struct write *write = data;
    for (size_t i = 0; i < json_array_size(warnings); i++)
        http_warn(write->http, json_string_value(json_array_get(warnings, i)));
    if (reply->status != ORLOP_OK) {
        write_finish(write, reply);
        return;
    }
    struct error error;
    size_t index = 0;
    bool lost = !(write->request.flags & ORLOP_OBJECT_DRY_RUN) &&
                submission_reserve(&write->submission, &index, &error) != ORLOP_OK;
    orlop_status status =
        lost ? ORLOP_INVALID
             : objects_request(write->agent->objects, &write->request, write_finish, write, &error);
    if (status != ORLOP_OK)
        write_fail(write, status, &error);
}

static void admit(struct write *write, json_t *old)
{
    struct error error;
    const struct admission_case checked = {
        .submission = &write->submission,
        .request = write->request,
        .old = old,
        .setting.flags = query_is_true(write->http, "preflight") ? ORLOP_REVIEW_PREFLIGHT : 0};
    orlop_status status =
        admission_check(&write->agent->admission, &checked, on_admitted, write, &error);
    if (status != ORLOP_OK)
        write_fail(write, status, &error);
}

static void on_old_read(void *data, const struct reply *reply)
{
    if (reply->status == ORLOP_OK)
        admit(data, reply->body);
    else
        write_finish(data, reply);
}

/* Takes over the address and the body. */
static orlop_status start_write(struct orlop_agent *agent, const struct orlop_http_request *http,
                                struct address *address, const struct store_request *request,
                                struct error *error)
{
    struct write *write = malloc(sizeof(*write));
    if (!write)
        return fail_memory(error);
    *write = (struct write){agent, http, *address, *request, {&agent->admission.reservations}};
    address->text = NULL;
    json_incref(request->body);
    if (request->verb == ORLOP_VERB_CREATE) {
        admit(write, NULL);
        return ORLOP_OK;
    }
    const struct store_request read = {.verb = ORLOP_VERB_GET,
                                       .kind = request->kind,
                                       .namespace_name = request->namespace_name,
                                       .name = request->name};
    orlop_status status = objects_request(agent->objects, &read, on_old_read, write, error);
    if (status != ORLOP_OK)
        write_free(write);
    return status;
}

/* 0 if the method does not suit the path. */
static uint32_t verb_for(const char *method, const struct address *address)
{
    if (text_equal(method, "GET"))
        return address->name ? ORLOP_VERB_GET : ORLOP_VERB_LIST;
    if (!address->name)
        return text_equal(method, "POST") ? ORLOP_VERB_CREATE : 0;
    if (text_equal(method, "DELETE"))
        return address->status ? 0 : ORLOP_VERB_DELETE;
    return text_equal(method, "PUT")     ? ORLOP_VERB_REPLACE
           : text_equal(method, "PATCH") ? ORLOP_VERB_PATCH
                                         : 0;
}

void route_objects(void *data, const struct orlop_http_request *http)
{
    struct orlop_agent *agent = data;
    CLEANUP(address_clear) struct address address = {0};
    if (!parse_address(agent->registry.additions.kinds, http->path, &address)) {
        http_respond_failure(http, ORLOP_NOT_FOUND, "orlop serves no such resource");
        return;
    }
    uint32_t verb = verb_for(http->method, &address);
    bool reads = verb == ORLOP_VERB_GET || verb == ORLOP_VERB_LIST;
    const char *type = text_or(http_request_header(http, "Content-Type"), "");
    if (verb == 0) {
        http_respond_failure(http, ORLOP_UNSUPPORTED, "that method does not suit this path");
        return;
    }
    if (verb == ORLOP_VERB_PATCH && strstr(type, "-patch+") && !strstr(type, "/merge-patch+json")) {
        http_respond(http, 415, NULL, "send the patch as application/merge-patch+json", 0);
        return;
    }
    if (strlen(http->body) > OBJECT_MOST_BYTES) {
        http_respond(http, 413, NULL, OBJECT_TOO_LARGE, 0);
        return;
    }
    bool has_body = !reads && (verb != ORLOP_VERB_DELETE || *http->body);
    json_auto_t *body = has_body ? http_json_body(http) : NULL;
    if (has_body && !body)
        return;

    const struct store_request request = {
        .verb = verb,
        .flags = (address.status && !reads ? ORLOP_OBJECT_STATUS : 0U) |
                 (query_is_dry_run(http) || (verb == ORLOP_VERB_DELETE && json_at(body, "dryRun"))
                      ? ORLOP_OBJECT_DRY_RUN
                      : 0U),
        .kind = address.kind->name,
        .namespace_name = address.namespace_name,
        .name = address.name,
        .body = body,
        .field_selector = orlop_pair_get(http->query, "fieldSelector"),
        .label_selector = orlop_pair_get(http->query, "labelSelector")};
    struct error error;
    orlop_status status = verb == ORLOP_VERB_DELETE
                              ? claims_check_deletion(agent->claims, request.kind,
                                                      request.namespace_name, request.name, &error)
                              : ORLOP_OK;
    if (status != ORLOP_OK) {
        http_respond_failure(http, status, error.text);
        return;
    }
    if (reads && query_is_true(http, "watch"))
        status = start_watch(agent, http, &address, &error);
    else if (reads || verb == ORLOP_VERB_DELETE)
        status =
            objects_request(agent->objects, &request, http_respond_reply, http_token(http), &error);
    else
        status = start_write(agent, http, &address, &request, &error);
    if (status != ORLOP_OK)
        http_respond_failure(http, status, error.text);
}
