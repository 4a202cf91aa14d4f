#include "agent/kept_reply.h"

#include "support/base/util.h"

#include <sys/queue.h>

struct kept_text {
    SLIST_ENTRY(kept_text) link;
    char text[];
};

struct kept_reply {
    struct orlop_reply public;
    struct orlop_volume_info volume;
    struct orlop_health health;
    struct orlop_capacity capacity;
    SLIST_HEAD(, kept_text) texts;
    bool out_of_memory;
};

static const struct orlop_reply not_sent = {sizeof(not_sent), ORLOP_TRANSIENT, "out of memory"};
static const struct orlop_reply not_kept = {sizeof(not_kept), ORLOP_UNCERTAIN, "out of memory"};

const struct orlop_reply *reply_out_of_memory(bool sent)
{
    return sent ? &not_kept : &not_sent;
}

static const char *keep_text(struct kept_reply *kept, const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    struct kept_text *copy = malloc(sizeof(*copy) + size);
    if (!copy) {
        kept->out_of_memory = true;
        return NULL;
    }
    SLIST_INSERT_HEAD(&kept->texts, copy, link);
    return memcpy(copy->text, text, size);
}

static const struct orlop_health *keep_health(struct kept_reply *kept,
                                              const struct orlop_health *health)
{
    kept->health = (struct orlop_health){.size = sizeof(kept->health),
                                         .flags = health->flags,
                                         .reason = keep_text(kept, health->reason),
                                         .message = keep_text(kept, health->message),
                                         .image = keep_text(kept, health->image)};
    return &kept->health;
}

/* Copies field by field, so that a field added later is left zero, not pointing into the agent. */
static const struct orlop_volume_info *keep_volume(struct kept_reply *kept,
                                                   const struct orlop_volume_info *volume)
{
    kept->volume = (struct orlop_volume_info){
        .size = sizeof(kept->volume),
        .flags = volume->flags,
        .attached = volume->attached,
        .staged = volume->staged,
        .id = keep_text(kept, volume->id),
        .creator = keep_text(kept, volume->creator),
        .pool = keep_text(kept, volume->pool),
        .fs_type = keep_text(kept, volume->fs_type),
        .bytes = volume->bytes,
        .path = keep_text(kept, volume->path),
        .claim_namespace = keep_text(kept, volume->claim_namespace),
        .claim_name = keep_text(kept, volume->claim_name),
        .claim_uid = keep_text(kept, volume->claim_uid),
        .problem = keep_text(kept, volume->problem),
        .health = volume->health ? keep_health(kept, volume->health) : NULL};
    return &kept->volume;
}

const struct orlop_reply *reply_keep(const struct orlop_reply *reply)
{
    struct kept_reply *kept = calloc(1, sizeof(*kept));
    if (!kept)
        return NULL;
    if (reply->capacity)
        kept->capacity = *reply->capacity;
    kept->public =
        (struct orlop_reply){.size = sizeof(kept->public),
                             .status = reply->status,
                             .message = keep_text(kept, reply->message),
                             .json = keep_text(kept, reply->json),
                             .volume = reply->volume ? keep_volume(kept, reply->volume) : NULL,
                             .capacity = reply->capacity ? &kept->capacity : NULL};
    if (!kept->out_of_memory)
        return &kept->public;
    orlop_reply_free(&kept->public);
    return NULL;
}

void orlop_reply_free(const struct orlop_reply *reply)
{
    if (!reply || reply == &not_sent || reply == &not_kept)
        return;
    struct kept_reply *kept = CONTAINER_OF(reply, struct kept_reply, public);
    for (struct kept_text *text = SLIST_FIRST(&kept->texts), *next; text; text = next) {
        next = SLIST_NEXT(text, link);
        free(text);
    }
    free(kept);
}
