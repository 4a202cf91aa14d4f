/* What the parts of the autogrow service share. All of it lives on the loop thread.
 *
 *   autogrow.c  follows claims, classes and volumes      grower.c    raises requests
 *   sampler.c   measures volumes when they are due       review.c    checks users' writes
 *   tripwire.c  notices the first write to an idle one   report.c    the route and the metrics
 *   holder.c    runs the gates that hold writers         gate/       the program of a gate
 *   flusher.c   flushes a held volume before it grows
 */
#ifndef AUTOGROW_AUTOGROW_H
#define AUTOGROW_AUTOGROW_H

#include "decide.h"
#include "holder.h"
#include "support/base/map.h"

#include <orlop/api.h>

struct claim {
    char *namespace_name;
    char *name;
    char *uid;
    char *version;
    uint64_t request;
    uint64_t capacity;
    /* Whether the request cannot be met; and whether this service made it. */
    bool infeasible;
    bool request_is_ours;
    /* All zero while the claim is being deleted. */
    struct policy policy;
    /* Of the last problem that was reported; zero if the settings are fine. */
    uint64_t problem_hash;
};

/* Why a volume that should grow does not. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_LIMIT,
    OBSTACLE_POOL,
    OBSTACLE_REFUSED,
    OBSTACLE_FUTILE,
    OBSTACLE_COUNT
};

/* What the last event said of a volume's room to grow. */
enum told {
    TOLD_NOTHING,
    TOLD_BLOCKED,
    /* The same obstacle came back, which is not recorded again. */
    TOLD_BLOCKED_AGAIN,
    TOLD_ROOM
};

enum wire {
    WIRE_OFF,
    WIRE_ARMING,
    WIRE_ARMED,
    WIRE_DISARMING,
    WIRE_UNAVAILABLE
};

struct growth {
    /* A call for room, or a patch, is on its way. */
    bool asking;
    /* When this service last raised the request, or zero once that is met; and to what. */
    int64_t asked_at;
    uint64_t asked_for;
    /* How long the last growth took; and the shorter of the last two, to discount one stall. */
    int64_t duration;
    int64_t usual_duration;
    enum obstacle obstacle;
    /* Of the last warning, which is not repeated. */
    uint64_t warning_hash;
    enum told told;
    unsigned failures;
    int64_t retry_at;
    int64_t follow_at;
    /* When the running flush began, or 0; and how many files the volume had at the last one. */
    int64_t flush_began;
    uint64_t flushed_files;
    /* Until then, the pool has no room for a guess. */
    int64_t guess_at;
    /* What the pool had left when that was last too little, and when; or zeros. */
    uint64_t scarce_room;
    int64_t scarce_at;
    uint64_t count[CAUSE_COUNT];
};

struct volume {
    char *id;
    char *pool;
    char *fs_type;
    /* NULL unless a filesystem is mounted. */
    char *path;
    /* The key of its claim in `claims`, and that claim's uid; or NULLs. */
    char *claim_key;
    char *claim_uid;
    uint64_t bytes;
    uint32_t flags;
    bool troubled;

    struct history history;
    uint64_t used_bytes;
    /* Its size at the last sample of a filesystem that filled it. */
    uint64_t sampled_bytes;
    int64_t sample_at;
    /* The request that is measuring it now, or NULL. */
    const struct batch *batch;
    unsigned missed_samples;

    enum wire wire;
    uint64_t filesystem_id;
    struct growth growth;
    struct holding holding;
};

struct autogrow {
    const struct orlop_context *context;
    const struct orlop_client *client;
    const struct orlop_api *api;
    int64_t horizon;
    int64_t follow_interval;
    int64_t hold_deadline;
    char *gate_program;

    /* By object_key(), and by id. */
    struct map claims;
    struct map volumes;
    /* The same volumes, by their claims' uids. */
    struct map volumes_by_claim;
    bool classes_synced;

    struct orlop_timer *timer;
    /* When the timer fires; zero if it is not set. */
    int64_t timer_at;
    uint64_t samples;
    /* Sees that the gates answer. */
    struct orlop_timer *watchdog;
    bool watchdog_is_set;

    /* Negative if the kernel's notifications are off or were refused, with the errno beside it. */
    int notify_fd;
    int notify_error;
    struct orlop_io *notify_io;
};

/* NULL if it has none. */
struct claim *volume_claim(const struct autogrow *autogrow, const struct volume *volume);
/* Whether its usage can make it grow. */
bool volume_is_watched(const struct volume *volume, const struct claim *claim);
uint64_t volume_size(const struct volume *volume, const struct claim *claim);
/* Whether a request, anybody's, has yet to reach the filesystem. */
bool volume_is_growing(const struct volume *volume, const struct claim *claim);
/* Takes in a claim's JSON. */
void claim_update(struct autogrow *autogrow, const char *json);
void claim_event(const struct autogrow *autogrow, const struct claim *claim, uint32_t flags,
                 const char *reason, const char *message);
/* The same for one that `ends` warnings, as in struct orlop_event. */
void claim_event_ending(const struct autogrow *autogrow, const struct claim *claim, uint32_t flags,
                        const char *ends, const char *reason, const char *message);
/* The class that a claim names, from the cache, as a new value; or NULL. */
json_t *claim_class(const struct autogrow *autogrow, json_t *claim);

orlop_status sampler_open(struct autogrow *autogrow);
/* Has the volume looked at no later than `when`. */
void sampler_wake(struct autogrow *autogrow, struct volume *volume, int64_t when);
/* Takes in a sample, whoever asked for it, and acts on it. */
void sampler_take(struct autogrow *autogrow, const struct orlop_sample *sample);

void tripwire_open(struct autogrow *autogrow);
void tripwire_close(struct autogrow *autogrow);
void tripwire_arm(struct autogrow *autogrow, struct volume *volume);

int64_t grower_horizon(const struct autogrow *autogrow, const struct volume *volume);
/* The most that it could still grow by, as far as is known. */
uint64_t grower_possible_gain(const struct volume *volume, const struct claim *claim);
/* After each sample of a watched volume. */
void grower_consider(struct autogrow *autogrow, struct volume *volume, const struct claim *claim,
                     int64_t now);
void grower_follow_disk(struct autogrow *autogrow, struct volume *volume,
                        const struct claim *claim);

/* Whether a growth should wait for a flush, which this starts if one is worth it. */
bool flusher_goes_first(struct autogrow *autogrow, struct volume *volume, int64_t now);

orlop_status review_open(struct autogrow *autogrow);
orlop_status report_open(struct autogrow *autogrow);

#endif
