#include "support/cli/jobs.h"

#include <time.h>

json_t *jobs_of_cronjob(struct client *client, json_t *cronjob)
{
    json_auto_t *list = client_get(client, KIND_JOB, object_namespace(cronjob), NULL);
    if (!list)
        return NULL;
    json_t *owned = json_array();
    size_t index = 0;
    json_t *job = NULL;
    json_array_foreach (json_at(list, "items"), index, job) {
        if (text_equal(json_text_at(job_cronjob_reference(job), "uid"), object_uid(cronjob)))
            json_array_append(owned, job);
    }
    return owned;
}

void pause_after_looks(unsigned fruitless)
{
    int64_t delay = (10 + 5 * (int64_t)MIN(fruitless, 48)) * ORLOP_MILLISECOND;
    nanosleep(&(struct timespec){.tv_nsec = delay}, NULL);
}

/* A watch asks about one object at each change, and must not be sent all the others. */
json_t *items_about(struct client *client, const char *path, json_t *objects, const char *key,
                    const char *name_key)
{
    json_t *metadata = json_at(json_array_get(objects, 0), "metadata");
    json_auto_t *list =
        json_array_size(objects) != 1
            ? client_peek(client, "%s", path)
            : client_peek(client, "%s?namespace=%s&%s=%s", path,
                          url_text(text_or(json_text_of(metadata, "namespace"), "")).text, key,
                          url_text(text_or(json_text_of(metadata, key), "")).text);
    json_t *items = list ? json_object() : NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(list, "items"), index, item) {
        const char *name = json_text_of(item, name_key);
        if (name)
            json_object_set(items, object_key(json_text_of(item, "namespace"), name).text, item);
    }
    return items;
}

json_t *item_for(json_t *items, json_t *object)
{
    return json_object_get(
        items, object_key(object_namespace(object), text_or(object_name(object), "")).text);
}

static void add_line(json_t *lines, const char *title, const char *text)
{
    json_array_append_new(lines, json_pack("[s, s?]", title, text));
}

void details_add_pod(json_t *details, json_t *pod)
{
    static const char *const lists[] = {"initContainers", "containers"};
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer images = {0};
    json_t *lines = json_array();
    size_t index = 0;
    json_t *item = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        json_array_foreach (json_at(pod, lists[i]), index, item) {
            json_auto_t *words = json_array();
            json_array_extend(words, json_at(item, "command"));
            json_array_extend(words, json_at(item, "args"));
            AUTO_FREE char *command = json_print(words);
            add_line(lines, i == 0 ? "Init container" : "Container", json_text_of(item, "name"));
            add_line(lines, "  Image", json_text_of(item, "image"));
            add_line(lines, "  Command", command);
        }
    }
    json_array_foreach (json_at(pod, "containers"), index, item) {
        buffer_join(&names, ",", text_or(json_text_of(item, "name"), ""));
        buffer_join(&images, ",", text_or(json_text_of(item, "image"), ""));
    }
    json_array_foreach (json_at(pod, "volumes"), index, item)
        add_line(lines, "Uses claim", json_text_at(item, "persistentVolumeClaim.claimName"));
    json_object_set_new(details, "pod", lines);
    json_object_set_new(details, "containers", json_string(buffer_text(&names)));
    json_object_set_new(details, "images", json_string(buffer_text(&images)));
}

void details_add_problem(json_t *details, json_t *problem)
{
    if (!json_is_object(problem))
        return;
    const char *reason = text_or(json_text_of(problem, "reason"), "?");
    const char *advice = text_or(json_text_of(problem, "advice"), "");
    json_object_set_new(details, "problem", json_sprintf("%s: %s", reason, advice));
    json_object_set_new(
        details, "verdict",
        json_sprintf("%s: %s", reason, text_or(json_text_of(problem, "message"), "")));
    json_object_set_new(details, "advice", json_string(advice));
}
