/* Fields are allowed by name, so one that is misspelt, or newer than this file, is refused too. */
#include "template.h"

#include "field.h"

#include "support/kube/quantity.h"

#include <stdarg.h>

#define NO_SANDBOX "jobs run as processes of the host, which cannot enforce it"
#define NO_OBJECTS "there are no Secrets or ConfigMaps here; read a file in the command"

enum type {
    /* Taken as it is: it is checked elsewhere, or is of no consequence on one host. */
    ANY,
    TEXT,
    TEXTS,
    BOOLEAN,
    /* A user or a group; and a list of them. */
    ID,
    IDS,
    COUNT,
    AMOUNT,
    OBJECT,
    OBJECTS,
    /* Allowed only if it is false or empty. */
    REFUSED
};

struct checker {
    json_t *pod;
    const char *node_name;
    struct buffer *problems;
    char path[512];
};

struct shape;

struct field {
    const char *name;
    enum type type;
    const struct shape *shape;
    const char *advice;
};

struct shape {
    const struct field *fields;
    /* Optional. Runs if the fields are sound. */
    void (*check)(struct checker *checker, json_t *object);
};

static void ORLOP_PRINTF(3, 4)
    refuse(struct checker *checker, const char *key, const char *format, ...)
{
    char why[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    buffer_printf(checker->problems, "%s%s%s%s: %s", checker->problems->length ? "; " : "",
                  checker->path, *key ? "." : "", key, why);
}

/* Such names become those of files. */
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
    if (!!claim + !!host + !!json_at(volume, "emptyDir") > 1)
        refuse(checker, "", "give one of persistentVolumeClaim, emptyDir and hostPath");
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

#define SHAPE(check, ...)                                                                          \
    {                                                                                              \
        (const struct field[]){__VA_ARGS__, {0}}, check                                            \
    }

static const struct shape limits_shape =
    SHAPE(check_limits, {"cpu", AMOUNT}, {"memory", AMOUNT},
          {"ephemeral-storage", REFUSED, .advice = NO_SANDBOX "; write to a claim"});

static const struct shape resources_shape =
    SHAPE(NULL, {"limits", OBJECT, &limits_shape}, {"requests", ANY});

static const struct shape source_shape =
    SHAPE(NULL, {"fieldRef", ANY}, {"secretKeyRef", REFUSED, .advice = NO_OBJECTS},
          {"configMapKeyRef", REFUSED, .advice = NO_OBJECTS});

static const struct shape variable_shape =
    SHAPE(check_variable, {"name", TEXT}, {"value", TEXT}, {"valueFrom", OBJECT, &source_shape});

static const struct shape mount_shape =
    SHAPE(check_mount, {"name", TEXT}, {"mountPath", TEXT}, {"subPath", TEXT},
          {"readOnly", BOOLEAN}, {"mountPropagation", TEXT});

static const struct shape container_security_shape =
    SHAPE(NULL, {"runAsUser", ID}, {"runAsGroup", ID}, {"runAsNonRoot", BOOLEAN},
          {"allowPrivilegeEscalation", BOOLEAN}, {"privileged", BOOLEAN},
          {"readOnlyRootFilesystem", REFUSED, .advice = NO_SANDBOX},
          {"capabilities", REFUSED, .advice = NO_SANDBOX "; use runAsUser"},
          {"seccompProfile", REFUSED, .advice = NO_SANDBOX});

static const struct shape container_shape =
    SHAPE(check_container, {"name", TEXT}, {"image", TEXT}, {"command", TEXTS}, {"args", TEXTS},
          {"workingDir", TEXT}, {"env", OBJECTS, &variable_shape},
          {"resources", OBJECT, &resources_shape}, {"volumeMounts", OBJECTS, &mount_shape},
          {"securityContext", OBJECT, &container_security_shape}, {"imagePullPolicy", ANY},
          {"terminationMessagePath", ANY}, {"terminationMessagePolicy", ANY}, {"ports", ANY},
          {"resizePolicy", ANY}, {"envFrom", REFUSED, .advice = NO_OBJECTS},
          {"volumeDevices", REFUSED, .advice = "a job takes only claims that have a filesystem"},
          {"livenessProbe", REFUSED, .advice = "nothing is probed here; use activeDeadlineSeconds"},
          {"lifecycle", REFUSED, .advice = "no hook is run here; trap SIGTERM in the command"},
          {"restartPolicy", REFUSED, .advice = "there are no sidecars here; remove it"});

static const struct shape claim_shape = SHAPE(NULL, {"claimName", TEXT}, {"readOnly", BOOLEAN});
static const struct shape empty_dir_shape = SHAPE(NULL, {"medium", TEXT}, {"sizeLimit", AMOUNT});
static const struct shape host_path_shape = SHAPE(NULL, {"path", TEXT}, {"type", TEXT});

static const struct shape volume_shape =
    SHAPE(check_volume, {"name", TEXT}, {"persistentVolumeClaim", OBJECT, &claim_shape},
          {"emptyDir", OBJECT, &empty_dir_shape}, {"hostPath", OBJECT, &host_path_shape},
          {"secret", REFUSED, .advice = NO_OBJECTS}, {"configMap", REFUSED, .advice = NO_OBJECTS});

static const struct shape pod_security_shape =
    SHAPE(NULL, {"runAsUser", ID}, {"runAsGroup", ID}, {"runAsNonRoot", BOOLEAN}, {"fsGroup", ID},
          {"fsGroupChangePolicy", TEXT}, {"supplementalGroups", IDS},
          {"supplementalGroupsPolicy", TEXT}, {"seccompProfile", REFUSED, .advice = NO_SANDBOX});

static const struct shape pod_shape =
    SHAPE(check_pod, {"containers", OBJECTS, &container_shape},
          {"initContainers", OBJECTS, &container_shape}, {"volumes", OBJECTS, &volume_shape},
          {"securityContext", OBJECT, &pod_security_shape}, {"resources", OBJECT, &resources_shape},
          {"restartPolicy", TEXT}, {"terminationGracePeriodSeconds", COUNT},
          {"activeDeadlineSeconds", COUNT}, {"nodeName", TEXT}, {"hostUsers", BOOLEAN},
          {"hostNetwork", ANY}, {"hostPID", ANY}, {"hostIPC", ANY}, {"shareProcessNamespace", ANY},
          {"dnsPolicy", ANY}, {"schedulerName", ANY}, {"tolerations", ANY}, {"priority", ANY},
          {"priorityClassName", ANY}, {"preemptionPolicy", ANY}, {"imagePullSecrets", ANY},
          {"enableServiceLinks", ANY}, {"automountServiceAccountToken", ANY},
          {"serviceAccountName", ANY}, {"serviceAccount", ANY}, {"os", ANY},
          {"nodeSelector", REFUSED, .advice = "it would run on this host regardless; remove it"},
          {"affinity", REFUSED, .advice = "it would run on this host regardless; remove it"});

static const struct shape template_shape =
    SHAPE(NULL, {"metadata", ANY}, {"spec", OBJECT, &pod_shape});

static const struct shape job_shape = SHAPE(
    NULL, {"template", OBJECT, &template_shape}, {"parallelism", COUNT}, {"completions", COUNT},
    {"completionMode", TEXT}, {"backoffLimit", COUNT}, {"activeDeadlineSeconds", COUNT},
    {"ttlSecondsAfterFinished", COUNT}, {"suspend", BOOLEAN}, {"selector", ANY},
    {"manualSelector", ANY}, {"podReplacementPolicy", ANY}, {"managedBy", ANY},
    {"podFailurePolicy", REFUSED, .advice = "every failure counts against backoffLimit here"});

static bool is_unset(json_t *value)
{
    return json_is_false(value) || (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0) ||
           (json_is_string(value) && json_string_length(value) == 0);
}

static bool is_amount(json_t *value)
{
    int64_t number = 0;
    if (json_is_number(value))
        return json_number_value(value) >= 0;
    return json_is_string(value) && quantity_parse(json_string_value(value), &number) &&
           number >= 0;
}

/* What a value of this type must be, if this one is not; otherwise NULL. */
static const char *expectation(enum type type, json_t *value)
{
    bool counts = json_is_integer(value) && json_integer_value(value) >= 0;
    switch (type) {
    case TEXT:
        return json_is_string(value) ? NULL : "text; put it in quotes";
    case BOOLEAN:
        return json_is_boolean(value) ? NULL : "true or false";
    case ID:
        return counts && json_integer_value(value) <= INT32_MAX ? NULL
                                                                : "a number, as id(1) prints it";
    case COUNT:
        return counts ? NULL : "a whole number, 0 or more";
    case AMOUNT:
        return is_amount(value) ? NULL : "a quantity such as 500m or 256Mi";
    case OBJECT:
        return json_is_object(value) ? NULL : "a mapping";
    case TEXTS:
    case IDS:
    case OBJECTS:
        return json_is_array(value) ? NULL : "a list";
    default:
        return NULL;
    }
}

static void check_object(struct checker *checker, const struct shape *shape, json_t *object);

/* `step` leads from the checker's path to the value. */
static void check_value(struct checker *checker, const struct field *field, const char *step,
                        json_t *value)
{
    size_t length = strlen(checker->path);
    snprintf(checker->path + length, sizeof(checker->path) - length, "%s%s",
             *step == '[' ? "" : ".", step);
    const char *expected = expectation(field->type, value);
    if (expected)
        refuse(checker, "", "must be %s", expected);
    else if (field->type == REFUSED && !is_unset(value))
        refuse(checker, "", "%s", field->advice);
    else if (field->type == OBJECT)
        check_object(checker, field->shape, value);

    const struct field item = {.type = field->type == TEXTS     ? TEXT
                                       : field->type == IDS     ? ID
                                       : field->type == OBJECTS ? OBJECT
                                                                : ANY,
                               .shape = field->shape};
    for (size_t i = 0; item.type != ANY && i < json_array_size(value); i++) {
        char index[24];
        snprintf(index, sizeof(index), "[%zu]", i);
        check_value(checker, &item, index, json_array_get(value, i));
    }
    checker->path[length] = '\0';
}

static void refuse_unknown(struct checker *checker, const struct shape *shape, const char *key)
{
    struct nearest nearest = {.word = key};
    for (const struct field *field = shape->fields; field->name; field++)
        nearest_offer(&nearest, field->name);
    if (nearest.best && nearest.distance <= 2)
        refuse(checker, key, "no such field; did you mean %s?", nearest.best);
    else
        refuse(checker, key, "jobs on the host would ignore it; remove it");
}

static void check_object(struct checker *checker, const struct shape *shape, json_t *object)
{
    size_t known_problems = checker->problems->length;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        const struct field *field = shape->fields;
        while (field->name && !text_equal(field->name, key))
            field++;
        if (field->name && !json_is_null(value))
            check_value(checker, field, key, value);
        else if (!json_is_null(value) && !is_unset(value))
            refuse_unknown(checker, shape, key);
    }
    /* A wrong image is the first thing to know of a container, whatever else is wrong. */
    if (shape->check && (checker->problems->length == known_problems || shape == &container_shape))
        shape->check(checker, object);
}

bool job_is_anothers(json_t *job_spec)
{
    const char *manager = json_text_at(job_spec, "managedBy");
    return !text_empty(manager) && !text_equal(manager, "kubernetes.io/job-controller");
}

bool template_check(json_t *job_spec, const char *path, const char *node_name,
                    struct buffer *problems)
{
    struct checker checker = {
        .pod = json_at(job_spec, "template.spec"), .node_name = node_name, .problems = problems};
    snprintf(checker.path, sizeof(checker.path), "%s", path);
    if (json_is_object(checker.pod))
        check_object(&checker, &job_shape, job_spec);
    else
        refuse(&checker, "template.spec", "must be given");
    return problems->length == 0 && !problems->failed;
}
