/* Project quotas, on the filesystem that a descriptor lies on. Failure is false, with errno set. */
#ifndef DIR_QUOTA_H
#define DIR_QUOTA_H

#include "support/base/util.h"

/* Whether the filesystem stops writers at a project's limit, and this process may set one. */
bool quota_is_enforced(int fd);
/* Picks a project that has neither files nor a limit. */
bool quota_pick_project(int fd, uint32_t *project);
/* Puts an empty folder, and all that is later made in it, into the project. */
bool quota_assign(int folder_fd, uint32_t project);
/* Lets files of any project be moved into the folder. */
bool quota_admit_any(int folder_fd);
/* Whether the folder is in the project. A copy of it is not. */
bool quota_is_assigned(int folder_fd, uint32_t project);
/* A limit of 0 is none. */
bool quota_set_limit(int fd, uint32_t project, uint64_t bytes);

struct quota_use {
    uint64_t limit_bytes;
    uint64_t bytes;
    uint64_t inodes;
};

bool quota_read(int fd, uint32_t project, struct quota_use *use);

#endif
