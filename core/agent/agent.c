/* The life of an agent. */
#include "agent/agent.h"

#include "agent/blocking.h"
#include "client/client.h"
#include "http/routes.h"
#include "plugin/installation.h"
#include "support/base/file.h"

#include <event2/event.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#define SHUTDOWN_PATIENCE (5 * ORLOP_SECOND)
#define RESIGNATION_PATIENCE (2 * ORLOP_SECOND)

const char *orlop_version(void)
{
    return ORLOP_VERSION;
}

static void on_stop(evutil_socket_t fd, UNUSED short events, void *data)
{
    struct orlop_agent *agent = data;
    eventfd_t ignored = 0;
    eventfd_read(fd, &ignored);
    agent->stop_asked = true;
    blocking_stopped(agent);
    event_base_loopbreak(agent->runtime.loop);
}

static struct event_base *loop_new(void)
{
    struct event_config *options = event_config_new();
    if (!options)
        return NULL;
    event_config_set_flag(options, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                       EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = event_base_new_with_config(options);
    event_config_free(options);
    return loop;
}

const char *agent_unready(const struct orlop_agent *agent)
{
    if (agent->runtime.stopping)
        return "it is stopping";
    if (agent->node->restoring > 0)
        return "volumes are still being mounted";
    if (!claims_synced(agent->claims))
        return "the objects have not been read from the store yet";
    const struct client *client = NULL;
    map_foreach (&agent->clients, client) {
        if (client->unready)
            return client->unready;
    }
    return NULL;
}

static void on_changed(void *data)
{
    struct orlop_agent *agent = data;
    if (!agent->started || agent->runtime.stopping)
        return;
    progress_refresh(agent->progress);
    if (agent->on_ready && !agent_unready(agent))
        TAKE(agent->on_ready)(agent->ready_data);
}

void agent_changed(void *data)
{
    struct orlop_agent *agent = data;
    timer_within(agent->changed, 0);
    agent_poke(agent);
}

struct orlop_agent *orlop_agent_new(orlop_log_fn *log, void *data)
{
    struct orlop_agent *agent = calloc(1, sizeof(*agent));
    if (!agent)
        return NULL;
    log_init(&agent->runtime.log, log, data);
    admission_init(&agent->admission, &agent->runtime, &agent->registry.additions);
    registry_init(&agent->registry, &agent->runtime);
    agent->lock_fd = -1;
    agent->pollable = (struct pollable){-1, -1, -1};
    agent->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct event_base *loop = agent->runtime.loop = loop_new();
    if (loop && agent->stop_fd >= 0) {
        agent->stop_event = event_new(loop, agent->stop_fd, EV_READ | EV_PERSIST, on_stop, agent);
        agent->changed = timer_new(loop, on_changed, agent);
    }
    if (agent->changed && agent->stop_event && event_add(agent->stop_event, NULL) == 0)
        return agent;
    orlop_agent_free(agent);
    return NULL;
}

const char *orlop_agent_error(const struct orlop_agent *agent)
{
    return agent->error.text;
}

static orlop_status too_late(struct orlop_agent *agent)
{
    return fail(&agent->error, ORLOP_INVALID,
                "configure the agent before it is checked or started");
}

orlop_status orlop_agent_load_file(struct orlop_agent *agent, const char *path)
{
    if (agent->settings)
        return too_late(agent);
    if (!text_empty(path))
        return config_load(&agent->config, path, true, &agent->error);
    AUTO_FREE char *installed = installation_path(INSTALLATION_CONFIG_FILE);
    return installed ? config_load(&agent->config, installed, false, &agent->error)
                     : fail(&agent->error, ORLOP_FINAL, INSTALLATION_UNREADABLE);
}

orlop_status orlop_agent_load_text(struct orlop_agent *agent, const char *text)
{
    return agent->settings
               ? too_late(agent)
               : config_load_text(&agent->config, text_or(text, ""), "(text)", &agent->error);
}

orlop_status orlop_agent_set(struct orlop_agent *agent, const char *key, const char *value)
{
    return agent->settings ? too_late(agent)
                           : config_set(&agent->config, key, value, &agent->error);
}

orlop_status orlop_agent_use_installed_socket(struct orlop_agent *agent)
{
    AUTO_FREE char *path = installation_path(INSTALLATION_SOCKET);
    return path ? orlop_agent_set(agent, "socket", path)
                : fail(&agent->error, ORLOP_FINAL, INSTALLATION_UNREADABLE);
}

orlop_status orlop_agent_add_plugin(struct orlop_agent *agent, const struct orlop_plugin *plugin)
{
    if (!plugin)
        return fail(&agent->error, ORLOP_INVALID, "the plugin is NULL");
    return agent->settings ? too_late(agent)
                           : registry_add(&agent->registry, plugin, &agent->error);
}

orlop_status agent_load(struct orlop_agent *agent)
{
    if (agent->checked)
        return ORLOP_OK;
    /* An earlier call got this far and failed: agent->error still holds the cause. */
    if (agent->settings)
        return ORLOP_INVALID;
    orlop_status status = agent_read_settings(agent);
    if (status == ORLOP_OK)
        status = registry_load(&agent->registry, &agent->config,
                               json_text_of(agent->settings, "plugin_dirs"), &agent->error);
    if (status != ORLOP_OK)
        return status;
    agent->runtime.workers =
        workers_new(agent->runtime.loop, (unsigned)agent_setting_number(agent, "workers"));
    agent->checked = agent->runtime.workers;
    return agent->checked ? ORLOP_OK : fail_memory(&agent->error);
}

orlop_status orlop_agent_check(struct orlop_agent *agent)
{
    orlop_status status = agent_load(agent);
    if (status != ORLOP_OK)
        return status;
    AUTO_BUFFER struct buffer failures = {0};
    const struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance) {
        if (instance->state == INSTANCE_FAILED)
            buffer_join(&failures, "\n", text_or(instance->message, instance->context.name));
    }
    return failures.length ? fail(&agent->error, ORLOP_INVALID, "%s", failures.text) : ORLOP_OK;
}

