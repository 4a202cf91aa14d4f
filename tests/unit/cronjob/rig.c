#include "rig.h"

#include "support/batch/schema.h"
#include "support/time/clock.h"

#include <ftw.h>
#include <orlop/service.h>
#include <pthread.h>
#include <semaphore.h>

struct faults faults;

/* The agent has a thread of its own, and the test's thread waits whenever it asks for something. */
static struct {
    char folder[96];
    uint32_t client_flags;
    pthread_t thread;
    sem_t done;
    struct orlop_agent *agent;
    const struct orlop_client *user;
    const struct orlop_api *real;
    struct orlop_api faulty;
    struct controller controller;
    int64_t now;
    int64_t mandate;
    bool stepped;
    bool idle;
    struct buffer events;
    struct orlop_object_request request;
    json_t *reply;
    json_t *kept;
} rig;

static void keep_event(const struct orlop_client *client UNUSED, const struct orlop_event *event)
{
    if (!(event->flags & ORLOP_EVENT_UNRECORDED))
        buffer_printf(&rig.events, "%s: %s\n", event->reason, event->message);
}

struct relay {
    orlop_done_fn *done;
    void *data;
};

static void lose_reply(void *data, const struct orlop_reply *reply UNUSED)
{
    AUTO_FREE struct relay *relay = data;
    relay->done(relay->data, &(struct orlop_reply){sizeof(*reply), ORLOP_UNCERTAIN, "timed out"});
}

static orlop_status faulty_request(const struct orlop_client *client,
                                   const struct orlop_object_request *request, orlop_done_fn *done,
                                   void *data)
{
    bool creating = request->verb == ORLOP_VERB_CREATE;
    if ((creating && faults.create_refused) ||
        ((request->flags & ORLOP_OBJECT_STATUS) && faults.status_refused))
        return ORLOP_TRANSIENT;
    if (!creating || !faults.create_reply_lost)
        return rig.real->object_request(client, request, done, data);
    struct relay *relay = malloc(sizeof(*relay));
    *relay = (struct relay){done, data};
    return rig.real->object_request(client, request, lose_reply, relay);
}

static orlop_status open_service(void *instance UNUSED, struct orlop_call *call,
                                 const struct orlop_client *given)
{
    struct orlop_client *client = (struct orlop_client *)(uintptr_t)given;
    rig.real = client->api;
    rig.faulty = *client->api;
    rig.faulty.event = keep_event;
    rig.faulty.object_request = faulty_request;
    client->api = &rig.faulty;
    client->flags |= rig.client_flags;
    rig.controller = (struct controller){0};
    orlop_status status = controller_open(&rig.controller, call, client);
    rig.controller.agenda.manual_clock = &rig.now;
    return status;
}

static void destroy_service(void *instance UNUSED)
{
    controller_close(&rig.controller);
}

static void signal_done(void *data UNUSED)
{
    sem_post(&rig.done);
}

static void *run_agent(void *data UNUSED)
{
    static const struct orlop_kind *const kinds[] = {&CRONJOB_KIND, &JOB_KIND, NULL};
    static const struct orlop_service_ops ops = {sizeof(ops), .open = open_service, .kinds = kinds};
    static const struct orlop_plugin plugin = {ORLOP_PLUGIN_HEADER, .name = "cronjob",
                                               .destroy = destroy_service, .service = &ops};
    AUTO_FREE char *socket = text_format("%s/socket", rig.folder);
    struct orlop_agent *agent = rig.agent = orlop_agent_new(NULL, NULL);
    if (orlop_agent_add_plugin(agent, &plugin) != ORLOP_OK ||
        orlop_agent_set(agent, "plugin_dirs", TEST_BUILD_DIR "/lib/orlop") != ORLOP_OK ||
        orlop_agent_set(agent, "state_dir", rig.folder) != ORLOP_OK ||
        orlop_agent_set(agent, "socket", socket) != ORLOP_OK ||
        orlop_agent_set(agent, "plugins.jobs.enabled", "false") != ORLOP_OK ||
        orlop_agent_start(agent, signal_done, NULL) != ORLOP_OK ||
        !(rig.user = orlop_agent_client(agent, "user")) || orlop_agent_run(agent) != ORLOP_OK)
        ck_abort_msg("%s", orlop_agent_error(agent));
    orlop_agent_free(agent);
    return NULL;
}

