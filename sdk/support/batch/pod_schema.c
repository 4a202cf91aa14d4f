/* A Job's pod template, as of Kubernetes 1.34. The store checks what a pod needs on a host. */
#include "support/base/text.h"
#include "support/batch/schema.h"
#include "support/kube/quantity.h"
#include "support/schema/names.h"

static const char *const CONTAINER_LISTS[] = {"initContainers", "containers"};

static const char *pull_policy(const char *image)
{
    const char *last = strrchr(image, '/');
    bool pinned = strchr(last ? last : image, ':') && !text_ends(image, ":latest");
    return pinned || !*image ? "IfNotPresent" : "Always";
}

void complete_pod_template(struct verdict *verdict, json_t *template)
{
    json_t *spec = json_at(template, "spec");
    size_t index = 0;
    json_t *item = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(CONTAINER_LISTS); i++) {
        json_array_foreach (json_at(spec, CONTAINER_LISTS[i]), index, item)
            default_to(verdict, item, "imagePullPolicy",
                       json_string(pull_policy(text_or(json_text_of(item, "image"), ""))));
    }
    json_array_foreach (json_at(spec, "volumes"), index, item) {
        if (json_object_size(item) == 1)
            default_to(verdict, item, "emptyDir", json_object());
    }
}

/* How many of the first `count` items have this text in a field. */
static size_t count_with(json_t *items, size_t count, const char *field, const char *text)
{
    size_t found = 0;
    for (size_t i = 0; text && i < MIN(count, json_array_size(items)); i++)
        found += text_equal(json_text_of(json_array_get(items, i), field), text);
    return found;
}

static void check_mounts(struct verdict *verdict, const struct place *place, json_t *mounts,
                         json_t *volumes)
{
    size_t index = 0;
    json_t *mount = NULL;
    json_array_foreach (mounts, index, mount) {
        const struct place *here = PLACE_ITEM(place, index);
        const char *name = json_text_of(mount, "name");
        const char *path = json_text_of(mount, "mountPath");
        if (name && !count_with(volumes, SIZE_MAX, "name", name))
            verdict_add(verdict, PLACE(here, "name"), CAUSE_NOT_FOUND,
                        "\"%.80s\": add a volume of this name to the pod's volumes", name);
        if (count_with(mounts, index, "mountPath", path))
            verdict_add(verdict, PLACE(here, "mountPath"), CAUSE_INVALID,
                        "\"%.200s\": must be unique", path);
    }
}

static void check_pod(struct verdict *verdict, const struct place *place, json_t *value,
                      UNUSED json_t *old)
{
    json_t *volumes = json_at(value, "volumes");
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (volumes, index, item) {
        const char *name = json_text_of(item, "name");
        if (count_with(volumes, index, "name", name))
            verdict_add(verdict, PLACE(PLACE_ITEM(PLACE(place, "volumes"), index), "name"),
                        CAUSE_DUPLICATE, "\"%.80s\": give each volume its own name", name);
    }
    for (size_t i = 0; i < ARRAY_SIZE(CONTAINER_LISTS); i++) {
        json_t *containers = json_at(value, CONTAINER_LISTS[i]);
        json_t *earlier = i > 0 ? json_at(value, CONTAINER_LISTS[0]) : NULL;
        json_array_foreach (containers, index, item) {
            const struct place *here = PLACE_ITEM(PLACE(place, CONTAINER_LISTS[i]), index);
            const char *name = json_text_of(item, "name");
            if (count_with(containers, index, "name", name) ||
                count_with(earlier, SIZE_MAX, "name", name))
                verdict_add(verdict, PLACE(here, "name"), CAUSE_DUPLICATE,
                            "\"%.80s\": give each container its own name", name);
            check_mounts(verdict, PLACE(here, "volumeMounts"), json_at(item, "volumeMounts"),
                         volumes);
        }
    }
}

static void check_label(struct verdict *verdict, const struct place *place, json_t *value,
                        UNUSED json_t *old)
{
    if (!is_label(json_string_value(value)))
        verdict_add(verdict, place, CAUSE_INVALID, "\"%.80s\": " LABEL_RULE,
                    json_string_value(value));
}

