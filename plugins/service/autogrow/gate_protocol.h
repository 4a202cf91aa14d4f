/* What the service and a volume's gate say to each other, one struct to a packet. The two are
 * installed together, and a gate ends with its agent, so this has no versions. */
#ifndef AUTOGROW_GATE_PROTOCOL_H
#define AUTOGROW_GATE_PROTOCOL_H

#include "support/base/util.h"

#include <sys/fanotify.h>

/* Linux 6.14 has it, and older headers do not. */
#ifndef FAN_PRE_ACCESS
#define FAN_PRE_ACCESS 0x00100000
#endif

#define GATE_PROGRAM "orlop-gate"

/* The descriptors that a gate starts with. */
enum {
    GATE_SOCKET_FD = 3,
    GATE_EVENTS_FD
};

/* The gate keeps this much free, for the calls that it has let through and those that it cannot
 * see. */
#define GATE_FLOOR (64 * MIB)
/* With less room than this, it sees every call, and also holds the making of files. */
#define GATE_SHORT (96 * MIB)
/* The volume grows when it has less than this free, so that a slow writer is never held. */
#define GATE_RESERVE (144 * MIB)

/* The calls that had to wait for a growth. */
struct hold_counts {
    uint64_t holds;
    uint64_t timeouts;
    int64_t time;
    int64_t longest;
};

/* From the gate. */
struct gate_report {
    pid_t pid;
    /* It waits for an order with the room. */
    bool asks;
    /* Some large calls that it has let through are not done. */
    bool is_owed;
    /* The part of all that it has let through which a sample from now on will show. */
    uint64_t ticket;
    /* The bytes that the waiting calls need: all of them, and the largest. */
    uint64_t need;
    uint64_t largest;
    /* Since the last report. */
    struct hold_counts counts;
};

struct gate_room {
    /* Of the last report before the sample was asked for. */
    uint64_t ticket;
    uint64_t space;
    /* The free inodes, as their share of the volume's bytes. */
    uint64_t inodes;
    /* The most that growth could add to `space`. With 0, nobody is held. */
    uint64_t gain;
    /* No sample comes while a filesystem is resized, so the figures may be too high. */
    bool is_growing;
};

enum order_type {
    /* Send a report, as a sign of life. */
    ORDER_REPORT,
    /* Send one that asks. */
    ORDER_ASK,
    ORDER_ROOM
};

/* From the service. */
struct gate_order {
    enum order_type type;
    struct gate_room room;
};

/* The free space that a call needs to be let through, if it takes so many bytes. */
static inline uint64_t gate_space_for(uint64_t bytes)
{
    return bytes + bytes / 64 + GATE_FLOOR;
}

/* Whether such a call is worth holding: it could succeed once the volume has grown. */
static inline bool gate_can_reach(const struct gate_room *room, uint64_t bytes)
{
    return room->gain > 0 && bytes <= room->space + room->gain;
}

#endif
