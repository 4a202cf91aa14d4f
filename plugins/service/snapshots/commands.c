/* `orlop snapshot`, `orlop revert`, and the options of `create` and `set`. */
#include "retention.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"
#include "view.h"

#include <poll.h>

/* A new copy of the snapshot once it is ready or has failed; or NULL, having said why. */
static json_t *await_snapshot(struct invocation *call, json_t *created)
{
    struct client *client = &call->client;
    AUTO_FREE char *path = object_path(created);
    AUTO_FREE char *line = must(text_format("%s: waiting for its cut", object_name(created)));
    int64_t deadline = client_deadline(client);
    int64_t began = clock_monotonic();
    for (;;) {
        json_auto_t *snapshot = client_call(client, "GET", NULL, "%s", path);
        if (!snapshot || is_ready(snapshot) || error_of(snapshot)) {
            show_progress(NULL);
            return TAKE(snapshot);
        }
        if (deadline && clock_monotonic() > deadline) {
            fail("timed out: %s is not ready yet", object_label(created).text);
            hint("the request stands and orlopd keeps trying; see \"orlop describe %s\"",
                 object_arguments(created).text);
            return NULL;
        }
        show_progress(line);
        int64_t waited = (clock_monotonic() - began) / ORLOP_MILLISECOND;
        poll(NULL, 0, (int)MIN(2 + waited / 16, 200));
    }
}

/* The agent would go on trying, and the snapshot would then be of some later time than its user
 * thinks. */
static int withdraw(struct invocation *call, json_t *snapshot)
{
    fail("no snapshot was cut of %s: %s", json_text_at(snapshot, SOURCE_CLAIM), error_of(snapshot));
    AUTO_FREE char *path = object_path(snapshot);
    json_auto_t *options = json_pack("{s:{s:s}}", "preconditions", "uid", object_uid(snapshot));
    json_auto_t *reply = client_call(&call->client, "DELETE", options, "%s", path);
    /* Waits a little for it to go, so that its name is free for another try. */
    for (int looks = 0; reply && looks < 200; looks++) {
        json_decref(reply);
        poll(NULL, 0, 10);
        reply = client_peek(&call->client, "%s", path);
    }
    return EXIT_FAILURE;
}

static int32_t run_snapshot(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    if (!format_is_among(call, "name or json"))
        return EXIT_USAGE;
    json_auto_t *claim = claim_from_operand(call);
    /* With the service turned off, the snapshot would only wait. */
    json_auto_t *served =
        claim ? client_call(&call->client, "GET", NULL, ROUTE_SNAPSHOTS "?name=") : NULL;
    if (!served)
        return EXIT_FAILURE;
    const struct snapshot_name dated = name_with_time(object_name(claim), clock_wall());
    const char *name =
        call->operands[1] ? name_of_kind(call->operands[1], KIND_SNAPSHOT) : dated.text;
    json_auto_t *wanted =
        must(snapshot_build(call->namespace_name, name, SOURCE_CLAIM, object_name(claim)));
    if (option_given(call, "class"))
        json_put_at(wanted, "spec.volumeSnapshotClassName",
                    json_from_text(option_text(call, "class")));
    AUTO_FREE char *path = path_of(KIND_SNAPSHOT, call->namespace_name, NULL);
    json_auto_t *created = client_call(&call->client, "POST", wanted, "%s", path);
    if (!created)
        return EXIT_FAILURE;
    if (option_given(call, "no-wait")) {
        if (!object_print_as_asked(call, created))
            say("%s: the request is recorded", object_label(created).text);
        return EXIT_SUCCESS;
    }
    json_auto_t *snapshot = await_snapshot(call, created);
    if (!is_ready(snapshot))
        return snapshot ? withdraw(call, snapshot) : EXIT_FAILURE;
    if (object_print_as_asked(call, snapshot))
        return EXIT_SUCCESS;
    json_auto_t *known = details_by_content(&call->client, call->namespace_name, name);
    json_t *details = json_object_get(known, json_text_at(snapshot, BOUND_CONTENT));
    say("%s created%s%s", object_label(snapshot).text, details ? ": " : "",
        details ? consistency_text(details).text : "");
    return EXIT_SUCCESS;
}

