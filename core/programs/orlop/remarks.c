#include "programs/orlop/remarks.h"

#include "support/cli/names.h"

/* A new object that holds each item, or its `member`, under its namespace and the text at
 * `name_key`. Of several with one key, the last is kept. */
static json_t *index_items(json_t *list, const char *name_key, const char *member)
{
    json_t *index = list ? json_object() : NULL;
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(list, "items"), i, item) {
        const char *name = json_text_of(item, name_key);
        const char *namespace_name =
            text_equal(name_key, "volume") ? NULL : json_text_of(item, "namespace");
        json_t *value = member ? json_at(item, member) : item;
        if (name && json_is_object(value))
            json_object_set(index, object_key(namespace_name, name).text, value);
    }
    return index;
}

/* A watch asks about one object at each change, and must not be sent all the others. */
static json_t *peek_about(struct client *client, const char *path, json_t *objects, const char *key)
{
    json_t *metadata = json_at(json_array_get(objects, 0), "metadata");
    if (json_array_size(objects) != 1)
        return client_peek(client, "%s", path);
    return client_peek(client, "%s?namespace=%s&%s=%s", path,
                       url_text(text_or(json_text_of(metadata, "namespace"), "")).text, key,
                       url_text(text_or(json_text_of(metadata, key), "")).text);
}

struct remarks remarks_fetch(struct client *client, const struct kind *kind, json_t *objects)
{
    struct remarks remarks = {0};
    bool cronjobs = text_equal(kind->name, KIND_CRONJOB);
    bool claims = text_equal(kind->name, KIND_CLAIM);
    if (claims || text_equal(kind->name, KIND_VOLUME)) {
        json_auto_t *health = client_peek(client, "/orlop/v1/health");
        remarks.health = index_items(health, claims ? "claim" : "volume", NULL);
    }
    if (cronjobs || text_equal(kind->name, KIND_JOB)) {
        json_auto_t *problems = peek_about(client, "/orlop/v1/job/problems", objects, "name");
        remarks.problems = index_items(problems, cronjobs ? "cronJob" : "name", "problem");
    }
    if (cronjobs) {
        json_auto_t *schedules = peek_about(client, "/orlop/v1/cronjobs", objects, "uid");
        remarks.schedules = index_items(schedules, "name", NULL);
    }
    return remarks;
}

void remarks_clear(struct remarks *remarks)
{
    json_decref(remarks->schedules);
    json_decref(remarks->problems);
    json_decref(remarks->health);
    *remarks = (struct remarks){0};
}

static json_t *entry_for(json_t *index, json_t *object)
{
    return json_object_get(
        index, object_key(object_namespace(object), text_or(object_name(object), "")).text);
}

const char *remarks_next_run(const struct remarks *remarks, json_t *cronjob)
{
    return json_text_of(entry_for(remarks->schedules, cronjob), "nextRun");
}

/* A CronJob's own problem comes before that of one of its Jobs. */
json_t *remarks_problem(const struct remarks *remarks, json_t *object)
{
    json_t *own = json_at(entry_for(remarks->schedules, object), "problem");
    return json_is_object(own) ? own : entry_for(remarks->problems, object);
}

json_t *remarks_ailment(const struct remarks *remarks, json_t *object)
{
    if (object_is(object, KIND_CLAIM))
        return entry_for(remarks->health, object);
    return json_object_get(remarks->health,
                           text_or(json_text_at(object, "spec.csi.volumeHandle"), ""));
}
