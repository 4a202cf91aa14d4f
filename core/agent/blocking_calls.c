/* Each blocking call, and the function that starts its request on the loop thread. */
#include "agent/blocking.h"

#include "base/error.h"

static orlop_status start_create(const struct orlop_client *client, const void *request,
                                 orlop_done_fn *done, void *data)
{
    return client->api->volume_create(client, request, done, data);
}

orlop_status orlop_blocking_volume_create(struct orlop_blocking *blocking,
                                          const struct orlop_volume_request *request,
                                          const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_create, request, reply);
}

struct growth {
    const char *id;
    uint64_t bytes;
    uint32_t phases;
};

static orlop_status start_grow(const struct orlop_client *client, const void *arguments,
                               orlop_done_fn *done, void *data)
{
    const struct growth *growth = arguments;
    return client->api->volume_grow(client, growth->id, growth->bytes, growth->phases, done, data);
}

orlop_status orlop_blocking_volume_grow(struct orlop_blocking *blocking, const char *id,
                                        uint64_t bytes, uint32_t phases,
                                        const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_grow, &(struct growth){id, bytes, phases}, reply);
}

static orlop_status start_destroy(const struct orlop_client *client, const void *id,
                                  orlop_done_fn *done, void *data)
{
    return client->api->volume_destroy(client, id, done, data);
}

orlop_status orlop_blocking_volume_destroy(struct orlop_blocking *blocking, const char *id,
                                           const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_destroy, id, reply);
}

struct room_query {
    const char *id;
    const struct orlop_pair *parameters;
};

static orlop_status start_room(const struct orlop_client *client, const void *arguments,
                               orlop_done_fn *done, void *data)
{
    const struct room_query *query = arguments;
    return client->api->volume_room(client, query->id, query->parameters, done, data);
}

orlop_status orlop_blocking_volume_room(struct orlop_blocking *blocking, const char *id,
                                        const struct orlop_pair *parameters,
                                        const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_room, &(struct room_query){id, parameters}, reply);
}

static orlop_status start_mount(const struct orlop_client *client, const void *consumer,
                                orlop_done_fn *done, void *data)
{
    return client->api->consumer_mount(client, consumer, done, data);
}

orlop_status orlop_blocking_consumer_mount(struct orlop_blocking *blocking,
                                           const struct orlop_consumer *consumer,
                                           const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_mount, consumer, reply);
}

static orlop_status start_release(const struct orlop_client *client, const void *path,
                                  orlop_done_fn *done, void *data)
{
    return client->api->consumer_release(client, path, done, data);
}

orlop_status orlop_blocking_consumer_release(struct orlop_blocking *blocking, const char *path,
                                             const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_release, path, reply);
}

static orlop_status start_object_request(const struct orlop_client *client, const void *request,
                                         orlop_done_fn *done, void *data)
{
    return client->api->object_request(client, request, done, data);
}

orlop_status orlop_blocking_object_request(struct orlop_blocking *blocking,
                                           const struct orlop_object_request *request,
                                           const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_object_request, request, reply);
}

struct lookup {
    orlop_done_fn *done;
    void *data;
};

static void on_found(void *data, const struct orlop_volume_info *volume)
{
    const struct lookup *lookup = data;
    lookup->done(lookup->data, &(struct orlop_reply){.message = "", .volume = volume});
}

static orlop_status start_get(const struct orlop_client *client, const void *id,
                              orlop_done_fn *done, void *data)
{
    if (id && client->api->volume_list(client, id, on_found, &(struct lookup){done, data}) > 0)
        return ORLOP_OK;
    struct error error;
    error_set(&error, "there is no volume \"%s\"", text_or(id, ""));
    done(data, &(struct orlop_reply){.status = ORLOP_NOT_FOUND, .message = error.text});
    return ORLOP_OK;
}

orlop_status orlop_blocking_volume_get(struct orlop_blocking *blocking, const char *id,
                                       const struct orlop_reply **reply)
{
    return blocking_call(blocking, start_get, id, reply);
}
