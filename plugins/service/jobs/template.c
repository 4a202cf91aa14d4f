/* Fields are allowed by name, so one that is misspelt, or newer than this file, is refused too. */
#include "template.h"

#include "field.h"

#include "support/batch/schema.h"
#include "support/kube/quantity.h"

#include <stdarg.h>

#define NO_SANDBOX "jobs run as processes of the host, which cannot enforce it"
#define NO_OBJECTS "there are no Secrets or ConfigMaps here; read a file in the command"
#define NO_DEVICES "a job takes only claims that have a filesystem"
#define NOT_NEW "a volume that exists would be deleted with the pod; use persistentVolumeClaim"

struct checker {
    struct walker walker;
    json_t *pod;
    const char *node_name;
    struct buffer *problems;
    /* Of the value that is being checked. */
    const struct place *place;
    /* For each value that was entered and not yet left, the length that the problems had. */
    size_t lengths[16];
    size_t depth;
};

static void ORLOP_PRINTF(3, 4)
    refuse(struct checker *checker, const char *key, const char *format, ...)
{
    char why[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer path = {0};
    place_write(&path, *key ? PLACE(checker->place, key) : checker->place);
    buffer_join(checker->problems, "; ", buffer_text(&path));
    buffer_printf(checker->problems, ": %s", why);
}

/* These names are used as file names, so they are restricted. */
static void check_name(struct checker *checker, json_t *object)
{
    const char *name = text_or(json_text_at(object, "name"), "");
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length == 0 || length > 63 || name[length])
        refuse(checker, "name", "must be 1 to 63 lower-case letters, digits and dashes");
}

static size_t count_with(json_t *list, const char *key, const char *value)
{
    size_t count = 0;
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (list, i, item)
        count += text_equal(json_text_at(item, key), value);
    return count;
}

static bool has_dot_dot(const char *path)
{
    return text_equal(path, "..") || text_starts(path, "../") || text_ends(path, "/..") ||
           (path && strstr(path, "/../"));
}

static void check_mount(struct checker *checker, json_t *mount)
{
    const char *path = json_text_at(mount, "mountPath");
    const char *sub_path = json_text_at(mount, "subPath");
    const char *name = text_or(json_text_at(mount, "name"), "");
    if (!text_starts(path, "/") || !path[strspn(path, "/.")] || has_dot_dot(path))
        refuse(checker, "mountPath", "must be an absolute path other than /, without \"..\"");
    if (text_starts(sub_path, "/") || has_dot_dot(sub_path))
        refuse(checker, "subPath", "must be a relative path without \"..\"");
    if (count_with(json_at(checker->pod, "volumes"), "name", name) == 0)
        refuse(checker, "name", "the pod has no volume \"%s\"; add it under volumes", name);
    if (!text_equal(text_or(json_text_at(mount, "mountPropagation"), "None"), "None"))
        refuse(checker, "mountPropagation", "a job's mounts are private; remove it");
}

static void check_variable(struct checker *checker, json_t *variable)
{
    const char *name = json_text_at(variable, "name");
    const char *path = json_text_at(variable, "valueFrom.fieldRef.fieldPath");
    AUTO_FREE char *value = path ? pod_field(NULL, path) : NULL;
    if (text_empty(name) || strchr(name, '='))
        refuse(checker, "name", "must be given, and hold no \"=\"");
    if (json_object_size(json_at(variable, "valueFrom")) > 0 && !value)
        refuse(checker, "valueFrom.fieldRef.fieldPath",
               "use metadata.name, namespace, uid, labels['KEY'] or annotations['KEY'], or "
               "spec.nodeName");
}

static json_t *security(const struct checker *checker, json_t *container, const char *path)
{
    json_t *own = json_at(container, path);
    return own && !json_is_null(own) ? own : json_at(checker->pod, path);
}

