#include "plugin/additions.h"

#include "config/settings.h"
#include "support/schema/names.h"
#include "support/schema/rules.h"

static const struct orlop_setting core_parameters[] = {
    {"type"}, {"pool"}, {"fsType"}, {"mkfsOptions"}, {0}};

void additions_init(struct additions *additions)
{
    *additions = (struct additions){.annotations = {{ANNOTATION_PROTECT}}};
    memcpy(additions->parameters, core_parameters, sizeof(core_parameters));
    for (size_t i = 0; CORE_KINDS[i]; i++)
        additions->kinds[i] = CORE_KINDS[i];
}

static orlop_status check_kind(const struct orlop_kind *kind, struct error *error)
{
    if (kind->size < offsetof(struct orlop_kind, rules) + sizeof(void *) ||
        text_empty(kind->name) || text_empty(kind->api_version) || !is_label(kind->plural))
        return fail(error, ORLOP_INVALID,
                    "a kind needs its size, a name, an api_version and a plural in lower case");
    size_t count = 0;
    while (kind->fields && kind->fields[count].name)
        count++;
    if (count > MOST_TOP_FIELDS)
        return fail(error, ORLOP_INVALID, "the kind %s has over %d fields: put them under spec",
                    kind->name, MOST_TOP_FIELDS);
    if (kind->order && kind->order <= ORLOP_ORDER_CLASS)
        return fail(error, ORLOP_INVALID, "the kind %s must be ordered after StorageClass",
                    kind->name);
    return ORLOP_OK;
}

static orlop_status add_kind(struct additions *additions, const struct orlop_kind *kind,
                             struct error *error)
{
    orlop_status status = check_kind(kind, error);
    if (status != ORLOP_OK)
        return status;
    const struct orlop_kind *same = kind_named(additions->kinds, kind->name);
    if (same && text_equal(same->api_version, kind->api_version) &&
        text_equal(same->plural, kind->plural))
        return ORLOP_OK;
    const char *words[] = {kind->name, kind->plural, text_or(kind->short_name, kind->name)};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        const struct orlop_kind *other = kind_from_word(additions->kinds, words[i]);
        if (other)
            return fail(error, ORLOP_EXISTS, "\"%s\" names the kind %s of %s already: rename it",
                        words[i], other->name, other->api_version);
    }
    for (size_t i = 0; i < MOST_KINDS; i++) {
        if (!additions->kinds[i]) {
            additions->kinds[i] = kind;
            return ORLOP_OK;
        }
    }
    return fail(error, ORLOP_INVALID, "there can be at most %d kinds", MOST_KINDS);
}

static orlop_status add_settings(struct orlop_setting *all, const struct orlop_setting *added,
                                 const char *noun, struct error *error)
{
    size_t count = 0;
    while (all[count].name)
        count++;
    for (; added->name; added++) {
        if (setting_find(all, added->name))
            return fail(error, ORLOP_EXISTS, "the %s %s is declared already: rename it", noun,
                        added->name);
        if (count == MOST_SETTINGS)
            return fail(error, ORLOP_INVALID, "there can be at most %d %ss", MOST_SETTINGS, noun);
        all[count++] = *added;
    }
    return ORLOP_OK;
}

static orlop_status add_options(const struct orlop_claim_option **all,
                                const struct orlop_claim_option *const *added, struct error *error)
{
    size_t count = 0;
    while (all[count])
        count++;
    for (; added && *added; added++) {
        if (count == MOST_SETTINGS)
            return fail(error, ORLOP_INVALID, "there can be at most %d claim options",
                        MOST_SETTINGS);
        all[count++] = *added;
    }
    return ORLOP_OK;
}

static orlop_status check_commands(const struct orlop_service_ops *service, struct error *error)
{
    for (const struct orlop_command *const *at = service->commands; at && *at; at++) {
        if (!ORLOP_HAS(*at, topic) || !plugin_name_is_valid((*at)->name) || !(*at)->summary ||
            !(*at)->run)
            return fail(error, ORLOP_INVALID,
                        "a command needs its size, a name, a summary and run");
    }
    for (const struct orlop_claim_option *const *at = service->claim_options; at && *at; at++) {
        if (!ORLOP_HAS(*at, report) || !(*at)->name || !(*at)->help ||
            !((*at)->annotation || (ORLOP_HAS(*at, source) && (*at)->source &&
                                    (*at)->flags == ORLOP_CLAIM_OPTION_CREATE)))
            return fail(error, ORLOP_INVALID,
                        "a claim option needs its size, a name, help and an annotation");
    }
    for (const struct orlop_view *const *at = service->views; at && *at; at++) {
        if (!ORLOP_HAS(*at, strip) || !(*at)->kind)
            return fail(error, ORLOP_INVALID, "a view needs its size and a kind");
    }
    return ORLOP_OK;
}

orlop_status additions_take(struct additions *additions, const struct plugin *plugin,
                            struct error *error)
{
    struct additions all = *additions;
    orlop_status status = check_commands(&plugin->service, error);
    for (const struct orlop_kind *const *kind = plugin->service.kinds;
         status == ORLOP_OK && kind && *kind; kind++)
        status = add_kind(&all, *kind, error);
    if (status == ORLOP_OK)
        status = add_settings(all.parameters, plugin->service_parameters, "class parameter", error);
    if (status == ORLOP_OK)
        status = add_settings(all.annotations, plugin->annotations, "annotation", error);
    if (status == ORLOP_OK)
        status = add_options(all.claim_options, plugin->service.claim_options, error);
    if (status != ORLOP_OK)
        return fail(error, status, "%s: %s", text_or(plugin->file, plugin->about.name),
                    error->text);
    *additions = all;
    return ORLOP_OK;
}

bool plugin_extends_command(const struct plugin *plugin)
{
    const struct orlop_service_ops *service = &plugin->service;
    return service->kinds || service->commands || service->claim_options || service->views;
}

bool additions_is_service_parameter(const struct additions *additions, const char *name)
{
    return setting_find(additions->parameters, name) && !setting_find(core_parameters, name);
}

const char *largest_size_name(const struct orlop_setting *settings)
{
    while (settings->name && !(settings->flags & ORLOP_SETTING_LARGEST_SIZE))
        settings++;
    return settings->name;
}
