#include "node/state_folder.h"

#include "support/base/file.h"

orlop_status path_check_state_folder(const char *path, const char *state_dir, struct error *error)
{
    const char *inside = path_within(path, state_dir) ? path + strlen(state_dir) : "";
    if (path_within(state_dir, path) || path_within(inside, "/volumes") ||
        path_within(inside, "/plugins"))
        return fail(error, ORLOP_INVALID,
                    "%s overlaps the agent's state folder %s: use another path", path, state_dir);
    return ORLOP_OK;
}
