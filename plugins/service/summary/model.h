/* The Summary, merged from the sources' snapshots, and the two forms in which it is served. It
 * points into those snapshots. A pointer to figures is NULL where none are known. */
#ifndef SUMMARY_MODEL_H
#define SUMMARY_MODEL_H

#include "snapshot.h"
#include "support/base/text.h"

/* One of a pod's volumes that is a claim. */
struct pod_claim {
    struct pod_claim *next;
    const char *name;
    const char *claim;
    /* The PersistentVolume's name, or NULL. */
    const char *volume;
};

struct sources {
    const struct snapshot *inventory;
    /* Otherwise it is the last that the runtime gave, and is good only for names. */
    bool inventory_is_current;
    const struct snapshot *kernel;
    const struct snapshot *runtime;
    const struct snapshot *files;
    /* orlop's own, each with its claim's namespace and name. */
    const struct snapshot *volumes;
    /* The claims of the pod with this uid, or NULL. */
    const struct pod_claim *(*claims_of)(const void *data, const char *uid);
    const void *claims_data;
};

struct container_summary {
    const struct record *record;
    const struct figures *usage;
    const struct figures *rootfs;
    struct figures logs;
};

struct volume_summary {
    const char *name;
    /* In the pod's namespace, or NULL. */
    const char *claim;
    const struct figures *figures;
};

struct pod_summary {
    const struct record *sandbox;
    /* With the number of processes. */
    struct figures usage;
    const struct record *interfaces;
    struct figures ephemeral;
    struct container_summary *containers;
    size_t container_count;
    struct volume_summary *volumes;
    size_t volume_count;
};

struct model {
    const char *node_name;
    const struct figures *usage;
    const struct map *system_containers;
    const struct record *interfaces;
    const struct figures *fs;
    const struct figures *image_fs;
    const struct figures *container_fs;
    /* By namespace and name; of those with one name, the newest first. */
    struct pod_summary *pods;
    size_t pod_count;
};

/* Fills a zeroed model. False if memory ran out; it must be cleared even then. */
bool model_build(struct model *model, const struct sources *sources);
void model_clear(struct model *model);

/* As the kubelet's /stats/summary. */
void render_json(struct buffer *out, const struct model *model, bool only_cpu_and_memory);
/* As the kubelet's /metrics/resource. */
void render_metrics(struct buffer *out, const struct model *model, bool scrape_failed);

#endif