static int32_t run_revert(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim = claim_from_operand(call);
    json_auto_t *snapshot = claim ? client_get(&call->client, KIND_SNAPSHOT, call->namespace_name,
                                               name_of_kind(call->operands[1], KIND_SNAPSHOT))
                                  : NULL;
    if (!snapshot)
        return EXIT_FAILURE;
    json_auto_t *request = json_pack("{s:s, s:s, s:s, s:b}", "namespace", call->namespace_name,
                                     "claim", object_name(claim), "snapshot", object_name(snapshot),
                                     "discard", option_given(call, "discard"));
    json_auto_t *reply = client_call(&call->client, "POST", request, ROUTE_REVERT);
    if (!reply && call->client.error)
        hint("it is reverted whole or not at all: the events in \"orlop describe %s\" say which",
             object_arguments(claim).text);
    if (!reply)
        return EXIT_FAILURE;
    if (json_text_of(reply, "kept"))
        say("its state until now is kept as the snapshot %s", json_text_of(reply, "kept"));
    AUTO_FREE char *done = must(text_format("reverted to %s", object_name(snapshot)));
    return claim_settle(call, claim, done);
}

static const struct orlop_command snapshot_command = {
    .size = sizeof(snapshot_command),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "snapshot",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM [NAME] [--class VSCLASS] [-o name|json]",
    .summary = "Keep a volume's content as it is now",
    .example = "orlop snapshot data before-upgrade",
    .options =
        (const struct orlop_option[]){
            {"class", "VSCLASS", "its VolumeSnapshotClass (default: the default one, if any)"},
            OPTION_OUTPUT("name or json"),
            {0},
        },
    .least_operands = 1,
    .most_operands = 2,
    .run = run_snapshot,
    .other_names = "backup checkpoint snap",
};

static const struct orlop_command revert_command = {
    .size = sizeof(revert_command),
    .name = "revert",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM SNAPSHOT [--discard]",
    .summary = "Take a volume back to a snapshot, and keep its present state as another",
    .example = "orlop revert data before-upgrade",
    .options =
        (const struct orlop_option[]){
            {"discard", NULL, "do not keep the present state; this cannot be undone"},
            {0},
        },
    .least_operands = 2,
    .most_operands = 2,
    .run = run_revert,
    .other_names = "restore rollback undo",
};

const struct orlop_command *const snapshot_commands[] = {&snapshot_command, &revert_command, NULL};

/* Steals `source`. The class is left to the default if it no longer exists. */
static const char *spec_of_copy(struct invocation *call, json_t *source, uint64_t bytes,
                                const char *class, bool block)
{
    json_t *spec =
        json_pack("{s:o, s:s}", "dataSource", source, "volumeMode", block ? "Block" : "Filesystem");
    json_put_at(spec, "resources.requests.storage",
                json_string(quantity_format((int64_t)bytes).text));
    AUTO_FREE char *path = text_empty(class) ? NULL : path_of(KIND_CLASS, NULL, class);
    json_auto_t *found = path ? client_peek(&call->client, "%s", path) : NULL;
    if (found)
        json_object_set_new(spec, "storageClassName", json_string(class));
    return invocation_return(call, spec);
}