static void on_loop(orlop_agent_fn *function)
{
    ck_assert(orlop_agent_post(rig.agent, function, NULL) == ORLOP_OK);
    sem_wait(&rig.done);
}

static void take_reply(void *data UNUSED, const struct orlop_reply *reply)
{
    rig.reply = reply->status == ORLOP_OK ? json_parse(reply->json) : json_string(reply->message);
    sem_post(&rig.done);
}

static void send_request(void *data UNUSED)
{
    ck_assert(rig.real->object_request(rig.user, &rig.request, take_reply, NULL) == ORLOP_OK);
}

static json_t *keep(json_t *value)
{
    ck_assert(json_array_append_new(rig.kept, value) == 0);
    return value;
}

static json_t *request(uint32_t verb, uint32_t flags, const char *kind, const char *name,
                       json_t *body)
{
    AUTO_FREE char *text = json_print(body);
    rig.request = (struct orlop_object_request){sizeof(rig.request), verb, flags, 0, kind,
                                                "default",           name, text};
    on_loop(send_request);
    ck_assert_msg(json_is_object(rig.reply), "%s", json_string_value(rig.reply));
    return keep(rig.reply);
}

static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return keep(json_parse(copy));
}

static void look_for_work(void *data UNUSED)
{
    struct controller *controller = &rig.controller;
    rig.idle = TAILQ_EMPTY(&controller->agenda.soon) && controller->requests == 0 &&
               (!controller->watching || (controller->cronjobs_synced && controller->jobs_synced));
    sem_post(&rig.done);
}

/* The store answers in order, so by a reply the watches have shown all earlier writes. */
static void settle(void)
{
    for (int quiet = 0; quiet < 2; quiet = rig.idle ? quiet + 1 : 0) {
        the_cronjob();
        on_loop(look_for_work);
    }
}

static void give_mandate(void *data UNUSED)
{
    ck_assert(controller_mandate(&rig.controller, rig.mandate) == ORLOP_OK);
    sem_post(&rig.done);
}

static void set_mandate(int64_t until)
{
    rig.mandate = until;
    on_loop(give_mandate);
    settle();
}

void rig_resume(void)
{
    set_mandate(INT64_MAX);
}

void rig_pause(void)
{
    set_mandate(0);
}

static void start_agent(void)
{
    ck_assert(pthread_create(&rig.thread, NULL, run_agent, NULL) == 0);
    sem_wait(&rig.done);
}

static void stop_agent(void)
{
    orlop_agent_stop(rig.agent);
    pthread_join(rig.thread, NULL);
}

void rig_restart(void)
{
    stop_agent();
    start_agent();
}

