/* A validator that hangs. For a claim with the annotation "test/wait-for", it passes once the named
 * pipe at that path has been opened for writing and closed again. */
#include "support/base/file.h"
#include "support/kube/object.h"

#include <orlop/service.h>

struct waiting {
    const struct orlop_api *api;
    const struct orlop_review *review;
    json_t *claim;
};

static orlop_status wait_for_pipe(void *data, UNUSED struct orlop_call *call)
{
    const struct waiting *waiting = data;
    const char *path = object_annotation(waiting->claim, "test/wait-for");
    if (path)
        free(file_read(AT_FDCWD, path, KIB, NULL));
    return ORLOP_OK;
}

static void on_waited(void *data, const struct orlop_reply *reply)
{
    AUTO_FREE struct waiting *waiting = data;
    json_decref(waiting->claim);
    waiting->api->review_finish(waiting->review, reply->status, reply->message);
}

static void validate(void *data, const struct orlop_review *review)
{
    const struct orlop_client *client = *(const struct orlop_client **)data;
    struct waiting *waiting = malloc(sizeof(*waiting));
    if (!waiting)
        abort();
    *waiting = (struct waiting){client->api, review, json_parse(review->json)};
    if (client->api->task(client, wait_for_pipe, on_waited, waiting) != ORLOP_OK)
        on_waited(waiting, &(struct orlop_reply){.status = ORLOP_CANCELLED});
}

static orlop_status slow_open(UNUSED void *instance, UNUSED struct orlop_call *call,
                              const struct orlop_client *client)
{
    static const struct orlop_client *kept;
    kept = client;
    return client->api->add_validator(client, KIND_CLAIM, validate, &kept);
}

static const struct orlop_service_ops service = {.size = sizeof(service), .open = slow_open};

ORLOP_PLUGIN(.name = "slow-check", .summary = "a validator that hangs, for tests",
             .version = ORLOP_VERSION, .service = &service);
