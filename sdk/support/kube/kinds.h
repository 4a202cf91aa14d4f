/* The kinds of Kubernetes object that orlop knows. */
#ifndef SUPPORT_KUBE_KINDS_H
#define SUPPORT_KUBE_KINDS_H

#include "support/base/util.h"

#define KIND_CLASS "StorageClass"
#define KIND_VOLUME "PersistentVolume"
#define KIND_CLAIM "PersistentVolumeClaim"
#define KIND_CRONJOB "CronJob"
#define KIND_JOB "Job"
#define KIND_EVENT "Event"
#define KIND_NODE "Node"
#define KIND_POD "Pod"
#define KIND_LEASE "Lease"
#define KIND_CAPACITY "CSIStorageCapacity"

struct kind {
    const char *name;
    const char *plural;
    /* kubectl's short name, or NULL. */
    const char *short_name;
    const char *api_version;
    bool namespaced;
    /* Used only in a cluster: it is neither served on the socket nor applied. */
    bool cluster_only;
};

/* Ended by a NULL name. A kind comes after those that it refers to. */
extern const struct kind kinds[];

/* By the name in a manifest, or NULL. */
const struct kind *kind_named(const char *name);
/* By any word that kubectl takes, or NULL. */
const struct kind *kind_from_word(const char *word);
/* The allocated REST path of an object, or without a name of its collection. */
char *kind_path(const struct kind *kind, const char *namespace_name, const char *name);

#endif
