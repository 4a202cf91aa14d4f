#include "programs/orlop/columns.h"
#include "programs/orlop/details.h"
#include "programs/orlop/selection.h"
#include "support/cli/wait.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define TITLE_WIDTH 20

/* A field that is shown if it is there. No kind means every kind. */
struct fact {
    const char *kind;
    const char *title;
    const char *path;
    /* In place of a path. */
    const char *(*read)(json_t *object);
};

static const struct fact facts[] = {
    {KIND_CLASS, "Provisioner", "provisioner"},
    {KIND_CLASS, "Parameters", "parameters"},
    {KIND_CLASS, "Expandable", "allowVolumeExpansion"},
    {KIND_CLASS, "Reclaim policy", "reclaimPolicy"},
    {KIND_CLASS, "Binding mode", "volumeBindingMode"},
    {KIND_CLASS, "Mount options", "mountOptions"},
    {KIND_CLAIM, "Requested", CLAIM_REQUEST},
    {KIND_CLAIM, "Capacity", CLAIM_CAPACITY},
    {KIND_CLAIM, "Allocated", CLAIM_ALLOCATED},
    {KIND_CLAIM, "Resize status", CLAIM_RESIZE_STATUS},
    {KIND_CLAIM, "Volume", "spec.volumeName"},
    {KIND_VOLUME, "Capacity", VOLUME_CAPACITY},
    {KIND_VOLUME, "Claim", "spec.claimRef.name"},
    {KIND_VOLUME, "Claim's namespace", "spec.claimRef.namespace"},
    {KIND_VOLUME, "Driver", "spec.csi.driver"},
    {KIND_VOLUME, "Handle", "spec.csi.volumeHandle"},
    {KIND_VOLUME, "Attributes", "spec.csi.volumeAttributes"},
    {KIND_VOLUME, "Mount options", "spec.mountOptions"},
    {NULL, "StorageClass", .read = object_class},
    {NULL, "Access modes", "spec.accessModes"},
    {NULL, "Volume mode", "spec.volumeMode"},
    {KIND_EVENT, "About", "involvedObject"},
    {KIND_EVENT, "Type", "type"},
    {KIND_EVENT, "Reason", "reason"},
    {KIND_EVENT, "Message", "message"},
    {KIND_EVENT, "Count", "count"},
    {KIND_EVENT, "Last seen", "lastTimestamp"},
};

static const struct fact metadata[] = {
    {NULL, "Owned by", "metadata.ownerReferences"},
    {NULL, "Created", "metadata.creationTimestamp"},
    {NULL, "Deleted", "metadata.deletionTimestamp"},
    {NULL, "Labels", "metadata.labels"},
    {NULL, "Annotations", "metadata.annotations"},
    {NULL, "Finalizers", "metadata.finalizers"},
};

/* Only the first line of a value has a title. */
static void show(const char *title, const char *text)
{
    int padding = MAX(TITLE_WIDTH - (int)strlen(title) - (*title != '\0'), 1);
    if (!text_empty(text))
        say("%s%s%*s%s", title, *title ? ":" : "", padding, "", text);
}

static void show_value(const char *title, json_t *value)
{
    AUTO_BUFFER struct buffer items = {0};
    const char *key = NULL;
    json_t *child = NULL;
    size_t index = 0;
    json_object_foreach (value, key, child) {
        if (text_equal(key, ANNOTATION_LAST_APPLIED))
            continue;
        AUTO_FREE char *pair =
            must(text_format("%s=%s", key, text_or(json_string_value(child), "")));
        show(title, pair);
        title = "";
    }
    json_array_foreach (value, index, child) {
        const char *name = json_text_of(child, "name");
        buffer_join(&items, ", ", text_or(json_string_value(child), text_or(name, "?")));
    }
    if (json_is_boolean(value))
        buffer_printf(&items, "%s", json_is_true(value) ? "yes" : "no");
    if (json_is_integer(value))
        buffer_printf(&items, "%lld", json_integer_value(value));
    show(title, text_or(json_string_value(value), buffer_text(&items)));
}

