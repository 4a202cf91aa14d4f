/* How much room is left: what the agent last measured, less all that may have been taken since. */
#ifndef AUTOGROW_GATE_LEDGER_H
#define AUTOGROW_GATE_LEDGER_H

#include "call.h"
#include "gate_protocol.h"

/* A call of this size may still be running when the next sample is taken. */
#define LARGE_CALL (4 * MIB)
#define MOST_DEBTS 64

/* What a large call was allowed, and has yet to take. */
struct debt {
    uint64_t bytes;
    pid_t thread;
    int thread_fd;
    ino_t inode;
    /* What its file had at the last look. */
    uint64_t allocated;
    /* When it is forgotten, unless it takes more by then. */
    int64_t ends;
};

struct ledger {
    struct gate_room room;
    /* All that was ever let through. It may wrap around. */
    uint64_t spent;
    struct debt debts[MOST_DEBTS];
    size_t debt_count;
};

/* What is left of `room.space`. */
uint64_t ledger_space(const struct ledger *ledger);
bool ledger_covers(const struct ledger *ledger, const struct call *call);
void ledger_spend(struct ledger *ledger, const struct call *call, int64_t now);
/* A thread that makes a new call has finished its last. */
void ledger_note_thread(struct ledger *ledger, pid_t thread);
/* Looks how far the large calls have come, and returns the ticket for a report. */
uint64_t ledger_ticket(struct ledger *ledger, int64_t now);

#endif
