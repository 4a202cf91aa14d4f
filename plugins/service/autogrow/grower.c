/* Carries out a decision: asks how much room the pool has, then raises the claim's request. The
 * growth itself takes the same path as one that a user asks for. */
#include "autogrow.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <inttypes.h>

/* The last of a pool is taken in units of this, which every backend can allocate exactly. */
#define ROOM_UNIT (4 * MIB)
/* A guess takes at most one part in so many of what the pool has left. */
#define GUESS_PARTS 4
/* For how long a pool is thought to stay as short as it was found. */
#define SCARCITY_MEMORY ORLOP_SECOND
#define TURN_WAIT (32 * ORLOP_MILLISECOND)

struct attempt {
    struct autogrow *autogrow;
    enum cause cause;
    /* The volume's size and the claim's request when it was decided. */
    uint64_t size;
    uint64_t request;
    uint64_t target;
    uint64_t needed;
    /* What kept the target below what was wanted, for the event. */
    const char *bound;
    char why[128];
    char id[];
};

int64_t grower_horizon(const struct autogrow *autogrow, const struct volume *volume)
{
    return decide_horizon(autogrow->horizon, volume->growth.usual_duration);
}

static bool is_scarce(const struct growth *growth)
{
    return growth->scarce_at && clock_monotonic() - growth->scarce_at < SCARCITY_MEMORY;
}

uint64_t grower_possible_gain(const struct volume *volume, const struct claim *claim)
{
    const struct growth *growth = &volume->growth;
    uint64_t size = volume_size(volume, claim);
    bool growing = volume_is_growing(volume, claim);
    if (growing ? volume->troubled || claim->infeasible : growth->obstacle != OBSTACLE_NONE)
        return 0;
    uint64_t gain = claim->policy.limit - MIN(size, claim->policy.limit);
    if (is_scarce(growth))
        gain = MIN(gain, growth->scarce_room);
    /* Space that is on its way to the filesystem shows in no sample yet. */
    uint64_t sampled = MIN(volume->sampled_bytes, size);
    return MAX(gain + size, growing ? claim->request : 0) - sampled;
}

static struct quantity_text exact(uint64_t bytes)
{
    return quantity_format((int64_t)bytes);
}

/* Records one warning for each obstacle at each size, however often usage crosses the threshold. */
static void block(struct autogrow *autogrow, struct volume *volume, const struct claim *claim,
                  enum obstacle kind, const char *detail)
{
    static const char *const reasons[OBSTACLE_COUNT] = {[OBSTACLE_LIMIT] = "GrowthLimitReached",
                                                        [OBSTACLE_POOL] = "GrowthPoolExhausted",
                                                        [OBSTACLE_REFUSED] = "GrowthRefused",
                                                        [OBSTACLE_FUTILE] = "GrowthIneffective"};
    uint64_t size = volume_size(volume, claim);
    uint64_t hash = text_hash(reasons[kind]) ^ size;
    volume->growth.obstacle = kind;
    bool again = hash == volume->growth.warning_hash;
    if (again && volume->growth.told != TOLD_ROOM)
        return;
    volume->growth.warning_hash = hash;
    volume->growth.told = again ? TOLD_BLOCKED_AGAIN : TOLD_BLOCKED;
    char message[768];
    snprintf(message, sizeof(message), "The volume cannot grow past %s: %s", exact(size).text,
             detail);
    claim_event(autogrow, claim, ORLOP_EVENT_WARNING | (again ? ORLOP_EVENT_UNRECORDED : 0),
                reasons[kind], message);
}

/* A sample has shown that the volume need not grow. */
static void unblock(struct autogrow *autogrow, struct volume *volume, const struct claim *claim)
{
    struct growth *growth = &volume->growth;
    growth->obstacle = OBSTACLE_NONE;
    if (growth->told == TOLD_ROOM)
        return;
    char message[128];
    snprintf(message, sizeof(message), "The volume has room again: %s of %s is free",
             quantity_approximate(volume->history.space.available).text,
             quantity_approximate(volume->history.space.total).text);
    claim_event_ending(autogrow, claim, growth->told == TOLD_BLOCKED ? 0 : ORLOP_EVENT_UNRECORDED,
                       "GrowthLimitReached,GrowthPoolExhausted,GrowthRefused,GrowthIneffective",
                       "VolumeHasRoom", message);
    growth->told = TOLD_ROOM;
}

