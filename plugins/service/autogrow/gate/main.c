/* orlop-gate PATH DEVICE DEADLINE: holds the calls on one volume for which there is no room, until
 * the agent has grown it.
 *
 * It is a process of its own, so that the deadline holds whatever becomes of the agent, and so that
 * a flood on one volume delays no other. When it ends, the kernel lets every call through. */
#include "ledger.h"
#include "marks.h"
#include "support/base/helper.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Files with a pass are assumed to take this many bytes a nanosecond, which is 8 GB a second. */
#define FEARED_RATE 8
/* Longer calls can be faster than that, so their passes need far more room. */
#define SHORT_CALL (32 * KIB)
#define FAST_PASS_FLOOR (512 * MIB)
/* Passes end after this long, so that an idle gate sleeps. */
#define PASS_TIME (5 * ORLOP_SECOND)
/* The least time between two questions to the agent. */
#define ASKING_PAUSE (2 * ORLOP_MILLISECOND)
/* On a busy machine, examining a batch of calls can keep the gate from its timer for this long. */
#define EXAMINING_TIME (200 * ORLOP_MILLISECOND)
/* What a new file is assumed to take, with its share of folders and of inode chunks. */
#define NEW_FILE_BYTES (16 * KIB)
#define MOST_WAITING 4096
#define EVENTS_AT_ONCE 64
#define NEVER INT64_MAX

/* The kernel's fanotify_event_info_range, which older headers lack. */
struct range_info {
    struct fanotify_event_info_header header;
    uint32_t padding;
    uint64_t offset;
    uint64_t count;
};

struct waiter {
    struct call call;
    int64_t since;
    /* A new sample had no room for it either. */
    bool needs_growth;
};

struct gate {
    int64_t deadline;
    int64_t now;
    struct ledger ledger;
    struct marks marks;
    /* The passes end when no more space than this is left. */
    uint64_t pass_floor;
    /* In the order in which they came. */
    struct waiter waiters[MOST_WAITING];
    size_t waiting;
    size_t most_waiting;
    struct hold_counts counts;
    /* A call has reached the deadline, so no other is held until there is room again. */
    bool gave_up;
    bool is_asking;
    int64_t answered_at;
};

static bool stands_aside(const struct gate *gate)
{
    return gate->gave_up || (gate->answered_at && gate->ledger.room.gain == 0);
}

static bool has_news(const struct gate *gate)
{
    return gate->answered_at == gate->now;
}