/* Something with a reason and a message. */
static void show_verdict(const char *title, json_t *verdict)
{
    if (!json_is_object(verdict))
        return;
    AUTO_FREE char *line = must(text_format("%s: %s", text_or(json_text_of(verdict, "reason"), "?"),
                                            text_or(json_text_of(verdict, "message"), "")));
    show(title, line);
}

static void show_reclaim(json_t *volume)
{
    const char *policy = json_text_at(volume, "spec.persistentVolumeReclaimPolicy");
    if (policy)
        show("Reclaim policy", text_equal(policy, "Delete")
                                   ? "Delete: the data goes with the claim"
                                   : "Retain: the data outlives the claim");
}

static void show_consumer(json_t *consumer)
{
    const char *mounted = json_text_of(consumer, "mounted");
    AUTO_FREE char *line = must(text_format(
        "%s (%s %s): %s%s%s%s", text_or(json_text_of(consumer, "path"), "?"),
        text_or(json_text_of(consumer, "owner"), "?"), text_or(json_text_of(consumer, "name"), "?"),
        text_equal(mounted, "yes")  ? "mounted"
        : text_equal(mounted, "no") ? "not mounted"
                                    : "possibly mounted",
        json_true_at(consumer, "readOnly") ? ", read-only" : "",
        json_true_at(consumer, "released") ? ", to be unmounted" : "",
        json_true_at(consumer, "mountedElsewhere") ? ", also mounted elsewhere" : ""));
    show("  Used at", line);
    show("    Problem", json_text_of(consumer, "problem"));
}

static void show_node_state(json_t *volume)
{
    static const struct fact fields[] = {
        {NULL, "  Pool", "pool"},
        {NULL, "  Handle", "handle"},
        {NULL, "  Attributes", "attributes"},
        {NULL, "  Phase", "phase"},
        {NULL, "  Form", "form"},
        {NULL, "  Filesystem", "fsType"},
        {NULL, "  Format", "format"},
        {NULL, "  Attached", "attached"},
        {NULL, "  Source", "source"},
        {NULL, "  Staged", "staged"},
        {NULL, "  Staging path", "stagePath"},
        {NULL, "  Working on", "operation"},
        {NULL, "  Progress", "progress"},
        {NULL, "  Problem", "problem"},
    };
    if (!volume)
        return;
    say("On this node:");
    show_verdict("  Health", json_at(volume, "health"));
    if (json_is_null(json_at(volume, "health")))
        show("  Health", "OK");
    show("  Real size", quantity_approximate((uint64_t)json_integer_at(volume, "bytes", 0)).text);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        show_value(fields[i].title, json_at(volume, fields[i].path));
    if (json_is_false(json_at(volume, "sizeEnforced")))
        show("  Note", "the size is not enforced: nothing stops a writer at it");
    if (json_true_at(volume, "growthPending"))
        show("  Note", "the filesystem is smaller than the storage, and has yet to grow");
    if (json_true_at(volume, "inUseMark"))
        show("  Note", "it could not grow while mounted, and grows at its next mount");
    if (json_true_at(volume, "finalErrorMark"))
        show("  Note", "an earlier growth failed");
    json_t *consumers = json_at(volume, "consumers");
    if (json_array_size(consumers) == 0)
        show("  Used at", "nothing uses it");
    for (size_t i = 0; i < json_array_size(consumers); i++)
        show_consumer(json_array_get(consumers, i));
}

enum line_place {
    PLACE_HEAD,
    PLACE_BODY,
    PLACE_SECTIONS
};

static void show_line(const struct orlop_column *line, json_t *value)
{
    if (value && (line->flags & ORLOP_COLUMN_AGE)) {
        show(line->title, age_text(json_string_value(value), clock_wall()).text);
    } else if (*line->title) {
        show_value(line->title, value);
    } else {
        size_t index = 0;
        json_t *pair = NULL;
        json_array_foreach (value, index, pair)
            show_value(text_or(json_string_value(json_array_get(pair, 0)), ""),
                       json_array_get(pair, 1));
    }
}

