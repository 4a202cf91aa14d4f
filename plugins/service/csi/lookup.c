#include "lookup.h"

#include "support/base/file.h"
#include "support/kube/kinds.h"

static const char *keep_text(char *copy, size_t size, const char *text)
{
    if (!text)
        return NULL;
    snprintf(copy, size, "%s", text);
    return copy;
}

static void keep_volume(void *data, const struct orlop_volume_info *volume)
{
    struct found_volume *found = data;
    found->info = (struct orlop_volume_info){
        .size = sizeof(found->info),
        .flags = volume->flags,
        .bytes = volume->bytes,
        .pool = keep_text(found->pool, sizeof(found->pool), volume->pool),
        .fs_type = keep_text(found->fs_type, sizeof(found->fs_type), volume->fs_type),
        .problem = keep_text(found->problem, sizeof(found->problem), volume->problem),
        .source_snapshot = keep_text(found->source_snapshot, sizeof(found->source_snapshot),
                                     volume->source_snapshot),
        .source_volume =
            keep_text(found->source_volume, sizeof(found->source_volume), volume->source_volume)};
}

bool find_volume(const struct csi *csi, const char *id, struct found_volume *found,
                 struct refusal *refusal)
{
    found->info = (struct orlop_volume_info){0};
    if (csi->api->volume_list(csi->client, id, keep_volume, found) == 0)
        return refuse(refusal, GRPC_NOT_FOUND, "node %s has no volume %s", csi->context->node_name,
                      id);
    found->info.id = id;
    return true;
}

static const char *copy_text(struct consumers *found, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    found->failed |= text && !copy;
    return copy;
}

static void keep_consumer(void *data, const struct orlop_consumer *consumer)
{
    struct consumers *found = data;
    struct orlop_consumer *items = reallocarray(found->items, found->count + 1, sizeof(*items));
    if (!items) {
        found->failed = true;
        return;
    }
    found->items = items;
    items[found->count++] =
        (struct orlop_consumer){.size = sizeof(*items),
                                .flags = consumer->flags,
                                .path = copy_text(found, consumer->path),
                                .options = copy_text(found, consumer->options),
                                .selinux_context = copy_text(found, consumer->selinux_context),
                                .group = consumer->group,
                                .mounted = consumer->mounted,
                                .problem = copy_text(found, consumer->problem)};
}

bool find_consumers(const struct csi *csi, const char *id, struct consumers *found,
                    struct refusal *refusal)
{
    csi->api->consumer_list(csi->client, id, keep_consumer, found);
    return !found->failed || refuse(refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
}

void consumers_clear(struct consumers *consumers)
{
    for (size_t i = 0; i < consumers->count; i++) {
        const struct orlop_consumer *item = &consumers->items[i];
        const char *texts[] = {item->path, item->options, item->selinux_context, item->problem};
        for (size_t text = 0; text < ARRAY_SIZE(texts); text++)
            free(wire_text(texts[text]));
    }
    free(consumers->items);
    *consumers = (struct consumers){0};
}

static void ignore_consumer(UNUSED void *data, UNUSED const struct orlop_consumer *consumer)
{
}

bool has_consumers(const struct csi *csi, const char *id)
{
    return csi->api->consumer_list(csi->client, id, ignore_consumer, NULL) > 0;
}

static void strike_path(void *data, const struct orlop_consumer *consumer)
{
    const char **sought = data;
    if (text_equal(consumer->path, *sought))
        *sought = NULL;
}

bool path_has_consumer(const struct csi *csi, const char *path)
{
    csi->api->consumer_list(csi->client, NULL, strike_path, (void *)&path);
    return !path;
}

const struct orlop_consumer *consumer_at(const struct consumers *consumers, const char *path)
{
    for (size_t i = 0; i < consumers->count; i++) {
        if (text_equal(consumers->items[i].path, path))
            return &consumers->items[i];
    }
    return NULL;
}

static const struct orlop_consumer *first_with(const struct consumers *consumers, uint32_t stage)
{
    for (size_t i = 0; i < consumers->count; i++) {
        if ((consumers->items[i].flags & ORLOP_CONSUMER_STAGE) == stage)
            return &consumers->items[i];
    }
    return NULL;
}

const struct orlop_consumer *consumer_staging(const struct consumers *consumers)
{
    return first_with(consumers, ORLOP_CONSUMER_STAGE);
}

const struct orlop_consumer *consumer_publishing(const struct consumers *consumers)
{
    return first_with(consumers, 0);
}

const struct orlop_consumer *find_consumer(const struct csi *csi,
                                           const struct orlop_volume_info *volume, char *path,
                                           struct consumers *found, struct refusal *refusal)
{
    tidy_path(path);
    if (!find_consumers(csi, volume->id, found, refusal))
        return NULL;
    const struct orlop_consumer *consumer = consumer_at(found, path);
    /* The kubelet names a raw device by a bind mount or a link of its own, not by the target. */
    if (!consumer && csi->in_cluster && (volume->flags & ORLOP_INFO_BLOCK) && path_is_clean(path))
        consumer = consumer_publishing(found);
    if (!consumer)
        refuse(refusal, GRPC_NOT_FOUND, "volume %s is not at %s", volume->id, path);
    return consumer;
}

void read_node(const struct csi *csi, orlop_done_fn *done, void *data)
{
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = ORLOP_VERB_GET,
                                                 .kind = KIND_NODE,
                                                 .name = csi->context->node_name};
    tell_if_refused(csi, csi->api->object_request(csi->client, &request, done, data), done, data);
}
