/* A service with a kind of its own. A Seed holds small files, and a claim that names one as its
 * dataSource starts with those files. This file runs in the agent, and commands.c in orlop. */
#include "seeds.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct seeds {
    const struct orlop_client *client;
};

/* One volume on its way through: mount, write, release. */
struct planting {
    const struct orlop_client *client;
    const struct orlop_fill *fill;
    json_t *seed;
    json_t *class;
    orlop_status status;
    char message[512];
    char path[1024];
};

static void finish(struct planting *planting, orlop_status status, const char *message)
{
    planting->client->api->fill_finish(planting->fill, status, message);
    json_decref(planting->seed);
    json_decref(planting->class);
    free(planting);
}

static void on_released(void *data, const struct orlop_reply *reply)
{
    struct planting *planting = data;
    if (planting->status != ORLOP_OK)
        finish(planting, planting->status, planting->message);
    else
        finish(planting, reply->status, reply->message);
}

static void release(struct planting *planting, orlop_status status, const char *message)
{
    const struct orlop_client *client = planting->client;
    planting->status = status;
    snprintf(planting->message, sizeof(planting->message), "%s", message);
    if (client->api->consumer_release(client, planting->path, on_released, planting) != ORLOP_OK)
        finish(planting, ORLOP_TRANSIENT, client->api->error(client));
}

static orlop_status write_file(struct orlop_call *call, int folder, const char *name, json_t *text)
{
    /* In a cluster a Seed comes from a tenant, so its names must not lead out of the volume. */
    if (strchr(name, '/'))
        return orlop_fail(call, ORLOP_INVALID, "%s is no file's name: leave out the slash", name);
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    size_t length = json_string_length(text);
    orlop_status status = fd >= 0 && write(fd, json_string_value(text), length) == (ssize_t)length
                              ? ORLOP_OK
                              : orlop_fail(call, ORLOP_FINAL, "cannot write %s: %m", name);
    if (fd >= 0)
        close(fd);
    return status;
}

