/* One call of one stats source, with its own copies of what it reads and what it finds. */
#ifndef STATS_JOB_H
#define STATS_JOB_H

#include "node/node.h"

/* A volume that is being measured. */
struct target {
    struct orlop_stats_volume public;
    uint64_t generation;
    /* The plugins that correct its figures, or NULLs. */
    struct instance *pool;
    struct instance *filesystem;
    struct orlop_volume volume;
    struct orlop_filesystem mounted;
    json_t *attributes;
};

struct stored_sample {
    struct orlop_sample public;
    struct orlop_usage usage;
    /* NULL unless it is about one of the job's volumes. */
    const struct target *target;
    STAILQ_ENTRY(stored_sample) link;
};

struct job {
    struct work work;
    struct instance *source;
    uint32_t subjects;
    /* struct target, by id. */
    struct map targets;
    json_t *hints;
    int64_t started;
    int64_t deadline;
    /* When it started, or last gave a sample. */
    _Atomic int64_t progressed;
    /* The pool, if all its volumes are on that one's file server. */
    const struct instance *server;

    struct orlop_collector public;
    struct call call;
    orlop_status status;
    STAILQ_HEAD(, stored_sample) samples;

    /* For the collector. NULL once the request has ended without this job. */
    struct request *request;
    struct collector *collector;
    LIST_ENTRY(job) link;
};

/* The caller sets work.done. NULL if memory ran out. */
struct job *job_new(struct instance *source, uint32_t subjects, json_t *hints, int64_t timeout);
void job_free(struct job *job);
/* For a volume that is staged. */
bool job_add_volume(struct job *job, const struct volume *volume);

#endif
