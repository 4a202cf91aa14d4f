/* StorageClass, PersistentVolume and PersistentVolumeClaim. */
#include "support/base/text.h"
#include "support/schema/names.h"
#include "support/schema/rules.h"

#define ACCESS_MODES "ReadWriteOnce, ReadWriteOncePod, ReadOnlyMany, ReadWriteMany"
#define ONE_MODE "[\"ReadWriteOnce\"]"
#define ACCESS_MODES_FIELD                                                                         \
    {                                                                                              \
        "accessModes", TYPE_TEXT, LIST | REQUIRED, .choices = ACCESS_MODES,                        \
                                                   .hint = "give one, such as [ReadWriteOnce]"     \
    }

static const struct orlop_field STORAGE_KEYS[] = {{"storage", TYPE_SIZE}, {0}};

static void check_access_modes(struct verdict *verdict, json_t *object)
{
    json_t *modes = json_at(object, "spec.accessModes");
    if (json_array_has_text(modes, "ReadWriteOncePod") &&
        (json_array_has_text(modes, "ReadWriteOnce") ||
         json_array_has_text(modes, "ReadOnlyMany") || json_array_has_text(modes, "ReadWriteMany")))
        verdict_add(verdict, FIELD("spec.accessModes"), CAUSE_FORBIDDEN,
                    "ReadWriteOncePod must be the only access mode");
}

static void check_size(struct verdict *verdict, json_t *object, const char *path)
{
    if (!json_at(object, path))
        verdict_add(verdict, FIELD(path), CAUSE_REQUIRED, "give a size, such as 1Gi");
    else if (object_bytes(object, path) == 0)
        verdict_add(verdict, FIELD(path), CAUSE_INVALID,
                    "\"%s\": must be greater than zero, such as 1Gi", json_text_at(object, path));
}

/* ---- StorageClass ---- */

static void check_class(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                        UNUSED json_t *old)
{
    const char *provisioner = json_text_of(value, "provisioner");
    if (provisioner && !is_qualified_any_case(provisioner))
        verdict_add(verdict, FIELD("provisioner"), CAUSE_INVALID, "\"%.80s\": " QUALIFIED_RULE,
                    provisioner);
    json_t *parameters = json_at(value, "parameters");
    if (json_object_get(parameters, ""))
        verdict_add(verdict, FIELD("parameters"), CAUSE_INVALID, "a key may not be empty");
    if (json_object_size(parameters) > 512)
        verdict_add(verdict, FIELD("parameters"), CAUSE_TOO_LONG, "give at most 512");
}

static const struct orlop_field CLASS_FIELDS[] = {
    {"provisioner", TYPE_TEXT, REQUIRED | IMMUTABLE,
     .hint = "name the driver, which `orlop version` shows"},
    {"parameters", TYPE_TEXT, MAP | IMMUTABLE},
    {"reclaimPolicy", TYPE_TEXT, IMMUTABLE, "\"Delete\"", "Delete, Retain"},
    {"volumeBindingMode", TYPE_TEXT, IMMUTABLE | KEEP_EMPTY, "\"Immediate\"",
     "Immediate, WaitForFirstConsumer"},
    {"allowVolumeExpansion", TYPE_BOOLEAN},
    {"mountOptions", TYPE_TEXT, LIST},
    {"allowedTopologies", TYPE_OBJECT, LIST},
    {0},
};

static const struct orlop_kind_rules CLASS_RULES = {.release = ORLOP_VERSION,
                                                    .check = check_class,
                                                    .has_no_generation = true,
                                                    .returns_deleted = true};

const struct orlop_kind CLASS_KIND = {
    .size = sizeof(CLASS_KIND),
    .name = KIND_CLASS,
    .api_version = API_STORAGE,
    .plural = "storageclasses",
    .short_name = "sc",
    .order = ORLOP_ORDER_CLASS,
    .fields = CLASS_FIELDS,
    .rules = &CLASS_RULES,
};

/* ---- PersistentVolume ---- */

#define NAME(name) name
static const char *const SOURCES[] = {"csi", "hostPath", "local", OTHER_SOURCES(NAME)};

