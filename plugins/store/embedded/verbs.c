#include "verbs.h"

#include "admission.h"
#include "support/base/text.h"
#include "support/schema/names.h"
#include "support/schema/rules.h"
#include "support/schema/selector.h"

#include <inttypes.h>
#include <stdarg.h>

#define LARGEST_BODY (3 * MIB)
/* Far below the depth at which SQLite, at the next start, would take the text for damage. */
#define DEEPEST_BODY 100

/* One request on its way. A function that returns false has given it its answer. */
struct exchange {
    struct transaction *transaction;
    struct request *request;
    const struct orlop_kind *kind;
    const struct orlop_kind_rules *rules;
    struct schema schema;
    /* NULL for a kind that has none. */
    const char *namespace_name;
    json_t *body;
    /* The mistakes in the object that is written. */
    struct verdict *verdict;
};

static bool has_status(const struct exchange *exchange)
{
    return schema_field(exchange->kind->fields, "status");
}

/* Steals `reply`. */
static bool answer(struct exchange *exchange, int code, json_t *reply)
{
    exchange->request->code = code;
    exchange->request->reply = reply;
    database_allocated(exchange->transaction->database, reply);
    return false;
}

ORLOP_PRINTF(4, 5)
static bool refuse(struct exchange *exchange, int code, const char *reason, const char *format, ...)
{
    char message[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    return answer(exchange, code, object_failure(code, reason, message));
}

static bool passes(struct exchange *exchange, const struct verdict *verdict, int code,
                   json_t *object)
{
    if (!database_allocated(exchange->transaction->database, !verdict->out_of_memory))
        return false;
    return !verdict->causes ||
           answer(exchange, code,
                  verdict_status(verdict, code, exchange->kind, object_name(object)));
}

static json_t *load(struct exchange *exchange)
{
    const char *name = text_or(exchange->request->name, "");
    json_t *object = database_get(exchange->transaction->database, exchange->kind->name,
                                  exchange->namespace_name, name);
    if (!object)
        refuse(exchange, 404, "NotFound", "%s \"%.253s\" not found", exchange->kind->plural, name);
    return object;
}

static bool refuse_size(struct exchange *exchange)
{
    return refuse(exchange, 413, "RequestEntityTooLarge", "an object may have at most 3Mi bytes");
}

static size_t printed_bytes(struct exchange *exchange, json_t *object)
{
    size_t bytes = json_dumpb(object, NULL, 0, JSON_COMPACT);
    database_allocated(exchange->transaction->database, bytes > 0);
    return bytes;
}

/* Limits the size that patches add up to. One that does not enlarge the object always passes, or a
 * finalizer could never be removed. */
static bool stays_small(struct exchange *exchange, json_t *object, json_t *old)
{
    size_t bytes = printed_bytes(exchange, object);
    return bytes <= LARGEST_BODY || bytes <= printed_bytes(exchange, old) || refuse_size(exchange);
}

static bool is_deeper(json_t *value, unsigned levels)
{
    if (!json_is_object(value) && !json_is_array(value))
        return false;
    bool deeper = levels == 0;
    for (size_t i = 0; !deeper && i < json_array_size(value); i++)
        deeper = is_deeper(json_array_get(value, i), levels - 1);
    for (void *at = json_object_iter(value); !deeper && at; at = json_object_iter_next(value, at))
        deeper = is_deeper(json_object_iter_value(at), levels - 1);
    return deeper;
}

static bool is_dry_run(const struct exchange *exchange)
{
    return exchange->request->flags & ORLOP_OBJECT_DRY_RUN;
}

/* Fills in a field that the request implies, and refuses one that contradicts it. */
static bool agrees(struct exchange *exchange, json_t *object, const char *path, const char *wanted)
{
    json_t *given = json_at(object, path);
    const char *text = json_string_value(given);
    if (given && !text && exchange->verdict->undecoded)
        return true;
    if (given && !text_equal(text, "") && !text_equal(text, wanted))
        return refuse(exchange, 400, "BadRequest", "%s must be \"%.253s\" here, not \"%.253s\"",
                      path, wanted, text_or(text, ""));
    edit_set(exchange->transaction, object, path, json_from_text(wanted));
    return true;
}

/* A value of the wrong type is refused only by admit(), together with the other mistakes. */
static bool decode(struct exchange *exchange, json_t *object)
{
    if (!json_is_object(object))
        return refuse(exchange, 400, "BadRequest", "the body must be a JSON object");
    struct verdict *verdict = exchange->verdict;
    schema_normalize(verdict, NULL, exchange->schema.fields, object);
    if (!database_allocated(exchange->transaction->database, !verdict->out_of_memory))
        return false;
    verdict->undecoded = json_array_size(verdict->causes);
    json_remove_at(object, "metadata.managedFields");
    if (!exchange->namespace_name)
        json_remove_at(object, "metadata.namespace");
    return agrees(exchange, object, "apiVersion", exchange->kind->api_version) &&
           agrees(exchange, object, "kind", exchange->kind->name) &&
           (!exchange->namespace_name ||
            agrees(exchange, object, "metadata.namespace", exchange->namespace_name));
}

static void complete(struct exchange *exchange, json_t *object, json_t *old, bool copied)
{
    const struct orlop_kind_rules *rules = exchange->rules;
    AUTO_VERDICT struct verdict defaults = {0};
    errno = 0;
    if (rules->complete)
        rules->complete(&defaults, object, old);
    /* Defaults fail on a value of the wrong type too, so only errno shows a lack of memory. */
    if (exchange->verdict->undecoded) {
        verdict_allocated(exchange->verdict, errno != ENOMEM);
        return;
    }
    verdict_allocated(exchange->verdict, !defaults.out_of_memory);
    admission_complete(exchange->transaction, object, old, copied);
    if (!rules->has_no_generation && !same_value(json_at(object, "spec"), json_at(old, "spec")))
        edit_set(exchange->transaction, object, "metadata.generation",
                 json_integer(json_integer_at(old, "metadata.generation", 0) + 1));
}

static bool admit(struct exchange *exchange, json_t *object, json_t *old, bool copied)
{
    struct verdict *verdict = exchange->verdict;
    complete(exchange, object, old, copied);
    if (!database_allocated(exchange->transaction->database, !verdict->out_of_memory))
        return false;

    check_identity(verdict, NULL, object, old);
    schema_validate(verdict, NULL, exchange->schema.fields, object, old);
    if (exchange->rules->check)
        exchange->rules->check(verdict, NULL, object, old);
    bool bad_request = verdict->undecoded && exchange->request->verb != ORLOP_VERB_PATCH;
    if (!passes(exchange, verdict, bad_request ? 400 : 422, object))
        return false;
    json_t *refusal = admission_refusal(exchange->transaction, object, old);
    return !refusal || answer(exchange, 403, refusal);
}

static bool name_is_taken(struct exchange *exchange, json_t *object)
{
    json_auto_t *other = database_get(exchange->transaction->database, exchange->kind->name,
                                      exchange->namespace_name, object_name(object));
    return other;
}

static void give_identity(struct exchange *exchange, json_t *object)
{
    struct transaction *transaction = exchange->transaction;
    const char *prefix = object_name(object) ? NULL : json_text_at(object, "metadata.generateName");
    for (int tries = 0; prefix && tries < 8; tries++) {
        edit_set(transaction, object, "metadata.name", name_generate(prefix));
        if (!name_is_taken(exchange, object))
            break;
    }
    edit_set(transaction, object, "metadata.uid", uid_new());
    edit_set(transaction, object, "metadata.creationTimestamp", transaction_timestamp(transaction));
    json_remove_at(object, "metadata.deletionTimestamp");
    json_remove_at(object, "metadata.deletionGracePeriodSeconds");
}

static void create(struct exchange *exchange)
{
    json_t *object = exchange->body;
    bool copied = object_uid(object) || json_at(object, "status.phase");
    if (has_status(exchange))
        json_object_del(object, "status");
    if (!decode(exchange, object))
        return;
    give_identity(exchange, object);
    if (!admit(exchange, object, NULL, copied))
        return;
    if (object_version(object)) {
        refuse(exchange, 400, "BadRequest",
               "a new object has no metadata.resourceVersion: remove it");
    } else if (name_is_taken(exchange, object)) {
        refuse(exchange, 409, "AlreadyExists", "%s \"%s\" already exists", exchange->kind->plural,
               object_name(object));
    } else {
        if (!is_dry_run(exchange))
            transaction_save(exchange->transaction, NULL, object);
        answer(exchange, 201, json_incref(object));
    }
}

/* `uid` and `version` may be NULL. */
static bool is_current(struct exchange *exchange, json_t *old, const char *uid, const char *version)
{
    if (uid && !text_equal(uid, object_uid(old)))
        return refuse(exchange, 409, "Conflict",
                      "%s \"%s\" was deleted and made again, and has another uid now: read it "
                      "again and retry",
                      exchange->kind->plural, object_name(old));
    if (version && !text_equal(version, object_version(old)))
        return refuse(exchange, 409, "Conflict",
                      "%s \"%s\" has been modified since it was read: read it again and retry",
                      exchange->kind->plural, object_name(old));
    return true;
}

/* Takes a field from the stored object, whatever the request says. */
static void keep(struct exchange *exchange, json_t *object, json_t *old, const char *path)
{
    if (json_at(old, path))
        edit_set(exchange->transaction, object, path, json_incref(json_at(old, path)));
    else
        json_remove_at(object, path);
}

static void update(struct exchange *exchange)
{
    const struct request *request = exchange->request;
    json_auto_t *old = load(exchange);
    if (!old)
        return;
    bool patch = request->verb == ORLOP_VERB_PATCH;
    json_auto_t *object = patch && exchange->body ? json_merge_patched(old, exchange->body)
                                                  : json_incref(exchange->body);
    if (!database_allocated(exchange->transaction->database, object || !exchange->body) ||
        !decode(exchange, object) || !agrees(exchange, object, "metadata.name", request->name) ||
        !is_current(exchange, old, patch ? NULL : object_uid(object), object_version(object)))
        return;

    keep(exchange, object, old, "metadata.resourceVersion");
    keep(exchange, object, old, "metadata.generation");
    keep(exchange, object, old, "metadata.creationTimestamp");
    if (!object_uid(object))
        keep(exchange, object, old, "metadata.uid");
    if (object_is_deleting(old)) {
        keep(exchange, object, old, "metadata.deletionTimestamp");
        keep(exchange, object, old, "metadata.deletionGracePeriodSeconds");
    }
    if (has_status(exchange))
        keep(exchange, object, old, request->flags & ORLOP_OBJECT_STATUS ? "spec" : "status");
    if (!admit(exchange, object, old, false) || !stays_small(exchange, object, old))
        return;
    if (!is_dry_run(exchange))
        transaction_save(exchange->transaction, old, object);
    answer(exchange, 200, json_incref(object));
}

static const struct orlop_field PRECONDITION_FIELDS[] = {
    {"uid", TYPE_TEXT, KEEP_EMPTY},
    {"resourceVersion", TYPE_TEXT, KEEP_EMPTY},
    {0},
};

static const struct orlop_field DELETE_OPTIONS[] = {
    {"preconditions", TYPE_OBJECT, .fields = PRECONDITION_FIELDS},
    {"propagationPolicy", TYPE_TEXT, KEEP_EMPTY, .choices = "Background, Foreground, Orphan"},
    {"orphanDependents", TYPE_BOOLEAN},
    {"dryRun", TYPE_TEXT, LIST, .choices = "All"},
    {0},
};

/* An option that was misread could delete more than was meant. */
static bool decode_options(struct exchange *exchange, json_t *old)
{
    AUTO_VERDICT struct verdict verdict = {0};
    if (exchange->body && !json_is_object(exchange->body))
        return refuse(exchange, 400, "BadRequest", "the body must be DeleteOptions");
    schema_normalize(&verdict, FIELD("options"), DELETE_OPTIONS, exchange->body);
    if (!passes(exchange, &verdict, 400, old))
        return false;
    schema_validate(&verdict, FIELD("options"), DELETE_OPTIONS, exchange->body, NULL);
    if (json_at(exchange->body, "dryRun"))
        exchange->request->flags |= ORLOP_OBJECT_DRY_RUN;
    return passes(exchange, &verdict, 422, old);
}

static void set_propagation(struct exchange *exchange, json_t *object)
{
    const char *policy = json_true_at(exchange->body, "orphanDependents")
                             ? "Orphan"
                             : json_text_at(exchange->body, "propagationPolicy");
    if (!policy)
        return;
    edit_finalizer(exchange->transaction, object, FINALIZER_ORPHAN, text_equal(policy, "Orphan"));
    edit_finalizer(exchange->transaction, object, FINALIZER_FOREGROUND,
                   text_equal(policy, "Foreground"));
}

static void delete_object(struct exchange *exchange)
{
    json_auto_t *old = load(exchange);
    if (!old || !decode_options(exchange, old) ||
        !is_current(exchange, old, json_text_at(exchange->body, "preconditions.uid"),
                    json_text_at(exchange->body, "preconditions.resourceVersion")))
        return;
    json_auto_t *object = edit_begin(exchange->transaction, old);
    set_propagation(exchange, object);
    bool stays = json_at(object, "metadata.finalizers");
    if (stays)
        edit_deleting(exchange->transaction, object);
    if (!is_dry_run(exchange)) {
        if (stays)
            transaction_save(exchange->transaction, old, object);
        else
            transaction_remove(exchange->transaction, old, object);
    }
    if (stays || exchange->rules->returns_deleted)
        answer(exchange, 200, json_incref(object));
    else
        answer(exchange, 200,
               json_pack("{s:s, s:s, s:{}, s:s, s:{s:s, s:s, s:s}}", "kind", "Status", "apiVersion",
                         "v1", "metadata", "status", "Success", "details", "name", object_name(old),
                         "kind", exchange->kind->plural, "uid", object_uid(old)));
}

struct listing {
    struct database *database;
    json_t *labels;
    json_t *fields;
    json_t *items;
};

static bool add_if_selected(void *data, json_t *object)
{
    struct listing *listing = data;
    return !selector_object_matches(listing->labels, json_at(object, "metadata.labels")) ||
           !selector_fields_match(listing->fields, object) ||
           database_allocated(listing->database, json_array_append(listing->items, object) == 0);
}

static bool can_select(struct exchange *exchange, json_t *fields)
{
    const char *more = text_or(exchange->rules->selectable, " ");
    size_t index = 0;
    json_t *requirement = NULL;
    json_array_foreach (json_at(fields, "matchExpressions"), index, requirement) {
        char word[84];
        snprintf(word, sizeof(word), " %.80s ", json_text_of(requirement, "key"));
        if (!strstr(" metadata.name metadata.namespace ", word) && !strstr(more, word))
            return refuse(exchange, 400, "BadRequest",
                          "cannot select by%s: use one of%smetadata.name metadata.namespace", word,
                          more);
    }
    return true;
}

static void list(struct exchange *exchange)
{
    const struct request *request = exchange->request;
    errno = 0;
    json_auto_t *labels = selector_parse_labels(request->label_selector);
    json_auto_t *fields = selector_parse_fields(request->field_selector);
    json_auto_t *items = json_array();
    if (!labels || !fields) {
        database_allocated(exchange->transaction->database, errno != ENOMEM);
        refuse(exchange, 400, "BadRequest", "\"%.200s\" is no selector: write it as a=b,c!=d",
               text_or(labels ? request->field_selector : request->label_selector, ""));
        return;
    }
    if (!can_select(exchange, fields))
        return;
    struct database *database = exchange->transaction->database;
    struct listing listing = {database, labels, fields, items};
    if (kind_is_namespaced(exchange->kind) && request->namespace_name)
        database_visit_namespace(database, exchange->kind->name, request->namespace_name,
                                 add_if_selected, &listing);
    else
        database_visit_kind(database, exchange->kind->name, NULL, add_if_selected, &listing);
    answer(exchange, 200,
           json_pack("{s:s+, s:s, s:{s:o}, s:O}", "kind", exchange->kind->name, "List",
                     "apiVersion", exchange->kind->api_version, "metadata", "resourceVersion",
                     json_sprintf("%" PRId64, database->counters.version), "items", items));
}

static void dispatch(struct exchange *exchange)
{
    json_t *object = NULL;
    switch (exchange->request->verb) {
    case ORLOP_VERB_GET:
        if ((object = load(exchange)))
            answer(exchange, 200, object);
        break;
    case ORLOP_VERB_LIST:
        list(exchange);
        break;
    case ORLOP_VERB_CREATE:
        create(exchange);
        break;
    case ORLOP_VERB_REPLACE:
    case ORLOP_VERB_PATCH:
        update(exchange);
        break;
    case ORLOP_VERB_DELETE:
        delete_object(exchange);
        break;
    default:
        refuse(exchange, 405, "MethodNotAllowed", "the store has no such verb");
    }
}

void verb_answer(struct transaction *transaction, struct request *request)
{
    json_auto_t *body = json_parse(request->body);
    if (!database_allocated(transaction->database, body || errno != ENOMEM))
        return;
    AUTO_VERDICT struct verdict verdict = {0};
    struct exchange exchange = {.transaction = transaction,
                                .request = request,
                                .kind = request->kind,
                                .body = body,
                                .verdict = &verdict};
    static const struct orlop_kind_rules custom_resource = {0};
    if (request->kind) {
        exchange.rules = request->kind->rules ? request->kind->rules : &custom_resource;
        exchange.schema = schema_of(request->kind);
    }
    /* A copy, since the body's namespace string is replaced while the request is handled. */
    char namespace_name[128];
    snprintf(namespace_name, sizeof(namespace_name), "%s",
             text_or(request->namespace_name, text_or(object_namespace(body), "default")));
    if (exchange.rules && kind_is_namespaced(request->kind))
        exchange.namespace_name = namespace_name;

    if (!exchange.rules)
        refuse(&exchange, 404, "NotFound", "the embedded store does not hold this kind");
    else if ((request->flags & ORLOP_OBJECT_STATUS) && !has_status(&exchange))
        refuse(&exchange, 404, "NotFound", "a %s has no status", request->kind->name);
    else if (request->body && strlen(request->body) > LARGEST_BODY)
        refuse_size(&exchange);
    else if (request->body && !body)
        refuse(&exchange, 400, "BadRequest", "the body must be a JSON object with no NUL in it");
    else if (is_deeper(body, DEEPEST_BODY))
        refuse(&exchange, 400, "BadRequest", "values are nested more than %d deep", DEEPEST_BODY);
    else
        dispatch(&exchange);
}
