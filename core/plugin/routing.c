#include "plugin/routing.h"

struct ballot {
    struct instance *winner;
    size_t claims;
    struct buffer claimants;
    struct buffer asked;
};

static void ballot_clear(struct ballot *ballot)
{
    buffer_clear(&ballot->claimants);
    buffer_clear(&ballot->asked);
}

static void ballot_cast(struct ballot *ballot, struct instance *instance, bool claimed)
{
    buffer_join(&ballot->asked, ", ", instance->context.name);
    if (!claimed)
        return;
    ballot->winner = instance;
    ballot->claims++;
    buffer_join(&ballot->claimants, ", ", instance->context.name);
}

static orlop_status ballot_count(const struct ballot *ballot, const char *kind, const char *noun,
                                 const char *value, struct instance **instance, struct error *error)
{
    *instance = ballot->winner;
    if (ballot->claims == 1)
        return ORLOP_OK;
    struct error what;
    if (value)
        error_set(&what, "the %s \"%s\"", noun, value);
    else
        error_set(&what, "a spec with no %s", noun);
    if (ballot->claims > 1)
        return fail(error, ORLOP_INVALID, "several %s plugins claim %s: %s; %sdisable all but one",
                    kind, what.text, buffer_text(&ballot->claimants),
                    text_equal(kind, "volume") ? "name one as the pool, or " : "");
    return fail(error, ORLOP_INVALID,
                "no %s plugin claims %s (asked: %s); see orlop plugin list for the others", kind,
                what.text, text_or(buffer_text(&ballot->asked), "none"));
}

static bool serves_volumes(const struct instance *instance)
{
    return instance && instance_is_enabled(instance) && instance->plugin->about.volume;
}

static bool claims_volume(const struct instance *instance, const struct orlop_volume_spec *spec)
{
    const struct plugin *plugin = instance->plugin;
    return plugin->volume.claims ? plugin->volume.claims(instance->data, spec) != 0
                                 : text_equal(spec->type, plugin->about.name);
}

static orlop_status route_to_pool(const struct registry *registry,
                                  const struct orlop_volume_spec *spec, const char *pool,
                                  struct instance **instance, struct error *error)
{
    *instance = map_get(&registry->instances, pool);
    if (*instance && !instance_is_enabled(*instance))
        return registry_find(registry, pool, instance, error);
    if (serves_volumes(*instance)) {
        if (!spec->type || claims_volume(*instance, spec))
            return ORLOP_OK;
        return fail(error, ORLOP_INVALID, "the pool \"%s\" is of type %s, not %s", pool,
                    (*instance)->plugin->about.name, spec->type);
    }
    AUTO_BUFFER struct buffer pools = {0};
    const struct instance *other = NULL;
    map_foreach (&registry->instances, other) {
        if (serves_volumes(other))
            buffer_join(&pools, ", ", other->context.name);
    }
    return fail(error, ORLOP_INVALID, "there is no pool \"%s\": the pools are %s", pool,
                text_or(buffer_text(&pools), "none"));
}

orlop_status route_volume(const struct registry *registry, const struct orlop_volume_spec *spec,
                          const char *pool, struct instance **instance, struct error *error)
{
    if (pool)
        return route_to_pool(registry, spec, pool, instance, error);

    CLEANUP(ballot_clear) struct ballot ballot = {0};
    struct instance *candidate = NULL;
    map_foreach (&registry->instances, candidate) {
        if (!serves_volumes(candidate))
            continue;
        /* A plugin's extra instances may claim a spec only if the instance named after the plugin
         * is off. If that one has merely failed, its volumes must not quietly go elsewhere. */
        const struct instance *first = map_get(&registry->instances, candidate->plugin->about.name);
        if (!first || first == candidate || first->state == INSTANCE_DISABLED ||
            (first->plugin && first->plugin != candidate->plugin))
            ballot_cast(&ballot, candidate, claims_volume(candidate, spec));
    }
    const struct instance *named = map_get(&registry->instances, spec->type);
    if (ballot.claims == 0 && named && !instance_is_enabled(named))
        return registry_find(registry, spec->type, instance, error);
    return ballot_count(&ballot, "volume", "type", spec->type, instance, error);
}

orlop_status route_filesystem(const struct registry *registry, const char *type,
                              struct instance **instance, const char **name, struct error *error)
{
    CLEANUP(ballot_clear) struct ballot ballot = {0};
    struct instance *candidate = NULL;
    map_foreach (&registry->instances, candidate) {
        if (!instance_is_enabled(candidate) || !candidate->plugin->about.filesystem)
            continue;
        const char *claimed = candidate->plugin->filesystem.claims(candidate->data, type);
        ballot_cast(&ballot, candidate, claimed);
        if (claimed)
            *name = claimed;
    }
    return ballot_count(&ballot, "filesystem", "fsType", type, instance, error);
}

orlop_status route_schedule(const struct registry *registry, const char *expression,
                            struct instance **instance, struct error *error)
{
    CLEANUP(ballot_clear) struct ballot ballot = {0};
    struct instance *candidate = NULL;
    map_foreach (&registry->instances, candidate) {
        if (instance_is_enabled(candidate) && candidate->plugin->about.schedule)
            ballot_cast(&ballot, candidate,
                        candidate->plugin->schedule.claims(candidate->data, expression) != 0);
    }
    return ballot_count(&ballot, "schedule", "schedule", expression, instance, error);
}
