/* Finding plugin files. */
#ifndef PLUGIN_FOLDERS_H
#define PLUGIN_FOLDERS_H

#include "base/error.h"
#include "support/base/json.h"

/* The allocated path of the folder that was built or installed with this code. */
char *plugin_folder_default(void);

/* Fills `files` with name: {"file", "optional"}. Of two files with one name, that in the earlier
 * of the `folders`, which are joined by ':', counts. */
orlop_status plugin_folders_scan(const char *folders, json_t *files, struct error *error);

/* Whether NAME.declares lies beside NAME.so: then it is loaded even while it is turned off. */
bool plugin_file_declares(const char *file);

/* The allocated name of the package that has a plugin, if one of the folders tells; or NULL. */
char *plugin_folders_package(const char *folders, const char *plugin);

#endif
