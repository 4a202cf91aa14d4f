#include "programs/orlop/command.h"
#include "programs/orlop/plugin_files.h"
#include "support/time/clock.h"

#include <orlop/agent.h>

#define DEFAULT_COUNT "5"

static void free_agent(struct orlop_agent **agent)
{
    orlop_agent_free(*agent);
}

static bool set_dst(struct orlop_agent *agent, const char *plugin, const char *dst)
{
    AUTO_FREE char *key = must(text_format("plugins.%s.dst", plugin));
    return orlop_agent_set(agent, key, dst) == ORLOP_OK;
}

static bool takes_dst(const char *plugin, const char *dst)
{
    CLEANUP(free_agent) struct orlop_agent *agent = must(orlop_agent_new(NULL, NULL));
    return set_dst(agent, plugin, dst) && orlop_agent_check(agent) == ORLOP_OK;
}

/* Loads the agent's configuration if this user may read it, so that the times match the agent's.
 * The `dst` mode is set in each schedule plugin that accepts it. */
static bool load_plugins(struct orlop_agent **agent, const char *file, const char *dst)
{
    *agent = must(orlop_agent_new(NULL, NULL));
    if (file && orlop_agent_load_file(*agent, *file ? file : NULL) != ORLOP_OK)
        return false;
    json_auto_t *names = dst ? schedule_plugins_with("dst") : NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (takes_dst(name, dst) && !set_dst(*agent, name, dst))
            return false;
    }
    return orlop_agent_check(*agent) == ORLOP_OK;
}

static int print_times(const struct invocation *call, const struct orlop_client *client,
                       struct orlop_schedule_query *query, int64_t count)
{
    bool in_utc = option_given(call, "utc");
    json_auto_t *list = option_given(call, "output") ? json_pack("{s:[]}", "items") : NULL;
    for (int64_t i = 0; i < count; i++) {
        struct orlop_schedule_result result = {.size = sizeof(result)};
        orlop_status status = client->api->schedule_next(client, query, &result);
        if (status == ORLOP_NOT_FOUND && i > 0)
            break;
        if (status != ORLOP_OK)
            return fail("%s", client->api->error(client));
        json_auto_t *time =
            json_string(timestamp_format_at(result.time, in_utc ? 0 : result.utc_offset).text);
        if (list)
            json_array_append(json_at(list, "items"), time);
        else
            say("%s", json_string_value(time));
        query->after = result.time;
    }
    if (list)
        print_json(list);
    return EXIT_SUCCESS;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const char *after = option_text(call, "after");
    const char *dst = option_text(call, "dst");
    const char *file = option_text(call, "config");
    const char *count_text = text_or(option_text(call, "count"), DEFAULT_COUNT);
    struct orlop_schedule_query query = {.size = sizeof(query),
                                         .expression = call->operands[0],
                                         .zone = option_text(call, "zone"),
                                         .after = clock_wall()};
    int64_t count = 0;
    if (!format_is_among(call, "json"))
        return EXIT_USAGE;
    if (call->operand_count > 1)
        return usage_error(call, "put the expression in quotes, as in: orlop schedule '0 2 * * *'");
    if (!text_to_integer(count_text, &count) || count < 1)
        return usage_error(call, "--count is a number from 1, not \"%s\"", count_text);
    if (after && !timestamp_parse(after, &query.after))
        return usage_error(call, "--after is a time such as 2027-03-27T12:00:00Z, not \"%s\"",
                           after);
    if (dst && !text_equal(dst, "once") && !text_equal(dst, "kubernetes") &&
        !text_equal(dst, "systemd"))
        return usage_error(call, "--dst is once, kubernetes or systemd, not \"%s\"", dst);

    CLEANUP(free_agent) struct orlop_agent *agent = NULL;
    bool loaded = load_plugins(&agent, text_or(file, ""), dst);
    if (!loaded && !file) {
        warning("using the default settings: %s", orlop_agent_error(agent));
        orlop_agent_free(agent);
        loaded = load_plugins(&agent, NULL, dst);
    }
    const struct orlop_client *client = loaded ? orlop_agent_client(agent, "schedule") : NULL;
    if (!client)
        return fail("%s", orlop_agent_error(agent));
    return print_times(call, client, &query, count);
}

const struct orlop_command command_schedule = {
    .size = sizeof(command_schedule),
    .name = "schedule",
    .group = GROUP_JOBS,
    .usage = "EXPR [--zone ZONE] [--after TIME] [--count N] [--utc] [--dst MODE]",
    .summary = "Print the next times of a schedule; needs no agent",
    .example = "orlop schedule '30 2 * * *' --zone Europe/Berlin\n"
               "orlop schedule 'Mon..Fri 18:00' --count 3",
    .options =
        (const struct orlop_option[]){
            {"zone", "ZONE", "an IANA name (default: this host's zone)"},
            {"after", "TIME", "start after this RFC 3339 time (default: now)"},
            {"count", "N", "how many times to print (default: " DEFAULT_COUNT ")"},
            {"utc", NULL, "print them in UTC"},
            {"dst", "MODE", "when clocks change: once, kubernetes (cron) or systemd (calendar)"},
            {"config", "FILE", "the agent's configuration (default: the installed one)", 'c'},
            OPTION_OUTPUT("json"),
            {0},
        },
    .least_operands = 1,
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
};
