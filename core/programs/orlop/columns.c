#include "programs/orlop/columns.h"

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

static bool condition_holds(json_t *object, const char *type)
{
    return text_equal(json_text_of(object_condition(object, type), "status"), "True");
}

const char *status_text(json_t *object)
{
    static const char *const outcomes[] = {"Complete", "Failed", "Suspended", "FailureTarget",
                                           "SuccessCriteriaMet"};
    if (object_is_deleting(object))
        return "Terminating";
    if (!object_is(object, KIND_JOB))
        return json_text_at(object, "status.phase");
    for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
        if (condition_holds(object, outcomes[i]))
            return outcomes[i];
    }
    return "Running";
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

CELL(value)
{
    json_t *found = json_at(object, column->path);
    AUTO_FREE char *printed = json_is_string(found) ? NULL : json_print(found);
    table_cell(table, "%s",
               text_or(printed ? printed : json_string_value(found), text_or(column->absent, "")));
}

CELL(annotation)
{
    table_cell(table, "%s", text_or(object_annotation(object, column->path), NONE));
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

CELL(health)
{
    json_t *ailment = remarks_ailment(&view->remarks, object);
    table_cell(table, "%s", text_or(json_text_of(ailment, "reason"), "OK"));
}

CELL(problem)
{
    json_t *found = remarks_problem(&view->remarks, object);
    if (found)
        table_cell(table, "%s: %s", text_or(json_text_of(found, "reason"), ""),
                   text_or(json_text_of(found, "advice"), ""));
    else
        table_cell(table, NONE);
}

CELL(bound_claim)
{
    table_cell(table, "%s",
               object_key(json_text_at(object, "spec.claimRef.namespace"),
                          json_text_at(object, "spec.claimRef.name"))
                   .text);
}

CELL(suspended)
{
    table_cell(table, "%s", json_true_at(object, "spec.suspend") ? "True" : "False");
}

CELL(active_jobs)
{
    table_cell(table, "%zu", json_array_size(json_at(object, "status.active")));
}

CELL(next_run)
{
    int64_t time = 0;
    if (timestamp_parse(remarks_next_run(&view->remarks, object), &time))
        table_cell(table, "in %s", duration_text(time - view->now).text);
    else
        table_cell(table, NONE);
}

/* One field of each container. */
CELL(containers)
{
    json_t *job = object_is(object, KIND_JOB) ? object : json_at(object, "spec.jobTemplate");
    AUTO_BUFFER struct buffer text = {0};
    size_t index = 0;
    json_t *container = NULL;
    json_array_foreach (json_at(job, "spec.template.spec.containers"), index, container)
        buffer_join(&text, ",", text_or(json_text_of(container, column->path), ""));
    table_cell(table, "%s", buffer_text(&text));
}

CELL(completions)
{
    int64_t succeeded = json_integer_at(object, "status.succeeded", 0);
    int64_t parallelism = json_integer_at(object, "spec.parallelism", 1);
    if (!json_at(object, "spec.completions") && parallelism > 1)
        table_cell(table, "%" PRId64 "/1 of %" PRId64, succeeded, parallelism);
    else
        table_cell(table, "%" PRId64 "/%" PRId64, succeeded,
                   json_integer_at(object, "spec.completions", 1));
}

CELL(job_duration)
{
    const char *started = json_text_at(object, "status.startTime");
    int64_t end = view->now;
    if (!timestamp_parse(json_text_at(object, "status.completionTime"), &end) &&
        condition_holds(object, "Failed"))
        timestamp_parse(json_text_of(object_condition(object, "Failed"), "lastTransitionTime"),
                        &end);
    table_cell(table, "%s", started ? age_text(started, end).text : "");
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
    {"HEALTH", health},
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
    {"LIMIT", annotation, ANNOTATION_GROW_LIMIT, .wide = true},
    {"MOUNT", annotation, ANNOTATION_MOUNT_PATH, .wide = true},
    {"HEALTH", health},
    {0},
};

static const struct column cronjob_columns[] = {
    {"NAME", value, "metadata.name"},
    {"SCHEDULE", value, "spec.schedule"},
    {"TIMEZONE", value, "spec.timeZone", NONE},
    {"SUSPEND", suspended},
    {"ACTIVE", active_jobs},
    {"LAST SCHEDULE", age, "status.lastScheduleTime"},
    {"NEXT RUN", next_run},
    {"AGE", age, "metadata.creationTimestamp"},
    {"CONTAINERS", containers, "name", .wide = true},
    {"IMAGES", containers, "image", .wide = true},
    {"PROBLEM", problem},
    {0},
};

static const struct column job_columns[] = {
    {"NAME", value, "metadata.name"},
    {"STATUS", status},
    {"COMPLETIONS", completions},
    {"DURATION", job_duration},
    {"AGE", age, "metadata.creationTimestamp"},
    {"CONTAINERS", containers, "name", .wide = true},
    {"IMAGES", containers, "image", .wide = true},
    {"PROBLEM", problem},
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

static const struct column *columns_of(const struct kind *kind)
{
    static const struct {
        const char *kind;
        const struct column *columns;
    } sets[] = {{KIND_CLASS, class_columns},
                {KIND_VOLUME, volume_columns},
                {KIND_CLAIM, claim_columns},
                {KIND_CRONJOB, cronjob_columns},
                {KIND_JOB, job_columns}};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        if (text_equal(sets[i].kind, kind->name))
            return sets[i].columns;
    }
    return event_columns;
}

static bool is_shown(const struct column *column, const struct view *view)
{
    if (column->write == health || column->write == problem)
        return view->shows_trouble;
    return (view->wide || !column->wide) && (column->write != next_run || view->remarks.schedules);
}

void columns_fit(struct view *view, json_t *objects)
{
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        if (remarks_problem(&view->remarks, object) || remarks_ailment(&view->remarks, object))
            view->shows_trouble = true;
    }
}

void columns_titles(struct table *table, const struct view *view)
{
    table_row(table);
    if (view->shows_namespace)
        table_cell(table, "NAMESPACE");
    for (const struct column *column = columns_of(view->kind); column->title; column++) {
        if (is_shown(column, view))
            table_cell(table, "%s", column->title);
    }
}

void columns_row(struct table *table, const struct view *view, json_t *object)
{
    table_row(table);
    if (view->shows_namespace)
        table_cell(table, "%s", text_or(object_namespace(object), ""));
    for (const struct column *column = columns_of(view->kind); column->title; column++) {
        if (is_shown(column, view))
            column->write(table, column, view, object);
    }
}
