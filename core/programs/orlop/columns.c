#include "programs/orlop/columns.h"

#include "programs/orlop/details.h"
#include "support/cli/names.h"
#include "support/time/clock.h"

#include <inttypes.h>

#define NONE "<none>"
#define UNSET "<unset>"

struct column;
typedef void cell_writer(struct table *table, const struct column *column, const struct view *view,
                         json_t *object);

struct column {
    const char *title;
    cell_writer *write;
    /* For the writers that serve several columns: what to show, and what if that is absent. */
    const char *path;
    const char *absent;
    bool wide;
};

#define CELL(name)                                                                                 \
    static void name(struct table *table, UNUSED const struct column *column,                      \
                     UNUSED const struct view *view, UNUSED json_t *object)

struct short_text age_text(const char *timestamp, int64_t now)
{
    int64_t time = 0;
    return timestamp_parse(timestamp, &time) ? duration_text(now - time)
                                             : (struct short_text){NONE};
}

const char *status_text(json_t *object)
{
    return object_is_deleting(object) ? "Terminating" : json_text_at(object, "status.phase");
}

/* When it was last seen, in RFC 3339; or NULL. */
static const char *event_time(json_t *event)
{
    static const char *const paths[] = {"series.lastObservedTime", "lastTimestamp", "eventTime",
                                        "firstTimestamp", "metadata.creationTimestamp"};
    const char *time = NULL;
    for (size_t i = 0; !time && i < ARRAY_SIZE(paths); i++)
        time = json_text_at(event, paths[i]);
    return time;
}

/* Most times are in whole seconds. Within one, versions give the order of the writes. */
static int compare_events(const void *left, const void *right)
{
    json_t *events[] = {*(json_t *const *)left, *(json_t *const *)right};
    int64_t times[2] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        timestamp_parse(event_time(events[i]), &times[i]);
    if (times[0] != times[1])
        return times[0] < times[1] ? -1 : 1;
    return strverscmp(text_or(object_version(events[0]), ""),
                      text_or(object_version(events[1]), ""));
}

void events_sort(json_t *events)
{
    size_t count = json_array_size(events);
    AUTO_FREE json_t **sorted = must(calloc(count + 1, sizeof(json_t *)));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_incref(json_array_get(events, i));
    qsort(sorted, count, sizeof(json_t *), compare_events);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(events, i, sorted[i]);
}

struct short_text event_age_text(json_t *event, int64_t now)
{
    struct short_text result = age_text(event_time(event), now);
    int64_t count = json_integer_at(event, "count", 1);
    size_t length = strlen(result.text);
    if (count > 1)
        snprintf(result.text + length, sizeof(result.text) - length, " (x%" PRId64 " over %s)",
                 count, age_text(json_text_at(event, "firstTimestamp"), now).text);
    return result;
}

static void add_value(struct table *table, json_t *found, const char *absent)
{
    AUTO_FREE char *printed = json_is_string(found) ? NULL : json_print(found);
    table_cell(table, "%s",
               text_or(printed ? printed : json_string_value(found), text_or(absent, "")));
}

CELL(value)
{
    add_value(table, json_at(object, column->path), column->absent);
}

CELL(age)
{
    table_cell(table, "%s", age_text(json_text_at(object, column->path), view->now).text);
}

CELL(status)
{
    table_cell(table, "%s", text_or(status_text(object), "Pending"));
}

CELL(access_modes)
{
    static const char *const modes[][2] = {{"ReadWriteOnce", "RWO"},
                                           {"ReadOnlyMany", "ROX"},
                                           {"ReadWriteMany", "RWX"},
                                           {"ReadWriteOncePod", "RWOP"}};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        if (json_array_has_text(json_at(object, column->path), modes[i][0]))
            buffer_join(&text, ",", modes[i][1]);
    }
    table_cell(table, "%s", buffer_text(&text));
}

CELL(class_name)
{
    bool is_default = text_equal(object_annotation(object, ANNOTATION_DEFAULT_CLASS), "true");
    table_cell(table, "%s%s", object_name(object), is_default ? " (default)" : "");
}

CELL(storage_class)
{
    table_cell(table, "%s", text_or(object_class(object), ""));
}

CELL(bound_claim)
{
    table_cell(table, "%s",
               object_key(json_text_at(object, "spec.claimRef.namespace"),
                          json_text_at(object, "spec.claimRef.name"))
                   .text);
}

CELL(last_seen)
{
    table_cell(table, "%s", event_age_text(object, view->now).text);
}

CELL(event_subject)
{
    json_auto_t *subject =
        json_pack("{s:s?, s:{s:s?}}", "kind", json_text_at(object, "involvedObject.kind"),
                  "metadata", "name", json_text_at(object, "involvedObject.name"));
    table_cell(table, "%s", object_label(subject).text);
}

static const struct column class_columns[] = {
    {"NAME", class_name},
    {"PROVISIONER", value, "provisioner"},
    {"RECLAIMPOLICY", value, "reclaimPolicy", "Delete"},
    {"VOLUMEBINDINGMODE", value, "volumeBindingMode", "Immediate"},
    {"ALLOWVOLUMEEXPANSION", value, "allowVolumeExpansion", "false"},
    {"AGE", age, "metadata.creationTimestamp"},
    {"PARAMETERS", value, "parameters", NONE, .wide = true},
    {0},
};