static void check_id(struct verdict *verdict, const struct place *place, json_t *value,
                     UNUSED json_t *old)
{
    if (json_integer_value(value) < 0 || json_integer_value(value) > INT32_MAX)
        verdict_add(verdict, place, CAUSE_INVALID, "must be between 0 and 2147483647");
}

static void check_sub_path(struct verdict *verdict, const struct place *place, json_t *value,
                           UNUSED json_t *old)
{
    const char *path = json_string_value(value);
    if (*path == '/' || text_equal(path, "..") || text_starts(path, "../") ||
        text_ends(path, "/..") || strstr(path, "/../"))
        verdict_add(verdict, place, CAUSE_INVALID, "\"%.200s\": use a relative path with no \"..\"",
                    path);
}

static void check_variable(struct verdict *verdict, const struct place *place, json_t *value,
                           UNUSED json_t *old)
{
    const char *name = text_or(json_text_of(value, "name"), "");
    for (const char *at = name; *at; at++) {
        if (*at == '=' || (unsigned char)*at < ' ' || (unsigned char)*at > '~') {
            verdict_add(verdict, PLACE(place, "name"), CAUSE_INVALID,
                        "\"%.80s\": use printable ASCII other than '='", name);
            break;
        }
    }
    if (json_at(value, "value") && json_at(value, "valueFrom"))
        verdict_add(verdict, PLACE(place, "valueFrom"), CAUSE_INVALID,
                    "give either value or valueFrom");
}

static void check_resources(struct verdict *verdict, const struct place *place, json_t *value,
                            UNUSED json_t *old)
{
    const char *name = NULL;
    json_t *request = NULL;
    json_object_foreach (json_at(value, "requests"), name, request) {
        const char *limit = json_text_of(json_at(value, "limits"), name);
        int64_t asked = 0;
        int64_t most = 0;
        if (quantity_parse_milli(json_string_value(request), &asked) &&
            quantity_parse_milli(limit, &most) && asked > most)
            verdict_add(verdict, PLACE(place, "requests"), CAUSE_INVALID,
                        "%.80s must be at most its limit of %s", name, limit);
    }
}

static const struct orlop_field SOURCE_FIELDS[] = {
    {"fieldRef"}, {"secretKeyRef"}, {"configMapKeyRef"}, {0}};

static const struct orlop_field VARIABLE_FIELDS[] = {
    {"name", TYPE_TEXT, REQUIRED},
    {"value", TYPE_TEXT},
    {"valueFrom", TYPE_OBJECT, OPEN, .fields = SOURCE_FIELDS},
    {0},
};

static const struct orlop_field AMOUNT_KEYS[] = {
    {"cpu", TYPE_QUANTITY},
    {"memory", TYPE_SIZE},
    {"ephemeral-storage", TYPE_SIZE},
    {"*", TYPE_QUANTITY},
    {0},
};

static const struct orlop_field RESOURCES_FIELDS[] = {
    {"requests", TYPE_QUANTITY, MAP | NOT_NEGATIVE, .fields = AMOUNT_KEYS},
    {"limits", TYPE_QUANTITY, MAP | NOT_NEGATIVE, .fields = AMOUNT_KEYS},
    {"claims"},
    {0},
};

static const struct orlop_field MOUNT_FIELDS[] = {
    {"name", TYPE_TEXT, REQUIRED, .hint = "name one of the pod's volumes"},
    {"mountPath", TYPE_TEXT, REQUIRED, .hint = "say where the volume goes"},
    {"readOnly", TYPE_BOOLEAN, OMIT_ZERO},
    {"subPath", TYPE_TEXT, .rule = RULE(check_sub_path)},
    {"subPathExpr", TYPE_TEXT, UNCHECKED},
    {"mountPropagation", TYPE_TEXT, UNCHECKED},
    {"recursiveReadOnly", TYPE_TEXT, UNCHECKED},
    {0},
};

static const struct orlop_field CONTAINER_SECURITY_FIELDS[] = {
    {"runAsUser", TYPE_INT64, .rule = RULE(check_id)},
    {"runAsGroup", TYPE_INT64, .rule = RULE(check_id)},
    {"runAsNonRoot", TYPE_BOOLEAN},
    {"privileged", TYPE_BOOLEAN},
    {"allowPrivilegeEscalation", TYPE_BOOLEAN},
    {"readOnlyRootFilesystem", TYPE_BOOLEAN},
    {"capabilities"},
    {"procMount"},
    {"seLinuxOptions"},
    {"seccompProfile"},
    {"appArmorProfile"},
    {"windowsOptions"},
    {0},
};

