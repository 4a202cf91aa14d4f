/* The ledger as it is saved. */
#include "ledger.h"

#include "support/base/text.h"

#define FORMAT 1

static json_t *warning_to_json(const struct warning *warning)
{
    return json_pack("{s:O, s:s, s:s, s:s*, s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "object",
                     warning->object, "reason", warning->reason, "message", warning->message,
                     "ending", warning->standing == STANDING_OPEN ? NULL : warning->ending, "gone",
                     warning->standing == STANDING_GONE, "count", (json_int_t)warning->count,
                     "firstAt", (json_int_t)warning->first_at, "lastAt",
                     (json_int_t)warning->last_at, "endedAt", (json_int_t)warning->ended_at,
                     "toldCount", (json_int_t)warning->told_count, "toldAt",
                     (json_int_t)warning->told_at, "tellings", (json_int_t)warning->tellings,
                     "relapses", (json_int_t)warning->relapses);
}

json_t *ledger_to_json(const struct ledger *ledger)
{
    json_auto_t *all = json_array();
    const struct warning *warning = NULL;
    map_foreach (&ledger->warnings, warning) {
        if (json_array_append_new(all, warning_to_json(warning)) != 0)
            return NULL;
    }
    return json_pack("{s:i, s:O}", "version", FORMAT, "warnings", all);
}

/* Within bounds that sums cannot overflow. */
static int64_t number(json_t *json, const char *key)
{
    return MIN(MAX(json_integer_at(json, key, 0), 0), INT64_MAX / 2);
}

static bool read_warning(struct ledger *ledger, json_t *json)
{
    json_t *object = json_at(json, "object");
    const char *reason = json_text_of(json, "reason");
    const char *message = json_text_of(json, "message");
    const char *ending = json_text_of(json, "ending");
    if (!json_text_of(object, "kind") || !json_text_of(object, "name") || !reason || !message)
        return false;
    struct warning *warning = malloc(sizeof(*warning));
    if (!warning)
        return false;
    enum standing ended = json_true_at(json, "gone") ? STANDING_GONE : STANDING_RESOLVED;
    *warning = (struct warning){.key = warning_key(object, reason),
                                .object = json_incref(object),
                                .count = number(json, "count"),
                                .first_at = number(json, "firstAt"),
                                .last_at = number(json, "lastAt"),
                                .standing = ending ? ended : STANDING_OPEN,
                                .ended_at = number(json, "endedAt"),
                                .told_count = MIN(number(json, "toldCount"), number(json, "count")),
                                .told_at = number(json, "toldAt"),
                                .tellings = (unsigned)number(json, "tellings"),
                                .relapses = (unsigned)number(json, "relapses"),
                                .is_inherited = true};
    if (!map_get(&ledger->warnings, warning->key.text) && text_replace(&warning->reason, reason) &&
        text_replace(&warning->message, message) && text_replace(&warning->ending, ending) &&
        map_put(&ledger->warnings, warning->key.text, warning))
        return true;
    warning_free(warning);
    return false;
}

bool ledger_from_json(struct ledger *ledger, json_t *json)
{
    json_t *all = json_at(json, "warnings");
    if (json_integer_at(json, "version", 0) != FORMAT || !json_is_array(all))
        return false;
    bool whole = json_array_size(all) <= MOST_WARNINGS;
    for (size_t i = 0; i < MIN(json_array_size(all), MOST_WARNINGS); i++)
        whole &= read_warning(ledger, json_array_get(all, i));
    return whole;
}
