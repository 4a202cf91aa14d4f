#include "census.h"

static orlop_status starts(struct trial *trial)
{
    const struct plugin *plugin = trial->tested->plugin;
    AUTO_FREE char *wanted = text_format("%s.so", plugin->about.name);
    const char *slash = strrchr(plugin->file, '/');
    REQUIRE(trial, text_equal(slash ? slash + 1 : plugin->file, wanted),
            "the plugin's name is \"%s\", so orlopd loads it only from a file named %s.so",
            plugin->about.name, plugin->about.name);
    return trial_restart(trial);
}

static orlop_status create_is_harmless(struct trial *trial)
{
    struct census before = census_take();
    STEP(subject_create(trial->tested, &trial->error));
    STEP(census_check_threads(trial, before, "create: start it in the plugin's start"));
    REQUIRE(trial, access(trial->tested->instance->context.state_dir, F_OK) < 0,
            "create made the state folder, but it also runs for --check-config: leave that to the "
            "plugin's start");
    return ORLOP_OK;
}

static orlop_status leaves_nothing(struct trial *trial)
{
    /* Warm up first: a library may keep threads or descriptors from its first use. */
    STEP(subject_start(trial->tested, &trial->error));
    subject_stop(trial->tested);
    struct census before = census_take();
    STEP(subject_start(trial->tested, &trial->error));
    subject_stop(trial->tested);
    STEP(census_check_threads(trial, before, "stop: join it there"));
    return census_check_descriptors(trial, before, "destroy");
}

static orlop_status doctor_reports(struct trial *trial)
{
    struct subject *subject = trial->tested;
    ONLY_IF(trial, subject->plugin->about.doctor, "it has no doctor");
    ONLY_IF(trial, !subject->plugin->about.service && !subject->plugin->about.store,
            "its doctor needs a whole agent, and is among the checks of a service");
    STEP(trial_restart(trial));
    json_auto_t *findings = json_array();
    trial->call.findings = findings;
    subject->plugin->about.doctor(subject->instance->data, trial_enter(trial, subject, "doctor"));
    trial_leave(trial, subject, "doctor", ORLOP_OK);
    trial->call.findings = NULL;
    return trial_check_findings(trial, findings);
}

const struct clause lifecycle_contract[] = {
    {"it starts with these settings", starts},
    {"create changes nothing and starts no thread", create_is_harmless},
    {"stop and destroy leave no thread or descriptor", leaves_nothing},
    {"doctor returns, and its findings have text", doctor_reports},
    {NULL},
};
