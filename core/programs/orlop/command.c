#include "programs/orlop/command.h"

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

#define COMMAND(name) &command_##name,
const struct command *const commands[] = {
#include "commands.inc"
    NULL,
};

const struct command *command_named(const char *name)
{
    /* Fingers know umount(8), and the nearest word would be its opposite. */
    if (text_equal(name, "umount"))
        name = "unmount";
    struct nearest nearest = {.word = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (text_equal((*command)->name, name))
            return *command;
        nearest_offer(&nearest, (*command)->name);
    }
    fail("there is no command \"%s\"%s", name, suggestion(&nearest, "").text);
    hint("\"orlop help\" lists the commands");
    return NULL;
}

const char *option_text(const struct invocation *call, const char *name)
{
    json_t *values = json_object_get(call->options, name);
    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

bool option_given(const struct invocation *call, const char *name)
{
    return option_text(call, name);
}

int usage_error(const struct invocation *call, const char *format, ...)
{
    AUTO_FREE char *message = FORMAT_ARGUMENTS(format);
    fail("%s", message);
    if (call->command)
        hint("usage: orlop %s %s", call->command->name, text_or(call->command->usage, ""));
    hint("\"orlop help%s%s\" says more", call->command ? " " : "",
         call->command ? call->command->name : "");
    return EXIT_USAGE;
}
