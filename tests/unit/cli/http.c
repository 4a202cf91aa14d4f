#include "support/cli/http.h"
#include "support/base/file.h"
#include "support/testing.h"
#include "support/time/clock.h"

#include <sys/socket.h>

/* The peer has answered with `text` already, and has hung up if `ends`. */
static int exchange(const char *text, bool ends, struct http_request *request,
                    struct http_reply *reply)
{
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    ck_assert(file_write_all(theirs, text, strlen(text)));
    if (ends)
        shutdown(theirs, SHUT_RDWR);
    request->method = "GET";
    request->path = "/";
    http_reply_clear(reply);
    return http_exchange(ours, request, reply);
}

START_TEST(a_body_ends_at_its_length_or_with_the_connection)
{
    struct http_request request = {0};
    AUTO_REPLY struct http_reply reply = {0};
    ck_assert_int_eq(exchange("HTTP/1.0 422 No\r\nWarning: a\r\ncontent-length: 2\r\n"
                              "Warning: b\r\n\r\n{}",
                              false, &request, &reply),
                     0);
    ck_assert_int_eq(reply.code, 422);
    ck_assert_str_eq(reply.body.text, "{}");
    ck_assert_str_eq(http_header(http_header(reply.head.text, "Warning"), "Warning"), "b\r\n");

    ck_assert_int_eq(exchange("HTTP/1.0 200 OK\r\n\r\nall", true, &request, &reply), 0);
    ck_assert_str_eq(reply.body.text, "all");
    /* So ends a watch when the agent stops. */
    ck_assert_int_eq(exchange("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
                              true, &request, &reply),
                     0);
    ck_assert_str_eq(reply.body.text, "ab");
}
END_TEST

START_TEST(a_broken_reply_is_an_error)
{
    struct http_request request = {0};
    AUTO_REPLY struct http_reply reply = {0};
    ck_assert_int_eq(exchange("", true, &request, &reply), ECONNRESET);
    ck_assert_int_eq(
        exchange("HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\n{}", true, &request, &reply),
        ECONNRESET);
    ck_assert_int_eq(exchange("220 ready\r\n\r\n", true, &request, &reply), EPROTO);
    request.deadline = clock_monotonic() + 20 * ORLOP_MILLISECOND;
    ck_assert_int_eq(exchange("HTTP/1.0 200 OK\r\n", false, &request, &reply), ETIMEDOUT);
}
END_TEST

static bool take_once(void *context, const char *bytes, size_t length)
{
    buffer_append(context, bytes, length);
    return false;
}

START_TEST(a_sink_gets_only_a_good_body_and_may_hang_up)
{
    AUTO_BUFFER struct buffer taken = {0};
    struct http_request request = {.sink = take_once, .context = &taken};
    AUTO_REPLY struct http_reply reply = {0};
    ck_assert_int_eq(exchange("HTTP/1.0 404 No\r\n\r\nwhy", true, &request, &reply), 0);
    ck_assert_str_eq(reply.body.text, "why");
    ck_assert_int_eq(exchange("HTTP/1.0 200 OK\r\n\r\nline\n", false, &request, &reply), 0);
    ck_assert_str_eq(taken.text, "line\n");
}
END_TEST

TEST_SUITE("cli_http", a_body_ends_at_its_length_or_with_the_connection, a_broken_reply_is_an_error,
           a_sink_gets_only_a_good_body_and_may_hang_up)
