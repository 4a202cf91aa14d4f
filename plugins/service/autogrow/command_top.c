/* `orlop top volumes`: the autogrow service's /orlop/v1/usage as a table. */
#include "commands.h"
#include "support/cli/top.h"

#include "support/kube/quantity.h"

#include <time.h>

#define USAGE_PATH "/orlop/v1/usage"
#define BAR_WIDTH 10
#define SECONDS_A_YEAR INT64_C(31536000)

static const char *name_of(json_t *item)
{
    return text_or(json_text_of(item, "claim"), text_or(json_text_of(item, "volume"), ""));
}

static int compare_items(const void *left, const void *right)
{
    json_t *one = *(json_t *const *)left;
    json_t *other = *(json_t *const *)right;
    int order = strcmp(text_or(json_text_of(one, "namespace"), ""),
                       text_or(json_text_of(other, "namespace"), ""));
    return order ? order : strverscmp(name_of(one), name_of(other));
}

/* Gives each unhealthy volume's item a "health", and adds an item where there is none. */
static void add_health(struct client *client, json_t *items)
{
    json_auto_t *unhealthy = client_peek(client, "/orlop/v1/health");
    json_auto_t *by_volume = json_object();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (items, index, item)
        json_object_set(by_volume, text_or(json_text_of(item, "volume"), ""), item);
    json_t *ailment = NULL;
    json_array_foreach (json_at(unhealthy, "items"), index, ailment) {
        const char *volume = text_or(json_text_of(ailment, "volume"), "");
        if (!(item = json_object_get(by_volume, volume))) {
            item = json_pack("{s:s, s:O?, s:O?}", "volume", volume, "namespace",
                             json_at(ailment, "namespace"), "claim", json_at(ailment, "claim"));
            json_array_append_new(items, item);
        }
        json_object_set_new(item, "health",
                            json_pack("{s:O?, s:O?, s:O?}", "reason", json_at(ailment, "reason"),
                                      "message", json_at(ailment, "message"), "broken",
                                      json_at(ailment, "broken")));
    }
}

static json_t *fetch_once(struct invocation *call)
{
    json_auto_t *list = client_call(&call->client, "GET", NULL, USAGE_PATH);
    if (!list) {
        if (!call->client.error)
            hint("top needs the autogrow plugin: see \"orlop plugin list\"");
        return NULL;
    }
    json_t *all = json_at(list, "items");
    add_health(&call->client, all);
    AUTO_FREE json_t **chosen = must(calloc(json_array_size(all) + 1, sizeof(json_t *)));
    size_t count = 0;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (all, index, item) {
        /* A volume with no claim is in no namespace, so none hides it. */
        const char *namespace_name = json_text_of(item, "namespace");
        if (!call->namespace_name || !namespace_name ||
            text_equal(namespace_name, call->namespace_name))
            chosen[count++] = item;
    }
    qsort(chosen, count, sizeof(json_t *), compare_items);
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(items, chosen[i]);
    return items;
}

/* The agent samples a volume with no limit only when asked, and a rate takes two samples. */
static json_t *fetch(struct invocation *call)
{
    json_auto_t *items = fetch_once(call);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (items, index, item) {
        if (json_is_integer(json_at(item, "usedBytes")) &&
            !json_is_integer(json_at(item, "bytesPerSecond"))) {
            nanosleep(&(struct timespec){.tv_nsec = 250 * ORLOP_MILLISECOND}, NULL);
            return fetch_once(call);
        }
    }
    return TAKE(items);
}

static void size_cell(struct table *table, int64_t bytes)
{
    table_cell(table, "%s", bytes < 0 ? "-" : quantity_approximate((uint64_t)bytes).text);
}

/* Rounded up, as df does. */
static int percent_used(int64_t used, int64_t available)
{
    double share = 100 * (double)used / MAX((double)used + (double)available, 1);
    return (int)share + (share > (int)share);
}

static void bar_cell(struct table *table, int64_t used, int64_t available, bool fancy)
{
    if (used < 0 || available < 0) {
        table_cell(table, "-");
        return;
    }
    int percent = percent_used(used, available);
    AUTO_BUFFER struct buffer bar = {0};
    for (int i = 0; i < BAR_WIDTH; i++) {
        bool filled = i < (percent * BAR_WIDTH + 50) / 100;
        buffer_printf(&bar, "%s", fancy ? (filled ? "█" : "░") : (filled ? "#" : "."));
    }
    table_cell(table, "%s %3d%%", buffer_text(&bar), percent);
}

static void rate_cells(struct table *table, json_t *item)
{
    int64_t rate = json_integer_at(item, "bytesPerSecond", 0);
    int64_t left = json_integer_at(item, "secondsToFull", -1);
    /* Hide negative rates: xfs shows one after any write, as it frees its preallocation. */
    if (rate < (int64_t)KIB)
        table_cell(table, "-");
    else
        table_cell(table, "+%s/s", quantity_approximate((uint64_t)rate).text);
    if (left < 0 || left > SECONDS_A_YEAR)
        table_cell(table, "-");
    else
        table_cell(table, "%s", duration_text(left * ORLOP_SECOND).text);
}

static const char *growth_note(const char *state)
{
    static const struct orlop_pair notes[] = {
        {"growing", " (growing)"}, {"limit", " (reached)"},           {"pool", " (pool full)"},
        {"refused", " (refused)"}, {"ineffective", " (ineffective)"}, {0}};
    return text_or(orlop_pair_get(notes, text_or(state, "")), "");
}

static void tabulate(const struct invocation *call, json_t *items, bool fancy, struct table *table)
{
    table_row(table);
    if (!call->namespace_name)
        table_titles(table, "NAMESPACE");
    table_titles(table, "NAME\tSIZE\tUSED\tUSAGE\tINODES\tRATE\tFULL IN\tLIMIT");
    bool shows_health = false;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (items, index, item)
        shows_health |= json_is_object(json_at(item, "health"));
    if (shows_health)
        table_titles(table, "HEALTH");
    json_array_foreach (items, index, item) {
        int64_t used = json_integer_at(item, "usedBytes", -1);
        int64_t inodes = json_integer_at(item, "inodes", 0);
        int64_t inodes_free = json_integer_at(item, "inodesFree", 0);
        int64_t limit = json_integer_at(item, "limitBytes", 0);
        table_row(table);
        if (!call->namespace_name)
            table_cell(table, "%s", text_or(json_text_of(item, "namespace"), "-"));
        table_cell(table, "%s", name_of(item));
        size_cell(table, json_integer_at(item, "bytes", -1));
        size_cell(table, used);
        bar_cell(table, used, json_integer_at(item, "availableBytes", -1), fancy);
        if (inodes > 0)
            table_cell(table, "%d%%", percent_used(inodes - inodes_free, inodes_free));
        else
            table_cell(table, "-");
        rate_cells(table, item);
        table_cell(table, "%s%s", limit > 0 ? quantity_approximate((uint64_t)limit).text : "-",
                   growth_note(json_text_of(item, "growth")));
        if (shows_health)
            table_cell(table, "%s", text_or(json_text_at(item, "health.reason"), "OK"));
    }
}

const struct top_view top_volumes = {"No volume is mounted", fetch, tabulate};

static int32_t run(const struct orlop_invocation *given)
{
    return top_run(invocation_enter(given), &top_volumes);
}

const struct orlop_command command_top_volumes = TOP_COMMAND("volumes", run);
