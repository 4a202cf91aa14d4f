/* What `wait --for` waits for. */
#ifndef CLI_CRITERION_H
#define CLI_CRITERION_H

#include "support/base/json.h"

enum criterion_type {
    CRITERION_CREATE,
    CRITERION_DELETE,
    CRITERION_CONDITION,
    CRITERION_FIELD
};

struct criterion {
    enum criterion_type type;
    /* A condition's type, allocated. */
    char *condition;
    /* The way to a field: an array of keys and indexes. */
    json_t *steps;
    /* The condition's status or the field's value, borrowed from the text. NULL if the field need
     * only exist. */
    const char *value;
};
#define AUTO_CRITERION CLEANUP(criterion_clear)

/* Reads "create", "delete", "condition=TYPE[=STATUS]" or "jsonpath={.KEY[INDEX]...}[=VALUE]".
 * Returns what is wrong with it, or NULL. */
const char *criterion_parse(const char *text, struct criterion *criterion);
void criterion_clear(struct criterion *criterion);

/* The status of the condition or the value of the field as allocated text; NULL if it is absent. */
char *criterion_read(const struct criterion *criterion, json_t *object);
/* Whether that text is what is waited for. */
bool criterion_is_met(const struct criterion *criterion, const char *found);

#endif
