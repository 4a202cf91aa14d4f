/* orlopd: the agent as a program. It uses only the public headers, as any embedder would. */
#include "output.h"

#include <errno.h>
#include <getopt.h>
#include <jansson.h>
#include <malloc.h>
#include <orlop/agent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: orlopd [OPTION]...\n"
    "Provisions, mounts and grows volumes. It stays in the foreground, and logs to stderr.\n"
    "SIGHUP reloads the configuration. Stopping it unmounts nothing.\n"
    "\n"
    "  -c, --config FILE    read FILE, then the conf.d beside it\n"
    "      --state-dir DIR  keep records, objects and the default pool there\n"
    "      --socket PATH    serve the API there\n"
    "      --set KEY=VALUE  override a setting, such as plugins.loop.reserve=5Gi\n"
    "      --check-config   check the settings and the plugins, and exit\n"
    "      --version        print the version\n"
    "  -h, --help           print this\n"
    "\n"
    "Installed in /usr or /usr/local, it uses /var/lib/orlop and /run/orlop/orlop.sock by "
    "default.\n"
    "Example: orlopd & orlop create data --size 512Mi --mount /srv/data\n";

enum {
    OPTION_STATE_DIR = 256,
    OPTION_SOCKET,
    OPTION_SET,
    OPTION_CHECK,
    OPTION_VERSION
};

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"state-dir", required_argument, NULL, OPTION_STATE_DIR},
    {"socket", required_argument, NULL, OPTION_SOCKET},
    {"set", required_argument, NULL, OPTION_SET},
    {"check-config", no_argument, NULL, OPTION_CHECK},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct command_line {
    int argc;
    char **argv;
    /* Where relative paths start from. */
    char *folder;
    const char *config_file;
    bool check_only;
    struct output *output;
};

/* For the signal handler. It also keeps the agent reachable if a hung call prevents freeing it. */
static struct orlop_agent *volatile running_agent;

static volatile sig_atomic_t reload_fd = -1;

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGHUP)
        eventfd_write(reload_fd, 1);
    else
        orlop_agent_stop(running_agent);
    errno = saved;
}

static void on_ready(void *data)
{
    const struct command_line *line = data;
    output_log(line->output, ORLOP_LOG_INFO, "orlopd", "ready");
    output_notify("READY=1");
}

