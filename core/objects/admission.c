#include "objects/admission.h"

#include "objects/repair.h"
#include "objects/slips.h"

#define MOST_CAUSES 100
/* Several rounds, since a store reports wrong values only once the wrong types are gone. */
#define MOST_REPAIRS 3

struct validator {
    const struct orlop_kind *kind;
    orlop_review_fn *validate;
    void *data;
    TAILQ_ENTRY(validator) link;
};

struct review {
    struct orlop_review public;
    struct admission *admission;
    struct admission_case write;
    const struct orlop_kind *kind;
    /* The one that is being asked. */
    const struct validator *validator;
    json_t *object;
    json_t *warnings;
    /* Those of the first refusal. Later ones add to the Status's message and causes. */
    orlop_status status;
    int code;
    json_t *failure;
    json_t *repaired;
    unsigned repairs;
    char *json;
    char *old_json;
    admission_done_fn *done;
    void *data;
    LIST_ENTRY(review) link;
};

void admission_init(struct admission *admission, struct runtime *runtime,
                    const struct additions *additions)
{
    *admission = (struct admission){.runtime = runtime, .additions = additions};
    TAILQ_INIT(&admission->validators);
}

orlop_status admission_add(struct admission *admission, const char *kind, orlop_review_fn *validate,
                           void *data, struct error *error)
{
    const struct orlop_kind *known = kind_named(admission->additions->kinds, kind);
    if (!known || !validate)
        return fail(error, ORLOP_INVALID, "a validator needs a known kind and a function");
    struct validator *validator = malloc(sizeof(*validator));
    if (!validator)
        return fail_memory(error);
    *validator = (struct validator){.kind = known, .validate = validate, .data = data};
    TAILQ_INSERT_TAIL(&admission->validators, validator, link);
    return ORLOP_OK;
}

static void review_free(struct review *review)
{
    LIST_REMOVE(review, link);
    json_decref(review->object);
    json_decref(review->warnings);
    json_decref(review->failure);
    json_decref(review->repaired);
    json_decref(review->write.old);
    free(review->json);
    free(review->old_json);
    free(review);
}

static void conclude(struct review *review)
{
    struct reply reply = {ORLOP_OK, 200, "", review->object};
    if (review->status != ORLOP_OK)
        reply = (struct reply){review->status, review->code,
                               text_or(json_text_of(review->failure, "message"), "it was refused"),
                               review->failure};
    review->done(review->data, &reply, review->warnings);
    review_free(review);
}

char *cause_line(json_t *cause)
{
    const char *field = text_or(json_text_of(cause, "field"), "");
    return text_format("%s%s%s", field, *field ? ": " : "",
                       text_or(json_text_of(cause, "message"), "refused"));
}

static void add_cause(struct review *review, orlop_status status, const char *message)
{
    json_t *causes = json_at(review->failure, "details.causes");
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (causes, index, cause) {
        AUTO_FREE char *line = cause_line(cause);
        if (index + 1 == MOST_CAUSES || text_equal(line, message))
            return;
    }
    if (review->status == ORLOP_OK) {
        review->status = status;
        review->code = status_http_code(status);
        review->failure = object_failure(review->code, status_reason(status), message);
        causes = json_array();
        if (!json_put_at(review->failure, "details.causes", causes))
            return;
    } else if (review->failure) {
        AUTO_FREE char *all =
            text_format("%s; %s", json_text_of(review->failure, "message"), message);
        json_object_set_new(review->failure, "message", json_from_text(text_or(all, message)));
    }
    json_array_append_new(causes, json_pack("{s:o}", "message", json_from_text(message)));
}

/* Ends a review for a cause that is not the writer's fault. Mistakes already found win. */
static void give_up(struct review *review, orlop_status status, const char *message)
{
    if (review->status == ORLOP_OK)
        add_cause(review, status, message);
    conclude(review);
}

static void ask_from(struct review *review, const struct validator *validator)
{
    while (validator && validator->kind != review->kind)
        validator = TAILQ_NEXT(validator, link);
    review->validator = validator;
    if (review->admission->runtime->stopping)
        give_up(review, ORLOP_CANCELLED, "the agent is stopping");
    else if (validator)
        validator->validate(validator->data, &review->public);
    else
        conclude(review);
}

static void add_lines(struct review *review, orlop_status status, const char *lines)
{
    do {
        size_t length = strcspn(lines, "\n");
        AUTO_FREE char *line = strndup(lines, length);
        add_cause(review, status, line ? line : lines);
        lines += length + strspn(lines + length, "\n");
    } while (*lines);
}

void review_finish(const struct orlop_review *public, orlop_status status, const char *message)
{
    struct review *review = CONTAINER_OF(public, struct review, public);
    const char *refusal = text_or(message, "a validator refused it");
    if (status == ORLOP_TRANSIENT || status == ORLOP_CANCELLED) {
        give_up(review, status, refusal);
        return;
    }
    /* To the writer, every refusal but ORLOP_FORBIDDEN is ORLOP_INVALID. */
    if (status != ORLOP_OK)
        add_lines(review, status == ORLOP_FORBIDDEN ? status : ORLOP_INVALID, refusal);
    else if (!text_empty(message))
        json_array_append_new(review->warnings, json_from_text(message));
    ask_from(review, TAILQ_NEXT(review->validator, link));
}

