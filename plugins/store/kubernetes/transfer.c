#include "transfer.h"

#include "support/base/url.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>

#define AUDIT_HEADER "Audit-Id:"
#define LARGEST_ANSWER (16 * MIB)
#define CONNECT_TIMEOUT (10 * ORLOP_SECOND)
#define LONGEST_RETRY_AFTER 60

/* Sets an option unless an earlier one failed. */
#define SET(result, transfer, option, value)                                                       \
    ((result) = (result) ? (result) : curl_easy_setopt((transfer)->easy, option, value))

void transfer_query(struct transfer *transfer, const char *name, const char *value)
{
    if (text_empty(value))
        return;
    struct buffer *path = &transfer->path;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    url_append(path, value);
}

void transfer_aim(struct transfer *transfer, const struct orlop_kind *kind,
                  const char *namespace_name, const char *name)
{
    AUTO_FREE char *path = kind_path(kind, namespace_name, name);
    buffer_clear(&transfer->path);
    buffer_printf(&transfer->path, "%s", text_or(path, ""));
    transfer->path.failed |= !path;
}

bool transfer_succeeded(const struct transfer *transfer)
{
    return transfer->code / 100 == 2;
}

void transfer_fail(struct transfer *transfer, int code, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    const char *reason = code == 404   ? "NotFound"
                         : code == 503 ? "ServiceUnavailable"
                         : code == 504 ? "Timeout"
                                       : "Unknown";
    json_decref(transfer->failure);
    transfer->code = code;
    transfer->failure = object_failure(code, reason, message);
}

const char *transfer_message(const struct transfer *transfer)
{
    return text_or(json_text_of(transfer->failure, "message"), "out of memory");
}

void transfer_release(struct transfer *transfer)
{
    curl_easy_cleanup(TAKE(transfer->easy));
    curl_slist_free_all(TAKE(transfer->headers));
    curl_slist_free_all(TAKE(transfer->route));
    free(TAKE(transfer->curl_message));
}

void transfer_clear(struct transfer *transfer)
{
    buffer_clear(&transfer->path);
    buffer_clear(&transfer->text);
    free(TAKE(transfer->body));
    json_decref(TAKE(transfer->failure));
}

static size_t receive_header(char *bytes, UNUSED size_t one, size_t length, void *data)
{
    struct transfer *transfer = data;
    transfer->audited |= length > strlen(AUDIT_HEADER) &&
                         strncasecmp(bytes, AUDIT_HEADER, strlen(AUDIT_HEADER)) == 0;
    long code = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &code);
    transfer->answered = code / 100 == 2;
    if (transfer->answered)
        transfer->heard(transfer->heard_data);
    return length;
}

static size_t receive(char *bytes, UNUSED size_t one, size_t length, void *data)
{
    struct transfer *transfer = data;
    if (transfer->reader && transfer->answered)
        return reader_feed(transfer->reader, bytes, length) ? length : 0;
    buffer_append(&transfer->text, bytes, length);
    return transfer->text.length <= LARGEST_ANSWER ? length : 0;
}

/* A peer that has vanished is given up within half a minute, whether or not anything is sent. */
static int tune_socket(UNUSED void *data, curl_socket_t fd, UNUSED curlsocktype purpose)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){15}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){5}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){30000}, sizeof(int));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static bool append(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = line ? curl_slist_append(*list, line) : NULL;
    if (longer)
        *list = longer;
    return longer;
}

/* libcurl verifies the URL's host. So `server_name` goes there, and the real host in CONNECT_TO. */
static CURLcode set_url(struct transfer *transfer, const struct credentials *credentials)
{
    const char *server = credentials->server;
    const char *name = credentials->server_name;
    const char *host = strstr(server, "//") + 2;
    int host_length = (int)(*host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":/"));
    AUTO_FREE char *url = name ? text_format("%.*s%s%s%s", (int)(host - server), server, name,
                                             host + host_length, buffer_text(&transfer->path))
                               : text_format("%s%s", server, buffer_text(&transfer->path));
    AUTO_FREE char *route = name ? text_format("::%.*s:", host_length, host) : NULL;
    if (!url || transfer->path.failed || (name && !append(&transfer->route, route)))
        return CURLE_OUT_OF_MEMORY;
    CURLcode result = CURLE_OK;
    SET(result, transfer, CURLOPT_URL, url);
    SET(result, transfer, CURLOPT_PATH_AS_IS, 1L);
    SET(result, transfer, CURLOPT_CONNECT_TO, transfer->route);
    SET(result, transfer, CURLOPT_PROXY, text_or(credentials->proxy, ""));
    return result;
}

static CURLcode set_headers(struct transfer *transfer, const char *token)
{
    AUTO_FREE char *bearer = token ? text_format("Authorization: Bearer %s", token) : NULL;
    const char *type = text_equal(transfer->method, "PATCH")
                           ? "Content-Type: application/merge-patch+json"
                           : "Content-Type: application/json";
    if (!append(&transfer->headers, "Accept: application/json") ||
        !append(&transfer->headers, "Expect:") ||
        (transfer->body && !append(&transfer->headers, type)) ||
        (token && !append(&transfer->headers, bearer)))
        return CURLE_OUT_OF_MEMORY;
    return curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
}

static CURLcode set_pem(struct transfer *transfer, CURLoption option, char *text)
{
    struct curl_blob blob = {text, text ? strlen(text) : 0, CURL_BLOB_COPY};
    return text ? curl_easy_setopt(transfer->easy, option, &blob) : CURLE_OK;
}