static void check_source(struct verdict *verdict, json_t *spec, json_t *old_spec)
{
    const struct place *place = FIELD("spec");
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(SOURCES); i++) {
        json_t *source = json_at(spec, SOURCES[i]);
        if (source && ++count > 1)
            verdict_add(verdict, PLACE(place, SOURCES[i]), CAUSE_FORBIDDEN,
                        "a volume has only one source");
        if (old_spec && !same_value(source, json_at(old_spec, SOURCES[i])))
            verdict_add(verdict, PLACE(place, SOURCES[i]), CAUSE_FORBIDDEN,
                        "a volume's source is immutable: make a new volume");
    }
    if (count == 0)
        verdict_add(verdict, FIELD("spec.csi"), CAUSE_REQUIRED,
                    "give the volume's source: its driver and volumeHandle");
    if (json_at(spec, "local") && !json_at(spec, "nodeAffinity"))
        verdict_add(verdict, FIELD("spec.nodeAffinity"), CAUSE_REQUIRED,
                    "a local volume must name its node");
}

static void check_volume(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                         json_t *old)
{
    check_access_modes(verdict, value);
    check_size(verdict, value, VOLUME_CAPACITY);
    if (json_object_size(json_at(value, "spec.capacity")) > 1)
        verdict_add(verdict, FIELD("spec.capacity"), CAUSE_UNSUPPORTED, "give only storage");
    check_source(verdict, json_at(value, "spec"), json_at(old, "spec"));
    json_t *affinity = json_at(old, "spec.nodeAffinity");
    if (affinity && !same_value(affinity, json_at(value, "spec.nodeAffinity")))
        verdict_add(verdict, FIELD("spec.nodeAffinity"), CAUSE_INVALID,
                    "field is immutable once it is set");
}

static void check_driver(struct verdict *verdict, const struct place *place, json_t *value,
                         UNUSED json_t *old)
{
    const char *driver = json_string_value(value);
    if (!is_qualified_any_case(driver) || strpbrk(driver, "/_"))
        verdict_add(verdict, place, CAUSE_INVALID,
                    "\"%.80s\": use at most 63 letters, digits, '-' and '.'", driver);
}

static const struct orlop_field CSI_FIELDS[] = {
    {"driver", TYPE_TEXT, REQUIRED, .hint = "name the driver, which `orlop version` shows",
     .rule = RULE(check_driver)},
    {"volumeHandle", TYPE_TEXT, REQUIRED, .hint = "say which storage this is"},
    {"fsType", TYPE_TEXT},
    {"readOnly", TYPE_BOOLEAN, OMIT_ZERO},
    {"volumeAttributes", TYPE_TEXT, MAP},
    {"controllerPublishSecretRef"},
    {"controllerExpandSecretRef"},
    {"nodeStageSecretRef"},
    {"nodePublishSecretRef"},
    {"nodeExpandSecretRef"},
    {0},
};

static const struct orlop_field NODE_SELECTOR_FIELDS[] = {
    {"nodeSelectorTerms", TYPE_OBJECT, LIST | REQUIRED},
    {0},
};

static const struct orlop_field AFFINITY_FIELDS[] = {
    {"required", TYPE_OBJECT, REQUIRED, .fields = NODE_SELECTOR_FIELDS},
    {0},
};

static const struct orlop_field VOLUME_SPEC_FIELDS[] = {
    {"capacity", TYPE_QUANTITY, MAP, .fields = STORAGE_KEYS},
    ACCESS_MODES_FIELD,
    {"csi", TYPE_OBJECT, .fields = CSI_FIELDS},
    {"claimRef", TYPE_OBJECT, .fields = REFERENCE_FIELDS},
    {"persistentVolumeReclaimPolicy", TYPE_TEXT, 0, "\"Retain\"", "Delete, Retain, Recycle"},
    {"storageClassName", TYPE_TEXT, .rule = RULE(check_subdomain)},
    {"mountOptions", TYPE_TEXT, LIST},
    {"volumeMode", TYPE_TEXT, IMMUTABLE | KEEP_EMPTY, "\"Filesystem\"", "Filesystem, Block"},
    {"nodeAffinity", TYPE_OBJECT, OPEN, .fields = AFFINITY_FIELDS},
    {"volumeAttributesClassName", TYPE_TEXT, UNCHECKED},
    {"hostPath"},
    {"local"},
    OTHER_SOURCES(ANY_FIELD),
    {0},
};