orlop_status review_want(const struct orlop_review *public, const struct holding *holding,
                         const char *subject, struct error *error)
{
    const struct review *review = CONTAINER_OF(public, struct review, public);
    return submission_want(review->write.submission, review->write.index, holding, subject, error);
}

void review_hide_annotation(const struct orlop_review *public, const char *key)
{
    struct review *review = CONTAINER_OF(public, struct review, public);
    json_auto_t *object = json_parse(review->json);
    json_object_del(json_at(object, "metadata.annotations"), key);
    char *text = json_print(object);
    if (!text)
        return;
    free(review->json);
    review->public.json = review->json = text;
}

json_t *review_notes(const struct orlop_review *public)
{
    struct submission *submission = CONTAINER_OF(public, struct review, public)->write.submission;
    if (!submission->notes)
        submission->notes = json_object();
    return submission->notes;
}

/* Checks the request as it was written, before the store normalizes "512000m" to "512". */
static void add_slips(struct review *review)
{
    json_auto_t *mistakes = json_array();
    slips_find(review->kind, review->admission->additions->annotations, review->write.request.body,
               review->write.old, mistakes, review->warnings);
    for (size_t i = 0; i < json_array_size(mistakes); i++)
        add_cause(review, ORLOP_INVALID, json_string_value(json_array_get(mistakes, i)));
}

static void show_to_validators(struct review *review, json_t *object)
{
    review->object = json_incref(object);
    review->public.json = review->json = json_print(object);
    if (!review->public.json)
        give_up(review, ORLOP_TRANSIENT, "out of memory");
    else if (strlen(review->public.json) > OBJECT_MOST_BYTES)
        give_up(review, ORLOP_INVALID, OBJECT_TOO_LARGE);
    else
        ask_from(review, TAILQ_FIRST(&review->admission->validators));
}

static void on_tried(void *data, const struct reply *reply);

static orlop_status try_write(struct review *review, struct error *error)
{
    struct store_request trial = review->write.request;
    trial.flags |= ORLOP_OBJECT_DRY_RUN;
    trial.body = review->repaired ? review->repaired : trial.body;
    return objects_request(review->admission->objects, &trial, on_tried, review, error);
}

static void try_repaired(struct review *review, json_t *causes)
{
    json_auto_t *last = TAKE(review->repaired);
    struct store_request refused = review->write.request;
    refused.body = last ? last : refused.body;
    review->repaired =
        review->repairs++ < MOST_REPAIRS ? repair_body(review->kind, &refused, causes) : NULL;
    struct error ignored;
    if (!review->repaired || try_write(review, &ignored) != ORLOP_OK)
        conclude(review);
}

static void add_store_causes(struct review *review, json_t *causes)
{
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (causes, index, cause) {
        AUTO_FREE char *line = repair_may_explain(cause) ? NULL : cause_line(cause);
        if (line)
            add_cause(review, ORLOP_INVALID, line);
    }
}

static void on_tried(void *data, const struct reply *reply)
{
    struct review *review = data;
    json_t *causes = reply->status == ORLOP_INVALID ? json_at(reply->body, "details.causes") : NULL;
    if (reply->status != ORLOP_OK && review->status == ORLOP_OK) {
        review->status = reply->status;
        review->code = reply->code;
        review->failure =
            reply->body ? json_deep_copy(reply->body)
                        : object_failure(reply->code, status_reason(reply->status), reply->message);
    } else {
        add_store_causes(review, causes);
    }
    if (!review->repaired && (reply->status == ORLOP_OK || causes))
        add_slips(review);
    if (reply->status == ORLOP_OK)
        show_to_validators(review, reply->body);
    else if (causes)
        try_repaired(review, causes);
    else
        conclude(review);
}

orlop_status admission_check(struct admission *admission, const struct admission_case *write,
                             admission_done_fn *done, void *data, struct error *error)
{
    struct review *review = malloc(sizeof(*review));
    if (!review)
        return fail_memory(error);
    *review = (struct review){.public = write->setting,
                              .admission = admission,
                              .write = *write,
                              .kind = kind_named(admission->additions->kinds, write->request.kind),
                              .warnings = json_array(),
                              .old_json = json_print(write->old),
                              .done = done,
                              .data = data};
    json_incref(write->old);
    static const struct orlop_pair nothing[] = {{NULL}};
    review->public.size = sizeof(review->public);
    review->public.old_json = review->old_json;
    review->public.earlier = write->setting.earlier ? write->setting.earlier : nothing;
    LIST_INSERT_HEAD(&admission->reviews, review, link);

    orlop_status status =
        write->old && !review->old_json ? fail_memory(error) : try_write(review, error);
    if (status != ORLOP_OK)
        review_free(review);
    return status;
}

void admission_clear(struct admission *admission)
{
    while (!LIST_EMPTY(&admission->reviews))
        give_up(LIST_FIRST(&admission->reviews), ORLOP_CANCELLED, "the agent is stopping");
    for (struct validator *validator = TAILQ_FIRST(&admission->validators), *next; validator;
         validator = next) {
        next = TAILQ_NEXT(validator, link);
        free(validator);
    }
    TAILQ_INIT(&admission->validators);
    holdings_clear(&admission->reservations.stored);
}
