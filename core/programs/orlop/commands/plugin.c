#include "programs/orlop/command.h"
#include "support/cli/table.h"

#include <libgen.h>

#define VENDOR_PROGRAM "orlop-plugin"

static const char *field(json_t *plugin, const char *key)
{
    return text_or(json_text_of(plugin, key), "");
}

static void add_plugin(struct table *table, json_t *plugin, bool wide)
{
    AUTO_BUFFER struct buffer offered = {0};
    size_t index = 0;
    json_t *kind = NULL;
    json_array_foreach (json_at(plugin, "kinds"), index, kind)
        buffer_join(&offered, ",", json_string_value(kind));
    table_row(table);
    table_cell(table, "%s", field(plugin, "name"));
    table_cell(table, "%s", field(plugin, "plugin"));
    table_cell(table, "%s", buffer_text(&offered));
    table_cell(table, "%s", field(plugin, "version"));
    table_cell(table, "%s", field(plugin, "state"));
    if (wide)
        table_cell(table, "%s", text_or(field(plugin, "file"), "<built in>"));
    table_cell(table, "%s", text_or(field(plugin, "message"), field(plugin, "summary")));
}

static int list_plugins(struct invocation *call)
{
    const char *format = option_text(call, "output");
    bool wide = text_equal(format, "wide");
    json_auto_t *list = client_call(&call->client, "GET", NULL, "/orlop/v1/plugins");
    if (!list)
        return EXIT_FAILURE;
    if (format && !wide) {
        print_json(list);
        return EXIT_SUCCESS;
    }

    AUTO_TABLE struct table table = {0};
    table_row(&table);
    table_titles(&table, "NAME\tPLUGIN\tKINDS\tVERSION\tSTATE");
    table_titles(&table, wide ? "FILE\tDESCRIPTION" : "DESCRIPTION");
    size_t index = 0;
    json_t *plugin = NULL;
    json_array_foreach (json_at(list, "items"), index, plugin)
        add_plugin(&table, plugin, wide);
    table_print(&table);
    return EXIT_SUCCESS;
}

static const struct orlop_option options[] = {
    {"output", "FORMAT", "list, info and check: json; list: wide", 'o'},
    {"set", "KEY=VALUE", "check: a setting of the plugin", 0, ORLOP_OPTION_REPEATS},
    {"parameter", "KEY=VALUE", "check: a class parameter", 0, ORLOP_OPTION_REPEATS},
    {"raw", NULL, "check: ask for raw devices"},
    {"existing", "HANDLE", "check: storage to OVERWRITE, if the plugin cannot create any"},
    {"type", "TYPE", "check: the type of filesystem or volume to try"},
    {"expression", "EXPR", "check: a schedule to try", 0, ORLOP_OPTION_REPEATS},
    {"only", "WORDS", "check: only the checks whose names have these words"},
    {"verbose", NULL, "check: show the plugin's log"},
    {0},
};

/* Becomes the program that lies beside this one. */
static int hand_over(struct invocation *call)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail("cannot find this program's folder: %m");
    json_auto_t *words = json_array();
    AUTO_FREE char *program = must(text_format("%s/" VENDOR_PROGRAM, dirname(self)));
    json_array_append_new(words, json_string_nocheck(program));
    for (size_t i = 0; i < call->operand_count; i++)
        json_array_append_new(words, json_string_nocheck(call->operands[i]));
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (call->options, name, values) {
        bool for_check = !text_equal(name, "socket") && !text_equal(name, "namespace");
        if (text_equal(call->operands[0], "check") ? !for_check : !text_equal(name, "output"))
            continue;
        for (size_t i = 0; i < json_array_size(values); i++) {
            const char *value = json_string_value(json_array_get(values, i));
            if ((text_equal(name, "set") || text_equal(name, "parameter")) && !strchr(value, '='))
                return usage_error(call, "--%s takes KEY=VALUE", name);
            AUTO_FREE char *word = must(text_format("--%s=%s", name, value));
            json_array_append_new(words, json_string_nocheck(word));
        }
    }
    AUTO_FREE char **argv = must(calloc(json_array_size(words) + 1, sizeof(*argv)));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = (char *)(uintptr_t)json_string_value(json_array_get(words, i));
    execv(program, argv);
    fail("cannot run %s: %m", program);
    hint("it comes with orlop's development files: install those");
    return EXIT_FAILURE;
}

static const struct subcommand {
    const char *name;
    const char *operands;
    size_t operand_count;
    int (*run)(struct invocation *call);
    /* What -o takes, or NULL. */
    const char *formats;
} subcommands[] = {
    {"list", "no more arguments", 0, list_plugins, "json or wide"},
    {"new", "KIND and NAME", 2, hand_over},
    {"info", "one FILE", 1, hand_over, "json"},
    {"crd", "one FILE", 1, hand_over},
    {"check", "one FILE", 1, hand_over, "json"},
};

static int run_subcommand(struct invocation *call, const struct subcommand *subcommand)
{
    if (call->operand_count != subcommand->operand_count + 1)
        return usage_error(call, "plugin %s takes %s", subcommand->name, subcommand->operands);
    if (option_given(call, "output") && !subcommand->formats)
        return usage_error(call, "--output is for plugin list, info and check");
    for (const struct orlop_option *option = options + 1; option->name; option++) {
        if (option_given(call, option->name) && !text_equal(subcommand->name, "check"))
            return usage_error(call, "--%s is for plugin check", option->name);
    }
    return format_is_among(call, text_or(subcommand->formats, "")) ? subcommand->run(call)
                                                                   : EXIT_USAGE;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    struct nearest nearest = {.word = call->operands[0]};
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
        if (text_equal(subcommands[i].name, nearest.word))
            return run_subcommand(call, &subcommands[i]);
        nearest_offer(&nearest, subcommands[i].name);
    }
    return usage_error(call, "there is no command \"plugin %s\"%s", nearest.word,
                       suggestion(&nearest, "plugin ").text);
}

const struct orlop_command command_plugin = {
    .size = sizeof(command_plugin),
    .name = "plugin",
    .group = GROUP_AGENT,
    .usage =
        "list [-o json|wide] | new KIND NAME | info FILE | crd FILE | check FILE [--set KEY=VALUE]",
    .summary = "List the agent's plugins, or start, inspect and check one of your own",
    .example = "orlop plugin list\n"
               "orlop plugin new volume acme\n"
               "orlop plugin check build/acme.so --set pool_dir=/srv/test",
    .options = options,
    .least_operands = 1,
    .most_operands = 3,
    .run = run,
};
