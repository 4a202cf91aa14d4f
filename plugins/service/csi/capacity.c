/* Publishes CSIStorageCapacity objects, which tell the scheduler how large a volume of each class
 * this node can make. They are not watched, since a watch would bring those of every node. */
#include "lookup.h"
#include "support/kube/object.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <inttypes.h>

/* Gathers a burst of changes into one write. */
#define SETTLE_DELAY (500 * ORLOP_MILLISECOND)
/* A pool also fills and empties behind the agent's back. */
#define MEASURE_PERIOD (60 * ORLOP_SECOND)
/* A figure that has not changed is written again after this long, in case its object is gone. */
#define VERIFY_PERIOD (300 * ORLOP_SECOND)

struct capacity {
    struct csi *csi;
    const char *namespace_name;
    /* By the name of the class. */
    struct map offers;
};

/* What this node offers of one class. */
struct offer {
    struct capacity *capacity;
    char *class_name;
    char object_name[32];
    struct orlop_timer *timer;
    /* `busy`: a measurement or a write is under way. `due`: another should follow soon. */
    bool busy;
    bool due;
    uint64_t measured;
    uint64_t written;
    /* When `written` was last stored, or 0. */
    int64_t written_at;
    unsigned failures;
    char *problem;
};

static void offer_free(void *data)
{
    struct offer *offer = data;
    offer->capacity->csi->api->timer_free(offer->timer);
    free(offer->class_name);
    free(offer->problem);
    free(offer);
}

static void offer_touch(struct offer *offer)
{
    if (!offer->due && !offer->busy)
        offer->capacity->csi->api->timer_set(offer->timer, SETTLE_DELAY);
    offer->due = true;
}

/* `problem` is NULL after a success. */
static void end_round(struct offer *offer, const char *problem)
{
    const struct csi *csi = offer->capacity->csi;
    int64_t delay = offer->due ? SETTLE_DELAY : MEASURE_PERIOD;
    offer->busy = false;
    offer->failures = problem ? offer->failures + 1 : 0;
    if (problem) {
        offer->written_at = 0;
        delay = backoff_delay(offer->failures, ORLOP_SECOND, MEASURE_PERIOD / 2);
        if (!text_equal(problem, offer->problem))
            orlop_log(csi->context, ORLOP_LOG_WARNING,
                      "cannot publish the capacity of class %s: %s", offer->class_name, problem);
    }
    text_replace(&offer->problem, problem);
    csi->api->timer_set(offer->timer, delay);
}

/* Takes over `body`, which is NULL only for a deletion. */
static void write_object(struct offer *offer, uint32_t verb, json_t *body, orlop_done_fn *done)
{
    const struct csi *csi = offer->capacity->csi;
    AUTO_FREE char *json = json_print(body);
    json_decref(body);
    if (!json && verb != ORLOP_VERB_DELETE) {
        end_round(offer, "out of memory");
        return;
    }
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = verb,
                                                 .kind = KIND_CAPACITY,
                                                 .namespace_name = offer->capacity->namespace_name,
                                                 .name = offer->object_name,
                                                 .json = json};
    tell_if_refused(csi, csi->api->object_request(csi->client, &request, done, offer), done, offer);
}

static json_t *new_figures(const struct offer *offer)
{
    const struct quantity_text size = quantity_format(wire_size(offer->measured));
    return json_pack("{ss ss}", "capacity", size.text, "maximumVolumeSize", size.text);
}

static json_t *new_reference(json_t *node)
{
    json_auto_t *reference = json_object();
    bool whole = json_put_at(reference, "apiVersion", json_string("v1")) &&
                 json_put_at(reference, "kind", json_string(KIND_NODE)) &&
                 json_put_at(reference, "name", json_string(object_name(node))) &&
                 json_put_at(reference, "uid", json_string(object_uid(node)));
    return whole ? TAKE(reference) : NULL;
}

static json_t *new_labels(const struct csi *csi)
{
    return json_pack("{ss ss}", "csi.storage.k8s.io/drivername", csi->context->driver_name,
                     "csi.storage.k8s.io/managed-by", "orlop");
}

