#include "support/cli/wait.h"
#include "programs/orlop/criterion.h"
#include "programs/orlop/selection.h"
#include "support/time/clock.h"

#include <poll.h>
#include <strings.h>

struct waiting {
    struct invocation *call;
    const struct orlop_kind *kind;
    struct criterion criterion;
    /* For all the objects together; 0 for none. */
    int64_t deadline;
    /* How the object stood at the last look. */
    char standing[512];
};

enum outcome {
    NOT_YET,
    MET,
    /* Said already. */
    FAILED
};

static bool awaits_condition(const struct waiting *waiting, const char *type)
{
    return waiting->criterion.condition && strcasecmp(waiting->criterion.condition, type) == 0;
}

/* Kubernetes gives these no such condition, so it stands for the agent's state of that name. */
static enum outcome judge_readiness(struct waiting *waiting, json_t *object)
{
    json_auto_t *progress = progress_now(&waiting->call->client, object);
    if (!progress)
        return FAILED;
    snprintf(waiting->standing, sizeof(waiting->standing), "%s: %s",
             text_or(json_text_of(progress, "state"), "Unknown"),
             text_or(json_text_of(progress, "message"), ""));
    bool ready = progress_is(progress, "Ready");
    return criterion_is_met(&waiting->criterion, ready ? "True" : "False") ? MET : NOT_YET;
}

static enum outcome judge_state(struct waiting *waiting, json_t *object)
{
    if (awaits_condition(waiting, "Ready") &&
        (object_is(object, KIND_CLAIM) || object_is(object, KIND_VOLUME)))
        return judge_readiness(waiting, object);
    AUTO_FREE char *found = criterion_read(&waiting->criterion, object);
    if (criterion_is_met(&waiting->criterion, found))
        return MET;
    /* Of a Job's two ends, one rules out the other. */
    json_t *end = object_condition(object, awaits_condition(waiting, "Complete") ? "Failed"
                                           : awaits_condition(waiting, "Failed") ? "Complete"
                                                                                 : "");
    if (text_equal(json_text_of(end, "status"), "True")) {
        fail("%s has ended as %s: %s", object_label(object).text, json_text_of(end, "type"),
             text_or(json_text_of(end, "message"), "that is final"));
        return FAILED;
    }
    snprintf(waiting->standing, sizeof(waiting->standing), "it is %s", text_or(found, "not set"));
    return NOT_YET;
}

/* `wanted` has a uid if it existed at the start. */
static enum outcome look(struct waiting *waiting, json_t *wanted)
{
    json_auto_t *object = NULL;
    if (!client_find(&waiting->call->client, waiting->kind->name, object_namespace(wanted),
                     object_name(wanted), &object))
        return FAILED;
    bool same = object && text_equal(object_uid(object), object_uid(wanted));
    snprintf(waiting->standing, sizeof(waiting->standing), "it %s",
             object ? "still exists" : "does not exist");
    if (waiting->criterion.type == CRITERION_CREATE)
        return object ? MET : NOT_YET;
    if (waiting->criterion.type == CRITERION_DELETE)
        return same ? NOT_YET : MET;
    if (object)
        return judge_state(waiting, object);
    fail("%s was deleted meanwhile", object_label(wanted).text);
    return FAILED;
}

/* False once the time is up. */
static bool pause_before_look(const struct waiting *waiting, unsigned looks)
{
    if (waiting->deadline && clock_monotonic() >= waiting->deadline)
        return false;
    poll(NULL, 0, (int)backoff_delay(looks, 10, 250));
    return true;
}

static bool await_object(struct waiting *waiting, json_t *wanted)
{
    enum outcome outcome = NOT_YET;
    for (unsigned looks = 1; (outcome = look(waiting, wanted)) == NOT_YET; looks++) {
        if (!pause_before_look(waiting, looks)) {
            fail("timed out waiting for %s of %s: %s", option_text(waiting->call, "for"),
                 object_label(wanted).text, waiting->standing);
            break;
        }
    }
    if (outcome == MET)
        say("%s condition met", object_label(wanted).text);
    fflush(stdout);
    return outcome == MET;
}

/* A new array of objects that have just a kind and a name. */
static json_t *named_objects(const struct waiting *waiting, const struct selection *selection)
{
    json_t *objects = json_array();
    for (const char *const *name = selection->names; *name; name++)
        json_array_append_new(objects,
                              json_pack("{s:s, s:s, s:{s:o, s:o}}", "apiVersion",
                                        waiting->kind->api_version, "kind", waiting->kind->name,
                                        "metadata", "name", json_from_text(*name), "namespace",
                                        json_from_text(waiting->call->namespace_name)));
    return objects;
}

/* A new array of what to wait for, or NULL having said why. */
static json_t *find_objects(struct waiting *waiting, const struct selection *selection)
{
    enum criterion_type type = waiting->criterion.type;
    if (type == CRITERION_CREATE && selection->names[0])
        return named_objects(waiting, selection);
    if (type == CRITERION_DELETE)
        options_add(waiting->call->options, "ignore-not-found", "");
    for (unsigned looks = 1;; looks++) {
        json_t *objects = selection_fetch(waiting->call, selection);
        if (!objects || json_array_size(objects) > 0 || type == CRITERION_DELETE)
            return objects;
        json_decref(objects);
        if (type != CRITERION_CREATE || !pause_before_look(waiting, looks)) {
            fail("%sno %s match", type == CRITERION_CREATE ? "timed out: " : "",
                 waiting->kind->plural);
            return NULL;
        }
    }
}

static int await_all(struct waiting *waiting, const struct selection *selection)
{
    json_auto_t *objects = find_objects(waiting, selection);
    int status = objects ? EXIT_SUCCESS : EXIT_FAILURE;
    for (size_t i = 0; i < json_array_size(objects) && !waiting->call->client.error; i++) {
        if (!await_object(waiting, json_array_get(objects, i)))
            status = EXIT_FAILURE;
    }
    return status;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const char *text = option_text(call, "for");
    if (!text)
        return usage_error(call, "say what to wait for, such as --for condition=Ready");
    AUTO_CRITERION struct criterion criterion;
    const char *problem = criterion_parse(text, &criterion);
    if (problem)
        return usage_error(call, "--for %s: %s", text, problem);
    struct selection selection;
    if (!selection_from_operands(call, &selection) || !selection_is_explicit(call, &selection))
        return EXIT_USAGE;
    struct waiting waiting = {call, selection.kind, criterion, client_deadline(&call->client)};
    return await_all(&waiting, &selection);
}

const struct orlop_command command_wait = {
    .size = sizeof(command_wait),
    .flags = ORLOP_COMMAND_LISTS,
    .name = "wait",
    .group = GROUP_OBJECTS,
    .usage = "KIND NAME...|-l LABELS|--all --for WHAT [--timeout TIME]",
    .summary = "Wait until objects are ready, exist, are gone, or have a value",
    .example = "orlop wait pvc data --for condition=Ready\n"
               "orlop wait pvc data --for 'jsonpath={.status.capacity.storage}=2Gi'\n"
               "orlop wait pvc -l app=shop --for delete --timeout 30s",
    .options =
        (const struct orlop_option[]){
            {"for", "WHAT", "create, delete, condition=TYPE[=STATUS] or jsonpath={.PATH}[=VALUE]"},
            OPTION_SELECTOR,
            OPTION_ALL,
            {0},
        },
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
};
