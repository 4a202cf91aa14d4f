/* Measures each watched volume when it is due. One timer serves them all. */
#include "autogrow.h"

#include "support/time/clock.h"

/* After this long, the volumes of a batch stop waiting for one of them that hangs. */
#define BATCH_TIMEOUT (500 * ORLOP_MILLISECOND)
#define BLOCKED_INTERVAL ORLOP_SECOND

/* One request for samples. The volumes that are in it point to it. */
struct batch {
    struct autogrow *autogrow;
};

static void wake_at(struct autogrow *autogrow, int64_t when)
{
    if (autogrow->timer_at && autogrow->timer_at <= when)
        return;
    autogrow->timer_at = when;
    autogrow->api->timer_set(autogrow->timer, MAX(when - clock_monotonic(), 0));
}

static void schedule(struct autogrow *autogrow, struct volume *volume, int64_t when)
{
    volume->sample_at = when;
    wake_at(autogrow, when);
}

void sampler_wake(struct autogrow *autogrow, struct volume *volume, int64_t when)
{
    schedule(autogrow, volume, MIN(volume->sample_at, when));
}

void sampler_take(struct autogrow *autogrow, const struct orlop_sample *sample)
{
    struct volume *volume = sample->usage ? map_get(&autogrow->volumes, sample->id) : NULL;
    if (!volume || !volume->path)
        return;
    const struct claim *claim = volume_claim(autogrow, volume);
    struct history *history = &volume->history;
    uint64_t size = volume_size(volume, claim);
    int64_t now = clock_monotonic();

    history_add(history, sample->usage, size, now, grower_horizon(autogrow, volume));
    autogrow->samples++;
    volume->used_bytes = sample->usage->used_bytes;
    if (!(volume->flags & ORLOP_INFO_GROWTH_PENDING))
        volume->sampled_bytes = size;
    volume->batch = NULL;
    volume->missed_samples = 0;
    if (!volume_is_watched(volume, claim))
        return;

    grower_consider(autogrow, volume, claim, now);
    holder_note_sample(volume);
    int64_t next = decide_next_sample(history, size, volume->wire == WIRE_ARMED, now);
    /* Sample a volume that cannot grow less often. Whatever lifts the obstacle wakes it. */
    if (volume->growth.obstacle != OBSTACLE_NONE)
        next = MAX(next, (now / BLOCKED_INTERVAL + 1) * BLOCKED_INTERVAL);
    else if (!history_is_active(history, now))
        tripwire_arm(autogrow, volume);
    schedule(autogrow, volume, next);
}

static void batch_sampled(void *data, const struct orlop_sample *sample)
{
    const struct batch *batch = data;
    sampler_take(batch->autogrow, sample);
}

static void batch_done(void *data, const struct orlop_reply *reply)
{
    AUTO_FREE struct batch *batch = data;
    struct autogrow *autogrow = batch->autogrow;
    struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        if (volume->batch != batch)
            continue;
        volume->batch = NULL;
        holder_note_sample(volume);
        /* Warn only at the tenth miss: a few are normal during a growth or an unmount. */
        if (++volume->missed_samples == 10 && reply->status != ORLOP_OK)
            orlop_log(autogrow->context, ORLOP_LOG_WARNING, "%s cannot grow by itself: %s",
                      volume->claim_key, reply->message);
        int64_t delay =
            backoff_delay(volume->missed_samples, 4 * ORLOP_MILLISECOND, 5 * ORLOP_SECOND);
        sampler_wake(autogrow, volume, clock_monotonic() + delay);
    }
}

/* `ids` ends with NULL. */
static void request_samples(struct autogrow *autogrow, const char *const *ids)
{
    struct orlop_sample_request request = {.size = sizeof(request),
                                           .subjects = ORLOP_SUBJECT_VOLUME,
                                           .volumes = ids,
                                           .timeout = BATCH_TIMEOUT};
    struct batch *batch = malloc(sizeof(*batch));
    if (batch)
        batch->autogrow = autogrow;
    if (!batch || autogrow->api->sample(autogrow->client, &request, batch_sampled, batch_done,
                                        batch) != ORLOP_OK) {
        free(batch);
        wake_at(autogrow, clock_monotonic() + ORLOP_SECOND);
        return;
    }
    for (; *ids; ids++) {
        struct volume *volume = map_get(&autogrow->volumes, *ids);
        volume->batch = batch;
        volume->sample_at = INT64_MAX;
    }
}

static void follow_if_due(struct autogrow *autogrow, struct volume *volume,
                          const struct claim *claim, int64_t now)
{
    if (volume->growth.follow_at <= now) {
        volume->growth.follow_at = now + autogrow->follow_interval;
        grower_follow_disk(autogrow, volume, claim);
    }
    wake_at(autogrow, volume->growth.follow_at);
}

static void timer_fired(void *data)
{
    struct autogrow *autogrow = data;
    int64_t now = clock_monotonic();
    autogrow->timer_at = 0;
    AUTO_FREE const char **due = calloc(map_count(&autogrow->volumes) + 1, sizeof(*due));
    if (!due) {
        wake_at(autogrow, now + ORLOP_SECOND);
        return;
    }

    size_t count = 0;
    struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        const struct claim *claim = volume_claim(autogrow, volume);
        if (claim && claim->policy.follow_disk)
            follow_if_due(autogrow, volume, claim, now);
        if (!volume_is_watched(volume, claim) || volume->batch)
            continue;
        /* The loop's clock may be coarser than this one, and fire a little early. */
        if (volume->sample_at > now + 2 * ORLOP_MILLISECOND)
            wake_at(autogrow, volume->sample_at);
        else if (volume->missed_samples) /* It may hang, so keep it out of the batch. */
            request_samples(autogrow, (const char *const[]){volume->id, NULL});
        else
            due[count++] = volume->id;
    }
    if (count > 0)
        request_samples(autogrow, due);
}

orlop_status sampler_open(struct autogrow *autogrow)
{
    autogrow->timer = autogrow->api->timer_new(autogrow->client, timer_fired, autogrow);
    return autogrow->timer ? ORLOP_OK : ORLOP_FINAL;
}
