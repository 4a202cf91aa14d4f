#include "objects/dropped.h"

#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define FREE_DROPS 3U
#define LONGEST_WAIT (60 * ORLOP_SECOND)
#define FORGOTTEN_AFTER (150 * ORLOP_SECOND)
#define MOST_FIELDS 4096
/* Deeper than any field that orlop writes. */
#define DEEPEST 16

#define PROBLEM "the store accepts writes to %s, but has dropped %u in a row"
#define ADVICE "look for a mutating webhook or policy that undoes it, or a feature gate that is off"

struct field {
    unsigned drops;
    int64_t last_drop;
    /* "PATH of OBJECT", which is its key. */
    char name[];
};

struct walk {
    struct dropped *dropped;
    const struct dropped_write *write;
    /* Called for each field that the write sets. */
    void (*visit)(struct walk *walk, const char *name, bool kept);
    const struct field *waiting;
};

/* The store leaves these out. */
static bool is_empty(json_t *value)
{
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_number(value) && json_number_value(value) == 0) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0);
}

/* The store may add defaults, and spell a quantity in its own way. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it. */
static bool is_kept(json_t *sent, json_t *stored, int depth)
{
    bool kept = true;
    if (depth == DEEPEST)
        return true;
    if (json_is_object(sent)) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (sent, key, value)
            kept = kept && is_kept(value, json_object_get(stored, key), depth + 1);
        return kept;
    }
    if (is_empty(sent) || is_empty(stored))
        return is_empty(sent) == is_empty(stored);
    if (json_is_array(sent)) {
        for (size_t i = 0; i < json_array_size(sent); i++)
            kept = kept && is_kept(json_array_get(sent, i), json_array_get(stored, i), depth + 1);
        return kept && json_array_size(sent) == json_array_size(stored);
    }
    int64_t ours = 0;
    int64_t theirs = 0;
    return json_equal(sent, stored) || json_typeof(sent) != json_typeof(stored) ||
           (quantity_parse(json_string_value(sent), &ours) &&
            quantity_parse(json_string_value(stored), &theirs) && ours == theirs);
}

static bool is_set_by_store(const char *path)
{
    return text_equal(path, "metadata.resourceVersion") ||
           text_equal(path, "metadata.generation") || text_equal(path, "metadata.managedFields") ||
           text_equal(path, "metadata.creationTimestamp");
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it. */
static void walk_fields(struct walk *walk, const char *above, json_t *sent, json_t *stored,
                        int depth)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (sent, key, value) {
        AUTO_FREE char *path = text_format("%s%s%s", above, depth ? "." : "", key);
        if (!path || is_set_by_store(path))
            continue;
        if (json_is_object(value) && depth < DEEPEST) {
            walk_fields(walk, path, value, json_object_get(stored, key), depth + 1);
            continue;
        }
        AUTO_FREE char *name = text_format("%s of %s", path, walk->write->object);
        if (name)
            walk->visit(walk, name, is_kept(value, json_object_get(stored, key), depth));
    }
}

static bool is_recent(const struct field *field, int64_t now)
{
    return now - field->last_drop < FORGOTTEN_AFTER;
}

static void find_waiting(struct walk *walk, const char *name, UNUSED bool kept)
{
    const struct field *field = map_get(&walk->dropped->fields, name);
    if (field && field->drops > FREE_DROPS &&
        walk->write->now - field->last_drop <
            backoff_delay(field->drops - FREE_DROPS, ORLOP_SECOND, LONGEST_WAIT))
        walk->waiting = field;
}

static void count_drop(struct walk *walk, const char *name, bool kept)
{
    struct map *fields = &walk->dropped->fields;
    AUTO_FREE struct field *field = map_remove(fields, name);
    if (kept || (!field && !(field = calloc(1, sizeof(*field) + strlen(name) + 1))))
        return;
    memcpy(field->name, name, strlen(name));
    field->drops++;
    field->last_drop = walk->write->now;
    if (map_put(fields, name, field))
        field = NULL;
}

void dropped_clear(struct dropped *dropped)
{
    map_clear(&dropped->fields, free);
}

orlop_status dropped_check(struct dropped *dropped, const struct dropped_write *write,
                           struct error *error)
{
    for (const struct field *oldest;
         (oldest = map_first(&dropped->fields)) &&
         (!is_recent(oldest, write->now) || map_count(&dropped->fields) > MOST_FIELDS);)
        free(map_remove(&dropped->fields, oldest->name));
    struct walk walk = {dropped, write, find_waiting};
    if (map_count(&dropped->fields) > 0)
        walk_fields(&walk, "", write->body, NULL, 0);
    return walk.waiting ? fail(error, ORLOP_TRANSIENT, PROBLEM ": " ADVICE, walk.waiting->name,
                               walk.waiting->drops)
                        : ORLOP_OK;
}

void dropped_note(struct dropped *dropped, const struct dropped_write *write, json_t *stored)
{
    walk_fields(&(struct walk){dropped, write, count_drop}, "", write->body, stored, 0);
}

void dropped_forget(struct dropped *dropped, const char *object)
{
    const struct field *field = NULL;
    map_foreach (&dropped->fields, field) {
        if (text_ends(field->name, object))
            free(map_remove(&dropped->fields, field->name));
    }
}

void dropped_doctor(const struct dropped *dropped, int64_t now, json_t *findings)
{
    const struct field *field = NULL;
    map_foreach (&dropped->fields, field) {
        if (field->drops <= FREE_DROPS || !is_recent(field, now))
            continue;
        struct error what;
        error_set(&what, PROBLEM, field->name, field->drops);
        finding_add(findings, "objects", ORLOP_FINDING_ERROR, what.text, ADVICE);
    }
}
