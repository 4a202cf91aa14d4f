/* A program that embeds the agent, with one thread and blocking calls: it makes a volume, mounts
 * it, grows it, and gives it back.
 *
 *     cc stepwise.c $(pkg-config --cflags --libs orlop) -o stepwise
 *     sudo ./stepwise STATE-FOLDER MOUNT-POINT [PLUGIN-FOLDER]
 */
#include <orlop/agent.h>
#include <orlop/blocking.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#define VOLUME "stepwise"
#define MIB (UINT64_C(1) << 20)

/* Reports a failure, and frees the reply. */
static int succeeded(orlop_status status, const struct orlop_reply **reply)
{
    if (status != ORLOP_OK)
        fprintf(stderr, "stepwise: %s: %s\n", orlop_status_text(status), (*reply)->message);
    orlop_reply_free(*reply);
    return status == ORLOP_OK;
}

static int show_size(const char *path)
{
    struct statvfs space;
    if (statvfs(path, &space) < 0) {
        perror(path);
        return 0;
    }
    printf("stepwise has %llu MiB\n", (unsigned long long)space.f_blocks * space.f_frsize / MIB);
    return 1;
}

static int use_volume(struct orlop_blocking *calls, const char *path)
{
    const struct orlop_volume_request volume = {
        .size = sizeof(volume), .name = VOLUME, .bytes = 320 * MIB};
    const struct orlop_consumer consumer = {.size = sizeof(consumer),
                                            .flags = ORLOP_CONSUMER_ROLL_BACK,
                                            .volume = VOLUME,
                                            .path = path};
    const uint32_t wholly = ORLOP_GROW_STORAGE | ORLOP_GROW_FILESYSTEM;
    const struct orlop_reply *reply = NULL;

    return succeeded(orlop_blocking_volume_create(calls, &volume, &reply), &reply) &&
           succeeded(orlop_blocking_consumer_mount(calls, &consumer, &reply), &reply) &&
           show_size(path) &&
           succeeded(orlop_blocking_volume_grow(calls, VOLUME, 640 * MIB, wholly, &reply),
                     &reply) &&
           show_size(path) &&
           succeeded(orlop_blocking_consumer_release(calls, path, &reply), &reply) &&
           succeeded(orlop_blocking_volume_destroy(calls, VOLUME, &reply), &reply);
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4) {
        fputs("Usage: stepwise STATE-FOLDER MOUNT-POINT [PLUGIN-FOLDER] (all absolute)\n", stderr);
        return 2;
    }
    struct orlop_agent *agent = orlop_agent_new(NULL, NULL);
    if (!agent)
        return EXIT_FAILURE;
    struct orlop_blocking *calls = NULL;
    if (orlop_agent_set(agent, "state_dir", argv[1]) == ORLOP_OK &&
        (argc == 3 || orlop_agent_set(agent, "plugin_dirs", argv[3]) == ORLOP_OK) &&
        orlop_agent_start(agent, NULL, NULL) == ORLOP_OK)
        calls = orlop_blocking_new(orlop_agent_client(agent, "stepwise"));
    if (!calls)
        fprintf(stderr, "stepwise: %s\n", orlop_agent_error(agent));
    int used = calls && use_volume(calls, argv[2]);
    orlop_blocking_free(calls);
    orlop_agent_free(agent);
    return used ? EXIT_SUCCESS : EXIT_FAILURE;
}
