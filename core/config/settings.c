#include "config/settings.h"

#include "support/kube/quantity.h"
#include "support/time/clock.h"

const struct orlop_setting *setting_find(const struct orlop_setting *declared, const char *name)
{
    for (; declared && declared->name; declared++) {
        if (text_equal(declared->name, name))
            return declared;
    }
    return NULL;
}

static const char *expectation(uint32_t type)
{
    switch (type) {
    case ORLOP_SETTING_BOOLEAN:
        return "true or false";
    case ORLOP_SETTING_INTEGER:
        return "a whole number";
    case ORLOP_SETTING_SIZE:
        return "a size in quotes, such as \"5Gi\"";
    case ORLOP_SETTING_DURATION:
        return "a duration in quotes, such as \"30s\" or \"1h30m\"";
    case ORLOP_SETTING_PATH:
        return "an absolute path in quotes";
    default:
        return "text in quotes";
    }
}

orlop_status setting_parse(const struct orlop_setting *setting, const char *text, int64_t *number,
                           struct error *error)
{
    bool valid = true;
    uint64_t bytes = 0;
    struct size_problem problem;
    *number = 0;
    switch (setting->type) {
    case ORLOP_SETTING_BOOLEAN:
        *number = text_equal(text, "true");
        valid = *number || text_equal(text, "false");
        break;
    case ORLOP_SETTING_INTEGER:
        valid = text_to_integer(text, number);
        break;
    case ORLOP_SETTING_SIZE:
        if (!size_parse(text, &bytes, &problem))
            return fail(error, ORLOP_INVALID, "%s: %s", setting->name, problem.text);
        *number = (int64_t)bytes;
        break;
    case ORLOP_SETTING_DURATION:
        valid = duration_parse(text, number) && *number >= 0;
        break;
    case ORLOP_SETTING_PATH:
        valid = text_empty(text) ? !(setting->flags & ORLOP_SETTING_REQUIRED) : *text == '/';
        break;
    default:
        break;
    }
    if (valid)
        return ORLOP_OK;
    return fail(error, ORLOP_INVALID, "%s must be %s, not \"%s\"", setting->name,
                expectation(setting->type),
                setting->flags & ORLOP_SETTING_SECRET ? "(hidden)" : text);
}

orlop_status setting_unknown(const char *noun, const char *name, const struct orlop_setting *first,
                             const struct orlop_setting *second, struct error *error)
{
    struct nearest nearest = {.word = name};
    AUTO_BUFFER struct buffer known = {0};
    const struct orlop_setting *lists[] = {first, second};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (const struct orlop_setting *setting = lists[i]; setting && setting->name; setting++) {
            nearest_offer(&nearest, setting->name);
            buffer_join(&known, ", ", setting->name);
        }
    }
    if (nearest.best)
        return fail(error, ORLOP_INVALID, "unknown %s \"%s\": did you mean \"%s\"?", noun, name,
                    nearest.best);
    return fail(error, ORLOP_INVALID, "unknown %s \"%s\": the known ones are %s", noun, name,
                buffer_text(&known));
}

orlop_status settings_complete(const struct orlop_setting *declared, json_t *values,
                               const char *prefix, struct error *error)
{
    for (; declared && declared->name; declared++) {
        if (json_object_get(values, declared->name))
            continue;
        if (declared->default_value) {
            if (json_object_set_new(values, declared->name, json_string(declared->default_value)))
                return fail_memory(error);
        } else if (declared->flags & ORLOP_SETTING_REQUIRED) {
            return fail(error, ORLOP_INVALID, "%s%s must be set: %s", prefix, declared->name,
                        text_or(declared->help, expectation(declared->type)));
        }
    }
    return ORLOP_OK;
}

/* Sizes and durations are strings, so that each is written with its unit. */
static bool type_fits(const struct orlop_setting *setting, enum config_type type)
{
    switch (setting->type) {
    case ORLOP_SETTING_BOOLEAN:
        return type == CONFIG_UNTYPED || type == CONFIG_BOOLEAN;
    case ORLOP_SETTING_INTEGER:
        return type == CONFIG_UNTYPED || type == CONFIG_NUMBER || type == CONFIG_TEXT;
    case ORLOP_SETTING_TEXT:
        return type == CONFIG_UNTYPED || type == CONFIG_TEXT || type == CONFIG_LIST;
    default:
        return type == CONFIG_UNTYPED || type == CONFIG_TEXT;
    }
}

static orlop_status read_entry(const struct config_entry *entry,
                               const struct orlop_setting *setting, json_t *values,
                               struct error *error)
{
    if (!type_fits(setting, entry->type))
        return fail(error, ORLOP_INVALID, "%s must be %s%s", setting->name,
                    expectation(setting->type),
                    entry->type == CONFIG_TEXT ? ", without quotes" : "");
    int64_t number = 0;
    orlop_status status = setting_parse(setting, entry->value, &number, error);
    if (status == ORLOP_OK && json_object_set_new(values, setting->name, json_string(entry->value)))
        return fail(error, ORLOP_INVALID, "%s is not UTF-8: save the file as UTF-8", setting->name);
    return status;
}

orlop_status settings_read(const struct config *config, const char *prefix,
                           const struct orlop_setting *first, const struct orlop_setting *second,
                           json_t *values, struct error *error)
{
    const struct config_entry *entry = NULL;
    map_foreach (&config->entries, entry) {
        bool for_plugins = text_starts(entry->key, "plugins.") ||
                           (text_equal(entry->key, "plugins") && entry->type == CONFIG_GROUP);
        if (!text_starts(entry->key, prefix) || (for_plugins && !*prefix))
            continue;
        const char *name = entry->key + strlen(prefix);
        const struct orlop_setting *setting = setting_find(first, name);
        if (!setting)
            setting = setting_find(second, name);
        orlop_status status = setting ? read_entry(entry, setting, values, error)
                                      : setting_unknown("key", name, first, second, error);
        if (status != ORLOP_OK && *prefix)
            return fail(error, status, "%s: in %.*s: %s", entry->origin, (int)strlen(prefix) - 1,
                        prefix, error->text);
        if (status != ORLOP_OK)
            return fail(error, status, "%s: %s", entry->origin, error->text);
    }
    return settings_complete(first, values, prefix, error);
}

int64_t settings_number(const struct orlop_setting *declared, json_t *values, const char *name)
{
    const struct orlop_setting *setting = setting_find(declared, name);
    const char *text = json_text_of(values, name);
    int64_t number = 0;
    struct error ignored;
    if (setting && text)
        setting_parse(setting, text, &number, &ignored);
    return number;
}
