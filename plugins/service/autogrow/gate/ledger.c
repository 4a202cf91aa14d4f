#include "ledger.h"

#include <orlop/base.h>

/* For how long a debt stands with no progress; and if its progress cannot be seen. */
#define DEBT_PATIENCE ORLOP_SECOND
#define UNSEEN_DEBT_PATIENCE (100 * ORLOP_MILLISECOND)

static uint64_t left_of(const struct ledger *ledger, uint64_t measured)
{
    return measured - MIN(measured, ledger->spent - ledger->room.ticket);
}

uint64_t ledger_space(const struct ledger *ledger)
{
    return left_of(ledger, ledger->room.space);
}

bool ledger_covers(const struct ledger *ledger, const struct call *call)
{
    uint64_t needed = gate_space_for(call->bytes);
    return call->bytes == 0 || (ledger_space(ledger) >= needed &&
                                (!call->opens || left_of(ledger, ledger->room.inodes) >= needed));
}

void ledger_spend(struct ledger *ledger, const struct call *call, int64_t now)
{
    ledger->spent += call->bytes;
    if (call->bytes >= LARGE_CALL && ledger->debt_count < MOST_DEBTS)
        ledger->debts[ledger->debt_count++] = (struct debt){
            .bytes = call->bytes,
            .thread = call->thread,
            .thread_fd = call->thread_fd,
            .inode = call->file.st_ino,
            .allocated = allocated_bytes(&call->file),
            .ends = now + (call->thread_fd < 0 ? UNSEEN_DEBT_PATIENCE : DEBT_PATIENCE)};
}

void ledger_note_thread(struct ledger *ledger, pid_t thread)
{
    for (size_t i = ledger->debt_count; i-- > 0;) {
        if (ledger->debts[i].thread == thread && ledger->debts[i].thread_fd >= 0)
            ledger->debts[i] = ledger->debts[--ledger->debt_count];
    }
}

/* Returns whether any of it still stands. */
static bool debt_update(struct debt *debt, int64_t now)
{
    struct stat file;
    if (debt->thread_fd < 0)
        return now < debt->ends;
    if (!thread_stat(debt->thread, debt->thread_fd, &file) || file.st_ino != debt->inode)
        return false;
    if (allocated_bytes(&file) > debt->allocated) {
        debt->bytes -= MIN(debt->bytes, allocated_bytes(&file) - debt->allocated);
        debt->allocated = allocated_bytes(&file);
        debt->ends = now + DEBT_PATIENCE;
    }
    return debt->bytes > 0 && now < debt->ends;
}

uint64_t ledger_ticket(struct ledger *ledger, int64_t now)
{
    uint64_t ticket = ledger->spent;
    for (size_t i = ledger->debt_count; i-- > 0;) {
        if (debt_update(&ledger->debts[i], now))
            ticket -= ledger->debts[i].bytes;
        else
            ledger->debts[i] = ledger->debts[--ledger->debt_count];
    }
    return ticket;
}
