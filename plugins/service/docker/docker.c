/* The docker service, a volume plugin for Docker and Podman: its settings and life cycle. */
#include "docker.h"

static const struct orlop_setting settings[] = {
    {"socket", ORLOP_SETTING_PATH, 0, "/run/docker/plugins/orlop.sock",
     "Where Docker calls it; the driver is named after this file"},
    {"podman_socket", ORLOP_SETTING_PATH, 0, NULL, "Where Podman calls it; by default nowhere"},
    {"size", ORLOP_SETTING_SIZE, 0, "1Gi", "The size of a volume whose options give none"},
    {0},
};

static void on_claim(void *data, const struct orlop_object_change *change)
{
    struct docker *docker = data;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        docker->synced = true;
        docker->api->timer_set(docker->wake, 0);
    } else if (text_equal(change->namespace_name, NAMESPACE)) {
        if (change->type == ORLOP_OBJECT_PUT &&
            (strstr(change->json, ANNOTATION_VOLUME) || strstr(change->json, ANNOTATION_VISIBLE)))
            json_object_set_new(docker->marked, change->name, json_true());
        else
            json_object_del(docker->marked, change->name);
    }
}

static void examine(void *data, struct orlop_call *call)
{
    const struct engine *engine = data;
    bool is_there = access(engine->socket, F_OK) == 0;
    const char *what =
        orlop_format(call, is_there ? "serving %s on %s" : "%s's socket %s has been removed",
                     engine->name, engine->socket);
    if (what)
        call->host->finding(call, is_there ? ORLOP_FINDING_OK : ORLOP_FINDING_ERROR, what,
                            is_there ? NULL : "restart orlopd");
}

static orlop_status docker_open(void *instance, struct orlop_call *call,
                                const struct orlop_client *client)
{
    struct docker *docker = instance;
    const struct orlop_api *api = client->api;
    if (client->flags & ORLOP_CLIENT_SHARED_STORE)
        return orlop_fail(call, ORLOP_UNSUPPORTED,
                          "with a shared store, tenants could put their claims in the place of an "
                          "engine's volumes: set plugins.%s.enabled = false",
                          client->context->name);
    docker->client = client;
    docker->api = api;
    docker->wake = api->timer_new(client, calls_wake, docker);
    if (!docker->wake || api->object_watch(client, KIND_CLAIM, on_claim, docker) != ORLOP_OK ||
        api->add_validator(client, KIND_CLAIM, marks_validate, docker) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    for (size_t i = 0; i < ARRAY_SIZE(docker->engines); i++) {
        struct engine *engine = &docker->engines[i];
        if (engine->socket &&
            (api->add_socket(client, engine->socket, calls_accept, engine) != ORLOP_OK ||
             api->add_doctor(client, examine, engine) != ORLOP_OK))
            return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    }
    create_clean_up(docker);
    return ORLOP_OK;
}

static void docker_close(void *instance)
{
    calls_close(instance);
}

static void docker_destroy(void *instance)
{
    struct docker *docker = instance;
    json_decref(docker->marked);
    free(docker);
}

static orlop_status docker_create(struct orlop_call *call, void **instance)
{
    AUTO_FREE struct docker *docker = malloc(sizeof(*docker));
    json_t *marked = docker ? json_object() : NULL;
    if (!marked)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    *docker = (struct docker){
        .engines = {{docker, "Docker", call->host->setting_text(call->context, "socket")},
                    {docker, "Podman", call->host->setting_text(call->context, "podman_socket")}},
        .default_size = call->host->setting_text(call->context, "size"),
        .marked = marked};
    TAILQ_INIT(&docker->calls);
    *instance = TAKE(docker);
    return ORLOP_OK;
}

static const struct orlop_service_ops service = {
    .size = sizeof(service),
    .open = docker_open,
    .close = docker_close,
    .annotations = docker_annotations,
    .claim_options = docker_options,
    .views = docker_views,
};

ORLOP_PLUGIN(.name = "docker", .summary = "volumes for Docker and Podman", .version = ORLOP_VERSION,
             .flags = ORLOP_PLUGIN_STANDALONE, .settings = settings, .create = docker_create,
             .destroy = docker_destroy, .service = &service);
