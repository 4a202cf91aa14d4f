/* Electing, by a Lease, the one agent of a cluster that changes a shared pool's volumes. A Lease
 * fences nothing: all that a leader does is safe to repeat, and the backend has the last word. */
#ifndef CLAIMS_LEAD_H
#define CLAIMS_LEAD_H

#include "claims/controller.h"

enum lead_state {
    LEAD_UNKNOWN,
    LEAD_FOLLOWING,
    /* It holds the Lease, and is reading the objects that it did not keep before. */
    LEAD_RISING,
    LEAD_LEADING
};

struct lead {
    struct claims *claims;
    const struct instance *pool;
    char *name;
    enum lead_state state;
    /* On the boot clock, which also counts a suspension. */
    int64_t until;
    int64_t asked_at;
    /* When the Lease was last seen to change. */
    int64_t seen_at;
    bool writing;
    /* How many kinds it has read again while rising, and whether one is being read. */
    size_t relisted;
    bool relisting;
    /* Counts the times that it took the Lease; and the count when the listing began. */
    unsigned term;
    unsigned listing_term;
    /* Why the Lease cannot be written, or NULL. */
    char *problem;
    struct timer *timer;
};

/* Stands for each shared pool. Without one, it asks nothing of the cluster. */
orlop_status leads_open(struct claims *claims, struct error *error);
void leads_clear(struct claims *claims);
void leads_doctor(const struct claims *claims, json_t *findings);

/* These take NULL. An agent keeps a pool's objects while it holds the Lease, and acts on them while
 * it leads. */
bool lead_is_held(const struct lead *lead);
bool lead_is_active(const struct lead *lead);
/* Whether that is so of any pool. */
bool leads_any(const struct claims *claims, bool (*is)(const struct lead *lead));

#endif
