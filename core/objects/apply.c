#include "objects/apply.h"

#include "base/arena.h"
#include "objects/manifest.h"

/* A validator may have to compare each object with all of these. */
#define MOST_STORAGE_OBJECTS 2500
/* Enough to fill the store's commits. */
#define MOST_WRITES_AT_ONCE 256

/* Objects wait as text in an arena. Thousands of parsed ones would be scattered among the agent's
 * long-lived allocations, and those pages could never be given back. */
struct item {
    struct apply *apply;
    /* Its place in the request. */
    size_t index;
    const struct orlop_kind *kind;
    const char *namespace_name;
    const char *name;
    const char *manifest;
    /* What its check found: the write to make, and the object that comes of it. */
    uint32_t verb;
    const char *body;
    const char *object;
    const char *action;
    /* NULL if there are none. */
    json_t *warnings;
};

struct apply {
    struct admission *admission;
    unsigned flags;
    objects_done_fn *done;
    void *data;
    uint64_t id;
    struct submission submission;
    struct arena texts;
    /* The objects that have passed so far, with room for all; and the reasons for refusing. */
    struct orlop_pair *earlier;
    size_t passed;
    json_t *causes;
    orlop_status status;
    /* Of the item that is being checked: the object as it is stored, if it is, and the write. */
    json_t *live;
    json_t *body;
    size_t next;
    size_t writing;
    size_t count;
    struct item items[];
};

static void apply_free(struct apply *apply)
{
    for (size_t i = 0; i < apply->count; i++)
        json_decref(apply->items[i].warnings);
    arena_clear(&apply->texts);
    json_decref(apply->live);
    json_decref(apply->body);
    submission_clear(&apply->submission);
    free(apply->earlier);
    json_decref(apply->causes);
    free(apply);
}

static void refuse(struct item *item, orlop_status status, const char *message)
{
    struct apply *apply = item->apply;
    if (apply->status == ORLOP_OK)
        apply->status = status;
    json_array_append_new(apply->causes,
                          json_pack("{s:o, s:o}", "field", json_sprintf("items[%zu]", item->index),
                                    "message", json_from_text(message)));
}

/* Each mistake that the reply names becomes a cause of its own. */
static void refuse_as(struct item *item, const struct reply *reply)
{
    json_t *causes = json_at(reply->body, "details.causes");
    if (reply->status != ORLOP_INVALID || json_array_size(causes) == 0) {
        refuse(item, reply->status, reply->message);
        return;
    }
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (causes, index, cause) {
        AUTO_FREE char *line = cause_line(cause);
        refuse(item, reply->status, text_or(line, reply->message));
    }
}

static json_t *build_reply(const struct apply *apply, const char **message)
{
    if (apply->status != ORLOP_OK) {
        *message = text_or(json_text_of(json_array_get(apply->causes, 0), "message"), "refused");
        json_t *failure =
            object_failure(status_http_code(apply->status), status_reason(apply->status), *message);
        json_put_at(failure, "details.causes", json_incref(apply->causes));
        return failure;
    }
    json_t *results = json_array();
    for (size_t i = 0; i < apply->count; i++)
        json_array_append_new(results, json_null());
    for (const struct item *item = apply->items; item < apply->items + apply->count; item++)
        json_array_set_new(results, item->index,
                           json_pack("{s:o, s:s, s:o}", "warnings",
                                     item->warnings ? json_incref(item->warnings) : json_array(),
                                     "action", item->action, "object", json_parse(item->object)));
    return json_pack("{s:o}", "items", results);
}

static void conclude(struct apply *apply)
{
    const char *message = "";
    json_auto_t *body = build_reply(apply, &message);
    apply->done(apply->data,
                &(struct reply){apply->status, status_http_code(apply->status), message, body});
    apply_free(apply);
}

static struct store_request request_for(const struct item *item, uint32_t verb, json_t *body)
{
    return (struct store_request){.verb = verb,
                                  .kind = item->kind->name,
                                  .namespace_name = item->namespace_name,
                                  .name = item->name,
                                  .body = body};
}

/* NULL if memory ran out. */
static const char *keep(struct apply *apply, json_t *value)
{
    AUTO_FREE char *text = json_print(value);
    return arena_keep(&apply->texts, text);
}

static void write_next_kind(struct apply *apply);

static void on_written(void *data, const struct reply *reply)
{
    struct item *item = data;
    if (reply->status == ORLOP_OK)
        item->object = text_or(keep(item->apply, reply->body), item->object);
    else
        refuse_as(item, reply);
    if (--item->apply->writing == 0)
        write_next_kind(item->apply);
}

