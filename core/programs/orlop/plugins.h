/* What plugins add to the orlop command. */
#ifndef CLI_PLUGINS_H
#define CLI_PLUGINS_H

#include "support/cli/invocation.h"

#define MOST_ADDED 128

/* Each list ends with NULL, and is in the order of the plugins' names. */
extern struct plugins {
    const struct orlop_command *commands[MOST_ADDED + 1];
    const struct orlop_claim_option *claim_options[MOST_ADDED + 1];
    const struct orlop_view *views[MOST_ADDED + 1];
} plugins;

/* Fills that in, and `known_kinds`, from the plugins that the agent has; or if it does not answer,
 * from those that are installed with this program. Once. */
void plugins_load(struct client *client);

/* The invocation as plugins see it. It lasts until the next call. */
const struct orlop_invocation *plugins_invocation(const struct invocation *call);
/* Frees the text that plugins were given, and that they returned. */
void plugins_forget_text(void);

/* Adds to `annotations` those that the call's options stand for, with null for one to remove.
 * Returns an exit status. */
int claim_options_read(const struct invocation *call, json_t *annotations);
/* Finds the option that was given for a dataSource, if any. Returns an exit status. */
int claim_options_source(const struct invocation *call, const struct orlop_claim_option **source);
/* Says what each of those options has changed in the claim. */
void claim_options_report(const struct invocation *call, json_t *claim);

#endif
