#include "claims/lead.h"

#include "support/kube/lease.h"

#include <inttypes.h>

/* In this order, since each one's filter asks about those before it. */
static const char *const led_kinds[] = {KIND_VOLUME, KIND_CLAIM, KIND_ATTACHMENT};

bool lead_is_held(const struct lead *lead)
{
    return lead && lead->state >= LEAD_RISING;
}

bool lead_is_active(const struct lead *lead)
{
    return lead && lead->state == LEAD_LEADING && clock_boot() < lead->until;
}

bool leads_any(const struct claims *claims, bool (*is)(const struct lead *lead))
{
    const struct lead *lead = NULL;
    map_foreach (&claims->leads, lead) {
        if (is(lead))
            return true;
    }
    return false;
}

static json_t *lease_of(const struct lead *lead)
{
    const struct claims *claims = lead->claims;
    return objects_get(claims->objects, KIND_LEASE, claims->runtime->lease_namespace, lead->name);
}

static void follow(struct lead *lead)
{
    struct claims *claims = lead->claims;
    bool held = lead_is_held(lead);
    if (lead->state == LEAD_FOLLOWING)
        return;
    lead->state = LEAD_FOLLOWING;
    if (held)
        log_write(&claims->runtime->log, ORLOP_LOG_INFO, "claims", "no longer leading the pool %s",
                  lead->pool->context.name);
    for (size_t i = 0; held && i < ARRAY_SIZE(led_kinds); i++)
        objects_refilter_all(claims->objects, led_kinds[i]);
    timer_set(claims->resync, 0);
}

static void rise(struct lead *lead);

static void on_relisted(void *data, const struct reply *reply)
{
    struct lead *lead = data;
    lead->relisting = false;
    /* The next renewal tries again. */
    if (reply->status != ORLOP_OK) {
        text_replace(&lead->problem, reply->message);
        return;
    }
    lead->relisted += lead->listing_term == lead->term;
    rise(lead);
}

static void rise(struct lead *lead)
{
    struct claims *claims = lead->claims;
    struct error error;
    if (lead->state != LEAD_RISING || lead->relisting)
        return;
    if (lead->relisted < ARRAY_SIZE(led_kinds)) {
        lead->listing_term = lead->term;
        lead->relisting = objects_relist(claims->objects, led_kinds[lead->relisted], on_relisted,
                                         lead, &error) == ORLOP_OK;
        return;
    }
    lead->state = LEAD_LEADING;
    log_write(&claims->runtime->log, ORLOP_LOG_INFO, "claims", "leading the pool %s",
              lead->pool->context.name);
    timer_set(claims->resync, 0);
}

static void on_written(void *data, const struct reply *reply)
{
    struct lead *lead = data;
    const struct runtime *runtime = lead->claims->runtime;
    bool lost_race = reply->status == ORLOP_CONFLICT || reply->status == ORLOP_EXISTS;
    lead->writing = false;
    if (lead->claims->resigning || runtime->stopping)
        return;
    timer_set(lead->timer, runtime->lease_duration / 5);
    if (reply->status != ORLOP_OK) {
        if (!lost_race && !lead->problem)
            log_write(&lead->claims->runtime->log, ORLOP_LOG_WARNING, "claims",
                      "cannot write the Lease %s: %s", lead->name, reply->message);
        text_replace(&lead->problem, lost_race ? NULL : reply->message);
        if (lost_race)
            timer_set(lead->timer, runtime->lease_duration / 50);
        return;
    }
    free(TAKE(lead->problem));
    /* Tasks did nothing while the term had run out. */
    if (lead->state == LEAD_LEADING && !lead_is_active(lead))
        timer_set(lead->claims->resync, 0);
    /* It acts for only two thirds of the term, so as to stop well before another may begin. */
    lead->until = lead->asked_at + runtime->lease_duration * 2 / 3;
    if (!lead_is_held(lead)) {
        lead->state = LEAD_RISING;
        lead->relisted = 0;
        lead->term++;
    }
    rise(lead);
}

static void write_lease(struct lead *lead, uint32_t verb, json_t *body)
{
    const struct store_request request = {.verb = verb,
                                          .kind = KIND_LEASE,
                                          .namespace_name = lead->claims->runtime->lease_namespace,
                                          .name = lead->name,
                                          .body = body};
    struct error error;
    lead->writing = true;
    lead->asked_at = clock_boot();
    orlop_status status =
        objects_request(lead->claims->objects, &request, on_written, lead, &error);
    if (status != ORLOP_OK)
        on_written(lead, &(struct reply){.status = status, .message = error.text});
}

