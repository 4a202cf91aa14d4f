/* Fields that the store accepts and does not keep, as with a feature gate that is off or a webhook
 * that undoes a change. A controller would find its work undone and write again at once, for ever.
 * So after a few such writes, those that set the same field are refused for a time that doubles. */
#ifndef OBJECTS_DROPPED_H
#define OBJECTS_DROPPED_H

#include "plugin/call.h"
#include "support/base/map.h"

/* A zeroed one is empty. */
struct dropped {
    /* By object and field, the one that was dropped longest ago first. */
    struct map fields;
};

/* A patch or a replacement. `object` is any text that names its object to a person. */
struct dropped_write {
    const char *object;
    json_t *body;
    /* On the monotonic clock. */
    int64_t now;
};

void dropped_clear(struct dropped *dropped);
/* Before a write: ORLOP_TRANSIENT if it must wait. */
orlop_status dropped_check(struct dropped *dropped, const struct dropped_write *write,
                           struct error *error);
/* After a write that succeeded, with the object that the store answered with. */
void dropped_note(struct dropped *dropped, const struct dropped_write *write, json_t *stored);
/* For an object that is gone. */
void dropped_forget(struct dropped *dropped, const char *object);
/* Adds a finding for each field whose writes are being held back. */
void dropped_doctor(const struct dropped *dropped, int64_t now, json_t *findings);

#endif
