#include "http/gather.h"

#include "http/http.h"

static void answer(void *data)
{
    struct gathering *gathering = data;
    const struct orlop_http_request *request = TAKE(gathering->request);
    if (request && gathering->agent->runtime.stopping)
        http_respond_failure(request, ORLOP_CANCELLED, "the agent is stopping");
    else if (request)
        gathering->type->answer(gathering, request);
}

void *gathering_new(const struct gathering_type *type, struct orlop_agent *agent,
                    const struct orlop_http_request *request)
{
    struct gathering *gathering = calloc(1, type->size);
    struct timer *timer = gathering ? timer_new(agent->runtime.loop, answer, gathering) : NULL;
    if (!timer) {
        free(gathering);
        http_respond_json(request, 503, NULL);
        return NULL;
    }
    *gathering = (struct gathering){agent, type, request, 1, timer};
    timer_set(timer, type->patience);
    return gathering;
}

void gathering_expect(struct gathering *gathering)
{
    gathering->awaited++;
}

void gathering_done(struct gathering *gathering)
{
    if (--gathering->awaited > 0)
        return;
    answer(gathering);
    gathering->type->clear(gathering);
    timer_free(gathering->timer);
    free(gathering);
}
