#include "rpc.h"

#include "support/time/clock.h"

struct tally {
    const char *method;
    uint64_t answers[GRPC_UNAUTHENTICATED + 1];
};

static const char *method_name(const struct method *method)
{
    return strrchr(method->path, '/') + 1;
}

static void count_answer(const struct rpc *rpc, enum grpc_code code)
{
    const char *name = method_name(rpc->method);
    struct tally *tally = map_get(&rpc->csi->tallies, name);
    if (!tally) {
        tally = calloc(1, sizeof(*tally));
        if (!tally || !map_put(&rpc->csi->tallies, name, tally)) {
            free(tally);
            return;
        }
        tally->method = name;
    }
    tally->answers[code]++;
}

void rpc_collect_metrics(void *data, struct orlop_metrics *metrics)
{
    const struct csi *csi = data;
    const struct tally *tally = NULL;
    map_foreach (&csi->tallies, tally) {
        for (size_t code = 0; code < ARRAY_SIZE(tally->answers); code++) {
            const struct orlop_pair labels[] = {
                {"method", tally->method}, {"code", grpc_code_name((enum grpc_code)code)}, {0}};
            const struct orlop_metric metric = {.size = sizeof(metric),
                                                .type = ORLOP_METRIC_COUNTER,
                                                .name = "orlop_csi_calls_total",
                                                .help = "CSI calls answered.",
                                                .labels = labels,
                                                .value = (double)tally->answers[code]};
            if (tally->answers[code])
                csi->api->metric(metrics, &metric);
        }
    }
}

static void rpc_end(struct rpc *rpc, enum grpc_code code)
{
    count_answer(rpc, code);
    if (rpc->held)
        map_remove(&rpc->csi->held, rpc->held);
    free(rpc->held);
    page_clear(&rpc->page);
    protobuf_c_message_free_unpacked(rpc->request, NULL);
    free(rpc);
}

void rpc_fail(struct rpc *rpc, enum grpc_code code, const char *message)
{
    orlop_log(rpc->csi->context, ORLOP_LOG_INFO, "%s: %s: %s", method_name(rpc->method),
              grpc_code_name(code), message);
    grpc_call_fail(rpc->call, code, message);
    rpc_end(rpc, code);
}

void rpc_fail_refused(struct rpc *rpc)
{
    rpc_fail(rpc, rpc->refusal.code, rpc->refusal.message);
}

bool rpc_reply(struct rpc *rpc, const ProtobufCMessage *response)
{
    size_t length = protobuf_c_message_get_packed_size(response);
    uint8_t *frame = grpc_frame_new(length);
    if (!frame) {
        rpc_fail(rpc, GRPC_RESOURCE_EXHAUSTED, "out of memory");
        return true;
    }
    protobuf_c_message_pack(response, frame + GRPC_PREFIX_BYTES);
    orlop_log(rpc->csi->context, ORLOP_LOG_DEBUG, "%s: OK", method_name(rpc->method));
    grpc_call_reply(rpc->call, frame, length);
    rpc_end(rpc, GRPC_OK);
    return true;
}

bool rpc_reply_empty(struct rpc *rpc)
{
    const Csi__Empty empty = CSI__EMPTY__INIT;
    return rpc_reply(rpc, &empty.base);
}

void rpc_conclude(void *data, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        rpc_reply_empty(data);
    else
        rpc_fail(data, code_for_status(reply->status), reply->message);
}

bool rpc_await(struct rpc *rpc, orlop_status status, orlop_done_fn *done)
{
    tell_if_refused(rpc->csi, status, done, rpc);
    return true;
}

bool rpc_hold(struct rpc *rpc, const char *key)
{
    const struct rpc *other = map_get(&rpc->csi->held, key);
    if (other)
        return refuse(&rpc->refusal, GRPC_ABORTED, "%s is still at work on %s",
                      method_name(other->method), key);
    rpc->held = strdup(key);
    return (rpc->held && map_put(&rpc->csi->held, key, rpc)) ||
           refuse(&rpc->refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
}

static const struct method *find_method(const struct method *const *lists, const char *path)
{
    for (; *lists; lists++) {
        for (const struct method *method = *lists; method->path; method++) {
            if (text_equal(method->path, path))
                return method;
        }
    }
    return NULL;
}

static void dispatch(struct csi *csi, const struct method *const *lists, struct grpc_call *call,
                     const char *path, const uint8_t *message, size_t length)
{
    const struct method *method = find_method(lists, path);
    if (!method) {
        AUTO_FREE char *text = text_format("the method %s is not served here", path);
        grpc_call_fail(call, GRPC_UNIMPLEMENTED, text_or(text, path));
        return;
    }
    struct rpc *rpc = malloc(sizeof(*rpc));
    if (!rpc) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    *rpc = (struct rpc){.csi = csi, .method = method, .call = call};
    rpc->request = protobuf_c_message_unpack(method->request, NULL, length, message);
    if (!rpc->request)
        rpc_fail(rpc, GRPC_INTERNAL, "the request is not a protobuf message of the method's type");
    else if (!method->serve(rpc))
        rpc_fail_refused(rpc);
}

void rpc_handle_csi(void *data, struct grpc_call *call, const char *path, const uint8_t *message,
                    size_t length)
{
    static const struct method none[] = {{0}};
    struct csi *csi = data;
    const struct method *const lists[] = {
        identity_methods,
        controller_methods,
        listing_methods,
        snapshot_methods,
        expand_methods,
        publish_methods,
        unpublish_methods,
        stats_methods,
        csi->controls & ORLOP_CONTROL_PUBLISH ? sharing_methods : none,
        csi->controls & ORLOP_CONTROL_MODIFY ? modify_methods : none,
        NULL};
    csi->last_call = clock_monotonic();
    dispatch(csi, lists, call, path, message, length);
}

void rpc_handle_registration(void *data, struct grpc_call *call, const char *path,
                             const uint8_t *message, size_t length)
{
    static const struct method *const lists[] = {registration_methods, NULL};
    dispatch(data, lists, call, path, message, length);
}