static void retry_later(struct growth *growth, int64_t longest)
{
    growth->retry_at =
        clock_monotonic() + backoff_delay(++growth->failures, ORLOP_SECOND / 2, longest);
}

static void finish(struct attempt *attempt)
{
    struct volume *volume = map_get(&attempt->autogrow->volumes, attempt->id);
    if (volume)
        volume->growth.asking = false;
    free(attempt);
}

/* The volume and its claim, unless either has gone meanwhile. */
static bool resume(const struct attempt *attempt, const struct orlop_reply *reply,
                   struct volume **volume, const struct claim **claim)
{
    *volume = map_get(&attempt->autogrow->volumes, attempt->id);
    *claim = *volume ? volume_claim(attempt->autogrow, *volume) : NULL;
    return *claim && reply->status != ORLOP_CANCELLED;
}

static void raised(const struct attempt *attempt, struct volume *volume, const struct claim *claim)
{
    struct growth *growth = &volume->growth;
    char message[256];
    snprintf(message, sizeof(message), "Growing from %s to %s%s: %s", exact(attempt->size).text,
             exact(attempt->target).text, attempt->bound, attempt->why);
    claim_event(attempt->autogrow, claim, 0, "AutoGrow", message);
    growth->count[attempt->cause]++;
    growth->obstacle = OBSTACLE_NONE;
    growth->failures = 0;
    growth->retry_at = 0;
}

static orlop_done_fn patched;

static bool send_patch(struct attempt *attempt, const struct claim *claim)
{
    const struct autogrow *autogrow = attempt->autogrow;
    /* Unguarded, it could lower a request that a user has just raised further. */
    struct quantity_text size = exact(attempt->target);
    json_auto_t *patch =
        json_pack("{s:{s:s, s:{s:s}}}", "metadata", "resourceVersion", claim->version,
                  "annotations", ANNOTATION_AUTO_REQUEST, size.text);
    if (!patch || !json_put_at(patch, CLAIM_REQUEST, json_string(size.text)))
        return false;
    AUTO_FREE char *json = json_print(patch);
    struct orlop_object_request request = {.size = sizeof(request),
                                           .verb = ORLOP_VERB_PATCH,
                                           .kind = KIND_CLAIM,
                                           .namespace_name = claim->namespace_name,
                                           .name = claim->name,
                                           .json = json};
    return json &&
           autogrow->api->object_request(autogrow->client, &request, patched, attempt) == ORLOP_OK;
}

/* A quota or a LimitRange does not say in a fixed form how much it would allow, so ask for half. */
static bool ask_for_less(struct attempt *attempt, const struct claim *claim)
{
    uint64_t gain = attempt->target - attempt->size;
    if (gain <= LEAST_GAIN || attempt->cause == CAUSE_DISK || claim->request != attempt->request)
        return false;
    attempt->target = attempt->size + MAX(gain / 2 / LEAST_GAIN, 1) * LEAST_GAIN;
    attempt->target = MIN(attempt->target, claim->policy.limit);
    attempt->bound = ", as more was refused";
    return attempt->target > attempt->size && send_patch(attempt, claim);
}

static void patched(void *data, const struct orlop_reply *reply)
{
    struct attempt *attempt = data;
    struct autogrow *autogrow = attempt->autogrow;
    struct volume *volume;
    const struct claim *claim;
    if (!resume(attempt, reply, &volume, &claim)) {
        finish(attempt);
        return;
    }
    if (reply->status == ORLOP_FORBIDDEN && ask_for_less(attempt, claim))
        return;

    if (reply->status == ORLOP_OK) {
        raised(attempt, volume, claim);
    } else if (reply->status == ORLOP_CONFLICT) {
        sampler_wake(autogrow, volume, clock_monotonic() + 8 * ORLOP_MILLISECOND);
    } else {
        bool refused = reply->status == ORLOP_FORBIDDEN || reply->status == ORLOP_INVALID;
        block(autogrow, volume, claim, OBSTACLE_REFUSED, reply->message);
        retry_later(&volume->growth, (refused ? 30 : 2) * ORLOP_SECOND);
    }
    if (reply->status != ORLOP_OK)
        volume->growth.asked_at = 0;
    /* The watch may lag. If it does not, it has brought a state that is at least as new. */
    bool unseen = reply->status == ORLOP_OK && claim->request == attempt->request;
    finish(attempt);
    if (unseen)
        claim_update(autogrow, reply->json);
}

