/* The fields of the three snapshot kinds. review.c has the rules that a table cannot state. */
#include "facts.h"
#include "support/schema/schema.h"

#define POLICY_FIELD                                                                               \
    {                                                                                              \
        "deletionPolicy", TYPE_TEXT, REQUIRED, .choices = "Delete, Retain",                        \
                                               .hint = "give Delete or Retain"                     \
    }
#define DRIVER_FIELD                                                                               \
    {                                                                                              \
        "driver", TYPE_TEXT, REQUIRED | IMMUTABLE,                                                 \
            .hint = "name the driver, which `orlop version` shows"                                 \
    }

static const struct orlop_field error_fields[] = {{"time", TYPE_TIME}, {"message", TYPE_TEXT}, {0}};

static const struct orlop_field snapshot_source[] = {
    {"persistentVolumeClaimName", TYPE_TEXT},
    {"volumeSnapshotContentName", TYPE_TEXT},
    {0},
};

static const struct orlop_field snapshot_spec[] = {
    {"source", TYPE_OBJECT, REQUIRED | IMMUTABLE, .fields = snapshot_source,
     .hint = "give a persistentVolumeClaimName"},
    {"volumeSnapshotClassName", TYPE_TEXT},
    {0},
};

static const struct orlop_field snapshot_status[] = {
    {"boundVolumeSnapshotContentName", TYPE_TEXT},
    {"readyToUse", TYPE_BOOLEAN},
    {"creationTime", TYPE_TIME},
    {"restoreSize", TYPE_QUANTITY},
    {"error", TYPE_OBJECT, .fields = error_fields},
    {0},
};

static const struct orlop_kind snapshot_kind = {
    .size = sizeof(snapshot_kind),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = KIND_SNAPSHOT,
    .api_version = SNAPSHOT_API,
    .plural = "volumesnapshots",
    .short_name = "vs",
    .alias = "snapshot",
    /* After the claims that it may be of. A claim that names it waits for it in any case. */
    .order = ORLOP_ORDER_CLAIM + 10,
    .fields =
        (const struct orlop_field[]){
            {"spec", TYPE_OBJECT, REQUIRED, .fields = snapshot_spec, .hint = "give its source"},
            {"status", TYPE_OBJECT, OPEN, .fields = snapshot_status},
            {0},
        },
};

static const struct orlop_field content_source[] = {
    {"volumeHandle", TYPE_TEXT},
    {"snapshotHandle", TYPE_TEXT},
    {0},
};

static const struct orlop_field content_reference[] = {
    {"name", TYPE_TEXT, REQUIRED | IMMUTABLE},
    {"namespace", TYPE_TEXT, REQUIRED | IMMUTABLE},
    {"uid", TYPE_TEXT},
    {"apiVersion", TYPE_TEXT},
    {"kind", TYPE_TEXT},
    {"resourceVersion", TYPE_TEXT},
    {0},
};

static const struct orlop_field content_spec[] = {
    {"volumeSnapshotRef", TYPE_OBJECT, REQUIRED, .fields = content_reference,
     .hint = "give the name and namespace of its VolumeSnapshot"},
    {"source", TYPE_OBJECT, REQUIRED | IMMUTABLE, .fields = content_source,
     .hint = "give a snapshotHandle"},
    DRIVER_FIELD,
    POLICY_FIELD,
    {"volumeSnapshotClassName", TYPE_TEXT},
    {"sourceVolumeMode", TYPE_TEXT, IMMUTABLE, .choices = "Filesystem, Block"},
    {0},
};

static const struct orlop_field content_status[] = {
    {"snapshotHandle", TYPE_TEXT},
    {"readyToUse", TYPE_BOOLEAN},
    {"creationTime", TYPE_INT64},
    {"restoreSize", TYPE_INT64, NOT_NEGATIVE},
    {"error", TYPE_OBJECT, .fields = error_fields},
    {0},
};

static const struct orlop_kind content_kind = {
    .size = sizeof(content_kind),
    .name = KIND_CONTENT,
    .api_version = SNAPSHOT_API,
    .plural = "volumesnapshotcontents",
    .short_name = "vsc",
    .order = ORLOP_ORDER_VOLUME + 10,
    .fields =
        (const struct orlop_field[]){
            {"spec", TYPE_OBJECT, REQUIRED, .fields = content_spec, .hint = "give its source"},
            {"status", TYPE_OBJECT, OPEN, .fields = content_status},
            {0},
        },
};

static const struct orlop_kind class_kind = {
    .size = sizeof(class_kind),
    .name = KIND_SNAPSHOT_CLASS,
    .api_version = SNAPSHOT_API,
    .plural = "volumesnapshotclasses",
    .short_name = "vsclass",
    .order = ORLOP_ORDER_CLASS + 10,
    .fields =
        (const struct orlop_field[]){
            DRIVER_FIELD, POLICY_FIELD, {"parameters", TYPE_TEXT, MAP}, {0}},
};

const struct orlop_kind *const snapshot_kinds[] = {&snapshot_kind, &content_kind, &class_kind,
                                                   NULL};