static void check_container(struct checker *checker, json_t *container)
{
    const char *name = json_text_at(container, "name");
    const char *image = text_or(json_text_at(container, "image"), "");
    check_name(checker, container);
    if (count_with(json_at(checker->pod, "containers"), "name", name) +
            count_with(json_at(checker->pod, "initContainers"), "name", name) >
        1)
        refuse(checker, "name", "another container has this name");
    if (!text_equal(image, "host"))
        refuse(checker, "image",
               "\"%.200s\" cannot be run: there is no container runtime here, and a command "
               "written for a container could damage the host. If it is meant for the host, write "
               "\"image: host\"",
               image);
    else if (text_empty(json_string_value(json_array_get(json_at(container, "command"), 0))))
        refuse(checker, "command", "must be given, since the host has no entry point");
    if (!text_starts(text_or(json_text_at(container, "workingDir"), "/"), "/"))
        refuse(checker, "workingDir", "must be an absolute path");
    if (json_is_true(security(checker, container, "securityContext.runAsNonRoot")) &&
        json_integer_value(security(checker, container, "securityContext.runAsUser")) == 0)
        refuse(checker, "securityContext.runAsUser", "must be given, and not 0, for runAsNonRoot");

    size_t i = 0;
    json_t *mount = NULL;
    json_t *mounts = json_at(container, "volumeMounts");
    json_array_foreach (mounts, i, mount) {
        if (count_with(mounts, "mountPath", json_text_at(mount, "mountPath")) > 1) {
            refuse(checker, "volumeMounts", "two have the same mountPath");
            break;
        }
    }
}

static void check_limits(struct checker *checker, json_t *limits)
{
    uint64_t bytes = object_bytes(limits, "memory");
    if (bytes > 0 && bytes < MIB)
        refuse(checker, "memory", "no program starts in less than 1Mi; a mebibyte is Mi, not m");
}

static void check_volume(struct checker *checker, json_t *volume)
{
    static const char *const host_types[] = {"", "Directory", "DirectoryOrCreate", "File",
                                             "Socket"};
    json_t *claim = json_at(volume, "persistentVolumeClaim");
    json_t *host = json_at(volume, "hostPath");
    check_name(checker, volume);
    if (count_with(json_at(checker->pod, "volumes"), "name", json_text_at(volume, "name")) > 1)
        refuse(checker, "name", "another volume has this name");
    if (!!claim + !!host + !!json_at(volume, "emptyDir") + !!json_at(volume, "ephemeral") > 1)
        refuse(checker, "", "give one of persistentVolumeClaim, ephemeral, emptyDir and hostPath");
    if (json_at(volume, "ephemeral") && object_bytes(volume, CLAIM_TEMPLATE "." CLAIM_REQUEST) == 0)
        refuse(checker, CLAIM_TEMPLATE "." CLAIM_REQUEST, "give a size, such as 1Gi");
    if (claim && text_empty(json_text_at(claim, "claimName")))
        refuse(checker, "persistentVolumeClaim.claimName", "must be given");
    if (host && !text_starts(json_text_at(host, "path"), "/"))
        refuse(checker, "hostPath.path", "must be an absolute path");
    bool known = false;
    for (size_t i = 0; i < ARRAY_SIZE(host_types); i++)
        known |= text_equal(text_or(json_text_at(host, "type"), ""), host_types[i]);
    if (!known)
        refuse(checker, "hostPath.type", "use Directory, DirectoryOrCreate, File or Socket");

    const char *medium = json_text_at(volume, "emptyDir.medium");
    if (!text_empty(medium) && !text_equal(medium, "Memory"))
        refuse(checker, "emptyDir.medium", "use Memory, or leave it out");
    if (text_empty(medium) && object_bytes(volume, "emptyDir.sizeLimit") > 0)
        refuse(checker, "emptyDir.sizeLimit",
               "only \"medium: Memory\" enforces it; or use a claim");
}

/* These would put the claim on the host, or keep its data past its pod. */
static void check_claim_metadata(struct checker *checker, json_t *metadata)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(metadata, "annotations"), key, value) {
        if (text_starts(key, "orlop.io/mount-"))
            refuse(checker, "annotations", "remove %.64s: only its pod mounts this claim", key);
        else if (text_equal(key, ANNOTATION_PROTECT))
            refuse(checker, "annotations", "remove %s: this claim goes with its pod", key);
    }
}

static void check_claim_spec(struct checker *checker, json_t *spec)
{
    if (text_equal(json_text_at(spec, "volumeMode"), "Block"))
        refuse(checker, "volumeMode", NO_DEVICES);
}

