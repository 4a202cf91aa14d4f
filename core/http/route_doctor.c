/* Gathering the findings of `orlop doctor`. */
#include "client/client.h"
#include "http/gather.h"
#include "http/routes.h"
#include "support/kube/quantity.h"

#include <linux/capability.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define PATIENCE (10 * ORLOP_SECOND)
#define LOW_STATE_SPACE (64 * MIB)

struct examination {
    struct gathering gathering;
    json_t *findings;
    /* As keys, those who have yet to report. */
    json_t *awaited;
};

/* One plugin's part, or with no instance the host's. */
struct consultation {
    struct work work;
    struct examination *examination;
    struct instance *instance;
    struct call call;
};

static ORLOP_PRINTF(5, 6) void note(json_t *findings, const char *source, int32_t severity,
                                    const char *advice, const char *format, ...)
{
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&what, format, arguments);
    va_end(arguments);
    finding_add(findings, source, severity, what.text,
                severity == ORLOP_FINDING_OK ? NULL : advice);
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {0};
    return syscall(SYS_capget, &header, data) == 0 &&
           (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static void examine_host(const struct runtime *runtime, json_t *findings)
{
    bool mounts = has_capability(CAP_SYS_ADMIN);
    note(findings, "host", mounts ? ORLOP_FINDING_OK : ORLOP_FINDING_ERROR,
         "run orlopd as root, or in a privileged container", "the agent %s CAP_SYS_ADMIN, to mount",
         mounts ? "has" : "lacks");
    if (!has_capability(CAP_LINUX_IMMUTABLE))
        note(findings, "host", ORLOP_FINDING_WARNING, "give orlopd that capability",
             "without CAP_LINUX_IMMUTABLE, a mount point takes writes while it is unmounted");

    struct utsname system = {0};
    uname(&system);
    bool recent = strverscmp(system.release, "5.8") >= 0;
    note(findings, "host", recent ? ORLOP_FINDING_OK : ORLOP_FINDING_ERROR,
         "run Linux 5.8 or later", "the kernel is Linux %s", system.release);

    struct statvfs disk;
    if (statvfs(runtime->state_dir, &disk) < 0) {
        note(findings, "host", ORLOP_FINDING_ERROR, "restore the folder, and restart orlopd",
             "cannot reach the state folder %s: %m", runtime->state_dir);
        return;
    }
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    bool writable = !(disk.f_flag & ST_RDONLY) && available > 0;
    note(findings, "host",
         !writable                     ? ORLOP_FINDING_ERROR
         : available < LOW_STATE_SPACE ? ORLOP_FINDING_WARNING
                                       : ORLOP_FINDING_OK,
         "make room there: nothing can be created, grown or deleted while it cannot be written",
         "the state folder %s has %s free%s", runtime->state_dir,
         quantity_approximate(available).text, disk.f_flag & ST_RDONLY ? ", and is read-only" : "");
}

static void answer(void *data, const struct orlop_http_request *request)
{
    struct examination *examination = data;
    const char *name = NULL;
    json_t *present = NULL;
    json_object_foreach (examination->awaited, name, present)
        note(examination->findings, name, ORLOP_FINDING_ERROR,
             "a disk or a backend may hang: see the kernel's log (dmesg)", "its check did not end");
    http_respond_json(request, 200, json_pack("{s:O}", "items", examination->findings));
}

static void examination_clear(void *data)
{
    struct examination *examination = data;
    json_decref(examination->findings);
    json_decref(examination->awaited);
}

static void expect(struct examination *examination, const char *name)
{
    json_object_set_new(examination->awaited, name, json_true());
    gathering_expect(&examination->gathering);
}

static void reported(struct examination *examination, const char *name)
{
    json_object_del(examination->awaited, name);
    gathering_done(&examination->gathering);
}

static void consult(struct work *work)
{
    struct consultation *consultation = CONTAINER_OF(work, struct consultation, work);
    struct instance *instance = consultation->instance;
    if (!instance) {
        examine_host(consultation->call.runtime, consultation->call.findings);
        return;
    }
    instance->plugin->about.doctor(instance->data, instance_enter(instance, &consultation->call));
    instance_leave(instance, &consultation->call, ORLOP_OK);
}

static const char *consultant(const struct instance *instance)
{
    return instance ? instance->context.name : "host";
}

static void on_consulted(struct work *work)
{
    AUTO_FREE struct consultation *consultation = CONTAINER_OF(work, struct consultation, work);
    json_array_extend(consultation->examination->findings, consultation->call.findings);
    json_decref(consultation->call.findings);
    call_clear(&consultation->call);
    reported(consultation->examination, consultant(consultation->instance));
}

static void start_consultation(struct examination *examination, struct instance *instance)
{
    struct runtime *runtime = &examination->gathering.agent->runtime;
    struct consultation *consultation = malloc(sizeof(*consultation));
    if (!consultation) {
        note(examination->findings, consultant(instance), ORLOP_FINDING_ERROR, NULL,
             "out of memory");
        return;
    }
    *consultation = (struct consultation){.work = {.run = consult, .done = on_consulted},
                                          .examination = examination,
                                          .instance = instance};
    call_init(&consultation->call, runtime);
    consultation->call.findings = json_array();
    expect(examination, consultant(instance));
    workers_submit(runtime->workers, &consultation->work);
}

static void on_orphans(void *data, const struct findings *found)
{
    struct examination *examination = data;
    json_t *orphans = found->orphans;
    json_t *failures = found->failures;
    for (size_t i = 0; i < json_array_size(found->moved); i++) {
        json_t *moved = json_array_get(found->moved, i);
        note(examination->findings, "orphans", ORLOP_FINDING_WARNING,
             "orlop recover has its claim follow it", "%s has moved to the pool %s",
             json_text_of(moved, "handle"), json_text_of(moved, "pool"));
    }
    for (size_t i = 0; i < json_array_size(orphans); i++) {
        json_t *orphan = json_array_get(orphans, i);
        const char *claim = json_text_at(orphan, "label.claim");
        note(
            examination->findings, "orphans", ORLOP_FINDING_WARNING,
            "orlop recover makes a claim for it; to free its space then, orlop set CLAIM --reclaim "
            "delete and delete the claim",
            "%s (%s in the pool %s%s%s) is an orphan: no object explains it",
            json_text_of(orphan, "handle"),
            quantity_approximate((uint64_t)json_integer_at(orphan, "bytes", 0)).text,
            json_text_of(orphan, "pool"), claim ? ", made for the claim " : "", text_or(claim, ""));
    }
    const char *pool = NULL;
    json_t *cause = NULL;
    json_object_foreach (failures, pool, cause)
        note(examination->findings, "orphans", ORLOP_FINDING_WARNING,
             "mend the pool, and ask again", "the pool %s cannot be searched: %s", pool,
             json_string_value(cause));
    if (json_array_size(orphans) == 0 && json_object_size(failures) == 0)
        note(examination->findings, "orphans", ORLOP_FINDING_OK, NULL,
             "there is no orphaned storage");
    reported(examination, "orphans");
}

static void examine_node(const struct node *node, json_t *findings)
{
    for (size_t i = 0; i < json_array_size(node->damaged); i++)
        note(findings, "node", ORLOP_FINDING_WARNING,
             "its data is kept: the record is rebuilt from the PersistentVolume, or by orlop "
             "recover",
             "%s", json_string_value(json_array_get(node->damaged, i)));
    const char *folder = NULL;
    json_t *entry = NULL;
    json_object_foreach (node->withheld, folder, entry)
        note(findings, "node", ORLOP_FINDING_ERROR, "its data and its record are left as they are",
             "%s", json_text_of(entry, "message"));
    const struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        const struct record *record = &volume->record;
        struct object_key claim = object_key(record->claim_namespace, record->claim_name);
        const char *title = record->claim_name ? "the claim" : "the volume";
        const char *name = record->claim_name ? claim.text : record->id;
        if (volume->health.reason)
            note(findings, "health", ORLOP_FINDING_ERROR, NULL, "%s %s: %s: %s", title, name,
                 volume->health.reason, volume->health.message);
        else if (volume->labeling.message)
            note(findings, "node", ORLOP_FINDING_WARNING,
                 "until it has, orlop recover would bring back an earlier state",
                 "%s %s: its pool has not recorded its last change: %s", title, name,
                 volume->labeling.message);
        /* The problem of a volume that has a claim is reported with that claim instead. */
        if (volume_problem(volume) && !volume->record.claim_name)
            note(findings, "node", ORLOP_FINDING_ERROR, "the agent keeps trying",
                 "the volume %s: %s", volume->record.id, volume_problem(volume));
    }
}

