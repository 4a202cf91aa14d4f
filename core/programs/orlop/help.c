#include "programs/orlop/help.h"

#include "programs/orlop/arguments.h"
#include "programs/orlop/plugins.h"
#include "support/cli/names.h"
#include "support/cli/table.h"

static void add_options(struct table *table, const struct orlop_option *options)
{
    for (const struct orlop_option *option = options; option && option->name; option++) {
        char letter[] = {'-', (char)option->letter, ',', '\0'};
        table_row(table);
        table_cell(table, "%3s --%s %s", option->letter ? letter : "", option->name,
                   text_or(option->value, ""));
        table_cell(table, "%s", option->help);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const struct orlop_command *const *)left)->name,
                  (*(const struct orlop_command *const *)right)->name);
}

static const char *group_of(const struct orlop_command *command)
{
    return text_or(command->group, "Others");
}

static void print_commands(void)
{
    const struct orlop_command *all[2 * MOST_ADDED];
    size_t count = 0;
    json_auto_t *titles = json_pack("{s:n, s:n}", GROUP_VOLUMES, GROUP_OBJECTS);
    const struct orlop_command *const *lists[] = {plugins.commands, core_commands};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct orlop_command *const *command = lists[i]; *command; command++) {
            if (command_find((*command)->name, NULL) != *command)
                continue;
            all[count++] = *command;
            json_object_set_new_nocheck(titles, group_of(*command), json_null());
        }
    }
    /* Move the agent's group to the end. */
    json_object_del(titles, GROUP_AGENT);
    json_object_set_new(titles, GROUP_AGENT, json_null());
    qsort(all, count, sizeof(struct orlop_command *), by_name);
    const char *title = NULL;
    json_t *unused = NULL;
    json_object_foreach (titles, title, unused) {
        putchar('\n');
        say("%s:", title);
        for (size_t i = 0; i < count; i++) {
            if (text_equal(group_of(all[i]), title))
                say("  %-10s %s", all[i]->name, all[i]->summary);
        }
    }
}

/* Allocated, one a line: those of the options that plugins add, and then its own. */
static char *examples_of(const struct orlop_command *command)
{
    struct buffer lines = {0};
    for (const struct orlop_claim_option *const *option = plugins.claim_options; *option;
         option++) {
        if ((*option)->example && ((*option)->flags & command_claim_options(command)))
            buffer_join(&lines, "\n", (*option)->example);
    }
    if (command->example)
        buffer_join(&lines, "\n", command->example);
    return buffer_take(&lines);
}

static void print_overview(void)
{
    say("Usage: orlop [OPTION...] COMMAND [ARGUMENT...]");
    print_commands();
    AUTO_TABLE struct table table = {.indent = 2};
    add_options(&table, global_options);
    printf("\nOptions, before or after the command:\n");
    table_print(&table);
    printf("\nTo begin:\n  orlop create data --size 1Gi%s\n",
           command_find("mount", NULL) ? " --mount /srv/data" : "");
    printf("\n\"orlop help COMMAND\" shows a command's options and examples.\n");
}

void help_print(const struct orlop_command *command)
{
    if (!command) {
        print_overview();
        return;
    }
    printf("%s.\n\nUsage: orlop %s %s\n", command->summary, command->name,
           text_or(command->usage, ""));

    AUTO_TABLE struct table table = {.indent = 2};
    add_options(&table, command_options(command));
    add_options(&table, command->flags & ORLOP_COMMAND_LISTS ? listing_options : NULL);
    add_options(&table, command->flags & ORLOP_COMMAND_WAITS ? waiting_options : NULL);
    if (table.rows)
        printf("\nOptions:\n");
    table_print(&table);

    AUTO_FREE char *kinds = text_starts(command->usage, "KIND") ? kind_words(" ") : NULL;
    if (kinds)
        printf("\nKinds: %s\n", kinds);

    AUTO_FREE char *examples = examples_of(command);
    if (!text_empty(examples))
        printf("\nExample%s:\n", strchr(examples, '\n') ? "s" : "");
    for (const char *line = text_or(examples, ""); *line;) {
        size_t length = strcspn(line, "\n");
        say("  %.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
}