static const struct orlop_field POD_SECURITY_FIELDS[] = {
    {"runAsUser", TYPE_INT64, .rule = RULE(check_id)},
    {"runAsGroup", TYPE_INT64, .rule = RULE(check_id)},
    {"runAsNonRoot", TYPE_BOOLEAN},
    {"fsGroup", TYPE_INT64, .rule = RULE(check_id)},
    {"supplementalGroups", TYPE_INT64, LIST, .rule = RULE(check_id)},
    {"fsGroupChangePolicy", TYPE_TEXT, UNCHECKED},
    {"supplementalGroupsPolicy", TYPE_TEXT, UNCHECKED},
    {"seLinuxChangePolicy", TYPE_TEXT, UNCHECKED},
    {"sysctls"},
    {"seLinuxOptions"},
    {"seccompProfile"},
    {"appArmorProfile"},
    {"windowsOptions"},
    {0},
};

static const struct orlop_field CONTAINER_FIELDS[] = {
    {"name", TYPE_TEXT, REQUIRED, .rule = RULE(check_label)},
    {"image", TYPE_TEXT, REQUIRED, .hint = "write \"image: host\" to run the command on this host"},
    {"command", TYPE_TEXT, LIST},
    {"args", TYPE_TEXT, LIST},
    {"workingDir", TYPE_TEXT},
    {"env", TYPE_OBJECT, LIST, .fields = VARIABLE_FIELDS, .rule = RULE(check_variable)},
    {"resources", TYPE_OBJECT, 0, "{}", .fields = RESOURCES_FIELDS, .rule = RULE(check_resources)},
    {"volumeMounts", TYPE_OBJECT, LIST, .fields = MOUNT_FIELDS},
    {"securityContext", TYPE_OBJECT, .fields = CONTAINER_SECURITY_FIELDS},
    {"terminationMessagePath", TYPE_TEXT, 0, "\"/dev/termination-log\""},
    {"terminationMessagePolicy", TYPE_TEXT, 0, "\"File\"", "File, FallbackToLogsOnError"},
    {"imagePullPolicy", TYPE_TEXT, .choices = "Always, IfNotPresent, Never"},
    {"restartPolicy", TYPE_TEXT, UNCHECKED},
    {"stdin", TYPE_BOOLEAN, UNCHECKED},
    {"stdinOnce", TYPE_BOOLEAN, UNCHECKED},
    {"tty", TYPE_BOOLEAN, UNCHECKED},
    {"envFrom"},
    {"ports"},
    {"volumeDevices"},
    {"resizePolicy"},
    {"restartPolicyRules"},
    {"lifecycle"},
    {"livenessProbe"},
    {"readinessProbe"},
    {"startupProbe"},
    {0},
};

static const struct orlop_field CLAIM_SOURCE_FIELDS[] = {
    {"claimName", TYPE_TEXT, REQUIRED, .hint = "name the claim"},
    {"readOnly", TYPE_BOOLEAN, OMIT_ZERO},
    {0},
};

static const struct orlop_field EMPTY_DIR_FIELDS[] = {
    {"medium", TYPE_TEXT}, {"sizeLimit", TYPE_QUANTITY}, {0}};

static const struct orlop_field HOST_PATH_FIELDS[] = {
    {"path", TYPE_TEXT}, {"type", TYPE_TEXT}, {0}};

static const struct orlop_field CLAIM_TEMPLATE_FIELDS[] = {
    {"metadata", TYPE_OBJECT, 0, "{}", .fields = TEMPLATE_METADATA_FIELDS,
     .rule = RULE(check_labels_and_annotations)},
    {"spec", TYPE_OBJECT, REQUIRED, .hint = "describe the claim", .fields = CLAIM_SPEC_FIELDS},
    {0},
};

static const struct orlop_field EPHEMERAL_FIELDS[] = {
    {"volumeClaimTemplate", TYPE_OBJECT, REQUIRED, .hint = "describe the claim",
     .fields = CLAIM_TEMPLATE_FIELDS},
    {0},
};

