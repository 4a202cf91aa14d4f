#include "support/cli/invocation.h"

struct invocation *invocation_enter(const struct orlop_invocation *given)
{
    static struct invocation call;
    free(call.operands);
    json_decref(call.options);
    call = (struct invocation){.public = given,
                               .command = given->command,
                               .options = json_object(),
                               .namespace_name = given->namespace_name,
                               .client = {given->socket, given->timeout}};
    while (given->operands[call.operand_count])
        call.operand_count++;
    call.operands = must(calloc(call.operand_count + 1, sizeof(*call.operands)));
    memcpy(call.operands, given->operands, call.operand_count * sizeof(*call.operands));
    for (const struct orlop_pair *option = given->options; option->key; option++)
        options_add(call.options, option->key, option->value);
    known_kinds = given->kinds;
    return &call;
}

const char *invocation_return(const struct invocation *call, json_t *value)
{
    json_auto_t *owned = value;
    AUTO_FREE char *text = must(json_dumps(owned, JSON_COMPACT));
    return call->public->format(call->public, "%s", text);
}

void options_add(json_t *options, const char *name, const char *value)
{
    if (!json_object_get(options, name))
        json_object_set_new(options, name, json_array());
    /* A path need not be UTF-8. */
    json_array_append_new(json_object_get(options, name), json_string_nocheck(value));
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

const struct orlop_option json_output_options[] = {OPTION_OUTPUT("json"), {0}};

bool format_is_among(const struct invocation *call, const char *formats)
{
    const char *format = option_text(call, "output");
    AUTO_FREE char *words = must(strdup(formats));
    for (char *rest = words; format && rest;) {
        if (text_equal(strsep(&rest, ", "), format) && !text_equal(format, "or"))
            return true;
    }
    if (format)
        usage_error(call, "\"%s\" is not a format: use %s", format, formats);
    return !format;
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
