#include "rest.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_REPLY (16L << 20)
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

struct exchange {
    struct orlop_call *call;
    const char *method;
    const char *url;
    const char *token;
    bool from_secret;
    const char *body;

    CURLcode outcome;
    bool sent;
    long code;
    FILE *received;
};

static size_t on_data(char *bytes, size_t size, size_t count, void *data)
{
    struct exchange *exchange = data;
    return ftell(exchange->received) > LONGEST_REPLY
               ? 0
               : fwrite(bytes, size, count, exchange->received);
}

/* libcurl calls this about once a second, which is how a stopping agent gets its worker back. */
static int on_progress(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_put,
                       curl_off_t put)
{
    struct exchange *exchange = data;
    return exchange->call->host->cancelled(exchange->call);
}

/* A handle for each request lets calls run side by side with no lock. */
static void perform(struct exchange *exchange)
{
    struct orlop_call *call = exchange->call;
    int64_t timeout = call->host->setting_number(call->context, "timeout") / ORLOP_MILLISECOND;
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    exchange->outcome = CURLE_OUT_OF_MEMORY;
    if (curl && headers) {
        curl_easy_setopt(curl, CURLOPT_URL, exchange->url);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        if (exchange->body)
            curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body);
        /* The token goes to the array alone: in no URL, and through no proxy. */
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, exchange->token);
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        /* The process's signals are not a plugin's to use. */
        curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
        exchange->outcome = curl_easy_perform(curl);

        long sent_bytes = 0;
        curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->code);
        exchange->sent = sent_bytes > 0;
    }
    curl_slist_free_all(headers);
    curl_easy_cleanup(curl);
}

/* Once a change was sent, only the array's own refusal proves that it did not happen. */
static orlop_status judge(const struct exchange *exchange, json_t *reply)
{
    struct orlop_call *call = exchange->call;
    bool may_have_changed = exchange->sent && strcmp(exchange->method, "GET") != 0;
    orlop_status unknown = may_have_changed ? ORLOP_UNCERTAIN : ORLOP_TRANSIENT;
    if (exchange->outcome != CURLE_OK)
        return orlop_fail(call, unknown, "no answer from the array: %s",
                          curl_easy_strerror(exchange->outcome));
    if (exchange->code / 100 == 2 && reply)
        return ORLOP_OK;

    /* A gateway's 404 must not pass for a disk that is gone. */
    const char *cause = json_string_value(json_object_get(reply, "error"));
    if (!cause)
        return orlop_fail(call, unknown, "the answer (HTTP %ld) is not the array's",
                          exchange->code);
    /* Users see the message, and a server may quote the request. */
    if (*exchange->token && strstr(cause, exchange->token))
        cause = "(withheld, as it quotes the token)";
    switch (exchange->code) {
    case 400:
        return orlop_fail(call, ORLOP_INVALID, "the array says: %s", cause);
    case 401:
        return orlop_fail(call, ORLOP_FORBIDDEN, "the array refuses the %s token: %s",
                          exchange->from_secret ? "secret's" : "setting", cause);
    case 404:
        return orlop_fail(call, ORLOP_NOT_FOUND, "the array says: %s", cause);
    case 409:
        return orlop_fail(call, ORLOP_IN_USE, "the array says: %s", cause);
    case 412:
        return orlop_fail(call, ORLOP_EXISTS, "the array says: %s", cause);
    case 501:
        return orlop_fail(call, ORLOP_UNSUPPORTED, "the array says: %s", cause);
    case 503:
        return orlop_fail(call, ORLOP_TRANSIENT, "the array says: %s", cause);
    case 507:
        return orlop_fail(call, ORLOP_NO_SPACE, "the array says: %s", cause);
    default:
        return orlop_fail(call, exchange->code / 100 == 4 ? ORLOP_FINAL : unknown,
                          "the array says (HTTP %ld): %s", exchange->code, cause);
    }
}

static orlop_status send_request(struct orlop_call *call, const struct request *request,
                                 json_t **reply)
{
    const struct orlop_context *context = call->context;
    const char *secret = orlop_pair_get(request->secrets, "token");
    char *sent = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL;
    char *text = NULL;
    size_t length = 0;
    struct exchange exchange = {
        .call = call,
        .method = request->method,
        .url = orlop_format(call, "%s/%s%s%s%s%s", call->host->setting_text(context, "url"),
                            request->kind, request->name ? "/" : "",
                            request->name ? request->name : "", request->action ? "/" : "",
                            request->action ? request->action : ""),
        .token = secret ? secret : call->host->setting_text(context, "token"),
        .from_secret = secret != NULL,
        .body = sent,
        .outcome = CURLE_OUT_OF_MEMORY,
        .received = open_memstream(&text, &length)};
    bool has_body = strcmp(request->method, "GET") != 0 && strcmp(request->method, "DELETE") != 0;
    if (exchange.url && exchange.received && (sent || !has_body)) {
        orlop_log(context, ORLOP_LOG_DEBUG, "%s %s", exchange.method, exchange.url);
        perform(&exchange);
    }
    if (exchange.received)
        fclose(exchange.received);
    json_auto_t *parsed = text ? json_loadb(text, length, 0, NULL) : NULL;
    free(text);
    free(sent);
    orlop_status status = judge(&exchange, parsed);
    if (status == ORLOP_OK && reply)
        *reply = json_incref(parsed);
    return status;
}

bool rest_is_name(const char *text)
{
    return *text && *text != '.' && !text[strspn(text, NAME_LETTERS)];
}

/* The handle of a static volume is written by a user, and a secret may be a tenant's. The one goes
 * into a URL and the other into a header. */
orlop_status rest_call(struct orlop_call *call, struct request request, json_t **reply)
{
    if (!request.secrets)
        request.secrets = call->host->secrets(call);
    const char *secret = orlop_pair_get(request.secrets, "token");
    orlop_status status = ORLOP_OK;
    if (request.name && !rest_is_name(request.name))
        status = orlop_fail(call, ORLOP_INVALID, "\"%s\" is not a name on the array", request.name);
    else if (secret && strpbrk(secret, "\r\n"))
        status = orlop_fail(call, ORLOP_FORBIDDEN, "the secret's token has a line break");
    else
        status = send_request(call, &request, reply);
    json_decref(request.body);
    return status;
}
