/* Paths as the kernel follows them. This blocks, so in the agent it belongs on a worker. */
#ifndef SUPPORT_BASE_PATH_H
#define SUPPORT_BASE_PATH_H

/* As realpath(), but the end of the path need not exist. A link that leads nowhere counts as
 * missing, and stays in the result. Allocated, or NULL with errno set. */
char *path_resolve(const char *path);

#endif