static void check_pod(struct checker *checker, json_t *pod)
{
    const char *node = json_text_at(pod, "nodeName");
    if (json_array_size(json_at(pod, "containers")) == 0)
        refuse(checker, "containers", "there must be at least one");
    if (!text_empty(node) && !text_equal(node, checker->node_name))
        refuse(checker, "nodeName", "this host is %s", checker->node_name);
    if (json_is_false(json_at(pod, "hostUsers")))
        refuse(checker, "hostUsers", NO_SANDBOX);
}

/* What becomes of the fields of one part of a Job on a host. Each list has spaces around its names.
 * A field that is in neither would be ignored, and is refused. */
struct part {
    /* The keys that such a part stands under. */
    const char *keys;
    const char *honoured;
    /* Of no consequence on one host, or checked by the store. */
    const char *harmless;
    /* Optional. Runs if the part's fields are sound. */
    void (*check)(struct checker *checker, json_t *object);
};

static const struct part job_part = {
    .honoured = " template parallelism completions completionMode backoffLimit"
                " activeDeadlineSeconds ttlSecondsAfterFinished suspend ",
    .harmless = " selector manualSelector podReplacementPolicy managedBy "};

static const struct part other_part = {0};

static const struct part parts[] = {
    {" template ", " spec ", " metadata "},
    {" spec ",
     " containers initContainers volumes securityContext resources restartPolicy"
     " terminationGracePeriodSeconds activeDeadlineSeconds nodeName hostUsers ",
     " hostNetwork hostPID hostIPC shareProcessNamespace dnsPolicy schedulerName tolerations"
     " priority priorityClassName preemptionPolicy imagePullSecrets enableServiceLinks"
     " automountServiceAccountToken serviceAccountName serviceAccount os ",
     check_pod},
    {" containers initContainers ",
     " name image command args workingDir env resources volumeMounts securityContext ",
     " imagePullPolicy terminationMessagePath terminationMessagePolicy ports resizePolicy ",
     check_container},
    {" securityContext ",
     " runAsUser runAsGroup runAsNonRoot allowPrivilegeEscalation privileged fsGroup"
     " fsGroupChangePolicy supplementalGroups supplementalGroupsPolicy "},
    {" resources ", " limits ", " requests "},
    {" limits ", " cpu memory ", .check = check_limits},
    {" env ", " name value valueFrom ", .check = check_variable},
    {" valueFrom ", " fieldRef "},
    {" volumeMounts ", " name mountPath subPath readOnly mountPropagation ", .check = check_mount},
    {" volumes ", " name persistentVolumeClaim ephemeral emptyDir hostPath ",
     .check = check_volume},
    {" persistentVolumeClaim emptyDir hostPath ",
     " claimName readOnly medium sizeLimit path type "},
    {" ephemeral ", " volumeClaimTemplate "},
    {0},
};

/* Those of a volumeClaimTemplate, where the same keys mean other things. */
static const struct part claim_parts[] = {
    {" volumeClaimTemplate ", " metadata spec "},
    {" metadata ", "", " labels annotations ", check_claim_metadata},
    {" spec ", " accessModes resources storageClassName volumeMode dataSource dataSourceRef ",
     .check = check_claim_spec},
    {" resources ", " requests "},
    {" requests ", " storage "},
    {" dataSource dataSourceRef ", " apiGroup kind name "},
    {0},
};

/* Advice for the refused fields that people are likeliest to want. */
static const struct orlop_pair advice[] = {
    {"ephemeral-storage", NO_SANDBOX "; write to a claim"},
    {"readOnlyRootFilesystem", NO_SANDBOX},
    {"capabilities", NO_SANDBOX "; use runAsUser"},
    {"seccompProfile", NO_SANDBOX},
    {"secretKeyRef", NO_OBJECTS},
    {"configMapKeyRef", NO_OBJECTS},
    {"envFrom", NO_OBJECTS},
    {"secret", NO_OBJECTS},
    {"configMap", NO_OBJECTS},
    {"volumeDevices", NO_DEVICES},
    {"volumeName", NOT_NEW},
    {"selector", NOT_NEW},
    {"livenessProbe", "nothing is probed here; use activeDeadlineSeconds"},
    {"lifecycle", "no hook is run here; trap SIGTERM in the command"},
    {"restartPolicy", "there are no sidecars here; remove it"},
    {"nodeSelector", "it would run on this host regardless; remove it"},
    {"affinity", "it would run on this host regardless; remove it"},
    {"podFailurePolicy", "every failure counts against backoffLimit here"},
    {0},
};

