/* The conformance kit. This process never loads the plugin: each clause has a child of its own. */
#include "child.h"
#include "plugin/folders.h"
#include "plugin/loader.h"
#include "scratch.h"
#include "vendor.h"

enum kind {
    KIND_ANY,
    KIND_VOLUME,
    KIND_SNAPSHOT,
    KIND_FILESYSTEM,
    KIND_STATS,
    KIND_SCHEDULE,
    KIND_SERVICE,
    KIND_COUNT
};

static const struct {
    const char *name;
    const struct clause *clauses;
} contracts[KIND_COUNT] = {
    [KIND_ANY] = {"plugin", lifecycle_contract},
    [KIND_VOLUME] = {"volume", volume_contract},
    [KIND_SNAPSHOT] = {"snapshot", snapshot_contract},
    [KIND_FILESYSTEM] = {"filesystem", filesystem_contract},
    [KIND_STATS] = {"stats", stats_contract},
    [KIND_SCHEDULE] = {"schedule", schedule_contract},
    [KIND_SERVICE] = {"service", service_contract},
};

struct session {
    const struct check_options *options;
    const char *shipped_dir;
    /* The plugin that gives the filesystem contract its devices. */
    const char *loop_file;
    bool isolated;
    unsigned passed;
    unsigned failed;
    unsigned skipped;
    /* Why the rest is not tried, or NULL. */
    const char *ended;
    /* An array of the results for -o json; NULL if each is printed as it comes. */
    json_t *results;
};

struct attempt {
    const struct clause *clause;
    struct contract_terms terms;
};

static orlop_status find_kinds(const void *file, struct outcome *outcome)
{
    struct plugin *plugin = NULL;
    orlop_status status = plugin_load(file, &plugin, &outcome->error);
    if (status != ORLOP_OK)
        return status;
    const struct orlop_plugin *about = &plugin->about;
    const void *snapshots = plugin->volume.snapshot_cut ? about->volume : NULL;
    const void *tables[KIND_COUNT] = {
        about,        about->volume,   snapshots,     about->filesystem,
        about->stats, about->schedule, about->service};
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        outcome->answer |= tables[kind] ? 1U << kind : 0;
    if (about->store)
        status =
            fail(&outcome->error, ORLOP_UNSUPPORTED, "it is a store, which the SDK leaves out");
    plugin_free(plugin);
    return status;
}

static orlop_status make_attempt(const void *data, struct outcome *outcome)
{
    const struct attempt *attempt = data;
    return clause_check(attempt->clause, &attempt->terms, &outcome->error);
}

static struct contract_terms terms_for(const struct session *session, enum kind kind)
{
    static const struct orlop_pair thin[] = {{"thin", "true"}, {NULL}};
    struct contract_terms terms = session->options->terms;
    terms.shipped_dir = session->shipped_dir;
    if (kind == KIND_VOLUME || kind == KIND_SNAPSHOT) {
        terms.volume = session->options->plugin;
    } else if (kind == KIND_FILESYSTEM) {
        terms.volume = (struct contract_plugin){.file = session->loop_file, .parameters = thin};
        terms.filesystem = session->options->plugin;
    } else {
        terms.plugin = session->options->plugin;
    }
    return terms;
}

/* Has a new process destroy the volumes that are left, and names those that it could not. */
static orlop_status sweep(struct attempt attempt, struct outcome *outcome, struct buffer *left)
{
    attempt.clause = &sweep_clause;
    orlop_status status = ORLOP_OK;
    if (trace_next_volume(&outcome->trace, NULL))
        status = child_run(make_attempt, &attempt, attempt.terms.call_timeout, outcome);
    for (struct traced_volume *volume = NULL;
         (volume = trace_next_volume(&outcome->trace, volume));) {
        buffer_join(left, ", ", text_or(volume->handle, volume->name));
        if (volume->is_snapshot)
            buffer_printf(left, " (a snapshot)");
    }
    return status;
}

static orlop_status try_clause(const struct session *session, enum kind kind,
                               const struct clause *clause, struct error *error,
                               struct buffer *left)
{
    CLEANUP(outcome_free) struct outcome *outcome = outcome_new();
    struct scratch scratch;
    if (!outcome)
        return fail_memory(error);
    if (scratch_open(&scratch, session->isolated, error) != ORLOP_OK)
        return ORLOP_FINAL;
    struct attempt attempt = {clause, terms_for(session, kind)};
    attempt.terms.scratch = scratch.path;
    attempt.terms.trace = &outcome->trace;
    orlop_status status = child_run(make_attempt, &attempt, attempt.terms.call_timeout, outcome);
    *error = outcome->error;
    if (sweep(attempt, outcome, left) == ORLOP_CANCELLED)
        status = fail(error, ORLOP_CANCELLED, "interrupted");
    if (status == ORLOP_OK && left->length)
        status = fail(error, ORLOP_FINAL, "what it made could not be detached and destroyed");
    struct error untidy;
    if (scratch_close(&scratch, &untidy) != ORLOP_OK)
        complain(EXIT_FAILURE, "%s", untidy.text);
    return status;
}

