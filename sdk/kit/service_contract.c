/* A service is tried inside a whole agent, which has no other plugin but a store. */
#include "census.h"

#include "support/base/file.h"

#include <semaphore.h>
#include <sys/socket.h>
#include <sys/un.h>

#define STORE "embedded.so"
#define MOMENT (50 * ORLOP_MILLISECOND)
#define CLAIM_KIND "PersistentVolumeClaim"

/* It names no class, so it waits and no storage is made. */
#define CLAIM(labels)                                                                              \
    "{\"apiVersion\": \"v1\", \"kind\": \"" CLAIM_KIND "\", \"metadata\": {\"name\": "             \
    "\"contract\", \"namespace\": \"default\"" labels "}, \"spec\": {\"storageClassName\": \"\", " \
    "\"accessModes\": [\"ReadWriteOnce\"], \"resources\": {\"requests\": {\"storage\": "           \
    "\"1Gi\"}}}}"

struct rig {
    struct trial *trial;
    /* The agent borrows it. */
    struct orlop_plugin descriptor;
    struct orlop_agent *agent;
    const struct orlop_client *client;
    /* The ORLOP_OBJECT_* that stops the loop, or 0. */
    uint32_t awaited;
    /* Where the agent listens, or NULL. */
    const char *socket;
    /* Stands in for the plugin's own doctor, unless it is NULL. */
    void (*doctor)(void *instance, struct orlop_call *call);
};
#define RIG(variable, trial_) CLEANUP(rig_stop) struct rig variable = {trial_}

static void note(struct rig *rig, const char *activity)
{
    trace_activity(rig->trial->terms->trace, 0, activity);
}

static void rig_stop(struct rig *rig)
{
    note(rig, "service.close, or the plugin's stop or destroy");
    orlop_agent_free(TAKE(rig->agent));
    note(rig, NULL);
}

static orlop_status link_store(struct trial *trial, const char *folder)
{
    AUTO_FREE char *store = text_format("%s/" STORE, trial->terms->shipped_dir);
    AUTO_FREE char *link = text_format("%s/" STORE, folder);
    REQUIRE(trial, store && link, "out of memory");
    ONLY_IF(trial, access(store, R_OK) == 0, "the embedded store is not installed");
    REQUIRE(trial, folder_make(folder, 0700) && (symlink(store, link) == 0 || errno == EEXIST),
            "cannot make %s: %m", link);
    return ORLOP_OK;
}

static orlop_status configure(struct rig *rig, const char *folder)
{
    struct subject *subject = rig->trial->tested;
    const struct orlop_pair core[] = {{"state_dir", rig->trial->terms->scratch},
                                      {"plugin_dirs", folder},
                                      {"node_name", subject->runtime.node_name},
                                      {"log_level", "debug"}};
    for (size_t i = 0; i < ARRAY_SIZE(core); i++)
        STEP(orlop_agent_set(rig->agent, core[i].key, core[i].value));
    for (const struct orlop_pair *pair = subject->terms->settings; pair && pair->key; pair++) {
        AUTO_FREE char *key = text_format("plugins.%s.%s", rig->descriptor.name, pair->key);
        STEP(key ? orlop_agent_set(rig->agent, key, pair->value) : ORLOP_TRANSIENT);
    }
    if (rig->socket)
        STEP(orlop_agent_set(rig->agent, "socket", rig->socket));
    STEP(orlop_agent_add_plugin(rig->agent, &rig->descriptor));
    return orlop_agent_check(rig->agent);
}

static orlop_status rig_start(struct rig *rig)
{
    struct trial *trial = rig->trial;
    AUTO_FREE char *folder = text_format("%s/store", trial->terms->scratch);
    REQUIRE(trial, folder, "out of memory");
    STEP(link_store(trial, folder));
    rig->descriptor = trial->tested->plugin->about;
    rig->descriptor.setting_size = sizeof(struct orlop_setting);
    if (rig->doctor)
        rig->descriptor.doctor = rig->doctor;
    rig->agent = orlop_agent_new(subject_log, trial->tested);
    REQUIRE(trial, rig->agent, "cannot make an agent: %m");
    note(rig, "service.open");
    bool started =
        configure(rig, folder) == ORLOP_OK && orlop_agent_start(rig->agent, NULL, NULL) == ORLOP_OK;
    note(rig, NULL);
    rig->client = started ? orlop_agent_client(rig->agent, "orlop-contract") : NULL;
    REQUIRE(trial, rig->client, "%s", orlop_agent_error(rig->agent));
    return ORLOP_OK;
}

static orlop_status run_loop(struct rig *rig, const char *activity)
{
    note(rig, activity);
    orlop_status status = orlop_agent_run(rig->agent);
    note(rig, NULL);
    REQUIRE(rig->trial, status == ORLOP_OK, "%s", orlop_agent_error(rig->agent));
    return ORLOP_OK;
}

static void on_timer(void *data)
{
    struct rig *rig = data;
    orlop_agent_stop(rig->agent);
}

static orlop_status run_a_moment(struct rig *rig)
{
    const struct orlop_api *api = rig->client->api;
    struct orlop_timer *timer = api->timer_new(rig->client, on_timer, rig);
    REQUIRE(rig->trial, timer, "out of memory");
    api->timer_set(timer, MOMENT);
    orlop_status status = run_loop(rig, "a callback on the loop thread");
    api->timer_free(timer);
    return status;
}

/* The service may refuse the write. It need only answer, and not crash. */
static void on_written(void *data, UNUSED const struct orlop_reply *reply)
{
    on_timer(data);
}

static void on_claim(void *data, const struct orlop_object_change *change)
{
    struct rig *rig = data;
    if (change->type == rig->awaited)
        orlop_agent_stop(rig->agent);
}

