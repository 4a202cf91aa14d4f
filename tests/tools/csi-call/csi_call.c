/* csi-call SOCKET METHOD [JSON]: makes one CSI call. It prints the reply as JSON, or else
 * "CODE: MESSAGE" and exits with 1. */
#include "convert.h"
#include "support/kube/grpc_frame.h"

#include <curl/curl.h>
#include <err.h>

#define IDENTITY "csi.v1.Identity"
#define CONTROLLER "csi.v1.Controller"
#define NODE "csi.v1.Node"
#define REGISTRATION "pluginregistration.Registration"
#define METHOD(service, name, request, response)                                                   \
    {                                                                                              \
        service, name, &csi__##request##__descriptor, &csi__##response##__descriptor               \
    }

static const struct method {
    const char *service;
    const char *name;
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *response;
} methods[] = {
    METHOD(IDENTITY, "GetPluginInfo", empty, get_plugin_info_response),
    METHOD(IDENTITY, "GetPluginCapabilities", empty, capabilities_response),
    METHOD(IDENTITY, "Probe", empty, probe_response),
    METHOD(CONTROLLER, "ControllerGetCapabilities", empty, capabilities_response),
    METHOD(CONTROLLER, "CreateVolume", create_volume_request, volume_response),
    METHOD(CONTROLLER, "DeleteVolume", volume_request, empty),
    METHOD(CONTROLLER, "ControllerGetVolume", volume_request, volume_response),
    METHOD(CONTROLLER, "ValidateVolumeCapabilities", validate_volume_capabilities_request,
           validate_volume_capabilities_response),
    METHOD(CONTROLLER, "ListVolumes", list_volumes_request, list_volumes_response),
    METHOD(CONTROLLER, "GetCapacity", get_capacity_request, get_capacity_response),
    METHOD(CONTROLLER, "ControllerExpandVolume", controller_expand_volume_request,
           controller_expand_volume_response),
    METHOD(CONTROLLER, "CreateSnapshot", create_snapshot_request, snapshot_response),
    METHOD(CONTROLLER, "DeleteSnapshot", delete_snapshot_request, empty),
    METHOD(CONTROLLER, "ListSnapshots", list_snapshots_request, list_snapshots_response),
    METHOD(CONTROLLER, "ControllerModifyVolume", controller_modify_volume_request, empty),
    METHOD(CONTROLLER, "ControllerPublishVolume", controller_publish_volume_request,
           controller_publish_volume_response),
    METHOD(CONTROLLER, "ControllerUnpublishVolume", controller_unpublish_volume_request, empty),
    METHOD(NODE, "NodeGetCapabilities", empty, capabilities_response),
    METHOD(NODE, "NodeGetInfo", empty, node_get_info_response),
    METHOD(NODE, "NodeStageVolume", node_stage_volume_request, empty),
    METHOD(NODE, "NodeUnstageVolume", node_unstage_volume_request, empty),
    METHOD(NODE, "NodePublishVolume", node_publish_volume_request, empty),
    METHOD(NODE, "NodeUnpublishVolume", node_unpublish_volume_request, empty),
    METHOD(NODE, "NodeGetVolumeStats", node_get_volume_stats_request,
           node_get_volume_stats_response),
    METHOD(NODE, "NodeExpandVolume", node_expand_volume_request, node_expand_volume_response),
    METHOD(REGISTRATION, "GetInfo", empty, plugin_info),
    METHOD(REGISTRATION, "NotifyRegistrationStatus", registration_status, empty),
};

struct answer {
    enum grpc_code code;
    struct buffer message;
    struct grpc_reader body;
};

static size_t header_came(char *bytes, size_t size, size_t count, void *data)
{
    struct answer *answer = data;
    AUTO_FREE char *line = strndup(bytes, size * count);
    char *value = line ? strstr(line, ": ") : NULL;
    if (value) {
        value[strcspn(value, "\r\n")] = '\0';
        if (text_starts(line, "grpc-status:"))
            answer->code = grpc_code_parse(value + 2);
        if (text_starts(line, "grpc-message:"))
            grpc_message_decode(&answer->message, value + 2);
    }
    return size * count;
}

static size_t body_came(char *bytes, size_t size, size_t count, void *data)
{
    grpc_reader_feed(data, bytes, size * count);
    return size * count;
}

static void call(const char *socket, const struct method *method, const struct buffer *request,
                 struct answer *answer)
{
    AUTO_FREE char *url = text_format("http://localhost/%s/%s", method->service, method->name);
    AUTO_FREE uint8_t *frame = grpc_frame_new(request->length);
    struct curl_slist *headers = curl_slist_append(NULL, "content-type: " GRPC_CONTENT_TYPE);
    CURL *curl = curl_easy_init();
    if (!url || !frame || !headers || !curl)
        errx(2, "out of memory");
    memcpy(frame + GRPC_PREFIX_BYTES, buffer_text(request), request->length);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, frame);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)(GRPC_PREFIX_BYTES + request->length));
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, header_came);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, answer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, body_came);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer->body);
    CURLcode result = curl_easy_perform(curl);
    if (result != CURLE_OK) {
        answer->code = GRPC_UNAVAILABLE;
        buffer_printf(&answer->message, "%s: %s", socket, curl_easy_strerror(result));
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
}

static void print_reply(const struct method *method, struct grpc_reader *body)
{
    const uint8_t *bytes = NULL;
    size_t length = 0;
    if (grpc_reader_finish(body, &bytes, &length) != GRPC_OK)
        errx(2, "%s", body->problem);
    ProtobufCMessage *reply = protobuf_c_message_unpack(method->response, NULL, length, bytes);
    if (!reply)
        errx(2, "the reply is no %s", method->response->name);
    json_auto_t *json = message_to_json(reply);
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    protobuf_c_message_free_unpacked(reply, NULL);
}

int main(int argc, char **argv)
{
    const struct method *method = NULL;
    for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(methods); i++) {
        if (text_equal(methods[i].name, argv[2]))
            method = &methods[i];
    }
    json_auto_t *json = json_parse(argc > 3 ? argv[3] : "{}");
    if (!method || !json || argc > 4)
        errx(2, "usage: csi-call SOCKET METHOD [JSON]");

    AUTO_BUFFER struct buffer request = {0};
    struct answer answer = {.code = GRPC_UNKNOWN, .body.limit = GRPC_MESSAGE_LIMIT};
    encode_message(&request, method->request, json);
    call(argv[1], method, &request, &answer);
    if (answer.code == GRPC_OK)
        print_reply(method, &answer.body);
    else
        printf("%s: %s\n", grpc_code_name(answer.code), buffer_text(&answer.message));
    buffer_clear(&answer.message);
    grpc_reader_clear(&answer.body);
    return answer.code != GRPC_OK;
}
