/* The kubernetes store against faults that a real API server cannot be made to show. The test plays
 * the server, on the loopback. */
#include "rig.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/clock.h"

#include <netinet/in.h>
#include <sys/socket.h>

#define PLUGIN "optional/kubernetes.so"
#define CLASSES "GET /apis/storage.k8s.io/v1/storageclasses"
#define CLASS(name, version) "{'metadata':{'name':'" name "','resourceVersion':'" version "'}}"
#define LIST(metadata, items)                                                                      \
    "{'kind':'StorageClassList','metadata':{" metadata "},'items':[" items "]}"
#define EVENT(type, object) "{'type':'" type "','object':" object "}\n"
#define STATUS(code) "{'kind':'Status','code':" #code ",'message':'refused'}"
#define KUBECONFIG(cluster, user)                                                                  \
    "{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],"                  \
    " clusters: [{name: a, cluster: {" cluster "}}], users: [{name: a, user: {" user "}}]}"

/* Runs the loop until the condition holds. */
#define AWAIT(condition)                                                                           \
    for (int64_t deadline = clock_monotonic() + RIG_PATIENCE; !(condition); host_run(&rig.host))   \
    ck_assert_msg(clock_monotonic() < deadline, "gave up waiting for " #condition)

static struct rig rig;
static char kubeconfig[128];
static int listener = -1;
/* The connection of the latest request, and that request. */
static int peer = -1;
static char heard[4096];

static void write_kubeconfig(const char *text)
{
    snprintf(kubeconfig, sizeof(kubeconfig), "%s/config", rig.folder);
    AUTO_CLOSE int folder = open(rig.folder, O_RDONLY | O_CLOEXEC);
    ck_assert(file_replace(folder, "config", text));
}

static void begin(const char *timeout)
{
    rig_begin(&rig);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(listener, 16), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    AUTO_FREE char *text = text_format(
        KUBECONFIG("server: 'http://127.0.0.1:%d/'", "token: secret"), ntohs(address.sin_port));
    write_kubeconfig(text);
    rig_start(&rig, PLUGIN,
              (struct orlop_pair[]){{"kubeconfig", kubeconfig},
                                    {"request_timeout", timeout},
                                    {"watch_timeout", "1s"},
                                    {0}});
}

static void end(void)
{
    rig_close(&rig);
    rig_end(&rig);
}

static bool hear(size_t *length)
{
    ssize_t got = read(peer, heard + *length, sizeof(heard) - 1 - *length);
    *length += (size_t)MAX(got, 0);
    heard[*length] = '\0';
    return strstr(heard, "Content-Length") ? text_ends(heard, "}") : text_ends(heard, "\r\n\r\n");
}

/* Waits for the next request, which must hold this text. */
static void expect(const char *part)
{
    size_t length = 0;
    AWAIT((peer = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0);
    AWAIT(hear(&length));
    ck_assert_msg(strstr(heard, part), "expected \"%s\" in %s", part, heard);
}

/* Sends text in which ' stands for ". */
static void say(const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    ck_assert_int_eq(send(peer, copy, strlen(copy), MSG_NOSIGNAL), (ssize_t)strlen(copy));
}

/* `head` is the code and any headers. The answer ends when the connection does. */
static void begin_answer(const char *head)
{
    AUTO_FREE char *text = text_format("HTTP/1.1 %s\r\nConnection: close\r\n\r\n", head);
    say(text);
}

static void answer(const char *head, const char *body)
{
    begin_answer(head);
    say(body);
    close(TAKE_FD(peer));
}

static void ask(uint32_t verb, const char *target)
{
    struct store_request request = rig_request(verb, target);
    rig_send(&rig, &request);
}

static void expect_reply(int code, const char *part)
{
    ck_assert_int_eq(rig_wait(&rig), code);
    ck_assert_contains(json_text_of(rig.reply, "message"), part);
}

START_TEST(a_watch_pages_resumes_and_lists_again)
{
    begin("60s");
    rig_watch(&rig, KIND_CLASS);
    expect(CLASSES "?limit=250 ");
    ck_assert_ptr_null(strstr(heard, "secret"));
    answer("200", LIST("'resourceVersion':'9','continue':'x/y'", CLASS("a", "1")));
    expect("&continue=x%2Fy ");
    ck_assert_uint_eq(rig.syncs, 0);
    answer("200", LIST("'resourceVersion':'9'", CLASS("b", "2") " , " CLASS("c", "3")));

    expect("&resourceVersion=9 ");
    ck_assert_uint_eq(rig.syncs, 1);
    answer("200", EVENT("DELETED", CLASS("a", "10"))
                      EVENT("BOOKMARK", "{'metadata':{'resourceVersion':'20'}}") "{'type':'ADD");
    expect("&resourceVersion=20 ");
    ck_assert_uint_eq(json_object_size(rig.cache), 2);

    answer("200", EVENT("ERROR", STATUS(410)));
    expect(CLASSES "?limit=250 ");
    answer("200", LIST("'resourceVersion':'30'", CLASS("c", "3")));
    expect("&resourceVersion=30 ");
    ck_assert_uint_eq(rig.syncs, 2);
    ck_assert_uint_eq(json_object_size(rig.cache), 1);
    end();
}
END_TEST

START_TEST(a_broken_list_never_counts_as_synced)
{
    static const char *const broken[] = {
        "{'kind':'StorageClassList','metadata':{'resourceVersion':'9'},'items':[" CLASS("a", "1"),
        LIST("'resourceVersion':'9'", "{'metadata':{}}"), "{}", "<html>"};
    for (size_t i = 0; i < ARRAY_SIZE(broken); i++) {
        begin("60s");
        rig_watch(&rig, KIND_CLASS);
        expect(CLASSES);
        answer("200", broken[i]);
        expect(CLASSES "?limit=250 ");
        ck_assert_uint_eq(rig.syncs, 0);
        end();
    }
}
END_TEST

START_TEST(items_may_be_split_anywhere_and_hold_anything)
{
    begin("60s");
    ask(ORLOP_VERB_LIST, "sc");
    expect(CLASSES);
    answer("200", LIST("'resourceVersion':'9','continue':'old'", CLASS("stale", "1")));
    expect("continue=old");
    answer("410", STATUS(410));
    expect(CLASSES "?limit=250 ");
    begin_answer("200");
    for (const char *at =
             LIST("'resourceVersion':'9'", "{'metadata':{'name':'a','managedFields':[{}]},"
                                           "'x':']}\\'\\u0000\\\\u0000\\\\'}");
         *at; at++) {
        say((char[]){*at, '\0'});
        host_run(&rig.host);
    }
    close(peer);
    ck_assert_int_eq(rig_wait(&rig), 200);
    ck_assert_uint_eq(json_array_size(json_at(rig.reply, "items")), 1);
    json_t *item = json_array_get(json_at(rig.reply, "items"), 0);
    ck_assert_str_eq(json_text_of(item, "x"), "]}\"\xef\xbf\xbd\\u0000\\");
    ck_assert_ptr_null(json_at(item, "metadata.managedFields"));
    end();
}
END_TEST

START_TEST(throttling_is_obeyed)
{
    begin("60s");
    ask(ORLOP_VERB_DELETE, "sc/a");
    expect("DELETE ");
    int64_t start = clock_monotonic();
    answer("429\r\nRetry-After: 1", "Too many requests");
    expect("DELETE ");
    ck_assert_int_ge(clock_monotonic() - start, ORLOP_SECOND);
    answer("200", CLASS("a", "2"));
    ck_assert_int_eq(rig_wait(&rig), 200);
    end();
}
END_TEST

START_TEST(events_keep_their_order_and_hold_up_nothing)
{
    begin("60s");
    ask(ORLOP_VERB_CREATE, "ev/a");
    for (int i = 0; i < 10; i++)
        ask(ORLOP_VERB_PATCH, "ev/a");
    expect("POST /api/v1/namespaces/default/events ");
    ask(ORLOP_VERB_DELETE, "sc/a");
    expect("DELETE ");
    end();
}
END_TEST

START_TEST(events_do_not_pile_up_behind_a_silent_server)
{
    begin("60s");
    for (int i = 0; i < 1000; i++)
        ask(ORLOP_VERB_CREATE, "ev/a");
    struct store_request request = rig_request(ORLOP_VERB_CREATE, "ev/a");
    ck_assert_int_eq(rig.host.ops->request(rig.host.instance, &request, NULL, NULL),
                     ORLOP_TRANSIENT);
    ask(ORLOP_VERB_LIST, "ev");
    for (int i = 0; i < 2; i++) {
        expect("POST ");
        answer("201", CLASS("a", "1"));
    }
    expect("POST ");
    ask(ORLOP_VERB_CREATE, "ev/a");
    end();
}
END_TEST

START_TEST(silence_is_noticed)
{
    begin("500ms");
    rig_watch(&rig, KIND_CLASS);
    expect(CLASSES);
    answer("200", LIST("'resourceVersion':'9'", ""));
    expect("timeoutSeconds=1&");
    begin_answer("200");
    ask(ORLOP_VERB_DELETE, "sc/a");
    expect("DELETE ");
    expect_reply(504, "no answer from the API server");
    expect("&resourceVersion=9 ");
    end();
}
END_TEST

START_TEST(an_unknown_outcome_is_told_from_a_failure)
{
    begin("60s");
    ask(ORLOP_VERB_GET, "pvc/a");
    expect("GET /api/v1/namespaces/default/persistentvolumeclaims/a ");
    answer("404", "a proxy knows no such page");
    expect_reply(503, "HTTP status 404");
    ask(ORLOP_VERB_GET, "pvc/a");
    expect("GET ");
    answer("404 Not Found\r\nAudit-Id: 1", "404 page not found");
    expect_reply(404, "no definition");

    ask(ORLOP_VERB_PATCH, "sc/a");
    expect("application/merge-patch+json");
    answer("502", "bad gateway");
    expect_reply(504, "bad gateway");
    ask(ORLOP_VERB_PATCH, "sc/a");
    expect("PATCH ");
    close(peer);
    expect_reply(504, "no answer");

    close(listener);
    for (int i = 0; i < 20; i++)
        ask(ORLOP_VERB_PATCH, "sc/a");
    expect_reply(503, "cannot reach the API server");
    ask(ORLOP_VERB_DELETE, "sc/");
    expect_reply(404, "names no object");
    /* Closing answers these. */
    for (int i = 0; i < 20; i++)
        ask(ORLOP_VERB_PATCH, "sc/a");
    host_run(&rig.host);
    end();
}
END_TEST

#define SERVER "server: 'https://127.0.0.1:1'"

START_TEST(a_bad_kubeconfig_is_explained)
{
    static const struct orlop_pair cases[] = {
        {"", "no context is chosen"},
        {"a: b\n\tc: d", "config:2: "},
        {"{current-context: b, contexts: [{name: a}]}", "no context \"b\"; it has: a"},
        {KUBECONFIG("", ""), "has no server"},
        {KUBECONFIG("server: 'http://cluster.test'", ""), "must be a URL such as https"},
        {KUBECONFIG(SERVER ", insecure-skip-tls-verify: true", ""), "always verifies"},
        {KUBECONFIG(SERVER ", certificate-authority: none.crt", ""), "/none.crt: No such file"},
        {KUBECONFIG(SERVER ", certificate-authority-data: '-----BEGIN'", ""), "in base64"},
        {KUBECONFIG(SERVER ", certificate-authority-data: aGk=", ""), "not in PEM form"},
        {KUBECONFIG(SERVER, "client-key-data: aGk="), "give both"},
        {KUBECONFIG(SERVER, "exec: {command: login}"), "cannot use a user with `exec`"},
        {KUBECONFIG(SERVER, "token: 123"), "write it in quotes"},
        {KUBECONFIG(SERVER, "token: \"a\\nb\""), "on one line"},
    };
    rig_begin(&rig);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        write_kubeconfig(cases[i].key);
        ck_assert_int_ne(host_start(&rig.host, PLUGIN, rig.folder,
                                    (struct orlop_pair[]){{"kubeconfig", kubeconfig}, {0}}),
                         ORLOP_OK);
        ck_assert_contains(rig.host.error, kubeconfig);
        ck_assert_contains(rig.host.error, cases[i].value);
    }
    rig_end(&rig);
}
END_TEST

TEST_SUITE("kubernetes", a_watch_pages_resumes_and_lists_again,
           a_broken_list_never_counts_as_synced, items_may_be_split_anywhere_and_hold_anything,
           throttling_is_obeyed, events_keep_their_order_and_hold_up_nothing,
           events_do_not_pile_up_behind_a_silent_server, silence_is_noticed,
           an_unknown_outcome_is_told_from_a_failure, a_bad_kubeconfig_is_explained)
