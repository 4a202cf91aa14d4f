/* getopt_long() would take abbreviations, which a new option breaks, and read "-1Gi" as options. */
#include "programs/orlop/arguments.h"

#include "plugin/installation.h"
#include "programs/orlop/plugins.h"
#include "support/schema/rules.h"
#include "support/time/clock.h"

#include <ctype.h>

#define DEFAULT_TIMEOUT (300 * ORLOP_SECOND)
#define PLUGINS_TIMEOUT (2 * ORLOP_SECOND)

const struct orlop_option global_options[] = {
    {"socket", "PATH", "where orlopd listens (default: $ORLOP_SOCKET, or its default)"},
    {"namespace", "NAME", "the namespace to work in (default: default)", 'n'},
    {"timeout", "TIME", "how long to wait, such as 30s or 2m; 0 is for ever (default: 5m)"},
    {"help", NULL, "show how a command is used", 'h'},
    {"version", NULL, "as \"orlop version\""},
    {0},
};

const struct orlop_option listing_options[] = {
    {"all-namespaces", NULL, "show every namespace", 'A'},
    {0},
};

const struct orlop_option waiting_options[] = {
    {"no-wait", NULL, "return once the request is recorded"},
    {0},
};

/* By name, or else by letter. */
static const struct orlop_option *find_option(const struct invocation *call, struct nearest *name,
                                              char letter)
{
    const struct orlop_option *lists[] = {call->command ? command_options(call->command) : NULL,
                                          global_options, listing_options, waiting_options};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct orlop_option *option = lists[i]; option && option->name; option++) {
            if (name ? text_equal(option->name, name->word) : option->letter == letter)
                return option;
            if (name)
                nearest_offer(name, option->name);
        }
    }
    return NULL;
}

/* `joined` is a value in the option's own word. Otherwise it is the next word, and `*at` moves. */
static int take_option(struct invocation *call, const struct orlop_option *option,
                       const char *joined, const char *const **at)
{
    const char *value = joined;
    if (!option->value && joined)
        return usage_error(call, "--%s takes no value", option->name);
    if (option->value && !joined && !text_starts((*at)[1], "--"))
        value = *++*at;
    if (option->value && text_empty(value))
        return usage_error(call, "--%s needs a value: --%s %s", option->name, option->name,
                           option->value);
    const char *earlier = option_text(call, option->name);
    if (earlier && value && !(option->flags & ORLOP_OPTION_REPEATS) && !text_equal(earlier, value))
        return usage_error(call, "--%s is given twice", option->name);
    options_add(call->options, option->name, text_or(value, ""));
    return EXIT_SUCCESS;
}

static int take_long_option(struct invocation *call, const char *const **at)
{
    const char *word = **at + 2;
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = must(strndup(word, strcspn(word, "=")));
    struct nearest nearest = {.word = name};
    const struct orlop_option *option = find_option(call, &nearest, 0);
    if (option)
        return take_option(call, option, equals ? equals + 1 : NULL, at);
    usage_error(call, "there is no option --%s%s%s", name,
                call->command ? "" : " before the command", suggestion(&nearest, "--").text);
    if (command_claim_options(call->command))
        command_hint_at_plugin(NULL, name);
    return EXIT_USAGE;
}

static int take_short_options(struct invocation *call, const char *const **at)
{
    for (const char *letter = **at + 1; *letter; letter++) {
        const struct orlop_option *option = find_option(call, NULL, *letter);
        if (!option)
            return usage_error(call, "there is no option -%c%s", *letter,
                               call->command ? "" : " before the command");
        if (option->value)
            return take_option(call, option, letter[1] ? letter + 1 + (letter[1] == '=') : NULL,
                               at);
        take_option(call, option, NULL, at);
    }
    return EXIT_SUCCESS;
}

static const char *socket_or_default(const char *given)
{
    static char *installed;
    const char *socket = text_or(given, getenv("ORLOP_SOCKET"));
    if (text_empty(socket) && !installed)
        installed = installation_path(INSTALLATION_SOCKET);
    return text_or(socket, installed);
}

