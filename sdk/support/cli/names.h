/* How objects and their kinds are named on the command line and in messages. */
#ifndef CLI_NAMES_H
#define CLI_NAMES_H

#include "support/cli/invocation.h"

struct label {
    char text[400];
};

bool object_is(json_t *object, const char *kind);
/* As kubectl names it: "persistentvolumeclaim/data", "cronjob.batch/backup". */
struct label object_label(json_t *object);
/* What names it to a command: "pvc data -n shop". */
struct label object_arguments(json_t *object);
/* The same without the kind: "data -n shop". */
struct label name_arguments(json_t *object);
/* Its allocated REST path. */
char *object_path(json_t *object);

/* The name in "KIND/NAME" if that is its kind, by any of kubectl's words; or else the operand. */
const char *name_of_kind(const char *operand, const char *kind);
/* One word for each kind that commands take, joined and allocated. */
char *kind_words(const char *separator);
/* By any of kubectl's words for it. NULL if there is none, having said so. */
const struct orlop_kind *kind_argument(const struct invocation *call, const char *word);

/* Prints it under -o name or -o json. False if -o was not given. */
bool object_print_as_asked(const struct invocation *call, json_t *object);

#endif
