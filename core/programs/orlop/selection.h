/* The objects that a command line means: by their names, by their labels, or all of a kind. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "support/cli/names.h"

/* Options that a command may take, and that the functions below obey. */
#define OPTION_SELECTOR                                                                            \
    {                                                                                              \
        "selector", "LABELS", "only those with these labels, such as app=shop,tier!=cache", 'l'    \
    }
#define OPTION_ALL                                                                                 \
    {                                                                                              \
        "all", NULL, "every one of the kind"                                                       \
    }
#define OPTION_IGNORE_NOT_FOUND                                                                    \
    {                                                                                              \
        "ignore-not-found", NULL, "a name that does not exist is no failure"                       \
    }

struct selection {
    const struct orlop_kind *kind;
    /* Borrowed from the operands, and ended by NULL. */
    const char *const *names;
};

/* From "KIND NAME..." or "KIND/NAME...". False if they or -l are malformed, having said so. */
bool selection_from_operands(struct invocation *call, struct selection *selection);
/* For a command that must not take a forgotten name to mean every object. False having said so. */
bool selection_is_explicit(const struct invocation *call, const struct selection *selection);
/* Whether -l is well formed, or was not given. Says so if not. */
bool selector_is_valid(const struct invocation *call);
/* Whether an object passes -l. */
bool selector_passes(const struct invocation *call, json_t *object);
/* A new array of the objects. NULL on failure or if a name is missing, having said so. */
json_t *selection_fetch(struct invocation *call, const struct selection *selection);

#endif
