/* Asks the sources, and keeps their last answers. The subjects are split into parts that are asked
 * for apart, so that what is slow or hung delays nothing else. */
#ifndef SUMMARY_SAMPLER_H
#define SUMMARY_SAMPLER_H

#include "freshness.h"
#include "model.h"
#include "rates.h"

#include <orlop/api.h>

enum part_id {
    PART_INVENTORY,
    PART_KERNEL,
    PART_RUNTIME,
    PART_FILES,
    PART_VOLUMES,
    PART_COUNT
};

struct part {
    struct sampler *sampler;
    enum part_id id;
    struct snapshot snapshot;
    struct pass_history history;
    struct rates rates;
    /* Of the running pass. */
    struct snapshot incoming;
    bool incoming_is_tick;
    bool incoming_is_outdated;
    bool incoming_is_short;
};

struct question {
    int64_t asked_at;
    bool only_cpu_and_memory;
};

struct sampler {
    const struct orlop_client *client;
    struct part parts[PART_COUNT];
    struct orlop_timer *tick;
    bool ticking;
    int64_t last_asked;
    struct orlop_timer *read_ahead;
    bool expects_only_cpu_and_memory;
    bool has_runtime;
    /* The last pass got no inventory, and the one before it was kept. */
    bool runtime_is_away;
    /* Running containers whose cgroups were not found. */
    size_t uncounted;
    /* Called after each pass. */
    void (*changed)(void *data);
    void *data;
};

/* For a zeroed sampler whose `client`, `changed` and `data` are set. False if memory ran out. */
bool sampler_open(struct sampler *sampler);
void sampler_clear(struct sampler *sampler);

/* Once for each request. */
void sampler_note(struct sampler *sampler, struct question question);
/* Starts the passes that a question needs. Returns until when it should wait for them, or 0. */
int64_t sampler_prepare(struct sampler *sampler, struct question question, int64_t now);
/* Sets the snapshots, which last until control returns to the loop. Returns whether everything
 * that CPU and memory rest on is current and came without an error. */
bool sampler_read(struct sampler *sampler, struct question question, int64_t now,
                  struct sources *sources);

#endif