static CURLcode set_tls(struct transfer *transfer, const struct credentials *credentials)
{
    CURLcode result = set_pem(transfer, CURLOPT_CAINFO_BLOB, credentials->authority);
    if (credentials->authority) {
        SET(result, transfer, CURLOPT_CAINFO, NULL);
        SET(result, transfer, CURLOPT_CAPATH, NULL);
    }
    SET(result, transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (!result)
        result = set_pem(transfer, CURLOPT_SSLCERT_BLOB, credentials->certificate);
    return result ? result : set_pem(transfer, CURLOPT_SSLKEY_BLOB, credentials->key);
}

CURLcode transfer_prepare(struct transfer *transfer, const struct credentials *credentials)
{
    buffer_clear(&transfer->text);
    json_decref(TAKE(transfer->failure));
    if (transfer->reader)
        reader_reset(transfer->reader);
    transfer->answered = false;
    transfer->audited = false;
    transfer->easy = curl_easy_init();
    transfer->curl_message = calloc(1, CURL_ERROR_SIZE);
    if (!transfer->easy || !transfer->curl_message)
        return CURLE_OUT_OF_MEMORY;

    CURLcode result = set_url(transfer, credentials);
    SET(result, transfer, CURLOPT_PRIVATE, transfer);
    SET(result, transfer, CURLOPT_ERRORBUFFER, transfer->curl_message);
    SET(result, transfer, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise giving up on a silent name server blocks the loop until the lookup has ended. */
    SET(result, transfer, CURLOPT_QUICK_EXIT, 1L);
#endif
    /* Over HTTP/2 one dead connection stalls everything, and libcurl buffers whole windows. */
    SET(result, transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(result, transfer, CURLOPT_USERAGENT, "orlop/" ORLOP_VERSION);
    SET(result, transfer, CURLOPT_CUSTOMREQUEST, transfer->method);
    if (transfer->body)
        SET(result, transfer, CURLOPT_POSTFIELDS, transfer->body);
    SET(result, transfer, CURLOPT_UPLOAD_BUFFERSIZE, 16384L);
    SET(result, transfer, CURLOPT_HEADERFUNCTION, receive_header);
    SET(result, transfer, CURLOPT_HEADERDATA, transfer);
    SET(result, transfer, CURLOPT_WRITEFUNCTION, receive);
    SET(result, transfer, CURLOPT_WRITEDATA, transfer);
    SET(result, transfer, CURLOPT_SOCKOPTFUNCTION, tune_socket);
    SET(result, transfer, CURLOPT_CONNECTTIMEOUT_MS,
        (long)(MIN(transfer->timeout, CONNECT_TIMEOUT) / ORLOP_MILLISECOND));
    SET(result, transfer, CURLOPT_TIMEOUT_MS, (long)(transfer->timeout / ORLOP_MILLISECOND));
    if (!result)
        result = set_headers(transfer, credentials->token);
    return result ? result : set_tls(transfer, credentials);
}

static bool only_reads(const struct transfer *transfer)
{
    return text_equal(transfer->method, "GET");
}

static void conclude_broken(struct transfer *transfer, CURLcode result, const char *server)
{
    long sent = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    const char *cause = text_or(transfer->curl_message, curl_easy_strerror(result));
    transfer->unreachable = sent == 0;
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        transfer_fail(transfer, 503,
                      "the API server at %s is not trusted (%s): check the certificate-authority "
                      "and the server's name",
                      server, cause);
    else if (transfer->unreachable)
        transfer_fail(transfer, 503, "cannot reach the API server at %s: %s", server, cause);
    else if (transfer->unreadable)
        transfer_fail(transfer, only_reads(transfer) ? 503 : 504,
                      "cannot read the answer of the API server at %s", server);
    else
        transfer_fail(transfer, only_reads(transfer) ? 503 : 504,
                      "no answer from the API server at %s: %s", server, cause);
}

static void advise(struct transfer *transfer, const char *advice)
{
    json_put_at(transfer->failure, "message",
                json_sprintf("%s: %s", transfer_message(transfer), advice));
}

static void conclude_refused(struct transfer *transfer, const char *server)
{
    int code = transfer->code;
    transfer->failure = reader_parse(&transfer->text);
    bool is_status = text_equal(json_text_of(transfer->failure, "kind"), "Status");
    if (!is_status && code == 404 && transfer->audited) {
        /* It answers in plain text for an API group that it lacks. */
        transfer_fail(transfer, 404, "the API server has no definition of this kind");
    } else if (!is_status) {
        /* The answer is from a proxy, not the API server. Its 404 does not mean that an object is
         * gone, nor its 5xx that a write was not made. */
        int meaning = code >= 500 && !only_reads(transfer) ? 504 : 503;
        transfer_fail(transfer, code == 401 || code == 403 || code == 429 ? code : meaning,
                      "%s answered with HTTP status %d, and not as Kubernetes does: %.200s", server,
                      code, buffer_text(&transfer->text));
    } else if (code == 401) {
        advise(transfer, "the API server does not accept the agent's token or certificate, so "
                         "renew it");
    } else if (code == 403 && strstr(transfer_message(transfer), "\" cannot ")) {
        advise(transfer, "add this permission to the agent's ClusterRole");
    }
}

void transfer_conclude(struct transfer *transfer, CURLcode result, const char *server)
{
    long code = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    transfer->code = (int)code;
    transfer->retry_after = MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER) * ORLOP_SECOND;
    transfer->unreachable = false;
    transfer->unreadable = result == CURLE_WRITE_ERROR;
    if (result != CURLE_OK)
        conclude_broken(transfer, result, server);
    else if (!transfer_succeeded(transfer))
        conclude_refused(transfer, server);
}
