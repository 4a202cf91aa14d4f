/* orlop-plugin. The orlop command has checked the arguments, and passes each option as one word:
 *
 *     orlop-plugin new KIND NAME | crd FILE | info|check FILE [--NAME=VALUE]...
 */
#include "support/time/clock.h"
#include "vendor.h"

#include <orlop/volume.h>

#define YEAR (8760 * (3600 * ORLOP_SECOND))

int complain(int status, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "error: %s\n", error.text);
    return status;
}

void vendor_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(4) | JSON_ENSURE_ASCII);
    putchar('\n');
}

static int usage(void)
{
    return complain(EXIT_USAGE, "run this program as \"orlop plugin\": see orlop help plugin");
}

static bool add_pair(struct orlop_pair *pairs, char *text)
{
    while (pairs->key)
        pairs++;
    pairs->key = strsep(&text, "=");
    pairs->value = text;
    return text;
}

static bool take_single(struct check_options *options, const char *name, const char *value)
{
    struct contract_terms *terms = &options->terms;
    if (text_equal(name, "--raw"))
        options->plugin.spec_flags = ORLOP_SPEC_BLOCK;
    else if (text_equal(name, "--existing"))
        terms->existing = value;
    else if (text_equal(name, "--type"))
        terms->type = value;
    else if (text_equal(name, "--only"))
        options->only = value;
    else if (text_equal(name, "--output"))
        options->as_json = true;
    else if (text_equal(name, "--verbose"))
        terms->verbose = true;
    else if (!text_equal(name, "--timeout") || !duration_parse(value, &terms->call_timeout))
        return false;
    if (terms->call_timeout <= 0 || terms->call_timeout > YEAR)
        terms->call_timeout = YEAR;
    return true;
}

static int check(const char *file, char **words, size_t count)
{
    AUTO_FREE struct orlop_pair *settings = calloc(count + 1, sizeof(*settings));
    AUTO_FREE struct orlop_pair *parameters = calloc(count + 1, sizeof(*parameters));
    AUTO_FREE const char **expressions = calloc(count + 1, sizeof(*expressions));
    if (!settings || !parameters || !expressions)
        return complain(EXIT_FAILURE, "out of memory");
    struct check_options options = {
        .plugin = {file, settings, parameters},
        .terms = {.expressions = expressions, .call_timeout = CONTRACT_CALL_TIMEOUT}};
    for (size_t i = 0, samples = 0; i < count; i++) {
        char *value = words[i];
        const char *name = strsep(&value, "=");
        bool known = value;
        if (text_equal(name, "--set"))
            known = known && add_pair(settings, value);
        else if (text_equal(name, "--parameter"))
            known = known && add_pair(parameters, value);
        else if (text_equal(name, "--expression"))
            expressions[samples++] = value;
        else
            known = known && take_single(&options, name, value);
        if (!known)
            return usage();
    }
    return vendor_check(&options);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 4 && text_equal(argv[1], "new"))
        return vendor_new(argv[2], argv[3]);
    bool as_json = argc == 4 && text_equal(argv[3], "--output=json");
    if (argc == 3 + as_json && text_equal(argv[1], "info"))
        return vendor_info(argv[2], as_json);
    if (argc == 3 && text_equal(argv[1], "crd"))
        return vendor_crd(argv[2]);
    if (argc >= 3 && text_equal(argv[1], "check"))
        return check(argv[2], argv + 3, (size_t)argc - 3);
    return usage();
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILURE, "cannot write the output: %m");
    return status;
}
