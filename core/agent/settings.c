/* The core's own settings. */
#include "config/settings.h"

#include "agent/agent.h"
#include "http/listen.h"
#include "plugin/installation.h"
#include "support/base/file.h"

#include <ctype.h>

static const struct orlop_setting core_settings[] = {
    {"state_dir", ORLOP_SETTING_PATH, ORLOP_SETTING_REQUIRED},
    {"socket", ORLOP_SETTING_PATH},
    {"listen", ORLOP_SETTING_TEXT},
    {"node_name", ORLOP_SETTING_TEXT},
    {"driver_name", ORLOP_SETTING_TEXT, 0, "csi.orlop.io"},
    {"plugin_dirs", ORLOP_SETTING_TEXT},
    {"log_level", ORLOP_SETTING_TEXT, 0, "info"},
    {"log_format", ORLOP_SETTING_TEXT, 0, "text"},
    {"direct_children", ORLOP_SETTING_BOOLEAN, 0, "false"},
    {"workers", ORLOP_SETTING_INTEGER, 0, "8"},
    {"call_timeout", ORLOP_SETTING_DURATION, 0, "10m"},
    {"client_timeout", ORLOP_SETTING_DURATION, 0, "1m"},
    {"resync_interval", ORLOP_SETTING_DURATION, 0, "10m"},
    {"health_interval", ORLOP_SETTING_DURATION, 0, "5s"},
    {"pool_interval", ORLOP_SETTING_DURATION, 0, "1m"},
    {"trim", ORLOP_SETTING_BOOLEAN, 0, "true"},
    {"secrets_dir", ORLOP_SETTING_PATH, 0, "/etc/orlop/secrets"},
    {"lease_namespace", ORLOP_SETTING_TEXT, 0, "kube-system"},
    {"lease_duration", ORLOP_SETTING_DURATION, 0, "15s"},
    {0},
};

/* Declared only so that a misspelt "plugins" gets a suggestion. */
static const struct orlop_setting sections[] = {{"plugins", ORLOP_SETTING_TEXT}, {0}};

const char *agent_setting(const struct orlop_agent *agent, const char *name)
{
    return text_or(json_text_of(agent->settings, name), NULL);
}

int64_t agent_setting_number(const struct orlop_agent *agent, const char *name)
{
    return settings_number(core_settings, agent->settings, name);
}

static orlop_status refuse(struct orlop_agent *agent, const char *name, const char *expectation)
{
    const struct config_entry *entry = map_get(&agent->config.entries, name);
    return fail(&agent->error, ORLOP_INVALID, "%s%s%s must be %s, not \"%s\"",
                entry ? entry->origin : "", entry ? ": " : "", name, expectation,
                text_or(agent_setting(agent, name), ""));
}

static bool is_domain_name(const char *name, size_t longest)
{
    size_t length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") : 0;
    return length > 0 && length <= longest && !name[length] && isalnum((unsigned char)name[0]) &&
           isalnum((unsigned char)name[length - 1]);
}

/* As the kubelet names its node; a character that no node's name may hold becomes '-'. */
static json_t *default_node_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    if (!text_empty(getenv("ORLOP_NODE_NAME")))
        return json_from_text(getenv("ORLOP_NODE_NAME"));
    gethostname(name, sizeof(name) - 1);
    for (char *at = name; *at; at++)
        *at = isascii(*at) && (isalnum(*at) || *at == '.') ? (char)tolower(*at) : '-';
    return json_string(is_domain_name(name, 63) ? name : "localhost");
}

/* Normalizes a path, since paths are compared as text. */
static json_t *plain_path(const char *path)
{
    AUTO_BUFFER struct buffer plain = {0};
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length > 1 || (length == 1 && *path != '.'))
            buffer_printf(&plain, "/%.*s", (int)length, path);
    }
    AUTO_FREE char *real = strstr(buffer_text(&plain), "/..") ? realpath(plain.text, NULL) : NULL;
    return json_from_text(text_or(real, buffer_text(&plain)));
}

