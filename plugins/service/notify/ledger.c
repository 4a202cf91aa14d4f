#include "ledger.h"

#include "support/base/text.h"
#include "support/base/utf8.h"
#include "support/time/clock.h"

#include <inttypes.h>

#define HOUR (3600 * ORLOP_SECOND)
#define LONGEST_GROUP (24 * HOUR)
/* A warning that comes back within this time of its end is taken to come and go. */
#define RELAPSE_TIME HOUR
#define LONGEST_RETRY (300 * ORLOP_SECOND)

void warning_free(void *data)
{
    struct warning *warning = data;
    if (!warning)
        return;
    json_decref(warning->object);
    free(warning->reason);
    free(warning->message);
    free(warning->ending);
    free(warning);
}

void ledger_clear(struct ledger *ledger)
{
    map_clear(&ledger->warnings, warning_free);
}

struct warning_key warning_key(json_t *object, const char *reason)
{
    char identity[1024];
    snprintf(
        identity, sizeof(identity), "%s/%s/%s/%s/%s", text_or(json_text_of(object, "kind"), ""),
        text_or(json_text_of(object, "namespace"), ""), text_or(json_text_of(object, "name"), ""),
        text_or(json_text_of(object, "uid"), ""), reason);
    struct warning_key key;
    snprintf(key.text, sizeof(key.text), "%016" PRIx64, text_hash(identity));
    return key;
}

struct ticket warning_ticket(const struct warning *warning)
{
    /* An end never comes before its warning. */
    return (struct ticket){warning->key, warning->told_count ? warning->standing : STANDING_OPEN,
                           warning->count};
}

/* The group interval for the first step, doubling with each further one. */
static int64_t pause_at(const struct ledger *ledger, unsigned step, int64_t longest)
{
    return backoff_delay(step, ledger->group_interval, MAX(longest, ledger->group_interval));
}

/* When its next message is due, but for retries. */
static int64_t due_time(const struct ledger *ledger, const struct warning *warning)
{
    if (!warning->told_count)
        return warning->count ? warning->first_at : NEVER;
    /* A relapse is told at once, so that "resolved" never stands while it is untrue. It is the next
     * end that waits. */
    if (warning->standing == STANDING_RESOLVED && warning->relapses)
        return warning->ended_at + pause_at(ledger, warning->relapses, RELAPSE_TIME);
    if (warning->standing != STANDING_OPEN)
        return warning->ended_at;
    return warning->count > warning->told_count
               ? warning->told_at + pause_at(ledger, warning->tellings, LONGEST_GROUP)
               : NEVER;
}

static void forget(struct ledger *ledger, const struct warning *warning)
{
    warning_free(map_remove(&ledger->warnings, warning->key.text));
}

/* Forgets the oldest that is over, or else the oldest of all: its next message is then lost. */
static void make_room(struct ledger *ledger)
{
    const struct warning *warning = NULL;
    map_foreach (&ledger->warnings, warning) {
        if (!warning->count)
            break;
    }
    ledger->dropped += !warning;
    forget(ledger, warning ? warning : map_first(&ledger->warnings));
}

static struct warning *add(struct ledger *ledger, json_t *object, const char *reason)
{
    struct warning *warning = calloc(1, sizeof(*warning));
    if (!warning)
        return NULL;
    if (map_count(&ledger->warnings) >= MOST_WARNINGS)
        make_room(ledger);
    warning->key = warning_key(object, reason);
    warning->object = json_incref(object);
    if (text_replace(&warning->reason, reason) &&
        map_put(&ledger->warnings, warning->key.text, warning))
        return warning;
    warning_free(warning);
    return NULL;
}

/* Allocated, and cut between characters. */
static char *message_of(const struct orlop_event *event)
{
    size_t length = strnlen(event->message, MOST_MESSAGE_BYTES);
    char *text = strndup(event->message, length - utf8_unfinished(event->message, length));
    if (text)
        text_make_utf8(text);
    return text;
}

static void hear_warning(struct ledger *ledger, json_t *object, const struct orlop_event *event,
                         int64_t now)
{
    AUTO_FREE char *message = object ? message_of(event) : NULL;
    struct warning *warning = map_get(&ledger->warnings, warning_key(object, event->reason).text);
    if (!message || (!warning && !(warning = add(ledger, object, event->reason)))) {
        ledger->dropped++;
        return;
    }
    bool was_open = warning->count && warning->standing == STANDING_OPEN;
    /* Each run of the agent warns anew of what lasts. */
    bool is_echo = warning->is_inherited && was_open && text_equal(warning->message, message);
    warning->is_inherited = false;
    if (is_echo)
        return;
    if (!warning->count++)
        warning->first_at = now;
    warning->last_at = now;
    warning->standing = STANDING_OPEN;
    free(warning->message);
    warning->message = TAKE(message);
    ledger->is_unsaved |= !was_open;
}

