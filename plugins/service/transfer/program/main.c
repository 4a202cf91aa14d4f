#include "program.h"
#include "protocol.h"
#include "support/schema/rules.h"

#include <signal.h>
#include <sys/resource.h>

/* The words that commands.c passes. Pairs of an option and its value follow. */
enum {
    WORD_COMMAND = 1,
    WORD_USAGE,
    WORD_SOCKET,
    WORD_NAMESPACE,
    WORD_TIMEOUT,
    WORD_OPERAND,
    WORD_COUNT
};

static void *allocate(size_t size)
{
    return must(malloc(size));
}

/* The agent notices the end of the process, and clears all else away. */
static void on_signal(int number)
{
    static const char message[] = "\norlop: interrupted\n";
    if (unfinished_file)
        unlink(unfinished_file);
    UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);
    signal(number, SIG_DFL);
    raise(number);
}

static void prepare_process(void)
{
    json_set_alloc_funcs(allocate, free);
    known_kinds = CORE_KINDS;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        /* One that is ignored, as under nohup, stays so. */
        if (signal(endings[i], on_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    }
    /* A walk holds two descriptors for each level of folders. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, const char **argv)
{
    prepare_process();
    int64_t timeout = 0;
    if (argc < WORD_COUNT || !text_to_integer(argv[WORD_TIMEOUT], &timeout)) {
        fail(PROGRAM_NAME " is run by orlop export, orlop import and orlop move");
        return EXIT_USAGE;
    }
    const struct orlop_command command = {
        .size = sizeof(command), .name = argv[WORD_COMMAND], .usage = argv[WORD_USAGE]};
    json_auto_t *options = json_object();
    for (int i = WORD_COUNT; i + 1 < argc; i += 2)
        options_add(options, argv[i], argv[i + 1]);
    struct invocation call = {.command = &command,
                              .operands = (const char *[]){argv[WORD_OPERAND], NULL},
                              .operand_count = 1,
                              .options = options,
                              .namespace_name = argv[WORD_NAMESPACE],
                              .client = {argv[WORD_SOCKET], timeout}};
    int status = text_equal(command.name, "export")   ? run_export(&call)
                 : text_equal(command.name, "import") ? run_import(&call)
                                                      : run_move(&call);
    show_progress(NULL);
    return fflush(stdout) == 0 ? status : fail("cannot write the output: %m");
}
