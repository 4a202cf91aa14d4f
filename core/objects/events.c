#include "objects/events.h"

#include <ctype.h>
#include <inttypes.h>

#define MOST_RECENT 512
/* Well within the hour after which a store drops an Event. */
#define LONGEST_SERIES (1800 * ORLOP_SECOND)

struct series {
    char key[17];
    /* The end of the Event's name. */
    int64_t serial;
    int64_t count;
    int64_t last_time;
};

struct listener {
    orlop_event_fn *heard;
    void *data;
};

void recorder_clear(struct recorder *recorder)
{
    map_clear(&recorder->recent, free);
    map_clear(&recorder->listeners, free);
}

bool recorder_watch(struct recorder *recorder, orlop_event_fn *heard, void *data)
{
    return map_append(&recorder->listeners, &(struct listener){heard, data},
                      sizeof(struct listener));
}

/* The series that the event belongs to, made the newest; or NULL. */
static struct series *continue_series(struct recorder *recorder, const struct orlop_event *event)
{
    AUTO_FREE char *identity =
        text_format("%s/%s/%s/%s/%s/%s", event->kind, text_or(event->namespace_name, ""),
                    event->name, text_or(event->uid, ""), event->reason, event->message);
    char key[17];
    snprintf(key, sizeof(key), "%016" PRIx64, text_hash(text_or(identity, "")));
    struct series *series = map_remove(&recorder->recent, key);
    if (!series)
        series = calloc(1, sizeof(*series));
    if (!identity || !series || !map_put(&recorder->recent, key, series)) {
        free(series);
        return NULL;
    }
    int64_t now = clock_monotonic();
    if (series->count == 0 || now - series->last_time > LONGEST_SERIES) {
        recorder->last_serial = MAX(clock_wall(), recorder->last_serial + 1);
        *series = (struct series){.serial = recorder->last_serial};
        memcpy(series->key, key, sizeof(key));
    }
    series->count++;
    series->last_time = now;
    if (map_count(&recorder->recent) > MOST_RECENT) {
        const struct series *oldest = map_first(&recorder->recent);
        free(map_remove(&recorder->recent, oldest->key));
    }
    return series;
}

static json_t *build_event(const struct recorder *recorder, const struct orlop_event *event,
                           const struct orlop_kind *kind, const char *name, const char *time)
{
    const char *component = text_or(event->component, recorder->runtime->driver_name);
    const char *host = recorder->runtime->node_name;
    json_t *subject = json_pack("{s:s, s:s, s:s*, s:s, s:s*}", "apiVersion", kind->api_version,
                                "kind", kind->name, "namespace", event->namespace_name, "name",
                                event->name, "uid", event->uid);
    /* A service's message is cut to the length of the core's own. */
    struct error message;
    error_set(&message, "%s", event->message);
    json_t *metadata = json_pack("{s:s, s:s}", "name", name, "namespace",
                                 text_or(event->namespace_name, "default"));
    json_t *source = json_pack("{s:s, s:s}", "component", component, "host", host);
    return json_pack("{s:s, s:s, s:o, s:o, s:s, s:s, s:o, s:o, s:s, s:s, s:s, s:s, s:i}",
                     "apiVersion", "v1", "kind", KIND_EVENT, "metadata", metadata, "involvedObject",
                     subject, "type", event->flags & ORLOP_EVENT_WARNING ? "Warning" : "Normal",
                     "reason", event->reason, "message", json_string(message.text), "source",
                     source, "reportingComponent", component, "reportingInstance", host,
                     "firstTimestamp", time, "lastTimestamp", time, "count", 1);
}

static void on_written(void *data, const struct reply *reply)
{
    struct recorder *recorder = data;
    if (reply->status == ORLOP_FORBIDDEN || reply->status == ORLOP_INVALID)
        log_write(&recorder->runtime->log, ORLOP_LOG_WARNING, "events", "%s", reply->message);
    /* The failure may mean that an Event whose count we raise is gone, so forget them all. */
    if (reply->status != ORLOP_OK)
        map_clear(&recorder->recent, free);
}

static void write_event(struct recorder *recorder, const struct orlop_event *event,
                        const struct orlop_kind *kind)
{
    const struct series *series = continue_series(recorder, event);
    if (!series)
        return;
    bool first = series->count == 1;
    bool warning = event->flags & ORLOP_EVENT_WARNING;
    log_write(&recorder->runtime->log,
              !first    ? ORLOP_LOG_DEBUG
              : warning ? ORLOP_LOG_WARNING
                        : ORLOP_LOG_INFO,
              "events", "%s %s: %s: %s", event->kind,
              object_key(event->namespace_name, event->name).text, event->reason, event->message);

    size_t kept = MIN(strlen(event->name), 200);
    while (kept > 1 && strchr(".-_", event->name[kept - 1]))
        kept--;
    char name[256];
    snprintf(name, sizeof(name), "%.*s.%" PRIx64, (int)kept, event->name, (uint64_t)series->serial);
    /* A pool's name need not be fit for an object. */
    for (char *at = name; *at; at++)
        *at = *at == '.' ? '.' : isalnum((unsigned char)*at) ? (char)tolower(*at) : '-';
    struct timestamp_text now = timestamp_format(clock_wall());
    json_auto_t *body = first ? build_event(recorder, event, kind, name, now.text)
                              : json_pack("{s:I, s:s}", "count", (json_int_t)series->count,
                                          "lastTimestamp", now.text);
    const struct store_request request = {.verb = first ? ORLOP_VERB_CREATE : ORLOP_VERB_PATCH,
                                          .flags = STORE_WRITE_PROGRESS,
                                          .kind = KIND_EVENT,
                                          .namespace_name = event->namespace_name,
                                          .name = first ? NULL : name,
                                          .body = body};
    struct error ignored;
    objects_request(recorder->objects, &request, on_written, recorder, &ignored);
}

void recorder_add(struct recorder *recorder, const struct orlop_event *event)
{
    static const struct orlop_kind pool = {.name = KIND_POOL, .api_version = API_POOL};
    const struct orlop_kind *kind =
        text_equal(event->kind, KIND_POOL) ? &pool : objects_kind(recorder->objects, event->kind);
    if (!kind || !event->name || !event->reason || !event->message)
        return;
    if (!(event->flags & ORLOP_EVENT_UNRECORDED))
        write_event(recorder, event, kind);
    const struct listener *listener = NULL;
    map_foreach (&recorder->listeners, listener) {
        if (!recorder->runtime->stopping)
            listener->heard(listener->data, event);
    }
}

static void note(struct recorder *recorder, json_t *object, struct orlop_event event,
                 const char *format, va_list arguments) ORLOP_PRINTF(4, 0);

static void note(struct recorder *recorder, json_t *object, struct orlop_event event,
                 const char *format, va_list arguments)
{
    struct error message;
    error_vset(&message, format, arguments);
    event.size = sizeof(event);
    event.kind = json_text_at(object, "kind");
    event.namespace_name = object_namespace(object);
    event.name = object_name(object);
    event.uid = object_uid(object);
    event.message = message.text;
    recorder_add(recorder, &event);
}

void recorder_note(struct recorder *recorder, json_t *object, uint32_t flags, const char *reason,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(recorder, object, (struct orlop_event){.flags = flags, .reason = reason}, format,
         arguments);
    va_end(arguments);
}

void recorder_note_end(struct recorder *recorder, json_t *object, uint32_t flags, const char *ends,
                       const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(recorder, object, (struct orlop_event){.flags = flags, .reason = reason, .ends = ends},
         format, arguments);
    va_end(arguments);
}
