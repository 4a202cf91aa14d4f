/* Calling plugins' functions, and what they can call in turn. */
#include "programs/orlop/command.h"
#include "programs/orlop/plugins.h"
#include "support/cli/names.h"

/* An array of the strings that were handed out. */
static json_t *texts;

static const char *keep(const char *text)
{
    if (!texts)
        texts = json_array();
    json_t *copy = json_string_nocheck(text);
    json_array_append_new(texts, copy);
    return json_string_value(copy);
}

void plugins_forget_text(void)
{
    json_array_clear(texts);
}

static const char *request(const struct orlop_invocation *call, const char *method,
                           const char *path, const char *json)
{
    struct client client = {call->socket, call->timeout};
    json_auto_t *body = json_parse(json);
    if (json && !body) {
        fail("the request for %s is not JSON", path);
        return NULL;
    }
    json_auto_t *reply = client_call(&client, method, body, "%s", path);
    AUTO_FREE char *text = json_print(reply);
    return text ? keep(text) : NULL;
}

static const char *escape(UNUSED const struct orlop_invocation *call, const char *text)
{
    return keep(url_text(text).text);
}

ORLOP_PRINTF(2, 3)
static const char *format_text(UNUSED const struct orlop_invocation *call, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    return keep(text);
}

ORLOP_PRINTF(3, 4)
static void print(UNUSED const struct orlop_invocation *call, uint32_t how, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    if (how == ORLOP_PRINT_WARNING)
        warning("%s", text);
    else if (how == ORLOP_PRINT_ERROR)
        fail("%s", text);
    else if (how == ORLOP_PRINT_HINT)
        hint("%s", text);
    else
        say("%s", text);
}

const struct orlop_invocation *plugins_invocation(const struct invocation *call)
{
    static struct orlop_invocation public;
    static struct orlop_pair *pairs;
    size_t count = 0;
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (call->options, name, values) {
        pairs = must(reallocarray(pairs, count + json_array_size(values), sizeof(*pairs)));
        for (size_t i = 0; i < json_array_size(values); i++)
            pairs[count++] =
                (struct orlop_pair){name, json_string_value(json_array_get(values, i))};
    }
    pairs = must(reallocarray(pairs, count + 1, sizeof(*pairs)));
    pairs[count] = (struct orlop_pair){0};
    public = (struct orlop_invocation){.size = sizeof(public),
                                       .command = call->command,
                                       .operands = call->operands,
                                       .options = pairs,
                                       .namespace_name = call->namespace_name,
                                       .socket = call->client.socket,
                                       .timeout = call->client.timeout,
                                       .kinds = known_kinds,
                                       .request = request,
                                       .escape = escape,
                                       .format = format_text,
                                       .print = print};
    return &public;
}

/* What was typed for it, or NULL. */
static const char *typed_for(const struct invocation *call, const struct orlop_claim_option *option)
{
    return option->flags & command_claim_options(call->command) ? option_text(call, option->name)
                                                                : NULL;
}

int claim_options_read(const struct invocation *call, json_t *annotations)
{
    for (const struct orlop_claim_option *const *at = plugins.claim_options; *at; at++) {
        const struct orlop_claim_option *option = *at;
        const char *text = typed_for(call, option);
        if (!text || !option->annotation)
            continue;
        if (option->needs && !option_given(call, option->needs))
            return usage_error(call, "--%s works only with --%s", option->name, option->needs);
        text = option->convert ? option->convert(call->public, text) : text_or(text, "true");
        if (!text)
            return EXIT_FAILURE;
        json_object_set_new(annotations, option->annotation, json_from_text(text_or(text, NULL)));
    }
    return EXIT_SUCCESS;
}

int claim_options_source(const struct invocation *call, const struct orlop_claim_option **source)
{
    *source = NULL;
    for (const struct orlop_claim_option *const *at = plugins.claim_options; *at; at++) {
        if (!typed_for(call, *at) || (*at)->annotation)
            continue;
        if (*source)
            return usage_error(call, "give only one of --%s and --%s", (*source)->name,
                               (*at)->name);
        *source = *at;
    }
    return EXIT_SUCCESS;
}

void claim_options_report(const struct invocation *call, json_t *claim)
{
    AUTO_FREE char *json = must(json_print(claim));
    for (const struct orlop_claim_option *const *at = plugins.claim_options; *at; at++) {
        if (typed_for(call, *at) && (*at)->report)
            (*at)->report(call->public, json);
        else if (typed_for(call, *at))
            say("%s: %s is %s", object_label(claim).text, (*at)->annotation,
                text_or(object_annotation(claim, (*at)->annotation), "removed"));
    }
}