/* On a worker. */
static orlop_status write_files(void *data, struct orlop_call *call)
{
    const struct planting *planting = data;
    const char *limit = json_string_value(member(planting->class, "parameters", "seedLimit"));
    uint64_t room = UINT64_MAX;
    if (limit && call->host->parse_size(call, limit, &room) != ORLOP_OK)
        return ORLOP_INVALID;
    int folder = open(planting->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot open the volume as a folder: %m");
    orlop_status status = ORLOP_OK;
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach (member(planting->seed, "spec", "files"), name, text) {
        if (json_string_length(text) > room)
            status =
                orlop_fail(call, ORLOP_INVALID, "it is over the class's seedLimit of %s", limit);
        else
            status = write_file(call, folder, name, text);
        if (status != ORLOP_OK)
            break;
        room -= json_string_length(text);
    }
    if (status == ORLOP_OK && syncfs(folder) < 0)
        status = orlop_fail(call, ORLOP_FINAL, "cannot sync the volume: %m");
    close(folder);
    return status;
}

static void on_written(void *data, const struct orlop_reply *reply)
{
    release(data, reply->status, reply->message);
}

static void on_mounted(void *data, const struct orlop_reply *reply)
{
    struct planting *planting = data;
    const struct orlop_client *client = planting->client;
    if (reply->status != ORLOP_OK)
        release(planting, reply->status, reply->message);
    else if (client->api->task(client, write_files, on_written, planting) != ORLOP_OK)
        release(planting, ORLOP_TRANSIENT, client->api->error(client));
}

static void fill_volume(void *data, const struct orlop_fill *fill)
{
    const struct orlop_client *client = ((struct seeds *)data)->client;
    const struct orlop_api *api = client->api;
    struct planting *planting = calloc(1, sizeof(*planting));
    if (!planting) {
        api->fill_finish(fill, ORLOP_TRANSIENT, "out of memory");
        return;
    }
    json_auto_t *claim = parse(fill->claim_json);
    const char *class = json_string_value(member(claim, "spec", "storageClassName"));
    planting->client = client;
    planting->fill = fill;
    planting->seed = parse(api->object_get(client, SEED_KIND, fill->namespace_name, fill->name));
    planting->class = parse(api->object_get(client, "StorageClass", NULL, class));
    snprintf(planting->path, sizeof(planting->path), "%s/%s", client->context->state_dir,
             fill->volume);
    const struct orlop_consumer consumer = {
        .size = sizeof(consumer), .volume = fill->volume, .path = planting->path};
    if (!planting->seed)
        finish(planting, ORLOP_NOT_FOUND, "there is no such Seed for this node");
    else if (api->consumer_mount(client, &consumer, on_mounted, planting) != ORLOP_OK)
        finish(planting, ORLOP_TRANSIENT, api->error(client));
}

/* A node keeps in memory only the Seeds that are for it, or for all. */
static int32_t is_for_this_node(void *data, const char *json)
{
    const struct seeds *seeds = data;
    json_auto_t *seed = parse(json);
    const char *node = json_string_value(member(seed, "spec", "node"));
    return !node || strcmp(node, seeds->client->context->node_name) == 0;
}

static void on_seed(void *data, const struct orlop_object_change *change)
{
    const struct orlop_client *client = ((struct seeds *)data)->client;
    if (change->type == ORLOP_OBJECT_SYNCED)
        client->api->set_unready(client, NULL);
}

static void explain(void *data, const char *claim_json, const char *volume, struct orlop_wait *wait)
{
    json_auto_t *claim = parse(claim_json);
    json_t *review = json_object_get(member(claim, "metadata", "annotations"), IN_REVIEW);
    if (json_is_string(review) && strcmp(json_string_value(review), "true") == 0) {
        wait->state = "Reviewing";
        wait->message = "waiting for its files to be reviewed";
    }
}

/* What a crash left mounted. If its claim still waits, the volume is filled again. */
static void release_leftover(void *data, const struct orlop_consumer *consumer)
{
    const struct orlop_client *client = ((struct seeds *)data)->client;
    client->api->consumer_release(client, consumer->path, NULL, NULL);
}

static orlop_status open_service(void *instance, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    struct seeds *seeds = instance;
    const struct orlop_api *api = client->api;
    seeds->client = client;
    api->set_unready(client, "Seeds are being read");
    api->consumer_list(client, NULL, release_leftover, seeds);
    if (api->object_watch_some(client, SEED_KIND, is_for_this_node, on_seed, seeds) != ORLOP_OK ||
        api->add_source(client, SEED_KIND, fill_volume, seeds) != ORLOP_OK ||
        api->add_explainer(client, explain, seeds) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    return ORLOP_OK;
}

static orlop_status create(struct orlop_call *call, void **instance)
{
    *instance = calloc(1, sizeof(struct seeds));
    return *instance ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static const struct orlop_field spec_fields[] = {
    {"files", ORLOP_FIELD_TEXT, ORLOP_FIELD_MAP | ORLOP_FIELD_REQUIRED,
     .hint = "give each file's name and text"},
    {"node", ORLOP_FIELD_TEXT},
    {0},
};

static const struct orlop_kind seed_kind = {
    .size = sizeof(seed_kind),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = SEED_KIND,
    .api_version = SEED_API,
    .plural = "seeds",
    /* Before the claims that name it. */
    .order = ORLOP_ORDER_CLAIM - 10,
    .fields =
        (const struct orlop_field[]){
            {"spec", ORLOP_FIELD_OBJECT, ORLOP_FIELD_REQUIRED, .fields = spec_fields}, {0}},
};

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = open_service,
    .kinds = (const struct orlop_kind *const[]){&seed_kind, NULL},
    .parameters =
        (const struct orlop_setting[]){
            {"seedLimit", ORLOP_SETTING_SIZE, .help = "the most that a Seed may put into a volume"},
            {0}},
    .annotations = (const struct orlop_setting[]){{IN_REVIEW, ORLOP_SETTING_BOOLEAN,
                                                   .help = "the claim does not count as Ready yet"},
                                                  {0}},
    .commands = seeds_commands,
    .claim_options = seeds_options,
    .views = seeds_views,
};

ORLOP_PLUGIN(.oldest_level = 2, .name = "seeds",
             .summary = "starts volumes with the files of a Seed", .version = "0.1.0",
             .create = create, .destroy = free, .service = &service_ops);
