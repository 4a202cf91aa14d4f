/* Looking up owners by name. That is done on a worker, since a name service may hang. */
#include "mounts.h"

struct lookup {
    struct mounts *mounts;
    char *volume;
    char *names;
    struct orlop_consumer found;
    struct complaint complaint;
};

static void lookup_free(struct lookup *lookup)
{
    free(lookup->volume);
    free(lookup->names);
    free(lookup);
}

static orlop_status look_up(void *data, struct orlop_call *call)
{
    struct lookup *lookup = data;
    return consumer_set_owner(&lookup->found, lookup->names, &lookup->complaint)
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_INVALID, "%s", lookup->complaint.text);
}

static json_t *numbers_of(const struct orlop_consumer *found)
{
    if (!(found->flags & ORLOP_CONSUMER_SET_GROUP))
        return json_sprintf("%u", found->owner);
    return found->flags & ORLOP_CONSUMER_SET_OWNER
               ? json_sprintf("%u:%u", found->owner, found->group)
               : json_sprintf(":%u", found->group);
}

static void on_looked_up(void *data, const struct orlop_reply *reply)
{
    struct lookup *lookup = data;
    json_t *entry = json_object_get(lookup->mounts->owners, lookup->volume);
    if (text_equal(json_text_of(entry, "names"), lookup->names)) {
        bool found = reply->status == ORLOP_OK;
        if (json_object_set_new(entry, found ? "numbers" : "problem",
                                found ? numbers_of(&lookup->found)
                                      : json_from_text(reply->message)) != 0)
            json_object_del(lookup->mounts->owners, lookup->volume);
        mounts_sync(lookup->mounts, lookup->volume);
    }
    lookup_free(lookup);
}

json_t *owners_look_up(struct mounts *mounts, const char *volume, const char *names)
{
    json_t *entry = json_object_get(mounts->owners, volume);
    if (text_equal(json_text_of(entry, "names"), names))
        return entry;
    struct lookup *lookup = malloc(sizeof(*lookup));
    if (!lookup)
        return NULL;
    *lookup = (struct lookup){mounts, strdup(volume), strdup(names)};
    entry = json_pack("{s:s}", "names", names);
    if (json_object_set_new(mounts->owners, volume, entry) == 0 && lookup->volume &&
        lookup->names &&
        mounts->client->api->task(mounts->client, look_up, on_looked_up, lookup) == ORLOP_OK)
        return entry;
    json_object_del(mounts->owners, volume);
    lookup_free(lookup);
    return NULL;
}