static const struct orlop_field VOLUME_STATUS_FIELDS[] = {
    {"phase", TYPE_TEXT, 0, "\"Pending\""},
    {"message", TYPE_TEXT},
    {"reason", TYPE_TEXT},
    {"lastPhaseTransitionTime", TYPE_TIME},
    {0},
};

static const struct orlop_field VOLUME_FIELDS[] = {
    {"spec", TYPE_OBJECT, 0, "{}", .fields = VOLUME_SPEC_FIELDS},
    {"status", TYPE_OBJECT, OPEN, "{}", .fields = VOLUME_STATUS_FIELDS},
    {0},
};

static const struct orlop_kind_rules VOLUME_RULES = {
    .release = ORLOP_VERSION,
    .check = check_volume,
    .stand_ins = (const struct orlop_pair[]){{"spec.accessModes", ONE_MODE},
                                             {VOLUME_CAPACITY, "\"1\""},
                                             {0}},
    .has_no_generation = true,
    .returns_deleted = true};

const struct orlop_kind VOLUME_KIND = {
    .size = sizeof(VOLUME_KIND),
    .name = KIND_VOLUME,
    .api_version = "v1",
    .plural = "persistentvolumes",
    .short_name = "pv",
    .order = ORLOP_ORDER_VOLUME,
    .fields = VOLUME_FIELDS,
    .rules = &VOLUME_RULES,
};

/* ---- PersistentVolumeClaim ---- */

static void check_request_change(struct verdict *verdict, json_t *claim, json_t *old)
{
    uint64_t request = object_bytes(claim, CLAIM_REQUEST);
    uint64_t before = object_bytes(old, CLAIM_REQUEST);
    const char *capacity = text_or(json_text_at(old, CLAIM_CAPACITY), "0");
    if (request == before || request == 0)
        return;
    if (!object_in_phase(old, "Bound"))
        verdict_add(verdict, FIELD(CLAIM_REQUEST), CAUSE_FORBIDDEN,
                    "only a bound claim can change its size: wait until it is bound, or delete it "
                    "and make it again");
    else if (request < before && request <= object_bytes(old, CLAIM_CAPACITY))
        verdict_add(verdict, FIELD(CLAIM_REQUEST), CAUSE_FORBIDDEN,
                    "field can not be less than status.capacity: a volume cannot shrink, so ask "
                    "for more than %s",
                    capacity);
}

/* The class may move from the old annotation to the field, and otherwise stays what it was. */
static void check_class_change(struct verdict *verdict, json_t *claim, json_t *old)
{
    const char *before = object_annotation(old, ANNOTATION_BETA_CLASS);
    const char *after = object_annotation(claim, ANNOTATION_BETA_CLASS);
    const char *field = json_text_at(claim, "spec.storageClassName");
    bool moves = before && field && !json_at(old, "spec.storageClassName");
    if (moves && !text_equal(field, before))
        verdict_add(verdict, FIELD("spec.storageClassName"), CAUSE_FORBIDDEN,
                    "the claim's annotation names the class \"%.253s\": give that, or make a new "
                    "claim",
                    before);
    if (!text_equal(text_or(before, ""), text_or(after, "")) && (after || !moves))
        verdict_add(verdict, FIELD("metadata.annotations." ANNOTATION_BETA_CLASS), CAUSE_INVALID,
                    "field is immutable: leave it as it is, or make a new claim");
}

static void check_claim_change(struct verdict *verdict, json_t *claim, json_t *old)
{
    static const char *const fixed[] = {"spec.accessModes", "spec.selector",
                                        "spec.volumeMode",  "spec.resources.limits",
                                        "spec.dataSource",  "spec.dataSourceRef"};
    static const char *const set_once[] = {"spec.volumeName", "spec.storageClassName"};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (!same_value(json_at(claim, fixed[i]), json_at(old, fixed[i])))
            verdict_add(verdict, FIELD(fixed[i]), CAUSE_FORBIDDEN,
                        "field is immutable: leave it as it is, or make a new claim");
    }
    for (size_t i = 0; i < ARRAY_SIZE(set_once); i++) {
        const char *before = json_text_at(old, set_once[i]);
        if (before && !text_equal(json_text_at(claim, set_once[i]), before))
            verdict_add(verdict, FIELD(set_once[i]), CAUSE_FORBIDDEN,
                        "field is immutable: leave it as \"%s\", or make a new claim", before);
    }
    check_class_change(verdict, claim, old);
    check_request_change(verdict, claim, old);
}