/* What the other volumes of its pool have asked for, and the pool may not count yet. */
static uint64_t asked_by_others(const struct autogrow *autogrow, const struct volume *volume)
{
    uint64_t bytes = 0;
    const struct volume *other = NULL;
    map_foreach (&autogrow->volumes, other) {
        if (other != volume && other->growth.asked_at && text_equal(other->pool, volume->pool))
            bytes += other->growth.asked_for - MIN(other->bytes, other->growth.asked_for);
    }
    return bytes;
}

/* Fits the target to the room, if that is known. False if there is nothing to ask for. */
static bool fit(struct attempt *attempt, struct volume *volume, const struct claim *claim,
                const struct orlop_capacity *room)
{
    const struct policy *policy = &claim->policy;
    if (attempt->cause == CAUSE_DISK) {
        /* Following a pool would take all of it. */
        if (!room || !(room->flags & ORLOP_CAPACITY_RESCANNED))
            return false;
        uint64_t most = room->total_bytes;
        attempt->target = MIN(most, policy->limit ? policy->limit : UINT64_MAX);
        return policy->follow_disk && attempt->target >= attempt->size + MIB;
    }

    attempt->target = MIN(attempt->target, policy->limit);
    if (attempt->target <= attempt->size)
        return false;
    attempt->bound = attempt->target == policy->limit ? ", its limit" : "";
    uint64_t guess = room ? room->available_bytes / GUESS_PARTS / LEAST_GAIN * LEAST_GAIN : 0;
    if (room && attempt->target > MAX(attempt->needed, attempt->size + guess)) {
        attempt->target = MAX(attempt->needed, attempt->size + guess);
        attempt->bound = ", to leave room in the pool for others";
    }
    if (attempt->target == attempt->size) {
        volume->growth.guess_at = clock_monotonic() + SCARCITY_MEMORY;
        return false;
    }
    /* A thin pool would grant the same room twice, so they go first. */
    uint64_t others = room ? asked_by_others(attempt->autogrow, volume) : 0;
    if (others > 0 && room->available_bytes < others + attempt->target - volume->bytes) {
        sampler_wake(attempt->autogrow, volume, clock_monotonic() + TURN_WAIT);
        return false;
    }
    if (!room || room->available_bytes >= attempt->target - volume->bytes)
        return attempt->target != claim->request;

    /* A held call that the pool cannot serve must not take all that is left. The gate hears of the
     * room first, lets such calls go, and asks again for the rest. */
    bool is_news = !is_scarce(&volume->growth);
    volume->growth.scarce_room = room->available_bytes;
    volume->growth.scarce_at = clock_monotonic();
    if (attempt->cause == CAUSE_HELD && is_news)
        return false;
    attempt->target = volume->bytes + room->available_bytes / ROOM_UNIT * ROOM_UNIT;
    attempt->bound = ", all that the pool has left";
    if (attempt->target > attempt->size)
        return true;

    char detail[384];
    snprintf(detail, sizeof(detail),
             "pool %.64s has no room left, and %s. It grows again once the pool has more",
             text_or(volume->pool, "?"), attempt->why);
    block(attempt->autogrow, volume, claim, OBSTACLE_POOL, detail);
    retry_later(&volume->growth, ORLOP_SECOND);
    return false;
}

static void room_known(void *data, const struct orlop_reply *reply)
{
    struct attempt *attempt = data;
    struct volume *volume;
    const struct claim *claim;
    /* A pool that cannot tell its room is simply asked for the whole step. */
    if (!resume(attempt, reply, &volume, &claim) || claim->request != attempt->request ||
        volume_size(volume, claim) != attempt->size ||
        !fit(attempt, volume, claim, reply->status == ORLOP_OK ? reply->capacity : NULL) ||
        !send_patch(attempt, claim)) {
        finish(attempt);
        return;
    }
    volume->growth.asked_at = clock_monotonic();
    volume->growth.asked_for = attempt->target;
}

