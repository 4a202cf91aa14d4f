/* The samples of one pass, kept by kind and id. */
#ifndef SUMMARY_SNAPSHOT_H
#define SUMMARY_SNAPSHOT_H

#include "support/base/map.h"
#include "support/kube/figures.h"

enum record_kind {
    RECORD_NODE,
    RECORD_SYSTEM,
    RECORD_POD,
    RECORD_SANDBOX,
    RECORD_CONTAINER,
    RECORD_INTERFACE,
    RECORD_RUNTIME,
    RECORD_IMAGE_FS,
    RECORD_CONTAINER_FS,
    RECORD_LOGS,
    RECORD_POD_FILES,
    RECORD_VOLUME,
    RECORD_KINDS
};

/* The id of what belongs to the node. */
#define NODE_ID ""

/* A sample. Its text is valid UTF-8, and empty for a label that it did not have. */
struct record {
    /* Of the same kind and id, under another name. */
    struct record *next;
    /* Another container of the same sandbox. */
    struct record *sibling;
    const char *id;
    const char *name;
    const char *namespace_name;
    const char *uid;
    const char *sandbox;
    const char *job;
    const char *type;
    const char *handle;
    /* The three times are always known, and no value is above INT64_MAX. */
    struct figures figures;
    char text[];
};

/* A zeroed one is empty. */
struct snapshot {
    struct map records[RECORD_KINDS];
    /* The first container of each sandbox. */
    struct map members;
};

/* A sample of an unknown kind is ignored, and one that repeats another adds its figures to that.
 * False if memory ran out. */
bool snapshot_add(struct snapshot *snapshot, const struct orlop_sample *sample);
void snapshot_clear(struct snapshot *snapshot);

/* Each gives NULL if there is none. */
const struct record *snapshot_find(const struct snapshot *snapshot, enum record_kind kind,
                                   const char *id);
const struct figures *snapshot_figures(const struct snapshot *snapshot, enum record_kind kind,
                                       const char *id);
/* The one of this name among `first` and those that follow it. */
const struct record *record_named(const struct record *first, const char *name);

#endif
