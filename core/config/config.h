/* Layers of configuration, flattened to dotted keys. Each value remembers where it was written. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/error.h"
#include "support/base/map.h"

enum config_type {
    /* From the command line, which has no types. */
    CONFIG_UNTYPED,
    CONFIG_TEXT,
    CONFIG_NUMBER,
    CONFIG_BOOLEAN,
    /* Of strings, which the value joins with ':'. */
    CONFIG_LIST,
    CONFIG_GROUP
};

struct config_entry {
    char *key;
    char *value;
    /* "FILE:LINE", or "--set". */
    char *origin;
    enum config_type type;
};

struct config {
    struct map entries;
};

void config_release(struct config *config);

/* The file, then the files in the conf.d beside it. */
orlop_status config_load(struct config *config, const char *path, bool required,
                         struct error *error);
orlop_status config_load_text(struct config *config, const char *text, const char *name,
                              struct error *error);
orlop_status config_set(struct config *config, const char *key, const char *value,
                        struct error *error);

#endif
