#include "rpc.h"

#include "support/kube/grpc_frame.h"

#include <curl/curl.h>
#include <strings.h>

/* As containerd's and the kubelet's. */
#define REPLY_LIMIT (16 * MIB)
#define MESSAGE_LIMIT 300

static const struct method {
    const char *service;
    const char *name;
    bool is_list;
    const ProtobufCMessageDescriptor *reply;
} methods[] = {
    [RPC_VERSION] = {"Runtime", "Version", false, &cri__version_response__descriptor},
    [RPC_LIST_SANDBOXES] = {"Runtime", "ListPodSandbox", true, &cri__sandbox_list__descriptor},
    [RPC_LIST_CONTAINERS] = {"Runtime", "ListContainers", true, &cri__container_list__descriptor},
    [RPC_LIST_SANDBOX_STATS] = {"Runtime", "ListPodSandboxStats", true,
                                &cri__sandbox_stats_list__descriptor},
    [RPC_LIST_CONTAINER_STATS] = {"Runtime", "ListContainerStats", true,
                                  &cri__container_stats_list__descriptor},
    [RPC_IMAGE_FS_INFO] = {"Image", "ImageFsInfo", false, &cri__image_fs_info__descriptor},
};

struct exchange {
    struct orlop_call *call;
    struct grpc_reader body;
    bool has_code;
    enum grpc_code code;
    struct buffer message;
    char curl_error[CURL_ERROR_SIZE];
};

static void exchange_clear(struct exchange *exchange)
{
    grpc_reader_clear(&exchange->body);
    buffer_clear(&exchange->message);
}

static size_t on_body(char *bytes, UNUSED size_t one, size_t length, void *data)
{
    struct exchange *exchange = data;
    return grpc_reader_feed(&exchange->body, bytes, length) == GRPC_OK ? length : 0;
}

/* Trailers come here too. */
static size_t on_header(char *bytes, UNUSED size_t one, size_t length, void *data)
{
    struct exchange *exchange = data;
    char line[MESSAGE_LIMIT];
    snprintf(line, sizeof(line), "%.*s", (int)MIN(length, sizeof(line)), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    char *value = line;
    const char *name = strsep(&value, ":");
    if (!value)
        return length;
    value += strspn(value, " ");
    if (strcasecmp(name, "grpc-status") == 0) {
        exchange->has_code = true;
        exchange->code = grpc_code_parse(value);
    } else if (strcasecmp(name, "grpc-message") == 0) {
        buffer_clear(&exchange->message);
        grpc_message_decode(&exchange->message, value);
    }
    return length;
}

static int on_progress(void *data, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    const struct exchange *exchange = data;
    return exchange->call->host->cancelled(exchange->call) != 0;
}

static void set_options(CURL *curl, const struct runtime *runtime, struct exchange *exchange)
{
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
    /* libcurl 7.88 fails the second call on a reused prior-knowledge HTTP/2 connection. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(runtime->timeout / ORLOP_MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static CURLcode transfer(const struct runtime *runtime, const struct method *method,
                         struct exchange *exchange)
{
    Cri__Empty filter = CRI__EMPTY__INIT;
    Cri__ListRequest request = CRI__LIST_REQUEST__INIT;
    request.filter = method->is_list ? &filter : NULL;
    size_t length = cri__list_request__get_packed_size(&request);
    AUTO_FREE uint8_t *frame = grpc_frame_new(length);
    AUTO_FREE char *url =
        text_format("http://localhost/runtime.v1.%sService/%s", method->service, method->name);
    struct curl_slist *headers = curl_slist_append(NULL, "content-type: " GRPC_CONTENT_TYPE);
    CURL *curl = curl_easy_init();

    CURLcode result = CURLE_OUT_OF_MEMORY;
    if (frame && url && curl && headers && curl_slist_append(headers, "te: trailers"))
        result = curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, runtime->socket);
    if (result == CURLE_OK) {
        cri__list_request__pack(&request, frame + GRPC_PREFIX_BYTES);
        set_options(curl, runtime, exchange);
        curl_easy_setopt(curl, CURLOPT_URL, url);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, frame);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)(GRPC_PREFIX_BYTES + length));
        result = curl_easy_perform(curl);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return result;
}

static orlop_status judge(const struct runtime *runtime, struct exchange *exchange, CURLcode result)
{
    struct orlop_call *call = exchange->call;
    if (exchange->body.code != GRPC_OK)
        return orlop_fail(call, ORLOP_FINAL, "its reply is malformed: %s", exchange->body.problem);
    if (result == CURLE_COULDNT_CONNECT) {
        if (access(runtime->socket, W_OK) == 0)
            errno = ECONNREFUSED;
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot connect: %m");
    }
    if (result == CURLE_OPERATION_TIMEDOUT || result == CURLE_ABORTED_BY_CALLBACK)
        return orlop_fail(call, ORLOP_TRANSIENT, "it did not answer in time");
    if (exchange->has_code && exchange->code != GRPC_OK)
        return orlop_fail(
            call, exchange->code == GRPC_UNIMPLEMENTED ? ORLOP_UNSUPPORTED : ORLOP_FINAL, "%s: %s",
            grpc_code_name(exchange->code), buffer_text(&exchange->message));
    if (result != CURLE_OK)
        return orlop_fail(call, ORLOP_TRANSIENT, "%s",
                          text_or(exchange->curl_error, curl_easy_strerror(result)));
    if (!exchange->has_code)
        return orlop_fail(call, ORLOP_FINAL, "its reply is malformed: it has no gRPC status");
    return ORLOP_OK;
}

static orlop_status unpack(const struct method *method, struct exchange *exchange, void **reply)
{
    const uint8_t *bytes = NULL;
    size_t length = 0;
    const char *problem = "it is not the expected message";
    if (grpc_reader_finish(&exchange->body, &bytes, &length) == GRPC_OK)
        *reply = protobuf_c_message_unpack(method->reply, NULL, length, bytes);
    else
        problem = exchange->body.problem;
    return *reply ? ORLOP_OK
                  : orlop_fail(exchange->call, ORLOP_FINAL, "its reply is malformed: %s", problem);
}

void *rpc_call(const struct runtime *runtime, struct orlop_call *call, enum rpc rpc,
               orlop_status *status)
{
    const struct method *method = &methods[rpc];
    CLEANUP(exchange_clear) struct exchange exchange = {.call = call, .body.limit = REPLY_LIMIT};
    void *reply = NULL;
    orlop_status result = judge(runtime, &exchange, transfer(runtime, method, &exchange));
    if (result == ORLOP_OK)
        result = unpack(method, &exchange, &reply);
    if (result != ORLOP_OK)
        *status = orlop_fail(call, result, "the runtime at %s failed %s: %s", runtime->socket,
                             method->name, call->host->error(call));
    return reply;
}

void rpc_reply_cleanup(void *reply_pointer)
{
    protobuf_c_message_free_unpacked(*(void **)reply_pointer, NULL);
}