/* The value of --socket, before the words can be parsed; or NULL. */
static const char *socket_among(const char *const *words)
{
    for (; *words && !text_equal(*words, "--"); words++) {
        if (text_equal(*words, "--socket"))
            return words[1];
        if (text_starts(*words, "--socket="))
            return *words + strlen("--socket=");
    }
    return NULL;
}

/* Which commands and options there are depends on the agent's plugins. An agent that hangs must
 * not hold up help, or the message for a slip. */
static void load_plugins(const char *const *words)
{
    plugins_load(
        &(struct client){text_or(socket_or_default(socket_among(words)), ""), PLUGINS_TIMEOUT});
}

static int take_command(struct invocation *call, const char *const *words, const char *name)
{
    if (command_needs_plugins(command_find(name, NULL)))
        load_plugins(words);
    call->command = command_find(name, NULL);
    if (!call->command)
        command_explain_unknown(name);
    return call->command ? EXIT_SUCCESS : EXIT_USAGE;
}

static int take_words(struct invocation *call, const char *const *words)
{
    int status = EXIT_SUCCESS;
    bool options_ended = false;
    for (const char *const *at = words; status == EXIT_SUCCESS && *at; at++) {
        const char *word = *at;
        bool is_option =
            !options_ended && word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
        if (is_option && text_equal(word, "--")) {
            options_ended = true;
        } else if (is_option) {
            status = word[1] == '-' ? take_long_option(call, &at) : take_short_options(call, &at);
        } else if (call->command) {
            call->operands[call->operand_count++] = word;
        } else {
            status = take_command(call, words, word);
        }
    }
    return status;
}

static int read_global_options(struct invocation *call)
{
    call->client.socket = socket_or_default(option_text(call, "socket"));
    if (!call->client.socket)
        return fail(INSTALLATION_UNREADABLE);
    if (!option_given(call, "all-namespaces"))
        call->namespace_name = text_or(option_text(call, "namespace"), "default");

    const char *timeout = option_text(call, "timeout");
    call->client.timeout = DEFAULT_TIMEOUT;
    if (timeout && (!duration_parse(timeout, &call->client.timeout) || call->client.timeout < 0))
        return usage_error(call, "\"%s\" is not a time: write a number and a unit, such as 30s",
                           timeout);
    return EXIT_SUCCESS;
}

static int check_against_command(const struct invocation *call)
{
    const struct orlop_command *command = call->command;
    if (option_given(call, "all-namespaces") && !(command->flags & ORLOP_COMMAND_LISTS))
        return usage_error(call, "%s does not take -A: name one namespace with -n", command->name);
    if (option_given(call, "no-wait") && !(command->flags & ORLOP_COMMAND_WAITS))
        return usage_error(call, "%s does not take --no-wait", command->name);
    if (call->operand_count < command->least_operands)
        return usage_error(call, "%s needs more arguments", command->name);
    if (call->operand_count > command->most_operands)
        return usage_error(call, "\"%s\" is one argument too many",
                           call->operands[command->most_operands]);
    return EXIT_SUCCESS;
}

int arguments_parse(struct invocation *call, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    *call = (struct invocation){.operands = must(calloc(count + 1, sizeof(*call->operands))),
                                .options = json_object()};
    if (!known_kinds)
        known_kinds = CORE_KINDS;
    int status = take_words(call, words);
    if (status == EXIT_SUCCESS && call->command)
        call->command = command_find(call->command->name, call->operands[0]);
    else if (status == EXIT_SUCCESS && !option_given(call, "version"))
        load_plugins(words);
    if (status == EXIT_SUCCESS)
        status = read_global_options(call);
    if (status == EXIT_SUCCESS && call->command && !option_given(call, "help"))
        status = check_against_command(call);
    return status;
}

void invocation_clear(struct invocation *call)
{
    free(call->operands);
    json_decref(call->options);
}