/* Those of one kind go together, so that the store can commit them together. */
static void write_next_kind(struct apply *apply)
{
    while (apply->writing == 0 && apply->next < apply->count && apply->status == ORLOP_OK) {
        const struct orlop_kind *kind = apply->items[apply->next].kind;
        for (; apply->next < apply->count && apply->items[apply->next].kind == kind &&
               apply->writing < MOST_WRITES_AT_ONCE;
             apply->next++) {
            struct item *item = &apply->items[apply->next];
            if (text_equal(item->action, "unchanged"))
                continue;
            json_auto_t *body = json_parse(item->body);
            const struct store_request request = request_for(item, item->verb, body);
            struct error error;
            orlop_status status = body ? objects_request(apply->admission->objects, &request,
                                                         on_written, item, &error)
                                       : fail_memory(&error);
            if (status == ORLOP_OK)
                apply->writing++;
            else
                refuse(item, status, error.text);
        }
    }
    if (apply->writing == 0)
        conclude(apply);
}

static void check_next(struct apply *apply);

/* Ignores the fields that the store and the controllers set, which may have changed meanwhile. */
static bool is_same(json_t *live, json_t *applied, const struct orlop_kind *kind)
{
    json_auto_t *before = manifest_clean(live, kind);
    json_auto_t *after = manifest_clean(applied, kind);
    return json_equal(before, after) &&
           text_equal(object_annotation(live, ANNOTATION_LAST_APPLIED),
                      object_annotation(applied, ANNOTATION_LAST_APPLIED));
}

static bool is_storage(const struct orlop_kind *kind)
{
    return text_equal(kind->name, KIND_CLASS) || text_equal(kind->name, KIND_VOLUME) ||
           text_equal(kind->name, KIND_CLAIM);
}

