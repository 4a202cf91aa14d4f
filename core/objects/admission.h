/* Users' writes, which the validators see before the store takes them. */
#ifndef OBJECTS_ADMISSION_H
#define OBJECTS_ADMISSION_H

#include "objects/objects.h"
#include "objects/submission.h"
#include "plugin/additions.h"

#define OBJECT_MOST_BYTES MIB
#define OBJECT_TOO_LARGE "an object may take at most 1 MiB as JSON: keep bulky data elsewhere"

struct validator;
struct review;

struct admission {
    struct runtime *runtime;
    const struct additions *additions;
    struct objects *objects;
    TAILQ_HEAD(, validator) validators;
    LIST_HEAD(, review) reviews;
    uint64_t applies;
    struct reservations reservations;
};

void admission_init(struct admission *admission, struct runtime *runtime,
                    const struct additions *additions);
/* Refuses the writes that a validator still holds. */
void admission_clear(struct admission *admission);

orlop_status admission_add(struct admission *admission, const char *kind, orlop_review_fn *validate,
                           void *data, struct error *error);
/* As orlop_api.review_finish. Each line of a refusal is a mistake of its own. */
void review_finish(const struct orlop_review *public, orlop_status status, const char *message);

/* As submission_want(), for the object under review. */
orlop_status review_want(const struct orlop_review *public, const struct holding *holding,
                         const char *subject, struct error *error);
/* Keeps an annotation that is about to be refused from the validators that follow, so that one
 * mistake draws one line. The review's `json` changes. */
void review_hide_annotation(const struct orlop_review *public, const char *key);
/* A JSON object that the reviews of one request share. NULL if memory ran out. */
json_t *review_notes(const struct orlop_review *public);

/* The reply's body is the object as it would be stored, or a Status with each mistake in
 * details.causes. `warnings` is an array of text. */
typedef void admission_done_fn(void *data, const struct reply *reply, json_t *warnings);

/* One of those causes as "FIELD: MESSAGE", allocated. */
char *cause_line(json_t *cause);

/* One write of a submission. All that it points to but `old` must last until `done`. */
struct admission_case {
    struct submission *submission;
    size_t index;
    /* A create, replace or patch. */
    struct store_request request;
    /* The object as it is stored, or NULL. */
    json_t *old;
    /* The review's flags, and its apply if it has one. */
    struct orlop_review setting;
};

/* Has the store try the write without keeping it, and shows the result to every validator. Fails
 * at once, or calls `done` later. */
orlop_status admission_check(struct admission *admission, const struct admission_case *write,
                             admission_done_fn *done, void *data, struct error *error);

#endif
