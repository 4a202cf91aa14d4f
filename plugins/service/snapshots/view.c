/* Snapshots in `orlop get` and `describe`. */
#include "view.h"

#include "support/cli/names.h"
#include "support/kube/quantity.h"

#define DETAIL ORLOP_COLUMN_DETAIL
#define WIDE ORLOP_COLUMN_WIDE

json_t *details_by_content(struct client *client, const char *namespace_name, const char *name)
{
    AUTO_BUFFER struct buffer query = {0};
    if (namespace_name)
        buffer_printf(&query, "?namespace=%s", url_text(namespace_name).text);
    if (namespace_name && name)
        buffer_printf(&query, "&name=%s", url_text(name).text);
    json_auto_t *reply = client_peek(client, ROUTE_SNAPSHOTS "%s", buffer_text(&query));
    json_t *details = json_object();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(reply, "items"), index, item)
        json_object_set(details, json_text_of(item, "content"), item);
    return details;
}

struct short_text consistency_text(json_t *details)
{
    const char *word = json_text_of(details, "consistency");
    double pause = json_number_value(json_at(details, "pauseSeconds"));
    struct short_text text = {"one instant, cut while it was in use"};
    if (text_equal(word, "idle"))
        text = (struct short_text){"cut while nothing used it"};
    else if (text_equal(word, "per-file"))
        text = (struct short_text){"copied file by file while it was in use, so not one instant"};
    else if (text_equal(word, "frozen") && pause > 0)
        snprintf(text.text, sizeof(text.text), "one instant, for which writers waited %.0f ms",
                 pause * 1000);
    else if (text_equal(word, "frozen"))
        text = (struct short_text){"one instant, with all writes flushed"};
    return text;
}

static json_t *size_of(json_t *value)
{
    return value ? json_string(quantity_approximate((uint64_t)json_integer_value(value)).text)
                 : NULL;
}

static const char *status_of(json_t *snapshot, json_t *known)
{
    if (object_is_deleting(snapshot))
        return "Terminating";
    if (json_true_at(known, "lost"))
        return "Lost";
    return is_ready(snapshot) ? "Ready" : error_of(snapshot) ? "Failing" : "Pending";
}

static json_t *details_of(json_t *snapshot, json_t *known)
{
    uint64_t bytes = object_bytes(snapshot, "status.restoreSize");
    return json_pack(
        "{s:s, s:s?, s:s?, s:o?, s:o?, s:s?, s:s?, s:s?, s:s?, s:s?}", "status",
        status_of(snapshot, known), "claim",
        text_or(json_text_at(snapshot, SOURCE_CLAIM), json_text_of(known, "claim")), "size",
        bytes ? quantity_approximate(bytes).text : NULL, "own", size_of(json_at(known, "ownBytes")),
        "shared", size_of(json_at(known, "sharedBytes")), "pool", json_text_of(known, "pool"),
        "handle", json_text_of(known, "handle"), "consistency", json_text_of(known, "consistency"),
        "holds", json_at(known, "consistency") ? consistency_text(known).text : NULL, "problem",
        text_or(error_of(snapshot), json_text_of(known, "problem")));
}

static const char *snapshot_details(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *snapshots = json_parse_any(json);
    json_t *only = json_array_size(snapshots) == 1 ? json_array_get(snapshots, 0) : NULL;
    json_auto_t *known = details_by_content(
        &call->client, only ? object_namespace(only) : call->namespace_name, object_name(only));
    json_t *details = json_array();
    size_t index = 0;
    json_t *snapshot = NULL;
    json_array_foreach (snapshots, index, snapshot) {
        const char *content = text_or(json_text_at(snapshot, BOUND_CONTENT), "");
        json_array_append_new(details, details_of(snapshot, json_object_get(known, content)));
    }
    return invocation_return(call, details);
}