static const struct orlop_field POD_VOLUME_FIELDS[] = {
    {"name", TYPE_TEXT, REQUIRED, .rule = RULE(check_label)},
    {"persistentVolumeClaim", TYPE_OBJECT, .fields = CLAIM_SOURCE_FIELDS},
    {"emptyDir", TYPE_OBJECT, UNCHECKED | OPEN, .fields = EMPTY_DIR_FIELDS},
    {"hostPath", TYPE_OBJECT, UNCHECKED | OPEN, .fields = HOST_PATH_FIELDS},
    {"configMap"},
    {"csi"},
    {"downwardAPI"},
    {"ephemeral", TYPE_OBJECT, .fields = EPHEMERAL_FIELDS},
    {"gitRepo"},
    {"image"},
    {"projected"},
    {"secret"},
    OTHER_SOURCES(ANY_FIELD),
    {0},
};

static const struct orlop_field POD_FIELDS[] = {
    {"volumes", TYPE_OBJECT, LIST, .fields = POD_VOLUME_FIELDS},
    {"containers", TYPE_OBJECT, LIST | REQUIRED, .hint = "give at least one",
     .fields = CONTAINER_FIELDS},
    {"initContainers", TYPE_OBJECT, LIST, .fields = CONTAINER_FIELDS},
    {"restartPolicy", TYPE_TEXT, REQUIRED, .choices = "Never, OnFailure",
     .hint = "use Never or OnFailure"},
    {"terminationGracePeriodSeconds", TYPE_INT64, 0, "30"},
    {"activeDeadlineSeconds", TYPE_INT64, NOT_NEGATIVE},
    {"dnsPolicy", TYPE_TEXT, 0, "\"ClusterFirst\"",
     "ClusterFirst, ClusterFirstWithHostNet, Default, None"},
    {"securityContext", TYPE_OBJECT, 0, "{}", .fields = POD_SECURITY_FIELDS},
    {"schedulerName", TYPE_TEXT, 0, "\"default-scheduler\""},
    {"resources", TYPE_OBJECT, UNCHECKED, .fields = RESOURCES_FIELDS},
    {"nodeSelector", TYPE_TEXT, UNCHECKED | MAP},
    {"priority", TYPE_INT32, UNCHECKED},
    {"serviceAccount", TYPE_TEXT, UNCHECKED},
    {"serviceAccountName", TYPE_TEXT, UNCHECKED},
    {"nodeName", TYPE_TEXT, UNCHECKED},
    {"hostname", TYPE_TEXT, UNCHECKED},
    {"hostnameOverride", TYPE_TEXT, UNCHECKED},
    {"subdomain", TYPE_TEXT, UNCHECKED},
    {"priorityClassName", TYPE_TEXT, UNCHECKED},
    {"runtimeClassName", TYPE_TEXT, UNCHECKED},
    {"preemptionPolicy", TYPE_TEXT, UNCHECKED},
    {"automountServiceAccountToken", TYPE_BOOLEAN, UNCHECKED},
    {"enableServiceLinks", TYPE_BOOLEAN, UNCHECKED},
    {"hostNetwork", TYPE_BOOLEAN, UNCHECKED},
    {"hostPID", TYPE_BOOLEAN, UNCHECKED},
    {"hostIPC", TYPE_BOOLEAN, UNCHECKED},
    {"hostUsers", TYPE_BOOLEAN, UNCHECKED},
    {"shareProcessNamespace", TYPE_BOOLEAN, UNCHECKED},
    {"setHostnameAsFQDN", TYPE_BOOLEAN, UNCHECKED},
    {"affinity"},
    {"dnsConfig"},
    {"ephemeralContainers"},
    {"hostAliases"},
    {"imagePullSecrets"},
    {"os"},
    {"overhead"},
    {"readinessGates"},
    {"resourceClaims"},
    {"schedulingGates"},
    {"tolerations"},
    {"topologySpreadConstraints"},
    {0},
};

const struct orlop_field POD_TEMPLATE_FIELDS[] = {
    {"metadata", TYPE_OBJECT, 0, "{}", .fields = TEMPLATE_METADATA_FIELDS,
     .rule = RULE(check_labels_and_annotations)},
    {"spec", TYPE_OBJECT, 0, "{}", .fields = POD_FIELDS, .rule = RULE(check_pod)},
    {0},
};
