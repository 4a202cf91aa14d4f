#include "sampler.h"

#include "support/time/clock.h"

#define QUICK_AGES ((struct ages){ORLOP_SECOND, 1500 * ORLOP_MILLISECOND, PASS_PATIENCE})
#define SLOW_AGES ((struct ages){10 * ORLOP_SECOND, 60 * ORLOP_SECOND, PASS_PATIENCE})
#define LONGEST_STRICT_PASS (5 * ORLOP_SECOND)
/* Scanning folders may take at most 1/SCAN_REST of the time. */
#define SCAN_REST 10
/* Figures that a hung source has not replaced for this long are dropped. */
#define SNAPSHOT_EXPIRY (600 * ORLOP_SECOND)

static const struct {
    uint32_t subjects;
    int64_t timeout;
    /* It is sampled again when pods have come. */
    bool follows_pods;
} plans[PART_COUNT] = {
    [PART_INVENTORY] = {ORLOP_SUBJECT_INVENTORY, 60 * ORLOP_SECOND, false},
    [PART_KERNEL] = {ORLOP_SUBJECT_NODE | ORLOP_SUBJECT_POD | ORLOP_SUBJECT_CONTAINER,
                     5 * ORLOP_SECOND, true},
    [PART_RUNTIME] = {ORLOP_SUBJECT_RUNTIME, 60 * ORLOP_SECOND, true},
    [PART_FILES] = {ORLOP_SUBJECT_FILES, 120 * ORLOP_SECOND, true},
    [PART_VOLUMES] = {ORLOP_SUBJECT_VOLUME, 5 * ORLOP_SECOND, true},
};

static void pass_start(struct part *part, int64_t now);

static void set_ticking(struct sampler *sampler, bool ticking)
{
    if (ticking && !sampler->ticking)
        sampler->client->api->timer_set(sampler->tick, RATE_TICK);
    sampler->ticking = ticking;
}

static bool brings_containers(const struct snapshot *old, const struct snapshot *new)
{
    const struct record *container = NULL;
    map_foreach (&new->records[RECORD_CONTAINER], container) {
        if (*container->sandbox && !snapshot_find(old, RECORD_CONTAINER, container->id))
            return true;
    }
    return false;
}

static void outdate(struct part *part)
{
    part->history.outdated = true;
    part->incoming_is_outdated = true;
}

/* Returns whether the new inventory is to replace the old. */
static bool review_inventory(struct sampler *sampler, const struct part *inventory)
{
    bool listed = snapshot_find(&inventory->incoming, RECORD_RUNTIME, NODE_ID) != NULL &&
                  !inventory->incoming_is_short;
    bool has_runtime = sampler->has_runtime || listed || inventory->history.failed;
    bool news = has_runtime != sampler->has_runtime ||
                (listed && (sampler->runtime_is_away ||
                            brings_containers(&inventory->snapshot, &inventory->incoming)));
    for (enum part_id id = 0; id < PART_COUNT; id++) {
        if (news && plans[id].follows_pods)
            outdate(&sampler->parts[id]);
    }
    sampler->has_runtime = has_runtime;
    sampler->runtime_is_away = has_runtime && !listed;
    if (has_runtime)
        set_ticking(sampler, true);
    return listed;
}

static size_t count_uncounted(const struct sampler *sampler)
{
    const struct snapshot *inventory = &sampler->parts[PART_INVENTORY].snapshot;
    const struct snapshot *kernel = &sampler->parts[PART_KERNEL].snapshot;
    size_t count = 0;
    const struct record *container = NULL;
    map_foreach (&inventory->records[RECORD_CONTAINER], container) {
        const struct figures *counted = snapshot_figures(kernel, RECORD_CONTAINER, container->id);
        count += snapshot_find(inventory, RECORD_SANDBOX, container->sandbox) &&
                 !figures_have(&container->figures, FIGURE_CPU_USAGE) &&
                 !figures_have(counted, FIGURE_CPU_USAGE);
    }
    return count;
}

static void pass_end(struct part *part, bool failed, int64_t now)
{
    struct sampler *sampler = part->sampler;
    int64_t began = part->history.running_since;
    part->history = (struct pass_history){.began = began,
                                          .duration = now - began,
                                          .failed = failed || part->incoming_is_short,
                                          .outdated = part->incoming_is_outdated};
    /* A Job's new pod brings volumes that were not mounted before. */
    if (part->id == PART_KERNEL && brings_containers(&part->snapshot, &part->incoming))
        outdate(&sampler->parts[PART_VOLUMES]);
    if (part->id != PART_INVENTORY || review_inventory(sampler, part)) {
        rates_apply_all(&part->rates, &part->incoming, part->incoming_is_tick);
        snapshot_clear(&part->snapshot);
        part->snapshot = part->incoming;
        part->incoming = (struct snapshot){0};
    }
    snapshot_clear(&part->incoming);
    part->incoming_is_tick = false;
}