static void report(struct gate *gate, pid_t pid, bool asks)
{
    struct gate_report report = {.pid = pid,
                                 .asks = asks && !gate->is_asking,
                                 .ticket = ledger_ticket(&gate->ledger, gate->now),
                                 .counts = gate->counts};
    report.is_owed = gate->ledger.debt_count > 0;
    for (size_t i = 0; i < gate->waiting; i++) {
        report.need += gate->waiters[i].call.bytes;
        report.largest = MAX(report.largest, gate->waiters[i].call.bytes);
    }
    if (send(GATE_SOCKET_FD, &report, sizeof(report), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        exit(EXIT_FAILURE);
    gate->counts = (struct hold_counts){0};
    gate->is_asking |= asks;
}

/* The file is closed first, so that the caller finds its mount free when it is done. */
static void let_through(int fd)
{
    const struct fanotify_response response = {fd, FAN_ALLOW};
    close(fd);
    /* ENOENT if the caller was killed meanwhile. */
    if (write(GATE_EVENTS_FD, &response, sizeof(response)) < 0 && errno != ENOENT)
        exit(EXIT_FAILURE);
}

static void offer_pass(struct gate *gate, const struct call *call)
{
    uint64_t floor = call->range_bytes <= SHORT_CALL ? GATE_FLOOR : FAST_PASS_FLOOR;
    if (call->opens || call->range_bytes >= LARGE_CALL ||
        (!stands_aside(gate) && ledger_space(&gate->ledger) < floor + floor / 2))
        return;
    if (marks_offer_pass(&gate->marks, call, gate->now))
        gate->pass_floor = MAX(gate->pass_floor, floor);
}

static void revoke_passes(struct gate *gate)
{
    marks_revoke_passes(&gate->marks);
    gate->pass_floor = GATE_FLOOR;
}

/* Lets the call through, unless it must wait. */
static bool admit(struct gate *gate, const struct call *call)
{
    bool fits = ledger_covers(&gate->ledger, call);
    /* Only new figures can show that no growth would help. */
    bool is_hopeless = has_news(gate) && !gate_can_reach(&gate->ledger.room, call->bytes);
    if (!fits && !is_hopeless && !stands_aside(gate))
        return false;
    if (fits)
        ledger_spend(&gate->ledger, call, gate->now);
    offer_pass(gate, call);
    let_through(call->fd);
    return true;
}

/* When the space that is left will have fallen to this level, if the passes are used in full. */
static int64_t time_of_level(const struct gate *gate, uint64_t level)
{
    uint64_t space = ledger_space(&gate->ledger);
    if (space <= level)
        return gate->now;
    return gate->marks.passes_since ? gate->now + (int64_t)((space - level) / FEARED_RATE) : NEVER;
}

static void take_call(struct gate *gate, struct call *call)
{
    ledger_note_thread(&gate->ledger, call->thread);
    if (fstat(call->fd, &call->file) < 0 || gate->waiting == gate->most_waiting) {
        let_through(call->fd);
        return;
    }
    if (!stands_aside(gate) && (call->bytes >= LARGE_CALL || !ledger_covers(&gate->ledger, call))) {
        if (gate->marks.passes_since &&
            time_of_level(gate, gate->pass_floor) < gate->now + EXAMINING_TIME)
            revoke_passes(gate);
        call_examine(call);
    }
    if (!admit(gate, call))
        gate->waiters[gate->waiting++] = (struct waiter){*call, gate->now};
}

static void read_events(struct gate *gate)
{
    struct fanotify_event_metadata event;
    char buffer[EVENTS_AT_ONCE * sizeof(event)];
    ssize_t length = read(GATE_EVENTS_FD, buffer, sizeof(buffer));
    for (ssize_t at = 0; at < length; at += event.event_len) {
        struct range_info range = {.count = NEW_FILE_BYTES};
        memcpy(&event, buffer + at, sizeof(event));
        if (event.event_len >= event.metadata_len + sizeof(range))
            memcpy(&range, buffer + at + event.metadata_len, sizeof(range));
        range.count = MIN(range.count, INT64_MAX / MOST_WAITING);
        if (event.fd >= 0)
            take_call(gate, &(struct call){.fd = event.fd,
                                           .thread = event.pid,
                                           .opens = event.mask & FAN_OPEN_PERM,
                                           .offset = range.offset,
                                           .range_bytes = range.count,
                                           .bytes = range.count,
                                           .thread_fd = -1});
    }
}

static void review_waiters(struct gate *gate)
{
    if (gate->waiting > 0 && gate->now >= gate->waiters[0].since + gate->deadline) {
        gate->gave_up = true;
        gate->counts.timeouts++;
    }
    size_t kept = 0;
    for (size_t i = 0; i < gate->waiting; i++) {
        struct waiter waiter = gate->waiters[i];
        /* The kernel does not tell of a caller that was killed, whose file would stay open here. */
        if (kill(waiter.call.thread, 0) < 0 && errno == ESRCH)
            waiter.call.bytes = 0;
        if (!admit(gate, &waiter.call)) {
            waiter.needs_growth |= has_news(gate);
            gate->waiters[kept++] = waiter;
        } else if (waiter.needs_growth || gate->gave_up) {
            gate->counts.holds++;
            gate->counts.time += gate->now - waiter.since;
            gate->counts.longest = MAX(gate->counts.longest, gate->now - waiter.since);
        }
    }
    gate->waiting = kept;
}

static void read_order(struct gate *gate)
{
    struct gate_order order;
    if (recv(GATE_SOCKET_FD, &order, sizeof(order), 0) != sizeof(order))
        exit(EXIT_SUCCESS);
    if (order.type != ORDER_ROOM) {
        report(gate, getpid(), order.type == ORDER_ASK);
        return;
    }
    bool may_be_short =
        order.room.is_growing || MIN(order.room.space, order.room.inodes) < GATE_SHORT;
    gate->ledger.room = order.room;
    gate->is_asking = false;
    gate->answered_at = gate->now;
    gate->gave_up &= may_be_short;
    marks_watch_opens(&gate->marks, may_be_short && !stands_aside(gate));
}

/* Each of these two does what is due, and returns when it is next due. */

static int64_t tend_passes(struct gate *gate)
{
    if (!gate->marks.passes_since)
        return NEVER;
    int64_t end = gate->marks.passes_since + PASS_TIME;
    if (!stands_aside(gate))
        end = MIN(end, time_of_level(gate, gate->pass_floor));
    if (end > gate->now)
        return end;
    revoke_passes(gate);
    return NEVER;
}

static int64_t tend_question(struct gate *gate)
{
    const struct ledger *ledger = &gate->ledger;
    int64_t due = NEVER;
    if (gate->waiting > 0 || gate->counts.holds > 0)
        due = gate->now;
    else if (!stands_aside(gate) && (ledger->spent != ledger->room.ticket))
        due = time_of_level(gate, (ledger->room.space + gate->pass_floor) / 2);
    if (gate->is_asking)
        return NEVER;
    due = MAX(due, gate->answered_at + ASKING_PAUSE);
    if (due > gate->now)
        return due;
    report(gate, getpid(), true);
    return NEVER;
}

static void advance_clock(struct gate *gate)
{
    int64_t now = clock_monotonic();
    if (gate->marks.passes_since)
        gate->ledger.spent += (uint64_t)(now - gate->now) * FEARED_RATE;
    gate->now = now;
}

static _Noreturn void serve(struct gate *gate)
{
    for (;;) {
        int64_t due = tend_passes(gate);
        int64_t question = tend_question(gate);
        due = MIN(due, gate->waiting > 0 ? gate->waiters[0].since + gate->deadline : NEVER);
        int64_t wait = MAX(MIN(due, question) - gate->now, 0);
        struct pollfd fds[] = {{GATE_SOCKET_FD, POLLIN}, {GATE_EVENTS_FD, POLLIN}};
        ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){wait / ORLOP_SECOND, wait % ORLOP_SECOND},
              NULL);
        advance_clock(gate);
        if (fds[0].revents)
            read_order(gate);
        if (fds[0].revents || gate->now >= due)
            review_waiters(gate);
        if (fds[1].revents)
            read_events(gate);
    }
}