static void begin(struct autogrow *autogrow, struct volume *volume, const struct claim *claim,
                  struct decision decision, const char *why)
{
    size_t id_bytes = strlen(volume->id) + 1;
    struct attempt *attempt = malloc(sizeof(*attempt) + id_bytes);
    if (!attempt)
        return;
    *attempt = (struct attempt){.autogrow = autogrow,
                                .cause = decision.cause,
                                .size = volume_size(volume, claim),
                                .request = claim->request,
                                .target = decision.target,
                                .needed = decision.needed,
                                .bound = ""};
    snprintf(attempt->why, sizeof(attempt->why), "%s", why);
    memcpy(attempt->id, volume->id, id_bytes);
    volume->growth.asking = true;
    if (autogrow->api->volume_room(autogrow->client, volume->id, NULL, room_known, attempt) !=
        ORLOP_OK)
        finish(attempt);
}

static void explain(enum cause cause, const struct volume *volume, char *text, size_t size)
{
    const struct history *history = &volume->history;
    const struct gauge *space = &history->space;
    const struct gauge *inodes = &history->inodes;
    if (cause == CAUSE_LOW_SPACE)
        snprintf(text, size, "only %s of %s is free", quantity_approximate(space->available).text,
                 quantity_approximate(space->total).text);
    else if (cause == CAUSE_LOW_INODES)
        snprintf(text, size, "only %" PRIu64 " of %" PRIu64 " inodes are free", inodes->available,
                 inodes->total);
    else if (cause == CAUSE_HELD)
        snprintf(text, size, "writers are waiting for %s, and %s is free",
                 quantity_approximate(volume->holding.need).text,
                 quantity_approximate(space->available).text);
    else if (cause == CAUSE_SPACE_RATE)
        snprintf(text, size, "at %s/s it would be full in %.1fs",
                 quantity_approximate((uint64_t)gauge_rate(space)).text,
                 (double)space->available / gauge_rate(space));
    else
        snprintf(text, size, "at %.0f files a second it would run out of inodes in %.1fs",
                 gauge_rate(inodes), (double)inodes->available / gauge_rate(inodes));
}

void grower_consider(struct autogrow *autogrow, struct volume *volume, const struct claim *claim,
                     int64_t now)
{
    struct growth *growth = &volume->growth;
    bool growing = volume_is_growing(volume, claim);
    if (growth->asking || (growing && !claim->infeasible))
        return;
    uint64_t size = volume_size(volume, claim);
    const struct policy policy = holder_policy(volume, &claim->policy, now);
    struct decision decision =
        decide_growth(&policy, &volume->history, size, grower_horizon(autogrow, volume));
    if (decision.cause == CAUSE_NONE) {
        unblock(autogrow, volume, claim);
        return;
    }

    char why[128];
    char detail[384];
    explain(decision.cause, volume, why, sizeof(why));
    if (decision.target <= size) {
        snprintf(detail, sizeof(detail), "its limit is %s, and %s. Raise the limit, or remove data",
                 exact(claim->policy.limit).text, why);
        block(autogrow, volume, claim, OBSTACLE_LIMIT, detail);
    } else if (decision.futile) {
        snprintf(detail, sizeof(detail), "%s, but earlier growth added none. Check the filesystem",
                 why);
        block(autogrow, volume, claim, OBSTACLE_FUTILE, detail);
    } else if (growing && !claim->request_is_ours) {
        snprintf(detail, sizeof(detail),
                 "its request for %s cannot be met, and %s. Lower the request",
                 exact(claim->request).text, why);
        block(autogrow, volume, claim, OBSTACLE_REFUSED, detail);
    } else if (now >= growth->retry_at && (decision.needed || now >= growth->guess_at)) {
        if (policy.is_tight && decision.cause != CAUSE_LOW_INODES &&
            flusher_goes_first(autogrow, volume, now))
            return;
        if (growing) {
            /* Another volume took the room between the question and the growth. The request would
             * wait for all of it, so it is fitted again to what is left. */
            decision.target = decision.needed = claim->request;
            growth->retry_at = now + ORLOP_SECOND;
        } else if (growth->obstacle == OBSTACLE_REFUSED && !claim->policy.autoresizer) {
            /* One small request finds out whether the refusal still stands. */
            decision.target = MIN(decision.target, size + LEAST_GAIN);
        }
        begin(autogrow, volume, claim, decision, why);
    }
}

void grower_follow_disk(struct autogrow *autogrow, struct volume *volume, const struct claim *claim)
{
    if (!volume->growth.asking && claim->request <= volume_size(volume, claim) &&
        clock_monotonic() >= volume->growth.retry_at)
        begin(autogrow, volume, claim, (struct decision){.cause = CAUSE_DISK},
              "its disk was enlarged");
}
