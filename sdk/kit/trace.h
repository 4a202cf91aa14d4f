/* What a clause is doing, kept where a parent process can read it after a crash or a hang. Each
 * thread of the clause writes to a lane of its own. The functions take a NULL trace. */
#ifndef KIT_TRACE_H
#define KIT_TRACE_H

#include "support/base/util.h"

#include <orlop/volume.h>
#include <stdatomic.h>

#define TRIAL_THREADS 4
#define SPECIMEN_NAME_BYTES 64

/* A volume or a snapshot that may exist. An empty name marks a free place. */
struct traced_volume {
    char name[SPECIMEN_NAME_BYTES];
    /* Empty while the outcome of its `create` is unknown. */
    char handle[512];
    /* A JSON object. */
    char attributes[2048];
    uint64_t bytes;
    /* The snapshot that it is being restored from, or empty. */
    char origin[SPECIMEN_NAME_BYTES];
    bool is_snapshot;
};

struct trace_lane {
    /* The plugin's code that is running, as a string constant, or NULL. */
    _Atomic(const char *) activity;
    struct traced_volume volumes[12];
};

struct trace {
    /* When something last began or ended, on the monotonic clock. */
    _Atomic int64_t progress;
    struct trace_lane lanes[TRIAL_THREADS + 1];
};

void trace_activity(struct trace *trace, unsigned lane, const char *activity);
/* That of the first busy lane, or NULL. */
const char *trace_running(const struct trace *trace);

/* A NULL handle stands for a `create` that is under way, or with `origin` for a `restore`. */
void trace_add_volume(struct trace *trace, unsigned lane, const char *name, const char *origin,
                      const struct orlop_volume *volume);
void trace_drop_volume(struct trace *trace, unsigned lane, const char *name, const char *handle);
void trace_add_snapshot(struct trace *trace, unsigned lane, const char *name);
void trace_drop_snapshot(struct trace *trace, unsigned lane, const char *name);
/* The one after `previous`, which is NULL at first; NULL at the end. */
struct traced_volume *trace_next_volume(struct trace *trace, const struct traced_volume *previous);

#endif
