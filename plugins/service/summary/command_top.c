/* `orlop top pods`. Its items are the pods of the Summary. */
#include "commands.h"
#include "support/cli/top.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <time.h>

#define NANOCORES_IN_MILLICORE 1000000
#define UNKNOWN "-"

static json_t *fetch_once(struct invocation *call)
{
    json_auto_t *summary = client_call(&call->client, "GET", NULL, "/stats/summary");
    json_t *pods = summary ? json_array() : NULL;
    size_t index = 0;
    json_t *pod = NULL;
    json_array_foreach (json_at(summary, "pods"), index, pod) {
        if (!call->namespace_name ||
            text_equal(json_text_at(pod, "podRef.namespace"), call->namespace_name))
            json_array_append(pods, pod);
    }
    return pods;
}

static json_t *fetch(struct invocation *call)
{
    json_auto_t *pods = fetch_once(call);
    size_t index = 0;
    json_t *pod = NULL;
    json_array_foreach (pods, index, pod) {
        if (json_at(pod, "cpu") && !json_at(pod, "cpu.usageNanoCores")) {
            /* A rate takes two readings, and the agent reuses a reading for 1.5 seconds. */
            nanosleep(&(struct timespec){1, 550 * ORLOP_MILLISECOND}, NULL);
            return fetch_once(call);
        }
    }
    return TAKE(pods);
}

static void add_bytes(struct table *table, int64_t bytes)
{
    table_cell(table, "%s", bytes < 0 ? UNKNOWN : quantity_approximate((uint64_t)bytes).text);
}

static void add_claims(struct table *table, json_t *pod)
{
    AUTO_BUFFER struct buffer claims = {0};
    size_t index = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(pod, "volume"), index, volume) {
        const char *claim = json_text_at(volume, "pvcRef.name");
        if (claim)
            buffer_join(&claims, ",", claim);
    }
    table_cell(table, "%s", text_or(claims.text, "-"));
}

static void add_pod(struct table *table, json_t *pod, bool with_namespace)
{
    table_row(table);
    if (with_namespace)
        table_cell(table, "%s", text_or(json_text_at(pod, "podRef.namespace"), ""));
    table_cell(table, "%s", text_or(json_text_at(pod, "podRef.name"), ""));
    int64_t rate = json_integer_at(pod, "cpu.usageNanoCores", -1);
    if (rate < 0)
        table_cell(table, UNKNOWN);
    else
        table_cell(table, "%" PRId64 "m",
                   rate / NANOCORES_IN_MILLICORE + (rate % NANOCORES_IN_MILLICORE != 0));
    add_bytes(table, json_integer_at(pod, "memory.workingSetBytes", -1));
    add_bytes(table, json_integer_at(pod, "ephemeral-storage.usedBytes", -1));
    add_claims(table, pod);
}

static void tabulate(const struct invocation *call, json_t *pods, UNUSED bool fancy,
                     struct table *table)
{
    table_row(table);
    if (!call->namespace_name)
        table_titles(table, "NAMESPACE");
    table_titles(table, "NAME\tCPU\tMEMORY\tEPHEMERAL\tCLAIMS");
    size_t index = 0;
    json_t *pod = NULL;
    json_array_foreach (pods, index, pod)
        add_pod(table, pod, !call->namespace_name);
}

static int32_t run(const struct orlop_invocation *given)
{
    static const struct top_view view = {"No pod runs on this node", fetch, tabulate};
    return top_run(invocation_enter(given), &view);
}

const struct orlop_command command_top_pods = TOP_COMMAND("pods", run);
