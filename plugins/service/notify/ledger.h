/* The warnings that have been heard, and what the receiver knows of each. A message is due wherever
 * the two differ, so there is no other queue. Nothing here does I/O or reads a clock: times are
 * passed in, and count from the Unix epoch. */
#ifndef NOTIFY_LEDGER_H
#define NOTIFY_LEDGER_H

#include "support/base/json.h"
#include "support/base/map.h"

#include <orlop/api.h>

#define MOST_WARNINGS 1000
#define MOST_MESSAGE_BYTES 1024
#define NEVER INT64_MAX

enum standing {
    STANDING_OPEN,
    STANDING_RESOLVED,
    /* Its object no longer exists, which says nothing of the cause. */
    STANDING_GONE
};

struct warning_key {
    char text[17];
};

/* One reason of one object. */
struct warning {
    struct warning_key key;
    /* {"kind", "namespace", "name", "uid"}; the second and the last may be missing. */
    json_t *object;
    char *reason;
    /* The latest. */
    char *message;
    /* How often it has been heard since it opened, and when first and last. */
    int64_t count;
    int64_t first_at;
    int64_t last_at;
    enum standing standing;
    /* Unless it is open: what ended it, and when. */
    char *ending;
    int64_t ended_at;

    /* The count in the last message, and its time. 0 while the receiver knows of nothing open. */
    int64_t told_count;
    int64_t told_at;
    /* Messages since it opened, and ends that were told shortly before that. */
    unsigned tellings;
    unsigned relapses;

    /* The rest is not saved. */
    bool is_inherited;
    unsigned failures;
    int64_t failing_since;
    int64_t retry_at;
    /* For deletions.c. */
    unsigned looks;
    int64_t look_at;
};

/* Set the first two, and zero the rest. */
struct ledger {
    int64_t group_interval;
    int64_t retry_for;
    /* struct warning by key, the oldest first. */
    struct map warnings;
    /* Messages that were given up, or found no room. */
    uint64_t dropped;
    /* It has changed in a way that must outlast a crash. The caller resets this. */
    bool is_unsaved;
};

/* What one message said, since its warning may change while it is on its way. */
struct ticket {
    struct warning_key key;
    enum standing standing;
    int64_t count;
};

void ledger_clear(struct ledger *ledger);
/* Takes any event. Says whether that changed anything. */
bool ledger_hear(struct ledger *ledger, const struct orlop_event *event, int64_t now);
void ledger_note_gone(struct ledger *ledger, struct warning *warning, int64_t now);
/* The warning whose message is due first, and when; or NULL and NEVER. It forgets those that are
 * long over. */
const struct warning *ledger_next(struct ledger *ledger, int64_t now, int64_t *due);
void ledger_settle(struct ledger *ledger, const struct ticket *ticket, bool delivered, int64_t now);
/* Makes the retries due at once. */
void ledger_hurry(struct ledger *ledger);

/* The next message about it. */
struct ticket warning_ticket(const struct warning *warning);
struct warning_key warning_key(json_t *object, const char *reason);
void warning_free(void *data);

/* A new value, or NULL if memory ran out. */
json_t *ledger_to_json(const struct ledger *ledger);
/* Adds what it can read. False if that was not all. */
bool ledger_from_json(struct ledger *ledger, json_t *json);

#endif
