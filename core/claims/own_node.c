#include "claims/controller.h"

#define LONGEST_RETRY (30 * ORLOP_SECOND)

static void on_read(void *data, const struct reply *reply)
{
    struct claims *claims = data;
    struct own_node *own = &claims->own_node;
    if (reply->status != ORLOP_OK) {
        timer_set(own->timer, backoff_delay(++own->failures, ORLOP_SECOND, LONGEST_RETRY));
        return;
    }
    own->failures = 0;
    timer_set(own->timer, claims->runtime->resync_interval);
    const char *kubelet = text_or(json_text_at(reply->body, "status.nodeInfo.kubeletVersion"), "");
    own->kubelet_misreports_growth =
        text_starts(kubelet, "v1.32.") && strverscmp(kubelet, "v1.32.6") < 0;
    const char *hostname = json_text_of(json_at(reply->body, "metadata.labels"), HOST_LABEL);
    if (!text_equal(hostname, own->hostname) && text_replace(&own->hostname, hostname))
        timer_set(claims->resync, 0);
}

static void read_node(void *data)
{
    struct claims *claims = data;
    const struct store_request request = {
        .verb = ORLOP_VERB_GET, .kind = KIND_NODE, .name = claims->runtime->node_name};
    struct error error;
    orlop_status status = objects_request(claims->objects, &request, on_read, claims, &error);
    if (status != ORLOP_OK)
        on_read(claims, &(struct reply){.status = status});
}

bool own_node_follow(struct claims *claims)
{
    claims->own_node.timer = timer_new(claims->runtime->loop, read_node, claims);
    if (claims->own_node.timer)
        timer_set(claims->own_node.timer, 0);
    return claims->own_node.timer;
}

void own_node_clear(struct own_node *own)
{
    timer_free(own->timer);
    free(own->hostname);
}
