#include "support/base/path.h"

#include "support/base/text.h"

#include <libgen.h>

char *path_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT)
        return resolved;
    AUTO_FREE char *head = strdup(path);
    AUTO_FREE char *tail = strdup(path);
    if (!head || !tail)
        return NULL;
    const char *folder = dirname(head);
    const char *name = basename(tail);
    AUTO_FREE char *parent = text_equal(folder, path) ? NULL : path_resolve(folder);
    if (!parent || text_equal(name, "."))
        return TAKE(parent);
    errno = ENOENT;
    if (text_equal(name, ".."))
        return NULL;
    return text_format("%s/%s", parent[1] ? parent : "", name);
}
