#include "objects/schema.h"

#include "support/base/text.h"
#include "support/kube/kinds.h"

static const struct field text_map[] = {{FIELD_OTHERS, FIELD_TEXT}, {0}};

static const struct field metadata[] = {
    {"name generateName namespace uid resourceVersion selfLink", FIELD_TEXT},
    {"labels annotations", FIELD_OBJECT, text_map},
    {"finalizers", FIELD_TEXT, .list = true},
    {"generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds ownerReferences "
     "managedFields"},
    {0},
};

static const struct field class[] = {
    {"apiVersion kind provisioner reclaimPolicy volumeBindingMode", FIELD_TEXT},
    {"metadata", FIELD_OBJECT, metadata},
    {"parameters", FIELD_OBJECT, text_map},
    {"allowVolumeExpansion", FIELD_TRUTH},
    {"mountOptions", FIELD_TEXT, .list = true},
    {"allowedTopologies"},
    {0},
};

static const struct field storage[] = {{"storage", FIELD_SIZE}, {0}};
static const struct field claim_resources[] = {{"requests limits", FIELD_OBJECT, storage}, {0}};

static const struct field claim_spec[] = {
    {"accessModes", FIELD_TEXT, .list = true},
    {"resources", FIELD_OBJECT, claim_resources},
    {"storageClassName volumeName volumeMode volumeAttributesClassName", FIELD_TEXT},
    {"selector dataSource dataSourceRef"},
    {0},
};

static const struct field csi_source[] = {
    {"driver volumeHandle fsType", FIELD_TEXT},
    {"readOnly", FIELD_TRUTH},
    {"volumeAttributes", FIELD_OBJECT, text_map},
    {"controllerPublishSecretRef controllerExpandSecretRef nodeStageSecretRef "
     "nodePublishSecretRef nodeExpandSecretRef"},
    {0},
};

static const struct field reference[] = {
    {"apiVersion kind namespace name uid resourceVersion fieldPath", FIELD_TEXT},
    {0},
};

/* The kinds of storage that both a PersistentVolume and a pod can name. */
#define OTHER_SOURCES                                                                              \
    "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker "                \
    "gcePersistentDisk glusterfs hostPath iscsi nfs photonPersistentDisk portworxVolume quobyte "  \
    "rbd scaleIO storageos vsphereVolume"

static const struct field volume_spec[] = {
    {"capacity", FIELD_OBJECT, storage},
    {"accessModes mountOptions", FIELD_TEXT, .list = true},
    {"persistentVolumeReclaimPolicy storageClassName volumeMode volumeAttributesClassName",
     FIELD_TEXT},
    {"csi", FIELD_OBJECT, csi_source},
    {"claimRef", FIELD_OBJECT, reference},
    {"nodeAffinity local " OTHER_SOURCES},
    {0},
};

static const struct field amounts[] = {
    {"memory ephemeral-storage", FIELD_SIZE},
    {"cpu " FIELD_OTHERS, FIELD_QUANTITY},
    {0},
};

static const struct field resources[] = {
    {"requests limits", FIELD_OBJECT, amounts},
    {"claims"},
    {0},
};

static const struct field variable[] = {{"name value", FIELD_TEXT}, {"valueFrom"}, {0}};

static const struct field volume_mount[] = {
    {"name mountPath subPath subPathExpr mountPropagation recursiveReadOnly", FIELD_TEXT},
    {"readOnly", FIELD_TRUTH},
    {0},
};

static const struct field container_security[] = {
    {"runAsUser runAsGroup", FIELD_INTEGER},
    {"runAsNonRoot privileged readOnlyRootFilesystem allowPrivilegeEscalation", FIELD_TRUTH},
    {"capabilities procMount seLinuxOptions seccompProfile appArmorProfile windowsOptions"},
    {0},
};

static const struct field container[] = {
    {"name image imagePullPolicy workingDir restartPolicy terminationMessagePath "
     "terminationMessagePolicy",
     FIELD_TEXT},
    {"command args", FIELD_TEXT, .list = true},
    {"env", FIELD_OBJECT, variable, .list = true},
    {"volumeMounts", FIELD_OBJECT, volume_mount, .list = true},
    {"resources", FIELD_OBJECT, resources},
    {"securityContext", FIELD_OBJECT, container_security},
    {"stdin stdinOnce tty", FIELD_TRUTH},
    {"envFrom ports volumeDevices resizePolicy restartPolicyRules lifecycle livenessProbe "
     "readinessProbe startupProbe"},
    {0},
};