static orlop_status check_values(struct orlop_agent *agent)
{
    const struct config_entry *section = map_get(&agent->config.entries, "plugins");
    int64_t workers = agent_setting_number(agent, "workers");
    if (section && section->type != CONFIG_GROUP)
        return refuse(agent, "plugins", "a group, as in plugins = { loop = { ... }; }");
    if (!path_is_clean(agent_setting(agent, "state_dir")))
        return refuse(agent, "state_dir", "a folder below /, with no \"..\"");
    if (!is_domain_name(agent_setting(agent, "node_name"), 253))
        return refuse(agent, "node_name", "lower-case letters, digits, '-' and '.'");
    if (!is_domain_name(agent_setting(agent, "driver_name"), 63))
        return refuse(agent, "driver_name", "at most 63 lower-case letters, digits, '-' and '.'");
    if (!is_domain_name(agent_setting(agent, "lease_namespace"), 63))
        return refuse(agent, "lease_namespace", "the name of a namespace");
    if (!agent_setting(agent, "secrets_dir"))
        return refuse(agent, "secrets_dir", "a folder");
    if (!log_set_level(&agent->runtime.log, agent_setting(agent, "log_level")))
        return refuse(agent, "log_level", "error, warning, info or debug");
    const char *format = agent_setting(agent, "log_format");
    if (!text_equal(format, "text") && !text_equal(format, "json"))
        return refuse(agent, "log_format", "text or json");
    if (workers < 1 || workers > 1024)
        return refuse(agent, "workers", "between 1 and 1024");
    struct sockaddr_storage address;
    int length = 0;
    const char *listen = agent_setting(agent, "listen");
    if (listen && !listen_parse_address(listen, &address, &length))
        return refuse(agent, "listen", "\"PORT\" for loopback, or \"ADDRESS:PORT\" in numbers");
    static const char *const durations[] = {"call_timeout",    "client_timeout", "resync_interval",
                                            "health_interval", "pool_interval",  "lease_duration"};
    for (size_t i = 0; i < ARRAY_SIZE(durations); i++) {
        int64_t duration = agent_setting_number(agent, durations[i]);
        if (duration < ORLOP_SECOND || duration > 8760 * (3600 * ORLOP_SECOND))
            return refuse(agent, durations[i], "between 1s and 8760h");
    }
    return ORLOP_OK;
}

static orlop_status default_state_dir(struct orlop_agent *agent)
{
    if (map_get(&agent->config.entries, "state_dir"))
        return ORLOP_OK;
    AUTO_FREE char *path = installation_path(INSTALLATION_STATE_DIR);
    return path ? config_set(&agent->config, "state_dir", path, &agent->error)
                : fail(&agent->error, ORLOP_FINAL, INSTALLATION_UNREADABLE);
}

orlop_status agent_read_settings(struct orlop_agent *agent)
{
    json_t *values = agent->settings = json_object();
    if (!values)
        return fail_memory(&agent->error);
    orlop_status status = default_state_dir(agent);
    if (status == ORLOP_OK)
        status = settings_read(&agent->config, "", core_settings, sections, values, &agent->error);
    if (status != ORLOP_OK)
        return status;
    if (!agent_setting(agent, "node_name"))
        json_object_set_new(values, "node_name", default_node_name());
    json_object_set_new(values, "state_dir", plain_path(agent_setting(agent, "state_dir")));

    struct runtime *runtime = &agent->runtime;
    runtime->state_dir = agent_setting(agent, "state_dir");
    runtime->node_name = agent_setting(agent, "node_name");
    runtime->driver_name = agent_setting(agent, "driver_name");
    runtime->secrets_dir = agent_setting(agent, "secrets_dir");
    runtime->lease_namespace = agent_setting(agent, "lease_namespace");
    runtime->lease_duration = agent_setting_number(agent, "lease_duration");
    runtime->direct_children = agent_setting_number(agent, "direct_children");
    runtime->call_timeout = agent_setting_number(agent, "call_timeout");
    runtime->health_interval = agent_setting_number(agent, "health_interval");
    runtime->pool_interval = agent_setting_number(agent, "pool_interval");
    runtime->trims = agent_setting_number(agent, "trim");
    runtime->resync_interval = agent_setting_number(agent, "resync_interval");
    return check_values(agent);
}

const char *orlop_agent_get(const struct orlop_agent *agent, const char *key)
{
    return agent_setting(agent, key);
}

static bool is_reloadable(const char *key)
{
    return text_equal(key, "log_level") || text_equal(key, "call_timeout") ||
           text_equal(key, "resync_interval");
}

/* Lists the keys that `other` lacks; with `compare`, also those that have another value there. */
static void list_changes(const struct config *config, const struct config *other, bool compare,
                         struct buffer *keys)
{
    const struct config_entry *entry = NULL;
    map_foreach (&config->entries, entry) {
        const struct config_entry *twin = map_get(&other->entries, entry->key);
        bool changed = !twin || (compare && !text_equal(twin->value, entry->value));
        if (changed && !is_reloadable(entry->key) && !text_equal(entry->key, "plugins"))
            buffer_join(keys, ", ", entry->key);
    }
}

orlop_status orlop_agent_reload(struct orlop_agent *agent, struct orlop_agent *fresh)
{
    if (!agent->checked)
        return fail(&agent->error, ORLOP_INVALID, "the agent has not been started");
    orlop_status status = agent_load(fresh);
    if (status != ORLOP_OK)
        return fail(&agent->error, status, "%s", fresh->error.text);
    agent->runtime.log.level = fresh->runtime.log.level;
    agent->runtime.call_timeout = fresh->runtime.call_timeout;
    agent->runtime.resync_interval = fresh->runtime.resync_interval;

    AUTO_BUFFER struct buffer keys = {0};
    list_changes(&fresh->config, &agent->config, true, &keys);
    list_changes(&agent->config, &fresh->config, false, &keys);
    if (keys.length == 0)
        return ORLOP_OK;
    return fail(&agent->error, ORLOP_UNSUPPORTED,
                "these changes take a restart, which disturbs no mount: %s", keys.text);
}