/* The lines that plugins have for one place. */
static void show_added(json_t *object, json_t *details, enum line_place place)
{
    for (const struct orlop_view *const *view = plugins.views; *view; view++) {
        const struct orlop_column *line = object_is(object, (*view)->kind) ? (*view)->lines : NULL;
        for (; line && line->title; line++) {
            enum line_place own = !*line->title                         ? PLACE_SECTIONS
                                  : line->flags & ORLOP_COLUMN_HEADLINE ? PLACE_HEAD
                                                                        : PLACE_BODY;
            if (own == place)
                show_line(line, column_value(line, object, details));
        }
    }
}

static void show_conditions(json_t *object)
{
    AUTO_TABLE struct table table = {.indent = 2};
    size_t index = 0;
    json_t *condition = NULL;
    json_array_foreach (json_at(object, "status.conditions"), index, condition) {
        if (index == 0) {
            say("Conditions:");
            table_row(&table);
            table_titles(&table, "TYPE\tSTATUS\tAGE\tMESSAGE");
        }
        table_row(&table);
        table_cell(&table, "%s", text_or(json_text_of(condition, "type"), ""));
        table_cell(&table, "%s", text_or(json_text_of(condition, "status"), ""));
        table_cell(&table, "%s",
                   age_text(json_text_of(condition, "lastTransitionTime"), clock_wall()).text);
        table_cell(&table, "%s", text_or(json_text_of(condition, "message"), ""));
    }
    table_print(&table);
}

/* An event with no uid may be about any object of that name. */
static bool is_about(json_t *event, json_t *object)
{
    json_t *subject = json_at(event, "involvedObject");
    return object_is(object, json_text_of(subject, "kind")) &&
           text_equal(json_text_of(subject, "name"), object_name(object)) &&
           text_equal(text_or(json_text_of(subject, "uid"), object_uid(object)),
                      object_uid(object));
}

/* A new object with the events of each "NAMESPACE/NAME" of a kind, the oldest first. NULL on
 * failure, having said why. */
static json_t *fetch_events(struct invocation *call, const struct orlop_kind *kind)
{
    json_auto_t *list = client_get(&call->client, KIND_EVENT,
                                   kind_is_namespaced(kind) ? call->namespace_name : NULL, NULL);
    json_t *events = json_at(list, "items");
    if (!events)
        return NULL;
    /* In a cluster, other nodes have pools of the same names. */
    json_auto_t *agent =
        text_equal(kind->name, KIND_POOL) ? client_peek(&call->client, "/orlop/v1/version") : NULL;
    events_sort(events);
    json_t *by_subject = json_object();
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach (events, index, event) {
        if (agent && !text_equal(json_text_at(event, "source.host"), json_text_of(agent, "node")))
            continue;
        struct object_key key =
            object_key(kind_is_namespaced(kind) ? object_namespace(event) : NULL,
                       text_or(json_text_at(event, "involvedObject.name"), ""));
        if (!json_object_get(by_subject, key.text))
            json_object_set_new(by_subject, key.text, json_array());
        json_array_append(json_object_get(by_subject, key.text), event);
    }
    return by_subject;
}

/* A new array of one object's events. */
static json_t *events_about(json_t *by_subject, json_t *object)
{
    struct object_key key = object_key(object_namespace(object), object_name(object));
    json_t *events = json_array();
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach (json_object_get(by_subject, key.text), index, event) {
        if (is_about(event, object))
            json_array_append(events, event);
    }
    return events;
}

static void show_events(json_t *events)
{
    AUTO_TABLE struct table table = {.indent = 2};
    table_row(&table);
    table_titles(&table, "LAST SEEN\tTYPE\tREASON\tMESSAGE");
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach (events, index, event) {
        table_row(&table);
        table_cell(&table, "%s", event_age_text(event, clock_wall()).text);
        table_cell(&table, "%s", text_or(json_text_of(event, "type"), ""));
        table_cell(&table, "%s", text_or(json_text_of(event, "reason"), ""));
        table_cell(&table, "%s", text_or(json_text_of(event, "message"), ""));
    }
    if (json_array_size(table.rows) == 1) {
        show("Events", "none");
    } else {
        say("Events:");
        table_print(&table);
    }
}

