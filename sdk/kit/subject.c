#include "subject.h"

#include "config/settings.h"
#include "support/base/file.h"

#include <ctype.h>

/* A shorter one would turn up in innocent text. */
#define SHORTEST_SECRET 6

const struct orlop_pair contract_secrets[] = {{"contract", "hush-7f3a9c51"}, {NULL}};

static ORLOP_PRINTF(2, 3) void breach(struct subject *subject, const char *format, ...)
{
    if (atomic_exchange(&subject->breached, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&subject->breach, format, arguments);
    va_end(arguments);
}

bool subject_reveals(struct subject *subject, const char *text, const char *where)
{
    if (!text || !subject->plugin)
        return false;
    if (strstr(text, contract_secrets->value)) {
        breach(subject, "a secret of the request appears in %s", where);
        return true;
    }
    for (const struct orlop_pair *pair = subject->terms->settings; pair && pair->key; pair++) {
        const struct orlop_setting *setting = setting_find(subject->plugin->settings, pair->key);
        if (setting && (setting->flags & ORLOP_SETTING_SECRET) &&
            strlen(pair->value) >= SHORTEST_SECRET && strstr(text, pair->value)) {
            breach(subject, "the secret setting %s appears in %s", pair->key, where);
            return true;
        }
    }
    return false;
}

void subject_log(void *data, UNUSED int32_t level, const char *source, const char *message)
{
    struct subject *subject = data;
    if (!subject_reveals(subject, message, "the log") && subject->contract->verbose)
        fprintf(stderr, "%s: %s\n", source, message);
}

void subject_stop(struct subject *subject)
{
    if (!subject->instance)
        return;
    trace_activity(subject->contract->trace, 0, "the plugin's stop or destroy");
    instance_free(TAKE(subject->instance));
    trace_activity(subject->contract->trace, 0, NULL);
}

/* Whatever the plugin's status was, this is a failure and not a reason to skip the clause. */
static orlop_status end_step(struct subject *subject, orlop_status status)
{
    trace_activity(subject->contract->trace, 0, NULL);
    return status == ORLOP_OK ? ORLOP_OK : ORLOP_FINAL;
}

orlop_status subject_create(struct subject *subject, struct error *error)
{
    const char *name = subject->plugin->about.name;
    subject->instance = instance_new(&subject->runtime, name);
    if (!subject->instance)
        return fail_memory(error);
    CLEANUP(config_release) struct config config = {0};
    for (const struct orlop_pair *pair = subject->terms->settings; pair && pair->key; pair++) {
        AUTO_FREE char *key = text_format("plugins.%s.%s", name, pair->key);
        STEP(key ? config_set(&config, key, pair->value, error) : fail_memory(error));
    }
    trace_activity(subject->contract->trace, 0, "the plugin's create");
    return end_step(subject, instance_create(subject->instance, subject->plugin, &config, error));
}

orlop_status subject_start(struct subject *subject, struct error *error)
{
    STEP(subject_create(subject, error));
    trace_activity(subject->contract->trace, 0, "the plugin's start");
    return end_step(subject, instance_start(subject->instance, error));
}

/* Loads a copy of the file, to get fresh static variables as a new process would. The copy stays
 * mapped, so it must not lie on the scratch filesystem. If TMPDIR is noexec, nothing changes. */
static void load_afresh(struct subject *subject)
{
    AUTO_FREE char *folder = text_format("%s/orlop-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    if (!folder || !mkdtemp(folder))
        return;
    size_t length = 0;
    AUTO_FREE char *code = file_read(AT_FDCWD, subject->terms->file, 512 * MIB, &length);
    AUTO_FREE char *path = text_format("%s/restarted.so", folder);
    AUTO_CLOSE int fd = code && path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    struct plugin *copy = NULL;
    struct error ignored;
    if (fd >= 0 && file_write_all(fd, code, length) &&
        plugin_load(path, &copy, &ignored) == ORLOP_OK) {
        text_replace(&copy->file, subject->terms->file);
        plugin_free(subject->plugin);
        subject->plugin = copy;
    }
    if (fd >= 0)
        unlink(path);
    rmdir(folder);
}

static orlop_status subject_load(struct subject *subject, const struct contract_terms *contract,
                                 const struct contract_plugin *terms, struct error *error)
{
    subject->contract = contract;
    subject->terms = terms;
    subject->runtime = (struct runtime){
        .state_dir = contract->scratch,
        .node_name = "contract",
        .driver_name = "csi.orlop.io",
        .call_timeout = contract->call_timeout ? contract->call_timeout : CONTRACT_CALL_TIMEOUT};
    log_init(&subject->runtime.log, subject_log, subject);
    subject->runtime.log.level = ORLOP_LOG_DEBUG;
    return plugin_load(terms->file, &subject->plugin, error);
}

static orlop_status make_spec(struct subject *subject, struct error *error)
{
    const struct orlop_setting *declared = subject->plugin->parameters;
    for (const struct orlop_pair *pair = subject->terms->parameters; pair && pair->key; pair++) {
        const struct orlop_setting *parameter = setting_find(declared, pair->key);
        int64_t number = 0;
        STEP(parameter ? setting_parse(parameter, pair->value, &number, error)
                       : setting_unknown("parameter", pair->key, declared, NULL, error));
    }
    subject->parameters = json_from_pairs(subject->terms->parameters);
    STEP(settings_complete(declared, subject->parameters, "", error));
    subject->pairs = json_to_pairs(subject->parameters);
    const char *type = subject->contract->filesystem.file ? NULL : subject->contract->type;
    subject->spec = (struct orlop_volume_spec){.size = sizeof(subject->spec),
                                               .flags = subject->terms->spec_flags,
                                               .type = text_or(type, subject->plugin->about.name),
                                               .parameters = subject->pairs};
    return subject->pairs ? ORLOP_OK : fail_memory(error);
}

orlop_status trial_restart(struct trial *trial)
{
    struct subject *subjects[] = {trial->volume, trial->filesystem, trial->tested};
    for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
        if (!subjects[i])
            continue;
        if (subjects[i]->instance) {
            subject_stop(subjects[i]);
            load_afresh(subjects[i]);
        }
        STEP(subject_start(subjects[i], &trial->error));
    }
    return ORLOP_OK;
}

struct orlop_call *trial_enter(struct trial *trial, struct subject *subject, const char *slot)
{
    struct orlop_call *call = instance_enter(subject->instance, &trial->call);
    trace_activity(trial->terms->trace, trial->number, slot);
    return call;
}

orlop_status trial_leave(struct trial *trial, struct subject *subject, const char *slot,
                         orlop_status status)
{
    trace_activity(trial->terms->trace, trial->number, NULL);
    if (status != status_known(status))
        breach(subject, "%s gave %d, which is no status: return an ORLOP_ constant", slot, status);
    else if (status != ORLOP_OK && !*trial->call.error.text)
        breach(subject, "%s gave %s and no cause: return it through orlop_fail()", slot,
               status_constant(status).text);
    subject_reveals(subject, trial->call.error.text, "an error message");
    return instance_leave(subject->instance, &trial->call, status);
}

orlop_status trial_check_findings(struct trial *trial, json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        REQUIRE(trial, !text_empty(json_text_of(finding, "what")), "a finding has no text");
        subject_reveals(trial->tested, json_text_of(finding, "what"), "a finding");
        subject_reveals(trial->tested, json_text_of(finding, "advice"), "a finding");
    }
    return ORLOP_OK;
}

