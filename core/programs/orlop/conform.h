/* Holding an object from a file against its schema. */
#ifndef CLI_CONFORM_H
#define CLI_CONFORM_H

#include "support/schema/schema.h"
#include "support/yaml/documents.h"

/* Gives each value its field's type where the meaning is plain, so that 3 and "3" read alike.
 * Appends a {"line", "text"} to `problems` for each mistake, and removes that field, so that the
 * agent can still check the rest. */
void conform(const struct documents *documents, json_t *object, const struct orlop_kind *kind,
             json_t *problems);

/* The line of the field that a refusal speaks of, or 0 if it names none. */
unsigned line_of_message(const struct documents *documents, json_t *object, const char *message);

#endif