static void describe(json_t *object, json_t *details, json_t *progress)
{
    show("Name", object_name(object));
    show("Namespace", object_namespace(object));
    show("Status", text_or(json_text_of(details, "status"), status_text(object)));
    if (progress) {
        AUTO_FREE char *state = must(
            text_format("%s%s: %s", text_or(json_text_of(progress, "state"), "Unknown"),
                        json_true_at(progress, "failed") ? ", failed and to be tried again" : "",
                        text_or(json_text_of(progress, "message"), "")));
        show("State", state);
    }
    show_added(object, details, PLACE_HEAD);
    show_reclaim(json_at(progress, "persistentVolume"));
    for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
        if (facts[i].read)
            show(facts[i].title, facts[i].read(object));
        else if (!facts[i].kind || object_is(object, facts[i].kind))
            show_value(facts[i].title, json_at(object, facts[i].path));
    }
    show_added(object, details, PLACE_BODY);
    for (size_t i = 0; i < ARRAY_SIZE(metadata); i++)
        show_value(metadata[i].title, json_at(object, metadata[i].path));
    show_added(object, details, PLACE_SECTIONS);
    show_node_state(json_at(progress, "volume"));
    show_conditions(object);
}

/* What describe() and show_events() show, as a new value. */
static json_t *describe_as_json(json_t *object, json_t *details, json_t *progress, json_t *events)
{
    return json_pack("{s:O, s:O?, s:O?, s:b, s:O?, s:O?, s:O, s:O}", "object", object, "state",
                     json_at(progress, "state"), "message", json_at(progress, "message"), "failed",
                     json_true_at(progress, "failed"), "persistentVolume",
                     json_at(progress, "persistentVolume"), "volume", json_at(progress, "volume"),
                     "details", details, "events", events);
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    struct selection selection;
    if (!format_is_among(call, "json") || !selection_from_operands(call, &selection))
        return EXIT_USAGE;
    json_auto_t *objects = selection_fetch(call, &selection);
    json_auto_t *list = option_given(call, "output") ? json_pack("{s:[]}", "items") : NULL;
    if (!objects)
        return EXIT_FAILURE;
    if (json_array_size(objects) == 0 && !list) {
        fputs("No resources found.\n", stderr);
        return EXIT_SUCCESS;
    }
    const char *kind = selection.kind->name;
    bool is_storage = text_equal(kind, KIND_CLAIM) || text_equal(kind, KIND_VOLUME);
    bool has_events = !text_equal(kind, KIND_EVENT);
    json_auto_t *details = details_fetch(call, selection.kind, objects);
    json_auto_t *by_subject = has_events ? fetch_events(call, selection.kind) : NULL;
    bool whole = by_subject || !has_events;
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        json_auto_t *progress = is_storage ? progress_now(&call->client, object) : NULL;
        json_auto_t *events = events_about(by_subject, object);
        json_t *own_details = json_array_get(details, index);
        if (list) {
            json_array_append_new(json_at(list, "items"),
                                  describe_as_json(object, own_details, progress, events));
        } else {
            fputs(index > 0 ? "\n" : "", stdout);
            describe(object, own_details, progress);
            if (by_subject)
                show_events(events);
        }
        if (is_storage && !progress)
            return EXIT_FAILURE;
    }
    if (list && whole)
        print_json(list);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct orlop_command command_describe = {
    .size = sizeof(command_describe),
    .flags = ORLOP_COMMAND_LISTS,
    .name = "describe",
    .group = GROUP_OBJECTS,
    .usage = "KIND [NAME...] [-l LABELS] [-o json]",
    .summary = "Say in plain words how an object stands, and what it is waiting for",
    .example = "orlop describe pvc data\n"
               "orlop describe pool NAME",
    .options = (const struct orlop_option[]){OPTION_SELECTOR, OPTION_OUTPUT("json"), {0}},
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
    .other_names = "info inspect status",
};