/* The Node owns it, so that it is collected when the node leaves the cluster. */
static json_t *new_object(const struct offer *offer, json_t *node)
{
    const struct csi *csi = offer->capacity->csi;
    json_auto_t *object = new_figures(offer);
    bool whole =
        json_put_at(object, "apiVersion", json_string(API_STORAGE)) &&
        json_put_at(object, "kind", json_string(KIND_CAPACITY)) &&
        json_put_at(object, "metadata.name", json_string(offer->object_name)) &&
        json_put_at(object, "metadata.namespace", json_string(offer->capacity->namespace_name)) &&
        json_put_at(object, "metadata.labels", new_labels(csi)) &&
        json_put_at(object, "metadata.ownerReferences", json_pack("[o]", new_reference(node))) &&
        json_put_at(object, "storageClassName", json_string(offer->class_name)) &&
        json_put_at(object, "nodeTopology.matchLabels",
                    json_pack("{ss}", csi->segment.key, csi->segment.value));
    return whole ? TAKE(object) : NULL;
}

static void stored(void *data, const struct orlop_reply *reply)
{
    struct offer *offer = data;
    offer->written = offer->measured;
    offer->written_at = clock_monotonic();
    end_round(offer, reply->status == ORLOP_OK ? NULL : reply->message);
}

static void node_read(void *data, const struct orlop_reply *reply)
{
    if (reply->status != ORLOP_OK) {
        end_round(data, reply->message);
        return;
    }
    json_auto_t *node = json_parse(reply->json);
    write_object(data, ORLOP_VERB_CREATE, new_object(data, node), stored);
}

static void patched(void *data, const struct orlop_reply *reply)
{
    struct offer *offer = data;
    if (reply->status == ORLOP_NOT_FOUND)
        read_node(offer->capacity->csi, node_read, offer);
    else
        stored(offer, reply);
}

static json_t *read_class(const struct offer *offer)
{
    const struct csi *csi = offer->capacity->csi;
    return json_parse(csi->api->object_get(csi->client, KIND_CLASS, NULL, offer->class_name));
}

static uint64_t room_in(const struct orlop_reply *reply, json_t *class)
{
    if (reply->status == ORLOP_OK)
        return reply->capacity->available_bytes / MIB * MIB;
    /* A class with invalid parameters is offered too, so that its claim is tried and an event names
     * the fault. Offered no room, its pod would stay unscheduled with no explanation. The exception
     * is a class that names a pool, which may exist on other nodes only. */
    bool faulty = reply->status == ORLOP_INVALID && !json_at(class, "parameters.pool");
    return faulty || reply->status == ORLOP_UNSUPPORTED ? UNKNOWN_ROOM : 0;
}

static void explain_no_room(const struct csi *csi, json_t *class, const char *cause)
{
    AUTO_FREE char *message =
        text_format("node %s offers no room: %s", csi->context->node_name, cause);
    const struct orlop_event event = {.size = sizeof(event),
                                      .flags = ORLOP_EVENT_WARNING,
                                      .kind = KIND_CLASS,
                                      .name = object_name(class),
                                      .uid = object_uid(class),
                                      .reason = "NoCapacity",
                                      .message = message};
    if (class && message)
        csi->api->event(csi->client, &event);
}

static void measured(void *data, const struct orlop_reply *reply)
{
    struct offer *offer = data;
    if (reply->status == ORLOP_CANCELLED) {
        end_round(offer, NULL);
        return;
    }
    json_auto_t *class = read_class(offer);
    offer->measured = room_in(reply, class);
    if (offer->written_at && offer->measured == offer->written &&
        clock_monotonic() - offer->written_at < VERIFY_PERIOD) {
        end_round(offer, NULL);
        return;
    }
    if (reply->status != ORLOP_OK && offer->measured == 0)
        explain_no_room(offer->capacity->csi, class, reply->message);
    write_object(offer, ORLOP_VERB_PATCH, new_figures(offer), patched);
}

