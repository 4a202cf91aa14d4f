/* Keeping mounts off the agent's own files. */
#ifndef NODE_STATE_FOLDER_H
#define NODE_STATE_FOLDER_H

#include "base/error.h"

/* Fails if a mount at `path` would hide any of them, judged by the text alone. */
orlop_status path_check_state_folder(const char *path, const char *state_dir, struct error *error);

#endif