static bool end(struct ledger *ledger, struct warning *warning, enum standing standing,
                const char *ending, int64_t now)
{
    if (!warning || warning->standing != STANDING_OPEN || !text_replace(&warning->ending, ending))
        return false;
    warning->standing = standing;
    warning->ended_at = now;
    ledger->is_unsaved = true;
    return true;
}

static bool hear_ends(struct ledger *ledger, json_t *object, const struct orlop_event *event,
                      int64_t now)
{
    AUTO_FREE char *message = message_of(event);
    AUTO_FREE char *reasons = strdup(event->ends);
    bool changed = false;
    for (char *rest = reasons, *reason; message && (reason = strsep(&rest, ", "));)
        changed |= end(ledger, map_get(&ledger->warnings, warning_key(object, reason).text),
                       STANDING_RESOLVED, message, now);
    return changed;
}

bool ledger_hear(struct ledger *ledger, const struct orlop_event *event, int64_t now)
{
    bool warns = (event->flags & (ORLOP_EVENT_WARNING | ORLOP_EVENT_MINOR)) == ORLOP_EVENT_WARNING;
    bool ends = event->ends && map_count(&ledger->warnings) > 0;
    if (!warns && !ends)
        return false;
    json_auto_t *object = json_pack("{s:s, s:s*, s:s, s:s*}", "kind", event->kind, "namespace",
                                    text_or(event->namespace_name, NULL), "name", event->name,
                                    "uid", text_or(event->uid, NULL));
    bool changed = ends && object && hear_ends(ledger, object, event, now);
    if (warns)
        hear_warning(ledger, object, event, now);
    return warns || changed;
}

void ledger_note_gone(struct ledger *ledger, struct warning *warning, int64_t now)
{
    end(ledger, warning, STANDING_GONE, "It no longer exists", now);
}

/* After the clock was set back, nothing may wait for it to catch up. */
static void rewind_to(struct warning *warning, int64_t now)
{
    int64_t *times[] = {&warning->first_at, &warning->last_at, &warning->ended_at,
                        &warning->told_at, &warning->failing_since};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        *times[i] = MIN(*times[i], now);
    warning->retry_at = MIN(warning->retry_at, now + LONGEST_RETRY);
}

const struct warning *ledger_next(struct ledger *ledger, int64_t now, int64_t *due)
{
    const struct warning *first = NULL;
    struct warning *warning = NULL;
    *due = NEVER;
    map_foreach (&ledger->warnings, warning) {
        rewind_to(warning, now);
        int64_t time = MAX(due_time(ledger, warning), warning->retry_at);
        if (!warning->count && now - warning->told_at > RELAPSE_TIME) {
            forget(ledger, warning);
        } else if (time < *due) {
            first = warning;
            *due = time;
        }
    }
    return first;
}

static void note_told(struct warning *warning, const struct ticket *ticket, int64_t now)
{
    if (ticket->standing == STANDING_OPEN) {
        bool was_calm = now - warning->told_at > 2 * LONGEST_GROUP;
        if (!warning->told_count && now - warning->told_at > RELAPSE_TIME)
            warning->relapses = 0;
        warning->tellings = was_calm ? 1 : warning->tellings + 1;
        warning->told_count = ticket->count;
    } else {
        /* What is left has come since the end was sent. */
        warning->count -= MIN(ticket->count, warning->count);
        warning->first_at = warning->last_at;
        warning->told_count = 0;
        warning->tellings = 0;
        warning->relapses++;
    }
    warning->told_at = now;
    warning->failures = 0;
    warning->retry_at = 0;
}

void ledger_settle(struct ledger *ledger, const struct ticket *ticket, bool delivered, int64_t now)
{
    struct warning *warning = map_get(&ledger->warnings, ticket->key.text);
    if (!warning)
        return;
    if (!delivered && !warning->failures++)
        warning->failing_since = now;
    if (!delivered && now - warning->failing_since < ledger->retry_for) {
        warning->retry_at = now + backoff_delay(warning->failures, ORLOP_SECOND, LONGEST_RETRY);
        return;
    }
    ledger->dropped += !delivered;
    ledger->is_unsaved = true;
    note_told(warning, ticket, now);
}

void ledger_hurry(struct ledger *ledger)
{
    struct warning *warning = NULL;
    map_foreach (&ledger->warnings, warning)
        warning->retry_at = 0;
}
