/* Loading one plugin, and checking what it declares. */
#ifndef PLUGIN_LOADER_H
#define PLUGIN_LOADER_H

#include "base/error.h"

#include <orlop/filesystem.h>
#include <orlop/service.h>
#include <orlop/store.h>

/* Every table is the core's own copy at the core's own size, so a slot that an older plugin lacks
 * is simply NULL. The pointers in `about` lead to these copies. */
struct plugin {
    struct orlop_plugin about;
    /* NULL if it is compiled in. */
    char *file;

    struct orlop_volume_ops volume;
    struct orlop_filesystem_ops filesystem;
    struct orlop_stats_ops stats;
    struct orlop_schedule_ops schedule;
    struct orlop_service_ops service;
    struct orlop_store_ops store;
    struct orlop_setting *settings;
    /* Of its volumes. */
    struct orlop_setting *parameters;
    struct orlop_setting *service_parameters;
    struct orlop_setting *annotations;
};

/* A failure's message names the file. */
orlop_status plugin_load(const char *file, struct plugin **plugin, struct error *error);
orlop_status plugin_from_descriptor(const struct orlop_plugin *descriptor, struct plugin **plugin,
                                    struct error *error);
/* Takes NULL. The file stays loaded. */
void plugin_free(struct plugin *plugin);

/* For plugins and instances, whose names become file names and keys. */
bool plugin_name_is_valid(const char *name);

#endif