static void withdrawn(void *data, const struct orlop_reply *reply)
{
    struct offer *offer = data;
    offer->written_at = 0;
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        end_round(offer, reply->message);
    } else if (offer->due) {
        end_round(offer, NULL);
    } else {
        map_remove(&offer->capacity->offers, offer->class_name);
        offer_free(offer);
    }
}

static bool is_our_class(const struct csi *csi, json_t *class)
{
    return text_equal(json_text_at(class, "provisioner"), csi->context->driver_name);
}

static void begin_round(void *data)
{
    struct offer *offer = data;
    const struct csi *csi = offer->capacity->csi;
    json_auto_t *class = read_class(offer);
    AUTO_FREE struct orlop_pair *parameters = json_to_pairs(json_at(class, "parameters"));
    offer->busy = true;
    offer->due = false;
    if (!parameters)
        end_round(offer, "out of memory");
    else if (!is_our_class(csi, class))
        write_object(offer, ORLOP_VERB_DELETE, NULL, withdrawn);
    else
        tell_if_refused(csi, csi->api->volume_room(csi->client, NULL, parameters, measured, offer),
                        measured, offer);
}

static struct offer *offer_new(struct capacity *capacity, const char *class_name)
{
    const struct csi *csi = capacity->csi;
    AUTO_FREE char *identity =
        text_format("%s/%s/%s", csi->context->driver_name, csi->context->node_name, class_name);
    struct offer *offer = identity ? calloc(1, sizeof(*offer)) : NULL;
    if (!offer)
        return NULL;
    offer->capacity = capacity;
    offer->class_name = strdup(class_name);
    offer->timer = csi->api->timer_new(csi->client, begin_round, offer);
    snprintf(offer->object_name, sizeof(offer->object_name), "orlop-%016" PRIx64,
             text_hash(identity));
    if (offer->class_name && offer->timer && map_put(&capacity->offers, class_name, offer))
        return offer;
    offer_free(offer);
    return NULL;
}

static void class_changed(void *data, const struct orlop_object_change *change)
{
    struct capacity *capacity = data;
    if (change->type == ORLOP_OBJECT_SYNCED)
        return;
    struct offer *offer = map_get(&capacity->offers, change->name);
    json_auto_t *class = json_parse(change->json);
    if (!offer && is_our_class(capacity->csi, class))
        offer = offer_new(capacity, change->name);
    if (offer)
        offer_touch(offer);
}

static void volume_changed(void *data, UNUSED const struct orlop_volume_info *volume)
{
    const struct capacity *capacity = data;
    struct offer *offer = NULL;
    map_foreach (&capacity->offers, offer)
        offer_touch(offer);
}

orlop_status capacity_open(struct csi *csi, struct orlop_call *call)
{
    const char *namespace_name = call->host->setting_text(csi->context, "capacity_namespace");
    if (text_empty(namespace_name))
        return ORLOP_OK;
    struct capacity *capacity = csi->capacity = calloc(1, sizeof(*capacity));
    if (!capacity)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    *capacity = (struct capacity){.csi = csi, .namespace_name = namespace_name};
    if (csi->api->object_watch(csi->client, KIND_CLASS, class_changed, capacity) != ORLOP_OK ||
        csi->api->volume_watch(csi->client, volume_changed, capacity) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", csi->api->error(csi->client));
    return ORLOP_OK;
}

void capacity_verify(struct capacity *capacity)
{
    struct offer *offer = NULL;
    if (!capacity)
        return;
    map_foreach (&capacity->offers, offer) {
        offer->written_at = 0;
        offer_touch(offer);
    }
}

void capacity_examine(const struct capacity *capacity, struct orlop_call *call)
{
    const struct offer *offer = NULL;
    if (!capacity)
        return;
    map_foreach (&capacity->offers, offer) {
        const char *what = offer->problem
                               ? orlop_format(call, "cannot publish the capacity of class %s: %s",
                                              offer->class_name, offer->problem)
                               : NULL;
        if (what)
            call->host->finding(call, ORLOP_FINDING_ERROR, what,
                                "until then the scheduler may place none of its pods here");
    }
}

void capacity_free(struct capacity *capacity)
{
    if (capacity)
        map_clear(&capacity->offers, offer_free);
    free(capacity);
}
