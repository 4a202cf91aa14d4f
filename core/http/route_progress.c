/* Requests that wait until a claim's or a volume's progress has changed. */
#include "http/routes.h"

#include <inttypes.h>

#define LONGEST_WAIT (30 * ORLOP_SECOND)
/* While work goes well, a follower is answered no sooner than this: reporting slows the work. */
#define SHORTEST_WAIT (50 * ORLOP_MILLISECOND)

struct follower {
    const struct orlop_http_request *request;
    int64_t since;
    TAILQ_ENTRY(follower) link;
};

struct progress_board {
    struct orlop_agent *agent;
    struct timer *expiry;
    /* Oldest first. */
    TAILQ_HEAD(, follower) followers;
};

static bool is_at_work(json_t *progress)
{
    const char *state = json_text_of(progress, "state");
    return !json_true_at(progress, "failed") &&
           (text_equal(state, "Provisioning") || text_equal(state, "Mounting") ||
            text_equal(state, "Growing") || text_equal(state, "Recording") ||
            text_equal(state, "Checking"));
}

/* Answers, and returns true, if there is news or the wait is over. */
static bool try_answer(const struct orlop_agent *agent, const struct orlop_http_request *request,
                       int64_t waited)
{
    bool last_chance = waited >= LONGEST_WAIT;
    if (!claims_synced(agent->claims)) {
        if (last_chance)
            http_respond_failure(request, ORLOP_TRANSIENT, agent_unready(agent));
        return last_chance;
    }
    const struct orlop_pair *query = request->query;
    const char *claim = orlop_pair_get(query, "claim");
    json_auto_t *progress =
        claim ? claims_progress(agent->claims,
                                text_or(orlop_pair_get(query, "namespace"), "default"), claim)
              : claims_volume_progress(agent->claims, orlop_pair_get(query, "volume"));
    if (orlop_pair_get(query, "after") && waited < SHORTEST_WAIT && is_at_work(progress))
        return false;
    /* The token hashes the state, the message and the objects' versions, and no finer detail. */
    AUTO_FREE char *news = text_format(
        "%s %d %s %s %s", text_or(json_text_of(progress, "state"), ""),
        json_true_at(progress, "failed"), text_or(json_text_of(progress, "message"), ""),
        text_or(object_version(json_at(progress, "claim")), ""),
        text_or(object_version(json_at(progress, "persistentVolume")), ""));
    char token[17];
    snprintf(token, sizeof(token), "%016" PRIx64, text_hash(text_or(news, "")));
    if (!last_chance && text_equal(token, orlop_pair_get(query, "after")))
        return false;
    json_object_set_new(progress, "token", json_string(token));
    http_respond_json(request, 200, json_incref(progress));
    return true;
}

void progress_refresh(struct progress_board *board)
{
    int64_t now = clock_monotonic();
    for (struct follower *follower = TAILQ_FIRST(&board->followers), *next; follower;
         follower = next) {
        next = TAILQ_NEXT(follower, link);
        int64_t waited = now - follower->since;
        if (try_answer(board->agent, follower->request, waited)) {
            TAILQ_REMOVE(&board->followers, follower, link);
            free(follower);
        } else {
            timer_within(board->expiry,
                         (waited < SHORTEST_WAIT ? SHORTEST_WAIT : LONGEST_WAIT) - waited);
        }
    }
}

static void on_expiry(void *board)
{
    progress_refresh(board);
}

void route_progress(void *data, const struct orlop_http_request *request)
{
    struct orlop_agent *agent = data;
    if (!orlop_pair_get(request->query, "claim") && !orlop_pair_get(request->query, "volume")) {
        http_respond(request, 400, NULL, "give ?namespace=NS&claim=NAME, or ?volume=NAME", 0);
        return;
    }
    const char *claim = orlop_pair_get(request->query, "claim");
    if (text_equal(request->method, "POST") && claim)
        claims_retry(agent->claims, text_or(orlop_pair_get(request->query, "namespace"), "default"),
                     claim);
    else if (text_equal(request->method, "POST"))
        claims_retry(agent->claims, NULL, orlop_pair_get(request->query, "volume"));
    struct follower *follower = malloc(sizeof(*follower));
    if (try_answer(agent, request, follower ? 0 : LONGEST_WAIT) || !follower) {
        free(follower);
        return;
    }
    *follower = (struct follower){.request = request, .since = clock_monotonic()};
    TAILQ_INSERT_TAIL(&agent->progress->followers, follower, link);
    timer_within(agent->progress->expiry, SHORTEST_WAIT);
}

struct progress_board *progress_new(struct orlop_agent *agent)
{
    AUTO_FREE struct progress_board *board = calloc(1, sizeof(*board));
    if (!board)
        return NULL;
    board->agent = agent;
    TAILQ_INIT(&board->followers);
    board->expiry = timer_new(agent->runtime.loop, on_expiry, board);
    return board->expiry ? TAKE(board) : NULL;
}

void progress_free(struct progress_board *board)
{
    if (!board)
        return;
    for (struct follower *follower = TAILQ_FIRST(&board->followers), *next; follower;
         follower = next) {
        next = TAILQ_NEXT(follower, link);
        http_respond_failure(follower->request, ORLOP_CANCELLED, "the agent is stopping");
        free(follower);
    }
    timer_free(board->expiry);
    free(board);
}