const char *usage_fault(const struct orlop_usage *usage)
{
    if (!ORLOP_HAS(usage, inodes_free))
        return "a usage's size is not set";
    if ((usage->known & ORLOP_USAGE_BYTES) && usage->available_bytes > usage->capacity_bytes)
        return "a volume has more bytes available than it has in all";
    if ((usage->known & ORLOP_USAGE_INODES) && usage->inodes_free > usage->inodes)
        return "a volume has more free inodes than inodes";
    return NULL;
}

struct status_constant status_constant(orlop_status status)
{
    struct status_constant constant;
    snprintf(constant.text, sizeof(constant.text), "ORLOP_%s", status_name(status));
    for (char *at = constant.text; *at; at++)
        *at = (char)toupper(*at);
    return constant;
}

orlop_status trial_expect(struct trial *trial, orlop_status wanted, const char *what,
                          orlop_status status)
{
    if (status == wanted)
        return ORLOP_OK;
    const char *cause = trial->call.error.text;
    return fail(&trial->error, ORLOP_FINAL, "%s gave %s instead of %s%s%s", what,
                status_constant(status).text, status_constant(wanted).text, *cause ? ": " : "",
                cause);
}

static void begin_calls(struct trial *trial)
{
    call_init(&trial->call, &(trial->tested ? trial->tested : trial->volume)->runtime);
}

void team_init(struct team *team, struct trial *leader)
{
    team->leader = leader;
    for (unsigned i = 0; i < TRIAL_THREADS; i++) {
        team->members[i] = *leader;
        team->members[i].number = i + 1;
        begin_calls(&team->members[i]);
    }
}

void team_clear(struct team *team)
{
    for (unsigned i = 0; i < TRIAL_THREADS; i++)
        call_clear(&team->members[i].call);
}

struct runner {
    struct trial *trial;
    orlop_status (*check)(struct trial *trial);
    orlop_status status;
    pthread_t thread;
};

