/* orlop: the command-line client of orlopd. */
#include "programs/orlop/arguments.h"
#include "programs/orlop/help.h"
#include "programs/orlop/plugins.h"

static void *allocate(size_t size)
{
    return must(malloc(size));
}

static int dispatch(struct invocation *call)
{
    if (option_given(call, "help")) {
        help_print(call->command);
        return EXIT_SUCCESS;
    }
    if (option_given(call, "version"))
        return command_find("version", NULL)->run(plugins_invocation(call));
    if (call->command)
        return call->command->run(plugins_invocation(call));
    help_print(NULL);
    return EXIT_USAGE;
}

int main(UNUSED int argc, const char **argv)
{
    /* So that no JSON value needs checking for want of memory. */
    json_set_alloc_funcs(allocate, free);
    CLEANUP(invocation_clear) struct invocation call = {0};
    int status = arguments_parse(&call, argv + 1);
    if (status == EXIT_SUCCESS)
        status = dispatch(&call);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail("cannot write the output: %m");
    return status;
}