static void check_claim(struct verdict *verdict, UNUSED const struct place *place, json_t *value,
                        json_t *old)
{
    check_access_modes(verdict, value);
    check_size(verdict, value, CLAIM_REQUEST);
    if (old)
        check_claim_change(verdict, value, old);
}

static const struct orlop_field CLAIM_RESOURCES_FIELDS[] = {
    {"requests", TYPE_QUANTITY, MAP, .fields = STORAGE_KEYS},
    {"limits", TYPE_QUANTITY, MAP, .fields = STORAGE_KEYS},
    {0},
};

static const struct orlop_field DATA_SOURCE_FIELDS[] = {
    {"apiGroup", TYPE_TEXT, KEEP_EMPTY},
    {"kind", TYPE_TEXT, REQUIRED},
    {"name", TYPE_TEXT, REQUIRED},
    {0},
};

const struct orlop_field CLAIM_SPEC_FIELDS[] = {
    ACCESS_MODES_FIELD,
    {"selector", TYPE_OBJECT, OPEN, .fields = SELECTOR_FIELDS, .rule = RULE(check_selector)},
    {"resources", TYPE_OBJECT, 0, "{}", .fields = CLAIM_RESOURCES_FIELDS},
    {"volumeName", TYPE_TEXT},
    {"storageClassName", TYPE_TEXT, KEEP_EMPTY, .rule = RULE(check_subdomain)},
    {"volumeMode", TYPE_TEXT, KEEP_EMPTY, "\"Filesystem\"", "Filesystem, Block"},
    {"dataSource", TYPE_OBJECT, OPEN, .fields = DATA_SOURCE_FIELDS},
    {"dataSourceRef", TYPE_OBJECT, OPEN, .fields = DATA_SOURCE_FIELDS},
    {"volumeAttributesClassName", TYPE_TEXT, UNCHECKED},
    {0},
};

static const struct orlop_field CLAIM_STATUS_FIELDS[] = {
    {"phase", TYPE_TEXT, 0, "\"Pending\""},
    {"accessModes", TYPE_TEXT, LIST},
    {"capacity", TYPE_QUANTITY, MAP | NOT_NEGATIVE},
    {"conditions", TYPE_OBJECT, LIST, .fields = CONDITION_FIELDS},
    {"allocatedResources", TYPE_QUANTITY, MAP | NOT_NEGATIVE},
    {"allocatedResourceStatuses", TYPE_TEXT, MAP,
     .choices = "ControllerResizeInProgress, ControllerResizeInfeasible, NodeResizePending, "
                "NodeResizeInProgress, NodeResizeInfeasible"},
    {0},
};

static const struct orlop_field CLAIM_FIELDS[] = {
    {"spec", TYPE_OBJECT, 0, "{}", .fields = CLAIM_SPEC_FIELDS},
    {"status", TYPE_OBJECT, OPEN, "{}", .fields = CLAIM_STATUS_FIELDS},
    {0},
};

static const struct orlop_kind_rules CLAIM_RULES = {
    .release = ORLOP_VERSION,
    .check = check_claim,
    .stand_ins =
        (const struct orlop_pair[]){{"spec.accessModes", ONE_MODE}, {CLAIM_REQUEST, "\"1\""}, {0}},
    .has_no_generation = true,
    .returns_deleted = true};

const struct orlop_kind CLAIM_KIND = {
    .size = sizeof(CLAIM_KIND),
    .flags = ORLOP_KIND_NAMESPACED,
    .name = KIND_CLAIM,
    .api_version = "v1",
    .plural = "persistentvolumeclaims",
    .short_name = "pvc",
    .order = ORLOP_ORDER_CLAIM,
    .fields = CLAIM_FIELDS,
    .rules = &CLAIM_RULES,
};