/* Once this client has been told of a change, so has the service. */
static orlop_status run_until(struct rig *rig, uint32_t change, const char *activity)
{
    rig->awaited = change;
    STEP(run_loop(rig, activity));
    rig->awaited = 0;
    return run_a_moment(rig);
}

static orlop_status write_claim(struct rig *rig, uint32_t verb, const char *json)
{
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = verb,
                                                 .kind = CLAIM_KIND,
                                                 .namespace_name = "default",
                                                 .name = "contract",
                                                 .json = json};
    const struct orlop_api *api = rig->client->api;
    bool deletes = verb == ORLOP_VERB_DELETE;
    REQUIRE(rig->trial,
            api->object_request(rig->client, &request, deletes ? NULL : on_written, rig) ==
                ORLOP_OK,
            "cannot write a claim: %s", api->error(rig->client));
    if (deletes)
        return run_until(rig, ORLOP_OBJECT_GONE, "a watch, or with a finalizer on a deleted claim");
    STEP(run_loop(rig, "a watch, or a validator, which must call review_finish"));
    return run_a_moment(rig);
}

static orlop_status lives_once(struct trial *trial)
{
    RIG(rig, trial);
    STEP(rig_start(&rig));
    return run_a_moment(&rig);
}

static orlop_status stops_at_once(struct trial *trial)
{
    RIG(rig, trial);
    return rig_start(&rig);
}

static orlop_status follows_objects(struct trial *trial)
{
    RIG(rig, trial);
    STEP(rig_start(&rig));
    STEP(write_claim(&rig, ORLOP_VERB_CREATE, CLAIM("")));
    STEP(write_claim(&rig, ORLOP_VERB_APPLY, CLAIM(", \"labels\": {\"changed\": \"yes\"}")));
    rig_stop(&rig);
    STEP(rig_start(&rig));
    const struct orlop_api *api = rig.client->api;
    REQUIRE(trial, api->object_watch(rig.client, CLAIM_KIND, on_claim, &rig) == ORLOP_OK,
            "cannot watch claims: %s", api->error(rig.client));
    STEP(run_until(&rig, ORLOP_OBJECT_SYNCED, "a watch"));
    return write_claim(&rig, ORLOP_VERB_DELETE, NULL);
}

static orlop_status leaves_nothing(struct trial *trial)
{
    /* Warm up first: a library may keep threads or descriptors from its first use. */
    STEP(lives_once(trial));
    struct census before = census_take();
    STEP(lives_once(trial));
    STEP(census_check_threads(trial, before, "the agent has stopped"));
    return census_check_descriptors(trial, before, "the agent has stopped");
}

struct exchange {
    struct rig *rig;
    struct buffer answer;
};

static void on_readable(void *data, int32_t fd, UNUSED uint32_t events)
{
    struct exchange *exchange = data;
    char piece[4096];
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)));
    if (count > 0)
        buffer_append(&exchange->answer, piece, (size_t)count);
    else
        orlop_agent_stop(exchange->rig->agent);
}

/* As `orlop doctor` does. The caller frees the body, which is NULL unless it is JSON. */
static orlop_status ask_doctor(struct rig *rig, const struct sockaddr_un *address, json_t **body)
{
    static const char request[] = "GET /orlop/v1/doctor HTTP/1.0\r\nHost: orlop\r\n\r\n";
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(rig->trial,
            fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 &&
                send(fd, request, sizeof(request) - 1, MSG_NOSIGNAL) == sizeof(request) - 1,
            "cannot ask the agent at %s: %m", address->sun_path);
    const struct orlop_api *api = rig->client->api;
    struct exchange exchange = {rig};
    struct orlop_io *io = api->io_new(rig->client, fd, ORLOP_IO_READ, on_readable, &exchange);
    REQUIRE(rig->trial, io, "out of memory");
    orlop_status status = run_loop(rig, "doctor, or a function given to add_doctor");
    api->io_free(io);
    *body = json_parse(strstr(buffer_text(&exchange.answer), "\r\n\r\n"));
    buffer_clear(&exchange.answer);
    return status;
}

/* The agent gives up on a slow `doctor`, so the kit wraps the slot to check that it returns. The
 * state is static because the slot is given only the plugin's own instance. */
static struct {
    void (*doctor)(void *instance, struct orlop_call *call);
    sem_t returned;
} watched;

static void watch_doctor(void *instance, struct orlop_call *call)
{
    if (watched.doctor)
        watched.doctor(instance, call);
    sem_post(&watched.returned);
}

static orlop_status doctor_reports(struct trial *trial)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path, sizeof(address.sun_path), "%s/sock", trial->terms->scratch);
    ONLY_IF(trial, (size_t)length < sizeof(address.sun_path), "TMPDIR is too long for a socket");
    watched.doctor = trial->tested->plugin->about.doctor;
    sem_init(&watched.returned, 0, 0);
    RIG(rig, trial);
    rig.socket = address.sun_path;
    rig.doctor = watch_doctor;
    STEP(rig_start(&rig));
    json_auto_t *body = NULL;
    STEP(ask_doctor(&rig, &address, &body));
    json_t *findings = json_object_get(body, "items");
    REQUIRE(trial, json_is_array(findings), "the agent gave no findings");
    note(&rig, "doctor");
    TEMP_FAILURE_RETRY(sem_wait(&watched.returned));
    note(&rig, NULL);
    return trial_check_findings(trial, findings);
}

const struct clause service_contract[] = {
    {"it opens, and lets the loop run", lives_once},
    {"it can be closed as soon as it is open", stops_at_once},
    {"it lives through a claim's changes, and a restart among them", follows_objects},
    {"doctor returns while it is open, and its findings have text", doctor_reports},
    {"it opens again, and leaves no thread or descriptor", leaves_nothing},
    {NULL},
};
