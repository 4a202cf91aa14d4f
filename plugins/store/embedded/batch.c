#include "batch.h"

#include "controllers.h"
#include "support/base/spare.h"
#include "verbs.h"

static void notice(struct transaction *transaction, json_t *change)
{
    json_t *old = json_object_get(change, "old");
    json_t *object = json_object_get(change, "new");
    collector_notice(transaction, old, object);
    binder_notice(transaction, old, object);
    json_object_del(change, "old");
}

/* Runs the controllers until nothing more follows from the changes. */
static void settle(struct transaction *transaction)
{
    struct mark mark;
    for (size_t noticed = 0; !transaction->database->failure.code;) {
        while (noticed < json_array_size(transaction->changes))
            notice(transaction, json_array_get(transaction->changes, noticed++));
        if (!transaction_next_mark(transaction, &mark))
            break;
        json_auto_t *object =
            database_get(transaction->database, mark.kind->name, mark.namespace_name, mark.name);
        if (object && !collector_sync(transaction, object))
            binder_sync(transaction, object);
    }
    map_clear(&transaction->marks, free);
}

static void expire_events(struct batch *batch, struct transaction *transaction, bool by_age)
{
    for (int removed = 0;; removed++) {
        int64_t written = 0;
        json_auto_t *event = database_oldest_event(batch->database, &written);
        int64_t age = MAX(transaction->now - written, 0);
        batch->next_expiry = event ? MAX(batch->event_lifetime - age, 0) : -1;
        bool surplus = batch->database->counters.events > batch->most_events;
        if (event && surplus)
            batch->next_expiry = 0;
        if (batch->next_expiry != 0 || !(surplus || by_age) || removed == BATCH_SIZE)
            return;
        json_auto_t *last = edit_begin(transaction, event);
        transaction_remove(transaction, event, last);
    }
}

static bool add_to_page(void *data, json_t *object)
{
    struct request *request = data;
    if (json_array_append(request->reply, object) != 0)
        json_decref(TAKE(request->reply));
    return request->reply && json_array_size(request->reply) < BATCH_SIZE;
}

/* Returns whether its writes lead to a deletion or an unmount. */
static bool answer(struct batch *batch, struct request *request, int64_t now)
{
    request->changes = json_array();
    request->code = 200;
    struct transaction transaction = {.database = batch->database,
                                      .node_name = batch->node_name,
                                      .now = now,
                                      .changes = request->changes};
    int64_t events = batch->database->counters.events;
    if (request->verb == VERB_PAGE) {
        request->reply = json_array();
        database_visit_kind(batch->database, request->kind->name, request->after, add_to_page,
                            request);
        database_allocated(batch->database, request->reply);
    } else if (request->verb == VERB_RESUME) {
        binder_resume(&transaction);
    } else if (request->verb != VERB_TIDY) {
        verb_answer(&transaction, request);
    }
    if (request->verb >= VERB_TIDY || batch->database->counters.events > events)
        expire_events(batch, &transaction, request->verb >= VERB_TIDY);
    settle(&transaction);
    return transaction.makes_room;
}

static void refuse(struct request *request, const struct database_failure *failure)
{
    json_decref(TAKE(request->changes));
    json_decref(request->reply);
    request->code = failure->code;
    request->reply = object_failure(failure->code, failure->reason, failure->message);
}

static bool only_reads(const struct request *request)
{
    return request->verb == ORLOP_VERB_GET || request->verb == ORLOP_VERB_LIST ||
           request->verb == VERB_PAGE || (request->flags & ORLOP_OBJECT_DRY_RUN);
}

/* Retries a request in its own transaction, so that only a write that frees room uses the spare. */
static void answer_alone(struct batch *batch, struct request *request, int64_t now)
{
    struct database *database = batch->database;
    for (bool again = true; again;) {
        json_decref(TAKE(request->reply));
        database_begin(database, false);
        bool makes_room = answer(batch, request, now);
        if (database_commit(database))
            return;
        refuse(request, &database->failure);
        again = database->failure.code == 507 && makes_room && spare_give(database->folder);
    }
}

void batch_run(struct batch *batch, int64_t now)
{
    struct database *database = batch->database;
    int64_t version = database->counters.version;
    struct request *request = NULL;
    bool relaxed = true;
    STAILQ_FOREACH (request, &batch->requests, next)
        relaxed &= only_reads(request) || (request->flags & STORE_WRITE_PROGRESS);
    database_begin(database, relaxed);
    /* A nanosecond apart, so that Events expire in the order in which they were written. */
    STAILQ_FOREACH (request, &batch->requests, next)
        answer(batch, request, now++);
    database_commit(database);
    batch->failure = database->failure;
    bool full = batch->failure.code == 507;

    /* If the commit failed, any answer may rest on an undone write, so all are refused. Reads are
     * then retried one by one, and on a full disk so are writes. */
    STAILQ_FOREACH (request, &batch->requests, next) {
        if (batch->failure.code)
            refuse(request, &batch->failure);
        if (full || (batch->failure.code && only_reads(request)))
            answer_alone(batch, request, now++);
        if (full)
            spare_fill(database->folder);
    }
    batch->wrote = !batch->failure.code && database->counters.version != version;
    if (batch->wrote)
        spare_fill(database->folder);
}