static void warn_of_loss(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim = json_parse(json);
    AUTO_FREE char *path = path_of(KIND_SNAPSHOT, object_namespace(claim), NULL);
    json_auto_t *list = client_peek(&call->client, "%s", path);
    size_t count = 0;
    size_t index = 0;
    json_t *snapshot = NULL;
    json_array_foreach (json_at(list, "items"), index, snapshot)
        count += text_equal(json_text_at(snapshot, SOURCE_CLAIM), object_name(claim));
    if (count > 0)
        warning("the snapshots of %s (%zu) stay, and keep their space until they are deleted",
                object_name(claim), count);
}

static const struct orlop_view snapshot_view = {
    .size = sizeof(snapshot_view),
    .flags = ORLOP_VIEW_HOLDS_DATA,
    .kind = KIND_SNAPSHOT,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"STATUS", "status", .flags = DETAIL},
            {"CLAIM", "claim", "<none>", DETAIL},
            {"SIZE", "size", "<none>", DETAIL},
            {"OWN", "own", "<unknown>", DETAIL},
            {"SHARED", "shared", "<unknown>", DETAIL},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            {"CONSISTENCY", "consistency", "<none>", DETAIL | WIDE},
            {"POOL", "pool", "<none>", DETAIL | WIDE},
            {"CONTENT", BOUND_CONTENT, "<none>", WIDE},
            {0},
        },
    .lines =
        (const struct orlop_column[]){
            {"Problem", "problem", .flags = DETAIL | ORLOP_COLUMN_HEADLINE},
            {"Claim", "claim", .flags = DETAIL},
            {"Cut at", "status.creationTime"},
            {"Holds", "holds", .flags = DETAIL},
            {"Size", "size", .flags = DETAIL},
            {"Own space", "own", .flags = DETAIL},
            {"Shared space", "shared", .flags = DETAIL},
            {"Handle", "handle", .flags = DETAIL},
            {"Content", BOUND_CONTENT},
            {0},
        },
    .details = snapshot_details,
};

static const struct orlop_view content_view = {
    .size = sizeof(content_view),
    .flags = ORLOP_VIEW_HOLDS_DATA,
    .kind = KIND_CONTENT,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"READYTOUSE", "status.readyToUse", "false"},
            {"RESTORESIZE", "status.restoreSize", "<none>"},
            {"DELETIONPOLICY", "spec.deletionPolicy"},
            {"VOLUMESNAPSHOT", CONTENT_REFERENCE ".name"},
            {"VOLUMESNAPSHOTNAMESPACE", CONTENT_REFERENCE ".namespace"},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            {"HANDLE", "status.snapshotHandle", "<none>", WIDE},
            {0},
        },
    .lines =
        (const struct orlop_column[]){
            {"Problem", "status.error.message", .flags = ORLOP_COLUMN_HEADLINE},
            {"Snapshot", CONTENT_REFERENCE ".name"},
            {"Its namespace", CONTENT_REFERENCE ".namespace"},
            {"Ready", "status.readyToUse"},
            {"Deletion policy", "spec.deletionPolicy"},
            {"Handle", "status.snapshotHandle"},
            {0},
        },
};

static const struct orlop_view class_view = {
    .size = sizeof(class_view),
    .kind = KIND_SNAPSHOT_CLASS,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"DRIVER", "driver"},
            {"DELETIONPOLICY", "deletionPolicy"},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            {0},
        },
    .lines = (const struct orlop_column[]){{"Driver", "driver"},
                                           {"Deletion policy", "deletionPolicy"},
                                           {0}},
};

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = KIND_CLAIM,
    .lines =
        (const struct orlop_column[]){
            {"Made from", "spec.dataSource.name"},
            {"Snapshots", ANNOTATION_SCHEDULE, .flags = ORLOP_COLUMN_ANNOTATION},
            {"Snapshots kept", ANNOTATION_KEEP, .flags = ORLOP_COLUMN_ANNOTATION},
            {0},
        },
    .warn_of_deletion = warn_of_loss,
};

const struct orlop_view *const snapshot_views[] = {&snapshot_view, &content_view, &class_view,
                                                   &claim_view, NULL};
