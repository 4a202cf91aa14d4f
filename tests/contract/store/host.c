/* The host is a real agent, with its settings, loop and workers. Only its controllers are kept from
 * the store, so that the test alone writes to it. */
#include "host.h"

#include "support/base/text.h"
#include "support/testing.h"

#include <dlfcn.h>

#define MOMENT (10 * ORLOP_MILLISECOND)

const struct orlop_kind *const host_kinds[] = {
    &CLASS_KIND,
    &VOLUME_KIND,
    &CLAIM_KIND,
    &CRONJOB_KIND,
    &JOB_KIND,
    &EVENT_KIND,
    &(const struct orlop_kind){sizeof(struct orlop_kind), 0, KIND_NODE, "v1", "nodes", "no"},
    &(const struct orlop_kind){sizeof(struct orlop_kind), ORLOP_KIND_NAMESPACED, KIND_LEASE,
                               API_COORDINATION, "leases"},
    NULL};

static orlop_status watch_nothing(UNUSED void *instance, UNUSED const char *kind,
                                  UNUSED const char *namespace_name, UNUSED store_watch_fn *changed,
                                  UNUSED void *data)
{
    return ORLOP_OK;
}

static orlop_status refuse(UNUSED void *instance, UNUSED const struct store_request *request,
                           UNUSED store_done_fn *done, UNUSED void *data)
{
    return ORLOP_TRANSIENT;
}

/* A slot is given nothing of ours, so the host that is starting is kept here. */
static struct host *starting;

static orlop_status open_store(void *instance, struct orlop_call *call,
                               const struct orlop_client *client,
                               UNUSED const struct orlop_kind *const *kinds)
{
    starting->instance = instance;
    return starting->ops->open(instance, call, client, host_kinds);
}

static void set(struct host *host, const char *key, const char *value)
{
    ck_assert_int_eq(orlop_agent_set(host->agent, key, value), ORLOP_OK);
}

static void load(struct host *host, const char *file)
{
    AUTO_FREE char *path = text_format(TEST_BUILD_DIR "/lib/orlop/%s", file);
    void *library = dlopen(path, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    host->plugin = *(const struct orlop_plugin *)dlsym(library, "orlop_plugin_entry");
    host->ops = host->plugin.store;
    host->shown = *host->ops;
    host->shown.open = open_store;
    host->shown.watch = watch_nothing;
    host->shown.request = refuse;
    host->plugin.store = &host->shown;
    ck_assert_int_eq(orlop_agent_add_plugin(host->agent, &host->plugin), ORLOP_OK);
}

static void moment_passed(void *host)
{
    host_wake(host);
}

orlop_status host_start(struct host *host, const char *file, const char *state_dir,
                        const struct orlop_pair *settings)
{
    *host = (struct host){.agent = orlop_agent_new(NULL, NULL)};
    ck_assert_ptr_nonnull(host->agent);
    load(host, file);
    set(host, "state_dir", state_dir);
    set(host, "plugin_dirs", state_dir);
    set(host, "socket", "");
    set(host, "node_name", HOST_NODE);
    for (; settings && settings->key; settings++) {
        AUTO_FREE char *key = text_format("plugins.%s.%s", host->plugin.name, settings->key);
        set(host, key, settings->value);
    }
    starting = host;
    orlop_status status = orlop_agent_start(host->agent, NULL, NULL);
    starting = NULL;
    if (status != ORLOP_OK) {
        snprintf(host->error, sizeof(host->error), "%s", orlop_agent_error(host->agent));
        host_stop(host);
        return status;
    }
    host->client = orlop_agent_client(host->agent, "test");
    ck_assert_ptr_nonnull(host->client);
    host->timer = host->client->api->timer_new(host->client, moment_passed, host);
    return ORLOP_OK;
}

void host_stop(struct host *host)
{
    orlop_agent_free(TAKE(host->agent));
}

void host_run(struct host *host)
{
    host->client->api->timer_set(host->timer, MOMENT);
    ck_assert_int_eq(orlop_agent_run(host->agent), ORLOP_OK);
}

void host_wake(struct host *host)
{
    if (host->agent)
        orlop_agent_stop(host->agent);
}