static bool is_listed(const char *list, const char *name)
{
    char word[64];
    return list && !strchr(name, ' ') &&
           snprintf(word, sizeof(word), " %s ", name) < (int)sizeof(word) && strstr(list, word);
}

/* Of the object at a place, which may be an item of a list. */
static const struct part *part_at(const struct place *place)
{
    if (!place->parent)
        return &job_part;
    const char *key = place->name ? place->name : place->parent->name;
    const struct place *above = place;
    while (above && !text_equal(above->name, "volumeClaimTemplate"))
        above = above->parent;
    for (const struct part *part = above ? claim_parts : parts; part->keys; part++) {
        if (is_listed(part->keys, key))
            return part;
    }
    return &other_part;
}

static bool is_unset(json_t *value)
{
    return json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0) ||
           (json_is_string(value) && json_string_length(value) == 0);
}

static void refuse_field(struct checker *checker, const struct visit *visit)
{
    bool known = visit->field && text_equal(visit->field->name, visit->key);
    struct nearest nearest = {.word = visit->key};
    for (const struct orlop_field *field = visit->table; !known && field->name; field++)
        nearest_offer(&nearest, field->name);
    if (nearest.best && nearest.distance <= 2)
        refuse(checker, "", "no such field; did you mean %s?", nearest.best);
    else
        refuse(checker, "", "%s",
               text_or(known ? orlop_pair_get(advice, visit->key) : NULL,
                       "jobs on the host would ignore it; remove it"));
}

/* A store need not have checked any of this, and numbers become ids and limits. */
static const char *expected_of(const struct orlop_field *field, json_t *value)
{
    const char *expected = schema_expected(field, value);
    int64_t amount = 0;
    if (expected)
        return expected;
    if (json_is_number(value) && json_number_value(value) < 0)
        return "0 or more";
    if (field->rule && json_integer_value(value) > INT32_MAX)
        return "a number, as id(1) prints it";
    if ((field->type == TYPE_QUANTITY || field->type == TYPE_SIZE) && json_is_string(value) &&
        (!quantity_parse(json_string_value(value), &amount) || amount < 0))
        return "a quantity such as 500m or 256Mi";
    return NULL;
}

static bool enter(struct walker *walker, const struct visit *visit)
{
    struct checker *checker = CONTAINER_OF(walker, struct checker, walker);
    const struct part *part = visit->key ? part_at(visit->place->parent) : NULL;
    checker->place = visit->place;
    if (part && (!visit->field || !is_listed(part->honoured, visit->key))) {
        if (!is_listed(part->harmless, visit->key) && !is_unset(visit->value))
            refuse_field(checker, visit);
        return false;
    }
    const char *expected = expected_of(visit->field, visit->value);
    if (expected)
        refuse(checker, "", "must be %s", expected);
    else
        checker->lengths[checker->depth++] = checker->problems->length;
    return !expected;
}

static void leave(struct walker *walker, const struct visit *visit)
{
    struct checker *checker = CONTAINER_OF(walker, struct checker, walker);
    bool sound = checker->lengths[--checker->depth] == checker->problems->length;
    const struct part *part = json_is_object(visit->value) ? part_at(visit->place) : NULL;
    checker->place = visit->place;
    /* Check a container even if its fields are unsound: a wrong image matters most. */
    if (part && part->check && (sound || part->check == check_container))
        part->check(checker, visit->value);
}

bool job_is_anothers(json_t *job_spec)
{
    const char *manager = json_text_at(job_spec, "managedBy");
    return !text_empty(manager) && !text_equal(manager, "kubernetes.io/job-controller");
}

bool template_check(json_t *job_spec, const char *path, const char *node_name,
                    struct buffer *problems)
{
    const struct place *place = FIELD(path);
    struct checker checker = {.walker = {enter, leave},
                              .pod = json_at(job_spec, "template.spec"),
                              .node_name = node_name,
                              .problems = problems,
                              .place = place};
    if (json_is_object(checker.pod))
        schema_walk(&checker.walker, place, JOB_SPEC_FIELDS, job_spec, NULL);
    else
        refuse(&checker, "template.spec", "must be given");
    return problems->length == 0 && !problems->failed;
}