/* The kernel refuses a call whose file it cannot open for the gate, so descriptors must never run
 * out. Returns how many calls may wait. */
static size_t take_descriptors(void)
{
    const rlim_t spare = 2 * (rlim_t)EVENTS_AT_ONCE;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_max < spare)
        exit(EXIT_FAILURE);
    return MIN(limit.rlim_max - spare, MOST_WAITING);
}

int main(int count, char **words)
{
    static struct gate gate;
    int64_t device = 0;
    if (count != 4 || !text_to_integer(words[2], &device) ||
        !text_to_integer(words[3], &gate.deadline)) {
        fputs(GATE_PROGRAM " is started by orlopd, and is of no use by itself\n", stderr);
        return 2;
    }
    gate.pass_floor = GATE_FLOOR;
    gate.marks.path = words[1];
    gate.marks.device = (dev_t)device;
    gate.most_waiting = take_descriptors();
    gate.now = clock_monotonic();
    closefrom(GATE_EVENTS_FD + 1);

    /* The agent waits for the first process alone, and learns from it who the second is. */
    pid_t pid = chdir("/") == 0 ? fork() : -1;
    if (pid > 0)
        report(&gate, pid, true);
    if (pid != 0)
        return pid > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    gate.is_asking = true;
    /* Every call on the volume may wait for this process. */
    setpriority(PRIO_PROCESS, 0, -10);
    helper_stand_apart();
    serve(&gate);
}
