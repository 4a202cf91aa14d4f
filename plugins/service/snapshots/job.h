/* A job does one piece of the service's work, such as seeing to one object.
 *
 * Its `run` is written from top to bottom, and is called afresh after each answer that it had to
 * wait for. What it has read stays with the job until the pass ends, so each run gets further. A
 * function that returns false or nothing here has ended the run: return at once. */
#ifndef SNAPSHOTS_JOB_H
#define SNAPSHOTS_JOB_H

#include "facts.h"
#include "support/base/map.h"
#include "support/time/agenda.h"

struct snapshots;
struct job;

struct job_type {
    const char *name;
    /* Of the struct that begins with the job. */
    size_t size;
    void (*run)(struct job *job);
    /* For a job that answers a request: gives the outcome, after which the job is freed. Without
     * it, the job sees to an object, and a failed pass is repeated with backoff. */
    void (*answer)(struct job *job, orlop_status status, const char *message);
    /* Optional. Frees what the larger struct holds. */
    void (*clear)(struct job *job);
};

struct job {
    struct agenda_item item;
    const struct job_type *type;
    struct snapshots *service;
    char *key;
    /* Either may be NULL. */
    char *namespace_name;
    char *name;
    /* What this pass has read, by kind and name; null for what does not exist. */
    json_t *read;
    /* The member of `read` that the awaited reply is for, and the request's verb. */
    char *awaited;
    uint32_t verb;
    bool busy;
    /* It was woken during this pass, and so needs another. */
    bool again;
    /* It stays when it has nothing to do. */
    bool lasting;
    unsigned failures;
    /* Why the last pass failed, or NULL. */
    char *problem;
};

/* The job for an object, or NULL. */
struct job *job_find(const struct snapshots *service, const struct job_type *type,
                     const char *namespace_name, const char *name);
/* Has it make a pass soon. NULL if memory ran out. */
struct job *job_wake(struct snapshots *service, const struct job_type *type,
                     const char *namespace_name, const char *name);
/* A job for a request, to be filled in and given to job_run(). NULL if memory ran out. */
void *job_new(struct snapshots *service, const struct job_type *type, const char *namespace_name,
              const char *name);
void job_run(struct job *job);
agenda_visit_fn job_visit;
/* Answers the requests that wait for nothing but time. */
void jobs_cancel(struct snapshots *service);
void job_free(void *data);

/* These end the pass. job_wait() has another follow at that time on the wall clock. */
void job_done(struct job *job);
void job_wait(struct job *job, int64_t time);
void job_fail(struct job *job, orlop_status status, const char *format, ...) ORLOP_PRINTF(3, 4);
/* After a call of the API with a callback that ends the pass or calls job_run(). */
void job_started(struct job *job, orlop_status status);

/* From the store itself. The object is borrowed, and NULL if there is none. */
bool job_get(struct job *job, const char *kind, const char *namespace_name, const char *name,
             json_t **object);
/* The same for an array. `namespace_name` and `selector` may be NULL. */
bool job_list(struct job *job, const char *kind, const char *namespace_name, const char *selector,
              json_t **items);

/* After these writes the job runs again, and reads the object as it is then. They steal their last
 * argument, which may be NULL if memory ran out. Each but the first is guarded by the version. */
void job_create(struct job *job, json_t *object);
void job_patch(struct job *job, json_t *object, uint32_t flags, json_t *patch);
void job_delete(struct job *job, json_t *object);
/* Whether this pass has created, or deleted, the object. */
bool job_has_written(const struct job *job, const char *kind, const char *namespace_name,
                     const char *name);

#endif