/* `left` names volumes that may remain, or is NULL. */
static void print_result(const struct session *session, enum kind kind, const struct clause *clause,
                         orlop_status status, const char *message, const char *left)
{
    const char *contract = contracts[kind].name;
    if (session->results) {
        const char *failure = status == ORLOP_UNSUPPORTED ? "skipped" : "failed";
        json_array_append_new(session->results,
                              json_pack("{s:s, s:s, s:s, s:o, s:o}", "contract", contract, "name",
                                        clause->name, "result",
                                        status == ORLOP_OK ? "passed" : failure, "message",
                                        json_from_text(status == ORLOP_OK ? NULL : message), "left",
                                        json_from_text(left)));
        return;
    }
    if (status == ORLOP_OK)
        printf("ok    %s: %s\n", contract, clause->name);
    else if (status == ORLOP_UNSUPPORTED)
        printf("skip  %s: %s (%s)\n", contract, clause->name, message);
    else
        printf("FAIL  %s: %s\n      %s\n", contract, clause->name, message);
    if (left)
        printf("      these volumes may be left in its pool: %s\n", left);
}

static void run_clause(struct session *session, enum kind kind, const struct clause *clause)
{
    struct error error = {""};
    AUTO_BUFFER struct buffer left = {0};
    orlop_status status = try_clause(session, kind, clause, &error, &left);
    print_result(session, kind, clause, status, error.text, left.text);
    if (status == ORLOP_OK) {
        session->passed++;
    } else if (status == ORLOP_UNSUPPORTED) {
        session->skipped++;
    } else {
        session->failed++;
        if (status == ORLOP_UNCERTAIN)
            session->ended = "a hang";
        else if (status == ORLOP_CANCELLED)
            session->ended = "an interrupt";
        else if (clause == lifecycle_contract)
            session->ended = "a failure to start; --set KEY=VALUE gives it a setting";
    }
}

static void run_contract(struct session *session, enum kind kind)
{
    const char *only = session->options->only;
    for (const struct clause *clause = contracts[kind].clauses; clause->name; clause++) {
        AUTO_FREE char *title = text_format("%s: %s", contracts[kind].name, clause->name);
        if (!session->ended && (!only || !title || strstr(title, only)))
            run_clause(session, kind, clause);
    }
}

static int report(const struct session *session)
{
    if (session->passed + session->failed + session->skipped == 0)
        return complain(EXIT_USAGE, "none of its checks has \"%s\" in its name",
                        session->options->only);
    if (session->results) {
        json_auto_t *all = json_pack("{s:O, s:i, s:i, s:i, s:s?}", "items", session->results,
                                     "passed", session->passed, "failed", session->failed,
                                     "skipped", session->skipped, "endedAfter", session->ended);
        vendor_print_json(all);
    } else {
        printf("%u passed, %u failed, %u skipped\n", session->passed, session->failed,
               session->skipped);
        if (session->ended)
            printf("The rest was not tried, after %s.\n", session->ended);
    }
    return session->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int vendor_check(const struct check_options *options)
{
    CLEANUP(outcome_free) struct outcome *loaded = outcome_new();
    AUTO_FREE char *shipped_dir = plugin_folder_default();
    AUTO_FREE char *loop_file = shipped_dir ? text_format("%s/loop.so", shipped_dir) : NULL;
    if (!loaded || !loop_file)
        return complain(EXIT_FAILURE, "cannot prepare the checks: %m");
    if (child_run(find_kinds, options->plugin.file, options->terms.call_timeout, loaded) !=
        ORLOP_OK)
        return complain(EXIT_FAILURE, "%s", loaded->error.text);

    json_auto_t *results = options->as_json ? json_array() : NULL;
    struct session session = {options, shipped_dir, loop_file, scratch_isolate(),
                              .results = results};
    if ((loaded->answer & 1U << KIND_FILESYSTEM) && !session.isolated)
        return complain(EXIT_FAILURE, "checking a filesystem plugin takes mounts: run it as root");
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        if (loaded->answer & 1U << kind)
            run_contract(&session, kind);
    }
    return report(&session);
}