static const struct column volume_columns[] = {
    {"NAME", value, "metadata.name"},
    {"CAPACITY", value, VOLUME_CAPACITY},
    {"ACCESS MODES", access_modes, "spec.accessModes"},
    {"RECLAIM POLICY", value, "spec.persistentVolumeReclaimPolicy"},
    {"STATUS", status},
    {"CLAIM", bound_claim},
    {"STORAGECLASS", storage_class},
    {"VOLUMEATTRIBUTESCLASS", value, "spec.volumeAttributesClassName", UNSET},
    {"REASON", value, "status.reason"},
    {"AGE", age, "metadata.creationTimestamp"},
    {"VOLUMEMODE", value, "spec.volumeMode", UNSET, .wide = true},
    {0},
};

static const struct column claim_columns[] = {
    {"NAME", value, "metadata.name"},
    {"STATUS", status},
    {"VOLUME", value, "spec.volumeName"},
    {"CAPACITY", value, CLAIM_CAPACITY},
    {"ACCESS MODES", access_modes, "status.accessModes"},
    {"STORAGECLASS", storage_class},
    {"VOLUMEATTRIBUTESCLASS", value, "spec.volumeAttributesClassName", UNSET},
    {"AGE", age, "metadata.creationTimestamp"},
    {"VOLUMEMODE", value, "spec.volumeMode", UNSET, .wide = true},
    {0},
};

static const struct column event_columns[] = {
    {"LAST SEEN", last_seen},
    {"TYPE", value, "type"},
    {"REASON", value, "reason"},
    {"OBJECT", event_subject},
    {"SOURCE", value, "source.component", .wide = true},
    {"MESSAGE", value, "message"},
    {"NAME", value, "metadata.name", .wide = true},
    {0},
};

/* The core's columns of a kind; an empty list for a plugin's kind. */
static const struct column *columns_of(const struct orlop_kind *kind)
{
    static const struct column none[] = {{0}};
    static const struct {
        const char *kind;
        const struct column *columns;
    } sets[] = {{KIND_CLASS, class_columns},
                {KIND_VOLUME, volume_columns},
                {KIND_CLAIM, claim_columns},
                {KIND_EVENT, event_columns}};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        if (text_equal(sets[i].kind, kind->name))
            return sets[i].columns;
    }
    return none;
}

static void add_columns(struct view *view, const struct orlop_column *column)
{
    for (; column && column->title && view->added_count < ARRAY_SIZE(view->added); column++) {
        if (view->wide || !(column->flags & ORLOP_COLUMN_WIDE))
            view->added[view->added_count++] =
                (struct added_column){column, !(column->flags & ORLOP_COLUMN_IF_ANY)};
    }
}

struct view view_of(const struct orlop_kind *kind, bool wide, bool shows_namespace)
{
    static const struct orlop_column plain[] = {
        {"NAME", "metadata.name"},
        {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
        {0}};
    static const struct orlop_column health[] = {
        {"HEALTH", "health.reason", "OK", ORLOP_COLUMN_DETAIL | ORLOP_COLUMN_IF_ANY}, {0}};
    struct view view = {kind, wide, shows_namespace};
    for (const struct orlop_view *const *added = plugins.views; *added; added++) {
        if (text_equal((*added)->kind, kind->name))
            add_columns(&view, (*added)->columns);
    }
    if (view.added_count == 0 && !columns_of(kind)->title)
        add_columns(&view, plain);
    add_columns(&view, health);
    return view;
}

void columns_fit(struct view *view, json_t *objects, json_t *details)
{
    for (struct added_column *added = view->added; added < view->added + view->added_count;
         added++) {
        for (size_t i = 0; !added->shown && i < json_array_size(objects); i++)
            added->shown =
                column_value(added->column, json_array_get(objects, i), json_array_get(details, i));
    }
}

void columns_titles(struct table *table, const struct view *view)
{
    table_row(table);
    if (view->shows_namespace)
        table_cell(table, "NAMESPACE");
    for (const struct column *column = columns_of(view->kind); column->title; column++) {
        if (view->wide || !column->wide)
            table_cell(table, "%s", column->title);
    }
    for (size_t i = 0; i < view->added_count; i++) {
        if (view->added[i].shown)
            table_cell(table, "%s", view->added[i].column->title);
    }
}

void columns_row(struct table *table, const struct view *view, json_t *object, json_t *details)
{
    table_row(table);
    if (view->shows_namespace)
        table_cell(table, "%s", text_or(object_namespace(object), ""));
    for (const struct column *column = columns_of(view->kind); column->title; column++) {
        if (view->wide || !column->wide)
            column->write(table, column, view, object);
    }
    for (size_t i = 0; i < view->added_count; i++) {
        const struct orlop_column *column = view->added[i].column;
        json_t *found = column_value(column, object, details);
        if (view->added[i].shown && (column->flags & ORLOP_COLUMN_AGE))
            table_cell(table, "%s", age_text(json_string_value(found), view->now).text);
        else if (view->added[i].shown)
            add_value(table, found, column->absent);
    }
}
