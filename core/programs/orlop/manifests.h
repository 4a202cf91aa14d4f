/* Manifests: the files that `apply` reads, and the objects in them. */
#ifndef CLI_MANIFESTS_H
#define CLI_MANIFESTS_H

#include "support/yaml/documents.h"

struct manifest_file;

struct manifest {
    json_t *object;
    const struct manifest_file *file;
    unsigned line;
    /* It has mistakes, and lacks the fields that they were in. */
    bool incomplete;
};

/* A zeroed one is empty. */
struct manifests {
    struct manifest *items;
    size_t count;
    /* Objects of kinds that are not orlop's. */
    size_t skipped;
    /* How many mistakes were printed. */
    size_t mistakes;
    struct manifest_file *files;
};
#define AUTO_MANIFESTS CLEANUP(manifests_clear)

/* Adds the objects in a file, in a folder's .yaml, .yml and .json files, or for "-" in standard
 * input. Prints each mistake, and a warning for each foreign kind. */
void manifests_read(struct manifests *manifests, const char *path, bool recursive);
void manifests_clear(struct manifests *manifests);

/* Each prints "FILE:LINE: OBJECT: MESSAGE", with the line of the field that the message names. */
void manifest_fail(const struct manifest *manifest, const char *message);
void manifest_warn(const struct manifest *manifest, const char *message);

#endif
