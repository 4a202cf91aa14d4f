#include "programs/orlop/help.h"

#include "programs/orlop/arguments.h"
#include "support/cli/table.h"

static void add_options(struct table *table, const struct command_option *options)
{
    for (const struct command_option *option = options; option && option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        table_row(table);
        table_cell(table, "%3s --%s %s", option->letter ? letter : "", option->name,
                   text_or(option->value, ""));
        table_cell(table, "%s", option->help);
    }
}

static void print_overview(void)
{
    static const char *const titles[] = {
        [GROUP_VOLUMES] = "Volumes",       [GROUP_OBJECTS] = "Objects",
        [GROUP_STATISTICS] = "Statistics", [GROUP_JOBS] = "Scheduled jobs",
        [GROUP_AGENT] = "The agent",
    };
    say("Usage: orlop [OPTION...] COMMAND [ARGUMENT...]");
    for (size_t group = 0; group < ARRAY_SIZE(titles); group++) {
        bool titled = false;
        for (const struct command *const *command = commands; *command; command++) {
            if ((*command)->group != group)
                continue;
            if (!titled)
                printf("\n%s:\n", titles[group]);
            titled = true;
            say("  %-10s %s", (*command)->name, (*command)->summary);
        }
    }

    AUTO_TABLE struct table table = {.indent = 2};
    add_options(&table, global_options);
    printf("\nOptions, before or after the command:\n");
    table_print(&table);
    printf("\nTo begin:\n  orlop create data --size 1Gi --mount /srv/data\n");
    printf("\n\"orlop help COMMAND\" shows a command's options and examples.\n");
}

void help_print(const struct command *command)
{
    if (!command) {
        print_overview();
        return;
    }
    printf("%s.\n\nUsage: orlop %s %s\n", command->summary, command->name,
           text_or(command->usage, ""));

    AUTO_TABLE struct table table = {.indent = 2};
    add_options(&table, command->options);
    add_options(&table, command->lists ? listing_options : NULL);
    add_options(&table, command->waits ? waiting_options : NULL);
    if (table.rows)
        printf("\nOptions:\n");
    table_print(&table);

    printf("\nExample%s:\n", strchr(command->example, '\n') ? "s" : "");
    for (const char *line = command->example; *line;) {
        size_t length = strcspn(line, "\n");
        say("  %.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
}
