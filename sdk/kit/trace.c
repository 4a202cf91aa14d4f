#include "trace.h"

#include "support/base/json.h"
#include "support/base/text.h"
#include "support/time/clock.h"

void trace_activity(struct trace *trace, unsigned lane, const char *activity)
{
    if (!trace)
        return;
    trace->lanes[lane].activity = activity;
    trace->progress = clock_monotonic();
}

const char *trace_running(const struct trace *trace)
{
    for (size_t i = 0; trace && i < ARRAY_SIZE(trace->lanes); i++) {
        if (trace->lanes[i].activity)
            return trace->lanes[i].activity;
    }
    return NULL;
}

static struct traced_volume *find(struct trace *trace, unsigned lane, const char *name,
                                  const char *handle, bool is_snapshot)
{
    for (size_t i = 0; trace && i < ARRAY_SIZE(trace->lanes[lane].volumes); i++) {
        struct traced_volume *traced = &trace->lanes[lane].volumes[i];
        if (text_equal(traced->name, name) && traced->is_snapshot == is_snapshot &&
            text_equal(traced->handle, text_or(handle, "")))
            return traced;
    }
    return NULL;
}

void trace_add_volume(struct trace *trace, unsigned lane, const char *name, const char *origin,
                      const struct orlop_volume *volume)
{
    struct traced_volume *traced = find(trace, lane, name, volume->handle, false);
    if (!traced)
        traced = find(trace, lane, "", NULL, false);
    if (!traced)
        return;
    json_auto_t *attributes = json_from_pairs(volume->attributes);
    AUTO_FREE char *text = json_print(attributes);
    snprintf(traced->name, sizeof(traced->name), "%s", name);
    snprintf(traced->attributes, sizeof(traced->attributes), "%s", text_or(text, "{}"));
    snprintf(traced->origin, sizeof(traced->origin), "%s", text_or(origin, ""));
    traced->bytes = volume->bytes;
    /* Never truncate a handle: it could name another volume. A repeated `create` recovers it. */
    if (volume->handle && strlen(volume->handle) < sizeof(traced->handle))
        snprintf(traced->handle, sizeof(traced->handle), "%s", volume->handle);
}

void trace_drop_volume(struct trace *trace, unsigned lane, const char *name, const char *handle)
{
    struct traced_volume *traced = find(trace, lane, name, handle, false);
    if (traced)
        memset(traced, 0, sizeof(*traced));
}

void trace_add_snapshot(struct trace *trace, unsigned lane, const char *name)
{
    struct traced_volume *traced = find(trace, lane, name, NULL, true);
    if (!traced)
        traced = find(trace, lane, "", NULL, false);
    if (!traced)
        return;
    traced->is_snapshot = true;
    snprintf(traced->name, sizeof(traced->name), "%s", name);
}

void trace_drop_snapshot(struct trace *trace, unsigned lane, const char *name)
{
    struct traced_volume *traced = find(trace, lane, name, NULL, true);
    if (traced)
        memset(traced, 0, sizeof(*traced));
}

struct traced_volume *trace_next_volume(struct trace *trace, const struct traced_volume *previous)
{
    for (size_t lane = 0; trace && lane < ARRAY_SIZE(trace->lanes); lane++) {
        for (size_t i = 0; i < ARRAY_SIZE(trace->lanes[lane].volumes); i++) {
            struct traced_volume *traced = &trace->lanes[lane].volumes[i];
            if (*traced->name && (uintptr_t)traced > (uintptr_t)previous)
                return traced;
        }
    }
    return NULL;
}
