/* The library as a host sees it: through the public headers, with no privileges. */
#include "support/base/file.h"
#include "support/base/json.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <ftw.h>
#include <orlop/agent.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#define CLAIM                                                                                      \
    "{\"apiVersion\":\"v1\",\"kind\":\"PersistentVolumeClaim\",\"metadata\":{\"name\":\"data\"},"  \
    "\"spec\":{\"accessModes\":[\"ReadWriteOnce\"],\"storageClassName\":\"own\","                  \
    "\"resources\":{\"requests\":{\"storage\":\"1Mi\"}}}}"
#define CLASS                                                                                      \
    "{\"apiVersion\":\"storage.k8s.io/v1\",\"kind\":\"StorageClass\","                             \
    "\"metadata\":{\"name\":\"own\"},\"provisioner\":\"csi.orlop.io\","                            \
    "\"parameters\":{\"type\":\"own\"}}"

struct host {
    char folder[64];
    struct orlop_agent *agent;
    const struct orlop_client *client;
    bool happened;
    orlop_status status;
    char message[256];
};

static sem_t hanging;

static orlop_status own_create(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    if (text_equal(request->name, "hang")) {
        sem_post(&hanging);
        pause();
    }
    result->handle = orlop_format(call, "%s", request->name);
    result->bytes = request->bytes;
    return ORLOP_OK;
}

static orlop_status own_destroy(UNUSED void *instance, UNUSED struct orlop_call *call,
                                UNUSED const struct orlop_volume *volume)
{
    return ORLOP_OK;
}

static orlop_status own_attach(UNUSED void *instance, struct orlop_call *call,
                               UNUSED const struct orlop_volume *volume,
                               UNUSED struct orlop_volume_attached *result)
{
    return orlop_fail(call, ORLOP_UNSUPPORTED, "these volumes hold nothing");
}

static const struct orlop_volume_ops own_ops = {.size = sizeof(own_ops),
                                                .form = ORLOP_FORM_DIRECTORY,
                                                .create = own_create,
                                                .destroy = own_destroy,
                                                .attach = own_attach};
static const struct orlop_plugin own_plugin = {ORLOP_PLUGIN_HEADER, .name = "own",
                                               .volume = &own_ops};

static void host_start(struct host *host)
{
    *host = (struct host){.agent = orlop_agent_new(NULL, NULL)};
    snprintf(host->folder, sizeof(host->folder), "%s/embed.XXXXXX",
             text_or(getenv("TMPDIR"), "/tmp"));
    ck_assert(host->agent && mkdtemp(host->folder));
    AUTO_FREE char *text = text_format("state_dir = \"%s\";", host->folder);
    ck_assert_msg(orlop_agent_load_text(host->agent, text) == ORLOP_OK &&
                      orlop_agent_add_plugin(host->agent, &own_plugin) == ORLOP_OK &&
                      orlop_agent_start(host->agent, NULL, NULL) == ORLOP_OK,
                  "%s", orlop_agent_error(host->agent));
    host->client = orlop_agent_client(host->agent, "host");
    ck_assert_ptr_nonnull(host->client);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void host_end(struct host *host)
{
    orlop_agent_free(host->agent);
    ck_assert_int_eq(nftw(host->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0);
}

static void host_wait(struct host *host)
{
    struct pollfd agent = {.fd = orlop_agent_fd(host->agent), .events = POLLIN};
    while (!host->happened) {
        ck_assert_int_eq(TEMP_FAILURE_RETRY(poll(&agent, 1, 60000)), 1);
        ck_assert_int_eq(orlop_agent_dispatch(host->agent), ORLOP_OK);
    }
    host->happened = false;
}

static void on_done(void *data, const struct orlop_reply *reply)
{
    struct host *host = data;
    host->happened = true;
    host->status = reply->status;
    snprintf(host->message, sizeof(host->message), "%s", reply->message);
}

static void on_claim(void *data, const struct orlop_object_change *change)
{
    json_auto_t *claim = json_parse(change->json);
    ((struct host *)data)->happened |= text_equal(json_text_at(claim, "status.phase"), "Bound");
}

static void apply_claim(void *data)
{
    struct host *host = data;
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = ORLOP_VERB_APPLY,
                                                 .json = "{\"items\":[" CLAIM "," CLASS "]}"};
    ck_assert_int_eq(host->client->api->object_request(host->client, &request, NULL, NULL),
                     ORLOP_OK);
}

static void stop_when_bound(void *data, const struct orlop_object_change *change)
{
    struct host *host = data;
    on_claim(host, change);
    if (host->happened)
        orlop_agent_stop(host->agent);
}

static void *run_agent(void *data)
{
    struct host *host = data;
    host->status = orlop_agent_run(host->agent);
    return NULL;
}

static size_t count_descriptors(void)
{
    AUTO_CLOSEDIR DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (folder && folder_next(folder))
        count++;
    return count;
}

START_TEST(two_agents_share_a_process_and_leave_it_as_it_was)
{
    size_t descriptors = count_descriptors();
    struct host polled;
    struct host threaded;
    host_start(&polled);
    host_start(&threaded);
    const struct orlop_api *api = polled.client->api;
    api->object_watch(polled.client, "PersistentVolumeClaim", on_claim, &polled);
    api->object_watch(threaded.client, "PersistentVolumeClaim", stop_when_bound, &threaded);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_agent, &threaded), 0);

    apply_claim(&polled);
    host_wait(&polled);
    ck_assert_uint_eq(api->volume_list(polled.client, NULL, NULL, NULL), 1);
    ck_assert_int_eq(orlop_agent_post(threaded.agent, apply_claim, &threaded), ORLOP_OK);
    pthread_join(thread, NULL);
    ck_assert(threaded.happened && threaded.status == ORLOP_OK);
    ck_assert_uint_eq(api->volume_list(threaded.client, NULL, NULL, NULL), 1);

    host_end(&polled);
    host_end(&threaded);
    ck_assert_uint_eq(count_descriptors(), descriptors);
    const int signals[] = {SIGPIPE, SIGCHLD, SIGHUP};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        ck_assert(signal(signals[i], SIG_DFL) == SIG_DFL);
}
END_TEST