static orlop_status lock_state(struct orlop_agent *agent)
{
    const char *folder = agent->runtime.state_dir;
    AUTO_FREE char *path = text_format("%s/lock", folder);
    if (path && folder_make(folder, 0700))
        agent->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (agent->lock_fd < 0)
        return fail(&agent->error, ORLOP_FINAL, "cannot use the state folder %s: %m%s", folder,
                    errno == EACCES ? "; run as root, or choose another state_dir" : "");
    /* Retry: a child that the last agent forked shares its lock until it calls exec. */
    for (int tries = 0; flock(agent->lock_fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return fail(&agent->error, ORLOP_FINAL, "cannot lock %s: %m", path);
        if (tries == 50)
            return fail(&agent->error, ORLOP_IN_USE,
                        "another agent uses the state folder %s: stop it, or choose another "
                        "state_dir",
                        folder);
        usleep(10000);
    }
    return ORLOP_OK;
}

/* Opens the instance's store or service. */
static orlop_status open_instance(struct orlop_agent *agent, struct instance *instance)
{
    struct client *client = client_for_instance(agent, instance);
    if (!client)
        return fail_memory(&agent->error);
    AUTO_CALL struct call call;
    call_init(&call, &agent->runtime);
    const struct plugin *plugin = instance->plugin;
    struct orlop_call *entered = call_enter(&call, &instance->context);
    orlop_status status =
        call_leave(&call, instance == agent->registry.store
                              ? plugin->store.open(instance->data, entered, &client->public,
                                                   agent->registry.additions.kinds)
                              : plugin->service.open(instance->data, entered, &client->public));
    if (status != ORLOP_OK)
        return fail(&agent->error, status, "%s (%s) failed to start: %s", instance->context.name,
                    text_or(plugin->file, "compiled in"), call.error.text);
    client->opened = instance;
    return ORLOP_OK;
}

static orlop_status open_store(struct orlop_agent *agent)
{
    struct instance *store = agent->registry.store;
    if (!store)
        return fail(&agent->error, ORLOP_INVALID,
                    "no store plugin is enabled: install one, or see plugin_dirs");
    if (store->state != INSTANCE_RUNNING)
        return fail(&agent->error, ORLOP_FINAL, "%s", text_or(store->message, "the store failed"));
    agent->objects = objects_new(store, agent->registry.additions.kinds);
    agent->admission.objects = agent->objects;
    agent->recorder = (struct recorder){.runtime = &agent->runtime, .objects = agent->objects};
    return agent->objects ? open_instance(agent, store) : fail_memory(&agent->error);
}

static orlop_status open_parts(struct orlop_agent *agent)
{
    struct error *error = &agent->error;
    agent->http = http_new(&agent->runtime, agent_setting_number(agent, "client_timeout"));
    orlop_status status = agent->http ? open_store(agent) : fail_memory(error);
    if (status == ORLOP_OK)
        status = node_open(&agent->registry, &agent->node, error);
    agent->collector.node = agent->node;
    const struct claims_setup setup = {agent->node,       agent->objects, &agent->recorder,
                                       &agent->admission, agent_changed,  agent};
    if (status == ORLOP_OK)
        status = claims_open(&setup, &agent->claims, error);
    if (status == ORLOP_OK)
        status = routes_add(agent);
    if (status == ORLOP_OK && agent_setting(agent, "socket"))
        status = http_listen_socket(agent->http, agent_setting(agent, "socket"), error);
    if (status == ORLOP_OK && agent_setting(agent, "listen"))
        status = http_listen_public(agent->http, agent_setting(agent, "listen"), error);
    struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance) {
        if (status == ORLOP_OK && instance->state == INSTANCE_RUNNING &&
            instance->plugin->about.service && instance != agent->registry.store)
            status = open_instance(agent, instance);
    }
    return status;
}