static void on_done(void *data, const struct orlop_reply *reply)
{
    struct part *part = data;
    struct sampler *sampler = part->sampler;
    int64_t now = clock_monotonic();
    pass_end(part, reply->status != ORLOP_OK, now);
    if (reply->status == ORLOP_CANCELLED)
        return;

    /* New containers get their baselines at once, whether or not anybody asks. */
    struct part *kernel = &sampler->parts[PART_KERNEL];
    if (kernel->history.outdated)
        pass_start(kernel, now);
    else
        sampler->uncounted = sampler->runtime_is_away ? 0 : count_uncounted(sampler);
    sampler->changed(sampler->data);
}

static void on_sample(void *data, const struct orlop_sample *sample)
{
    struct part *part = data;
    if (!snapshot_add(&part->incoming, sample))
        part->incoming_is_short = true;
}

struct volume_sample {
    struct part *part;
    const struct orlop_sample *sample;
};

static void add_with_claim(void *data, const struct orlop_volume_info *volume)
{
    const struct volume_sample *found = data;
    struct orlop_sample sample = {.size = sizeof(sample),
                                  .id = volume->id,
                                  .time = found->sample->time,
                                  .usage = found->sample->usage};
    sample.labels =
        LABELS(SAMPLE_VOLUME, {"namespace", volume->claim_namespace}, {"name", volume->claim_name});
    on_sample(found->part, &sample);
}

static void on_volume_sample(void *data, const struct orlop_sample *sample)
{
    struct part *part = data;
    const struct orlop_client *client = part->sampler->client;
    if (sample->id)
        client->api->volume_list(client, sample->id, add_with_claim,
                                 &(struct volume_sample){part, sample});
}

static bool request_samples(struct part *part)
{
    const struct sampler *sampler = part->sampler;
    AUTO_BUFFER struct buffer pods = {0};
    AUTO_BUFFER struct buffer sandboxes = {0};
    const struct record *sandbox = NULL;
    map_foreach (&sampler->parts[PART_INVENTORY].snapshot.records[RECORD_SANDBOX], sandbox) {
        buffer_join(&pods, ",", sandbox->uid);
        buffer_join(&sandboxes, ",", sandbox->id);
    }
    const struct orlop_pair hints[] = {{HINT_RUNTIME, "true"},
                                       {pods.length ? HINT_PODS : NULL, pods.text},
                                       {HINT_SANDBOXES, sandboxes.text},
                                       {0}};
    const struct orlop_sample_request request = {.size = sizeof(request),
                                                 .subjects = plans[part->id].subjects,
                                                 .hints = sampler->has_runtime ? hints : NULL,
                                                 .timeout = plans[part->id].timeout};
    orlop_sample_fn *sampled = part->id == PART_VOLUMES ? on_volume_sample : on_sample;
    const struct orlop_client *client = sampler->client;
    return !pods.failed && !sandboxes.failed &&
           client->api->sample(client, &request, sampled, on_done, part) == ORLOP_OK;
}

static void pass_start(struct part *part, int64_t now)
{
    if (part->history.running_since)
        return;
    part->history.running_since = now;
    part->incoming_is_outdated = false;
    part->incoming_is_short = !request_samples(part);
    if (part->incoming_is_short)
        pass_end(part, true, now);
}

static bool is_needed(const struct sampler *sampler, enum part_id id, bool only_cpu_and_memory)
{
    if (id == PART_RUNTIME)
        return sampler->has_runtime && (!only_cpu_and_memory || sampler->uncounted > 0);
    return id == PART_INVENTORY || id == PART_KERNEL || !only_cpu_and_memory;
}

/* True in the cri source's strict mode, where the runtime measures the pods. */
static bool inventory_has_figures(const struct sampler *sampler)
{
    const struct record *sandbox = NULL;
    map_foreach (&sampler->parts[PART_INVENTORY].snapshot.records[RECORD_SANDBOX], sandbox) {
        if (figures_have(&sandbox->figures, FIGURE_CPU_USAGE))
            return true;
    }
    return false;
}

static struct ages ages_of(const struct part *part)
{
    const struct sampler *sampler = part->sampler;
    /* Where cgroups are missing, CPU and memory come from the runtime. */
    bool is_slow = part->id == PART_FILES || (part->id == PART_RUNTIME && sampler->uncounted == 0);
    struct ages ages = is_slow ? SLOW_AGES : QUICK_AGES;
    int64_t duration = part->history.duration;
    if (part->id == PART_FILES) {
        ages.refresh = MAX(ages.refresh, SCAN_REST * duration);
        ages.limit = MAX(ages.limit, SCAN_REST * duration);
    } else if (part->id == PART_INVENTORY && !part->history.failed &&
               inventory_has_figures(sampler)) {
        /* A runtime can need seconds to measure every pod, and is not hung for that. */
        ages.limit += MIN(duration, LONGEST_STRICT_PASS);
        ages.patience += MIN(duration, LONGEST_STRICT_PASS);
    }
    return ages;
}

static void drop_expired(struct part *part, int64_t now)
{
    rates_expire(&part->rates, clock_wall());
    int64_t ended = part->history.began + part->history.duration;
    if (part->id != PART_INVENTORY && now - ended > MAX(SNAPSHOT_EXPIRY, ages_of(part).limit))
        snapshot_clear(&part->snapshot);
}

