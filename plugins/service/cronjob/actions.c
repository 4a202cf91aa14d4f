/* The steps of a plan, as requests to the store. */
#include "controller.h"

#include "support/base/text.h"
#include "support/time/clock.h"

struct action {
    struct entry *entry;
    enum step step;
    /* The Job, and for STEP_CREATE its slot. */
    char *name;
    char *uid;
    int64_t slot;
    /* The CronJob as it was, for a step that writes it. */
    json_t *cronjob;
};

static void action_end(struct action *action, bool succeeded)
{
    if (action->step == STEP_CREATE || !succeeded)
        action->entry->tidy_first = action->step == STEP_CREATE;
    entry_step_ended(action->entry, succeeded);
    json_decref(action->cronjob);
    free(action->name);
    free(action->uid);
    free(action);
}

static void action_fail(struct action *action, orlop_status status, const char *message)
{
    static const struct {
        const char *reason;
        const char *text;
    } failures[] = {[STEP_ANNOTATE] = {"FailedUpdate", "Error annotating the CronJob"},
                    [STEP_LOOK_UP] = {"FailedGet", "Error getting job"},
                    [STEP_CREATE] = {"FailedCreate", "Error creating job"},
                    [STEP_DELETE] = {"FailedDelete", "Error deleting job"},
                    [STEP_WRITE_STATUS] = {"FailedUpdate", "Error writing the status"},
                    [STEP_RELEASE] = {"FailedUpdate", "Error removing a job's finalizer"}};
    bool notable = status != ORLOP_CANCELLED && status != ORLOP_CONFLICT;
    if (notable && action->step == STEP_CREATE)
        text_replace(&action->entry->refusal, message);
    if (notable)
        report_event(action->entry, ORLOP_EVENT_WARNING, failures[action->step].reason, "%s: %s",
                     failures[action->step].text, message);
    action_end(action, false);
}

/* Steals the body, which only a GET lacks. */
static void send_request(struct action *action, uint32_t verb, json_t *body, orlop_done_fn *done)
{
    const struct entry *entry = action->entry;
    const struct orlop_client *client = entry->controller->client;
    AUTO_FREE char *text = json_print(body);
    json_decref(body);
    const struct orlop_object_request request = {
        .size = sizeof(request),
        .verb = verb,
        .flags = action->step == STEP_WRITE_STATUS ? ORLOP_OBJECT_STATUS : 0,
        .kind = action->cronjob ? KIND_CRONJOB : KIND_JOB,
        .namespace_name = entry->namespace_name,
        .name = action->cronjob ? entry->name : action->name,
        .json = text};
    if (!text && verb != ORLOP_VERB_GET) {
        action_fail(action, ORLOP_FINAL, "out of memory");
        return;
    }
    orlop_status status = client->api->object_request(client, &request, done, action);
    if (status != ORLOP_OK)
        action_fail(action, status, client->api->error(client));
}

/* Steals `value`. */
static json_t *patch_of(json_t *object, const char *path, json_t *value)
{
    json_auto_t *content = value;
    json_auto_t *patch = object_guarded_patch(object);
    return patch && json_put_at(patch, path, json_incref(content)) ? TAKE(patch) : NULL;
}

static void report_departures(const struct action *action)
{
    json_t *listed = json_at(action->cronjob, "status.active");
    size_t i = 0;
    json_t *reference = NULL;
    json_array_foreach (listed, i, reference) {
        const struct child *child = entry_find_child(action->entry, json_text_at(reference, "uid"));
        if (child && child->outcome != JOB_UNFINISHED)
            report_event(action->entry,
                         child->outcome == JOB_FAILED ? ORLOP_EVENT_WARNING | ORLOP_EVENT_MINOR : 0,
                         "SawCompletedJob", "Saw completed job: %s, condition: %s", child->name,
                         child->outcome == JOB_COMPLETE ? "Complete" : "Failed");
        else if (child && child->gone && !child->dismissed)
            report_event(action->entry, 0, "MissingJob", "Active job went missing: %s",
                         child->name);
    }
}

static void cronjob_written(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    const char *version = text_or(object_version(action->cronjob), "");
    if (reply->status == ORLOP_OK) {
        json_auto_t *written = json_parse(reply->json);
        if (text_equal(object_version(written), version)) {
            action_fail(action, ORLOP_FINAL, "the store dropped the change");
            return;
        }
        if (action->step == STEP_WRITE_STATUS)
            report_departures(action);
    } else if (reply->status != ORLOP_CONFLICT && reply->status != ORLOP_NOT_FOUND) {
        action_fail(action, reply->status, reply->message);
        return;
    }
    action->entry->stale_version = text_hash(version);
    action_end(action, true);
}

/* The Job in a reply, if it belongs to this entry. */
static struct child *own_child(const struct action *action, const struct orlop_reply *reply)
{
    json_auto_t *job = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    struct child *child = job ? controller_note_job(action->entry->controller, job, false) : NULL;
    return child && child->entry == action->entry ? child : NULL;
}

static void looked_up(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        action_fail(action, reply->status, reply->message);
        return;
    }
    const struct child *found = own_child(action, reply);
    struct child *child = entry_child(action->entry, action->name, action->uid);
    if (child && child != found)
        child->gone = true;
    action_end(action, child);
}

