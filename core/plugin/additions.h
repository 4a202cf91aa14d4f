/* The kinds, class parameters, annotations and claim options that the core and services declare. */
#ifndef PLUGIN_ADDITIONS_H
#define PLUGIN_ADDITIONS_H

#include "plugin/loader.h"

#define MOST_KINDS 64
#define MOST_SETTINGS 64

/* Each list ends with a NULL entry or name, and borrows from plugins, which stay loaded. */
struct additions {
    const struct orlop_kind *kinds[MOST_KINDS + 1];
    struct orlop_setting parameters[MOST_SETTINGS + 1];
    struct orlop_setting annotations[MOST_SETTINGS + 1];
    const struct orlop_claim_option *claim_options[MOST_SETTINGS + 1];
};

/* To the core's own. */
void additions_init(struct additions *additions);
/* Adds all that a plugin declares; or nothing, if that is malformed or clashes with another's. */
orlop_status additions_take(struct additions *additions, const struct plugin *plugin,
                            struct error *error);
/* Whether the orlop command needs to load it. */
bool plugin_extends_command(const struct plugin *plugin);

/* Whether a class parameter is a service's, and not the core's or a pool's. */
bool additions_is_service_parameter(const struct additions *additions, const char *name);
/* The name of the setting that has ORLOP_SETTING_LARGEST_SIZE, or NULL. */
const char *largest_size_name(const struct orlop_setting *settings);

#endif
