#include "config/config.h"

#include "config/screen.h"
#include "support/base/file.h"
#include "support/base/utf8.h"

#include <libconfig.h>
#include <libgen.h>

#define MOST_FILE_BYTES MIB

static void entry_free(void *data)
{
    struct config_entry *entry = data;
    if (!entry)
        return;
    free(entry->key);
    free(entry->value);
    free(entry->origin);
    free(entry);
}

void config_release(struct config *config)
{
    map_clear(&config->entries, entry_free);
}

static orlop_status put(struct config *config, const char *key, enum config_type type,
                        const char *value, const char *origin, struct error *error)
{
    struct config_entry *entry = calloc(1, sizeof(*entry));
    struct config_entry *earlier = map_get(&config->entries, key);
    if (!entry || !text_replace(&entry->key, key) || !text_replace(&entry->value, value) ||
        !text_replace(&entry->origin, origin) || !map_put(&config->entries, key, entry)) {
        entry_free(entry);
        return fail_memory(error);
    }
    entry->type = type;
    entry_free(earlier);
    return ORLOP_OK;
}

/* False for a list that holds anything but strings. */
static bool read_value(const config_setting_t *setting, enum config_type *type,
                       struct buffer *value)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_GROUP:
        *type = CONFIG_GROUP;
        return true;
    case CONFIG_TYPE_STRING:
        *type = CONFIG_TEXT;
        buffer_printf(value, "%s", config_setting_get_string(setting));
        return true;
    case CONFIG_TYPE_BOOL:
        *type = CONFIG_BOOLEAN;
        buffer_printf(value, "%s", config_setting_get_bool(setting) ? "true" : "false");
        return true;
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        *type = CONFIG_NUMBER;
        buffer_printf(value, "%lld", config_setting_get_int64(setting));
        return true;
    case CONFIG_TYPE_FLOAT:
        *type = CONFIG_NUMBER;
        buffer_printf(value, "%g", config_setting_get_float(setting));
        return true;
    default:
        *type = CONFIG_LIST;
        for (int i = 0; i < config_setting_length(setting); i++) {
            const char *item = config_setting_get_string_elem(setting, i);
            if (!item)
                return false;
            buffer_join(value, ":", item);
        }
        return true;
    }
}

static orlop_status flatten(struct config *config, const config_setting_t *group,
                            const char *prefix, const char *name, struct error *error)
{
    orlop_status status = ORLOP_OK;
    for (int i = 0; i < config_setting_length(group) && status == ORLOP_OK; i++) {
        const config_setting_t *setting = config_setting_get_elem(group, (unsigned)i);
        AUTO_FREE char *key =
            text_format("%s%s%s", prefix, *prefix ? "." : "", config_setting_name(setting));
        AUTO_FREE char *origin = text_format("%s:%u", name, config_setting_source_line(setting));
        AUTO_BUFFER struct buffer value = {0};
        enum config_type type = CONFIG_TEXT;
        bool usable = read_value(setting, &type, &value);
        if (!key || !origin || value.failed)
            return fail_memory(error);
        if (!usable)
            return fail(error, ORLOP_INVALID,
                        "%s: %s: a list may hold only strings; write a group as { key = value; }",
                        origin, key);
        status = put(config, key, type, buffer_text(&value), origin, error);
        if (status == ORLOP_OK && type == CONFIG_GROUP)
            status = flatten(config, setting, key, name, error);
    }
    return status;
}

/* The advice to append to libconfig's error message. */
static const char *advice_for(const char *cause, const char *text)
{
    if (text_equal(cause, "duplicate setting name"))
        return ": it is given earlier in this file too; remove one, or join the two groups";
    if (!text_equal(cause, "syntax error"))
        return "";
    if (strstr(text, "\xc2\xa0"))
        return ": the file has a no-break space, as pasted text may; use a plain one";
    return ": write key = \"text\"; with straight double quotes, around a size or a duration too; "
           "a switch as true or false; and a group as key = { ... };";
}

static orlop_status load_bytes(struct config *config, const char *bytes, size_t length,
                               const char *name, struct error *error)
{
    struct utf8_problem problem;
    AUTO_FREE char *text = utf8_from_file(bytes, length, &problem);
    if (!text)
        return problem.line
                   ? fail(error, ORLOP_INVALID, "%s:%u: %s", name, problem.line, problem.text)
                   : fail_memory(error);
    /* libconfig refuses a comment on a last line that lacks its newline. */
    AUTO_FREE char *ended = text_format("%s\n", text);
    if (!ended)
        return fail_memory(error);

    AUTO_BUFFER struct buffer screened = {0};
    orlop_status status = config_screen(ended, name, &screened, error);
    if (status != ORLOP_OK)
        return status;

    CLEANUP(config_destroy) config_t parsed;
    config_init(&parsed);
    if (config_read_string(&parsed, buffer_text(&screened)))
        return flatten(config, config_root_setting(&parsed), "", name, error);
    const char *cause = config_error_text(&parsed);
    return fail(error, ORLOP_INVALID, "%s:%d: %s%s", name, config_error_line(&parsed), cause,
                advice_for(cause, text));
}

orlop_status config_load_text(struct config *config, const char *text, const char *name,
                              struct error *error)
{
    return load_bytes(config, text, strlen(text), name, error);
}

static orlop_status load_file(struct config *config, const char *path, bool required,
                              struct error *error)
{
    size_t length = 0;
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, MOST_FILE_BYTES, &length);
    if (!bytes && errno == ENOENT && !required)
        return ORLOP_OK;
    if (!bytes && errno == EFBIG)
        return fail(error, ORLOP_INVALID, "%s is larger than 1 MiB: is it a configuration file?",
                    path);
    if (!bytes)
        return fail(error, ORLOP_INVALID, "cannot read %s: %m", path);
    return load_bytes(config, bytes, length, path, error);
}

static int is_drop_in(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends(entry->d_name, ".conf");
}

/* Not alphasort(): the order must not depend on the locale. */
static int by_bytes(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

orlop_status config_load(struct config *config, const char *path, bool required,
                         struct error *error)
{
    orlop_status status = load_file(config, path, required, error);
    if (status != ORLOP_OK)
        return status;
    AUTO_FREE char *copy = strdup(path);
    AUTO_FREE char *folder = copy ? text_format("%s/conf.d", dirname(copy)) : NULL;
    if (!folder)
        return fail_memory(error);

    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_drop_in, by_bytes);
    if (count < 0 && errno != ENOENT)
        return fail(error, ORLOP_INVALID, "cannot read %s: %m", folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = text_format("%s/%s", folder, entries[i]->d_name);
        if (status == ORLOP_OK)
            status = file ? load_file(config, file, true, error) : fail_memory(error);
        free(entries[i]);
    }
    return status;
}

orlop_status config_set(struct config *config, const char *key, const char *value,
                        struct error *error)
{
    if (text_empty(key) || !value)
        return fail(error, ORLOP_INVALID, "a setting needs a key and a value: KEY=VALUE");
    /* Accept the quotes that the same value needs in a file. */
    size_t length = strlen(value);
    bool quoted = length >= 2 && value[0] == '"' && value[length - 1] == '"';
    AUTO_FREE char *bare = quoted ? strndup(value + 1, length - 2) : strdup(value);
    return bare ? put(config, key, CONFIG_UNTYPED, bare, "--set", error) : fail_memory(error);
}