/* After "already exists": the Job is either ours, from an earlier attempt, or another owner's. */
static void namesake_read(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    struct child *child = own_child(action, reply);
    if (child) {
        child->slot = MAX(child->slot, action->slot);
        action_end(action, true);
    } else if (reply->status == ORLOP_OK) {
        AUTO_FREE char *message =
            text_format("the name %s is taken by a Job of another owner", action->name);
        action_fail(action, ORLOP_EXISTS, text_or(message, "its name is taken"));
    } else {
        action_fail(action, reply->status, reply->message);
    }
}

/* Whether the watch has delivered the Job already, which saves parsing the reply. */
static bool watch_has_shown(const struct action *action)
{
    const struct child *child = NULL;
    LIST_FOREACH (child, &action->entry->children, link) {
        if (child->slot == action->slot)
            return true;
    }
    return false;
}

static void created(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    if (reply->status == ORLOP_EXISTS) {
        send_request(action, ORLOP_VERB_GET, NULL, namesake_read);
    } else if (reply->status != ORLOP_OK) {
        action_fail(action, reply->status, reply->message);
    } else {
        report_event(action->entry, 0, "SuccessfulCreate", "Created job %s", action->name);
        action_end(action, watch_has_shown(action) || own_child(action, reply));
    }
}

/* In a cluster the Job gets a finalizer. Others may run and delete it while this agent is away, and
 * if it were gone before its slot was recorded, the slot would run again. */
static json_t *job_for_slot(const struct action *action, const struct situation *situation)
{
    bool zoned = json_text_at(situation->cronjob, "spec.timeZone");
    struct timestamp_text slot =
        timestamp_format_at(action->slot, zoned ? situation->slots->newest_utc_offset : 0);
    json_auto_t *job =
        job_from_cronjob(situation->cronjob, action->name, ANNOTATION_SLOT, slot.text);
    if (job && (action->entry->controller->client->flags & ORLOP_CLIENT_SHARED_STORE) &&
        !json_put_at(job, "metadata.finalizers", json_pack("[s]", FINALIZER_UNRECORDED)))
        return NULL;
    return TAKE(job);
}

static void deleted(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    /* A conflict means that the name is another Job's by now. */
    bool missing = reply->status == ORLOP_NOT_FOUND || reply->status == ORLOP_CONFLICT;
    if (reply->status != ORLOP_OK && !missing) {
        action_fail(action, reply->status, reply->message);
        return;
    }
    if (!missing)
        report_event(action->entry, 0, "SuccessfulDelete", "Deleted job %s", action->name);
    struct child *child = entry_child(action->entry, action->name, action->uid);
    if (child) {
        child->deleting = true;
        child->dismissed = !missing;
    }
    action_end(action, child);
}

static void released(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    if (reply->status != ORLOP_OK && reply->status != ORLOP_NOT_FOUND) {
        action_fail(action, reply->status, reply->message);
        return;
    }
    struct child *child = entry_child(action->entry, action->name, action->uid);
    if (child)
        child->held = false;
    action_end(action, child);
}

static void held_job_read(void *data, const struct orlop_reply *reply)
{
    struct action *action = data;
    json_auto_t *job = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    if (reply->status != ORLOP_OK || (job && (!text_equal(object_uid(job), action->uid) ||
                                              !object_has_finalizer(job, FINALIZER_UNRECORDED)))) {
        released(action, reply);
        return;
    }
    json_t *finalizers = json_at(job, "metadata.finalizers");
    for (size_t i = json_array_size(finalizers); i-- > 0;) {
        if (text_equal(json_string_value(json_array_get(finalizers, i)), FINALIZER_UNRECORDED))
            json_array_remove(finalizers, i);
    }
    send_request(action, ORLOP_VERB_PATCH,
                 patch_of(job, "metadata.finalizers", json_incref(finalizers)), released);
}

static void perform(struct action *action, const struct situation *situation,
                    const struct plan *plan)
{
    switch (plan->step) {
    case STEP_ANNOTATE:
    case STEP_WRITE_STATUS:
        action->cronjob = json_incref(situation->cronjob);
        send_request(action, ORLOP_VERB_PATCH,
                     patch_of(situation->cronjob,
                              plan->step == STEP_ANNOTATE ? "metadata.annotations" : "status",
                              json_incref(plan->content)),
                     cronjob_written);
        break;
    case STEP_LOOK_UP:
        send_request(action, ORLOP_VERB_GET, NULL, looked_up);
        break;
    case STEP_CREATE:
        action->slot = situation->slots->newest;
        send_request(action, ORLOP_VERB_CREATE, job_for_slot(action, situation), created);
        break;
    case STEP_DELETE:
        send_request(action, ORLOP_VERB_DELETE, job_delete_options(action->uid), deleted);
        break;
    case STEP_RELEASE:
        send_request(action, ORLOP_VERB_GET, NULL, held_job_read);
        break;
    case STEP_WAIT:
        action_end(action, true);
        break;
    }
}

void action_start(struct entry *entry, const struct situation *situation, const struct plan *plan)
{
    struct action *action = calloc(1, sizeof(*action));
    if (!action) {
        entry_step_ended(entry, false);
        return;
    }
    *action = (struct action){.entry = entry, .step = plan->step};
    struct job_name new_name = {""};
    if (plan->step == STEP_CREATE)
        new_name = job_name_for(entry->name, situation->slots);
    if (text_replace(&action->name, text_or(plan->name, new_name.text)) &&
        text_replace(&action->uid, plan->uid))
        perform(action, situation, plan);
    else
        action_end(action, false);
}
