/* The service's side of holding writers: it runs a gate for each volume that asks for one, and
 * tells it how much room there is. */
#ifndef AUTOGROW_HOLDER_H
#define AUTOGROW_HOLDER_H

#include "gate_protocol.h"
#include "policy.h"

#include <orlop/api.h>

struct autogrow;
struct volume;
struct gate;

struct holding {
    /* NULL while no gate runs. */
    struct gate *gate;
    /* Why none runs though one should, or NULL. */
    char *problem;
    /* Whether that lasts until the volume is mounted anew. */
    bool is_hopeless;
    /* What the waiting calls need, while the gate's own sample is judged. Any other sample may be
     * from after they were let through, and show that space as taken already. */
    uint64_t need;
    /* Until then some writer is thought to get past the gate. */
    int64_t bypassed_until;
    struct hold_counts counts;
};

orlop_status holder_open(struct autogrow *autogrow);
/* Starts or ends the volume's gate, as its claim says. The mark is made before this returns, and
 * so before a consumer is told of its mount. */
void holder_sync(struct autogrow *autogrow, struct volume *volume);
/* Ends the gate, and forgets any problem. */
void holder_reset(struct volume *volume);
/* After each sample, also a missed one: has the gate ask again if what it knows is out of date. */
void holder_note_sample(const struct volume *volume);
/* The claim's policy, as holding changes it. */
struct policy holder_policy(const struct volume *volume, const struct policy *policy, int64_t now);

#endif