static void decide(void *data)
{
    struct lead *lead = data;
    const struct claims *claims = lead->claims;
    const struct runtime *runtime = claims->runtime;
    if (lead->writing || claims->resigning || runtime->stopping)
        return;
    if (!claims_synced(claims) || !objects_synced(claims->objects, KIND_LEASE)) {
        timer_set(lead->timer, ORLOP_SECOND / 20);
        return;
    }
    json_auto_t *lease = lease_of(lead);
    int64_t left = lease_held_until(lease, lead->seen_at, runtime->node_name) - clock_boot();
    if (left > 0) {
        follow(lead);
        timer_set(lead->timer, left);
        return;
    }
    /* Another has led meanwhile, and the watches may not have brought what it did. */
    if (lease && lead_is_held(lead) && !text_equal(lease_holder(lease), runtime->node_name))
        follow(lead);
    json_auto_t *claim = lease_claim(lease, runtime->lease_namespace, lead->name,
                                     runtime->node_name, runtime->lease_duration);
    write_lease(lead, lease ? ORLOP_VERB_PATCH : ORLOP_VERB_CREATE, claim);
}

static struct lead *lead_named(const struct claims *claims, const char *name)
{
    struct lead *lead = NULL;
    map_foreach (&claims->leads, lead) {
        if (text_equal(lead->name, name))
            break;
    }
    return lead;
}

static bool passes_lease(void *data, json_t *lease)
{
    return lead_named(data, object_name(lease));
}

static void on_lease(void *data, const struct change *change)
{
    struct lead *lead = lead_named(data, change->name);
    json_auto_t *lease = lead && change->type == ORLOP_OBJECT_PUT ? lease_of(lead) : NULL;
    if (!lead)
        return;
    lead->seen_at = clock_boot();
    if (text_equal(lease_holder(lease), lead->claims->runtime->node_name))
        return;
    /* Not at once: that would change the caches while one of them is telling its watchers. */
    lead->until = 0;
    timer_set(lead->timer, 0);
}

static orlop_status stand(struct claims *claims, const struct instance *pool, struct error *error)
{
    const struct runtime *runtime = claims->runtime;
    struct lead *lead = malloc(sizeof(*lead));
    if (!lead || !map_put(&claims->leads, pool->context.name, lead)) {
        free(lead);
        return fail_memory(error);
    }
    /* The hash keeps apart the sites, and the pools whose names differ only in '_' and '-'. */
    *lead = (struct lead){claims, pool,
                          text_format("%s-%s-%08" PRIx32, runtime->driver_name, pool->context.name,
                                      (uint32_t)text_hash(pool->context.name) + pool->site),
                          .timer = timer_new(runtime->loop, decide, lead)};
    if (!lead->name || !lead->timer)
        return fail_memory(error);
    for (char *at = lead->name; (at = strchr(at, '_'));)
        *at = '-';
    timer_set(lead->timer, 0);
    return ORLOP_OK;
}

orlop_status leads_open(struct claims *claims, struct error *error)
{
    const struct instance *pool = NULL;
    map_foreach (&claims->node->registry->instances, pool) {
        if (pool->state == INSTANCE_RUNNING && pool_is_shared(pool) &&
            stand(claims, pool, error) != ORLOP_OK)
            return ORLOP_TRANSIENT;
    }
    if (map_count(&claims->leads) == 0)
        return ORLOP_OK;
    objects_filter(claims->objects, KIND_LEASE, passes_lease, claims);
    objects_confine(claims->objects, KIND_LEASE, claims->runtime->lease_namespace);
    return objects_watch(claims->objects, KIND_LEASE, on_lease, claims, NULL, error);
}

bool claims_resign(struct claims *claims)
{
    bool waits = false;
    struct lead *lead = NULL;
    if (!claims)
        return false;
    claims->resigning = true;
    map_foreach (&claims->leads, lead) {
        lead->until = 0;
        /* A publication that is under way must not arrive after a successor's own calls. */
        if (lead_is_held(lead) && !lead->writing && claims->node->controls == 0) {
            json_auto_t *lease = lease_of(lead);
            json_auto_t *patch = object_guarded_patch(lease);
            lead->state = LEAD_UNKNOWN;
            if (text_equal(lease_holder(lease), claims->runtime->node_name) &&
                json_put_at(patch, "spec.holderIdentity", json_string("")))
                write_lease(lead, ORLOP_VERB_PATCH, patch);
        }
        waits |= lead->writing || lead_is_held(lead);
    }
    return waits;
}

static void lead_free(void *data)
{
    struct lead *lead = data;
    timer_free(lead->timer);
    free(lead->name);
    free(lead->problem);
    free(lead);
}

void leads_clear(struct claims *claims)
{
    map_clear(&claims->leads, lead_free);
}

void leads_doctor(const struct claims *claims, json_t *findings)
{
    const struct lead *lead = NULL;
    map_foreach (&claims->leads, lead) {
        json_auto_t *lease = lease_of(lead);
        struct error what;
        error_set(&what, "the pool %s is led by %s, through the Lease %s/%s",
                  lead->pool->context.name, text_or(lease_holder(lease), "no agent"),
                  claims->runtime->lease_namespace, lead->name);
        bool sound = lease_holder(lease) && !lead->problem;
        finding_add(findings, "claims", sound ? ORLOP_FINDING_OK : ORLOP_FINDING_ERROR, what.text,
                    sound ? NULL
                          : text_or(lead->problem, "give the agent the rights in "
                                                   "etc/kubernetes/components/sharing"));
    }
}
