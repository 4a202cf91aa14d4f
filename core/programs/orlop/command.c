#include "programs/orlop/command.h"

#include "programs/orlop/plugin_files.h"
#include "programs/orlop/plugins.h"

#define COMMAND(name) extern const struct orlop_command command_##name;
#include "commands.inc"
#undef COMMAND

#define COMMAND(name) &command_##name,
const struct orlop_command *const core_commands[] = {
#include "commands.inc"
    NULL,
};

const struct orlop_command *command_find(const char *name, const char *topic)
{
    /* Accept umount(8)'s spelling. Otherwise the suggestion would be "mount", its opposite. */
    if (text_equal(name, "umount"))
        name = "unmount";
    const struct orlop_command *const *lists[] = {core_commands, plugins.commands};
    const struct orlop_command *first = NULL;
    for (size_t i = 0; !first && i < ARRAY_SIZE(lists); i++) {
        for (const struct orlop_command *const *command = lists[i]; *command; command++) {
            if (!text_equal((*command)->name, name))
                continue;
            if (!text_empty(topic) && text_starts((*command)->topic, topic))
                return *command;
            first = first ? first : *command;
        }
    }
    return first;
}

static bool is_also_called(const struct orlop_command *command, const char *name)
{
    AUTO_FREE char *names =
        must(strdup(ORLOP_HAS(command, other_names) ? text_or(command->other_names, "") : ""));
    for (char *rest = names; !text_empty(rest);) {
        if (text_equal(strsep(&rest, " "), name))
            return true;
    }
    return false;
}

void command_hint_at_plugin(const char *name, const char *option)
{
    /* Its plugin runs, and it is for another command, as in "set --from-claim". */
    for (size_t i = 0; option && plugins.claim_options[i]; i++) {
        if (text_equal(plugins.claim_options[i]->name, option))
            return;
    }
    AUTO_FREE char *plugin = plugin_that_offers(name, option);
    if (plugin)
        hint("it comes with the plugin %s, which is not running: turn that on in the "
             "configuration, and start orlopd anew",
             plugin);
}

void command_explain_unknown(const char *name)
{
    struct nearest nearest = {.word = name};
    bool meant = false;
    const struct orlop_command *const *lists[] = {core_commands, plugins.commands};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct orlop_command *const *at = lists[i]; *at; at++) {
            const struct orlop_command *command = *at;
            nearest_offer(&nearest, command->name);
            /* Commands with topics share one name. */
            if (!is_also_called(command, name) || (meant && command->topic))
                continue;
            if (!meant)
                fail("there is no command \"%s\": did you mean %s?", name, command->name);
            hint("%s: %s", command->name, command->summary);
            meant = true;
        }
    }
    if (!meant)
        fail("there is no command \"%s\"%s", name, suggestion(&nearest, "").text);
    command_hint_at_plugin(name, NULL);
    hint("\"orlop help\" lists the commands");
}

uint32_t command_claim_options(const struct orlop_command *command)
{
    if (command == &command_create)
        return ORLOP_CLAIM_OPTION_CREATE;
    return command == &command_set ? ORLOP_CLAIM_OPTION_SET : 0;
}

bool command_needs_plugins(const struct orlop_command *command)
{
    return !command || command == &command_help || command_claim_options(command) ||
           text_equal(command->group, GROUP_OBJECTS);
}

const struct orlop_option *command_options(const struct orlop_command *command)
{
    static struct orlop_option all[2 * MOST_ADDED + 1];
    uint32_t flag = command_claim_options(command);
    if (!flag)
        return command->options;
    size_t count = 0;
    for (; command->options[count].name; count++)
        all[count] = command->options[count];
    for (const struct orlop_claim_option *const *option = plugins.claim_options; *option;
         option++) {
        if ((*option)->flags & flag)
            all[count++] =
                (struct orlop_option){(*option)->name, (*option)->value, (*option)->help};
    }
    all[count] = (struct orlop_option){0};
    return all;
}
