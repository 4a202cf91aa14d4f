/* The writes of one request, from their first check until the store has them.
 *
 * Requests are checked side by side, so one whose check hangs holds up no other. What its objects
 * are to hold is reserved only once all checks have passed, in one step of the loop. So of several
 * requests for one thing, the first to pass gets it. */
#ifndef OBJECTS_SUBMISSION_H
#define OBJECTS_SUBMISSION_H

#include "base/error.h"
#include "objects/holdings.h"

#include <sys/queue.h>

/* What stored objects hold, and the submissions that are being written. A zeroed one is empty. */
struct reservations {
    struct holdings stored;
    LIST_HEAD(, submission) writing;
};

/* Set `reservations`, and zero the rest. */
struct submission {
    struct reservations *reservations;
    struct holdings holdings;
    /* [[INDEX, OWNER, NAME, SUBJECT]], to ask again at the end. */
    json_t *wanted;
    /* What the core's validators keep from one object to the next. */
    json_t *notes;
    bool writing;
    LIST_ENTRY(submission) link;
};

/* Once its writes have been answered, or will not be made. */
void submission_clear(struct submission *submission);

/* Asks for something on behalf of the object at `index`. ORLOP_EXISTS if another object has it,
 * in the store, on its way there, or in this request. `subject` is its name in that message. */
orlop_status submission_want(struct submission *submission, size_t index,
                             const struct holding *holding, const char *subject,
                             struct error *error);
/* Just before the writes. Fails, and sets `index`, if something that was wanted has been taken. */
orlop_status submission_reserve(struct submission *submission, size_t *index, struct error *error);

/* Records that a stored object now has this, in place of what it had. The other names that its
 * checks found come with it. False if it was stored without checks, and so has only this name. */
bool reservations_note_stored(struct reservations *reservations, const struct holding *holding);

#endif
