#include "support/kube/kinds.h"

#include "support/base/url.h"

#include <strings.h>

const struct kind kinds[] = {
    {KIND_CLASS, "storageclasses", "sc", "storage.k8s.io/v1", false, false},
    {KIND_VOLUME, "persistentvolumes", "pv", "v1", false, false},
    {KIND_CLAIM, "persistentvolumeclaims", "pvc", "v1", true, false},
    {KIND_CRONJOB, "cronjobs", "cj", "batch/v1", true, false},
    {KIND_JOB, "jobs", NULL, "batch/v1", true, false},
    {KIND_EVENT, "events", "ev", "v1", true, false},
    {KIND_NODE, "nodes", "no", "v1", false, true},
    {KIND_POD, "pods", "po", "v1", true, true},
    {KIND_LEASE, "leases", NULL, "coordination.k8s.io/v1", true, true},
    {KIND_CAPACITY, "csistoragecapacities", NULL, "storage.k8s.io/v1", true, true},
    {0},
};

const struct kind *kind_named(const char *name)
{
    for (const struct kind *kind = kinds; kind->name; kind++) {
        if (text_equal(kind->name, name))
            return kind;
    }
    return NULL;
}

const struct kind *kind_from_word(const char *word)
{
    for (const struct kind *kind = kinds; kind->name; kind++) {
        if (strcasecmp(word, kind->name) == 0 || strcasecmp(word, kind->plural) == 0 ||
            (kind->short_name && strcasecmp(word, kind->short_name) == 0))
            return kind;
    }
    return NULL;
}

static void append_segment(struct buffer *path, const char *segment)
{
    buffer_append(path, "/", 1);
    url_append(path, segment);
}

char *kind_path(const struct kind *kind, const char *namespace_name, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "/%s/%s", strchr(kind->api_version, '/') ? "apis" : "api",
                  kind->api_version);
    if (kind->namespaced && namespace_name) {
        append_segment(&path, "namespaces");
        append_segment(&path, namespace_name);
    }
    append_segment(&path, kind->plural);
    if (name)
        append_segment(&path, name);
    return buffer_take(&path);
}