/* Returns an exit status, or -1 to go on. */
static int read_command_line(int argc, char **argv, struct command_line *line)
{
    for (int option; (option = getopt_long(argc, argv, "c:h", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == OPTION_VERSION)
            return printf("orlopd %s\n", orlop_version()) < 0;
        if (option == OPTION_SET && !strchr(optarg, '='))
            fprintf(stderr, "orlopd: --set takes KEY=VALUE, not \"%s\"\n", optarg);
        if (option == '?' || (option == OPTION_SET && !strchr(optarg, '='))) {
            fputs("Try orlopd --help.\n", stderr);
            return EXIT_USAGE;
        }
        if (option == 'c')
            line->config_file = optarg;
        line->check_only |= option == OPTION_CHECK;
    }
    if (optind == argc)
        return -1;
    fprintf(stderr, "orlopd: unexpected argument \"%s\". Try orlopd --help.\n", argv[optind]);
    return EXIT_USAGE;
}

/* On the command line, unlike in a file, a path may be relative. The result is allocated. */
static char *full_path(const struct command_line *line, const char *path)
{
    char *full = NULL;
    bool relative = *path && *path != '/' && line->folder;
    return asprintf(&full, "%s%s%s", relative ? line->folder : "", relative ? "/" : "", path) < 0
               ? NULL
               : full;
}

static orlop_status set_path(struct orlop_agent *agent, const struct command_line *line,
                             const char *key, const char *path)
{
    char *full = full_path(line, path);
    orlop_status status = orlop_agent_set(agent, key, full);
    free(full);
    return status;
}

static orlop_status set_pair(struct orlop_agent *agent, const char *pair)
{
    size_t length = strcspn(pair, "=");
    char *key = strndup(pair, length);
    orlop_status status = orlop_agent_set(agent, key, pair + length + 1);
    free(key);
    return status;
}

static orlop_status configure(struct orlop_agent *agent, const struct command_line *line)
{
    char *file = line->config_file ? full_path(line, line->config_file) : NULL;
    /* The program differs from the library in these two defaults. */
    orlop_status status = orlop_agent_use_installed_socket(agent);
    if (status == ORLOP_OK)
        status = orlop_agent_set(agent, "direct_children", "true");
    if (status == ORLOP_OK)
        status = orlop_agent_load_file(agent, file ? file : line->config_file);
    free(file);
    /* A second pass, since these override the file wherever they stand. */
    optind = 0;
    for (int option; status == ORLOP_OK &&
                     (option = getopt_long(line->argc, line->argv, "c:h", options, NULL)) != -1;) {
        if (option == OPTION_STATE_DIR)
            status = set_path(agent, line, "state_dir", optarg);
        else if (option == OPTION_SOCKET)
            status = set_path(agent, line, "socket", optarg);
        else if (option == OPTION_SET)
            status = set_pair(agent, optarg);
    }
    return status;
}

static void reload(void *data, int32_t fd, uint32_t events)
{
    const struct command_line *line = data;
    eventfd_t count = 0;
    struct orlop_agent *fresh = orlop_agent_new(NULL, NULL);
    if ((events & ORLOP_IO_READ) && eventfd_read(fd, &count) == 0 && fresh) {
        bool readable = configure(fresh, line) == ORLOP_OK;
        orlop_status status = readable ? orlop_agent_reload(running_agent, fresh) : ORLOP_INVALID;
        bool applied = status == ORLOP_OK || status == ORLOP_UNSUPPORTED;
        if (status != ORLOP_OK)
            output_log(line->output, applied ? ORLOP_LOG_WARNING : ORLOP_LOG_ERROR, "orlopd",
                       orlop_agent_error(readable ? running_agent : fresh));
        output_log(line->output, ORLOP_LOG_INFO, "orlopd",
                   applied ? "reloaded" : "the configuration stays as it was");
    }
    orlop_agent_free(fresh);
}

static void prepare_process(void)
{
#ifdef M_ARENA_MAX
    /* Each worker would otherwise keep a heap of its own. */
    mallopt(M_ARENA_MAX, 1);
#endif
    umask(022);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max < 65536 ? files.rlim_max : 65536;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    reload_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    const struct sigaction handle = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    const struct sigaction standard = {.sa_handler = SIG_DFL};
    sigaction(SIGTERM, &handle, NULL);
    sigaction(SIGINT, &handle, NULL);
    sigaction(SIGHUP, &handle, NULL);
    sigaction(SIGPIPE, &ignore, NULL);
    /* If our parent left SIGCHLD ignored, we could not get our children's exit statuses. */
    sigaction(SIGCHLD, &standard, NULL);
}

static orlop_status run(struct orlop_agent *agent, struct command_line *line)
{
    prepare_process();
    /* Only to learn the log's format: `start` reports whatever is wrong. */
    orlop_agent_check(agent);
    const char *format = orlop_agent_get(agent, "log_format");
    line->output->json = format && strcmp(format, "json") == 0;

    orlop_status status = orlop_agent_start(agent, on_ready, line);
    const struct orlop_client *client =
        status == ORLOP_OK ? orlop_agent_client(agent, "orlopd") : NULL;
    if (client)
        client->api->io_new(client, reload_fd, ORLOP_IO_READ, reload, line);
    /* Leave the working directory, which would keep its filesystem from being unmounted. */
    if (status == ORLOP_OK && chdir("/") == 0)
        status = orlop_agent_run(agent);
    output_notify("STOPPING=1");
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigaction(SIGTERM, &ignore, NULL);
    sigaction(SIGINT, &ignore, NULL);
    return status;
}

/* jansson mishandles a failed allocation: it silently drops a byte or a key. So a brief shortage is
 * waited out, and a lasting one ends the agent, which harms no volume. */
static void *allocate_or_end(size_t bytes)
{
    int saved = errno;
    for (int tries = 0; tries < 500; tries++) {
        void *memory = malloc(bytes);
        errno = saved;
        if (memory)
            return memory;
        usleep(10000);
    }
    fputs("orlopd: out of memory: give it more, and start it again\n", stderr);
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(allocate_or_end, free);
    struct output output = {0};
    struct command_line line = {.argc = argc, .argv = argv, .output = &output};
    int early_exit = read_command_line(argc, argv, &line);
    if (early_exit >= 0)
        return early_exit;
    struct orlop_agent *agent = running_agent = orlop_agent_new(output_log, &output);
    if (!agent) {
        perror("orlopd");
        return EXIT_FAILURE;
    }
    line.folder = getcwd(NULL, 0);
    orlop_status status = configure(agent, &line);
    if (status == ORLOP_OK)
        status = line.check_only ? orlop_agent_check(agent) : run(agent, &line);
    if (status != ORLOP_OK && output.json)
        output_log(&output, ORLOP_LOG_ERROR, "orlopd", orlop_agent_error(agent));
    else if (status != ORLOP_OK)
        fprintf(stderr, "orlopd: %s\n", orlop_agent_error(agent));
    else if (line.check_only)
        puts("The configuration is valid.");
    orlop_agent_free(agent);
    free(line.folder);
    return status == ORLOP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