static void add_earlier(struct item *item, json_t *object)
{
    struct apply *apply = item->apply;
    json_auto_t *lean = json_deep_copy(object);
    json_object_del(json_at(lean, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
    json_remove_at(lean, "metadata.managedFields");
    const char *text = keep(apply, lean);
    if (text && item->object)
        apply->earlier[apply->passed++] = (struct orlop_pair){item->kind->name, text};
    else
        refuse(item, ORLOP_TRANSIENT, "out of memory");
}

static void add_warning(struct item *item, json_t *warning)
{
    if (!item->warnings)
        item->warnings = json_array();
    json_array_append(item->warnings, warning);
}

static void on_checked(void *data, const struct reply *reply, json_t *warnings)
{
    struct item *item = data;
    json_t *live = item->apply->live;
    if (reply->status == ORLOP_OK) {
        item->action = !live                                    ? "created"
                       : is_same(live, reply->body, item->kind) ? "unchanged"
                                                                : "configured";
        for (size_t i = 0; i < json_array_size(warnings); i++)
            add_warning(item, json_array_get(warnings, i));
        item->object = keep(item->apply, reply->body);
        add_earlier(item, reply->body);
    } else {
        refuse_as(item, reply);
    }
    check_next(item->apply);
}

static orlop_status check(struct item *item, json_t *live, struct error *error)
{
    struct apply *apply = item->apply;
    bool create_only = apply->flags & APPLY_CREATE_ONLY;
    if (live && object_is_deleting(live))
        return fail(error, ORLOP_CONFLICT, "%s \"%s\" is being deleted: wait until it is gone",
                    item->kind->plural, item->name);
    if (live && create_only)
        return fail(error, ORLOP_EXISTS, "%s \"%s\" already exists: choose another name",
                    item->kind->plural, item->name);
    json_auto_t *manifest = json_parse(item->manifest);
    if (!manifest)
        return fail_memory(error);
    struct error note = {""};
    json_decref(apply->live);
    json_decref(apply->body);
    apply->live = json_incref(live);
    apply->body = live          ? manifest_patch(manifest, live, &note)
                  : create_only ? json_incref(manifest)
                                : manifest_remembered(manifest);
    item->verb = live ? ORLOP_VERB_PATCH : ORLOP_VERB_CREATE;
    item->body = keep(apply, apply->body);
    if (!item->body)
        return fail_memory(error);
    json_auto_t *warning = note.text[0] ? json_from_text(note.text) : NULL;
    if (warning)
        add_warning(item, warning);
    const struct admission_case write = {.submission = &apply->submission,
                                         .index = (size_t)(item - apply->items),
                                         .request = request_for(item, item->verb, apply->body),
                                         .old = live,
                                         .setting = {.flags = ORLOP_REVIEW_PREFLIGHT,
                                                     .earlier = apply->earlier,
                                                     .apply_id = apply->id}};
    return admission_check(apply->admission, &write, on_checked, item, error);
}

static void on_read(void *data, const struct reply *reply)
{
    struct item *item = data;
    struct error error;
    json_t *live = reply->status == ORLOP_OK ? reply->body : NULL;
    orlop_status status = reply->status == ORLOP_OK || reply->status == ORLOP_NOT_FOUND
                              ? check(item, live, &error)
                              : fail(&error, reply->status, "%s", reply->message);
    if (status != ORLOP_OK) {
        refuse(item, status, error.text);
        check_next(item->apply);
    }
}

static orlop_status read_live(struct item *item, struct error *error)
{
    const struct store_request request = request_for(item, ORLOP_VERB_GET, NULL);
    if (!request.name)
        return check(item, NULL, error);
    return objects_request(item->apply->admission->objects, &request, on_read, item, error);
}

static void reserve(struct apply *apply)
{
    size_t index = 0;
    struct error error;
    if (submission_reserve(&apply->submission, &index, &error) != ORLOP_OK)
        refuse(&apply->items[index], ORLOP_INVALID, error.text);
}

static void check_next(struct apply *apply)
{
    while (apply->next < apply->count) {
        struct item *item = &apply->items[apply->next++];
        struct error error;
        orlop_status status = read_live(item, &error);
        if (status == ORLOP_OK)
            return;
        refuse(item, status, error.text);
    }
    if (apply->status == ORLOP_OK && !(apply->flags & APPLY_DRY_RUN))
        reserve(apply);
    apply->next = apply->flags & APPLY_DRY_RUN ? apply->count : 0;
    write_next_kind(apply);
}

static orlop_status read_item(struct item *item, json_t *document, struct map *seen,
                              struct error *error)
{
    const char *kind_name = json_text_at(document, "kind");
    item->kind = objects_kind(item->apply->admission->objects, kind_name);
    if (text_empty(kind_name))
        return fail(error, ORLOP_INVALID, "items[%zu] needs a kind, such as " KIND_CLAIM,
                    item->index);
    if (!item->kind || !item->kind->fields)
        return fail(error, ORLOP_INVALID, "orlop has no kind \"%s\"", kind_name);
    json_auto_t *manifest = manifest_clean(document, item->kind);
    item->manifest = keep(item->apply, manifest);
    item->namespace_name = arena_keep(&item->apply->texts, object_namespace(manifest));
    item->name = arena_keep(&item->apply->texts, object_name(manifest));
    if (!item->manifest || !text_equal(item->namespace_name, object_namespace(manifest)) ||
        !text_equal(item->name, object_name(manifest)))
        return fail_memory(error);
    AUTO_FREE char *key =
        text_format("%s %s", kind_name, object_key(item->namespace_name, item->name).text);
    if (item->name && map_get(seen, key))
        return fail(error, ORLOP_INVALID, "%s is given twice: keep one", key);
    return key && map_put(seen, key, item) ? ORLOP_OK : fail_memory(error);
}

static uint32_t place_of(const struct orlop_kind *kind)
{
    return kind->order ? kind->order : UINT32_MAX;
}

static int by_kind(const void *left_item, const void *right_item)
{
    const struct item *left = left_item;
    const struct item *right = right_item;
    if (place_of(left->kind) != place_of(right->kind))
        return place_of(left->kind) < place_of(right->kind) ? -1 : 1;
    if (left->kind != right->kind)
        return strcmp(left->kind->name, right->kind->name);
    return left->index < right->index ? -1 : 1;
}

orlop_status apply_start(struct admission *admission, json_t *document, unsigned flags,
                         objects_done_fn *done, void *data, struct error *error)
{
    json_t *items = json_object_get(document, "items");
    size_t count = json_is_array(items) ? json_array_size(items) : json_is_object(document);
    if (count == 0)
        return fail(error, ORLOP_INVALID, "there is nothing to apply: send an object or a List");
    struct apply *apply = calloc(1, sizeof(*apply) + count * sizeof(struct item));
    if (!apply)
        return fail_memory(error);
    *apply = (struct apply){admission,
                            flags,
                            done,
                            data,
                            .id = ++admission->applies,
                            .submission.reservations = &admission->reservations,
                            .earlier = calloc(count + 1, sizeof(*apply->earlier)),
                            .causes = json_array(),
                            .count = count};

    struct map seen = {0};
    size_t storage_objects = 0;
    orlop_status status = apply->causes && apply->earlier ? ORLOP_OK : fail_memory(error);
    for (size_t i = 0; status == ORLOP_OK && i < count; i++) {
        apply->items[i] = (struct item){.apply = apply, .index = i};
        status =
            read_item(&apply->items[i], json_is_array(items) ? json_array_get(items, i) : document,
                      &seen, error);
        if (status == ORLOP_OK && is_storage(apply->items[i].kind) &&
            ++storage_objects > MOST_STORAGE_OBJECTS)
            status = fail(error, ORLOP_INVALID,
                          "at most %d classes, volumes and claims can be applied at once: apply "
                          "them in parts, in that order",
                          MOST_STORAGE_OBJECTS);
    }
    map_clear(&seen, NULL);
    if (status == ORLOP_OK) {
        qsort(apply->items, count, sizeof(struct item), by_kind);
        status = read_live(&apply->items[apply->next++], error);
    }
    if (status != ORLOP_OK)
        apply_free(apply);
    return status;
}
