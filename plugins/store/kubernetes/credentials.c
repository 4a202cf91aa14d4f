#include "credentials.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>

static void forget(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void credentials_clear(struct credentials *credentials)
{
    free(credentials->server);
    free(credentials->server_name);
    free(credentials->proxy);
    free(credentials->authority);
    forget(credentials->token);
    free(credentials->certificate);
    forget(credentials->key);
    free(credentials->context);
    *credentials = (struct credentials){0};
}

bool credentials_equal(const struct credentials *left, const struct credentials *right)
{
    return text_equal(left->authority, right->authority) && text_equal(left->token, right->token) &&
           text_equal(left->certificate, right->certificate) && text_equal(left->key, right->key);
}

orlop_status credential_read(struct orlop_call *call, const char *folder, const char *path,
                             char **text)
{
    AUTO_FREE char *whole = *path == '/' ? strdup(path) : text_format("%s/%s", folder, path);
    *text = whole ? file_read(AT_FDCWD, whole, 4 * MIB, NULL) : NULL;
    if (!*text)
        return orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", text_or(whole, path));
    return ORLOP_OK;
}

static orlop_status load_service_account(struct orlop_call *call,
                                         const struct credential_source *source,
                                         struct credentials *credentials)
{
    const char *host = source->service_host;
    if (!host && !source->server)
        return orlop_fail(call, ORLOP_INVALID,
                          "there is no way to reach Kubernetes: outside a pod, name a kubeconfig "
                          "in the setting plugins.%s.kubeconfig or in KUBECONFIG",
                          call->context->name);
    if (host)
        credentials->server = text_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s",
                                          host, text_or(source->service_port, "443"));
    const char *folder = source->service_account_dir;
    if (credential_read(call, folder, "token", &credentials->token) != ORLOP_OK ||
        credential_read(call, folder, "ca.crt", &credentials->authority) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL,
                          "%s: mount the pod's service account there, or name a kubeconfig",
                          call->host->error(call));
    return ORLOP_OK;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static orlop_status check_server(struct orlop_call *call, struct credentials *credentials)
{
    char *server = credentials->server;
    if (text_empty(server))
        return orlop_fail(call, ORLOP_INVALID, "the cluster has no server: give its URL");
    for (size_t length = strlen(server); length > 0 && server[length - 1] == '/';)
        server[--length] = '\0';

    char *host = NULL;
    CURLU *url = curl_url();
    bool parsed = url && curl_url_set(url, CURLUPART_URL, server, 0) == CURLUE_OK &&
                  curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK;
    bool local = parsed && text_starts(server, "http://") && is_loopback(host);
    curl_free(host);
    curl_url_cleanup(url);
    if (!local && !(parsed && text_starts(server, "https://")))
        return orlop_fail(call, ORLOP_INVALID,
                          "the server \"%.200s\" must be a URL such as https://HOST:6443", server);
    /* A local server is `kubectl proxy`, which needs no token. Another listener must not get it. */
    if (local)
        forget(TAKE(credentials->token));
    return ORLOP_OK;
}

static orlop_status check_token(struct orlop_call *call, char *token)
{
    const char *start = token + strspn(token, " \t\r\n");
    size_t length = 0;
    while (isgraph((unsigned char)start[length]))
        length++;
    if (length == 0 || start[length + strspn(start + length, " \t\r\n")])
        return orlop_fail(call, ORLOP_INVALID, "the token must be one word of ASCII, on one line");
    memmove(token, start, length);
    token[length] = '\0';
    return ORLOP_OK;
}

static orlop_status check_pem(struct orlop_call *call, const char *text, const char *what)
{
    if (text && !strstr(text, "-----BEGIN "))
        return orlop_fail(call, ORLOP_INVALID,
                          "the %s is not in PEM form, which begins with -----BEGIN", what);
    return ORLOP_OK;
}

orlop_status credentials_load(struct orlop_call *call, const struct credential_source *source,
                              struct credentials *credentials)
{
    orlop_status status = source->kubeconfig ? kubeconfig_load(call, source, credentials)
                                             : load_service_account(call, source, credentials);
    if (status == ORLOP_OK && source->server && !text_replace(&credentials->server, source->server))
        status = orlop_fail(call, ORLOP_FINAL, "out of memory");
    if (status == ORLOP_OK)
        status = check_server(call, credentials);
    if (status == ORLOP_OK && credentials->token)
        status = check_token(call, credentials->token);
    if (status == ORLOP_OK)
        status = check_pem(call, credentials->authority, "certificate authority");
    if (status == ORLOP_OK)
        status = check_pem(call, credentials->certificate, "client certificate");
    if (status == ORLOP_OK)
        status = check_pem(call, credentials->key, "client key");
    if (status != ORLOP_OK && source->kubeconfig)
        return orlop_fail(call, status, "kubeconfig %s: %s", source->kubeconfig,
                          call->host->error(call));
    return status;
}