static const struct field pod_security[] = {
    {"runAsUser runAsGroup fsGroup", FIELD_INTEGER},
    {"runAsNonRoot", FIELD_TRUTH},
    {"supplementalGroups", FIELD_INTEGER, .list = true},
    {"fsGroupChangePolicy supplementalGroupsPolicy seLinuxChangePolicy", FIELD_TEXT},
    {"sysctls seLinuxOptions seccompProfile appArmorProfile windowsOptions"},
    {0},
};

static const struct field claim_source[] = {
    {"claimName", FIELD_TEXT},
    {"readOnly", FIELD_TRUTH},
    {0},
};

static const struct field pod_volume[] = {
    {"name", FIELD_TEXT},
    {"persistentVolumeClaim", FIELD_OBJECT, claim_source},
    {"configMap csi downwardAPI emptyDir ephemeral gitRepo image projected secret " OTHER_SOURCES},
    {0},
};

static const struct field pod_spec[] = {
    {"containers initContainers", FIELD_OBJECT, container, .list = true},
    {"volumes", FIELD_OBJECT, pod_volume, .list = true},
    {"securityContext", FIELD_OBJECT, pod_security},
    {"resources", FIELD_OBJECT, resources},
    {"nodeSelector", FIELD_OBJECT, text_map},
    {"activeDeadlineSeconds terminationGracePeriodSeconds priority", FIELD_INTEGER},
    {"restartPolicy dnsPolicy serviceAccount serviceAccountName nodeName hostname "
     "hostnameOverride subdomain schedulerName priorityClassName runtimeClassName "
     "preemptionPolicy",
     FIELD_TEXT},
    {"automountServiceAccountToken enableServiceLinks hostNetwork hostPID hostIPC hostUsers "
     "shareProcessNamespace setHostnameAsFQDN",
     FIELD_TRUTH},
    {"affinity dnsConfig ephemeralContainers hostAliases imagePullSecrets os overhead "
     "readinessGates resourceClaims schedulingGates tolerations topologySpreadConstraints"},
    {0},
};

static const struct field pod_template[] = {
    {"metadata", FIELD_OBJECT, metadata},
    {"spec", FIELD_OBJECT, pod_spec},
    {0},
};

static const struct field job_spec[] = {
    {"template", FIELD_OBJECT, pod_template},
    {"parallelism completions backoffLimit backoffLimitPerIndex maxFailedIndexes "
     "activeDeadlineSeconds ttlSecondsAfterFinished",
     FIELD_INTEGER},
    {"completionMode podReplacementPolicy managedBy", FIELD_TEXT},
    {"suspend manualSelector", FIELD_TRUTH},
    {"selector podFailurePolicy successPolicy"},
    {0},
};

static const struct field job_template[] = {
    {"metadata", FIELD_OBJECT, metadata},
    {"spec", FIELD_OBJECT, job_spec},
    {0},
};

static const struct field cronjob_spec[] = {
    {"schedule timeZone concurrencyPolicy", FIELD_TEXT},
    {"jobTemplate", FIELD_OBJECT, job_template},
    {"startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit", FIELD_INTEGER},
    {"suspend", FIELD_TRUTH},
    {0},
};

#define WITH_SPEC(spec)                                                                            \
    {                                                                                              \
        {"apiVersion kind", FIELD_TEXT}, {"metadata", FIELD_OBJECT, metadata},                     \
            {"spec", FIELD_OBJECT, spec}, {"status"}, {0},                                         \
    }

static const struct field claim[] = WITH_SPEC(claim_spec);
static const struct field volume[] = WITH_SPEC(volume_spec);
static const struct field job[] = WITH_SPEC(job_spec);
static const struct field cronjob[] = WITH_SPEC(cronjob_spec);

const struct field *schema_of(const char *kind)
{
    static const struct field schemas[] = {
        {KIND_CLASS, FIELD_OBJECT, class},     {KIND_VOLUME, FIELD_OBJECT, volume},
        {KIND_CLAIM, FIELD_OBJECT, claim},     {KIND_JOB, FIELD_OBJECT, job},
        {KIND_CRONJOB, FIELD_OBJECT, cronjob},
    };
    for (size_t i = 0; i < ARRAY_SIZE(schemas); i++) {
        if (text_equal(schemas[i].names, kind))
            return schemas[i].fields;
    }
    return NULL;
}

const struct field *schema_field(const struct field *fields, const char *name)
{
    for (; fields->names; fields++) {
        for (const char *at = fields->names; *at; at += strspn(at, " ")) {
            size_t length = strcspn(at, " ");
            if (strncmp(at, name, length) == 0 && !name[length])
                return fields;
            at += length;
        }
    }
    return NULL;
}
