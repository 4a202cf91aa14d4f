#include "plugin/installation.h"

#include "plugin/folders.h"
#include "support/base/file.h"
#include "support/base/text.h"

static const struct {
    const char *key;
    const char *built_in;
} paths[] = {
    [INSTALLATION_CONFIG_FILE] = {"config=", ORLOP_CONFIG_DIR "/orlop.conf"},
    [INSTALLATION_STATE_DIR] = {"state=", ORLOP_STATE_DIR},
    [INSTALLATION_SOCKET] = {"socket=", ORLOP_RUN_DIR "/orlop.sock"},
};

char *installation_path(enum installation_path which)
{
    AUTO_FREE char *folder = plugin_folder_default();
    AUTO_FREE char *file = folder ? text_format("%s/paths", folder) : NULL;
    AUTO_FREE char *lines = file ? file_read(AT_FDCWD, file, 64 * KIB, NULL) : NULL;
    if (!lines)
        return errno == ENOENT ? strdup(paths[which].built_in) : NULL;
    size_t length = strlen(paths[which].key);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts(line, paths[which].key) && line[length] == '/')
            return strdup(line + length);
    }
    errno = EBADMSG;
    return NULL;
}
