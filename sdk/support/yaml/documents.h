/* YAML and JSON files, as people and editors save them, read into jansson values. Link orlop_yaml.
 *
 * Bare words mean what they mean to kubectl (YAML 1.1): `yes` is true and `0750` is octal. Aliases
 * are copied, so no two places share a value. */
#ifndef SUPPORT_YAML_DOCUMENTS_H
#define SUPPORT_YAML_DOCUMENTS_H

#include "support/base/json.h"
#include "support/base/map.h"

/* Each limit holds for the file, and again for what its aliases expand to. */
#define DOCUMENTS_MOST_BYTES (4 * MIB)
#define DOCUMENTS_MOST_VALUES 200000
#define DOCUMENTS_MOST_DEPTH 64

/* A zeroed one is empty. */
struct documents {
    /* An array of the documents that are not empty. */
    json_t *list;
    struct map origins;
};
#define AUTO_DOCUMENTS CLEANUP(documents_clear)

struct document_problem {
    /* From 1, or 0 if it concerns the whole file. */
    unsigned line;
    /* The cause and the likely fix. It may quote the file, control characters included. */
    char text[320];
};

bool documents_parse(struct documents *documents, const char *bytes, size_t length,
                     struct document_problem *problem);
/* Reads to the end of `fd`, which blocks. */
bool documents_read(struct documents *documents, int fd, struct document_problem *problem);
void documents_clear(struct documents *documents);

/* Where a value was written. */
struct origin {
    /* Of its key, if it has one. 0 for a value that is not from the file. */
    unsigned line;
    /* The text of a bare number or truth value, such as "0750" or "1.10"; otherwise NULL. */
    const char *spelling;
};

struct origin documents_member(const struct documents *documents, const json_t *object,
                               const char *key);
struct origin documents_item(const struct documents *documents, const json_t *array, size_t index);

#endif