void rig_begin(const char *spec, const char *time, uint32_t client_flags)
{
    snprintf(rig.folder, sizeof(rig.folder), "%s/orlop.XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    ck_assert(mkdtemp(rig.folder) && sem_init(&rig.done, 0, 0) == 0);
    rig.kept = json_array();
    rig.now = time_at(time);
    rig.client_flags = client_flags;
    faults = (struct faults){0};
    start_agent();
    json_t *cronjob = parse(
        "{'apiVersion':'batch/"
        "v1','kind':'CronJob','metadata':{'name':'c'},'spec':{'timeZone':'UTC',"
        "'jobTemplate':{'metadata':{'labels':{'l':'1'},'annotations':{'a':'2'}},'spec':{'template':"
        "{'spec':{'restartPolicy':'Never','containers':[{'name':'m','image':'host'}]}}}}}}");
    json_object_update(json_at(cronjob, "spec"), parse(spec));
    request(ORLOP_VERB_CREATE, 0, KIND_CRONJOB, "c", cronjob);
    edit_status("{'lastScheduleTime':'2090-01-01T00:00:00Z'}");
    rig_resume();
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

void rig_end(void)
{
    stop_agent();
    nftw(rig.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    buffer_clear(&rig.events);
    json_decref(rig.kept);
}

int64_t time_at(const char *time)
{
    AUTO_FREE char *text = text_format("2090-01-%.2sT%sZ", time, time + 3);
    int64_t parsed = 0;
    ck_assert(timestamp_parse(text, &parsed));
    return parsed;
}

/* As with the kernel's timer, nothing happens before the time that it was set for. */
static void ring_alarm(void *data UNUSED)
{
    if (rig.stepped || rig.now >= rig.controller.agenda.alarm_time)
        agenda_advance(&rig.controller.agenda, rig.stepped);
    sem_post(&rig.done);
}

static void move_clock(const char *time, bool stepped)
{
    rig.now = time_at(time);
    rig.stepped = stepped;
    on_loop(ring_alarm);
    settle();
}

void clock_runs_to(const char *time)
{
    move_clock(time, false);
}

void clock_steps_to(const char *time)
{
    move_clock(time, true);
}

void edit_spec(const char *patch)
{
    request(ORLOP_VERB_PATCH, 0, KIND_CRONJOB, "c", keep(json_pack("{sO}", "spec", parse(patch))));
    settle();
}

void edit_status(const char *patch)
{
    request(ORLOP_VERB_PATCH, ORLOP_OBJECT_STATUS, KIND_CRONJOB, "c",
            keep(json_pack("{sO}", "status", parse(patch))));
    settle();
}

void add_job(const char *name, bool owned)
{
    json_t *job = keep(job_from_cronjob(the_cronjob(), name, "by", "hand"));
    if (!owned)
        json_remove_at(job, "metadata.ownerReferences");
    request(ORLOP_VERB_CREATE, 0, KIND_JOB, name, job);
    settle();
}

void finish_job(size_t index, enum job_outcome outcome)
{
    bool complete = outcome == JOB_COMPLETE;
    json_t *now = keep(json_from_time(rig.now));
    json_t *patch =
        keep(json_pack("{s{sO sO* s[{ss ss sO} {ss ss sO}]}}", "status", "startTime", now,
                       "completionTime", complete ? now : NULL, "conditions", "type",
                       complete ? "SuccessCriteriaMet" : "FailureTarget", "status", "True",
                       "lastTransitionTime", now, "type", complete ? "Complete" : "Failed",
                       "status", "True", "lastTransitionTime", now));
    request(ORLOP_VERB_PATCH, ORLOP_OBJECT_STATUS, KIND_JOB,
            object_name(json_array_get(the_jobs(), index)), patch);
    settle();
}

void delete_job(size_t index)
{
    request(ORLOP_VERB_DELETE, 0, KIND_JOB, object_name(json_array_get(the_jobs(), index)),
            parse("{'propagationPolicy':'Background'}"));
    settle();
}

json_t *the_cronjob(void)
{
    return request(ORLOP_VERB_GET, 0, KIND_CRONJOB, "c", NULL);
}

json_t *the_jobs(void)
{
    return json_at(request(ORLOP_VERB_LIST, 0, KIND_JOB, NULL, NULL), "items");
}

const char *job_slots(void)
{
    AUTO_BUFFER struct buffer slots = {0};
    json_t *jobs = the_jobs();
    size_t i = 0;
    json_t *job = NULL;
    json_array_foreach (jobs, i, job) {
        const char *slot = object_annotation(job, ANNOTATION_SLOT);
        if (slot)
            buffer_printf(&slots, "%s%.2s %.8s", slots.length ? ", " : "", slot + 8, slot + 11);
    }
    return json_string_value(keep(json_string(buffer_text(&slots))));
}

const char *new_events(void)
{
    json_t *events = keep(json_string(buffer_text(&rig.events)));
    buffer_clear(&rig.events);
    return json_string_value(events);
}

struct figures the_figures(void)
{
    return ((const struct entry *)map_first(&rig.controller.entries))->figures;
}

static void find_problem(void *data UNUSED)
{
    struct problem problem;
    bool found = problem_find(map_first(&rig.controller.entries), &problem);
    rig.reply = found ? json_sprintf("%s: %s", problem.reason, problem.message) : json_string("");
    sem_post(&rig.done);
}

const char *the_problem(void)
{
    on_loop(find_problem);
    return json_string_value(keep(rig.reply));
}

size_t remembered_jobs(void)
{
    return map_count(&rig.controller.children);
}

int64_t alarm_time(void)
{
    return rig.controller.agenda.alarm_time;
}
