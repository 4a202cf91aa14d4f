/* The core's kinds, and the parts that several kinds share. */
#ifndef SUPPORT_SCHEMA_RULES_H
#define SUPPORT_SCHEMA_RULES_H

#include "support/schema/schema.h"

extern const struct orlop_kind CLASS_KIND, VOLUME_KIND, CLAIM_KIND, EVENT_KIND;
/* Those, and the kinds of a cluster that the core and released plugins read. Ended by NULL. */
extern const struct orlop_kind *const CORE_KINDS[];

extern const struct orlop_field TEMPLATE_METADATA_FIELDS[];
extern const struct orlop_field CLAIM_SPEC_FIELDS[];
extern const struct orlop_field REFERENCE_FIELDS[];
extern const struct orlop_field CONDITION_FIELDS[];
extern const struct orlop_field SELECTOR_FIELDS[];

/* The kinds of storage that both a PersistentVolume and a pod can name, beside csi and hostPath. */
#define OTHER_SOURCES(each)                                                                        \
    each("nfs"), each("iscsi"), each("fc"), each("rbd"), each("cephfs"), each("glusterfs"),        \
        each("cinder"), each("flocker"), each("flexVolume"), each("azureFile"), each("azureDisk"), \
        each("quobyte"), each("vsphereVolume"), each("portworxVolume"), each("scaleIO"),           \
        each("storageos"), each("photonPersistentDisk"), each("gcePersistentDisk"),                \
        each("awsElasticBlockStore")
#define ANY_FIELD(name)                                                                            \
    {                                                                                              \
        name                                                                                       \
    }

/* For the whole object: its name, and what may not change in its metadata. */
rule_fn check_identity;
/* For metadata. */
rule_fn check_labels_and_annotations;
rule_fn check_selector;
/* For text. */
rule_fn check_subdomain;

#endif