/* While nobody asks, the runtime is not made to measure anything. */
static bool is_ticked(const struct sampler *sampler, enum part_id id, bool in_demand)
{
    if (in_demand)
        return is_needed(sampler, id, true);
    return id == PART_KERNEL || (id == PART_INVENTORY && !inventory_has_figures(sampler));
}

/* With a runtime the tick never stops, so that a first request has rates. A host without one is
 * left in peace once nobody has asked for a while. */
static void on_tick(void *data)
{
    struct sampler *sampler = data;
    int64_t now = clock_monotonic();
    bool in_demand = sampler->last_asked != 0 && now - sampler->last_asked < RATE_EXPIRY;
    sampler->ticking = false;
    set_ticking(sampler, sampler->has_runtime || in_demand);
    for (enum part_id id = 0; id < PART_COUNT; id++) {
        struct part *part = &sampler->parts[id];
        drop_expired(part, now);
        if (!sampler->ticking) {
            rates_clear(&part->rates);
        } else if (is_ticked(sampler, id, in_demand)) {
            part->incoming_is_tick = true;
            pass_start(part, now);
        }
    }
}

static void on_read_ahead(void *data)
{
    struct sampler *sampler = data;
    int64_t now = clock_monotonic();
    int64_t due = now + READ_AHEAD_LEAD;
    for (enum part_id id = 0; id < PART_COUNT; id++) {
        struct part *part = &sampler->parts[id];
        if (is_needed(sampler, id, sampler->expects_only_cpu_and_memory) &&
            freshness_judge(&part->history, ages_of(part), due, due).start_pass)
            pass_start(part, now);
    }
}

void sampler_note(struct sampler *sampler, struct question question)
{
    int64_t delay =
        sampler->last_asked ? read_ahead_delay(question.asked_at - sampler->last_asked) : -1;
    if (delay >= 0) {
        sampler->client->api->timer_set(sampler->read_ahead, delay);
        sampler->expects_only_cpu_and_memory = true;
    }
    sampler->expects_only_cpu_and_memory &= question.only_cpu_and_memory;
    sampler->last_asked = question.asked_at;
    set_ticking(sampler, true);
}

int64_t sampler_prepare(struct sampler *sampler, struct question question, int64_t now)
{
    int64_t wait_until = 0;
    for (enum part_id id = 0; id < PART_COUNT; id++) {
        struct part *part = &sampler->parts[id];
        if (!is_needed(sampler, id, question.only_cpu_and_memory))
            continue;
        struct verdict verdict =
            freshness_judge(&part->history, ages_of(part), question.asked_at, now);
        if (verdict.start_pass)
            pass_start(part, now);
        if (part->history.running_since)
            wait_until = MAX(wait_until, verdict.wait_until);
    }
    /* However often new pods outdate a pass, the request is answered. */
    int64_t patience = ages_of(&sampler->parts[PART_INVENTORY]).patience;
    return MIN(wait_until, question.asked_at + 2 * patience);
}

static bool is_current(const struct part *part, struct question question, int64_t now)
{
    return freshness_judge(&part->history, ages_of(part), question.asked_at, now).current;
}

bool sampler_read(struct sampler *sampler, struct question question, int64_t now,
                  struct sources *sources)
{
    const struct part *parts = sampler->parts;
    sources->inventory = &parts[PART_INVENTORY].snapshot;
    sources->inventory_is_current =
        !sampler->runtime_is_away && is_current(&parts[PART_INVENTORY], question, now);
    sources->kernel = &parts[PART_KERNEL].snapshot;
    sources->runtime = &parts[PART_RUNTIME].snapshot;
    sources->files = &parts[PART_FILES].snapshot;
    sources->volumes = &parts[PART_VOLUMES].snapshot;

    for (enum part_id id = 0; id < PART_COUNT; id++) {
        if (is_needed(sampler, id, true) &&
            (parts[id].history.failed || !is_current(&parts[id], question, now)))
            return false;
    }
    return true;
}

bool sampler_open(struct sampler *sampler)
{
    for (enum part_id id = 0; id < PART_COUNT; id++)
        sampler->parts[id] = (struct part){.sampler = sampler, .id = id};
    sampler->tick = sampler->client->api->timer_new(sampler->client, on_tick, sampler);
    sampler->read_ahead = sampler->client->api->timer_new(sampler->client, on_read_ahead, sampler);
    if (!sampler->tick || !sampler->read_ahead)
        return false;
    /* Finds out whether there is a runtime. */
    pass_start(&sampler->parts[PART_INVENTORY], clock_monotonic());
    return true;
}

void sampler_clear(struct sampler *sampler)
{
    for (enum part_id id = 0; id < PART_COUNT; id++) {
        snapshot_clear(&sampler->parts[id].snapshot);
        snapshot_clear(&sampler->parts[id].incoming);
        rates_clear(&sampler->parts[id].rates);
    }
}