static void *run(void *argument)
{
    struct runner *runner = argument;
    runner->status = runner->check(runner->trial);
    return NULL;
}

orlop_status team_run(struct team *team, orlop_status (*check)(struct trial *trial))
{
    struct runner runners[TRIAL_THREADS];
    orlop_status status = ORLOP_OK;
    unsigned started = 0;
    for (; started < TRIAL_THREADS; started++) {
        runners[started] = (struct runner){&team->members[started], check};
        if (pthread_create(&runners[started].thread, NULL, run, &runners[started]) != 0) {
            status = fail(&team->leader->error, ORLOP_FINAL, "cannot start a thread");
            break;
        }
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(runners[i].thread, NULL);
        if (runners[i].status != ORLOP_OK)
            status =
                fail(&team->leader->error, runners[i].status, "%s", runners[i].trial->error.text);
    }
    return status;
}

orlop_status trial_in_parallel(struct trial *trial, orlop_status (*check)(struct trial *trial))
{
    CLEANUP(team_clear) struct team team;
    team_init(&team, trial);
    return team_run(&team, check);
}

static orlop_status prepare(struct trial *trial, struct subject *first, struct subject *second)
{
    const struct contract_terms *terms = trial->terms;
    struct error *error = &trial->error;
    if (terms->plugin.file) {
        trial->tested = first;
        return subject_load(first, terms, &terms->plugin, error);
    }
    trial->volume = first;
    STEP(subject_load(trial->volume, terms, &terms->volume, error));
    REQUIRE(trial, trial->volume->plugin->about.volume, "%s is no volume plugin",
            terms->volume.file);
    STEP(make_spec(trial->volume, error));
    if (terms->filesystem.file) {
        trial->filesystem = second;
        STEP(subject_load(trial->filesystem, terms, &terms->filesystem, error));
        REQUIRE(trial, trial->filesystem->plugin->about.filesystem, "%s is no filesystem plugin",
                terms->filesystem.file);
    }
    return trial_restart(trial);
}

static orlop_status conclude(struct subject *subject, orlop_status status, struct error *error)
{
    subject_stop(subject);
    subject_reveals(subject, error->text, "an error message");
    if (subject->breached)
        status = fail(error, ORLOP_FINAL, "%s", subject->breach.text);
    plugin_free(subject->plugin);
    free(subject->pairs);
    json_decref(subject->parameters);
    return status;
}

orlop_status peer_open(struct peer *peer, struct trial *first)
{
    *peer = (struct peer){.first = first, .terms = *first->terms};
    peer->terms.scratch = call_keep(&first->call, text_format("%s/peer", first->terms->scratch));
    REQUIRE(first, peer->terms.scratch && folder_make(peer->terms.scratch, 0700),
            "cannot make the second node's folder: %m");
    peer->trial =
        (struct trial){.terms = &peer->terms, .volume = &peer->subject, .number = first->number};
    STEP(subject_load(&peer->subject, &peer->terms, &peer->terms.volume, &first->error));
    begin_calls(&peer->trial);
    peer->subject.runtime.node_name = "contract-peer";
    load_afresh(&peer->subject);
    STEP(make_spec(&peer->subject, &first->error));
    return subject_start(&peer->subject, &first->error);
}

void peer_close(struct peer *peer)
{
    if (!peer->subject.plugin)
        return;
    call_clear(&peer->trial.call);
    if (conclude(&peer->subject, ORLOP_OK, &peer->trial.error) != ORLOP_OK)
        breach(peer->first->volume, "%s", peer->trial.error.text);
}

orlop_status peer_step(struct peer *peer, orlop_status status)
{
    return status == ORLOP_OK
               ? ORLOP_OK
               : fail(&peer->first->error, status, "on a second node: %s", peer->trial.error.text);
}

struct orlop_reach trial_reach(struct trial *trial)
{
    struct orlop_reach reach = {.size = sizeof(reach)};
    trace_activity(trial->terms->trace, trial->number, "volume.reach");
    if (HAS_SLOT(trial, volume, reach))
        trial->volume->plugin->volume.reach(trial->volume->instance->data, &reach);
    trace_activity(trial->terms->trace, trial->number, NULL);
    return reach;
}

orlop_status clause_check(const struct clause *clause, const struct contract_terms *terms,
                          struct error *error)
{
    struct subject first = {0};
    struct subject second = {0};
    struct trial trial = {.terms = terms};
    orlop_status status = prepare(&trial, &first, &second);
    if (status == ORLOP_OK) {
        begin_calls(&trial);
        status = clause->check(&trial);
        call_clear(&trial.call);
    }
    *error = trial.error;
    return conclude(&first, conclude(&second, status, error), error);
}
