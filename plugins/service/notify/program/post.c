/* Posting to the webhook. No problem quotes libcurl's own message or the reply: either may hold a
 * part of the URL. */
#include "sender.h"

#include "support/base/file.h"
#include "url_file.h"

#include <curl/curl.h>

static size_t discard(UNUSED char *bytes, size_t size, size_t count, UNUSED void *data)
{
    return size * count;
}

/* libcurl calls it at least once a second. */
static int on_progress(UNUSED void *data, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    end_if_unwanted();
    return 0;
}

static bool perform(CURL *curl, struct buffer *problem)
{
    CURLcode result = curl_easy_perform(curl);
    long code = 0;
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (code / 100 == 2)
        return true;
    if (code / 100 == 3)
        buffer_printf(problem, "the webhook redirects (HTTP %ld): give the URL that it leads to",
                      code);
    else if (code >= 400 || result == CURLE_OK)
        buffer_printf(problem, "the webhook answered HTTP %ld", code);
    else
        buffer_printf(problem, "cannot reach the webhook: %s%s%s", curl_easy_strerror(result),
                      cause ? ": " : "", cause ? strerror((int)cause) : "");
    return false;
}

bool post_message(const char *url_file, struct buffer *problem)
{
    AUTO_FREE char *url = url_file_read(url_file, problem);
    if (!url)
        return false;
    AUTO_FREE char *body = file_read_fd(MESSAGE_FD, MIB, NULL);
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    /* libcurl follows no redirect unless it is asked to, so the URL's scheme is the only one. */
    bool ready = body && curl && headers && curl_slist_append(headers, "Expect:") &&
                 !curl_easy_setopt(curl, CURLOPT_URL, url) &&
                 !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body) &&
                 !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) &&
                 !curl_easy_setopt(curl, CURLOPT_USERAGENT, USER_AGENT) &&
                 !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard) &&
                 !curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress) &&
                 !curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (!ready)
        buffer_printf(problem, "cannot set up libcurl");
    bool delivered = ready && perform(curl, problem);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return delivered;
}
