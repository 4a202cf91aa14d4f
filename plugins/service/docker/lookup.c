/* Which claim an engine's name stands for. The claims themselves say so, and nothing else does. */
#include "docker.h"

json_t *claim_named(const struct docker *docker, const char *claim_name)
{
    return json_parse(docker->api->object_get(docker->client, KIND_CLAIM, NAMESPACE, claim_name));
}

static bool could_be_for(const char *claim_name, const char *name)
{
    return text_equal(claim_name, name_plain(name).text) ||
           text_equal(claim_name, name_hashed(name).text);
}

/* An import under another name has the annotation too. That copy is not the engine's. */
const char *claim_made_for(json_t *claim)
{
    const char *name = object_annotation(claim, ANNOTATION_VOLUME);
    return !text_empty(name) && could_be_for(object_name(claim), name) ? name : NULL;
}

const char *claim_shown_as(json_t *claim)
{
    const char *visible = object_annotation(claim, ANNOTATION_VISIBLE);
    if (!visible)
        return claim_made_for(claim);
    return text_equal(visible, "true") ? text_or(claim_made_for(claim), object_name(claim)) : NULL;
}

/* The hashed name goes first: a claim that gets the plain one later must not take its place. */
json_t *claim_for(const struct docker *docker, const char *name)
{
    const struct claim_name candidates[] = {name_hashed(name), name_plain(name)};
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        json_auto_t *claim = claim_named(docker, candidates[i].text);
        if (text_equal(claim_shown_as(claim), name))
            return TAKE(claim);
    }
    return NULL;
}

json_t *claim_progress(const struct docker *docker, json_t *claim)
{
    return json_parse(docker->api->claim_progress(docker->client, NAMESPACE, object_name(claim)));
}

const char *progress_volume(json_t *progress)
{
    return json_text_at(progress, "volume.claimName") ? json_text_at(progress, "volume.id") : NULL;
}

json_t *progress_other_user(const struct docker *docker, json_t *progress)
{
    size_t index = 0;
    json_t *consumer = NULL;
    json_array_foreach (json_at(progress, "volume.consumers"), index, consumer) {
        if (!json_true_at(consumer, "released") &&
            !text_equal(json_text_of(consumer, "owner"), docker->client->context->name))
            return consumer;
    }
    return NULL;
}

struct search {
    const struct docker *docker;
    const char *name;
    bool found;
};

/* After a deletion, the PersistentVolume outlasts the volume's memory of its claim. */
static void match_lost(void *data, const struct orlop_volume_info *volume)
{
    struct search *search = data;
    const struct orlop_client *client = search->docker->client;
    search->found |= text_equal(volume->claim_namespace, NAMESPACE) &&
                     could_be_for(volume->claim_name, search->name) &&
                     !client->api->object_get(client, KIND_CLAIM, NAMESPACE, volume->claim_name) &&
                     !client->api->object_get(client, KIND_VOLUME, NULL, volume->id);
}

bool claim_is_lost(const struct docker *docker, const char *name)
{
    struct search search = {docker, name};
    docker->api->volume_list(docker->client, NULL, match_lost, &search);
    return search.found;
}