static orlop_status run_program(UNUSED void *data, struct orlop_call *call)
{
    const struct orlop_program program = {.size = sizeof(program),
                                          .argv =
                                              (const char *[]){"sh", "-c", "cat >&2; exit 7", NULL},
                                          .input = "from stdin"};
    return call->host->run(call, &program, NULL);
}

static void reap_all(UNUSED int number)
{
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

START_TEST(programs_report_their_end_in_a_host_that_reaps_every_child)
{
    struct host host;
    host_start(&host);
    const sighandler_t ways[] = {SIG_DFL, SIG_IGN, reap_all};
    for (size_t i = 0; i < 30; i++) {
        signal(SIGCHLD, ways[i % ARRAY_SIZE(ways)]);
        ck_assert_int_eq(host.client->api->task(host.client, run_program, on_done, &host),
                         ORLOP_OK);
        host_wait(&host);
        ck_assert_str_eq(host.message, "sh failed with exit code 7: from stdin");
    }
    host_end(&host);
}
END_TEST

static orlop_status read_sizes(UNUSED void *data, struct orlop_call *call)
{
    uint64_t bytes = 0;
    ck_assert_int_eq(call->host->parse_size(call, "-1Gi", &bytes), ORLOP_INVALID);
    ck_assert_int_eq(call->host->parse_size(call, "1.5Gi", &bytes), ORLOP_OK);
    ck_assert_uint_eq(bytes, 1536 * MIB);
    return call->host->parse_size(call, "10GB", &bytes);
}

START_TEST(the_host_reads_sizes_and_explains_a_mistaken_one)
{
    struct host host;
    host_start(&host);
    ck_assert_int_eq(host.client->api->task(host.client, read_sizes, on_done, &host), ORLOP_OK);
    host_wait(&host);
    ck_assert_msg(host.status == ORLOP_INVALID && strstr(host.message, "10G"), "%s", host.message);
    host_end(&host);
}
END_TEST

static void on_timer(void *data)
{
    ((struct host *)data)->happened = true;
}

START_TEST(free_returns_and_answers_though_a_plugin_hangs)
{
    /* What is abandoned stays in reach of the leak checker. */
    static struct host host;
    sem_init(&hanging, 0, 0);
    host_start(&host);
    const struct orlop_api *api = host.client->api;
    const struct orlop_volume_request request = {.size = sizeof(request),
                                                 .name = "hang",
                                                 .bytes = MIB,
                                                 .parameters =
                                                     (struct orlop_pair[]){{"type", "own"}, {0}}};
    ck_assert_int_eq(api->volume_create(host.client, &request, on_done, &host), ORLOP_OK);
    struct orlop_timer *timer = api->timer_new(host.client, on_timer, &host);
    while (sem_trywait(&hanging) != 0) {
        api->timer_set(timer, ORLOP_MILLISECOND);
        host_wait(&host);
    }
    host_end(&host);
    ck_assert(host.happened && host.status == ORLOP_CANCELLED);
}
END_TEST

TEST_SUITE("embedding", two_agents_share_a_process_and_leave_it_as_it_was,
           programs_report_their_end_in_a_host_that_reaps_every_child,
           the_host_reads_sizes_and_explains_a_mistaken_one,
           free_returns_and_answers_though_a_plugin_hangs)
