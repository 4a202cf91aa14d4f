/* Asking the storage itself before a step that cannot be undone, since the record may have been
 * restored from a backup. These block. */
#ifndef NODE_CONSENT_H
#define NODE_CONSENT_H

#include "node/operation.h"

/* Sets `blank` if mkfs can destroy nobody's data on the attached volume. */
orlop_status consent_to_format(struct operation *operation, bool *blank);
/* Sets `unused` if the detached volume has never held data. */
orlop_status consent_to_roll_back(struct operation *operation, bool *unused);
/* Compares the storage's label with the record's. If they differ: ORLOP_CONFLICT, with the
 * storage's label in the outcome; or ORLOP_FINAL if that label names another volume. */
orlop_status consent_by_label(struct operation *operation);
/* As consent_by_label(), and also fails if the storage holds a filesystem that is not the
 * volume's. */
orlop_status consent_to_destroy(struct operation *operation);

#endif