static const char *from_snapshot(const struct orlop_invocation *given, const char *typed)
{
    struct invocation *call = invocation_enter(given);
    const char *name = name_of_kind(typed, KIND_SNAPSHOT);
    json_auto_t *snapshot = client_get(&call->client, KIND_SNAPSHOT, call->namespace_name, name);
    if (!snapshot)
        return NULL;
    json_auto_t *known = details_by_content(&call->client, call->namespace_name, name);
    json_t *details = json_object_get(known, text_or(json_text_at(snapshot, BOUND_CONTENT), ""));
    const char *problem = text_or(error_of(snapshot), json_text_of(details, "problem"));
    if (!is_ready(snapshot) || object_is_deleting(snapshot) || problem) {
        fail("%s cannot be used: %s", object_label(snapshot).text,
             text_or(problem, is_ready(snapshot) ? "it is being deleted" : "it is not ready yet"));
        return NULL;
    }
    return spec_of_copy(call,
                        json_pack("{s:s, s:s, s:s}", "apiGroup", SNAPSHOT_GROUP, "kind",
                                  KIND_SNAPSHOT, "name", name),
                        object_bytes(snapshot, "status.restoreSize"),
                        json_text_of(details, "class"), json_true_at(details, "block"));
}

static const char *from_claim(const struct orlop_invocation *given, const char *typed)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim =
        client_get(&call->client, KIND_CLAIM, call->namespace_name, claim_name(typed));
    if (!claim)
        return NULL;
    return spec_of_copy(
        call, json_pack("{s:s, s:s}", "kind", KIND_CLAIM, "name", object_name(claim)),
        MAX(object_bytes(claim, CLAIM_REQUEST), object_bytes(claim, CLAIM_CAPACITY)),
        object_class(claim), text_equal(json_text_at(claim, "spec.volumeMode"), "Block"));
}

static void report_schedule(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim = json_parse(json);
    AUTO_FREE char *path =
        text_empty(object_class(claim)) ? NULL : path_of(KIND_CLASS, NULL, object_class(claim));
    json_auto_t *class = path ? client_peek(&call->client, "%s", path) : NULL;
    const char *expression = setting_of(claim, ANNOTATION_SCHEDULE, class, PARAMETER_SCHEDULE);
    if (!expression || text_equal(expression, NO_SCHEDULE))
        say("%s has no snapshot schedule; the snapshots that it has stay",
            object_label(claim).text);
    else
        say("%s gets a snapshot at \"%s\", and keeps %s", object_label(claim).text, expression,
            text_or(setting_of(claim, ANNOTATION_KEEP, class, PARAMETER_KEEP), DEFAULT_KEEP));
}

static void report_keep(const struct orlop_invocation *given, const char *json)
{
    if (!orlop_pair_get(given->options, "snapshots"))
        report_schedule(given, json);
}

/* Empty text would otherwise count as "true". */
static const char *as_typed(UNUSED const struct orlop_invocation *call, const char *typed)
{
    return typed;
}

static const struct orlop_claim_option from_snapshot_option = {
    .size = sizeof(from_snapshot_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "from-snapshot",
    .value = "SNAPSHOT",
    .help = "start with its content, and by default its size and class",
    .example = "orlop create test --from-snapshot before-upgrade --mount /srv/test",
    .source = from_snapshot,
};

static const struct orlop_claim_option from_claim_option = {
    .size = sizeof(from_claim_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "from-claim",
    .value = "CLAIM",
    .help = "start as a copy of that claim as it is now",
    .source = from_claim,
};

static const struct orlop_claim_option schedule_option = {
    .size = sizeof(schedule_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "snapshots",
    .value = "SCHEDULE",
    .help = "cut snapshots on this schedule, such as @hourly; or " NO_SCHEDULE,
    .annotation = ANNOTATION_SCHEDULE,
    .convert = as_typed,
    .report = report_schedule,
};

static const struct orlop_claim_option keep_option = {
    .size = sizeof(keep_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE | ORLOP_CLAIM_OPTION_SET,
    .name = "keep",
    .value = "RULES",
    .help = "which of those to keep, such as hourly=24,daily=7 (default: " DEFAULT_KEEP ")",
    .annotation = ANNOTATION_KEEP,
    .convert = as_typed,
    .report = report_keep,
};

const struct orlop_claim_option *const snapshot_options[] = {
    &from_snapshot_option, &from_claim_option, &schedule_option, &keep_option, NULL};
