#include "asking.h"

#include <orlop/schedule.h>

void plugins_load(struct plugins *plugins, const char *key, const char *value)
{
    struct error error = {""};
    *plugins = (struct plugins){.runtime = {.state_dir = "/nonexistent",
                                            .node_name = "test",
                                            .driver_name = "csi.orlop.io",
                                            .call_timeout = 60 * ORLOP_SECOND}};
    registry_init(&plugins->registry, &plugins->runtime);
    ck_assert(!key || config_set(&plugins->config, key, value, &error) == ORLOP_OK);
    ck_assert_msg(registry_load(&plugins->registry, &plugins->config, TEST_BUILD_DIR "/lib/orlop",
                                &error) == ORLOP_OK,
                  "%s", error.text);
}

void plugins_clear(struct plugins *plugins)
{
    registry_clear(&plugins->registry);
    config_release(&plugins->config);
}

orlop_status ask(struct plugins *plugins, const char *expression, const char *zone, int64_t after,
                 struct orlop_schedule_result *result, struct error *error)
{
    struct instance *instance = NULL;
    *result = (struct orlop_schedule_result){.size = sizeof(*result)};
    if (route_schedule(&plugins->registry, expression, &instance, error) != ORLOP_OK)
        return ORLOP_INVALID;
    const struct orlop_schedule_query query = {sizeof(query), 0, expression, zone, after};
    AUTO_CALL struct call call;
    call_init(&call, &plugins->runtime);
    orlop_status status = instance->plugin->schedule.next(
        instance->data, call_enter(&call, &instance->context), &query, result);
    *error = call.error;
    return status;
}

struct answer ask_times(struct plugins *plugins, const char *expression, const char *zone,
                        const char *after, int count, bool in_utc)
{
    struct answer answer = {""};
    struct orlop_schedule_result result;
    struct error error = {""};
    ck_assert(timestamp_parse(after, &result.time));
    for (int i = 0; i < count; i++) {
        orlop_status status = ask(plugins, expression, zone, result.time, &result, &error);
        size_t used = strlen(answer.text);
        if (status != ORLOP_OK && i == 0)
            snprintf(answer.text, sizeof(answer.text), "%s: %s",
                     status == ORLOP_NOT_FOUND ? "never" : "invalid", error.text);
        if (status != ORLOP_OK)
            break;
        snprintf(answer.text + used, sizeof(answer.text) - used, "%s%s", i ? " " : "",
                 timestamp_format_at(result.time, in_utc ? 0 : result.utc_offset).text);
    }
    return answer;
}