static void ask_clients(struct orlop_agent *agent, json_t *findings)
{
    const struct client *client = NULL;
    map_foreach (&agent->clients, client) {
        const struct hook *hook = NULL;
        TAILQ_FOREACH (hook, &client->hooks, link) {
            AUTO_CALL struct call call;
            call_init(&call, &agent->runtime);
            call.findings = findings;
            if (hook->type == HOOK_DOCTOR && hook->examine)
                hook->examine(hook->data, call_enter(&call, client->context));
        }
    }
}

void route_doctor(void *data, const struct orlop_http_request *request)
{
    struct orlop_agent *agent = data;
    static const struct gathering_type type = {sizeof(struct examination), PATIENCE, answer,
                                               examination_clear};
    struct examination *examination =
        http_expect(request, "GET") ? gathering_new(&type, agent, request) : NULL;
    if (!examination)
        return;
    json_t *findings = examination->findings = json_array();
    examination->awaited = json_object();

    start_consultation(examination, NULL);
    struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance) {
        if (instance->state == INSTANCE_FAILED)
            note(findings, instance->context.name, ORLOP_FINDING_ERROR,
                 "mend that and restart orlopd, or turn the plugin off", "%s",
                 text_or(instance->message, "it failed"));
        else if (instance->state == INSTANCE_RUNNING && instance->plugin->about.doctor)
            start_consultation(examination, instance);
    }
    examine_node(agent->node, findings);
    objects_doctor(agent->objects, findings);
    ask_clients(agent, findings);
    struct error error;
    if (claims_find_orphans(agent->claims, on_orphans, examination, &error) == ORLOP_OK) {
        expect(examination, "orphans");
        claims_doctor(agent->claims, findings);
    } else {
        note(findings, "claims", ORLOP_FINDING_ERROR, "see the agent's log", "%s", error.text);
    }
    gathering_done(&examination->gathering);
}
