/* What the controller relies on, of every schedule plugin that was built. A new plugin adds its
 * expressions to `samples`. */
#include "kit/contract.h"
#include "unit/schedule/asking.h"

#include <orlop/schedule.h>

/* 2027-03-20 */
#define SPRING (1805500800 * ORLOP_SECOND)

static const struct sample {
    const char *plugin;
    const char *expression;
    orlop_status status;
} samples[] = {
    {"cron", "30 2 * * *"},
    {"cron", "15 */3 * * sun"},
    {"cron", "@every 7h"},
    {"cron", "0 0 31 4 *", ORLOP_NOT_FOUND},
    {"cron", "0 0 * * 8", ORLOP_INVALID},
    {"calendar", "02:30"},
    {"calendar", "Sun *:15"},
    {"calendar", "*-04-31", ORLOP_NOT_FOUND},
    {"calendar", "Mon 25:00", ORLOP_INVALID},
};

static bool claims(const struct instance *instance, const char *expression)
{
    return instance_is_enabled(instance) && instance->plugin->schedule.claims &&
           instance->plugin->schedule.claims(instance->data, expression);
}

static bool is_built(const struct plugins *plugins, const struct sample *sample)
{
    return map_get(&plugins->registry.instances, sample->plugin);
}

START_TEST(each_plugin_claims_its_own_expressions_and_no_others)
{
    static const char *const foreign[] = {"", "sunset", "@sunset", "every other week"};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    const struct instance *instance = NULL;
    map_foreach (&plugins.registry.instances, instance) {
        size_t own = 0;
        for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
            bool is_own = text_equal(samples[i].plugin, instance->context.name);
            ck_assert_msg(claims(instance, samples[i].expression) == is_own, "%s and \"%s\"",
                          instance->context.name, samples[i].expression);
            own += is_own;
        }
        for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
            ck_assert_msg(!claims(instance, foreign[i]), "\"%s\" is claimed", foreign[i]);
        ck_assert_msg(own > 0 || !instance->plugin || !instance->plugin->schedule.next,
                      "%s has no samples", instance->context.name);
    }
}
END_TEST

START_TEST(a_failure_has_its_status_and_a_message)
{
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (const struct sample *sample = samples; sample < samples + ARRAY_SIZE(samples); sample++) {
        struct orlop_schedule_result result;
        struct error error = {""};
        if (!is_built(&plugins, sample))
            continue;
        ck_assert_int_eq(ask(&plugins, sample->expression, "UTC", SPRING, &result, &error),
                         sample->status);
        ck_assert(sample->status == ORLOP_OK || *error.text);
    }
}
END_TEST

static void hold_to_contract(const struct plugin *plugin, const char *scratch)
{
    const char *expressions[ARRAY_SIZE(samples) + 1] = {NULL};
    for (size_t i = 0, count = 0; i < ARRAY_SIZE(samples); i++) {
        if (text_equal(samples[i].plugin, plugin->about.name) && samples[i].status != ORLOP_INVALID)
            expressions[count++] = samples[i].expression;
    }
    const struct contract_terms terms = {.scratch = scratch,
                                         .plugin = {plugin->file},
                                         .expressions = expressions,
                                         .shipped_dir = TEST_BUILD_DIR "/lib/orlop"};
    for (const struct clause *clause = schedule_contract; clause->name; clause++) {
        struct error error = {""};
        ck_assert_msg(clause_check(clause, &terms, &error) == ORLOP_OK, "%s: %s: %s",
                      plugin->about.name, clause->name, error.text);
    }
}

START_TEST(each_plugin_keeps_the_contract)
{
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    const struct plugin *plugin = NULL;
    map_foreach (&plugins.registry.plugins, plugin) {
        if (plugin->about.schedule)
            hold_to_contract(plugin, TEST_BUILD_DIR "/tests/schedule-state");
    }
}
END_TEST

TEST_SUITE("schedule contract", each_plugin_claims_its_own_expressions_and_no_others,
           a_failure_has_its_status_and_a_message, each_plugin_keeps_the_contract)
