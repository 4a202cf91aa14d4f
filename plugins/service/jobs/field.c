#include "field.h"

#include "support/base/json.h"
#include "support/base/text.h"

char *pod_field(json_t *pod, const char *path)
{
    if (text_equal(path, "metadata.name") || text_equal(path, "metadata.namespace") ||
        text_equal(path, "metadata.uid") || text_equal(path, "spec.nodeName"))
        return strdup(text_or(json_text_at(pod, path), ""));

    const char *table = text_starts(path, "metadata.labels['")        ? "metadata.labels"
                        : text_starts(path, "metadata.annotations['") ? "metadata.annotations"
                                                                      : NULL;
    const char *start = table ? path + strlen(table) + strlen("['") : NULL;
    if (!table || !text_ends(start, "']"))
        return NULL;
    AUTO_FREE char *key = strndup(start, strlen(start) - strlen("']"));
    return key ? strdup(text_or(json_text_of(json_at(pod, table), key), "")) : NULL;
}

static bool mounts_for_writing(json_t *containers, const char *name)
{
    size_t i = 0;
    json_t *container = NULL;
    json_array_foreach (containers, i, container) {
        size_t j = 0;
        json_t *mount = NULL;
        json_array_foreach (json_at(container, "volumeMounts"), j, mount) {
            if (text_equal(json_text_at(mount, "name"), name) && !json_true_at(mount, "readOnly"))
                return true;
        }
    }
    return false;
}

bool pod_writes_to(json_t *spec, json_t *volume)
{
    const char *name = json_text_at(volume, "name");
    return !json_true_at(volume, "persistentVolumeClaim.readOnly") &&
           (mounts_for_writing(json_at(spec, "containers"), name) ||
            mounts_for_writing(json_at(spec, "initContainers"), name));
}
