/* A service through which tests ask for any consumer that the agent API allows:
 *
 *   /test/mount?volume=ID&path=PATH[&name=&alias=&options=&context=&group=&FLAG=1...]
 *   /test/release?path=PATH
 */
#include "support/base/text.h"

#include <orlop/service.h>

struct consumers {
    const struct orlop_client *client;
};

struct pending {
    const struct orlop_api *api;
    const struct orlop_http_request *request;
};

static void on_done(void *data, const struct orlop_reply *reply)
{
    AUTO_FREE struct pending *pending = data;
    pending->api->respond(pending->request, reply->status == ORLOP_OK ? 200 : 409, "text/plain",
                          reply->message, strlen(reply->message));
}

static struct orlop_consumer read_consumer(const struct orlop_pair *query)
{
    static const struct {
        const char *key;
        uint32_t flag;
    } flags[] = {{"readOnly", ORLOP_CONSUMER_READ_ONLY},
                 {"persistent", ORLOP_CONSUMER_PERSISTENT},
                 {"stage", ORLOP_CONSUMER_STAGE},
                 {"rollBack", ORLOP_CONSUMER_ROLL_BACK},
                 {"group", ORLOP_CONSUMER_FS_GROUP}};
    int64_t group = 0;
    text_to_integer(orlop_pair_get(query, "group"), &group);
    struct orlop_consumer consumer = {.size = sizeof(consumer),
                                      .volume = orlop_pair_get(query, "volume"),
                                      .path = orlop_pair_get(query, "path"),
                                      .name = orlop_pair_get(query, "name"),
                                      .alias = orlop_pair_get(query, "alias"),
                                      .options = orlop_pair_get(query, "options"),
                                      .selinux_context = orlop_pair_get(query, "context"),
                                      .group = (uint32_t)group};
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        consumer.flags |= orlop_pair_get(query, flags[i].key) ? flags[i].flag : 0;
    return consumer;
}

static void handle(void *data, const struct orlop_http_request *request)
{
    const struct orlop_client *client = ((struct consumers *)data)->client;
    const struct orlop_api *api = client->api;
    struct pending *pending = malloc(sizeof(*pending));
    if (!pending) {
        api->respond(request, 503, NULL, "out of memory", 0);
        return;
    }
    *pending = (struct pending){api, request};
    const struct orlop_consumer consumer = read_consumer(request->query);
    orlop_status status = text_ends(request->path, "/mount")
                              ? api->consumer_mount(client, &consumer, on_done, pending)
                              : api->consumer_release(client, consumer.path, on_done, pending);
    if (status != ORLOP_OK)
        on_done(pending, &(struct orlop_reply){.status = status, .message = api->error(client)});
}

static orlop_status create(struct orlop_call *call, void **instance)
{
    *instance = calloc(1, sizeof(struct consumers));
    return *instance ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static orlop_status open_service(void *instance, UNUSED struct orlop_call *call,
                                 const struct orlop_client *client)
{
    ((struct consumers *)instance)->client = client;
    return client->api->add_route(client, "/test/", 0, handle, instance);
}

static const struct orlop_service_ops service = {.size = sizeof(service), .open = open_service};

ORLOP_PLUGIN(.name = "consumers", .create = create, .destroy = free, .service = &service);