orlop_status orlop_agent_start(struct orlop_agent *agent, orlop_agent_fn *ready, void *data)
{
    if (agent->lock_fd >= 0)
        return fail(&agent->error, ORLOP_INVALID, "an agent can be started only once");
    orlop_status status = agent_load(agent);
    if (status == ORLOP_OK)
        status = lock_state(agent);
    if (status != ORLOP_OK)
        return status;
    registry_start(&agent->registry);
    agent->on_ready = ready;
    agent->ready_data = data;
    status = open_parts(agent);
    agent->started = status == ORLOP_OK;
    return status;
}

const struct orlop_client *orlop_agent_client(struct orlop_agent *agent, const char *name)
{
    if (!agent->checked || !plugin_name_is_valid(name) ||
        map_get(&agent->registry.instances, name) || text_equal(name, CLAIMS_CREATOR)) {
        error_set(&agent->error,
                  "a client needs an agent that is checked or started, and a name of lower-case "
                  "letters, digits, '-' and '_' that no plugin has");
        return NULL;
    }
    struct client *client = client_for_embedder(agent, name);
    if (!client)
        error_set(&agent->error, "cannot set up the client %s: %m", name);
    return client ? &client->public : NULL;
}

static void resign(struct orlop_agent *agent)
{
    int64_t deadline = clock_monotonic() + RESIGNATION_PATIENCE;
    for (int64_t left; claims_resign(agent->claims) && (left = deadline - clock_monotonic()) > 0;) {
        timer_set(agent->changed, left);
        agent_run_loop(agent, EVLOOP_ONCE);
    }
}

static void close_parts(struct orlop_agent *agent)
{
    resign(agent);
    agent->runtime.stopping = true;
    struct client *client = NULL;
    map_foreach (&agent->clients, client) {
        if (client->opened && client->opened != agent->registry.store &&
            client->opened->plugin->service.close)
            client->opened->plugin->service.close(client->opened->data);
        client_silence(client);
    }
    if (agent->node)
        node_cancel(agent->node);
    collector_cancel(&agent->collector);
    map_foreach (&agent->clients, client) {
        if (client->opened && client->opened == agent->registry.store)
            client->opened->plugin->store.close(client->opened->data);
    }
}

/* False if a call hangs. */
static bool drain(struct orlop_agent *agent)
{
    int64_t deadline = clock_monotonic() + SHUTDOWN_PATIENCE;
    struct workers *workers = agent->runtime.workers;
    while (workers && workers_pending(workers) > 0) {
        int64_t left = deadline - clock_monotonic();
        if (left <= 0)
            return false;
        timer_set(agent->changed, left);
        agent_run_loop(agent, EVLOOP_ONCE);
    }
    return true;
}

void orlop_agent_free(struct orlop_agent *agent)
{
    if (!agent)
        return;
    blocking_close(agent);
    close_parts(agent);
    bool drained = drain(agent);
    admission_clear(&agent->admission);
    progress_free(TAKE(agent->progress));
    http_close(agent->http);
    if (!drained) {
        /* Free no more: the hung worker may still use the agent, and needs the state lock held. */
        log_write(&agent->runtime.log, ORLOP_LOG_WARNING, "agent",
                  "a call has not returned, and is abandoned");
        log_close(&agent->runtime.log);
        return;
    }

    /* A plugin's `destroy` may still use its client. */
    struct instance *instance = NULL;
    map_foreach (&agent->registry.instances, instance)
        instance_retire(instance, INSTANCE_DISABLED, NULL);
    claims_free(agent->claims);
    node_free(agent->node);
    map_clear(&agent->clients, client_free);
    map_clear(&agent->pools, free);
    http_free(agent->http);
    collector_clear(&agent->collector);
    recorder_clear(&agent->recorder);
    objects_free(agent->objects);
    registry_clear(&agent->registry);
    workers_free(agent->runtime.workers);
    timer_free(agent->changed);
    if (agent->stop_event)
        event_free(agent->stop_event);
    if (agent->runtime.loop)
        event_base_free(agent->runtime.loop);
    pollable_clear(&agent->pollable);
    cleanup_close(&agent->stop_fd);
    cleanup_close(&agent->lock_fd);
    json_decref(agent->settings);
    config_release(&agent->config);
    free(agent);
}
